"""What one run is asked to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from governance.catalogue.current import SourceAspects
from governance.catalogue.meta import is_built
from governance.catalogue.record import digest
from governance.catalogue.state import Identity
from governance.config import Config
from governance.model import Table, TableRef, Tables


@dataclass(frozen=True)
class Job:
    config: Config
    declared: Tables
    """All the tables, as the config alone gives them."""
    desired: Tables
    live: Tables = field(default_factory=dict)
    missing: frozenset[TableRef] = frozenset()
    tag_titles: Mapping[str, str] = field(default_factory=dict)
    partial: bool = False
    allow_mass_removal: bool = False
    targets: Mapping[str, Table] | None = None
    """For a transformer: the entities that its source describes, by URN."""
    source_aspects: Mapping[str, SourceAspects] = field(default_factory=dict)
    family: str | None = None
    """Set where the entities are not the warehouse's own, as dbt's are not. Each family has its own record."""

    @cached_property
    def identity(self) -> Identity:
        settings = self.config.datahub
        scope = "/".join(filter(None, (settings.env, settings.platform_instance, self.family)))
        # Several repositories may read a table or name it in a rule, but only one builds it.
        built = frozenset(ref for ref, table in self.declared.items() if table.source and is_built(table))
        built = built or frozenset(self.declared)
        return Identity(settings.pipeline_name, scope, digest(str(self.config.resolve("").absolute())), built)
