import json
import re
from random import Random

import pytest

from governance.bigquery.queries import QueryRunner
from support.scanning import places

EMAILS = [f"reader{number}@example.org" for number in range(6)]


def digits(dice, length):
    return "".join(dice.choices("0123456789", k=length))


def weighted(text, weights):
    return sum(int(digit) * weight for digit, weight in zip(text, weights, strict=True))


def luhn(text):
    return sum(sum(divmod(int(digit) * (1 + at % 2), 10)) for at, digit in enumerate(reversed(text))) % 10 == 0


def iban(text):
    return int("".join(str(int(each, 36)) for each in text[4:] + text[:4])) % 97 == 1


CHECKSUMS = {
    "card numbers": (lambda dice: "4" + digits(dice, 15), luhn),
    "IBANs": (lambda dice: f"GB{digits(dice, 2)}WEST{digits(dice, 14)}", iban),
    "NHS numbers": (lambda dice: "9" + digits(dice, 9), lambda text: weighted(text, range(10, 0, -1)) % 11 == 0),
    "Dutch": (lambda dice: digits(dice, 9), lambda text: weighted(text, [9, 8, 7, 6, 5, 4, 3, 2, -1]) % 11 == 0),
    "PESEL": (
        lambda dice: "850412" + digits(dice, 5),
        lambda text: (10 - weighted(text[:10], [1, 3, 7, 9] * 2 + [1, 3])) % 10 == int(text[10]),
    ),
    "French": (lambda dice: "1" + digits(dice, 14), lambda text: 97 - int(text[:13]) % 97 == int(text[13:])),
    "Spanish": (
        lambda dice: digits(dice, 8) + dice.choice("TRWAGMY"),
        lambda text: "TRWAGMYFPDXBNJZSQVHLCKE"[int(text[:8]) % 23] == text[8],
    ),
}
PATTERNS = {
    "email addresses": (["Write to a@example.org.", "fine", "good", "slow"], ["logo@2x.png", "@handle", "a@b"]),
    "tokens": (["Bearer eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0.", "-"], ["eyJ"]),
    "National Insurance": (["AB 12 34 56 C", "ab123456d"], ["DF123456A", "AB123456Z"]),
    "US social": (["078-05-1120"], ["2026-01-01"]),
    "phone": (["+44 7700 900123", "07700900124", "(202) 555-0100"], ["1767225600", "2026-01-01", "+1.5"]),
    "IP addresses": (["192.0.2.1", "2001:db8::1"], ["120.0.0.0", "300.1.1.1", "20:15:00", "12:30:45"]),
    "UK postcodes": (["ZZ1 1ZZ", "zz99 9zz"], ["A1", "B2"]),
}


def test_each_detector_accepts_the_right_values_and_no_others(make, scan):
    dice, cases = Random(1), dict(PATTERNS)
    for name, (draw, is_valid) in CHECKSUMS.items():
        drawn = [draw(dice) for _ in range(2000)]
        cases[name] = [each for each in drawn if is_valid(each)][:8], [each for each in drawn if not is_valid(each)][:8]
    columns = {f"c{at}_{side}": values for at, pair in enumerate(cases.values()) for side, values in enumerate(pair)}
    rows = [{name: values[row % len(values)] for name, values in columns.items()} for row in range(8)]
    make("acme.raw.t", dict.fromkeys(columns, "STRING"), rows=rows)
    found = {each["column"]: each["reason"] for each in scan("acme", "--sample").json["findings"]}
    assert set(found) == {f"c{at}_0" for at in range(len(cases))}
    for at, (name, (right, _)) in enumerate(cases.items()):
        assert name in found[f"c{at}_0"]
        assert f" in {1 if name in ('email addresses', 'tokens') else len(right)} of " in found[f"c{at}_0"]


@pytest.mark.parametrize(
    ("values", "found"),
    [
        (["4.12.3.23", "4.12.4.1", "5.0.1.118"], None),
        (["10.0.0.5", "198.51.100.7", "203.0.113.9"], "IP addresses"),
        (["git@example.org:team/app.git", "deploy@example.org:srv/app"], None),
        (["https://reader@example.org/x", "ssh://git@example.org/app", "sftp://a:b@example.org"], None),
        (["https://example.org/?to=reader%40example.org", "/"], "email addresses"),
        (["https://example.org/u/reader@example.org", "/"], "email addresses"),
        (["From reader@example.org: see git@example.org:a/b", "fine"], "email addresses"),
        (['{"site":"https://example.org","by":"reader@example.org"}', "{}"], "email addresses"),
        (["Paid with 4111 1111 1111 1111, thanks", "fine", "slow", "good"], "card numbers within text"),
        (["order 4111111111111111", *(f"order 411111111111111{digit}" for digit in range(2, 7))], None),
        (["Ring me on +44 7700 900123.", "fine", "slow", "good"], "phone numbers within text"),
        (["call (202) 555-0100 today", "fine", "slow", "good"], "phone numbers within text"),
        (["at 2026-01-01 10:00:00 +0100", "rose by +1234567.89", "build 1.2+20260101123"], None),
    ],
)
def test_look_alikes_are_passed_over_and_values_within_text_are_found(make, scan, values, found):
    make("acme.raw.t", {"c7": "STRING"}, rows=[{"c7": each} for each in values])
    outcome = scan("acme", "--sample")
    reasons = [each["reason"].partition(" in ")[0] for each in outcome.json["findings"]]
    assert reasons == ([f"a sample has {found}"] if found else [])


