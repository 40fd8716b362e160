"""A bulk read gives the plan that plain reading gives, and never vouches for a hidden column."""

from contextlib import contextmanager, suppress
from copy import deepcopy
from random import Random

import pytest

from governance.bigquery import bulk, information_schema
from governance.bigquery.api import BigQuery
from governance.bigquery.resources import to_table
from governance.bigquery.sql import information_schema as schema_of
from governance.config import BigQuerySettings
from governance.model import TableRef
from governance.sandbox import engine
from governance.sandbox.protocol import Refusal
from governance.workflow import reading
from support.estate import QUICK, foreign_key, rule
from support.googlesql import analyse

CHAINS = 8
COLUMNS = {"id": "INT64", "code": "STRING(8)", "home": "STRUCT<town STRING, area STRING>"}
TEXT = 'A "quoted" back\\slash,\nand Zoë.'


class Project:
    """Chains of a table, a view of it and a table from that. The first has a hidden column."""

    def __init__(self, estate):
        self.estate, self.bigquery = estate, estate.bigquery
        self.tables, self.views = {}, {}
        for chain in range(CHAINS):
            base, view, copy = (f"acme.marts.{kind}_{chain}" for kind in ("base", "view", "copy"))
            self.tables[base] = "SELECT 1 AS id, 'a' AS code, STRUCT('a' AS town, 'a' AS area) AS home"
            self.views[view] = f"SELECT id, code, home FROM {base}"
            self.tables[copy] = f"SELECT * FROM {view}"
            self.bigquery.create_table(base, COLUMNS)
            self.bigquery.create_table(view, COLUMNS, view={"query": self.views[view]})
            self.bigquery.create_table(copy, COLUMNS)
        estate.pipeline(self.tables, views=self.views)
        self.configure()
        assert estate.run("sync").status == 0

    def configure(self, *rules, **settings):
        described = {"description": TEXT, "owner": "clerk", "columns": {"home.town": {"description": TEXT}}}
        keys = [{"match": "base_*", "primary_key": ["id"], **described}]
        keys += [{"match": "copy_*", "foreign_keys": [foreign_key("id", "acme.marts.base_1")]}]
        self.estate.configure(rule("base_0", "code", hidden=True), *keys, *rules, bigquery=QUICK | settings)

    def plan(self, *, in_bulk):
        self.configure(read_in_bulk=in_bulk)
        outcome = self.estate.run("plan")
        assert bool(self.estate.calls.of("jobs.insert")) == in_bulk
        return outcome.status, outcome.json

    def edit_fields(self, name, edit):
        fields = deepcopy(self.bigquery.resource(name)["schema"]["fields"])
        edit(fields)
        with suppress(Refusal):  # A column cannot have both a tag and a data policy.
            self.bigquery.rewrite(TableRef.parse(name), [], schema={"fields": fields})

    def drift(self, random):
        table, view = random.choice(list(self.tables)), random.choice(list(self.views))
        if not self.bigquery.exists(TableRef.parse(table)):
            return
        other_tag = {"names": [self.estate.other_tag]}
        edits = [
            lambda fields: fields[1].update(policyTags=other_tag),
            lambda fields: fields[1].pop("policyTags", None),
            lambda fields: fields[1].update(dataPolicies=[{"name": "projects/acme/locations/x/dataPolicies/a"}]),
            lambda fields: fields[1].update(dataGovernanceTagsInfo={"dataGovernanceTags": {"acme/kind": "secret"}}),
            lambda fields: fields[2]["fields"][0].update(description="Theirs."),
            lambda fields: fields[2]["fields"][1].update(policyTags=other_tag),
            lambda fields: fields[2]["fields"].reverse(),
            lambda fields: fields.append({"name": f"added_{len(fields)}", "type": "STRING"}),
        ]
        drifts = [
            *(lambda edit=edit: self.edit_fields(table, edit) for edit in edits),
            lambda: self.bigquery.edit(table, {"description": "Theirs."}),
            lambda: self.bigquery.edit(table, {"labels": {"governance_owner": random.choice([None, "them"])}}),
            lambda: self.bigquery.rewrite(TableRef.parse(table), [], tableConstraints=None),
            lambda: self.bigquery.edit(view, {"view": {"query": "SELECT id, code, home FROM acme.marts.base_0"}}),
            lambda: self.bigquery.rebuild(table),
            lambda: self.bigquery.drop(table),
        ]
        random.choice(drifts)()

    @property
    def fetched(self):
        return sorted(call.table.rpartition(".")[2] for call in self.estate.calls.of("tables.get"))


@pytest.fixture
def project(estate, monkeypatch):
    for module in (bulk, reading):
        monkeypatch.setattr(module, "FEWEST_TABLES", 5)
    return Project(estate)


