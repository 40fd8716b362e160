import json

import jinja2
import pytest
from ruamel.yaml import YAML

from governance.model import Definition, Location
from governance.sources.dataform.template import config_block
from governance.sources.dbt.template import DbtTemplate
from governance.workflow.suggest import suggest_tags
from support.lineage import Result, table, view
from support.pipelines import TAG

DBT = Definition(tag_template=DbtTemplate("models", "out"))
SQL = "SELECT id, mail, STRUCT(mail AS zip) AS home FROM d.people"
AWKWARD = ['no: "yes" #', "{{ env_var('X') }} {% raw %}", "${ref} `x`\n*/ \\", "é \U0001f600 \u2028 \x85"]


def suggestion(model, description=None):
    declared = [table("people", "id mail!", says={"mail": {"description": description}}, skip_sql_lineage=True), model]
    return suggest_tags(Result(declared).tables, {each.ref: each for each in declared})


@pytest.mark.parametrize("text", AWKWARD)
def test_dbt_reads_it_back(text):
    model = table("out", sql=SQL, definition=DBT, declared_at=Location("a\nb: c.yml"))
    ((section, (entry,)),) = YAML(typ="safe").load(suggestion(model, text)).items()
    assert (section, entry["name"], entry["config"]) == ("models", "out", {"persist_docs": {"columns": True}})
    assert {each["name"]: each["policy_tags"] for each in entry["columns"]} == {"mail": [TAG], "home.zip": [TAG]}
    assert jinja2.Template(entry["columns"][0]["description"]).render() == text


def test_a_dbt_entry_names_the_model_and_its_version():
    model = table("out_v2", sql=SQL, definition=Definition(tag_template=DbtTemplate("models", "contacts", "2")))
    (entry,) = YAML(typ="safe").load(suggestion(model))["models"]
    (version,) = entry["versions"]
    assert (entry["name"], version["v"]) == ("contacts", 2)
    assert version["columns"][:2] == [{"include": "all"}, {"name": "mail", "policy_tags": [TAG]}]


@pytest.mark.parametrize("text", AWKWARD)
def test_dataform_reads_it_back(text):
    heading, config = suggestion(table("out", sql=SQL, definition=Definition(tag_template=config_block)), text).split(
        "\n", 1
    )
    column = {"description": text, "bigqueryPolicyTags": [TAG]}
    assert heading == "// p.d.out"
    assert json.loads(config.removeprefix("config ")) == {
        "columns": {"mail": column, "home": {"columns": {"zip": column}}}
    }


@pytest.mark.parametrize("make", [table, view])
def test_nothing_for_a_view_or_a_tag_that_is_the_pipeline_s_own(make):
    model = make("out", "mail! home.zip!" if make is table else "", SQL, definition=DBT)
    assert "Nothing to suggest" in suggestion(model)


def test_a_table_that_no_pipeline_config_can_tag_is_named():
    assert suggestion(table("out", sql=SQL)).endswith("#   p.d.out\n")
