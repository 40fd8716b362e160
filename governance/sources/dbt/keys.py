"""The keys that a node's constraints declare."""

from collections.abc import Iterator
from dataclasses import replace

from governance.codes import sources as codes
from governance.codes.checks import KEY_TO_NOWHERE
from governance.findings import Finding, Severity
from governance.model import ForeignKey, Location, TableRef
from governance.sources.dbt.columns import column_path
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.places import NodePlace
from governance.sources.json_fields import Json, named_objects, objects, text, texts
from governance.sql.ddl import Keys, mentions_keys, parse_keys, split_reference
from governance.sql.text import table_ref

_JINJA_TABLE = r"\{\{.*\}\}|(?:ref|source) ?\([^()]*\)"

_Constraint = tuple[str | None, Json]


class KeyReader:
    def __init__(self, manifest: Manifest, findings: list[Finding]) -> None:
        self._manifest, self._findings = manifest, findings

    def declared(self, node: DbtNode, place: NodePlace) -> Keys:
        constraints = _constraints(node)
        primary = _primary_key(constraints)
        foreign: list[ForeignKey] = []
        for column, constraint in constraints:
            at = place.column(column) if column else place.at
            kind, expression = _kind(constraint), text(constraint, "expression")
            if kind == "foreign_key":
                foreign += self._foreign_key(node, column, constraint, at)
            elif kind == "custom" and mentions_keys(expression):
                clause = f"`{column_path(column)}` INT64 {expression}" if column else expression
                keys = parse_keys(f"CREATE TABLE t ({clause})", node.ref)
                if keys:
                    primary = primary or keys.primary
                    foreign += [replace(key, declared_at=at) for key in keys.foreign]
                else:
                    self._unreadable(node, at, f'the custom constraint "{expression}" does not parse')
        return Keys(primary, tuple(dict.fromkeys(foreign)))

    def _foreign_key(self, node: DbtNode, column: str | None, constraint: Json, at: Location) -> Iterator[ForeignKey]:
        """The key, or else a finding."""
        columns = _paths([column] if column else texts(constraint, "columns"))
        written = " ".join((text(constraint, "to") or text(constraint, "expression")).split())
        which = f"the foreign key on ({', '.join(columns)})"
        target = split_reference(written, _JINJA_TABLE)
        table, listed_columns = target or ("", "")
        parent = target and self._parent(table, node)
        if not written:
            self._unreadable(node, at, f"{which} names no table (dbt 1.7 drops `to`)")
        elif not target:
            self._unreadable(node, at, f'{which} points at "{written}", which names no table')
        elif not parent:
            message = f"In {node.ref}, {which} points at {written}, which is missing, disabled or ephemeral."
            remedy = "Correct the name, or remove the key."
            # `check` makes it an error. It is no reason for a deploy to fail.
            self._findings.append(KEY_TO_NOWHERE(message, remedy, table=node.ref, at=at, severity=Severity.WARNING))
        else:
            ref, primary = parent
            parent_columns = _paths(texts(constraint, "to_columns") or [listed_columns]) or primary or ()
            if columns and len(columns) == len(parent_columns):
                yield ForeignKey(columns, ref, parent_columns, text(constraint, "name") or None, at)
            else:
                self._unreadable(node, at, f"{which} does not name one column of {ref} for each of its own")

    def _parent(self, written: str, node: DbtNode) -> tuple[TableRef, tuple[str, ...] | None] | None:
        if "(" not in written and "{" not in written:
            ref = table_ref(written, node.ref)
            parent = self._manifest.by_ref.get(ref)
            return ref, _primary_key(_constraints(parent)) if parent else None
        parent = self._manifest.resolve(written, node.package)
        return (parent.ref, _primary_key(_constraints(parent))) if parent and not parent.ephemeral else None

    def _unreadable(self, node: DbtNode, at: Location, problem: str) -> None:
        remedy = 'Give `to: ref("model")` and `to_columns`, or `expression: dataset.table (column)`.'
        self._findings.append(codes.KEY_UNREADABLE(f"In {node.ref}, {problem}.", remedy, table=node.ref, at=at))


def _constraints(node: DbtNode) -> list[_Constraint]:
    """The model's own, then each column's with that column's name."""
    found: list[_Constraint] = [(None, constraint) for constraint in objects(node.data, "constraints")]
    for name, column in named_objects(node.data, "columns").items():
        if column.get("constraints"):
            found += [(name, constraint) for constraint in objects(column, "constraints")]
    return found


def _kind(constraint: Json) -> str:
    return text(constraint, "type").lower()


def _primary_key(constraints: list[_Constraint]) -> tuple[str, ...] | None:
    """Not the node's own `primary_key`, which dbt reorders, and also fills from tests."""
    keys = [(column, constraint) for column, constraint in constraints if _kind(constraint) == "primary_key"]
    on_model = [name for column, constraint in keys if column is None for name in texts(constraint, "columns")]
    return _paths(on_model or [column for column, _ in keys if column]) or None


def _paths(names: list[str]) -> tuple[str, ...]:
    paths = (column_path(part) for name in names for part in name.split(","))
    return tuple(dict.fromkeys(filter(None, paths)))
