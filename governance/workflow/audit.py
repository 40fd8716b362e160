"""`governance audit`: plan each check's queries, run them under one cap, and say what was and was not seen."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from itertools import chain, zip_longest
from typing import Any, TypeVar

from pydantic import ByteSize, TypeAdapter, ValidationError

from governance.audit import consistency, hidden_fields, keys, mirrors, volume
from governance.audit.batches import Batch, batched
from governance.audit.probe import NEEDS_READER, AuditRun, Gap, Measured, Probe, Row
from governance.audit.sql import MAX_ROWS, Unchecked
from governance.bigquery.pool import concurrently
from governance.bigquery.queries import QueryRunner, size
from governance.bigquery.warehouse import Warehouse
from governance.codes import audit as codes
from governance.codes.bigquery import PERMISSION_DENIED
from governance.codes.config import BAD_USAGE
from governance.codes.queries import QUERY_OVER_BUDGET
from governance.config import Config
from governance.config.audit import check_names
from governance.findings import Finding, InputError, ServiceError, Severity, count
from governance.hints import did_you_mean
from governance.report.model import LineChart, Report
from governance.report.waivers import apply_waivers
from governance.resolve.reader import Offline
from governance.resolve.resolver import Resolver
from governance.workflow.project import load_project

T = TypeVar("T")

# In the order in which they draw on the cap.
CHECKS = {
    "hidden-fields": hidden_fields,
    "consistency": consistency,
    "volume": volume,
    "keys": keys,
    "mirrors": mirrors,
}

_DOLLARS_A_TEBIBYTE = 6.25
_EARLIEST = date(2000, 1, 1)


@dataclass
class _Result:
    """What became of one check."""

    probes: list[Probe]
    findings: list[Finding]
    unchecked: int
    checked: int = 0
    charts: list[LineChart] = field(default_factory=list)
    measured: dict[str, Measured] = field(default_factory=dict)

    def record(self, probe: Probe, rows: list[Row]) -> None:
        """Raises Unchecked if the rows settle nothing."""
        if len(rows) > MAX_ROWS:
            remedy = "See whether its names hold values, or name fewer properties."
            raise Unchecked(f"It gave more than {MAX_ROWS:,} different counts.", remedy, Severity.ERROR)
        for outcome in probe.judge(rows):
            if isinstance(outcome, Finding):
                self.findings.append(outcome)
            elif isinstance(outcome, LineChart):
                self.charts.append(outcome)
            else:
                self.measured[probe.subject] = outcome
        self.checked += 1

    @property
    def status(self) -> str:
        if not self.checked:
            return "not checked" if self.unchecked else "skipped"
        gaps = any(each.code in (codes.NOT_CHECKED, codes.WINDOW_ONLY) for each in self.findings)
        return "partly checked" if self.unchecked or gaps else "checked"


def run_audit(
    config: Config,
    *,
    checks: Sequence[str],
    select: Sequence[str],
    until: date | None,
    dry_run: bool,
    whole_tables: bool,
    max_bytes_billed: str | None,
) -> Report:
    today = datetime.now(UTC).date()
    chosen = _chosen(checks) or config.audit.checks
    cap = _bytes(max_bytes_billed) if max_bytes_billed else int(config.audit.max_bytes_billed)
    if until and not _EARLIEST <= until <= today:
        raise InputError(BAD_USAGE(f"--until must be a day from {_EARLIEST} to today, which is {today} in UTC."))
    project = load_project(config)
    warehouse = Warehouse.connect(config.bigquery)
    run = AuditRun(
        config,
        declared=project.tables,
        resolver=Resolver(project, Offline()),
        streams=project.streams,
        live=warehouse,
        resources=warehouse.resources,
        today=today,
        until=until,
        whole_tables=whole_tables,
        select=select,
    )
    results = {name: _planned(name, run) for name in CHECKS if name in (chosen or CHECKS)}
    idle = [name for name, result in results.items() if not result.probes and not result.unchecked]
    if (chosen and idle) or len(idle) == len(results):
        if warehouse.failures:
            raise ServiceError(*warehouse.failures)
        raise InputError(*(BAD_USAGE(_skipped(name, run), CHECKS[name].NEEDS) for name in idle))
    for name in idle:
        results[name].findings.append(codes.CHECK_SKIPPED(_skipped(name, run), CHECKS[name].NEEDS))

    projects = (probe.table.project for result in results.values() for probe in result.probes)
    billing_project = config.audit.billing_project or next(projects, "")
    runner = QueryRunner(warehouse.api, billing_project, cap)
    report = _estimate(results, runner, cap) if dry_run else _run(results, runner)
    return apply_waivers(replace(report, findings=(*warehouse.failures, *report.findings)), config)


def _chosen(checks: Sequence[str]) -> list[str]:
    names = check_names([name for each in checks for name in each.split(",")])
    unknown = [name for name in names if name not in CHECKS]
    if unknown:
        known = f"The checks are: {', '.join(CHECKS)}."
        findings = (BAD_USAGE(f'There is no check "{name}".', did_you_mean(name, CHECKS) or known) for name in unknown)
        raise InputError(*findings)
    return names


def _bytes(text: str) -> int:
    try:
        return int(TypeAdapter(ByteSize).validate_python(text))
    except ValidationError:
        raise InputError(BAD_USAGE(f'--max-bytes-billed "{text}" is not a size, such as 20GB.')) from None


def _planned(name: str, run: AuditRun) -> _Result:
    planned = list(CHECKS[name].plan(run))
    gaps = [each.finding for each in planned if isinstance(each, Gap)]
    return _Result([each for each in planned if isinstance(each, Probe)], gaps, len(gaps))


def _skipped(name: str, run: AuditRun) -> str:
    where = " among the selected tables" if run.select else ""
    return f"The {name} check has nothing to look at{where}."


def _run(results: dict[str, _Result], runner: QueryRunner) -> Report:
    for name, result in results.items():
        gaps: list[Gap] = []
        for batch, answer in _send_queries(runner.run, batched(result.probes), f"Auditing {name}"):
            if isinstance(answer, ServiceError):
                gaps += (_failure(probe, answer) for probe in batch.probes)
                continue
            for probe, rows in batch.split(list(chain.from_iterable(answer))):
                try:
                    result.record(probe, rows)
                except Unchecked as reason:
                    gaps.append(Gap(probe.subject, reason, probe.table))
        result.unchecked += len(gaps)
        result.findings += _grouped_by_reason(gaps)
    checked = sum(each.checked for each in results.values())
    unchecked = sum(each.unchecked for each in results.values())
    return Report(
        "audit",
        f"{_headline(results)} Billed {size(runner.bytes_billed)}.",
        tuple(finding for result in results.values() for finding in result.findings),
        summary={"checked": checked, "not_checked": unchecked, "bytes_billed": runner.bytes_billed},
        body="\n".join(line for name, result in results.items() for line in _coverage(name, result)),
        data={"checks": {name: _as_json(result) for name, result in results.items()}},
        charts=tuple(chart for result in results.values() for chart in result.charts),
        needs_action=not checked,
    )


def _send_queries(
    send: Callable[[str, str | None], T], batches: Iterable[Batch], label: str
) -> Iterator[tuple[Batch, list[T] | ServiceError]]:
    """Each batch with its queries' answers. One failure fails a probe, as shares of a partial total would mislead."""
    planned = [(batch, batch.queries) for batch in batches]
    regions = {query.sql: query.table.live.region for _, queries in planned for query in queries}
    outcomes = dict(concurrently(lambda sql: send(sql, regions[sql]), regions, label))
    again: list[Batch] = []
    for batch, queries in planned:
        parts = [outcomes[query.sql] for query in queries]
        failure = next((part for part in parts if isinstance(part, ServiceError)), None)
        narrower = _narrower(batch, failure) if failure else []
        again += (Batch([probe]) for probe in narrower)
        if not narrower:
            yield batch, failure or [part for part in parts if not isinstance(part, ServiceError)]
    if again:
        yield from _send_queries(send, again, label)


