"""A schema with its references followed and its parts merged: one tree of fields."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

from governance.codes import config as file_codes
from governance.codes import event_schema as codes
from governance.findings import Finding, InputError
from governance.sources.event_schema.folder import Folder, Schema
from governance.sources.protection import listed

MAX_PARTS = 100_000
MAX_DEPTH = 64

_TYPES = ("string", "integer", "number", "boolean", "object", "array", "null")
_OURS = {"xhidden": "x-hidden", "xowner": "x-owner", "xcatalogue": "x-catalogue", "xmeta": "x-meta"}
_FOLLOWED = ("then", "else", "items", "prefixItems", "additionalProperties")
_NOT_SCHEMAS = {"definitions", "$defs", "examples", "default", "const"}


def _is_plain(value: Any) -> bool:
    try:
        return bool(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError):
        return False


_SHAPES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "$ref": (lambda value: isinstance(value, str), "text, in quotes if it starts with #"),
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "required"), (lambda value: isinstance(value, list), "a list")),
    **dict.fromkeys(("title", "description", "format"), (lambda value: not isinstance(value, dict | list), "text")),
    **dict.fromkeys(("x-hidden", "x-catalogue"), (lambda value: isinstance(value, bool), "true or false, unquoted")),
    "type": (lambda value: all(each in (*_TYPES, None) for each in listed(value)), f"one of {', '.join(_TYPES)}"),
    "enum": (lambda value: isinstance(value, list) and _is_plain(value), "a list of plain values"),
    "properties": (lambda value: isinstance(value, dict), "names with their schemas"),
    "maxLength": (lambda value: type(value) is int and value >= 0, "a whole number"),
    "x-owner": (lambda value: all(isinstance(each, str) and each.strip() for each in listed(value)), "text or a list"),
    "x-meta": (lambda value: isinstance(value, dict) and _is_plain(value), "keys with plain values"),
}


@dataclass
class Field:
    schema: Schema
    """Where it is declared: of several places, the most specific."""
    keywords: dict[str, Schema] = field(default_factory=dict)
    """The last value of each keyword, except for x-hidden, where true is final."""
    types: set[str] = field(default_factory=set)
    meta: dict[str, Any] = field(default_factory=dict)
    required: dict[str, Schema] = field(default_factory=dict)
    properties: dict[str, Field] = field(default_factory=dict)
    items: Field | None = None
    others: Field | None = None
    """What it says of the properties that it does not name."""
    parts: list[Schema] = field(default_factory=list)
    """Each `properties` that went into it."""

    def get(self, keyword: str) -> Any:
        return self.keywords[keyword].value if keyword in self.keywords else None

    @property
    def holds_hidden(self) -> bool:
        return any(each.get("x-hidden") for _, each in self.walk())

    def walk(self, path: str = "") -> Iterator[tuple[str, Field]]:
        yield path, self
        for name, child in (*self.properties.items(), ("[]", self.items), ("*", self.others)):
            if child:
                yield from child.walk(f"{path}.{name}".removeprefix(".").replace(".[]", "[]"))


class Expansion:
    """One file's schema, expanded. Faults stop the run; notes are lint."""

    def __init__(self, folder: Folder, schema: Schema) -> None:
        self.root = Field(schema)
        self.faults: list[Finding] = []
        self.notes: list[Finding] = []
        self.files: set[Path] = set()
        self.value_files: set[Path] = set()
        """Those that it takes whole as a keyword's value, and that are therefore no events."""
        self._folder = folder
        self._parts = 0
        self._merge(self.root, schema, (), certain=True)

    def _merge(self, into: Field, schema: Schema, trail: tuple[Schema, ...], *, certain: bool) -> None:
        """Bases go in first, so that the schema's own keywords win. An alternative (oneOf) is not certain."""
        self._enter(schema, trail)
        words = self._words(schema)
        trail = (*trail, schema)
        target = self._follow(words["$ref"], trail) if "$ref" in words else None
        if target:
            into.keywords |= _borrowed_flag(target)
            self._merge(into, target, trail, certain=certain)
        for keyword in ("allOf", "anyOf", "oneOf", "then", "else"):
            for part in _members(words.get(keyword)):
                self._merge(into, part, trail, certain=certain and keyword == "allOf")
        self._merge_words(into, words, certain)
        for part in (*_members(words.get("items")), *_members(words.get("prefixItems"))):
            into.items = into.items or Field(part)
            self._merge(into.items, part, trail, certain=certain)
        others = words.get("additionalProperties")
        if others and isinstance(others.value, dict):
            into.others = into.others or Field(others)
            self._merge(into.others, others, trail, certain=certain)
        if "properties" in words:
            into.parts.append(words["properties"])
            self._merge_properties(into, words["properties"], trail, certain=certain)

    def _enter(self, schema: Schema, trail: tuple[Schema, ...]) -> None:
        self._parts += 1
        if self._parts > MAX_PARTS or len(trail) > MAX_DEPTH:
            size = f"to more than {MAX_PARTS:,} parts" if self._parts > MAX_PARTS else f"more than {MAX_DEPTH} deep"
            name, at = self.root.schema.file.path.name, self.root.schema.at
            raise InputError(file_codes.LIMIT_EXCEEDED(f"{name} expands {size}.", at=at))
        self.files.add(schema.file.path)

    def _merge_properties(
        self, into: Field, properties: Schema, trail: tuple[Schema, ...], *, certain: bool, borrowed: bool = False
    ) -> None:
        trail = (*trail, properties) if borrowed else trail
        names = list(properties.value)
        if _is_reference(properties):
            names.remove("$ref")
            self._borrow_properties(into, properties, trail, certain=certain)
        for name in names:
            part = properties.child(name)
            if _intended_keyword(name) == "x-hidden" and not isinstance(part.value, dict):
                self._fault(part, f'"{name}" is among the properties.', "Indent it under the field that it hides.")
                continue
            child = into.properties.setdefault(str(name), Field(part))
            child.schema = part
            if borrowed:
                child.keywords |= _borrowed_flag(part)
            self._merge(child, part, trail, certain=certain)

    def _borrow_properties(self, into: Field, properties: Schema, trail: tuple[Schema, ...], *, certain: bool) -> None:
        """`properties: {$ref: ...}` leads to names with their schemas, or to the object that has them."""
        self._enter(properties, trail)
        trail = (*trail, properties) if trail[-1] is not properties else trail
        ref = properties.child("$ref")
        target = self._follow(ref, trail, is_value=True)
        if target is None:
            return
        if _is_object_schema(target):
            into.keywords |= _borrowed_flag(target)
            self._merge(into, target, trail, certain=certain)
        elif isinstance(target.value, dict):
            self._merge_properties(into, target, trail, certain=certain, borrowed=True)
        else:
            self._fault(ref, f'$ref "{ref.value}" must lead to names with their schemas.')

    def _merge_words(self, into: Field, words: dict[str, Schema], certain: bool) -> None:
        kept = {"x-hidden": into.keywords["x-hidden"]} if into.get("x-hidden") else {}
        if kept and "x-hidden" in words and not words["x-hidden"].value:
            self.notes.append(still_hidden(words["x-hidden"]))
        if not certain and "enum" in words and "enum" in into.keywords:
            kept["enum"] = words["enum"]._replace(value=into.get("enum") + words["enum"].value)
        into.keywords |= words | kept
        if "type" in words:
            into.types |= set(listed(words["type"].value)) - {"null", None}
        if "x-meta" in words:
            into.meta |= {str(key): value for key, value in words["x-meta"].value.items()}
        if certain:
            for entry in _members(words.get("required")):
                for name in _members(self._referred(entry)):
                    into.required.setdefault(str(name.value), name)

    def _words(self, schema: Schema) -> dict[str, Schema]:
        """The schema's keywords, without those that are empty or wrong."""
        if not isinstance(schema.value, dict):
            if not isinstance(schema.value, bool | None):
                self._fault(schema, f'"{schema.keys[-1]}" must be a schema, such as {{type: string}}.')
            return {}
        words = {}
        for key in schema.value:
            word = schema.child(key)
            if key in _SHAPES and key not in ("$ref", "properties", "x-meta"):
                word = self._referred(word)
            value = word.value
            if value is None and key not in ("x-hidden", "$ref") and key in _SHAPES:
                continue
            if key in _SHAPES and not _SHAPES[key][0](value):
                self._fault(word, f"{key} must be {_SHAPES[key][1]}.")
                continue
            words[key] = word
            intended = None if key in _SHAPES else _intended_keyword(key)
            if intended:
                problem, remedy = f'"{key}" has no effect.', f'Did you mean "{intended}"?'
                if intended == "x-hidden":
                    self._fault(word, problem, remedy)
                else:
                    self.notes.append(codes.UNKNOWN_KEY(problem, remedy, at=word.at))
            elif key == "x-meta" or key not in (*_SHAPES, *_NOT_SCHEMAS, *_FOLLOWED):
                self._refuse_buried_flags(word)
        return words

    def _refuse_buried_flags(self, word: Schema) -> None:
        """No column comes from under this keyword, so a flag there, or behind a $ref there, would hide nothing."""
        for each in word.walk():
            key = each.keys[-1]
            flag = each.value is True and _intended_keyword(key) == "x-hidden"
            if flag or key == "x-hidden" or (key == "$ref" and self._leads_to_flag(each)):
                problem = f'This {key} is under "{word.keys[-1]}", which gives no column, so it would hide nothing.'
                self._fault(each, problem, "Declare the field under properties, or hide the object that holds it.")

    def _leads_to_flag(self, ref: Schema) -> bool:
        pending, seen = [ref], set()
        while pending:
            each = pending.pop()
            if each.keys[-1:] == ("x-hidden",) and each.value is not False:
                return True
            if each.keys[-1:] == ("$ref",) and isinstance(each.value, str) and (each.file.path, each.keys) not in seen:
                seen.add((each.file.path, each.keys))
                target = self._follow(each, ())
                if target:
                    pending += target.walk()
        return False

    def _referred(self, word: Schema) -> Schema:
        """JSON Schema allows a $ref only in place of a schema, but bundlers follow one anywhere."""
        trail: tuple[Schema, ...] = ()
        while _is_reference(word):
            self._enter(word, trail)
            trail = (*trail, word)
            word = self._follow(word.child("$ref"), trail, is_value=True) or word._replace(value=None)
        return word

    def _follow(self, ref: Schema, trail: tuple[Schema, ...], *, is_value: bool = False) -> Schema | None:
        try:
            target = self._folder.follow_value(ref) if is_value else self._folder.follow(ref)
        except InputError as error:
            self.faults += error.findings
            return None
        if is_value:
            self.files.add(target.file.path)
            if not (target.keys or _is_object_schema(target)):
                self.value_files.add(target.file.path)
        for index, step in enumerate(trail):
            if step.value is target.value:
                names = dict.fromkeys(each.file.path.relative_to(self._folder.root) for each in trail[index:])
                way = " -> ".join(name.as_posix() for name in (*names, next(iter(names))))
                problem = f'$ref "{ref.value}" closes a cycle: {way}.'
                self.faults.append(codes.REF_CYCLE(problem, "Columns cannot nest for ever. Break it.", at=ref.at))
                return None
        return target

    def _fault(self, schema: Schema, problem: str, remedy: str | None = None) -> None:
        self.faults.append(codes.INVALID(problem, remedy, at=schema.at))


