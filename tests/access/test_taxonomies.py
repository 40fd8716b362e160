"""From nothing to protected, and what a run may and may not change on the way."""

import json
from pathlib import Path

import pytest

from governance.access import READER
from governance.bigquery.service import Service
from support.estate import PEOPLE, pasted, rule
from support.taxonomies import ANALYSTS, PIPELINE

OUTSIDER = "user:outsider@example.org"
MASKED = {
    "Hidden": {"readers": [PIPELINE], "mask": {"rule": "sha256", "readers": [ANALYSTS]}},
    "Health": {"parent": "Hidden"},
}
STEPS = [
    "taxonomies.create",
    "policyTags.create",
    "policyTags.create",
    "policyTags.setIamPolicy",
    "dataPolicies.create",
    "dataPolicies.setIamPolicy",
    "taxonomies.patch",
    "tables.patch",
]


def assert_whole(taxonomy):
    [live] = taxonomy.live()
    assert live["activated_policy_types"]
    assert [(each["display_name"], bool(each.get("parent_policy_tag"))) for each in taxonomy.tags()] == [
        ("Hidden", False),
        ("Health", True),
    ]
    assert (taxonomy.readers(), taxonomy.masks()) == ({PIPELINE}, {"sha256": {ANALYSTS}})
    assert taxonomy.estate.bigquery.tags(PEOPLE) == {"email": taxonomy.tag()}


@pytest.mark.parametrize("by_number", [False, True])
def test_one_sync_protects_with_readers_first_and_a_second_writes_nothing(taxonomy, by_number):
    taxonomy.sandbox.policy_tags.project_numbers = by_number
    taxonomy.declare(tags=MASKED)

    assert (taxonomy.run("sync").codes, taxonomy.written) == ([], STEPS)
    if not by_number:
        assert_whole(taxonomy)
    assert (taxonomy.run("sync").codes, taxonomy.written) == ([], [])
    assert taxonomy.run("plan").status == 0


def test_a_plan_writes_nothing_and_shows_the_grant_first(taxonomy, run):
    outcome = taxonomy.run("plan")

    assert (outcome.status, outcome.codes, taxonomy.written) == (1, [], [])
    assert [each["part"] for each in outcome.json["access_changes"]] == ["taxonomy", "tag", "reader", "enforcement"]
    lines = run("plan").stdout.splitlines()
    assert lines[:3] == ["Access to change", "  Members/Hidden (acme, europe-west2)", f"    + {PIPELINE} can read"]
    assert "    + email  Members/Hidden" in lines


@pytest.mark.parametrize("form", ["markdown", "html", "csv"])
def test_each_format_shows_a_grant_before_the_tags(taxonomy, run, form):
    text = run("plan", "--format", form).stdout.replace("<wbr>", "")

    assert 0 < text.index("pipeline") < text.rindex("email")
    assert text.index("can read") < text.rindex("people")


def test_a_saved_plan_makes_the_same_changes(taxonomy):
    taxonomy.declare(tags=MASKED)
    taxonomy.run("plan", "--out", "plan.json")
    Path("governance.yaml").unlink()

    assert (taxonomy.run("apply", "plan.json").codes, taxonomy.written) == ([], STEPS)
    assert_whole(taxonomy)
    assert (taxonomy.run("apply", "plan.json").codes, taxonomy.written) == ([], [])


def test_a_saved_plan_cannot_be_edited_to_open_a_tag(taxonomy):
    taxonomy.run("plan", "--out", "plan.json")
    Path("plan.json").write_text(Path("plan.json").read_text().replace(PIPELINE, "allUsers"))

    assert (taxonomy.run("apply", "plan.json").status, taxonomy.written) == (2, [])


def test_each_location_has_its_own_taxonomy_in_the_declared_project(taxonomy):
    taxonomy.estate.bigquery.create_table("other.us.people", {"email": "STRING"}, location="US")
    taxonomy.declare(rule("other.us.people", hidden=True), taxonomy={"locations": ["europe-west2", "US"]})

    assert taxonomy.run("sync").codes == []
    in_us = taxonomy.tag(location="projects/acme/locations/us")
    assert taxonomy.estate.bigquery.tags("other.us.people") == {"email": in_us}


