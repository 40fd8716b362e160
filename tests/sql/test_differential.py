"""Generated queries run on DuckDB with marked values. Wherever a mark comes out, the column must be tagged."""

import random

import duckdb
import sqlglot

from support.lineage import Result, table

MARK = "@@"
QUERIES = 180
COLUMNS = "id a b! rec.open rec.shut! items.k items.v!"


class Generator:
    """Every query gives the text columns a, b and c, in any order, so that any can stand for a table."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = 0

    def name(self):
        self.names += 1
        return f"t{self.names}"

    def text(self, atoms, depth=2):
        if depth == 0 or self.random.random() < 0.45:
            return self.random.choice([*atoms, "'plain'"])
        x, y, z = (self.text(atoms, depth - 1) for _ in range(3))
        return self.random.choice(
            [
                f"CONCAT({x}, {y})",
                f"UPPER({x})",
                f"COALESCE(NULLIF({x}, {y}), {z})",
                f"IF({x} IS NULL, {y}, {z})",
                f"CASE WHEN {x} > {y} THEN {z} ELSE {x} END",
                f"STRUCT({x} AS one, {y} AS two).{self.random.choice(['one', 'two'])}",
                f"[{x}, {y}][OFFSET({self.random.randrange(2)})]",
                f"TO_JSON_STRING(STRUCT({x} AS one))",
                f"(SELECT MAX(e) FROM UNNEST([{x}, {y}]) AS e)",
            ]
        )

    def select(self, atoms, source, wrap="{}"):
        names = self.random.sample("abc", 3)
        return f"SELECT {', '.join(f'{wrap.format(self.text(atoms))} AS {name}' for name in names)} FROM {source}"

    def query(self, depth):
        t, u = self.name(), self.name()
        if depth == 0:
            atoms = [f"{t}.{path}" for path in ("a", "a", "b", "rec.open", "rec.open", "rec.shut")]
            atoms += [f"{t}.items[OFFSET(0)].k", f"{t}.items[OFFSET(0)].v"]
            return self.select(atoms, f"d.source AS {t}")
        one, other = self.query(depth - 1), self.query(depth - 1)
        own, both = ["a", "b", "c"], [f"{alias}.{name}" for alias in (t, u) for name in "abc"]
        x, y, z = self.random.sample(own, 3)
        side = self.random.choice(["LEFT", "RIGHT", "FULL", "INNER"])
        return self.random.choice(
            [
                self.select(own, f"({one}) WHERE {x} IS NOT NULL"),
                self.select(own, f"({one})", "MAX({})"),
                self.select(own, f"({one})", f"LAG({{}}, 1, {x}) OVER (ORDER BY {y})"),
                self.select(both, f"({one}) AS {t} CROSS JOIN ({other}) AS {u}"),
                f"WITH {t} AS ({one}), {u} AS ({other}) " + self.select(both, f"{t} {side} JOIN {u} ON {t}.a = {u}.b"),
                f"SELECT * FROM (SELECT {x}, {y} FROM ({one})) {side} JOIN "
                f"(SELECT {x}, {z} FROM ({other})) USING ({x})",
                f"SELECT * REPLACE ({self.text(own)} AS {x}) FROM ({one})",
                f"SELECT {self.text(own)} AS {x}, * EXCEPT ({x}) FROM ({one})",
                f"SELECT * FROM ({one}) UNION ALL SELECT * FROM ({other})",
                f"SELECT * FROM ({one}) UNION ALL BY NAME SELECT * FROM ({other})",
                f"SELECT * FROM ({one}) EXCEPT DISTINCT SELECT * FROM ({other})",
                f"SELECT {u}.* FROM (SELECT ARRAY_AGG({t})[OFFSET(0)] AS {u} FROM ({one}) AS {t})",
                f"SELECT TO_JSON_STRING({t}) AS {x}, {y}, {z} FROM ({one}) AS {t}",
                f"SELECT {y}, {z}, (SELECT MAX({u}.{y}) FROM ({other}) AS {u}) AS {x} FROM ({one})",
                f"SELECT v AS {x}, k AS {y}, {z} FROM ({one}) UNPIVOT (v FOR k IN ({x}, {y}))",
                f"SELECT {x}, {y}, {t} AS {z} FROM ({one}), UNNEST([{self.text(own)}, {z}]) AS {t}",
            ]
        )


def test_no_mark_comes_out_of_an_untagged_column():
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    database.execute(f"""
        CREATE SCHEMA d;
        CREATE TABLE d.source AS SELECT id, 'a' || id AS a, '{MARK}b' || id AS b,
            {{'open': 'o' || id, 'shut': '{MARK}s' || id}} AS rec, [{{'k': 'k' || id, 'v': '{MARK}v' || id}}] AS items
        FROM range(2) AS ids(id)""")
    ran = marked = untagged = 0
    for seed in range(QUERIES):
        sql = Generator(seed).query(seed % 3)
        try:
            cursor = database.execute(sqlglot.transpile(sql, "bigquery", "duckdb")[0])
        except (duckdb.BinderException, duckdb.ParserException):
            continue  # A few do not survive translation.
        rows, names = cursor.fetchall(), [each[0] for each in cursor.description]
        leaking = {name for row in rows for name, value in zip(names, row, strict=True) if MARK in str(value)}
        result = Result([table("out", sql=sql)], [table("source", COLUMNS), table("out", "a b c")])
        assert set(result.codes) <= {"lineage-condition"}, sql
        assert leaking <= result.hidden("out"), sql
        ran, marked, untagged = ran + 1, marked + len(leaking), untagged + 3 - len(result.hidden("out"))
    print(f"{ran} queries ran: {marked} columns gave a mark, {untagged} were left untagged")
    # Neither tagging everything nor running nothing would pass.
    assert ran > 0.9 * QUERIES
    assert marked > ran / 2
    assert untagged > ran / 2
