"""Jobs that the sandbox cannot run are put in its history. Each copy must end up tagged, or be an error."""

from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from support.estate import PEOPLE, rule
from support.pipelines import manifest, model

A, B = "acme.scratch.a", "acme.scratch.b"
TEMPORARY = f"acme._script{'0' * 32}._{'1' * 32}"
CTAS = "CREATE_TABLE_AS_SELECT"
HIDDEN = "CREATE OR REPLACE TABLE scratch.a AS SELECT id, email AS x FROM crm.people"
CLEAN = "CREATE OR REPLACE TABLE scratch.a AS SELECT id, town AS x FROM crm.people"
TAGGED, UNKNOWN, NOTHING = ({"b.x"}, []), (set(), ["lineage-unknown"]), (set(), [])


class Recorder:
    """Its jobs are a second apart, and after the making of every table."""

    def __init__(self, analysts):
        self.analysts, self.bigquery = analysts, analysts.bigquery
        self.bigquery.create_table(B, {"id": "INT64", "x": "STRING"})
        self._seconds = count(60)

    def job(self, sql, kind=CTAS, destination=B, reads=(PEOPLE,), **facts):
        facts |= {"statement_type": kind, "destination": destination, "referenced": reads}
        at = datetime.now(UTC) + timedelta(seconds=next(self._seconds))
        return self.analysts.estate.sandbox.jobs.record(sql, at=at, **facts)

    def script(self, sql, *children):
        parent = self.job(sql, "SCRIPT", None, ())
        for child in children:
            self.job(*child, parent=parent)

    def outcome(self):
        codes = self.analysts.sync().codes
        return self.analysts.tagged(), codes


@pytest.fixture
def history(analysts):
    return Recorder(analysts)


def into_b(query):
    return f"CREATE OR REPLACE TABLE scratch.b AS {query}"


FROM_PEOPLE = into_b("SELECT id, email AS x FROM crm.people")
BY_BARE_NAME = into_b("SELECT id, email AS x FROM people")
LOOKUP = "(SELECT MAX(email) FROM crm.people)"
LOOKED_UP = (LOOKUP, "SELECT", None, [PEOPLE])
ADD_V = "INSERT INTO scratch.b (id, x) VALUES (1, v)"
ADD_TEXT = "INSERT INTO scratch.b (id, x) VALUES (1, 'reader@example.org')"
FILL_T = "CREATE TEMP TABLE t AS SELECT id, email AS x FROM crm.people"
FILLED_T = (FILL_T, CTAS, TEMPORARY, [PEOPLE])
FROM_T = (into_b("SELECT * FROM t"), CTAS, B, [TEMPORARY])

STATEMENTS = {
    "SQL that cannot be parsed": (into_b("SELECT id, email AS x FROM crm.people WITH NEW SYNTAX ?"), CTAS, UNKNOWN),
    "a statement of no known kind": ("UPSERT scratch.b FROM crm.people", "UPSERT", UNKNOWN),
    "legacy SQL": ("SELECT id, email AS x FROM [acme:crm.people]", "SELECT", UNKNOWN),
    "a function that is gone": (into_b("SELECT id, util.gone(id) AS x FROM UNNEST([1]) AS id"), CTAS, UNKNOWN),
    "a function that is gone, beside its table": (
        into_b("SELECT id, util.gone(id) AS x FROM crm.people"),
        CTAS,
        UNKNOWN,
    ),
    "a table function that is gone": (into_b("SELECT * FROM util.gone(1)"), CTAS, UNKNOWN),
    "a stored function": (into_b("SELECT 1 AS id, util.lookup(1) AS x"), CTAS, TAGGED),
    "a stored table function": (into_b("SELECT * FROM util.everyone(1)"), CTAS, TAGGED),
    "a temporary function": (
        f"CREATE TEMP FUNCTION f() AS ({LOOKUP}); {into_b('SELECT 1 AS id, f() AS x')}",
        CTAS,
        TAGGED,
    ),
    "a view that is gone": (into_b("SELECT id, x FROM other.gone"), CTAS, UNKNOWN),
    "a view that is gone, beside its table": (
        into_b("SELECT id, gone.x FROM other.gone JOIN crm.people USING (id)"),
        CTAS,
        UNKNOWN,
    ),
    "a column that is gone": (into_b("SELECT id, mail AS x FROM crm.people"), CTAS, UNKNOWN),
    "the changes to a table": (into_b("SELECT id, email AS x FROM APPENDS(TABLE crm.people)"), CTAS, TAGGED),
    "a label and a comment": (f"/* a */ SET @@query_label = 'a:b'; {FROM_PEOPLE}; -- done", CTAS, TAGGED),
    "a count of its columns that has changed": ("INSERT scratch.b SELECT * FROM crm.people", "INSERT", UNKNOWN),
    "a column that was renamed unseen": (into_b("SELECT id, email AS y FROM crm.people"), CTAS, UNKNOWN),
}


