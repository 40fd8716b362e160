from datetime import UTC, datetime

import pytest

from support.audit import PAIRS, RAW, at, audit, by_day, faults, status
from support.pipelines import TAG

COLUMNS = {
    "occurred_at": "TIMESTAMP",
    **dict.fromkeys(("event_type", "entity_table_name", "namespace"), "STRING"),
    **dict.fromkeys(("data", "hidden_data"), PAIRS),
}
VISIBLE = ("id", "created_at", "updated_at", "tier")
ODD = "it's `odd`\\ -- 20240101"
CALL = {
    "eventSourceName": "shop",
    "bqProjectName": "acme",
    "bqDatasetName": "raw",
    "bqEventsTableName": "events",
    "bqEventsTableNameSpace": "o'shop",
    "expirationDays": False,
    "hiddenPolicyTagLocation": TAG,
    "dataSchema": [
        {
            "entityTableName": "members",
            "keys": [
                {"keyName": "email", "hidden": True, "pastKeyNames": ["mail", ODD]},
                {"keyName": "tier"},
                {"keyName": "fax", "hidden": True, "historic": True},
            ],
        }
    ],
    "customEventSchema": [{"eventType": "searched", "keys": [{"keyName": "terms", "hidden": True}]}],
}


def event(data=VISIBLE, hidden=("email",), kind="update_entity", entity="members", **others):
    pairs = [[{"key": key, "value": ["reader@example.org"]} for key in keys] for keys in (data, hidden)]
    row = {"occurred_at": at(), "event_type": kind, "entity_table_name": entity, "namespace": "o'shop"}
    return {**row, "data": pairs[0], "hidden_data": pairs[1], **others}


CLEAN = [event(), event((), ["terms"], "searched", None), event(["path"], (), "web_request", None)]


@pytest.fixture
def check(sandbox, write, run):
    write("calls.json", [CALL])
    write(
        "governance.yaml",
        {"sources": [{"type": "dfe-analytics", "path": "calls.json", "project": "acme", "dataset": "out"}]},
    )

    def check(rows, **options):
        sandbox.bigquery.create_table(RAW, COLUMNS, rows=rows, **by_day("occurred_at"), **options)
        return audit(run, "--check", "hidden-fields")

    return check


def test_clean_events_raise_nothing(check):
    elsewhere = [
        event(["email"], namespace="other"),
        event(["email"], occurred_at=at(7)),
        event(["email"], occurred_at=at(-1)),
    ]
    outcome = check(CLEAN + elsewhere)
    assert (outcome.status, outcome.codes, status(outcome, "hidden-fields")) == (0, [], "checked")


@pytest.mark.parametrize("key", ["email", "Email", "mail", "fax", ODD, ODD.upper()])
def test_a_hidden_key_in_data_is_an_error(check, key):
    outcome = check([*CLEAN, event([*VISIBLE, key])])
    assert (outcome.status, faults(outcome)) == (1, [("hidden-key-leaked", f"members.{key}")])
    assert "1 event (50%), last on 2025-03-31" in outcome.stdout
    assert "reader@" not in outcome.stdout + outcome.stderr


def test_every_other_mismatch(check):
    rows = [
        event(VISIBLE[:3], ["email", "tier", "phone"]),
        event(entity="loans"),
        event(["page"], (), "searched", None),
    ]
    assert faults(check([*rows, event(kind="clicked", entity=None)])) == [
        ("event-key-stopped", "searched.terms"),
        ("event-key-unconfigured", "members.phone"),
        ("event-key-unconfigured", "searched.page"),
        ("event-unconfigured", None),
        ("event-unconfigured", None),
        ("visible-key-hidden", "members.tier"),
    ]


def test_a_name_that_holds_a_value_stays_in_bigquery(check):
    outcome = check(
        [
            *CLEAN,
            event(["seen_by_reader@example.org", "tel_07700900123", "jo%40example.org", "SW1A 1AA"]),
            event(kind="user 4815162", entity=None),
        ]
    )
    assert outcome.findings("audit-name-withheld")
    assert not any(value in outcome.stdout for value in ("example.org", "07700", "SW1A", "4815162"))


