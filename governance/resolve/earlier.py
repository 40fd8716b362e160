"""Tables that the pipeline filled under an earlier name: an old dated backup, or a model's from before its alias."""

import re
from collections.abc import Iterable

from governance.model import DeclaredTables, TableRef

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_TIME = r"(?:[_T-]?\d++)*+Z?"
_DATE = re.compile(
    rf"""(?<!\d)(?:
        {_YEAR}(?:{_MONTH}|[_-]\d\d?(?!\d)|[_-]?[QW]\d){_TIME}
      | \d\d[_-]?\d\d[_-]?{_YEAR}(?!\d){_TIME}  # The day or the month comes first.
      | \d\d{_MONTH}{_DAY}(?!\d){_TIME}
      | 1[5-9]\d{{8}}(?:\d{{3}})*+(?!\d)  # Unix time.
      | {_YEAR}$
    )""",
    re.IGNORECASE | re.VERBOSE,
)


class EarlierTables:
    """Such a table may be someone else's by now, so it takes only tags."""

    def __init__(self, tables: DeclaredTables, script_outputs: Iterable[TableRef]) -> None:
        self._renamed: dict[TableRef, list[TableRef]] = {}
        for ref, table in tables.items():
            if table.definition.former_name:
                self._renamed.setdefault(ref._replace(name=table.definition.former_name), []).append(ref)
        self._dated: dict[TableRef, list[TableRef]] = {}
        for ref in dict.fromkeys(filter(is_dated, script_outputs)):
            self._dated.setdefault(_undated(ref), []).append(ref)
        self.with_predecessors = {ref for refs in (*self._renamed.values(), *self._dated.values()) for ref in refs}
        """The tables that may have taken the place of another."""

    def successors(self, ref: TableRef) -> list[TableRef]:
        """The tables that the pipeline now fills in its place."""
        dated = self._dated.get(_undated(ref), ()) if self._dated and is_dated(ref) else ()
        return [*self._renamed.get(ref, ()), *dated]


def is_dated(ref: TableRef) -> bool:
    return bool(_DATE.search(ref.name))


def _undated(ref: TableRef) -> TableRef:
    return ref._replace(name=_DATE.sub("*", ref.name))
