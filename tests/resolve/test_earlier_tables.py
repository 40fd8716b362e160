"""Tables that the pipeline filled under an earlier name."""

import json
from pathlib import Path

import pytest

from support.estate import action, pasted, rule
from support.pipelines import macros, manifest, model, source

MEMBERS, OUT, COPY = "acme.raw.members", "acme.marts.out", "acme.bk.copy"
SOURCE = source("members", {"email": {"meta": {"hidden": True}, "description": "Where to write."}})
ALL = f"SELECT * FROM {MEMBERS}"


def built(name="out", hook=None, sql=ALL, config=None, **keys):
    hooks = {"post-hook": [{"sql": hook}] if hook else []}
    return model(name, reads=[SOURCE], compiled_code=sql, config=hooks | (config or {}), **keys)


def backup(estate, kind, name, columns="*"):
    create = f"CREATE TABLE {name} AS SELECT {columns} FROM {MEMBERS}"
    if kind == "hook":
        estate.dbt(SOURCE, built(hook=create))
    elif kind == "disabled hook":
        estate.dbt(SOURCE, built(), disabled={"model.shop.old": [built("old", hook=create)]})
    elif kind == "operation":
        estate.pipeline(operations=[action("acme.marts.backup", queries=[create])], declarations=[MEMBERS])
    else:
        estate.make(name)
        estate.pipeline(operations=[action(name, queries=[create], hasOutput=True)], declarations=[MEMBERS])
    estate.make(MEMBERS, OUT)
    estate.configure(rule(MEMBERS, hidden=True))


def synced(estate, *tables, args=()):
    outcome = estate.run("sync", *args)
    assert (outcome.status, outcome.errors) == (0, set())
    return [list(estate.bigquery.tags(table)) for table in tables]


@pytest.mark.parametrize(
    ("earlier", "compiled"),
    [
        ("20260101", "20260102"),
        ("2026_01_01", "2026_01_02"),
        ("2025_12_31", "2026_1_2"),
        ("202512", "202601"),
        ("2025_q4", "2026_q1"),
        ("20260102_020011", "20260102_020417"),
        ("2026_01_01T02_00_11_123Z", "2026_01_02T02_04_17_456Z"),
        ("31_12_2025", "02_01_2026"),
        ("251231", "260102"),
        ("1767225600000", "1767312000000"),
        ("20260101_old", "20260102_old"),
    ],
)
def test_an_earlier_backup_has_any_form_of_date(estate, earlier, compiled):
    estate.make(f"{COPY}_{earlier}")
    backup(estate, "operation", f"{COPY}_{compiled}")
    assert synced(estate, f"{COPY}_{earlier}") == [["email"]]


@pytest.mark.parametrize("args", [(), ("--select", MEMBERS)])
@pytest.mark.parametrize("kind", ["hook", "disabled hook", "operation", "output"])
def test_an_earlier_backup_takes_only_tags(estate, kind, args):
    estate.make(f"{COPY}_2026_01_01")
    backup(estate, kind, f"{COPY}_2026_01_02")
    assert synced(estate, f"{COPY}_2026_01_01", args=args) == [["email"]]
    assert "description" not in estate.field("email", f"{COPY}_2026_01_01")


def test_other_tables_beside_a_backup_are_not_read(estate):
    others = [COPY, f"{COPY}_13_20260101", f"{COPY}_12_final", "acme.bk.other_12_20260101"]
    estate.make(f"{COPY}_12_20260101", *others)
    backup(estate, "hook", f"{COPY}_12_20260102")
    assert synced(estate, f"{COPY}_12_20260101", *others) == [["email"], [], [], [], []]
    assert {call.table for call in estate.calls.of("tables.get")}.isdisjoint(others)


def test_the_backups_of_clean_values_stay_bare(estate):
    estate.make(f"{COPY}_20260101")
    backup(estate, "hook", f"{COPY}_20260102", "id, town, 'none' AS email")
    assert synced(estate, f"{COPY}_20260101") == [[]]


