"""A hidden value must not be readable where it comes from, nor in anything else that is made from there."""

import pytest

from governance.access import READER
from support.analysts import ROWS, Analysts
from support.dfe_corpus import call, entity, key
from support.estate import PEOPLE, pasted, rule
from support.pipelines import model, source

HIDDEN = {"email": {"meta": {"hidden": True}}}
RAW, MART, OTHER = "acme.raw.people", "acme.marts.m", "acme.other.c"
RAW_IS_CLOSED = {"code": "origin-exposed", "table": "raw.*", "reason": "IAM closes raw."}


def built(name, sql, *reads, columns=None, materialized="table", **config):
    return model(name, columns, compiled_code=sql, config={"materialized": materialized, **config}, reads=reads)


def errors(outcome):
    found = (each for each in outcome.json["findings"] if each["severity"] == "error")
    return [(each["code"], each.get("table"), each.get("column")) for each in found]


@pytest.mark.parametrize(
    "sql",
    [
        "select * from acme.raw.a union all select * from acme.raw.b",
        "select id, coalesce(a.email, b.email) email, a.town from acme.raw.a a full join acme.raw.b b using (id)",
        "select id, if(a.email = '', b.email, null) email, a.town from acme.raw.a a join acme.raw.b b using (id)",
    ],
)
def test_a_hidden_column_of_a_view_needs_each_of_its_origins_hidden(estate, sql):
    estate.make("acme.raw.a", "acme.raw.b")
    estate.make("acme.marts.v", view={"query": sql, "useLegacySql": False})
    a, b = source("a", HIDDEN), source("b")
    estate.dbt(a, b, built("v", sql, a, b, columns=HIDDEN, materialized="view"))
    estate.configure()
    assert errors(estate.run("sync")) == [("origin-exposed", "acme.raw.b", "email")]


@pytest.mark.parametrize(
    "keys",
    [
        {"raw_code": "select * from {{ source('raw', 'people') }}"},
        {"language": "python", "raw_code": "def model(dbt, session):\n  return dbt.source('raw', 'people')"},
    ],
    ids=["not compiled", "python"],
)
def test_with_no_sql_an_input_s_column_of_the_same_name_is_the_origin(estate, keys):
    estate.make(RAW, MART)
    raw = source("people")
    estate.dbt(raw, model("m", HIDDEN, config={"materialized": "table"}, reads=[raw], **keys))
    estate.configure()
    assert ("origin-exposed", RAW, "email") in errors(estate.run("sync"))


def test_an_ephemeral_model_has_origins_though_no_table_copies_it(estate):
    estate.make(RAW)
    estate.make(MART, columns={"id": "INT64"})
    raw = source("people")
    step = built("step", f"select * from {RAW}", raw, columns=HIDDEN, materialized="ephemeral")
    sql = f"with __dbt__cte__step as (select * from {RAW}) select id from __dbt__cte__step"
    estate.dbt(raw, step, built("m", sql, step))
    estate.configure()
    outcome = estate.run("sync")
    assert errors(outcome) == [("origin-exposed", RAW, "email")]
    assert outcome.findings("origin-exposed")[0]["message"].startswith("step.email is hidden")


@pytest.mark.parametrize("value", ["PARSE_DATE('%d/%m/%Y', x)", "REPLACE(x, ' ', '')", "JSON_VALUE(x, '$.email')"])
def test_the_one_column_that_a_hidden_value_is_computed_from_is_its_origin(estate, value):
    estate.make(RAW, columns={"x": "STRING", "y": "STRING"})
    estate.make(MART, columns={"email": "STRING", "part": "STRING"})
    estate.pipeline({MART: f"SELECT {value} AS email, JSON_VALUE(x, '$.kind') AS part FROM {RAW}"}, declarations=[RAW])
    estate.configure(rule(MART, hidden=True))
    assert errors(estate.run("sync")) == [("origin-exposed", RAW, "x")]

    # Nothing shows that another column which is computed from it lacks the hidden value.
    estate.configure(rule(MART, hidden=True), findings={"waive": [RAW_IS_CLOSED]})
    assert estate.run("sync").status == 1
    estate.configure(
        rule(MART, hidden=True), rule(MART, "part", not_pii="A code."), findings={"waive": [RAW_IS_CLOSED]}
    )
    assert estate.run("sync").status == 0


