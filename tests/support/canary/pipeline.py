"""A dbt or Dataform pipeline that runs as it is built, and can then be put in the sandbox."""

from typing import NamedTuple

from support.canary.worlds import HIDDEN, STRICTEST_FIRST, Worlds, columns
from support.estate import action, rule
from support.pipelines import graph, manifest, model, source
from support.runner import literal

PEOPLE = "acme.raw.people"


class Column(NamedTuple):
    table: str
    name: str
    first: str
    """The first person's value in the real world, as a literal. A test for it fails wherever a mark changes it."""

    def fill(self, template, **names):
        return template.format(table=f"`{self.table}`", x=self.name, first=self.first, **names)


class Pipeline:
    """Each readable table has a row for each of two people. If a column shows a mark, the first person's value does."""

    def __init__(self, dice, kind):
        self.dice, self.kind, self.worlds = dice, kind, Worlds()
        self.is_aimed = False
        """Whether the next step must read a mark."""
        self.readable = {}
        """The names of each table's columns, but for its id."""
        self.nodes, self.disabled, self.metadata = {}, {}, {}
        self.sections = {"tables": [], "operations": [], "declarations": [], "dataPreparations": []}
        self.rules, self.settings, self.files = [], {"lineage": {"tag_order": STRICTEST_FIRST}}, {}
        self.resources, self.routines = {}, {}
        """What BigQuery says of a table besides its schema, and of each routine."""
        self._number = 0
        self.add_source(PEOPLE)

    def name(self, prefix):
        self._number += 1
        return f"{prefix}_{self._number:02}"

    def pick(self, fits=None):
        found = [(table, name) for table, names in self.readable.items() for name in names]
        found = [each for each in found if not fits or fits(*each)]
        if self.is_aimed:
            found = [each for each in found if self.worlds.tags(*each)]
        table, name = self.dice.choice(found)
        return Column(table, name, literal(self.worlds.values(table, name)[0][0]))

    def pick_stored(self):
        return self.pick(lambda table, _: table in self.worlds.real.tables)

    def offer(self, table):
        """Let later steps read it."""
        self.readable[table] = [name for name in columns(self.worlds.real.read(table)) if name != "id"]

    def add_source(self, table, tag=HIDDEN):
        self.worlds.load(table, tag)
        hiding = {"hidden": True} if tag == HIDDEN else {"policy_tag": tag}
        self.rules.append(rule(table, "b", **hiding) | {"primary_key": ["id"]})
        self.declare(table)
        self.offer(table)

    def add_lookup(self, rows):
        """A table that is the same in every world."""
        table = self.name("acme.ref.lookup")
        for world in self.worlds.all:
            world.tables[table] = rows
        self.declare(table)
        return f"`{table}`"

    def declare(self, table, described=None):
        _, dataset, short = table.split(".")
        self.nodes[table] = source(short, described, schema=dataset)
        self.sections["declarations"].append(action(table))

    def list_model(self, table, query, before="", after="", kind="table"):
        """Only in the pipeline's files."""
        _, dataset, short = table.split(".")
        config = {"materialized": kind, "sql_header": before or None, "post-hook": [{"sql": after}] if after else []}
        self.nodes[table] = model(short, schema=dataset, compiled_code=query, config=config)
        scripts = {"preOps": [before] if before else [], "postOps": [after] if after else []}
        self.sections["tables"].append(action(table, type=kind, query=query, **scripts))

    def add_model(self, query, before="", after="", kind="table", table=None):
        table = table or self.name("acme.marts.model")
        self.list_model(table, query, before, after, kind)
        if kind == "view":
            for world in self.worlds.all:
                world.views[table] = query
        else:
            self.worlds.run(f"{before} CREATE TABLE `{table}` AS {query}")
        self.worlds.run(after.replace("{{ target.project }}", "acme"))
        self.offer(table)
        return table

    def add_operation(self, script):
        short = self.name("job")
        self.nodes[short] = model(short, role="operation", raw_code=script, compiled_code=script)
        self.sections["operations"].append(action(f"acme.marts.{short}", queries=[script]))
        self.worlds.run(script)

    def add_hook(self, script):
        """On a model that shows nothing."""
        if self.kind == "dbt":
            script = script.replace("`acme.bk.", "`{{ target.project }}.bk.")
        return self.add_model(f"SELECT id, a FROM `{PEOPLE}`", after=script)

    def add_script(self, script):
        self.dice.choice([self.add_operation, self.add_hook])(script)

    def store_function(self, body):
        """In BigQuery, and not in the pipeline's files."""
        name = self.name("acme.util.fn")
        self.worlds.run(f"CREATE FUNCTION {name}(arg STRING) AS {body}")
        self.routines[name] = {"body": body, "arguments": {"arg": "STRING"}}
        return name

    def store_procedure(self, body):
        name = self.name("acme.util.proc")
        self.worlds.run(f"CREATE PROCEDURE {name}() BEGIN {body}; END")
        self.routines[name] = {"body": body, "kind": "PROCEDURE"}
        return name

    def deploy(self, estate, write):
        real = self.worlds.real
        for table in self.worlds.stored():
            estate.make(table, columns=_types(real.tables[table][0]), **self.resources.get(table, {}))
        for view, query in real.views.items():
            estate.make(view, columns=_types(real.read(view)[0]), view={"query": query})
        for name, routine in self.routines.items():
            estate.bigquery.create_routine(name, **routine)
        for name, text in self.files.items():
            write(name, text)
        write("pipeline.json", self._manifest() if self.kind == "dbt" else graph(**self.sections))
        estate.configure(*self.rules, sources=[{"type": self.kind, "path": "pipeline.json"}], **self.settings)

    def _manifest(self):
        content = manifest(*self.nodes.values(), disabled=self.disabled)
        content["metadata"] |= self.metadata
        return content


def _types(row):
    return {name: _type(value) for name, value in row.items()}


def _type(value):
    if isinstance(value, dict):
        return f"STRUCT<{', '.join(f'{name} {kind}' for name, kind in _types(value).items())}>"
    return "STRING"
