import re
import shlex
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies

from governance.files import read_yaml
from governance.sandbox.library import EXAMPLE
from governance.workflow.project import load_config, load_project
from support.checking import DFE_SETTINGS, write_dfe_project
from support.paths import DOCS, EXAMPLES


@pytest.fixture
def init(run, monkeypatch):
    monkeypatch.delenv("DBT_TARGET_PATH", raising=False)
    return lambda *args: run("init", "--format", "json", *args)


def sources(name="governance.yaml"):
    return read_yaml(Path(name)).data["sources"]


def remedies(outcome):
    assert outcome.status == 0
    return " ".join(finding["remedy"] for finding in outcome.json["findings"])


def copy_example(name, folder):
    shutil.copytree(EXAMPLES / name, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("governance.yaml"))


def test_a_dfe_analytics_repository_works_at_once(init, run, write):
    write_dfe_project(write, config=None)
    assert init().codes == []
    assert sources() == [{"type": "dfe-analytics", "path": "."}]
    assert run("check").status == 0


def test_the_projects_that_the_pipeline_builds_in_have_their_job_history_read(init, write):
    write_dfe_project(write, config=None)
    init()
    assert read_yaml(Path("governance.yaml")).data["copies"] == {"projects": ["acme"]}


def test_the_commented_examples_work_when_uncommented(init, run, write):
    write_dfe_project(write, config=None)
    init()
    text = Path("governance.yaml").read_text("utf-8")
    assert len(text.splitlines()) < 30
    write("governance.yaml", re.sub(r"(?m)^# (?=[a-z_]+:| )", "", text))
    assert set(read_yaml(Path("governance.yaml")).data) == {"sources", "policy_tags", "tables", "copies", "datahub"}
    assert run("check").status == 0


def test_a_teams_own_dataform_tables_are_offered_beside_dfe_analytics(init, run, write):
    write_dfe_project(write, config=None)
    write("definitions/marts/loans.sqlx", "select 1")
    assert "dataform compile --json > graph.json" in remedies(init())
    assert "source-uncovered" in [each.code.name for each in load_project(load_config(Path("governance.yaml"))).unseen]

    write("compiled.json", {"projectConfig": {}, "tables": []})
    init("-c", "other.yaml")
    assert sources("other.yaml")[1] == {"type": "dataform", "path": "compiled.json"}


@pytest.mark.parametrize(
    "script",
    [
        'module.exports = require("dfe-analytics-dataform/includes/data_functions");',
        'module.exports = require("dfe-analytics-dataform"); // Its call takes an eventSourceName.',
        "module.exports = (eventSourceName) => `events_${eventSourceName}`;",
    ],
)
def test_a_repository_that_never_calls_the_package_gets_a_dataform_source_alone(init, write, script):
    write("workflow_settings.yaml", DFE_SETTINGS)
    write("includes/data_functions.js", script)
    write("definitions/loans.sqlx", "select 1")
    init()
    assert sources() == [{"type": "dataform", "path": "graph.json"}]


def test_an_action_in_the_file_of_the_call_needs_a_graph_too(init, write):
    write_dfe_project(write, config=None)
    path = Path("definitions/analytics.js")
    write(path, path.read_text("utf-8") + 'publish("loans").query("select 1");')
    assert "dataform compile --json > graph.json" in remedies(init())


def test_a_compiled_dataform_project_works_at_once(init, run, tmp_path):
    copy_example("dataform", tmp_path)
    init()
    assert sources() == [{"type": "dataform", "path": "graph.json"}]
    assert run("check").status == 0


def test_the_documented_command_sets_up_a_dbt_project_in_a_subfolder(run, tmp_path):
    copy_example("dbt", tmp_path / "warehouse/dbt")
    (tmp_path / "warehouse/dbt/target").mkdir()
    (tmp_path / "warehouse/dbt/manifest.json").rename(tmp_path / "warehouse/dbt/target/manifest.json")
    command = re.search(r"(?m)^governance (init .*)", (DOCS / "check.md").read_text("utf-8"))[1]
    assert run(*shlex.split(command)).status == 0
    assert sources() == [{"type": "dbt", "path": "warehouse/dbt/target/manifest.json"}]
    assert run("check").status == 0


