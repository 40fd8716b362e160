"""How a pipeline's own PII marker ranks against what a column's name and values suggest."""

from collections.abc import Mapping
from typing import NamedTuple

from governance.model import AnyTable, ResolvedTable, ancestors
from governance.scan.classifier import Confidence, Verdict


class Ranked(NamedTuple):
    verdicts: dict[str, Verdict]
    """By column key."""
    shown: set[str]
    """The keys whose verdict is more than a guess from a name."""


def rank_verdicts(
    table: AnyTable, resolved: ResolvedTable, by_name: Mapping[str, Verdict], by_sample: Mapping[str, Verdict]
) -> Ranked:
    """A marker outweighs a sample, which outweighs a name. A marker has no category, so the name still gives that."""
    shown = dict(by_sample)
    for key, marker in _markers(table, resolved).items():
        category = by_name[key].category if key in by_name else "other"
        shown[key] = Verdict(category, Confidence.HIGH, marker)
    return Ranked({**by_name, **shown}, set(shown))


def _markers(table: AnyTable, resolved: ResolvedTable) -> dict[str, str]:
    """A record's marker holds for its fields. It is the record's own only if none of them is known."""
    if not any(column.pii_marker for column in resolved.columns.values()):
        return {}
    with_fields = {record for key in table.columns for record in ancestors(key)}
    markers = {}
    for key in (each for each in table.columns if each not in with_fields):
        columns = map(resolved.column, (key, *ancestors(key)))
        marker = next((each.pii_marker for each in columns if each and each.pii_marker), None)
        if marker:
            markers[key] = marker
    return markers
