"""A small estate in the sandbox, with a config that is made of rules and, if need be, a Dataform graph."""

import yaml

from support.pipelines import graph, manifest

PEOPLE = "acme.crm.people"
COLUMNS = {"id": "INT64", "email": "STRING", "town": "STRING"}
HIDE_EMAIL = {"email": {"hidden": True}}
QUICK = {"requests_per_second": 100_000}


class Estate:
    def __init__(self, sandbox, write, run):
        self.sandbox, self.bigquery, self.calls, self.faults = sandbox, sandbox.bigquery, sandbox.calls, sandbox.faults
        self._write, self._run = write, run
        self.tag = sandbox.policy_tags.create_tag("Personal data/Hidden")
        self.other_tag = sandbox.policy_tags.create_tag("Finance/Restricted")
        self._sources = []

    def pipeline(self, tables=None, *, views=None, declarations=(), **sections):
        """Tables and views are SQL by full name. Call it before `configure`."""
        built = [action(name, type="table", query=sql) for name, sql in (tables or {}).items()]
        built += [action(name, type="view", query=sql) for name, sql in (views or {}).items()]
        self._write("graph.json", graph(tables=built, declarations=[*map(action, declarations)], **sections))
        self._sources = [{"type": "dataform", "path": "graph.json"}]

    def dbt(self, *nodes, **sections):
        """In place of `pipeline`."""
        self._write("manifest.json", manifest(*nodes, **sections))
        self._sources = [{"type": "dbt", "path": "manifest.json"}]

    def make(self, *names, columns=COLUMNS, **keys):
        for name in names:
            self.bigquery.create_table(name, columns, **keys)

    def configure(self, *rules, **settings):
        defaults = {"policy_tags": {"hidden": self.tag}, "bigquery": QUICK, "sources": self._sources}
        self._write("governance.yaml", {**defaults, "tables": rules, **settings})

    def people(self, columns=COLUMNS, **keys):
        self.bigquery.create_table(PEOPLE, columns, **keys)

    def many(self, number):
        names = [f"acme.crm.people_{index:03}" for index in range(number)]
        for name in names:
            self.bigquery.create_table(name, COLUMNS)
        return names

    def run(self, *args):
        self.calls.clear()
        return self._run(*args, "--format", "json")

    def new_copies(self, declarations):
        """The columns that a review reports against a graph with no models."""
        self._write("base/graph.json", graph(declarations=[*map(action, declarations)]))
        findings = self.run("check", "--state", "base").json["findings"]
        return [each["column"] for each in findings if each["code"] == "new-copy"]

    def field(self, name, table=PEOPLE):
        return next(each for each in self.bigquery.resource(table)["schema"]["fields"] if each["name"] == name)

    def describe_column(self, name, text, table=PEOPLE):
        """As another writer would."""
        fields = self.bigquery.resource(table)["schema"]["fields"]
        edited = [{**each, "description": text} if each["name"] == name else each for each in fields]
        self.bigquery.edit(table, {"schema": {"fields": edited}})


def action(name, **keys):
    return {"target": dict(zip(("database", "schema", "name"), name.split("."), strict=True)), **keys}


def rule(match, column="email", **settings):
    return {"match": match, "columns": {column: settings}}


def pasted(finding):
    """The config that a finding's remedy ends with."""
    return yaml.safe_load(finding["remedy"].partition("\n")[2])


def foreign_key(column, parent, references="id"):
    return {"columns": [column], "table": parent, "references": [references]}


def waiver(code, table, **keys):
    """A value for the `findings` setting."""
    return {"waive": [{"code": code, "table": table, "reason": "Checked.", **keys}]}
