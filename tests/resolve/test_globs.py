"""A glob speaks of any table that a run meets, but never weakens protection on one that the run does not write to."""

from pathlib import Path

import pytest

from governance import api
from governance.bigquery.warehouse import Warehouse
from governance.model import TableRef
from governance.workflow.project import load_config, load_project
from support.estate import COLUMNS, PEOPLE, rule, waiver
from support.pipelines import model, source
from support.repairs import is_protected_after_repair

COPY, VIEW = "acme.marts.copy", "acme.marts.people_view"
MIRRORS = [{"from": "crm", "to": "stable"}]
REASON = "A shared inbox."
MEMBERS, FAMILY = "acme.raw.members", "acme.raw.ev_*"
HIDDEN = {"meta": {"hidden": True}}


def everything_from(name):
    return f"SELECT * FROM `{name}`"


def create(estate, *names, **keys):
    for name in names:
        estate.bigquery.create_table(name, COLUMNS, **keys)


@pytest.mark.parametrize("select", [(), ("--select", COPY)])
def test_a_glob_on_a_mirror_reaches_a_copy_of_it(estate, select):
    create(estate, PEOPLE, "acme.stable.people", COPY)
    estate.pipeline({COPY: everything_from("acme.stable.people")}, declarations=[PEOPLE])
    estate.configure(rule("stable.*", hidden=True), mirrors=MIRRORS)
    assert estate.run("explain", "copy.email").json["lineage"][0]["status"] == "hidden"
    estate.run("apply", *select)
    assert estate.bigquery.tags(COPY) == {"email": estate.tag}


@pytest.mark.parametrize("setting", [{"not_pii": REASON}, {"hidden": False}])
@pytest.mark.parametrize("origin", ["acme.other.people", "acme.stable.no_origin"])
def test_a_glob_does_not_stop_the_tag_of_a_table_that_is_not_ours(estate, origin, setting):
    create(estate, origin, tags={"email": estate.other_tag})
    create(estate, COPY)
    estate.pipeline({COPY: everything_from(origin)})
    estate.configure(rule(f"{origin.split('.')[1]}.*", **setting), mirrors=MIRRORS)
    estate.run("apply", "--allow-untag")
    assert estate.bigquery.tags(COPY) == estate.bigquery.tags(origin) == {"email": estate.other_tag}


@pytest.mark.parametrize("read", [PEOPLE, "acme.other.between"])
def test_a_glob_s_tag_does_not_displace_the_live_one_upstream(estate, read):
    estate.people(tags={"email": estate.other_tag})
    create(estate, "acme.other.between", view={"query": everything_from(PEOPLE)})
    estate.bigquery.create_table(COPY, {"contact": "STRING"})
    estate.pipeline({COPY: f"SELECT email AS contact FROM `{read}`"})
    estate.configure(rule("*", hidden=True))
    estate.run("apply")
    assert estate.bigquery.tags(COPY) == {"contact": estate.other_tag}


def test_a_view_is_not_protected_by_a_glob_on_a_table_that_no_run_tags(estate):
    estate.people()
    create(estate, VIEW, view={"query": everything_from(PEOPLE)})
    estate.pipeline(views={VIEW: everything_from(PEOPLE)})
    estate.configure(rule("*", hidden=True))
    assert "hidden-column-exposed" in estate.run("apply").codes
    project = load_project(load_config(Path("governance.yaml")))
    report = api.repair(project, [TableRef.parse(VIEW)], Warehouse.connect(project.config.bigquery), None)
    assert "hidden-column-exposed" in [finding.code.name for finding in report.findings]


@pytest.mark.parametrize("setting", [{"not_pii": REASON}, {"hidden": False}])
def test_a_rule_for_some_shards_leaves_the_others_protected(estate, setting):
    old, new = "acme.web.hits_20240101", "acme.web.hits_20250101"
    create(estate, old, new, tags={"email": estate.tag})
    create(estate, COPY)
    estate.pipeline({COPY: everything_from(new)}, declarations=["acme.web.hits_*"])
    estate.configure(rule("hits_2024*", **setting))
    estate.run("apply", "--allow-untag")
    assert estate.bigquery.tags(new) == estate.bigquery.tags(COPY) == {"email": estate.tag}


@pytest.mark.parametrize("family", ["acme.web.hits_20250101", "acme.web.hits_*"])
def test_a_shard_that_is_read_in_another_letter_case_passes_on_its_tag(estate, family):
    estate.bigquery.create_dataset("acme.web", isCaseInsensitive=True)
    create(estate, "acme.web.hits_20240101", "acme.web.hits_20250101", COPY)
    estate.pipeline({COPY: everything_from("acme.web.HITS_20240101")}, declarations=[family])
    estate.configure({"match": family, "columns": {"email": {"hidden": True}}})
    assert estate.run("apply").status == 0
    assert estate.bigquery.tags(COPY) == {"email": estate.tag}


