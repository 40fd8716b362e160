"""The scan against the ways in which BigQuery differs from a plain SQL engine."""

import pytest

from support.google_clients import bigquery_client
from support.scanning import PEOPLE, places

EMAIL = "reader@example.org"
ANONYMOUS = ("_" + "0123456789abcdef0123" * 2, "_script" + "fedcba98765432100123" * 2)
REQUIRED = {"requirePartitionFilter": True}
LARGE = {"numBytes": str(2 * 2**30)}


@pytest.mark.parametrize("value", ["Zoë", "ë", "12345678é", "😀" * 11, "0x7FFFFFFFFFFFFFFF"])
def test_no_value_fails_the_sample(make, scan, value):
    make("acme.raw.t", {"c7": "STRING"}, rows=[{"c7": value}, {"c7": EMAIL}])
    assert scan("acme", "--sample").codes == ["untagged-pii"]


def test_collated_columns_are_sampled(make, scan):
    rows = [{"c7": EMAIL, "list": [EMAIL]}]
    make("acme.raw.t", {"c7": "STRING", "list": "ARRAY<STRING>"}, rows=rows, defaultCollation="und:ci")
    assert places(scan("acme", "--sample")) == ["acme.raw.t.c7", "acme.raw.t.list"]


def by_hive(key):
    return {"externalDataConfiguration": {"hivePartitioningOptions": {"fields": [key], **REQUIRED}}}


@pytest.mark.parametrize("keys", [{}, {"day": "2026-01-01", "at": "2026-01-01", "n": -(2**63), "shop": ""}])
@pytest.mark.parametrize(
    "layout",
    [
        {"timePartitioning": {"type": "DAY", "field": "at"}, **REQUIRED},
        {"timePartitioning": {"type": "DAY"}, **REQUIRED},
        {"rangePartitioning": {"field": "n"}, **REQUIRED},
        *map(by_hive, ("day", "at", "n", "shop")),
    ],
)
def test_a_required_filter_leaves_out_no_row_in_any_time_zone(sandbox, make, scan, layout, keys):
    sandbox.jobs.default_time_zone = "Asia/Tokyo"
    columns = {"c7": "STRING", "day": "DATE", "at": "TIMESTAMP", "n": "INT64", "shop": "STRING"}
    make("acme.raw.t", columns, rows=[{"c7": EMAIL, **keys}], **layout)
    assert scan("acme", "--sample").codes == ["untagged-pii"]


def test_a_large_table_with_row_level_security_is_sampled_without_blocks(sandbox, make, scan):
    make("acme.raw.t", {"c7": "STRING"}, rows=[{"c7": EMAIL}], **LARGE)
    sandbox.jobs.row_filters["acme.raw.t"] = "TRUE"
    assert scan("acme", "--sample").codes == ["untagged-pii"]
    assert scan("acme", "--sample", "--max-bytes-billed", 2**30 + 2**29).codes == ["query-over-budget"]


@pytest.mark.parametrize("size", [{}, LARGE])
def test_a_table_whose_rows_are_all_kept_from_the_account_is_not_called_sampled(sandbox, make, scan, size):
    make("acme.raw.t", {"c7": "STRING"}, rows=[{"c7": EMAIL}], **size)
    make("acme.raw.nulls", {"c7": "STRING"}, rows=[{}])
    sandbox.jobs.row_filters["acme.raw.t"] = "FALSE"
    outcome = scan("acme", "--sample")
    assert (outcome.status, outcome.codes) == (3, ["permission-denied"])
    assert outcome.json["summary"]["columns_not_sampled"] == 1


@pytest.mark.parametrize("options", [[], ["--sample"], ["--information-schema"]])
def test_cached_results_and_temporary_tables_are_counted_and_left_alone(sandbox, make, scan, tag, options):
    make("acme.crm.users", PEOPLE, tags={"email": tag})
    bigquery_client(sandbox).query_and_wait("SELECT email FROM acme.crm.users", project="acme")
    for name in ANONYMOUS:
        make(f"acme.{name}.anon", PEOPLE)
        sandbox.faults.deny("bigquery.tables.*", f"acme.{name}*")
    outcome = scan("acme", *options)
    assert (outcome.status, outcome.codes, outcome.json["summary"]["datasets_anonymous"]) == (0, [], 3)
    assert "3 datasets of cached results" in outcome.json["headline"]


@pytest.mark.parametrize("name", ["_scripts", "_script_archive", "_scripted", "_cafe", ANONYMOUS[0] + "_copy"])
def test_a_hidden_dataset_that_a_person_named_is_scanned(make, scan, name):
    make(f"acme.{name}.users", PEOPLE)
    assert places(scan()) == [f"acme.{name}.users.email"]


def test_an_account_that_sees_only_its_cached_results_has_scanned_nothing(make, scan):
    make(f"acme.{ANONYMOUS[0]}.anon", {"total": "INT64"})
    outcome = scan()
    assert (outcome.status, outcome.codes) == (1, ["nothing-scanned"])
