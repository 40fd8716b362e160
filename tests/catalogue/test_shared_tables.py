"""Configs that name the same tables keep their own records, and only a table's builder speaks for it."""

import pytest

from governance.catalogue.record import INDEX, decode_page, encode_page
from governance.catalogue.state import ASPECT
from support.datahub import OPT_IN, dataset, field_tags
from support.pipelines import action, graph, manifest, model, source, target

NAME = "acme.marts.members"
MEMBERS, ORDERS = dataset(NAME), dataset("acme.marts.orders")
OWNED = {"tags": [OPT_IN], "meta": {"dc_owner_id": "clerk"}}
HIDE = {"columns": {"email": {"hidden": True}}}
KEPT = {"owner": "clerk", "catalogue": True}


@pytest.fixture
def deploy(write, emit):
    def deploy(nodes, *options, rules=None, environments=None, **settings):
        write("manifest.json", manifest(*nodes))
        top = {"sources": [{"type": "dbt", "path": "manifest.json"}], "environments": environments}
        return emit(rules or {}, *options, top=top, **settings)

    return deploy


def models(*names, **keys):
    return [model(name, **OWNED | keys) for name in names]


def reader(**keys):
    return [source("members", schema="marts", **keys), model("report", schema="bi")]


def is_intact(hub, *urns):
    return all((hub.owners(urn), hub.tags(urn)) == ({"clerk"}, {OPT_IN}) for urn in urns)


def strip_index(hub):
    """Leave only what the first release wrote."""
    index = decode_page(hub.aspect(INDEX, ASPECT))
    old = {key: {"name": about["name"], "scope": about["scope"]} for key, about in index.items()}
    hub.put(INDEX, ASPECT, encode_page(INDEX, old))


@pytest.mark.parametrize("names", [("shop", None), (None, "privacy"), (None, None), ("shop", "shop")])
@pytest.mark.parametrize("matches", [[NAME], [NAME, "acme.marts.orders"]])
def test_a_config_that_only_hides_a_column_does_not_take_the_builders_record(deploy, emit, hub, names, matches):
    for _ in range(2):
        deploy(models("members", "orders"), pipeline_name=names[0])
        emit(dict.fromkeys(matches, HIDE), pipeline_name=names[1])
        assert is_intact(hub, MEMBERS, ORDERS)
    deploy([model("members"), model("orders")], pipeline_name=names[0])
    assert hub.tags(MEMBERS) == hub.owners(ORDERS) == set()


def test_rules_that_name_no_table_are_not_an_emptied_pipeline(deploy, emit, hub):
    deploy(models("members", "orders"))
    assert emit({"marts.*": HIDE}, status=1).errors == {"rule-unmatched"}
    assert is_intact(hub, MEMBERS, ORDERS)


@pytest.mark.parametrize("small", [[source("members", schema="marts")], [model("members"), model("report")]])
def test_a_small_project_does_not_take_a_larger_ones_record(deploy, hub, small):
    deploy(models("members", "orders", "shops"))
    deploy(small)
    assert is_intact(hub, MEMBERS, ORDERS)


@pytest.mark.parametrize("names", [("privacy", None), (None, "shop"), (None, None)])
def test_a_pipeline_does_not_take_the_record_of_rules(deploy, emit, hub, names):
    emit({NAME: HIDE}, pipeline_name=names[0])
    deploy(models("members"), pipeline_name=names[1])
    assert field_tags(hub, MEMBERS) == {"email": {"Hidden"}}


def test_named_rules_that_grow_into_a_pipeline_keep_their_record(deploy, emit, hub):
    emit({NAME: KEPT}, pipeline_name="shop")
    deploy([model("members")], pipeline_name="shop")
    assert hub.tags(MEMBERS) == set()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("other", [{"t": HIDE}, {"t": {"owner": "clerk"}}, {"t": KEPT, "v": {}}])
def test_unnamed_rules_that_share_one_table_stay_apart(emit, hub, other, order):
    for rules in [{"t": KEPT, "u": KEPT}, other][::order] * 2:
        emit(rules)
    assert is_intact(hub, dataset("p.d.t"), dataset("p.d.u"))
    assert bool(field_tags(hub, dataset("p.d.t"))) == (other["t"] is HIDE)


def test_unnamed_rules_keep_their_record_as_they_grow_and_shrink(emit, hub):
    for names in ("t", "tuv", "v"):
        assert emit(dict.fromkeys(names, KEPT)).codes == []
    assert [name for name in "tuv" if hub.tags(dataset(f"p.d.{name}"))] == ["v"]


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("name", ["shop", None])
def test_a_pipeline_that_drops_most_of_its_tables_finds_its_record(deploy, hub, name, is_old):
    deploy(models("members", "orders", "shops", "stock"), pipeline_name=name)
    if is_old:
        strip_index(hub)
    deploy(models("members"), pipeline_name=name)
    assert (hub.tags(MEMBERS), hub.tags(ORDERS)) == ({OPT_IN}, set())


def test_a_named_pipeline_that_drops_every_model_finds_its_record(deploy, hub):
    deploy([source("people"), *models("members")], pipeline_name="shop")
    deploy([source("people")], pipeline_name="shop")
    assert hub.tags(MEMBERS) == set()


