"""A waiver says that IAM closes a dataset. A view or routine that the dataset authorises gets past IAM."""

from collections.abc import Iterator, Set
from dataclasses import replace
from functools import partial

from governance.codes.config import UNDECLARED_EXPOSED
from governance.codes.copies import COPY_EXPOSED
from governance.codes.lineage import ORIGIN_EXPOSED, ORIGIN_SHARED
from governance.config import Config
from governance.findings import Finding, first_few
from governance.model import BlindSpot, ColumnRef, DatasetRef, LiveTable, Status, TableRef
from governance.reach import reachable
from governance.resolve import remedies
from governance.resolve.origins import in_family
from governance.resolve.project import Project
from governance.resolve.reader import BigQueryReader
from governance.resolve.resolution import Resolution
from governance.resolve.resolver import Resolver
from governance.resolve.shards import family_of
from governance.resolve.views import ViewBases, view_bases, view_paths
from governance.sql.text import mentions

_LEFT_TO_IAM = (ORIGIN_EXPOSED, UNDECLARED_EXPOSED, COPY_EXPOSED)
"""Each is about stored columns that hold hidden values with no tag."""


def with_authorised(project: Project, resolution: Resolution, reader: BigQueryReader) -> Resolution:
    """With a finding for each that may show a value, and the tags that must be seen to stop the other views."""
    untagged = left_to_iam(project.config, resolution)
    if not untagged:
        return resolution
    findings: list[Finding] = []
    tagged: dict[ColumnRef, LiveTable] = {}
    resolver = Resolver(project, reader)
    datasets = sorted({column.table.dataset_ref for column in untagged})
    seen: set[TableRef] = set()
    for dataset in datasets:
        authorised = reader.authorised_by(*dataset)
        findings += (_routine_finding(ref, dataset) for ref in authorised.routines)
        named = [*authorised.views, *(ref for each in authorised.datasets for ref in reader.views(*each))]
        views = reader.read(ref for ref in named if ref not in seen)
        seen.update(named)
        for view, traced in resolver.each(views.values()):
            paths = []
            for path, bases in _reading(view, traced, untagged):
                tagged |= bases.tagged
                if not bases.are_protected_after(resolution):
                    paths.append(path)
            if paths:
                findings.append(_view_finding(view.ref, paths, dataset))
            # Its own dataset may be waived as closed too, and authorise further views.
            if paths and view.ref.dataset_ref not in datasets:
                datasets.append(view.ref.dataset_ref)
    return replace(resolution.relying_on(tagged), findings=(*resolution.findings, *findings))


def relies_on_iam(config: Config) -> bool:
    waived = {waiver.code for waiver in config.findings.waive}
    return any(code.name in waived for code in _LEFT_TO_IAM)


def left_to_iam(config: Config, resolution: Resolution) -> set[ColumnRef]:
    """By key and family. Empty if nothing is waived, since they then fail the run by themselves."""
    if not relies_on_iam(config):
        return set()
    columns: list[ColumnRef] = []
    for finding in resolution.findings:
        if finding.code in _LEFT_TO_IAM and finding.table:
            paths = finding.details.get("columns") or [finding.column or ""]
            columns += (*(ColumnRef(finding.table, path) for path in paths), *finding.also)
    return {in_family(ColumnRef(ref, path.lower())) for ref, path in columns}


def _reading(view: LiveTable, traced: Resolution, untagged: Set[ColumnRef]) -> Iterator[tuple[str, ViewBases]]:
    """Its columns that may give one of the untagged ones."""
    table = traced.table(view.ref)
    inputs = reachable([view.ref], partial(_named_by_view, traced))
    may_read_any = any(each.blind_spot and _reads_unseen(each.blind_spot) for each in map(traced.table, inputs))
    may_read_them = may_read_any or not {column.table for column in untagged}.isdisjoint(map(family_of, inputs))
    for path in view_paths(view, table):
        bases = view_bases(traced, ColumnRef(view.ref, path))
        if table.decision(path).status is Status.EXEMPT:
            continue
        stored = (in_family(ColumnRef(each.table.ref, each.column.key)) for each in bases.columns)
        if (bases.untraced and may_read_them) or not untagged.isdisjoint(stored):
            yield path, bases


def _named_by_view(traced: Resolution, ref: TableRef) -> list[TableRef]:
    live = traced.live.get(ref)
    return [each.ref for each in mentions(live.view_query or "", ref)] if live else []


def _reads_unseen(spot: BlindSpot) -> bool:
    return spot.may_hide and spot.hidden_input is None


def _view_finding(view: TableRef, paths: list[str], dataset: DatasetRef) -> Finding:
    first, *others = paths
    finding = ORIGIN_SHARED(
        f"{view} is an authorised view of {'.'.join(dataset)}, so its readers get past that dataset's IAM. "
        f"It may show hidden values that have no tag there, in {first_few(paths, 5)}.",
        "Have them tagged, or take them out of the view. If IAM closes the view too, say so."
        + remedies.waive(ORIGIN_SHARED, view),
        table=view,
        column=first,
    )
    return replace(finding, also=tuple(ColumnRef(view, path) for path in others))


def _routine_finding(routine: TableRef, dataset: DatasetRef) -> Finding:
    return ORIGIN_SHARED(
        f"{routine} is an authorised routine of {'.'.join(dataset)}, where hidden values have no tag. "
        "Its callers get past that dataset's IAM.",
        "Have them tagged. If the routine does not give them away, say so." + remedies.waive(ORIGIN_SHARED, routine),
        table=routine,
    )