@pytest.mark.parametrize("step", ["table", "view", "ephemeral", None])
@pytest.mark.parametrize(
    ("value", "inputs"),
    [
        ("CONCAT(x, y)", "xy"),
        ("IF(x = 'a', 'b', 'c')", "x"),
        ("TO_HEX(MD5(x))", "x"),
        ("COALESCE(email, CONCAT(x, y))", "xy"),
        ("CONCAT(email, y)", ""),
        ("IF(x = 'a', email, NULL)", ""),
        ("'constant'", ""),
    ],
)
def test_a_hidden_value_must_not_follow_from_readable_columns_alone(estate, value, inputs, step):
    estate.make(RAW, columns=dict.fromkeys(("x", "y", "email"), "STRING"))
    estate.make(MART, columns={"email": "STRING"})
    raw, sql = source("people", HIDDEN), f"select {value} as email from {RAW}"
    before = built("step", sql, raw, materialized=step)
    if step is None:
        estate.dbt(raw, built("m", sql, raw, columns=HIDDEN))
    elif step == "ephemeral":
        estate.dbt(raw, before, built("m", f"with step as ({sql}) select * from step", before, columns=HIDDEN))
    else:
        view = {"view": {"query": sql, "useLegacySql": False}} if step == "view" else {}
        estate.make("acme.marts.step", columns={"email": "STRING"}, **view)
        estate.dbt(raw, before, built("m", "select * from acme.marts.step", before, columns=HIDDEN))
    estate.configure()
    found = estate.run("sync").findings("inputs-exposed")
    readable = ", ".join(f"{RAW}.{name}" for name in inputs)
    message = f"{MART}.email is hidden, but anyone can work it out who may read {readable}."
    assert [(each["severity"], each["message"]) for each in found] == [("error", message)] * bool(inputs)


def test_readable_inputs_are_settled_by_hiding_one_by_exempting_all_or_by_a_waiver(estate):
    estate.make(RAW, columns={"x": "STRING", "y": "STRING"})
    estate.make(MART, columns={"email": "STRING"})
    estate.pipeline({MART: f"SELECT CONCAT(x, y) AS email FROM {RAW}"}, declarations=[RAW])
    hiding = rule(MART, hidden=True)
    estate.configure(hiding)
    [finding] = estate.run("sync").findings("inputs-exposed")
    assert [estate.run(command).status for command in ("check", "inventory")] == [0, 1]

    estate.configure(hiding, **pasted(finding))
    assert estate.run("sync").status == 0
    estate.configure(hiding, rule(RAW, "x", not_pii="A prefix."))
    assert estate.run("sync").status == 1
    estate.configure(hiding, rule(RAW, "x", not_pii="A prefix."), rule(RAW, "y", not_pii="A domain."))
    assert estate.run("sync").status == 0
    estate.configure(hiding, rule(RAW, "y", hidden=True))
    assert estate.run("sync").status == 0


def test_the_array_that_a_hidden_value_is_picked_from_is_its_origin(estate):
    estate.make(RAW, columns={"params": "ARRAY<STRUCT<key STRING, value STRING>>"})
    estate.make(MART, columns={"email": "STRING"})
    estate.pipeline({MART: f"select (select value from unnest(params) where key = 'email') email from {RAW}"})
    estate.configure(rule(MART, hidden=True))
    assert errors(estate.run("sync")) == [("origin-exposed", RAW, "params.value")]