@pytest.mark.parametrize("command", [["plan"], ["sync"], ["apply", "plan.json"]])
def test_a_location_that_the_taxonomy_lacks_is_one_finding(taxonomy, command):
    others = [rule(name, policy_tag="Members/Health") for name in taxonomy.estate.many(2)]
    taxonomy.declare(*others, tags=MASKED, taxonomy={"locations": "US"})
    [planned] = taxonomy.run("plan", "--out", "plan.json").json["findings"]

    outcome = taxonomy.run(*command)

    [finding] = outcome.json["findings"]
    assert (outcome.status, finding["code"], outcome.json["summary"]["exposed_columns"]) == (1, "tag-wrong-location", 3)
    assert finding["remedy"] == 'Add europe-west2 to the locations of "Members" under `taxonomies`.'
    assert finding["columns"] == [f"{PEOPLE}{suffix}.email" for suffix in ("", "_000", "_001")]
    assert '"locations"' in Path("governance.yaml").read_text().splitlines()[planned["line"] - 1]


def test_a_sync_that_makes_a_taxonomy_resolves_the_project_once(taxonomy, caplog):
    with caplog.at_level("DEBUG", "governance.resolve.run"):
        taxonomy.run("sync")

    assert [each.split()[0] for each in caplog.messages].count("Resolved") == 1
    assert taxonomy.estate.bigquery.tags(PEOPLE) == {"email": taxonomy.tag()}


def test_a_taxonomy_that_exists_is_used_and_only_added_to(taxonomy):
    hidden = taxonomy.sandbox.policy_tags.create_tag("Members/hidden", enforced=False)
    theirs = taxonomy.sandbox.policy_tags.create_tag("Members/Theirs")
    taxonomy.iam.grant(hidden, "roles/datacatalog.categoryAdmin", OUTSIDER)
    taxonomy.iam.grant(hidden, READER, OUTSIDER, condition="request.time < timestamp('2030-01-01T00:00:00Z')")

    assert (taxonomy.run("sync").codes, taxonomy.written) == ([], STEPS[3:4] + STEPS[-2:])
    assert [each["name"] for each in taxonomy.tags()] == [hidden, theirs]
    bindings = taxonomy.iam.get_policy(hidden, 3)["bindings"]
    assert sorted((each["role"], *each["members"], "condition" in each) for each in bindings) == [
        ("roles/datacatalog.categoryAdmin", OUTSIDER, False),
        (READER, PIPELINE, False),
        (READER, OUTSIDER, True),
    ]


def test_what_leaves_the_config_stays_and_a_reader_goes_only_with_the_flag(taxonomy):
    taxonomy.declare(tags=MASKED)
    taxonomy.run("sync")
    taxonomy.iam.grant(taxonomy.tag(), READER, OUTSIDER)
    taxonomy.declare(tags={"Hidden": {"readers": [PIPELINE], "mask": {"rule": "always_null"}}})

    outcome = taxonomy.run("sync")
    assert (outcome.status, outcome.codes) == (0, ["reader-unlisted"] * 2)
    assert (taxonomy.readers(), len(taxonomy.tags())) == ({PIPELINE, OUTSIDER}, 2)

    taxonomy.run("plan", "--remove-readers", "--out", "plan.json")
    assert (taxonomy.run("apply", "plan.json").codes, taxonomy.written) == (["reader-unlisted"] * 2, [])
    assert taxonomy.run("sync", "--remove-readers").codes == []
    assert (taxonomy.readers(), taxonomy.masks()) == ({PIPELINE}, {"sha256": set(), "null": set()})


def test_a_tag_under_another_parent_is_not_moved(taxonomy):
    taxonomy.declare(tags={"Hidden": {}, "Health": None})
    taxonomy.run("sync")
    taxonomy.declare(tags={"Hidden": {}, "Health": {"parent": "hidden"}})

    assert (taxonomy.run("sync").codes, taxonomy.written) == (["tag-parent-differs"], [])