def _narrower(batch: Batch, failure: ServiceError) -> Sequence[Probe]:
    """What may still succeed. Probes that shared a query are sent singly, so that one failure stops no other."""
    if batch.is_shared:
        return batch.probes
    fallback = batch.probes[0].if_refused
    return [fallback] if fallback and failure.findings[0].code is PERMISSION_DENIED else []


def _failure(probe: Probe, error: ServiceError) -> Gap:
    cause = error.findings[0]
    by_tag = cause.code is PERMISSION_DENIED and re.search("(?i)policy tag|fine-?grained", cause.message)
    if by_tag and probe.reads_protected:
        reason = Unchecked("The account may not read its protected columns.", NEEDS_READER)
        return Gap(probe.subject, reason, probe.table)
    return Gap(probe.subject, Unchecked(cause.message, cause.remedy), probe.table, code=cause.code)


def _grouped_by_reason(gaps: list[Gap]) -> Iterator[Finding]:
    """Many empty tables, or many queries that fail for one cause, are one finding."""
    alike: dict[str, list[Gap]] = defaultdict(list)
    for gap in gaps:
        alike[str(gap.reason)].append(gap)
    for first, *others in alike.values():
        if others and (first.reason.severity is Severity.INFO or first.code.incomplete):
            together = replace(first, subject=f"{first.subject} and {len(others):,} more", table=None)
            yield replace(together.finding, details={"subjects": [gap.subject for gap in (first, *others)]})
        else:
            yield from (gap.finding for gap in (first, *others))