@pytest.mark.parametrize("is_hidden", [False, True])
def test_a_key_that_a_hidden_column_picks_from_events_must_be_hidden_in_the_call(estate, write, is_hidden):
    events, pairs = "acme.dataform.events_app", "ARRAY<STRUCT<key STRING, value ARRAY<STRING>>>"
    write("calls.json", [call(entity("members", key("phone", hidden=is_hidden)), tag=estate.tag)])
    estate.make("acme.raw.events", events, columns={"data": pairs, "hidden_data": pairs})
    estate.make(MART, columns={"phone": "STRING"})
    picked = "select value[offset(0)] from unnest(array_concat(data, hidden_data)) where key = 'phone'"
    estate.pipeline({MART: f"select ({picked}) phone from {events}"})
    dfe = {"type": "dfe-analytics", "path": "calls.json", "project": "acme", "dataset": "dataform"}
    estate.configure(rule(MART, "phone", hidden=True), sources=[dfe, {"type": "dataform", "path": "graph.json"}])
    remedies = [each["remedy"] for each in estate.run("sync").findings("origin-exposed")]
    assert remedies == ([] if is_hidden else ["Hide the key in the dfe-analytics call, and in the app that sends it."])


def test_a_saved_plan_keeps_the_copies_that_a_waiver_must_cover(estate):
    estate.make(RAW, MART, OTHER)
    estate.pipeline(dict.fromkeys((MART, OTHER), f"select * from {RAW}"))
    estate.configure(rule(MART, hidden=True), findings={"waive": [RAW_IS_CLOSED]})
    estate.run("plan", "--out", "plan.json")
    assert errors(estate.run("apply", "plan.json")) == [("origin-exposed", RAW, "email")]


@pytest.mark.parametrize(
    ("kind", "error"),
    [
        ("stored failures", ("origin-exposed", RAW, "email")),
        ("backup", ("origin-exposed", RAW, "email")),
        ("computed", ("origin-exposed", RAW, "email")),
        ("untraced", ("lineage-unknown", OTHER, None)),
        ("export", ("lineage-export", MART, None)),
        ("analyst", ("copy-exposed", OTHER, None)),
    ],
)
def test_a_waiver_for_the_origin_s_dataset_covers_nothing_that_leaves_it(estate, kind, error):
    analysts = Analysts(estate)
    estate.make(RAW, MART, rows=ROWS)
    estate.make(OTHER, columns={"email": "STRING"})
    hooks = {
        "backup": [f"create or replace table {OTHER} as select email from {RAW}"],
        "export": [f"export data options(uri='gs://b/*', format='CSV') as select email from {RAW}"],
    }
    raw = source("people")
    failures = {"config": {"store_failures": True}, "compiled_code": f"select email from {RAW}"}
    others = {
        "stored failures": [model("c", role="test", schema="other", reads=[raw], **failures)],
        "computed": [built("c", f"select concat(id, email) email from {RAW}", raw) | {"schema": "other"}],
        "untraced": [built("c", f"select * from ML.PREDICT(MODEL a.b, TABLE {RAW})", raw) | {"schema": "other"}],
    }
    if kind == "analyst":
        analysts.run(f"CREATE OR REPLACE TABLE {OTHER} AS SELECT email FROM {RAW}")
    hiding = built("m", f"select * from {RAW}", raw, columns=HIDDEN, **{"post-hook": hooks.get(kind, [])})
    estate.dbt(raw, hiding, *others.get(kind, ()))
    estate.configure(findings={"waive": [RAW_IS_CLOSED]}, copies={"projects": ["acme"]})
    assert errors(estate.run("sync")) == [error]
    assert estate.bigquery.tags(RAW) == estate.bigquery.tags(OTHER) == {}

    estate.configure(findings={"waive": [RAW_IS_CLOSED, {"code": error[0], "table": "*", "reason": "All closed."}]})
    assert estate.run("sync").status == 0


@pytest.mark.parametrize("code", ["tag-unenforced", "tag-public", "tag-unverified"])
def test_the_tag_of_an_undeclared_origin_must_be_seen_to_protect_it(estate, code):
    tag = estate.sandbox.policy_tags.create_tag("Labels/PII", enforced=code != "tag-unenforced")
    if code == "tag-public":
        estate.sandbox.iam.grant(tag, READER, "allAuthenticatedUsers")
    if code == "tag-unverified":
        estate.faults.deny("datacatalog.taxonomies.get", tag.partition("/policyTags")[0] + "*")
    estate.people(tags={"email": tag})
    estate.make(MART)
    estate.pipeline({MART: f"SELECT * FROM {PEOPLE}"})
    estate.configure(rule(MART, hidden=True), lineage={"tag_order": [estate.tag, tag]})
    assert errors(estate.run("sync")) == [(code, PEOPLE, "email")]