@pytest.mark.parametrize("step", range(len(STEPS)))
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_run_that_dies_at_any_step_is_finished_by_the_next(taxonomy, monkeypatch, step, when):
    taxonomy.declare(tags=MASKED)
    call = Service.call

    def dying(*args, **options):
        if when == "before" and len(taxonomy.written) == step:
            raise SystemExit(137)
        answer = call(*args, **options)
        if len(taxonomy.written) > step:
            raise SystemExit(137)
        return answer

    with monkeypatch.context() as patch:
        patch.setattr(Service, "call", dying)
        assert taxonomy.run("sync").status == 137
    is_enforced = any(each.get("activated_policy_types") for each in taxonomy.live()) or taxonomy.masks()
    assert not is_enforced or taxonomy.readers() == {PIPELINE}

    assert taxonomy.run("sync").codes == []
    assert_whole(taxonomy)


@pytest.mark.parametrize("method", sorted(set(STEPS)))
def test_a_reply_that_is_lost_makes_no_duplicate(taxonomy, method):
    taxonomy.declare(tags=MASKED)
    taxonomy.estate.faults.fail("lost", method)

    outcome = taxonomy.run("sync")

    assert (outcome.codes, len(outcome.json["access_changes"])) == ([], 7)
    assert_whole(taxonomy)


def test_a_rival_that_makes_the_same_tag_and_edits_its_policy_loses_nothing(taxonomy):
    faults, rivals = taxonomy.estate.faults, iter(range(3))
    faults.before(lambda _: taxonomy.sandbox.policy_tags.create_tag("Members/Hidden"), "taxonomies.create")
    faults.before(
        lambda _: taxonomy.iam.grant(taxonomy.tag(), READER, f"user:rival{next(rivals)}@example.org"),
        "policyTags.setIamPolicy",
        times=3,
    )

    assert taxonomy.run("sync").status == 0
    assert len(taxonomy.tags()) == 1
    assert taxonomy.readers() == {PIPELINE, *(f"user:rival{number}@example.org" for number in range(3))}


def test_a_grant_that_a_rival_made_first_is_not_ours_to_undo(taxonomy):
    taxonomy.run("sync")
    taxonomy.declare(rule(PEOPLE, description="Text."), tags={"Hidden": {"readers": [PIPELINE, ANALYSTS]}})
    taxonomy.estate.faults.before(lambda _: taxonomy.iam.grant(taxonomy.tag(), READER, ANALYSTS), "*.setIamPolicy")
    journal = taxonomy.run("sync").json["journal"]

    assert taxonomy.run("rollback", journal).status == 0
    assert taxonomy.readers() == {PIPELINE, ANALYSTS}


@pytest.mark.parametrize("saved", [False, True])
def test_without_its_readers_a_tag_is_neither_enforced_nor_set(taxonomy, saved):
    taxonomy.declare(rule(PEOPLE, "town", policy_tag=taxonomy.estate.other_tag), tags=MASKED)
    taxonomy.run("plan", "--out", "plan.json")
    taxonomy.estate.faults.deny("datacatalog.categories.setIamPolicy")

    outcome = taxonomy.run("apply", "plan.json") if saved else taxonomy.run("sync")

    assert (outcome.status, sorted(outcome.codes)) == (3, ["hidden-column-exposed", "permission-denied"])
    assert "roles/datacatalog.categoryAdmin" in outcome.findings("permission-denied")[0]["remedy"]
    assert not (taxonomy.live()[0].get("activated_policy_types") or taxonomy.masks())
    assert list(taxonomy.estate.bigquery.tags(PEOPLE)) == ["town"]


def test_a_grant_that_fails_does_not_hold_back_a_tag_that_is_in_use(taxonomy):
    taxonomy.run("sync")
    taxonomy.declare(rule(PEOPLE, "town", hidden=True), tags={"Hidden": {"readers": [PIPELINE, ANALYSTS]}})
    taxonomy.estate.faults.deny("datacatalog.categories.setIamPolicy")

    assert taxonomy.run("sync").codes == ["permission-denied"]
    assert list(taxonomy.estate.bigquery.tags(PEOPLE)) == ["email", "town"]


