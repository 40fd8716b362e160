"""Who can read a tag that the config does not declare."""

import pytest

from governance.access import MASKED_READER, READER, MaskRule
from support.estate import COLUMNS, PEOPLE, QUICK, pasted, rule
from support.taxonomies import ANALYSTS, LOCATION, PIPELINE

POLICIES = ("datacatalog.categories", "datacatalog.taxonomies", "resourcemanager.projects")


@pytest.fixture
def places(estate):
    """Where a grant can be, for a tag with a parent."""
    tag = estate.sandbox.policy_tags.create_tag("Members/All/Hidden")
    estate.people({"id": "INT64", "email": "STRING", "code": "STRING"})
    estate.configure(rule(PEOPLE, policy_tag=tag))
    parent = estate.sandbox.policy_tags.get(tag)["parent_policy_tag"]
    return {"tag": tag, "parent": parent, "taxonomy": tag.rsplit("/", 2)[0], "project": "projects/acme"}


@pytest.mark.parametrize("member", ["allUsers", "allAuthenticatedUsers"])
@pytest.mark.parametrize("place", ["tag", "parent", "taxonomy", "project"])
def test_a_tag_that_is_open_to_everyone_fails_every_command(estate, places, place, member):
    estate.sandbox.iam.grant(places[place], READER, member)
    estate.run("plan", "--out", "plan.json")

    for command in (["apply", "plan.json"], ["plan"], ["sync"], ["scan", "acme"], ["inventory"]):
        outcome = estate.run(*command)
        assert (outcome.status, outcome.codes) == (1, ["tag-public"]), command
    assert [each["status"] for each in outcome.json["columns"]] == ["readable"]
    assert estate.bigquery.tags(PEOPLE) == {"email": places["tag"]}


@pytest.mark.parametrize(
    ("role", "condition", "codes"),
    [
        ("projects/acme/roles/custom", None, ["tag-public"]),
        (READER, "request.time < timestamp('2030-01-01T00:00:00Z')", ["tag-public"]),
        ("roles/datacatalog.viewer", None, []),
    ],
)
def test_any_grant_that_may_let_everyone_read_counts(estate, places, role, condition, codes):
    estate.sandbox.iam.grant(places["project"], role, "allAuthenticatedUsers", condition=condition)

    assert estate.run("sync").codes == codes


def test_a_grant_on_another_tag_or_to_a_group_is_no_finding(estate, places):
    estate.sandbox.iam.grant(estate.sandbox.policy_tags.create_tag("Members/Open"), READER, "allUsers")
    estate.sandbox.iam.grant(places["tag"], READER, ANALYSTS)

    outcome = estate.run("sync")

    assert outcome.codes == []
    assert "who can read a tag through a group, a folder or the organisation" in outcome.json["coverage"][1]


def test_it_can_be_waived_with_a_reason(estate, places):
    estate.sandbox.iam.grant(places["tag"], READER, "allUsers")
    [finding] = estate.run("sync").json["findings"]

    estate.configure(rule(PEOPLE, policy_tag=places["tag"]), **pasted(finding))

    assert (estate.run("sync").status, estate.run("inventory").json["columns"][0]["status"]) == (0, "exempt")


@pytest.mark.parametrize("command", [["sync"], ["plan"], ["scan", "acme"], ["inventory"], ["explain", "people.email"]])
def test_an_account_that_may_not_see_the_policies_keeps_working_and_is_told_once(estate, places, command):
    estate.configure(rule(PEOPLE, policy_tag=places["tag"]), rule(PEOPLE, "code", hidden=True))
    estate.run("sync")
    for each in POLICIES:
        estate.faults.deny(f"{each}.getIamPolicy")

    outcome = estate.run(*command)

    assert (outcome.status, outcome.codes) == (0, ["readers-unchecked"])


def test_a_policy_that_can_be_seen_still_counts_when_another_cannot(estate, places):
    estate.sandbox.iam.grant(places["tag"], READER, "allUsers")
    estate.faults.deny("resourcemanager.projects.getIamPolicy")

    assert estate.run("sync").codes == ["tag-public", "readers-unchecked"]


