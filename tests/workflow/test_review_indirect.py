"""`check --state` reports a change that exposes a value indirectly, as through a macro, a hook or the config."""

import pytest

from support.estate import rule
from support.pipelines import TAG, macros, manifest, model, source
from support.reviews import CONFIG, DBT, HIDE, MEMBERS, built, parsed


def project(letters=f"select id from {MEMBERS}", email=HIDE, schema="marts", **keys):
    people = source("people", {"email": email})
    members = built("members", "select id, email, town from acme.raw.people", people, schema)
    return [people, members, built("letters", letters, members, schema, **keys)]


@pytest.fixture
def review(write, run):
    """The base is a checkout."""

    def review(base, head, *options, before=None, after=None):
        for root, nodes, settings in (("base/", base, before), ("", head, before if after is None else after)):
            write(f"{root}target/manifest.json", nodes if isinstance(nodes, dict) else manifest(*nodes))
            write(f"{root}governance.yaml", CONFIG | (settings or {}))
        return run("check", "--state", "base", "--format", "json", *options)

    return review


def test_an_exempt_column_that_starts_to_copy_a_hidden_value_is_reported(review):
    columns = {"place": {"meta": {"not_pii": "Only a town."}}}
    base, head = (project(f"select {each} as place from {MEMBERS}", columns=columns) for each in ("town", "email"))
    assert "new-exemption" in review(base, head).codes


def test_an_edit_to_a_macro_that_cannot_be_rendered_is_reported(review):
    def side(body, form):
        nodes = project(
            f"select {{{{ fields('x') }}}} from {MEMBERS}", compiled_code="select id from acme.marts.members"
        )
        nodes[-1]["depends_on"]["macros"] = ["macro.shop.fields"]
        return manifest(
            *form(nodes), macros=macros(fields="{% set rows = run_query('select 1') %}{{ rows[0][0] }}, " + body)
        )

    assert "lineage-unknown" in review(side("id", parsed), side("email as send_to", parsed)).codes


@pytest.mark.parametrize("options", [(), ("--env", "ci")])
def test_protection_that_only_production_loses_is_reported(review, options):
    def settings(**prod):
        environments = {"prod": {"datasets": ["acme.*"], **prod}, "ci": {"datasets": ["acme.marts"]}}
        return {"tables": [rule("people", hidden=True)], "environments": environments}

    after = settings(tables=[{"match": "letters", "owner": "clerk"}])
    nodes = project(email={})
    assert "protection-removed" in review(nodes, nodes, *options, before=settings(), after=after).codes


def test_a_mirror_that_leaves_the_config_is_reported(review):
    before = {"mirrors": [{"from": "marts", "to": "marts_stable"}]}
    assert "new-exemption" in review(project(), project(), before=before, after={}).codes


def test_a_change_cannot_turn_off_its_own_review(review):
    after = {"findings": {"severity": {"protection-removed": "off", "new-exemption": "off", "untagged-pii": "off"}}}
    assert "new-exemption" in review(project(), project(email={}), before={}, after=after).codes


@pytest.mark.parametrize("sql", ["select * from acme.raw.staff", None])
def test_a_renamed_model_that_leaves_its_hidden_column_behind_is_reported(review, sql):
    staff = source("staff")

    def side(name, columns):
        return [staff, built(name, sql, staff, columns=columns)] if sql else [model(name, columns, role="seed")]

    assert "protection-removed" in review(side("badges", {"ref_code": HIDE}), side("passes", None)).codes


def test_an_origin_that_stops_being_built_with_its_tag_is_reported(review):
    base, head = (
        project(
            f"select town from {MEMBERS}",
            columns={"town": {"policy_tags": [TAG]}},
            config={"persist_docs": {"columns": on}},
        )
        for on in (True, False)
    )
    assert "new-copy" in review(base, head).codes


def test_a_table_with_a_hidden_column_that_becomes_a_view_is_reported(review):
    base, head = (
        project(f"select town from {MEMBERS}", columns={"town": HIDE}, config={"materialized": kind})
        for kind in ("table", "view")
    )
    assert "protection-removed" in review(base, head).codes


def test_a_new_hook_that_copies_a_hidden_value_is_reported(review):
    hook = {"post-hook": [{"sql": "create or replace table acme.bk.copy as select * from acme.marts.members"}]}
    assert "new-copy" in review(project(), project(config=hook)).codes


