"""A waiver says that IAM closes an origin's dataset. A view or routine that the dataset authorises gets past IAM."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from governance.codes.lineage import ORIGIN_EXPOSED, ORIGIN_SHARED
from governance.config import Config
from governance.findings import Finding, first_few
from governance.model import ColumnRef, LiveTable, ResolvedTable, Status, TableRef
from governance.resolve import remedies
from governance.resolve.project import Project
from governance.resolve.reader import BigQueryReader
from governance.resolve.resolution import Resolution
from governance.resolve.resolver import Resolver
from governance.resolve.trial import with_hidden


def authorised_readers(project: Project, resolution: Resolution, reader: BigQueryReader) -> Iterator[Finding]:
    datasets = said_to_be_closed(project.config, resolution)
    if not datasets:
        return
    actual = Resolver(project, reader)
    trial = Resolver(with_hidden(project, dict.fromkeys(resolution.copies_of_bare_origins)), reader)
    seen: set[TableRef] = set()
    for dataset in datasets:
        authorised = reader.authorised_by(*dataset)
        yield from (_routine_finding(ref, dataset) for ref in authorised.routines)
        named = [*authorised.views, *(ref for each in authorised.datasets for ref in reader.views(*each))]
        views = reader.read(ref for ref in named if ref not in seen)
        seen.update(named)
        for view, paths in _showing(list(views.values()), actual, trial):
            yield _view_finding(view, paths, dataset)
            # Its own dataset may be waived as closed too, and authorise further views.
            if view[:2] not in datasets:
                datasets.append(view[:2])


def waives_origins(config: Config) -> bool:
    return any(waiver.code == ORIGIN_EXPOSED.name for waiver in config.findings.waive)


def said_to_be_closed(config: Config, resolution: Resolution) -> list[tuple[str, str]]:
    """The datasets that store a readable origin or its copies. With no waiver, those fail the run by themselves."""
    if not waives_origins(config):
        return []
    columns = ((resolution.table(ref), key) for ref, key in resolution.copies_of_bare_origins)
    return sorted(
        {table.ref[:2] for table, key in columns if not (table.kind.is_view or table.decision(key).is_hidden)}
    )


def _showing(views: list[LiveTable], actual: Resolver, trial: Resolver) -> Iterator[tuple[TableRef, list[str]]]:
    """Each view with the columns that would be protected, or in doubt, only if the origins were hidden."""
    for (view, as_it_is), (_, if_hidden) in zip(actual.each(views), trial.each(views), strict=True):
        protected = set(_paths(view, as_it_is.table(view.ref), [Status.HIDDEN]))
        reached = _paths(view, if_hidden.table(view.ref), [Status.HIDDEN, Status.UNKNOWN])
        paths = [path for path in reached if path not in protected]
        if paths:
            yield view.ref, paths


def _paths(view: LiveTable, table: ResolvedTable, statuses: Iterable[Status]) -> list[str]:
    return [leaf.path for leaf in view.leaves if table.decision(leaf.key).status in statuses]


def _view_finding(view: TableRef, paths: list[str], dataset: tuple[str, str]) -> Finding:
    first, *others = paths
    finding = ORIGIN_SHARED(
        f"{view} is an authorised view of {'.'.join(dataset)}, so its readers get past that dataset's IAM. "
        f"It may show the readable origin of a hidden value, in {first_few(paths, 5)}.",
        "Hide the origin, or take it out of the view. If IAM closes the view too, say so."
        + remedies.waive(ORIGIN_SHARED, view),
        table=view,
        column=first,
    )
    return replace(finding, also=tuple(ColumnRef(view, path) for path in others))


def _routine_finding(routine: TableRef, dataset: tuple[str, str]) -> Finding:
    return ORIGIN_SHARED(
        f"{routine} is an authorised routine of {'.'.join(dataset)}, where the origin of a hidden value is readable. "
        "Its callers get past that dataset's IAM.",
        "Hide the origin. If the routine does not give it away, say so." + remedies.waive(ORIGIN_SHARED, routine),
        table=routine,
    )