def test_the_earlier_days_of_a_log_that_reads_no_table_are_not_read(estate):
    estate.make(MEMBERS, OUT, "acme.bk.log_20260101")
    estate.dbt(SOURCE, built(hook="INSERT acme.bk.log_20260102 (id) VALUES (1)"))
    estate.configure()
    assert synced(estate, "acme.bk.log_20260101") == [[]]
    assert "acme.bk.log_20260101" not in {call.table for call in estate.calls.of("tables.get")}


@pytest.mark.parametrize("name", ["copy_20260101", "copy_*"])
def test_what_is_restored_from_an_earlier_backup_is_tagged(estate, name):
    estate.make(MEMBERS, OUT, f"{COPY}_20260101", "acme.marts.restored")
    old = source(name, schema="bk")
    restored = model("restored", reads=[old], compiled_code=f"SELECT * FROM `acme.bk.{name}`")
    estate.dbt(SOURCE, old, restored, built(hook=f"CREATE TABLE {COPY}_20260102 AS {ALL}"))
    estate.configure()
    assert synced(estate, f"{COPY}_20260101", "acme.marts.restored") == [["email"], ["email"]]


@pytest.mark.parametrize("keys", [{"alias": "out_v1", "version": 1}, {"alias": "customers"}])
def test_the_table_from_before_an_alias_or_a_version_takes_only_tags(estate, keys):
    estate.make(MEMBERS, OUT, f"acme.marts.{keys['alias']}")
    estate.dbt(SOURCE, built(description="Ours.", **keys))
    estate.configure()
    assert synced(estate, OUT) == [["email"]]
    assert "description" not in estate.bigquery.resource(OUT) | estate.field("email", OUT)


def test_it_takes_the_tags_of_every_version(estate):
    estate.make(MEMBERS, OUT, f"{OUT}_v1")
    estate.make(f"{OUT}_v2", columns={"id": "INT64"})
    first = built(alias="out_v1", version=1, unique_id="model.shop.out.v1")
    second = built(sql=f"SELECT id FROM {MEMBERS}", alias="out_v2", version=2, unique_id="model.shop.out.v2")
    estate.dbt(SOURCE, second, first)
    estate.configure()
    assert synced(estate, OUT) == [["email"]]


def test_a_rule_that_names_it_leaves_its_other_tags(estate):
    estate.make(MEMBERS, OUT, "acme.marts.customers")
    estate.dbt(SOURCE, built(alias="customers"))
    estate.configure(rule(OUT, "town", not_pii="A town."))
    assert synced(estate, OUT) == [["email"]]


@pytest.mark.parametrize(
    "owner",
    [source("out", schema="marts"), model("other", alias="out", compiled_code="SELECT 1 id, '' email, '' town")],
)
def test_a_table_of_that_name_may_be_another_nodes(estate, owner):
    estate.make(MEMBERS, OUT, "acme.marts.customers")
    estate.dbt(SOURCE, built(alias="customers"), owner)
    estate.configure()
    assert synced(estate, OUT) == [[]]


PREFIXING = macros(generate_alias_name="{{ target.name }}_{{ table }}")
IN_YAML = {"config": {"alias": "customers"}, "patch_path": "shop://models/out.yml"}


def write_yaml(write, alias):
    write("dbt_project.yml", {"name": "shop"})
    write("models/out.yml", {"models": [{"name": "out", "config": {"alias": alias}}]})


@pytest.mark.parametrize("keys", [{}, {"config": {"alias": "out"}}, {"config": {"alias": "out"}, "version": 1}])
def test_a_name_that_only_this_target_changes_is_productions(estate, keys):
    estate.make(MEMBERS, OUT, "acme.marts.dev_out")
    estate.dbt(SOURCE, built(alias="dev_out", **keys), macros=PREFIXING)
    estate.configure()
    assert synced(estate, OUT) == [[]]


