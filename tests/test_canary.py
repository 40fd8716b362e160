"""Seeded pipelines really run, with marks in their hidden columns. A sync that passes leaves no mark readable."""

import os
import random

import pytest

from support.estate import action, rule
from support.pipelines import graph, manifest, model
from support.runner import Runner

SEEDS = int(os.environ.get("GOVERNANCE_CANARY_SEEDS", "30"))
SOURCE = "acme.raw.people"
STEPS = 7


class Pipeline:
    """Each table has the text columns id, a, b and c. A step adds to the pipeline's files and to what it runs."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.is_dbt = seed % 2 == 0
        self.readable, self.scripts = [SOURCE], []
        self.views, self.functions, self.procedures, self.seeds = {}, {}, {}, {SOURCE: "b"}
        self.nodes, self.disabled, self.sections = [], {}, {"tables": [], "operations": [], "dataPreparations": []}
        self.is_out_of_sight = False
        self.number = 0
        steps = [self.table, self.table, self.view, self.header, self.stored_function, self.script, self.script]
        steps += [self.stored_failures, self.left_over, self.disabled_model] if self.is_dbt else [self.preparation]
        for _ in range(STEPS):
            self.dice.choice(steps)()

    def name(self, prefix):
        self.number += 1
        return f"{prefix}_{self.number}"

    def expression(self, atoms, depth=2):
        if depth == 0 or self.dice.random() < 0.5:
            return self.dice.choice(atoms)
        x, y = (self.expression(atoms, depth - 1) for _ in range(2))
        forms = [
            f"CONCAT({x}, {y})",
            f"TO_HEX(MD5({self.dice.choice(atoms)}))",
            f"STRUCT({x} AS one, {y} AS two).{self.dice.choice(['one', 'two'])}",
            f"JSON_VALUE(TO_JSON_STRING(STRUCT({x} AS one, {y} AS two)), '$.one')",
            f"IF({x} IS NULL, 'none', 'some')",
            f"WITH(held AS {x}, CONCAT(held, '.'))",
            "REPLACE(" * 70 + x + ", '#', '')" * 70,
        ]
        return self.dice.choice(forms[:-1] if depth < 2 else forms)

    def query(self, extra=None, source=None):
        source = source or f"`{self.dice.choice(self.readable)}`"
        other = f"`{self.dice.choice(self.readable)}`"
        values = [self.expression(["a", "b", "c", "'plain'"]) for _ in range(3)]
        if extra:
            values[self.dice.randrange(3)] = extra
        items = ", ".join(f"{value} AS {name}" for value, name in zip(values, "abc", strict=True))
        x, y, z = self.dice.sample("abc", 3)
        joined = f"(SELECT id, {x} AS c FROM {other})"
        forms = [
            f"SELECT id, {items} FROM {source}",
            f"FROM {source} |> SELECT id, {items}",
            f"SELECT id, {x} AS a, {y} AS b, {z} AS c FROM {source} |> SELECT id, {items}",
            f"SELECT id, a, b FROM {source} |> LEFT JOIN {joined} USING (id) |> SELECT id, {items}",
            f"FROM {source} |> EXTEND {x} AS d |> SET {y} = d |> DROP d |> SELECT id, {items}",
        ]
        return self.dice.choice(forms)

    def add_model(self, query, before="", after="", kind="table"):
        short = self.name("model")
        name = f"acme.marts.{short}"
        if self.is_dbt:
            config = {
                "materialized": kind,
                "sql_header": before or None,
                "post-hook": [{"sql": after}] if after else [],
            }
            self.nodes.append(model(short, compiled_code=query, config=config))
        else:
            scripts = {"preOps": [before] if before else [], "postOps": [after] if after else []}
            self.sections["tables"].append(action(name, type=kind, query=query, **scripts))
        if kind == "view":
            self.views[name] = query
        else:
            self.scripts.append(f"{before} CREATE TABLE `{name}` AS {query}")
            self.scripts.append(after.replace("{{ target.project }}", "acme"))
        self.readable.append(name)
        return name

    def table(self):
        self.add_model(self.query())

    def view(self):
        self.add_model(self.query(), kind="view")

    def lookup(self, where=""):
        return f"(SELECT MIN({self.dice.choice('abc')}) FROM `{self.dice.choice(self.readable)}`{where})"

    def header(self):
        function, variable, table = self.name("fn"), self.name("var"), self.name("tmp")
        match self.dice.randrange(3):
            case 0:
                before = f"CREATE TEMP FUNCTION {function}(arg STRING) AS ({self.lookup(' WHERE id = arg')});"
                self.add_model(self.query(f"{function}(id)"), before)
            case 1:
                self.add_model(self.query(variable), f"DECLARE {variable} STRING DEFAULT {self.lookup()};")
            case 2:
                self.add_model(self.query(source=table), f"CREATE TEMP TABLE {table} AS {self.query()};")

    def stored_function(self):
        name = f"acme.util.{self.name('fn')}"
        self.functions[name] = self.lookup(" WHERE id = arg")
        self.add_model(self.query(f"{name}(id)"))

    def script(self):
        short, variable = self.name("copy"), self.name("var")
        copy, source = f"acme.bk.{short}", self.dice.choice([each for each in self.readable if each not in self.views])
        procedure = f"acme.util.{self.name('proc')}"
        self.procedures[procedure] = f"CREATE TABLE `{copy}` AS {self.query()}"
        built = f"FORMAT('CREATE TABLE %s.bk.{short} AS SELECT * FROM `{source}`', @@project_id)"
        named_by_data = f"'CREATE TABLE acme.bk.{short}' || (SELECT MIN(id) FROM `{SOURCE}`) || ' CLONE {source}'"
        forms = [
            f"CALL {procedure}()",
            f"DECLARE {variable} STRING DEFAULT {built}; EXECUTE IMMEDIATE {variable}",
            f"CREATE SNAPSHOT TABLE `{copy}` CLONE `{source}`",
            f"SET @@dataset_id = 'bk'; CREATE TABLE {short} AS {self.query()}",
            f"EXPORT DATA OPTIONS (uri = 'gs://out/*.csv') AS SELECT {self.dice.choice('abc')} FROM `{source}`",
            f"EXECUTE IMMEDIATE {named_by_data}",
        ]
        script = self.dice.choices(forms, [4, 4, 4, 4, 3, 1])[0]
        self.is_out_of_sight |= script == forms[-1]
        if self.dice.random() < 0.5:
            project = "{{ target.project }}" if self.is_dbt else "acme"
            self.add_model(self.query(), after=script.replace(f"`{copy}`", f"`{project}.bk.{short}`"))
        else:
            self.scripts.append(script)
            self.nodes.append(model(self.name("hook"), role="operation", raw_code=script, compiled_code=script))
            self.sections["operations"].append(action(f"acme.marts.{self.name('job')}", queries=[script]))

    def stored_failures(self):
        short = self.name("unique")
        query = f"SELECT {self.dice.choice('abc')} AS unique_field FROM `{self.dice.choice(self.readable)}`"
        keys = {"schema": "audit", "relation_name": f"`acme`.`audit`.`{short}`", "config": {"store_failures": True}}
        self.nodes.append(model(short, role="test", compiled_code=query, **keys))
        self.scripts.append(f"CREATE TABLE `acme.audit.{short}` AS {query}")

    def left_over(self):
        query = self.query()
        name = self.add_model(query, kind="incremental")
        self.scripts.append(f"CREATE TABLE `{name}__dbt_tmp{self.dice.choice(['', '093015123456'])}` AS {query}")

    def disabled_model(self):
        short, column = self.name("retired"), self.dice.choice("abc")
        node = model(short, {column: {"meta": {"hidden": True}}}, config={"materialized": "table", "enabled": False})
        self.disabled[node["unique_id"]] = [node]
        self.seeds[f"acme.marts.{short}"] = column

    def preparation(self):
        name, errors, query = f"acme.marts.{self.name('prepared')}", f"acme.errors.{self.name('failed')}", self.query()
        self.sections["dataPreparations"].append(action(name, query=query, errorTable=action(errors)["target"]))
        self.scripts += [f"CREATE TABLE `{each}` AS {query}" for each in (name, errors)]
        self.readable.append(name)

    def run(self, mark):
        runner = Runner()
        runner.views, runner.functions, runner.procedures = self.views, dict(self.functions), self.procedures
        for name, hidden in self.seeds.items():
            runner.tables[name] = [
                {"id": row} | {column: f"{mark}{row}" if column == hidden else column + row for column in "abc"}
                for row in "12"
            ]
        for script in self.scripts:
            runner.run(script)
        runner.tables = {name: rows for name, rows in runner.tables.items() if "." in name}
        return runner

    def deploy(self, estate, write, runner):
        for name, rows in runner.tables.items():
            estate.bigquery.create_table(name, dict.fromkeys(rows[0], "STRING"))
        for name, query in self.views.items():
            estate.bigquery.create_table(name, dict.fromkeys(["id", *"abc"], "STRING"), view={"query": query})
        for name, body in self.functions.items():
            estate.bigquery.create_routine(name, body, arguments={"arg": "STRING"})
        for name, body in self.procedures.items():
            estate.bigquery.create_routine(name, body, kind="PROCEDURE")
        kind = "dbt" if self.is_dbt else "dataform"
        write("pipeline.json", manifest(*self.nodes, disabled=self.disabled) if self.is_dbt else graph(**self.sections))
        estate.configure(rule(SOURCE, "b", hidden=True), sources=[{"type": kind, "path": "pipeline.json"}])


def values(runner):
    return {
        (name, column): sorted(row[column] for row in rows)
        for name, rows in runner.tables.items()
        for column in rows[0]
    }


@pytest.mark.parametrize("seed", range(SEEDS))
def test_each_mark_is_under_a_tag_or_the_run_fails_and_nothing_else_is_tagged(estate, write, seed):
    pipeline = Pipeline(seed)
    # With other marks, a column changes if it holds one, or a hash of one.
    one, other = pipeline.run("canary"), pipeline.run("yellow")
    others = values(other)
    marked = {column for column, held in values(one).items() if held != others[column]}
    pipeline.deploy(estate, write, one)

    outcome = estate.run("sync")
    tagged = {(name, column) for name in one.tables for column in estate.bigquery.tags(name)}
    assert tagged <= marked
    assert ("lineage-export" in outcome.errors) == (one.exported != other.exported)
    if marked - tagged:
        assert (outcome.status, pipeline.is_out_of_sight) == (1, True)
    if not pipeline.is_out_of_sight:
        assert outcome.errors <= {"lineage-export"}
