"""How one live table differs from the resolved one."""

from collections.abc import Iterator
from dataclasses import dataclass

from governance.codes import bigquery as codes
from governance.findings import Finding, Severity, count, first_few
from governance.model import (
    Access,
    Kind,
    LiveColumn,
    LiveTable,
    Reason,
    ResolvedColumn,
    ResolvedTable,
    Ruled,
)
from governance.plan import limits
from governance.plan.changes import Aspect, Change
from governance.plan.descriptions import is_in_sync
from governance.plan.keeper import HOW_TO_KEEP, permitted
from governance.plan.keys import diff_keys
from governance.plan.labels import diff_labels
from governance.resolve.resolution import Resolution
from governance.tag_names import Strictness, same_tag, tag_identity


@dataclass(frozen=True)
class DiffOptions:
    label_prefix: str
    max_removal_percent: float
    allow_untag: bool = False
    fill_only: bool = False
    """Set what is missing, and neither replace nor remove anything."""
    tag_order: tuple[str, ...] = ()
    """Strictest first."""


def diff(live: LiveTable, resolution: Resolution, options: DiffOptions) -> Iterator[Change | Finding]:
    desired = resolution.tables[live.ref]
    if desired.access is Access.NONE:
        return
    results = list(_differences(desired, live, resolution, options))
    yield from (each for each in results if isinstance(each, Finding))
    yield from permitted([each for each in results if isinstance(each, Change)], desired, live, options.label_prefix)


def _differences(
    desired: ResolvedTable, live: LiveTable, resolution: Resolution, options: DiffOptions
) -> Iterator[Change | Finding]:
    yield from limits.text_faults(desired)
    text = _new_text(desired.description, live.description, limits.TABLE_DESCRIPTION, desired)
    if text:
        yield Change(live.ref, Aspect.DESCRIPTION, None, live.description, text)
    for wanted in desired.columns_with(live):
        column = live.column(wanted.path)
        if column:
            yield from _diff_tag(wanted, live, column, resolution, options)
            yield from _diff_description(wanted, desired, live, column)
    yield from _missing_columns(desired, live)
    yield from diff_labels(desired, live, options.label_prefix)
    yield from diff_keys(live, resolution.tables, resolution.live)
    yield from _diff_retention(desired, live)


def _diff_tag(
    wanted: ResolvedColumn, live: LiveTable, column: LiveColumn, resolution: Resolution, options: DiffOptions
) -> Iterator[Change | Finding]:
    decision = wanted.decision
    old = column.policy_tag
    new = decision.tag if decision.needs_protection else None
    if not (new or decision.removes_tag) or same_tag(old, new) or column.is_record or not live.kind.holds_tags:
        return
    is_inherited = decision.reason is Reason.INHERITED
    # An inherited tag does not replace one that someone has set since the table was resolved.
    if new and (column.other_protection or (old and is_inherited)):
        return
    info = resolution.tags.get(tag_identity(new)) if new else None
    title = info.title if info else None
    weakens = info is not None and not info.enforced
    table = resolution.tables[live.ref]
    is_keeper = table.may_replace(*Ruled.policy_tags(column.key))
    may_untag = options.allow_untag and is_keeper and not weakens
    if old and not may_untag:
        # Whoever may read the tag that stays can read the column. A repair leaves it to `sync` to judge that.
        may_be_weaker = new and not options.fill_only and _may_be_weaker(old, new, resolution, options)
        asked = f"should have the tag {title or new}" if new else "is declared visible"
        way = "Turn on access control for the new tag's taxonomy, then run" if weakens else "Run"
        remedy = f"{way} with --allow-untag to {'replace' if new else 'remove'} the tag."
        if not (is_keeper or options.fill_only):
            remedy += f" This pipeline does not build the table, so first {HOW_TO_KEEP}."
        if may_be_weaker:
            remedy += " If the tag that it has is the stricter, list both in lineage.tag_order, strictest first."
        yield codes.UNTAG_REFUSED(
            f"{live.ref}.{column.path} {asked}, but keeps its tag {resolution.tag_title(old) or old}.",
            remedy,
            table=live.ref,
            column=column.path,
            at=decision.declared_at or table.declared_at,
            severity=Severity.ERROR if may_be_weaker else None,
        )
    else:
        chain = decision.chain if is_inherited else ()
        yield Change(live.ref, Aspect.POLICY_TAG, column.path, old, new, title, chain, decision.only_by == "condition")


def _may_be_weaker(one: str, other: str, resolution: Resolution, options: DiffOptions) -> bool:
    """A tag that protects nothing has an error of its own. Any other may be weaker, unless the order lists both."""
    info = resolution.tags.get(tag_identity(one))
    if not (info and info.enforced):
        return False
    return not Strictness(options.tag_order, resolution.tag_title).is_stricter(one, other)


def _new_text(declared: str | None, live: str | None, limit: int, table: ResolvedTable) -> str | None:
    """None if there is nothing to write."""
    if not declared or declared == live:
        return None
    text = limits.truncated(declared, limit)
    return None if is_in_sync(text, live, table) else text


def _diff_description(
    wanted: ResolvedColumn, table: ResolvedTable, live: LiveTable, column: LiveColumn
) -> Iterator[Change]:
    has_own_text = wanted.description_inherited and column.description not in (None, wanted.outdated_description)
    if live.kind is Kind.MATERIALIZED_VIEW or has_own_text:
        return
    text = _new_text(wanted.description, column.description, limits.COLUMN_DESCRIPTION, table)
    if text:
        yield Change(live.ref, Aspect.DESCRIPTION, column.path, column.description, text)


def _missing_columns(desired: ResolvedTable, live: LiveTable) -> Iterator[Finding]:
    """Hidden columns are left to the stricter check of protection."""
    missing = [
        column
        for key, column in desired.columns.items()
        if key not in live.columns and column.description and not (column.optional or column.must_exist)
    ]
    if missing:
        names = first_few([column.path for column in missing], 8)
        yield codes.COLUMN_MISSING(
            f"{live.ref} lacks {count(len(missing), 'described column')}: {names}.",
            table=live.ref,
            column=missing[0].path,
            at=missing[0].declared_at or desired.declared_at,
        )


def _diff_retention(desired: ResolvedTable, live: LiveTable) -> Iterator[Finding]:
    if desired.retention_days and not live.kind.is_view and desired.retention_days != live.retention_days:
        actual = f"expire after {count(live.retention_days, 'day')}" if live.retention_days else "never expire"
        yield codes.RETENTION_DIFFERS(
            f"{live.ref} should keep {count(desired.retention_days, 'day')} of data, but its partitions {actual}.",
            "Set the expiry in the pipeline. It deletes data, so this tool never changes it.",
            table=live.ref,
            at=desired.declared_at,
        )