def test_a_service_that_fails_is_not_taken_for_a_refusal(estate, places):
    estate.configure(rule(PEOPLE, policy_tag=places["tag"]), bigquery={"retry_seconds": 0})
    estate.faults.fail(500, "policyTags.getIamPolicy", times=None)

    assert estate.run("sync").status == 3


def test_explain_and_the_inventory_show_the_readers(taxonomy, run):
    masked = {"parent": "All", "mask": {"rule": "always_null", "readers": [ANALYSTS]}}
    taxonomy.declare(tags={"All": {"readers": [PIPELINE, ANALYSTS]}, "Hidden": masked})
    taxonomy.run("sync")
    taxonomy.iam.grant("projects/acme", READER, "user:auditor@example.org")
    taxonomy.iam.grant("projects/acme", MASKED_READER, "domain:example.org")
    readers = [
        {"member": ANALYSTS, "access": "masked", "through": 'the tag "Hidden"'},
        {"member": PIPELINE, "access": "raw", "through": 'the tag "All"'},
        {"member": "user:auditor@example.org", "access": "raw", "through": "the project"},
        {"member": "domain:example.org", "access": "masked", "through": "the project"},
    ]

    assert taxonomy.run("explain", "people.email").json["readers"] == {"Members/Hidden": readers}
    assert taxonomy.run("inventory").json["columns"][0]["readers"] == readers
    assert "Not seen: the members of groups" in run("explain", "people.email").stdout
    for form in ("text", "html", "markdown", "csv"):
        assert "auditor" in run("inventory", "--format", form).stdout


@pytest.mark.parametrize(
    ("fault", "codes"),
    [
        ("none", []),
        ("unenforced", ["tag-unenforced"]),
        ("public", ["tag-public"]),
        ("out of sight", ["tag-unverified"]),
    ],
)
def test_a_tag_that_was_set_by_hand_is_judged_as_the_inventory_judges_it(estate, fault, codes):
    tag = estate.sandbox.policy_tags.create_tag("Theirs/Secret", enforced=fault != "unenforced")
    estate.people(tags={"email": tag})
    estate.configure({"match": PEOPLE, "description": "People."})
    if fault == "public":
        estate.sandbox.iam.grant(tag, READER, "allUsers")
    if fault == "out of sight":
        estate.faults.deny("datacatalog.taxonomies.get")

    for command in ("sync", "plan"):
        outcome = estate.run(command)
        errors = [each["code"] for each in outcome.json["findings"] if each["severity"] == "error"]
        assert (outcome.status, errors) == (len(codes), codes)
    estate.run("plan", "--out", "plan.json")
    assert estate.run("apply", "plan.json").status == len(codes)
    summary = estate.run("inventory").json["summary"]
    assert summary["readable_columns"] + summary["unknown_columns"] == len(codes)

    estate.configure(rule(PEOPLE, not_pii="The tag only classifies it."))
    assert estate.run("sync").status == 0


def test_one_waiver_settles_a_dataset_whose_tags_another_team_answers_for(estate):
    names = [PEOPLE, "acme.crm.leads"]
    for name in names:
        estate.bigquery.create_table(name, COLUMNS, tags={"email": estate.other_tag, "town": estate.other_tag})
    rules = [{"match": name} for name in names]
    estate.configure(*rules)
    estate.faults.deny("datacatalog.taxonomies.get")
    [finding] = estate.run("sync").findings("tag-unverified")

    estate.configure(*rules, findings={"waive": [{"code": "tag-unverified", "table": names[1], "reason": "Theirs."}]})
    assert estate.run("sync").status == 1
    estate.configure(*rules, **pasted(finding))
    assert [estate.run(command).status for command in ("sync", "inventory")] == [0, 0]


def test_an_outage_while_a_tag_that_was_set_by_hand_is_looked_up_leaves_the_run_incomplete(estate):
    estate.people(tags={"email": estate.other_tag})
    estate.configure({"match": PEOPLE}, bigquery=QUICK | {"retry_seconds": 0.1})
    estate.faults.fail(500, "policyTags.get", times=None)
    assert estate.run("sync").status == 3


