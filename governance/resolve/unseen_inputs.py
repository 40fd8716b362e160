"""An input that has gone, or a view that does not show its query, may have passed hidden values on.

The view may read anything. The config hides nothing in the other, so only a column's name can give cause for doubt.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from governance.codes.lineage import LINEAGE_UNSEEN
from governance.findings import Finding, first_few
from governance.model import ColumnRef, DeclaredTable, Location, TableRef
from governance.resolve import remedies
from governance.resolve.nodes import TableNode
from governance.resolve.reader import TableReader
from governance.resolve.scripts import Escape
from governance.resolve.shards import is_wildcard
from governance.sql.values import Source

_Reader = tuple[TableRef, Location | None]
"""A table or a script's home, and where it is declared."""


def unseen_input_findings(
    order: Sequence[TableNode], escapes: Iterable[Escape], declared: Iterable[DeclaredTable], reader: TableReader
) -> Iterator[Finding]:
    """For the first stored table after each, whose settings hold for its copies. A denial is reported anyway."""
    unseen = {node.ref: node for node in order if _is_unseen(node) and not _is_denied(node.ref, reader)}
    if not unseen:
        return
    doubts = _Doubts(unseen, order, declared)
    for node in order:
        if node.ref not in unseen and doubts.reach(node):
            yield from doubts.follow(node)
    for escape in escapes:
        doubts.follow_escape(escape)
    yield from doubts.view_findings()


class _Doubts:
    """The columns of unseen tables, as far as the first stored table or script that takes each."""

    def __init__(
        self, unseen: dict[TableRef, TableNode], order: Sequence[TableNode], declared: Iterable[DeclaredTable]
    ) -> None:
        self._unseen = unseen
        self._hidden = {key for table in declared for key, column in table.columns.items() if column.is_hidden}
        self._protected = self._hidden.union(*(node.hidden_keys for node in order))
        self._origins = {ref: self._open_columns(node) for ref, node in unseen.items()}
        """By table and key, the unseen column that each passes on."""
        self._view_readers: dict[TableRef, _Reader] = {}

    def reach(self, node: TableNode) -> bool:
        return any(self._origins.get(ref) for ref in node.reads)

    def follow(self, node: TableNode) -> Iterator[Finding]:
        """Ask it of each table that they reach, upstream first."""
        reached = self._reaching_columns(node)
        stored = {key: each for key, each in reached.items() if node.stores_values and key in node.live_columns}
        self._origins[node.ref] = {key: each for key, each in reached.items() if key not in stored}
        suspect = {key: each for key, each in stored.items() if self._is_telling(each)}
        if suspect:
            yield _finding(node, suspect, self._unseen)
        reader = node.ref, node.declared_at
        self._note_reader((stored[key] for key in stored.keys() - suspect.keys()), reader)
        if _may_take_any_column(node):
            self._note_reader(self._origins_in(node.reads), reader)

    def follow_escape(self, escape: Escape) -> None:
        sources = escape.exported | escape.unplaced
        leaving = self._origins_in(escape.reads) if escape.reason else self._origins_of(sources)
        self._note_reader(leaving, (escape.script.home, escape.script.declared_at))

    def view_findings(self) -> Iterator[Finding]:
        return (_for_view(self._unseen[ref], *reader) for ref, reader in sorted(self._view_readers.items()))

    def _open_columns(self, node: TableNode) -> dict[str, ColumnRef]:
        keys = (*self._protected, *node.live_columns)
        return {key: ColumnRef(node.ref, key) for key in keys if _is_open(node, key)}

    def _reaching_columns(self, node: TableNode) -> dict[str, ColumnRef]:
        """For each of its open columns, the most telling origin."""
        reached = {}
        for key, output in node.outputs.columns.items():
            origins = self._origins_of(output.sources)
            if origins and _is_open(node, key):
                reached[key] = min(origins, key=lambda each: (not self._is_telling(each), each))
        return reached

    def _is_telling(self, origin: ColumnRef) -> bool:
        # A view is an error either way. Every run has the config's names, so one waiver settles them all.
        return origin.path in (self._hidden if self._unseen[origin.table].live else self._protected)

    def _origins_of(self, sources: Iterable[Source]) -> list[ColumnRef]:
        return list(filter(None, (self._origins.get(table, {}).get(path.lower()) for (table, path), *_ in sources)))

    def _origins_in(self, refs: Iterable[TableRef]) -> list[ColumnRef]:
        found = (origin for ref in refs for origin in self._origins.get(ref, {}).values())
        return [each for each in found if each.path in (self._unseen[each.table].live_columns or self._protected)]

    def _note_reader(self, origins: Iterable[ColumnRef], reader: _Reader) -> None:
        for origin in origins:
            if self._unseen[origin.table].live:
                self._view_readers.setdefault(origin.table, reader)


def _may_take_any_column(node: TableNode) -> bool:
    """It is not fully traced, and has an open column."""
    is_untraced = node.gaps or node.lacks_sql
    return bool(is_untraced and node.live and any(_is_open(node, leaf.key) for leaf in node.live.leaves))


def _is_unseen(node: TableNode) -> bool:
    if node.reads or node.scripts or node.is_built:
        return False
    if node.live:
        return node.kind.is_view and not node.live.view_query
    return node.declared is not None and not (node.declared.sql or node.declared.skip_sql_lineage)


def _is_denied(ref: TableRef, reader: TableReader) -> bool:
    """Only a listing shows that a wildcard has no shards."""
    return reader.may_exist(ref) if is_wildcard(ref) else ref in reader.denied


def _is_open(node: TableNode, key: str) -> bool:
    """Nothing hides or exempts it."""
    return not (node.flow(key).outgoing or node.is_exempt(key))


def _for_view(view: TableNode, reader: TableRef, at: Location | None) -> Finding:
    return LINEAGE_UNSEEN(
        f"{view.ref} is a view that does not show its query, so it may pass hidden values on to {reader}.",
        "Hide any of its columns that has them, and say so." + remedies.waive(LINEAGE_UNSEEN, view.ref),
        table=view.ref,
        at=view.declared_at or at,
    )


def _finding(node: TableNode, origins: dict[str, ColumnRef], unseen: dict[TableRef, TableNode]) -> Finding:
    paths = [node.live_columns[key].path for key in origins]
    origin = next(iter(origins.values()))
    why = "is a view that does not show its query" if unseen[origin.table].live else "was not found"
    finding = LINEAGE_UNSEEN(
        f"{node.ref} may hold protected values that cannot be seen from here, in {first_few(paths, 5)}: "
        f"it is made from {origin}, which is named like a protected column, and {origin.table} {why}.",
        "Hide each such column, or give it not_pii." + remedies.hide(node.ref, paths[0]),
        table=node.ref,
        column=paths[0],
        at=node.declared_at,
    )
    return replace(finding, also=tuple(ColumnRef(node.ref, path) for path in paths[1:]))