def test_declared_readers_that_cannot_be_checked_fail_the_run(taxonomy):
    taxonomy.run("sync")
    taxonomy.estate.faults.deny("datacatalog.categories.getIamPolicy")

    assert taxonomy.run("sync").status == 3


def test_a_broken_input_stops_the_run_before_the_taxonomy_is_made(taxonomy):
    assert (taxonomy.run("sync", "--select", "nothing").status, taxonomy.written) == (2, [])


def test_a_rollback_takes_back_a_grant_and_restores_a_reader(taxonomy):
    taxonomy.run("sync")
    taxonomy.iam.grant(taxonomy.tag(), READER, OUTSIDER, "allUsers")
    taxonomy.declare(tags={"Hidden": {"readers": [PIPELINE, ANALYSTS]}})
    journal = taxonomy.run("sync", "--remove-readers").json["journal"]

    assert (taxonomy.run("rollback", journal, "--dry-run").status, taxonomy.written) == (1, [])
    assert taxonomy.run("rollback", journal).codes == ["rollback-skipped"]
    assert taxonomy.readers() == {PIPELINE, OUTSIDER}
    assert taxonomy.run("rollback", journal, "--dry-run").status == 0


def test_a_rollback_of_the_first_sync_deletes_nothing_and_locks_nobody_out(taxonomy):
    journal = taxonomy.run("sync").json["journal"]

    taxonomy.run("rollback", journal)
    assert (taxonomy.readers(), list(taxonomy.estate.bigquery.tags(PEOPLE))) == ({PIPELINE}, ["email"])

    taxonomy.run("rollback", journal, "--allow-untag")
    assert (taxonomy.readers(), taxonomy.estate.bigquery.tags(PEOPLE)) == (set(), {})
    assert len(taxonomy.tags()) == 1 and taxonomy.live()[0]["activated_policy_types"]


def test_an_environment_of_another_project_changes_no_taxonomy(taxonomy):
    environments = {"prod": {"datasets": ["acme.*"]}, "ci": {"datasets": ["acme-ci.*"]}}
    taxonomy.declare(environments=environments)
    taxonomy.run("sync", "--env", "prod")
    taxonomy.declare(tags={"Hidden": {"readers": [PIPELINE, OUTSIDER]}}, environments=environments)
    taxonomy.run("plan", "--env", "prod", "--out", "plan.json")

    assert (taxonomy.run("sync", "--env", "ci").codes, taxonomy.written) == (["taxonomy-not-kept"], [])
    assert (taxonomy.run("apply", "plan.json", "--env", "ci").status, taxonomy.written) == (2, [])


def test_the_error_for_a_missing_tag_has_the_section_to_paste(estate):
    estate.people()
    estate.configure(rule(PEOPLE, policy_tag="Members/Hidden"))
    [finding] = estate.run("sync").findings("tag-not-found")

    estate.configure(rule(PEOPLE, policy_tag="Members/Hidden"), **pasted(finding))

    assert estate.run("sync").codes == []


def test_principals_may_be_typed_as_people_type_them(taxonomy, write):
    write(
        "governance.yaml",
        """\
        taxonomies:
          - name: Members
            project: ACME
            locations: Europe-West2
            tags:
              Hidden:
                readers:
                  - group: Analysts@Example.org
                  -
                  - serviceaccount:pipeline@acme.iam.gserviceaccount.com
                  - group:analysts@example.org
                mask: {rule: ALWAYS_NULL}
        tables: [{match: acme.crm.people, columns: {email: {policy_tag: members/hidden}}}]
        """,
    )

    assert (taxonomy.run("sync").codes, taxonomy.readers()) == ([], {PIPELINE, ANALYSTS})


def test_a_name_may_have_its_accents_as_separate_characters(taxonomy):
    name = "Donne\u0301es"
    taxonomy.declare(taxonomy={"name": name}, policy_tags={"hidden": f"{name}/Hidden"})

    assert taxonomy.run("sync").codes == []
    assert taxonomy.estate.bigquery.tags(PEOPLE).keys() == {"email"}


