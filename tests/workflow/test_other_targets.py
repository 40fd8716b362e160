"""On another target, production's rules protect the copies or fail the run, and production's labels stay."""

import pytest

from support.estate import PEOPLE, action, pasted, rule
from support.pipelines import macros, manifest, model, source

OWN_EMAIL = "select 1 as id, 'a' as email, 'b' as town"


ENVIRONMENTS = {"prod": {"datasets": ["acme.marts", "acme.secure"]}, "ci": {"datasets": "acme.pr_*"}}


MEMBERS, CI_MEMBERS = "acme.marts.members", "acme.pr_7.members"


def built(name, schema, sql=OWN_EMAIL, columns=None, **keys):
    return model(name, columns, schema=schema, compiled_code=sql, config={"materialized": "table"}, **keys)


def assert_tagged_or_failed(estate, outcome, table, column="email"):
    is_tagged = column in estate.bigquery.tags(table)
    assert (outcome.status, "rule-misses-copy" in outcome.codes) == ((0, False) if is_tagged else (1, True))


@pytest.mark.parametrize("options", [(), ("--state", "prod")])
def test_a_new_model_under_a_dataset_s_rule(estate, write, options):
    estate.make(MEMBERS, tags={"email": estate.tag})
    estate.make(CI_MEMBERS, "acme.pr_7.carers")
    write("prod/manifest.json", manifest(built("members", "marts")))
    estate.dbt(built("members", "pr_7"), built("carers", "pr_7"))
    estate.configure(rule("marts.*", hidden=True), environments=ENVIRONMENTS)
    assert_tagged_or_failed(estate, estate.run("sync", "--env", "ci", *options), "acme.pr_7.carers")


def test_a_column_that_the_branch_adds_under_a_dataset_s_rule(estate):
    estate.make("acme.marts.imported", tags={"email": estate.tag})
    estate.make(MEMBERS, columns={"id": "INT64"})
    estate.make(CI_MEMBERS)
    estate.pipeline({CI_MEMBERS: OWN_EMAIL}, declarations=["acme.marts.imported"])
    estate.configure(rule("marts.*", hidden=True), environments=ENVIRONMENTS)
    assert_tagged_or_failed(estate, estate.run("sync", "--env", "ci"), CI_MEMBERS)


@pytest.mark.parametrize("options", [(), ("--select", "letters")])
def test_a_selection_downstream_of_a_copy_that_a_rule_misses(estate, options):
    estate.make(MEMBERS, tags={"email": estate.tag})
    estate.make(CI_MEMBERS)
    estate.make("acme.pr_7.letters", columns={"send_to": "STRING"})
    estate.pipeline({CI_MEMBERS: OWN_EMAIL, "acme.pr_7.letters": f"select email as send_to from {CI_MEMBERS}"})
    estate.configure(rule(MEMBERS, hidden=True), environments=ENVIRONMENTS)
    assert_tagged_or_failed(estate, estate.run("sync", "--env", "ci", *options), "acme.pr_7.letters", "send_to")


def test_a_workspace_in_which_one_query_names_production_s_table(estate, write):
    copy, total = "acme.marts_jo.members", "acme.marts_jo.total"
    estate.make(MEMBERS, tags={"email": estate.tag})
    estate.make(copy)
    estate.make(total, columns={"n": "INT64"})
    tables = [
        action(copy, type="table", query=OWN_EMAIL, canonicalTarget=action(MEMBERS)["target"]),
        action(total, type="table", query=f"select count(*) as n from `{MEMBERS}`"),
    ]
    estate.pipeline()
    write("graph.json", {"projectConfig": {"warehouse": "bigquery", "schemaSuffix": "jo"}, "tables": tables})
    estate.configure(rule(MEMBERS, hidden=True))
    assert_tagged_or_failed(estate, estate.run("sync"), copy)


