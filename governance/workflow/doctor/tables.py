"""Permissions on tables. A few of each dataset are asked, since a project does not show what its datasets grant."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import filter as matching
from functools import partial
from itertools import islice

from governance.bigquery.api import BigQuery
from governance.bigquery.failures import is_not_found
from governance.bigquery.pool import concurrently
from governance.bigquery.resources import to_table
from governance.bigquery.warehouse import Warehouse
from governance.codes.bigquery import PERMISSION_DENIED
from governance.findings import Finding, InputError, ServiceError, count, first_few
from governance.model import TableRef
from governance.report.checklist import with_command
from governance.workflow.doctor import commands
from governance.workflow.doctor.checklist import Api, Checklist, Section, Subject, is_outage
from governance.workflow.doctor.needs import DatasetNeeds, Needs

_TABLES_TRIED = 3
_ONE_PAGE = 1000
_MOST_DATASET_GRANTS = 10

_UPDATE = "bigquery.tables.update"
_SET_TAG = "bigquery.tables.setCategory"
_SET_DATA_POLICY = "bigquery.tables.setColumnDataPolicy"

Dataset = tuple[str, str]


@dataclass
class _Trial:
    lacking: set[str] = field(default_factory=set)
    tried: int = 0
    has_tried_writing: bool = False
    region: str | None = None

    @contextmanager
    def needing(self, permission: str) -> Iterator[None]:
        try:
            yield
        except ServiceError as error:
            if error.findings[0].code is PERMISSION_DENIED and not is_outage(error.findings[0]):
                self.lacking.add(permission)
            elif not is_not_found(error):
                raise

    @property
    def role(self) -> str:
        """The least of Google's that has all that is lacking."""
        if self.lacking & {_SET_TAG, _SET_DATA_POLICY}:
            return "roles/bigquery.dataOwner"
        return "roles/bigquery.dataEditor" if _UPDATE in self.lacking else "roles/bigquery.metadataViewer"


def check_tables(checklist: Checklist, needs: Needs, warehouse: Warehouse) -> dict[Dataset, str]:
    """Gives the region of each dataset in which a table was read."""
    datasets = sorted(name for name, own in needs.items() if own.read or own.written or own.is_listed or own.routines)
    outcomes: dict[Dataset, _Trial | ServiceError] = {}

    def outcome_of(dataset: Dataset) -> _Trial:
        if not outcomes:
            try_dataset = partial(_try_dataset, warehouse.api, needs)
            outcomes.update(concurrently(try_dataset, datasets, "Checking datasets"))
        outcome = outcomes[dataset]
        if isinstance(outcome, ServiceError):
            raise outcome
        return outcome

    trials: dict[Dataset, _Trial] = {}
    for dataset in datasets:
        trial = checklist.attempt(_subject(dataset, needs), partial(outcome_of, dataset), Api.BIGQUERY)
        if trial:
            trials[dataset] = trial
    denied: dict[tuple[str, str], list[Dataset]] = {}
    for dataset, trial in trials.items():
        if trial.lacking:
            denied.setdefault((dataset[0], trial.role), []).append(dataset)
        else:
            _add_pass(checklist, _subject(dataset, needs), trial, needs[dataset])
    for (_, role), own in denied.items():
        finding = _denial(checklist, role, own, {permission for each in own for permission in trials[each].lacking})
        for dataset in own:
            checklist.add(_subject(dataset, needs), finding)
    return {dataset: trial.region.lower() for dataset, trial in trials.items() if trial.region}


def _subject(dataset: Dataset, needs: Needs) -> Subject:
    verb = "Update" if needs[dataset].written else "Read"
    if needs[dataset].tagged:
        verb = "Update and tag"
    return Subject(Section.TABLES, f"{verb} {'.'.join(dataset)}")


def _add_pass(checklist: Checklist, subject: Subject, trial: _Trial, needs: DatasetNeeds) -> None:
    if (needs.read and not trial.tried) or (needs.written and not trial.has_tried_writing):
        checklist.add(subject, unchecked="its tables do not exist yet")
    elif trial.tried:
        checklist.add(subject, detail=f"tried on {count(trial.tried, 'table')}")


def _denial(checklist: Checklist, role: str, datasets: list[Dataset], lacking: set[str]) -> Finding:
    project, names = datasets[0][0], [name for _, name in datasets]
    places = first_few([".".join(dataset) for dataset in datasets], 3)
    finding = PERMISSION_DENIED(f"The account lacks {', '.join(sorted(lacking))} in {places}.")
    advice = checklist.grant_advice(role)
    if len(names) > _MOST_DATASET_GRANTS:
        advice = f"For so many datasets, the command grants on the whole project. {advice}"
        command = commands.grant_on_project(role, checklist.member, project)
    else:
        command = commands.grant_on_datasets(role, checklist.member, project, names)
    return with_command(finding, advice.rstrip(), command)


def _try_dataset(api: BigQuery, all_needs: Needs, dataset: Dataset) -> _Trial:
    trial, needs = _Trial(), all_needs[dataset]
    listed = _listing(api, dataset, needs, trial)
    tagged, written = set(_existing(needs.tagged, listed)), set(_existing(needs.written, listed))
    names = {*written, *_existing(needs.read, listed)}
    most_needing = sorted(
        names, key=lambda name: (name not in tagged, name not in written, name not in (listed or ()), name)
    )
    for name in most_needing[:_TABLES_TRIED]:
        permissions = [_UPDATE] if name in written else []
        if name in tagged:
            permissions.append(_SET_TAG)
        _try_table(api, TableRef(*dataset, name), permissions, trial)
    if needs.must_be_visible:
        with trial.needing("bigquery.datasets.get"):
            api.ignores_case(*dataset)
    if needs.routines:
        with trial.needing("bigquery.routines.get"):
            api.get_routine(TableRef(*dataset, min(needs.routines)))
    return trial


def _listing(api: BigQuery, dataset: Dataset, needs: DatasetNeeds, trial: _Trial) -> set[str] | None:
    """The first page of names. None if it cannot be had."""
    # Where a sync lists nothing, a refusal is no fault.
    is_needed = needs.is_listed or needs.written
    refusals = trial.needing("bigquery.tables.list") if is_needed else suppress(ServiceError)
    with refusals, suppress(InputError):  # SQL can name something that can be no dataset.
        return {ref.name for ref in islice(api.list_tables(*dataset), _ONE_PAGE)}
    return None


def _existing(names: set[str], listed: set[str] | None) -> Iterator[str]:
    """Those that may exist, with each glob replaced by the tables that fit it."""
    is_whole = listed is not None and len(listed) < _ONE_PAGE
    known = {name.lower() for name in listed or ()}
    for name in names:
        if "*" in name:
            yield from matching(listed or (), name)
        elif name.lower() in known or not is_whole:
            yield name


def _try_table(api: BigQuery, ref: TableRef, permissions: list[str], trial: _Trial) -> None:
    with trial.needing("bigquery.tables.get"):
        resource = api.get_table(ref)
        # Nothing is held on a missing table, which must not pass for a denial.
        if resource is None:
            return
        table = to_table(resource, ref)
        trial.region = table.region
        if permissions and any(column.other_protection for column in table.columns.values()):
            permissions = [*permissions, _SET_DATA_POLICY]
    trial.tried += 1
    if permissions:
        trial.lacking |= set(permissions) - api.held_permissions(ref, permissions)
        trial.has_tried_writing = True
