"""Seeded GoogleSQL queries. Columns, fields and aliases share a few names, so that they often hide one another.

A name has one type: r is a record, l an array of records, and any other a string. Some queries come out ambiguous.
"""

import random
import re

from support.resolved_flows import FIELDS, TABLES

STRINGS = ["a", "b", "c", "f", "k"]
BY_NAME = [
    "UNION ALL BY NAME", "FULL UNION ALL BY NAME", "LEFT OUTER UNION ALL BY NAME", "INNER UNION ALL BY NAME",
    "OUTER UNION ALL BY NAME", "UNION ALL CORRESPONDING", "UNION ALL STRICT CORRESPONDING",
    "FULL UNION ALL CORRESPONDING", "LEFT UNION ALL CORRESPONDING", "INTERSECT DISTINCT CORRESPONDING",
    "LEFT EXCEPT DISTINCT BY NAME", "FULL EXCEPT DISTINCT BY NAME", "FULL UNION ALL BY NAME ON ({})",
    "UNION ALL CORRESPONDING BY ({})",
]  # fmt: skip


def paths(columns, prefix=""):
    """Each way to name a value of these columns."""
    found = [prefix + name for name in columns]
    if "r" in columns:
        found += [f"{prefix}r.{field}" for field in FIELDS["r"]]
    return found


def leaf(name):
    return name.rpartition(".")[2]


def unambiguous(columns):
    return [name for name in columns if columns.count(name) == 1]


def strings(names):
    return [name for name in names if leaf(name) not in FIELDS]


