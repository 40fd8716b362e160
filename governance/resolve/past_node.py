"""A node for what one job wrote, what a view gave, or all that a table held at some time."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from governance.model import ColumnRef, TableRef
from governance.resolve.nodes import TableNode
from governance.resolve.timeline import Write
from governance.sql.values import Source


@dataclass(kw_only=True)
class PastNode(TableNode):
    write: Write | None = None
    parts: list[TableNode] = field(default_factory=list)
    """It holds all their columns, by name."""
    rest: set[TableRef] = field(default_factory=set)
    """The nodes that give it the columns whose names are not known."""
    untraced: list[TableRef] = field(default_factory=list)
    """The nodes that it read in a way that could not be followed."""
    behind: set[TableRef] = field(default_factory=set)
    """For a view, the tables that it names, at any depth."""
    exported: frozenset[Source] = frozenset()
    has_own_values: bool = False
    """History does not show where they came from."""

    def hold(self, parts: list[TableNode]) -> None:
        """The first gives the columns their order."""
        self.parts = parts
        self.reads += (part.ref for part in parts)
        self.rest.update(self.reads)
        self.outputs.is_complete = parts[0].is_complete
        self.copy_parts()

    def copy_parts(self) -> None:
        for part in self.parts:
            self.copy(part, part.leaf_paths())

    def copy(self, origin: TableNode, paths: Iterable[str]) -> None:
        for path in paths:
            self.copy_as(path, origin, path)

    def copy_as(self, name: str, origin: TableNode, path: str) -> None:
        self.outputs.add_copy(name, Source(ColumnRef(origin.ref, path)), is_record=False)
