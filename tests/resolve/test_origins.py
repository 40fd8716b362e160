"""A column that is hidden downstream is no safer than the one that it is copied from."""

import pytest

from support.estate import pasted, rule

BASE, STAGE, MART, OTHER = "acme.base.staff", "acme.stage.staff", "acme.marts.badges", "acme.marts.rota"
HIDE = rule(MART, "badge", hidden=True)


def build(estate, *rules, mart="ref_code", stage_is_view=False, declared=True, **settings):
    staging = f"SELECT ref_code FROM `{BASE}`"
    estate.bigquery.create_table(BASE, {"ref_code": "STRING"})
    estate.bigquery.create_table(STAGE, {"ref_code": "STRING"}, **{"view": {"query": staging}} if stage_is_view else {})
    estate.bigquery.create_table(MART, {"badge": "STRING"})
    estate.bigquery.create_table(OTHER, {"code": "STRING"})
    tables = {MART: f"SELECT {mart} AS badge FROM `{STAGE}`", OTHER: f"SELECT ref_code AS code FROM `{BASE}`"}
    tables |= {} if stage_is_view else {STAGE: staging}
    estate.pipeline(tables, declarations=[BASE] if declared else [])
    estate.configure(*rules, **settings)


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("stage_is_view", [True, False])
def test_one_error_names_the_origin_its_other_copies_and_the_config_that_hides_them(estate, stage_is_view, declared):
    build(estate, HIDE, stage_is_view=stage_is_view, declared=declared)
    outcome = estate.run("sync")
    [finding] = outcome.json["findings"]
    assert (outcome.status, finding["code"], finding["table"]) == (1, "origin-exposed", BASE)
    assert f"{OTHER}.code" in finding["message"]
    assert (f"{STAGE}.ref_code" in finding["message"]) != stage_is_view

    estate.configure(HIDE, *pasted(finding)["tables"])
    assert (estate.run("sync").codes, estate.bigquery.tags(OTHER)) == ([], {"code": estate.tag})


def test_a_value_that_is_computed_from_one_column_can_be_computed_again(estate):
    build(estate, HIDE, mart="CONCAT('#', ref_code)")
    [finding] = estate.run("sync").findings("origin-exposed")
    assert "is computed from" in finding["message"]


def test_a_reason_on_the_origin_or_a_waiver_of_its_dataset_settles_it(estate):
    build(estate, HIDE, rule(BASE, "ref_code", not_pii="Alone, it names nobody."), stage_is_view=True)
    assert estate.run("sync").codes == []
    waiver = {"code": "origin-exposed", "table": "base.*", "reason": "Only the pipeline can read it."}
    estate.configure(HIDE, findings={"waive": [waiver]})
    assert estate.run("sync").codes == ["origin-exposed"]  # Its other copy is in an open dataset.
    estate.configure(HIDE, findings={"waive": [waiver, {**waiver, "table": OTHER}]})
    assert estate.run("sync").status == 0
    estate.configure(HIDE, rule("*", "ref_code", not_pii="Codes are not personal."))
    assert estate.run("sync").codes == ["origin-exposed"]


def test_check_warns_since_the_origin_may_be_tagged_in_bigquery(estate):
    build(estate, HIDE)
    outcome = estate.run("check")
    assert (outcome.status, [each["table"] for each in outcome.findings("origin-exposed")]) == (0, [BASE])
    estate.bigquery.create_table(BASE, {"ref_code": "STRING"}, tags={"ref_code": estate.tag})
    assert estate.run("sync").codes == []


def test_what_a_glob_hides_in_an_undeclared_input_is_an_error_since_no_run_tags_it(estate):
    build(estate, rule("*", "ref_code", hidden=True), declared=False)
    [finding] = estate.run("sync").json["findings"]
    assert (finding["code"], finding["table"], estate.bigquery.tags(BASE)) == ("origin-exposed", BASE, {})


def test_a_family_of_shards_is_one_origin(estate):
    for day in range(1, 4):
        estate.bigquery.create_table(f"acme.web.hits_2026010{day}", {"ip": "STRING"})
    estate.bigquery.create_table(MART, {"badge": "STRING"})
    estate.pipeline({MART: "SELECT ip AS badge FROM `acme.web.hits_*`"})
    estate.configure(HIDE)
    [finding] = estate.run("sync").json["findings"]
    estate.configure(HIDE, *pasted(finding)["tables"])
    assert (estate.run("sync").codes, estate.bigquery.tags("acme.web.hits_20260102")) == ([], {"ip": estate.tag})