def test_hidden_values_in_the_files_of_an_iceberg_table_fail_the_run_until_a_person_answers_for_the_bucket(estate):
    copy, clean = "acme.lake.copy", "acme.lake.clean"
    storage = {"connectionId": "acme.europe-west2.lake", "storageUri": "gs://acme-lake/t", "tableFormat": "ICEBERG"}
    estate.people()
    estate.bigquery.create_table(copy, {"address": "STRING"}, biglakeConfiguration=storage)
    estate.bigquery.create_table(clean, {"town": "STRING"}, biglakeConfiguration=storage)
    estate.pipeline({copy: f"SELECT email AS address FROM {PEOPLE}", clean: f"SELECT town FROM {PEOPLE}"})
    estate.configure(rule(PEOPLE, hidden=True))
    estate.run("plan", "--out", "plan.json")
    for command in (["apply", "plan.json"], ["sync"], ["inventory"]):
        outcome = estate.run(*command)
        [finding] = outcome.findings("hidden-in-bucket")
        assert (outcome.status, finding["table"], finding["column"]) == (1, copy, "address")
    assert estate.bigquery.tags(copy) == {"address": estate.tag}

    estate.configure(rule(PEOPLE, hidden=True), **pasted(finding))
    assert estate.run("sync").status == 0


@pytest.mark.parametrize("is_hidden", [True, False])
def test_a_run_says_that_it_has_not_covered_the_files_of_a_biglake_table_with_hidden_columns(estate, is_hidden):
    estate.people(externalDataConfiguration={"sourceUris": ["gs://acme/*"], "connectionId": "acme.europe-west2.lake"})
    estate.make("acme.crm.leads")
    estate.configure(rule(PEOPLE, hidden=is_hidden), rule("acme.crm.leads", hidden=True))

    for command in (["plan", "--out", "plan.json"], ["apply", "plan.json"], ["sync"]):
        outcome = estate.run(*command)
        assert outcome.codes == []
        assert (f"the files of 1 BigLake table ({PEOPLE})" in outcome.json["coverage"][1]) is is_hidden, command
    assert outcome.status == 0


def add_mask(estate, tag, rule):
    policy = {
        "data_policy_id": rule.lower(),
        "data_policy_type": "DATA_MASKING_POLICY",
        "policy_tag": tag,
        "data_masking_policy": {"predefined_expression": rule},
    }
    return estate.sandbox.data_policies.create(LOCATION, policy)["name"]


@pytest.mark.parametrize("member", ["allUsers", "allAuthenticatedUsers"])
@pytest.mark.parametrize(("place", "on_project"), [("tag", False), ("parent", False), ("tag", True)])
def test_a_mask_that_shows_everyone_part_of_the_value_fails_every_command(estate, places, place, on_project, member):
    add_mask(estate, places[place], "ALWAYS_NULL")
    mask = add_mask(estate, places[place], "EMAIL_MASK")
    estate.sandbox.iam.grant(places["project"] if on_project else mask, MASKED_READER, member)
    estate.run("plan", "--out", "plan.json")

    for command in (["apply", "plan.json"], ["plan"], ["sync"], ["scan", "acme"], ["inventory"]):
        outcome = estate.run(*command)
        assert (outcome.status, outcome.codes) == (1, ["tag-public"]), command
    assert [each["status"] for each in outcome.json["columns"]] == ["readable"]
    [finding] = outcome.json["findings"]
    assert "email_mask" in finding["message"]

    estate.configure(rule(PEOPLE, policy_tag=places["tag"]), **pasted(finding))
    assert estate.run("sync").status == 0


@pytest.mark.parametrize("mask_rule", list(MaskRule))
def test_only_a_mask_that_gives_nothing_away_may_be_open_to_everyone(estate, places, mask_rule):
    estate.sandbox.iam.grant(add_mask(estate, places["tag"], mask_rule.upper()), MASKED_READER, "allUsers")

    assert estate.run("sync").codes == ([] if mask_rule in ("always_null", "default_masking_value") else ["tag-public"])


def test_masks_that_cannot_be_listed_are_said_to_be_unchecked(estate, places):
    estate.faults.deny("bigquery.dataPolicies.list")

    outcome = estate.run("sync")

    assert (outcome.status, outcome.codes) == (0, ["readers-unchecked"])
