"""The tags that data policies name, and so enforce, and who can read through a column's own policies."""

import re
from collections.abc import Callable
from dataclasses import replace
from threading import Lock
from typing import NamedTuple

from governance.access import DataPolicy, Readers
from governance.bigquery.api import BigQuery
from governance.bigquery.failures import is_not_found, is_refusal
from governance.codes.access import READERS_UNCHECKED
from governance.findings import Finding, Stop
from governance.model import LiveColumn, LiveTable, by_key
from governance.tag_names import TagInfo, parse_tag

_NAME = re.compile(r"projects/([^/]+)/locations/([^/]+)/dataPolicies/([^/]+)")
_UNCHECKED = READERS_UNCHECKED(
    "The readers of hidden columns' own data policies were not all checked, since the account may not list them.",
    "To check them, grant it roles/bigquerydatapolicy.viewer on the policies' project, "
    "and enable bigquerydatapolicy.googleapis.com.",
)


class _Listing(NamedTuple):
    policies: list[DataPolicy]
    named: set[str]
    """Governance tags, and the ids of taxonomies, which unlike those have no slash."""
    error: Stop | None = None


class DataPolicies:
    """Each location is listed once, when something depends on it. If it cannot be, it names nothing."""

    def __init__(self, api: Callable[[], BigQuery], note: Callable[[Finding], None]) -> None:
        self._api = api
        self._note = note
        self._listings: dict[tuple[str, str], _Listing] = {}
        self._lock = Lock()

    def forget(self) -> None:
        with self._lock:
            self._listings.clear()

    def with_enforcement(self, tag: TagInfo) -> TagInfo:
        """A policy on any one tag enforces its whole taxonomy, and the taxonomy itself may not show that."""
        parsed = parse_tag(tag.name)
        if tag.enforced or parsed is None:
            return tag
        return tag._replace(enforced=parsed.taxonomy in self._listing(parsed.project, parsed.location).named)

    def with_protection(self, table: LiveTable) -> LiveTable:
        """A governance tag denies access once a policy of the table's own project names it."""
        marked = [each for each in table.columns.values() if each.governance_tag and not each.other_protection]
        if not (marked and table.region):
            return table
        named = self._listing(table.ref.project, table.region).named
        protected = (
            replace(each, other_protection="governance tag") for each in marked if each.governance_tag in named
        )
        return replace(table, columns={**table.columns, **by_key(protected)})

    def readers(self, table: LiveTable, column: LiveColumn) -> Readers:
        """The grantees of a column's own policies or, if it has none, of those that name its governance tag."""
        policies: list[DataPolicy] = []
        for name in filter(None, map(_NAME.fullmatch, column.data_policies)):
            project, location, policy_id = name.groups()
            policies += (each for each in self._policies_in(project, location) if each.id == policy_id)
        if column.other_protection == "governance tag" and table.region:
            listed = self._policies_in(table.ref.project, table.region)
            policies += (each for each in listed if each.tag == column.governance_tag)
        return Readers(tuple(reader for policy in policies for reader in policy.readers))

    def _policies_in(self, project: str, location: str) -> list[DataPolicy]:
        policies, _, error = self._listing(project, location)
        if error:
            # An emulator of BigQuery may have no such API.
            self._note(_UNCHECKED if is_refusal(error) or is_not_found(error) else error.findings[0])
        return policies

    def _listing(self, project: str, location: str) -> _Listing:
        key = project, location.lower()
        with self._lock:
            if key not in self._listings:
                try:
                    policies = self._api().data_policies(*key)
                except Stop as error:
                    self._listings[key] = _Listing([], set(), error)
                else:
                    named = {_taxonomy_or_itself(each.tag) for each in policies if each.tag and not each.is_conditional}
                    self._listings[key] = _Listing(policies, named)
            return self._listings[key]


def _taxonomy_or_itself(tag: str) -> str:
    parsed = parse_tag(tag)
    return parsed.taxonomy if parsed else tag
