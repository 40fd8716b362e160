"""A saved plan changes a reader once, and never again after someone has changed it back."""

import pytest

from governance.access import READER
from governance.bigquery.service import Service
from support.estate import PEOPLE
from support.taxonomies import ANALYSTS, PIPELINE

GUEST, RIVAL = "user:guest@example.org", "user:rival@example.org"


def save(taxonomy, *readers, flags=()):
    taxonomy.declare(tags={"Hidden": {"readers": [PIPELINE, *readers]}})
    taxonomy.run("plan", "--out", "plan.json", *flags)


def apply_elsewhere(taxonomy, *flags):
    """On a machine that has no earlier journal."""
    return taxonomy.run("apply", "plan.json", "--journal-dir", "elsewhere", *flags)


@pytest.mark.parametrize("is_new_tag", [False, True])
@pytest.mark.parametrize("readers", [[GUEST], [GUEST, ANALYSTS]])
def test_a_grant_that_was_taken_away_is_not_made_again(taxonomy, is_new_tag, readers):
    if not is_new_tag:
        taxonomy.run("sync")
    save(taxonomy, *readers)
    assert taxonomy.run("apply", "plan.json").codes == []
    taxonomy.revoke(GUEST)

    outcome = apply_elsewhere(taxonomy)

    assert (outcome.status, outcome.codes, taxonomy.written) == (1, ["plan-stale"], [])
    assert "Left to do: 1 change to access" in outcome.json["headline"]
    assert (taxonomy.can_query(GUEST), taxonomy.can_query()) == (False, True)


def test_nor_is_the_only_grant_of_a_new_tag(taxonomy):
    save(taxonomy)
    taxonomy.run("apply", "plan.json")
    taxonomy.revoke(PIPELINE)

    assert (apply_elsewhere(taxonomy).codes, taxonomy.readers()) == (["plan-stale"], set())


def test_nor_is_a_mask_s_reader(taxonomy):
    taxonomy.declare(tags={"Hidden": {"readers": [PIPELINE], "mask": {"rule": "sha256", "readers": [GUEST]}}})
    taxonomy.run("plan", "--out", "plan.json")
    taxonomy.run("apply", "plan.json")
    taxonomy.declare()
    taxonomy.run("sync", "--remove-readers")

    assert (apply_elsewhere(taxonomy).codes, taxonomy.can_query(GUEST)) == (["plan-stale"], False)


def test_the_journals_tell_when_the_policy_has_other_edits_too(taxonomy):
    taxonomy.run("sync")
    save(taxonomy, GUEST)
    taxonomy.run("apply", "plan.json")
    taxonomy.revoke(GUEST)
    taxonomy.iam.grant(taxonomy.tag(), READER, RIVAL)

    assert (taxonomy.run("apply", "plan.json").codes, taxonomy.readers()) == (["plan-stale"], {PIPELINE, RIVAL})


def test_a_reader_that_was_given_back_is_not_removed_again(taxonomy):
    taxonomy.run("sync")
    taxonomy.iam.grant(taxonomy.tag(), READER, GUEST)
    save(taxonomy, flags=["--remove-readers"])
    taxonomy.run("apply", "plan.json", "--remove-readers")
    taxonomy.iam.grant(taxonomy.tag(), READER, GUEST)

    assert (apply_elsewhere(taxonomy, "--remove-readers").codes, taxonomy.can_query(GUEST)) == (["plan-stale"], True)


def test_a_stale_grant_does_not_cost_a_rebuilt_table_its_tag(taxonomy):
    save(taxonomy, GUEST)
    taxonomy.run("apply", "plan.json")
    taxonomy.revoke(GUEST)
    taxonomy.estate.bigquery.rebuild(PEOPLE)

    assert (taxonomy.run("apply", "plan.json").codes, taxonomy.tagged) == (["plan-stale"], ["email"])
    assert (taxonomy.can_query(GUEST), taxonomy.can_query()) == (False, True)


@pytest.mark.parametrize("role", [READER, "roles/datacatalog.categoryAdmin"])
def test_a_new_plan_makes_it_again_beside_a_rival_s_edit(taxonomy, role):
    save(taxonomy, GUEST)
    taxonomy.run("apply", "plan.json")
    taxonomy.revoke(GUEST)
    save(taxonomy, GUEST)
    taxonomy.iam.grant(taxonomy.tag(), role, RIVAL)

    assert (taxonomy.run("apply", "plan.json").codes, taxonomy.can_query(GUEST)) == ([], True)
    assert RIVAL in taxonomy.iam.bindings(taxonomy.tag())[role]


@pytest.mark.parametrize("has_rival", [False, True])
@pytest.mark.parametrize("step", range(2, 6))
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_plan_whose_apply_was_killed_can_be_applied_again(taxonomy, monkeypatch, step, when, has_rival):
    taxonomy.declare(tags={"Hidden": {"readers": [PIPELINE], "mask": {"rule": "sha256", "readers": [GUEST]}}})
    taxonomy.run("plan", "--out", "plan.json")
    call = Service.call

    def dying(service, method, *args, **options):
        is_due = len(taxonomy.written) == step and (when == "after" or method.endswith(("setIamPolicy", "create")))
        if is_due or len(taxonomy.written) > step:
            raise SystemExit(137)
        return call(service, method, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Service, "call", dying)
        assert taxonomy.run("apply", "plan.json").status == 137
    if has_rival:
        taxonomy.iam.grant(taxonomy.tag(), READER, RIVAL)

    assert (taxonomy.run("apply", "plan.json").codes, taxonomy.tagged) == ([], ["email"])
    assert (taxonomy.readers() - {RIVAL}, taxonomy.masks()) == ({PIPELINE}, {"sha256": {GUEST}})
