"""Seeded histories of jobs, really run in an estate whose hidden column holds a mark.

No query filters or cuts a value and no table stays empty, so a column has the mark wherever its lineage leads to it.
"""

import random
import re
from functools import partial
from typing import NamedTuple

from google.api_core.exceptions import GoogleAPICallError
from google.cloud import bigquery

from governance.reach import reachable
from support.analysts import ANALYST, make_reader
from support.estate import PEOPLE, action, rule
from support.pipelines import graph, manifest, model

MARK = "canary"
PROJECTS = ["acme", "labs"]
PROTECTED, UNPROTECTED = ["acme.scratch", "labs.scratch"], "acme.open"
MEMBERS, REPORT, UPLOAD = "acme.marts.members", "acme.marts.report", "acme.scratch.t1"
EXEMPT = "initial"
MODELS = {
    MEMBERS: (PEOPLE, f"SELECT id, email AS a, town AS b, SUBSTR(email, 1, 1) AS {EXEMPT} FROM `{PEOPLE}`"),
    REPORT: (UPLOAD, f"SELECT id, a AS b, b AS c FROM `{UPLOAD}`"),
}
SHARDS = ["acme.scratch.day_1", "acme.scratch.day_2"]
WILDCARD = "acme.scratch.day_*"
NAMES = "abcd"
STEPS = 30
DROP_KEYWORDS = {"TABLE": "TABLE", "VIEW": "VIEW", "SNAPSHOT": "SNAPSHOT TABLE"}


class Run(NamedTuple):
    """One job, or one change through the API, whether or not it failed."""

    text: str
    reads: set[str]
    writes: set[str]
    overwrites_marks: bool
    columns: set[tuple[str, str]]
    """Of the tables that it read, as they were then."""

    @property
    def is_unseen(self):
        """Deleting a table through the API leaves no job in the history."""
        return self.text.startswith("(delete")

    @property
    def may_make_table_unseen(self):
        """Its text does not show all the columns that its table then has."""
        return bool(re.search(r"^\((load|delete)|WRITE_APPEND|WRITE_TRUNCATE_DATA", self.text))

    @property
    def goes_by_position(self):
        return bool(re.search(r"INSERT INTO \S+ (SELECT|\([^)]*\) SELECT \*)", self.text))


