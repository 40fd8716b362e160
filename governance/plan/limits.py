"""What BigQuery can hold, as far as that can be told from a table alone."""

import unicodedata
from collections.abc import Iterator

from governance.codes import bigquery as codes
from governance.findings import Finding
from governance.model import BIGQUERY, AnyTable, ForeignKey, Kind, ResolvedTable

TABLE_DESCRIPTION = 16_384
COLUMN_DESCRIPTION = 1_024
COLUMNS = 10_000
COLUMN_DEPTH = 15
DISTINCT_TAGS = 1_000
LABELS = 64
LABEL_LENGTH = 63
LABEL_BYTES = 128
PRIMARY_KEY_COLUMNS = 16
FOREIGN_KEYS = 64
TOO_MANY_FOREIGN_KEYS = f"a table can have {FOREIGN_KEYS} at most"

_NOT_KEY_TYPES = frozenset({"ARRAY", "FLOAT64", "GEOGRAPHY", "INTERVAL", "JSON", "RANGE", "STRUCT", "TIME"})


def truncated(description: str, limit: int) -> str:
    """Cut to the limit. That is counted in UTF-16 units, the stricter reading of Google's "characters"."""
    units = description.encode("utf-16-le", errors="replace")
    if len(units) <= 2 * limit:
        # Decoding mends half a surrogate pair, but makes a copy that a whole run would hold.
        mended = units.decode("utf-16-le")
        return description if mended == description else mended
    return units[: 2 * (limit - 1)].decode("utf-16-le", errors="ignore") + "…"


def is_label_character(character: str) -> bool:
    return character in "_-" or unicodedata.category(character) in ("Ll", "Lo", "Nd")


def label_problem(key: str, value: str) -> str | None:
    if not key[:1].isalpha():
        return "its key must start with a letter"
    if not all(map(is_label_character, key + value)):
        return 'only lower-case letters, digits, "_" and "-" are allowed'
    if any(len(text) > LABEL_LENGTH or len(text.encode()) > LABEL_BYTES for text in (key, value)):
        return f"a key or value can have {LABEL_LENGTH} characters at most"
    return None


def key_columns_problem(table: AnyTable, columns: tuple[str, ...], *, complete: bool) -> str | None:
    """`complete`: the table lists all its columns, as a live one does."""
    if table.kind is not Kind.TABLE:
        return f"it is {'an' if table.kind is Kind.EXTERNAL else 'a'} {table.kind}"
    if len(columns) > PRIMARY_KEY_COLUMNS:
        return f"a key can have {PRIMARY_KEY_COLUMNS} columns at most"
    if len({name.lower() for name in columns}) < len(columns):
        return "it names a column twice"
    for name in columns:
        column = table.column(name)
        if "." in name:
            return f"{name} is nested"
        if column is None and complete:
            return f"there is no column {name}"
        if column and (column.repeated or column.type in _NOT_KEY_TYPES):
            return f"{name} is of type {'ARRAY' if column.repeated else column.type}"
    return None


def foreign_key_problem(table: AnyTable, key: ForeignKey, *, complete: bool) -> str | None:
    if key.parent == table.ref:
        return "a table cannot refer to itself"
    if len(key.columns) != len(key.parent_columns):
        return "its two sides have different numbers of columns"
    return key_columns_problem(table, key.columns, complete=complete)


def unsupported_key(table: ResolvedTable, key: ForeignKey | tuple[str, ...], problem: str) -> Finding:
    if isinstance(key, ForeignKey):
        message = f"{table.ref} cannot hold the foreign key {key}: {problem}."
        return codes.KEY_UNSUPPORTED(message, table=table.ref, at=key.declared_at or table.declared_at)
    message = f"{table.ref} cannot hold the primary key ({', '.join(key)}): {problem}."
    return codes.KEY_UNSUPPORTED(message, table=table.ref, at=table.declared_at)


def text_faults(table: ResolvedTable) -> Iterator[Finding]:
    """Descriptions that will be cut, and labels that will be left out."""
    for path, text, limit, at in [
        (None, table.description, TABLE_DESCRIPTION, table.declared_at),
        *((each.path, each.description, COLUMN_DESCRIPTION, each.declared_at) for each in table.columns.values()),
    ]:
        if text and 2 * len(text) > limit and len(text.encode("utf-16-le", errors="replace")) > 2 * limit:
            name = f"{table.ref}.{path}" if path else table.ref
            yield codes.DESCRIPTION_TOO_LONG(
                f"The description of {name} is longer than {limit:,} characters.",
                "BigQuery gets it cut to that length. Shorten it.",
                table=table.ref,
                column=path,
                at=at or table.declared_at,
            )
    for key, value in table.labels.items():
        problem = label_problem(key, value)
        if problem:
            message = f'{table.ref} cannot hold the label "{key}: {value}": {problem}.'
            yield codes.LABEL_INVALID(message, table=table.ref, at=table.declared_at)


def table_faults(table: ResolvedTable) -> Iterator[Finding]:
    """Every limit that a declared table breaks."""
    if table.platform != BIGQUERY:
        return
    yield from text_faults(table)
    problem = key_columns_problem(table, table.primary_key, complete=False) if table.primary_key else None
    if table.primary_key and problem:
        yield unsupported_key(table, table.primary_key, problem)
    for number, key in enumerate(table.foreign_keys):
        past_limit = TOO_MANY_FOREIGN_KEYS if number >= FOREIGN_KEYS else None
        problem = foreign_key_problem(table, key, complete=False) or past_limit
        if problem:
            yield unsupported_key(table, key, problem)
    tags = {column.decision.tag for column in table.columns.values() if column.decision.needs_protection}
    for size, limit, what, code in (
        (len(table.columns), COLUMNS, "columns", codes.TOO_MANY_COLUMNS),
        (max((key.count(".") for key in table.columns), default=0), COLUMN_DEPTH, "levels", codes.TOO_MANY_COLUMNS),
        (len(tags - {None}), DISTINCT_TAGS, "policy tags", codes.TOO_MANY_COLUMNS),
        (len(table.labels), LABELS, "labels", codes.LABEL_INVALID),
    ):
        if size > limit:
            message = f"{table.ref} has {size:,} {what}, and BigQuery allows {limit:,}."
            yield code(message, table=table.ref, at=table.declared_at)
