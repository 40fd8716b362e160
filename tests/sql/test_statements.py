"""Single statements: exactly which columns of the result are hidden."""

import json
import re

import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st

from governance.findings import Severity
from governance.sql.lexer import MAX_SQL_CHARACTERS
from governance.sql.nesting import MAX_NESTING
from support.lineage import Result, table

SOURCES = [
    table("people", "id mail! town seen home.zip! home.city doc! pairs.key pairs.value! plain.key plain.value"),
    table("sales", "sid id card! total"),
    table("towns", "town region"),
    table("mini", "id mail! town"),
]


def traced(sql, columns=""):
    sql = re.sub(r"\$(\w+)", r"`p.d.\1`", sql)
    live = [table("out", columns)] if columns else []
    return Result([table("out", sql=sql)], [*SOURCES, *live], lineage={"checked_functions": "d.*"})


# Each gives a column x.
CLEAN = """
SELECT town x FROM $people
SELECT town x FROM $people WHERE mail LIKE '%@example.org'
SELECT town x FROM $people ORDER BY mail
SELECT town x FROM $people GROUP BY town HAVING MAX(mail) > 'a'
SELECT MAX(town) x FROM $people GROUP BY mail
SELECT town x FROM $people QUALIFY ROW_NUMBER() OVER (PARTITION BY mail ORDER BY seen) = 1
SELECT total x FROM $people p JOIN $sales s ON p.mail = s.card
SELECT a.town x FROM $people a JOIN $mini b USING (mail)
SELECT COUNT(mail) x FROM $people
SELECT COUNT(DISTINCT mail) x FROM $people
SELECT COUNTIF(mail LIKE 'a%') x FROM $people
SELECT APPROX_COUNT_DISTINCT(mail) x FROM $people
SELECT HLL_COUNT.EXTRACT(HLL_COUNT.INIT(mail)) x FROM $people
SELECT COUNT(mail) OVER (PARTITION BY town) x FROM $people
SELECT COUNT(mail) / COUNT(*) x FROM $people
SELECT SUM(IF(mail LIKE '%@%', 0, 1)) x FROM $people
WITH a AS (SELECT CASE WHEN mail LIKE '%@%' THEN 1 ELSE 0 END valid FROM $people) SELECT SUM(valid) x FROM a
SELECT JSON_VALUE(TO_JSON_STRING(home), '$.city') x FROM $people
DECLARE rate DEFAULT 0.2; DECLARE _dbt_max_partition DATE; SELECT IF(seen > _dbt_max_partition, rate, 0) x FROM $people
SELECT ARRAY_LENGTH(pairs) x FROM $people
SELECT mail IS NULL x FROM $people
SELECT mail IS NOT NULL x FROM $people
SELECT IF(mail IS NULL, 'no', town) x FROM $people
SELECT SUM(CASE WHEN home.zip IS NOT NULL THEN 1 ELSE 0 END) x FROM $people
SELECT ROW_NUMBER() OVER (PARTITION BY mail ORDER BY home.zip) x FROM $people
SELECT LAG(town) OVER (ORDER BY mail) x FROM $people
SELECT LAST_VALUE(town IGNORE NULLS) OVER w x FROM $people WINDOW w AS (PARTITION BY mail ORDER BY seen)
SELECT ARRAY_AGG(town ORDER BY mail LIMIT 3) x FROM $people
SELECT STRING_AGG(DISTINCT town, ',' ORDER BY town) x FROM $people GROUP BY mail
SELECT MAX_BY(town, mail) x FROM $people
SELECT ANY_VALUE(town HAVING MAX mail) x FROM $people
SELECT EXISTS(SELECT card FROM $sales s WHERE s.card = p.mail) x FROM $people p
SELECT town x FROM $people WHERE id IN (SELECT id FROM $sales WHERE card = 'a')
SELECT (SELECT SUM(total) FROM $sales WHERE card = mail) x FROM $people
SELECT (SELECT COUNT(*) FROM UNNEST(pairs)) x FROM $people
SELECT home.city x FROM $people
SELECT p.home.city x FROM $people p
SELECT city x FROM (SELECT home.* FROM $people)
SELECT h.city x FROM (SELECT home h FROM $people)
SELECT (SELECT AS STRUCT home.* EXCEPT (zip)) x FROM $people
SELECT s.b x FROM (SELECT STRUCT(mail AS a, town AS b) s FROM $people)
SELECT STRUCT<a STRING, b STRING>(mail, town).b x FROM $people
SELECT CAST(home AS STRUCT<one STRING, two STRING>).two x FROM $people
SELECT IF(id > 1, home, NULL).city x FROM $people
SELECT COALESCE(a.home, b.home).city x FROM $people a, $people b
SELECT ARRAY_AGG(p ORDER BY seen LIMIT 1)[OFFSET(0)].town x FROM $people p
SELECT ANY_VALUE(p).home.city x FROM $people p
SELECT e.key x FROM $people, UNNEST(pairs) e
SELECT key x FROM $people p, p.pairs
SELECT pairs[SAFE_OFFSET(0)].key x FROM $people
SELECT x FROM $people, UNNEST(pairs) WITH OFFSET x
SELECT ARRAY(SELECT key FROM UNNEST(pairs) WHERE 'a' IN UNNEST(value)) x FROM $people
SELECT (SELECT town FROM UNNEST(SPLIT(mail)) LIMIT 1) x FROM $people
SELECT (SELECT MAX(e.value) FROM p.plain e) x FROM $people p
SELECT * EXCEPT (id, MAIL, town), 1 x FROM $mini
SELECT mail x FROM (SELECT * REPLACE ('gone' AS mail) FROM $people)
SELECT mail x FROM (SELECT town mail, mail town FROM $people)
WITH people AS (SELECT town mail FROM $people) SELECT mail x FROM people
WITH a AS (SELECT mail v FROM $people) SELECT (WITH a AS (SELECT 1 v) SELECT v FROM a) x
SELECT x FROM (SELECT town x, mail y FROM $people UNION ALL SELECT town y, mail x FROM $mini)
SELECT x FROM (SELECT town x, mail y FROM $people UNION ALL BY NAME SELECT mail y, town x FROM $mini)
SELECT town x FROM $towns EXCEPT DISTINCT SELECT mail FROM $people
SELECT mail x FROM (SELECT town mail FROM $towns) LEFT JOIN $mini USING (mail)
SELECT TO_JSON_STRING(t) x FROM (SELECT id, town FROM $people) t
SELECT TO_JSON_STRING(t) x FROM $people JOIN $towns t USING (town)
SELECT x FROM $mini PIVOT (COUNT(mail) FOR town IN ('a' AS x))
SELECT x FROM $mini UNPIVOT (v FOR x IN (mail, town))
SELECT b x FROM $mini UNPIVOT ((a, b) FOR k IN ((mail, town), (town, town)))
WITH RECURSIVE r AS (SELECT mail, 1 n FROM $mini UNION ALL SELECT mail, n + 1 FROM r WHERE n < 3) SELECT n x FROM r
FROM $people |> WHERE mail IS NOT NULL |> AGGREGATE COUNT(mail) AS x GROUP BY town
SELECT 'mail' x /* , mail y */ FROM $people -- ; SELECT mail x FROM $people
SELECT DATE_TRUNC(seen, MONTH) x FROM $people
SELECT table_name x FROM p.d.INFORMATION_SCHEMA.TABLES, $people
INSERT $out (x) SELECT town FROM $people; INSERT $other (x) SELECT mail FROM $people
UPDATE $out o SET x = town FROM $people p WHERE o.x = p.mail
DECLARE latest DEFAULT (SELECT MAX(mail) FROM $people); SELECT town x FROM $people WHERE mail > latest
""".strip().splitlines()

