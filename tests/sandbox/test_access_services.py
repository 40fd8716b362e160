"""Taxonomies, data policies and IAM policies: what the contract tests cannot ask of a real project."""

import pytest
from google.api_core import exceptions

from governance.sandbox.masks import RULES
from support.google_clients import READER, data_policy_client, policy_tag_client, projects_client

ANALYST = "user:analyst@example.org"
LOCATION = "projects/acme/locations/europe-west2"
ROUTINE = "projects/acme/datasets/d/routines/mask"


@pytest.fixture
def tag(sandbox):
    return sandbox.policy_tags.create_tag("Personal/Hidden")


@pytest.fixture
def catalog(sandbox):
    return policy_tag_client(sandbox)


def taxonomy_of(tag):
    return tag.rsplit("/", 2)[0]


def mask(tag, policy_id="mask", **rule):
    masking = rule or {"predefined_expression": "SHA256"}
    return {
        "data_policy_id": policy_id,
        "policy_tag": tag,
        "data_policy_type": "DATA_MASKING_POLICY",
        "data_masking_policy": masking,
    }


@pytest.fixture(params=["taxonomies", "policyTags", "dataPolicies", "projects"])
def holder(request, sandbox, tag):
    """Something with an IAM policy: its collection, client, name, and the start of its permissions."""
    connect, name, permissions = {
        "taxonomies": (policy_tag_client, taxonomy_of(tag), "datacatalog.taxonomies"),
        "policyTags": (policy_tag_client, tag, "datacatalog.categories"),
        "dataPolicies": (data_policy_client, sandbox.data_policies.on_policy_tag(tag), "bigquery.dataPolicies"),
        "projects": (projects_client, "projects/acme", "resourcemanager.projects"),
    }[request.param]
    return request.param, connect(sandbox), name, permissions


class TestIamPolicies:
    def test_a_grant_is_stored_and_only_the_set_is_a_write(self, sandbox, holder):
        collection, client, name, _ = holder
        policy = client.get_iam_policy({"resource": name})
        policy.bindings.add(role=READER, members=[ANALYST])
        client.set_iam_policy({"resource": name, "policy": policy})
        client.test_iam_permissions({"resource": name, "permissions": ["any"]})
        assert sandbox.iam.bindings(name) == {READER: {ANALYST}}
        assert [(call.method, call.table) for call in sandbox.calls.writes] == [(f"{collection}.setIamPolicy", name)]

    def test_each_kind_has_its_own_permissions(self, sandbox, holder):
        _, client, name, permissions = holder
        get, replace = f"{permissions}.getIamPolicy", f"{permissions}.setIamPolicy"
        sandbox.faults.deny(get)
        with pytest.raises(exceptions.PermissionDenied, match=get):
            client.get_iam_policy({"resource": name})
        assert client.test_iam_permissions({"resource": name, "permissions": [get, replace]}).permissions == [replace]

    def test_a_rival_between_the_read_and_the_write_aborts_it(self, sandbox, holder):
        _, client, name, _ = holder
        sandbox.faults.before(lambda _: sandbox.iam.grant(name, READER, ANALYST), "*.setIamPolicy")
        with pytest.raises(exceptions.Aborted):
            client.set_iam_policy({"resource": name, "policy": client.get_iam_policy({"resource": name})})
        assert sandbox.iam.bindings(name) == {READER: {ANALYST}}

    def test_a_project_has_one_policy_by_id_or_number(self, sandbox, tag):
        sandbox.iam.grant("projects/acme", READER, ANALYST)
        number = sandbox.data_policies.on_policy_tag(tag).split("/")[1]
        assert projects_client(sandbox).get_iam_policy(resource=f"projects/{number}").bindings[0].members == [ANALYST]

    def test_conditions_need_version_3(self, sandbox, catalog, tag):
        sandbox.iam.grant(tag, READER, ANALYST, condition="false")
        policy = catalog.get_iam_policy({"resource": tag, "options": {"requested_policy_version": 3}})
        written = catalog.set_iam_policy({"resource": tag, "policy": policy})
        assert (written.version, written.bindings[0].condition.expression) == (3, "false")

        older = catalog.get_iam_policy({"resource": tag})
        assert older.bindings[0].role.startswith(f"{READER}_withcond_")
        with pytest.raises(exceptions.InvalidArgument, match="version 3"):
            catalog.set_iam_policy({"resource": tag, "policy": older})

    def test_a_missing_tag_has_no_policy(self, catalog, tag):
        with pytest.raises(exceptions.NotFound):
            catalog.get_iam_policy({"resource": f"{tag}0"})

    def test_a_disabled_api_is_named(self, sandbox):
        sandbox.faults.fail("serviceDisabled", "projects.getIamPolicy")
        with pytest.raises(exceptions.PermissionDenied, match=r"cloudresourcemanager\.googleapis\.com"):
            projects_client(sandbox).get_iam_policy(resource="projects/acme")