@pytest.mark.parametrize(("sql", "kind", "expected"), STATEMENTS.values(), ids=STATEMENTS)
def test_a_statement_that_read_the_hidden_table(history, sql, kind, expected):
    history.bigquery.create_routine("acme.util.lookup", LOOKUP, arguments={"n": "INT64"})
    everyone = "SELECT id, email AS x FROM crm.people"
    history.bigquery.create_routine(
        "acme.util.everyone", everyone, kind="TABLE_VALUED_FUNCTION", arguments={"n": "INT64"}
    )
    history.job(sql, kind)

    assert history.outcome() == expected


SCRIPTS = {
    "a statement in a string": (f'EXECUTE IMMEDIATE "{FROM_PEOPLE}"', [(FROM_PEOPLE,)], TAGGED),
    "a value put in a string": (
        f"DECLARE v STRING DEFAULT {LOOKUP}; "
        "EXECUTE IMMEDIATE FORMAT('INSERT INTO scratch.b (id, x) VALUES (1, %T)', v)",
        [LOOKED_UP, (ADD_TEXT, "INSERT", B, [B])],
        UNKNOWN,
    ),
    "a value given as a parameter": (
        f"EXECUTE IMMEDIATE 'INSERT INTO scratch.b (id, x) VALUES (1, @p)' USING {LOOKUP} AS p",
        [LOOKED_UP, ("INSERT INTO scratch.b (id, x) VALUES (1, @p)", "INSERT", B, [B])],
        UNKNOWN,
    ),
    "a value taken from a string's result": (
        f"DECLARE v STRING; EXECUTE IMMEDIATE 'SELECT MAX(email) FROM crm.people' INTO v; {ADD_V}",
        [LOOKED_UP, (ADD_V, "INSERT", B, [B])],
        TAGGED,
    ),
    "a loop over rows": (
        "FOR r IN (SELECT email FROM crm.people) DO INSERT INTO scratch.b VALUES (1, r.email); END FOR",
        [LOOKED_UP, ("INSERT INTO scratch.b VALUES (1, r.email)", "INSERT", B, [B])],
        TAGGED,
    ),
    "a procedure's argument": (f"CALL util.keep({LOOKUP})", [LOOKED_UP, (ADD_V, "INSERT", B, [B])], TAGGED),
    "the argument of a procedure that is gone": (
        f"CALL util.gone({LOOKUP})",
        [LOOKED_UP, (ADD_V, "INSERT", B, [B])],
        UNKNOWN,
    ),
    "the temporary table of a procedure that is gone": ("CALL util.gone()", [FILLED_T, FROM_T], UNKNOWN),
    "a temporary table that such a procedure fills": (
        f"CREATE TEMP TABLE t (id INT64, x STRING); CALL util.gone(); {FROM_T[0]}",
        [("INSERT t SELECT id, email FROM crm.people", "INSERT", TEMPORARY, [PEOPLE]), FROM_T],
        UNKNOWN,
    ),
    "a temporary table that a changed procedure filled": (
        f"CREATE TEMP TABLE t (id INT64, x STRING); CALL util.keep('a'); {FROM_T[0]}",
        [("INSERT t SELECT id, email FROM crm.people", "INSERT", TEMPORARY, [PEOPLE]), FROM_T],
        UNKNOWN,
    ),
    "a temporary table from a view that is gone": (
        f"CREATE TEMP TABLE t AS SELECT id, x FROM other.gone; {FROM_T[0]}",
        [FILLED_T, FROM_T],
        UNKNOWN,
    ),
    "a temporary table from a function that is gone": (
        f"CREATE TEMP TABLE t AS SELECT 1 AS id, util.gone(1) AS x; {FROM_T[0]}",
        [FILLED_T, FROM_T],
        UNKNOWN,
    ),
    "a temporary table in a block": (
        f"BEGIN {FILL_T}; IF TRUE THEN {FROM_T[0]}; END IF; END",
        [FILLED_T, FROM_T],
        TAGGED,
    ),
    "a table whose name a temporary one takes later": (
        f"SET @@dataset_id = 'crm'; {BY_BARE_NAME}; CREATE TEMP TABLE people AS SELECT 1 AS id, 'a' AS email",
        [(BY_BARE_NAME,)],
        UNKNOWN,
    ),
    "a clean temporary table with a hidden one's name": (
        f"CREATE TEMP TABLE people AS SELECT id, town AS email FROM crm.people; {BY_BARE_NAME}",
        [
            ("CREATE TEMP TABLE people AS SELECT id, town AS email FROM crm.people", CTAS, TEMPORARY),
            (BY_BARE_NAME, CTAS, B, [TEMPORARY]),
        ],
        NOTHING,
    ),
    "a clean statement beside a hidden one": (
        f"SELECT email FROM crm.people; {into_b('SELECT 1 AS id, CURRENT_DATE() AS x')}",
        [LOOKED_UP, (into_b("SELECT 1 AS id, CURRENT_DATE() AS x"), CTAS, B, [])],
        NOTHING,
    ),
}


