"""--state supplies the SQL that a partial manifest lacks, for the models that have not changed."""

import copy

import pytest

from support.pipelines import macros, manifest, model, source

LETTERS = "acme.marts.letters"


def production():
    people = source("people", {"email": {"meta": {"hidden": True}}})
    step = model("step", reads=[people], raw_code="a", config={"materialized": "ephemeral"})
    letters = model("letters", reads=[step], raw_code="b", compiled_code="select email as x from acme.raw.people")
    letters["depends_on"]["macros"] = ["macro.shop.outer"]
    whole = manifest(people, step, letters, macros=macros(outer="c", inner="d", unused="e"))
    whole["macros"]["macro.shop.outer"]["depends_on"] = {"macros": ["macro.shop.inner"]}
    return whole


@pytest.mark.parametrize(
    ("section", "name", "key", "is_supplied"),
    [
        ("macros", "macro.shop.unused", "macro_sql", True),
        ("nodes", "model.shop.letters", "description", True),
        ("macros", "macro.shop.inner", "macro_sql", False),
        ("nodes", "model.shop.letters", "raw_code", False),
        ("nodes", "model.shop.letters", "unrendered_config", False),
        ("nodes", "model.shop.step", "raw_code", False),
    ],
)
def test_only_a_model_that_has_not_changed_takes_productions_sql(estate, write, section, name, key, is_supplied):
    estate.bigquery.create_table("acme.raw.people", {"email": "STRING"})
    estate.bigquery.create_table(LETTERS, {"x": "STRING"})
    partial = copy.deepcopy(production())
    del partial["nodes"]["model.shop.letters"]["compiled_code"]
    partial[section][name][key] = "Changed."
    write("prod/manifest.json", production())
    write("target/manifest.json", partial)
    estate.configure(sources=[{"type": "dbt", "path": "target/manifest.json"}])
    assert "--state" in estate.run("sync").findings("lineage-unknown")[0]["remedy"]
    outcome = estate.run("sync", "--state", "prod")
    expected = (0, set(), {"x": estate.tag}) if is_supplied else (1, {"lineage-unknown"}, {})
    assert (outcome.status, outcome.errors, estate.bigquery.tags(LETTERS)) == expected
