"""The columns of one table, from the fields of its events."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from governance.codes import event_schema as codes
from governance.config.event_schema import EventSchemaSource
from governance.findings import Finding, InputError
from governance.model import BIGQUERY, DeclaredColumn, TableRef
from governance.sources.event_schema.fields import Field, still_hidden

MAX_VARCHAR = 65_535

_BIGQUERY = {"string": "STRING", "integer": "INT64", "number": "FLOAT64", "boolean": "BOOL", "object": "STRUCT"}
_FORMATS = {"date-time": "TIMESTAMP", "date": "DATE"}
_REDSHIFT = {"string": "VARCHAR", "integer": "INTEGER", "number": "DOUBLE PRECISION", "boolean": "BOOLEAN"}
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


class _Use(NamedTuple):
    """What one event declares for one column."""

    names: tuple[str, ...]
    field: Field
    kind: str
    """A JSON Schema type, or "json" for whatever is kept whole."""
    repeated: bool
    hidden: bool
    required: bool
    meta: Mapping[str, Any]


def columns_of(
    ref: TableRef, events: Sequence[Field], source: EventSchemaSource, findings: list[Finding]
) -> Iterator[DeclaredColumn]:
    separator = "__" if source.flatten else "."
    by_column: dict[str, list[_Use]] = defaultdict(list)
    hidden_objects: dict[str, _Use] = {}
    for event in events:
        for use in _uses(_Use((), event, "object", False, bool(event.get("x-hidden")), True, {}), source):
            if use.kind != "object" or not source.flatten:
                by_column[_path(use, separator).lower()].append(use)
            elif use.hidden:
                hidden_objects[_path(use, separator).lower()] = use
    for uses in by_column.values():
        path = _path(uses[0], separator)
        findings += _disagreements(ref, path, uses)
        flags = [use.field.keywords["x-hidden"] for use in uses if use.field.get("x-hidden") is False]
        hidden = any(use.hidden for use in uses)
        if hidden:
            findings += map(still_hidden, flags)
        # A tag is removed only if every event that fills the column says so.
        unhidden = False if len(flags) == len(uses) and uses[0].kind != "object" else None
        meta = _meta(uses, required=sum(use.required for use in uses) >= len(events))
        if source.platform == "redshift":
            # Redshift is never read and DataHub's schema is never written, so meta is how the type gets there.
            kind = meta["type"] = _redshift_type(ref, path, uses, findings)
        else:
            kind = _bigquery_type(uses[0])
        yield DeclaredColumn(
            path,
            description=_first(uses, "description") or _first(uses, "title"),
            type=kind,
            repeated=uses[0].repeated,
            hidden=True if hidden else unhidden,
            meta=meta,
            declared_at=next((use for use in uses if use.hidden), uses[0]).field.schema.at,
        )
    # A table keeps the columns of fields that have left the schema. As a record, a flattened object hides those too.
    for key, use in hidden_objects.items():
        if key not in by_column and source.platform == BIGQUERY:
            path, at = _path(use, separator), use.field.schema.at
            yield DeclaredColumn(path, type="STRUCT", hidden=True, optional=True, declared_at=at)


def _uses(parent: _Use, source: EventSchemaSource) -> Iterator[_Use]:
    owner = parent.field
    for unnamed in (owner.others, owner.items):
        if unnamed and unnamed.holds_hidden:
            problem = "An x-hidden in here names no column, so it would hide nothing."
            raise InputError(codes.INVALID(problem, "Declare each hidden field by name.", at=unnamed.schema.at))
    for name, field in owner.properties.items():
        names = (*parent.names, name)
        kind, shape = _kind(field), field
        repeated = kind == "array" and field.items is not None and source.platform == BIGQUERY
        if repeated and field.items:
            kind, shape = _kind(field.items), field.items
        # `event` is kept whole, and an array of objects has no flat form.
        if kind == "array" or (kind == "object" and (names == ("event",) or (repeated and source.flatten))):
            kind, repeated = "json", False
        own = bool(field.get("x-hidden") or shape.get("x-hidden")) if kind == "object" else field.holds_hidden
        meta = {**parent.meta, **field.meta}
        if field.get("x-owner"):
            meta["owner"] = field.get("x-owner")
        required = parent.required and name in owner.required
        use = _Use(names, field, kind, repeated, parent.hidden or own, required, meta)
        yield use
        if kind == "object":
            yield from _uses(use._replace(field=shape), source)


def _kind(field: Field) -> str:
    values = field.get("enum") or [field.get("const")]
    kinds = field.types or {_JSON_TYPES.get(type(value), "json") for value in values if value is not None}
    if field.properties and not field.items:
        return "object" if kinds <= {"object"} else "json"
    if field.items:
        return "array" if kinds <= {"array"} and not field.properties else "json"
    if kinds == {"integer", "number"}:
        return "number"
    return next(iter(kinds)) if len(kinds) == 1 and kinds != {"object"} else "json"


def _path(use: _Use, separator: str) -> str:
    return separator.join(name.replace(".", "_") for name in use.names)


def _first(uses: list[_Use], keyword: str) -> str | None:
    texts = (str(use.field.get(keyword) or "").strip() for use in uses)
    return next(filter(None, texts), None)


def _meta(uses: list[_Use], *, required: bool) -> dict[str, Any]:
    meta = {key: value for use in uses for key, value in use.meta.items()}
    title = _first(uses, "title")
    if title:
        meta["title"] = title
    enums = [(use.field.items or use.field).get("enum") for use in uses]
    if all(enums):
        meta["enum"] = list({repr(value): value for enum in enums for value in enum}.values())
    if required:
        meta["required"] = True
    return meta


def _bigquery_type(use: _Use) -> str:
    by_format = _FORMATS.get((use.field.items or use.field).get("format")) if use.kind == "string" else None
    return by_format or _BIGQUERY.get(use.kind, "JSON")


def _redshift_type(ref: TableRef, path: str, uses: list[_Use], findings: list[Finding]) -> str:
    longest = 0
    for use in uses:
        length = use.field.get("maxLength") or 0
        if use.kind == "string" and not 0 < length <= MAX_VARCHAR:
            problem = (
                f"The string {use.names[-1]} needs a maxLength from 1 to {MAX_VARCHAR:,} to be a Redshift VARCHAR."
            )
            findings.append(codes.MAX_LENGTH(problem, table=ref, column=path, at=use.field.schema.at))
        longest = max(longest, length)
    name = _REDSHIFT.get(uses[0].kind, "SUPER")
    return f"{name}({longest})" if name == "VARCHAR" and longest else name


def _disagreements(ref: TableRef, path: str, uses: list[_Use]) -> Iterator[Finding]:
    first = uses[0]
    renamed = [use for use in uses if use.names != first.names]
    retyped = [use for use in uses if (use.kind, use.repeated) != (first.kind, first.repeated)]
    if renamed:
        other = renamed[0]
        yield codes.COLLISION(
            f"{'.'.join(other.names)} and {'.'.join(first.names)} ({first.field.schema.at}) both become {path}.",
            "Rename one of them.",
            table=ref,
            column=path,
            at=other.field.schema.at,
        )
    elif retyped:
        other = retyped[0]
        here, there = (f"{use.kind}{' array' * use.repeated}" for use in (other, first))
        yield codes.TYPE_CONFLICT(
            f"{path} is {here} here, but {there} in {first.field.schema.at}, and they share a table.",
            "Give them one type, or different names.",
            table=ref,
            column=path,
            at=other.field.schema.at,
        )
