"""One project's job history in one region."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple

from governance.bigquery import history_sql
from governance.bigquery.job_details import JobName, default_home, with_named_reads
from governance.bigquery.queries import Parameter, QueryRunner
from governance.codes.copies import HISTORY_TOO_LONG
from governance.findings import ServiceError
from governance.jobs import Job, JobScript
from governance.model import TableRef

MAX_ROWS = 100_000


class Transfers(NamedTuple):
    """The copy jobs into one table, or the extract jobs. The newest is first."""

    destination: TableRef | None
    is_read: bool
    jobs: list[JobName]


class Reached(NamedTuple):
    tables: set[TableRef]
    """In lower case, as are the next two."""
    frontier: set[TableRef]
    """Those of `tables` whose own copies were not looked for."""
    wildcards: set[TableRef]
    written: set[TableRef]
    """Those of `tables`, and of the starts, that a job writes to."""


@dataclass(frozen=True)
class RegionLog:
    project: str
    region: str
    days: int
    runner: QueryRunner

    def tagged(self) -> list[TableRef]:
        rows = self._rows(history_sql.TAGGED)
        return [TableRef(self.project, row["table_schema"], row["table_name"]) for row in rows]

    def transfers(self) -> list[Transfers]:
        found = []
        for row in self._rows(history_sql.TRANSFERS, days=self.days):
            jobs = [self.name(job_id) for job_id in row["job_ids"]]
            found.append(Transfers(row["target"] and TableRef.parse(row["target"]), row["is_read"], jobs))
        return found

    def read_among(self, tables: Collection[TableRef], families: Collection[TableRef]) -> list[TableRef]:
        prefixes = [name.removesuffix("*") for name in _names(families)]
        rows = self._rows(history_sql.READ, days=self.days, tables=_names(tables), prefixes=prefixes)
        return [TableRef.parse(row["name"]) for row in rows]

    def reached(self, tables: Collection[TableRef], results: Collection[TableRef]) -> Reached:
        rows = self._rows(history_sql.REACHED, days=self.days, tables=_names(tables), results=_names(results))
        hops = {TableRef.parse(row["name"]): row["hop"] for row in rows}
        return Reached(
            {ref for ref, hop in hops.items() if hop},
            {ref for ref, hop in hops.items() if hop == history_sql.HOPS},
            {ref for ref, hop in hops.items() if hop is None},
            {TableRef.parse(row["written"]) for row in rows if row["written"]},
        )

    def writes(self, tables: Collection[TableRef], *, is_first: bool) -> list[Job]:
        rows = self._rows(
            history_sql.WRITES, days=self.days, tables=_names(tables), is_first=is_first, varies=history_sql.VARIES
        )
        return [job for row in rows for job in self._runs(row)]

    def queries(self, tables: Collection[TableRef], days: int) -> list[tuple[Job, int]]:
        """Each with how often it ran. They stand for many runs, so they have no id or time of their own."""
        days, now = min(days, self.days), datetime.now(UTC)
        found = []
        for row in self._rows(history_sql.QUERIES, days=days, tables=_names(tables), varies=history_sql.LITERALS):
            reads = tuple(map(TableRef.parse, row["sources"]))
            job = Job("", row["account"], now, now, default_home(self.project), None, reads, row["statement"])
            found.append((job, row["times"]))
        return found

    def name(self, job_id: str) -> JobName:
        return JobName(self.project, self.region, job_id)

    def _runs(self, row: dict[str, Any]) -> Iterator[Job]:
        """Its first run and its last two, and one job for all between."""
        by_id = {run["job_id"]: run for run in (*row["earliest"], *reversed(row["latest"]))}
        first, *later = (self._job(row, run) for run in by_id.values())
        yield from (first, *later)
        if row["times"] > len(by_id):
            yield replace(first, started=first.ended, ended=later[0].started, is_repeated=True)

    def _job(self, row: dict[str, Any], run: dict[str, Any]) -> Job:
        script = None
        if run["script_started"]:
            reads = tuple(map(TableRef.parse, row["script_sources"]))
            script = JobScript(row["whole_script"] or "", run["script_started"], reads)
        job = Job(
            run["job_id"],
            row["account"],
            run["start_time"],
            run["end_time"],
            default_home(self.project),
            row["target"] and TableRef.parse(row["target"]),
            tuple(map(TableRef.parse, row["sources"])),
            row["statement"],
            script,
            in_transaction=row["in_transaction"],
        )
        return with_named_reads(job, knows_defaults=False)

    def _rows(self, sql: str, **parameters: Parameter) -> list[dict[str, Any]]:
        stream = self.runner.stream(history_sql.in_region(sql, self.project, self.region), self.region, parameters)
        rows = list(islice(stream, MAX_ROWS + 1))
        if len(rows) > MAX_ROWS:
            message = f"The job history of {self.project} in {self.region} has more than {MAX_ROWS:,} things to follow."
            raise ServiceError(HISTORY_TOO_LONG(message, "Lower copies.days."))
        return rows


def _names(tables: Collection[TableRef]) -> list[str]:
    return sorted(map(str, tables))
