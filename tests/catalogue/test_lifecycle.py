"""What we set comes and goes with the config, and what others set stays."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from governance.catalogue.aspects import read_facts
from support.datahub import CONTAINER, OPT_IN, dataset, field_descriptions, field_tags, tag_list

T, U = dataset("p.d.t"), dataset("p.d.u")
both_write_modes = pytest.mark.parametrize("version", ["v1.7.0", "v1.5.0"])


def tagged(*names):
    return {"meta": {"datahub": {"tags": list(names)}}}


@both_write_modes
def test_opt_in_change_of_owner_opt_out_and_a_quiet_second_run(emit, hub, version):
    emit({"t": {"owner": "clerk", "catalogue": True, "meta": {"a": 1, "b": 2}}}, "--verify")
    assert (hub.tags(T), hub.tags(CONTAINER), hub.owners(T)) == ({OPT_IN}, {OPT_IN}, {"clerk"})
    hub.put(T, "globalTags", tag_list(OPT_IN, "by-hand"))
    hub.put(T, "datasetProperties", {"customProperties": hub.properties(T) | {"theirs": "x"}, "name": "T"})

    after = {"t": {"owner": "editor", "meta": {"a": 3}}}
    emit(after, "--verify")
    assert (hub.tags(T), hub.tags(CONTAINER), hub.owners(T)) == ({"by-hand"}, set(), {"editor"})
    assert hub.aspect(T, "datasetProperties") == {"customProperties": {"a": "3", "theirs": "x"}, "name": "T"}
    assert ("PATCH" in {each["changeType"] for each in hub.proposals}) == (version == "v1.7.0")

    before = len(hub.proposals)
    assert emit(after).json["summary"]["proposals_sent"] == 0
    assert len(hub.proposals) == before


EVERYTHING = {
    "description": "Text.",
    "owner": "clerk",
    "catalogue": True,
    "primary_key": "id",
    "foreign_keys": [{"columns": "u_id", "table": "p.d.u", "references": "id"}],
    "meta": {"slack": "#a", "datahub": {"terms": ["T"], "domain": "D", "structured_properties": {"io.x": 1}}},
    "columns": {
        "id": {
            "description": "Key.",
            "meta": {"unit": "n", "datahub": {"terms": ["Id"], "structured_properties": {"io.y": "a"}}},
        },
        "email": {"hidden": True},
    },
}


@both_write_modes
def test_a_table_that_leaves_the_config_loses_all_of_ours_and_is_not_deleted(emit, hub):
    rules = {"slack": {"operation": "add_slack_link"}}
    define = {"terms": {"T": None, "Id": None}, "domains": {"D": None}}
    define["structured_properties"] = {"io.x": {"type": "number"}, "io.y": None}
    emit({"t": EVERYTHING, "u": {}}, "--verify", meta_mapping=rules, define=define)
    field = f"urn:li:schemaField:({T},id)"
    assert hub.properties(T) == {
        "slack": "#a",
        "id.unit": "n",
        "primary_key": "id",
        "foreign_keys": "(u_id) -> p.d.u(id)",
    }
    assert (field_tags(hub, T), field_descriptions(hub, T)) == ({"email": {"Hidden"}}, {"id": "Key."})
    assert len({fact.kind for fact in read_facts(hub.entities[T])}) == 11
    assert hub.aspect(field, "structuredProperties")["properties"][0]["values"] == [{"string": "a"}]

    emit({"u": {}}, "--verify", "--allow-mass-removal", meta_mapping=rules)
    assert [fact.kind for urn in (T, field, CONTAINER) for fact in read_facts(hub.entities[urn])] == ["description"]
    assert not {"status", "schemaMetadata"} & {each["aspectName"] for each in hub.proposals}


@both_write_modes
def test_what_a_person_set_first_is_neither_doubled_nor_claimed(emit, hub):
    in_the_ui = {
        "owner": "urn:li:corpuser:clerk",
        "type": "CUSTOM",
        "typeUrn": "urn:li:ownershipType:__system__business_owner",
    }
    owners = {"owners": [in_the_ui, {"owner": "urn:li:corpuser:other", "type": "NONE"}]}
    hub.put(T, "ownership", owners)
    hub.put(T, "globalTags", tag_list("pii"))
    emit({"t": {"owner": ["clerk", "editor"], **tagged("pii")}})
    assert len(hub.aspect(T, "ownership")["owners"]) == 3
    emit({"t": {}})
    assert (hub.aspect(T, "ownership")["owners"], hub.tags(T)) == (owners["owners"], {"pii"})


def test_someone_elses_opt_in_stays_until_it_is_adopted_or_overruled(emit, hub):
    for urn in (T, U):
        hub.put(urn, "globalTags", tag_list(OPT_IN))
    assert emit({"t": {}, "u": {"catalogue": True}}, adopt_existing=True).codes == ["datahub-opt-in-not-ours"]
    assert hub.tags(T) == {OPT_IN}
    emit({"t": {"catalogue": False}, "u": {}})
    assert hub.tags(T) == hub.tags(U) == set()


def test_the_record_survives_the_stock_source_and_properties_come_back(emit, hub):
    emit({"t": {"catalogue": True, "meta": {"a": "1"}}})
    hub.put(T, "datasetProperties", {"customProperties": {"size": "9"}})
    emit({"t": {"meta": {"a": "1"}}})
    assert (hub.properties(T), hub.tags(T)) == ({"a": "1", "size": "9"}, set())


def test_a_displaced_property_comes_back(emit, hub):
    hub.put(T, "datasetProperties", {"customProperties": {"a": "theirs"}, "description": "Ours. "})
    for value in ("ours", "ours again"):
        emit({"t": {"description": "Ours.", "meta": {"a": value}}})
        assert hub.properties(T) == {"a": value}
    emit({"t": {}})
    assert hub.aspect(T, "datasetProperties") == {"customProperties": {"a": "theirs"}, "description": "Ours. "}


def test_a_persons_column_description_is_never_overwritten_or_removed(emit, hub):
    emit({"t": {"columns": {"a": {"description": "One."}, "b": {"description": "One."}}}})
    edited = hub.aspect(T, "editableSchemaMetadata")
    edited["editableSchemaFieldInfo"][0]["description"] = "By hand."
    hub.put(T, "editableSchemaMetadata", edited)
    outcome = emit({"t": {"columns": {"a": {"description": "Two."}, "b": {"description": "Two."}}}})
    assert (field_descriptions(hub, T), outcome.codes) == ({"a": "By hand.", "b": "Two."}, ["datahub-value-kept"])
    emit({"t": {}})
    assert field_descriptions(hub, T) == {"a": "By hand."}


def test_a_typo_in_the_owner_removes_nobody_and_does_not_hold_up_an_opt_out(emit, hub):
    emit({"t": {"catalogue": True, "meta": {"datahub": {"owners": ["clerk"]}}}})
    assert emit({"t": {"meta": {"datahub": "clerk"}}}, status=1).errors == {"meta-malformed"}
    assert (hub.owners(T), hub.tags(T)) == ({"clerk"}, set())


def test_a_selection_leaves_the_rest_and_the_container(emit, hub):
    emit({"t": {"catalogue": True}, "u": {"catalogue": True}, "gone": {"owner": "clerk"}})
    emit({"t": {}, "u": {}}, "--select", "t")
    assert (hub.tags(T), hub.tags(U), hub.tags(CONTAINER)) == (set(), {OPT_IN}, {OPT_IN})
    assert hub.owners(dataset("p.d.gone")) == {"clerk"}
    emit({"t": {}, "u": {}}, "--select", "u")
    assert hub.tags(CONTAINER) == set()


STOPPED = ["datahub-mass-removal", "nothing-declared"]
MANY = {f"t{number}": {"catalogue": True, "owner": "clerk"} for number in range(6)}


@pytest.mark.parametrize("left", [{}, {"t0": {"catalogue": True, "owner": ["clerk", "editor"]}}])
def test_a_mass_removal_waits_for_consent_while_adding_goes_on(emit, hub, left):
    emit(MANY)
    for _ in range(2):
        assert emit(left, status=1, file="elsewhere/governance.yaml").codes == (STOPPED[:1] if left else STOPPED)
    assert hub.tags(dataset("p.d.t5")) == hub.tags(CONTAINER) == {OPT_IN}
    assert hub.owners(dataset("p.d.t0")) == ({"clerk", "editor"} if left else {"clerk"})
    emit(left, "--allow-mass-removal")
    assert (hub.tags(dataset("p.d.t5")), hub.tags(CONTAINER)) == (set(), {OPT_IN} if left else set())


def test_an_emptied_config_waits_for_consent_however_little_it_managed(emit, hub):
    emit({"t": {"catalogue": True}})
    assert emit({}, status=1).codes == STOPPED
    emit({"p.e.u": {"catalogue": True}}, file="b/governance.yaml")
    unplaced = emit({}, "--allow-mass-removal", status=1, file="new-machine/governance.yaml")
    assert unplaced.codes == STOPPED
    assert hub.tags(T) == hub.tags(dataset("p.e.u")) == {OPT_IN}


def test_a_new_owner_for_every_table_is_no_mass_removal_but_a_tag_is_no_opt_in(emit, hub):
    def every_table(**rule):
        return {f"t{number}": rule for number in range(12)}

    emit(every_table(owner="clerk", catalogue=True))
    emit(every_table(owner="editor", catalogue=True))
    assert hub.owners(dataset("p.d.t0")) == {"editor"}
    assert emit(every_table(owner="editor", **tagged("new")), status=1).codes == ["datahub-mass-removal"]


def test_the_removal_limit_is_a_setting(emit, hub):
    emit(MANY)
    emit({}, top={"max_removal_percent": 100})
    assert hub.tags(CONTAINER) == set()


def test_two_unnamed_repositories_leave_each_other_alone_and_share_a_container(emit, hub):
    emit({"t": {"catalogue": True}}, file="a/governance.yaml")
    assert emit({"u": {"catalogue": True}}, file="b/governance.yaml").codes == ["datahub-other-pipeline"]
    emit({"t": {}}, file="new-machine/governance.yaml")
    assert (hub.tags(T), hub.tags(U), hub.tags(CONTAINER)) == (set(), {OPT_IN}, {OPT_IN})
    emit({"u": {}}, file="b/governance.yaml")
    assert hub.tags(CONTAINER) == set()


def test_a_name_can_be_given_later_and_then_needs_no_table_in_common(emit, hub):
    emit({"t": {"catalogue": True}})
    emit({"t": {"catalogue": True}}, pipeline_name="a")
    emit({"t": {"catalogue": True}}, pipeline_name="a", env="DEV")
    emit({"u": {}}, pipeline_name="a", file="b/governance.yaml")
    assert (hub.tags(T), hub.tags(dataset("p.d.t", env="DEV"))) == (set(), {OPT_IN})


def test_two_unnamed_pipelines_at_one_path_and_in_one_dataset_stay_apart(emit, hub):
    emit({"t": {"catalogue": True}})
    assert emit({"u": {"catalogue": True}}).codes == ["datahub-other-pipeline"]
    emit({"t": {"catalogue": True}})
    assert (hub.tags(T), hub.tags(U)) == ({OPT_IN}, {OPT_IN})


@pytest.mark.parametrize(
    ("blob", "said"),
    [('{"format": 2}', "format version 2"), ("{", "damaged"), ('{"format": 1, "content": "AAAA"}', "damaged")],
)
def test_a_record_that_cannot_be_read_stops_the_run(emit, hub, blob, said):
    hub.put("urn:li:platformResource:pipeline-governance", "platformResourceInfo", {"value": {"blob": blob}})
    assert said in emit({"t": {"catalogue": True}}, status=3).findings("datahub-record-unreadable")[0]["message"]
    assert hub.proposals == []


def test_containers_have_their_own_metadata_and_take_tags_from_opted_in_tables(emit, hub):
    hub.put(CONTAINER, "containerProperties", {"name": "Theirs", "customProperties": {"location": "EU"}})
    rule = {
        "match": "d",
        "owner": "Records, Clerk <clerk@example.org>",
        "description": "Loans.",
        "tags": "core",
        "meta": {"slack": "#a"},
    }
    tables = {"t": {"catalogue": True, **tagged("area:courts", "x")}, "u": tagged("area:prison")}
    emit(tables, containers=[rule], roll_up_tags="area:*")
    assert (hub.tags(CONTAINER), hub.owners(CONTAINER)) == ({OPT_IN, "core", "area:courts"}, {"clerk"})
    assert hub.aspect(CONTAINER, "containerProperties") == {
        "name": "Theirs",
        "description": "Loans.",
        "customProperties": {"location": "EU", "slack": "#a"},
    }
    assert hub.aspect(T, "container") == {"container": CONTAINER}


def test_documentation_tags_follow_coverage(emit, hub):
    columns = {"a": {"description": "A."}, "b": {}}
    for description, threshold, tag in (
        ("T.", 51, "needs_documentation"),
        ("T.", 50, "well_documented"),
        ("", 0, "needs_documentation"),
    ):
        emit({"t": {"description": description, "columns": columns}}, documentation={"threshold": threshold})
        assert hub.tags(T) == {tag}


def test_case_is_kept_unless_the_server_lowers_it(emit, hub):
    emit({"Cases": {"catalogue": True}})
    assert hub.tags(dataset("p.d.Cases")) == {OPT_IN}
    hub.config["datasetUrnNameCasing"] = True
    emit({"Cases": {"catalogue": True}})
    assert (hub.tags(dataset("p.d.Cases")), hub.tags(dataset("p.d.cases"))) == (set(), {OPT_IN})


def test_a_dated_copy_does_not_speak_for_its_table(emit, hub):
    tables = {"t": {"owner": "clerk"}, "t_20251121": {"owner": "editor", "catalogue": True}}
    assert emit(tables).codes == ["datahub-urn-shared"]
    emit(tables, "--select", "t_20251121")
    assert (hub.owners(T), hub.tags(T)) == ({"clerk"}, set())


NAMES = st.sets(st.sampled_from("abc"))


@both_write_modes
@settings(max_examples=8)
@given(st.lists(st.tuples(NAMES, NAMES, NAMES), max_size=4))
def test_whatever_people_and_the_config_do_only_ours_is_removed(emit, hub, steps):
    name = f"t{len(hub.requests)}"
    theirs, ours = set(), set()
    for added, deleted, wanted in steps:
        theirs, ours = (theirs | added - ours) - deleted, ours - deleted
        hub.put(dataset(f"p.d.{name}"), "globalTags", tag_list(*sorted(theirs | ours)))
        emit({name: tagged(*sorted(wanted))}, pipeline_name=name)
        ours = wanted - theirs
        assert hub.tags(dataset(f"p.d.{name}")) == theirs | wanted


def test_a_selection_does_not_respell_the_owner_of_another_container(emit, hub):
    for args in ((), ("--select", "u")):
        emit({"t": {}, "p.e.u": {}}, *args, containers=[{"match": "d", "owner": "CLERK"}])
        assert hub.owners(CONTAINER) == {"clerk"}
