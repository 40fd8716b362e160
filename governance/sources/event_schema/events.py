"""The events of a schema folder, by category."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from os.path import realpath
from pathlib import Path

from governance.codes import event_schema as codes
from governance.files import locate
from governance.findings import Finding, InputError, Severity
from governance.sources.event_schema.fields import Expansion, Field
from governance.sources.event_schema.folder import Folder

CORE = "core_event"


@dataclass(frozen=True)
class Event:
    category: str
    name: str
    root: Field
    base: Field | None
    missed_bases: Sequence[Field]
    """The bases that it ought to inherit, and does not."""


def read_events(root: Path, shared: Sequence[str]) -> tuple[list[Event], list[Finding]]:
    """The events and the notes on them. Raises for every fault at once."""
    folder = Folder(root)
    files = folder.files()
    not_categories = {name.strip("/").lower() for name in shared}
    core = next((path for path in files if path.stem.lower() == CORE), None)
    categories: dict[Path, list[Path]] = defaultdict(list)
    for path in files:
        place = path.parent.relative_to(folder.root)
        if place.parts and path != core and not not_categories & {part.lower() for part in place.parts}:
            categories[place].append(path)
    if not categories:
        remedy = "Point path at the folder that holds a folder for each category."
        raise InputError(codes.INVALID(f"{locate(root)} has no category of events.", remedy, at=locate(root)))

    expanded = _expand(folder, filter(None, chain([core], *categories.values())))
    categories = {place: [path for path in paths if path in expanded] for place, paths in categories.items()}
    notes = [note for expansion in expanded.values() for note in expansion.notes]
    events = []
    for place, paths in categories.items():
        category = "_".join(place.parts).replace(".", "_")
        base = next((path for path in paths if path.stem.lower() == place.name.lower()), None)
        for path in paths:
            missed_bases = [each for each in (base, core) if each and Path(realpath(each)) not in expanded[path].files]
            parent = core if base in (None, path) else base
            if parent and parent in missed_bases:
                problem = f"{path.name} does not inherit {parent.name}, so it gets none of its fields, meta or owners."
                notes.append(codes.DETACHED(problem, "Add a $ref to it under allOf.", at=locate(path, 1)))
            # A category with nothing but its base is one event.
            if path != base or len(paths) == 1:
                name, base_root = path.stem.replace(".", "_"), expanded[base].root if base else None
                others = [expanded[each].root for each in missed_bases]
                events.append(Event(category, name, expanded[path].root, base_root, others))
    used = {file for expansion in expanded.values() for file in expansion.files}
    return events, [*notes, *_unused_schemas(folder, [path for path in files if Path(realpath(path)) not in used])]


def _expand(folder: Folder, paths: Iterable[Path]) -> dict[Path, Expansion]:
    """Without the files that turn out to be only the value of another's keyword."""
    expanded = {}
    faults: dict[Path, Sequence[Finding]] = {}
    for path in paths:
        try:
            schema = folder.load(path)
        except InputError as error:
            faults[path] = error.findings
        else:
            expanded[path] = Expansion(folder, schema)
            faults[path] = expanded[path].faults
    values = {file for path, each in expanded.items() for file in each.value_files - {Path(realpath(path))}}
    schemas = [path for path in faults if Path(realpath(path)) not in values or path.stem.lower() == CORE]
    found = [fault for path in schemas or faults for fault in faults[path]]
    if found:
        raise InputError(*without_repeats(found))
    return {path: expanded[path] for path in schemas}


def without_repeats(findings: Iterable[Finding]) -> list[Finding]:
    """A fault in a shared schema is met through every event that uses it, and is reported once."""
    first: dict[object, Finding] = {}
    for finding in findings:
        first.setdefault((finding.code, finding.at, finding.message), finding)
    return list(first.values())


def _unused_schemas(folder: Folder, unused: list[Path]) -> Iterator[Finding]:
    for path in unused:
        if path.parent == folder.root:
            try:
                schema = folder.load(path)
            except InputError:
                continue  # Any other file may sit beside the categories.
            if {"properties", "allOf"} & set(schema.value):
                has_flag = any(each.keys[-1:] == ("x-hidden",) and each.value is True for each in schema.walk())
                hides = has_flag or Expansion(folder, schema).root.holds_hidden
                severity = Severity.ERROR if hides else None
                problem = f"{path.name} is in no category and no event refers to it, so it gives no column."
                yield codes.DETACHED(
                    problem, "Move it into a category's folder.", at=locate(path, 1), severity=severity
                )
