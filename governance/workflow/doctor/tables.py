"""Permissions on tables. A few of each dataset are asked, since a project does not show what its datasets grant."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice

from governance.bigquery.api import BigQuery
from governance.bigquery.failures import is_not_found, lacks_grant
from governance.bigquery.pool import concurrently
from governance.bigquery.resources import to_table
from governance.bigquery.warehouse import Warehouse
from governance.codes.bigquery import PERMISSION_DENIED
from governance.config.rules import is_glob
from governance.findings import Finding, InputError, ServiceError, count, first_few
from governance.model import DatasetRef, TableRef
from governance.report.checklist import with_command
from governance.workflow.doctor import commands
from governance.workflow.doctor.checklist import Checklist, Section, Subject
from governance.workflow.doctor.google import TABLE_VIEWER, Api, Role
from governance.workflow.doctor.needs import DatasetNeeds, Needs, PolicyNeeds

_TABLES_TRIED = 3
_ONE_PAGE = 1000
_MOST_DATASET_GRANTS = 10

_UPDATE = "bigquery.tables.update"
_SET_TAG = "bigquery.tables.setCategory"
_SET_DATA_POLICY = "bigquery.tables.setColumnDataPolicy"


@dataclass
class _Trial:
    lacking: set[str] = field(default_factory=set)
    tried: int = 0
    has_tried_writing: bool = False
    region: str | None = None
    policies: PolicyNeeds = field(default_factory=PolicyNeeds)

    @contextmanager
    def needing(self, permission: str) -> Iterator[None]:
        try:
            yield
        except ServiceError as error:
            if lacks_grant(error.findings[0]):
                self.lacking.add(permission)
            elif not is_not_found(error):
                raise

    @property
    def role(self) -> str:
        """The least of Google's that has all that is lacking."""
        if self.lacking & {_SET_TAG, _SET_DATA_POLICY}:
            return "roles/bigquery.dataOwner"
        return "roles/bigquery.dataEditor" if _UPDATE in self.lacking else TABLE_VIEWER


def check_tables(checklist: Checklist, needs: Needs, warehouse: Warehouse) -> tuple[dict[DatasetRef, str], PolicyNeeds]:
    """Gives the region of each dataset in which a table was read, and what those tables' data policies will take."""
    datasets = sorted(name for name, own in needs.items() if own.read or own.written or own.is_listed or own.routines)
    outcomes: dict[DatasetRef, _Trial | ServiceError] = {}

    def outcome_of(dataset: DatasetRef) -> _Trial:
        if not outcomes:
            try_dataset = partial(_try_dataset, warehouse.api, needs)
            outcomes.update(concurrently(try_dataset, datasets, "Checking datasets"))
        outcome = outcomes[dataset]
        if isinstance(outcome, ServiceError):
            raise outcome
        return outcome

    trials: dict[DatasetRef, _Trial] = {}
    for dataset in datasets:
        viewer = Role(TABLE_VIEWER, dataset[0])
        trial = checklist.attempt(_subject(dataset, needs), partial(outcome_of, dataset), Api.BIGQUERY, viewer)
        if trial:
            trials[dataset] = trial
    _add_results(checklist, needs, trials)
    policies = PolicyNeeds()
    for trial in trials.values():
        policies.attached_from |= trial.policies.attached_from
        policies.listed_in |= trial.policies.listed_in
    return {dataset: trial.region for dataset, trial in trials.items() if trial.region}, policies


def _add_results(checklist: Checklist, needs: Needs, trials: dict[DatasetRef, _Trial]) -> None:
    denied: dict[tuple[str, str], list[DatasetRef]] = {}
    for dataset, trial in trials.items():
        if trial.lacking:
            denied.setdefault((dataset[0], trial.role), []).append(dataset)
        else:
            _add_pass(checklist, _subject(dataset, needs), trial, needs[dataset])
    for (_, role), own in denied.items():
        finding = _denial(checklist, role, own, {permission for each in own for permission in trials[each].lacking})
        for dataset in own:
            checklist.add(_subject(dataset, needs), finding)


