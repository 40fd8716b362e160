import pytest

from support.pipelines import CONVENTIONS, MARKS, OTHER_TAG, TAG, manifest, model, source

HIDDEN = {"meta": {"hidden": True}}
STEP = "select id, lower(mail) as email, address from `acme`.`raw`.`people`"


def project(query, on_step=None, on_source=None, on_reader=None, step_sql=STEP, **keys):
    raw = source("people", on_source)
    ephemeral = {"materialized": "ephemeral"}
    step = model("step", on_step or {"email": HIDDEN}, reads=[raw], config=ephemeral, compiled_code=query and step_sql)
    sql = query and f"with __dbt__cte__step as (\n{step_sql}\n) {query.replace('STEP', '__dbt__cte__step')}"
    return raw, step, model("m", on_reader, reads=[step], compiled_code=sql, **keys)


def hidden(found):
    return {key: column.policy_tag for key, column in found["m"].columns.items() if column.hidden}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("select * from STEP", ["email"]),
        ("select id, concat('To ', email) as line from STEP", ["line"]),
        ("select struct(s.email as mail, id) as who from STEP s join acme.raw.other using (id)", ["who.mail"]),
        ("select id from STEP where email is not null", []),
        (", next as (select email as e from STEP) select e as send_to from next", ["send_to"]),
    ],
)
def test_what_an_ephemeral_model_hides_is_hidden_in_its_readers(read, query, expected):
    found = read(*project(query))
    assert (list(hidden(found)), found.codes, list(found.tables)) == (expected, [], ["m", "people", "step"])
    assert not found["people"].columns


@pytest.mark.parametrize("mark", MARKS)
def test_a_convention_hides_its_column(read, mark):
    found = read(*project("select email as contact from STEP", {"email": mark}), settings=CONVENTIONS)
    assert (list(hidden(found)), found.codes) == (["contact"], [])


def test_it_passes_through_another_ephemeral_model_that_hides(read):
    raw, step, second = project("select email as contact, address from STEP", on_reader={"address": HIDDEN})
    second |= {"unique_id": "model.shop.two", "name": "two", "alias": "two", "config": step["config"]}
    first_cte, _, own = second["compiled_code"].rpartition(") ")
    sql = f"{first_cte}), __dbt__cte__two as ({own}) select * from __dbt__cte__two"
    found = read(raw, step, second, model("m", reads=[second], compiled_code=sql))
    assert (list(hidden(found)), found.codes) == (["contact", "address"], [])


def test_a_hidden_record_covers_its_fields(read):
    found = read(*project("select address.postcode from STEP", {"address": {"policy_tags": [TAG]}}))
    assert hidden(found) == {"postcode": TAG}


def test_a_hidden_record_covers_its_flattened_fields(read):
    step_sql = "select struct('a' as email) as user, 'a' as user__email"
    on_step = {"user": {"data_type": "struct<email string>", "policy_tags": [TAG]}}
    found = read(*project("select user__email as contact from STEP", on_step, step_sql=step_sql))
    assert hidden(found) == {"contact": TAG}


@pytest.mark.parametrize("order", [[TAG, OTHER_TAG], [OTHER_TAG, TAG]])
def test_the_stricter_of_two_tags_wins(sync, sandbox, order):
    sandbox.policy_tags.create_tag("Personal data/Other", name=OTHER_TAG)
    on_step = {"email": HIDDEN, "note": {"policy_tags": [OTHER_TAG]}}
    nodes = project("select concat(email, note) as line from STEP", on_step, step_sql="select 'a' email, 'b' note")
    outcome = sync(*nodes, tables={"marts.m": "line"}, settings={"lineage": {"tag_order": order}})
    assert (outcome.status, sandbox.bigquery.tags("acme.marts.m")) == (0, {"line": order[0]})


@pytest.mark.parametrize("order", [[], ["Personal data/Other", "Personal data/Hidden"]])
def test_two_tags_that_the_order_does_not_name_are_an_error(sync, sandbox, order):
    sandbox.policy_tags.create_tag("Personal data/Other", name=OTHER_TAG)
    on_step = {"email": HIDDEN, "note": {"policy_tags": [OTHER_TAG]}}
    nodes = project("select concat(email, note) as line from STEP", on_step, step_sql="select 'a' email, 'b' note")
    outcome = sync(*nodes, tables={"marts.m": "line"}, settings={"lineage": {"tag_order": order}})
    assert (outcome.errors, list(sandbox.bigquery.tags("acme.marts.m"))) == ({"lineage-conflict"}, ["line"])


def test_a_tag_that_comes_only_from_a_condition_is_listed_apart(read):
    found = read(*project("select if(email = 'a', 0, id) as n from STEP"))
    assert (list(hidden(found)), found.codes) == (["n"], ["lineage-condition"])


def test_the_reader_has_the_last_word_and_the_source_names_the_tag(read):
    query = "select email, email as own, length(email) as size from STEP"
    on_reader = {"own": {"policy_tags": [OTHER_TAG]}, "size": {"meta": {"not_pii": "A count."}}}
    found = read(*project(query, on_source={"email": {"policy_tags": [TAG]}}, on_reader=on_reader))
    assert hidden(found) == {"email": TAG, "own": OTHER_TAG}


