"""What the sandbox keeps of a table or a tag, where the contract tests cannot reach."""

import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st

from governance.sandbox.protocol import Refusal
from support.google_clients import policy_tag_client

TABLE = "acme.d.t"
PATH = "/bigquery/v2/projects/acme/datasets/d/tables/t"
POLICY = [{"name": "projects/acme/locations/europe-west2/dataPolicies/mask"}]


def edit_column(sandbox, **keys):
    patch = {"schema": {"fields": [{"name": "a", "type": "STRING", **keys}]}}
    return sandbox.bigquery.edit(TABLE, patch)["schema"]["fields"][0]


def test_a_rebuild_keeps_the_data_and_wipes_the_metadata(sandbox):
    before = sandbox.bigquery.create_table(
        TABLE,
        {"id": "INT64 NOT NULL", "home": "STRUCT<postcode STRING>"},
        [{"id": 1}],
        tags={"home.postcode": sandbox.policy_tags.create_tag("Personal/Hidden")},
        description="Text.",
        labels={"team": "lending"},
        tableConstraints={"primaryKey": {"columns": ["id"]}},
        clustering={"fields": ["id"]},
    )
    assert requests.post(f"{sandbox.env['BIGQUERY_EMULATOR_HOST']}/sandbox/rebuild/{TABLE}").ok
    after = sandbox.bigquery.resource(TABLE)
    assert before.keys() - after.keys() == {"description", "labels", "tableConstraints"}
    assert (sandbox.bigquery.tags(TABLE), after["numRows"]) == ({}, "1")
    assert after["etag"] != before["etag"]


def test_data_policies_are_lost_if_left_out_and_removed_only_by_the_newer_key(sandbox):
    sandbox.bigquery.create_table(TABLE, [{"name": "a", "type": "STRING", "dataPolicies": POLICY}])
    assert edit_column(sandbox, dataPolicies=[])["dataPolicies"] == POLICY
    assert "dataPolicies" not in edit_column(sandbox)
    assert "dataPolicies" not in edit_column(sandbox, dataPolicies=POLICY, dataPolicyList={})
    with pytest.raises(Refusal, match="both"):
        edit_column(sandbox, dataPolicies=POLICY, policyTags={"names": [sandbox.policy_tags.create_tag("A/B")]})


def test_governance_tags_are_kept_if_left_out(sandbox):
    info = {"dataGovernanceTags": {"acme/class": "personal"}}
    sandbox.bigquery.create_table(TABLE, [{"name": "a", "type": "STRING", "dataGovernanceTagsInfo": info}])
    assert edit_column(sandbox)["dataGovernanceTagsInfo"] == info
    assert "dataGovernanceTagsInfo" not in edit_column(sandbox, dataGovernanceTagsInfo={})


def test_of_external_tables_only_biglake_takes_tags(sandbox):
    tags = {"names": [sandbox.policy_tags.create_tag("Personal/Hidden")]}
    sandbox.bigquery.create_table(TABLE, {"a": "STRING"}, externalDataConfiguration={"sourceFormat": "CSV"})
    with pytest.raises(Refusal, match="EXTERNAL"):
        edit_column(sandbox, policyTags=tags)
    sandbox.bigquery.create_table(TABLE, {"a": "STRING"}, externalDataConfiguration={"connectionId": "lake"})
    assert edit_column(sandbox, policyTags=tags)["policyTags"] == tags


def test_a_tag_answers_to_its_project_id_and_number(sandbox):
    name = "projects/acme/locations/europe-west2/taxonomies/7/policyTags/8"
    assert sandbox.policy_tags.create_tag("Personal/Contact/Email", name=name) == name
    sandbox.policy_tags.project_numbers = True
    catalog = policy_tag_client(sandbox)
    numbered = catalog.get_policy_tag(name=name)
    assert numbered.name.split("/")[1].isdecimal()
    assert catalog.get_policy_tag(name=numbered.parent_policy_tag).display_name == "Contact"
    assert catalog.get_taxonomy(name=numbered.name.rsplit("/", 2)[0]).activated_policy_types


def test_a_view_keeps_its_explicit_column_names(sandbox):
    view = {"query": "SELECT 1 AS b, 2 AS a", "useExplicitColumnNames": True}
    sandbox.bigquery.create_table(TABLE, {"a": "INT64", "b": "INT64"}, view=view)
    sandbox.bigquery.edit(TABLE, {"view": {"query": view["query"]}, "description": "Swapped."})
    rebuilt = sandbox.bigquery.rebuild(TABLE)
    assert (rebuilt["view"], [field["name"] for field in rebuilt["schema"]["fields"]]) == (view, ["a", "b"])
    with pytest.raises(Refusal, match="GoogleSQL"):
        sandbox.bigquery.edit(TABLE, {"view": {"useLegacySql": True}})


WORDS = st.sampled_from(
    [
        *("schema", "fields", "name", "type", "mode", "a", "STRING", "RECORD", "description", "labels", "policyTags"),
        *("names", "tableConstraints", "primaryKey", "columns", "foreignKeys", "expirationTime", "dataPolicyList"),
    ]
)
ANY_JSON = st.recursive(
    WORDS | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=6,
)
ODD_COLUMNS = st.dictionaries(WORDS, ANY_JSON, max_size=2).map(
    lambda keys: {"schema": {"fields": [{"name": "a", "type": "STRING", **keys}]}}
)


def test_any_body_gets_a_result_or_a_refusal_that_changes_nothing(sandbox):
    @settings(max_examples=150)
    @given(st.sampled_from(["PATCH", "PUT"]), ANY_JSON | ODD_COLUMNS)
    def check(verb, body):
        before = sandbox.bigquery.create_table(TABLE, {"a": "STRING"})
        reply = requests.request(verb, f"{sandbox.env['BIGQUERY_EMULATOR_HOST']}{PATH}", json=body)
        if not reply.ok:
            assert (reply.status_code, sandbox.bigquery.resource(TABLE)) == (400, before)

    check()
