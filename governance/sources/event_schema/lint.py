"""What is unwise in a tree of schemas, though it can be read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from governance.codes import event_schema as codes
from governance.findings import Finding, count
from governance.model import Location
from governance.sources.event_schema.events import Event


def open_objects(events: Sequence[Event]) -> Iterator[Finding]:
    seen = set()
    for event in events:
        for path, field in event.root.walk():
            if not (field.parts or "object" in field.types) or field.get("unevaluatedProperties") is False:
                continue
            additional = field.keywords.get("additionalProperties")
            # `additionalProperties: false` cannot see through allOf, so an object made of several parts is excused.
            is_composed = len(field.parts) > 1 or "allOf" in field.keywords
            is_closed = additional.value is False if additional else is_composed
            if is_closed:
                continue
            place = additional or (field.parts[0] if field.parts else field.schema)
            identity = (place.file.path, place.keys)
            if identity not in seen:
                seen.add(identity)
                yield codes.OPEN_OBJECT(
                    f"{path or event.name} accepts properties that it does not declare.",
                    "Set additionalProperties: false.",
                    at=place.at,
                )


def newly_required(events: Sequence[Event], older: Sequence[Event]) -> Iterator[Finding]:
    """A new event, or a new optional object, has no senders to break."""
    before = {(event.category, event.name): dict(event.root.walk()) for event in older}
    affected: dict[tuple[Location, str], list[str]] = defaultdict(list)
    for event in events:
        old = before.get((event.category, event.name), {})
        for path, field in event.root.walk():
            for name, entry in field.required.items():
                if path in old and name not in old[path].required:
                    affected[entry.at, f"{path}.{name}".removeprefix(".")].append(event.name)
    for (at, path), names in affected.items():
        where = names[0] if len(names) == 1 else count(len(names), "event")
        yield codes.NEWLY_REQUIRED(
            f"{path} is now required in {where}, so senders that leave it out will be rejected.",
            "Keep it optional until every sender supplies it.",
            at=at,
            events=names,
        )
