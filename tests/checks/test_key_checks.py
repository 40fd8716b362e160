from dataclasses import replace

import pytest

from governance.checks.keys import check_keys
from governance.model import Definition, ForeignKey, Kind, Location, Provenance, ResolvedTable, TableRef

BUILT, BY_RULE = Definition(Provenance.BUILT), Definition(Provenance.RULE)
MEMBERS = ResolvedTable(TableRef("acme", "marts", "members"), primary_key=("ID",), definition=BUILT)
AT = Location("loans.yml", 7)


def findings(parent="acme.marts.members", references=("id",), members=MEMBERS, **of_loans):
    key = ForeignKey(("member",), TableRef.parse(parent), references, declared_at=AT)
    loans = ResolvedTable(TableRef("acme", "marts", "loans"), foreign_keys=(key,), **{"definition": BUILT} | of_loans)
    return list(check_keys({table.ref: table for table in (members, loans)}))


def test_a_key_to_a_primary_key_is_fine_in_any_letter_case():
    assert findings() == []


def test_a_misspelt_parent_is_an_error_with_a_suggestion():
    (finding,) = findings("acme.marts.membres")
    assert (finding.code.name, finding.severity, finding.at) == ("key-to-nowhere", "error", AT)
    assert finding.remedy == 'Did you mean "members"?'


@pytest.mark.parametrize(
    ("case", "code"),
    [
        ({"references": ("email",)}, "key-to-nowhere"),
        ({"parent": "acme.other.members"}, "key-unconfirmed"),
        ({"members": replace(MEMBERS, primary_key=None)}, "key-unconfirmed"),
        ({"members": replace(MEMBERS, kind=Kind.VIEW)}, "key-unsupported"),
        (
            {"parent": "acme.marts.x", "members": replace(MEMBERS, definition=BY_RULE), "definition": BY_RULE},
            "key-unconfirmed",
        ),
    ],
)
def test_only_what_is_certainly_wrong_is_a_key_to_nowhere(case, code):
    assert [finding.code.name for finding in findings(**case)] == [code]


def test_other_warehouses_need_no_primary_key():
    assert findings(references=("email",), platform="athena") == []
