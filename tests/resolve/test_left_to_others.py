"""Where IAM or someone else's tag is relied on to protect a value, it must be seen to."""

import pytest

from governance.access import READER
from support.analysts import ROWS, Analysts
from support.estate import PEOPLE, rule

RAW, MART, VIEW = "acme.raw.users", "acme.marts.people", "acme.shared.contacts"


RAW_IS_CLOSED = {"code": "origin-exposed", "table": "raw.*", "reason": "IAM closes raw."}


NAMES = {"id": "INT64", "first": "STRING", "last": "STRING"}


def errors(outcome):
    found = (each for each in outcome.json["findings"] if each["severity"] == "error")
    return [(each["code"], each.get("table"), each.get("column")) for each in found]


def authorise(estate, view, query, columns=("id", "email"), dataset="acme.raw"):
    reference = dict(zip(("projectId", "datasetId", "tableId"), view.split("."), strict=True))
    estate.bigquery.create_dataset(dataset, access=[{"view": reference}])
    estate.make(view, columns=dict.fromkeys(columns, "STRING"), view={"query": query, "useLegacySql": False})


def weak_tag(estate, code):
    tag = estate.sandbox.policy_tags.create_tag("Labels/PII", enforced=code != "tag-unenforced")
    if code == "tag-public":
        estate.sandbox.iam.grant(tag, READER, "allAuthenticatedUsers")
    return tag


def test_an_authorised_view_of_an_input_that_a_glob_hides(estate):
    authorise(estate, VIEW, f"SELECT id, email AS x FROM {RAW}", ("id", "x"))
    estate.make(RAW, MART)
    estate.pipeline({MART: f"SELECT * FROM {RAW}"})
    estate.configure(rule("*", hidden=True), findings={"waive": [RAW_IS_CLOSED]})
    assert errors(estate.run("sync")) == [("origin-shared", VIEW, "x")]


def test_an_authorised_view_that_is_named_like_the_hidden_table(estate):
    view = "acme.shared.people"
    authorise(estate, view, f"SELECT id, email FROM {RAW}")
    estate.make(RAW, MART)
    estate.pipeline({MART: f"SELECT * FROM {RAW}"})
    estate.configure(rule("people", hidden=True), findings={"waive": [RAW_IS_CLOSED]})
    assert errors(estate.run("sync")) == [("origin-shared", view, "email")]


def test_an_authorised_view_of_a_waived_undeclared_table(estate):
    authorise(estate, VIEW, "SELECT id, email FROM acme.raw.leads")
    estate.make(RAW, "acme.raw.leads")
    estate.pipeline(declarations=[RAW])
    waiver = {**RAW_IS_CLOSED, "code": "undeclared-exposed"}
    estate.configure(rule("raw.*", hidden=True), findings={"waive": [waiver]})
    assert errors(estate.run("sync")) == [("origin-shared", VIEW, "email")]


@pytest.mark.parametrize("code", ["tag-unenforced", "tag-public"])
def test_the_tag_of_an_undeclared_table_must_protect_it(estate, code):
    estate.people()
    estate.make("acme.crm.leads", tags={"email": weak_tag(estate, code)})
    estate.pipeline(declarations=[PEOPLE])
    estate.configure(rule("crm.*", hidden=True))
    assert [each[0] for each in errors(estate.run("sync"))] == [code]


@pytest.mark.parametrize("code", ["tag-unenforced", "tag-public"])
def test_the_tag_of_an_input_that_a_glob_hides_must_protect_it(estate, code):
    estate.people()
    estate.make("acme.crm.leads", tags={"email": weak_tag(estate, code)})
    estate.make(MART, columns={"id": "INT64"})
    estate.pipeline({MART: "SELECT id FROM acme.crm.leads"}, declarations=[PEOPLE])
    estate.configure(rule("crm.*", hidden=True))
    assert [each[0] for each in errors(estate.run("sync"))] == [code]


@pytest.mark.parametrize("code", ["tag-unenforced", "tag-public"])
def test_the_tag_of_one_of_several_inputs_must_protect_it(estate, code):
    tag = weak_tag(estate, code)
    estate.make(RAW, columns=NAMES, tags={"last": tag})
    estate.make(MART, columns={"name": "STRING"})
    estate.pipeline({MART: f"SELECT CONCAT(first, last) AS name FROM {RAW}"})
    estate.configure(rule(MART, "name", hidden=True), lineage={"tag_order": [estate.tag, tag]})
    assert [each[0] for each in errors(estate.run("sync"))] == [code]


def test_inputs_that_are_tagged_only_in_a_copy(estate):
    step = "acme.staging.users"
    estate.make(RAW, columns=NAMES)
    estate.make(step, columns=NAMES, tags={"last": estate.tag})
    estate.make(MART, columns={"name": "STRING"})
    estate.pipeline({step: f"SELECT * FROM {RAW}", MART: f"SELECT CONCAT(first, last) AS name FROM {step}"})
    estate.configure(rule(MART, "name", hidden=True))
    assert errors(estate.run("sync")) == [("inputs-exposed", MART, "name")]


