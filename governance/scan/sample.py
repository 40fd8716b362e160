"""Checks values inside BigQuery. Only counts come back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from governance.bigquery.partitions import every_partition
from governance.bigquery.pool import concurrently
from governance.bigquery.queries import QueryRunner
from governance.bigquery.resources import Resource
from governance.bigquery.sql import quote_name, quote_table, uncollated
from governance.codes.bigquery import PERMISSION_DENIED, SERVICE_FAILED
from governance.codes.queries import QUERY_FAILED
from governance.findings import Finding, ServiceError, count
from governance.model import LiveColumn, LiveTable, TableRef
from governance.resolve.shards import family_of
from governance.scan.classifier import Classifier, Confidence, Verdict
from governance.scan.detectors import CARD, CODE, DETECTORS, IBAN
from governance.scan.judge import Judge
from governance.scan.store import Store

_TYPES = ("STRING", "JSON", "INT64")
_COLUMNS_A_QUERY = 500
# BigQuery samples whole blocks of about this size, so it reads all of a smaller table anyway.
_BLOCK_BYTES = 1024**3
_LONGEST_VALUE = 10_000
# Every row has this cell, so that a query that sees no row can be told from one that sees only nulls.
_ANY_ROW = -1


class _SampleQuery(NamedTuple):
    table: LiveTable
    columns: Sequence[LiveColumn]
    resource: Resource


class Sampler:
    def __init__(self, runner: QueryRunner, classifier: Classifier, rows: int) -> None:
        self._runner = runner
        self._classifier = classifier
        self._rows = rows
        self.counts: Counter[str] = Counter(columns_sampled=0, columns_not_sampled=0)
        self.findings: list[Finding] = []

    def sample(self, store: Store, judge: Judge) -> dict[TableRef, dict[str, Verdict]]:
        """What the values show, by family and column key."""
        found: dict[TableRef, dict[str, Verdict]] = {}
        jobs = self._jobs(store, judge)
        for job, outcome in concurrently(self._run, jobs, "Sampling"):
            ref = job.table.ref
            if isinstance(outcome, ServiceError):
                self.counts["columns_not_sampled"] += len(job.columns)
                cause = outcome.findings[0]
                message = f"{count(len(job.columns), 'column')} of {ref} went unsampled. {outcome}"
                self.findings.append(cause.code(message, cause.remedy, table=ref))
                continue
            self.counts["columns_sampled"] += len(job.columns)
            for counts in outcome:
                column = job.columns[counts["position"]]
                verdict = self._verdict(column, counts)
                if verdict:
                    found.setdefault(family_of(ref), {})[column.key] = verdict
        return found

    def _run(self, job: _SampleQuery) -> list[dict[str, Any]]:
        blocks = _blocks(job.resource)
        try:
            answer = self._runner.run(_query(job, blocks, self._rows), job.table.region)
        except ServiceError as error:
            # TABLESAMPLE is refused under row-level security, of which a table's metadata says nothing.
            if not blocks or error.findings[0].code not in (SERVICE_FAILED, QUERY_FAILED):
                raise
            answer = self._runner.run(_query(job, "", self._rows), job.table.region)
        if not answer and int(job.resource.get("numRows") or 0):
            remedy = "Add the account to a row access policy of the table, or exclude the table."
            raise ServiceError(PERMISSION_DENIED("The table has rows, but the account sees none.", remedy))
        return [counts for counts in answer if counts["position"] != _ANY_ROW]

    def _jobs(self, store: Store, judge: Judge) -> Iterator[_SampleQuery]:
        """A family's column is sampled once, in the newest shard that has rows and leaves it bare."""
        for _, members in judge.families(table for table in store.scanned() if not table.kind.is_view):
            done: set[str] = set()
            for table, resolution in members:
                unsuspected = judge.unsuspected(table, resolution)
                columns = [each for each in unsuspected if each.type in _TYPES and each.key not in done]
                resource = (store.resource(table.ref) if columns else None) or {}
                if resource.get("numRows") != "0" or resource.get("streamingBuffer") or resource["type"] == "EXTERNAL":
                    done.update(column.key for column in columns)
                    for some in _batches(table, columns):
                        yield _SampleQuery(table, some, resource)

    def _verdict(self, column: LiveColumn, counts: Mapping[str, Any]) -> Verdict | None:
        total = counts["total"]
        for number, detector in enumerate(DETECTORS):
            matches = counts[f"matches_{number}"]
            # The name says that it is a version, or a postcode that the classifier has found not to be a person's.
            is_named = self._classifier.is_named_for(column.path, detector.category)
            cleared = detector.also_impersonal and (is_named or "version" in column.key)
            if matches >= max(detector.least, detector.share * counts[f"among_{number}"]) and not cleared:
                confidence = Confidence.HIGH if matches * 2 >= total and matches > 2 else Confidence.MEDIUM
                reason = f"a sample has {detector.plural} in {matches:,} of {count(total, 'distinct value')}"
                return Verdict(detector.category, confidence, reason)
        return None


