"""What depends on a column that is about to be tagged, and the words that the formats share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from governance.findings import count, first_few
from governance.model import ColumnRef, TableRef

DAYS = 30
_MOST_NAMED = 5


class Usage(NamedTuple):
    account: str
    queries: int
    is_masked: bool
    """Its queries will still run, on masked values."""

    def __str__(self) -> str:
        return f"{self.account} ({count(self.queries, 'query', 'queries')})"


class Impact(NamedTuple):
    column: ColumnRef
    tables: tuple[TableRef, ...]
    """The models and views that read it."""
    accounts: tuple[Usage, ...]
    """Those that have queried it, and that no grant is seen to give its values to."""
    roles: tuple[str, ...]
    groups: tuple[str, ...] = ()
    """These may read it, and the accounts may be in them."""
    readers_known: bool = True

    def sentences(self, *, in_full: bool = False) -> Iterator[str]:
        most = 10_000 if in_full else _MOST_NAMED
        refused = [each for each in self.accounts if not each.is_masked]
        masked = [each for each in self.accounts if each.is_masked]
        if refused:
            yield f"Queried in the last {DAYS} days, with no grant{self._caveat}: {first_few(refused, most)}."
        if masked:
            yield f"Will see masked values: {first_few(masked, most)}."
        if self.roles:
            yield f"It is a {' and a '.join(self.roles)}, so queries that only filter or join on it need access too."
        if self.tables:
            yield f"Read by {first_few(self.tables, most)}."

    @property
    def _caveat(self) -> str:
        if not self.readers_known:
            return " that this account may see"
        return f" unless through {first_few(self.groups, 2)}" if self.groups else ""

    def as_json(self) -> dict[str, Any]:
        return {
            "table": str(self.column.table),
            "column": self.column.path,
            "read_by": list(map(str, self.tables)),
            "accounts": [
                {"account": each.account, "queries": each.queries, "access": "masked" if each.is_masked else "none"}
                for each in self.accounts
            ],
            "roles": list(self.roles),
        }
