"""A misspelt name must not pass for that of something which is still to come."""

import pytest

from support.estate import PEOPLE, pasted, rule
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
