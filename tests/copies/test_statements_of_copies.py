"""`explain` and `inventory` say of a job's copies what `sync` does."""

import pytest

from support.analysts import ANALYST
from support.estate import PEOPLE


@pytest.fixture
def copied(analysts):
    analysts.run(
        "CREATE TABLE scratch.gone AS SELECT email AS x FROM crm.people",
        "CREATE TABLE scratch.a AS SELECT UPPER(x) AS y FROM scratch.gone",
        "DROP TABLE scratch.gone",
        "CREATE TABLE other.b AS SELECT y AS z, 1 AS n FROM scratch.a",
    )
    analysts.sync()
    return analysts


def statuses(outcome):
    return {f"{each['table']}.{each['column']}": each["status"] for each in outcome.json["columns"]}


def test_the_inventory_lists_each_copy_with_its_maker(copied):
    outcome = copied.estate.run("inventory")

    assert (outcome.status, copied.estate.calls.writes) == (1, [])
    assert statuses(outcome) == {
        f"{PEOPLE}.email": "protected",
        "acme.scratch.a.y": "protected",
        "acme.other.b.z": "readable",
    }
    readable = outcome.json["columns"][0]
    assert (readable["account"], readable["origins"]) == (ANALYST, [{"table": PEOPLE, "column": "email"}])
    assert readable["sources"] == [{"table": "acme.scratch.a", "column": "y", "use": "copied"}]
    assert "more than 180 days old" in outcome.json["blind_spots"][1]["message"]


@pytest.mark.parametrize("form", ["text", "html", "markdown", "csv", "sarif"])
def test_each_format_names_the_maker(copied, run, form):
    assert ANALYST in run("inventory", "--format", form).stdout


def test_a_waived_copy_is_exempt_with_its_reason(copied):
    copied.configure(findings={"waive": [{"code": "copy-exposed", "table": "other.*", "reason": "Closed."}]})

    outcome = copied.estate.run("inventory")

    assert (outcome.status, statuses(outcome)["acme.other.b.z"]) == (0, "exempt")


def test_an_untraced_job_and_an_export_are_blind_spots(analysts):
    analysts.bigquery.create_table("acme.scratch.a", {"x": "STRING"})
    job = {"statement_type": "INSERT", "destination": "acme.scratch.a", "referenced": [PEOPLE]}
    analysts.estate.sandbox.jobs.record("INSERT INTO scratch.a SELECT )(", **job)
    analysts.client.extract_table(PEOPLE, "gs://bucket/out.csv").result()
    analysts.sync()

    outcome = analysts.estate.run("inventory")

    assert (outcome.status, statuses(outcome)["acme.scratch.a.x"]) == (1, "unknown")
    needing_action = {each["code"] for each in outcome.json["blind_spots"] if each["needs_action"]}
    assert needing_action == {"lineage-unknown", "copy-exported"}


def test_explain_walks_down_to_a_job_s_copies(copied):
    copies = copied.estate.run("explain", f"{PEOPLE}.email").json["copies"]

    assert [(each["table"], each["depth"], each["protection"]) for each in copies] == [
        ("acme.scratch.a", 1, "protected"),
        ("acme.other.b", 2, "readable"),
    ]
    assert all(ANALYST in each["state"] for each in copies)


def test_explain_walks_up_from_a_job_s_copy(copied):
    outcome = copied.estate.run("explain", "acme.other.b.z")

    assert outcome.json["protected"]
    assert [each["table"] for each in outcome.json["lineage"]] == ["acme.other.b", "acme.scratch.a", PEOPLE]
    assert outcome.codes == ["copy-exposed"]
    assert not copied.estate.run("explain", "acme.other.b.n").json["protected"]