@contextmanager
def stale_views(project, monkeypatch):
    """Afterwards the sandbox's INFORMATION_SCHEMA shows the tables as they were before."""
    store = project.bigquery
    before, read_view = store.tables("acme.marts"), engine.read_view
    yield

    def as_before(*arguments):
        view = read_view(*arguments)
        view.resource["tables"] = [table.resource for table in before]
        return view

    monkeypatch.setattr(engine, "read_view", as_before)


def test_an_idle_run_fetches_only_the_tables_with_hidden_values(project):
    assert project.estate.run("sync").json["changes"] == []
    assert project.fetched == ["base_0", "copy_0", "view_0"]


@pytest.mark.parametrize("seed", range(20))
def test_the_plan_is_that_of_plain_reading_whatever_has_drifted(project, seed):
    random = Random(seed)
    for _ in range(5):
        project.drift(random)
    assert project.plan(in_bulk=True) == project.plan(in_bulk=False)


@pytest.mark.parametrize("table", ["base_0", "copy_0"])
@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_a_stale_view_does_not_vouch_for_a_tag(project, monkeypatch, table, is_rebuilt):
    name = f"acme.marts.{table}"
    with stale_views(project, monkeypatch):
        if is_rebuilt:
            project.bigquery.rebuild(name)
        else:
            project.edit_fields(name, lambda fields: fields[1].pop("policyTags"))
    assert (project.estate.run("sync").status, project.bigquery.tags(name)) == (0, {"code": project.estate.tag})


def test_a_stale_view_does_not_keep_a_new_hidden_column_out_of_sight(project, monkeypatch):
    project.configure(rule("base_*", "email", hidden=True))
    with stale_views(project, monkeypatch):
        for name in ("base_3", "copy_3"):
            project.edit_fields(f"acme.marts.{name}", lambda fields: fields.append({"name": "email", "type": "STRING"}))
        project.bigquery.create_table(
            "acme.marts.view_3", COLUMNS | {"email": "STRING"}, view={"query": "SELECT * FROM marts.base_3"}
        )
    assert project.estate.run("sync").status == 0
    assert [project.bigquery.tags(f"acme.marts.{name}") for name in ("base_3", "copy_3")] == [
        {"email": project.estate.tag}
    ] * 2


def test_nothing_is_written_on_the_word_of_a_stale_view(project, monkeypatch):
    right = project.bigquery.resource("acme.marts.base_2")["description"]
    project.bigquery.edit("acme.marts.base_2", {"description": "Theirs."})
    with stale_views(project, monkeypatch):
        project.bigquery.edit("acme.marts.base_2", {"description": right})
    assert (project.estate.run("sync").json["changes"], project.estate.calls.writes) == ([], [])


@pytest.mark.parametrize("fault", ["denied", "failed", "unlisted"])
def test_a_query_that_cannot_run_costs_only_time(project, fault):
    project.bigquery.rebuild("acme.marts.copy_0")
    if fault == "denied":
        project.estate.faults.deny("bigquery.jobs.create")
    elif fault == "failed":
        project.estate.sandbox.jobs.failures.append("resourcesExceeded")
    else:
        project.estate.faults.fail("accessDenied", "datasets.list", times=None)
    outcome = project.estate.run("sync")
    assert (outcome.status, outcome.codes, len(project.fetched)) == (0, [], 3 * CHAINS)
    assert project.bigquery.tags("acme.marts.copy_0") == {"code": project.estate.tag}


def test_a_table_is_shown_as_tables_get_gives_it(project):
    odd = {"z": "ARRAY<STRUCT<b NUMERIC(9, 2), a STRUCT<y DATE, x ARRAY<BYTES(4)>>>>", "B": "JSON", "a": "BOOL"}
    expiring = {"type": "DAY", "expirationMs": str(30 * 86_400_000)}
    project.bigquery.create_table("acme.marts.odd", odd, labels={"é": "", "b": "c"}, timePartitioning=expiring)
    refs = [TableRef.parse(name) for name in (*project.tables, *project.views, "acme.marts.odd")]

    shown = bulk.read_in_bulk(BigQuery(BigQuerySettings(**QUICK)), refs, None)

    for ref in refs:
        table, fetched = shown[ref], to_table(project.bigquery.resource(ref))
        assert bulk.agrees(table, fetched)
        facts = [(each.primary_key, each.foreign_keys, each.retention_days) for each in (table, fetched)]
        assert facts[0] == facts[1]


def test_googlesql_accepts_the_query(project):
    sql = information_schema.QUERY.replace("{schema}", schema_of("acme", "europe-west2"))
    analyse(project.estate.sandbox, sql.replace("@datasets", "['marts']"))
    with pytest.raises(Exception, match="Unrecognized name"):
        analyse(project.estate.sandbox, sql.replace("@datasets", "datasets"))