def test_so_is_a_name_that_the_state_has(estate, write):
    estate.make(MEMBERS, OUT, "acme.marts.customers")
    write("prod/manifest.json", manifest(SOURCE, built()))
    estate.dbt(SOURCE, built(alias="customers", raw_code="{{ config(alias='customers') }}"))
    estate.configure()
    assert synced(estate, OUT, args=("--state", "prod")) == [[]]


@pytest.mark.parametrize("rules", [[], [{"match": OUT, "primary_key": "id"}]])
@pytest.mark.parametrize("place", ["YAML", "absent YAML", "a mapping", "a variable", "a naming macro"])
def test_an_old_table_that_may_be_productions_is_only_reported(estate, write, place, rules):
    code = {"a mapping": "{{ config({'alias': name}) }}", "a variable": "{{ config(**settings) }}"}.get(place, "")
    if place != "absent YAML":
        write_yaml(write, {"YAML": "{{ var('name') }}", "a naming macro": "customers"}.get(place))
    estate.make(MEMBERS, OUT, "acme.marts.customers")
    naming = PREFIXING if place == "a naming macro" else {}
    estate.dbt(SOURCE, built(alias="customers", raw_code=code, **IN_YAML), macros=naming)
    estate.configure(*rules)
    outcome = estate.run("sync")
    assert [each["table"] for each in outcome.findings("hidden-column-exposed")] == [OUT]
    assert (outcome.status, estate.bigquery.tags(OUT)) == (1, {})


def test_its_mirror_table_is_not_tagged_either(estate):
    estate.make(MEMBERS, OUT, "acme.marts.customers", "acme.archive.out")
    estate.dbt(SOURCE, built(alias="customers", **IN_YAML))
    estate.configure(mirrors=[{"from": "marts", "to": "archive"}])
    estate.run("sync")
    assert estate.bigquery.tags(OUT) == estate.bigquery.tags("acme.archive.out") == {}


def test_it_fails_nothing_if_it_has_its_tags(estate):
    estate.make(MEMBERS, "acme.marts.customers")
    estate.make(OUT, tags={"email": estate.tag})
    estate.dbt(SOURCE, built(alias="customers", **IN_YAML))
    estate.configure()
    assert synced(estate, OUT) == [["email"]]


@pytest.mark.parametrize(
    "place",
    [
        "YAML",
        "dbt_project.yml",
        "{{ config({'alias': 'customers'}) }}",
        "{{ config(a='{{ f() }}', alias='customers') }}",
    ],
)
def test_a_literal_alias_is_the_same_on_every_target(estate, write, place):
    if place == "YAML":
        write_yaml(write, "customers")
    elif place == "dbt_project.yml":
        write(place, {"name": "shop", "models": {"shop": {"out": {"+alias": "customers"}}}})
    estate.make(MEMBERS, OUT, "acme.marts.customers")
    estate.dbt(SOURCE, built(alias="customers", raw_code=place if "{" in place else "", **IN_YAML))
    estate.configure()
    assert synced(estate, OUT) == [["email"]]


def test_an_old_view_is_not_read(estate):
    estate.make(MEMBERS, "acme.marts.customers")
    estate.make(OUT, type="VIEW", view={"query": "SELECT * FROM acme.raw.gone", "useLegacySql": False})
    estate.dbt(SOURCE, built(alias="customers"))
    estate.configure()
    assert synced(estate, OUT) == [[]]
    assert OUT not in {call.table for call in estate.calls.of("tables.get")}


def test_aliases_cost_no_calls(estate):
    def calls(prefix):
        estate.dbt(SOURCE, *(built(prefix + name, alias=name) for name in "abc"))
        estate.configure()
        assert estate.run("plan").errors == set()
        return len(estate.calls.of("tables.get")), len(estate.calls.of("tables.list"))

    estate.make(MEMBERS, *(f"acme.marts.{name}" for name in "abc"))
    assert calls("stg_") == calls("") == (4, 1)


def test_a_source_of_another_year_is_no_earlier_backup(estate):
    estate.make(MEMBERS, OUT, "acme.bk.survey_2024")
    estate.dbt(SOURCE, source("survey_2024", schema="bk"), built(hook=f"CREATE TABLE acme.bk.survey_2026 AS {ALL}"))
    estate.configure()
    assert synced(estate, "acme.bk.survey_2024") == [[]]


