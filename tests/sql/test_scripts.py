"""Whole scripts: each statement is traced, is known to move no value, or is a gap."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from governance.model import TableRef
from governance.sql.script import trace
from governance.sql.strings import UNKNOWN
from governance.sql.text import called_by, mentioned_when_run, mentions, only_queries, routine_definitions
from governance.sql.traces import Trace
from governance.sql.values import table_row
from support.lineage import Result, table

HOME = TableRef("acme", "ops", "task")
MEMBERS = TableRef("acme", "m", "members")
COPY = TableRef("acme", "bk", "copy")
SCHEMAS = {MEMBERS: "id email", COPY: "id email", TableRef("acme", "m", "towns"): "id town"}
STORED = """
CREATE PROCEDURE util.backup() BEGIN CREATE OR REPLACE TABLE bk.copy AS SELECT * FROM m.members; END;
CREATE PROCEDURE util.nightly() OPTIONS (strict_mode = false) BEGIN IF TRUE THEN CALL util.backup(); END IF; END;
CREATE PROCEDURE util.put(n INT64, IN v STRING) BEGIN INSERT bk.copy VALUES (n, v); END;
CREATE PROCEDURE util.get(OUT v STRING, w STRING) BEGIN SET v = (SELECT MAX(email) FROM m.members); SET w = v; END;
CREATE PROCEDURE util.turn(a STRING, b STRING, c STRING, d STRING) BEGIN
  INSERT bk.copy VALUES (1, a); IF b IS NOT NULL THEN CALL util.turn(b, c, d, NULL); END IF;
