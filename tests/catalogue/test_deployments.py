"""One deployment, or one partial build, never costs another what it has in DataHub."""

import pytest

from support.datahub import OPT_IN, dataset, field_tags
from support.pipelines import manifest, model, source

MEMBERS = dataset("acme.marts.members")
ENVIRONMENTS = {"prod": {"datasets": ["acme.marts", "acme.raw"]}, "dev": {"datasets": "acme.dev_*"}}


def nodes(schema="marts", prefix="", text="Raw."):
    people = source("people", {"email": {"meta": {"hidden": True}}}, description=text)
    keys = {"schema": schema, "tags": [OPT_IN], "meta": {"dc_owner_id": "clerk"}, "description": "Built."}
    sql = "select email, id from acme.raw.people"
    members = model("members", reads=[people], alias=f"{prefix}members", compiled_code=sql, **keys)
    sql = f"select * from acme.{schema}.{prefix}members"
    return [
        people,
        members,
        model("letters", {"email": {}}, reads=[members], alias=f"{prefix}letters", compiled_code=sql, **keys),
    ]


@pytest.fixture
def deploy(write, emit):
    def deploy(nodes, *options, environments=None, **settings):
        write("manifest.json", manifest(*nodes))
        top = {"sources": [{"type": "dbt", "path": "manifest.json"}], "environments": environments}
        return emit({}, *options, top=top, **settings)

    return deploy


def sent_since(hub, start):
    return {each["entityUrn"] for each in hub.proposals[start:] if ":dataset:" in each["entityUrn"]}


@pytest.mark.parametrize("name", ["shop", None])
@pytest.mark.parametrize("place", [{"schema": "dev_a"}, {"prefix": "dev_"}])
@pytest.mark.parametrize("shared", [[], [model("history", role="snapshot", schema="snapshots")]])
def test_a_dev_target_changes_nothing(deploy, hub, name, place, shared):
    deploy(nodes() + shared, pipeline_name=name)
    start = len(hub.proposals)
    outcome = deploy(nodes(**place, text="From a branch.") + shared, pipeline_name=name, status=1)
    assert (outcome.codes, hub.proposals[start:]) == (["datahub-other-deployment"], [])


def test_tables_that_have_really_moved_take_the_record_with_consent(deploy, hub):
    deploy(nodes(), pipeline_name="shop")
    deploy(nodes("gold"), "--allow-mass-removal", pipeline_name="shop")
    assert (hub.tags(MEMBERS), hub.tags(dataset("acme.gold.members"))) == (set(), {OPT_IN})


@pytest.mark.parametrize("name", ["shop", None])
def test_each_environment_has_its_own_record(deploy, hub, name):
    deploy(nodes(), pipeline_name=name)
    settings = {"pipeline_name": name, "environments": ENVIRONMENTS}
    for schema in ("dev_a", "dev_b"):
        start = len(hub.proposals)
        deploy(nodes(schema, text="From a branch."), "--env", "dev", **settings)
        assert sent_since(hub, start) == {dataset(f"acme.{schema}.{table}") for table in ("members", "letters")}
    opted_out = [{**node, "tags": []} for node in nodes()]
    deploy(opted_out, "--env", "prod", **settings)
    assert (hub.tags(MEMBERS), hub.tags(dataset("acme.dev_a.members"))) == (set(), {OPT_IN})


def test_two_unnamed_pipelines_that_name_one_table_in_a_rule_stay_apart(write, emit, hub):
    for name in ("a", "b"):
        write("manifest.json", manifest(model(name, tags=[OPT_IN])))
        emit({"acme.raw.people": {"description": "Raw."}}, top={"sources": [{"type": "dbt", "path": "manifest.json"}]})
    assert hub.tags(dataset("acme.marts.a")) == {OPT_IN}


@pytest.mark.parametrize("order", [1, -1])
def test_the_builder_has_the_last_word_over_a_reader(deploy, hub, order):
    reader = [source("members", schema="marts", description="As we read it."), model("report", schema="bi")]
    for name, project in [("builder", nodes()), ("reader", reader)][::order] * 2:
        deploy(project, pipeline_name=name)
    assert hub.aspect(MEMBERS, "datasetProperties")["description"] == "Built."


def test_a_reader_leaves_the_warehouses_own_description(deploy, hub):
    people = dataset("acme.raw.people")
    hub.put(people, "datasetProperties", {"description": "From BigQuery.", "customProperties": {}})
    deploy(nodes())
    assert hub.aspect(people, "datasetProperties")["description"] == "From BigQuery."


@pytest.mark.parametrize("uncompiled", [{"members"}, {"letters"}, {"members", "letters"}])
def test_a_model_with_no_sql_keeps_its_lineage_and_its_tags(deploy, hub, uncompiled):
    settings = {"documentation": {"enabled": True}}
    deploy(nodes(), **settings)
    letters = dataset("acme.marts.letters")
    assert field_tags(hub, letters) and len(hub.aspect(letters, "upstreamLineage")["fineGrainedLineages"]) == 2
    start = len(hub.proposals)
    partial = [{**node, "compiled_code": None} if node["name"] in uncompiled else node for node in nodes()]
    assert deploy(partial, "--allow-mass-removal", status=1, **settings).errors == {"lineage-unknown"}
    assert sent_since(hub, start) == set()


def test_lineage_still_goes_when_the_sql_shows_that_it_has(deploy, hub):
    project = nodes()
    deploy(project)
    project[-1]["compiled_code"] = "select id from acme.marts.members"
    deploy(project)
    letters = dataset("acme.marts.letters")
    assert (field_tags(hub, letters), len(hub.aspect(letters, "upstreamLineage")["fineGrainedLineages"])) == ({}, 1)
