"""How the resolver sees BigQuery."""

from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from governance.config import BigQuerySettings
from governance.model import Authorised, DatasetRef, LiveTables, TableRef
from governance.tag_names import TagInfo


class TableReader(Protocol):
    """Whatever cannot be read is left out; the implementation reports it."""

    @property
    def denied(self) -> Set[TableRef]:
        """The tables that the account may not read."""

    def read(self, refs: Iterable[TableRef]) -> LiveTables:
        """Those of the tables that exist. Each is fetched once, concurrently, so ask in batches."""

    def refused(self, refs: Collection[TableRef]) -> Set[TableRef]:
        """Those of the tables that the account may not read. That is not reported, as a run can do without them."""

    def datasets(self, project: str) -> list[str]: ...

    def may_hide_datasets(self, project: str) -> bool:
        """Whether its listing may leave some out, since the account is not known to see them all."""

    def tables(self, project: str, dataset: str) -> list[TableRef]: ...

    def tables_in(self, datasets: Iterable[DatasetRef]) -> list[TableRef]:
        """The same for several datasets, which are listed concurrently."""

    def views(self, project: str, dataset: str) -> list[TableRef]: ...

    def may_exist(self, ref: TableRef) -> bool:
        """False only if a listing of its dataset shows that it does not."""

    def ignores_case(self, project: str, dataset: str) -> bool: ...

    def routines(self, refs: Iterable[TableRef]) -> Mapping[TableRef, str | None]:
        """The statement that would create each stored function or procedure, or None if there is no such routine."""

    def routine_modified(self, ref: TableRef) -> datetime | None: ...

    def view_modified(self, ref: TableRef) -> datetime | None: ...

    def find_tag(self, name: str) -> TagInfo | None:
        """None if there is no tag of this resource name. One that cannot be looked up is taken on trust."""


class BigQueryReader(TableReader, Protocol):
    missing: set[TableRef]
    unreadable: set[TableRef]
    unlisted: set[DatasetRef]
    """Those whose listing has failed, or found no such dataset."""

    @property
    def for_hints(self) -> "BigQueryReader":
        """One whose failures are not reported."""

    def datasets_with(self, project: str, starts: Collection[str], settings: BigQuerySettings) -> list[DatasetRef]:
        """Those that may have a table whose name, in lower case, starts with one of these."""

    def authorised_by(self, project: str, dataset: str) -> Authorised: ...

    def taxonomy_tags(self, project: str, location: str, title: str) -> list[TagInfo] | None:
        """The tags of the taxonomy that a Taxonomy/Tag display name begins with. None if they cannot be listed."""

    def case_variants(self, refs: Iterable[TableRef]) -> dict[TableRef, TableRef]:
        """Those of the tables that exist under another letter case."""


@dataclass(frozen=True)
class Offline:
    """The reader of a run with no network."""

    known: LiveTables = field(default_factory=dict)
    expects_side_tables: bool = False
    """Take the tables that scripts write to as built."""
    denied: frozenset[TableRef] = frozenset()

    def read(self, refs: Iterable[TableRef]) -> LiveTables:
        return {ref: self.known[ref] for ref in refs if ref in self.known}

    def refused(self, refs: Collection[TableRef]) -> Set[TableRef]:
        return {ref for ref in refs if ref not in self.known}

    def datasets(self, project: str) -> list[str]:
        return []

    def may_hide_datasets(self, project: str) -> bool:
        return False

    def tables(self, project: str, dataset: str) -> list[TableRef]:
        return []

    def tables_in(self, datasets: Iterable[DatasetRef]) -> list[TableRef]:
        return [ref for dataset in datasets for ref in self.tables(*dataset)]

    def views(self, project: str, dataset: str) -> list[TableRef]:
        return []

    def may_exist(self, ref: TableRef) -> bool:
        return True

    def ignores_case(self, project: str, dataset: str) -> bool:
        return False

    def routines(self, refs: Iterable[TableRef]) -> Mapping[TableRef, str | None]:
        return {}

    def routine_modified(self, ref: TableRef) -> datetime | None:
        return None

    def view_modified(self, ref: TableRef) -> datetime | None:
        return None

    def find_tag(self, name: str) -> TagInfo | None:
        return None
