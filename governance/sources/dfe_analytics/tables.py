"""The tables that one call of the package generates, and those that it reads."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from governance.events import EventStream
from governance.findings import Finding
from governance.model import DeclaredColumn, DeclaredTable, ForeignKey, Location
from governance.sources.dfe_analytics.airbyte import airbyte_tables, raw_airbyte_tables
from governance.sources.dfe_analytics.call import Entity, PackageCall
from governance.sources.dfe_analytics.foreign_keys import foreign_keys, relationship
from governance.sources.dfe_analytics.hiding import TIMESTAMPS, Hiding
from governance.sources.dfe_analytics.parts import column, hidden_data, materialised, table
from governance.sources.dfe_analytics.readable import bare_foreign_keys, bare_user_ids
from governance.sources.dfe_analytics.shared_tags import sidestepped, strictest
from governance.tag_names import Strictness

_WITH_REQUESTS = (
    "events",
    "pageview_with_funnels",
    "custom_event",
    "entity_version",
    "entity_field_updates",
    "version",
    "field_updates",
)
_USER_ID_COLUMNS = {
    **dict.fromkeys(_WITH_REQUESTS, ("request_user_id",)),
    "raw_events": ("user_id", "request_user_id"),
    "sessions": ("user_ids",),
    "session_details": ("user_id",),
}


class Derivation:
    def __init__(self, call: PackageCall, strictness: Strictness, user_entities: Collection[str] | None) -> None:
        self.call = call
        self._entities = [Hiding(entity, entity.primary_key or "id") for entity in call.entities]
        self._custom_events = [Hiding(event, None) for event in call.custom_events]
        self._parents = {entity.name: entity for entity in call.entities if call.transforms_entities}
        self._events = call.table("events")
        self._versions = call.output.table(f"{call.name}_entity_version")
        self._updates = call.output.table(f"{call.name}_entity_field_updates")

        everything = self._entities + self._custom_events
        tags = [tag for hiding in everything for tag in hiding.tags]
        self.hides_something = bool(tags)
        self.main_tag = call.tag or strictest(tags, strictness) or call.fallback_tag
        users = [each for each in self._entities if each.entity.name in (user_entities or ())]
        self._user_tag = strictest((each.id_tag for each in users if each.id_tag), strictness)

        self.findings: list[Finding] = []
        for hiding in everything:
            self.findings += hiding.copies()
        self.findings += sidestepped(everything, self.main_tag, self._events, strictness)
        self.findings += bare_foreign_keys(self._entities, self._custom_events, self._events)
        if user_entities is None:
            self.findings += bare_user_ids(self._entities, self._events)
        self.generated = list(self._event_tables())
        if call.transforms_entities:
            self.generated += self._tables_of_all_entities()
            self.generated += [each for hiding in self._entities for each in self._entity_tables(hiding)]
        if call.airbyte:
            self.generated += [each for entity in call.entities for each in airbyte_tables(call, call.airbyte, entity)]
        self.generated = [self._completed(each) for each in self.generated]

    def stream(self) -> EventStream:
        return EventStream(
            self.call.name,
            self.call.raw_events,
            self.call.namespace,
            entities={hiding.entity.name: hiding.event_keys() for hiding in self._entities},
            custom_events={hiding.entity.name: hiding.event_keys() for hiding in self._custom_events},
            outputs=tuple(each.ref for each in self.generated),
            declared_at=self.call.at,
        )

    def raw_tables(self) -> Iterator[DeclaredTable]:
        """The package's inputs, where they hold something to hide."""
        call = self.call
        columns = self._hidden_data("hidden_data")
        if columns:
            days = call.retention_days
            yield self._completed(table(call.raw_events, "raw_events", call.at, columns, retention_days=days))
        if call.airbyte:
            yield from map(self._completed, raw_airbyte_tables(call, call.airbyte))

    def _completed(self, declared: DeclaredTable) -> DeclaredTable:
        columns = dict(declared.columns)
        if self._user_tag:
            for name in _USER_ID_COLUMNS.get(declared.definition.role or "", ()):
                user_id = column(name, None, self.call.at, self._user_tag, optional=True)
                columns[name] = replace(user_id, protected_upstream=declared.kind.is_view)
        if not self.call.disabled:
            return replace(declared, columns=columns)
        # An earlier run may have left the table, built from an earlier config.
        columns = {key: replace(each, optional=True) for key, each in columns.items()}
        return replace(declared, columns=columns, optional=True, primary_key=None, foreign_keys=(), retention_days=None)

    def _tag_for_all(self, tags: Iterable[str]) -> str | None:
        """For a column that holds several fields: the tag that they agree on, else the call's main tag."""
        distinct = set(tags)
        return distinct.pop() if len(distinct) == 1 else self.main_tag

    def _package_tag(self, tags: Iterable[str | None]) -> str | None:
        """For such a column that the package tags: it sets the call's tag on every build, so another would not last."""
        found = [tag for tag in tags if tag]
        return (self.call.tag or self._tag_for_all(found)) if found else None

    def _hidden_data(self, record: str) -> list[DeclaredColumn]:
        # A config that hides nothing may be for a package from before 2.0, which has no such record.
        return hidden_data(record, self.call.at, self.main_tag, optional=not self.hides_something)

    def _foreign_keys(self, entity: Entity, *name: str) -> tuple[ForeignKey, ...]:
        held, findings = foreign_keys(self.call, entity, self.call.table(*name), self._parents)
        self.findings += findings
        return held

    def _event_tables(self) -> Iterator[DeclaredTable]:
        call, events, at = self.call, self._events, self.call.at
        columns = self._hidden_data("hidden_data")
        yield table(events, "events", at, columns, [call.raw_events], retention_days=call.retention_days)
        yield table(call.table("dfe_analytics_configuration"), "dfe_analytics_configuration", at, [], [events])
        if call.has_sessions:
            pageviews = call.table("pageview_with_funnels")
            columns = hidden_data("hidden_data", at, self.main_tag, optional=True)
            days = call.web_retention_days or call.retention_days
            yield table(pageviews, "pageview_with_funnels", at, columns, [events], retention_days=days)
            yield table(call.table("sessions"), "sessions", at, [], [events, pageviews])
        if call.has_session_details is not False:
            optional = call.has_session_details is None
            yield table(call.table("session_details"), "session_details", at, [], [events], optional=optional)
        for hiding in self._custom_events:
            event = hiding.entity
            yield table(
                call.table(event.name),
                "custom_event",
                event.at,
                hiding.columns.values(),
                [events],
                description=event.description,
                foreign_keys=self._foreign_keys(event, event.name),
                retention_days=event.retention_days or call.retention_days,
            )

    def _tables_of_all_entities(self) -> Iterator[DeclaredTable]:
        call, at, raw, versions = self.call, self.call.at, self.call.raw_events, self._versions
        imports, scheduled = call.table("entity_table_check_import"), call.table("entity_table_check_scheduled")
        timestamps = {name: self._package_tag(each.fields.get(name) for each in self._entities) for name in TIMESTAMPS}
        common = [
            column("entity_id", "STRING", at, self._package_tag(hiding.id_tag for hiding in self._entities)),
            column("entity_table_name", "STRING", at),
            *_hidden_timestamps(timestamps, at),
        ]
        version_key = ("entity_id", "valid_from", "entity_table_name")
        yield table(
            versions,
            "entity_version",
            at,
            [*common, column("valid_from", "TIMESTAMP", at), *self._hidden_data("hidden_data")],
            [self._events, imports, raw],
            primary_key=version_key,
        )
        yield table(
            self._updates,
            "entity_field_updates",
            at,
            [
                *common,
                column("occurred_at", "TIMESTAMP", at),
                column("key_updated", "STRING", at),
                *_changed_values(self.main_tag if self.hides_something else call.tag, at),
                *self._hidden_data("new_hidden_data"),
                *self._hidden_data("previous_hidden_data"),
            ],
            [versions],
            primary_key=("entity_id", "occurred_at", "key_updated", "entity_table_name"),
            foreign_keys=(relationship(("entity_id", "occurred_at", "entity_table_name"), versions, version_key, at),),
        )
        yield table(call.output.table(f"{call.name}_data_schema_latest"), "data_schema_latest", at, [], [self._events])
        days = call.retention_days
        yield table(imports, "entity_table_check_import", at, [], [raw], retention_days=days)
        yield table(scheduled, "entity_table_check_scheduled", at, [], [raw, versions], retention_days=days)

    def _entity_tables(self, hiding: Hiding) -> Iterator[DeclaredTable]:
        call, entity, at = self.call, hiding.entity, hiding.entity.at
        version, latest = call.table(entity.name, "version"), call.table(entity.name, "latest")
        identifier = column("id", "STRING", at, hiding.id_tag)
        keys = [*_hidden_timestamps(hiding.fields, at), *hiding.columns.values()]
        columns = [identifier, column("valid_from", "TIMESTAMP", at), *keys]
        yield materialised(entity, version, "version", columns, [self._versions], primary_key=("id", "valid_from"))
        held = self._foreign_keys(entity, entity.name, "latest")
        columns = [identifier, *keys]
        yield materialised(entity, latest, "latest", columns, [version], primary_key=("id",), foreign_keys=held)
        # These records hold every value that was streamed as hidden, configured or not. The package tags neither.
        record_tag = self._tag_for_all(hiding.tags)
        yield materialised(
            entity,
            call.table(entity.name, "field_updates"),
            "field_updates",
            [
                replace(identifier, path="entity_id"),
                column("occurred_at", "TIMESTAMP", at),
                *_changed_values(self._package_tag(hiding.key_tags), at),
                *hidden_data("new_hidden_data", at, record_tag, optional=True),
                *hidden_data("previous_hidden_data", at, record_tag, optional=True),
                *keys,
            ],
            [self._updates, version],
            foreign_keys=(
                relationship(("entity_id",), latest, ("id",), at),
                relationship(("entity_id", "occurred_at"), version, ("id", "valid_from"), at),
            ),
            retention_days=entity.retention_days or call.retention_days,
        )


def _changed_values(tag: str | None, at: Location) -> list[DeclaredColumn]:
    return [column(name, "STRING", at, tag) for name in ("new_value", "previous_value") if tag]


def _hidden_timestamps(tags: Mapping[str, str | None], at: Location) -> list[DeclaredColumn]:
    """The package's own columns for these fields, which an aliased key can hide."""
    return [column(name, "TIMESTAMP", at, tags[name], optional=True) for name in TIMESTAMPS if tags.get(name)]
