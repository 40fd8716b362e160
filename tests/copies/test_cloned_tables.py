"""The job history says more of a clone than the name of its base table does."""


def test_a_clone_has_what_its_base_table_held_at_the_time(analysts):
    analysts.run(
        "CREATE TABLE scratch.a AS SELECT town AS x FROM crm.people",
        "CREATE TABLE scratch.early CLONE scratch.a",
        "CREATE OR REPLACE TABLE scratch.a AS SELECT email AS x FROM crm.people",
        "CREATE TABLE scratch.late CLONE scratch.a",
        "INSERT INTO scratch.early SELECT town FROM crm.people",
    )
    estate = analysts.estate
    assert estate.run("sync").status == 0
    assert estate.bigquery.tags("acme.scratch.early") == {}
    assert estate.bigquery.tags("acme.scratch.late") == {"x": estate.tag}
