"""Each history is really run. After a sync, just the columns that hold hidden values have tags."""

import pytest
from google.api_core.exceptions import Conflict
from google.cloud.bigquery import LoadJobConfig, QueryJobConfig, SchemaField

from support.analysts import ANALYST
from support.estate import PEOPLE

HIDDEN = "CREATE OR REPLACE TABLE scratch.a AS SELECT id, email AS x FROM crm.people"
CLEAN = "CREATE OR REPLACE TABLE scratch.a AS SELECT id, town AS x FROM crm.people"
ADD_HIDDEN = "INSERT INTO scratch.a SELECT id, email FROM crm.people"
ADD_CLEAN = "INSERT INTO scratch.a SELECT id, town FROM crm.people"
COPY = "CREATE OR REPLACE TABLE scratch.b AS SELECT * FROM scratch.a"
WIDER = "CREATE OR REPLACE TABLE scratch.a AS SELECT id, town AS x, email AS y FROM crm.people"
DROP = "DROP TABLE scratch.a"
ADD = "INSERT INTO scratch.b SELECT * FROM scratch.a"
VIEW = "CREATE OR REPLACE VIEW scratch.v AS SELECT {} AS x FROM crm.people"
FROM_VIEW = "CREATE TABLE scratch.b AS SELECT x FROM scratch.v"

