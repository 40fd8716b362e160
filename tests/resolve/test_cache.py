"""The cache and the workers give exactly the resolution that plain tracing gives."""

import gc
import json
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from sqlglot import exp

from governance.collector import collector_paused
from governance.config import Config
from governance.model import DeclaredTable
from governance.resolve.cache import Cache
from governance.resolve.cache_file import NAME, CacheFile
from governance.resolve.declarations import Declarations
from governance.resolve.project import Project
from governance.resolve.reader import Offline
from governance.resolve.resolver import Resolver
from governance.resolve.tracer import Tracer
from governance.sql import recordings, script
from governance.sql.shapes import Shape, function_row
from governance.sql.workers import Workers
from support.lineage import Warehouse, ref, table, view
from support.pipelines import TAG, Read, manifest, model

SECRET = b"s" * 32
LONG = "-- " + "padding " * 130 + "\n"
QUERIES = (
    "SELECT * FROM {0}",
    "SELECT * EXCEPT (a), b AS a FROM {0}",
    "SELECT a, d.f(b) AS b, c FROM {0}",
    "SELECT x.a, y.b, MD5(x.c) AS c FROM {0} AS x JOIN {1} AS y USING (a)",
    "SELECT * FROM {0} UNION ALL SELECT * FROM {1}",
    "SELECT a, c.email AS b, STRUCT(a, b) AS r FROM {0}",
    "SELECT b AS a, IF(c IS NULL, 1, 2) AS b, TO_JSON(t) AS c FROM {0} AS t",
    "SELECT a, r.b, r FROM {0}",
    "SELECT a, b, (SELECT value FROM UNNEST(data) WHERE key = 'email') AS c FROM {0}",
    "SELECT ARRAY_LENGTH(GENERATE_ARRAY(1, b)) AS a, SPLIT(c) AS b FROM {0}",
    "CREATE TEMP TABLE kept AS SELECT * FROM {0}; EXPORT DATA OPTIONS () AS SELECT b FROM kept; SELECT * FROM kept",
    "SELECT a FROM {0} WHERE (",
)
BODIES = ("x", "1", "(SELECT MAX(b) FROM p.d.raw_1)")


class Plain(Tracer):
    """Records nothing, and replays nothing."""

    def trace(self, request, lookups):
        def function(name):
            shape = lookups.table_function(name)
            return shape and function_row(shape.row)

        more = {"home": request.home, "table_function": function, "routine": lookups.routine}
        more["row_keys"] = lookups.row_keys
        return script.trace(request.sql, request.target, lambda name: lookups.table(name).row, **more)


class Pipeline(Warehouse):
    """A project and its warehouse, which change at random."""

    def __init__(self, seed):
        super().__init__()
        self.random = random.Random(seed)
        self.declared, self.body, self.settings = {}, "x", {}
        for number in range(2):
            self.change_source(number)
        for number in range(8):
            self.change_model(number)
        self.change_view()

    def routines(self, refs):
        return dict.fromkeys(refs, self.body and f"CREATE FUNCTION d.f(x STRING) AS ({self.body})")

    def query(self, before):
        names = ["raw_0", "raw_1", "a_view", *(f"model_{number}" for number in range(before))]
        tables = [self.random.choice(("`p.d.{}`", "d.{}")).format(self.random.choice(names)) for _ in range(2)]
        return self.random.choice(("", LONG)) + self.random.choice(QUERIES).format(*tables)

    def change_source(self, number=None):
        name = f"raw_{self.random.randrange(2) if number is None else number}"
        columns = ["a", "b!", self.random.choice(("c", "c!", "c.email! c.id")), "data.key data.value!"]
        columns += self.random.sample(("e!", "r.a r.b!", "f"), self.random.randrange(3))
        self.random.shuffle(columns)
        self.declared[name] = table(name, " ".join(columns))
        self.all |= Warehouse([self.declared[name]]).all

    def change_type(self):
        live = self.all[ref(f"raw_{self.random.randrange(2)}")]
        column = live.columns["c"]
        if not column.is_record:
            retyped = replace(column, type="STRING" if column.type == "JSON" else "JSON")
            self.all[live.ref] = replace(live, columns={**live.columns, "c": retyped})

    def change_model(self, number=None):
        number = self.random.randrange(8) if number is None else number
        # It may read itself, or the next model, and so make a cycle.
        self.declared[f"model_{number}"] = table(f"model_{number}", "", self.query(number + self.random.randrange(3)))

    def build_model(self):
        self.all |= Warehouse([table(f"model_{self.random.randrange(8)}", "a b c")]).all

    def change_view(self):
        self.all |= Warehouse(
            [view("a_view", "a b c", self.random.choice(QUERIES[:4]).format("d.raw_0", "d.raw_1"))]
        ).all

    def change_routine(self):
        self.body = self.random.choice((*BODIES, None))

    def change_config(self):
        self.settings = self.random.choice(({}, {"exempt_hashes": "Salted."}, {"checked_functions": ["f"]}))

    def change(self):
        changes = (self.change_source, self.change_type, self.change_model, self.build_model, self.change_view)
        self.random.choice((*changes, self.change_routine, self.change_config))()

    @property
    def sql(self):
        return [sql for each in self.declared.values() for sql in each.sql]

    def resolved(self, tracer, *, offline=False, preview=None):
        config = Config.model_validate({"lineage": self.settings, "policy_tags": {"hidden": TAG}})
        project = Project(config, {each.ref: each for each in self.declared.values()}, tracer=tracer)
        return Resolver(project, Offline() if offline else self, preview=preview).managed_tables()


