"""What a pipeline deploys for others to use: procedures and trained models."""

import pytest

from support.estate import PEOPLE, action, rule

COPY = "acme.bk.copy"


def deploy(estate, name, script, **keys):
    estate.people()
    estate.make(COPY, "acme.marts.other")
    operation = action(name, queries=[script], **keys)
    estate.pipeline({"acme.marts.other": "SELECT 1 id"}, operations=[operation], declarations=[PEOPLE])
    estate.configure(rule(PEOPLE, hidden=True))
    return estate.run("sync")


@pytest.mark.parametrize(
    ("body", "errors", "tagged"),
    [
        (f"CREATE OR REPLACE TABLE {COPY} AS SELECT * FROM {PEOPLE}", set(), ["email"]),
        (f"INSERT {COPY} SELECT * FROM {PEOPLE} WHERE town = name; SET total = 1", set(), ["email"]),
        (f"INSERT {COPY} (id) SELECT id FROM {PEOPLE}", set(), []),
        (f"EXPORT DATA OPTIONS (uri = 'gs://b/*') AS SELECT email FROM {PEOPLE}", {"lineage-export"}, []),
        (f"EXECUTE IMMEDIATE 'CREATE TABLE bk.' || name || ' AS SELECT * FROM {PEOPLE}'", {"lineage-unknown"}, []),
        ("EXECUTE IMMEDIATE name", set(), []),
    ],
)
@pytest.mark.parametrize("has_output", [False, True])
def test_a_procedure_that_only_a_scheduler_calls(estate, body, errors, tagged, has_output):
    script = f"CREATE OR REPLACE PROCEDURE acme.util.nightly(name STRING, OUT total INT64) BEGIN {body}; END"
    outcome = deploy(estate, "acme.util.nightly", script, hasOutput=has_output)
    assert (outcome.errors, list(estate.bigquery.tags(COPY))) == (errors, tagged)


def test_a_procedure_that_only_an_uncalled_one_calls(estate):
    step = f"CREATE PROCEDURE acme.util.step() BEGIN INSERT {COPY} SELECT * FROM {PEOPLE}; END"
    nightly = "CREATE PROCEDURE acme.util.nightly() BEGIN CALL acme.util.step(); END"
    outcome = deploy(estate, "acme.util.nightly", f"{step}; {nightly}")
    assert (outcome.errors, list(estate.bigquery.tags(COPY))) == (set(), ["email"])


def test_dfe_analytics_own_migration_leaves_the_visible_array_readable(estate):
    events, pairs = "acme.raw.events", "ARRAY<STRUCT<key STRING, value ARRAY<STRING>>>"
    estate.make(events, columns={"data": pairs, "hidden_data": pairs}, tags={"hidden_data.value": estate.tag})
    name = "acme.util.migrate_historic_app_events_to_current_hidden_pii_configuration"
    body = f"UPDATE {events} SET data = ARRAY_CONCAT(data, hidden_data) WHERE TRUE"
    deploy(estate, name, f"CREATE PROCEDURE {name}() BEGIN {body}; END")
    assert list(estate.bigquery.tags(events)) == ["hidden_data.value"]


@pytest.mark.parametrize(("column", "errors"), [("town", set()), ("email", {"lineage-export"})])
def test_an_operation_whose_output_is_a_trained_model(estate, column, errors):
    name = "acme.marts.segments"
    script = f"CREATE OR REPLACE MODEL `{name}` OPTIONS (model_type = 'kmeans') AS SELECT {column} FROM {PEOPLE}"
    inputs = [action(PEOPLE)["target"]]
    assert deploy(estate, name, script, hasOutput=True, dependencyTargets=inputs).errors == errors
