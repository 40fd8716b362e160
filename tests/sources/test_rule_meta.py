"""A rule's meta hides nothing."""

import pytest

from support.estate import PEOPLE, rule
from support.pipelines import CONVENTIONS


@pytest.mark.parametrize(
    ("rules", "is_error"),
    [
        ([rule(PEOPLE, meta={"hidden": True})], True),
        ([rule("acme.crm.*", meta={"policy_tags": ["A/B"]})], True),
        ([rule(PEOPLE, meta={"pii": True})], True),
        ([{"match": PEOPLE, "meta": {"hidden": True}}], True),
        ([{"match": PEOPLE, "meta": {"hidden": True, "not_pii": "It is for the BI tool."}}], False),
        ([rule(PEOPLE, meta={"hidden": True}, not_pii="It is for the BI tool.")], False),
        ([rule(PEOPLE, meta={"hidden": False, "team": "crm"})], False),
        ([rule(PEOPLE, meta={"hidden": True}, hidden=True)], False),
        ([rule(PEOPLE, meta={"pii": True}), rule("people", hidden=True)], False),
    ],
)
def test_meta_that_asks_for_hiding_in_vain_is_an_error(estate, rules, is_error):
    estate.people()
    estate.configure(*rules, **CONVENTIONS)
    outcome = estate.run("sync")
    assert (outcome.status, outcome.errors) == ((1, {"hidden-unclear"}) if is_error else (0, set()))
