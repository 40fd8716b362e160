"""A table has one keeper, an edit always arrives, and no output takes the place of an input."""

from pathlib import Path

import pytest

from governance import api
from governance.bigquery.warehouse import Warehouse
from governance.model import TableRef
from support.checking import write_dfe_project
from support.estate import COLUMNS, PEOPLE, QUICK, action, foreign_key, rule
from support.pipelines import manifest, model, source

COPY, SECOND = "acme.marts.copy", "acme.marts.second"
THEIRS = {"governance_owner": "them", "governance_technical_owner": "them", "governance_catalogue": "true", "tier": "a"}


@pytest.fixture
def reader(estate, write):
    """A pipeline that declares people as a dbt source, and describes it in its own way."""

    def reader(*rules, **settings):
        columns = {"email": {"description": "Ours.", "meta": {"hidden": True}}, "town": {"description": "Our town."}}
        meta, config = {"dc_owner_id": "us, others"}, {"labels": {"tier": "b", "kind": "raw"}}
        people = source("people", columns, schema="crm", description="Ours.", meta=meta, config=config)
        write("manifest.json", manifest(people))
        estate.configure(*rules, sources=[{"type": "dbt", "path": "manifest.json"}], **settings)

    estate.people(description="Theirs.", labels=THEIRS)
    estate.describe_column("email", "Theirs.")
    return reader


def state(estate, table=PEOPLE):
    resource = estate.bigquery.resource(table)
    texts = [estate.field(name, table).get("description") for name in ("email", "town")]
    return resource.get("description"), *texts, resource.get("labels")


def test_a_reader_sets_tags_and_fills_gaps(estate, reader):
    reader()
    outcome = estate.run("sync")
    assert (outcome.status, outcome.codes, estate.bigquery.tags(PEOPLE)) == (0, ["value-kept"], {"email": estate.tag})
    assert state(estate) == ("Theirs.", "Theirs.", "Our town.", THEIRS | {"kind": "raw"})
    assert (estate.run("plan").status, estate.calls.writes) == (0, [])


def test_a_rule_replaces_just_the_value_that_it_gives(estate, reader):
    reader({"match": "people", "owner": "ruled", "catalogue": False, "columns": {"email": {"description": "Ruled."}}})
    estate.run("sync")
    labels = {"governance_owner": "ruled", "governance_technical_owner": "them", "tier": "a", "kind": "raw"}
    assert state(estate) == ("Theirs.", "Ruled.", "Our town.", labels)


def test_an_environment_that_lists_the_dataset_keeps_it(estate, reader):
    reader(environments={"prod": {"datasets": "acme.crm"}})
    estate.run("sync", "--env", "prod")
    labels = {"governance_owner": "us", "governance_owner_2": "others", "tier": "b", "kind": "raw"}
    assert state(estate) == ("Ours.", "Ours.", "Our town.", labels)


def test_the_keeper_leaves_a_readers_owner_until_it_names_its_own(estate, reader):
    def labels_after_sync():
        assert estate.run("sync").status == 0
        return estate.bigquery.resource(PEOPLE).get("labels", {})

    def keeper(**values):
        estate.configure({"match": PEOPLE, "description": "Theirs.", **values})
        return labels_after_sync()

    keeper(owner="earlier")
    assert keeper() == {"tier": "a"}
    reader()
    filled = labels_after_sync()
    assert (filled["governance_owner"], filled["governance_by_reader"]) == ("us", "owner")
    assert keeper() == filled
    assert keeper(owner="them") == {"governance_owner": "them", "tier": "a", "kind": "raw"}
    assert keeper() == {"tier": "a", "kind": "raw"}


def test_a_readers_tag_replaces_another_only_by_a_rule(estate, reader):
    estate.people(tags={"email": estate.other_tag})
    reader()
    outcome = estate.run("sync", "--allow-untag")
    assert (outcome.status, outcome.errors) == (1, {"untag-refused"})
    assert estate.bigquery.tags(PEOPLE) == {"email": estate.other_tag}
    reader(rule("people", policy_tag=estate.tag))
    assert (estate.run("sync", "--allow-untag").status, estate.bigquery.tags(PEOPLE)) == (0, {"email": estate.tag})


def test_the_mirror_of_a_table_that_is_only_read_is_not_kept_either(estate, reader):
    estate.bigquery.create_table("acme.archive.people", COLUMNS, description="Theirs.", labels=THEIRS)
    reader(mirrors=[{"from": "crm", "to": "archive"}])
    estate.run("sync")
    assert state(estate, "acme.archive.people") == ("Theirs.", "Ours.", "Our town.", THEIRS)


