"""Copies beside mirrors, under a selection, and outside `protect`."""

from support.estate import PEOPLE

MART = "acme.marts.m"


def test_a_copy_in_a_mirror_s_dataset_that_mirrors_nothing_is_found(analysts):
    analysts.estate.make("acme.other.people")
    analysts.run(f"CREATE TABLE other.mine AS SELECT email FROM {PEOPLE}")
    analysts.configure(mirrors=[{"from": "crm", "to": "other"}])
    assert [each["table"] for each in analysts.sync().findings("copy-exposed")] == ["acme.other.mine"]


def test_a_selection_takes_the_pipeline_s_tables_that_read_a_copy(analysts):
    estate = analysts.estate
    analysts.run("CREATE TABLE scratch.c AS SELECT email FROM crm.people")
    estate.make(MART, columns={"email": "STRING"})
    estate.make("acme.marts.unrelated")
    estate.pipeline({MART: "SELECT * FROM acme.scratch.c", "acme.marts.unrelated": "SELECT 1 AS id"})
    analysts.configure({"match": "unrelated", "description": "Not selected."})
    outcome = analysts.sync("--select", "people")
    changed = {change["table"] for change in outcome.json["changes"]}
    assert (outcome.status, changed) == (0, {PEOPLE, "acme.scratch.c", MART})


def test_a_selection_reports_the_export_of_a_copy(analysts):
    analysts.run("CREATE TABLE scratch.c AS SELECT email FROM crm.people")
    analysts.client.extract_table("acme.scratch.c", "gs://b/x").result()
    assert analysts.sync("--select", "people").codes == ["copy-exported"]


def test_a_copy_that_no_run_may_tag_must_not_have_a_weaker_tag(analysts):
    estate = analysts.estate
    analysts.run("CREATE TABLE other.c AS SELECT email FROM crm.people")
    field = {"name": "email", "type": "STRING", "policyTags": {"names": [estate.other_tag]}}
    estate.bigquery.edit("acme.other.c", {"schema": {"fields": [field]}})
    analysts.configure(lineage={"tag_order": [estate.tag, estate.other_tag]})
    assert analysts.sync().codes == ["lineage-conflict"]
