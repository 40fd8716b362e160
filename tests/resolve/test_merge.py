from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from governance.findings import InputError
from governance.model import (
    DeclaredColumn,
    DeclaredTable,
    Definition,
    ForeignKey,
    Kind,
    Location,
    Owner,
    Provenance,
    TableRef,
    by_key,
)
from governance.resolve.merge import merge
from support.pipelines import OTHER_TAG, TAG, manifest, model

READ, BUILT = Definition(Provenance.READ), Definition(Provenance.BUILT)
REF = TableRef("acme", "marts", "people")
PARENT = TableRef("acme", "marts", "towns")


def table(*columns, **keys):
    return DeclaredTable(REF, columns=by_key(columns), **keys)


def merged(*tables):
    return merge(tables)[REF]


def test_a_config_beats_a_builder_and_a_builder_beats_a_reader_in_any_order():
    reader = table(definition=READ, description="reader", meta={"a": 1, "b": 1, "c": 1})
    builder = table(definition=BUILT, kind=Kind.VIEW, description="builder", meta={"b": 2, "c": 2}, sql=("SELECT 1",))
    config = table(definition=BUILT, skip_sql_lineage=True, kind=Kind.VIEW, meta={"c": 3})
    for order in permutations([reader, builder, config]):
        result = merged(*order)
        assert (result.description, result.kind, result.sql) == ("builder", Kind.VIEW, ("SELECT 1",))
        assert result.meta == {"a": 1, "b": 2, "c": 3}
        assert result.skip_sql_lineage


def test_among_equals_the_later_wins_and_silence_removes_nothing():
    first = table(DeclaredColumn("Email", "first", "STRING"), description="first", primary_key=("id",), catalogue=True)
    result = merged(first, table(DeclaredColumn("email"), description="second"))
    assert (result.description, result.primary_key, result.catalogue) == ("second", ("id",), True)
    assert [(column.description, column.type) for column in result.columns.values()] == [("first", "STRING")]


def test_owners_are_replaced_role_by_role_and_keys_column_by_column():
    team = Owner("team", "technical", True)
    old, kept = ForeignKey(("town",), REF, ("id",)), ForeignKey(("boss",), REF, ("id",))
    new = ForeignKey(("Town",), PARENT, ("id",))
    result = merged(
        table(owners=(Owner("old"), team), foreign_keys=(old, kept)), table(owners=(Owner("new"),), foreign_keys=(new,))
    )
    assert result.owners == (Owner("new"), team)
    assert result.foreign_keys == (new, kept)


def test_a_column_that_only_the_compiled_graph_describes_may_be_absent_unless_hidden():
    result = merged(
        table(skip_sql_lineage=True),
        table(DeclaredColumn("type", "Described only."), DeclaredColumn("code", policy_tag=TAG)),
    )
    assert [column.optional for column in result.columns.values()] == [True, False]


def test_two_tags_are_refused_with_both_places():
    one = table(
        *(DeclaredColumn(name, policy_tag=TAG, declared_at=Location("a.yml", 3)) for name in ("email", "phone"))
    )
    two = table(
        *(DeclaredColumn(name, policy_tag=OTHER_TAG, declared_at=Location("b.sqlx", 7)) for name in ("EMAIL", "phone"))
    )
    with pytest.raises(InputError) as raised:
        merged(one, table(DeclaredColumn("email", hidden=False)), two)
    assert [finding.code.name for finding in raised.value.findings] == ["tag-conflict"] * 2
    assert "a.yml:3" in raised.value.findings[0].message
    assert raised.value.findings[0].at == Location("b.sqlx", 7)


def test_a_display_name_is_kept_beside_a_resource_name_and_compared_with_the_next():
    by_name, by_id, other = (table(DeclaredColumn("email", policy_tag=tag)) for tag in ("PII/High", TAG, "PII/Low"))
    for order in permutations([by_name, by_id, table(DeclaredColumn("email"))]):
        column = merged(*order).columns["email"]
        assert (column.policy_tag, column.tag_alias) == (TAG, "PII/High")
    for order in permutations([by_name, by_id, other]):
        with pytest.raises(InputError, match="PII/Low"):
            merged(*order)


@pytest.mark.parametrize(("title", "codes"), [("PII/High", []), ("PII/Low", ["tag-conflict"])])
def test_the_service_tells_whether_two_names_are_one_tag(run, write, sandbox, title, codes):
    sandbox.policy_tags.create_tag("PII/High", name=TAG)
    sandbox.bigquery.create_table(str(REF), {"email": "STRING"})
    for file, tag in (("a.json", TAG), ("b.json", title)):
        write(file, manifest(model("people", {"email": {"policy_tags": [tag]}})))
    write("governance.yaml", "sources: [{type: dbt, path: a.json}, {type: dbt, path: b.json}]")
    assert "tag-unconfirmed" in run("check", "--format", "json").codes
    synced = run("sync", "--format", "json")
    assert (synced.status, synced.codes, sandbox.bigquery.tags(str(REF))) == (len(codes), codes, {"email": TAG})


@pytest.mark.parametrize(("one", "two"), [(TAG, TAG.replace("acme", "123456")), ("PII/High", "pii/high")])
def test_two_spellings_of_one_tag_agree(one, two):
    assert (
        merged(*(table(DeclaredColumn("email", policy_tag=tag)) for tag in (one, two))).columns["email"].policy_tag
        == two
    )


def test_another_warehouse_cannot_take_a_table_out_of_bigquery():
    with pytest.raises(InputError, match="on redshift here, but on bigquery"):
        merged(table(DeclaredColumn("email", hidden=True)), table(platform="redshift"))


COLUMNS = st.sampled_from(
    [
        DeclaredColumn("e"),
        DeclaredColumn("e", hidden=False),
        DeclaredColumn("e", not_pii="No."),
        DeclaredColumn("E", hidden=True),
        DeclaredColumn("e", policy_tag=TAG),
    ]
)
TABLES = st.builds(table, COLUMNS, definition=st.sampled_from([READ, BUILT]), skip_sql_lineage=st.booleans())


@given(st.lists(TABLES, min_size=1, max_size=4))
def test_protection_from_any_source_survives(tables):
    given_columns, column = [each.columns["e"] for each in tables], merged(*tables).columns["e"]
    assert column.is_hidden == any(each.is_hidden for each in given_columns)
    assert bool(column.policy_tag) == any(each.policy_tag for each in given_columns)
    assert not (column.is_hidden and (column.not_pii or column.hidden is False))