def test_a_wide_exemption_that_production_s_rule_overrules(estate):
    estate.make(MEMBERS, CI_MEMBERS)
    rules = rule("*", not_pii="Offices' addresses."), rule(MEMBERS, hidden=True)
    estate.dbt(built("members", "marts"))
    estate.configure(*rules, environments=ENVIRONMENTS)
    assert (estate.run("sync", "--env", "prod").status, estate.bigquery.tags(MEMBERS)) == (0, {"email": estate.tag})
    estate.dbt(built("members", "pr_7"))
    assert_tagged_or_failed(estate, estate.run("sync", "--env", "ci"), CI_MEMBERS)


def test_a_stricter_tag_that_production_s_rule_gives(estate):
    estate.make(MEMBERS, tags={"email": estate.other_tag})
    estate.make(CI_MEMBERS)
    estate.dbt(built("members", "pr_7", columns={"email": {"meta": {"hidden": True}}}))
    order = {"tag_order": [estate.other_tag, estate.tag]}
    estate.configure(rule(MEMBERS, policy_tag=estate.other_tag), environments=ENVIRONMENTS, lineage=order)
    outcome = estate.run("sync", "--env", "ci")
    assert (outcome.status, "rule-misses-copy" in outcome.codes) == (1, True)


def test_a_source_that_each_target_has_its_own_copy_of(estate):
    people = source("people", schema="raw_dev")
    estate.make("acme.raw.people", tags={"email": estate.tag})
    estate.make("acme.raw_dev.people", CI_MEMBERS)
    estate.dbt(people, built("members", "pr_7", "select * from acme.raw_dev.people", reads=[people]))
    estate.configure(rule("acme.raw.people", hidden=True), environments=ENVIRONMENTS)
    assert_tagged_or_failed(estate, estate.run("sync", "--env", "ci"), CI_MEMBERS)


def test_a_rule_for_another_project_s_raw_data_is_not_for_the_marts(estate):
    raw, products = "acme-raw.fivetran_crm.users", "acme.marts.products"
    estate.make(raw, MEMBERS, columns={"id": "INT64", "name": "STRING"})
    estate.make(products, columns={"name": "STRING"})
    estate.pipeline({MEMBERS: f"SELECT * FROM `{raw}`", products: "SELECT 'Tea' AS name"}, declarations=[raw])
    estate.configure(rule("acme-raw.fivetran_*.*", "name", hidden=True))
    assert estate.run("sync").status == 0


@pytest.mark.parametrize("copy", [CI_MEMBERS, "acme-ci.pr_7.members"])
def test_a_glob_that_fits_an_input_where_production_s_dataset_is_out_of_sight(estate, copy):
    estate.make(MEMBERS, "acme.marts_ref.people", tags={"email": estate.tag})
    estate.make(copy)
    estate.pipeline({copy: OWN_EMAIL}, declarations=["acme.marts_ref.people"])
    estate.configure(rule("acme.marts*.*", hidden=True))
    estate.faults.deny("bigquery.datasets.get", "acme.marts")
    outcome = estate.run("sync")
    [finding] = outcome.findings("rule-misses-copy")
    assert (outcome.status, finding["table"]) == (1, copy)
    assert "may not see every dataset of acme" in finding["message"]


@pytest.mark.parametrize("match", ["members", "mem*"])
def test_a_name_that_fits_an_input_and_a_model_without_its_folder(estate, match):
    raw, copy = source("members", schema="raw"), "acme.pr_7.marts__members"
    estate.make("acme.raw.members", copy)
    estate.dbt(raw, built("marts__members", "pr_7"))
    estate.configure(rule(match, hidden=True))
    assert_tagged_or_failed(estate, estate.run("sync"), copy)


def test_a_staging_model_keeps_the_prefix_of_its_name_on_every_target(estate):
    estate.make("acme.raw.members", "acme.marts.stg_library__members")
    estate.dbt(source("members", schema="raw"), built("stg_library__members", "marts"))
    estate.configure(rule("members", hidden=True))
    assert estate.run("sync").status == 0