def test_datahub_gets_no_lineage_for_an_earlier_backup(estate):
    old = f"{COPY}_2026_01"
    estate.make(MEMBERS, OUT, old, f"{COPY}_2026_02")
    estate.dbt(SOURCE, source("copy_2026_01", schema="bk"), built(hook=f"CREATE TABLE {COPY}_2026_02 AS {ALL}"))
    estate.configure(datahub={})
    estate.run("emit", "--out", "out.json")
    aspects = {each["aspectName"] for each in json.loads(Path("out.json").read_text()) if old in each["entityUrn"]}
    assert aspects
    assert "upstreamLineage" not in aspects


@pytest.mark.parametrize(("own", "other"), [("2021", "2011"), ("202103", "201103"), ("2021_q1", "2011_q1")])
def test_a_model_named_for_a_period_does_not_claim_others_by_updating_itself(estate, own, other):
    estate.make(MEMBERS, f"acme.marts.census_{own}")
    estate.make(f"acme.marts.census_{other}", columns={"id": "INT64", "area": "STRING"})
    estate.dbt(SOURCE, built(f"census_{own}", hook="UPDATE {{ this }} SET town = 'x' WHERE town IS NULL"))
    estate.configure()
    assert estate.run("sync").errors == set()


def test_a_models_input_is_not_its_table_from_before_an_alias(estate):
    estate.make(MEMBERS, "acme.marts.customers")
    estate.make(OUT, columns={"id": "INT64", "sku": "STRING"})
    estate.dbt(SOURCE, built(alias="customers", sql=f"SELECT m.* FROM {MEMBERS} m JOIN `{OUT}` USING (id)"))
    estate.configure()
    assert estate.run("sync").errors == set()


def test_nor_is_a_table_that_another_source_declares(estate):
    estate.make(MEMBERS, OUT, "acme.marts.customers")
    estate.pipeline(declarations=[OUT])
    estate.dbt(SOURCE, built(alias="customers"))
    estate.configure(sources=[{"type": "dbt", "path": "manifest.json"}, {"type": "dataform", "path": "graph.json"}])
    assert (estate.run("sync").status, estate.bigquery.tags(OUT)) == (0, {})


@pytest.mark.parametrize("side", [OUT, "acme.marts.customers__dbt_tmp"])
def test_a_rule_for_one_column_of_an_old_table_does_not_settle_the_others(estate, side):
    shared = dict.fromkeys(("id", "town", "plan"), "STRING")
    estate.make(MEMBERS, "acme.marts.customers", columns={**shared, "email": "STRING"})
    estate.make(side, columns={**shared, "note": "STRING", "mail": "STRING"})
    estate.dbt(SOURCE, built(alias="customers", config={"materialized": "incremental"}))
    estate.configure()
    assert estate.run("sync").errors == {"lineage-unknown"}
    estate.configure(rule(side, "note", not_pii="Only a code."))
    assert estate.run("sync").errors == {"lineage-unknown"}


@pytest.mark.parametrize(("columns", "status"), [("id, town", 0), ("email", 3)])
def test_only_a_dated_copy_of_hidden_values_needs_a_listing(estate, columns, status):
    estate.make(f"{COPY}_20260101")
    backup(estate, "hook", f"{COPY}_20260102", columns)
    estate.faults.deny("bigquery.tables.list", "acme.bk")
    assert estate.run("sync").status == status


