"""The walk for large estates: one query a region, and then only the tables that need a closer look."""

import pickle
from collections.abc import Callable, Iterator
from itertools import groupby
from tempfile import TemporaryFile
from typing import IO

from governance.bigquery.information_schema import read_region
from governance.bigquery.queries import QueryRunner
from governance.codes import scan as codes
from governance.findings import ServiceError
from governance.model import LiveTable, TableRef
from governance.scan.store import temporary_space
from governance.scan.walk import Dataset, Walk


def read_by_region(
    walk: Walk, runner: QueryRunner, datasets: dict[Dataset, str], has_hits: Callable[[LiveTable], bool]
) -> None:
    """Whatever the query does not show is read table by table, so no dataset is lost by choosing this way."""
    for project, members in groupby(sorted(datasets), lambda dataset: dataset[0]):
        own = {dataset: datasets[dataset] for dataset in members}
        # The column lists wait in a file, so that memory does not grow with them.
        with temporary_space(), TemporaryFile() as outlines:
            shown = _query_regions(walk, runner, project, own, outlines)
            walk.counts["datasets"] += len(shown)
            walk.read_datasets(dataset for dataset in own if dataset not in shown)
            # A view's own column names say nothing of what it reads.
            hits = {
                table.ref
                for table in _replay(outlines, shown)
                if walk.admit(table.ref) and (table.kind.is_view or has_hits(table))
            }
            walk.read_tables(sorted(hits))
            # The protection that those turn out to have makes hits of their bare siblings.
            siblings: list[TableRef] = []
            for table in _replay(outlines, shown):
                if table.ref in hits or not walk.is_selected(table.ref):
                    continue
                if has_hits(table):
                    siblings.append(table.ref)
                else:
                    walk.counts.update(tables=1, columns=len(table.leaves))
            walk.read_tables(siblings)


def _query_regions(
    walk: Walk, runner: QueryRunner, project: str, datasets: dict[Dataset, str], outlines: IO[bytes]
) -> set[Dataset]:
    """The datasets whose tables are now all in the file."""
    shown: set[Dataset] = set()
    for location in sorted({location for (_, name), location in datasets.items() if not name.startswith("_")}):
        seen = set()
        try:
            for table, _ in read_region(runner, project, location, [name for _, name in datasets]):
                if table.ref[:2] in datasets:
                    seen.add(table.ref[:2])
                    pickle.dump(table, outlines)
        except ServiceError as error:
            message = f"{project} was scanned table by table in {location}. {error}"
            walk.findings.append(codes.REGION_WALKED(message, error.findings[0].remedy))
        else:
            shown |= seen
    return shown


def _replay(outlines: IO[bytes], datasets: set[Dataset]) -> Iterator[LiveTable]:
    end = outlines.seek(0, 2)
    outlines.seek(0)
    while outlines.tell() < end:
        table = pickle.load(outlines)
        if table.ref[:2] in datasets:
            yield table