@pytest.mark.parametrize(
    ("query", "step_sql"),
    [
        (None, STEP),
        ("select from where", STEP),
        ("select 1 as a, 2 as b union all select * from STEP", "select * from `acme`.`raw`.`people`"),
    ],
)
def test_a_reader_that_cannot_be_traced_is_an_error_and_hides_the_same_name(read, query, step_sql):
    found = read(*project(query, step_sql=step_sql))
    assert (found["m"].columns["email"].hidden, found.codes) == (True, ["hidden-without-table"])


@pytest.mark.parametrize("side", ["on_source", "on_reader"])
def test_without_sql_it_is_enough_to_hide_it_on_either_side(read, side):
    assert read(*project(None, **{side: {"email": HIDDEN}})).codes == []


def test_a_misspelt_column_is_an_error(read):
    assert read(*project("select email from STEP", {"emial": HIDDEN})).codes == ["hidden-column-missing"]


def test_sync_tags_a_table_and_fails_on_a_view(run, write, sandbox):
    sandbox.policy_tags.create_tag("Personal data/Hidden", name=TAG)
    sandbox.bigquery.create_table("acme.raw.people", {"id": "INT64", "mail": "STRING", "address": "STRING"})
    sandbox.bigquery.create_table("acme.marts.m", {"send_to": "STRING"})
    write("governance.yaml", {"sources": [{"type": "dbt", "path": "m.json"}], "policy_tags": {"hidden": TAG}})
    nodes = project("select email as send_to from STEP")
    write("m.json", manifest(*nodes))
    assert run("sync", "--format", "json").codes == ["origin-exposed"]
    assert (sandbox.bigquery.tags("acme.marts.m"), sandbox.bigquery.tags("acme.raw.people")) == ({"send_to": TAG}, {})

    sandbox.bigquery.drop("acme.marts.m")
    view = {"query": nodes[-1]["compiled_code"], "useLegacySql": False}
    sandbox.bigquery.create_table("acme.marts.m", {"send_to": "STRING"}, type="VIEW", view=view)
    assert "hidden-column-exposed" in run("sync", "--format", "json").codes


PLAIN = {"id": {}}
CONTACT = "select id, email as contact from STEP"
STAR = "select * from `acme`.`raw`.`people`"


def rules(match="*", *others):
    return {"tables": [{"match": match, "columns": {"email": {"hidden": True}}}, *others]}


@pytest.mark.parametrize(
    ("match", "step_sql", "expected"),
    [
        ("*", STEP, ["contact"]),
        ("step", STEP, ["contact"]),
        ("st*", STAR, ["contact"]),
        ("*", STAR, []),
        ("*", "select id, details.* from `acme`.`raw`.`people`", ["contact"]),
        ("*", "select p.* from `acme`.`raw`.`people` p", []),
        ("*", "select id, email from `acme`.`raw`.`people`", []),
    ],
)
def test_a_rule_hides_its_column_unless_lineage_will(read, match, step_sql, expected):
    found = read(*project(CONTACT, PLAIN, step_sql=step_sql), settings=rules(match))
    assert (list(hidden(found)), found.codes) == (expected, [])


@pytest.mark.parametrize("step_sql", ["select id from raw.people", f"select email as id from ({STAR})"])
def test_a_glob_says_nothing_of_a_model_that_lacks_the_column(read, step_sql):
    found = read(*project("select from where", PLAIN, step_sql=step_sql), settings=rules("st*"))
    assert (hidden(found), found.codes, list(found.tables)) == ({}, [], ["m", "people"])


def test_a_glob_does_not_settle_a_reader_that_cannot_be_traced(read):
    assert read(*project("select from where", PLAIN), settings=rules()).codes == ["hidden-without-table"]


def test_a_glob_does_not_settle_an_uncompiled_reader_of_a_column_that_it_names(read):
    raw, step, reader = project(None, PLAIN)
    assert read(raw, step | {"raw_code": STEP}, reader, settings=rules()).codes == ["hidden-without-table"]


def test_a_misspelt_column_in_its_own_rule_is_an_error(read):
    nodes = project("select id from STEP", PLAIN, step_sql="select id from raw.people")
    assert read(*nodes, settings=rules("step")).codes == ["hidden-column-missing"]


def test_a_rule_can_exempt_a_readers_column(read):
    exemption = {"match": "m", "columns": {"contact": {"not_pii": "The team's address."}}}
    assert hidden(read(*project(CONTACT, PLAIN), settings=rules("*", exemption))) == {}


def test_a_reader_may_hide_a_column_of_its_own(read):
    assert list(hidden(read(*project(CONTACT, on_reader={"id": HIDDEN})))) == ["id", "contact"]


@pytest.mark.parametrize("match", ["*", "step", "acme.marts.step"])
def test_sync_follows_a_rule_through_it(sync, tagged, match):
    tables = {"raw.people": "id mail address", "marts.m": "id contact", "marts.other": "email"}
    other = model("other", compiled_code="select 'a' as email")
    outcome = sync(*project(CONTACT, PLAIN), other, tables=tables, settings=rules(match))
    assert (outcome.codes, tagged("marts.m")) == (["origin-exposed"], ["contact"])


def test_a_star_need_not_bring_the_column_of_a_glob(sync, tagged):
    nodes = project("select * from STEP", PLAIN, step_sql=STAR)
    outcome = sync(*nodes, tables={"raw.people": "id", "marts.m": "id"}, settings=rules("st*"))
    assert (outcome.codes, tagged("marts.m")) == ([], [])
