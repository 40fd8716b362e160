"""Reads and writes have separate quotas, so a large run writes its first tables while it reads the rest."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from governance.bigquery.pool import WORKERS
from governance.bigquery.warehouse import Warehouse
from governance.bigquery.writer import Writer
from governance.config import Config
from governance.findings import ServiceError
from governance.model import LiveTable, ResolvedTable
from governance.plan.changes import Aspect, Change
from governance.plan.diff import DiffOptions, diff
from governance.resolve.resolution import Resolution
from governance.resolve.tags import look_up_tags


@contextmanager
def early_writes(config: Config, options: DiffOptions, warehouse: Warehouse, writer: Writer) -> Iterator[EarlyWrites]:
    """They have all ended when the block does."""
    pool = ThreadPoolExecutor(WORKERS)
    try:
        with writer.interruptible():
            yield EarlyWrites(config, options, warehouse, writer, pool)
            pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class EarlyWrites:
    """Only what the whole plan could not overrule is written. A table that fails here is tried again later."""

    def __init__(
        self, config: Config, options: DiffOptions, warehouse: Warehouse, writer: Writer, pool: ThreadPoolExecutor
    ) -> None:
        self._config, self._options = config, options
        self._warehouse, self._writer, self._pool = warehouse, writer, pool

    def start(self, batch: Resolution) -> bool:
        """Whether there was anything to write."""
        tables = {ref: table for ref, table in batch.tables.items() if self._can_be_early(table, batch)}
        resolution = look_up_tags(Resolution(tables, live=batch.live), self._warehouse, self._config)

        def changes_for(live: LiveTable) -> list[Change]:
            changes = [each for each in diff(live, resolution, self._options) if isinstance(each, Change)]
            return [] if any(map(_must_wait, changes)) else changes

        def write(table: LiveTable, changes: list[Change]) -> None:
            with suppress(ServiceError):
                self._writer.write_once(table.ref, lambda live: changes if live is table else changes_for(live))

        planned = ((batch.live[ref], changes_for(batch.live[ref])) for ref in tables)
        started = [self._pool.submit(write, table, changes) for table, changes in planned if changes]
        return bool(started)

    def _can_be_early(self, table: ResolvedTable, batch: Resolution) -> bool:
        """A foreign key depends on what the plan does to its parent."""
        return table.ref in batch.live and table.ref not in self._warehouse.bulk.unconfirmed and not table.foreign_keys


def _must_wait(change: Change) -> bool:
    """Removals are counted over the whole plan, and other tables' keys may refer to a primary key."""
    return change.takes_away or (change.aspect is Aspect.PRIMARY_KEY and change.old is not None)