def test_a_quiet_entity_is_not_called_clean(check):
    outcome = check(CLEAN[1:])
    assert "members" in outcome.findings("audit-not-checked")[0]["message"]
    assert (faults(outcome), status(outcome, "hidden-fields")) == ([], "partly checked")


def test_leaks_are_found_without_access_to_hidden_data(check, sandbox):
    tag = sandbox.policy_tags.create_tag("Personal data/Hidden")
    sandbox.faults.deny("datacatalog.categories.fineGrainedGet")
    outcome = check([*CLEAN, event([*VISIBLE, "email"], ())], tags={"hidden_data.key": tag, "hidden_data.value": tag})
    assert faults(outcome) == [("hidden-key-leaked", "members.email")]
    assert status(outcome, "hidden-fields") == "partly checked"


@pytest.mark.parametrize("mask", [None, "", "jQHDyQuj7vJcveEe59ygb3Zcvj0B5FJINBzgM6Bypgw=", "emaiXXXXX", "refused"])
def test_keys_of_hidden_data_that_cannot_be_seen_fail_the_audit(check, sandbox, mask):
    tag = sandbox.policy_tags.create_tag("Personal data/Hidden")
    if mask == "refused":
        sandbox.faults.deny("datacatalog.categories.fineGrainedGet")
    outcome = check([event(hidden=[mask])], tags={"hidden_data.key": tag})
    assert (outcome.status, set(outcome.codes)) == (1, {"audit-not-checked"})


def test_a_key_that_only_the_app_hides_fails_the_audit(check):
    outcome = check([*CLEAN, event(VISIBLE[:3], ["email", "tier"])])
    assert (outcome.status, outcome.codes) == (1, ["visible-key-hidden"])


def test_an_unconfigured_key_fails_only_if_the_app_both_hides_and_shows_it(check):
    hidden, shown = event(hidden=["email", "phone"]), event([*VISIBLE, "phone"])
    assert [check([*CLEAN, row]).status for row in (hidden, shown)] == [0, 0]
    both = check([*CLEAN, hidden, shown])
    assert (both.status, both.errors) == (1, {"event-key-unconfigured"})


def test_a_stream_whose_rows_are_all_kept_from_the_account_is_an_error(check, sandbox):
    sandbox.jobs.row_filters[RAW] = "FALSE"
    (finding,) = check([event(["email"])]).json["findings"]
    assert (finding["code"], finding["severity"]) == ("audit-not-checked", "error")


def test_whole_tables_finds_a_leak_of_any_age(check, run):
    check([*CLEAN, event(["email"], occurred_at=at(900))])
    outcome = audit(run, "--check", "hidden-fields", "--whole-tables")
    assert faults(outcome) == [("hidden-key-leaked", "members.email")]


def test_a_leak_is_found_in_a_collated_table(check):
    outcome = check([*CLEAN, event([*VISIBLE, "EMAIL"])], defaultCollation="und:ci")
    assert faults(outcome) == [("hidden-key-leaked", "members.EMAIL")]


def test_by_default_today_is_included_and_skipped_checks_are_named(check, run):
    check([event(["email"], occurred_at=at(last=datetime.now(UTC).date()))])
    outcome = run("audit", "--format", "json")
    assert "hidden-key-leaked" in outcome.codes
    assert [status(outcome, name) for name in ("consistency", "volume", "keys", "mirrors")] == [
        *("skipped", "not checked", "not checked", "skipped")
    ]
    assert len(outcome.findings("audit-check-skipped")) == 2


def test_a_missing_events_table_is_an_error(check, run):
    outcome = audit(run, "--check", "hidden-fields")
    assert (outcome.status, outcome.codes) == (1, ["audit-not-checked"])


def test_the_volume_of_a_stream_needs_no_settings(check, run):
    rows = [event((), (), entity=name, occurred_at=at(day)) for day in range(21) for name in ["members", "loans"] * 15]
    backfill = [event((), (), "import_entity")] * 200
    check([row for row in rows if row["entity_table_name"] == "members" or row["occurred_at"] < at(4)] + backfill)
    assert faults(audit(run, "--check", "volume")) == [("volume-vanished", "update_entity loans")]
