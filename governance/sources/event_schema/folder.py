"""The files of a schema folder, and references between them. Nothing outside the folder is read."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from governance.codes import config as file_codes
from governance.codes import event_schema as codes
from governance.files import KeyPath, YamlFile, locate, read_yaml
from governance.findings import InputError
from governance.hints import did_you_mean
from governance.model import Location

SUFFIXES = (".yaml", ".yml", ".json")
MAX_ENTRIES = 50_000


class Schema(NamedTuple):
    """A value in a file, with its place."""

    value: Any
    file: YamlFile
    keys: KeyPath = ()

    def child(self, key: str | int) -> "Schema":
        return Schema(self.value[key], self.file, (*self.keys, key))

    def ancestors(self) -> Iterator["Schema"]:
        above = Schema(self.file.data, self.file)
        for key in self.keys:
            yield above
            above = above.child(key)

    def walk(self) -> Iterator["Schema"]:
        yield self
        if isinstance(self.value, dict | list):
            keys = self.value if isinstance(self.value, dict) else range(len(self.value))
            for key in keys:
                yield from self.child(key).walk()

    @property
    def at(self) -> Location:
        return self.file.where(*self.keys)


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))
        self._loaded: dict[Path, Schema] = {}
        self._by_identity: dict[int, Schema] = {}
        self._targets: dict[tuple[Path, str], Schema] = {}

    def files(self) -> list[Path]:
        found, pending, entries_seen = [], [self.root], 0
        while pending:
            folder = pending.pop()
            try:
                entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
                folders = {entry for entry in entries if entry.is_dir()}
            except (OSError, ValueError) as error:
                problem = f"The folder {locate(folder)} cannot be read: {getattr(error, 'strerror', error)}."
                raise InputError(file_codes.FILE_UNREADABLE(problem, at=locate(folder))) from error
            entries_seen += len(entries)
            if entries_seen > MAX_ENTRIES:
                problem = f"The schema folder holds more than {MAX_ENTRIES:,} files."
                raise InputError(file_codes.LIMIT_EXCEEDED(problem, at=locate(self.root)))
            # A link to a folder above it would go round for ever.
            pending += [each for each in folders if not folder.resolve().is_relative_to(self._inside(each))]
            found += [each for each in entries if each not in folders and each.suffix.lower() in SUFFIXES]
        return sorted(found)

    def load(self, path: Path) -> Schema:
        schema = self._load_any(path)
        if not isinstance(schema.value, dict):
            raise InputError(codes.INVALID(f"{path.name} is not a schema: it has no keys.", at=locate(path, 1)))
        return schema

    def _load_any(self, path: Path) -> Schema:
        real = self._inside(path)
        if real not in self._loaded:
            if real.exists() and not real.is_file():
                raise InputError(file_codes.FILE_UNREADABLE(f"{path.name} is not an ordinary file.", at=locate(path)))
            file = read_yaml(real)
            self._loaded[real] = Schema(file.data, file)
            self._by_identity |= {id(each.value): each for each in self._loaded[real].walk()}
        return self._loaded[real]

    def follow_value(self, ref: Schema) -> Schema:
        """A keyword's value can be a whole file that is no schema, such as a list of names."""
        name, _, fragment = ref.value.strip().partition("#")
        return self.follow(ref) if fragment else self._load_any(self._find(name, ref))

    def follow(self, ref: Schema) -> Schema:
        key = (ref.file.path, ref.value)
        if key not in self._targets:
            name, _, fragment = ref.value.strip().partition("#")
            document = self.load(self._find(name, ref))
            # With no way to retrieve, the registry knows only the one file that has been vetted.
            registry = Registry().with_resource("file", DRAFT202012.create_resource(document.value))
            try:
                target = registry.resolver("file").lookup(f"#{fragment}").contents
            except (Unresolvable, AttributeError, TypeError, ValueError) as error:
                # The library raises plain errors when a pointer passes through something that is no schema.
                problem = f'$ref "{ref.value}": {document.file.path.name} has no "{fragment}".'
                raise InputError(codes.REF_MISSING(problem, at=ref.at)) from error
            placed = self._by_identity.get(id(target)) if isinstance(target, dict | list) else None
            self._targets[key] = placed or ref._replace(value=target)
        return self._targets[key]

    def _find(self, name: str, ref: Schema) -> Path:
        """From the referring file, or else from the schema folder, with or without an extension."""
        if name in ("", "./"):
            return ref.file.path
        if ":" in name or name.startswith("//"):
            return self._with_id(name, ref)
        name = unquote(name)
        starts = [] if name.startswith("/") else [ref.file.path.parent]
        if not name.startswith("."):
            starts.append(self.root)
        paths = [start / f"{name.lstrip('/')}{suffix}" for start in starts for suffix in ("", *SUFFIXES)]
        for path in paths:
            # Path.is_file raises on a name that is too long.
            if "\0" not in name and os.path.isfile(self._inside(path, ref)):  # noqa: PTH113
                return path
        near = (os.path.relpath(path, starts[0]) for path in self.files())
        raise InputError(codes.REF_MISSING(f'$ref "{ref.value}" names no file.', did_you_mean(name, near), at=ref.at))

    def _with_id(self, url: str, ref: Schema) -> Path:
        match self._by_id.get(url):
            case None:
                problem = f'$ref "{ref.value}" is the $id of no file in the schema folder, and nothing is fetched.'
                raise InputError(codes.REF_OUTSIDE(problem, "Copy the schema into the schema folder.", at=ref.at))
            case [path]:
                return path
            case paths:
                problem = f'$ref "{ref.value}" is the $id of both {locate(paths[0])} and {locate(paths[1])}.'
                raise InputError(codes.INVALID(problem, "Give each file its own $id.", at=ref.at))

    @cached_property
    def _by_id(self) -> dict[str, list[Path]]:
        paths = defaultdict(list)
        for path in dict.fromkeys(map(Path, map(os.path.realpath, self.files()))):
            # A file that is no schema is a fault only where it is used.
            with suppress(InputError):
                paths[str(self.load(path).value.get("$id")).removesuffix("#")].append(path)
        return paths

    def _inside(self, path: Path, ref: Schema | None = None) -> Path:
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.root):
            what, at = (f'$ref "{ref.value}"', ref.at) if ref else (f"The link {path.name}", locate(path))
            raise InputError(codes.REF_OUTSIDE(f"{what} leads out of the schema folder.", "Move the file in.", at=at))
        return real