CARRYING = """
SELECT UPPER(MAIL) x FROM $people
SELECT LAG(town, 1, mail) OVER (ORDER BY id) x FROM $people
SELECT SAFE.SUBSTR(mail, 2) x FROM $people
SELECT NET.HOST(mail) x FROM $people
SELECT d.count(mail) x FROM $people
SELECT `p.d.md5`(mail) x FROM $people
SELECT d.parse(mail).part x FROM $people
SELECT CONCAT(SHA256(mail), mail) x FROM $people
SELECT doc.a[0].b x FROM $people
SELECT DATE(TIMESTAMP(STRING(doc.born))) x FROM $people
SELECT ARRAY[town, mail][OFFSET(0)] x FROM $people
SELECT (SELECT MAX(town) FROM UNNEST(d.split(mail))) x FROM $people
SELECT (SELECT value FROM UNNEST(APPROX_TOP_COUNT(mail, 1))) x FROM $people, UNNEST(plain)
SELECT (SELECT MAX(e.value) FROM p.pairs e) x FROM $people p
SELECT (SELECT v FROM (SELECT town mail FROM $towns), (SELECT mail v)) x FROM $people
SELECT (SELECT MAX(e) FROM r.list e) x FROM (SELECT STRUCT([mail] AS list) r FROM $people)
SELECT SAFE.d.f(mail) x FROM $people
SELECT pairs.value x FROM $people p, p.pairs
SELECT e.value x FROM $people p LEFT JOIN p.pairs e ON TRUE
SELECT card x FROM $towns d JOIN d.sales USING (town)
SELECT card x FROM ($towns t JOIN ($mini m JOIN $sales s USING (id)) USING (town))
SELECT mail x FROM (SELECT town mail FROM $towns) RIGHT JOIN $mini USING (mail)
SELECT town x FROM $towns INTERSECT DISTINCT SELECT mail FROM $people
SELECT s.a x FROM (SELECT STRUCT(town AS a) s FROM $mini UNION ALL SELECT STRUCT(mail AS b) FROM $mini)
SELECT s.a x FROM (SELECT NULL s UNION ALL SELECT STRUCT(mail AS a) FROM $mini)
SELECT x FROM (SELECT town y FROM $mini FULL UNION ALL BY NAME SELECT mail x FROM $mini)
SELECT a x FROM $mini, UNNEST([STRUCT(town AS a, town AS b), (mail, town)])
SELECT _1 x FROM $mini PIVOT (MAX(mail) FOR id IN (1, 2))
SELECT a x FROM $mini UNPIVOT ((a, b) FOR k IN ((town, town), (mail, town)))
WITH RECURSIVE r AS (SELECT 1 a, 1 b, mail c FROM $mini UNION ALL SELECT b, c, c FROM r) SELECT a x FROM r
FROM $people |> AS q |> SELECT q.mail AS x
SELECT mail x FROM $people FOR SYSTEM_TIME AS OF CURRENT_TIMESTAMP()
SELECT ';' y, mail x FROM d.people;
DECLARE v STRING; SET v = (SELECT MAX(mail) FROM $people); SELECT v x
CREATE TEMP TABLE t AS SELECT mail FROM $people; CREATE OR REPLACE TABLE $out AS SELECT mail x FROM t
CREATE TEMP TABLE t (a STRING); INSERT t SELECT mail FROM $people; INSERT $out SELECT * FROM _SESSION.t
CREATE TABLE $stage AS SELECT mail FROM $people; INSERT $out SELECT * FROM $stage; DROP TABLE $stage
CREATE TEMP FUNCTION f(n INT64) AS ((SELECT MAX(mail) FROM $people WHERE id = n)); SELECT f(1) x
CREATE VIEW $out (x) AS SELECT mail FROM $people
BEGIN IF TRUE THEN INSERT $out SELECT town FROM $mini; ELSE INSERT $out SELECT mail FROM $mini; END IF; END
BEGIN TRANSACTION; DELETE $out WHERE TRUE; INSERT $out VALUES ((SELECT MAX(mail) FROM $mini)); COMMIT
MERGE $out USING $mini m ON FALSE WHEN NOT MATCHED THEN INSERT VALUES (mail)
MERGE INTO $out o USING $mini m ON o.x = m.town WHEN MATCHED THEN UPDATE SET o.x = m.mail
EXECUTE IMMEDIATE FORMAT('INSERT $out SELECT %s FROM $people', 'mail')
""".strip().splitlines()