def test_an_input_keeps_the_prefix_of_its_name_on_every_target(estate):
    estate.make("acme.raw.members", "acme.raw.library__members")
    estate.dbt(source("members", schema="raw"), source("library__members", schema="raw"))
    estate.configure(rule("members", hidden=True))
    assert estate.run("sync").status == 0


BY_TARGET = "{{ 'dim_customer' if target.name == 'prod' else table }}"
RENAMING = macros(generate_alias_name=BY_TARGET)
RENAMED = "acme.marts.dim_customer"


def calling_a_macro():
    found = macros(generate_alias_name="{{ pick(table) }}", pick=BY_TARGET)
    found["macro.shop.generate_alias_name"]["depends_on"] = {"macros": ["macro.shop.pick"]}
    return found


@pytest.mark.parametrize("command", ["check", "sync"])
@pytest.mark.parametrize(
    ("naming", "keys"),
    [
        (RENAMING, {}),
        (calling_a_macro(), {}),
        (macros(bigquery__generate_alias_name="{{ env_var('PREFIX', 'dim_') ~ table }}"), {}),
        ({}, {"unrendered_config": {"alias": BY_TARGET}}),
        ({}, {"raw_code": "{{ config(alias='dim_customer' if target.name == 'prod' else 'members') }}"}),
        ({}, {"raw_code": "{% if target.name == 'prod' %}{{ config(alias='dim_customer') }}{% endif %}"}),
    ],
    ids=["a macro", "one that it calls", "a dispatched one", "in YAML", "in the model", "in a branch of it"],
)
def test_a_table_that_production_gives_any_other_name(estate, naming, keys, command):
    estate.make(RENAMED, tags={"email": estate.tag})
    estate.make(CI_MEMBERS)
    members = built("members", "pr_7", **keys)
    members["config"]["alias"] = "members" if keys else None
    estate.dbt(members, macros=naming)
    estate.configure(rule(RENAMED, hidden=True))
    outcome = estate.run(command)
    assert (outcome.status, [each["table"] for each in outcome.findings("rule-misses-copy")]) == (1, [CI_MEMBERS])


@pytest.mark.parametrize("match", [RENAMED, "marts.*", "marts.dim_*", "dim_*"])
@pytest.mark.parametrize("options", [(), ("--state", "prod")])
def test_a_renamed_table_beside_an_input_that_the_rule_fits_too(estate, write, match, options):
    estate.make(RENAMED, "acme.marts.dim_shop", tags={"email": estate.tag})
    estate.make(CI_MEMBERS)
    shops = source("dim_shop", schema="marts")
    write("prod/manifest.json", manifest(shops, built("members", "marts", alias="dim_customer"), macros=RENAMING))
    estate.dbt(shops, built("members", "pr_7"), macros=RENAMING)
    estate.configure(rule(match, hidden=True), environments=ENVIRONMENTS)
    outcome = estate.run("sync", "--env", "ci", *options)
    assert_tagged_or_failed(estate, outcome, CI_MEMBERS)
    assert outcome.status == (0 if options else 1)


@pytest.mark.parametrize(
    ("naming", "match", "options"),
    [
        (RENAMING, PEOPLE, ()),
        (RENAMING, "people", ()),
        (RENAMING, "crm.*", ()),
        (RENAMING, "acme.crm.leads", ("--env", "prod")),
        (RENAMING, "acme.crm.leads", ("--state", ".")),
        (macros(generate_alias_name="{{ table | lower }}"), "acme.crm.leads", ()),
        (macros("dbt", generate_alias_name=BY_TARGET), "acme.crm.leads", ()),
    ],
    ids=["an input", "by name", "a dataset", "no other environment's", "state", "on every target", "dbt's own"],
)
def test_a_naming_macro_does_not_fail_a_rule_that_is_for_other_tables(estate, naming, match, options):
    estate.make(PEOPLE, MEMBERS)
    estate.make("acme.crm.leads", columns={"email": "STRING", "score": "INT64"}, tags={"email": estate.tag})
    estate.dbt(source("people", schema="crm"), built("members", "marts"), macros=naming)
    environments = {**ENVIRONMENTS, "prod": {"datasets": "acme.*"}} if "--env" in options else None
    estate.configure(rule(match, hidden=True), environments=environments)
    assert estate.run("sync", *options).status == 0


