"""`check --state` tells a reviewer what a change exposes, and nothing that the base had already."""

import shutil

import pytest
import yaml

from support.checking import write_dfe_project
from support.estate import pasted, rule
from support.pipelines import OTHER_TAG, TAG, action, graph, macros, manifest, source, target
from support.reviews import CONFIG, HIDE, built, parsed

COPYING = "select\n  id, -- email AS send_to\n  email AS send_to,\n  town\nfrom {{ ref('members') }}"


def project(letters="select id from {{ ref('members') }}", email=HIDE, columns=None, schema="marts", **keys):
    """Both models are compiled. `phone` is a finding that the base has already."""
    people = source("people", {"email": email, "phone": {}})
    members = built("members", "select id, email, town from acme.raw.people", people, schema)
    return [people, members, built("letters", letters, members, schema, columns=columns, **keys)]


@pytest.fixture
def review(write, run):
    def review(base, head, *options, **settings):
        write("prod/manifest.json", manifest(*base))
        write("target/manifest.json", manifest(*head))
        write("models/letters.sql", head[-1].get("raw_code", ""))
        write("governance.yaml", CONFIG | settings)
        return run("check", "--state", "prod", *(options or ("--format", "json")))

    return review


@pytest.mark.parametrize("schema", ["marts", "pr_7"])
@pytest.mark.parametrize("form", [list, parsed])
def test_what_the_base_has_is_left_out(review, run, schema, form):
    outcome = review(project(COPYING), form(project(COPYING, schema=schema)))
    assert (outcome.status, outcome.codes) == (0, [])
    assert "untagged-pii" in run("check", "--format", "json").codes


@pytest.mark.parametrize("schema", ["marts", "pr_7"])
@pytest.mark.parametrize("form", [list, parsed])
def test_a_new_copy_has_its_chain_and_its_line(review, schema, form):
    outcome = review(project(), form(project(COPYING, schema=schema)))
    [copy] = outcome.json["findings"]
    assert (outcome.status, copy["code"], copy["file"], copy["line"]) == (0, "new-copy", "models/letters.sql", 3)
    assert f"acme.raw.people.email -> acme.{schema}.members.email" in copy["message"]


def test_a_team_can_insist_that_the_pipeline_declares_the_tag(review):
    strict = {"findings": {"severity": {"new-copy": "error"}}}
    outcome = review(project(), project(COPYING), **strict)
    [declared] = pasted(outcome.json["findings"][0])["models"]
    columns = {each["name"]: each for each in declared["columns"]}
    assert (outcome.status, outcome.errors) == (1, {"new-copy"})
    for settings, codes in [
        ({"columns": {"send_to": HIDE}}, ["new-copy"]),
        ({"columns": columns, "config": {"persist_docs": {}}}, ["new-copy"]),
        ({"columns": columns, "config": declared["config"]}, ["new-copy-protected"]),
        ({"config": {"materialized": "view"}}, ["new-copy-protected"]),
    ]:
        assert review(project(), project(COPYING, **settings), **strict).codes == codes


def test_a_copy_that_stops_being_built_with_its_tag_is_reported(review):
    declared = {"send_to": {"policy_tags": [TAG]}}
    assert review(project(COPYING, columns=declared), project(COPYING)).codes == ["new-copy"]


@pytest.mark.parametrize(
    "email", [{}, {"meta": {"hidden": False}}, {"meta": {"not_pii": "A shared inbox."}}, {"policy_tags": [OTHER_TAG]}]
)
def test_protection_that_is_taken_away_is_one_error_with_its_copies(review, email):
    base, head = project(COPYING), project(COPYING, email=email)
    outcome = review(base, head)
    [removed] = outcome.findings("protection-removed")
    assert (outcome.status, removed["table"], "letters.send_to" in removed["message"]) == (1, "acme.raw.people", True)
    assert review(base, head, **pasted(removed)).status == 0


def test_a_stricter_tag_takes_nothing_away(review):
    head = project(email={"policy_tags": [OTHER_TAG]})
    assert review(project(), head, lineage={"tag_order": [OTHER_TAG, TAG]}).codes == []