@pytest.mark.parametrize("sql", CLEAN)
def test_a_clean_column_stays_untagged(sql):
    result = traced(sql, "x")
    assert "x" in result["out"].columns
    assert (result.hidden("out"), result.codes) == (set(), [])


@pytest.mark.parametrize("columns", ["x", ""], ids=["built", "not built"])
@pytest.mark.parametrize("sql", CARRYING)
def test_a_protected_value_is_followed(sql, columns):
    result = traced(sql, columns)
    is_positional = re.search(r"INSERT (\$out (SELECT|VALUES)|VALUES)", sql)
    if columns or not is_positional:
        assert result.hidden("out") == {"x"}
    assert result.codes == []


@pytest.mark.parametrize(
    ("sql", "columns", "hidden"),
    [
        ("SELECT home FROM $people", "home.zip home.city", "home.zip"),
        ("SELECT p FROM $mini p", "p.id p.mail p.town", "p.mail"),
        ("SELECT bqutil.fn.f(mail) r FROM $mini", "r.a r.b", "r.a r.b"),
        ("SELECT pairs || pairs r FROM $people", "r.key r.value", "r.value"),
        ("SELECT APPROX_TOP_COUNT(mail, 3) r FROM $mini", "r.value r.count", "r.value"),
        ("FROM $mini |> SET town = LOWER(mail), id = IF(TRUE, 1, 2) |> DROP mail", "id town", "town"),
        ("FROM $mini |> RENAME mail AS a |> WINDOW LAG(a) OVER (ORDER BY id) AS b", "id a town b", "a b"),
        ("SELECT value a, o b FROM $people p, p.pairs WITH OFFSET o", "a b", "a"),
        ("SELECT e.value a, offset b FROM $people p, p.pairs AS e WITH OFFSET GROUP BY a, offset", "a b", "a"),
        ("SELECT mail operator, town out FROM $mini semi JOIN $towns USING (town)", "operator out", "operator"),
        ("SELECT current_user a, current_date b FROM (SELECT mail current_user FROM $mini)", "a b", "a"),
        ("SELECT current_date.mail a, TO_JSON(current_date) b FROM $mini current_date", "a b", "a b"),
        ("SELECT current_date a FROM (SELECT mail `current_date` FROM $mini)", "a", "a"),
        ("SELECT mail a FROM `p.d.mini@-3600000`", "a", "a"),
        ("SELECT SAFE.NET.HOST(mail) a, q.b FROM $mini, EXTERNAL_QUERY('c', 'SELECT b') q", "a b", "a"),
        ("SELECT ARRAY_AGG(bqutil.fn.f(home.zip) IGNORE NULLS)[0] a FROM $people", "a", "a"),
        ("SELECT WITH AGGREGATION_THRESHOLD OPTIONS(threshold=5) mail, COUNT(*) n FROM $mini", "mail n", "mail"),
        ("SELECT ((SELECT 1), mail) r FROM $mini", "r._field_1 r._field_2", "r._field_2"),
        ("SELECT t.order a, t.from b FROM (SELECT mail `order`, id `from` FROM $mini) t", "a b", "a"),
        ("CREATE SNAPSHOT TABLE $out CLONE $mini FOR SYSTEM_TIME AS OF @then", "id mail town", "mail"),
        ("SELECT (town, mail) r FROM $mini", "r._field_1 r._field_2", "r._field_2"),
        ("SELECT town, UPPER(town), UPPER(mail) FROM $mini", "town f0_ f1_", "f1_"),
        ("INSERT $out SELECT STRUCT(mail AS b, town AS a) FROM $mini", "r.a r.b", "r.a"),
        ("UPDATE $out SET r.b = mail FROM $mini WHERE TRUE", "r.a r.b", "r.b"),
        ("CREATE TABLE $out CLONE $mini", "id mail town", "mail"),
    ],
)
def test_only_the_leaves_that_hold_it_are_tagged(sql, columns, hidden):
    result = traced(sql, columns)
    assert (result.hidden("out"), result.codes) == (set(hidden.split()), [])


