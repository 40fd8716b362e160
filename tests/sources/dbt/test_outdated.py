"""A manifest that is older than the project's files beside it."""

import pytest

from support.estate import rule
from support.pipelines import CONVENTIONS, macros, manifest, model, source

CODE = "select 1 as id,\n  'a' as email"
SNAPSHOT = "{# Daily. #}\n{%% snapshot past %%}\n%s\n{%% endsnapshot %%}\n"
MACROS = {key: each | {"original_file_path": "macros/a.sql"} for key, each in macros(tidy="trim(a)").items()}
HIDE = "{meta: {hidden: true}}"
ORDERS = "models:\n- name: orders\n  columns:\n  - name: id\n"
EMAIL = f"  - name: email\n    config: {HIDE}\n"
SOURCE = "sources:\n- name: raw\n  tables:\n  - name: %s\n    columns:\n    - name: email\n      config: " + HIDE


@pytest.fixture
def outdated(estate, write):
    """The files that are reported, after these are written over the project's."""

    def outdated(files, *nodes, hides=True, path="target/manifest.json", **settings):
        orders = model("orders", {"id": {}}, raw_code=CODE, compiled_code=CODE, patch_path="shop://models/orders.yml")
        past = model("past", role="snapshot", raw_code=f"\n{CODE}\n", original_file_path="snapshots/past.sql")
        write(path, manifest(orders, past, *nodes, macros=MACROS))
        project = {
            "dbt_project.yml": "name: 'shop'  # Ours.\n\n# Its profile.\nprofile: shop\n",
            "models/orders.sql": f"{CODE}\n",
            "models/orders.yml": ORDERS,
            "snapshots/past.sql": SNAPSHOT % CODE,
            "macros/a.sql": "{# Tidies. #}\n" + MACROS["macro.shop.tidy"]["macro_sql"],
        }
        for name, content in (project | files).items():
            write(name, content)
        rules = [rule("acme.crm.people", hidden=True)] if hides else []
        estate.configure(*rules, sources=[{"type": "dbt", "path": path}], **settings)
        outcome = estate.run("check")
        findings = outcome.findings("source-uncovered")
        assert (outcome.status, len(findings)) in ((0, 0), (1, 1))
        return [name for each in findings for name in each["files"]]

    return outdated


@pytest.mark.parametrize("hides", [True, False])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("models/orders.sql", f"{CODE}, email as contact"),
        ("models/deep/letters.sql", CODE),
        ("models/letters.py", "def model(dbt, session): ..."),
        ("snapshots/past.sql", SNAPSHOT % f"{CODE}, email as contact"),
        ("snapshots/new.sql", SNAPSHOT % CODE),
        ("macros/a.sql", "{% macro tidy(table) %}email{% endmacro %}"),
    ],
)
def test_other_code_is_an_error_if_anything_is_hidden(outdated, name, content, hides):
    assert outdated({name: content}, hides=hides) == ([name] if hides else [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("models/orders.yml", ORDERS + EMAIL),
        ("models/orders.yml", ORDERS + "  - {name: email, policy_tags: [A/B]}\n"),
        ("models/orders.yml", f"x: &secret {HIDE}\n{ORDERS}  - name: email\n    config: *secret\n"),
        ("models/orders.yml", ORDERS + "    config: {meta: {pii: true}}\n"),
        ("models/orders.yml", ORDERS + "    tags: [pii]\n"),
        ("models/moved.yaml", ORDERS + f"    config: {HIDE}\n"),
        ("models/sources.yml", SOURCE % "people"),
        ("snapshots/past.yml", "snapshots:\n- name: past\n  columns:\n" + EMAIL),
    ],
)
def test_yaml_may_be_all_that_hides(outdated, name, content):
    assert outdated({name: content}, hides=False, **CONVENTIONS) == [name]