HISTORIES = {
    "a copy": ([HIDDEN], "a.x"),
    "a clean table": ([CLEAN], ""),
    "a count": (["CREATE TABLE scratch.a AS SELECT COUNT(email) AS n FROM crm.people"], ""),
    "a filter": (["CREATE TABLE scratch.a AS SELECT town FROM crm.people WHERE email LIKE '%org'"], ""),
    "a filter on another table": (
        [CLEAN, "CREATE TABLE scratch.b AS SELECT * FROM scratch.a WHERE x IN (SELECT email FROM crm.people)"],
        "",
    ),
    "a hash": (["CREATE TABLE scratch.a AS SELECT MD5(email) AS x FROM crm.people"], "a.x"),
    "a record": (["CREATE TABLE scratch.a AS SELECT STRUCT(id, email AS x) AS r FROM crm.people"], "a.r.x"),
    "a copy of a copy": ([HIDDEN, COPY], "a.x b.x"),
    "through a dropped table": ([HIDDEN, COPY, DROP], "b.x"),
    "replaced with clean data": ([HIDDEN, CLEAN], ""),
    "replaced after it was copied": ([HIDDEN, COPY, CLEAN], "b.x"),
    "copied before the values came": ([CLEAN, COPY, ADD_HIDDEN], "a.x"),
    "copied before it was replaced with hidden values": ([CLEAN, COPY, HIDDEN], "a.x"),
    "appended to with clean data": ([HIDDEN, ADD_CLEAN], "a.x"),
    "truncated": ([HIDDEN, "TRUNCATE TABLE scratch.a", ADD_CLEAN], ""),
    "all rows deleted": ([HIDDEN, "DELETE FROM scratch.a WHERE true", ADD_CLEAN], ""),
    "some rows deleted": ([HIDDEN, "DELETE FROM scratch.a WHERE id = 2 -- WHERE TRUE"], "a.x"),
    "replaced with itself": ([HIDDEN, "CREATE OR REPLACE TABLE scratch.a AS SELECT x AS y FROM scratch.a"], "a.y"),
    "dropped and made again": ([HIDDEN, DROP, "CREATE TABLE scratch.a (id INT64, x STRING)", ADD_CLEAN], ""),
    "not made, since it exists": ([HIDDEN, "CREATE TABLE IF NOT EXISTS scratch.a AS SELECT 1 AS id, 'a' AS x"], "a.x"),
    "not filled, since it exists": ([CLEAN, HIDDEN.replace("OR REPLACE TABLE", "TABLE IF NOT EXISTS")], ""),
    "updated": ([CLEAN, "UPDATE scratch.a a SET x = p.email FROM crm.people p WHERE p.id = a.id"], "a.x"),
    "updated from its own column": (
        [HIDDEN, "ALTER TABLE scratch.a ADD COLUMN y STRING", "UPDATE scratch.a SET y = x WHERE TRUE"],
        "a.x a.y",
    ),
    "merged": (
        [CLEAN, "MERGE scratch.a a USING crm.people p ON a.id = p.id WHEN MATCHED THEN UPDATE SET x = p.email"],
        "a.x",
    ),
    "cloned": (["CREATE TABLE scratch.a CLONE crm.people"], "a.email"),
    "a clone of a dropped copy": ([HIDDEN, "CREATE TABLE scratch.b CLONE scratch.a", DROP], "b.x"),
    "a copy of a dropped clone": (["CREATE TABLE scratch.a COPY crm.people", COPY, DROP], "b.email"),
    "a snapshot": (["CREATE SNAPSHOT TABLE scratch.a CLONE crm.people"], "a.email"),
    "only its shape": (["CREATE TABLE scratch.a LIKE crm.people"], ""),
    "renamed": ([HIDDEN, "ALTER TABLE scratch.a RENAME TO c"], "c.x"),
    "renamed, and its name used again": ([HIDDEN, "ALTER TABLE scratch.a RENAME TO c", CLEAN], "c.x"),
    "a column renamed": ([HIDDEN, "ALTER TABLE scratch.a RENAME COLUMN x TO y"], "a.y"),
    "a column dropped and added": (
        [HIDDEN, "ALTER TABLE scratch.a DROP COLUMN x", "ALTER TABLE scratch.a ADD COLUMN x STRING"],
        "",
    ),
    "filled by position after its columns moved": (
        [
            "CREATE TABLE scratch.a (x STRING, y STRING)",
            "ALTER TABLE scratch.a DROP COLUMN x",
            "ALTER TABLE scratch.a ADD COLUMN x STRING",
            "INSERT INTO scratch.a SELECT email, town FROM crm.people",
        ],
        "a.y",
    ),
    "through a view": ([VIEW.format("email"), FROM_VIEW], "b.x"),
    "through a view that has changed": ([VIEW.format("email"), FROM_VIEW, VIEW.format("town")], "b.x"),
    "through a view that was clean then": ([VIEW.format("town"), FROM_VIEW, VIEW.format("email")], ""),
    "through a dropped view": ([VIEW.format("email"), FROM_VIEW, "DROP VIEW scratch.v"], "b.x"),
    "through a view of a table that was filled later": (
        [CLEAN, "CREATE VIEW scratch.v AS SELECT x FROM scratch.a", HIDDEN, FROM_VIEW, CLEAN],
        "b.x",
    ),
    "through a wildcard over a dropped shard": (
        [
            HIDDEN.replace("scratch.a", "scratch.day_1"),
            CLEAN.replace("scratch.a", "scratch.day_2"),
            "CREATE TABLE scratch.b AS SELECT x FROM `acme.scratch.day_*`",
            "DROP TABLE scratch.day_1",
        ],
        "b.x",
    ),
    "a script": ([f"{HIDDEN}; {COPY}; {CLEAN}"], "b.x"),
    "a script's temporary table": (
        ["CREATE TEMP TABLE t AS SELECT id, email AS x FROM crm.people; CREATE TABLE scratch.b AS SELECT * FROM t"],
        "b.x",
    ),
    "a temporary table of a table that the script drops": (
        [HIDDEN, f"CREATE TEMP TABLE t AS SELECT * FROM scratch.a; {DROP}; CREATE TABLE scratch.b AS SELECT * FROM t"],
        "b.x",
    ),
    "a script's variable": (
        [CLEAN, "DECLARE v STRING DEFAULT (SELECT MAX(email) FROM crm.people); INSERT INTO scratch.a VALUES (2, v)"],
        "a.x",
    ),
    "a script's default dataset": (
        ["SET @@dataset_id = 'crm'; CREATE TABLE scratch.a AS SELECT email AS x FROM people"],
        "a.x",
    ),
    "a repeated job that once read hidden values": (
        [CLEAN, COPY, ADD, ADD, HIDDEN, ADD, CLEAN, ADD, ADD, ADD],
        "b.x",
    ),
    "a repeated replacement that once read hidden values": ([CLEAN, COPY, HIDDEN, COPY, CLEAN, COPY, COPY, COPY], ""),
    "a copy taken between two runs of a repeated job": (
        [CLEAN, COPY, HIDDEN, COPY, "CREATE TABLE scratch.c AS SELECT x FROM scratch.b", CLEAN, COPY, COPY, COPY],
        "c.x",
    ),
    "a copy taken while a repeated job had other columns": (
        [CLEAN, COPY, WIDER, COPY, "CREATE TABLE scratch.c AS SELECT y FROM scratch.b", CLEAN, COPY, COPY, COPY],
        "c.y",
    ),
    "a repeated statement that makes a table only if it is missing": (
        [CLEAN, *["CREATE TABLE IF NOT EXISTS scratch.a (id INT64, x STRING)", ADD_HIDDEN] * 4, COPY],
        "a.x b.x",
    ),
    "copied before an older table took its name": (
        [HIDDEN, CLEAN.replace("scratch.a", "scratch.c"), COPY, DROP, "ALTER TABLE scratch.c RENAME TO a"],
        "b.x",
    ),
    "not renamed over, since the other is gone": ([HIDDEN, "ALTER TABLE IF EXISTS scratch.c RENAME TO a"], "a.x"),
    "a hidden column not added, since it exists": (
        [
            "CREATE TABLE scratch.a AS SELECT * FROM crm.people",
            COPY,
            DROP,
            "ALTER TABLE crm.people ADD COLUMN IF NOT EXISTS email STRING",
        ],
        "b.email",
    ),
    "through a wildcard over a shard that was filled later": (
        [
            CLEAN.replace("scratch.a", "scratch.day_1"),
            "CREATE TABLE scratch.b AS SELECT x FROM `acme.scratch.day_*`",
            HIDDEN.replace("scratch.a", "scratch.day_1"),
        ],
        "day_1.x",
    ),
}


