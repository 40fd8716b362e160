"""--state supplies the SQL that a partial manifest lacks, for the models that have not changed."""

import copy

import pytest

from support.pipelines import macros, manifest, model, source
from support.reviews import HIDE, MEMBERS, built, parsed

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
    partial[section][name][key] = {"materialized": "view"} if key == "unrendered_config" else "Changed."
    write("prod/manifest.json", production())
    write("target/manifest.json", partial)
    estate.configure(sources=[{"type": "dbt", "path": "target/manifest.json"}])
    assert "--state" in estate.run("sync").findings("lineage-unknown")[0]["remedy"]
    outcome = estate.run("sync", "--state", "prod")
    expected = (0, set(), {"x": estate.tag}) if is_supplied else (1, {"lineage-unknown"}, {})
    assert (outcome.status, outcome.errors, estate.bigquery.tags(LETTERS)) == expected


ENVIRONMENTS = {"prod": {"datasets": ["acme.marts", "acme.crm", "acme.snapshots"]}, "ci": {"datasets": ["acme.pr_*"]}}
CRM_PEOPLE = source("people", {"email": HIDE}, schema="crm")
IN_CI = ("sync", "--env", "ci", "--state", "prod")


@pytest.fixture
def rebuilt(estate, write):
    """Syncs a table whose only SQL is production's. `beside` are the models that the manifest has compiled."""

    def rebuilt(items, old_items, columns, beside=()):
        estate.people()
        estate.make("acme.marts.members", columns=dict.fromkeys(columns, "STRING"))
        old_sql = f"select {old_items} from acme.crm.people"
        members = built("members", f"select {items} from acme.crm.people", CRM_PEOPLE, compiled_code=old_sql)
        write("prod/manifest.json", manifest(CRM_PEOPLE, members))
        estate.dbt(*parsed([CRM_PEOPLE, members]), *beside)
        estate.configure()
        return estate.run("sync", "--state", "prod")

    return rebuilt


@pytest.mark.parametrize(
    ("call", "before", "now", "status_after_a_build", "status_after_a_test"),
    [
        ("var('contact')", {"contact": "town"}, {"contact": "email"}, 1, 1),
        ("var('contact')", {"shop": {"contact": "town"}}, {"shop": {"contact": "email"}}, 1, 1),
        ("var('contact')", {"contact": "{{ var('a') }}", "a": "town"}, {"contact": "{{ var('a') }}", "a": "x"}, 1, 1),
        ("var('contact')", {"contact": "town", "year": 1}, {"contact": "town", "year": 2}, 0, 0),
        ("var('contact')", None, {"contact": "email"}, 1, 1),
        ("var('contact')", {"contact": "{{ env_var('A') }}"}, {"contact": "{{ env_var('A') }}"}, 1, 1),
        ("env_var('CONTACT')", {}, {}, 1, 1),
    ],
)
@pytest.mark.parametrize("command", ["build", "test"])
def test_productions_sql_is_doubted_if_a_variable_may_have_changed(
    rebuilt, write, call, before, now, status_after_a_build, status_after_a_test, command
):
    write("dbt_project.yml", {"name": "shop", "vars": now})
    if before is not None:
        write("prod/dbt_project.yml", {"name": "shop", "vars": before})
    beside = [built("other", "select 1 as id", CRM_PEOPLE)] if command == "build" else []
    outcome = rebuilt(f"{{{{ {call} }}}} as contact", "town as contact", ["contact"], beside)
    assert outcome.status == (status_after_a_build if command == "build" else status_after_a_test)


@pytest.mark.parametrize(
    ("item", "old_value", "status"),
    [
        ("%s", "town", 1),
        ("lower(people.%s)", "town", 1),
        ("%s", "2026", 0),
        ("%s", "true", 0),
        ("%s", "date '2026-01-01'", 0),
        ("'run_%s'", "nightly", 0),
        ("date_trunc(current_date(), %s)", "month", 0),
        ("(select max(town) from acme.%s.people)", "crm", 0),
        ("(select max(town) from acme.crm.people where %s is null)", "town", 0),
    ],
)
@pytest.mark.parametrize("call", ["{{ var('a', 'b') }}", "{{- env_var('A') }}"])
def test_an_unrecorded_variable_is_doubted_after_a_build_only_if_it_chooses_a_column(
    rebuilt, call, item, old_value, status
):
    beside = [built("other", "select 1 as id", CRM_PEOPLE)]
    assert rebuilt(f"{item % call} as contact", f"{item % old_value} as contact", ["contact"], beside).status == status