def test_a_newly_listed_column_needs_no_convention_and_shares_a_finding_with_other_edits(outdated):
    files = {"models/orders.yml": ORDERS + EMAIL, "models/letters.sql": CODE}
    assert outdated(files, hides=False) == list(files)


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"models/orders.sql": "\ufeff" + CODE.replace("\n", "  \r\n") + " {# Why. #}\r\n\r\n"},
        {"models/.letters.sql": CODE, "models/notes.md": CODE, "models/empty.sql": "\n", "analyses/a.sql": CODE},
        {"dbt_packages/extras/models/letters.sql": CODE},
        {"snapshots/new.sql": "{# {% snapshot new %} select 1 {% endsnapshot %} #}"},
        {"models/orders.yml": ORDERS + "  - name: email\n    description: Newly described.\n"},
        {"models/orders.yml": ORDERS + "  - name: email\n    meta: {dimension: {hidden: true}}\n"},
        {"models/orders.yml": ORDERS + "  metrics:\n  - name: total\n    hidden: true\n"},
        {"models/orders.yml": ORDERS + "  - name: email\n    meta: {hidden: \"{{ var('hide') }}\"}\n"},
        {"models/gone.yml": ORDERS.replace("orders", "gone") + EMAIL},
        {"models/sources.yml": SOURCE % "\"{{ var('table') }}\""},
    ],
)
def test_what_dbt_would_not_compile_otherwise_is_no_error(outdated, files):
    assert outdated(files) == []


def test_nodes_with_no_table_are_in_the_manifest(outdated):
    off = model("off", raw_code=CODE, config={"enabled": False})
    jobs = source("JOBS", {"email": {"meta": {"hidden": True}}}, schema="INFORMATION_SCHEMA")
    assert outdated({"models/off.sql": CODE, "models/sources.yml": SOURCE % "JOBS"}, off, jobs) == []


@pytest.mark.parametrize(
    ("choice", "is_outdated"),
    [("include: all", True), ("include: [id]", False), ("{include: all, exclude: [email]}", False)],
)
def test_a_version_may_leave_a_hidden_column_out(outdated, choice, is_outdated):
    written = ORDERS.replace("orders", "plots") + EMAIL + f"  versions:\n  - v: 1\n    columns:\n    - {choice}\n"
    plots = model("plots", {"id": {}}, version=1, patch_path="shop://models/plots.yml")
    assert bool(outdated({"models/plots.yml": written}, plots)) == is_outdated


@pytest.mark.parametrize(
    ("lines", "is_ignored"),
    [
        ("old/", True),
        ("/models/old", True),
        ("**/a.sql", True),
        ("models/**/old/*.sql", True),
        ("# a.sql\n/old", False),
        ("*.sql\n!a.sql", False),
    ],
)
def test_dbtignore(outdated, lines, is_ignored):
    assert bool(outdated({".dbtignore": lines, "models/old/a.sql": CODE})) != is_ignored


@pytest.mark.parametrize(
    "paths", [' ["sql", ./more/]', "\r\n  - sql  # Ours.\r\n\r\n  - 'more'", " [\n  sql,\n  more\n]"]
)
def test_only_the_project_s_model_paths_hold_models(outdated, paths):
    files = dict.fromkeys(["more/a.sql", "sql/b.sql", "models/c.sql"], CODE)
    project = f"name: shop\nmodel-paths:{paths}\nprofile: models\n"
    assert outdated({**files, "dbt_project.yml": project}) == ["more/a.sql", "sql/b.sql"]


@pytest.mark.parametrize(
    ("path", "project", "is_compared"),
    [
        ("manifest.json", "name: shop", True),
        ("build/manifest.json", "name: shop\ntarget-path: build", True),
        ("prod/manifest.json", "name: shop", False),
        ("prod/target/manifest.json", "name: shop", False),
        ("target/manifest.json", "name: another", False),
    ],
)
def test_a_manifest_that_is_only_stored_here_is_not_compared(outdated, path, project, is_compared):
    assert bool(outdated({"dbt_project.yml": project, "models/letters.sql": CODE}, path=path)) == is_compared