END;
CREATE PROCEDURE util.run(q STRING) BEGIN EXECUTE IMMEDIATE q; END;
CREATE PROCEDURE util.fill(source STRING) BEGIN EXECUTE IMMEDIATE 'INSERT bk.copy SELECT * FROM ' || source; END;
CREATE PROCEDURE util.spark() WITH CONNECTION `eu.c` OPTIONS (engine = 'SPARK') LANGUAGE PYTHON AS r'''begin; x''';
CREATE PROCEDURE `far.util.backup`() BEGIN BEGIN INSERT acme.bk.copy SELECT * FROM m.members; END; END;
CREATE FUNCTION `far.util.email`() AS ((SELECT MAX(email) FROM m.members));
CREATE FUNCTION util.email(n INT64) AS ((SELECT email FROM m.members WHERE id = n));
CREATE TABLE FUNCTION util.everyone() RETURNS TABLE<id INT64, email STRING> AS (SELECT * FROM m.members);
CREATE FUNCTION util.broken() AS (SELECT FROM m.members WHERE (;
CREATE AGGREGATE FUNCTION util.top(v STRING, n INT64 NOT AGGREGATE) AS (MAX(v))
"""
ROUTINES = dict(routine_definitions(STORED, HOME))
EMAIL = "(SELECT MAX(email) FROM m.members)"
NAME = "(SELECT MAX(table_name) FROM m.INFORMATION_SCHEMA.TABLES)"
"""Text that is known only when the script runs."""
EACH = "FOR t IN (SELECT * FROM m.INFORMATION_SCHEMA.TABLES) DO {}; END FOR"


def stored_row(ref):
    assert UNKNOWN not in str(ref)
    return table_row(ref, SCHEMAS.get(ref, "").split(), complete=ref in SCHEMAS)


def traced(sql, target=HOME, row=stored_row):
    return trace([sql] if isinstance(sql, str) else sql, target, row, home=HOME, routine=ROUTINES.get)


def tables_read(sql):
    reads = set()

    def row(ref):
        reads.add(ref)
        return stored_row(ref)

    traced(sql, row=row)
    return reads


def holding_email(result):
    leaves = result.row.leaves() if result.row else ()
    return {path for path, value in leaves if (MEMBERS, "email") in {each.column for each in value.sources}}


def all_written(sql):
    found = (*mentions(sql, HOME), *mentioned_when_run([sql], HOME, ROUTINES.get))
    return {each.ref for each in found if each.written and each.ref != HOME}


FILL = "CREATE TABLE bk.copy AS SELECT * FROM m.members"
COPIES = [
    "DECLARE q STRING; SET q = FORMAT('CREATE TABLE %s.bk.copy AS SELECT * FROM acme.m.members', @@project_id); "
    "EXECUTE IMMEDIATE q",
    "EXECUTE IMMEDIATE CONCAT('CREATE TABLE `', @@project_id, '.bk.', 'copy` ') || 'COPY m.members'",
    "EXECUTE IMMEDIATE 'CRE' || 'ATE TABLE bk.copy COPY m.members'",
    "DECLARE q DEFAULT 'INSERT bk.copy '; IF TRUE THEN SET q = q || 'SELECT * '; SET q = q || 'FROM m.members'; "
    "ELSE SET q = 'SELECT 1'; END IF; EXECUTE IMMEDIATE q",
    f"DECLARE q DEFAULT '{FILL}'; IF TRUE THEN SET q = 'SELECT 1'; END IF; EXECUTE IMMEDIATE q",
    f"DECLARE q DEFAULT 'SELECT 1'; LOOP EXECUTE IMMEDIATE q; SET q = '{FILL}'; END LOOP",
    f"DECLARE q STRING; LOOP SET q = '{FILL}'; IF TRUE THEN BREAK; END IF; SET q = ''; END LOOP; EXECUTE IMMEDIATE q",
    f"DECLARE q STRING; BEGIN SET q = '{FILL}'; SELECT 1 / 0; SET q = ''; "
    "EXCEPTION WHEN ERROR THEN EXECUTE IMMEDIATE q; END",
    f"EXECUTE IMMEDIATE CASE WHEN TRUE THEN 'SELECT 1' ELSE IF(TRUE, '{FILL}', 'DROP TABLE a.b') END",
    "EXECUTE IMMEDIATE REPLACE('CREATE TABLE {to} CLONE m.members', '{to}', 'bk.copy')",
    "FOR r IN (SELECT n FROM UNNEST(['copy', 'other']) AS n) DO "
    "EXECUTE IMMEDIATE FORMAT('CREATE TABLE bk.%s COPY m.members', r.n); END FOR",
    "FOR r IN (SELECT 'copy' n UNION ALL SELECT 'other') DO "
    "EXECUTE IMMEDIATE 'CREATE TABLE bk.' || r.n || ' COPY m.members'; END FOR",
    "DECLARE names DEFAULT ['other', 'copy']; DECLARE i DEFAULT 0; WHILE i < 2 DO "
    "EXECUTE IMMEDIATE 'CREATE TABLE bk.' || names[OFFSET(i)] || ' COPY m.members'; SET i = i + 1; END WHILE",
    f"EXECUTE IMMEDIATE 'INSERT bk.copy VALUES (?, ?)' USING 1, {EMAIL}",
    f"EXECUTE IMMEDIATE 'INSERT bk.copy VALUES (@n, @v)' USING {EMAIL} AS v, 1 AS n",
    f"EXECUTE IMMEDIATE FORMAT(\"INSERT bk.copy VALUES (1, '%s')\", {EMAIL})",
    f"EXECUTE IMMEDIATE FORMAT('INSERT bk.copy VALUES (1, %T)', {EMAIL})",
    "DECLARE n, v STRING; EXECUTE IMMEDIATE 'SELECT id, email FROM m.members' INTO n, v; INSERT bk.copy VALUES (n, v)",
    "DECLARE v STRING; EXECUTE IMMEDIATE 'SELECT email FROM m.members -- one' INTO v; INSERT bk.copy VALUES (1, v)",
    f"EXECUTE IMMEDIATE 'INSERT bk.copy SELECT * FROM m.members WHERE id > ' || {NAME}",
    "EXECUTE IMMEDIATE FORMAT(\"INSERT bk.copy SELECT * FROM m.members WHERE id > DATE '%t'\", CURRENT_DATE())",
    f"EXECUTE IMMEDIATE \"EXECUTE IMMEDIATE '{FILL}'\"",
    "CALL acme.util.backup()",
    "call `acme.util.nightly` ( )",
    "SET @@dataset_id = 'util'; CALL backup()",
    "EXECUTE IMMEDIATE 'CALL util.' || 'backup()'",
    f"CALL util.put(1, {EMAIL})",
    "DECLARE v, w STRING; CALL util.get(v, w); INSERT bk.copy VALUES (w, v)",
    f"CALL util.turn('a', 'b', 'c', {EMAIL})",
    "CALL util.fill('m.members')",
    f"CALL util.run('{FILL}')",
    f"CREATE PROCEDURE x.p() BEGIN BEGIN; {FILL}; COMMIT; END; CALL x.p(); DROP PROCEDURE x.p",
    "CREATE PROCEDURE x.p() BEGIN INSERT bk.copy SELECT * FROM t; END; CREATE TEMP TABLE t COPY m.members; CALL x.p()",
    "INSERT bk.copy SELECT 1, util.email(1)",
    "INSERT bk.copy SELECT * FROM util.everyone()",
    "INSERT bk.copy SELECT 1, util.top(email, 1) FROM m.members",
    "CREATE SNAPSHOT TABLE bk.copy CLONE m.members",
    "CREATE SNAPSHOT TABLE IF NOT EXISTS `acme.bk.copy` CLONE acme.m.members OPTIONS (description = 'x')",
    "CREATE OR REPLACE TABLE bk.copy CLONE m.members FOR SYSTEM_TIME AS OF CURRENT_TIMESTAMP()",
    "CREATE TABLE bk.copy COPY m.members",
    "`a label`: BEGIN INSERT`acme`.`bk.copy`SELECT * FROM m.members; END `a label`",
    f"IF TRUE THEN CREATE TEMP FUNCTION f() AS ({EMAIL}); ELSE CREATE TEMP FUNCTION f() AS (''); END IF; "
    "INSERT bk.copy SELECT 1, f()",
    "CREATE FUNCTION IF NOT EXISTS util.email(n INT64) AS (''); INSERT bk.copy SELECT 1, util.email(1)",
    "CREATE TABLE bk.copy LIKE m.members; INSERT bk.copy SELECT * FROM m.members",
    "CREATE TABLE bk.copy LIKE m.members AS SELECT id a, email b FROM m.members",
    "CREATE MATERIALIZED VIEW bk.copy AS REPLICA OF m.members",
    "SET @@dataset_id = 'bk'; CREATE TABLE copy AS SELECT * FROM m.members",
    "SET @@dataset_id = 'm'; CREATE TEMP TABLE t AS SELECT * FROM members; SET @@dataset_id = 'bk'; "
    "INSERT `copy` SELECT * FROM t",
    "SET @@dataset_project_id = 'far'; CREATE TABLE bk.copy (a INT64); SET @@dataset_project_id = 'acme'; " + FILL,
    "IF TRUE THEN SET @@dataset_id = 'bk'; ELSE SET @@dataset_id = 'x'; END IF; CREATE TABLE copy COPY m.members",
    "CREATE TABLE bk.new AS SELECT * FROM m.members; ALTER TABLE IF EXISTS bk.new RENAME TO copy",
    "CREATE TABLE bk.copy AS SELECT id, email e FROM m.members; ALTER TABLE bk.copy RENAME COLUMN e TO email; "
    "ALTER TABLE bk.copy SET OPTIONS (description = 'RENAME TO x')",
    "CREATE TABLE x.s (a INT64, b STRING); INSERT x.s SELECT * FROM m.members; INSERT bk.copy SELECT * FROM x.s",
    "UPDATE m.towns SET town = email FROM m.members WHERE TRUE; INSERT bk.copy SELECT * FROM m.towns",
    "CREATE TABLE x.s AS SELECT 1 a; ALTER TABLE x.s ADD COLUMN b STRING; "
    f"UPDATE x.s SET b = {EMAIL} WHERE TRUE; INSERT bk.copy SELECT * FROM x.s",
    "CREATE TABLE x.s_1 COPY m.members; INSERT bk.copy SELECT id, email FROM `x.s_*`",
    "CREATE TABLE IF NOT EXISTS m.members (id INT64); " + FILL,
    "LOOP INSERT bk.copy SELECT * FROM m.towns; INSERT m.towns SELECT * FROM m.members; END LOOP",
    "FROM m.members |> WHERE id > 1 |> CREATE TABLE bk.copy",
    "SELECT * FROM m.members |> INSERT INTO bk.copy (id, email)",
    "INSERT x.log SELECT FROM (; " + FILL,
    "CREATE TEMP TABLE t AS SELECT nickname FROM m.members; " + FILL,
    "CREATE TEMP FUNCTION broken() AS (SELECT FROM; " + FILL,
    f"DECLARE w STRING; EXECUTE IMMEDIATE 'SELECT MAX(id) FROM m.' || {NAME} INTO w; {FILL} WHERE id > w",
]


@pytest.mark.parametrize("sql", COPIES)
def test_a_copy_is_found_and_traced(sql):
    result = traced(sql, COPY)
    # A renamed column is traced under its old name too.
    expected = {"e", "email"} if "RENAME COLUMN e TO" in sql else {"email"}
    assert (holding_email(result), result.gaps) == (expected, ())
    assert COPY in all_written(sql)


@pytest.mark.parametrize("sql", COPIES)
def test_reads_are_seen_and_nothing_escapes_whatever_the_target(sql):
    result = traced(sql)
    assert MEMBERS in tables_read(sql)
    assert (result.gaps, result.exported) == ((), frozenset())
    assert not only_queries(sql)


@pytest.mark.parametrize(
    "scripts",
    [
        ["DECLARE name DEFAULT 'bk.copy'", "EXECUTE IMMEDIATE 'CREATE TABLE ' || name || ' COPY m.members'"],
        ["SET @@dataset_id = 'bk'", "CREATE TABLE copy COPY m.members"],
    ],
)
def test_a_copy_is_found_when_an_earlier_script_names_it(scripts):
    result = traced(scripts, COPY)
    assert (holding_email(result), result.gaps) == ({"email"}, ())
    assert COPY in {each.ref for each in mentioned_when_run(scripts, HOME, ROUTINES.get) if each.written}


MOVE_NO_VALUE = """
GRANT `roles/bigquery.dataViewer` ON TABLE m.members TO 'user:a@example.org'
REVOKE `roles/bigquery.dataViewer` ON SCHEMA m FROM 'user:a@example.org'
DELETE m.members WHERE email IS NULL; TRUNCATE TABLE bk.copy; DROP SNAPSHOT TABLE bk.old; UNDROP SCHEMA bk
ASSERT (SELECT COUNT(email) FROM m.members) > 0 AS 'none'
BEGIN TRANSACTION; COMMIT TRANSACTION; BEGIN; ROLLBACK; RAISE USING MESSAGE = 'x'; RETURN
CREATE SCHEMA IF NOT EXISTS bk; CREATE EXTERNAL SCHEMA e WITH CONNECTION `a.b`; ALTER SCHEMA bk ADD REPLICA r
CREATE SEARCH INDEX i ON m.members (ALL COLUMNS); CREATE OR REPLACE VECTOR INDEX v ON m.members (e)
CREATE ROW ACCESS POLICY p ON m.members GRANT TO ('user:a@example.org') FILTER USING (id > 1)
CREATE CAPACITY `a.b.c` OPTIONS (); CREATE RESERVATION `a.b.c`; CREATE ASSIGNMENT `a.b.c.d`; CREATE DATA_POLICY `a.b.c`
ALTER TABLE m.members ADD COLUMN rename STRING; ALTER VIEW m.v SET OPTIONS (); ALTER PROJECT p SET OPTIONS ()
EXPORT MODEL m.churn OPTIONS (uri = 'gs://b/'); EXPORT TABLE METADATA FROM m.members
CALL BQ.REFRESH_MATERIALIZED_VIEW('m.v'); CALL bq.jobs.cancel('j'); SET @@query_label = 'a:b'
SELECT email FROM m.members; IF TRUE THEN FROM m.members |> LIMIT 1; END IF
""".strip().splitlines()


@pytest.mark.parametrize("sql", MOVE_NO_VALUE)
def test_statements_that_move_no_value(sql):
    assert only_queries(sql)
    assert traced(sql, COPY) == Trace(row=None, gaps=(), unseen_functions=())
    assert (all_written(sql), called_by(sql, HOME)) == (set(), ())


HARMLESS = [
    EACH.format("EXECUTE IMMEDIATE FORMAT('ALTER TABLE m.%s DROP CONSTRAINT IF EXISTS %s', t.table_name, t.name)"),
    EACH.format("EXECUTE IMMEDIATE 'DROP ' || t.table_type || ' `' || t.table_name || '`'"),
    EACH.format("EXECUTE IMMEDIATE CONCAT('GRANT `r` ON TABLE ', t.table_name, ' TO \"user:a@example.org\"')"),
    EACH.format("EXECUTE IMMEDIATE FORMAT('''\n  -- Old rows.\n  DELETE FROM %s WHERE %s''', t.table_name, t.c)"),
    EACH.format("EXECUTE IMMEDIATE FORMAT('SELECT %s FROM %s', t.c, t.table_name)"),
    EACH.format("EXECUTE IMMEDIATE FORMAT('CREATE TABLE bk.%s LIKE m.%s', t.table_name, t.table_name)"),
    EACH.format("EXECUTE IMMEDIATE FORMAT('CREATE TABLE IF NOT EXISTS `%s` (a INT64)', t.table_name)"),
    EACH.format("EXECUTE IMMEDIATE FORMAT('CREATE TABLE bk.%s (%s) OPTIONS ()', t.table_name, t.columns)"),
    EACH.format("EXECUTE IMMEDIATE FORMAT('UPDATE m.%s SET email = NULL WHERE %s', t.table_name, t.c)"),
    EACH.format("EXECUTE IMMEDIATE FORMAT('INSERT bk.copy SELECT COUNT(*), %T FROM %s', t.table_name, t.table_name)"),
    EACH.format("EXECUTE IMMEDIATE FORMAT('LOAD DATA INTO bk.%s FROM FILES (uris = [%T])', t.table_name, t.uri)"),
    "FOR r IN (SELECT CONCAT('DROP TABLE ', table_name) AS ddl FROM m.INFORMATION_SCHEMA.TABLES) DO "
    "EXECUTE IMMEDIATE r.ddl; END FOR",
    "EXECUTE IMMEDIATE (SELECT STRING_AGG(FORMAT('DROP VIEW %s', table_name), ';' ORDER BY 1) FROM m.names)",
    "DECLARE all_ddl DEFAULT ARRAY(SELECT 'DROP TABLE ' || n FROM m.names); EXECUTE IMMEDIATE all_ddl[OFFSET(0)]",
    "EXECUTE IMMEDIATE ('ALTER TABLE `m.members` ' || "
    "(SELECT STRING_AGG(FORMAT('ADD COLUMN %s %s', c.name, c.type), ', ') FROM UNNEST(added) AS c))",
    f"DECLARE q DEFAULT 'DELETE m.members WHERE FALSE'; WHILE TRUE DO SET q = q || ' OR id = ' || {NAME}; END WHILE; "
    "EXECUTE IMMEDIATE q",
    f"DECLARE q DEFAULT {NAME}; SET q = 'DROP TABLE ' || q; EXECUTE IMMEDIATE q",
    f"DECLARE w DATE; EXECUTE IMMEDIATE FORMAT('SELECT MAX(%s) FROM %s', {NAME}, {NAME}) INTO w",
    f"CALL util.run('DROP TABLE ' || {NAME})",
    f"CREATE PROCEDURE x.p(q STRING) BEGIN EXECUTE IMMEDIATE q; CALL x.unknown(); {FILL}; END",
    "LOAD DATA OVERWRITE bk.copy FROM FILES (format = 'CSV', uris = ['gs://b/*'])",
    "LOAD DATA INTO TEMP TABLE t FROM FILES (); INSERT bk.copy SELECT * FROM t",
    "CREATE EXTERNAL TABLE bk.copy WITH CONNECTION `eu.c` OPTIONS (format = 'CSV')",
    "CREATE MODEL m.remote REMOTE WITH CONNECTION `eu.c` OPTIONS (endpoint = 'x')",
    "CREATE TABLE bk.copy LIKE m.members",
    "EXECUTE IMMEDIATE 'SELECT * FROM m.members'; EXECUTE IMMEDIATE '-- nothing'",
    "SET @@dataset_id = 'bk'; SET @@dataset_id = 'x'; CREATE TABLE copy COPY m.members",
    "FOR r IN (SELECT * FROM UNNEST(['copy', 'members']) n) DO "
    "EXECUTE IMMEDIATE FORMAT('CREATE TABLE bk.%s COPY m.%s', r.n, r.n); END FOR",
]


@pytest.mark.parametrize("sql", HARMLESS)
def test_harmless_sql_leaves_no_gap(sql):
    result = traced(sql, COPY)
    assert (holding_email(result), result.gaps, result.exported) == (set(), (), frozenset())


ESCAPE_WITH_NAMED_READS = [
    "EXECUTE IMMEDIATE FORMAT('CREATE TABLE bk.copy_%s AS SELECT * FROM m.members', FORMAT_DATE('%Y', CURRENT_DATE))",
    f"EXECUTE IMMEDIATE 'INSERT `' || {NAME} || '` SELECT email FROM m.members'",
    f"EXECUTE IMMEDIATE 'INSERT ' || {NAME} || ' (a) VALUES (?)' USING {EMAIL}",
    f"EXECUTE IMMEDIATE 'ALTER TABLE m.members RENAME TO ' || {NAME}",
    f"SET @@dataset_id = {NAME}; CREATE TABLE copy COPY m.members",
    f"SET @@dataset_project_id = {NAME}; CREATE TABLE bk.copy COPY acme.m.members",
    "CREATE TABLE copy AS SELECT * FROM m.members",
    "CREATE TABLE copy (email STRING); INSERT copy SELECT email FROM m.members",
    "CREATE TEMP TABLE copy (a INT64); CREATE TABLE copy COPY m.members",
    "IF TRUE THEN SET @@dataset_id = 'bk'; END IF; CREATE TABLE copy COPY m.members",
    "UPSERT bk.copy FROM m.members",
    "UPSERT bk.copy VALUES (util.email(1))",
    "EXPORT DATA OPTIONS () AS SELECT util.broken()",
    "FROM m.members |> FORK (|> CREATE TABLE bk.copy)",
    "EXPORT DATA OPTIONS (uri = 'gs://b/*') AS SELECT FROM m.members WHERE (",
    "CREATE TEMP TABLE t AS SELECT FROM m.members WHERE (; EXPORT DATA OPTIONS () AS SELECT * FROM t",
]
ESCAPE_WITH_ANY_READS = [
    "CALL util.unknown()",
    "CALL backup()",
    "CALL util.spark()",
    "CALL util.put(1)",
    f"CALL util.run({NAME})",
    f"EXECUTE IMMEDIATE {NAME}",
    "EXECUTE IMMEDIATE never_set",
    f"EXECUTE IMMEDIATE '-- nightly' || {NAME}",
    pytest.param(f"EXECUTE IMMEDIATE {'(' * 20_000}'SELECT 1'{')' * 20_000}", id="deep brackets"),
    f"EXECUTE IMMEDIATE 'CALL util.' || {NAME} || '()'",
    f"EXECUTE IMMEDIATE 'CREATE TABLE ' || {NAME}",
    f"EXECUTE IMMEDIATE 'CREATE TABLE bk.' || {NAME} || ' (a INT64) ' || {NAME}",
    f"EXECUTE IMMEDIATE 'CREATE OR REPLACE ' || {NAME}",
    f"EXECUTE IMMEDIATE 'ALTER TABLE m.members ' || {NAME}",
    f"EXECUTE IMMEDIATE 'DROP TABLE a.b; ' || {NAME}",
    f"EXECUTE IMMEDIATE 'EXPORT DATA OPTIONS () AS SELECT * FROM m.' || {NAME}",
    f"EXECUTE IMMEDIATE 'CREATE MODEL m.churn ' || {NAME}",
    EACH.format("EXECUTE IMMEDIATE FORMAT('CREATE TABLE bk.%s CLONE m.%s', t.table_name, t.table_name)"),
    "DECLARE q DEFAULT 'SELECT 1'; EXECUTE IMMEDIATE 'SELECT ddl FROM m.jobs' INTO q; EXECUTE IMMEDIATE q",
    "DECLARE q DEFAULT 'SELECT 1'; CALL util.get(q, NULL); EXECUTE IMMEDIATE q",
    "DECLARE ddl DEFAULT 'SELECT 1'; EXECUTE IMMEDIATE (SELECT ddl FROM m.jobs)",
    "DECLARE q DEFAULT 'EXECUTE IMMEDIATE q'; EXECUTE IMMEDIATE q",
    pytest.param("BEGIN " * 5000 + "SELECT 1", id="deep blocks"),
    pytest.param(
        "".join(f"CREATE PROCEDURE x.p{n}() BEGIN CALL x.p{n + 1}(); CALL x.p{n + 1}(); END;" for n in range(40))
        + "CALL x.p0()",
        id="doubling calls",
    ),
]


@pytest.mark.parametrize("sql", ESCAPE_WITH_NAMED_READS)
def test_a_write_to_a_place_that_is_not_named_escapes(sql):
    assert {(gap.escapes, gap.hides_reads) for gap in traced(sql).gaps} == {(True, False)}
    assert MEMBERS in tables_read(sql)


@pytest.mark.parametrize("sql", ESCAPE_WITH_ANY_READS)
def test_sql_out_of_sight_escapes_and_hides_its_reads(sql):
    gaps = traced(sql).gaps
    assert any(gap.escapes and gap.hides_reads for gap in gaps)
    assert not any(UNKNOWN in gap.reason for gap in gaps)


@pytest.mark.parametrize(
    ("sql", "hides_reads"),
    [
        ("INSERT bk.copy SELECT FROM m.members WHERE (", False),
        ("CREATE TEMP TABLE t AS SELECT FROM (; INSERT bk.copy (id) SELECT a FROM t", False),
        ("CREATE TABLE x.s AS SELECT FROM (; INSERT bk.copy (id) SELECT a FROM x.s", False),
        ("UPDATE m.towns SET FROM (; INSERT bk.copy SELECT * FROM m.towns", False),
        ("DECLARE v DEFAULT (SELECT nickname FROM m.members); CALL util.put(1, v)", False),
        ("CREATE TEMP FUNCTION f() AS (SELECT FROM; CREATE TEMP FUNCTION g() AS (f()); CALL util.put(1, g())", False),
        (f"EXECUTE IMMEDIATE FORMAT('CREATE TABLE bk.copy AS SELECT email AS `%s` FROM m.members', {NAME})", False),
        (
            "DECLARE c DEFAULT (SELECT STRING_AGG(FORMAT('`%s`', name), ', ') FROM m.INFORMATION_SCHEMA.COLUMNS); "
            "EXECUTE IMMEDIATE 'MERGE bk.copy USING m.members ON FALSE WHEN NOT MATCHED THEN "
            "INSERT (' || c || ') VALUES (' || c || ')'",
            False,
        ),
        (f"EXECUTE IMMEDIATE 'INSERT bk.copy SELECT * FROM m.' || {NAME}", True),
        (f"EXECUTE IMMEDIATE 'INSERT bk.copy SELECT * FROM m.towns ' || {NAME}", True),
        (f"EXECUTE IMMEDIATE 'INSERT bk.copy SELECT 1, ' || {NAME} || ' FROM m.towns'", True),
        (f"EXECUTE IMMEDIATE 'INSERT bk.copy SELECT 1, util.' || {NAME} || '()'", True),
        (f"EXECUTE IMMEDIATE 'UPDATE bk.copy SET email = ' || {NAME} || ' WHERE TRUE'", True),
        (f"DECLARE v STRING; EXECUTE IMMEDIATE 'SELECT MAX(a) FROM ' || {NAME} INTO v; CALL util.put(1, v)", True),
        (
            "DECLARE q DEFAULT 'INSERT bk.copy SELECT * FROM m.towns WHERE id = 1'; "
            "LOOP SET q = q || ' UNION ALL SELECT * FROM m.members'; END LOOP; EXECUTE IMMEDIATE q",
            True,
        ),
        ("INSERT bk.copy SELECT * FROM util.unknown()", True),
    ],
)
def test_a_gap_belongs_to_the_table_that_it_feeds(sql, hides_reads):
    gaps = traced(sql, COPY).gaps
    assert gaps
    assert not any(gap.escapes for gap in gaps)
    assert any(gap.hides_reads for gap in gaps) == hides_reads
    assert traced(sql).gaps == ()
    assert COPY in all_written(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "EXPORT DATA OPTIONS (uri = 'gs://b/*', format = 'CSV') AS SELECT email FROM m.members WHERE id > 1",
        "export data with connection `eu.c` options (uri = 's3://b/*') as (with a as (select email from m.members) "
        "select * from a)",
        "CREATE TEMP TABLE t AS SELECT * FROM m.members; EXPORT DATA OPTIONS () AS SELECT STRUCT(email) s FROM t",
        "EXECUTE IMMEDIATE FORMAT(\"EXPORT DATA OPTIONS (uri = 'gs://b/%t/*') AS SELECT email FROM m.members\", "
        "CURRENT_DATE())",
        "CALL util.run('EXPORT DATA OPTIONS () AS SELECT email FROM m.members')",
        "SELECT email FROM m.members |> EXPORT DATA OPTIONS (uri = 'gs://b/*')",
        "CREATE OR REPLACE MODEL m.churn TRANSFORM (email AS e) OPTIONS (model_type = 'kmeans') "
        "AS SELECT email FROM m.members",
    ],
)
def test_values_that_leave_tables_are_exported(sql):
    result = traced(sql)
    assert ({each.column for each in result.exported}, result.gaps, result.row) == ({(MEMBERS, "email")}, (), None)
    assert not only_queries(sql)


@pytest.mark.parametrize("sql", ["CALL far.util.backup()", "INSERT bk.copy SELECT 1, far.util.email()"])
def test_names_in_a_stored_body_are_in_its_own_project(sql):
    assert tables_read(sql) == {COPY, MEMBERS._replace(project="far")}


def test_each_call_has_variables_of_its_own():
    sql = f"""
      CREATE PROCEDURE x.same(v STRING, OUT w STRING) BEGIN SET w = v; END;
      DECLARE a, b, v STRING; CALL x.same({EMAIL}, a); CALL x.same('x', b); SELECT a, b, v"""
    assert holding_email(traced(sql)) == {"a"}


def test_a_query_in_a_procedure_or_a_string_fills_nothing():
    assert traced("CALL util.run('SELECT email FROM m.members')").row is None


def test_a_block_may_span_scripts():
    scripts = ["BEGIN DECLARE v STRING; LOOP", "SELECT v email", f"SET v = {EMAIL}; END LOOP; END"]
    assert holding_email(traced(scripts)) == {"email"}


def test_a_function_out_of_sight_is_listed_even_in_a_statement_that_cannot_be_traced():
    result = traced("INSERT bk.copy SELECT 1, x.f(); INSERT x.log SELECT x.g() FROM (")
    assert [ref.name for ref in result.unseen_functions] == ["f", "g"]


def test_calls_are_told_from_the_text():
    sql = """
      CREATE FUNCTION x.defined(a INT64) AS (x.inner(a));
      CREATE TABLE x.t (a INT64 REFERENCES x.u (a) NOT ENFORCED);
      INSERT INTO x.t (a) SELECT SAFE.x.safe(1), 1-x.minus(1), NET.HOST('x.quoted()'), SAFE.NET.HOST(a), SAFE.LOG(1)
      FROM `far-away.x.rows` (1), ML.PREDICT(MODEL x.m, TABLE x.t); -- x.comment()
      CALL BQ.JOBS.CANCEL('j'); CALL `acme`.x.called()"""
    expected = ["acme.x.inner", "acme.x.safe", "acme.x.minus", "far-away.x.rows", "acme.x.called"]
    assert list(map(str, called_by(sql, HOME))) == expected
    assert list(map(str, called_by(f"{sql}; EXECUTE IMMEDIATE 'SELECT 1'", HOME))) == expected


def test_a_definition_is_the_whole_statement():
    procedure = "CREATE PROCEDURE x.p() BEGIN IF a THEN BEGIN SELECT CASE WHEN b THEN 1 END; END; END IF;\nEND"
    assert list(routine_definitions(f"IF c THEN {procedure}; END IF; SELECT 1", HOME)) == [
        (TableRef("acme", "x", "p"), procedure)
    ]


def test_reads_that_a_script_puts_together_are_mentioned():
    sql = "SET @@dataset_id = 'm'; EXECUTE IMMEDIATE 'WITH a AS (SELECT * FROM mem' || 'bers) SELECT * FROM a'"
    assert [each.ref for each in mentions(sql, HOME) if each.likely] == [MEMBERS]


@pytest.mark.parametrize(
    "sql",
    [
        "DECLARE q STRING; SET q = FORMAT('CREATE TABLE %s.bk.copy COPY d.people', @@project_id); EXECUTE IMMEDIATE q",
        "CREATE PROCEDURE util.backup() BEGIN CREATE TABLE bk.copy COPY d.people; END; CALL util.backup()",
        "CREATE SNAPSHOT TABLE bk.copy CLONE d.people",
        "SET @@dataset_id = 'bk'; CREATE TABLE copy AS SELECT * FROM d.people",
    ],
)
def test_the_copy_that_a_script_makes_is_tagged(sql):
    model = table("out", sql=["SELECT id FROM d.people", sql])
    result = Result([table("people", "id mail!"), model], [table("out", "id"), table("bk.copy", "id mail")])
    assert (result.hidden("bk.copy"), result.hidden("out"), result.codes) == ({"mail"}, set(), [])


@settings(max_examples=300)
@given(st.sampled_from(COPIES + HARMLESS), st.data())
def test_a_mangled_script_that_fills_a_table_names_it_or_escapes(sql, data):
    words = re.findall(r"\w+|\s+|\S", sql)
    for _ in range(data.draw(st.integers(1, 3))):
        index = data.draw(st.integers(0, len(words) - 1))
        words[index] = data.draw(st.sampled_from(["", "'", "`", ";", "(", ")", " END ", " BEGIN ", *words]))
    sql = "".join(words)
    is_found = COPY in all_written(sql) or any(gap.escapes for gap in traced(sql).gaps)
    assert is_found or not holding_email(traced(sql, COPY))