def test_a_rule_that_hides_another_teams_input_leaves_its_labels(estate):
    estate.people(labels=THEIRS)
    estate.bigquery.create_table(COPY, COLUMNS)
    estate.pipeline({COPY: f"SELECT * FROM `{PEOPLE}`"})
    estate.configure(rule(PEOPLE, hidden=True))
    assert (estate.run("sync").status, state(estate)[-1]) == (0, THEIRS)


@pytest.mark.parametrize("setting", [{"hidden": True}, {"hidden": False}, {"not_pii": "An office's."}])
def test_with_no_pipeline_a_rule_that_only_hides_or_exempts_leaves_the_labels(estate, setting):
    estate.people(labels=THEIRS)
    estate.configure(rule(PEOPLE, **setting))
    assert (estate.run("sync").status, state(estate)[-1]) == (0, THEIRS)


def test_a_table_that_a_script_fills_keeps_its_labels(estate):
    estate.people(labels=THEIRS)
    estate.bigquery.create_table("other.bk.people", COLUMNS, labels=THEIRS)
    backup = action("acme.ops.backup", queries=[f"INSERT `other.bk.people` SELECT * FROM `{PEOPLE}`"])
    estate.pipeline(declarations=[PEOPLE], operations=[backup])
    estate.configure(rule(PEOPLE, hidden=True))
    estate.run("sync")
    assert (estate.bigquery.tags("other.bk.people"), state(estate, "other.bk.people")[-1]) == (
        {"email": estate.tag},
        THEIRS,
    )


@pytest.mark.parametrize(("old", "new"), [("Customers. Ask on 07700 900123.", "Customers."), ("Not unique", "unique")])
def test_an_edit_that_only_shortens_a_description_arrives(estate, old, new):
    estate.people(description=old)
    estate.describe_column("email", old)
    estate.configure({**rule(PEOPLE, description=new), "description": new})
    estate.run("sync")
    assert state(estate)[:2] == (new, new)


def test_the_packages_own_wrapping_of_a_description_is_in_sync(estate, write):
    name = "acme.dataform.members_latest_app"
    estate.bigquery.create_table(name, {"id": "STRING"}, description="Always the latest. People who borrow. Hourly.")
    write_dfe_project(write)
    assert "description" not in [each["aspect"] for each in estate.run("plan").json["changes"]]


def test_a_copy_that_has_its_sources_old_text_follows_an_edit(estate):
    third = "acme.marts.third"
    for name in (PEOPLE, COPY, SECOND, third):
        estate.bigquery.create_table(name, COLUMNS)
    reads = {COPY: PEOPLE, SECOND: COPY, third: PEOPLE}
    estate.pipeline({name: f"SELECT * FROM `{upstream}`" for name, upstream in reads.items()})
    estate.configure(rule(PEOPLE, description="Old."))
    estate.run("sync")
    estate.describe_column("email", "By hand.", third)
    estate.configure(rule(PEOPLE, description="New."))
    estate.run("sync")
    assert [state(estate, name)[1] for name in reads] == ["New.", "New.", "By hand."]


def test_a_repair_with_an_older_config_adds_no_key_beside_a_newer_one(estate):
    for name in ("acme.crm.towns", "acme.crm.cities"):
        estate.bigquery.create_table(name, {"id": "STRING"})
    estate.people()
    parents = [{"match": f"acme.crm.{name}", "primary_key": "id"} for name in ("towns", "cities")]
    estate.configure(*parents, {"match": PEOPLE, "foreign_keys": [foreign_key("town", "acme.crm.towns")]})
    older = api.read_project("governance.yaml")
    estate.configure(*parents, {"match": PEOPLE, "foreign_keys": [foreign_key("town", "acme.crm.cities")]})
    estate.run("sync")
    report = api.repair(older, [TableRef.parse(PEOPLE)], Warehouse.connect(older.config.bigquery), None)
    [key] = estate.bigquery.resource(PEOPLE)["tableConstraints"]["foreignKeys"]
    assert (report.changes, key["referencedTable"]["tableId"]) == ((), "cities")


