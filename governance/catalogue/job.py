"""What one run is asked to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from governance.catalogue.current import SourceAspects
from governance.catalogue.identity import Identity, fingerprints
from governance.config import Config
from governance.model import DeclaredTables, Provenance, ResolvedTable, TableRef
from governance.resolve.resolution import Resolution


@dataclass(frozen=True)
class Job:
    config: Config
    declared: DeclaredTables
    """All the tables, as the config alone gives them."""
    resolution: Resolution
    allow_mass_removal: bool = False
    targets: Mapping[str, ResolvedTable] | None = None
    """For a transformer: the entities that its source describes, by URN."""
    source_aspects: Mapping[str, SourceAspects] = field(default_factory=dict)
    family: str | None = None
    """Set where the entities are not the warehouse's own, as dbt's are not. Each family has its own record."""
    lowers_case: bool | None = None
    """For a transformer: whether its source lowers every URN. Otherwise the server says."""
    is_discovered: bool = False
    """No config names its tables. They are those of a transformer's source that the rules match."""

    @cached_property
    def identity(self) -> Identity:
        settings = self.config.datahub
        scope = "/".join(filter(None, (settings.env, settings.platform_instance, self.family)))
        if self.is_discovered:
            # Such a run removes nothing from a table that it has not seen, so recipes can share a record.
            return Identity(settings.pipeline_name or self.family, scope, self.config.environment_name, frozenset())
        builds = any(table.is_built for table in self.declared.values())
        own = frozenset(self.declared)
        if builds:
            # Several repositories may read a table or name it in a rule, but only one builds it.
            own = self._declared_as(Provenance.BUILT) or self._declared_as(Provenance.RULE) or own
        return Identity(
            settings.pipeline_name,
            scope,
            self.config.environment_name,
            own,
            inputs=self._declared_as(Provenance.READ),
            has_moved=self.allow_mass_removal,
            builds=builds,
            is_rules_only=bool(self.config.tables) and not self.config.sources,
            only_protects=all(each.is_protection for table in self.declared.values() for each in table.ruled),
            in_fixed_datasets=frozenset(ref for ref in own if self.declared[ref].definition.may_have_fixed_dataset),
            fingerprints=fingerprints([self.declared[ref] for ref in own]),
        )

    def _declared_as(self, provenance: Provenance) -> frozenset[TableRef]:
        return frozenset(
            ref
            for ref, table in self.declared.items()
            if table.definition.provenance is provenance
            and not (table.definition.is_from_package or table.definition.is_deferred)
        )