@pytest.mark.parametrize("code", ["{{ config(alias='members') }}", "{{ config(tags='a') }} select 1 where alias = b"])
def test_a_fixed_alias_is_the_table_s_name_on_every_target(estate, code):
    estate.make(PEOPLE, MEMBERS)
    estate.dbt(built("members", "marts", raw_code=code))
    estate.configure(rule(PEOPLE, hidden=True))
    assert estate.run("sync").status == 0


def test_a_renamed_table_that_has_an_input_s_name_in_production(estate):
    estate.make("acme.raw.dim_customer", RENAMED, tags={"email": estate.tag})
    estate.make(CI_MEMBERS)
    estate.dbt(source("dim_customer"), built("members", "pr_7"), macros=RENAMING)
    estate.configure(rule("dim_customer", hidden=True))
    assert_tagged_or_failed(estate, estate.run("sync"), CI_MEMBERS)


def test_a_glob_that_fits_production_s_table_because_one_query_names_it(estate):
    estate.make(MEMBERS, tags={"email": estate.tag})
    estate.make(CI_MEMBERS)
    estate.make("acme.pr_7.total", columns={"n": "INT64"})
    estate.make("acme.marts.imported", tags={"email": estate.tag})
    total = built("total", "pr_7", f"select count(*) as n from {MEMBERS}")
    estate.dbt(source("imported", schema="marts"), built("members", "pr_7"), total)
    estate.configure(rule("marts.*", hidden=True))
    assert_tagged_or_failed(estate, estate.run("sync"), CI_MEMBERS)


def test_a_rule_with_no_dataset_is_not_blamed_on_datasets_out_of_sight(estate):
    estate.make("acme.raw.members", "acme.pr_7.marts__members", MEMBERS)
    estate.dbt(source("members", schema="raw"), built("marts__members", "pr_7"))
    estate.configure(rule("members", hidden=True))
    estate.faults.deny("bigquery.datasets.get", "acme.marts")
    [finding] = estate.run("sync").findings("rule-misses-copy")
    assert "may not see" not in finding["message"]


OWNED = {"tags": ["dc_display_in_catalogue"], "meta": {"dc_owner_id": "clerk"}}
LABELS = {"governance_owner": "clerk", "governance_catalogue": "true"}


def labels(estate, table):
    return estate.bigquery.resource(table).get("labels", {})


@pytest.mark.parametrize("given", [{"primary_key": "id"}, {"description": "Members."}])
def test_a_dev_run_leaves_the_labels_of_production_s_table_that_a_rule_names(estate, given):
    estate.make(MEMBERS, "acme.dbt_jo.members")
    for schema in ("marts", "dbt_jo"):
        estate.dbt(built("members", schema, **OWNED))
        estate.configure({"match": MEMBERS, **given})
        assert (estate.run("sync").status, labels(estate, MEMBERS)) == (0, LABELS)


def test_a_dev_run_leaves_the_labels_of_production_s_mirror_table(estate):
    estate.make(MEMBERS, "acme.archive.members", "acme.dbt_jo.members")
    for schema in ("marts", "dbt_jo"):
        estate.dbt(built("members", schema, **OWNED))
        estate.configure(mirrors=[{"from": "marts", "to": "archive"}])
        assert (estate.run("sync").status, labels(estate, "acme.archive.members")) == (0, LABELS)


def test_the_remedy_for_an_undeclared_table_leaves_its_keeper_s_labels(estate):
    estate.people()
    estate.make("acme.crm.leads", labels=LABELS)
    estate.pipeline(declarations=[PEOPLE])
    hiding = rule("crm.*", hidden=True, description="Where we write.")
    estate.configure(hiding)
    [finding] = estate.run("sync").findings("undeclared-exposed")
    estate.configure(hiding, *pasted(finding)["tables"])
    assert (estate.run("sync").status, labels(estate, "acme.crm.leads")) == (0, LABELS)


