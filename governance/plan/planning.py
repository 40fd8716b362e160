"""A plan: every table's changes, checked as a whole before any is applied."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace

from governance.codes import bigquery as codes
from governance.findings import Finding
from governance.model import Access, LiveTable, ResolvedTable
from governance.plan.changes import Aspect, Change
from governance.plan.diff import DiffOptions, diff
from governance.plan.labels import is_ours
from governance.resolve.resolution import Resolution

# Below this, a large share is just a small project.
MASS_REMOVAL_FLOOR = 10


@dataclass(frozen=True)
class Plan:
    resolution: Resolution
    options: DiffOptions
    changes: tuple[Change, ...]
    findings: tuple[Finding, ...]
    withheld: frozenset[Aspect]
    """The aspects whose removals wait for consent."""

    def changes_for(self, live: LiveTable) -> list[Change]:
        """A table's changes, worked out anew for the state that it is in now."""
        return _without(self.withheld, _changes(diff(live, self.resolution, self.options)))


def make_plan(resolution: Resolution, options: DiffOptions) -> Plan:
    if options.fill_only:
        resolution = _without_keeping(resolution)
    tables = [resolution.live[table.ref] for table in resolution.in_bigquery if table.ref in resolution.live]
    results = [result for live in tables for result in diff(live, resolution, options)]
    changes = _changes(results)
    findings = [result for result in results if isinstance(result, Finding)]

    withheld = set()
    for aspect, removed in sorted(Counter(change.aspect for change in changes if change.takes_away).items()):
        managed = sum(each is aspect for live in tables for each in _removable(live, options.label_prefix))
        if managed and removed >= MASS_REMOVAL_FLOOR and 100 * removed > options.max_removal_percent * managed:
            withheld.add(aspect)
            findings.append(
                codes.MASS_REMOVAL(
                    f"This would remove {removed:,} of the {managed:,} {aspect}s that the config manages, "
                    "so none of them is removed.",
                    "Check that the config is whole. If this is meant, run with --allow-mass-removal.",
                )
            )
    return Plan(resolution, options, tuple(_without(withheld, changes)), tuple(findings), frozenset(withheld))


def _without_keeping(resolution: Resolution) -> Resolution:
    def fill_only(table: ResolvedTable) -> ResolvedTable:
        return table if table.access is Access.NONE else replace(table, access=Access.FILL, ruled=frozenset())

    return replace(resolution, tables={ref: fill_only(table) for ref, table in resolution.tables.items()})


def _changes(results: Iterable[Change | Finding]) -> list[Change]:
    return [each for each in results if isinstance(each, Change)]


def _without(withheld: Container[Aspect], changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if not (change.aspect in withheld and change.takes_away)]


def _removable(live: LiveTable, label_prefix: str) -> Iterator[Aspect]:
    """One item for each live value that a config can ask to remove."""
    yield from (Aspect.LABEL for key in live.labels if is_ours(key, label_prefix))
    yield from (Aspect.POLICY_TAG for column in live.columns.values() if column.policy_tag)
