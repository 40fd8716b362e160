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
    hidden = {key for table in declared for key, column in table.columns.items() if column.is_hidden}
    protected = hidden.union(*(node.hidden_keys for node in order))
    origins = {
        ref: {key: ColumnRef(ref, key) for key in (*protected, *node.live_columns) if _is_open(node, key)}
        for ref, node in unseen.items()
    }

    def is_telling(origin: ColumnRef) -> bool:
        # A view is an error either way. Every run has the config's names, so one waiver settles them all.
        return origin.path in (hidden if unseen[origin.table].live else protected)

    def origins_of(sources: Iterable[Source]) -> list[ColumnRef]:
        return list(filter(None, (origins.get(table, {}).get(path.lower()) for (table, path), *_ in sources)))

    def origins_in(refs: Iterable[TableRef]) -> list[ColumnRef]:
        found = (origin for ref in refs for origin in origins.get(ref, {}).values())
        return [each for each in found if each.path in (unseen[each.table].live_columns or protected)]

    readers: dict[TableRef, _Reader] = {}

    def note(found: Iterable[ColumnRef], reader: _Reader) -> None:
        for origin in found:
            if unseen[origin.table].live:
                readers.setdefault(origin.table, reader)

    for node in order:
        if node.ref in unseen or not any(origins.get(ref) for ref in node.reads):
            continue
        reached = {}
        for key, output in node.outputs.columns.items():
            origin = min(origins_of(output.sources), key=lambda each: (not is_telling(each), each), default=None)
            if origin and _is_open(node, key):
                reached[key] = origin
        stored = {key: each for key, each in reached.items() if node.stores_values and key in node.live_columns}
        origins[node.ref] = {key: each for key, each in reached.items() if key not in stored}
        suspect = {key: each for key, each in stored.items() if is_telling(each)}
        if suspect:
            yield _finding(node, suspect, unseen)
        note((stored[key] for key in stored.keys() - suspect.keys()), (node.ref, node.declared_at))
        if (node.gaps or node.lacks_sql) and node.live and any(_is_open(node, each.key) for each in node.live.leaves):
            note(origins_in(node.reads), (node.ref, node.declared_at))
    for escape in escapes:
        leaving = origins_in(escape.reads) if escape.reason else origins_of(escape.exported | escape.unplaced)
        note(leaving, (escape.script.home, escape.script.declared_at))
    yield from (_for_view(unseen[ref], *reader) for ref, reader in sorted(readers.items()))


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
