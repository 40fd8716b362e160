"""Protection that depends on something which a run cannot see. A person settles it, with one waiver a dataset."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from governance.codes.bigquery import HIDDEN_IN_BUCKET
from governance.codes.scan import TAG_UNVERIFIED
from governance.findings import Code, Finding, Severity, first_few
from governance.model import ColumnRef, LiveTables, ResolvedTable, TableRef
from governance.resolve import remedies


def unverified_tags(columns: Iterable[ColumnRef]) -> Iterator[Finding]:
    """For columns whose tag someone set by hand, and this account may not look up."""
    return _for_each_dataset(
        TAG_UNVERIFIED,
        columns,
        "This account may not look up the policy tag of these columns, so it is not known to protect them",
        "Grant it roles/datacatalog.viewer on the taxonomy's project. If another team answers for the tag, say so.",
    )


def hidden_in_buckets(tables: Iterable[ResolvedTable], live: LiveTables) -> Iterator[Finding]:
    """A tag governs only reads through BigQuery."""
    in_buckets = (table for table in tables if table.ref in live and live[table.ref].is_iceberg)
    columns = (
        ColumnRef(table.ref, leaf.path)
        for table in in_buckets
        for leaf in live[table.ref].leaves
        if table.decision(leaf.key).needs_protection
    )
    return _for_each_dataset(
        HIDDEN_IN_BUCKET,
        columns,
        "Whoever can read an Iceberg table's bucket can read these hidden columns there, whatever their tags",
        "Leave them out, or build a native table. If IAM closes the bucket, say so.",
    )


def _for_each_dataset(code: Code, columns: Iterable[ColumnRef], problem: str, advice: str) -> Iterator[Finding]:
    by_dataset: dict[TableRef, list[ColumnRef]] = {}
    for column in sorted(columns):
        by_dataset.setdefault(column.table._replace(name="*"), []).append(column)
    for dataset, found in by_dataset.items():
        first, *others = found
        message, remedy = f"{problem}: {first_few(found, 5)}.", advice + remedies.waive(code, dataset)
        finding = code(message, remedy, table=first.table, column=first.path, severity=Severity.ERROR)
        yield replace(finding, also=tuple(others))
