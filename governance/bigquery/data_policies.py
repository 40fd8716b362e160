"""The tags that data policies name, and so enforce."""

from collections.abc import Callable
from dataclasses import replace
from threading import Lock

from governance.bigquery.api import BigQuery
from governance.findings import Stop
from governance.model import LiveTable, by_key
from governance.tag_names import TagInfo, parse_tag


class DataPolicies:
    """Each location is listed once, when something depends on it. If it cannot be, it names nothing."""

    def __init__(self, api: Callable[[], BigQuery]) -> None:
        self._api = api
        self._named: dict[tuple[str, str], set[str]] = {}
        self._lock = Lock()

    def forget(self) -> None:
        with self._lock:
            self._named.clear()

    def with_enforcement(self, tag: TagInfo) -> TagInfo:
        """A policy on any one tag enforces its whole taxonomy, and the taxonomy itself may not show that."""
        parsed = parse_tag(tag.name)
        if tag.enforced or parsed is None:
            return tag
        return tag._replace(enforced=parsed.taxonomy in self._named_in(parsed.project, parsed.location))

    def with_protection(self, table: LiveTable) -> LiveTable:
        """A governance tag denies access once a policy of the table's own project names it."""
        marked = [each for each in table.columns.values() if each.governance_tag and not each.other_protection]
        if not (marked and table.region):
            return table
        named = self._named_in(table.ref.project, table.region.lower())
        protected = (
            replace(each, other_protection="governance tag") for each in marked if each.governance_tag in named
        )
        return replace(table, columns={**table.columns, **by_key(protected)})

    def _named_in(self, project: str, location: str) -> set[str]:
        """Governance tags, and the ids of taxonomies, which unlike those have no slash."""
        with self._lock:
            if (project, location) not in self._named:
                try:
                    tags = self._api().tags_with_data_policies(project, location)
                except Stop:
                    tags = []  # Whatever depended on the answer gets an error of its own.
                self._named[project, location] = set(map(_taxonomy_or_itself, tags))
            return self._named[project, location]


def _taxonomy_or_itself(tag: str) -> str:
    parsed = parse_tag(tag)
    return parsed.taxonomy if parsed else tag