@pytest.mark.parametrize(("statements", "expected"), HISTORIES.values(), ids=HISTORIES)
def test_just_the_columns_with_hidden_values_are_tagged(analysts, statements, expected):
    analysts.run(*statements)

    outcome = analysts.sync()

    assert (outcome.status, outcome.codes) == (0, [])
    assert analysts.tagged() == set(expected.split())
    assert analysts.sync().json["changes"] == []


PAIR = "CREATE OR REPLACE TABLE scratch.a AS SELECT {} FROM crm.people"
KEEP = "CREATE TABLE scratch.c AS SELECT * FROM scratch.b"
UNKNOWN_HISTORIES = {
    "a repeated job that goes by position, while its source's columns moved": [
        "CREATE TABLE scratch.b (x STRING, y STRING)",
        *(PAIR.format("town AS x, town AS y"), ADD, PAIR.format("email AS y, town AS x"), ADD),
        *(PAIR.format("'a' AS x, town AS y"), ADD, ADD),
    ],
    "a copy of all columns, while a repeated job had further ones": [
        *(CLEAN, COPY, WIDER, COPY, KEEP, CLEAN, COPY, COPY),
        *("CREATE TABLE scratch.d AS SELECT y FROM scratch.c", "DROP TABLE scratch.c"),
    ],
}


@pytest.mark.parametrize("statements", UNKNOWN_HISTORIES.values(), ids=UNKNOWN_HISTORIES)
def test_a_table_is_unknown_where_history_does_not_show_the_columns(analysts, statements):
    analysts.run(*statements)

    assert analysts.sync().codes == ["lineage-unknown"]


def test_a_table_from_before_the_history_may_have_had_other_columns(analysts):
    analysts.bigquery.create_table("acme.scratch.a", {"y": "STRING", "x": "STRING"})
    analysts.run("INSERT INTO scratch.a SELECT email, town FROM crm.people", COPY, PAIR.format("town AS x, town AS y"))

    assert analysts.sync().codes == ["lineage-unknown"]


def test_a_rename_is_undone_to_find_the_columns_of_a_table_from_before_the_history(analysts):
    analysts.bigquery.create_table("acme.scratch.a", {"id": "INT64", "x": "STRING"})
    analysts.run(ADD_HIDDEN, "ALTER TABLE scratch.a RENAME COLUMN x TO y")

    assert (analysts.sync().codes, analysts.tagged()) == ([], {"a.y"})


