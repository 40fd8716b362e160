"""Taxonomies that are not as the config expects, and runs that only partly succeed."""

from governance.access import READER
from support.estate import PEOPLE, QUICK, rule

NO_RETRIES = {**QUICK, "retry_seconds": 0}


def test_a_public_tag_is_not_passed_when_its_taxonomy_cannot_be_listed(estate):
    estate.people()
    estate.configure(rule(PEOPLE, hidden=True), bigquery=NO_RETRIES)
    estate.sandbox.iam.grant(estate.tag, READER, "allUsers")
    estate.faults.fail(500, "policyTags.list", times=None)

    assert estate.run("sync").status == 3
