"""A misspelt name must not pass for that of something which is still to come."""

import pytest

from governance.bigquery import bulk, information_schema
from governance.bigquery.sql import information_schema as schema_of
from support.dfe_corpus import call, entity, key
from support.estate import PEOPLE, QUICK, pasted, rule
from support.googlesql import analyse
from support.pipelines import source


def hiding(column):
    return {column: {"meta": {"hidden": True}}}


@pytest.mark.parametrize("identifier", ["events_*", "events_20250101"])
@pytest.mark.parametrize(("column", "is_error"), [("emial", True), ("email", False)])
def test_some_shard_must_have_a_family_s_hidden_column(estate, identifier, column, is_error):
    estate.make("acme.raw.events_20260101", columns={"id": "INT64"})
    estate.make("acme.raw.events_20260102")
    estate.dbt(source("events", hiding(column), identifier=identifier))
    estate.configure()
    outcome = estate.run("sync")
    remedies = [each["remedy"] for each in outcome.findings("hidden-column-missing")]
    assert (outcome.status, remedies) == (int(is_error), ['Did you mean "email"?'] * is_error)


@pytest.mark.parametrize("name", ["acme.crm.peple", "acme.cmr.people", "acmr.crm.people"])
def test_a_rule_s_table_is_misspelt_if_one_of_nearly_that_name_is_readable(estate, name):
    estate.people()
    estate.pipeline(declarations=[PEOPLE])
    estate.configure(rule(name, hidden=True))
    outcome = estate.run("sync")
    [finding] = outcome.findings("rule-unmatched")
    assert (outcome.status, finding["remedy"].partition("?")[0]) == (1, f'Did you mean "{PEOPLE}"')

    estate.configure(rule(name, hidden=True), **pasted(finding))
    assert estate.run("sync").status == 0


@pytest.mark.parametrize("identifier", ["evnts_*", "Events_*", "People"])
def test_so_is_a_source(estate, identifier):
    estate.make("acme.raw.events_20260101", "acme.raw.people")
    estate.dbt(source("input", hiding("email"), identifier=identifier))
    estate.configure()
    outcome = estate.run("sync")
    assert (outcome.status, len(outcome.findings("rule-unmatched"))) == (1, 1)


@pytest.mark.parametrize(
    "rules",
    [
        [rule("acme.crm.invoices", hidden=True)],
        [rule("acme.crm.people_v2", "phone", hidden=True)],
        [rule("acme.crm.people_v2", hidden=True), rule(PEOPLE, hidden=True)],
    ],
    ids=["unlike", "another column", "hidden there too"],
)
def test_a_table_that_is_still_to_come_is_only_a_warning(estate, rules):
    estate.people()
    estate.configure(*rules)
    outcome = estate.run("sync")
    assert (outcome.status, outcome.codes) == (0, ["table-missing"])


@pytest.mark.parametrize(("others", "status"), [([], 1), (["acme.crm.people_abroad"], 0)])
def test_a_selection_finds_a_misspelt_column_if_it_has_all_of_the_rule_s_tables(estate, others, status):
    estate.people()
    estate.pipeline(declarations=[PEOPLE, *others])
    estate.configure(rule("people*", "emial", hidden=True))
    assert estate.run("sync", "--select", "people").status == status


def test_a_table_that_is_only_looked_at_for_a_hint_need_not_be_readable(estate):
    estate.make(PEOPLE, "acme.crm.staff_2025")
    estate.faults.deny("bigquery.tables.get", "acme.crm.staff_2025")
    estate.configure(rule(PEOPLE, hidden=True), rule("acme.crm.staff_2026", hidden=True))
    assert estate.run("sync").codes == ["table-missing"]


def test_a_name_that_lacks_its_wildcard_is_a_typo(estate):
    estate.make("acme.web.ev_20260101")
    estate.configure(rule("acme.web.ev", hidden=True))
    outcome = estate.run("sync")
    [finding] = outcome.findings("rule-unmatched")
    assert (outcome.status, finding["remedy"].partition("?")[0]) == (1, 'Did you mean "acme.web.ev_*"')


MISPLACED = "acme.landing.people"


def meant(outcome):
    return [each["remedy"].split('"')[1] for each in outcome.findings("rule-unmatched")]


@pytest.mark.parametrize(
    ("by", "declared", "actual", "hint"),
    [
        ("rule", "people", "people", "people"),
        ("dataform", "people", "people", "people"),
        ("dbt", "people", "people", "people"),
        ("rule", "people", "People", "People"),
        ("rule", "ev_20250101", "ev_20260101", "ev_*"),
        ("dbt", "ev_*", "ev_20260101", "ev_*"),
        ("dbt", "ev_*", "ev_202601", "ev_202601"),
    ],
)
def test_a_table_is_in_the_wrong_dataset_if_another_has_it_readable(estate, by, declared, actual, hint):
    estate.make(f"acme.crm.{actual}", "acme.raw.towns")
    if by == "dbt":
        estate.dbt(source("input", hiding("email"), identifier=declared))
    elif by == "dataform":
        estate.pipeline(declarations=[f"acme.raw.{declared}"])
    rules = [] if by == "dbt" else [rule(f"acme.raw.{declared}", hidden=True)]
    estate.configure(*rules)
    outcome = estate.run("sync")
    assert (outcome.status, meant(outcome)) == (1, [f"acme.crm.{hint}"])

    estate.configure(*rules, **pasted(outcome.findings("rule-unmatched")[0]))
    assert estate.run("sync").status == 0


