"""Values that are hidden in one place, but that the package also keeps where no tag is declared for them."""

import json
from collections.abc import Iterator, Sequence

from governance.codes import dfe_analytics as codes
from governance.events import EventStream
from governance.findings import Finding, first_few
from governance.model import DeclaredTables, Location, TableRef
from governance.sources.dfe_analytics.hiding import Hiding

_KEYED_ROLES = ("latest", "version", "field_updates", "custom_event", "airbyte_latest", "airbyte_version")
_STREAM_IT_HIDDEN = "list it in the service's analytics_hidden_pii.yml, and migrate the events that are already stored"


def bare_foreign_keys(
    entities: Sequence[Hiding], custom_events: Sequence[Hiding], events: TableRef
) -> Iterator[Finding]:
    hidden_parents = {each.entity.name for each in entities if each.id_tag}
    for hiding in (*entities, *custom_events):
        for key in hiding.entity.keys:
            refers_to_id = key.parent in hidden_parents and not hiding.columns[key.column.lower()].hidden
            if refers_to_id:
                yield codes.KEY_NOT_HIDDEN(
                    f"{hiding.entity.name}.{key.column} is not hidden, but holds the hidden id of {key.parent}.",
                    f"Add `hidden: true` to this key, {_STREAM_IT_HIDDEN}.",
                    table=events,
                    column=key.column,
                    at=key.at,
                )


def bare_user_ids(entities: Sequence[Hiding], events: TableRef) -> Iterator[Finding]:
    """The config does not say which entity the signed-in user is."""
    hidden = [each.entity for each in entities if each.id_tag]
    if hidden:
        names = [entity.name for entity in hidden]
        yield codes.USER_ID_UNCLEAR(
            f"The primary key of {first_few(names, 5)} is hidden. If the service's users are such an entity, "
            "request_user_id and the session tables hold the same ids, with no tag.",
            "On the dfe-analytics source, list the entities that request_user_id can identify, and those columns are "
            f"tagged. For example:\n  user_entities: {json.dumps(names)}",
            table=events,
            column="request_user_id",
            at=hidden[0].at,
        )


def hidden_only_by_rule(
    streams: Sequence[EventStream], declared: DeclaredTables, with_rules: DeclaredTables
) -> Iterator[Finding]:
    """The SQL of the generated tables is not traced, so a rule's tag reaches no other copy of the key."""
    reported: set[tuple[Location | None, str]] = set()
    for stream in streams:
        for table in (declared[ref] for ref in stream.outputs if declared[ref].definition.role in _KEYED_ROLES):
            for key, column in with_rules[table.ref].columns.items():
                own = table.columns.get(key)
                if not (own and own.type) or key in ("valid_from", "occurred_at"):
                    continue  # It is not one of the entity's keys.
                is_hidden_by_rule = column.is_hidden and not own.is_hidden
                if not is_hidden_by_rule or (own.declared_at, key) in reported:
                    continue
                reported.add((own.declared_at, key))
                yield codes.KEY_NOT_HIDDEN(
                    f"{table.ref}.{column.path} is hidden by a rule, but not in the call, so its values stay readable "
                    "in the tables that it is built from.",
                    f"Add `hidden: true` to the key, or `hidePrimaryKey: true` to its entity, {_STREAM_IT_HIDDEN}.",
                    table=table.ref,
                    column=column.path,
                    at=own.declared_at,
                )