def test_rules_do_not_take_a_pipelines_old_record(deploy, emit, hub):
    deploy(models("members", "orders"))
    strip_index(hub)
    emit({NAME: HIDE})
    assert is_intact(hub, MEMBERS, ORDERS)


def test_a_pipeline_does_not_take_the_old_record_of_a_few_rules(deploy, emit, hub):
    emit({NAME: KEPT})
    strip_index(hub)
    deploy([model(name) for name in ("members", "orders", "shops")])
    assert is_intact(hub, MEMBERS)


@pytest.mark.parametrize("name", ["shop", None])
@pytest.mark.parametrize("fixed", [("snapshot", "snapshots"), ("snapshot", "marts"), ("seed", "reference")])
def test_tables_in_a_fixed_dataset_do_not_outvote_a_dev_targets_models(deploy, hub, name, fixed):
    shared = models("a", "b", "c", role=fixed[0], schema=fixed[1])
    deploy(models("members") + shared, pipeline_name=name)
    start = len(hub.proposals)
    outcome = deploy(models("members", schema="dbt_jo") + shared, pipeline_name=name, status=1)
    assert (outcome.codes, hub.proposals[start:]) == (["datahub-other-deployment"], [])


def test_one_model_that_moves_is_an_edit(deploy, hub):
    deploy(models("members", "orders", "shops"))
    deploy(models("members", schema="gold") + models("orders", "shops"))
    assert hub.tags(MEMBERS) == set()


@pytest.mark.parametrize("options", [("--env", "prod"), ("--allow-mass-removal",)])
def test_a_dataset_moves_within_an_environment_or_with_consent(deploy, hub, options):
    environments = {"prod": {"datasets": "acme.*"}} if "--env" in options else None
    for schema in ("marts", "gold"):
        deploy(models("members", schema=schema) + models("a", "b", schema="core"), *options, environments=environments)
    assert hub.tags(MEMBERS) == set()


def test_an_unnamed_dev_target_with_no_shared_source_does_not_enter_as_production(deploy, hub):
    deploy(models("members", "orders"))
    outcome = deploy(models("members", "orders", "new", schema="dbt_jo"), status=1)
    assert (outcome.codes, hub.tags(dataset("acme.dbt_jo.members"))) == (["datahub-other-deployment"], set())


@pytest.mark.parametrize("differs", ["project", "code"])
def test_unrelated_projects_with_the_same_table_names_do_not_block_each_other(deploy, hub, differs):
    for team in ("marts", "bi"):
        nodes = models("members", "orders", schema=team)
        for node in nodes:
            if differs == "project":
                node["unique_id"] = f"model.{team}.{node['name']}"
            else:
                node["compiled_code"] = f"select 1 as {team}_id"
        deploy(nodes)
    assert is_intact(hub, MEMBERS, dataset("acme.bi.members"))


@pytest.mark.parametrize(("column", "status"), [("id", 1), ("other", 0)])
def test_a_dataform_workspace_is_known_by_its_sql(write, emit, column, status):
    for schema, selected, expected in (("marts", "id", 0), ("jo", column, status)):
        query = f"select {selected} from `acme.raw_{schema}.people`"
        write("graph.json", graph(tables=[action("a", type="table", target=target("a", schema), query=query)]))
        emit({}, top={"sources": [{"type": "dataform", "path": "graph.json"}]}, status=expected)


@pytest.mark.parametrize("order", [1, -1])
def test_a_reader_adds_no_owner_or_documentation_tag_beside_the_builders(deploy, hub, order):
    builder = models("members", columns={"id": {"description": "Key."}}, description="Members.")
    for name, nodes in [("shop", builder), ("bi", reader(meta={"dc_owner_id": "editor"}))][::order] * 2:
        deploy(nodes, pipeline_name=name, documentation={"enabled": True})
    assert (hub.owners(MEMBERS), hub.tags(MEMBERS)) == ({"clerk"}, {OPT_IN, "well_documented"})


@pytest.mark.parametrize("rule", [{"owner": "editor"}, {"meta": {"datahub": {"owners": ["editor"]}}}])
def test_a_readers_rule_adds_an_owner(deploy, hub, rule):
    deploy(models("members"), pipeline_name="shop")
    deploy(reader(), rules={NAME: rule}, pipeline_name="bi")
    assert hub.owners(MEMBERS) == {"clerk", "editor"}


def test_a_reader_gives_an_owner_to_a_table_with_none(deploy, hub):
    deploy([model("members")], pipeline_name="shop")
    for _ in range(2):
        deploy(reader(meta={"dc_owner_id": "editor"}), pipeline_name="bi")
        assert hub.owners(MEMBERS) == {"editor"}


def test_a_reader_does_not_edit_a_value_that_it_shared_with_the_builder(deploy, hub):
    deploy(reader(description="Members."), pipeline_name="bi")
    deploy(models("members", description="Members."), pipeline_name="shop")
    deploy(reader(description="As we read it."), pipeline_name="bi")
    assert hub.aspect(MEMBERS, "datasetProperties")["description"] == "Members."


def test_rules_that_only_hide_a_column_do_not_cost_a_source_its_opt_in(deploy, emit, hub):
    emit({NAME: HIDE}, pipeline_name="privacy")
    deploy(reader(**OWNED), pipeline_name="bi")
    assert is_intact(hub, MEMBERS)