@pytest.mark.parametrize("match", ["acme.marts.members", "marts.members"])
def test_a_rule_by_dataset_is_no_removal_on_another_target(review, match):
    rules = {"tables": [rule(match, "town", hidden=True)]}
    assert review(project(), project(schema="pr_7"), before=rules).codes == []


def test_a_sources_own_state_does_not_break_the_review(write, run):
    write("prod/manifest.json", manifest(*parsed(project())))
    write("target/manifest.json", manifest(*parsed(project())))
    write("governance.yaml", CONFIG | {"sources": [DBT[0] | {"state": "prod/manifest.json"}]})
    outcome = run("check", "--state", "prod", "--format", "json")
    assert outcome.status == 0, outcome.stdout


def test_a_new_test_that_stores_hidden_values_is_reported(review):
    nodes = project()
    sql = "select email as unique_field, count(*) as n_records from acme.marts.members group by 1"
    keys = {"schema": "audit", "relation_name": "acme.audit.unique_email", "config": {"store_failures": True}}
    test = model("unique_email", role="test", reads=[nodes[1]], compiled_code=sql, **keys)
    assert "new-copy" in review(nodes, [*nodes, test]).codes


@pytest.mark.parametrize(
    ("before", "codes"), [({"contact": "town"}, ["lineage-unknown"]), ({"contact": "email", "year": 1}, []), (None, [])]
)
def test_a_var_that_has_changed_is_an_edit_to_the_models_that_select_it(review, write, before, codes):
    write("dbt_project.yml", {"name": "shop", "vars": {"contact": "email"}})
    if before:
        write("base/dbt_project.yml", {"name": "shop", "vars": before})
    code = "select {{ var('contact') }} as contact from " + MEMBERS
    nodes = project(code, compiled_code="select town as contact from acme.marts.members")
    assert review(nodes, parsed(nodes)).codes == codes


@pytest.mark.parametrize(("between", "is_reported"), [("*", True), ("id", False)])
def test_a_table_that_takes_a_new_column_through_star_is_reported(review, between, is_reported):
    def side(items):
        people, view = source("people", {"email": HIDE}), {"materialized": "view"}
        staged = built("staged", f"select {items} from acme.raw.people", people, config=view)
        members = built("members", f"select {between} from acme.marts.staged", staged, config=view)
        code = "select {{ dbt_utils.star(ref('members')) }} from " + MEMBERS
        letters = built("letters", code, members, compiled_code="select id from acme.marts.members")
        return [people, staged, members, letters]

    outcome = review(side("id"), parsed(side("id, email as send_to")))
    assert ("acme.marts.letters" in {each.get("table") for each in outcome.json["findings"]}) == is_reported


@pytest.mark.parametrize("change", ["file", "alias", "schema", "schema of its own"])
def test_a_model_that_moves_out_from_under_its_rule_is_reported(review, change):
    sql = f"select town from {MEMBERS}"
    *others, letters = project(sql)
    if change == "schema of its own":
        letters["config"] = letters["unrendered_config"] = {"schema": "marts"}
    in_gold = letters | {"schema": "gold", "relation_name": "acme.gold.letters"}
    moved = {
        "file": built("post", sql, others[1]),
        "alias": letters | {"alias": "post", "relation_name": "acme.marts.post"},
        "schema": in_gold,
        "schema of its own": in_gold | {"unrendered_config": {"schema": "gold"}},
    }[change]
    base, head = [*others, letters], [*others, moved]
    rules = {"tables": [rule("acme.marts.letters", "town", hidden=True)]}
    assert "protection-removed" in review(base, head, before=rules).errors
    following = {"tables": [rule(moved["relation_name"], "town", hidden=True)]}
    assert review(base, head, before=rules, after=following).status == 0


def test_a_schema_that_a_model_takes_from_the_target_is_no_move(review):
    def side(schema):
        code = "{{ config(schema=target.schema) }} select town from " + MEMBERS
        sql = f"select town from acme.{schema}.members"
        return project(code, schema=schema, compiled_code=sql, unrendered_config={"schema": schema})

    rules = {"tables": [rule("acme.marts.letters", "town", hidden=True)]}
    assert review(side("marts"), side("pr_7"), before=rules).codes == []