COMPUTED = "'dim_customer' if target.name == 'prod' else 'members'"
IN_A_MACRO = macros(mart="{{ name(table) }}", name=f"{{{{ config(alias={COMPUTED}) }}}}")
IN_A_MACRO["macro.shop.mart"]["depends_on"] = {"macros": ["macro.shop.name"]}
PLACES = {
    "YAML": {},
    "a mapping": {"raw_code": f"{{{{ config({{'alias': {COMPUTED}}}) }}}} {OWN_EMAIL}"},
    "a macro": {"raw_code": f"{{{{ mart('x') }}}} {OWN_EMAIL}", "depends_on": {"macros": ["macro.shop.mart"]}},
}


def aliased(schema, alias, place="YAML"):
    """dbt renders the alias even in unrendered_config, unless dbt_project.yml sets it."""
    config = {"materialized": "table", "alias": alias}
    keys = {"config": config, "unrendered_config": config, "patch_path": "shop://models/members.yml"}
    return built("members", schema, alias=alias) | keys | PLACES[place]


def write_alias(write, alias=f"{{{{ {COMPUTED} }}}}"):
    write("dbt_project.yml", {"name": "shop"})
    write("models/members.yml", {"models": [{"name": "members", "config": {"alias": alias}}]})


@pytest.mark.parametrize("place", PLACES)
def test_a_computed_alias_does_not_leave_a_copy_readable(estate, write, place):
    estate.make(RENAMED, tags={"email": estate.tag})
    estate.make(CI_MEMBERS)
    if place == "YAML":
        write_alias(write)
    estate.dbt(aliased("pr_7", "members", place), macros=IN_A_MACRO)
    estate.configure(rule(RENAMED, hidden=True), environments=ENVIRONMENTS)
    assert estate.run("sync", "--env", "ci").errors == {"rule-misses-copy"}


@pytest.mark.parametrize("has_files", [True, False])
def test_an_alias_in_yaml_fails_no_rule_for_another_table(estate, write, has_files):
    estate.make(PEOPLE, RENAMED)
    if has_files:
        write_alias(write, "dim_customer")
    estate.dbt(aliased("marts", "dim_customer"))
    estate.configure(rule(PEOPLE, hidden=True))
    assert estate.run("sync").status == 0


@pytest.mark.parametrize("place", [*PLACES, "a literal"])
def test_a_computed_alias_is_no_edit(estate, write, place):
    if place == "a literal":
        write_alias(write, "members")
    elif place == "YAML":
        write_alias(write)
    shape = place if place in PLACES else "YAML"
    write("prod/manifest.json", manifest(aliased("marts", "dim_customer", shape), macros=IN_A_MACRO))
    estate.dbt(aliased("pr_7", "members", shape), macros=IN_A_MACRO)
    estate.configure(rule(RENAMED, hidden=True))
    assert ("protection-removed" in estate.run("check", "--state", "prod").codes) == (place == "a literal")


@pytest.mark.parametrize(("match", "errors"), [("acme.marts.accounts", set()), ("*.accounts", {"rule-misses-copy"})])
def test_a_rule_for_one_model_is_not_for_another_in_its_dataset(estate, match, errors):
    estate.make("acme.marts.accounts", "acme.marts.finance__accounts")
    estate.dbt(built("accounts", "marts"), built("finance__accounts", "marts"))
    estate.configure(rule(match, hidden=True), environments=ENVIRONMENTS)
    assert estate.run("sync", "--env", "prod").errors == errors


def test_a_rule_for_one_version_of_a_model_misses_the_next(estate):
    estate.make(MEMBERS, f"{MEMBERS}_v2")
    versions = ({"version": 1}, {"version": 2, "alias": "members_v2", "unique_id": "model.shop.members.v2"})
    estate.dbt(*(built("members", "marts", **keys) for keys in versions))
    estate.configure(rule(MEMBERS, hidden=True))
    assert estate.run("sync").errors == {"rule-misses-copy"}