MAIL = "(SELECT MAX(mail) FROM $mini)"
# Each puts a protected value in a, and a clean one in b.
SCRIPTS = [
    f"DECLARE v, w STRING; SET v = {MAIL}; SET w = v; SELECT w a, 1 b",
    f"DECLARE v DEFAULT {MAIL} > 'a' AND TRUE; SELECT v a, 1 b",
    "DECLARE v, w STRING; SET (v, w) = (SELECT AS STRUCT mail, town FROM $mini); SELECT v a, w b",
    f"DECLARE v STRUCT<a STRING, b INT64>; SET v = ({MAIL}, 1); SELECT v.*",
    f"DECLARE v, w STRING; up: LOOP INSERT $out VALUES (w, 1); SET w = v; SET v = {MAIL}; LEAVE up; END LOOP up",
    f"DECLARE v STRING; REPEAT INSERT $out VALUES (v, 1); SET v = {MAIL}; UNTIL TRUE END REPEAT",
    "FOR r IN (SELECT mail, id FROM $mini) DO INSERT $out VALUES (r.mail, r.id); END FOR",
    "FOR r IN (SELECT 1 x, 2 y) DO END FOR; FOR r IN (SELECT mail y, 1 x FROM $mini) DO SELECT r.y a, 1 b; END FOR",
    "CREATE TEMP TABLE t (v STRING); WHILE (SELECT CASE WHEN TRUE THEN TRUE END) DO INSERT $out SELECT v, 1 FROM t; "
    "INSERT t SELECT value FROM $people, UNNEST(pairs); END WHILE",
    "IF CASE WHEN TRUE THEN TRUE END THEN SELECT mail a, id b FROM $mini; END IF",
    "CASE 1 WHEN 2 THEN SELECT 1 a, 2 b; WHEN 1 THEN SELECT mail a, id b FROM $mini; END CASE",
    "EXECUTE IMMEDIATE 'INSERT $out SELECT mail, id FROM $mini'",
    "CREATE TEMP FUNCTION sha(v STRING) AS (v); SELECT sha(mail) a, SAFE.sha(town) b FROM $mini",
    "CREATE TEMP FUNCTION f(v ANY TYPE, w ANY TYPE) AS (v.zip) OPTIONS(description='x'); "
    "SELECT f(w => town, v => home) a, f(STRUCT(1 AS zip), mail) b FROM $people",
    "CREATE TEMP FUNCTION f(v STRING) RETURNS STRUCT<a STRING, b INT64> AS ((v, 1)); SELECT f(mail).* FROM $mini",
    "CREATE TEMP FUNCTION f(v STRING) RETURNS STRING LANGUAGE js AS 'return v'; SELECT f(mail) a, f(town) b FROM $mini",
    "CREATE TEMP AGGREGATE FUNCTION f(v STRING) AS (MAX(v)); SELECT f(mail) a, f(town) b FROM $mini",
    "CREATE TABLE FUNCTION d.f(v INT64) AS SELECT mail a, v b FROM $mini; SELECT * FROM d.f(1)",
]