class TestTaxonomies:
    def test_a_name_is_taken_in_every_project_of_a_location(self, catalog, tag):
        taxonomy = {"display_name": "Personal"}
        with pytest.raises(exceptions.AlreadyExists):
            catalog.create_taxonomy(parent="projects/other/locations/europe-west2", taxonomy=taxonomy)
        assert catalog.create_taxonomy(parent="projects/acme/locations/us", taxonomy=taxonomy).name

    def test_a_project_holds_40_in_all_its_locations(self, sandbox, catalog):
        for number in range(39):
            sandbox.policy_tags.create_tag(f"Taxonomy {number}/Hidden", location="us")
        catalog.create_taxonomy(parent=LOCATION, taxonomy={"display_name": "Last"})
        with pytest.raises(exceptions.InvalidArgument, match="40"):
            catalog.create_taxonomy(parent=LOCATION, taxonomy={"display_name": "Extra"})

    def test_a_taxonomy_holds_100_tags(self, sandbox, catalog, tag):
        for number in range(98):
            sandbox.policy_tags.create_tag(f"Personal/Tag {number}")
        catalog.create_policy_tag(parent=taxonomy_of(tag), policy_tag={"display_name": "Last"})
        with pytest.raises(exceptions.InvalidArgument, match="100"):
            catalog.create_policy_tag(parent=taxonomy_of(tag), policy_tag={"display_name": "Extra"})

    @pytest.mark.parametrize("parent", ["Personal/Hidden/Health", "Personal/A/B/C/D", "Other/Hidden"])
    def test_a_tag_cannot_move_under_itself_too_deep_or_away(self, sandbox, catalog, tag, parent):
        sandbox.policy_tags.create_tag("Personal/Hidden/Health")
        moved = {"name": tag, "display_name": "Hidden", "parent_policy_tag": sandbox.policy_tags.create_tag(parent)}
        with pytest.raises(exceptions.InvalidArgument):
            catalog.update_policy_tag(policy_tag=moved)

    def test_a_deleted_tag_takes_along_a_tag_that_moved_under_it_and_its_policies(self, sandbox, catalog, tag):
        policy = sandbox.data_policies.on_policy_tag(tag, "SHA256")
        sandbox.iam.grant(policy, "roles/bigquerydatapolicy.maskedReader", ANALYST)
        parent = sandbox.policy_tags.create_tag("Personal/Newer")
        catalog.update_policy_tag(policy_tag={"name": tag, "display_name": "Hidden", "parent_policy_tag": parent})
        catalog.delete_policy_tag(name=parent)
        assert list(catalog.list_policy_tags(parent=taxonomy_of(tag))) == []
        assert list(data_policy_client(sandbox).list_data_policies(parent=LOCATION)) == []
        assert sandbox.iam.bindings(policy) == {}


class TestDataPolicies:
    def test_version_2_lists_what_version_1_makes(self, sandbox, tag):
        made = data_policy_client(sandbox).create_data_policy(parent=LOCATION, data_policy=mask(tag))
        url = f"{sandbox.env['BIGQUERY_EMULATOR_HOST']}/v2/{LOCATION}/dataPolicies"
        [listed] = sandbox.client("admin@example.org")._http.get(url).json()["dataPolicies"]
        assert (listed["name"], listed["policyTag"], listed["version"]) == (made.name, made.policy_tag, "V1")
        assert listed["dataMaskingPolicy"] == {"predefinedExpression": "SHA256"}
        assert [call.method for call in sandbox.calls.writes] == ["dataPolicies.create"]

    def test_version_1_lists_only_policies_on_policy_tags_in_pages(self, sandbox, tag):
        sandbox.policy_tags.page_size = 1
        sandbox.data_policies.on_governance_tag("acme/pii", "high")
        made = [sandbox.data_policies.on_policy_tag(tag, rule) for rule in ("SHA256", "ALWAYS_NULL")]
        assert [policy.name for policy in data_policy_client(sandbox).list_data_policies(parent=LOCATION)] == made
        assert len(sandbox.calls.of("dataPolicies.list")) == 2

    def test_a_tag_takes_seven_masks(self, sandbox, tag):
        for rule in RULES:
            sandbox.data_policies.on_policy_tag(tag, rule)
        with pytest.raises(exceptions.InvalidArgument, match="at most 7"):
            data_policy_client(sandbox).create_data_policy(parent=LOCATION, data_policy=mask(tag, routine=ROUTINE))

    def test_a_tag_takes_one_routine(self, sandbox, tag):
        client = data_policy_client(sandbox)
        client.create_data_policy(parent=LOCATION, data_policy=mask(tag, routine=ROUTINE))
        with pytest.raises(exceptions.InvalidArgument, match="one masking routine"):
            client.create_data_policy(parent=LOCATION, data_policy=mask(tag, "other", routine=f"{ROUTINE}_2"))

    def test_making_one_takes_sight_of_the_taxonomy(self, sandbox, tag):
        sandbox.faults.deny("datacatalog.taxonomies.get")
        with pytest.raises(exceptions.PermissionDenied):
            data_policy_client(sandbox).create_data_policy(parent=LOCATION, data_policy=mask(tag))

    def test_the_tag_is_in_the_policys_project(self, sandbox, tag):
        with pytest.raises(exceptions.InvalidArgument, match="own project"):
            data_policy_client(sandbox).create_data_policy(
                parent="projects/other/locations/europe-west2", data_policy=mask(tag)
            )
