"""Puts back what a batch of tables has lost."""

import logging
import time
from collections import Counter, OrderedDict
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from threading import Lock

from governance import api
from governance.bigquery.access_api import AccessApi
from governance.bigquery.api import BigQuery
from governance.bigquery.failures import may_pass
from governance.bigquery.policy_tags import PolicyTags
from governance.bigquery.warehouse import Warehouse
from governance.findings import Finding, ServiceError, Severity, Stop
from governance.model import TableRef
from governance.serve.current import CurrentProject
from governance.serve.jobs import RecentJobs
from governance.serve.readiness import Readiness
from governance.serve.upstreams import RepairWarehouse, Upstreams

_log = logging.getLogger(__name__)
_TAGS_TRUSTED_SECONDS = 60
_MOST_REMEMBERED = 50_000
_BATCH = 200

_Errors = Mapping[TableRef, Sequence[Finding]]
"""For each table that is not known to be protected, why."""


class Repairer:
    """Its clients live as long as it does, so that the quota is shared and connections are kept."""

    def __init__(self, current: CurrentProject, journal_dir: Path | None) -> None:
        settings = current.project.config.bigquery
        self._current, self._journal_dir = current, journal_dir
        self._api, self._tags, self._access = BigQuery(settings), PolicyTags(settings), AccessApi(settings)
        self.recent_jobs = RecentJobs(self._api)
        self._readiness = Readiness(self._api, PolicyTags(settings), self._access)
        self._tags_since = time.monotonic()
        self.totals = Counter(tables_repaired=0, columns_protected=0, repairs_failed=0)
        self.unprotected: set[TableRef] = set()
        """Those whose last repair failed."""
        self.upstreams = Upstreams()
        self._outdated: set[TableRef] = set()
        self._seen: OrderedDict[TableRef, None] = OrderedDict()
        self._lock = Lock()

    def repair(self, refs: Collection[TableRef]) -> set[TableRef]:
        """Gives the tables whose events should come again. Each of those slows the whole subscription."""
        # Noted before the project is read, so that a reload from here on looks at them again.
        with self._lock:
            for ref in refs:
                self._seen[ref] = None
                self._seen.move_to_end(ref)
            while len(self._seen) > _MOST_REMEMBERED:
                self._seen.popitem(last=False)
            failed_before = self.unprotected.intersection(refs)
        errors = self._repair(refs)
        self._repair_outdated()
        return {ref for ref in errors if any(_is_worth_retrying(each, ref in failed_before) for each in errors[ref])}

    def look_at_tags(self) -> None:
        """Ahead of any event, since a rebuild may wipe the only sign that a tag is in use."""
        try:
            self._readiness.look(self._current.project)
        except Exception:  # The first event that needs a tag looks again.
            _log.exception("The readers of the tags were not checked.")

    def repair_all_seen(self) -> None:
        with self._lock:
            refs = self.unprotected.union(self._seen)
            if len(self._seen) == _MOST_REMEMBERED:
                refs.update(self._current.project.tables)  # Any of them may have been forgotten.
        self._repair_in_batches(refs)

    def repair_unprotected(self) -> None:
        self._repair_in_batches(self.unprotected.copy())

    def read_upstreams(self, refs: Collection[TableRef]) -> None:
        warehouse = Warehouse(lambda: self._api, self._tags, self._access)
        warehouse.read(refs)
        self._keep(warehouse)
        self._repair_outdated()

    def _repair_outdated(self) -> None:
        """Those repairs can change tables that others relied on in turn."""
        while True:
            with self._lock:
                refs, self._outdated = self._outdated, set()
            if not refs:
                return
            self._repair_in_batches(refs)

    def _repair_in_batches(self, refs: Collection[TableRef]) -> None:
        self._forget_tags()
        ordered = sorted(refs)
        for start in range(0, len(ordered), _BATCH):
            self._repair(ordered[start : start + _BATCH])

    def _repair(self, refs: Collection[TableRef]) -> _Errors:
        if time.monotonic() - self._tags_since > _TAGS_TRUSTED_SECONDS:
            self._forget_tags()
        errors = self._errors(refs)
        if errors:
            self._forget_tags()
        with self._lock:
            self.unprotected.difference_update(ref for ref in refs if ref not in errors)
            self.unprotected.update(errors)
            self.totals.update(repairs_failed=len(errors))
        return errors

    def _errors(self, refs: Collection[TableRef]) -> _Errors:
        try:
            return self._attempt(refs)
        except Exception as error:
            # The server must outlive any one table, whatever is wrong with it, and that table must hold up no other.
            if len(refs) > 1 and not isinstance(error, ServiceError):
                return {ref: errors for each in refs for ref, errors in self._errors([each]).items()}
            _log.error("A repair failed. %s", error, exc_info=not isinstance(error, Stop))
            return dict.fromkeys(refs, error.findings if isinstance(error, Stop) else ())

    def _attempt(self, refs: Collection[TableRef]) -> _Errors:
        warehouse = RepairWarehouse(lambda: self._api, self._tags, self._access)
        warehouse.rely_on(self.upstreams, refs)
        project = self._current.project
        jobs = self.recent_jobs.leading_to(refs) if project.config.copies else None
        waiting = partial(self._readiness.waiting, project)
        report = api.repair(project, refs, warehouse, self._journal_dir, jobs, waiting)
        # An event for a table that is not ours still says that what is known of it may be out of date.
        warehouse.read(ref for ref in refs if ref in self.upstreams)
        self._keep(warehouse)
        changed = Counter(change.table for change in report.changes)
        for ref, number in changed.items():
            _log.info("Restored %d values of %s.", number, ref)
        self.totals.update(
            tables_repaired=len(changed), columns_protected=sum(each.protects for each in report.changes)
        )
        errors = [finding for finding in report.findings if finding.severity is Severity.ERROR]
        for finding in errors:
            _log.error("%s: %s %s", finding.code.name, finding.message, finding.remedy or "")
        # A failure elsewhere, as in an upstream table, may have cost any of these a tag.
        blamed = {ref: [each for each in errors if each.table == ref or each.table not in refs] for ref in refs}
        return {ref: own for ref, own in blamed.items() if own}

    def _keep(self, warehouse: Warehouse) -> None:
        outdated = self.upstreams.keep(warehouse.live, warehouse.missing | warehouse.unreadable)
        with self._lock:
            self._outdated |= outdated

    def _forget_tags(self) -> None:
        self._tags_since = time.monotonic()
        self._tags.forget()


def _is_worth_retrying(error: Finding, has_failed_before: bool) -> bool:
    """A refusal gets one more try, since a grant takes a while to act."""
    return may_pass(error) or (error.code.incomplete and not has_failed_before)