class Queries:
    """`scope` has every name that an expression may use, and `qualified` those that start with a table's alias."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.ctes = {}
        self.count = 0

    def chance(self, probability):
        return self.random.random() < probability

    def alias(self):
        self.count += 1
        return self.pick(STRINGS) if self.chance(0.08) else f"t{self.count}"

    def names(self):
        names = self.random.sample(STRINGS, self.random.randint(2, 3))
        return names + [name for name in FIELDS if self.chance(0.25)]

    def expression(self, name, scope, depth=2):
        return {"r": self.record, "l": self.array}.get(name, self.string)(scope, depth)

    def string(self, scope, depth):
        if depth <= 0 or self.chance(0.5):
            return self.pick(strings(scope) or ["'x'"])
        form = self.pick(
            [
                "CONCAT({s}, {s})", "({s} || {s})", "COALESCE({s}, {s})", "NULLIF({s}, {s})", "SAFE.UPPER({s})",
                "IF({s} > {s}, {s}, 'x')", "IF({s} IS NULL, {s}, 'x')", "CASE {s} WHEN {s} THEN {s} END",
                "CASE WHEN {s} LIKE 'x' THEN {s} ELSE {s} END", "TO_HEX(MD5({s}))", "CAST({s} = {s} AS STRING)",
                "({r}).f", "({r}).g", "({l})[SAFE_OFFSET(0)].v", "({l})[OFFSET(LENGTH({s}))].k", "TO_JSON_STRING({r})",
                "[{s}, {s}][OFFSET(1)]", "({s}).REPLACE({s}, 'x').LOWER()", "NORMALIZE_AND_CASEFOLD({s}, NFKC)",
                "CAST(ARRAY_LENGTH({l}) AS STRING)", "(SELECT MAX(k) FROM UNNEST({l}))", "WITH(b AS {s}, b || {s})",
                "(SELECT MAX(e.v) FROM UNNEST({l}) AS e WHERE e.k = {s})", "(FROM UNNEST({l}) |> AGGREGATE MAX(v))",
                "(SELECT {s} FROM `d.three` LIMIT 1)", "CAST({s} IN (SELECT c FROM `d.three`) AS STRING)",
                "CAST(EXISTS(SELECT {s}) AS STRING)", "(SELECT {s} AS c |> SELECT c || {s})",
            ]
        )  # fmt: skip
        return self.filled(form, scope, depth - 1)

    def record(self, scope, depth):
        named = [name for name in scope if leaf(name) == "r"]
        if named and self.chance(0.5):
            return self.pick(named)
        forms = ["STRUCT({s} AS f, {s} AS g)", "STRUCT<f STRING, g STRING>({s}, {s})"]
        if depth > 0:
            forms += ["IF({s} = 'x', {r}, {r})", "(SELECT AS STRUCT ({r}).* REPLACE ({s} AS g))", "COALESCE({r}, {r})"]
            forms += ["CAST(({s}, {s}) AS STRUCT<f STRING, g STRING>)"]
        return self.filled(self.pick(forms), scope, depth - 1)

    def array(self, scope, depth):
        named = [name for name in scope if leaf(name) == "l"]
        if named and self.chance(0.7):
            return self.pick(named)
        forms = ["[STRUCT({s} AS k, {s} AS v)]", "[STRUCT({s} AS k, {s} AS v), ({s}, {s})]"]
        if depth > 0:
            forms += ["ARRAY(SELECT AS STRUCT v AS k, {s} AS v FROM UNNEST({l}))", "ARRAY_CONCAT({l}, {l})"]
            forms += ["ARRAY(FROM UNNEST({l}) AS e |> WHERE k > 'x')"]
        return self.filled(self.pick(forms), scope, depth - 1)

    def filled(self, form, scope, depth):
        """With a string for each {s}, a record for each {r} and an array for each {l}."""
        return re.sub(r"\{([srl])\}", lambda slot: self.expression(slot[1], scope, depth), form)

    def order_by(self, scope):
        """Never by a bare literal, which the analyser refuses."""
        return f"ORDER BY {self.string(scope, 0)} || ''"

    def items(self, names, scope, forms=("{}",)):
        """A select list. Only the first of the forms need suit a record or an array."""
        items = []
        for name in names:
            form = self.pick(forms) if name not in FIELDS else forms[0]
            items.append(f"{form.format(self.expression(name, scope))} AS {name}")
        return ", ".join(items)

    def table(self, depth):
        if self.ctes and self.chance(0.5):
            return self.pick(sorted(self.ctes.items()))
        if depth <= 0 or self.chance(0.3):
            name = self.pick(sorted(TABLES))
            return f"`d.{name}`", TABLES[name].split()
        sql, columns = self.query(depth - 1)
        return f"({sql})", columns

    def pivot(self, columns):
        if len(strings(columns)) < 2:
            return "", columns
        x, y = self.random.sample(strings(columns), 2)
        others = [name for name in columns if name not in (x, y)]
        return self.pick(
            [
                (f"PIVOT (MAX({x}) FOR {y} IN ('x' AS {x}, 'y' AS {y}))", [*others, x, y]),
                (f"PIVOT (MAX({x}) AS m, COUNT({x}) AS n FOR {y} IN ('x'))", [*others, "m_x"]),
                (f"UNPIVOT ({y} FOR {x} IN ({x}, {y}))", [*others, y, x]),
                (f"UNPIVOT (({x}, {y}) FOR u IN (({y}, {x})))", [*others, x, y, "u"]),
            ]
        )

    def join(self, columns, scope, depth):
        """The clause, and the columns and the qualified names after it."""
        alias = self.alias()
        if self.chance(0.35):
            arrays = [name for name in scope if name.endswith(".l")]
            array = self.pick(arrays) if arrays and self.chance(0.5) else f"UNNEST({self.array(scope, 1)})"
            offset = self.pick(["", f" WITH OFFSET AS o{self.count}"])
            clause = f"{self.pick(['CROSS', 'LEFT'])} JOIN {array} AS {alias}{offset}"
            return clause, [*columns, "k", "v"], [*scope, *paths(["k", "v"], f"{alias}.")]
        table, theirs = self.table(depth - 1)
        scope = [*scope, *paths(theirs, f"{alias}.")]
        clause = f"{self.pick(['INNER', 'LEFT', 'LEFT', 'RIGHT', 'FULL OUTER'])} JOIN {table} AS {alias}"
        shared = [name for name in strings(columns) if name in theirs]
        if shared and "INNER" not in clause and self.chance(0.8):  # In an inner join, the tree shows one side only.
            columns = [*shared, *(name for name in (*columns, *theirs) if name not in shared)]
            return f"{clause} USING ({', '.join(shared)})", columns, scope
        return f"{clause} ON {self.string(scope, 0)} = 'x'", [*columns, *theirs], scope

    def source(self, depth):
        """A FROM clause, its columns and its qualified names."""
        sql, columns = self.table(depth)
        if self.chance(0.12):
            pivot, columns = self.pivot(columns)
            sql += f" {pivot}"
        alias = self.alias()
        sql, scope = f"{sql} AS {alias}", paths(columns, f"{alias}.")
        while self.chance(0.3):
            clause, columns, scope = self.join(columns, scope, depth)
            sql += f" {clause}"
        return sql, columns, scope

    def visible(self, columns, qualified):
        return [*paths(unambiguous(columns)), *qualified]

    def select_list(self, columns, qualified, names=None):
        scope = self.visible(columns, qualified)
        single = unambiguous(columns)
        if not names and len(single) == len(columns) > 1 and self.chance(0.35):
            x, y = self.random.sample(columns, 2)
            rest = [name for name in columns if name != x]
            return self.pick(
                [
                    ("*", columns),
                    (f"* EXCEPT ({x}) REPLACE ({self.items([y], scope)})", rest),
                    (f"{self.items([x], scope)}, * EXCEPT ({x})", [x, *rest]),
                    (f"({self.record(scope, 1)}).*, {self.items(['a'], scope)}", ["f", "g", "a"]),
                ]
            )
        if not names and qualified and self.chance(0.15):
            alias = self.pick(qualified).partition(".")[0]
            own = [name.partition(".")[2] for name in qualified if name.startswith(f"{alias}.") and name.count(".") < 2]
            return self.pick([(f"{alias}.*", own), (f"TO_JSON_STRING({alias}) AS a, 'x' AS b", ["a", "b"])])
        order = self.order_by(scope)
        windows = ("{}", "{}", f"LAG({{}}) OVER ({order})", "MAX({}) OVER ()")
        kind = self.pick(["", "", "", "", "DISTINCT ", "AS STRUCT "]) if not names else ""
        names = names or self.names()
        return kind + self.items(names, scope, windows), names

    def aggregates(self, names, scope):
        order = self.order_by(scope)
        forms = ("ANY_VALUE({})", "MAX({})", "CAST(COUNT({}) AS STRING)", f"ARRAY_AGG({{}} {order})[OFFSET(0)]")
        return self.items(names, scope, forms)

    def select(self, depth, names=None):
        source, columns, qualified = self.source(depth)
        scope = self.visible(columns, qualified)
        if self.chance(0.15):
            names = names or self.names()
            return f"SELECT {self.aggregates(names, scope)} FROM {source} GROUP BY {self.string(scope, 0)} || ''", names
        items, names = self.select_list(columns, qualified, names)
        where = self.pick(["", f" WHERE {self.string(scope, 1)} > 'x'"])
        return f"SELECT {items} FROM {source}{where}", names

    def set_operation(self, columns, depth):
        """The operator, the operand, and the columns after it."""
        if self.chance(0.4):
            names = [name if name in FIELDS else f"z{index}" for index, name in enumerate(columns)]
            operator = self.pick(["UNION ALL", "UNION ALL", "INTERSECT DISTINCT", "EXCEPT DISTINCT"])
            return operator, f"({self.select(depth - 1, names)[0]})", columns
        operator = self.pick(BY_NAME)
        names = self.random.sample(columns, len(columns))
        if operator != "UNION ALL BY NAME" and "STRICT" not in operator:
            names = [*names[1:], "z"]
        shared = [name for name in names if name in columns]
        if "{}" in operator:
            columns = shared
        elif operator.startswith(("FULL", "OUTER")):
            columns = [*columns, "z"]
        elif not operator.startswith("LEFT"):
            columns = [name for name in columns if name in shared]
        return operator.format(", ".join(shared)), f"({self.select(depth - 1, names)[0]})", columns

    def pipe(self, columns, qualified, depth):
        """One operator, and the columns and the qualified names after it."""
        scope = self.visible(columns, qualified)
        x = self.pick(unambiguous(columns) or columns or ["a"])
        new = self.pick([name for name in (*STRINGS, "w", "y") if name not in columns] or ["z"])
        match self.random.randrange(13):
            case 0:
                items, names = self.select_list(columns, qualified)
                return f"SELECT {items}", names, []
            case 1:
                form = self.pick(["{} || 'x'", "CONCAT({})", "MAX({}) OVER w"])
                window = " WINDOW w AS ()" if "OVER" in form else ""
                return f"EXTEND {self.items([new], scope, [form])}{window}", [*columns, new], qualified
            case 2:
                return f"SET {x} = {self.expression(x, scope)}", columns, qualified
            case 3 if len(set(columns)) > 1:
                return f"DROP {x}", [name for name in columns if name != x], qualified
            case 4 if x not in FIELDS:
                renamed = [new if name == x else name for name in columns]
                return f"RENAME {x} {self.pick(['AS', ''])} {new}", renamed, qualified
            case 5:
                alias = self.alias()
                return f"AS {alias}", columns, paths(columns, f"{alias}.")
            case 6:
                key = f"{self.string(scope, 1)} || '' AS y"
                forms = ["BY {x}, {key}", "BY ROLLUP ({x}, {other})", "AND ORDER BY {x} DESC, {key} ASC NULLS LAST"]
                forms += ["BY GROUPING SETS (({x}), {other}, {x}, ())", "BY {key}, CUBE ({x})", "BY {x}, {x}, {key}"]
                form, other = self.pick(forms), self.pick(columns)
                groups = form.format(x=x, key=key, other=other)
                names = list(dict.fromkeys([x, "y" if "{key}" in form else other, "z"]))
                return f"AGGREGATE {self.aggregates(['z'], scope)} GROUP {groups}", names, []
            case 7:
                return self.join(columns, qualified, depth)
            case 8:
                operator, operand, columns = self.set_operation(columns, depth)
                return f"{operator} {operand}{self.pick(['', f', {operand}'])}", columns, []
            case 9 if len(strings(columns)) > 1:
                pivot, columns = self.pivot(columns)
                alias = self.alias()
                return f"{pivot} AS {alias}", columns, paths(columns, f"{alias}.")
            case 10:
                return f"WITH {self.cte(depth)}", columns, qualified
        others = [f"WHERE {self.string(scope, 1)} > 'x'", "LIMIT 5", "DISTINCT", "TABLESAMPLE SYSTEM (1 PERCENT)"]
        return self.pick([*others, self.order_by(scope)]), columns, qualified

    def pipeline(self, depth):
        if self.chance(0.6):
            source, columns, qualified = self.source(depth)
            sql = f"FROM {source}"
        else:
            sql, columns = self.select(depth)
            qualified = []
        for _ in range(self.random.randint(1, 4)):
            operator, columns, qualified = self.pipe(columns, qualified, depth)
            sql = f"({sql}) |> {operator}" if self.chance(0.1) else f"{sql} |> {operator}"
        return sql, columns

    def cte(self, depth):
        name = self.pick(["c1", "c2", "a"])
        sql, columns = self.query(depth - 1)
        self.ctes = self.ctes | {name: columns}
        return f"{name} AS ({sql})"

    def query(self, depth):
        """Its text, and the names of its columns."""
        ctes = self.ctes
        prefix = f"WITH {self.cte(depth)} " if depth > 0 and self.chance(0.25) else ""
        if depth > 0 and not prefix and self.chance(0.08):
            names = self.random.sample(STRINGS, 3)
            first = self.select(0, names)[0]
            prefix = f"WITH RECURSIVE again AS ({first} UNION ALL SELECT {self.items(names, names)} FROM again) "
            self.ctes = ctes | {"again": names}
        sql, columns = self.pipeline(depth) if self.chance(0.45) else self.select(depth)
        if self.chance(0.15):
            operator, operand, columns = self.set_operation(columns, depth)
            sql = f"({sql}) {operator} {operand}"
        self.ctes = ctes
        return prefix + sql, columns or ["a"]