class History:
    def __init__(self, estate, write, seed):
        self.dice = random.Random(seed)
        self.estate, self.store = estate, estate.bigquery
        self.is_all_protected = seed % 4 != 3
        self.datasets = PROTECTED if self.is_all_protected else [*PROTECTED, UNPROTECTED]
        make_reader(estate, ANALYST)
        self.clients = {project: estate.sandbox.client(ANALYST, project) for project in PROJECTS}
        self.log = []
        self.runs = []
        self._behind = {WILDCARD: SHARDS}
        """What each view or wildcard has ever read."""
        self._reads, self._repeatable = [], []
        self._project, self._default_dataset = "acme", None
        self._deploy(write, is_dbt=seed % 2 == 0, has_report=seed % 3 == 0)

    def _deploy(self, write, is_dbt, has_report):
        for name in ("acme.marts", *self.datasets):
            self.store.create_dataset(name)
        rows = [{"id": number, "email": f"{MARK}{number}", "town": "Leeds"} for number in (1, 2)]
        self.estate.people(rows=rows)
        self._make_upload()
        self.models = [MEMBERS, REPORT] if has_report else [MEMBERS]
        queries = {name: MODELS[name][1] for name in self.models}
        if is_dbt:
            keys = {"config": {"materialized": "table"}}
            nodes = [model(name.split(".")[2], compiled_code=sql, **keys) for name, sql in queries.items()]
            write("pipeline.json", manifest(*nodes))
        else:
            tables = [action(name, type="table", query=sql) for name, sql in queries.items()]
            write("pipeline.json", graph(tables=tables))
        self.estate.configure(
            rule(PEOPLE, hidden=True),
            rule(MEMBERS, EXEMPT, not_pii="One letter names nobody."),
            sources=[{"type": "dbt" if is_dbt else "dataform", "path": "pipeline.json"}],
            copies={"projects": PROJECTS, "protect": PROTECTED},
        )
        for name in self.models:
            self.rebuild(name)

    def _make_upload(self):
        self.log.append(f"(make) {UPLOAD}")
        self.store.create_table(UPLOAD, {"id": "INT64", "a": "STRING", "b": "STRING"}, [{"id": 1, "a": "x", "b": "y"}])

    def chance(self, probability):
        return self.dice.random() < probability

    # What is there

    def tables(self, *kinds):
        """By default, those that hold rows."""
        kinds = kinds or ("TABLE", "SNAPSHOT")
        datasets = ("acme.crm", "acme.marts", *self.datasets)
        resources = (table.resource for dataset in datasets for table in self.store.tables(dataset))
        return sorted(each["id"].replace(":", ".") for each in resources if each["type"] in kinds)

    def fields(self, name):
        """Less the id, which every table has first."""
        if name == WILDCARD:
            shards = (shard for shard in SHARDS if shard in self.tables())
            name = max(shards, key=lambda shard: self.store.resource(shard)["creationTime"])
        return self.store.resource(name)["schema"]["fields"][1:]

    def columns(self):
        return {(name, field["name"]) for name in self.tables() for field in self.fields(name)}

    def marked(self):
        rows = ((name, row) for name in self.tables() for row in self.store.stored(name).rows)
        return {(name, path) for name, row in rows for path in _marked_paths(row)}

    def tagged(self):
        return {(name, path) for name in self.tables() for path in self.store.tags(name)}

    # Names and queries

    def own_table(self, kinds=("TABLE",)):
        """One of the analyst's, and not of the pipeline's."""
        found = [name for name in self.tables(*kinds) if name not in (PEOPLE, *self.models)]
        return self.dice.choice(found or [UPLOAD])

    def table_to_change(self):
        name = self.dice.choice([PEOPLE, *self.models]) if self.chance(0.15) else self.own_table()
        return name if name in self.tables() else MEMBERS

    def any_name(self):
        if self.chance(0.2):
            return self.dice.choice(SHARDS)
        return f"{self.dice.choice(self.datasets)}.t{self.dice.randint(1, 3)}"

    def free_name(self):
        names = [self.any_name() for _ in range(5)]
        return next((name for name in names if name not in self.tables()), names[0])

    def stored_source(self):
        self._reads.append(self.dice.choice(self.tables()))
        return self._reads[-1]

    def source(self):
        names = [*self.tables(), *self.tables("VIEW") * 2]
        names += [WILDCARD] if set(SHARDS) & set(names) else []
        self._reads.append(self.dice.choice(names))
        return self._reads[-1]

    def sql_name(self, name):
        """As briefly as the job's project and default dataset allow."""
        project, dataset, table = name.split(".")
        default_project = (self._default_dataset or self._project).split(".")[0]
        if self._default_dataset == f"{project}.{dataset}":
            return f"`{table}`"
        return f"`{dataset}.{table}`" if project == default_project == self._project else f"`{name}`"

    def string_expression(self, fields, extra=()):
        atoms = [*(atom for field in fields for atom in _atoms(field)), *extra, "'plain'"]
        one, other = self.dice.choice(atoms), self.dice.choice(atoms)
        forms = [one, one, one, f"LOWER({one})", f"CONCAT(IFNULL({one}, ''), IFNULL({other}, ''))"]
        return self.dice.choice(forms)

    def value(self, shape, fields, extra=()):
        if shape["name"] == EXEMPT:
            return "'x'"
        text = partial(self.string_expression, fields, extra)
        if shape.get("fields"):
            return f"STRUCT({text()} AS one, {text()} AS two)"
        return f"[IFNULL({text()}, '')]" if shape.get("mode") == "REPEATED" else text()

    def new_shapes(self):
        shapes = [{"name": name} for name in self.dice.sample(NAMES[:3], self.dice.randint(2, 3))]
        record = {"name": "r", "fields": [{"name": "one"}, {"name": "two"}]}
        return shapes + self.dice.choice([[], [], [], [record], [{"name": "list", "mode": "REPEATED"}]])

    def select(self, shapes, fields, source, extra=()):
        """In two steps, since DuckDB would take a column that has gone for the alias of an earlier item."""
        items = (f"{self.value(shape, fields, extra)} AS new_{shape['name']}" for shape in shapes)
        names = (f"new_{shape['name']} AS {shape['name']}" for shape in shapes)
        return f"SELECT id, {', '.join(names)} FROM (SELECT id, {', '.join(items)} FROM {source})"

    def gathered(self):
        """One row for each id, with all the values of some column."""
        name = self.source()
        value = self.string_expression(self.fields(name))
        return f"SELECT id, STRING_AGG(DISTINCT {value}) AS v FROM {self.sql_name(name)} GROUP BY id"

    def query(self, shapes=None, extra=()):
        name = self.source()
        fields, source = self.fields(name), self.sql_name(name)
        fits = shapes is None or list(map(_kind, shapes)) == list(map(_kind, fields))
        if fits and not extra and self.chance(0.6 if shapes else 0.3):
            return f"SELECT * FROM {source}"
        shapes = shapes or self.new_shapes()
        match self.dice.randrange(6):
            case 0:
                return self.select(shapes, fields, f"{source} FULL JOIN ({self.gathered()}) USING (id)", ["v", *extra])
            case 1:
                other = self.source()
                second = self.select(shapes, self.fields(other), self.sql_name(other))
                return f"{self.select(shapes, fields, source, extra)} UNION ALL {second}"
        return self.select(shapes, fields, source, extra)

    # Running

    def attempt(self, text, call, *targets):
        """A job may fail, and is then a part of the history too."""
        step = partial(self._run_and_record, text, call, self._reads, targets)
        self._repeatable.append(step)
        step()

    def _run_and_record(self, text, call, reads, targets):
        before, columns = self.marked(), self.columns()
        try:
            call()
        except GoogleAPICallError:
            self.log.append(f"(failed) {text}")
        else:
            self.log.append(text)
        for view in set(targets) & set(self.tables("VIEW")):
            self._behind[view] = [*self._behind.get(view, ()), *reads]
        tables_read = set(reachable(reads, lambda name: self._behind.get(name, ())))
        is_row_by_row = text.startswith(("UPDATE", "MERGE")) or "WHERE id = 2" in text
        overwrites_marks = is_row_by_row and bool(before - self.marked())
        columns = {(name, column) for name, column in columns if name in tables_read}
        self.runs.append(Run(text, tables_read, set(targets), overwrites_marks, columns))
        self._refill()

    def _refill(self):
        """The report needs its input, and an empty table could show no mark."""
        if REPORT in self.models and UPLOAD not in self.tables():
            self._make_upload()
        for name in self.tables("TABLE"):
            if not self.store.stored(name).rows:
                self.clients["acme"].query_and_wait(f"INSERT INTO `{name}` (id) VALUES (1)")

    def sql(self, text, *targets, **settings):
        settings |= {"default_dataset": self._default_dataset} if self._default_dataset else {}
        client = self.clients[self._project]

        def call():
            client.query(text, bigquery.QueryJobConfig(**settings), job_retry=None).result()

        self.attempt(f"{text} -- {self._project} {settings or ''}", call, *targets)

    def step(self):
        self._reads = []
        self._project = self.dice.choice(["acme", "acme", "labs"])
        self._default_dataset = self.dice.choice([None, None, None, *PROTECTED])
        weights = {
            self.create: 6,
            self.to_destination: 3,
            self.insert: 4,
            self.update: 2,
            self.merge: 2,
            self.empty: 2,
            self.drop: 2,
            self.through_api: 1,
            self.rename: 2,
            self.alter: 3,
            self.clone: 2,
            self.copy: 3,
            self.save_results: 1,
            self.load: 1,
            self.view: 3,
            self.script: 3,
            self.rebuild: 1,
            self.repeat: 7,
        }
        self.dice.choices(list(weights), list(weights.values()))[0]()

    # Kinds of job

    def rebuild(self, name=None):
        name = name or self.dice.choice(self.models)
        source, query = MODELS[name]
        self._reads = [source]
        build = partial(self.clients["acme"].query_and_wait, f"CREATE OR REPLACE TABLE `{name}` AS {query}")
        self.attempt(f"(build) {name}", build, name)

    def repeat(self):
        """A few jobs run again and again, as scheduled ones do."""
        step = self.dice.choice(self._repeatable[-6:])
        self._repeatable += [step, step]
        for _ in range(self.dice.choice([1, 1, 2])):
            step()

    def create(self):
        verb = self.dice.choice(["TABLE", "TABLE IF NOT EXISTS", *["OR REPLACE TABLE"] * 4])
        name = self.free_name() if verb == "TABLE" else self.any_name()
        self.sql(f"CREATE {verb} {self.sql_name(name)} AS {self.query()}", name)

    def to_destination(self):
        disposition = self.dice.choice(["WRITE_EMPTY", "WRITE_APPEND", "WRITE_TRUNCATE", "WRITE_TRUNCATE_DATA"])
        name = self.free_name() if disposition == "WRITE_EMPTY" else self.any_name()
        keeps_schema = name in self.tables() and disposition != "WRITE_TRUNCATE"
        shapes = self.some_fields(name) if keeps_schema else None
        self.sql(self.query(shapes), name, destination=name, write_disposition=disposition)

    def some_fields(self, name):
        fields = self.fields(name)
        return self.dice.sample(fields, self.dice.randint(1, len(fields)))

    def insertion(self, name, extra=()):
        if self.chance(0.5):
            return f"INSERT INTO {self.sql_name(name)} {self.query(self.fields(name), extra)}"
        shapes = self.some_fields(name)
        listed = ", ".join(shape["name"] for shape in shapes)
        return f"INSERT INTO {self.sql_name(name)} (id, {listed}) {self.query(shapes, extra)}"

    def insert(self):
        name = self.table_to_change()
        self.sql(self.insertion(name), name)

    def update(self):
        name = self.table_to_change()
        changes = (
            f"{shape['name']} = {self.value(shape, self.fields(name), ['v'])}" for shape in self.some_fields(name)
        )
        everything = f"SELECT STRING_AGG(v) AS v FROM ({self.gathered()})"
        self.sql(
            f"UPDATE {self.sql_name(name)} AS t SET {', '.join(changes)} FROM ({everything}) AS s WHERE TRUE", name
        )

    def merge(self):
        name = self.table_to_change()
        shape = self.dice.choice(self.fields(name))
        column, value = shape["name"], self.value(shape, [], ["v", "v"])
        self.sql(
            f"MERGE {self.sql_name(name)} AS t USING ({self.gathered()}) AS s ON t.id = s.id "
            f"WHEN MATCHED THEN UPDATE SET {column} = {value} "
            f"WHEN NOT MATCHED THEN INSERT (id, {column}) VALUES (s.id, {value})",
            name,
        )

    def empty(self):
        name = self.own_table()
        forms = ["TRUNCATE TABLE {}", "DELETE FROM {} WHERE TRUE", "DELETE {} WHERE id = 2"]
        self.sql(self.dice.choice(forms).format(self.sql_name(name)), name)

    def drop(self):
        name = self.own_table(list(DROP_KEYWORDS))
        kind = next((kind for kind in DROP_KEYWORDS if name in self.tables(kind)), "TABLE")
        self.sql(f"DROP {DROP_KEYWORDS[kind]} IF EXISTS {self.sql_name(name)}", name)

    def through_api(self):
        name, is_made_again = self.own_table(), self.chance(0.6)
        client = self.clients["acme"]

        def call():
            fields = [each.to_api_repr() for each in client.get_table(name).schema]
            client.delete_table(name)
            if is_made_again:
                client.create_table(bigquery.Table(name, list(map(_without_tags, fields))))

        what = "delete and make again" if is_made_again else "delete"
        self.attempt(f"({what}) {name}", call, name)

    def rename(self):
        name = self.own_table()
        dataset, short = name.rpartition(".")[0], f"t{self.dice.randint(1, 4)}"
        self._reads.append(name)
        self.sql(f"ALTER TABLE {self.sql_name(name)} RENAME TO {short}", name, f"{dataset}.{short}")

    def alter(self):
        name = self.own_table()
        if name not in self.tables():
            return
        used = [field["name"] for field in self.fields(name)]
        old = self.dice.choice(used)
        new = self.dice.choice([each for each in (*NAMES, "e", "f") if each not in used][:2] or ["g"])
        forms = [f"ADD COLUMN {new} STRING", f"RENAME COLUMN {old} TO {new}"]
        forms += [f"DROP COLUMN {old}"] if len(used) > 1 else []
        forms += [f"ADD COLUMN IF NOT EXISTS {old} STRING"]
        self.sql(f"ALTER TABLE {self.sql_name(name)} {self.dice.choice(forms)}", name)

    def clone(self):
        forms = ["TABLE {} CLONE {}", "OR REPLACE TABLE {} COPY {}", "SNAPSHOT TABLE {} CLONE {}", "TABLE {} LIKE {}"]
        name, form = self.free_name(), self.dice.choice(forms)
        self.sql("CREATE " + form.format(self.sql_name(name), self.sql_name(self.stored_source())), name)

    def copy(self):
        source, disposition = self.stored_source(), self.dice.choice(["WRITE_EMPTY", "WRITE_APPEND", "WRITE_TRUNCATE"])
        name = self.free_name() if disposition == "WRITE_EMPTY" else self.any_name()
        client, settings = self.clients[self._project], bigquery.CopyJobConfig(write_disposition=disposition)
        text = f"(copy) {source} to {name} {disposition}"
        self.attempt(text, lambda: client.copy_table(source, name, job_config=settings).result(), name)

    def save_results(self):
        self._default_dataset = None
        client, name, query = self.clients[self._project], self.free_name(), self.query()

        def call():
            job = client.query(query, job_retry=None)
            job.result()
            client.copy_table(job.destination, name).result()

        self.attempt(f"(save) {query} as {name} -- {self._project}", call, name)

    def load(self):
        name, disposition = self.any_name(), self.dice.choice(["WRITE_APPEND", "WRITE_TRUNCATE"])
        schema = [bigquery.SchemaField("id", "INT64"), bigquery.SchemaField("a", "STRING")]
        settings = bigquery.LoadJobConfig(write_disposition=disposition, schema=schema)
        load = partial(self.clients["acme"].load_table_from_json, [{"id": 1, "a": "x"}], name, job_config=settings)
        self.attempt(f"(load) {name} {disposition}", lambda: load().result(), name)

    def view(self):
        """A view may read those with lower numbers, so that none reads itself."""
        self._project, self._default_dataset = "acme", None
        name = f"acme.scratch.v{self.dice.randint(1, 3)}"
        query = self.query()
        if not any(name <= each for each in self._reads if each in self.tables("VIEW")):
            self.sql(f"CREATE OR REPLACE VIEW {self.sql_name(name)} AS {query}", name)

    def script(self):
        self.dice.choice([self.temporary_table, self.variable, self.two_tables])()

    def temporary_table(self):
        name, source, shapes = self.any_name(), self.source(), self.new_shapes()
        statements = [f"CREATE TEMP TABLE held AS {self.select(shapes, self.fields(source), self.sql_name(source))}"]
        if self.chance(0.4):
            statements.append(f"INSERT INTO held {self.query(shapes)}")
        if self.chance(0.4) and source in self.tables("TABLE") and source not in (PEOPLE, *self.models):
            statements.append(f"DROP TABLE {self.sql_name(source)}")
        query = self.dice.choice(["SELECT * FROM held", self.select(self.new_shapes(), shapes, "held")])
        self.sql("; ".join([*statements, f"CREATE OR REPLACE TABLE {self.sql_name(name)} AS {query}"]), name)

    def variable(self):
        name, value = self.table_to_change(), f"(SELECT STRING_AGG(v) FROM ({self.gathered()}))"
        start = self.dice.choice(["DECLARE kept STRING DEFAULT", "DECLARE kept STRING; SET kept ="])
        self.sql(f"{start} {value}; {self.insertion(name, ['kept', 'kept'])}", name)

    def two_tables(self):
        name, other = self.any_name(), self.any_name()
        first = f"CREATE OR REPLACE TABLE {self.sql_name(name)} AS {self.query()}"
        self.sql(f"{first}; CREATE OR REPLACE TABLE `{other}` AS SELECT * FROM `{name}`", name, other)


def _kind(field):
    return bool(field.get("fields")), field.get("mode") == "REPEATED", field["name"] == EXEMPT


def _without_tags(field):
    members = [_without_tags(each) for each in field.get("fields", ())]
    return {"name": field["name"], "type": field["type"], "mode": field.get("mode", "NULLABLE"), "fields": members}


def _atoms(field):
    """Each way to read the field as a string."""
    name = field["name"]
    if field.get("fields"):
        return [f"{name}.{member['name']}" for member in field["fields"]]
    return [f"ARRAY_TO_STRING({name}, '')" if field.get("mode") == "REPEATED" else name]


def _marked_paths(record, prefix=""):
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _marked_paths(value, f"{prefix}{name}.")
        elif MARK in str(value):
            yield prefix + name