def tracer_on(path, sql=(), secret=SECRET):
    return Tracer(Cache(lambda: CacheFile(path, secret)), Workers(1), sql)


def execute(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, values).fetchall()


def small_project(tracer, query):
    tables = [table("raw", "a b! c data.key data.value!"), table("model", "", query)]
    return Resolver(Project(Config(), {each.ref: each for each in tables}, tracer=tracer), Offline()).managed_tables()


def hidden(resolution):
    return {key for key, column in resolution.tables[ref("model")].columns.items() if column.decision.is_hidden}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache" / NAME


@pytest.fixture
def traced(monkeypatch):
    """The name of each table whose SQL this process has parsed."""
    names, trace = [], script.trace

    def counting(sql, target, *rest, **more):
        names.append(target.name)
        return trace(sql, target, *rest, **more)

    monkeypatch.setattr(script, "trace", counting)
    return names


@pytest.fixture(scope="module")
def workers():
    started = Workers(2, worth_starting=1)
    with started:
        yield started


@pytest.mark.parametrize("seed", range(8))
def test_whatever_changes_between_runs(seed, path, workers):
    pipeline, in_memory = Pipeline(seed), Tracer(workers=workers)
    for run in range(12):
        offline = run % 4 == 3
        expected = pipeline.resolved(Plain(workers=Workers(1)), offline=offline)
        for tracer in (tracer_on(path, pipeline.sql), in_memory, Tracer(workers=workers)):
            found = pipeline.resolved(tracer, offline=offline)
            assert found == expected
            assert list(found.tables) == list(expected.tables)
        pipeline.change()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("batch", [1, 3])
def test_tables_that_are_decided_early_are_decided_alike(seed, batch, workers, monkeypatch):
    monkeypatch.setattr("governance.resolve.resolver.BATCH", batch)
    pipeline, previewed = Pipeline(seed), 0
    for run in range(12):
        shown, offline = [], run % 2 == 0
        expected = pipeline.resolved(Plain(workers=Workers(1)), offline=offline)
        assert pipeline.resolved(Tracer(workers=workers), offline=offline, preview=shown.extend) == expected
        tables = {**expected.upstreams, **expected.tables}
        assert all(each == tables[each.ref] for each in shown)
        previewed += len(shown)
        pipeline.change()
    assert previewed or batch > 1


def test_entries_that_are_read_ahead_or_forgotten_are_the_same(path, monkeypatch):
    monkeypatch.setattr("governance.resolve.cache._RECENT_READS", 2)
    keys = list("abcdefg")
    CacheFile(path, SECRET).add([(key, key.upper()) for key in keys])
    cache = Cache(lambda: CacheFile(path, SECRET))
    cache.add("a", "new", may_store=False)
    cache.read_ahead(["absent", *keys])
    assert [cache.get(key) for key in ("absent", *keys)] == [[], ["new", "A"], *([key] for key in "BCDEFG")]


