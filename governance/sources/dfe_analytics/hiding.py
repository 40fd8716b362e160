"""Which values are hidden, and under which tag.

The package decides column by column. Here hiding belongs to the streamed field, so it reaches every column that the
field fills.
"""

from collections.abc import Iterator
from typing import NamedTuple

from governance.codes import dfe_analytics as codes
from governance.events import EventKey
from governance.findings import Finding
from governance.model import DeclaredColumn, Location
from governance.sources.dfe_analytics.call import Entity, Key

TIMESTAMPS = ("created_at", "updated_at")


class TaggedKey(NamedTuple):
    name: str
    tag: str
    """The tag that the config asks for."""
    held_under: tuple[str, ...]
    """The tags of the entity's columns that hold its values."""
    at: Location


class Hiding:
    """The hidden fields of one entity or custom event, and its keys as columns."""

    def __init__(self, entity: Entity, primary_key: str | None) -> None:
        self.entity, self.primary_key = entity, primary_key
        self.fields: dict[str, str] = {name: key.tag for key in entity.keys if key.tag for name in key.fields}
        if primary_key and entity.primary_key_tag:
            self.fields[primary_key] = entity.primary_key_tag
        self.id_tag = self.fields.get(primary_key or "")
        self.columns: dict[str, DeclaredColumn] = {}
        for key in entity.keys:
            self.columns[key.column.lower()] = self._column(key, self.columns.get(key.column.lower()))

    @property
    def key_tags(self) -> list[str]:
        return [column.policy_tag for column in self.columns.values() if column.policy_tag]

    @property
    def tags(self) -> list[str]:
        return self.key_tags + ([self.id_tag] if self.id_tag else [])

    def _tag(self, key: Key) -> str | None:
        if key.name == self.entity.primary_key and self.entity.primary_key_tag:
            return self.entity.primary_key_tag
        return key.tag or next((self.fields[name] for name in key.fields if name in self.fields), None)

    def _column(self, key: Key, earlier: DeclaredColumn | None) -> DeclaredColumn:
        """A key that is written twice keeps the tag and the description of either."""
        earlier = earlier or DeclaredColumn(key.column)
        tag = self._tag(key)
        if earlier.policy_tag and not key.tag:
            tag = earlier.policy_tag
        unhidden = False if False in (key.hidden, earlier.hidden) else None
        return DeclaredColumn(
            key.column,
            description=key.description or earlier.description,
            type=key.type,
            repeated=key.repeated,
            hidden=True if tag else unhidden,
            policy_tag=tag,
            declared_at=earlier.declared_at if earlier.hidden and not key.hidden else key.at,
        )

    def event_keys(self) -> tuple[EventKey, ...]:
        written: dict[str, list[Key]] = {}
        for key in self.entity.keys:
            written.setdefault(key.name, []).append(key)
        if self.primary_key:
            for name in (self.primary_key, *TIMESTAMPS):
                written.setdefault(name, [])
        return tuple(
            EventKey(
                name,
                hidden=name in self.fields,
                policy_tag=self.fields.get(name),
                historic=bool(keys) and all(key.historic for key in keys),
                past_names=tuple(dict.fromkeys(past for key in keys for past in key.past_names)),
                declared_at=keys[0].at if keys else self.entity.at,
            )
            for name, keys in written.items()
        )

    def copies(self) -> Iterator[Finding]:
        """Columns that the package leaves readable although they hold a hidden field."""
        entity = self.entity
        for key in entity.keys:
            by_package = key.hidden or (key.name == entity.primary_key and entity.primary_key_tag)
            if not by_package and self.columns[key.column.lower()].hidden:
                yield codes.HIDDEN_COPY(
                    f"{entity.name}.{key.column} is not marked hidden here, but holds a hidden value, so it is tagged.",
                    "Add `hidden: true` to this key, so that the pipeline tags it as it builds the table.",
                    at=key.at,
                )
        if self.id_tag and not entity.primary_key_tag:
            yield codes.HIDDEN_COPY(
                f"{entity.name}.id holds the hidden field {self.primary_key}, so it is tagged.",
                "Add `hidePrimaryKey: true` to the entity, so that the pipeline tags it as it builds the table.",
                at=entity.at,
            )

    def tagged_keys(self) -> Iterator[TaggedKey]:
        entity = self.entity
        held_under: dict[str, dict[str, None]] = {name: {tag: None} for name, tag in self.fields.items()}
        for key in entity.keys:
            tag = self.columns[key.column.lower()].policy_tag
            if tag:
                for name in key.fields:
                    held_under.setdefault(name, {})[tag] = None
        if self.primary_key and entity.primary_key_tag:
            yield TaggedKey(f"{entity.name}.id", entity.primary_key_tag, tuple(held_under[self.primary_key]), entity.at)
        for key in entity.keys:
            tag = key.tag or key.named_tag
            if tag:
                tags = tuple(each for name in key.fields for each in held_under.get(name, ()))
                yield TaggedKey(f"{entity.name}.{key.column}", tag, tags, key.at)