@pytest.mark.parametrize("args", [(), ("--select", MEMBERS)])
@pytest.mark.parametrize("name", ["acme.bk_2026_01_{}.copy", "acme.marts.out_2026_01_{}", "acme.marts.out_202601{}"])
@pytest.mark.parametrize("kind", ["dataform table", "dbt alias", "operation"])
def test_the_earlier_days_of_any_dated_copy(estate, kind, name, args):
    earlier, today = name.format("01"), name.format("02")
    estate.make(MEMBERS, OUT, earlier, today)
    if kind == "dataform table":
        estate.pipeline({today: ALL, OUT: ALL}, declarations=[MEMBERS])
    elif kind == "dbt alias":
        _, dataset, alias = today.split(".")
        estate.dbt(SOURCE, built(), built("daily", alias=alias, schema=dataset))
    else:
        create = action("acme.marts.backup", queries=[f"CREATE TABLE {today} AS {ALL}"])
        estate.pipeline(operations=[create], declarations=[MEMBERS])
    estate.configure(rule(MEMBERS, hidden=True))
    assert synced(estate, earlier, args=args) == [["email"]]


def test_a_target_with_a_date_leaves_those_of_other_dates(estate):
    estate.make(MEMBERS, "acme.ci_20260101.out", "acme.ci_20260102.out")
    estate.dbt(SOURCE, built(schema="ci_20260102"))
    estate.configure()
    assert synced(estate, "acme.ci_20260101.out", "acme.ci_20260102.out") == [[], ["email"]]


def test_a_table_that_a_hook_publishes_under_the_models_own_name_is_tagged(estate):
    estate.make(MEMBERS, OUT, f"{OUT}_staging", "acme.marts.last")
    last = built("last", hook=f"CREATE OR REPLACE TABLE {OUT} AS SELECT * FROM {OUT}_staging")
    estate.dbt(
        SOURCE, built(alias="out_staging", config={"alias": "out_staging"}, patch_path="shop://models/out.yml"), last
    )
    estate.configure()
    assert synced(estate, OUT) == [["email"]]


def test_a_rule_still_hides_a_column_in_a_table_with_a_models_own_name(estate):
    estate.make(MEMBERS, OUT, "acme.marts.customers")
    estate.dbt(SOURCE, built(alias="customers", config={"alias": "customers"}, patch_path="shop://models/out.yml"))
    estate.configure(rule(OUT, hidden=True))
    assert synced(estate, OUT) == [["email"]]


def test_an_environment_that_lists_it_may_tag_it(estate):
    estate.make(MEMBERS, OUT, "acme.marts.customers")
    estate.dbt(SOURCE, built(alias="customers", config={"alias": "customers"}, patch_path="shop://models/out.yml"))
    estate.configure(rule(OUT, hidden=True), environments={"prod": {"datasets": ["acme.marts", "acme.raw"]}})
    assert synced(estate, OUT, args=("--env", "prod")) == [["email"]]


@pytest.mark.parametrize("place", ["acme.ci.out_pr_120315_{}", "acme.ci.pr_120315_{}_out", "acme.ci.out_171234{}"])
def test_another_pull_requests_table_is_left_alone(estate, place):
    own, other = place.format(1012), place.format(1013)
    estate.make(MEMBERS, own, other)
    estate.dbt(SOURCE, built(schema="ci", alias=own.split(".")[2]))
    estate.configure()
    assert synced(estate, own, other) == [["email"], []]


@pytest.mark.parametrize("job", ["120315_{}", "5678_20{:.2}"])
def test_another_pull_requests_dataset_is_left_alone(estate, job):
    own, other = ("dbt_cloud_pr_" + job.format(each) for each in ("1012", "1113"))
    estate.make(MEMBERS, f"acme.{own}.out", f"acme.{other}.out", "acme.marts.history")
    snapshot = built("history", role="snapshot", config={"materialized": "snapshot"})
    estate.dbt(SOURCE, built(schema=own), snapshot)
    estate.configure()
    assert synced(estate, f"acme.{other}.out") == [[]]


@pytest.mark.parametrize("place", ["acme.ads_{}.report", "acme.marts.report_{}"])
@pytest.mark.parametrize("ids", [("1712345678", "1598765432"), ("201203154", "208811079")])
def test_an_accounts_id_is_no_date(estate, place, ids):
    own, other = map(place.format, ids)
    estate.make(MEMBERS, OUT, own)
    estate.make(other, columns={"id": "INT64", "campaign": "STRING"})
    estate.pipeline({own: ALL, OUT: ALL}, declarations=[MEMBERS])
    estate.configure(rule(MEMBERS, hidden=True))
    assert synced(estate, other) == [[]]