def test_a_query_that_replaces_only_the_rows_may_leave_the_columns_in_other_places(analysts):
    analysts.run(PAIR.format("town AS x, town AS y"))
    swapped = "SELECT 'a' AS y, 'b' AS x"
    analysts.run(swapped, destination="acme.scratch.a", write_disposition="WRITE_TRUNCATE_DATA")
    analysts.run("INSERT INTO scratch.a SELECT email, town FROM crm.people", COPY, DROP)

    assert analysts.sync().codes == ["lineage-unknown"]


def test_a_clone_s_source_may_be_in_the_default_dataset_s_project(analysts):
    analysts.configure(copies={"projects": ["acme", "labs"]})
    analysts.run(HIDDEN)
    clone = "CREATE TABLE acme.scratch.b CLONE scratch.a"
    analysts.estate.sandbox.client(ANALYST, "labs").query(clone, QueryJobConfig(default_dataset="acme.other")).result()
    analysts.run(DROP)

    assert (analysts.sync().codes, analysts.tagged()) == ([], {"b.x"})


def test_a_clone_s_source_may_be_in_the_default_dataset(analysts):
    analysts.run(HIDDEN, "CREATE TABLE scratch.b CLONE a", DROP, default_dataset="acme.scratch")

    assert (analysts.sync().codes, analysts.tagged()) == ([], {"b.x"})


@pytest.mark.parametrize(
    ("project", "sql"),
    [
        ("labs", "CREATE TABLE acme.scratch.b AS SELECT * FROM acme.scratch.day_1"),
        ("acme", "CREATE TABLE scratch.b AS SELECT * FROM `scratch.day_*`"),
        ("acme", "ALTER TABLE scratch.day_1 RENAME TO b"),
    ],
    ids=["from another project", "through a wildcard", "renamed"],
)
def test_a_copy_job_s_table_is_followed_though_it_is_gone(analysts, project, sql):
    analysts.configure(copies={"projects": ["acme", "labs"]})
    analysts.copy(PEOPLE, "acme.scratch.day_1")
    analysts.estate.sandbox.client(ANALYST, project).query_and_wait(sql)
    analysts.client.delete_table("acme.scratch.day_1", not_found_ok=True)

    assert (analysts.sync().codes, analysts.tagged()) == ([], {"b.email"})


def test_a_chain_is_followed_to_its_end_in_few_queries(analysts):
    analysts.run("CREATE TABLE scratch.t0 AS SELECT email AS c0 FROM crm.people")
    for n in range(20):
        analysts.run(f"CREATE TABLE scratch.t{n + 1} AS SELECT c{n} AS c{n + 1} FROM scratch.t{n}")
        analysts.run(f"DROP TABLE scratch.t{n}")

    assert analysts.sync().status == 0
    assert analysts.tagged() == {"t20.c20"}
    sent = [call.body["configuration"] for call in analysts.estate.calls.of("jobs.insert")]
    queries = [each for each in sent if not each.get("dryRun")]
    assert 0 < len(queries) < 10


@pytest.mark.parametrize(("disposition", "expected"), [("WRITE_APPEND", {"a.x"}), ("WRITE_TRUNCATE", set())])
def test_a_query_s_write_disposition_counts(analysts, disposition, expected):
    analysts.run("SELECT email AS x FROM crm.people", destination="acme.scratch.a")
    analysts.run("SELECT town AS x FROM crm.people", destination="acme.scratch.a", write_disposition=disposition)

    assert analysts.sync().status == 0
    assert analysts.tagged() == expected


@pytest.mark.parametrize(("disposition", "expected"), [("WRITE_APPEND", {"b.x"}), ("WRITE_TRUNCATE", set())])
def test_a_copy_job_s_write_disposition_counts(analysts, disposition, expected):
    analysts.run(HIDDEN)
    analysts.copy("acme.scratch.a", "acme.scratch.b")
    analysts.run(CLEAN)
    analysts.copy("acme.scratch.a", "acme.scratch.b", write_disposition=disposition)

    assert analysts.sync().status == 0
    assert analysts.tagged() == expected