@pytest.mark.parametrize("is_reloaded", [False, True])
def test_a_saved_plan_judges_the_origins_again(estate, is_reloaded):
    estate.people(tags={"email": estate.tag})
    estate.make(MART)
    estate.pipeline({MART: f"SELECT * FROM {PEOPLE}"}, declarations=[PEOPLE])
    estate.configure(rule(MART, hidden=True))
    estate.run("plan", "--out", "plan.json")
    if is_reloaded:
        estate.bigquery.rebuild(PEOPLE)
    assert errors(estate.run("apply", "plan.json")) == [("hidden-column-exposed", PEOPLE, "email")] * is_reloaded


@pytest.mark.parametrize("has_tag", [False, True])
def test_hidden_false_does_not_stop_a_tag_that_this_run_may_not_remove(estate, has_tag):
    theirs = {"email": estate.other_tag}
    estate.make(RAW, tags=theirs)
    estate.make(MART, tags=theirs if has_tag else {})
    visible = {"email": {"meta": {"hidden": False}}}
    raw = source("people", visible)
    estate.dbt(raw, built("m", f"select * from {RAW}", raw, columns=visible))
    estate.configure()
    assert estate.run("sync", "--allow-untag").status == 0
    assert estate.bigquery.tags(RAW) == estate.bigquery.tags(MART) == theirs


UNTRACED = {
    "parsed": {"raw_code": "SELECT id, email AS badge FROM {{ source('raw', 'people') }}"},
    "python": {"language": "python", "raw_code": "def model(dbt, session): ...", "compiled_code": "..."},
    "untraceable": {"compiled_code": f"SELECT id, email badge FROM ML.PREDICT(MODEL m.m, TABLE {RAW})"},
}
BADGE = {"badge": HIDDEN["email"]}


@pytest.mark.parametrize("how", UNTRACED)
def test_an_origin_may_have_another_name_where_there_is_no_trace(estate, how):
    estate.make(RAW)
    estate.make(MART, columns={"id": "INT64", "badge": "STRING"})
    estate.dbt(source("people"), model("m", BADGE, reads=[source("people")], **UNTRACED[how]))
    estate.configure()
    assert estate.run("check").status == 0
    outcome = estate.run("sync")
    assert (errors(outcome), list(estate.bigquery.tags(MART))) == ([("lineage-unseen", MART, "badge")], ["badge"])
    [finding] = (each for each in outcome.findings("lineage-unseen") if each["severity"] == "error")
    assert f"{RAW}.email" in finding["message"]
    estate.configure(**pasted(finding))
    assert estate.run("sync").status == 0


@pytest.mark.parametrize("how", UNTRACED)
@pytest.mark.parametrize("why", ["not built", "exempt under its own name", "hidden input"])
def test_no_origin_is_doubted_if_there_is_a_likelier_one_or_no_table(estate, how, why):
    people = source("people", {"hidden input": HIDDEN}.get(why))
    estate.make(RAW, columns=dict.fromkeys(("id", "email", "badge" if "exempt" in why else "town"), "STRING"))
    if why != "not built":
        estate.make(MART, columns={"badge": "STRING"})
    estate.dbt(people, model("m", BADGE, reads=[people], **UNTRACED[how]))
    estate.configure(*([rule(RAW, "badge", not_pii="A code.")] if "exempt" in why else []))
    assert estate.run("plan").errors == set()


def test_all_uncompiled_models_with_unknown_origins_are_one_error(estate):
    estate.make(RAW)
    estate.make(MART, "acme.marts.n", columns={"badge": "STRING"})
    estate.dbt(source("people"), *(model(name, BADGE, reads=[source("people")], **UNTRACED["parsed"]) for name in "mn"))
    estate.configure()
    outcome = estate.run("sync")
    assert errors(outcome) == [("lineage-unseen", MART, "badge")]
    [error] = (each for each in outcome.findings("lineage-unseen") if each["severity"] == "error")
    estate.configure(findings={"waive": [each | {"reason": "Checked."} for each in pasted(error)["findings"]["waive"]]})
    assert estate.run("sync").status == 0
