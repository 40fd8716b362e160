"""Runs a pipeline's scripts on rows in memory. Statements are read here, and ZetaSQL evaluates each query in them."""

import json
import re

from support.analyser import service

_STATEMENTS = {
    "set_dataset": r"SET @@dataset_id = '(\w+)'",
    "set_variable": r"(?:DECLARE (\w+) STRING DEFAULT) (.+)",
    "create_function": r"CREATE TEMP FUNCTION (\w+)\(arg STRING\) AS (.+)",
    "clone": r"CREATE (?:SNAPSHOT )?TABLE (\S+) (?:CLONE|COPY) (\S+)",
    "create": r"CREATE (?:OR REPLACE |TEMP )?TABLE (\S+) AS (.+)",
    "call": r"CALL ([\w.]+)\(\)",
    "execute": r"EXECUTE IMMEDIATE (.+)",
    "export": r"EXPORT DATA OPTIONS \(.*?\) AS (.+)",
}


class Runner:
    """Every column is text. Temporary tables, variables and functions have names that no column has."""

    def __init__(self):
        self.tables, self.views, self.functions, self.procedures, self.variables = {}, {}, {}, {}, {}
        self.exported = []
        self._dataset = None

    def run(self, script):
        self._dataset = None
        for statement in filter(None, map(str.strip, script.split(";"))):
            found = {name: re.fullmatch(pattern, statement, re.DOTALL) for name, pattern in _STATEMENTS.items()}
            name = next(name for name in found if found[name])
            getattr(self, f"_{name}")(*found[name].groups())

    def rows(self, query):
        text = _evaluate(f"SELECT TO_JSON_STRING(ARRAY_AGG(result)) FROM ({self._expanded(query)}) AS result")
        return sorted(json.loads(text), key=json.dumps)

    def _expanded(self, sql):
        for name, body in self.functions.items():
            sql = re.sub(rf"{name}\(([\w.]+)\)", lambda call, body=body: f"WITH(arg AS {call[1]}, {body})", sql)
        # Strings are passed over, since a script can build SQL in them.
        return re.sub(r"'[^']*'|`(acme\.[\w.]+)`|\b((?:tmp|var)_\d+)\b|@@project_id", self._value, sql)

    def _value(self, found):
        name = found[1] or found[2]
        if not name:
            return "'acme'" if found[0] == "@@project_id" else found[0]
        if name in self.views:
            return f"({self._expanded(self.views[name])})"
        if name in self.variables:
            return json.dumps(self.variables[name])
        rows = (", ".join(f"{json.dumps(value)} AS {key}" for key, value in row.items()) for row in self.tables[name])
        return f"({' UNION ALL '.join(f'SELECT {row}' for row in rows)})"

    def _name(self, name):
        name = name.replace("`", "")
        return f"acme.{self._dataset}.{name}" if self._dataset and "." not in name else name

    def _set_dataset(self, dataset):
        self._dataset = dataset

    def _set_variable(self, name, expression):
        self.variables[name] = self.rows(f"SELECT {expression} AS value")[0]["value"]

    def _create_function(self, name, body):
        self.functions[name] = body

    def _clone(self, name, source):
        self.tables[self._name(name)] = self.tables[self._name(source)]

    def _create(self, name, query):
        self.tables[self._name(name)] = self.rows(query)

    def _call(self, name):
        self.run(self.procedures[name])

    def _execute(self, expression):
        self.run(self.rows(f"SELECT {expression} AS value")[0]["value"])

    def _export(self, query):
        self.exported += self.rows(query)


def _evaluate(sql):
    zetasql = service()
    from zetasql import types

    language = types.LanguageOptions.maximum_features()
    language.enabled_language_features.append(types.LanguageFeature.FEATURE_PIPES)
    catalog = types.SimpleCatalog(
        builtin_function_options=types.ZetaSQLBuiltinFunctionOptions(language_options=language)
    )
    answer = zetasql.evaluate_query(
        sql=sql, options=types.AnalyzerOptions(language_options=language), simple_catalog=catalog
    )
    return answer.content.table_data.row[0].cell[0].string_value
