"""A clone or a snapshot has the values of its base table, and only those tags that the base had at the time."""

import pytest

from support.estate import pasted, rule
from support.pipelines import model, source

MEMBERS, COPY, OUT = "acme.raw.members", "acme.bk.copy", "acme.marts.out"
HIDDEN = rule(MEMBERS, hidden=True)
FROM_COPY = {OUT: f"SELECT * FROM {COPY}"}


def cloned(base=MEMBERS, definition="cloneDefinition"):
    reference = dict(zip(("projectId", "datasetId", "tableId"), base.split("."), strict=True))
    return {definition: {"baseTableReference": reference}}


def errors(outcome):
    return [(each["code"], each["table"]) for each in outcome.json["findings"] if each["severity"] == "error"]


def reads_of(estate, table):
    return [call for call in estate.calls if call.method == "tables.get" and call.table == table]


@pytest.mark.parametrize("definition", ["snapshotDefinition", "cloneDefinition"])
def test_it_and_its_readers_take_the_tags_of_its_base_table(estate, definition):
    estate.make(MEMBERS, OUT)
    estate.make(COPY, **cloned(definition=definition))
    estate.pipeline(FROM_COPY, declarations=[MEMBERS, COPY])
    estate.configure(HIDDEN)
    assert estate.run("sync").status == 0
    assert estate.bigquery.tags(COPY) == estate.bigquery.tags(OUT) == {"email": estate.tag}
    assert estate.run("plan").status == 0


def test_a_tag_on_an_undeclared_base_table_passes_through_a_snapshot_to_its_clone(estate):
    estate.make(MEMBERS, tags={"email": estate.other_tag})
    estate.make("acme.bk.first", **cloned(definition="snapshotDefinition"))
    estate.make(COPY, **cloned("acme.bk.first"))
    estate.pipeline(declarations=[COPY])
    estate.configure()
    assert errors(estate.run("sync")) == [("origin-exposed", "acme.bk.first")]
    assert estate.bigquery.tags(COPY) == {"email": estate.other_tag}


def test_one_that_is_read_but_not_declared_fails_the_run_until_it_is_named(estate):
    estate.make(MEMBERS, OUT)
    estate.make(COPY, **cloned())
    estate.pipeline(FROM_COPY, declarations=[MEMBERS])
    estate.configure(HIDDEN)
    outcome = estate.run("sync")
    assert errors(outcome) == [("origin-exposed", COPY)]
    assert (estate.bigquery.tags(COPY), estate.bigquery.tags(OUT)) == ({}, {"email": estate.tag})

    [finding] = outcome.findings("origin-exposed")
    estate.configure(HIDDEN, *pasted(finding)["tables"])
    assert estate.run("sync").status == 0
    assert estate.bigquery.tags(COPY) == {"email": estate.tag}


def test_the_base_table_is_the_origin_of_a_hidden_clone(estate):
    estate.make(MEMBERS)
    estate.make(COPY, **cloned())
    estate.pipeline(declarations=[COPY])
    estate.configure(rule(COPY, hidden=True))
    assert errors(estate.run("sync")) == [("origin-exposed", MEMBERS)]
    assert estate.bigquery.tags(MEMBERS) == {}


def test_a_table_that_was_restored_from_its_own_snapshot(estate):
    estate.make(MEMBERS, **cloned(COPY))
    estate.make(COPY, **cloned(definition="snapshotDefinition"))
    estate.configure(HIDDEN)
    assert errors(estate.run("sync")) == [("origin-exposed", COPY)]
    assert estate.bigquery.tags(MEMBERS) == {"email": estate.tag}