def test_so_are_the_raw_events_of_a_dfe_analytics_call(estate, write):
    pairs = "ARRAY<STRUCT<key STRING, value ARRAY<STRING>>>"
    write("calls.json", [call(entity("members", key("phone", hidden=True)), tag=estate.tag)])
    estate.make("acme.streamed.events", "acme.dataform.events_app", columns={"data": pairs, "hidden_data": pairs})
    estate.configure(
        sources=[{"type": "dfe-analytics", "path": "calls.json", "project": "acme", "dataset": "dataform"}]
    )
    assert meant(estate.run("sync")) == ["acme.streamed.events"]


@pytest.mark.parametrize("is_tagged", [False, True])
def test_a_record_or_a_view_elsewhere_is_judged_by_what_it_holds(estate, is_tagged):
    columns = {"home": "STRUCT<town STRING>"}
    tags = {"home.town": estate.tag} if is_tagged else {}
    estate.make("acme.crm.staff", "acme.crm.homes", columns=columns, tags=tags)
    estate.make(PEOPLE, columns=columns, view={"query": "SELECT * FROM acme.crm.staff"})
    estate.configure(rule(MISPLACED, "home", hidden=True), rule("acme.landing.homes", "home", hidden=True))
    assert sorted(meant(estate.run("sync"))) == ([] if is_tagged else ["acme.crm.homes", PEOPLE])


@pytest.mark.parametrize(("tables", "status"), [("people orders", 0), ("people", 1), ("people orders leads calls", 1)])
def test_another_target_s_build_of_a_model_is_not_the_missing_input(estate, tables, status):
    estate.make("acme.marts.orders", *(f"acme.sandbox_7.{name}" for name in tables.split()))
    models = {"acme.marts.people": f"SELECT * FROM {MISPLACED}", "acme.marts.orders": "SELECT 1 id, '' email, '' town"}
    estate.pipeline(models, declarations=[MISPLACED])
    estate.configure(rule(MISPLACED, hidden=True))
    assert estate.run("sync").status == status


@pytest.mark.parametrize(("others", "status"), [("acme.pr_*", 0), ("acme.dev_*", 1), ("acme.${SCHEMA}", 1)])
def test_nor_is_a_table_of_another_environment(estate, others, status):
    estate.make("acme.pr_7.people")
    environments = {"prod": {"datasets": ["acme.landing"]}, "ci": {"datasets": [others]}}
    estate.configure(rule(MISPLACED, hidden=True), environments=environments)
    assert estate.run("sync", "--env", "prod").status == status


@pytest.mark.parametrize(("denied", "codes"), [("list", ["rule-unmatched"]), ("*", [])])
def test_a_dataset_that_may_not_be_listed_is_asked_for_the_name(estate, denied, codes):
    estate.people()
    estate.faults.deny(f"bigquery.tables.{denied}", "acme.crm*")
    estate.configure(rule(MISPLACED, hidden=True))
    assert sorted(estate.run("sync").codes) == [*codes, "table-missing"]


def test_other_datasets_are_listed_once_and_only_for_a_missing_table_that_hides(estate):
    estate.make(PEOPLE, f"acme._script{'a' * 40}.staff", *(f"acme.team_{index}.notes" for index in range(10)))

    def listings(*rules):
        estate.configure(rule(PEOPLE, hidden=True), *rules)
        assert estate.run("sync").status == 0
        return len(estate.calls.of("tables.list"))

    assert listings() == 0
    plain = listings(rule("acme.crm.staff", description="Text."))
    assert plain < 3
    one = listings(rule("acme.crm.staff", hidden=True))
    assert listings(rule("acme.crm.staff", hidden=True), rule("acme.crm.leads", hidden=True)) == one == plain + 11


@pytest.mark.parametrize("how", ["query", "denied", "turned off"])
def test_one_query_finds_it_among_many_datasets(estate, how):
    estate.make(PEOPLE, *(f"acme.team_{index}.notes" for index in range(bulk.FEWEST_DATASETS)))
    if how == "denied":
        estate.faults.deny("bigquery.jobs.create")
    estate.configure(rule(MISPLACED, hidden=True), bigquery=QUICK | {"read_in_bulk": how != "turned off"})
    assert meant(estate.run("sync")) == [PEOPLE]
    assert (len(estate.calls.of("tables.list")) < 5) == (how == "query")


def test_that_query_is_valid_googlesql(estate):
    estate.people()
    sql = information_schema.NAMES_QUERY.replace("{schema}", schema_of("acme", "europe-west2"))
    analyse(estate.sandbox, sql.replace("@starts", "['people']"))
    with pytest.raises(Exception, match="Unrecognized name"):
        analyse(estate.sandbox, sql.replace("@starts", "starts"))


def test_a_family_with_no_shard_beside_one_that_has_some_starts_no_search(estate):
    estate.make("acme.ga.events_20260101", *(f"acme.team_{index}.notes" for index in range(20)))
    families = ["acme.ga.events_*", "acme.ga.events_intraday_*"]
    estate.pipeline(declarations=families)
    estate.configure(*(rule(each, hidden=True) for each in families[:1]), rule("acme.ga.*", hidden=True))
    assert estate.run("sync").status == 0
    assert len(estate.calls.of("tables.list")) < 5
