"""What a workspace renames, and what the API leaves out."""

import pytest

from support.estate import action, rule
from support.pipelines import Read, graph

MEMBERS, COPY = "acme.marts.members", "acme.marts_jo.members"
SQL = "select 1 as id, 'a' as email, 'b' as town"


def workspace(estate, *others):
    members = action(COPY, type="table", query=SQL, canonicalTarget=action(MEMBERS)["target"])
    estate.make(COPY)
    estate.pipeline()
    estate._write("graph.json", graph(tables=[members, *others]))


def test_productions_rule_holds_in_a_workspace(estate):
    estate.make(MEMBERS, tags={"email": estate.tag})
    estate.make("acme.marts_jo.total", columns={"n": "INT64"})
    workspace(estate, action("acme.marts_jo.total", type="table", query=f"select count(*) as n from `{MEMBERS}`"))
    estate.configure(rule(MEMBERS, hidden=True))
    assert (estate.run("sync").status, estate.bigquery.tags(COPY)) == (0, {"email": estate.tag})


def test_a_rule_for_a_release_with_its_own_suffix_still_fails_a_workspace(estate):
    estate.make("acme.marts_live.members", tags={"email": estate.tag})
    workspace(estate)
    estate.configure(rule("acme.marts_live.members", hidden=True))
    assert estate.run("sync").errors == {"rule-misses-copy"}


def test_an_exemption_for_the_canonical_name_does_not_reach_a_release(estate):
    workspace(estate)
    estate.configure(rule("members", hidden=True), rule("marts.*", not_pii="Made up."))
    estate.run("sync")
    assert estate.bigquery.tags(COPY) == {"email": estate.tag}


BY_TAG = rule("*", hidden=True) | {"where": {"tag": "pii"}}


@pytest.mark.parametrize(
    ("settings", "is_missed"),
    [
        ({}, False),
        ({"conventions": {"hidden_tags": "pii"}}, True),
        ({"tables": [BY_TAG]}, True),
        ({"tables": [BY_TAG | {"match": "marts.*"}]}, False),
        ({"tables": [BY_TAG | {"where": {"tag": "pii", "type": "table"}}]}, False),
    ],
)
def test_hiding_by_tags_that_the_api_leaves_out_is_an_error(write, settings, is_missed):
    people = action("acme.raw.people")
    from_api = write("result.json", {"compilationResultActions": [people | {"declaration": {}}]})
    from_cli = write("graph.json", graph(declarations=[people]))
    assert Read("dataform", from_api, settings=settings).codes == ["source-uncovered"] * is_missed
    assert Read("dataform", from_cli, settings=settings).codes == []


def test_a_repository_with_no_column_tags_can_say_so(estate, write):
    estate.make(MEMBERS)
    write("result.json", {"compilationResultActions": [action(MEMBERS, relation={"selectQuery": SQL})]})
    settings = {"sources": [{"type": "dataform", "path": "result.json"}], "conventions": {"hidden_tags": "pii"}}
    estate.configure(**settings)
    assert estate.run("sync").errors == {"source-uncovered"}
    waiver = {"code": "source-uncovered", "table": "dataform.api.column_tags", "reason": "Only dbt uses them."}
    estate.configure(**settings, findings={"waive": [waiver]})
    assert estate.run("sync").status == 0