def _headline(results: dict[str, _Result]) -> str:
    statuses = Counter(result.status for result in results.values())
    words = {
        "checked": "ran in full",
        "partly checked": "ran in part",
        "not checked": "could not run",
        "skipped": "skipped",
    }
    parts = [f"{statuses[status]} {word}" for status, word in words.items() if statuses[status]]
    return f"Of {count(len(results), 'check')}: {', '.join(parts)}."


def _coverage(name: str, result: _Result) -> list[str]:
    windows = dict.fromkeys(str(probe.window or "whole tables") for probe in result.probes)
    seen = f"{result.checked:,} of {len(result.probes):,} in {' and '.join(windows)}" if result.checked else ""
    return [f"{name:<15}{result.status:<16}{seen}".rstrip(), *(f"  {each.line}" for each in result.measured.values())]


def _as_json(result: _Result) -> dict[str, Any]:
    return {
        "status": result.status,
        "checked": result.checked,
        "not_checked": result.unchecked,
        "measured": {subject: each.figures for subject, each in result.measured.items()},
    }


def _estimate(results: dict[str, _Result], runner: QueryRunner, cap: int) -> Report:
    findings = [finding for result in results.values() for finding in result.findings]
    queries: list[dict[str, Any]] = []
    for name, result in results.items():
        gaps: list[Gap] = []
        for batch, answer in _send_queries(runner.estimate, batched(result.probes), f"Estimating {name}"):
            if isinstance(answer, ServiceError):
                gaps += (_failure(probe, answer) for probe in batch.probes)
            costs = () if isinstance(answer, ServiceError) else answer
            for query, cost in zip_longest(batch.queries, costs):
                queries.append({"check": name, "subject": batch.subject, "bytes": cost, "sql": query.sql})
        findings += _grouped_by_reason(gaps)
    total = sum(query["bytes"] or 0 for query in queries)
    if total > cap:
        message = f"The queries would bill {size(total)}, so the cap of {size(cap)} would stop some of them."
        findings.append(QUERY_OVER_BUDGET(message, "Raise max_bytes_billed, or ask for fewer checks, tables or days."))
    dollars = total / 2**40 * _DOLLARS_A_TEBIBYTE
    return Report(
        "audit",
        f"Dry run: nothing was checked. {count(len(queries), 'query', 'queries')} would bill about {size(total)}, "
        f"which is ${dollars:,.2f} at ${_DOLLARS_A_TEBIBYTE} a TiB. The cap is {size(cap)}.",
        tuple(findings),
        summary={"queries": len(queries), "estimated_bytes": total},
        body="\n".join(map(_as_sql, queries)),
        data={"queries": queries},
    )


def _as_sql(query: dict[str, Any]) -> str:
    cost = "cost unknown" if query["bytes"] is None else size(query["bytes"])
    # On one line, so that a name cannot end the comment.
    comment = " ".join(f"{query['check']}: {query['subject']}, {cost}".split())
    return f"-- {comment}\n{query['sql']};\n"
