"""The workflows of docs/ci.md, with the Action's own steps, against the sandbox."""

import shutil

from support.checking import write_dfe_project
from support.pipelines import TAG


def test_the_check_fails_on_an_error_and_still_reaches_code_scanning(github, write):
    write_dfe_project(write, config="tables: [{match: typo, columns: {email: {hidden: true}}}]")
    assert github.job("check") == 1
    assert "rule-unmatched" in github.summary
    (upload,) = github.code_scanning
    assert "rule-unmatched" in [result["ruleId"] for result in upload["runs"][0]["results"]]
    assert github.comments == []


def test_a_check_that_stopped_closes_no_alert(github, write):
    write("governance.yaml", "tabels: []")
    assert github.job("check") == 2
    assert "**Stopped.**" in github.summary
    assert github.code_scanning == []


def test_sync_then_review_then_slim_ci(github, choir, dbt, sandbox, run):
    assert github.job("sync") == 0
    assert sandbox.bigquery.tags("acme.choir.contacts") == {"email": TAG}
    (journal,) = github.artifacts.glob("journal-*/*")
    assert run("rollback", journal, "--dry-run", "--format", "json").json["changes"]

    dbt("parsed")
    sandbox.calls.clear()
    assert github.job("review") == 0
    (comment,) = github.comments
    assert "`acme.choir.contacts.send_to` is a new copy" in comment["body"]
    assert "models/contacts.sql:4" in comment["body"]
    assert "remind" not in comment["body"]
    assert not sandbox.calls.of("*")

    shutil.rmtree("prod-artifacts")  # Each job has a machine of its own.
    dbt("ci")
    assert github.job("build") == 0
    assert sandbox.bigquery.tags("acme-ci.pr_7.contacts") == {"email": TAG, "send_to": TAG}

    shutil.rmtree("prod-artifacts")
    dbt("ci")
    sandbox.bigquery.rebuild("acme.choir.members")
    assert github.job("build") == 1
    assert sandbox.bigquery.tags("acme-ci.pr_7.contacts") == {"email": TAG, "send_to": TAG}
    assert {call.table.partition(".")[0] for call in sandbox.calls.writes} == {"acme-ci"}


def test_a_sync_that_fails_halfway_keeps_its_journal_and_is_no_base_for_reviews(github, choir, sandbox):
    sandbox.faults.deny("bigquery.tables.update", "acme.choir.members")
    assert github.job("sync") == 3
    assert sandbox.bigquery.tags("acme.choir.contacts") == {"email": TAG}
    assert "**Incomplete.**" in github.summary
    assert len(list(github.artifacts.glob("journal-*/*"))) == 1
    assert not (github.artifacts / "prod-artifacts").exists()
