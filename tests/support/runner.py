"""Runs a pipeline's scripts on rows in memory. Statements are read here, and ZetaSQL evaluates each query in them."""

import json
import re
from fnmatch import filter as matching
from functools import cache

from support.analyser import service

_SET = r"SET (?P<column>\w+) = (?P<value>\S+)"
_STATEMENTS = {
    "set_dataset": r"SET @@dataset_id = '(?P<dataset>\w+)'",
    "set_variable": r"(?:DECLARE|SET) (?P<name>\w+) (?:STRING DEFAULT|=) (?P<expression>.+)",
    "create_function": r"CREATE (?:TEMP )?FUNCTION (?P<name>\S+)\(arg STRING\) AS (?P<body>.+)",
    "create_procedure": r"CREATE PROCEDURE (?P<name>\S+)\(\) BEGIN (?P<body>.+); END",
    "clone": r"CREATE (?:SNAPSHOT )?TABLE (?P<name>\S+) (?:CLONE|COPY) (?P<source>\S+)",
    "create": r"CREATE (?:OR REPLACE |TEMP )?TABLE (?P<name>\S+) AS (?P<query>.+)",
    "rename": r"ALTER TABLE (?P<name>\S+) RENAME TO (?P<short>\w+)",
    "insert": r"INSERT (?P<name>\S+) \((?P<columns>[\w, ]+)\) (?P<query>.+)",
    "update": rf"UPDATE (?P<name>\S+) o {_SET}(?: FROM (?P<source>.+? m))? WHERE (?P<test>.+)",
    "merge": r"MERGE (?P<name>\S+) o USING (?P<source>.+ m) ON (?P<on>.+) "
    rf"WHEN MATCHED(?: AND (?P<test>.+))? THEN UPDATE {_SET}",
    "loop": r"FOR (?P<name>\w+) IN \((?P<query>.+)\) DO (?P<body>.+); END FOR",
    "call": r"CALL (?P<name>[\w.]+)\(\)",
    "execute": r"EXECUTE IMMEDIATE (?P<expression>.+)",
    "export": r"(?:EXPORT DATA|CREATE MODEL \S+) OPTIONS \(.*?\) AS (?P<query>.+)",
}
_APPENDS = re.compile(r"APPENDS\(TABLE (`\S+`), NULL, NULL\)")
# Strings are passed over, since a script can build SQL in them.
_NAME = re.compile(r"""'[^']*'|"[^"]*"|`(acme\.[\w.*]+)`|\b((?:tmp|var)_\d+|_dbt_max_partition)\b|@@project_id""")


class Runner:
    """Every value is text, or a record of text. Temporary tables, variables and functions have names of their own.

    A block holds one statement. An UPDATE or a MERGE sets one column, and calls its target `o` and its source `m`.
    """

    def __init__(self):
        self.tables, self.views, self.functions, self.procedures, self.variables = {}, {}, {}, {}, {}
        self.exported = []
        self._dataset = None

    def run(self, script):
        self._dataset = None
        for statement in filter(None, map(str.strip, re.split(r";(?! END)", script))):
            found = {name: re.fullmatch(pattern, statement, re.DOTALL) for name, pattern in _STATEMENTS.items()}
            name = next(name for name in found if found[name])
            getattr(self, f"_{name}")(**found[name].groupdict())

    def rows(self, query):
        """In the order of their first column."""
        text = _evaluate(f"SELECT TO_JSON_STRING(ARRAY_AGG(result)) FROM ({self._expanded(query)}) AS result")
        return sorted(json.loads(text) or [], key=json.dumps)

    def read(self, name):
        """A table, a view or a wildcard."""
        if name in self.views:
            return self.rows(self.views[name])
        return [row for each in matching(self.tables, name) for row in self.tables[each]]

    def _expanded(self, sql):
        for name, body in self.functions.items():
            sql = re.sub(rf"{name}\(([\w.]+)\)", lambda call, body=body: f"WITH(arg AS {call[1]}, {body})", sql)
        return _NAME.sub(self._value, _APPENDS.sub(r"\1", sql))

    def _value(self, found):
        name = found[1] or found[2]
        if not name:
            return "'acme'" if found[0] == "@@project_id" else found[0]
        if name in self.variables:
            return literal(self.variables[name])
        return f"(SELECT * FROM UNNEST([{', '.join(map(literal, self.read(name)))}]))"

    def _scalar(self, expression):
        return self.rows(f"SELECT {expression} AS value")[0]["value"]

    def _name(self, name):
        name = name.replace("`", "")
        return f"acme.{self._dataset}.{name}" if self._dataset and "." not in name else name

    def _set_dataset(self, dataset):
        self._dataset = dataset

    def _set_variable(self, name, expression):
        self.variables[name] = self._scalar(expression)

    def _create_function(self, name, body):
        self.functions[name] = body

    def _create_procedure(self, name, body):
        self.procedures[name] = body

    def _clone(self, name, source):
        self.tables[self._name(name)] = self.tables[self._name(source)]

    def _create(self, name, query):
        self.tables[self._name(name)] = self.rows(query)

    def _rename(self, name, short):
        name = self._name(name)
        self.tables[f"{name.rpartition('.')[0]}.{short}"] = self.tables.pop(name)

    def _insert(self, name, columns, query):
        name = self._name(name)
        added = [dict(zip(columns.split(", "), row.values(), strict=True)) for row in self.rows(query)]
        self.tables[name] = sorted(self.tables[name] + added, key=json.dumps)

    def _update(self, name, column, value, source, test):
        """ZetaSQL cannot run a MERGE, so both are run as the query that gives the table's new rows."""
        assigned = f"(SELECT {value} FROM {source or 'UNNEST([0])'} WHERE {test})"
        self._create(name, f"SELECT * REPLACE (COALESCE({assigned}, o.{column}) AS {column}) FROM {name} o")

    def _merge(self, name, source, on, test, column, value):
        self._update(name, column, value, source, f"({on}) AND ({test or 'TRUE'})")

    def _loop(self, name, query, body):
        for row in self.rows(query):
            self.variables[name] = row
            self.run(body)

    def _call(self, name):
        self.run(self.procedures[name])

    def _execute(self, expression):
        self.run(self._scalar(expression))

    def _export(self, query):
        self.exported += self.rows(query)


def literal(value):
    if isinstance(value, dict):
        return f"STRUCT({', '.join(f'{literal(each)} AS {name}' for name, each in value.items())})"
    # A quotation mark within it would seem to end the string.
    return json.dumps(value).replace('\\"', r"\x22")


@cache
def _evaluate(sql):
    answer = service().evaluate_query(sql=sql, **_settings())
    return answer.content.table_data.row[0].cell[0].string_value


@cache
def _settings():
    """To build a catalog of the built-in functions takes longer than most queries."""
    zetasql = service()
    from zetasql import types

    language = types.LanguageOptions.maximum_features()
    language.enabled_language_features.append(types.LanguageFeature.FEATURE_PIPES)
    functions = types.ZetaSQLBuiltinFunctionOptions(language_options=language)
    catalog = zetasql.register_catalog(simple_catalog=types.SimpleCatalog(builtin_function_options=functions))
    return {"options": types.AnalyzerOptions(language_options=language), "registered_catalog_id": catalog.registered_id}