def test_an_untraced_view_that_reads_no_origin_is_not_said_to_show_one(estate):
    query = f"SELECT * FROM ML.PREDICT(MODEL a.b, (SELECT m.* FROM {MART} m JOIN acme.raw.towns USING (id)))"
    authorise(estate, VIEW, query)
    estate.make(RAW, MART)
    estate.make("acme.raw.towns", columns={"id": "INT64"})
    estate.pipeline({MART: f"SELECT * FROM {RAW}"})
    estate.configure(rule(MART, hidden=True), findings={"waive": [RAW_IS_CLOSED]})
    assert errors(estate.run("sync")) == []


def test_an_authorised_view_shows_a_column_that_its_stored_schema_lacks(estate):
    """BigQuery expands a view's star at each query, but keeps the schema from when the view was made."""
    authorise(estate, VIEW, f"SELECT * FROM {RAW}", ["id"])
    estate.make(RAW, MART)
    estate.pipeline({MART: f"SELECT * FROM {RAW}"})
    estate.configure(rule(MART, hidden=True), findings={"waive": [RAW_IS_CLOSED]})
    assert errors(estate.run("sync")) == [("origin-shared", VIEW, "email")]


def test_an_authorised_view_of_an_analyst_s_waived_copy(estate):
    authorise(estate, VIEW, "SELECT email FROM acme.raw.backup", ["email"])
    analysts = Analysts(estate)
    estate.make(RAW, MART, rows=ROWS)
    analysts.run(f"CREATE TABLE acme.raw.backup AS SELECT email FROM {RAW}")
    estate.pipeline({MART: f"SELECT * FROM {RAW}"})
    waivers = [RAW_IS_CLOSED, {**RAW_IS_CLOSED, "code": "copy-exposed"}]
    estate.configure(rule(MART, hidden=True), findings={"waive": waivers}, copies={"projects": ["acme"]})
    assert errors(estate.run("sync")) == [("origin-shared", VIEW, "email")]


@pytest.mark.parametrize("value", ["SUBSTR(last, 2)", "CONCAT(first, last)"])
def test_a_tag_on_one_branch_of_a_union_does_not_protect_the_other(estate, value):
    estate.make(RAW, columns=NAMES, tags={"last": estate.tag})
    estate.make("acme.raw.leads", columns=NAMES)
    estate.make(MART, columns={"name": "STRING"})
    branches = (f"SELECT {value} AS name FROM {table}" for table in (RAW, "acme.raw.leads"))
    estate.pipeline({MART: " UNION ALL ".join(branches)})
    estate.configure(rule(MART, "name", hidden=True))
    assert errors(estate.run("sync")) == [("inputs-exposed", MART, "name")]


@pytest.mark.parametrize("union", ["UNION ALL", "UNION ALL BY NAME", "|> UNION ALL"])
@pytest.mark.parametrize("table", [RAW, "acme.raw.leads"])
def test_the_branches_of_a_union_may_have_any_inputs(estate, table, union):
    estate.make(RAW, "acme.raw.leads", columns=NAMES, tags={"last": estate.tag})
    estate.make(MART, columns={"name": "STRING"})
    protected, bare = f"SELECT first || last AS name FROM {RAW}", f"SELECT MD5(first) AS name FROM {table}"
    estate.pipeline({MART: f"WITH named AS ({protected} {union} ({bare})) SELECT * FROM named"})
    estate.configure(rule(MART, "name", hidden=True))
    assert errors(estate.run("sync")) == [("inputs-exposed", MART, "name")]


def test_a_union_elsewhere_in_a_query_does_not_part_a_value_s_inputs(estate):
    estate.make(RAW, columns=NAMES, tags={"last": estate.tag})
    estate.make("acme.raw.leads", columns=NAMES)
    estate.make(MART, columns={"name": "STRING"})
    leads = "SELECT first FROM acme.raw.leads"
    estate.pipeline({MART: f"SELECT l.first || u.last name FROM {RAW} u, ({leads} UNION ALL {leads}) l"})
    estate.configure(rule(MART, "name", hidden=True))
    assert errors(estate.run("sync")) == []


COUNTS_AND_TESTS = [
    f"SELECT last IS NULL AS x FROM {RAW}",
    f"SELECT IF(last IS NOT NULL, 'yes', 'no') AS x FROM {RAW}",
    f"SELECT COUNT(DISTINCT last) AS x FROM {RAW}",
    f"WITH n AS (SELECT first, COUNTIF(last = 'a') AS x FROM {RAW} GROUP BY 1) SELECT x FROM n",
    f"SELECT COUNT(*) AS x FROM {RAW} WHERE last = 'a' GROUP BY first",
    f"SELECT COUNT(first) AS x FROM {RAW} WHERE last = 'a'",
    f"SELECT last, COUNT(1) AS x FROM {RAW} GROUP BY ALL",
    f"SELECT EXISTS(SELECT 1 FROM {RAW} WHERE last = 'a') AS x",
]


