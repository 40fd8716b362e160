"""Refusals that no role mends, and the protection that data policies give."""

import re

import pytest
from ruamel.yaml import YAML

from support.estate import HIDE_EMAIL, PEOPLE
from support.paths import DOCS

COPY = "acme.crm.copy"
PERMISSIONS = (DOCS / "permissions.md").read_text("utf-8")
MARKED = {"name": "email", "type": "STRING", "dataGovernanceTagsInfo": {"dataGovernanceTags": {"acme/pii": "high"}}}
MASKED = {"name": "pay", "type": "STRING", "dataPolicies": [{"name": "projects/1/locations/eu/dataPolicies/mask"}]}


@pytest.fixture
def hiding(estate):
    estate.people()
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    return estate


@pytest.mark.parametrize(
    ("method", "api"), [("tables.*", "bigquery"), ("tables.patch", "bigquery"), ("tax*", "datacatalog")]
)
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("serviceDisabled", "gcloud services enable {}.googleapis.com --project=1234"),
        ("noQuotaProject", "set-quota-project"),
    ],
)
def test_a_disabled_api_is_one_finding_that_asks_for_no_role(estate, method, api, fault, words):
    estate.configure(*({"match": name, "description": "People.", "columns": HIDE_EMAIL} for name in estate.many(3)))
    estate.faults.fail(fault, method, times=None)
    result = estate.run("sync")
    [finding] = result.findings("service-disabled")
    assert (result.status, result.findings("permission-denied")) == (3, [])
    assert words.format(api) in finding["remedy"] and "Grant" not in finding["remedy"]
    assert f"{api}.googleapis.com" in PERMISSIONS


def test_a_quota_project_that_may_not_be_used_names_its_own_permission(hiding):
    hiding.faults.fail("userProjectDenied", times=None)
    [finding] = hiding.run("sync").findings("permission-denied")
    assert "serviceusage.services.use" in finding["remedy"]


def test_a_jobs_rate_limit_is_retried(hiding):
    hiding.faults.fail("jobRateLimitExceeded", "tables.patch", times=2)
    assert (hiding.run("sync").status, hiding.bigquery.tags(PEOPLE)) == (0, {"email": hiding.tag})


@pytest.mark.parametrize(
    "policy",
    [None, ("acme/pii", "low"), ("acme/pii", "high", "elsewhere"), ("acme/pii", "high", "acme", "us"), "denied"],
    ids=["none", "another value", "another project", "another location", "cannot be listed"],
)
def test_a_governance_tag_is_no_protection_until_a_policy_is_seen_to_name_it(hiding, policy):
    hiding.people([MARKED])
    if policy == "denied":
        hiding.sandbox.data_policies.on_governance_tag("acme/pii", "high")
        hiding.faults.deny("bigquery.dataPolicies.list")
    elif policy:
        hiding.sandbox.data_policies.on_governance_tag(*policy)
    result = hiding.run("sync")
    masks_unseen = ["readers-unchecked"] if policy == "denied" else []
    assert (result.status, result.codes) == (1, ["governance-tag-unverified", *masks_unseen])
    assert hiding.field("email").items() >= {**MARKED, "policyTags": {"names": [hiding.tag]}}.items()
    scanned = hiding.run("scan", "acme")
    assert (scanned.status, scanned.codes.count("governance-tag-unverified")) == (1, 1)


def test_the_remedy_for_a_governance_tag_can_be_pasted(hiding):
    hiding.people([MARKED])
    remedy = hiding.run("sync").json["findings"][0]["remedy"]
    hiding.configure({"match": PEOPLE, "columns": HIDE_EMAIL}, **YAML(typ="safe").load(remedy.partition("\n")[2]))
    assert hiding.run("sync").status == 0


def test_a_governance_tag_that_a_policy_names_is_protection(hiding):
    hiding.people([MARKED])
    hiding.bigquery.page_size = 1
    for value in ("low", "high"):
        hiding.sandbox.data_policies.on_governance_tag("acme/pii", value)
    result = hiding.run("sync")
    assert (result.status, result.codes, hiding.calls.writes) == (0, [], [])


@pytest.mark.parametrize(("has_policy", "errors"), [(True, set()), (False, {"untagged-pii"})])
def test_the_scan_judges_a_governance_tag_in_the_same_way(estate, has_policy, errors):
    estate.people([MARKED])
    if has_policy:
        estate.sandbox.data_policies.on_governance_tag("acme/pii", "high")
    outcome = estate.run("scan", "acme")
    assert (outcome.status, outcome.errors) == (1 if errors else 0, errors)


def test_a_copy_inherits_from_a_governance_tag_that_denies_nothing(estate):
    estate.people([MARKED])
    estate.bigquery.create_table(COPY, {"email": "STRING"})
    estate.pipeline({COPY: f"SELECT email FROM {PEOPLE}"})
    estate.configure()
    estate.run("sync")
    assert estate.bigquery.tags(COPY) == {"email": estate.tag}


@pytest.mark.parametrize("by_title", [False, True])
def test_a_data_policy_on_any_tag_enforces_its_taxonomy(hiding, by_title):
    tag, sibling = (hiding.sandbox.policy_tags.create_tag(f"Draft/{name}", enforced=False) for name in "AB")
    hiding.configure({"match": PEOPLE, "columns": {"email": {"policy_tag": "Draft/A" if by_title else tag}}})
    hiding.sandbox.data_policies.on_policy_tag(hiding.other_tag)
    assert hiding.run("sync").codes == ["tag-unenforced"]
    hiding.sandbox.data_policies.on_policy_tag(sibling)
    assert hiding.run("sync").status == 0
    hiding.faults.deny("bigquery.dataPolicies.list")
    [finding] = hiding.run("sync").findings("tag-unenforced")
    assert "bigquery.dataPolicies.list" in finding["remedy"]


def test_data_policies_are_listed_once_to_find_the_masks(hiding):
    assert hiding.run("sync").status == 0
    assert [call.method for call in hiding.calls.of("dataPolicies.*")] == ["dataPolicies.list"]


@pytest.mark.parametrize("permission", ["bigquery.tables.setColumnDataPolicy", "bigquery.dataPolicies.attach"])
def test_a_neighbours_data_policy_stays_and_the_permission_to_send_it_back_is_named(hiding, permission):
    hiding.people([{"name": "email", "type": "STRING"}, MASKED])
    hiding.faults.deny(permission)
    [finding] = hiding.run("sync").findings("permission-denied")
    assert permission in finding["remedy"] and hiding.field("pay").items() >= MASKED.items()


def test_the_documented_role_can_tag_a_column_beside_others_that_are_protected(hiding, monkeypatch):
    role = re.search(r"--permissions=(\S+)", PERMISSIONS)[1].split(",")
    monkeypatch.setattr(hiding.faults, "allows", lambda permission, _: permission in role)
    hiding.people([{"name": "email", "type": "STRING"}, MASKED, {**MARKED, "name": "note"}])
    assert (hiding.run("sync").status, hiding.bigquery.tags(PEOPLE)) == (0, {"email": hiding.tag})
    assert hiding.field("pay")["dataPolicies"] and hiding.field("note")["dataGovernanceTagsInfo"]