@pytest.mark.parametrize(("sql", "children", "expected"), SCRIPTS.values(), ids=SCRIPTS)
def test_a_script_that_read_the_hidden_table(history, sql, children, expected):
    history.bigquery.create_routine(
        "acme.util.keep", f"BEGIN {ADD_V}; END", kind="PROCEDURE", arguments={"v": "STRING"}
    )
    history.script(sql, *children)

    assert history.outcome() == expected


@pytest.mark.parametrize(
    "statements",
    [
        [FILLED_T, FROM_T],
        [(f"DECLARE v STRING DEFAULT {LOOKUP}", "SCRIPT", None, [PEOPLE]), (ADD_V, "INSERT", B, [B])],
    ],
    ids=["a temporary table", "a variable"],
)
def test_a_session_carries_values_between_its_jobs(history, statements):
    for statement in statements:
        history.job(*statement, session="one")

    assert history.outcome() == TAGGED


def test_a_table_emptied_in_a_transaction_may_have_been_rolled_back(history):
    history.job(FROM_PEOPLE)
    history.job("TRUNCATE TABLE scratch.b", "TRUNCATE_TABLE", B, [], transaction="one")

    assert history.outcome() == TAGGED


@pytest.mark.parametrize(
    "sql",
    [
        into_b("SELECT * FROM scratch.a FOR SYSTEM_TIME AS OF '2026-01-01'"),
        "CREATE OR REPLACE TABLE scratch.b CLONE scratch.a FOR SYSTEM_TIME AS OF '2026-01-01'",
        into_b("SELECT * FROM `scratch.a@-3600000`"),
    ],
)
def test_time_travel_reads_values_that_were_replaced(history, sql):
    history.job(HIDDEN, destination=A)
    history.job(CLEAN, destination=A)
    history.job(sql, reads=[A])

    assert history.outcome() == TAGGED


def test_time_travel_into_a_temporary_table(history):
    history.job(HIDDEN, destination=A)
    history.job(CLEAN, destination=A)
    fill = "CREATE TEMP TABLE t AS SELECT * FROM scratch.a FOR SYSTEM_TIME AS OF '2026-01-01'"
    history.script(f"{fill}; {FROM_T[0]}", (fill, CTAS, TEMPORARY, [A]), FROM_T)

    assert history.outcome() == TAGGED


def test_time_travel_in_a_view(history):
    query = "SELECT * FROM scratch.a FOR SYSTEM_TIME AS OF TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 1 DAY)"
    history.bigquery.create_table("acme.other.v", {"id": "INT64", "x": "STRING"}, view={"query": query})
    history.job(HIDDEN, destination=A)
    history.job(CLEAN, destination=A)
    history.job(into_b("SELECT * FROM other.v"), reads=[A])

    assert history.outcome() == TAGGED


def test_two_columns_are_swapped_by_way_of_a_third_name(history):
    history.job(into_b("SELECT email AS id, town AS x FROM crm.people"))
    swap = "ALTER TABLE scratch.b RENAME COLUMN id TO spare, RENAME COLUMN x TO id, RENAME COLUMN spare TO x"
    history.job(swap, "ALTER_TABLE", B, [])

    assert history.outcome() == TAGGED