@pytest.mark.parametrize("sql", SCRIPTS)
def test_values_are_followed_through_a_script(sql):
    result = traced(sql, "a b")
    assert (result.hidden("out"), result.codes) == ({"a"}, [])


def test_sqlglot_is_left_as_other_libraries_expect_it():
    traced("SELECT (", "x")
    assert sqlglot.parse_one("SELECT 1 FROM t, t.items", "bigquery").find(sqlglot.exp.Unnest)


@pytest.mark.parametrize("call", ["MD5", "SHA1", "SHA256", "SHA512", "FARM_FINGERPRINT", "HLL_COUNT.INIT"])
@pytest.mark.parametrize("around", ["{}", "TO_HEX({})"])
def test_a_hash_inherits_the_tag(call, around):
    result = traced(f"SELECT {around.format(f'{call}(LOWER(mail))')} x FROM $people", "x")
    assert (result.hidden("out"), result.codes) == ({"x"}, ["lineage-hash"])


CONDITIONS = [
    "CASE WHEN mail = 'test@example.org' THEN '0' ELSE id END",
    "CASE WHEN mail LIKE 'a%' THEN 1 ELSE 0 END",
    "CASE mail WHEN 'a' THEN town END",
    "IF(LOWER(mail) IN ('a', 'b'), NULL, town)",
    "NULLIF(town, mail)",
]


