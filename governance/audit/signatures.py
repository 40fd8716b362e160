"""How many events arrived with each signature: the properties that they carry, typed by their values."""

import json
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from governance.audit.events import EventTables
from governance.audit.probe import Row
from governance.audit.screening import screened
from governance.audit.sql import LIMIT, AuditTable, Window, reference
from governance.bigquery.sql import literal, uncollated
from governance.model import Column

_BY_COLUMN_TYPE = {
    **dict.fromkeys(("INT64", "FLOAT64", "NUMERIC", "BIGNUMERIC"), "number"),
    **dict.fromkeys(("TIMESTAMP", "DATETIME", "DATE", "TIME"), "time"),
    "BOOL": "boolean",
}
# No leading zero, since 007 is a code and not a number.
_BY_TEXT = {"number": "^-?(0|[1-9][0-9]*)([.][0-9]+)?$", "boolean": "^(?i:true|false)$"}


class Variant(NamedTuple):
    event: str
    platform: str
    version: str
    properties: Mapping[str, str]
    """The type of each. A null is the same as no property."""
    events: int


def variants(rows: Iterable[Row]) -> list[Variant]:
    return [
        Variant(row["event"], row["platform"], row["version"], _properties(row["signature"]), row["events"])
        for row in rows
    ]


def _properties(signature: str) -> dict[str, str]:
    entries = (each.partition(":") for each in json.loads(signature) or ())
    return {name: kind for kind, _, name in entries}


def property_columns(entry: EventTables, table: AuditTable) -> list[Column]:
    """Leaves and arrays, protected ones included, that are not there to identify the event."""
    settings = entry.settings
    roles = (settings.name, settings.time, settings.platform, settings.version, table.live.partition_column)
    taken = {path.lower() for path in roles if path}
    arrays = tuple(f"{column.key}." for column in table.live.columns.values() if column.repeated)
    return [
        column
        for column in table.live.columns.values()
        if (column.repeated or not column.is_record)
        and not column.key.startswith(arrays)
        and column.key not in taken
        and matches(column, settings.properties)
        and not matches(column, settings.ignore)
    ]


def matches(column: Column, patterns: Iterable[str]) -> bool:
    """A record's name stands for all that is in it."""
    return any(fnmatchcase(column.key, glob) for each in patterns for glob in (each.lower(), f"{each.lower()}.*"))


def is_protected(table: AuditTable, column: Column) -> bool:
    return any(table.protects(each.path) for each in (column, *_under(table, column)))


def signature_sql(entry: EventTables, window: Window, table: AuditTable) -> str:
    named = {path.lower() for path in entry.settings.properties}
    plain, arrays = [], []
    for column in property_columns(entry, table):
        if is_protected(table, column):
            continue
        value = reference("t", column.path)
        pair = _key_and_value(table, column)
        if pair:
            key, item_value = (_inside(column, member) for member in pair)
            kind = _type_of(table, pair[1], item_value, first=True)
            arrays.append(f"ARRAY(SELECT {_entry(kind, column, uncollated(key))} FROM UNNEST({value}) AS item)")
        elif column.type == "JSON" and not column.repeated:
            arrays.append(_json_entries(column, value))
        else:
            kind = _type_of(table, column, value)
            if column.type == "STRING" and not column.repeated and column.key in named:
                parsed = f"SAFE.PARSE_JSON({uncollated(value)}, wide_number_mode => 'round')"
                arrays.append(_json_entries(column, parsed))
                kind = f"IF(JSON_TYPE({parsed}) = 'object', NULL, {kind})"
            plain.append(f"CONCAT({kind}, {literal(f':{column.path}')})")
    listed = ",\n        ".join(plain or ["CAST(NULL AS STRING)"])
    entries = ",\n      ".join([f"[{listed}]", *arrays])
    return f"""SELECT event, platform, version, signature, COUNT(*) AS events
FROM (
  SELECT {entry.name(table)} AS event,
    {entry.platform(table)} AS platform,
    {entry.version(table)} AS version,
    TO_JSON_STRING(ARRAY(SELECT DISTINCT entry FROM UNNEST(ARRAY_CONCAT(
      {entries}
    )) AS entry WHERE entry IS NOT NULL ORDER BY entry)) AS signature
  FROM {table.source}
  WHERE {table.within(window, entry.settings.time)}
)
GROUP BY 1, 2, 3, 4
{LIMIT}"""


def _entry(kind: str, column: Column, key: str) -> str:
    return f"CONCAT({kind}, {literal(f':{column.path}.')}, {screened(key)})"


def _json_entries(column: Column, value: str) -> str:
    # JSON_KEYS puts a key that has special characters in double quotes.
    key = "TRIM(json_key, '\"')"
    kind = f"NULLIF(JSON_TYPE(({value})[{key}]), 'null')"
    return f"ARRAY(SELECT {_entry(kind, column, key)} FROM UNNEST(JSON_KEYS({value}, 1)) AS json_key)"


def _type_of(table: AuditTable, column: Column, value: str, *, first: bool = False) -> str:
    """SQL for the type of a value, or for null. In a key-value array, a list is typed by its first member."""
    if column.repeated and not first:
        return f"IF(ARRAY_LENGTH({value}) > 0, 'array', NULL)"
    if column.repeated:
        value = f"{value}[SAFE_OFFSET(0)]"
    if column.is_record:
        # As in Google Analytics, which has string_value, int_value and so on, and fills one of them.
        children = [each for each in _under(table, column) if "." not in each.path[len(column.path) + 1 :]]
        kinds = (_type_of(table, each, reference(value, each.path.rpartition(".")[2])) for each in children)
        return f"COALESCE({', '.join(kinds)})"
    if column.type == "JSON":
        return f"NULLIF(JSON_TYPE({value}), 'null')"
    if column.type == "STRING":
        text = uncollated(value)
        cases = (f"WHEN REGEXP_CONTAINS({text}, '{pattern}') THEN '{kind}'" for kind, pattern in _BY_TEXT.items())
        return f"CASE {' '.join(cases)} WHEN {value} IS NOT NULL THEN 'string' END"
    return f"IF({value} IS NULL, NULL, '{_BY_COLUMN_TYPE.get(column.type or '', 'string')}')"


def _key_and_value(table: AuditTable, column: Column) -> tuple[Column, Column] | None:
    key = table.live.column(f"{column.path}.key") or table.live.column(f"{column.path}.name")
    value = table.live.column(f"{column.path}.value")
    return (key, value) if key and value and key.type == "STRING" and not key.repeated else None


def _inside(array: Column, member: Column) -> str:
    return reference("item", member.path[len(array.path) + 1 :])


def _under(table: AuditTable, column: Column) -> list[Column]:
    columns = table.live.columns.values() if column.is_record else ()
    return [each for each in columns if each.key.startswith(f"{column.key}.")]
