"""Many tables from INFORMATION_SCHEMA, in place of a call for each."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime

from governance.bigquery.api import BigQuery
from governance.bigquery.information_schema import datasets_with, read_region
from governance.bigquery.pool import concurrently
from governance.bigquery.queries import QueryRunner
from governance.deadline import in_background
from governance.findings import ServiceError, Stop
from governance.model import DatasetRef, LiveTable, LiveTables, TableRef

FEWEST_TABLES = 300
"""At the quota, fewer are read one by one in the time that a query takes."""
FEWEST_DATASETS = 300
"""The same, for listing them."""
# Each view that a query names is billed as 10 MiB or more.
_MAX_BYTES_BILLED = 10 * 2**30
_TIMEOUT_SECONDS = 120

_log = logging.getLogger(__name__)


class BulkRead:
    """Its tables stand in for fetched ones until they are confirmed, since INFORMATION_SCHEMA may be stale."""

    def __init__(self) -> None:
        self.unconfirmed: set[TableRef] = set()
        """Those that have been taken, and not fetched since."""
        self.confirmed: dict[TableRef, LiveTable] = {}
        """Those that have been fetched since, as they then were."""
        self._was_stale = False
        self._tables: Future[dict[TableRef, LiveTable]] | None = None

    def start(self, read: Callable[[], dict[TableRef, LiveTable]]) -> None:
        self._tables = in_background(read)

    def stop(self) -> None:
        self._tables = None

    def take(self, refs: Collection[TableRef]) -> dict[TableRef, LiveTable]:
        """Waits for the read, if one was started. Each table is given once."""
        if not (self._tables and refs):
            return {}
        tables = self._tables.result()
        shown = {ref: tables.pop(ref) for ref in refs if ref in tables}
        self.unconfirmed.update(shown)
        return shown

    def confirm(self, shown: LiveTables, fetch: Callable[[Collection[TableRef]], LiveTables]) -> None:
        self.unconfirmed.difference_update(shown)
        fetched = fetch(shown)
        self.confirmed |= fetched
        self._was_stale |= not all(agrees(table, fetched.get(ref)) for ref, table in shown.items())

    def was_stale(self) -> bool:
        """Whether a table has proved to be otherwise than it was shown, since this was last asked."""
        was_stale, self._was_stale = self._was_stale, False
        return was_stale


def read_in_bulk(api: BigQuery, refs: Collection[TableRef], billing_project: str | None) -> dict[TableRef, LiveTable]:
    """Those that it shows whole. Nothing here fails a run, since tables.get can give whatever is left out."""
    sizes = Counter(ref.dataset_ref for ref in refs)
    regions = list(_regions(api, sizes))

    def query(region: tuple[str, str, tuple[str, ...]]) -> list[LiveTable]:
        runner = QueryRunner(api, billing_project or region[0], _MAX_BYTES_BILLED, _TIMEOUT_SECONDS)
        return [table for table, is_whole in read_region(runner, *region) if is_whole and table.ref in refs]

    tables: list[LiveTable] = []
    with ThreadPoolExecutor(1) as pool:
        datasets = [(project, name) for project, _, names in regions for name in names]
        listing = pool.submit(_creation_times, api, datasets)
        for (project, location, _), outcome in concurrently(query, regions, "Reading regions"):
            if isinstance(outcome, ServiceError):
                _log.debug("The tables of %s in %s are read one by one. %s", project, location, outcome)
            else:
                tables += outcome
    # INFORMATION_SCHEMA is not promised to be fresh. A listing shows what has been dropped or made again since.
    created = listing.result()
    return {table.ref: table for table in tables if created.get(table.ref) == table.created}


def datasets_worth_listing(
    api: BigQuery, project: str, locations: Mapping[str, str], starts: Collection[str], billing_project: str | None
) -> list[str]:
    """The datasets of `locations`, less those that a query shows to have no table whose name starts so."""
    left = dict(locations)
    for location, number in Counter(locations.values()).items():
        if number < FEWEST_DATASETS:
            continue
        runner = QueryRunner(api, billing_project or project, _MAX_BYTES_BILLED, _TIMEOUT_SECONDS)
        try:
            found = datasets_with(runner, project, location, starts)
        except Stop as error:
            _log.debug("The datasets of %s in %s are listed one by one. %s", project, location, error)
            continue
        # The query does not see hidden datasets.
        left = {name: place for name, place in left.items() if place != location or name in found or name[0] == "_"}
    return list(left)


def _regions(api: BigQuery, sizes: Counter[DatasetRef]) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each project and location that is worth a query, with its datasets."""
    for project in sorted({project for project, _ in sizes}):
        if sum(size for dataset, size in sizes.items() if dataset[0] == project) < FEWEST_TABLES:
            continue
        try:
            locations = api.list_datasets(project).locations
        except Stop as error:
            _log.debug("The tables of %s are read one by one. %s", project, error)
            continue
        for location in sorted(set(locations.values())):
            names = tuple(name for name, place in locations.items() if place == location and (project, name) in sizes)
            if sum(sizes[project, name] for name in names) >= FEWEST_TABLES:
                yield project, location, names


def _creation_times(api: BigQuery, datasets: list[DatasetRef]) -> dict[TableRef, datetime | None]:
    listings = concurrently(lambda dataset: list(api.listing(*dataset)), datasets, "Listing tables")
    listed = (each for _, outcome in listings if not isinstance(outcome, ServiceError) for each in outcome)
    return {each.ref: each.created for each in listed}


def agrees(shown: LiveTable, fetched: LiveTable | None) -> bool:
    """Whether tables.get bears out all that a resolution takes from a table."""

    def facts(table: LiveTable) -> tuple[object, ...]:
        lineage = table.view_query, table.names_view_columns, table.base
        return table.kind, lineage, table.description, table.labels, table.created, list(table.columns.values())

    return fetched is not None and facts(shown) == facts(fetched)