@pytest.mark.parametrize("columns", ["x", ""], ids=["built", "not built"])
@pytest.mark.parametrize("expression", CONDITIONS)
def test_a_tag_that_comes_only_from_a_condition_is_listed_apart(expression, columns):
    result = traced(f"SELECT {expression} x FROM $people", columns)
    assert (result.hidden("out"), result.codes) == ({"x"}, ["lineage-condition"])


@pytest.mark.parametrize(("column", "hidden"), [("mail", {"x"}), ("id", set())])
def test_a_renamed_column_keeps_its_sources(column, hidden):
    result = traced(f"SELECT {column} y FROM $people; ALTER TABLE $out RENAME COLUMN y TO x", "x")
    assert (result.hidden("out") - {"y"}, result.codes) == (hidden, [])


UNTRACEABLE = {
    "syntax": "SELECT mail x FROM $people WHERE (",
    "unknown column": "SELECT nickname x FROM $people",
    "dynamic": "EXECUTE IMMEDIATE 'x'; SELECT id x FROM $people",
    "table function": "SELECT x FROM ML.PREDICT(MODEL d.m, TABLE $people)",
    "built at run time": "EXECUTE IMMEDIATE FORMAT('INSERT $out SELECT %s FROM $people', @column)",
    "endless loop": "DECLARE v DEFAULT (SELECT t FROM $gone t, $people); LOOP SET v = v.next; END LOOP",
    "function that calls itself": "CREATE FUNCTION d.f(v INT64) AS (d.f(v)); SELECT d.f(id) x FROM $people",
    "union with an unseen table": "SELECT * FROM $gone UNION ALL SELECT mail FROM $people",
    "built under another name": "SELECT mail renamed FROM $people",
    "too long": "SELECT id x FROM $people" + " " * MAX_SQL_CHARACTERS,
    "too deep": f"SELECT x FROM {'(SELECT * FROM ' * MAX_NESTING}$people{')' * MAX_NESTING}",
    "endless joins": "SELECT id x FROM $people" + " JOIN a" * 20_000,
    "endless clauses": "FROM a SELECT " * 2400 + "FROM $people",
    "endless types": f"SELECT CAST(id AS {'RANGE<' * 20_000}) x FROM $people",
    "endless foreign joins": "SELECT id x FROM $people" + " STRAIGHT_JOIN a" * 20_000,
    "pipe union without brackets": "FROM $people |> UNION ALL SELECT 1",
    "joins of unknown tables": "SELECT 1 x FROM $people" + " JOIN a" * 40,
    "unknown pipe operator": "FROM $people |> MELT mail",
    "swapped columns": "CREATE TEMP TABLE t AS SELECT mail y, id x FROM $people; "
    "ALTER TABLE t RENAME COLUMN y TO spare, RENAME COLUMN x TO y, RENAME COLUMN spare TO x; SELECT x FROM t",
}