def test_a_closed_base_table_is_an_error_only_if_something_is_hidden(estate):
    estate.make(MEMBERS)
    estate.faults.deny("bigquery.tables.get", MEMBERS)
    estate.make(COPY, **cloned())
    estate.pipeline(declarations=[COPY])
    estate.configure()
    assert estate.run("sync").codes == []
    estate.configure(rule(COPY, hidden=True))
    outcome = estate.run("sync")
    assert (errors(outcome), list(estate.bigquery.tags(COPY))) == ([("lineage-unseen", MEMBERS)], ["email"])
    assert len(reads_of(estate, MEMBERS)) == 1
    estate.configure(rule(COPY, hidden=True), **pasted(outcome.findings("lineage-unseen")[0]))
    assert estate.run("sync").status == 0


def test_a_base_table_that_has_gone_fails_nothing(estate):
    estate.make(OUT)
    estate.make(COPY, **cloned())
    estate.pipeline(FROM_COPY, declarations=[COPY])
    estate.configure(rule(COPY, hidden=True))
    outcome = estate.run("sync")
    assert (outcome.status, outcome.codes) == (0, [])
    assert len(reads_of(estate, MEMBERS)) == 1


def test_a_closed_base_table_that_a_model_also_reads_still_fails_the_run(estate):
    estate.make(MEMBERS, OUT)
    estate.make(COPY, **cloned())
    estate.faults.deny("bigquery.tables.get", MEMBERS)
    estate.pipeline({OUT: f"SELECT * FROM {MEMBERS}"}, declarations=[COPY])
    estate.configure()
    assert errors(estate.run("sync")) == [("permission-denied", MEMBERS)]


def test_a_glob_for_a_base_table_that_has_gone_still_holds(estate):
    estate.make("acme.raw.staff")
    estate.make(COPY, **cloned())
    estate.pipeline(declarations=[COPY, "acme.raw.staff"])
    estate.configure(rule("acme.raw.*", hidden=True))
    assert estate.run("sync").status == 0
    assert estate.bigquery.tags(COPY) == {"email": estate.tag}


def test_it_does_not_gain_a_hidden_column_that_its_base_table_has_gained(estate):
    estate.make(MEMBERS)
    estate.make(COPY, columns={"id": "INT64", "town": "STRING"}, **cloned())
    estate.make(OUT, columns={"whole": "STRING"})
    estate.pipeline({OUT: f"SELECT TO_JSON_STRING(t) whole FROM {COPY} t"}, declarations=[MEMBERS, COPY])
    estate.configure(HIDDEN)
    assert estate.run("sync").status == 0
    assert estate.bigquery.tags(OUT) == {}


def test_a_model_goes_by_its_sql_and_its_base_table_is_not_read(estate):
    production = "acme.prod.out"
    estate.make(MEMBERS)
    estate.make(production, tags={"town": estate.tag})
    estate.make(OUT, **cloned(production))
    members = source("members", {"email": {"meta": {"hidden": True}}})
    estate.dbt(members, model("out", reads=[members], compiled_code=f"SELECT * FROM {MEMBERS}"))
    estate.configure()
    assert estate.run("sync").status == 0
    assert estate.bigquery.tags(OUT) == {"email": estate.tag}
    assert reads_of(estate, production) == []


def test_a_bulk_read_shows_the_base_table(estate):
    others = estate.many(310)
    estate.make(MEMBERS)
    estate.make(COPY, **cloned())
    estate.pipeline(declarations=[MEMBERS, COPY, *others])
    estate.configure(HIDDEN)
    assert estate.run("sync").status == 0
    assert reads_of(estate, others[0]) == []
    assert estate.bigquery.tags(COPY) == {"email": estate.tag}


def test_a_saved_plan_tags_it_and_a_rollback_undoes_that(estate):
    estate.make(MEMBERS)
    estate.make(COPY, **cloned(definition="snapshotDefinition"))
    estate.pipeline(declarations=[MEMBERS, COPY])
    estate.configure(HIDDEN)
    estate.run("plan", "--out", "plan.json")
    applied = estate.run("apply", "plan.json")
    assert (applied.status, estate.bigquery.tags(COPY)) == (0, {"email": estate.tag})
    estate.run("rollback", applied.json["journal"], "--allow-untag")
    assert estate.bigquery.tags(COPY) == {}
