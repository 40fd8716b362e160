"""The jobs that may have moved hidden values, from the history of several projects and regions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

from governance.bigquery.history_sql import MAX_LOOKUPS, MAX_QUERIES
from governance.bigquery.job_details import JobName, get_job
from governance.bigquery.pool import WORKERS, concurrently
from governance.bigquery.queries import QueryRunner
from governance.bigquery.region_log import Reached, RegionLog, Transfers
from governance.bigquery.warehouse import Warehouse
from governance.codes import bigquery as codes
from governance.codes.copies import HISTORY_TOO_LONG, QUERIES_UNCHECKED
from governance.config import Config
from governance.config.copies import CopySettings
from governance.deadline import in_background
from governance.findings import ServiceError
from governance.jobs import NO_DATASET, Job, Links, is_anonymous
from governance.model import INLINED, TableRef
from governance.reach import reachable
from governance.resolve.shards import covers, family_of, is_wildcard
from governance.resolve.timeline import writes_of
from governance.sql.effects import Action, effect_of
from governance.sql.text import in_dataset, mentions, routine_definitions

T = TypeVar("T")

_PERMISSIONS = (
    "Grant the account bigquery.jobs.listAll and bigquery.jobs.get (roles/bigquery.resourceViewer) and "
    "roles/bigquery.metadataViewer on each of copies.projects, and roles/bigquery.jobUser on the billing project."
)


_OnWritten = Callable[[list[TableRef]], None]
"""Is told, from any thread, of tables that jobs have written to, before those jobs are read."""


def open_history(warehouse: Warehouse, config: Config) -> JobHistory | None:
    """Its first queries start at once, and run while the tables are read."""
    if not config.copies:
        return None
    history = JobHistory(warehouse, config.copies)
    history.open_logs()
    return history


class _FirstAnswers(NamedTuple):
    transfers: Future[list[Transfers]]
    tagged: Future[list[TableRef]]


class JobHistory:
    """A part that cannot be read is a failure of the warehouse's, and costs no other part."""

    def __init__(self, warehouse: Warehouse, settings: CopySettings) -> None:
        self._warehouse = warehouse
        self._settings = settings
        billing_project = settings.billing_project or settings.projects[0]
        self._runner = QueryRunner(warehouse.api, billing_project, settings.max_bytes_billed)
        self._logs: dict[RegionLog, _FirstAnswers] = {}
        self._failed: set[RegionLog] = set()
        self._jobs: dict[tuple[JobName, bool], Job] = {}
        self._details: dict[JobName, Job | None] = {}
        self._transfers: list[Transfers] = []
        self._links: dict[TableRef, set[TableRef]] = {}
        """These names, and those of the tables that are reached, are in lower case."""
        self._wildcards: set[TableRef] = set()
        self._found: list[Job] | None = None
        self._reached: set[TableRef] = set()
        self._followed: dict[RegionLog, set[TableRef]] = {}
        self._families: set[TableRef] | None = None
        self._results: set[TableRef] = set()
        self._head_start: Future[set[TableRef]] | None = None
        self._on_written: _OnWritten = lambda _: None
        self.is_whole = True

    def start(self, hiding: Collection[TableRef], links: Links, on_written: _OnWritten) -> None:
        """Looks for copies in the background, from what is declared.

        The jobs' text is left to `jobs`: it is most of the bill, and one more table would mean reading it all again.
        """
        self._on_written = on_written
        self._head_start = in_background(lambda: self._reach_from(self._starts(hiding, links), _families_of(hiding)))

    def jobs(self, hiding: Collection[TableRef], links: Links) -> list[Job]:
        """A later call reads only what the earlier ones did not reach."""
        reached_early = self._head_start.result() if self._head_start else set()
        # A project that only pays for jobs has no dataset to show where they ran.
        self.open_logs(
            each.region for each in self._warehouse.read(ref for ref in hiding if "*" not in ref.name).values()
        )
        reached = self._reached | reached_early | self._starts(hiding, links)
        families = _families_of(hiding)
        while True:
            reached = self._reach_from(reached, families)
            if reached == self._reached:
                self._found = self._with_details(reached)
                return self._found
            self._fetch(reached - self._reached, is_first=not self._reached)
            self._reached = reached

    def queries_of(self, tables: Collection[TableRef], days: int) -> list[tuple[Job, int]]:
        """After `jobs`. These only inform, so a part that cannot be read is left out with a note."""
        names = list(map(TableRef.lower, tables))
        logs = [log for log in self._logs if log not in self._failed]
        found: list[tuple[Job, int]] = []
        for log, outcome in concurrently(lambda log: log.queries(names, days), logs, "Reading job history"):
            where = f"{log.project} in {log.region}"
            if isinstance(outcome, ServiceError):
                self._warehouse.note_failure(QUERIES_UNCHECKED(f"The queries of {where} were not looked at. {outcome}"))
                continue
            if len(outcome) > MAX_QUERIES:
                message = f"Only the {MAX_QUERIES:,} most frequent queries of {where} were looked at."
                self._warehouse.note_failure(QUERIES_UNCHECKED(message))
            found += outcome[:MAX_QUERIES]
        return found

    def accounts_that_fill(self, tables: Container[TableRef]) -> set[str]:
        """After `jobs`, and only for tables that hidden values reach."""
        return {job.account.lower() for job in self._found or () if job.destination in tables}

    def open_logs(self, other_regions: Iterable[str | None] = ()) -> None:
        settings, regions_of = self._settings, self._warehouse.regions
        regions = sorted(filter(None, set(other_regions).union(*map(regions_of, settings.projects))))
        logs = (
            RegionLog(project, each, settings.days, self._runner) for project in settings.projects for each in regions
        )
        pool = ThreadPoolExecutor(WORKERS)
        for log in (each for each in logs if each not in self._logs):
            self._families = None  # The new log has yet to be asked what it reads.
            has_datasets = log.region in regions_of(log.project)
            self._logs[log] = _FirstAnswers(
                pool.submit(log.transfers), pool.submit(log.tagged if has_datasets else list)
            )
        pool.shutdown(wait=False)

    def _starts(self, hiding: Collection[TableRef], links: Links) -> set[TableRef]:
        """Notes the links and the copy jobs. Gives the hiding tables, and those that have tags."""
        for source, targets in links.items():
            self._link([source], targets)
        transfers = self._ask(lambda log: self._logs[log].transfers.result(), self._logs)
        self._transfers = [each for _, found in transfers for each in found]
        answers = self._ask(lambda log: self._logs[log].tagged.result(), self._logs)
        tagged = (ref for _, found in answers for ref in found)
        return {ref.lower() for ref in (*hiding, *tagged)}

    def _reach_from(self, starts: set[TableRef], families: set[TableRef]) -> set[TableRef]:
        """As far as can be told without the text of any more jobs."""
        if self._families is None or not families <= self._families:
            self._note_reads(families)
            self._families = families.union(self._families or ())
        self._follow_transfers()
        # A shard with hidden values may have expired since it was copied.
        shards = {ref for ref in self._links if any(covers(family, ref) for family in families)}
        copied_results = set(filter(is_anonymous, self._links))
        if copied_results != self._results:
            self._results, self._followed = copied_results, {}
        return self._reach(starts | shards)

    def _note_reads(self, families: set[TableRef]) -> None:
        """Of shards, and of what copy jobs made, which may be read from another project or through a wildcard."""
        copied = {each.destination.lower() for each in self._transfers if each.destination and not each.is_read}
        answers = self._ask(lambda log: log.read_among(copied, families), self._logs) if copied or families else []
        read = {ref for _, found in answers for ref in found}
        wildcards = set(filter(is_wildcard, read))
        self._link(read - wildcards, ())
        self._link((ref for ref in copied if any(covers(wildcard, ref) for wildcard in wildcards)), ())

    def _reach(self, reached: set[TableRef]) -> set[TableRef]:
        followed = {log: self._followed.setdefault(log, set()) for log in self._logs}
        while True:
            reached = set(reachable(reached, self._made_from))
            # No job can name an inlined model, so one is not worth a query.
            real = {ref for ref in reached if not ref.name.endswith(INLINED)}
            new = {log: real - followed[log] for log in self._logs if log not in self._failed}
            new = {log: tables for log, tables in new.items() if tables}
            if not new:
                return reached
            for log, found in self._ask(partial(_reached_in, new, self._results), new):
                followed[log] |= new[log] | (found.tables - found.frontier)
                reached |= found.tables
                self._wildcards |= found.wildcards
                self._on_written(sorted(ref for ref in found.written if not is_anonymous(ref)))

    def _made_from(self, ref: TableRef) -> Iterator[TableRef]:
        yield from self._links.get(ref, ())
        # A clone can name its source with no dataset, which only the job's details give.
        yield from self._links.get(_bare(ref), ())
        yield from (wildcard for wildcard in self._wildcards if covers(wildcard, ref))

    def _fetch(self, tables: set[TableRef], *, is_first: bool) -> None:
        for log, jobs in self._ask(lambda log: log.writes(tables, is_first=is_first), self._logs):
            self._add({(log.name(job.id), job.is_repeated): job for job in jobs})

    def _add(self, jobs: dict[tuple[JobName, bool], Job]) -> None:
        self._jobs |= jobs
        for write in writes_of(jobs.values(), TableRef.lower):
            if write.job and write.table:
                self._link((*write.copied, *write.job.all_reads), [write.table])

    def _link(self, sources: Iterable[TableRef], targets: Collection[TableRef]) -> None:
        for source in sources:
            name = _bare(source) if source.dataset == NO_DATASET else source
            self._links.setdefault(name.lower(), set()).update(map(TableRef.lower, targets))

    def _follow_transfers(self) -> None:
        """Each takes a call, so leave out those whose values are gone."""
        while True:
            read = set(self._links)
            names = [name for each in self._transfers for name in self._wanted(each, read) if name not in self._details]
            if not names:
                return
            self._look_up(names)
            found = ((name, self._details[name]) for name in names)
            self._add({(name, False): job for name, job in found if job})
            self._link((ref for job in self._jobs.values() if not job.destination for ref in job.reads), ())

    def _wanted(self, transfers: Transfers, read: set[TableRef]) -> list[JobName]:
        table, is_read, names = transfers
        if table is None or is_read or not read.isdisjoint((table.lower(), _bare(table))):
            return names
        if not self._warehouse.may_exist(table):
            return []
        if names[0] not in self._details:
            return names[:1]
        newest = self._details[names[0]]
        return [] if newest and newest.replaces else names

    def _with_details(self, reached: set[TableRef]) -> list[Job]:
        jobs = {key: job for key, job in self._jobs.items() if _touches(job, reached) and not _defines_routine(job)}
        writes = Counter(job.destination for job in jobs.values())
        read = {ref for job in jobs.values() for ref in job.reads}
        wanted = []
        for (name, _), job in jobs.items():
            is_alone = writes[job.destination] == 1 and job.destination not in read
            if name not in self._details and _needs_details(job, is_alone=is_alone):
                wanted.append(name)
        self._look_up(list(dict.fromkeys(wanted)))
        detailed = (_detailed(job, self._details.get(name, job)) for (name, _), job in jobs.items())
        return [*filter(None, detailed), *filter(_defines_routine, self._jobs.values())]

    def _look_up(self, names: list[JobName]) -> None:
        """A job that cannot be read stays as the history shows it, if that shows it at all."""
        if len(self._details) + len(names) > MAX_LOOKUPS:
            message = f"More than {MAX_LOOKUPS:,} jobs would have to be read one by one, as copy and extract jobs are."
            self._fail(ServiceError(HISTORY_TOO_LONG(message, "Lower copies.days.")))
            outcomes: Iterable[tuple[JobName, Job | ServiceError | None]] = ()
        else:
            outcomes = concurrently(lambda name: get_job(self._warehouse.api, name), names, "Reading jobs")
        errors = []
        self._details |= {name: self._jobs.get((name, False)) for name in names}
        for name, outcome in outcomes:
            if isinstance(outcome, ServiceError):
                errors.append(outcome)
            else:
                self._details[name] = outcome
        if errors:
            self._fail(errors[0])

    def _ask(self, question: Callable[[RegionLog], T], logs: Iterable[RegionLog]) -> list[tuple[RegionLog, T]]:
        answers = []
        for log, outcome in concurrently(
            question, [log for log in logs if log not in self._failed], "Reading job history"
        ):
            if isinstance(outcome, ServiceError):
                self._failed.add(log)
                self._fail(outcome, f"The job history of {log.project} in {log.region} was not read. ")
            else:
                answers.append((log, outcome))
        return answers

    def _fail(self, error: ServiceError, context: str = "") -> None:
        self.is_whole = False
        for finding in error.findings:
            remedy = _PERMISSIONS if finding.code is codes.PERMISSION_DENIED else finding.remedy
            self._warehouse.note_failure(replace(finding, message=context + finding.message, remedy=remedy))


