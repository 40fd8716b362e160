"""A run that has only the compiled file cannot see the settings that compiling drops."""

from pathlib import Path

from governance.config import Config
from governance.files import YamlFile
from governance.sources import read_source
from support.pipelines import Read, action, graph, macros, manifest, model


def absent_files(kind, path):
    data = {"sources": [{"type": kind, "path": str(path)}]}
    config = Config.parse(YamlFile(Path("governance.yaml"), data, {}))
    return read_source(config.sources[0], config).absent_files


def test_dataform_files_that_describe_columns(write):
    described = {"actionDescriptor": {"columns": [{"path": ["email"]}]}}
    write("definitions/here.sqlx", "select 1")
    tables = [action("here", **described), action("gone", **described), action("plain")]
    assert absent_files("dataform", write("graph.json", graph(tables=tables))) == {"definitions/gone.sqlx"}


def test_dbt_files_that_describe_columns(write):
    write("models/here.yml", "models: []")
    models = [model(name, {"email": {}}, patch_path=f"shop://models/{name}.yml") for name in ("here", "gone")]
    assert absent_files("dbt", write("manifest.json", manifest(*models, model("plain")))) == {"models/gone.yml"}


def test_a_package_s_materialization_may_be_in_use_if_the_project_s_flags_are_not_here(write):
    members = model("members", config={"materialized": "table"}, compiled_code="select 1")
    path = write("manifest.json", manifest(members, macros=macros("extras", materialization_table_default="")))
    assert [script.home.name for script in Read("dbt", path).scripts] == ["materialization_table"]