def test_emails_are_found_at_any_depth_and_none_comes_back(sandbox, make, scan):
    columns = {
        "c7": "STRING",
        "select it": "STRING",
        "blob": "JSON",
        "list": "ARRAY<STRING>",
        "a": "ARRAY<STRUCT<b STRUCT<c ARRAY<STRING>, d STRING>>>",
        "n": "INT64",
    }
    rows = [
        {
            "c7": each,
            "select it": each,
            "blob": {"to": each},
            "list": ["x", each],
            "a": [{"b": {"c": [each], "d": "x"}}],
        }
        for each in EMAILS
    ]
    make("acme.raw.t", columns, rows=[*rows, {"n": 1}])
    assert scan().status == 0
    outcome = scan("acme", "--sample")
    assert places(outcome) == [f"acme.raw.t.{path}" for path in ("a.b.c", "blob", "c7", "list", "select it")]
    assert {each["confidence"] for each in outcome.json["findings"]} == {"high"}
    assert "@example" not in outcome.stdout + outcome.stderr


def test_the_query_returns_nothing_but_counts(sandbox, make, scan, monkeypatch):
    answers, run = [], QueryRunner.run

    def run_and_keep(*arguments):
        answers.append(run(*arguments))
        return answers[-1]

    monkeypatch.setattr(QueryRunner, "run", run_and_keep)
    make("acme.raw.t", {"c7": "STRING"}, rows=[{"c7": each} for each in EMAILS])
    scan("acme", "--sample")
    assert {type(value) for rows in answers for row in rows for value in row.values()} == {int}


def test_protected_and_exempt_columns_are_not_read(sandbox, make, scan, tag, write):
    columns = {"a": "ARRAY<STRUCT<b STRING, c STRING>>", "d": "STRING", "e": "STRING"}
    rows = [{"a": [{"b": each, "c": each}], "d": each, "e": each} for each in EMAILS]
    make("acme.raw.t", columns, rows=rows, tags={"a.b": tag, "d": tag})
    write("governance.yaml", "tables: [{match: t, columns: {e: {not_pii: Shared inboxes.}}}]")
    outcome = scan("acme", "--sample")
    assert (outcome.status, places(outcome)) == (1, ["acme.raw.t.a.c"])
    assert set(re.findall(r"\.`(\w)`", json.dumps([each.body for each in sandbox.calls.of("jobs.insert")]))) == {
        "a",
        "c",
    }


def test_a_refusal_to_read_a_guarded_record_costs_only_its_fields(sandbox, make, scan, tag):
    columns = {"a": "STRUCT<b STRING, c STRING>", "d": "STRING"}
    make("acme.raw.t", columns, rows=[{"d": EMAILS[0]}], tags={"a.b": tag})
    sandbox.faults.deny("datacatalog.categories.fineGrainedGet")
    assert places(scan("acme", "--sample")) == ["acme.raw.t.d"]


def test_an_organisations_postcode_stays_cleared(make, scan):
    make("acme.crm.schools", {"postcode": "STRING"}, rows=[{"postcode": f"ZZ{number} 1ZZ"} for number in range(5)])
    assert scan("acme", "--sample").status == 0


def test_the_cap_holds_and_what_it_stopped_is_said(make, scan):
    for number in range(3):
        make(f"acme.raw.t{number}", {"c7": "STRING"}, rows=[{"c7": EMAILS[0]}])
    outcome = scan("acme", "--sample", "--max-bytes-billed", 25 * 2**20)
    assert (outcome.status, sorted(outcome.codes)) == (3, ["query-over-budget", "untagged-pii", "untagged-pii"])
    assert (outcome.json["summary"]["bytes_billed"], outcome.json["summary"]["columns_not_sampled"]) == (20 * 2**20, 1)


def test_a_family_is_sampled_once_in_a_shard_with_rows(sandbox, make, scan):
    for day in (1, 2, 3):
        make(f"acme.raw.t_2026010{day}", {"c7": "STRING"}, rows=[{"c7": EMAILS[0]}] * (day < 3))
    assert places(scan("acme", "--sample")) == ["acme.raw.t_*.c7"]
    assert len(sandbox.calls.of("jobs.getQueryResults")) == 1


@pytest.mark.parametrize(
    "partitioning",
    [
        {"timePartitioning": {"type": "DAY", "field": "day"}},
        {"timePartitioning": {"type": "DAY"}},
        {"rangePartitioning": {"field": "n", "range": {"start": "0", "end": "9", "interval": "1"}}},
    ],
)
def test_a_table_that_requires_a_partition_filter_is_sampled(make, scan, partitioning):
    row = {"c7": EMAILS[0], "day": "2026-01-01", "n": 1}
    row |= {"_PARTITIONTIME": "2026-01-01"} if partitioning.get("timePartitioning") == {"type": "DAY"} else {}
    columns = {"c7": "STRING", "day": "DATE", "n": "INT64"}
    make("acme.raw.t", columns, rows=[row], requirePartitionFilter=True, **partitioning)
    assert places(scan("acme", "--sample")) == ["acme.raw.t.c7"]


def test_a_large_table_is_sampled_by_blocks_within_the_cap(sandbox, make, scan):
    make("acme.raw.t", {"c7": "STRING"}, rows=[{"c7": EMAILS[0]}] * 5000, numBytes=str(100 * 2**30))
    outcome = scan("acme", "--sample")
    assert "TABLESAMPLE SYSTEM (1.0000 PERCENT)" in json.dumps(sandbox.calls.of("jobs.insert")[-1].body)
    assert (outcome.status, outcome.json["summary"]["columns_not_sampled"]) == (1, 0)