def test_a_view_is_only_as_protected_as_what_its_live_definition_reads(estate):
    estate.people(tags={"email": estate.tag})
    create(estate, "acme.other.bare")
    create(estate, VIEW, view={"query": everything_from("acme.other.bare")})
    estate.pipeline(views={VIEW: everything_from(PEOPLE)})
    estate.configure(rule(VIEW, hidden=True))
    scan = estate.run("scan", "acme", "--include", "marts.*")
    assert (VIEW, "email") in [(each["table"], each["column"]) for each in scan.findings("untagged-pii")]
    assert [finding["table"] for finding in estate.run("apply").findings("hidden-column-exposed")] == [VIEW]


def test_scan_reports_a_bare_copy_of_a_hidden_column_whatever_its_name(estate):
    estate.people(tags={"email": estate.tag})
    estate.bigquery.create_table(COPY, {"c7": "STRING"})
    estate.pipeline({COPY: f"SELECT email AS c7 FROM `{PEOPLE}`"})
    estate.configure()
    [finding] = estate.run("scan", "acme", "--include", "marts.*").findings("untagged-pii")
    assert (finding["table"], finding["column"], finding["remedy"]) == (COPY, "c7", "Run `governance sync`.")


@pytest.mark.parametrize("command", ["check", "sync"])
@pytest.mark.parametrize(
    ("rules", "errors"),
    [
        ([rule("*", hidden=False)], {"glob-unhides"}),
        ([rule("raw.mem*", "EMAIL", hidden=False)], {"glob-unhides"}),
        ([rule("*", hidden=False, not_pii=REASON)], set()),
        ([rule("members", hidden=False)], set()),
        ([rule("members", hidden=False), rule("*", hidden=False)], set()),
        ([rule("*", hidden=False), rule("members", hidden=True)], set()),
        ([rule("*", "town", hidden=False)], set()),
    ],
)
def test_a_glob_needs_a_reason_to_unhide_what_the_pipeline_hides(estate, command, rules, errors):
    estate.make("acme.raw.members")
    estate.dbt(source("members", {"email": {"meta": {"hidden": True}}}))
    estate.configure(*rules)
    assert estate.run(command).errors == errors


@pytest.mark.parametrize("by_rule", [False, True])
def test_a_glob_with_no_reason_leaves_the_column_hidden(estate, by_rule):
    staff = "acme.raw.staff"
    estate.make(MEMBERS, tags={"email": estate.tag})
    estate.make(staff)
    estate.dbt(*(source(name, {} if by_rule else {"email": HIDDEN}) for name in ("members", "staff")))
    named = [rule(MEMBERS, hidden=True), rule("staff", hidden=True)] if by_rule else []
    estate.configure(*named, rule("*", hidden=False))
    assert is_protected_after_repair(staff) and is_protected_after_repair(MEMBERS)
    assert estate.run("sync", "--allow-untag").errors == {"glob-unhides"}
    assert [estate.bigquery.tags(name) for name in (MEMBERS, staff)] == [{"email": estate.tag}] * 2

    estate.configure(*named, rule("*", hidden=False), findings=waiver("glob-unhides", "*"))
    assert estate.run("sync").errors == {"config-invalid"}


@pytest.mark.parametrize("by_rule", [False, True])
@pytest.mark.parametrize(("declared", "name"), [("members", "members"), ("ev_*", "ev_20260101")])
def test_and_so_a_field_of_a_hidden_record(estate, by_rule, declared, name):
    fields = [{"name": "postcode", "type": "STRING"}]
    estate.make(f"acme.raw.{name}", columns=[{"name": "address", "type": "RECORD", "fields": fields}])
    estate.dbt(source(declared, {} if by_rule else {"address": HIDDEN}))
    named = [rule(f"raw.{declared}", "address", hidden=True)] if by_rule else []
    estate.configure(rule("*", "address.postcode", hidden=False), *named)
    assert estate.run("sync").errors == {"glob-unhides"}
    assert estate.bigquery.tags(f"acme.raw.{name}") == {"address.postcode": estate.tag}


@pytest.mark.parametrize(
    ("columns", "rules"),
    [({}, [rule("raw.*", hidden=True), rule("*", hidden=False)]), ({"email": HIDDEN}, [rule(FAMILY, hidden=False)])],
    ids=["over a glob", "by a wildcard's name"],
)
def test_what_needs_no_reason_to_unhide(estate, columns, rules):
    estate.make("acme.raw.ev_20260101", tags={"email": estate.tag})
    estate.dbt(source("ev_*", columns))
    estate.configure(*rules)
    assert (estate.run("sync", "--allow-untag").errors, estate.bigquery.tags("acme.raw.ev_20260101")) == (set(), {})