def test_a_view_s_field_is_not_taken_for_a_view_that_is_gone(history):
    query = "SELECT EXTRACT(YEAR FROM p.town) AS id, email AS x FROM crm.people AS p"
    history.bigquery.create_table("acme.other.v", {"id": "INT64", "x": "STRING"}, view={"query": query})
    history.job(into_b("SELECT * FROM other.v"))

    assert history.outcome() == TAGGED


def test_a_view_of_a_view_that_is_gone(history):
    query = "SELECT id, gone.x FROM other.gone JOIN crm.people USING (id)"
    history.bigquery.create_table("acme.other.v", {"id": "INT64", "x": "STRING"}, view={"query": query})
    history.job(into_b("SELECT * FROM other.v"))

    assert history.outcome() == UNKNOWN


def test_a_function_that_is_said_to_read_no_table_is_no_gap(history):
    history.analysts.configure(lineage={"checked_functions": ["acme.util.gone"]})
    history.job(into_b("SELECT id, util.gone(email) AS x FROM crm.people"))

    assert history.outcome() == TAGGED


def test_a_model_s_own_harmless_gap_does_not_excuse_a_job(history):
    history.analysts.estate.pipeline({B: "SELECT 1 AS id, x FROM UNNEST(['a']) AS x WITH NEW SYNTAX ?"})
    history.analysts.configure()
    history.job("UPSERT scratch.b FROM crm.people", "UPSERT")

    assert history.outcome() == UNKNOWN


def test_a_query_that_replaces_one_partition_leaves_the_others(history):
    history.job(FROM_PEOPLE)
    history.job("SELECT 1 AS id, 'a' AS x", "SELECT", f"{B}$20260101", [], write_disposition="WRITE_TRUNCATE")

    assert history.outcome() == TAGGED


def test_a_load_statement_that_adds_rows_leaves_the_others(history):
    history.job(FROM_PEOPLE)
    history.job("LOAD DATA INTO scratch.b FROM FILES (format = 'CSV', uris = ['gs://in/a'])", "LOAD_DATA", B, [])

    assert history.outcome() == TAGGED


def test_a_materialized_view_is_read_through(history):
    view = "CREATE MATERIALIZED VIEW other.m AS SELECT id, email AS x FROM crm.people"
    history.job(view, "CREATE_MATERIALIZED_VIEW", "acme.other.m")
    history.job(into_b("SELECT * FROM other.m"), reads=["acme.other.m"])

    assert history.outcome() == TAGGED


def test_a_view_that_was_changed_through_the_api_may_have_given_hidden_values(history):
    query = "SELECT id, town AS x FROM crm.people"
    history.analysts.run("CREATE VIEW other.v AS SELECT id, email AS x FROM crm.people")
    history.bigquery.edit("acme.other.v", {"view": {"query": query}})
    history.job(into_b("SELECT * FROM other.v"))

    assert history.outcome() == TAGGED


@pytest.mark.parametrize("read", ["other.v", "other.over_v"])
def test_a_view_that_was_changed_through_the_api_after_a_job_is_not_taken_at_its_word(analysts, read):
    columns = {"id": "INT64", "x": "STRING"}
    analysts.bigquery.create_table("acme.other.v", columns, view={"query": "SELECT id, email AS x FROM crm.people"})
    analysts.run("CREATE VIEW other.over_v AS SELECT * FROM other.v", into_b(f"SELECT * FROM {read}"))
    analysts.bigquery.edit("acme.other.v", {"view": {"query": "SELECT id, 'withheld' AS x FROM crm.people"}})

    assert analysts.sync().codes == ["lineage-unknown"]


def test_a_view_that_we_describe_casts_no_doubt_on_the_pipeline_s_own_tables(analysts):
    view = {"query": "SELECT id, town AS x FROM crm.people"}
    analysts.bigquery.create_table("acme.other.v", {"id": "INT64", "x": "STRING"}, view=view)
    analysts.estate.pipeline({B: "SELECT * FROM other.v"})
    analysts.configure({"match": "acme.other.v", "description": "Towns."})
    analysts.run(into_b("SELECT * FROM other.v"))

    assert [analysts.sync().codes, analysts.sync().codes] == [[], []]