TWO_PROJECTS = {"sources": [*DBT, {"type": "dbt", "path": "hr/target/manifest.json"}]}


@pytest.mark.parametrize(("item", "columns"), [("town", {"town": HIDE}), ("email as x", None)])
def test_a_source_that_leaves_the_config_is_reported(review, write, item, columns):
    people = source("people")
    badges = built("badges", f"select {item} from acme.raw.people", people, columns=columns)
    write("base/hr/target/manifest.json", manifest(people, badges))
    [removed] = review(project(), project(), before=TWO_PROJECTS, after={}).findings("protection-removed")
    assert removed["table"] == "acme.marts.badges"


def test_a_source_that_only_production_loses_is_reported(review):
    before, after = ({"environments": {"prod": {"datasets": ["acme.*"], **own}}} for own in (TWO_PROJECTS, {}))
    assert review(project(), project(), before=before, after=after).codes == ["new-exemption"]


def test_a_pull_request_may_add_a_dbt_project(review, write):
    people = source("people")
    notes = built("notes", "select email as x from acme.raw.people", people)
    write("hr/target/manifest.json", manifest(people, notes))
    outcome = review(project(), project(), before={}, after=TWO_PROJECTS)
    assert (outcome.status, outcome.codes) == (0, ["new-copy"])


def test_a_pull_request_may_move_a_dbt_project_and_delete_a_model(review, write):
    base = project(f"select email from {MEMBERS}")
    write("dbt/target/manifest.json", manifest(*parsed(base[:-1])))
    outcome = review(base, [], before={}, after={"sources": [{"type": "dbt", "path": "dbt/target/manifest.json"}]})
    assert (outcome.status, outcome.codes) == (0, [])


@pytest.mark.parametrize(
    ("copies", "codes"),
    [
        (None, ["new-exemption"]),
        ({"projects": ["acme"]}, ["new-exemption"]),
        ({"projects": ["acme", "acme-lab"], "days": 7}, ["new-exemption"]),
        ({"projects": ["acme", "acme-lab", "acme-dev"]}, []),
    ],
)
def test_a_narrower_search_for_copies_is_reported(review, copies, codes):
    before = {"copies": {"projects": ["acme", "acme-lab"], "protect": ["acme.scratch"]}}
    assert review(project(), project(), before=before, after={"copies": copies}).codes == codes


def test_an_old_waiver_does_not_silence_an_edit_to_an_untraced_model(review):
    def waived(reason):
        return {"findings": {"waive": [{"code": "lineage-unknown", "table": "letters", "reason": reason}]}}

    code = "def model(dbt, session): return dbt.ref('members')"
    base, head = (parsed(project(code + tail, language="python")) for tail in (".select('id')", ""))
    old = waived("It takes only ids.")
    assert review(base, base, before=old).codes == []
    assert review(base, head, before=old).codes == ["lineage-unknown"]
    assert review(base, head, before=old, after=waived("Its copies are hidden by name.")).codes == []


def found(outcome):
    findings = (each for each in outcome.json["findings"] if each["severity"] != "info")
    return sorted((each["code"], each["table"].rpartition(".")[2], each.get("column")) for each in findings)


EPHEMERAL = {"materialized": "ephemeral"}
UNRENDERED = "{{ unknown_macro() }} as at_"


def through_ephemeral_models(staged="email", members="*", hider="source", opening="", **keys):
    """`staged` is read by `cleaned`, which sorts before it, and that by `members`."""
    people = source("people", {"email": HIDE} if hider == "source" else None)
    hidden = {"email": {"policy_tags": [TAG]}} if hider == "ephemeral" else None
    first = built("staged", f"select id, {staged} from acme.raw.people", people, columns=hidden, config=EPHEMERAL)

    def reader(name, code, parent, **keys):
        sql = code.replace(f"{{{{ ref('{parent['name']}') }}}}", f"__dbt__cte__{parent['alias']}")
        sql = f"with __dbt__cte__{parent['alias']} as ({parent['compiled_code']}) select * from ({sql})"
        return built(name, code, parent, compiled_code=sql, **keys)

    second = reader("cleaned", "select * from {{ ref('staged') }}", first, alias="aliased", config=EPHEMERAL)
    code = f"{opening}select {members} from {{{{ ref('cleaned') }}}}"
    return [people, first, second, reader("members", code, second, **{"config": {"materialized": "table"}} | keys)]


