"""Applying a saved plan, and rolling back a journal. Both make given changes, only where the old value still stands."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from governance.bigquery.access_writer import AccessWriter
from governance.bigquery.warehouse import Warehouse
from governance.bigquery.writer import Writer
from governance.codes import bigquery as codes
from governance.config import Config
from governance.findings import Code, Finding, InputError, Severity, count
from governance.model import LiveTable, LiveTables, TableRef
from governance.plan.changes import Change
from governance.report.model import Report
from governance.storage.journal import Journal, read_journal
from governance.storage.saved_plan import SavedPlan, load_plan
from governance.tag_names import TagInfo
from governance.workflow.access_replay import AccessReplay, require_kept, with_real_tags
from governance.workflow.access_undo import TagSearch, access_to_undo, may_lock_out, not_undone
from governance.workflow.appeared import appeared
from governance.workflow.coverage import beyond_history, biglake_files
from governance.workflow.new_copies import new_copies
from governance.workflow.outcome import applied_report, check_protection, without_repeated_exposures
from governance.workflow.project import load_project, require_within_environment


@dataclass(frozen=True)
class _Replay:
    changes: Mapping[TableRef, list[Change]]
    tags: Mapping[str, TagInfo | None]
    """Those that the changes set. They were checked when the changes were recorded, but that can be long ago."""
    allow_untag: bool
    is_plan: bool
    """A plan replaces a tag with one that the config asks for, and a rollback does the opposite."""

    def changes_for(self, live: LiveTable) -> list[Change]:
        return [change for change in self.changes[live.ref] if change.fits(live) and not self._refusal(change)]

    def pending(self, live: LiveTables) -> list[Change]:
        return [change for ref in self.changes if ref in live for change in self.changes_for(live[ref])]

    def passed_over(self, warehouse: Warehouse, code: Code, since: str, remedy: str | None = None) -> Iterator[Finding]:
        """A finding for each change that is neither made nor possible."""
        for ref, changes in self.changes.items():
            live = warehouse.live.get(ref)
            if ref in warehouse.missing:
                yield codes.TABLE_MISSING(f"{ref} has been dropped since {since}.", table=ref)
            for change in changes:
                if live is None or change.finds(change.new, live):
                    continue
                refusal = self._refusal(change)
                if not change.fits(live):
                    message = f"{change.subject} has changed since {since}, so it is left alone."
                    severity = Severity.ERROR if _is_left_unprotected(change, live) else None
                    yield code(message, remedy, table=ref, column=change.column, severity=severity)
                elif refusal:
                    yield refusal

    def _refusal(self, change: Change) -> Finding | None:
        name, tag = f"{change.table}.{change.target}", change.new_tag
        info = self.tags.get(tag) if tag else None
        if change.untags and not self.allow_untag:
            return codes.UNTAG_REFUSED(
                f"{name} keeps its policy tag.",
                "Run with --allow-untag.",
                table=change.table,
                column=change.column,
                severity=Severity.ERROR if self.is_plan and tag else None,
            )
        if tag and not info:
            message = f"{name} cannot be given the policy tag {tag}, which no longer exists."
            remedy = "Name another tag in the config, and run `governance sync`."
            return codes.TAG_NOT_FOUND(message, remedy, table=change.table, column=change.column)
        if info and not info.enforced and change.untags:
            message = f"{name} keeps its policy tag, as the one to replace it is not enforced."
            remedy = "Turn on access control for the other tag's taxonomy."
            return codes.UNTAG_REFUSED(message, remedy, table=change.table, column=change.column)
        return None


def _is_left_unprotected(change: Change, live: LiveTable) -> bool:
    column = live.column(change.column or "")
    return bool(change.new_tag and column and live.kind.holds_tags and not column.is_protected)


def _read(changes: Iterable[Change], warehouse: Warehouse, *, allow_untag: bool, is_plan: bool) -> _Replay:
    by_table: dict[TableRef, list[Change]] = {}
    for change in changes:
        by_table.setdefault(change.table, []).append(change)
    live = warehouse.read(by_table)
    names = filter(None, (change.new_tag for ref in live for change in by_table[ref]))
    return _Replay(by_table, {name: warehouse.verify_tag(name) for name in names}, allow_untag, is_plan)


def apply_saved(path: Path, config: Config, journal: Journal, *, allow_untag: bool, remove_readers: bool) -> Report:
    plan = load_plan(path)
    require_within_environment(config, dict.fromkeys(change.table for change in plan.changes), "The plan changes")
    require_kept(config, plan.access.changes, "The plan changes")
    warehouse = Warehouse.connect(config.bigquery)
    access = AccessReplay(plan.access, warehouse, journal)
    access.write(remove_readers=remove_readers)
    warehouse.read(table.ref for table in plan.hidden)
    changes = with_real_tags(plan.changes, warehouse, access.tags_not_ready())
    replay = _read(changes, warehouse, allow_untag=allow_untag, is_plan=True)
    writer = Writer(warehouse, journal)
    writer.write(replay.pending(warehouse.live), replay.changes_for)
    copies, copies_not_covered = _look_for_copies(plan, config, warehouse)
    findings = [
        *plan.errors,
        *access.findings,
        *writer.findings,
        *replay.passed_over(warehouse, codes.PLAN_STALE, "the plan was saved", "Make a new plan."),
        *check_protection(plan.hidden, warehouse),
        *appeared(plan.outline, plan.hidden, warehouse),
        *copies,
        *warehouse.failures,
    ]
    left_out = [*biglake_files(plan.hidden, warehouse.live), *copies_not_covered]
    coverage = (
        f"Covered the hidden columns of {count(len(plan.hidden), 'table')}, as the plan lists them.",
        f"Not covered: changes to the config or the SQL since the plan was saved; {'; '.join(left_out)}.",
    )
    report = applied_report("apply", writer, access.writer, replay.pending(warehouse.live), findings)
    return replace(report, findings=without_repeated_exposures(report.findings), coverage=coverage)


def _look_for_copies(plan: SavedPlan, config: Config, warehouse: Warehouse) -> tuple[list[Finding], list[str]]:
    """The findings, and what was not looked at. A saved plan is applied even where the pipeline cannot be read."""
    if config.copies and plan.history_read_at:
        with suppress(InputError):
            found = list(new_copies(load_project(config), warehouse, plan, plan.history_read_at))
            return found, beyond_history(config.copies)
    return [], ["copies made outside the pipeline, unless the plan lists them"]


def roll_back(path: Path, config: Config, journal: Journal, *, allow_untag: bool, dry_run: bool) -> Report:
    written = read_journal(path)
    changes = [change.reversed() for change in written.changes]
    access = access_to_undo(written.access, allow_untag=allow_untag)
    require_kept(config, access, "The journal changes")
    require_within_environment(config, dict.fromkeys(change.table for change in changes), "The journal changes")
    warehouse = Warehouse.connect(config.bigquery)
    replay = _read(changes, warehouse, allow_untag=allow_untag, is_plan=False)
    writer = Writer(warehouse, journal)
    access_writer = AccessWriter(warehouse, journal)
    if not dry_run:
        access_writer.write(change for change in access if change.grants)
        writer.write(replay.pending(warehouse.live), replay.changes_for)
    pending = tuple(replay.pending(warehouse.live))
    staying = list(not_undone(written.access, access))
    search = TagSearch(config, warehouse, {path.parent, journal.path.parent}, undone=pending if dry_run else ())
    risky = [each for each in access if may_lock_out(each, written.access) and access_writer.is_due(each)]
    needed = search.still_needed(risky)
    staying += needed.values()
    access = [change for change in access if change not in needed]
    if not dry_run:
        access_writer.write(change for change in access if change.removes)
    skipped = replay.passed_over(warehouse, codes.ROLLBACK_SKIPPED, "the apply")
    findings = (*writer.findings, *access_writer.findings, *skipped, *staying, *warehouse.failures)
    if dry_run:
        due = tuple(filter(access_writer.is_due, access))
        headline = f"{count(len(pending) + len(due), 'value')} to restore."
        return Report("rollback", headline, findings, pending, needs_action=bool(pending or due), access_changes=due)
    report = applied_report("rollback", writer, access_writer, pending, findings)
    untagged = sum(change.untags and change.removes for change in writer.made)
    if not untagged:
        return report
    coverage = f"Took the tag from {count(untagged, 'column')}. Not covered: whether the config still hides them."
    return replace(report, coverage=(coverage,))
