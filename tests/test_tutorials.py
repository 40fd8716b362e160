"""tutorial-dbt.md and tutorial-dataform.md, followed from top to bottom on the sandbox."""

import json
import re
import shlex
import shutil
from pathlib import Path

from deployments.choir import DBT, HERE, create_sources
from governance.sandbox.library import MEMBERS, copy_repository, library_service
from support.paths import DOCS

PIPELINE = "pipeline@acme.iam.gserviceaccount.com"


def is_excerpt(excerpt, text):
    lines = iter(text.splitlines())
    return all(line in lines for line in excerpt.splitlines() if line)


def follow(page, run, quoted_file, before):
    """Gives each command's exit status. `before` has what the reader does before a command, by its start."""
    statuses, output = [], ""
    for language, text in re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S):
        if language == "text":
            assert is_excerpt(text, output), output
        elif text.startswith("policy_tags:"):
            with Path("governance.yaml").open("a", encoding="utf-8") as config:
                config.write(text)
        elif language != "sh":
            assert is_excerpt(text, Path(quoted_file).read_text("utf-8"))
        for line in text.splitlines() if language == "sh" else ():
            program, *words = shlex.split(line)
            if line in before:
                before.pop(line)()
            if program == "governance":
                result = run(*words)
                statuses.append((words[0], result.status))
                output = result.stdout
    assert not before
    return statuses


def test_dbt(sandbox, write, run):
    def place(name):
        """What real dbt made of the project."""
        write("target/manifest.json", json.loads(DBT[name].artifact.read_text("utf-8")))

    def open_a_branch():
        shutil.copytree("target", "prod-artifacts")
        shutil.copytree(HERE / "dbt/branch", ".", dirs_exist_ok=True)
        place("parsed")

    shutil.copytree(HERE / "dbt/main", ".", dirs_exist_ok=True)
    create_sources(sandbox.bigquery)
    DBT["prod"].create_tables(sandbox.bigquery)
    contacts = "acme.choir.contacts"
    sandbox.jobs.record(f"SELECT * FROM `{contacts}`", user="dashboard@example.org", referenced=[contacts])

    before = {"dbt compile --target prod": lambda: place("prod"), "dbt parse --target prod": open_a_branch}
    statuses = follow("tutorial-dbt.md", run, "models/sources.yml", before)
    assert statuses == [("init", 0), ("check", 0), ("doctor", 0), ("plan", 1), ("sync", 0), ("check", 0)]
    assert list(sandbox.bigquery.tags("acme.choir.attendance")) == ["remind_at"]
    assert list(sandbox.client(PIPELINE).query_and_wait(f"SELECT email FROM `{contacts}`")) == []


def test_dataform(tmp_path, monkeypatch, set_variables, run):
    def open_a_branch():
        shutil.copytree(".", "../base")
        call = Path("definitions/analytics.js")
        call.write_text(call.read_text("utf-8").replace('are sent.", hidden: true', 'are sent."'), "utf-8")

    copy_repository(tmp_path / "library")
    monkeypatch.chdir(tmp_path / "library")
    Path("governance.yaml").unlink()
    with library_service() as stand_ins:
        set_variables(stand_ins.env)
        before = {"governance check --state ../base": open_a_branch}
        statuses = follow("tutorial-dataform.md", run, "definitions/analytics.js", before)
        assert set(stand_ins.google.bigquery.tags(MEMBERS)) == {"full_name", "email"}
    expected = [("init", 0), ("check", 0), ("doctor", 0), ("plan", 1), ("sync", 0), ("audit", 1), ("check", 1)]
    assert statuses == expected
