"""One call of the package, once its parameters are checked."""

from dataclasses import dataclass
from typing import NamedTuple

from governance.model import Kind, Location, TableRef
from governance.sources.dfe_analytics.repository import OutputDataset


class Key(NamedTuple):
    name: str
    column: str
    past_names: tuple[str, ...]
    type: str | None
    repeated: bool
    description: str | None
    historic: bool
    hidden: bool | None
    tag: str | None
    """Set exactly when the key is hidden."""
    named_tag: str | None
    """Its own hiddenPolicyTagLocation, unless it says `hidden: false`."""
    parent: str
    """The entity that it is a foreign key to, or empty."""
    parent_key: str | None
    at: Location

    @property
    def fields(self) -> tuple[str, ...]:
        """The streamed fields that fill its column."""
        return (self.name, *self.past_names)


@dataclass(frozen=True, slots=True)
class Entity:
    """An entity, or a custom event, which has no primary key."""

    name: str
    description: str | None
    keys: tuple[Key, ...]
    retention_days: int | None
    at: Location
    kind: Kind = Kind.TABLE
    primary_key: str | None = None
    """The field that fills `id`."""
    primary_key_tag: str | None = None
    """Set by hidePrimaryKey."""


@dataclass(frozen=True, slots=True)
class Airbyte:
    dataset: str
    suffix: str
    primary_key: str
    renames_primary_key: bool
    """From version 2.5.3, the column is called id whatever the field is called."""
    reconciled: bool
    reconciled_key: str


@dataclass(frozen=True, slots=True)
class PackageCall:
    name: str
    output: OutputDataset
    raw_events: TableRef
    namespace: str | None
    tag: str | None
    """The top-level hiddenPolicyTagLocation."""
    fallback_tag: str | None
    """policy_tags.hidden."""
    retention_days: int | None
    web_retention_days: int | None
    transforms_entities: bool
    has_sessions: bool
    has_session_details: bool | None
    """None leaves it to the package, which builds the table from version 2.3."""
    airbyte: Airbyte | None
    entities: tuple[Entity, ...]
    custom_events: tuple[Entity, ...]
    at: Location
    """Where its parameters are written."""
    made_at: Location
    disabled: bool = False

    def table(self, *parts: str, suffix: str = "") -> TableRef:
        """A generated table whose name ends in the call's, such as users_latest_app."""
        return self.output.table("_".join((*parts, self.name)) + suffix)
