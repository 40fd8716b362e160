"""Every copy of a column, and the state that it is in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from governance.codes.copies import COPY_EXPORTED
from governance.codes.lineage import LINEAGE_EXPORT, LINEAGE_UNKNOWN, LINEAGE_UNSEEN
from governance.findings import Finding, count
from governance.jobs import JobLog
from governance.model import ColumnRef, ColumnSource, MadeBy, Status, TableRef
from governance.printable import one_line
from governance.report.inventory import Protection, Verdict, column_json, in_brief
from governance.resolve.downstream import ColumnGraph, Link
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.resolve.run import resolve
from governance.resolve.shards import family_of, is_wildcard

if TYPE_CHECKING:
    from governance.bigquery.warehouse import Warehouse

_DEEPEST_INDENT = 24
_NOT_FOLLOWED = (COPY_EXPORTED, LINEAGE_EXPORT, LINEAGE_UNKNOWN, LINEAGE_UNSEEN)
_HOW = {"condition": "chooses", "untraced": "perhaps into", "copied": "copied to"}


class _Copy(NamedTuple):
    start: ColumnRef
    depth: int
    column: ColumnRef
    source: ColumnSource
    status: Status
    verdict: Verdict | None
    """None offline, and for a column that no hidden value reaches."""
    made_by: MadeBy | None

    @property
    def how(self) -> str:
        how = _HOW.get(self.source.use, f"{self.source.use} into")
        keys = ", ".join(f'"{key}"' for key in self.source.keys)
        return f"key {keys} {how}" if keys else how

    @property
    def state(self) -> str:
        verdict = self.verdict
        if verdict is None:
            return self.status.value
        state = f"{verdict.status}: {in_brief(verdict)}"
        return f"made by {self.made_by}; {state}" if self.made_by else state


@dataclass(frozen=True)
class ColumnCopies:
    found: Sequence[_Copy]
    """Depth first, and once for each field that they are a copy of."""
    blind_spots: Sequence[str]
    """Ways by which values of these tables may go further, unseen."""
    failures: Sequence[Finding]

    def sentence(self) -> str:
        copies = {copy.column: copy for copy in self.found if not is_wildcard(copy.column.table)}.values()
        if not copies:
            return "No copy of it is seen."
        states = Counter(copy.verdict.status.value if copy.verdict else copy.status.value for copy in copies)
        order = dict.fromkeys(each.value for each in (*Protection, *Status))
        figures = ", ".join(f"{states[state]:,} {state}" for state in order if states[state])
        return f"It has {count(len(copies), 'copy', 'copies')}: {figures}."

    def lines(self) -> list[str]:
        """Shards in the same state share a line."""
        alike: dict[tuple[ColumnRef, ColumnRef, int, str], list[_Copy]] = {}
        for copy in self.found:
            family = copy.column._replace(table=family_of(copy.column.table))
            alike.setdefault((copy.start, family, copy.depth, copy.state), []).append(copy)
        lines = []
        shown: ColumnRef | None = None
        for (start, family, depth, state), (first, *others) in alike.items():
            if start != shown:
                shown = start
                lines += ["", f"Copies of {shown}"]
            name = f"{family}, {len(others) + 1:,} shards" if others else first.column
            lines.append(f"{indent(depth)}{first.how} {name}  ({state})")
        if self.blind_spots:
            lines += ["", "There may be more", *(f"  {message}" for message in self.blind_spots)]
        return lines

    def as_json(self) -> dict[str, Any]:
        return {"copies": list(map(_as_json, self.found)), "blind_spots": list(map(one_line, self.blind_spots))}


def find_copies(
    project: Project,
    columns: Sequence[ColumnRef],
    warehouse: Warehouse | None,
    history: JobLog | None,
    *,
    is_managed: bool,
) -> ColumnCopies:
    """The columns are of one table. It `is_managed` if it exists and a run may write to it."""
    ref = columns[0].table
    select = [str(ref)] if is_managed and _can_select(ref, project) else []
    resolution = resolve(project, warehouse, select=select, history=history).with_every_copy()
    graph = ColumnGraph(resolution)
    verdicts = _verdicts(graph, resolution, project, warehouse) if warehouse else {}
    starts = list(filter(None, map(graph.find, columns)))
    failures = resolution.relevant(warehouse.failures) if warehouse else ()
    found = [copy for start in starts for copy in _walk(start, graph, verdicts)]
    blind_spots = [finding.message for finding in resolution.findings if finding.code in _NOT_FOLLOWED]
    return ColumnCopies(found, blind_spots, failures)


def indent(depth: int) -> str:
    return "  " * min(depth, _DEEPEST_INDENT)


def _can_select(ref: TableRef, project: Project) -> bool:
    """A selection reads fewer tables, but does not follow a value from one of dfe-analytics' tables to the next."""
    return not any(table.skip_sql_lineage and ref in table.upstreams for table in project.tables.values())


def _verdicts(
    graph: ColumnGraph, resolution: Resolution, project: Project, warehouse: Warehouse
) -> dict[ColumnRef, Verdict]:
    # Imported here, so that an offline run does not load Google's libraries.
    from governance.workflow.inventory_findings import protection_findings
    from governance.workflow.inventory_status import Judge

    findings = protection_findings(project, resolution, warehouse)
    return Judge(graph, resolution, warehouse, project.config, findings).verdicts()


def _walk(start: ColumnRef, graph: ColumnGraph, verdicts: Mapping[ColumnRef, Verdict]) -> Iterator[_Copy]:
    pending: list[tuple[int, Link]] = [(1, link) for link in reversed(graph.copies(start))]
    seen = {start}
    while pending:
        depth, (source, column) = pending.pop()
        if column not in seen:
            seen.add(column)
            leaf = graph.leaves[column]
            yield _Copy(start, depth, column, source, leaf.decision.status, verdicts.get(column), leaf.table.made_by)
            pending += ((depth + 1, link) for link in reversed(graph.copies(column)))


def _as_json(copy: _Copy) -> dict[str, Any]:
    return {
        "depth": copy.depth,
        **column_json(copy.column),
        "use": copy.how,
        "source": column_json(copy.source.column),
        "status": copy.status.value,
        "protection": copy.verdict and copy.verdict.status.value,
        "state": one_line(copy.state),
    }
