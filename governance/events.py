"""The raw events that dfe-analytics reads, and the keys that are configured for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from governance.model import Location, TableRef


@dataclass(frozen=True, slots=True)
class EventKey:
    """A key of the `data` or `hidden_data` array of a dfe-analytics event."""

    name: str
    hidden: bool = False
    policy_tag: str | None = None
    historic: bool = False
    past_names: tuple[str, ...] = ()
    declared_at: Location | None = None


@dataclass(frozen=True, slots=True)
class EventStream:
    """The raw events table that one dfe-analytics call reads, and the keys configured for it."""

    name: str
    table: TableRef
    namespace: str | None = None
    entities: Mapping[str, tuple[EventKey, ...]] = field(default_factory=dict)
    """By entity_table_name. The primary key and the timestamps are among the keys."""
    custom_events: Mapping[str, tuple[EventKey, ...]] = field(default_factory=dict)
    """By event_type."""
    outputs: tuple[TableRef, ...] = ()
    """The tables that the call generates."""
    declared_at: Location | None = None