@pytest.mark.parametrize(
    ("items", "columns", "errors"),
    [
        ("{{ dbt_utils.star(source('raw', 'people'), prefix='p_') }}", ["p_town", "p_email"], {"lineage-unknown"}),
        ("{{ dbt_utils.star(source('raw', 'people'), prefix='p_') }}", ["p_town"], set()),
        ("town as p_town", ["p_town", "dropped_long_ago"], set()),
    ],
)
def test_a_column_that_jinja_may_have_added_since_is_not_known(rebuilt, items, columns, errors):
    assert rebuilt(items, "town as p_town", columns).errors == errors


def shop(schema):
    members = built("members", "select id, email from acme.crm.people", CRM_PEOPLE, schema)
    return [CRM_PEOPLE, members]


def test_slim_ci_passes_a_pull_request_that_changes_no_model(estate, write):
    """`state:modified+` selects nothing, so the manifest has no SQL and the CI dataset no table."""
    estate.people(tags={"email": estate.tag})
    write("prod/manifest.json", manifest(*shop("marts")))
    estate.dbt(*parsed(shop("pr_7")))
    estate.configure(environments=ENVIRONMENTS)
    outcome = estate.run(*IN_CI)
    assert (outcome.status, outcome.errors) == (0, set())


HISTORY = "acme.snapshots.history"


@pytest.fixture
def with_snapshot(estate, write):
    """A CI build that did not select the snapshot, whose `target_schema` is the same on every target."""

    def snapshot(members, **keys):
        keys |= {"schema": "snapshots", "relation_name": HISTORY, "raw_code": f"select * from {MEMBERS}"}
        config = {"materialized": "snapshot", "target_schema": "snapshots"}
        return model("history", role="snapshot", reads=[members], config=config, **keys)

    def with_snapshot(*, is_tagged=True):
        tags, columns = {"email": estate.tag}, {"id": "INT64", "email": "STRING"}
        estate.people(tags=tags)
        estate.make("acme.pr_7.members", columns=columns)
        metadata = {"description": "Production's.", "labels": {"governance_owner": "clerk"}}
        estate.make(HISTORY, columns=columns, tags=tags if is_tagged else {}, **metadata)
        base, head = shop("marts"), shop("pr_7")
        write(
            "prod/manifest.json", manifest(*base, snapshot(base[1], compiled_code="select * from acme.marts.members"))
        )
        estate.dbt(*head, snapshot(head[1], description="From a branch."))

    return with_snapshot


@pytest.mark.parametrize(("is_tagged", "status"), [(True, 0), (False, 1)])
def test_slim_ci_only_judges_a_snapshot_that_it_did_not_build(estate, with_snapshot, is_tagged, status):
    with_snapshot(is_tagged=is_tagged)
    estate.configure(environments=ENVIRONMENTS)
    assert (estate.run(*IN_CI).status, estate.bigquery.tags("acme.pr_7.members")) == (status, {"email": estate.tag})


def test_a_ci_run_with_no_environments_leaves_productions_snapshot(estate, with_snapshot):
    with_snapshot()
    before = estate.bigquery.resource(HISTORY)
    estate.configure()
    assert (estate.run("sync", "--state", "prod").status, estate.bigquery.resource(HISTORY)) == (0, before)


def test_a_model_that_an_edit_moves_does_not_make_production_another_target(estate, write):
    def notes(schema):
        return built("notes", "select 1 as id", CRM_PEOPLE, schema, unrendered_config={"schema": schema})

    estate.people()
    estate.make("acme.marts.members", columns={"id": "INT64", "email": "STRING"})
    write("prod/manifest.json", manifest(*shop("marts"), notes("silver")))
    estate.dbt(*parsed(shop("marts")), notes("gold"))
    estate.configure()
    outcome = estate.run("sync", "--state", "prod")
    assert (outcome.status, estate.bigquery.tags("acme.marts.members")) == (0, {"email": estate.tag})