def test_a_project_id_with_a_full_stop_after_it_is_refused(taxonomy):
    taxonomy.declare(taxonomy={"project": "acme."})

    assert taxonomy.run("sync").status == 2


@pytest.mark.parametrize(
    ("tags", "problem"),
    [
        ({"Hidden": {"readers": ["allUsers"]}}, '"allUsers" is everyone'),
        ({"Hidden": {"mask": {"rule": "sha256", "readers": "allauthenticatedusers"}}}, "is everyone"),
        ({"Hidden": {"readers": ["principalSet://goog/public:all"]}}, "is everyone"),
        ({"Hidden": {"readers": ["analysts@example.org"]}}, "is not a principal"),
        ({"Hidden": {"mask": {"rule": "blur"}}}, "always_null"),
        ({"Hidden": {"parent": "Hiden"}}, "which is no tag here"),
        ({"Hidden": {"parent": "Health"}, "Health": {"parent": "Hidden"}}, "go round in a circle"),
        ({"Hidden": {}, "hidden": {}}, "Two tags are called"),
        ({"Hidden/Health": {}}, "A display name has only"),
        ({}, "at least 1 item"),
    ],
)
def test_a_bad_section_is_refused_with_its_line(taxonomy, tags, problem):
    taxonomy.declare(tags=tags)

    outcome = taxonomy.run("sync")

    [finding] = json.loads(outcome.stdout)["findings"]
    assert (outcome.status, taxonomy.written, finding["file"]) == (2, [], "governance.yaml")
    assert problem in finding["message"] and finding["line"] > 1


@pytest.mark.parametrize(
    ("rule_name", "columns"), [("sha256", ["id"]), ("date_year_mask", ["email", "id"]), ("always_null", [])]
)
def test_a_mask_that_a_type_cannot_take_is_a_finding(taxonomy, rule_name, columns):
    tags = {"Hidden": {"mask": {"rule": rule_name}}, "Health": {"parent": "Hidden"}}
    taxonomy.declare(rule(PEOPLE, "id", policy_tag="Members/Health"), tags=tags)

    for command in ("plan", "sync"):
        assert sorted(each["column"] for each in taxonomy.run(command).findings("mask-unfit")) == columns


@pytest.mark.parametrize(
    ("tags", "codes"),
    [
        ({"Hidden": {"mask": {"rule": "sha256", "readers": [PIPELINE]}}}, ["masked-pipeline"]),
        ({"Hidden": {"readers": [PIPELINE], "mask": {"rule": "sha256", "readers": [PIPELINE]}}}, []),
        (
            {
                "All": {"readers": [PIPELINE]},
                "Hidden": {"parent": "All", "mask": {"rule": "sha256", "readers": [PIPELINE]}},
            },
            ["masked-pipeline"],
        ),
        ({"All": {"mask": {"rule": "sha256", "readers": [ANALYSTS]}}, "Hidden": {"parent": "All"}}, []),
    ],
)
def test_a_service_account_with_only_masked_access_is_a_finding(taxonomy, tags, codes):
    taxonomy.declare(tags=tags)

    assert taxonomy.run("plan").codes == codes
    assert len(taxonomy.run("check").findings("masked-pipeline")) == len(codes)


def test_it_is_an_error_once_the_history_shows_that_the_account_builds_a_model(taxonomy):
    sql = f"SELECT email FROM {PEOPLE}"
    taxonomy.estate.pipeline({"acme.marts.mail": sql})
    taxonomy.estate.bigquery.create_dataset("acme.marts")
    taxonomy.sandbox.client(PIPELINE.partition(":")[2]).query_and_wait(f"CREATE TABLE marts.mail AS {sql}")
    taxonomy.declare(tags={"Hidden": {"mask": {"rule": "sha256", "readers": [PIPELINE]}}}, copies={"projects": "acme"})

    assert [each["severity"] for each in taxonomy.run("plan").findings("masked-pipeline")] == ["error"]