def _subject(dataset: DatasetRef, needs: Needs) -> Subject:
    verb = "Update" if needs[dataset].written else "Read"
    if needs[dataset].tagged:
        verb = "Update and tag"
    return Subject(Section.TABLES, f"{verb} {'.'.join(dataset)}")


def _add_pass(checklist: Checklist, subject: Subject, trial: _Trial, needs: DatasetNeeds) -> None:
    if (needs.read and not trial.tried) or (needs.written and not trial.has_tried_writing):
        checklist.add(subject, unchecked="its tables do not exist yet")
    elif trial.tried:
        checklist.add(subject, detail=f"tried on {count(trial.tried, 'table')}")


def _denial(checklist: Checklist, role: str, datasets: list[DatasetRef], lacking: set[str]) -> Finding:
    project, names = datasets[0][0], [name for _, name in datasets]
    places = first_few([".".join(dataset) for dataset in datasets], 3)
    finding = PERMISSION_DENIED(f"The account lacks {', '.join(sorted(lacking))} in {places}.")
    advice = checklist.google.grant_advice(role)
    if len(names) > _MOST_DATASET_GRANTS:
        advice = f"For so many datasets, the command grants on the whole project. {advice}"
        command = commands.grant_on_project(role, checklist.google.member, project)
    else:
        command = commands.grant_on_datasets(role, checklist.google.member, project, names)
    return with_command(finding, advice.rstrip(), command)


def _try_dataset(api: BigQuery, all_needs: Needs, dataset: DatasetRef) -> _Trial:
    trial, needs = _Trial(), all_needs[dataset]
    listed = _listing(api, dataset, needs, trial)
    tagged, written = set(_existing(needs.tagged, listed)), set(_existing(needs.written, listed))
    names = {*written, *_existing(needs.read, listed)}
    most_needing = sorted(
        names, key=lambda name: (name not in tagged, name not in written, name not in (listed or ()), name)
    )
    for name in sorted({*most_needing[:_TABLES_TRIED], *(needs.unusual & names)}):
        permissions = [_UPDATE] if name in written else []
        if name in tagged:
            permissions.append(_SET_TAG)
        _try_table(api, TableRef(*dataset, name), permissions, trial)
    if needs.must_be_visible:
        with trial.needing("bigquery.datasets.get"):
            api.ignores_case(*dataset)
    if needs.access_list_is_read:
        with trial.needing("bigquery.datasets.getIamPolicy"):
            api.authorised_by(*dataset)
    if needs.routines:
        with trial.needing("bigquery.routines.get"):
            api.get_routine(TableRef(*dataset, min(needs.routines)))
    return trial


def _listing(api: BigQuery, dataset: DatasetRef, needs: DatasetNeeds, trial: _Trial) -> set[str] | None:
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
        if is_glob(name):
            yield from (each for each in listed or () if fnmatchcase(each.lower(), name.lower()))
        elif name.lower() in known or not is_whole:
            yield name


def _try_table(api: BigQuery, ref: TableRef, permissions: list[str], trial: _Trial) -> None:
    with trial.needing("bigquery.tables.get"):
        resource = api.get_table(ref)
        # Nothing is held on a missing table, which must not pass for a denial.
        if resource is None:
            return
        table = to_table(resource, ref)
        trial.region = table.region and table.region.lower()
        policies = {name for column in table.columns.values() for name in column.data_policies}
        if permissions and policies:
            permissions = [*permissions, _SET_DATA_POLICY]
            trial.policies.attached_from.update(name.split("/")[1] for name in policies if "/" in name)
        if _SET_TAG in permissions and trial.region and any(each.governance_tag for each in table.leaves):
            trial.policies.listed_in.add((ref.project, trial.region))
    trial.tried += 1
    if permissions:
        trial.lacking |= set(permissions) - api.held_permissions(ref, permissions)
        trial.has_tried_writing = True