def _batches(table: LiveTable, columns: list[LiveColumn]) -> Iterator[list[LiveColumn]]:
    """Fields that share a record with a protected one go apart, so that a refusal to read it costs only them."""
    guarded = {column.key.partition(".")[0] for column in table.leaves if column.is_marked}
    for apart in (False, True):
        group = [column for column in columns if (column.key.partition(".")[0] in guarded) is apart]
        yield from (group[start : start + _COLUMNS_A_QUERY] for start in range(0, len(group), _COLUMNS_A_QUERY))


def _query(job: _SampleQuery, blocks: str, rows: int) -> str:
    """One row of counts for each column that has values. It names no other column, so no protected one is read."""
    table, columns, resource = job
    single, repeated = [f"STRUCT({_ANY_ROW} AS position, 'row' AS value)"], []
    for position, column in enumerate(columns):
        value, arrays = _reach(table, column)
        text = f"TO_JSON_STRING({value})" if column.type == "JSON" else f"CAST({value} AS STRING)"
        cell = f"STRUCT({position} AS position, {uncollated(text)} AS value)"
        if arrays:
            repeated.append(f"ARRAY(SELECT {cell} FROM {' CROSS JOIN '.join(arrays)})")
        else:
            single.append(cell)
    parts = [f"[{', '.join(single)}]", *repeated]
    cells = f"ARRAY_CONCAT({', '.join(parts)})" if len(parts) > 1 else parts[0]
    matches = ",\n".join(
        f"  COUNTIF({each.test}) AS matches_{number}, COUNTIF({each.among}) AS among_{number}"
        for number, each in enumerate(DETECTORS)
    )
    return f"""\
WITH sampled AS (
  SELECT {cells} AS cells
  FROM {quote_table(table.ref)} AS _row_{blocks}
  WHERE {every_partition(table, resource, "_row_") or "TRUE"}
  LIMIT {rows}
), texts AS (
  SELECT DISTINCT cell.position AS position, TRIM(SUBSTR(cell.value, 1, {_LONGEST_VALUE})) AS text
  FROM sampled CROSS JOIN UNNEST(sampled.cells) AS cell
), codes AS (
  SELECT position, text, {CODE} AS code FROM texts WHERE text != ''
)
SELECT
  position,
  COUNT(*) AS total,
{matches}
FROM (SELECT position, text, code, {IBAN} AS iban, {CARD} AS card FROM codes)
GROUP BY position"""


def _reach(table: LiveTable, column: LiveColumn) -> tuple[str, list[str]]:
    """A leaf's value, and the arrays to unnest on the way to it."""
    value, arrays, parts = "_row_", list[str](), column.path.split(".")
    for depth, part in enumerate(parts, 1):
        value = f"{value}.{quote_name(part)}"
        if table.columns[".".join(parts[:depth]).lower()].repeated:
            arrays.append(f"UNNEST({value}) AS _item_{depth}")
            value = f"_item_{depth}"
    return value, arrays


def _blocks(resource: Resource) -> str:
    size = int(resource.get("numBytes") or 0)
    if size <= _BLOCK_BYTES:
        return ""
    return f" TABLESAMPLE SYSTEM ({max(100 * _BLOCK_BYTES / size, 0.0001):.4f} PERCENT)"
