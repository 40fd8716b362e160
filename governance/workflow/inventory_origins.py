"""Where each column's hidden values start, and the steps by which they come."""

from collections import Counter
from collections.abc import Mapping

from governance.model import ColumnRef, Reason, Status
from governance.reach import reachable
from governance.report.inventory import URGENCY, WILDCARD, Entry, Exemption, Protection, Step, Verdict
from governance.resolve.downstream import EXTRACTED, ColumnGraph, Leaf
from governance.resolve.shards import family_of, is_wildcard

_STOPS_VALUES = (Exemption.NOT_PII, Exemption.HASH)
"""These say that the value is not personal. A waiver says only that it is safe where it is."""


def make_entries(graph: ColumnGraph, verdicts: Mapping[ColumnRef, Verdict]) -> tuple[Entry, ...]:
    """Most urgent first, and then by name."""
    steps = {column: _steps_into(column, graph, verdicts) for column in verdicts}
    copies: dict[ColumnRef, list[ColumnRef]] = {column: [] for column in verdicts}
    for column, own in steps.items():
        for step in own:
            copies[step.source].append(column)
    starts = _starts(graph, verdicts, steps, copies)
    origins: dict[ColumnRef, list[ColumnRef]] = {}
    for name, members in sorted(_by_family(starts).items()):
        for column in reachable(members, copies.__getitem__):
            origins.setdefault(column, []).append(name)

    entries = []
    is_start = set(starts)
    for column, verdict in verdicts.items():
        leaf = graph.leaves[column]
        own_origins = tuple(origins.get(column, ()))
        # A column that is not built matters only as a part of some value's flow.
        if own_origins or verdict.status is not Protection.ABSENT:
            at = leaf.decision.declared_at or leaf.table.declared_at
            is_origin, made_by = column in is_start, leaf.table.made_by
            entries.append(Entry(column, _kind(leaf), verdict, steps[column], own_origins, is_origin, at, made_by))
    return tuple(sorted(entries, key=lambda entry: (URGENCY[entry.verdict.status], entry.column)))


def _steps_into(column: ColumnRef, graph: ColumnGraph, verdicts: Mapping[ColumnRef, Verdict]) -> tuple[Step, ...]:
    """One for each source that passes hidden values on. A field starts where it is taken from an event's array."""
    decision = graph.leaves[column].decision
    uses: dict[ColumnRef, str] = {}
    for source in graph.sources(column):
        if source.column not in verdicts or source.use == EXTRACTED:
            continue
        upstream = graph.leaves[source.column].decision
        if upstream.status is Status.UNKNOWN and decision.status is not Status.UNKNOWN:
            continue
        is_exempt = verdicts[source.column].exemption in _STOPS_VALUES
        # An exemption by a glob does not stop the tag that a column has in BigQuery.
        gives_tag = decision.reason is Reason.INHERITED and source.column in decision.chain[-1:]
        if not is_exempt or (gives_tag and decision.is_hidden):
            uses.setdefault(source.column, str(source.use))
    return tuple(Step(*each) for each in uses.items())


def _starts(
    graph: ColumnGraph,
    verdicts: Mapping[ColumnRef, Verdict],
    steps: Mapping[ColumnRef, tuple[Step, ...]],
    copies: Mapping[ColumnRef, list[ColumnRef]],
) -> list[ColumnRef]:
    """The columns that hold hidden values and get none from another."""

    def holds_hidden(column: ColumnRef) -> bool:
        if verdicts[column].exemption in _STOPS_VALUES:
            return bool(copies[column])
        return graph.leaves[column].decision.status is not Status.UNKNOWN

    holding = list(filter(holds_hidden, verdicts))
    starts = [column for column in holding if not steps[column]]
    reached = set(reachable(starts, copies.__getitem__))
    # In a cycle every column has a source. One that inherits nothing is where the value enters.
    left = [column for column in holding if column not in reached]
    for column in sorted(left, key=lambda each: graph.leaves[each].decision.reason is Reason.INHERITED):
        if column not in reached:
            starts.append(column)
            reached.update(reachable([column], copies.__getitem__))
    return starts


def _by_family(columns: list[ColumnRef]) -> dict[ColumnRef, list[ColumnRef]]:
    """The shards of a family are one origin, or each copy of a wildcard would have thousands."""
    families = {column: column._replace(table=family_of(column.table)) for column in columns}
    sizes = Counter(families.values())
    grouped: dict[ColumnRef, list[ColumnRef]] = {}
    for column, family in families.items():
        grouped.setdefault(family if sizes[family] > 1 else column, []).append(column)
    return grouped


def _kind(leaf: Leaf) -> str:
    return WILDCARD if is_wildcard(leaf.table.ref) else leaf.table.kind.value
