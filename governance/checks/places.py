"""The line to edit. One line can give rise to many tables, and a fault in it is told once."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache

from governance.config import Config
from governance.findings import Finding
from governance.model import Location, ResolvedColumn, ResolvedTable, ResolvedTables
from governance.resolve.rules import Rules


def declaration(table: ResolvedTable, column: ResolvedColumn | None = None) -> Hashable:
    """Equal for the tables, or the columns, that are generated from the same lines."""
    at = (column or table).declared_at
    # Without a line, one file may declare many different tables. Generated tables are all declared alike.
    is_shared = at is not None and (table.definition.is_generated or (column is not None and at.line is not None))
    place = at if is_shared else table.ref
    return place, column.key if column else table.description


def once(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Leave out those that say the same of the same line, for another table."""
    seen = set()
    for finding in findings:
        said = finding.code, finding.at, tuple(finding.message.split(str(finding.table)))
        if said not in seen:
            yield finding
        if finding.at and finding.at.line:
            seen.add(said)


class RuleLines:
    """What governance.yaml's rules say of a table is edited there, not where the table is declared."""

    def __init__(self, tables: ResolvedTables, config: Config) -> None:
        self._tables = tables
        self._rules = Rules(config)
        self._where = cache(config.where)

    def opt_in(self, table: ResolvedTable) -> Location | None:
        for rule in reversed(self._rules.matching(table.ref, self._tables)):
            if rule.written.catalogue:
                return self._where("tables", rule.position, "catalogue")
        return table.declared_at

    def relocate(self, finding: Finding) -> Finding:
        """Move a finding about a table's meta key to the rule that set the key, if one did."""
        key = finding.details.get("key")
        if key and finding.table and not finding.column:
            for rule in reversed(self._rules.matching(finding.table, self._tables)):
                for name in (key, key.partition(".")[0]):
                    if name in rule.written.meta:
                        return replace(finding, at=self._where("tables", rule.position, "meta", name))
        return finding