def test_reading_leaves_the_file_free_for_another_run(path):
    reader = CacheFile(path, SECRET)
    assert reader.newest(["a"], 1) == {"a": []}
    CacheFile(path, SECRET).add([("a", "A")])
    assert reader.newest(["a"], 1) == {"a": ["A"]}


def test_syntax_trees_are_freed_while_the_collector_is_paused(monkeypatch):
    monkeypatch.setattr("governance.resolve.tracer._WORTH_COLLECTING", 0)
    with collector_paused():
        small_project(Tracer(), "SELECT b AS freed_column FROM d.raw")
        assert not [each for each in gc.get_objects() if type(each) is exp.Alias and each.alias == "freed_column"]


@pytest.mark.parametrize(
    "change", [{"paths": ("b", "a")}, {"is_complete": False}, {"json": ("a",)}, {"open_columns": ("a",)}]
)
def test_a_recording_holds_only_for_the_same_shape(change):
    shape = Shape(ref("raw"), ("a", "b"), is_complete=True)
    lookups = recordings.Lookups({shape.ref: shape}.get, {}.get, {}.get, lambda _: ())
    trace, recording = recordings.recorded(recordings.Request(("SELECT * FROM d.raw",), ref("t"), ref("t")), lookups)
    assert recordings.replayed(json.loads(recording.text), lookups) == trace
    assert (
        recordings.replayed(json.loads(recording.text), lookups._replace(table=lambda _: replace(shape, **change)))
        is None
    )


@pytest.mark.parametrize("seed", range(16))
def test_a_damaged_file_costs_only_speed(seed, path):
    pipeline, chance = Pipeline(seed % 2), random.Random(seed)
    expected = pipeline.resolved(tracer_on(path, pipeline.sql))
    content = bytearray(path.read_bytes())
    for _ in range(chance.choice((1, 20, 2_000))):
        content[chance.randrange(len(content))] = chance.randrange(256)
    path.write_bytes(content[: chance.randrange(len(content))] if seed % 3 == 0 else content)
    for _ in range(2):
        assert pipeline.resolved(tracer_on(path, pipeline.sql)) == expected


@pytest.mark.parametrize(
    "statements",
    [
        "CREATE TABLE entries (other)",
        "CREATE VIEW entries AS WITH r(key) AS (SELECT 1 UNION ALL SELECT key FROM r) SELECT key FROM r",
        "CREATE TABLE entries (key, signature, entry); CREATE TRIGGER t AFTER INSERT ON entries BEGIN "
        "SELECT count(*) FROM (WITH r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT n FROM r); END",
    ],
)
def test_a_foreign_file_is_replaced(statements, path, traced):
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as db:
        db.executescript(statements)
    for _ in range(3):
        assert hidden(small_project(tracer_on(path), "SELECT b FROM d.raw")) == {"b"}
    assert traced == ["model", "model"]


@pytest.mark.parametrize("forgery", ["edited", "moved", "signed by another"])
def test_a_forged_entry_is_a_miss(forgery, path):
    query = "SELECT b AS x FROM d.raw"
    small_project(tracer_on(path), query)
    small_project(tracer_on(path), "SELECT a AS x FROM d.raw")
    (key, signature, entry), (_, other_signature, harmless) = execute(path, "SELECT * FROM entries ORDER BY rowid")
    assert json.loads(entry)[0] == json.loads(harmless)[0]  # So it would be replayed.
    if forgery == "moved":
        signature = other_signature
    if forgery == "signed by another":
        small_project(tracer_on(path, secret=b"t" * 32), "SELECT a AS x FROM d.raw")
        signature = execute(path, "SELECT signature FROM entries ORDER BY rowid DESC")[0][0]
    execute(path, "UPDATE entries SET signature = ?, entry = ? WHERE key = ?", signature, harmless, key)
    assert hidden(small_project(tracer_on(path), query)) == {"x"}


def test_a_trace_is_reused_until_the_secret_or_the_code_changes(path, traced, monkeypatch):
    for secret in (SECRET, SECRET, b"t" * 32):
        small_project(tracer_on(path, secret=secret), "SELECT b FROM d.raw")
    assert len(traced) == 2
    monkeypatch.setattr("governance.resolve.tracer.code_version", lambda: "edited")
    small_project(tracer_on(path), "SELECT b FROM d.raw")
    assert len(traced) == 3


