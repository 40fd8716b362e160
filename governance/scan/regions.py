"""The walk for large estates: one query a region, and then only the tables that need a closer look."""

import logging
import os
import pickle
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO

from governance.bigquery.bulk import FEWEST_TABLES
from governance.bigquery.information_schema import read_region
from governance.bigquery.queries import QueryRunner
from governance.codes import scan as codes
from governance.findings import ServiceError
from governance.model import DatasetRef, LiveTable
from governance.scan.judge import Judge
from governance.scan.store import Store, temporary_space
from governance.scan.walk import Walk

_log = logging.getLogger(__name__)


class RegionWalk:
    """Whatever the query does not show is read table by table, so no table is lost by choosing this way."""

    def __init__(self, walk: Walk, store: Store, judge: Judge, runner: QueryRunner, *, is_asked_for: bool) -> None:
        self._walk, self._store, self._judge, self._runner = walk, store, judge, runner
        self._is_asked_for = is_asked_for

    def read(self, datasets: dict[DatasetRef, str]) -> None:
        regions: dict[tuple[str, str], list[DatasetRef]] = {}
        for dataset, location in sorted(datasets.items()):
            regions.setdefault((dataset[0], location), []).append(dataset)
        # The column lists wait in a file, so that memory does not grow with them.
        with temporary_space(), TemporaryFile() as outlines:
            for (project, location), members in regions.items():
                self._walk.list_datasets(members)
                self._query(project, location, [name for _, name in members], outlines)
                self._walk.read_listed()
            self._read_hits(outlines)

    def _query(self, project: str, location: str, datasets: list[str], outlines: IO[bytes]) -> None:
        """Moves the tables that it shows from the listing to the file."""
        # A table whose values may come from others is fetched in any case.
        spared = sum(not self._judge.may_inherit(ref) for ref in self._store.listed())
        if not self._is_asked_for and spared < FEWEST_TABLES:
            return
        try:
            for table, is_whole in read_region(self._runner, project, location, datasets):
                # A view's own column names say nothing of what it reads.
                is_enough = is_whole and not (table.kind.is_view or self._judge.may_inherit(table.ref))
                if is_enough and self._store.take_listed(table.ref, table.created):
                    pickle.dump(table, outlines)
        except ServiceError as error:
            message = f"{project} was scanned table by table in {location}. {error}"
            _log.debug("%s", message)
            if self._is_asked_for:
                self._walk.findings.append(codes.REGION_WALKED(message, error.findings[0].remedy))

    def _read_hits(self, outlines: IO[bytes]) -> None:
        hits = set(self._judge.with_hits(_replay(outlines)))
        self._walk.read_tables(sorted(hits))
        # The protection that those turn out to have makes hits of their bare siblings.
        others = (table for table in _replay(outlines) if table.ref not in hits)
        siblings = set(self._judge.with_hits(others)) if self._judge.has_seen_protection else set()
        self._walk.read_tables(sorted(siblings))
        for table in _replay(outlines):
            if table.ref not in hits and table.ref not in siblings:
                self._walk.counts.update(tables=1, columns=len(table.leaves))


def _replay(outlines: IO[bytes]) -> Iterator[LiveTable]:
    end = outlines.seek(0, os.SEEK_END)
    outlines.seek(0)
    while outlines.tell() < end:
        yield pickle.load(outlines)
