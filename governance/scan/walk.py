"""Finds and reads the tables of some projects, and keeps count of what it did not."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice

from governance.bigquery.pool import concurrently
from governance.codes import bigquery as service_codes
from governance.codes import scan as codes
from governance.findings import Finding, ServiceError
from governance.jobs import is_private
from governance.model import DatasetRef, LiveTable, TableRef
from governance.scan.selection import Selection
from governance.scan.store import Store

_TABLES_AT_ONCE = 10_000


class Walk:
    def __init__(self, selection: Selection, store: Store, on_table: Callable[[LiveTable], None]) -> None:
        self._api = store.api
        self._selection = selection
        self._store = store
        self._on_table = on_table
        self.counts: Counter[str] = Counter()
        self.findings: list[Finding] = []

    def datasets(self, projects: list[str]) -> dict[DatasetRef, str]:
        """The selected datasets, with their locations."""
        found = {}
        listings = dict(concurrently(self._api.list_datasets, projects, "Listing datasets"))
        for project in projects:
            listing = listings[project]
            if isinstance(listing, ServiceError):
                self._failed("projects", listing)
                continue
            self.counts["projects"] += 1
            for location in listing.unreachable:
                message = f"The datasets of {project} in {location} could not be listed."
                self._failed("regions", ServiceError(service_codes.SERVICE_UNREACHABLE(message, "Run again.")))
            named = {name: place for name, place in listing.locations.items() if not is_private(name)}
            anonymous = len(listing.locations) - len(named)
            if anonymous:
                self.counts["datasets_anonymous"] += anonymous
            if not (named or listing.unreachable):
                message = f"{project} shows no dataset. BigQuery lists only those that the account may read."
                remedy = "Grant it roles/bigquery.metadataViewer or, if the project is empty, leave the project out."
                self.findings.append(codes.NOTHING_SCANNED(message, remedy))
            for dataset, location in sorted(named.items()):
                if self._selection.has_dataset(project, dataset):
                    found[project, dataset] = location
                else:
                    self.counts["datasets_excluded"] += 1
        return found

    def list_datasets(self, datasets: Iterable[DatasetRef]) -> None:
        """The selected tables wait in the store."""
        listings = concurrently(lambda each: list(self._api.listing(*each)), datasets, "Listing tables")
        for _, outcome in listings:
            if isinstance(outcome, ServiceError):
                self._failed("datasets", outcome)
            else:
                self.counts["datasets"] += 1
                self._store.add_listed((ref, created) for ref, created, _ in outcome if self._admit(ref))

    def read_listed(self) -> None:
        waiting = self._store.listed()
        while batch := list(islice(waiting, _TABLES_AT_ONCE)):
            self.read_tables(batch)
        self._store.clear_listed()

    def _admit(self, ref: TableRef) -> bool:
        """Whether a table is selected. Ask once for each, since the others are counted."""
        self._selection.note(ref)
        selected = self.is_selected(ref)
        self.counts["tables_excluded"] += not selected
        return selected

    def is_selected(self, ref: TableRef) -> bool:
        return self._selection.has_table(ref)

    def read_unlisted(self, expected: Iterable[TableRef], datasets: Iterable[DatasetRef]) -> None:
        """A listing leaves out the datasets that the account may not read. Asking for a table tells them from none."""
        listed = {(project, dataset.lower()) for project, dataset in datasets}
        unlisted = [ref for ref in expected if (ref.project, ref.dataset.lower()) not in listed]
        self.read_tables([ref for ref in unlisted if self.is_selected(ref)], were_listed=False)

    def read_tables(self, refs: list[TableRef], *, were_listed: bool = True) -> None:
        for ref, outcome in self._store.fetch(refs):
            if isinstance(outcome, ServiceError):
                self._failed("tables", outcome)
            elif outcome is not None:
                self.counts["tables"] += 1
                self._store.mark_scanned(ref)
                self._on_table(outcome)
            elif were_listed:
                self.counts["tables_dropped"] += 1

    def _failed(self, what: str, error: ServiceError) -> None:
        self.counts[f"{what}_unreadable"] += 1
        self.findings += error.findings
