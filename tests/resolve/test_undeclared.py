"""A glob that names a dataset or a project hides its column in every table there, declared or not."""

import pytest

from support.estate import PEOPLE, pasted, rule

OTHER, SECOND = "acme.crm.leads", "acme.crm.staff"


@pytest.fixture
def declared(estate):
    estate.people()
    estate.pipeline(declarations=[PEOPLE])


def view_of(name):
    return {"query": f"SELECT * FROM `{name}`", "useLegacySql": False}


@pytest.mark.parametrize("match", ["acme.crm.*", "crm.*", "CRM.*", "ACME.Crm.*", "acme.*.*", "ac*.c*.*"])
def test_a_readable_one_is_an_error_and_is_not_written(estate, declared, match):
    estate.make(OTHER, SECOND)
    estate.configure(rule(match, hidden=True))
    outcome = estate.run("sync")
    [finding] = outcome.findings("undeclared-exposed")
    assert (outcome.status, estate.bigquery.tags(OTHER), estate.bigquery.tags(PEOPLE)) == (1, {}, {"email": estate.tag})
    assert estate.run("inventory").status == 1

    estate.configure(rule(match, hidden=True), *pasted(finding)["tables"])
    assert estate.run("sync").status == 0
    assert estate.bigquery.tags(OTHER) == estate.bigquery.tags(SECOND) == {"email": estate.tag}


def test_so_is_one_in_a_dataset_where_the_pipeline_has_nothing(estate, declared):
    estate.make("acme.crm_old.people")
    estate.configure(rule("crm*.*", hidden=True))
    assert [each["table"] for each in estate.run("sync").findings("undeclared-exposed")] == ["acme.crm_old.people"]


def test_each_field_of_a_hidden_record_counts(estate, declared):
    columns = {"email": "STRUCT<home STRING, work STRING>"}
    estate.make(OTHER, columns=columns, tags={"email.home": estate.tag})
    estate.configure(rule("crm.*", hidden=True))
    assert [each["column"] for each in estate.run("sync").findings("undeclared-exposed")] == ["email.work"]


def test_a_family_of_shards_is_declared_once(estate, declared):
    shards = ["acme.crm.hits_20260101", "acme.crm.hits_20260102"]
    estate.make(*shards)
    estate.configure(rule("crm.*", hidden=True))
    [finding] = estate.run("sync").findings("undeclared-exposed")
    [declaration] = pasted(finding)["tables"]
    estate.configure(rule("crm.*", hidden=True), declaration)
    assert estate.run("sync").status == 0
    assert [estate.bigquery.tags(name) for name in shards] == [{"email": estate.tag}] * 2


@pytest.mark.parametrize("is_read", [False, True])
@pytest.mark.parametrize(("base", "status"), [(PEOPLE, 0), ("acme.other.bare", 1)])
def test_a_view_is_judged_by_what_it_reads(estate, declared, base, status, is_read):
    estate.make("acme.other.bare")
    estate.make(OTHER, view=view_of(base))
    estate.make("acme.marts.ids", columns={"id": "INT64"})
    estate.pipeline({"acme.marts.ids": f"SELECT id FROM {OTHER if is_read else PEOPLE}"}, declarations=[PEOPLE])
    estate.configure(rule("crm.*", hidden=True))
    assert estate.run("sync").status == status


def test_tables_that_are_tagged_exempt_or_without_the_column_pass(estate, declared):
    estate.make(OTHER, tags={"email": estate.other_tag})
    estate.make(SECOND)
    estate.make("acme.crm.towns", columns={"town": "STRING"})
    estate.configure(rule("crm.*", hidden=True), rule("crm.st*", hidden=False, not_pii="Work addresses."))
    assert [estate.run("sync").findings("undeclared-exposed"), estate.bigquery.tags(SECOND)] == [[], {}]


def test_a_declared_table_is_no_other_one_for_being_listed_in_another_letter_case(estate):
    estate.bigquery.create_dataset("acme.crm", isCaseInsensitive=True)
    estate.make("acme.crm.People")
    estate.pipeline(declarations=[PEOPLE])
    estate.configure(rule("crm.*", hidden=True))
    assert estate.run("sync").status == 0


@pytest.mark.parametrize("hiding", [rule("*", hidden=True), rule("crm.*", hidden=True) | {"where": {"type": "decl*"}}])
def test_a_glob_on_the_name_alone_or_with_a_where_means_the_pipeline_s_tables(estate, declared, hiding):
    estate.make(OTHER)
    estate.configure(hiding)
    outcome = estate.run("sync")
    assert (outcome.status, "neither builds nor reads" in outcome.json["coverage"][-1]) == (0, True)


def test_another_environment_answers_for_its_own_datasets(estate):
    estate.make("acme.marts.people", "acme.marts_ci.people")
    estate.pipeline({"acme.marts_ci.people": "SELECT 1 AS id, 'a' AS email, 'b' AS town"})
    estate.configure(rule("marts*.*", hidden=True), environments={"ci": {"datasets": "acme.marts_ci"}})
    assert estate.run("sync", "--env", "ci").status == 0


def test_a_waiver_must_cover_them_all(estate, declared):
    estate.make(OTHER, SECOND)
    for table, status in ((OTHER, 1), ("crm.*", 0)):
        waiver = {"code": "undeclared-exposed", "table": table, "reason": "IAM closes it."}
        estate.configure(rule("crm.*", hidden=True), findings={"waive": [waiver]})
        assert estate.run("sync").status == status


def test_a_dataset_that_may_not_be_listed_fails_the_run(estate, declared):
    estate.configure(rule("crm.*", hidden=True))
    estate.faults.deny("bigquery.tables.list", "acme.crm*")
    assert (estate.run("sync").status, estate.bigquery.tags(PEOPLE)) == (3, {"email": estate.tag})
