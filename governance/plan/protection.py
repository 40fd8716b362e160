"""The one question that matters most: is every hidden column protected?"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from governance.codes import bigquery as codes
from governance.findings import Code, Finding, first_few
from governance.hints import Speller
from governance.model import Access, LiveColumn, LiveTable, LiveTables, Reason, ResolvedColumn, ResolvedTable, TableRef
from governance.plan.changes import Change
from governance.resolve import remedies
from governance.tag_names import TagInfo, same_tag

ENFORCE_IT = (
    "Turn on access control for the taxonomy. "
    "If a data policy does that already, the account needs bigquery.dataPolicies.list to see it."
)
_HIDE_IT = "Hide it in the config, and run with --allow-untag."
_ONLY_MARKED = "Only its tag in BigQuery calls it hidden. If it is not personal, give it a `not_pii` reason."


class TagFault(Enum):
    """Why a column's policy tag cannot be relied on, whoever its readers are."""

    NO_TAG = auto()
    GONE = auto()
    UNENFORCED = auto()
    OVERRULED = auto()
    """A governance tag takes precedence, and Google promises nothing of one that has no data policy."""


def tag_fault(tag: str | None, info: TagInfo | None, governance_tag: str | None) -> TagFault | None:
    """For a column with no other protection. `info` is what the service knows of its tag."""
    if not tag:
        return TagFault.NO_TAG
    if info is None:
        return TagFault.GONE
    if not info.enforced:
        return TagFault.UNENFORCED
    return TagFault.OVERRULED if governance_tag else None


class HiddenColumn(NamedTuple):
    table: ResolvedTable
    column: ResolvedColumn
    live: LiveTable
    tag: str | None
    """The one that it has, or is about to be given."""

    @property
    def is_required(self) -> bool:
        """Otherwise its tag is someone else's, in a taxonomy that this account may have no business with."""
        return self.column.decision.reason not in (Reason.LIVE, Reason.ORIGIN)


def under_data_policies(
    tables: Iterable[ResolvedTable], live: LiveTables
) -> Iterator[tuple[ResolvedTable, LiveColumn]]:
    """The hidden columns that a data policy protects, by being on them or on their governance tag."""
    for table in tables:
        for column in live[table.ref].columns.values() if table.ref in live else ():
            if column.other_protection and table.decision(column.key).needs_protection:
                yield table, column


def hidden_columns(
    tables: Iterable[ResolvedTable], live: LiveTables, coming: Iterable[Change]
) -> Iterator[HiddenColumn]:
    """Those that only a policy tag of their own can protect."""
    coming_tags = {(each.table, each.target.lower()): each.new_tag for each in coming if each.new_tag and each.target}
    for table in tables:
        if table.ref not in live:
            continue
        for column in table.columns_with(live[table.ref]):
            decision, actual = column.decision, live[table.ref].column(column.path)
            # A governance tag that no data policy names only classifies its column.
            is_tagged_by_hand = decision.reason is Reason.LIVE and actual and actual.policy_tag
            if not (decision.needs_protection or is_tagged_by_hand):
                continue
            if actual is None:
                if column.must_exist:
                    yield HiddenColumn(table, column, live[table.ref], None)
                continue
            if table.is_read_only_copy and not actual.policy_tag:
                continue  # One finding names the whole copy.
            is_enforced_upstream = live[table.ref].kind.is_view and decision.protected_upstream
            if not (actual.is_record or actual.other_protection or is_enforced_upstream):
                tag = coming_tags.get((table.ref, actual.key)) or actual.policy_tag
                # BigQuery may answer with the project's number. The declared spelling has been looked up already.
                yield HiddenColumn(table, column, live[table.ref], decision.tag if same_tag(tag, decision.tag) else tag)


def exposures(columns: Sequence[HiddenColumn], tags: Mapping[str, TagInfo | None]) -> Iterator[Finding]:
    """An error for each hidden column that anyone with access to the table can read."""
    spellers: dict[TableRef, Speller] = {}
    for table, column, live, tag in columns:
        actual = live.column(column.path)
        if actual:
            info = tags[tag] if tag else None
            if tag_fault(tag, info, actual.governance_tag) in (None, TagFault.OVERRULED):
                continue
            code, problem, remedy = _why_readable(table, live, tag, info)
            if column.decision.reason is Reason.LIVE:
                remedy = f"{remedy if info else _HIDE_IT} {_ONLY_MARKED}"
        else:
            if live.ref not in spellers:
                spellers[live.ref] = Speller(each.path for each in live.leaves)
            code, problem = codes.HIDDEN_COLUMN_MISSING, "the table has no such column"
            hint = spellers[live.ref].hint(column.path)
            remedy = hint or "Correct the name, or rebuild the table if the column is new."
        at = column.decision.declared_at or column.declared_at or table.declared_at
        yield code(
            f"{live.ref}.{column.path} is hidden, but {problem}.", remedy, table=live.ref, column=column.path, at=at
        )
    yield from overruled_tags(columns, tags.get)


def overruled_tags(columns: Iterable[HiddenColumn], find_tag: Callable[[str], TagInfo | None]) -> Iterator[Finding]:
    """One error for each table and governance tag."""
    overruled: dict[tuple[TableRef, str], list[HiddenColumn]] = {}
    for hidden in columns:
        actual, tag = hidden.live.column(hidden.column.path), hidden.tag
        governance_tag = actual.governance_tag if actual else None
        if tag and governance_tag and tag_fault(tag, find_tag(tag), governance_tag) is TagFault.OVERRULED:
            overruled.setdefault((hidden.live.ref, governance_tag), []).append(hidden)
    return (_overruled(governance_tag, each) for (_, governance_tag), each in overruled.items())


def _overruled(governance_tag: str, columns: list[HiddenColumn]) -> Finding:
    table, first = columns[0].table, columns[0].column
    return codes.GOVERNANCE_TAG_UNVERIFIED(
        f"In {table.ref}, the governance tag {governance_tag} takes precedence over the policy tag of "
        f"{first_few([each.column.path for each in columns], 5)}, and no data policy is seen to name it.",
        "Create a data policy for it, and let the account see that with bigquery.dataPolicies.list. "
        "If the policy is in your organisation's default project, say so."
        + remedies.waive(codes.GOVERNANCE_TAG_UNVERIFIED, table.ref),
        table=table.ref,
        column=first.path,
        at=first.decision.declared_at or table.declared_at,
    )


def _why_readable(
    table: ResolvedTable, live: LiveTable, tag: str | None, info: TagInfo | None
) -> tuple[Code, str, str]:
    exposed = codes.HIDDEN_COLUMN_EXPOSED
    if info:
        problem = f"its tag {info.title} protects nothing: the taxonomy is not enforced"
        return codes.TAG_UNENFORCED, problem, ENFORCE_IT
    if tag:
        return exposed, f"its tag {tag} no longer exists", "Run with --allow-untag to replace the tag."
    if live.kind.is_view:
        problem = f"a {live.kind} cannot hold a tag, and it reads no column known to have one"
        return exposed, problem, "Hide the column that it reads, in the base table."
    if not live.kind.holds_tags:
        return exposed, f"an {live.kind} cannot hold a tag", "Make it a BigLake table or a native one."
    if table.access is Access.NONE:
        remedy = "This run may not write there. Sync the environment that keeps it, or drop it if none does."
        return exposed, "it is still readable", remedy
    return exposed, "it is still readable", "Fix any other error here, then sync this table."
