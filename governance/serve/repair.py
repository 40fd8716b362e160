"""Puts back what a batch of tables has lost."""

import logging
import time
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from governance import api
from governance.bigquery.api import BigQuery
from governance.bigquery.policy_tags import PolicyTags
from governance.bigquery.warehouse import Warehouse
from governance.findings import Severity, Stop
from governance.model import TableRef
from governance.serve.current import CurrentProject

_log = logging.getLogger(__name__)
_TAGS_TRUSTED_SECONDS = 60


class Repairer:
    """Its clients live as long as it does, so that the quota is shared and connections are kept."""

    def __init__(self, current: CurrentProject, journal_dir: Path | None) -> None:
        settings = current.project.config.bigquery
        self._current, self._journal_dir = current, journal_dir
        self._api, self._tags = BigQuery(settings), PolicyTags(settings)
        self._tags_since = time.monotonic()
        self.totals = Counter(tables_repaired=0, columns_protected=0, repairs_failed=0)

    def repair(self, refs: Collection[TableRef]) -> set[TableRef]:
        """Gives the tables that are not known to be protected."""
        if time.monotonic() - self._tags_since > _TAGS_TRUSTED_SECONDS:
            self._forget_tags()
        try:
            failed = self._attempt(refs)
        except Exception as error:
            # The server must outlive any one table, whatever is wrong with it.
            _log.error("A repair failed. %s", error, exc_info=not isinstance(error, Stop))
            failed = set(refs)
        if failed:
            self._forget_tags()
        self.totals.update(repairs_failed=len(failed))
        return failed

    def _attempt(self, refs: Collection[TableRef]) -> set[TableRef]:
        warehouse = Warehouse(lambda: self._api, self._tags)
        report = api.repair(self._current.project, refs, warehouse, self._journal_dir)
        changed = Counter(change.table for change in report.changes)
        for ref, number in changed.items():
            _log.info("Restored %d values of %s.", number, ref)
        self.totals.update(
            tables_repaired=len(changed), columns_protected=sum(each.protects for each in report.changes)
        )
        errors = [finding for finding in report.findings if finding.severity is Severity.ERROR]
        for finding in errors:
            _log.error("%s: %s %s", finding.code.name, finding.message, finding.remedy or "")
        blamed = {finding.table for finding in errors}
        # A failure elsewhere, as in an upstream table, may have cost any of these a tag.
        return {ref for ref in refs if ref in blamed or not blamed <= set(refs)}

    def _forget_tags(self) -> None:
        self._tags_since = time.monotonic()
        self._tags.forget()