@pytest.mark.parametrize(
    "name",
    [
        "model/refs.py",
        "resolve/tracer.py",
        "sql/queries.py",
        "sources/dbt/builds.py",
        "scan/names.py",
        "scan/lexicon/a.toml",
    ],
)
def test_the_version_follows_the_source_code(name, write, monkeypatch):
    write("resolve/tracer.py", "")
    monkeypatch.setattr(recordings.reach, "__file__", str(write("reach.py", "")))
    versions = []
    for source in ("one", "one", "two"):
        write(name, source)
        versions.append(recordings.code_version.__wrapped__())
    assert versions[0] == versions[1] != versions[2]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT IF(a = 'Zanele', b, 'Zanele') AS b FROM d.raw -- Zanele",
        "SELECT (SELECT value FROM UNNEST(data) WHERE key = 'Zanele') AS b FROM d.raw",
        "SELECT JSON_OBJECT('Zanele', b) AS j, TO_JSON(STRUCT(b AS Zanele)) AS k FROM d.raw",
        "SELECT JSON_VALUE(b, '$.Zanele') AS b FROM d.raw",
        "SELECT b FROM Zanele",
        "EXECUTE IMMEDIATE 'SELECT 1' USING 'Zanele.x'; SELECT b FROM d.raw",
    ],
)
def test_the_file_quotes_no_sql(query, path):
    small_project(tracer_on(path, [LONG + query]), LONG + query)
    content = path.read_bytes().lower()
    assert b"zanele" not in content
    assert b"padding" not in content


def test_the_names_in_other_peoples_sql_are_not_kept(path):
    own, job = LONG + "SELECT 1 FROM d.ours", LONG + "SELECT d.zanele(1) FROM d.zanele"
    tracer = tracer_on(path, [own])
    declarations = Declarations(Project(Config(), {}, tracer=tracer), Offline())
    for sql in (own, job):
        declarations.sql.mentioned_through_routines(DeclaredTable(ref("t"), sql=(sql,)))
    tracer.cache.save()
    assert b"ours" in path.read_bytes()
    assert b"zanele" not in path.read_bytes()


def test_the_oldest_entries_go(path):
    file = CacheFile(path, SECRET, max_bytes=100_000)
    for number in range(300):
        file.add([(str(number), "x" * 2_000)])
    assert file.newest(["0", "299"], 1) == {"0": [], "299": ["x" * 2_000]}
    assert path.stat().st_size < 110_000


def test_a_folder_that_cannot_be_made(tmp_path):
    (tmp_path / "file").write_text("")
    assert hidden(small_project(tracer_on(tmp_path / "file" / NAME), "SELECT b FROM d.raw")) == {"b"}


def test_threads_share_a_tracer_and_runs_share_a_file(path, workers):
    pipeline, shared = Pipeline(0), Tracer(workers=workers)
    tracers = [shared] * 4 + [tracer_on(path, pipeline.sql) for _ in range(4)]
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(pipeline.resolved, tracers)) == [pipeline.resolved(Plain())] * 8


def test_one_project_is_traced_once(traced):
    tracer = Tracer()
    for _ in range(2):
        small_project(tracer, "SELECT b FROM nowhere")
    assert traced == ["model"]


def test_an_ephemeral_model_is_traced_once_whatever_it_hides(write, traced):
    query = "select 'a' as email, 'b' as phone"
    sql = f"with __dbt__cte__step as ({query}) select email as mail, phone as number from __dbt__cte__step"
    found = []
    for name in ("email", "phone"):
        columns = {"email": {}, "phone": {}, name: {"policy_tags": [TAG]}}
        step = model("step", columns, config={"materialized": "ephemeral"}, compiled_code=query)
        path = write("manifest.json", manifest(step, model("m", reads=[step], compiled_code=sql)))
        found += Read("dbt", path)["m"].columns
    assert (found, traced) == (["mail", "number"], ["step", "m"])


def test_workers_leave_the_caller_nothing_to_trace(workers, traced):
    tables = [table("m0", "a b!"), *(table(f"m{n + 1}", "", f"SELECT * FROM d.m{n // 2}") for n in range(9))]
    project = Project(Config(), {each.ref: each for each in tables}, tracer=Tracer(workers=workers))
    assert Resolver(project, Offline()).managed_tables().tables[ref("m9")].decision("b").is_hidden
    assert traced == []