@pytest.mark.parametrize(
    ("before", "after", "hidden_after", "removed"),
    [
        ("email as x", "id", False, []),
        ("email as x", "town as x", False, []),
        ("town as y", "id", False, []),
        ("town as y", "town as y", False, ["y"]),
        ("generate_uuid() as y", "generate_uuid() as y", False, ["y"]),
        ("town as y", "town as z", False, ["z"]),
        ("town as y", "town as y, id", True, []),
    ],
)
def test_a_column_that_is_dropped_loses_nothing_but_one_that_is_renamed_does(
    review, before, after, hidden_after, removed
):
    base = project(f"select {before} from acme.marts.members", columns={"y": HIDE} if "as y" in before else None)
    head = project(f"select {after} from acme.marts.members", columns={"y": HIDE} if hidden_after else None)
    assert [each["column"] for each in review(base, head).findings("protection-removed")] == removed


def test_an_exemption_of_a_copy_removes_protection_and_any_other_is_shown(review):
    exempt = {"meta": {"not_pii": "Looked at."}}
    head = project(COPYING, columns={"send_to": exempt, "town": exempt})
    found = {each["column"]: each["code"] for each in review(project(COPYING), head).json["findings"]}
    assert found == {"send_to": "protection-removed", "town": "new-exemption"}
    assert {each["column"] for each in review(project(), head).findings("new-exemption")} == {"send_to", "town"}


def test_a_new_finding_is_shown(review):
    outcome = review(project(), project("select id, town as surname from acme.marts.members", columns={"surname": {}}))
    assert [(each["code"], each["column"]) for each in outcome.json["findings"]] == [("untagged-pii", "surname")]


def test_an_edit_that_cannot_be_rendered_does_not_pass_in_silence(review):
    base, head = (parsed(project(f"select {{{{ columns{n}() }}}} from {{{{ ref('members') }}}}")) for n in (1, 2))
    assert review(base, base).codes == []
    assert [each["table"] for each in review(base, head).findings("lineage-unknown")] == ["acme.marts.letters"]


def test_the_comment_for_the_pull_request(review):
    comment = review(project(), project(COPYING), "--format", "markdown").stdout
    assert all(
        text in comment
        for text in ("Needs review", "1 new copy of a hidden value", "models/letters.sql:3", "policy_tags")
    )


@pytest.mark.parametrize("folder", [".", "data/governance"])
def test_a_checkout_shows_edits_to_the_config_and_to_a_dfe_call(write, run, tmp_path, monkeypatch, folder):
    def checkout(root, key, settings):
        write_dfe_project(write, key, config=None, folder=f"{root}/{folder}")
        write(f"{root}/{folder}/governance.yaml", {"sources": [{"type": "dfe-analytics", "path": "."}], **settings})

    waiver = {"code": "untagged-pii", "table": "x", "reason": "Known."}
    checkout("base", '{keyName: "code", hidden: true},', {"tables": [rule("acme.raw.notes", policy_tag=TAG)]})
    checkout("head", '{keyName: "code"},', {"findings": {"waive": [waiver], "severity": {"lineage-unknown": "off"}}})
    monkeypatch.chdir(tmp_path / "head")
    outcome = run("check", "-c", f"{folder}/governance.yaml", "--state", "../base", "--format", "json")
    assert sorted(each["column"] for each in outcome.findings("protection-removed")) == ["code", "email"]
    assert len(outcome.findings("new-exemption")) == 2


def test_a_dataform_graph_with_a_suffix(write, run):
    def tables(dataset, items):
        hidden = {"columns": [{"path": ["email"], "bigqueryPolicyTags": [TAG]}]}
        query = f"SELECT {items} FROM acme.marts.members"
        letters = action("letters", type="table", query=query)
        letters["target"]["schema"] = dataset
        return graph(declarations=[action("members", actionDescriptor=hidden)], tables=[letters])

    write("prod/graph.json", tables("out", "email"))
    write("graph.json", tables("out_pr7", "email, email AS send_to"))
    write(
        "definitions/letters.sqlx", 'config {type: "table"}\nSELECT email,\n  email AS send_to\nFROM ${ref("members")}'
    )
    write("governance.yaml", "sources: [{type: dataform, path: graph.json}]")
    [copy] = run("check", "--state", "prod", "--format", "json").json["findings"]
    config = yaml.safe_load("{" + copy["remedy"].partition("config {")[2])
    assert (copy["column"], copy["line"], config["columns"]["send_to"]) == ("send_to", 3, {"bigqueryPolicyTags": [TAG]})