def test_it_says_when_hidden_columns_need_a_tag_and_invents_none(init, write, tmp_path):
    copy_example("dbt", tmp_path)
    write("dbt_project.yml", "target-path: .")
    assert remedies(init()) == (
        "Set policy_tags.hidden in governance.yaml. If there is no tag yet, declare one under `taxonomies`."
    )
    assert not {"policy_tags", "taxonomies"} & set(read_yaml(Path("governance.yaml")).data)


@pytest.mark.parametrize(
    ("setting", "environment", "folder"),
    [
        ("", {}, "target"),
        ("\ufeffTarget: x\r\ntarget-path: 'out put'\r\n", {}, "out put"),
        ("models:\n  shop: {+tags: a, +tags: b}\ntarget-path: out", {}, "out"),
        ("target-path: first\ntarget-path: last", {}, "last"),
        ("target-path: build", {"DBT_TARGET_PATH": "ci"}, "ci"),
        ("target-path: \"{{ env_var('DBT_OUT', 'made') }}\"", {}, "made"),
        ("target-path: \"{{ env_var('DBT_OUT', 'made') }}\"", {"DBT_OUT": "set"}, "set"),
        ("target-path: '{{ 1 if x else 2 }}'", {}, "target"),
    ],
)
def test_dbt_that_is_not_compiled_is_told_what_to_run(init, write, set_variables, setting, environment, folder):
    write("dbt/dbt_project.yml", setting)
    write("dbt/dbt_packages/utils/dbt_project.yml", "name: utils")
    write("dbt/public/manifest.json", {"icons": []})
    set_variables(environment)
    assert remedies(init()) == "Run `dbt compile` in dbt."
    assert sources() == [{"type": "dbt", "path": f"dbt/{folder}/manifest.json"}]


def test_several_pipelines_are_found_and_paths_are_relative_to_the_config(init, run, write, tmp_path):
    write_dfe_project(write, config=None, folder="analytics")
    copy_example("events", tmp_path / "tracking")
    write("node_modules/package/dataform.json", {})
    outcome = init("-c", "ops/governance.yaml")
    assert "`project` and `dataset`" in remedies(outcome)
    found = [(source["type"], source["path"]) for source in sources("ops/governance.yaml")]
    assert found == [("dfe-analytics", "../analytics"), ("event-schema", "../tracking/schemas")]
    assert "governance check -c ops/governance.yaml" in outcome.json["headline"]


def test_it_never_overwrites(init, write):
    write("dbt_project.yml", "name: x")
    mine = write("governance.yaml", "# mine")
    outcome = init()
    assert (outcome.status, outcome.codes, mine.read_text()) == (2, ["config-exists"], "# mine")


@pytest.mark.parametrize(
    ("project", "args", "code"),
    [(None, (), "pipeline-not-found"), ("a: [", (), "file-unreadable"), ("", ("--hidden-tag", "x"), "bad-usage")],
)
def test_when_it_cannot_go_on_it_writes_nothing(init, write, project, args, code):
    if project is not None:
        write("dbt_project.yml", project)
    outcome = init(*args)
    assert (outcome.status, outcome.codes) == (2, [code])
    assert not Path("governance.yaml").exists()


@settings(max_examples=40)
@given(
    name=strategies.sampled_from(["2024", "null", "true", "1e3"]) | strategies.text("ab #:'\"{}[]é😀\\-", min_size=1)
)
def test_any_folder_name_is_written_as_text(init, write, tmp_path, name):
    write(f"{name}/core_event.yaml", "type: object")
    init()
    assert sources()[0]["path"] == name
    shutil.rmtree(tmp_path / name)
    Path("governance.yaml").unlink()


def test_a_manifest_that_is_saved_beside_the_project(run, write):
    write("dbt_project.yml", "name: allotments")
    write("manifest.json", (EXAMPLES / "dbt/manifest.json").read_text("utf-8"))
    assert "with 7 tables" in run("init", "--hidden-tag", "Personal data/Hidden").stdout


def test_a_team_with_no_tag_yet_has_its_project_filled_in(run, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("governance.yaml"))
    assert run("init", "--format", "json").codes == ["setup-needed"]
    text = Path("governance.yaml").read_text("utf-8")
    assert "\ncopies:\n  projects: [acme]\n" in text
    assert "#     project: acme\n" in text
