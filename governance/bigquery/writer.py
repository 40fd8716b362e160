"""Makes changes in BigQuery: one conditional write a table, with protection put before all else."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count

from google.api_core.exceptions import BadRequest, ClientError, Forbidden, NotFound

from governance.bigquery.api import Outdated
from governance.bigquery.failures import is_not_found
from governance.bigquery.pool import concurrently
from governance.bigquery.resources import to_patch
from governance.bigquery.service import pause_after_conflict
from governance.bigquery.warehouse import Warehouse
from governance.codes import bigquery as codes
from governance.findings import Finding, ServiceError
from governance.model import LiveTable, TableRef
from governance.plan.changes import Aspect, Change
from governance.plan.keys import key_order
from governance.storage.journal import Journal

Wanted = Callable[[LiveTable], list[Change]]
"""Gives the changes that a table still needs, in the state that it is in."""
_Part = tuple[Aspect, object]

_CONFLICT_TRIES = 12


class Writer:
    def __init__(self, warehouse: Warehouse, journal: Journal | None) -> None:
        self._warehouse = warehouse
        self.journal = journal
        self._sent: dict[TableRef, dict[Change, None]] = {}
        self._failures: dict[TableRef, list[Finding]] = {}

    @property
    def made(self) -> list[Change]:
        """The changes that were sent and that the tables were last seen to hold."""
        live = self._warehouse.live
        sent = (change for ref in sorted(self._sent) if ref in live for change in self._sent[ref])
        return [change for change in sent if change.finds(change.new, live[change.table])]

    @property
    def findings(self) -> list[Finding]:
        failures = [finding for ref in sorted(self._failures) for finding in self._failures[ref]]
        if self.journal and self.journal.failure:
            failures.append(self.journal.failure)
        return failures

    def write(self, changes: Sequence[Change], wanted: Wanted) -> None:
        made = set(self.made)
        with self.interruptible():
            self._write_in_rounds([change for change in changes if change not in made], wanted)

    def write_once(self, ref: TableRef, wanted: Wanted) -> None:
        """Safe from any thread. A failure is raised, and not put on record."""
        self._write(ref, wanted, f"update {ref}")

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt as interruption:
            if self.journal and self.journal.started:
                interruption.add_note(f"To undo what was written: governance rollback {self.journal.path}")
            raise

    def _write_in_rounds(self, changes: Sequence[Change], wanted: Wanted) -> None:
        round_of = key_order(changes, self._warehouse.live)
        rounds: dict[int, dict[TableRef, None]] = {}
        for change in sorted(changes, key=lambda change: not change.protects):
            rounds.setdefault(round_of(change), {})[change.table] = None

        def write_table(number: int, ref: TableRef) -> None:
            # Earlier rounds are included, for a table that has been rebuilt since.
            self._write_table(ref, _filtered(wanted, lambda change: round_of(change) <= number))

        for number in sorted(rounds):
            for ref, outcome in concurrently(partial(write_table, number), rounds[number], "Updating tables"):
                if isinstance(outcome, ServiceError):
                    self._failures.setdefault(ref, []).extend(outcome.findings)

    def _due(self, ref: TableRef, wanted: Wanted) -> list[Change]:
        live = self._warehouse.live.get(ref)
        return wanted(live) if live else []

    def _write_table(self, ref: TableRef, wanted: Wanted) -> None:
        """A refusal may be about any one change, so the parts are then tried by themselves, tags first."""
        try:
            self._write(ref, wanted, f"update {ref}")
        except ServiceError as error:
            parts = dict.fromkeys(map(_part, self._due(ref, wanted)))
            if len(parts) < 2 or not _is_refusal(error):
                raise
            tags_first = sorted(parts, key=lambda part: list(Aspect).index(part[0]))
            findings = [finding for part in tags_first for finding in self._write_part(ref, wanted, part)]
            if findings:
                raise ServiceError(*findings) from error

    def _write_part(self, ref: TableRef, wanted: Wanted, part: _Part) -> Sequence[Finding]:
        try:
            self._write(ref, _filtered(wanted, lambda change: _part(change) == part), f"write a {part[0]} to {ref}")
        except ServiceError as error:
            return error.findings
        return ()

    def _write(self, ref: TableRef, wanted: Wanted, doing: str) -> None:
        for attempt in range(_CONFLICT_TRIES):
            try:
                changes = self._due(ref, wanted)
                if changes:
                    self._send(ref, changes, doing)
                return
            except Outdated:
                pause_after_conflict(attempt)
                self._warehouse.refresh(ref)
            except ServiceError as error:
                # "Not found" can also be about a key's parent or a tag, so look before giving the table up as gone.
                before = self._warehouse.live[ref]
                if not is_not_found(error) or self._warehouse.refresh(ref) == before:
                    raise
        message = f"{ref} was changed by another writer {_CONFLICT_TRIES} times while it was being updated."
        raise ServiceError(codes.WRITE_CONFLICT(message, "Run again when the other job has finished.", table=ref))

    def _send(self, ref: TableRef, changes: list[Change], doing: str) -> None:
        number = self.journal.intend(changes) if self.journal else None
        if self.journal and number is None:
            # Being able to undo matters, but not as much as protection does.
            changes = [change for change in changes if change.protects]
            if not changes:
                return
        resource, attempts = self._warehouse.resources[ref], count()
        may_have_landed = True
        try:
            patch = to_patch(resource, changes)
            written = self._warehouse.api.patch_table(ref, resource["etag"], patch, doing, attempts.__next__)
            self._warehouse.remember(ref, written)
        except (Outdated, ServiceError) as error:
            # After a retry, a refusal may only mean that an earlier attempt landed and its reply was lost.
            sent = next(attempts)
            may_have_landed = sent > 1 or (sent == 1 and not isinstance(error.__cause__, ClientError))
            raise
        finally:
            if may_have_landed:
                self._sent.setdefault(ref, {}).update(dict.fromkeys(changes))
            elif self.journal and number:
                self.journal.refused(number)


def _filtered(wanted: Wanted, chosen: Callable[[Change], bool]) -> Wanted:
    return lambda live: list(filter(chosen, wanted(live)))


def _is_refusal(error: ServiceError) -> bool:
    refused = isinstance(error.__cause__, BadRequest | Forbidden | NotFound)
    return refused and error.findings[0].code not in (codes.QUOTA_EXHAUSTED, codes.SERVICE_DISABLED)


def _part(change: Change) -> _Part:
    """Each tag and each foreign key can be refused for a reason of its own."""
    if change.aspect in (Aspect.POLICY_TAG, Aspect.FOREIGN_KEY):
        return change.aspect, change.new
    return change.aspect, None