def test_a_state_with_no_copy_of_the_source_is_refused(review, run, write):
    review(project(), project())
    shutil.rmtree("prod")
    assert run("check", "--state", "prod").status == 2
    write("prod/other.json", "{}")
    assert "prod/manifest.json" in run("check", "--state", "prod").stdout


def test_a_path_that_leaves_the_state_does_not_compare_the_change_with_itself(write, run, tmp_path, monkeypatch):
    write("prod/manifest.json", manifest(*project()))
    write("target/manifest.json", manifest(*project(COPYING)))
    write("config/governance.yaml", CONFIG | {"sources": [{"type": "dbt", "path": "../target/manifest.json"}]})
    assert run("check", "-c", "config/governance.yaml", "--state", "prod", "--format", "json").codes == ["new-copy"]


def test_a_macro_that_builds_a_list_is_rendered(write, run):
    body = (
        "{% set parts = [] %}{% for each in table %}"
        "{% do parts.append('cast(' ~ each ~ ' as ' ~ api.Column.translate_type('string') ~ ')') %}{% endfor %}"
        "{% if var('lower', false) %}lower{% else %}upper{% endif %}(concat({{ parts | join(', ') }}))"
    )
    items = ", ".join(f"{{{{ key(['id', '{name}']) }}}} as k{n}" for n, name in enumerate(["email", *["town"] * 7]))
    write("prod/manifest.json", manifest(*project()))
    head = parsed(project(f"select {items} from {{{{ ref('members') }}}}"))
    write("target/manifest.json", manifest(*head, macros=macros(key=body)))
    write("governance.yaml", CONFIG)
    findings = run("check", "--state", "prod", "--format", "json").json["findings"]
    assert [(each["code"], each["column"]) for each in findings] == [("new-copy", "k0")]


@pytest.mark.parametrize(("table", "codes"), [("letters", []), ("members", ["lineage-unknown"])])
def test_a_waiver_settles_an_untraced_edit_where_the_state_has_no_config(review, table, codes):
    base, head = (parsed(project(f"select {{{{ columns{n}() }}}} from {{{{ ref('members') }}}}")) for n in (1, 2))
    waiver = {"code": "lineage-unknown", "table": table, "reason": "It takes only ids."}
    outcome = review(base, head, findings={"waive": [waiver]})
    assert outcome.codes == codes
    assert ("It takes only ids." in outcome.stdout) == (not codes)


@pytest.mark.parametrize(
    ("release", "items", "expected"),
    [("out", "initial", []), ("out", "initial, email as send_to", ["send_to"]), ("out_live", "initial", [])],
)
def test_an_exemption_by_productions_name_holds_in_a_workspace_under_review(write, run, release, items, expected):
    def tables(dataset, items):
        hidden = {"columns": [{"path": ["email"], "bigqueryPolicyTags": [TAG]}]}
        query = f"SELECT substr(email, 1, 1) AS {items} FROM acme.marts.members"
        names = {"target": target("letters", dataset), "canonicalTarget": target("letters", "out")}
        letters = action("letters", type="table", query=query, **names)
        return graph(declarations=[action("members", actionDescriptor=hidden)], tables=[letters])

    write("prod/graph.json", tables(release, "initial"))
    write("graph.json", tables("out_pr7", items))
    exemption = rule("out.letters", "initial", not_pii="One letter.")
    write("governance.yaml", {"sources": [{"type": "dataform", "path": "graph.json"}], "tables": [exemption]})
    findings = run("check", "--state", "prod", "--format", "json").json["findings"]
    assert [(each["code"], each["column"]) for each in findings] == [("new-copy", each) for each in expected]
