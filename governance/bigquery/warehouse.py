"""What one run has seen of BigQuery, and what it could not see."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from typing import Self, TypeVar

from governance.bigquery.access_api import AccessApi
from governance.bigquery.ahead import Ahead
from governance.bigquery.api import BigQuery, ListedTable
from governance.bigquery.bulk import BulkRead, datasets_worth_listing
from governance.bigquery.data_policies import DataPolicies
from governance.bigquery.failures import is_not_found
from governance.bigquery.policy_tags import PolicyTags
from governance.bigquery.pool import concurrently
from governance.bigquery.resources import Resource, Resources, to_table
from governance.bigquery.routines import Routine
from governance.bigquery.tag_lookup import TagLookup
from governance.bigquery.taxonomies import Taxonomies
from governance.codes import bigquery as codes
from governance.config import BigQuerySettings
from governance.findings import Finding, InputError, ServiceError, Stop
from governance.jobs import is_private
from governance.model import Authorised, DatasetRef, LiveTable, LiveTables, TableRef
from governance.tag_names import TagInfo

T = TypeVar("T")


class Warehouse:
    """The one reader of tables. Each is read once, and kept current as it is written."""

    def __init__(self, api: Callable[[], BigQuery], policy_tags: PolicyTags, access: AccessApi) -> None:
        self._connect = api
        self._policy_tags = policy_tags
        self.data_policies = DataPolicies(lambda: self.api, self.note_failure)
        self.taxonomies = Taxonomies(policy_tags, access, self.note_failure)
        self.tags = TagLookup(policy_tags, self.taxonomies, self.data_policies)
        self.bulk = BulkRead()
        self.live: dict[TableRef, LiveTable] = {}
        self.resources = Resources()
        self.missing: set[TableRef] = set()
        self.unreadable: set[TableRef] = set()
        self.denied: set[TableRef] = set()
        self.unlisted: set[DatasetRef] = set()
        self._refused: set[TableRef] = set()
        self._ahead = Ahead()
        self._failures: dict[Finding, None] = {}
        self._has_answered = False
        self._datasets: dict[str, dict[str, str]] = {}
        self._sees_all: dict[str, bool] = {}
        self._listings: dict[DatasetRef, list[ListedTable]] = {}
        self._names: dict[DatasetRef, set[str] | None] = {}
        self._routines: dict[TableRef, Routine | None] = {}

    @classmethod
    def connect(cls, settings: BigQuerySettings) -> Self:
        return cls(partial(BigQuery, settings), PolicyTags(settings), AccessApi(settings))

    @cached_property
    def api(self) -> BigQuery:
        """Made at first use, so that a project on another warehouse needs no Google credentials."""
        return self._connect()

    @cached_property
    def for_hints(self) -> "Warehouse":
        """For looking at tables that the config does not name. Its failures are none of the run's."""
        return Warehouse(lambda: self.api, self._policy_tags, self.taxonomies.api)

    @property
    def failures(self) -> list[Finding]:
        return list(self._failures)

    def note_failure(self, finding: Finding) -> None:
        self._failures[finding] = None

    def _note_failures(self, findings: Iterable[Finding]) -> None:
        self._failures.update(dict.fromkeys(findings))

    def read(self, refs: Iterable[TableRef]) -> LiveTables:
        tables = {ref: self._remembered(ref) for ref in refs}
        unseen = [ref for ref, table in tables.items() if not (table or ref in self.missing or ref in self.unreadable)]
        shown = self.bulk.take([ref for ref in unseen if ref not in self._ahead])
        self.live |= shown
        tables |= shown
        unseen = [ref for ref in unseen if ref not in shown]
        errors = {}
        for ref, outcome in self.fetch(unseen):
            if isinstance(outcome, ServiceError):
                errors[ref] = outcome
            else:
                tables[ref] = outcome
        if errors and not self._has_answered:
            self._stop_if_nothing_works(list(errors.values()))
        self._note_failures(errors[ref].findings[0] for ref in unseen if ref in errors)
        return {ref: table for ref, table in tables.items() if table}

    def fetch(self, refs: Collection[TableRef]) -> Iterator[tuple[TableRef, LiveTable | ServiceError | None]]:
        """Each table as it arrives, or None if there is no such table. Failures are the caller's to report."""
        if not refs:
            return
        for ref, outcome in concurrently(partial(self._answer, self.api.get_table), refs, "Reading tables"):
            if isinstance(outcome, ServiceError):
                self.unreadable.add(ref)
                if outcome.findings[0].code is codes.PERMISSION_DENIED:
                    self.denied.add(ref)
                yield ref, outcome
            else:
                self._has_answered = True
                yield ref, self.remember(ref, outcome)

    def refused(self, refs: Collection[TableRef]) -> set[TableRef]:
        """Those that the account may not read, which is not put on record. Any other failure is left for `read`."""
        known = (self.missing, self.unreadable, self._refused)
        unseen = [ref for ref in refs if not (self._remembered(ref) or any(ref in each for each in known))]
        for ref, outcome in concurrently(partial(self._answer, self.api.get_table), unseen, "Reading tables"):
            if not isinstance(outcome, ServiceError):
                self.remember(ref, outcome)
            elif outcome.findings[0].code is codes.PERMISSION_DENIED:
                self._refused.add(ref)
        return {ref for ref in refs if ref in self._refused or ref in self.denied}

    def _answer(self, get: Callable[[TableRef], T], ref: TableRef) -> T:
        return self._ahead.result(ref, partial(get, ref))

    def read_ahead(self, refs: Iterable[TableRef]) -> None:
        for ref in refs:
            is_known = ref in self.missing or ref in self.unreadable or ref in self.live
            if ref in self.bulk.unconfirmed or not is_known:
                self._ahead.start(ref, partial(self.api.get_table, ref))

    def list_ahead(self, datasets: Iterable[DatasetRef]) -> None:
        for dataset in dict.fromkeys(datasets):
            self._ahead.start(dataset, partial(_list, self.api, dataset))

    def stop_reading_ahead(self) -> None:
        self._ahead.stop()
        self.bulk.stop()

    def confirm(self, refs: Iterable[TableRef]) -> bool:
        """Fetch those that only a bulk read has shown. False if there are none."""
        shown = {ref: self.live.pop(ref) for ref in dict.fromkeys(refs) if ref in self.bulk.unconfirmed}
        self.bulk.confirm(shown, self.read)
        return bool(shown)

    def view_modified(self, ref: TableRef) -> datetime | None:
        self.confirm([ref])
        live = self.read([ref]).get(ref)
        return live.modified if live else None

    def _remembered(self, ref: TableRef) -> LiveTable | None:
        return self.live.get(ref)

    def _stop_if_nothing_works(self, errors: list[ServiceError]) -> None:
        """With no credentials or no connection, one finding says more than one for each table."""
        cause = errors[0].__cause__
        hopeless = (codes.CREDENTIALS_MISSING, codes.SERVICE_UNREACHABLE, codes.SERVICE_DISABLED)
        is_hopeless = all(each.findings[0].code in hopeless for each in errors)
        if is_hopeless and isinstance(cause, Exception):
            raise ServiceError(self.api.explain(cause, "tables.get", "read any table"))

    def refresh(self, ref: TableRef) -> LiveTable | None:
        return self.remember(ref, self.api.get_table(ref))

    def remember(self, ref: TableRef, resource: Resource | None) -> LiveTable | None:
        if resource is None:
            self.missing.add(ref)
            self.live.pop(ref, None)
        else:
            self.missing.discard(ref)
            self.resources[ref], self.live[ref] = resource, self._to_table(resource, ref)
        return self.live.get(ref)

    def _to_table(self, resource: Resource, ref: TableRef) -> LiveTable:
        return self.data_policies.with_protection(to_table(resource, ref))

    def reread_rebuilt(self, refs: Collection[TableRef]) -> list[LiveTable]:
        """Read again those tables that have been made since they were looked for. It takes one listing a dataset."""
        created = {ref: self.live[ref].created for ref in refs if ref in self.live}

        def rebuilt_in(dataset: DatasetRef) -> list[TableRef]:
            listed = self.api.listing(*dataset)
            return [ref for ref, made, _ in listed if ref in refs and (ref not in created or made != created[ref])]

        rebuilt: list[TableRef] = []
        unlisted = set()
        datasets = {ref.dataset_ref for ref in created}
        for dataset, outcome in concurrently(rebuilt_in, datasets, "Looking for rebuilt tables"):
            if isinstance(outcome, ServiceError):
                message = f"The tables of {'.'.join(dataset)} were all read again, to find any rebuilt ones. {outcome}"
                self.note_failure(codes.REBUILDS_UNCHECKED(message, outcome.findings[0].remedy))
                unlisted.add(dataset)
            else:
                rebuilt += outcome
        rebuilt += (ref for ref in refs if ref.dataset_ref in unlisted)
        for ref in rebuilt:
            self.live.pop(ref, None)
            self.missing.discard(ref)
        return list(self.read(rebuilt).values())

    def routines(self, refs: Iterable[TableRef]) -> Mapping[TableRef, str | None]:
        """The statement that would create each stored function or procedure, or None if there is no such routine.

        One that cannot be read is left out. A denial is not put on record: whether it matters is the caller's to say.
        """
        wanted = list(dict.fromkeys(refs))
        unseen = [ref for ref in wanted if ref not in self._routines]
        outcomes = dict(concurrently(self.api.get_routine, unseen, "Reading routines")) if unseen else {}
        for ref in unseen:
            outcome = outcomes[ref]
            self._routines[ref] = Routine("") if isinstance(outcome, ServiceError) else outcome
            if isinstance(outcome, ServiceError) and outcome.findings[0].code is not codes.PERMISSION_DENIED:
                self._note_failures(outcome.findings)
        found = {ref: self._routines[ref] for ref in wanted}
        return {ref: each.sql if each else None for ref, each in found.items() if each is None or each.sql}

    def routine_modified(self, ref: TableRef) -> datetime | None:
        self.routines([ref])
        routine = self._routines[ref]
        return routine.modified if routine else None

    def datasets(self, project: str) -> list[str]:
        if project not in self._datasets:
            listing = self._attempt(partial(self.api.list_datasets, project))
            self._datasets[project] = listing.locations if listing else {}
            if listing and listing.unreachable:
                message = f"The datasets of {project} in {', '.join(listing.unreachable)} could not be listed."
                self.note_failure(codes.SERVICE_UNREACHABLE(message, "Run again."))
        return list(self._datasets[project])

    def datasets_with(self, project: str, starts: Collection[str], settings: BigQuerySettings) -> list[DatasetRef]:
        locations = {name: self._datasets[project][name] for name in self.datasets(project) if not is_private(name)}
        names = list(locations)
        if settings.read_in_bulk:
            names = datasets_worth_listing(self.api, project, locations, starts, settings.billing_project)
        return [(project, name) for name in sorted(names)]

    def may_hide_datasets(self, project: str) -> bool:
        """A listing leaves out the datasets that the account may not see. Only a grant on the project shows all."""
        if project not in self._sees_all:
            self._sees_all[project] = False
            with suppress(ServiceError):
                held = self.taxonomies.api.held_permissions(f"projects/{project}", ["bigquery.datasets.get"])
                self._sees_all[project] = bool(held)
        return not self._sees_all[project]

    def regions(self, project: str) -> set[str]:
        self.datasets(project)
        return set(self._datasets[project].values())

    def tables(self, project: str, dataset: str) -> list[TableRef]:
        return [each.ref for each in self._listing(project, dataset)]

    def views(self, project: str, dataset: str) -> list[TableRef]:
        return [each.ref for each in self._listing(project, dataset) if each.is_view]

    def _listing(self, project: str, dataset: str) -> list[ListedTable]:
        if (project, dataset) not in self._listings:
            self._listings[project, dataset] = []
            with suppress(InputError):  # SQL can name something that can be no dataset.
                listing = partial(self._ahead.result, (project, dataset), partial(_list, self.api, (project, dataset)))
                listed = self._attempt(listing, TableRef(project, dataset, "*"))
                if listed is None:
                    self.unlisted.add((project, dataset))
                self._listings[project, dataset] = listed or []
        return self._listings[project, dataset]

    def tables_in(self, datasets: Iterable[DatasetRef]) -> list[TableRef]:
        wanted = list(datasets)
        # The first is listed in this thread meanwhile.
        self.list_ahead(each for each in wanted[1:] if each not in self._listings)
        return [ref for dataset in wanted for ref in self.tables(*dataset)]

    def may_exist(self, ref: TableRef) -> bool:
        """By one listing for its whole dataset. A listing that is refused is no failure, and shows nothing."""
        dataset = ref.dataset_ref
        if dataset not in self._names:
            try:
                self._names[dataset] = {each.name.lower() for each in self.api.list_tables(*dataset)}
            except Stop as error:
                self._names[dataset] = set() if is_not_found(error) else None
        names = self._names[dataset]
        return names is None or ref.name.lower() in names

    def ignores_case(self, project: str, dataset: str) -> bool:
        return bool(self._attempt(partial(self.api.ignores_case, project, dataset), TableRef(project, dataset, "*")))

    def authorised_by(self, project: str, dataset: str) -> Authorised:
        found = self._attempt(partial(self.api.authorised_by, project, dataset), TableRef(project, dataset, "*"))
        return found or Authorised()

    def case_variants(self, refs: Iterable[TableRef]) -> dict[TableRef, TableRef]:
        """The tables that exist under another letter case. They are hints, so a failure is not put on record."""
        wanted = {ref.lower(): ref for ref in refs}
        datasets = {name.dataset_ref for name in wanted}
        existing: list[TableRef] = []
        for project in {name.project for name in wanted}:
            with suppress(Stop):
                for dataset in self.api.list_datasets(project).locations:
                    if (project, dataset.lower()) in datasets:
                        existing += self.api.list_tables(project, dataset)
        by_name = {each.lower(): each for each in existing}
        return {ref: by_name[name] for name, ref in wanted.items() if by_name.get(name, ref) != ref}

    def find_tag(self, name: str) -> TagInfo | None:
        """A failure is not put on record: the tag may be another team's, on a column that is not our concern."""
        return self.tags.find(name)

    def connect_ahead(self) -> None:
        """The tag service's client is slow to load."""
        self._ahead.start(self._policy_tags, self._policy_tags.connect)

    def verify_tag(self, name: str) -> TagInfo | None:
        """As find_tag, for a tag that protection depends on, so that a failure is put on record."""
        info = self.tags.find(name)
        self._note_failures(self.tags.failures(name))
        return info

    def taxonomy_tags(self, project: str, location: str, title: str) -> list[TagInfo] | None:
        return self._attempt(partial(self.tags.in_location, project, location, title))

    def _attempt(self, call: Callable[[], T], about: TableRef | None = None) -> T | None:
        """The call's result. If it fails, None, and the failure is put on record."""
        try:
            return call()
        except ServiceError as error:
            if not is_not_found(error):
                # A fault of the whole project stays one finding, whatever it was met on.
                denied = (each for each in error.findings if each.code is codes.PERMISSION_DENIED)
                named = [replace(each, table=about) for each in denied]
                self._note_failures(named or error.findings)
            return None


def _list(api: BigQuery, dataset: DatasetRef) -> list[ListedTable]:
    return list(api.listing(*dataset))