@pytest.mark.parametrize("through_view", [False, True])
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([], [], UNKNOWN),
        ([], ["'withheld'"], UNKNOWN),
        (["value"], ["'withheld'"], UNKNOWN),
        (["'withheld'"], [], UNKNOWN),
        (["'withheld'"], ["'withheld'"], NOTHING),
        (["value", *["'withheld'"] * 5], ["'withheld'"] * 5, NOTHING),
    ],
)
def test_a_function_that_was_replaced_after_a_job(history, before, after, expected, through_view):
    def define(bodies):
        for body in bodies:
            history.job(f"CREATE OR REPLACE FUNCTION util.mask(value STRING) AS ({body})", "CREATE_FUNCTION", None, ())

    query = "SELECT id, util.mask(email) AS x FROM crm.people"
    history.bigquery.create_table("acme.other.v", {"id": "INT64", "x": "STRING"}, view={"query": query})
    define(before)
    history.job(into_b("SELECT * FROM other.v" if through_view else query))
    define(after)
    # Just before the last job ended or, if that made no function, just after.
    seconds = 60 + len(before) + len(after) + (-0.5 if after else 0.5)
    modified = str(round((datetime.now(UTC).timestamp() + seconds) * 1000))
    history.bigquery.create_routine(
        "acme.util.mask", "'withheld'", arguments={"value": "STRING"}, lastModifiedTime=modified
    )

    assert history.outcome() == expected


@pytest.mark.parametrize(("modified", "expected"), [("1", NOTHING), ("4000000000000", UNKNOWN)])
def test_a_procedure_that_was_replaced_after_its_script_may_have_set_any_variable(history, modified, expected):
    body = "SET value = (SELECT MAX(town) FROM crm.people)"
    settings = {"kind": "PROCEDURE", "arguments": {"OUT value": "STRING"}, "lastModifiedTime": modified}
    history.bigquery.create_routine("acme.util.pick", body, **settings)
    write = into_b("SELECT 1 AS id, picked AS x")
    history.script(
        f"DECLARE picked STRING; CALL util.pick(picked); {write}", ("SELECT 1", "SELECT", None), (write, CTAS, B, ())
    )

    assert history.outcome() == expected


@pytest.mark.parametrize("is_hidden_by_hand", [False, True])
def test_a_source_column_that_got_its_hidden_name_after_it_was_copied(analysts, is_hidden_by_hand):
    name = "other.leads" if is_hidden_by_hand else "crm.people"
    tags = {"mail": analysts.estate.tag} if is_hidden_by_hand else {}
    if not is_hidden_by_hand:
        analysts.bigquery.drop(PEOPLE)
    analysts.bigquery.create_table(f"acme.{name}", {"id": "INT64", "mail": "STRING"}, tags=tags)
    analysts.run(into_b(f"SELECT id, mail AS x FROM {name}"), f"ALTER TABLE {name} RENAME COLUMN mail TO email")

    assert (analysts.sync().codes, analysts.tagged()) == ([], {"b.x"})


@pytest.mark.parametrize("query", ["SELECT email FROM crm.people", "SELECT * FROM crm.people"])
def test_a_hidden_column_that_was_dropped_after_it_was_copied(analysts, query):
    analysts.run(into_b(query), "ALTER TABLE crm.people DROP COLUMN email")
    analysts.sync()

    assert analysts.tagged() == {"b.email"}


@pytest.mark.parametrize("query", ["SELECT email FROM crm.people", "SELECT * FROM crm.people"])
def test_a_hidden_column_that_was_lost_with_no_job_after_it_was_copied(analysts, query):
    analysts.run(into_b(query), "CREATE TABLE scratch.c AS SELECT email AS x FROM scratch.b")
    analysts.bigquery.rebuild(PEOPLE, {"id": "INT64", "town": "STRING"})
    analysts.sync()

    assert analysts.tagged() == {"b.email", "c.x"}


def test_a_hidden_table_that_was_deleted_after_it_was_copied(analysts):
    analysts.run(FROM_PEOPLE, "CREATE TABLE scratch.c AS SELECT * FROM crm.people")
    analysts.bigquery.drop(PEOPLE)
    analysts.sync()

    assert analysts.tagged() == {"b.x", "c.email"}


@pytest.mark.parametrize("name", ["crm.events_20260101", "crm.events_*", "crm.events_2026*"])
@pytest.mark.parametrize("has_expired", [False, True])
def test_a_copy_of_a_date_shard(analysts, name, has_expired):
    for day in "12":
        analysts.bigquery.create_table(f"acme.crm.events_2026010{day}", {"id": "INT64", "email": "STRING"})
    analysts.configure(rule("acme.crm.events_20260102", hidden=True))
    analysts.run(into_b(f"SELECT email AS x FROM `{name}`"))
    if has_expired:
        analysts.bigquery.drop("acme.crm.events_20260101")

    assert (analysts.sync().status, analysts.tagged()) == (0, {"b.x"})