def _families_of(refs: Iterable[TableRef]) -> set[TableRef]:
    return set(filter(is_wildcard, (family_of(ref).lower() for ref in refs)))


def _bare(ref: TableRef) -> TableRef:
    return TableRef("", NO_DATASET, ref.name.lower())


def _reached_in(starts: dict[RegionLog, set[TableRef]], results: set[TableRef], log: RegionLog) -> Reached:
    return log.reached(starts[log], results)


def _touches(job: Job, reached: set[TableRef]) -> bool:
    tables = (table for write in writes_of([job], TableRef.lower) for table in (write.table, *write.copied))
    return not reached.isdisjoint((*tables, *map(TableRef.lower, job.all_reads)))


def _defines_routine(job: Job) -> bool:
    return any(routine_definitions(job.sql or "", job.home))


def _needs_details(job: Job, *, is_alone: bool) -> bool:
    """`is_alone` if no other job writes to its table or reads it, so that whether it appends changes nothing."""
    if job.sql is None:
        return not is_alone
    effect = effect_of(job.sql)
    if effect.if_not_exists or any(ref.dataset == NO_DATASET for ref in job.reads):
        return True
    if effect.action is Action.QUERY and not is_alone:
        return True
    named = [each.ref for each in mentions(in_dataset(job.sql, job.home), job.home) if each.likely or each.written]
    elsewhere = {ref[1:] for ref in job.reads if ref.project != job.home.project}
    return any(ref.dataset == NO_DATASET or (ref not in job.reads and ref[1:] in elsewhere) for ref in named)


def _detailed(job: Job, details: Job | None) -> Job | None:
    """None for a statement that BigQuery skipped."""
    if details is None:
        return job if job.is_repeated else None
    reads = details.reads if any(ref.dataset == NO_DATASET for ref in job.reads) or not job.reads else job.reads
    return replace(job, home=details.home, replaces=details.replaces, keeps_columns=details.keeps_columns, reads=reads)