@pytest.mark.parametrize("name", UNTRACEABLE)
def test_what_cannot_be_traced_is_an_error(name):
    assert traced(UNTRACEABLE[name], "x").codes == ["lineage-unknown"]


def test_untraceable_sql_on_clean_tables_is_no_fault():
    assert traced("SELECT town x FROM $towns WHERE (", "x").codes == []


@pytest.mark.parametrize("sql", ["CALL d.fill()", "SELECT x FROM d.rows_at(1)", "SELECT x FROM $gone"])
def test_a_source_out_of_sight_is_an_error_if_anything_is_hidden(sql):
    model = table("out", sql=sql.replace("$", "d."))
    findings = Result([table("people", "id mail!"), model], [table("out", "x")]).findings
    assert [(each.code.name, each.severity) for each in findings] == [("lineage-unseen", Severity.ERROR)]
    assert Result([table("people", "id mail"), model], [table("out", "x")]).codes == []


def test_sql_is_never_quoted(caplog):
    result = traced("SELECT mail x FROM $people WHERE mail = 'clerk@example.org' AND (; SHOW 'clerk@example.org'", "x")
    assert result.codes == ["lineage-unknown", "lineage-unknown"]  # One for each statement.
    assert "clerk@" not in repr(result.findings) + caplog.text


def test_ctes_that_each_read_the_last_twice_are_traced_once_each():
    ctes = "".join(f", c{n + 1} AS (SELECT * FROM c{n} UNION ALL SELECT * FROM c{n})" for n in range(200))
    result = traced(f"WITH c0 AS (SELECT value x FROM $people, UNNEST(pairs)){ctes} SELECT x FROM c200", "x")
    assert (result.hidden("out"), result.codes) == ({"x"}, [])


def test_sql_as_editors_save_it():
    result = traced("\ufeff-- it's a note\r\nselect Mail as X # another\r\nfrom `p`.`d`.`people`;\r\n;", "x")
    assert (result.hidden("out"), result.codes) == ({"x"}, [])


@settings(max_examples=250, derandomize=True, deadline=None)
@given(st.sampled_from(CLEAN + CARRYING + SCRIPTS), st.data())
def test_mangled_sql_gives_a_result_or_a_finding(sql, data):
    words = re.findall(r"[\w$]+|\S", sql)
    for _ in range(data.draw(st.integers(1, 3))):
        index = data.draw(st.integers(0, len(words) - 1))
        words[index] = data.draw(st.sampled_from(["", "'", "`", "*", ".", "\x00", "(", *words]))
    possible = {"lineage-unknown", "lineage-unseen", "lineage-hash", "lineage-condition"}
    assert set(traced(" ".join(words), "x").codes) <= possible


def test_reference_statements(shared):
    data = json.loads((shared / "lineage-cases.json").read_text())

    def paths(name, kind):
        fields = re.findall(r"(?:STRUCT<|, )(\w+) ", kind)
        return [f"{name}.{field}" for field in fields] or [name]

    def hiding(source, name, columns):
        """The table, with a tag on that source if it is one of its own."""
        marked = []
        for column, kind in columns.items():
            mark = "!" if f"{name.removesuffix('_20240101')}.{column}" == source else ""
            marked += [path + mark for path in paths(column, kind)]
        return table(name, " ".join(marked))

    lost = []
    for case in data["cases"]:
        for output, sources in case["sources"].items():
            for source in sources:
                live = [hiding(source, name, columns) for name, columns in data["tables"].items()]
                name = "dst" if "p.d.dst" in case["sql"] else "out"
                result = Result([table(name, sql=case["sql"])], live, lineage={"checked_functions": "*"})
                if result.codes or output not in {key.partition(".")[0] for key in result.hidden(name)}:
                    lost.append((case["name"], source, result.codes))
    assert len(data["cases"]) == 57
    assert lost == []
