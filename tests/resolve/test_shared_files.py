"""A tag on a BigLake table does nothing for another table over its files."""

import pytest

from support.estate import pasted, rule

MEMBERS, OTHER, OUT = "acme.raw.members", "acme.lake.other", "acme.marts.out"
HIDDEN = rule(MEMBERS, hidden=True)
LAKE = {"connectionId": "acme.europe-west2.lake"}


def over(uri, file_format="PARQUET", **keys):
    return {"externalDataConfiguration": {"sourceUris": [uri], "sourceFormat": file_format, **keys}}


def build(estate, uri="gs://b/members/*", tags=None, **keys):
    estate.make(MEMBERS, tags=tags, **over("gs://b/members/*.parquet", **LAKE))
    estate.make(OTHER, **over(uri, **keys))
    estate.make(OUT)
    estate.pipeline({OUT: f"SELECT * FROM {OTHER}"}, declarations=[MEMBERS, OTHER])


@pytest.mark.parametrize(
    "uri", ["gs://b/members/*.parquet", "gs://b/*", "gs://b/members/2*", "gs://b/members/1.parquet"]
)
def test_the_other_table_and_its_readers_are_named(estate, uri):
    build(estate, uri)
    estate.configure(HIDDEN)
    outcome = estate.run("sync")
    [finding] = outcome.findings("origin-exposed")
    assert (outcome.status, finding["table"]) == (1, OTHER)
    assert finding["message"] == (
        f"{MEMBERS}.email is hidden, but it is read from the same files as {OTHER}.email, which is not. "
        f"Nor is what else is made from it: {OUT}.email."
    )


@pytest.mark.parametrize("uri", ["gs://b/members/*.csv", "gs://b/members_old/*", "gs://b/places/1.parquet"])
def test_other_files_are_no_concern(estate, uri):
    build(estate, uri)
    estate.configure(HIDDEN)
    assert estate.run("sync").status == 0
    assert estate.bigquery.tags(OUT) == {}


@pytest.mark.parametrize(("keys", "errors"), [(LAKE, set()), ({}, {"hidden-column-exposed"})], ids=["biglake", "plain"])
def test_the_remedy_tags_what_can_hold_a_tag(estate, keys, errors):
    build(estate, **keys)
    estate.configure(HIDDEN)
    [finding] = estate.run("sync").findings("origin-exposed")
    estate.configure(HIDDEN, *pasted(finding)["tables"])
    assert estate.run("sync").errors == errors
    assert estate.bigquery.tags(OUT) == {"email": estate.tag}


def test_a_tag_that_was_set_by_hand_counts(estate):
    build(estate, tags={"email": estate.tag})
    estate.configure()
    assert [each["table"] for each in estate.run("sync").findings("origin-exposed")] == [OTHER]


def test_csv_columns_go_by_position(estate):
    estate.make(MEMBERS, **over("gs://b/*", "CSV", **LAKE))
    estate.make(OTHER, columns={"a": "INT64", "b": "STRING", "c": "STRING"}, **over("gs://b/*", "CSV"))
    estate.pipeline(declarations=[MEMBERS, OTHER])
    estate.configure(HIDDEN)
    assert [(each["table"], each["column"]) for each in estate.run("sync").findings("origin-exposed")] == [(OTHER, "b")]


def test_two_sheets_of_a_spreadsheet_share_no_values(estate):
    estate.make(MEMBERS, OTHER, **over("https://docs.google.com/spreadsheets/d/1", "GOOGLE_SHEETS"))
    estate.pipeline(declarations=[MEMBERS, OTHER])
    estate.configure(HIDDEN)
    assert estate.run("sync").errors == {"hidden-column-exposed"}