@pytest.mark.parametrize("hider", ["source", "ephemeral"])
@pytest.mark.parametrize(("before", "after"), [(list, parsed), (parsed, parsed), (list, list)])
@pytest.mark.parametrize("opening", ["", "with other as (select 1 as one) "])
def test_a_new_copy_in_a_model_that_reads_an_ephemeral_one_is_reported(review, hider, before, after, opening):
    base, head = (
        through_ephemeral_models(members=items, hider=hider, opening=opening)
        for items in ("email", "email, email as send_to")
    )
    assert found(review(before(base), after(base))) == []
    outcome = review(before(base), after(head))
    assert found(outcome) == [("new-copy", "members", "send_to")]
    origin = "acme.raw.people.email" if hider == "source" else "acme.marts.staged.email"
    assert outcome.findings("new-copy")[0]["chain"] == [origin]


def test_a_new_copy_in_an_ephemeral_model_is_reported_where_it_is_stored(review):
    base, head = map(through_ephemeral_models, ("email", "email, email as send_to"))
    assert found(review(base, parsed(head))) == [("new-copy", "members", "send_to")]


def test_an_unchanged_ephemeral_model_need_not_be_rendered(review):
    base, head = (through_ephemeral_models(members=items) for items in ("id", "id, email as send_to"))
    base[1]["raw_code"] = head[1]["raw_code"] = "{{ unknown_macro() }}"
    assert found(review(base, parsed(head))) == [("new-copy", "members", "send_to")]


@pytest.mark.parametrize("hider", ["source", "ephemeral"])
@pytest.mark.parametrize("edited", ["staged", "members"])
@pytest.mark.parametrize("email", [{}, HIDE])
def test_an_edit_that_cannot_be_rendered_is_one_warning_and_old_copies_are_no_news(review, hider, edited, email):
    base = through_ephemeral_models(hider=hider, columns={"email": email})
    head = through_ephemeral_models(hider=hider, columns={"email": email}, **{edited: f"email, {UNRENDERED}"})
    untraced = [("hidden-without-table", "members", "email")] if (hider, email) == ("ephemeral", {}) else []
    assert found(review(base, parsed(head))) == [*untraced, ("lineage-unknown", "members", None)]


@pytest.mark.parametrize(("kept", "is_removed"), [({"email": HIDE}, False), ({}, True)])
def test_a_reader_that_cannot_be_rendered_loses_only_what_the_ephemeral_model_stops_hiding(review, kept, is_removed):
    base, head = (
        through_ephemeral_models(members=items, hider="ephemeral")
        for items in ("email as send_to", f"email as send_to, {UNRENDERED}")
    )
    head[1]["columns"] = {name: {"name": name, **column} for name, column in {"id": HIDE, **kept}.items()}
    assert (("protection-removed", "members", "send_to") in found(review(base, parsed(head)))) == is_removed


def test_an_old_copy_in_a_model_that_cannot_be_rendered_is_no_new_finding(review):
    base, head = (
        project(f"select {items} from {MEMBERS}", columns={"email": {}}) for items in ("email", f"email, {UNRENDERED}")
    )
    assert found(review(base, parsed(head))) == [("lineage-unknown", "letters", None)]


def test_the_later_build_of_an_unchanged_model_is_rendered_with_its_ephemeral_ones(review):
    nodes = through_ephemeral_models(members="id", config={"materialized": "incremental"})
    nodes[-1]["raw_code"] = "select {{ 'id + 1' if is_incremental() else 'id' }} as id from {{ ref('cleaned') }}"
    assert found(review(nodes, parsed(nodes))) == []


@pytest.mark.parametrize(
    "item",
    [
        "cast(email as {{ api.Column.numeric_type('numeric', 28, 6) }})",
        "{{ 'email ASC'.replace(' ASC', '').replace(' DESC', '') }}",
        "(select email limit {{ var('rows') }})",
        "{% call set_sql_header(config) %}declare n int64;{% endcall %} email",
    ],
)
def test_ordinary_jinja_does_not_stop_a_new_copy_being_found(review, item):
    head = parsed(project(f"select {item} as send_to from {MEMBERS}"))
    assert found(review(project(), head)) == [("new-copy", "letters", "send_to")]


