import pytest

from governance.config import Config, Conventions
from governance.model import DeclaredColumn, DeclaredTable, Owner, TableRef, by_key
from governance.resolve.conventions import read_conventions
from governance.resolve.rules import Rules

REF = TableRef("acme", "crm", "People")
OWN_TAG = "Pipeline/Own"


def ruled(*rules, **table):
    config = Config.model_validate({"policy_tags": {"hidden": "Personal data/Hidden"}, "tables": list(rules)})
    return Rules(config).apply({REF: DeclaredTable(REF, **table)})


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("people", True),
        ("crm.P*", True),
        ("*.*.people", True),
        ("ACME.crm.people", True),
        ("acme.*", False),
        ("*crm*", False),
    ],
)
def test_a_pattern_is_read_from_the_table_outwards_in_any_case(pattern, matches):
    tables = ruled({"match": pattern, "catalogue": True})
    assert [table.catalogue for table in tables.values()] == [True if matches else None]


def test_later_rules_win_and_keep_what_they_do_not_mention():
    technical = Owner("platform", "technical")
    table = ruled(
        {"match": "*", "owner": "sales", "catalogue": True, "meta": {"tier": 1, "area": "crm"}},
        {"match": "people", "owner": ["legal", "support"], "meta": {"tier": 2}, "description": " "},
        owners=(Owner("pipeline"), technical),
        description="People.",
    )[REF]
    assert table.owners == (Owner("legal"), Owner("support"), technical)
    assert (table.catalogue, table.meta, table.description) == (True, {"tier": 2, "area": "crm"}, "People.")


@pytest.mark.parametrize(
    ("rule", "hidden", "tag"),
    [
        ({"hidden": True}, True, OWN_TAG),
        ({"not_pii": "Only a work address."}, True, OWN_TAG),
        ({"policy_tag": "Other/Tag"}, True, "Other/Tag"),
        ({"hidden": False}, False, None),
    ],
)
def test_only_an_explicit_rule_overrules_the_pipelines_tag(rule, hidden, tag):
    tables = ruled(
        {"match": "people", "columns": {"EMAIL": rule}}, columns=by_key([DeclaredColumn("email", policy_tag=OWN_TAG)])
    )
    column = tables[REF].column("email")
    assert (column.hidden, column.policy_tag) == (hidden, tag)


@pytest.mark.parametrize(
    ("value", "ids"),
    [
        ("Data.Team", ["Data.Team"]),
        ("sales, legal", ["sales", "legal"]),
        (["sales", "", 4021], ["sales", "4021"]),
        ("Team, Data <data@example.org>", ["data@example.org"]),
        ("CORP\\data", ["CORP\\data"]),
        ("", None),
        (True, None),
        ({"name": "sales"}, None),
    ],
)
def test_the_owner_key_is_read_as_people_write_it(value, ids):
    table, finding = read_conventions(DeclaredTable(REF, meta={"dc_owner_id": value}), Conventions())
    assert [owner.id for owner in table.owners] == (ids or [])
    assert (finding and finding.code.name) == (None if ids else "meta-malformed")


def test_only_the_tag_opts_in():
    opted = [
        read_conventions(DeclaredTable(REF, tags=tags), Conventions())[0].catalogue
        for tags in [("dc_display_in_catalogue",), ("daily",)]
    ]
    assert opted == [True, None]