@pytest.mark.parametrize("is_gone", [False, True])
def test_a_copy_of_a_mirror_table(analysts, is_gone):
    analysts.bigquery.create_table("acme.other.people", {"id": "INT64", "email": "STRING"})
    analysts.configure(mirrors=[{"from": "crm", "to": "other"}])
    analysts.run(into_b("SELECT email AS x FROM other.people"))
    if is_gone:
        analysts.bigquery.drop("acme.other.people")
    analysts.sync()

    assert analysts.tagged() == {"b.x"}


def test_names_in_a_dataset_that_ignores_case(analysts):
    analysts.bigquery.create_dataset("acme.loose", isCaseInsensitive=True)
    analysts.run(
        "CREATE TABLE loose.Held (id INT64, x STRING)",
        "INSERT INTO loose.HELD SELECT id, email FROM crm.people",
        "CREATE VIEW other.v AS SELECT * FROM loose.hELD",
        into_b("SELECT * FROM loose.held"),
        "CREATE TABLE scratch.c AS SELECT * FROM other.v",
        "CREATE TABLE scratch.d CLONE loose.helD",
    )
    analysts.configure(copies={"protect": ["acme.scratch", "acme.loose"]})

    assert (analysts.sync().codes, analysts.tagged()) == ([], {"b.x", "c.x", "d.x"})
    assert set(analysts.bigquery.tags("acme.loose.Held")) == {"x"}


@pytest.mark.parametrize(("key", "expected"), [("email", {"b.x", "c.x"}), ("town", set())])
def test_a_copy_of_a_dfe_analytics_table(analysts, write, key, expected):
    keys = [{"keyName": "email", "hidden": True}, {"keyName": "town"}]
    write("calls.json", [{"eventSourceName": "app", "dataSchema": [{"entityTableName": "users", "keys": keys}]}])
    analysts.configure(sources=[{"type": "dfe-analytics", "path": "calls.json", "project": "acme", "dataset": "other"}])
    array = "ARRAY<STRUCT<key STRING, value STRING>>"
    analysts.bigquery.create_table("acme.other.app_entity_version", {"data": array, "hidden_data": array})
    column = "hidden_data" if expected else "data"
    analysts.run(
        "CREATE TABLE other.users_latest_app AS SELECT h.value AS email, h.value AS town "
        "FROM other.app_entity_version, UNNEST(hidden_data) AS h",
        into_b(f"SELECT {key} AS x FROM other.users_latest_app"),
        f"CREATE TABLE other.held AS SELECT {column} FROM other.app_entity_version",
        f"CREATE TABLE scratch.c AS SELECT h.value AS x FROM other.held, UNNEST({column}) AS h",
        "DROP TABLE other.held",
    )
    analysts.sync()

    assert analysts.tagged() == expected


def test_an_incremental_model_s_own_jobs_keep_its_exemptions(analysts, write):
    query = "SELECT id, email AS x, SUBSTR(email, 1, 1) AS initial FROM `acme`.`crm`.`people`"
    columns = {"initial": {"meta": {"not_pii": "One letter names nobody."}}}
    node = model("m", columns, schema="other", compiled_code=query, config={"materialized": "incremental"})
    write("manifest.json", manifest(node))
    analysts.configure(sources=[{"type": "dbt", "path": "manifest.json"}])
    increment = [
        f"CREATE OR REPLACE TABLE other.m__dbt_tmp AS {query}",
        "MERGE other.m AS t USING (SELECT * FROM other.m__dbt_tmp) AS s ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET x = s.x, initial = s.initial "
        "WHEN NOT MATCHED THEN INSERT (id, x, initial) VALUES (s.id, s.x, s.initial)",
        "DROP TABLE other.m__dbt_tmp",
    ]
    analysts.run(f"CREATE TABLE other.m AS {query}", *increment * 5, into_b("SELECT * FROM other.m"), increment[0])

    assert (analysts.sync().status, analysts.tagged()) == (0, {"b.x"})
    assert set(analysts.bigquery.tags("acme.other.m")) == set(analysts.bigquery.tags("acme.other.m__dbt_tmp")) == {"x"}
