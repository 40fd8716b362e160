"""What a run says and writes about a copy, and about what it could not see."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from governance.bigquery import history
from support.analysts import ANALYST
from support.estate import PEOPLE, pasted, rule

COPY = "CREATE TABLE scratch.a AS SELECT id, email AS x FROM crm.people"
ELSEWHERE = COPY.replace("scratch", "other")
SECRET = "reader@example.org"


def record(analysts, sql, table="acme.scratch.a", columns=("x", "y"), **job):
    """A job that the sandbox cannot run."""
    analysts.bigquery.create_table(table, dict.fromkeys(columns, "STRING"))
    job = {"statement_type": "CREATE_TABLE_AS_SELECT", "destination": table, "referenced": [PEOPLE], **job}
    return analysts.estate.sandbox.jobs.record(sql, **job)


def test_a_copy_gets_its_tags_and_nothing_else_and_can_be_rolled_back(analysts):
    described = {"match": "*", "owner": "sales", "description": "Ours.", "columns": {"id": {"description": "An id."}}}
    analysts.configure(described, rule(PEOPLE, description="Where to write."))
    analysts.run(COPY)

    outcome = analysts.sync()

    changes = [each for each in outcome.json["changes"] if each["table"] == "acme.scratch.a"]
    assert [(each["aspect"], each["target"]) for each in changes] == [("policy tag", "x")]
    assert analysts.estate.run("rollback", outcome.json["journal"], "--allow-untag").status == 0
    assert analysts.tagged() == set()


def test_a_copy_is_not_sent_to_the_catalogue(analysts):
    analysts.configure(datahub={"sink": {"type": "file", "config": {"filename": "out.json"}}})
    analysts.run(COPY)

    assert analysts.sync().status == 0
    assert "crm.people" in Path("out.json").read_text()
    assert "scratch" not in Path("out.json").read_text()


@pytest.mark.parametrize("command", ["plan", "apply", "sync"])
def test_a_copy_elsewhere_is_one_error_that_names_its_maker(analysts, command):
    job = analysts.run(ELSEWHERE)

    outcome = analysts.estate.run(command)

    [finding] = outcome.json["findings"]
    assert (outcome.status, finding["code"], finding["table"]) == (1, "copy-exposed", "acme.other.a")
    assert f"made by {ANALYST} at {job.ended:%Y-%m-%d %H:%M} UTC" in finding["message"]
    assert "Its x, from acme.crm.people.email, is readable" in finding["message"]
    assert analysts.bigquery.tags("acme.other.a") == {}


def test_the_waiver_that_is_offered_settles_it_in_a_saved_plan_too(analysts):
    analysts.run(ELSEWHERE)
    [finding] = analysts.estate.run("plan", "--out", "unsettled.json").json["findings"]
    assert analysts.estate.run("apply", "unsettled.json").codes == ["copy-exposed"]

    analysts.configure(**pasted(finding))
    analysts.estate.run("plan", "--out", "settled.json")

    assert (analysts.estate.run("apply", "settled.json").status, analysts.sync().status) == (0, 0)


@pytest.mark.parametrize(
    ("sql", "codes"),
    [
        ("CREATE TABLE scratch.late AS SELECT email AS x FROM crm.people", ["plan-stale"]),
        ("CREATE TABLE other.late AS SELECT email AS x FROM crm.people", ["copy-exposed"]),
        ("CREATE OR REPLACE TABLE scratch.a AS SELECT 'a' AS x, email AS y FROM crm.people", ["plan-stale"]),
        ("CREATE TABLE scratch.late AS SELECT town AS x FROM crm.people", []),
    ],
)
def test_a_saved_plan_does_not_pass_over_a_copy_that_was_made_since(analysts, sql, codes):
    analysts.run(COPY)
    analysts.estate.run("plan", "--out", "plan.json")
    analysts.run(sql)

    outcome = analysts.estate.run("apply", "plan.json")

    assert (outcome.status, sorted(set(outcome.codes))) == (len(codes), codes)


@pytest.mark.parametrize(
    ("dataset", "is_made_first", "code"),
    [("scratch", False, "plan-stale"), ("other", False, "plan-stale"), ("other", True, "tag-unenforced")],
)
def test_a_saved_plan_does_not_take_a_copys_unenforced_tag_for_protection(analysts, dataset, is_made_first, code):
    estate = analysts.estate
    idle = estate.sandbox.policy_tags.create_tag("Draft/Hidden", enforced=False)
    analysts.sync()
    estate.run("plan", "--out", "plan.json")
    analysts.run(f"CREATE TABLE {dataset}.a AS SELECT email AS x FROM crm.people")
    field = {"name": "x", "type": "STRING", "policyTags": {"names": [idle]}}
    analysts.bigquery.edit(f"acme.{dataset}.a", {"schema": {"fields": [field]}})
    assert "tag-unenforced" in estate.run("plan", "--out", "plan.json" if is_made_first else "later.json").codes

    outcome = estate.run("apply", "plan.json")

    assert (outcome.status, outcome.codes) == (1, ["lineage-conflict"] * is_made_first + [code])


def test_a_saved_plan_tags_a_copy(analysts):
    analysts.run(COPY)
    analysts.estate.run("plan", "--out", "plan.json")

    assert analysts.estate.run("apply", "plan.json").status == 0
    assert analysts.tagged() == {"a.x"}


def test_a_copy_elsewhere_that_has_a_tag_is_no_finding(analysts):
    analysts.sync()
    analysts.copy(PEOPLE, "acme.other.a")

    assert analysts.sync().codes == []


def test_an_environment_limits_where_copies_are_tagged(analysts):
    analysts.configure(environments={"prod": {"datasets": ["acme.crm"]}})
    analysts.run(COPY)

    [finding] = analysts.sync("--env", "prod").json["findings"]

    assert finding["code"] == "copy-exposed" and "environment's `datasets`" in finding["remedy"]
    assert analysts.tagged() == set()


def test_a_copy_that_may_not_be_read_is_an_error_and_a_clean_table_is_none(analysts):
    analysts.run(ELSEWHERE, "CREATE TABLE other.clean AS SELECT town FROM crm.people")
    analysts.estate.faults.deny("bigquery.tables.get", "acme.other.*")

    outcome = analysts.sync()

    [finding] = outcome.json["findings"]
    assert (outcome.status, finding["code"], finding["table"]) == (1, "copy-exposed", "acme.other.a")


def test_a_selection_takes_only_the_copies_of_its_tables(analysts):
    analysts.bigquery.create_table("acme.crm.staff", {"email": "STRING"})
    analysts.configure(rule("acme.crm.staff", hidden=True))
    analysts.run(COPY, "CREATE TABLE scratch.b AS SELECT email FROM crm.staff")

    assert analysts.sync("--select", PEOPLE).status == 0
    assert analysts.tagged() == {"a.x"}


def test_a_model_inherits_from_a_copy_and_a_job_can_fill_a_model(analysts):
    models = {
        "acme.marts.reads": "SELECT x FROM acme.scratch.a",
        "acme.marts.filled": f"SELECT town AS x FROM {PEOPLE}",
    }
    analysts.estate.pipeline(models)
    analysts.configure()
    for name in models:
        analysts.bigquery.create_table(name, {"x": "STRING"})
    analysts.run(COPY, "INSERT INTO marts.filled SELECT email FROM crm.people")

    assert analysts.sync().codes == []
    assert [list(analysts.bigquery.tags(name)) for name in models] == [["x"], ["x"]]


def test_an_exemption_stops_a_tag_in_history_too(analysts):
    analysts.configure(rule("acme.scratch.a", "x", not_pii="Only the domain."))
    analysts.run(COPY, "CREATE TABLE scratch.b AS SELECT x FROM scratch.a")

    assert (analysts.sync().status, analysts.tagged()) == (0, set())


def test_two_tags_that_meet_in_a_copy_are_a_conflict(analysts):
    analysts.configure(rule(PEOPLE, "town", policy_tag=analysts.estate.other_tag))
    analysts.run("CREATE TABLE scratch.a AS SELECT CONCAT(email, town) AS x FROM crm.people")

    assert (analysts.sync().codes, analysts.tagged()) == (["lineage-conflict"], {"a.x"})


def test_a_copy_of_a_table_that_only_has_a_tag_is_found(analysts):
    field = {"name": "pay", "type": "STRING", "policyTags": {"names": [analysts.estate.other_tag]}}
    analysts.bigquery.create_table("acme.other.salaries", [field])
    analysts.run("CREATE TABLE scratch.a AS SELECT pay AS x FROM other.salaries")

    assert analysts.sync().status == 0
    assert analysts.bigquery.tags("acme.scratch.a") == {"x": analysts.estate.other_tag}


EXPORT = "EXPORT DATA OPTIONS (uri = 'gs://bucket/*.csv', format = 'CSV') AS SELECT {} FROM crm.people"


@pytest.mark.parametrize(("column", "codes"), [("email", ["copy-exported"]), ("town", [])])
def test_an_export_of_hidden_values_is_one_error_however_often_it_ran(analysts, column, codes):
    analysts.run(*[EXPORT.format(column)] * 5)

    assert analysts.sync().codes == codes


def test_an_extract_job_is_judged_by_what_the_table_held_then(analysts):
    analysts.run(COPY, "CREATE TABLE scratch.clean AS SELECT town FROM crm.people")
    for name in ("a", "clean"):
        analysts.client.extract_table(f"acme.scratch.{name}", "gs://bucket/out.csv").result()
    analysts.run("DROP TABLE scratch.a")

    [finding] = analysts.sync().json["findings"]

    assert (finding["code"], finding["table"]) == ("copy-exported", "acme.scratch.a")
    assert ANALYST in finding["message"]


def test_extracted_query_results_are_put_down_to_their_source(analysts):
    results = analysts.run("SELECT email FROM crm.people").destination
    analysts.client.extract_table(results, "gs://bucket/out.csv").result()

    assert [(each["code"], each["table"]) for each in analysts.sync().json["findings"]] == [("copy-exported", PEOPLE)]


@pytest.mark.parametrize(
    "sql",
    [
        f"CREATE TABLE scratch.a AS SELECT '{SECRET}' FROM ML.PREDICT(MODEL m.m, TABLE crm.people)",
        f"CREATE TABLE scratch.a AS SELECT )( '{SECRET}'",
        f"CREATE TABLE scratch.a AS SELECT x, '{SECRET}' AS y FROM other.view_that_has_gone",
    ],
)
def test_a_job_that_cannot_be_traced_is_unknown_and_its_text_is_never_shown(analysts, sql, caplog):
    job = record(analysts, sql)
    analysts.run("CREATE TABLE scratch.b AS SELECT x FROM scratch.a")
    caplog.set_level("DEBUG", "governance")

    outcomes = [analysts.estate.run("plan", "--out", "plan.json"), analysts.sync(), analysts.estate.run("scan", "acme")]

    for outcome in outcomes:
        unknown = outcome.findings("lineage-unknown")
        assert (outcome.status, {each["table"] for each in unknown}) == (1, {"acme.scratch.a", "acme.scratch.b"})
        assert all(job in each["remedy"] for each in unknown)
    stored = [path.read_text() for path in Path().rglob("*.json*")]
    assert not any(SECRET in text for text in (*stored, caplog.text, *(each.stdout for each in outcomes)))


def test_an_expression_that_cannot_be_traced_costs_only_its_column(analysts):
    record(analysts, "CREATE TABLE scratch.a AS SELECT town AS x, AI.IF((email, 'a') => 1 +) AS y FROM crm.people")

    [finding] = analysts.sync().json["findings"]

    assert finding["message"].startswith("acme.scratch.a may hold hidden values in y.")


def test_an_untraceable_job_that_read_nothing_hidden_is_no_finding(analysts):
    analysts.run("CREATE TABLE scratch.towns AS SELECT town FROM crm.people")
    record(analysts, "CREATE TABLE scratch.a AS SELECT )(", referenced=["acme.scratch.towns"])

    assert analysts.sync().codes == []


def test_jobs_in_other_projects_are_seen_only_if_those_are_listed(analysts):
    analysts.estate.sandbox.client(ANALYST, project="billing").query_and_wait(
        COPY.replace(" scratch", " acme.scratch").replace("crm", "acme.crm")
    )
    analysts.run("CREATE TABLE scratch.b AS SELECT x FROM scratch.a")

    coverage = analysts.sync().json["coverage"]
    assert "jobs more than 180 days old, or billed to a project other than acme;" in coverage[1]
    assert analysts.tagged() == set()

    analysts.configure(copies={"projects": ["acme", "Billing"]})
    assert (analysts.sync().status, analysts.tagged()) == (0, {"a.x", "b.x"})


@pytest.mark.parametrize(("days", "codes"), [(5, []), (15, ["copy-exported"])])
def test_only_the_window_is_read(analysts, days, codes):
    at = datetime.now(UTC) - timedelta(days=10)
    analysts.estate.sandbox.jobs.record(
        EXPORT.format("email"), at=at, statement_type="EXPORT_DATA", referenced=[PEOPLE]
    )
    analysts.configure(copies={"days": days})

    assert analysts.sync().codes == codes


def test_without_the_section_a_run_says_that_it_did_not_look(analysts):
    analysts.estate.configure(rule(PEOPLE, hidden=True))
    analysts.run(COPY)

    assert "by its older SQL, as `copies` is not set" in analysts.sync().json["coverage"][1]
    assert not analysts.estate.calls.of("jobs.insert")


def test_history_that_cannot_be_read_fails_the_run_but_not_the_pipeline_s_tags(analysts):
    analysts.estate.faults.deny("bigquery.jobs.listAll")

    outcome = analysts.sync()

    [finding] = outcome.json["findings"]
    assert (outcome.status, finding["code"]) == (3, "permission-denied")
    assert "roles/bigquery.resourceViewer" in finding["remedy"]
    assert outcome.json["coverage"][1].endswith("; copies made outside the pipeline or by its older SQL.")
    assert analysts.bigquery.tags(PEOPLE) == {"email": analysts.estate.tag}


def test_a_copy_job_that_cannot_be_read_fails_the_run(analysts):
    analysts.copy(PEOPLE, "acme.scratch.a")
    analysts.estate.faults.deny("bigquery.jobs.get")

    assert analysts.sync().status == 3


def test_the_cap_on_bytes_holds(analysts):
    analysts.configure(copies={"max_bytes_billed": 15 * 2**20})

    outcome = analysts.sync()

    assert (outcome.status, outcome.codes) == (3, ["query-over-budget"])


def test_too_many_copy_jobs_are_refused(analysts, monkeypatch):
    monkeypatch.setattr(history, "MAX_LOOKUPS", 2)
    for name in "abc":
        analysts.copy(PEOPLE, f"acme.scratch.{name}")

    outcome = analysts.sync()

    assert (outcome.status, outcome.codes) == (3, ["history-too-long"])


def test_few_queries_fetch_few_rows_however_many_jobs_there_are(analysts):
    jobs = analysts.estate.sandbox.jobs
    analysts.run(COPY)
    for n in range(500):
        jobs.record(
            f"SELECT email FROM crm.people WHERE id = {n}", referenced=[PEOPLE], destination=f"acme._{'a' * 40}.anon{n}"
        )
        clean = {"destination": f"acme.other.t{n}", "referenced": ["acme.other.towns"]}
        jobs.record(
            f"CREATE TABLE other.t{n} AS SELECT * FROM other.towns", statement_type="CREATE_TABLE_AS_SELECT", **clean
        )
        day = datetime(2020, 1, 1) + timedelta(days=n)
        scheduled = (
            f"INSERT INTO scratch.a SELECT id, email FROM crm.people WHERE DATE '{day:%Y-%m-%d}' > CURRENT_DATE()"
        )
        jobs.record(scheduled, statement_type="INSERT", destination="acme.scratch.a", referenced=[PEOPLE])

    assert analysts.sync().status == 0

    assert len(analysts.estate.calls.of("tables.get")) == 2
    ours = [job for job in analysts.client.list_jobs(all_users=True) if job.user_email.startswith("governance@")]
    assert (len(ours), sum(job.result().total_rows for job in ours)) == (4, 3)


def test_scan_finds_a_copy_under_a_harmless_name(analysts):
    analysts.run(COPY)

    for options in ([], ["--information-schema"]):
        [finding] = analysts.estate.run("scan", "acme", *options).findings("copy-exposed")
        assert (finding["table"], finding["column"]) == ("acme.scratch.a", "x")
        assert ANALYST in finding["message"]
    assert analysts.tagged() == set()


@pytest.mark.parametrize(
    ("section", "problem"),
    [
        ({"projects": []}, "copies.projects: This cannot be empty"),
        ({"projects": ["acme`; DROP"]}, "is not the id of a project"),
        ({"days": 181}, "copies.days: Input should be less than or equal to 180"),
        ({"protect": ["scratch"]}, '"scratch" is not a glob on project.dataset'),
    ],
)
def test_a_bad_section_is_refused(analysts, section, problem):
    analysts.configure(copies=section)

    outcome = analysts.sync()

    assert outcome.status == 2
    assert problem in json.loads(outcome.stdout)["findings"][0]["message"]
