"""Who can read a hidden column that a data policy protects, with no policy tag."""

import pytest

from support.estate import PEOPLE, QUICK, pasted, rule

EVERYONE = "principalSet://goog/public:all"
ANALYSTS = "principalSet://goog/group/analysts@example.org"
HIDE = rule(PEOPLE, hidden=True)


def email_under(*policies):
    return [{"name": "email", "type": "STRING", "dataPolicies": [{"name": name} for name in policies]}]


def listings(estate):
    return sum(call.method == "dataPolicies.list" for call in estate.calls)


@pytest.fixture
def policies(estate):
    estate.configure(HIDE)
    return estate.sandbox.data_policies


@pytest.mark.parametrize("how", ["by number", "by id", "of another project", "on its governance tag"])
def test_raw_access_for_everyone_fails_every_command_until_it_is_waived(estate, policies, how):
    if how == "on its governance tag":
        policies.on_governance_tag("acme/pii", "high", grantees=[ANALYSTS])
        name = policies.on_governance_tag("acme/pii", "high", grantees=[EVERYONE])
        marks = {"dataGovernanceTags": {"acme/pii": "high"}}
        estate.people([{"name": "email", "type": "STRING", "dataGovernanceTagsInfo": marks}])
    else:
        name = policies.for_columns(ANALYSTS, EVERYONE, project="central" if how == "of another project" else "acme")
        written = f"projects/acme/{name.split('/', 2)[2]}" if how == "by id" else name
        estate.people(email_under(policies.for_columns(ANALYSTS, rule="ALWAYS_NULL"), written))
    estate.run("plan", "--out", "plan.json")

    for command in (["apply", "plan.json"], ["plan"], ["sync"], ["inventory"]):
        outcome = estate.run(*command)
        assert (outcome.status, outcome.codes) == (1, ["tag-public"]), command
    assert [each["status"] for each in outcome.json["columns"]] == ["readable"]
    [finding] = outcome.json["findings"]
    assert f'the data policy "{name.rpartition("/")[2]}"' in finding["message"]

    estate.configure(HIDE, **pasted(finding))
    assert (estate.run("sync").status, estate.run("inventory").json["columns"][0]["status"]) == (0, "exempt")


@pytest.mark.parametrize(
    ("grantee", "mask", "codes"),
    [
        (ANALYSTS, None, []),
        (ANALYSTS, "EMAIL_MASK", []),
        (EVERYONE, "ALWAYS_NULL", []),
        (EVERYONE, "DEFAULT_MASKING_VALUE", []),
        (EVERYONE, "EMAIL_MASK", ["tag-public"]),
        (EVERYONE, "SHA256", ["tag-public"]),
    ],
)
def test_only_its_own_policy_counts_and_only_if_everyone_learns_something(estate, policies, grantee, mask, codes):
    policies.for_columns(EVERYONE)
    estate.people(email_under(policies.for_columns(grantee, rule=mask)))

    assert (estate.run("sync").codes, listings(estate)) == (codes, 1)


def test_the_policy_of_a_hidden_column_s_origin_is_judged_too(estate, policies):
    copy = "acme.marts.contacts"
    estate.people(email_under(policies.for_columns(EVERYONE)))
    estate.make(copy)
    estate.pipeline({copy: f"SELECT email FROM {PEOPLE}"})
    estate.configure(rule(copy, hidden=True))

    assert [(each["code"], each["table"]) for each in estate.run("sync").json["findings"]] == [("tag-public", PEOPLE)]


def test_so_is_that_of_an_undeclared_input_which_a_glob_hides(estate, policies):
    estate.people(email_under(policies.for_columns(EVERYONE)))
    estate.make("acme.marts.contacts")
    estate.pipeline({"acme.marts.contacts": f"SELECT 1 AS id FROM {PEOPLE}"})
    estate.configure(rule("peo*", hidden=True))

    assert [each["table"] for each in estate.run("sync").findings("tag-public")] == [PEOPLE]


def test_the_policy_of_a_column_that_is_not_hidden_is_not_looked_up(estate, policies):
    estate.people(email_under(policies.for_columns(EVERYONE)))
    estate.configure({"match": PEOPLE, "description": "People."})

    assert (estate.run("sync").codes, listings(estate)) == ([], 0)


def test_an_account_that_may_not_list_them_keeps_working_and_is_told_once(estate, policies):
    estate.people(email_under(policies.for_columns(EVERYONE), policies.for_columns(project="central")))
    estate.faults.deny("bigquery.dataPolicies.list")

    outcome = estate.run("sync")

    assert (outcome.status, outcome.codes) == (0, ["readers-unchecked"])


def test_a_service_that_fails_is_not_taken_for_a_refusal(estate, policies):
    estate.people(email_under(policies.for_columns(EVERYONE)))
    estate.configure(HIDE, bigquery=QUICK | {"retry_seconds": 0})
    estate.faults.fail(500, "dataPolicies.list", times=None)

    assert estate.run("sync").status == 3