def test_a_source_is_no_earlier_day_of_a_model(estate):
    old = "acme.marts.survey_2025_06_01"
    estate.make(MEMBERS, "acme.marts.survey_2026_06_01")
    estate.make(old, columns={"id": "INT64", "answer": "STRING"})
    estate.dbt(SOURCE, source("survey_2025_06_01", schema="marts"), built("survey_2026_06_01"))
    estate.configure()
    assert synced(estate, old) == [[]]


def test_an_unrelated_table_with_a_models_own_name_fails_nothing(estate):
    estate.make(MEMBERS, "acme.marts.customers")
    estate.make(OUT, columns={"id": "INT64", "sku": "STRING"})
    estate.dbt(SOURCE, built(alias="customers", config={"alias": "customers"}, patch_path="shop://models/out.yml"))
    estate.configure()
    assert synced(estate, OUT) == [[]]


def test_a_rule_for_production_s_table_brings_it_no_tag_of_a_branch(estate):
    estate.make(OUT, "acme.marts.dev_out")
    code = "{{ config(alias='out' if target.name == 'prod' else 'dev_out') }} SELECT 1"
    keys = {"alias": "dev_out", "config": {"alias": "dev_out"}, "compiled_code": "SELECT 1 id, 'a' email, 'b' town"}
    estate.dbt(model("out", {"town": {"meta": {"hidden": True}}}, raw_code=code, **keys))
    estate.configure(rule(OUT, hidden=True))
    assert (estate.run("sync").errors, list(estate.bigquery.tags(OUT))) == ({"rule-misses-copy"}, ["email"])


@pytest.mark.parametrize("args", [(), ("--select", MEMBERS)])
@pytest.mark.parametrize("years", [(2025,), (2025, 2026)])
@pytest.mark.parametrize("kind", ["hook", "operation"])
def test_a_backup_of_another_year_is_an_error_until_it_is_hidden(estate, kind, years, args):
    estate.make(*(f"{COPY}_{year}" for year in years))
    backup(estate, kind, f"{COPY}_2026")
    outcome = estate.run("sync", *args)
    [finding] = outcome.findings("undeclared-exposed")
    assert (outcome.status, finding["table"], estate.bigquery.tags(f"{COPY}_2025")) == (1, f"{COPY}_2025", {})
    estate.configure(rule(MEMBERS, hidden=True), *pasted(finding)["tables"])
    assert synced(estate, f"{COPY}_2025") == [["email"]]


@pytest.mark.parametrize("why", ["tagged", "exempt", "another shape", "clean"])
def test_a_table_of_another_year_may_be_in_order(estate, why):
    shape = {"columns": dict.fromkeys(("email", "sku", "size"), "STRING")}
    estate.make(f"{COPY}_2025", **{"tagged": {"tags": {"email": estate.tag}}, "another shape": shape}.get(why, {}))
    estate.make(f"{COPY}_2026")
    backup(estate, "hook", f"{COPY}_2026", "id, town, '' email" if why == "clean" else "*")
    if why == "exempt":
        estate.configure(rule(f"{COPY}_2025", not_pii="A shop's."))
    assert estate.run("sync").errors == set()


@pytest.mark.parametrize(
    ("columns", "code"), [({}, "undeclared-exposed"), ({"email": {"meta": {"hidden": True}}}, "origin-exposed")]
)
def test_an_input_with_a_models_own_name_and_shape_is_one_error(estate, columns, code):
    estate.make(MEMBERS, OUT, "acme.marts.customers")
    sql = f"SELECT * FROM `{OUT}`" if columns else f"{ALL} UNION ALL SELECT * FROM `{OUT}`"
    estate.dbt(SOURCE, built(alias="customers", sql=sql, columns=columns))
    estate.configure()
    assert (estate.run("sync").errors, estate.bigquery.tags(OUT)) == ({code}, {})
