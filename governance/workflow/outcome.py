"""How a run has left protection, and the words for that, which plan, apply and rollback share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from governance.access import Reader
from governance.bigquery.access_writer import AccessWriter
from governance.bigquery.history import JobHistory
from governance.bigquery.warehouse import Warehouse
from governance.bigquery.writer import Writer
from governance.checks.masks import check_mask_types, check_masked_accounts
from governance.codes import bigquery as codes
from governance.codes.access import TAG_PUBLIC
from governance.codes.copies import COPY_EXPOSED
from governance.findings import Finding, Severity, count
from governance.model import BIGQUERY, ColumnRef, Decision, LiveColumn, ResolvedTable
from governance.plan.access import AccessChange
from governance.plan.changes import Change
from governance.plan.planning import Plan
from governance.plan.protection import HiddenColumn, exposures, hidden_columns, tag_fault, under_data_policies
from governance.plan.unverified import hidden_in_buckets, unverified_tags
from governance.report.model import Report
from governance.resolve import remedies
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.tag_names import TagInfo

READABLE = (codes.HIDDEN_COLUMN_EXPOSED, codes.TAG_UNENFORCED, TAG_PUBLIC)
"""Each of these is about one column."""


def check_protection(
    tables: Sequence[ResolvedTable], warehouse: Warehouse, coming: Iterable[Change] = (), *, checks_readers: bool = True
) -> list[Finding]:
    """Judge protection by what BigQuery last answered, never by what was sent to it."""
    columns = list(hidden_columns(tables, warehouse.live, coming))
    tags = {each.tag: _look_up(each.tag, warehouse, is_required=each.is_required) for each in columns if each.tag}
    by_hand = [each for each in columns if each.tag and not each.is_required and warehouse.tags.is_denied(each.tag)]
    findings = list(exposures(columns, tags))
    if checks_readers:
        findings += unverified_tags(ColumnRef(each.live.ref, each.column.path) for each in by_hand)
        findings += _public_tags(columns, warehouse)
        findings += _public_data_policies(tables, warehouse)
        findings += hidden_in_buckets(tables, warehouse.live)
    return findings


def _look_up(tag: str, warehouse: Warehouse, *, is_required: bool) -> TagInfo | None:
    """A tag that only someone else has set may be in a taxonomy that this account will never be let into."""
    if not is_required and warehouse.tags.is_denied(tag):
        return warehouse.find_tag(tag)
    return warehouse.verify_tag(tag)


def _public_tags(columns: Sequence[HiddenColumn], warehouse: Warehouse) -> Iterator[Finding]:
    readers = warehouse.taxonomies.readers(column.tag for column in columns if column.tag)
    for table, column, _, tag in columns:
        public = readers[tag].public if tag else None
        info = warehouse.find_tag(tag) if tag else None
        if public and info and info.enforced:
            yield _open_to_everyone(table, column.path, column.decision, f'its tag "{info.title}"', public)


def _public_data_policies(tables: Sequence[ResolvedTable], warehouse: Warehouse) -> Iterator[Finding]:
    for table, column in under_data_policies(tables, warehouse.live):
        public = warehouse.data_policies.readers(warehouse.live[table.ref], column).public
        if public:
            yield _open_to_everyone(table, column.path, table.decision(column.key), "it", public)


def _open_to_everyone(table: ResolvedTable, path: str, decision: Decision, subject: str, public: Reader) -> Finding:
    masked = f" Its mask, {public.rule}, gives away part of the value or a hash of it." if public.rule else ""
    return TAG_PUBLIC(
        f"{table.ref}.{path} is hidden, but {subject} is open to {public.member}, "
        f"by a grant on {public.through}.{masked}",
        "Take that grant away. If all who can query the table may read the column, say why."
        + remedies.waive(TAG_PUBLIC, table.ref),
        table=table.ref,
        column=path,
        at=decision.declared_at or table.declared_at,
    )


def is_readable(column: LiveColumn, warehouse: Warehouse) -> bool:
    """As check_protection judges a hidden column, so a failure to look up its tag is put on record."""
    if column.other_protection:
        return False
    tag = column.policy_tag
    if tag is None or tag_fault(tag, warehouse.verify_tag(tag), column.governance_tag):
        return True
    return warehouse.taxonomies.readers([tag])[tag].public is not None


def applied_report(
    command: str, writer: Writer, access_writer: AccessWriter, left: Sequence[Change], findings: Sequence[Finding]
) -> Report:
    made, journal = writer.made, writer.journal
    protected = sum(change.protects for change in made)
    readable = count_readable(findings)
    if made or access_writer.made:
        headline = f"Made {tally(made, access_writer.made)}."
    elif any(finding.severity is Severity.ERROR for finding in findings):
        headline = "Nothing was changed."
    else:
        headline = "Nothing to change."
    if protected:
        headline += f" Protected {count(protected, 'column')}."
    if left or access_writer.left:
        headline += f" Left to do: {tally(left, access_writer.left)}."
    if readable:
        headline += f" {count(readable, 'hidden column is', 'hidden columns are')} still readable."
    return Report(
        command,
        headline,
        tuple(findings),
        tuple(made),
        applied=True,
        summary={"changes": len(made), "changes_left": len(left), "exposed_columns": readable},
        data={"journal": str(journal.path) if journal and journal.started else None},
        access_changes=tuple(access_writer.made),
    )


def all_findings(project: Project, plan: Plan, more: Iterable[Finding]) -> tuple[Finding, ...]:
    resolution = plan.resolution
    return (*project.findings, *resolution.findings, *more, *plan.findings, *other_platforms(resolution))


def other_platforms(resolution: Resolution) -> Iterator[Finding]:
    hiding = (table for table in resolution.tables.values() if table.platform != BIGQUERY and table.needs_protection)
    for platform, number in Counter(table.platform for table in hiding).items():
        message = f"The hidden columns of {count(number, 'table')} on {platform} are not protected here."
        remedy = f"Protect them on {platform}, and waive this finding with a reason that says how."
        yield codes.OTHER_PLATFORM(message, remedy)


def summary_of(resolution: Resolution, warehouse: Warehouse, changes: Sequence[Change]) -> dict[str, int]:
    return {
        "tables": len(resolution.tables.keys() & resolution.live.keys()),
        "tables_missing": len(resolution.missing),
        "tables_unreadable": len(warehouse.unreadable - resolution.irrelevant),
        "tables_changed": len({change.table for change in changes}),
        "changes": len(changes),
    }


def count_readable(findings: Sequence[Finding]) -> int:
    columns = sum(finding.code in READABLE for finding in findings)
    return columns + sum(len(each.details.get("columns", ())) for each in findings if each.code is COPY_EXPOSED)


def tally(changes: Sequence[Change], access_changes: Sequence[AccessChange] = ()) -> str:
    of_tables = f"{count(len(changes), 'change')} in {count(len({change.table for change in changes}), 'table')}"
    if not access_changes:
        return of_tables
    of_access = f"{count(len(access_changes), 'change')} to access"
    return f"{of_access} and {of_tables}" if changes else of_access


def without_repeated_exposures(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """A taxonomy in the wrong location is one finding, which lists the columns that it leaves readable."""
    causes = (each for each in findings if each.code is codes.TAG_WRONG_LOCATION)
    listed = {column for each in causes for column in each.details.get("columns", ())}

    def is_repeat(finding: Finding) -> bool:
        return finding.code is codes.HIDDEN_COLUMN_EXPOSED and f"{finding.table}.{finding.column}" in listed

    return tuple(each for each in findings if not is_repeat(each))


def mask_findings(project: Project, resolution: Resolution, history: JobHistory | None) -> Iterator[Finding]:
    yield from check_masked_accounts(project.config, history.accounts_that_fill(project.built) if history else ())
    yield from check_mask_types(resolution, project.config)
