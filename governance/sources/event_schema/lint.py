"""What is unwise in a tree of schemas, though it can be read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from governance.codes import event_schema as codes
from governance.files import KeyPath
from governance.findings import Finding, count, first_few
from governance.model import Location
from governance.sources.event_schema.events import Event


def open_objects(events: Sequence[Event]) -> Iterator[Finding]:
    """One finding for each way of being open, since a tree that is open by habit has thousands of such objects."""
    causes: dict[str, dict[tuple[Path, KeyPath], tuple[str, Location]]] = defaultdict(dict)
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
            cause = "allows them" if additional else "is not set"
            identity = (place.file.path, place.keys)
            if identity not in causes[cause]:
                causes[cause][identity] = (path or event.name, place.at)
    for cause, objects in causes.items():
        names = [f"{name} ({at})" for name, at in objects.values()]
        places = [at for _, at in objects.values()]
        yield codes.OPEN_OBJECT(
            f"{count(len(names), 'object')} can take undeclared properties, because additionalProperties {cause}: "
            f"{first_few(names, 3)}.",
            "Set additionalProperties: false.",
            at=places[0],
            places=[str(at) for at in places],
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
