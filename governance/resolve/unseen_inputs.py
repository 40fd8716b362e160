"""An input that has gone, or a view that does not show its query, may have passed hidden values on.

The view may read anything. The config hides nothing in the other, so only a column's name can give cause for doubt.
"""

from collections.abc import Iterable, Iterator, Sequence

from governance.codes.lineage import LINEAGE_UNSEEN
from governance.findings import Finding, first_few
from governance.model import ColumnRef, DeclaredTable, TableRef
from governance.resolve import remedies
from governance.resolve.nodes import TableNode
from governance.resolve.reader import TableReader
from governance.resolve.shards import is_wildcard


def unseen_input_findings(
    order: Sequence[TableNode], others: Iterable[DeclaredTable], reader: TableReader
) -> Iterator[Finding]:
    """For the first stored table after each, whose settings hold for its copies. A denial is reported anyway.

    `others` also have protected columns, though a selection may have left them out of `order`.
    """
    unseen = {node.ref: node for node in order if _is_unseen(node) and not _is_denied(node.ref, reader)}
    if not unseen:
        return
    protected = {key for node in order if node.passes_on_tags for key, flow in node.flows.items() if flow.outgoing}
    protected.update(key for table in others for key, column in table.columns.items() if column.is_hidden)
    origins = {
        ref: {key: ColumnRef(ref, key) for key in (*protected, *node.live_columns) if _is_open(node, key)}
        for ref, node in unseen.items()
    }
    readers: dict[TableRef, TableNode] = {}
    for node in order:
        if node.ref in unseen or not any(origins.get(ref) for ref in node.reads):
            continue
        reached = {}
        for key, output in node.outputs.columns.items():
            found = (origins.get(table, {}).get(path.lower()) for (table, path), *_ in output.sources)
            origin = min(filter(None, found), key=lambda each: (each.path not in protected, each), default=None)
            if origin and _is_open(node, key):
                reached[key] = origin
        stored = {key: each for key, each in reached.items() if node.stores_values and key in node.live_columns}
        origins[node.ref] = {key: each for key, each in reached.items() if key not in stored}
        suspect = {key: each for key, each in stored.items() if each.path in protected}
        if suspect:
            yield _finding(node, suspect, unseen)
        for key in stored.keys() - suspect.keys():
            readers.setdefault(stored[key].table, node)
    yield from (_for_view(unseen[ref], node) for ref, node in sorted(readers.items()))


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


def _for_view(view: TableNode, reader: TableNode) -> Finding:
    return LINEAGE_UNSEEN(
        f"{view.ref} is a view that does not show its query, so it may pass hidden values on to {reader.ref}.",
        "Hide any of its columns that has them, and say so." + remedies.waive(LINEAGE_UNSEEN, view.ref),
        table=view.ref,
        at=view.declared_at or reader.declared_at,
    )


def _finding(node: TableNode, origins: dict[str, ColumnRef], unseen: dict[TableRef, TableNode]) -> Finding:
    paths = [node.live_columns[key].path for key in origins]
    origin = next(iter(origins.values()))
    why = "is a view that does not show its query" if unseen[origin.table].live else "was not found"
    return LINEAGE_UNSEEN(
        f"{node.ref} may hold protected values that cannot be seen from here, in {first_few(paths, 5)}: "
        f"it is made from {origin}, which is named like a protected column, and {origin.table} {why}.",
        "Hide each such column, or give it not_pii." + remedies.hide(node.ref, paths[0]),
        table=node.ref,
        column=paths[0],
        at=node.declared_at,
    )
