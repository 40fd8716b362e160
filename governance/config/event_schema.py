"""The `event-schema` source."""

from typing import Annotated, Literal, Self

from pydantic import StrictBool, model_validator

from governance.buckets import Address
from governance.config.base import ANY_CASE, Name, Settings, Texts


class EventSchemaSource(Settings):
    type: Literal["event-schema"]
    path: Name
    """The schema folder."""
    project: Name
    """Where the tables are. On Redshift, the database."""
    dataset: Name
    """On Redshift, the schema."""
    platform: Annotated[Literal["bigquery", "redshift"], ANY_CASE] = "bigquery"
    layout: Annotated[Literal["category", "single", "event"], ANY_CASE] = "category"
    """A table for each category, a single table for all events, or a table for each event."""
    table: Name | None = None
    """The tables' name, which may hold {category} and {event}. By layout: {category}, events, or {event}."""
    flatten: StrictBool = True
    """Join nested names with two underscores. false keeps nested records."""
    shared: Texts = ("common",)
    """The folders that hold shared objects, and so are not categories."""
    previous: Name | None = None
    """An older copy of the schema folder, against which newly required fields are named."""

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if Address.of(self.path):
            raise ValueError("A folder of schemas cannot be read from a bucket. Check it out")
        if self.platform == "redshift" and not self.flatten:
            raise ValueError("Redshift has no nested records, so flatten cannot be false")
        fixed_part = self.table_name(category="", event="")
        if set(fixed_part) & set("{}."):
            raise ValueError("table is a name without dots, which may hold {category} and {event}")
        if self.table and ("{event}" in self.table) != (self.layout == "event"):
            raise ValueError('table must hold {event} if layout is "event", and only then')
        return self

    def table_name(self, category: str, event: str) -> str:
        pattern = self.table or {"category": "{category}", "single": "events", "event": "{event}"}[self.layout]
        return pattern.replace("{category}", category).replace("{event}", event)
