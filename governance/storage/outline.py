"""What a saved plan keeps of its project, to tell later whether something new needs protection. It holds no SQL."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from governance.config import Config, PolicyTagSettings
from governance.config.lineage import Mirror
from governance.config.rules import TableRule
from governance.model import DeclaredColumn, DeclaredTable, ResolvedTable, TableRef, by_key
from governance.resolve.project import Project, make_project

# Only whether a column is hidden is asked, so no tag is ever looked up.
_ANY_TAG = "Saved plan/Hidden"


@dataclass(frozen=True)
class Outline:
    rules: tuple[TableRule, ...] = ()
    """The config's globs, with only what they say of protection."""
    mirrors: tuple[Mirror, ...] = ()
    side_suffixes: Mapping[TableRef, tuple[str, ...]] = field(default_factory=dict)
    """For each of the plan's tables, and each declared wildcard."""
    families: tuple[ResolvedTable, ...] = ()
    """The hidden columns of wildcards, which may have no shard yet."""
    seen: Mapping[TableRef, frozenset[str]] = field(default_factory=dict)
    """The keys of the columns that the plan had the chance to judge."""
    fed_by_hidden: frozenset[TableRef] = frozenset()
    """The tables whose SQL reads hidden values, so that a column that was not seen may hold them."""
    absent: frozenset[TableRef] = frozenset()
    """Further tables that the pipeline may fill, as a script does, and that did not exist."""

    def project(self, hidden: Iterable[ResolvedTable]) -> Project:
        """One in which the resolver finds the shards, mirror tables and side tables that follow from the plan's."""
        tables = {ref: DeclaredTable(ref, side_suffixes=suffixes) for ref, suffixes in self.side_suffixes.items()}
        for table in (*self.families, *hidden):
            suffixes = self.side_suffixes.get(table.ref, ())
            tables[table.ref] = DeclaredTable(table.ref, columns=_settings(table), side_suffixes=suffixes)
        config = Config(policy_tags=PolicyTagSettings(hidden=_ANY_TAG), tables=self.rules, mirrors=self.mirrors)
        return make_project(config, tables.values(), (), ())


def _settings(table: ResolvedTable) -> dict[str, DeclaredColumn]:
    columns = []
    for key, column in table.columns.items():
        if column.decision.needs_protection:
            columns.append(DeclaredColumn(column.path, optional=True, hidden=True))
        elif table.decision(key.rpartition(".")[0]).needs_protection:
            columns.append(DeclaredColumn(column.path, optional=True, not_pii="An exception to its record."))
    return by_key(columns)
