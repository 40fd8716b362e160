"""The one question that matters most: is every hidden column protected?"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from governance.codes import bigquery as codes
from governance.findings import Code, Finding, did_you_mean
from governance.model import LiveTable, LiveTables, ResolvedColumn, ResolvedTable
from governance.plan.changes import Aspect, Change
from governance.tag_names import TagInfo, same_tag


class HiddenColumn(NamedTuple):
    table: ResolvedTable
    column: ResolvedColumn
    live: LiveTable
    tag: str | None
    """The one that it has, or is about to be given."""


def hidden_columns(
    tables: Iterable[ResolvedTable], live: LiveTables, coming: Iterable[Change]
) -> Iterator[HiddenColumn]:
    """Those that only a policy tag of their own can protect."""
    coming_tags = {
        (change.table, change.target.lower()): change.new
        for change in coming
        if change.aspect is Aspect.POLICY_TAG and change.target and isinstance(change.new, str)
    }
    for table in tables:
        if table.ref not in live:
            continue
        for column in table.columns_with(live[table.ref]):
            decision, actual = column.decision, live[table.ref].column(column.path)
            if not decision.needs_protection:
                continue
            if actual is None:
                if column.must_exist:
                    yield HiddenColumn(table, column, live[table.ref], None)
                continue
            is_enforced_upstream = live[table.ref].kind.is_view and decision.protected_upstream
            if not (actual.is_record or actual.other_protection or is_enforced_upstream):
                tag = coming_tags.get((table.ref, actual.key)) or actual.policy_tag
                # BigQuery may answer with the project's number. The declared spelling has been looked up already.
                yield HiddenColumn(table, column, live[table.ref], decision.tag if same_tag(tag, decision.tag) else tag)


def exposures(columns: Iterable[HiddenColumn], tags: Mapping[str, TagInfo | None]) -> Iterator[Finding]:
    """An error for each hidden column that anyone with access to the table can read."""
    for table, column, live, tag in columns:
        info = tags[tag] if tag else None
        if info and info.enforced:
            continue
        code, problem, remedy = _why_readable(column, live, tag, info)
        at = column.decision.declared_at or column.declared_at or table.declared_at
        yield code(
            f"{live.ref}.{column.path} is hidden, but {problem}.", remedy, table=live.ref, column=column.path, at=at
        )


def _why_readable(
    column: ResolvedColumn, live: LiveTable, tag: str | None, info: TagInfo | None
) -> tuple[Code, str, str]:
    exposed = codes.HIDDEN_COLUMN_EXPOSED
    if column.key not in live.columns:
        hint = did_you_mean(column.path, (each.path for each in live.leaves))
        remedy = hint or "Correct the name, or rebuild the table if the column is new."
        return codes.HIDDEN_COLUMN_MISSING, "the table has no such column", remedy
    if info:
        problem = f"its tag {info.title} protects nothing: the taxonomy is not enforced"
        return codes.TAG_UNENFORCED, problem, "Turn on access control for the taxonomy."
    if tag:
        return exposed, f"its tag {tag} no longer exists", "Run with --allow-untag to replace the tag."
    if live.kind.is_view:
        problem = f"a {live.kind} cannot hold a tag, and it reads no column known to have one"
        return exposed, problem, "Hide the column that it reads, in the base table."
    if not live.kind.holds_tags:
        return exposed, f"an {live.kind} cannot hold a tag", "Make it a BigLake table or a native one."
    return exposed, "it is still readable", "Mend any other error here, then sync this table."
