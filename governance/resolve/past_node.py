"""A node for what one job wrote, what a view gave, or all that a table held at some time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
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
    stand_ins: set[TableRef] = field(default_factory=set)
    """Of the table, or those behind the view, the ones of which nothing is known. They may have been views."""
    api_views: set[TableRef] = field(default_factory=set)
    """Of the view and those behind it, the ones that are traced as they are today, since no job defined them."""
    routines: set[TableRef] = field(default_factory=set)
    """Those that the view, or one behind it, calls."""
    exported: frozenset[Source] = frozenset()
    has_own_values: bool = False
    """History does not show where they came from."""
    has_mixed_layouts: bool = False
    """It stands for tables that have their columns in different places."""
    former_paths: Mapping[str, str] = field(default_factory=dict)
    """By its key today, what a column that has since been renamed was called."""

    def hold(self, parts: list[TableNode], layouts: Iterable[TableNode]) -> None:
        """The table had its columns in the order of one of the `layouts`."""
        self.parts = parts
        self.reads += (part.ref for part in parts)
        self.rest.update(self.reads)
        self.take_layout(layouts)
        self.copy_parts()

    def take_definitions(self, nodes: Iterable[TableNode]) -> None:
        for node in nodes:
            if isinstance(node, PastNode):
                self.api_views |= node.api_views
                self.routines |= node.routines

    def take_layout(self, layouts: Iterable[TableNode]) -> None:
        """SQL can go by position, so the columns count as known only if each has the same place in all."""
        layouts = list(layouts)
        for layout in layouts:
            self.outputs.add_empty(layout.leaf_paths())
        keys = list(self.outputs.columns)
        orders = ([path.lower() for path in layout.leaf_paths()] for layout in layouts if layout.is_complete)
        agreeing = [order == keys[: len(order)] for order in orders]
        self.has_mixed_layouts = not all(agreeing) or any(map(_has_mixed_layouts, layouts))
        self.outputs.is_complete = bool(agreeing) and not self.has_mixed_layouts

    def copy_parts(self) -> None:
        for part in self.parts:
            self.copy(part, part.leaf_paths())

    def copy(self, origin: TableNode, paths: Iterable[str]) -> None:
        for path in paths:
            self.copy_as(path, origin, path)

    def copy_as(self, name: str, origin: TableNode, path: str) -> None:
        self.outputs.add_copy(name, Source(ColumnRef(origin.ref, path)), is_record=False)


def _has_mixed_layouts(node: TableNode) -> bool:
    return isinstance(node, PastNode) and node.has_mixed_layouts