def test_copy_jobs_are_followed_through_deleted_tables(analysts):
    analysts.copy(PEOPLE, "acme.scratch.a")
    analysts.copy("acme.scratch.a", "acme.scratch.b")
    analysts.run("CREATE TABLE scratch.c AS SELECT email AS x FROM scratch.b")
    analysts.copy("acme.scratch.c", "acme.scratch.d")
    for name in "abc":
        analysts.client.delete_table(f"acme.scratch.{name}")

    assert analysts.sync().status == 0
    assert analysts.tagged() == {"d.x"}


def test_results_that_are_saved_as_a_table_are_a_copy(analysts):
    results = analysts.run("SELECT email AS x FROM crm.people").destination
    analysts.copy(results, "acme.scratch.saved")

    assert analysts.sync().codes == []
    assert analysts.tagged() == {"saved.x"}


def test_a_table_that_is_deleted_and_made_again_without_a_job_starts_afresh(analysts):
    analysts.run(HIDDEN, COPY)
    analysts.client.delete_table("acme.scratch.a")
    analysts.bigquery.create_table("acme.scratch.a", {"id": "INT64", "x": "STRING"})

    assert analysts.sync().status == 0
    assert analysts.tagged() == {"b.x"}


def test_a_load_that_replaces_a_table_starts_it_afresh(analysts):
    analysts.run(HIDDEN)
    settings = LoadJobConfig(write_disposition="WRITE_TRUNCATE", schema=[SchemaField("x", "STRING")])
    analysts.client.load_table_from_json([{"x": "Leeds"}], "acme.scratch.a", job_config=settings).result()

    assert analysts.sync().status == 0
    assert analysts.tagged() == set()


def test_a_bare_name_is_the_default_dataset_s_view_and_not_the_table_behind_it(analysts):
    analysts.run("CREATE VIEW other.people AS SELECT email AS town FROM crm.people")
    analysts.run("CREATE TABLE scratch.a AS SELECT town FROM people", default_dataset="acme.other")

    assert analysts.sync().status == 0
    assert analysts.tagged() == {"a.town"}


def test_a_job_that_failed_copied_nothing(analysts):
    analysts.run(CLEAN)
    with pytest.raises(Conflict, match="Already Exists"):
        analysts.run(HIDDEN.replace("OR REPLACE ", ""))

    assert analysts.sync().status == 0
    assert analysts.tagged() == set()


@pytest.mark.parametrize("columns", ["y", "*"])
def test_a_tagged_column_that_was_added_without_a_job(analysts, columns):
    analysts.run(CLEAN)
    fields = analysts.bigquery.resource("acme.scratch.a")["schema"]["fields"]
    added = {"name": "y", "type": "STRING", "policyTags": {"names": [analysts.estate.tag]}}
    analysts.bigquery.edit("acme.scratch.a", {"schema": {"fields": [*fields, added]}})
    analysts.run(f"CREATE TABLE scratch.b AS SELECT {columns} FROM scratch.a")

    assert (analysts.sync().codes, analysts.tagged()) == ([], {"a.y", "b.y"})


def test_a_column_that_reached_a_dropped_table_unseen_is_followed_through_it(analysts):
    analysts.bigquery.drop(PEOPLE)
    analysts.run("CREATE TABLE crm.people (id INT64)")
    fields = [{"name": "id", "type": "INTEGER"}, {"name": "email", "type": "STRING"}]
    analysts.bigquery.edit(PEOPLE, {"schema": {"fields": fields}})
    analysts.run("CREATE TABLE scratch.a AS SELECT * FROM crm.people")
    analysts.run("CREATE TABLE scratch.b AS SELECT email AS x FROM scratch.a", DROP)

    assert (analysts.sync().codes, analysts.tagged()) == ([], {"b.x"})


def test_a_tag_that_someone_sets_later_reaches_earlier_copies(analysts):
    analysts.run(CLEAN, COPY, CLEAN)
    field = {"name": "x", "type": "STRING", "policyTags": {"names": [analysts.estate.other_tag]}}
    analysts.bigquery.edit("acme.scratch.a", {"schema": {"fields": [{"name": "id", "type": "INTEGER"}, field]}})

    assert analysts.sync().status == 0
    assert analysts.bigquery.tags("acme.scratch.b") == {"x": analysts.estate.other_tag}
