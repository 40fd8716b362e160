"""Whether declared keys hold. BigQuery does not enforce them, yet its optimiser trusts them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from governance.audit.probe import LOOKS_MASKED, NEEDS_READER, AuditRun, Gap, Outcome, Probe, Row, percent
from governance.audit.sql import AuditTable, Query, Unchecked, Window
from governance.codes import audit as codes
from governance.findings import Severity, count
from governance.model import BIGQUERY, DeclaredTable, ForeignKey

NEEDS = "It needs a table that declares a primary or foreign key."

_REMEDY = "Fix the rows or drop the key: while it is false, queries can give wrong results."
_READ_ALL = "--whole-tables reads every partition."


def plan(run: AuditRun) -> Iterator[Probe | Gap]:
    keyed = [
        table
        for table in run.declared.values()
        if table.platform == BIGQUERY and (table.primary_key or table.foreign_keys) and run.selects(table.ref)
    ]
    live = run.live.read(ref for table in keyed for ref in (table.ref, *(key.parent for key in table.foreign_keys)))
    for table in keyed:
        if table.optional and table.ref not in live:
            continue
        builders: dict[str, Callable[[str], Probe]] = {}
        if table.primary_key:
            subject = f"{table.ref} ({', '.join(table.primary_key)})"
            builders[subject] = partial(_primary, run, table, table.primary_key)
        for key in table.foreign_keys:
            builders[f"{table.ref} {key}"] = partial(_foreign, run, table, key)
        for subject, build in builders.items():
            try:
                yield build(subject)
            except Unchecked as reason:
                yield Gap(subject, reason, table.ref, table.declared_at)


def _rows(run: AuditRun, table: AuditTable) -> tuple[Window | None, str]:
    if run.whole_tables or table.live.partition_column is None:
        return None, table.everything()
    window = run.window(run.config.audit.days, with_today=True)
    return window, table.recent(window)


def _key_columns(table: AuditTable, paths: Sequence[str]) -> str:
    return ", ".join(f"{table.value(path)} AS key_{index}" for index, path in enumerate(paths))


def _primary(run: AuditRun, declared: DeclaredTable, key: Sequence[str], subject: str) -> Probe:
    table = run.table(declared.ref)
    window, rows = _rows(run, table)
    names = [f"key_{index}" for index in range(len(key))]
    has_null = " OR ".join(f"{name} IS NULL" for name in names)
    sql = f"""SELECT COALESCE(SUM(copies), 0) AS total,
  COALESCE(SUM(IF(has_null, copies, 0)), 0) AS null_rows,
  COUNTIF(copies > 1 AND NOT has_null) AS repeated_keys,
  COALESCE(SUM(IF(copies > 1 AND NOT has_null, copies, 0)), 0) AS repeated_rows
FROM (
  SELECT {has_null} AS has_null, COUNT(*) AS copies
  FROM (SELECT {_key_columns(table, key)} FROM {table.source} WHERE {rows})
  GROUP BY {", ".join(names)}
)"""
    protected = any(map(table.protects, key))

    def judge(answer: list[Row]) -> Iterator[Outcome]:
        row, total = answer[0], _total(answer, window)
        null_rows, repeated_keys, repeated_rows = row["null_rows"], row["repeated_keys"], row["repeated_rows"]
        all_alike = null_rows == total or (repeated_keys, repeated_rows) == (1, total)
        if protected and total >= LOOKS_MASKED and all_alike:
            raise Unchecked("Every row gave the same protected key, as a masked column does.", NEEDS_READER)
        for code, rows, fault in (
            (codes.PRIMARY_KEY_NULL, null_rows, "is null in"),
            (codes.PRIMARY_KEY_REPEATED, repeated_rows, f"repeats {count(repeated_keys, 'value')} over"),
        ):
            if rows:
                message = f"The primary key {subject} {fault} {_share(rows, total, window)}."
                yield code(message, _REMEDY, table=declared.ref, at=declared.declared_at, rows=rows)
        # Two rows with one key are in one partition if the key holds the partition column. Otherwise they need not be.
        if window and str(table.live.partition_column).lower() not in map(str.lower, key):
            message = f"{subject} was checked within {window}, so a repeat of an older row would not be seen."
            yield codes.WINDOW_ONLY(message, _READ_ALL, table=declared.ref)

    return Probe(subject, window, [Query(table, sql)], judge, protected, is_small=table.is_small)


def _foreign(run: AuditRun, declared: DeclaredTable, key: ForeignKey, subject: str) -> Probe:
    child, parent = run.table(declared.ref), run.table(key.parent)
    if len(key.columns) != len(key.parent_columns):
        raise Unchecked("Its two sides have different numbers of columns.")
    pairs = zip(key.columns, key.parent_columns, strict=True)
    if any(child.column(own).type != parent.column(theirs).type for own, theirs in pairs):
        raise Unchecked("Its columns do not have the types of the parent's.")
    # A new row may have a parent of any age, so a window on the parent would invent orphans.
    if parent.needs_partition_filter and not run.whole_tables:
        raise Unchecked(f"{key.parent} must be read whole, but requires a partition filter.", "Give --whole-tables.")
    window, rows = _rows(run, child)
    names = [f"key_{index}" for index in range(len(key.columns))]
    complete = " AND ".join(f"children.{name} IS NOT NULL" for name in names)
    sql = f"""SELECT COUNT(*) AS total, COUNTIF({complete}) AS referring,
  COUNTIF({complete} AND parents.key_0 IS NULL) AS orphans
FROM (SELECT {_key_columns(child, key.columns)} FROM {child.source} WHERE {rows}) AS children
LEFT JOIN (
  SELECT DISTINCT {_key_columns(parent, key.parent_columns)} FROM {parent.source} WHERE {parent.everything()}
) AS parents ON {" AND ".join(f"children.{name} = parents.{name}" for name in names)}"""
    protected = any(map(child.protects, key.columns)) or any(map(parent.protects, key.parent_columns))

    def judge(answer: list[Row]) -> Iterator[Outcome]:
        total = _total(answer, window)
        orphans, referring = answer[0]["orphans"], answer[0]["referring"]
        if protected and total >= LOOKS_MASKED and orphans == referring:
            raise Unchecked("No row matched on a protected key, as happens when the column is masked.", NEEDS_READER)
        if orphans:
            yield codes.FOREIGN_KEY_ORPHANED(
                f"The foreign key {subject} has no parent for {_share(orphans, referring, window)}.",
                _REMEDY,
                table=declared.ref,
                column=key.columns[0],
                at=key.declared_at or declared.declared_at,
                rows=orphans,
            )

    return Probe(subject, window, [Query(child, sql)], judge, protected, is_small=child.is_small and parent.is_small)


def _total(answer: list[Row], window: Window | None) -> int:
    if answer[0]["total"]:
        return int(answer[0]["total"])
    if window:
        raise Unchecked(f"There are no rows in {window}.", _READ_ALL, Severity.INFO)
    raise Unchecked("There are no rows.", severity=Severity.INFO)


def _share(rows: int, total: int, window: Window | None) -> str:
    when = f" in {window}" if window else ""
    return f"{count(rows, 'row')} ({percent(rows, total)}){when}"
