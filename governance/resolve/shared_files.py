"""External tables over the same files have the same values, and a tag on one does nothing for the others."""

from collections.abc import Iterable, Iterator

from governance.model import ColumnRef, LiveTable, TableRef


class SharedFiles:
    def __init__(self, tables: Iterable[LiveTable]) -> None:
        # The https address of a spreadsheet is the same for each of its sheets.
        self._tables = {each.ref: each for each in tables if each.files and not each.files[0].startswith("https:")}
        self._others: dict[TableRef, list[LiveTable]] = {}

    def same_columns(self, column: ColumnRef) -> Iterator[ColumnRef]:
        """In the other tables, by key."""
        table = self._tables.get(column.table)
        if table is None or column.path not in table.columns:
            return
        if table.ref not in self._others:
            others = (each for each in self._tables.values() if each is not table)
            self._others[table.ref] = [each for each in others if _share_files(table, each)]
        for other in self._others[table.ref]:
            if column.path in other.columns:
                yield ColumnRef(other.ref, column.path)
            elif table.is_csv and other.is_csv:
                by_position = dict(zip(table.columns, other.columns, strict=False))
                if column.path in by_position:
                    yield ColumnRef(other.ref, by_position[column.path])


def _share_files(one: LiveTable, other: LiveTable) -> bool:
    if not set(one.files).isdisjoint(other.files):
        return True
    pairs = ((one.files, other.files), (other.files, one.files))
    return any(_overlap(glob, uri) for globs, uris in pairs for glob in globs if "*" in glob for uri in uris)


def _overlap(glob: str, uri: str) -> bool:
    start, _, end = glob.partition("*")
    other_start, star, other_end = uri.partition("*")
    if not star:
        return uri.startswith(start) and uri.endswith(end)
    return other_start.startswith(start) and (other_end.endswith(end) or end.endswith(other_end))
