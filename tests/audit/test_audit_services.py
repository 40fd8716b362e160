"""The audit against the ways in which BigQuery differs from a plain SQL engine."""

import pytest

from support.audit import LAST, PAIRS, at, audit, by_day, faults, status

LIVE, STABLE = "acme.app_live.events", "acme.app_stable.events"
COLUMNS = {
    **dict.fromkeys(("document_id", "name", "shop", "version"), "STRING"),
    "at": "TIMESTAMP",
    "n": "INT64",
    "pairs": PAIRS,
    "body": "JSON",
}
ROWS = [{"document_id": f"d{age}", "name": "opened", "at": at(age), "pairs": [{"key": "a"}]} for age in range(9)]
CHECKS = ("consistency", "volume", "keys", "mirrors")
REQUIRED = {"requirePartitionFilter": True}


@pytest.fixture
def check(sandbox, write, run):
    events = [{"table": LIVE, "name": "name", "time": "at", "platform": "shop", "version": "version"}]
    key = {"columns": "document_id", "table": STABLE, "references": "document_id"}
    config = {
        "mirrors": [{"from": "*_live", "to": "*_stable", "project": "acme"}],
        "tables": [{"match": LIVE, "primary_key": "document_id", "foreign_keys": [key]}],
        "audit": {"events": events, "mirrors": {"time": "at"}},
    }
    write("governance.yaml", config)

    def check(rows, *args, stable=None, **options):
        sandbox.bigquery.create_table(LIVE, COLUMNS, rows, **options)
        sandbox.bigquery.create_table(STABLE, COLUMNS, stable or rows, **options)
        return audit(run, "--whole-tables", *args)

    return check


@pytest.mark.parametrize(
    "options",
    [
        {"defaultCollation": "und:ci"},
        by_day("at"),
        {"rangePartitioning": {"field": "n"}, **REQUIRED},
        {"externalDataConfiguration": {"hivePartitioningOptions": {"fields": ["shop", "n"], **REQUIRED}}},
    ],
)
def test_every_check_runs_whatever_the_collation_partitions_and_time_zone(sandbox, check, options):
    sandbox.jobs.default_time_zone = "Asia/Tokyo"
    outcome = check(ROWS, **options)
    assert (outcome.status, [status(outcome, name) for name in CHECKS]) == (0, ["checked"] * 4)


@pytest.mark.parametrize("zone", ["Pacific/Auckland", "America/Los_Angeles"])
def test_days_and_windows_are_those_of_utc(sandbox, check, zone):
    sandbox.jobs.default_time_zone = zone
    times = [f"{LAST} 00:00:00", f"{LAST} 23:59:59", "2025-04-01 00:00:00", "2025-03-24 23:59:59"]
    lost = [{"document_id": f"lost{number}", "at": time} for number, time in enumerate(times)]
    outcome = check(ROWS + lost, "--check", "mirrors", stable=ROWS, **by_day("at"))
    assert [(each["day"], each["ids"]) for each in outcome.json["findings"]] == [(str(LAST), 2)]


VALUES = [
    *("jo%40example.org", "jo%2540example.org", "jo&#64;example.org", "jo\uff20example.org", "jo at example.org"),
    *("jo[at]example.co.uk", "jo_example.com", "SW1A 1AA", "sw1a1aa", "near_M1-1AE", "SW1A+1AA", "homeEC1A1BB"),
    *("K1A 0B1", "1234 AB", "10 Downing Street", "1/2/90", "3 May 1990", "1.1.1.1", "fe80::1", "(020) 7946"),
    *("deadbeefcafebabe", "x7Kq2mZp9Lw", "AB 12 34 56 C"),
]
NAMES = [
    *("address_line_1", "2fa_enabled", "sha256", "error_404", "i18n", "$current_url", "og:title", "page/view"),
    *("Book Viewed", "Sign-up (beta)", "user.id", "größe", "検索", "Users::Created", "b2b_s3_key", "app.network"),
]


@pytest.mark.parametrize(
    "place",
    [lambda text: {"name": text}, lambda text: {"shop": text}, lambda text: {"body": {text: 1}}],
)
def test_values_are_withheld_and_names_are_not(check, place):
    for texts, withheld in ((VALUES, len(VALUES)), (NAMES, 0)):
        outcome = check([ROWS[0] | place(text) for text in texts], "--check", "consistency")
        said = [each["message"].split()[0] for each in outcome.findings("audit-name-withheld")]
        assert said == [str(withheld)] * bool(withheld)


def test_a_version_may_have_many_digits_but_no_address(check):
    versions = ["10.24.1.20250331", "2.0.0-rc.1+build5", "4.2 (1187)", "jo%40example.org", "SW1A 1AA"]
    outcome = check([ROWS[0] | {"version": each} for each in versions], "--check", "consistency")
    assert faults(outcome) == []
    assert outcome.findings("audit-name-withheld")[0]["message"].startswith("2 events")
