"""The derived tables against what the real package compiles real configs to."""

import pytest

from governance.model import Kind
from support.dfe_corpus import REAL, Service

# The corpus lists these only where the entity has a hidden key. They hold whatever is streamed as hidden.
ALWAYS_HIDDEN = {"new_hidden_data.value", "previous_hidden_data.value"}


@pytest.fixture(scope="module", params=[*REAL, "edge"])
def service(request, shared):
    service = Service(shared / "dfe-corpus" / request.param)
    read = service.read()
    return request.param, read, [(compiled, read.tables.get(compiled["name"])) for compiled in service.tables]


def test_the_same_tables_are_generated(service):
    _, read, pairs = service
    generated = {name for name, table in read.tables.items() if not table.definition.role.startswith("raw_")}
    assert generated == {compiled["name"] for compiled, _ in pairs}
    for compiled, table in pairs:
        assert table.definition.role == compiled["kind"]
        assert table.kind is (Kind.VIEW if compiled["type"] == "view" else Kind.TABLE)


def test_every_column_that_is_not_optional_exists(service):
    _, _, pairs = service
    for compiled, table in pairs:
        assert {column.path for column in table.leaves if not column.optional} <= set(compiled["columns"])


def test_hidden_values_are_tagged_and_nothing_else(service):
    name, read, pairs = service
    for compiled, _ in pairs:
        tags = {path: tag for path, tag in read.tags(compiled["name"]).items() if path in compiled["columns"]}
        assert compiled["policy_tags"].items() <= tags.items()
        assert set(compiled["passed_through"]) <= set(tags)
        if name != "edge":
            assert set(tags) - ALWAYS_HIDDEN <= {*compiled["policy_tags"], *compiled["passed_through"]}


def test_descriptions_are_the_users_own(service):
    _, _, pairs = service
    for compiled, table in pairs:
        assert table.description == compiled["description"]
        described = {column.path: column.description for column in table.leaves if column.description}
        assert compiled["descriptions"].items() <= described.items()


def test_keys_are_those_of_the_package_and_those_that_it_drops(service):
    name, read, pairs = service
    added = set()
    for compiled, table in pairs:
        if compiled["name"] != "orgs_version_ab_airbyte":  # The package names a column that it does not output.
            assert list(table.primary_key or ()) == (compiled["primary_key"] or [])
        ours = {(key.columns, key.parent.name, key.parent_columns) for key in table.foreign_keys}
        theirs = {
            (tuple(key["columns"]), key["table"], tuple(key["references"]))
            for key in compiled["foreign_keys"]
            if read.tables[key["table"]].kind is Kind.TABLE
        }
        assert theirs <= ours
        added |= {f"{table.ref.name}.{columns[0]}" for columns, _, _ in ours - theirs}
    assert added == ({"posts_latest_Main.urn", "search_Main.user_id"} if name == "edge" else set())