def test_a_glob_that_meets_only_a_disabled_model_fails_nothing(estate):
    estate.make(MEMBERS)
    old = model("old", {"email": HIDDEN}, config={"enabled": False})
    estate.dbt(source("members"), disabled={old["unique_id"]: [old]})
    estate.configure(rule("*", hidden=False))
    assert estate.run("sync").errors == set()

    estate.make("acme.marts.old")
    estate.run("sync")
    assert estate.bigquery.tags("acme.marts.old") == {"email": estate.tag}


ADDRESS = {"address": "STRUCT<postcode STRING, country STRING>"}
WHOLE_ADDRESS = {"address.postcode", "address.country"}
UNHIDING = [{"hidden": False}, {"not_pii": REASON}, {"hidden": False, "not_pii": REASON}]


@pytest.mark.parametrize("setting", UNHIDING)
@pytest.mark.parametrize(
    ("hiding", "other", "glob"),
    [
        ("ev_*", "ev_20260101", "ev_2026*"),
        ("ev_20250101", "ev_20260101", "ev_2026*"),
        ("ev_*", "ev_2026*", "*_2026*"),
        ("ev_*", "unrelated", "ev_2026*"),
    ],
)
def test_a_glob_for_some_shards_does_not_unhide_a_field_of_their_family_s_record(estate, hiding, other, glob, setting):
    shards = ["acme.raw.ev_20250101", "acme.raw.ev_20260101", "acme.raw.ev_20270101"]
    estate.make(*shards, columns=ADDRESS)
    estate.dbt(source(hiding, {"address": HIDDEN}), source(other))
    estate.configure(rule(glob, "address.postcode", **setting))
    estate.run("sync")
    assert [set(estate.bigquery.tags(name)) for name in shards] == [WHOLE_ADDRESS] * 3


@pytest.mark.parametrize("setting", UNHIDING[:2])
@pytest.mark.parametrize(("hiding", "other"), [("ev_20260101", "ev_*"), ("ev_20260101", "unrelated")])
def test_nor_does_one_for_every_table_without_both_settings(estate, hiding, other, setting):
    estate.make("acme.raw.ev_20260101", columns=ADDRESS)
    estate.dbt(source(hiding, {"address": HIDDEN}), source(other))
    estate.configure(rule("*", "address.postcode", **setting))
    estate.run("sync")
    assert set(estate.bigquery.tags("acme.raw.ev_20260101")) == WHOLE_ADDRESS


def test_a_glob_s_exemption_alone_does_not_unhide_a_field(estate):
    estate.make(MEMBERS, columns=ADDRESS)
    estate.dbt(source("members", {"address": HIDDEN}))
    estate.configure(rule("*", "address.postcode", not_pii=REASON))
    assert (estate.run("sync").status, set(estate.bigquery.tags(MEMBERS))) == (0, WHOLE_ADDRESS)


@pytest.mark.parametrize(
    ("columns", "rules"),
    [
        ({"address": HIDDEN}, [rule("*", "address.country", hidden=False, not_pii=REASON)]),
        ({"address": HIDDEN}, [rule(FAMILY, "address.country", not_pii=REASON)]),
        ({"address": HIDDEN}, [rule("ev_20260101", "address.country", not_pii=REASON)]),
        (
            {"address": HIDDEN},
            [rule("ev_20260101", "address.country", not_pii=REASON), rule("*", "address.country", not_pii=REASON)],
        ),
        ({}, [rule("*", "address", hidden=True), rule("*", "address.country", not_pii=REASON)]),
        ({}, [rule("ev_2*", "address", hidden=True), rule("ev_2*", "address.country", not_pii=REASON)]),
    ],
)
def test_what_does_exempt_a_field_of_a_family_s_record(estate, columns, rules):
    shards = ["acme.raw.ev_20260101", "acme.raw.ev_20260102"]
    estate.make(*shards, columns=ADDRESS)
    estate.dbt(source("ev_*", columns), source("ev_20260101"))
    estate.configure(*rules)
    assert estate.run("sync").status == 0
    assert [set(estate.bigquery.tags(name)) for name in shards] == [{"address.postcode"}] * 2


@pytest.mark.parametrize("match", ["*", FAMILY])
def test_a_rule_s_own_exception_holds_for_an_undated_table_under_a_wildcard(estate, match):
    estate.make("acme.raw.ev_eu", columns=ADDRESS)
    estate.dbt(source("ev_*"))
    estate.configure(rule(match, "address", hidden=True), rule(match, "address.country", not_pii=REASON))
    assert (estate.run("sync").status, set(estate.bigquery.tags("acme.raw.ev_eu"))) == (0, {"address.postcode"})
