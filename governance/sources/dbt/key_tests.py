"""The keys that a node's tests imply."""

from typing import Any

from governance.model import ForeignKey
from governance.sources.dbt.columns import column_path
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.places import NodePlace
from governance.sources.json_fields import Json, mapping, text
from governance.sources.protection import listed
from governance.sql.ddl import Keys, is_column_path


class KeyTests:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._tests: dict[str, list[tuple[str, Json]]] = {}
        for test in manifest.tests:
            if test.enabled:
                self._add_test(test.data)

    def _add_test(self, test: Json) -> None:
        metadata = mapping(test, "test_metadata")
        name, arguments = text(metadata, "name"), mapping(metadata, "kwargs")
        if name not in ("unique", "not_null", "unique_combination_of_columns", "relationships"):
            return
        if name != "relationships" and mapping(test, "config").get("where"):
            return  # It holds for some rows only.
        subject = self._manifest.nodes.get(text(test, "attached_node"))
        # A source's tests are not attached to it.
        subject = subject or self._manifest.resolve(str(arguments.get("model")), text(test, "package_name"))
        if subject:
            self._tests.setdefault(subject.id, []).append((name, arguments))

    def inferred(self, node: DbtNode, place: NodePlace, declared: Keys) -> Keys:
        unique: list[tuple[str, ...]] = []
        not_null: set[str] = set()
        foreign: list[ForeignKey] = []
        for name, arguments in self._tests.get(node.id, ()):
            columns = _plain_columns(arguments.get("combination_of_columns") or arguments.get("column_name"))
            if name == "not_null":
                not_null.update(columns)
            elif name == "relationships":
                parent = self._manifest.resolve(str(arguments.get("to")), node.package)
                field = _plain_columns(arguments.get("field"))
                if parent and not parent.ephemeral and len(columns) == len(field) == 1:
                    foreign.append(ForeignKey(columns, parent.ref, field, declared_at=place.column(columns[0])))
            elif columns:
                unique.append(columns)
        order = {name: index for index, name in enumerate(mapping(node.data, "columns"))} if unique else {}

        def preference(key: tuple[str, ...]) -> tuple[bool, int, tuple[str, ...]]:
            """One with no nulls, and then the one that is listed first."""
            return not not_null.issuperset(key), order.get(key[0], len(order)), key

        primary = None if declared.primary else min(unique, key=preference, default=None)
        return Keys(primary, tuple(sorted(set(foreign) - set(declared.foreign), key=str)))


def _plain_columns(value: Any) -> tuple[str, ...]:
    """Tests also take expressions, which are no keys."""
    paths = tuple(column_path(name) if isinstance(name, str) else "" for name in listed(value))
    return paths if all(map(is_column_path, paths)) else ()