@pytest.mark.parametrize("sql", COUNTS_AND_TESTS)
@pytest.mark.parametrize("is_tagged", [False, True])
def test_a_hidden_count_or_test_needs_a_hidden_input(estate, sql, is_tagged):
    estate.make(RAW, columns=NAMES, tags={"last": estate.tag} if is_tagged else {})
    estate.make(MART, columns={"x": "STRING"})
    estate.pipeline({MART: sql})
    estate.configure(rule(MART, "x", hidden=True))
    assert errors(estate.run("sync")) == ([] if is_tagged else [("inputs-exposed", MART, "x")])


def test_a_hidden_count_may_be_filtered_through_a_view_of_a_hidden_column(estate):
    estate.make(RAW, columns=NAMES, tags={"last": estate.tag})
    estate.make("acme.raw.leads", columns=NAMES)
    estate.make(VIEW, columns=NAMES, view={"query": f"SELECT * FROM {RAW}", "useLegacySql": False})
    estate.make(MART, columns={"x": "STRING"})
    chosen = f"SELECT first FROM {VIEW} WHERE last = 'a'"
    estate.pipeline({MART: f"SELECT COUNT(*) x FROM acme.raw.leads WHERE first IN ({chosen})"})
    estate.configure(rule(MART, "x", hidden=True))
    assert errors(estate.run("sync")) == []


@pytest.mark.parametrize("value", ["CAST(NULL AS STRING)", "GENERATE_UUID()"])
def test_a_hidden_value_that_is_made_from_nothing_has_no_inputs(estate, value):
    estate.make(RAW, columns=NAMES)
    estate.make(MART, columns={"x": "STRING"})
    estate.pipeline({MART: f"SELECT {value} AS x FROM {RAW} WHERE last = 'a'"})
    estate.configure(rule(MART, "x", hidden=True))
    assert errors(estate.run("sync")) == []


def test_an_undeclared_view_of_a_copy_that_the_run_tags(estate):
    analysts = Analysts(estate)
    estate.people(rows=ROWS)
    analysts.run(f"CREATE TABLE scratch.c AS SELECT * FROM {PEOPLE}")
    estate.make("acme.crm.v", view={"query": "SELECT * FROM acme.scratch.c", "useLegacySql": False})
    estate.pipeline(declarations=[PEOPLE])
    estate.configure(rule("crm.*", hidden=True), copies={"projects": ["acme"], "protect": ["acme.scratch"]})
    assert errors(estate.run("sync")) == []


def test_an_undeclared_table_in_a_dataset_that_no_environment_lists(estate):
    estate.people(tags={"email": estate.tag})
    estate.make("acme.crm.leads")
    estate.pipeline(declarations=[PEOPLE])
    estate.configure(rule("crm.*", hidden=True), environments={"prod": {"datasets": "acme.marts"}})
    assert errors(estate.run("sync", "--env", "prod")) == [("undeclared-exposed", "acme.crm.leads", "email")]


@pytest.mark.parametrize("order", [[], ["projects/acme/locations/europe-west2/taxonomies/9/policyTags/9"]])
def test_two_tags_that_meet_beside_an_order_that_names_a_deleted_tag(estate, order):
    estate.people()
    estate.make(MART, columns={"x": "STRING"})
    estate.pipeline({MART: f"select concat(email, town) as x from {PEOPLE}"}, declarations=[PEOPLE])
    rules = rule(PEOPLE, hidden=True), rule(PEOPLE, "town", policy_tag=estate.other_tag)
    estate.configure(*rules, lineage={"tag_order": order})
    outcome = estate.run("sync")
    assert errors(outcome) == [("lineage-conflict", MART, "x")]


def test_a_weaker_tag_that_stays_because_the_stricter_is_not_enforced(estate):
    strict = estate.sandbox.policy_tags.create_tag("Health/Strict", enforced=False)
    estate.people(tags={"email": estate.tag})
    estate.configure(rule(PEOPLE, policy_tag=strict), lineage={"tag_order": [strict, estate.tag]})
    assert errors(estate.run("sync")) == [("untag-refused", PEOPLE, "email")]


@pytest.mark.parametrize("code", ["tag-unenforced", "tag-public"])
def test_the_tag_that_stops_an_authorised_view_must_protect_its_column(estate, code):
    towns = "acme.raw.towns"
    authorise(estate, VIEW, f"SELECT CONCAT(u.email, t.town) AS x FROM {RAW} u JOIN {towns} t USING (id)", ["x"])
    estate.make(RAW, MART)
    estate.make(towns, tags={"town": weak_tag(estate, code)})
    estate.pipeline({MART: f"SELECT * FROM {RAW}"})
    estate.configure(rule(MART, hidden=True), findings={"waive": [RAW_IS_CLOSED]})
    assert errors(estate.run("sync")) == [(code, towns, "town")]


@pytest.mark.parametrize("code", ["tag-unenforced", "tag-public"])
def test_so_must_the_tag_under_an_undeclared_view(estate, code):
    estate.people()
    estate.make(RAW, tags={"email": weak_tag(estate, code)})
    estate.make("acme.crm.v", view={"query": f"SELECT * FROM {RAW}", "useLegacySql": False})
    estate.pipeline(declarations=[PEOPLE])
    estate.configure(rule("crm.*", hidden=True))
    assert errors(estate.run("sync")) == [(code, RAW, "email")]