def still_hidden(flag: Schema) -> Finding:
    problem = "x-hidden: false has no effect here: a base, a parent or another event hides the column."
    return codes.STILL_HIDDEN(problem, "Remove one of the two flags.", at=flag.at)


def _is_reference(word: Schema) -> bool:
    """A property that is named $ref has a schema, and not text."""
    return isinstance(word.value, dict) and isinstance(word.value.get("$ref"), str)


def _is_object_schema(target: Schema) -> bool:
    return isinstance(target.value, dict) and target.value.get("type") == "object"


def _borrowed_flag(target: Schema) -> dict[str, Schema]:
    """A field borrowed from a hidden object is as hidden here as it is there."""
    if "properties" in target.keys:
        for above in target.ancestors():
            if isinstance(above.value, dict) and above.value.get("x-hidden") is True:
                return {"x-hidden": above.child("x-hidden")}
    return {}


def _members(word: Schema | None) -> list[Schema]:
    if word is None:
        return []
    return [word.child(index) for index in range(len(word.value))] if isinstance(word.value, list) else [word]


@lru_cache(maxsize=4096)
def _intended_keyword(key: object) -> str | None:
    """The governance keyword that a key is, or nearly is."""
    close = get_close_matches(re.sub(r"[^a-z]", "", str(key).lower()), _OURS, n=1, cutoff=0.75)
    return _OURS[close[0]] if close else None
