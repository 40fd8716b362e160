import pytest

from support.scanning import PEOPLE, places

AWKWARD = ["email: #1", "null", "prénom", "e-mail 'x'"]


@pytest.mark.parametrize("config", [None, "policy_tags: {hidden: Personal data/Hidden}"])
def test_the_rules_applied_by_sync_make_the_scan_clean(sandbox, make, run, scan, write, tag, config):
    far_tag = sandbox.policy_tags.create_tag("Personal data/Hidden", location="us")
    make("acme.crm.users", PEOPLE | {"homes": "ARRAY<STRUCT<postcode STRING>>", "null": "STRING"}, tags={"null": tag})
    make("acme.crm.users_copy", dict.fromkeys(AWKWARD, "STRING"))
    make("acme.far.users", PEOPLE, location="US")
    make("other.crm.forms", {"c7": "STRING"})
    sandbox.policy_tags.create_tag("Personal data/Hidden", project="other")
    make("acme.crm.contacts", {"nino": "STRING"}, view={"query": "SELECT c7 AS nino FROM other.crm.forms"})
    for day in (1, 2):
        make(f"acme.web.visits_2026010{day}", PEOPLE | {f"phone_{day}": "STRING"})
    if config:
        write("governance.yaml", config)
    suggested = run("scan", "acme", "--suggest")
    assert suggested.status == 1
    assert "unprotected columns" in suggested.stderr
    write("governance.yaml", suggested.stdout)
    synced = run("sync")
    assert synced.status == 0, synced.stdout
    outcome = scan()
    assert (outcome.status, outcome.codes) == (0, [])
    assert sandbox.bigquery.tags("acme.far.users") == {"email": far_tag}


def test_without_a_config_the_tag_in_use_is_suggested(sandbox, make, scan):
    tag = sandbox.policy_tags.create_tag("Privacy/Restricted")
    make("acme.crm.users", {"email": "STRING", "dob": "DATE"}, tags={"email": tag})
    outcome = scan("acme", "--suggest")
    assert places(outcome) == ["acme.crm.users.dob"]
    assert f'dob: {{policy_tag: "{tag}"}}' in outcome.json["text"]


def test_what_no_rule_can_protect_is_named(make, run, scan, write):
    make("acme.lake.users", PEOPLE, externalDataConfiguration={"sourceFormat": "CSV", "sourceUris": ["gs://b/*"]})
    text = run("scan", "acme", "--suggest").stdout
    assert "# acme.lake.users.email: this external table cannot hold a tag." in text
    write("governance.yaml", text)
    outcome = scan()
    assert (outcome.status, places(outcome)) == (1, ["acme.lake.users.email"])


def test_the_doubtful_are_set_apart_from_the_sure(make, run):
    make("acme.crm.users", {"city": "STRING", "nino": "STRING"})
    sure, doubtful = run("scan", "acme", "--suggest").stdout.split("# Doubtful")
    assert ("nino:" in sure, "city:" in sure) == (True, False)
    assert ("nino:" in doubtful, "city:" in doubtful) == (False, True)