@pytest.mark.parametrize(
    ("arguments", "rest", "expected"),
    [
        ("", "", [("new-copy", "letters", "email")]),
        (", except=['email', 'absent']", "", []),
        (", 'm', ['town']", "m join acme.raw.people using (id)", [("new-copy", "letters", "email")]),
        ("", "join acme.raw.people using (id)", [("lineage-unknown", "letters", None)]),
        (", prefix='m_'", "", [("lineage-unknown", "letters", None)]),
    ],
)
def test_the_star_of_dbt_utils_is_followed_where_it_is_a_plain_one(review, arguments, rest, expected):
    head = parsed(project(f"select {{{{ dbt_utils.star(ref('members'){arguments}) }}}} from {MEMBERS} {rest}"))
    assert found(review(project(), head)) == expected


GENERIC_TESTS = {
    "macro.dbt.test_unique": """{% test unique(model, column_name) %}
        {% set macro = adapter.dispatch('test_unique', 'dbt') %}{{ macro(model, column_name) }}{% endtest %}""",
    "macro.dbt.default__test_unique": """{% macro default__test_unique(model, column_name) %}
        select {{ column_name }} as unique_field, count(*) as n_records from {{ model }} group by 1{% endmacro %}""",
    "macro.dbt.test_not_null": """{% test not_null(model, column_name) %}
        select {{ '*' if should_store_failures() else column_name }} from {{ model }}{% endtest %}""",
    "macro.dbt.should_store_failures": """{% macro should_store_failures() %}
        {% do return(config.get('store_failures')) %}{% endmacro %}""",
    "macro.shop.test_odd": "{% test odd(model, column_name) %}{{ unknown_macro() }}{% endtest %}",
}


def with_test(nodes, name, column, *, stores, sql=None, model_name="members"):
    config = {"store_failures": True} if stores else {}
    [tested] = (node for node in nodes if node["name"] == model_name)
    arguments = {"column_name": column, "model": f"{{{{ get_where_subquery(ref('{model_name}')) }}}}"}
    keys = {
        "raw_code": f"{{{{ test_{name}(**_dbt_generic_test_kwargs) }}}}",
        "compiled_code": sql,
        "test_metadata": {"name": name, "kwargs": arguments},
        "config": config,
        "unrendered_config": config,
    }
    test = model(name, role="test", reads=[tested], schema="audit", **keys)
    test["depends_on"]["macros"] = [each for each in GENERIC_TESTS if each.endswith(f".test_{name}")]
    return manifest(*nodes, test, macros={key: {"macro_sql": text} for key, text in GENERIC_TESTS.items()})


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("unique", "email", [("new-copy", "unique", "unique_field")]),
        ("unique", "id", []),
        ("not_null", "id", [("new-copy", "not_null", "email")]),
        ("odd", "email", [("lineage-unknown", "odd", None)]),
    ],
)
def test_a_parsed_test_that_starts_to_store_hidden_values_is_reported(review, name, column, expected):
    head = with_test(parsed(project()), name, column, stores=True)
    assert found(review(project(), head)) == expected
    assert found(review(with_test(project(), name, column, stores=False), head)) == expected
    assert found(review(head, head)) == []


@pytest.mark.parametrize(("name", "column"), [("odd", "id"), ("not_null", "email")])
def test_a_test_that_starts_to_store_takes_the_bases_sql_unless_storing_changes_it(review, name, column):
    sql = "select email as id from acme.marts.members" if name == "odd" else "select id from acme.marts.members"
    head = with_test(parsed(project()), name, "id", stores=True)
    assert found(review(with_test(project(), name, "id", stores=False, sql=sql), head)) == [("new-copy", name, column)]
    assert found(review(with_test(project(), name, "id", stores=True, sql=sql), head)) == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [("unique", ("new-copy", "unique", "unique_field")), ("odd", ("lineage-unknown", "odd", None))],
)
def test_a_parsed_test_that_stores_what_an_ephemeral_model_hides_is_reported(review, name, expected):
    nodes = through_ephemeral_models(hider="ephemeral")
    head = with_test(parsed(nodes), name, "email", stores=True, model_name="staged")
    assert found(review(nodes, head)) == [expected]
