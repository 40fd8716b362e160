"""Columns that the pipeline marks as personal without hiding them."""

from collections.abc import Mapping

from governance.model import AnyTable, ResolvedTable, ancestors
from governance.scan.classifier import Confidence, Verdict


def marked(by_name: Mapping[str, Verdict], table: AnyTable, resolved: ResolvedTable) -> dict[str, Verdict]:
    """A marker on a column, or on a record around it, outweighs its name. The name still gives the category."""
    verdicts = {}
    for leaf in table.leaves if resolved.columns else ():
        columns = map(resolved.column, (leaf.key, *ancestors(leaf.key)))
        marker = next((each.pii_marker for each in columns if each and each.pii_marker), None)
        if marker:
            category = by_name[leaf.key].category if leaf.key in by_name else "other"
            verdicts[leaf.key] = Verdict(category, Confidence.HIGH, marker)
    return verdicts