@pytest.mark.parametrize("command", ["emit", "plan"])
@pytest.mark.parametrize("out", ["governance.yaml", "./x/../manifest.json", "link.json", "models/a.sql", "known.json"])
def test_an_input_is_refused_as_the_output(estate, write, command, out):
    write("manifest.json", manifest(model("a")))
    write("models/a.sql", "select 1")
    write("known.json", "{}")
    Path("x").mkdir()
    Path("link.json").symlink_to("manifest.json")
    estate.configure(sources=[{"type": "dbt", "path": "manifest.json"}], scan={"baseline": "known.json"})
    before = Path(out).read_bytes()
    assert (estate.run(command, "--out", out).status, Path(out).read_bytes()) == (2, before)


def test_a_file_sink_is_refused_before_any_write_and_an_earlier_output_is_not(estate):
    estate.people()
    estate.configure(
        rule(PEOPLE, hidden=True), datahub={"sink": {"type": "file", "config": {"filename": "governance.yaml"}}}
    )
    assert (estate.run("sync").status, estate.calls.writes) == (2, [])
    assert [estate.run("emit", "--out", "out.json").status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("broken", ["tables: [", "tabels: []", "sources: [{type: dbt, path: '${UNSET}'}]"])
def test_a_saved_plan_and_a_rollback_work_while_the_config_is_broken(estate, write, broken):
    estate.people()
    estate.configure({"match": PEOPLE, "description": "People."}, bigquery=QUICK)
    estate.run("plan", "--out", "plan.json")
    write("governance.yaml", broken)
    applied = estate.run("apply", "plan.json")
    assert (applied.status, applied.codes, state(estate)[0]) == (0, ["config-ignored"], "People.")
    assert (estate.run("rollback", applied.json["journal"]).status, state(estate)[0]) == (0, None)


def test_a_plan_names_the_tags_of_a_table_that_is_not_built(estate):
    estate.people()
    estate.pipeline({COPY: f"SELECT id, email AS send_to FROM `{PEOPLE}`"})
    estate.configure(rule(PEOPLE, hidden=True))
    [missing] = estate.run("plan").findings("table-missing")
    assert f"send_to ({estate.tag})" in missing["message"]


THEIR_LABELS = {"governance_owner": "crm", "governance_catalogue": "true"}


@pytest.mark.parametrize(
    ("named", "read", "more"),
    [
        (PEOPLE, "acme.crm.v", {}),
        (PEOPLE, "acme.crm.v", {"description": "People."}),
        (PEOPLE, "acme.crm.f()", {"description": "People."}),
        (PEOPLE, "`acme.crm.peo*`", {"description": "People."}),
        ("acme.crm.ev_20260101", "acme.crm.ev_20260102", {"description": "Events."}),
    ],
)
def test_a_rule_for_a_table_that_is_read_indirectly_leaves_its_keeper_s_labels(estate, named, read, more):
    tables = [named, "acme.crm.ev_20260102"]
    estate.make(*tables, labels=THEIR_LABELS)
    estate.make("acme.marts.m")
    estate.make("acme.crm.v", view={"query": f"SELECT * FROM {named}", "useLegacySql": False})
    estate.bigquery.create_routine("acme.crm.f", f"SELECT * FROM {named}", kind="TABLE_VALUED_FUNCTION")
    estate.pipeline({"acme.marts.m": f"SELECT * FROM {read}"})
    estate.configure(rule(named, hidden=True) | more)
    assert estate.run("sync").status == 0
    assert [estate.bigquery.resource(name)["labels"] for name in tables] == [THEIR_LABELS] * 2


def test_so_does_a_manifest_that_lacks_the_sql_which_may_read_it(estate):
    estate.people(labels=THEIR_LABELS)
    estate.dbt(model("m", raw_code="select * from {{ var('people') }}", config={"materialized": "table"}))
    estate.configure({"match": PEOPLE, "description": "People."})
    estate.run("sync")
    live = estate.bigquery.resource(PEOPLE)
    assert (live["description"], live["labels"]) == ("People.", THEIR_LABELS)


def test_a_disabled_model_takes_only_its_tags_under_an_environment_too(estate):
    estate.make("acme.marts.old", labels=THEIR_LABELS)
    hidden = {"email": {"meta": {"hidden": True}}}
    old = model("old", hidden, config={"enabled": False}, raw_code="select 1 id, 'a' email, 'b' town")
    estate.dbt(model("new", compiled_code="select 1 id"), disabled={old["unique_id"]: [old]})
    estate.configure(environments={"prod": {"datasets": ["acme.marts"]}})
    estate.run("sync", "--env", "prod")
    assert estate.bigquery.tags("acme.marts.old") == {"email": estate.tag}
    assert estate.bigquery.resource("acme.marts.old")["labels"] == THEIR_LABELS
