"""Each pipe operator as a standard query that sqlglot can parse. Its own reading of pipes loses columns."""

from collections.abc import Iterator
from enum import Enum, auto

from sqlglot.tokenizer_core import TokenType

from governance.sql.brackets import (
    SET_OPERATORS,
    Group,
    Part,
    bracketed,
    flattened,
    kind_at,
    listed,
    name_token,
    split,
    word,
    words,
)
from governance.sql.values import UNPARSABLE, Untraceable

INPUT = "`input"
"""The name of the table that an operator is given."""

_KEEP_COLUMNS = frozenset({"DISTINCT", "LIMIT", "TABLESAMPLE"})
_STAR_MODIFIERS = {"DROP": "EXCEPT", "RENAME": "RENAME", "SET": "REPLACE"}
_BEFORE_QUERY = frozenset({"CREATE", "EXPORT", "INSERT", "WITH"})


class Operator(Enum):
    SELECT = auto()
    """SELECT or AGGREGATE."""
    EXTEND = auto()
    MODIFY = auto()
    """SET, DROP or RENAME."""
    WHERE = auto()
    JOIN = auto()
    SET_OPERATION = auto()
    FROM_ITEM = auto()
    """It makes a new table of its input, as PIVOT and CALL do."""
    AS = auto()
    WITH = auto()
    UNSEEN = auto()
    """ORDER BY or ASSERT, whose expressions give no column."""


def leading_from(parts: list[Part]) -> int | None:
    """The index of a FROM that starts a query."""
    if not parts or (parts[0].token_type is not TokenType.FROM and word(parts[0]) not in _BEFORE_QUERY):
        return None
    for index, part in enumerate(parts):
        if part.token_type in (TokenType.SELECT, TokenType.FROM) and kind_at(parts, index - 1) is not TokenType.DOT:
            return index if part.token_type is TokenType.FROM else None
    return None


def as_query(parts: list[Part]) -> tuple[Operator, list[Part]] | None:
    """What follows one |>. None if it leaves the columns as they are."""
    name = word(parts[0]) if parts else ""
    rest = parts[1:]
    from_input = [*words("SELECT * FROM"), name_token(INPUT)]
    if name in _KEEP_COLUMNS:
        return None
    if name in ("ORDER BY", "ASSERT"):
        return (Operator.UNSEEN, [*words("SELECT"), *listed(map(_unordered, split(rest)))]) if _has_call(rest) else None
    if name == "SELECT":
        return Operator.SELECT, parts
    if name in ("EXTEND", "WINDOW"):
        return Operator.EXTEND, [*words("SELECT"), *rest]
    if name == "AGGREGATE":
        return Operator.SELECT, [*words("SELECT"), *listed(_aggregate_columns(rest)), *words("GROUP BY ALL")]
    if name in _STAR_MODIFIERS:
        items = [_as_alias(item) if name == "SET" else item for item in split(rest)]
        return Operator.MODIFY, [*words(f"SELECT * {_STAR_MODIFIERS[name]}"), bracketed(listed(items))]
    if name == "WHERE":
        return Operator.WHERE, [*from_input, *parts]
    if name == "AS" and len(rest) == 1:
        return Operator.AS, [*words("SELECT"), name_token(rest[0].text)]
    if name == "WITH":
        return Operator.WITH, [*listed(split(parts)), *from_input]
    if name in ("PIVOT", "UNPIVOT"):
        return Operator.FROM_ITEM, [*from_input, *parts]
    if name == "CALL":
        return Operator.FROM_ITEM, [*words("SELECT * FROM"), *_with_input(rest)]
    if any(part.token_type in SET_OPERATORS for part in parts[:3]):
        return Operator.SET_OPERATION, [*from_input, *_set_operations(parts)]
    if any(part.token_type is TokenType.JOIN for part in parts[:4]):
        return Operator.JOIN, [*from_input, *parts]
    raise Untraceable("it has a pipe operator that is not supported")


def _has_call(parts: list[Part]) -> bool:
    """Only then can it send a value out of BigQuery."""
    return any(isinstance(part, Group) for part in parts)


def _as_alias(assignment: list[Part]) -> list[Part]:
    """From `a = x` to `x AS a`."""
    return [*assignment[2:], *words("AS"), *assignment[:1]]


def _with_input(call: list[Part]) -> list[Part]:
    """The input is the first table argument, wherever that stands. It goes first, which fits only some functions."""
    table = bracketed([*words("SELECT AS STRUCT * FROM"), name_token(INPUT)])
    for index, part in enumerate(call):
        if isinstance(part, Group):
            arguments = split(part.parts)
            position = int(bool(arguments) and word(part.parts[0]) == "MODEL")
            arguments.insert(position, [table])
            return [*call[:index], bracketed(listed(arguments)), *call[index + 1 :]]
    raise Untraceable(UNPARSABLE)


def _set_operations(parts: list[Part]) -> list[Part]:
    """From `UNION ALL (a), (b)` to `UNION ALL (a) UNION ALL (b)`."""
    first, *others = split(parts)
    operator = first[:-1]
    operands = [first[-1:], *others]
    if not all(len(each) == 1 and isinstance(each[0], Group) for each in operands):
        raise Untraceable(UNPARSABLE)
    return [part for operand in operands for part in (*operator, *operand)]


def _aggregate_columns(parts: list[Part]) -> list[list[Part]]:
    """The grouping columns come first."""
    starts = (index for index, part in enumerate(parts) if word(part) in ("GROUP BY", "GROUP"))
    start = next((index for index in starts if kind_at(parts, index - 1) is not TokenType.DOT), len(parts))
    keywords = 1 if kind_at(parts, start) is TokenType.GROUP_BY else len(words("GROUP AND ORDER BY"))
    columns: list[list[Part]] = []
    in_sets: set[tuple[str, ...]] = set()
    for item in map(_unordered, split(parts[start + keywords :])):
        if not _is_grouping_set(item) and not _is_empty_list(item):
            columns.append(item)
            continue
        for member in _members(item):
            spelling = tuple(token.text.lower() for token in flattened(member))
            if spelling not in in_sets:
                in_sets.add(spelling)
                columns.append(member)
    return [*columns, *map(_unordered, split(parts[:start]))]


def _is_grouping_set(item: list[Part]) -> bool:
    return len(item) == 2 and word(item[0]) in ("ROLLUP", "CUBE", "GROUPING SETS")


def _is_empty_list(item: list[Part]) -> bool:
    return len(item) == 1 and isinstance(item[0], Group) and not item[0].parts


def _members(item: list[Part]) -> Iterator[list[Part]]:
    last = item[-1] if item else None
    is_list = _is_grouping_set(item) or (len(item) == 1 and item[0].token_type is TokenType.L_PAREN)
    if is_list and isinstance(last, Group) and (len(item) == 2 or not last.is_query):
        for each in split(last.parts):
            yield from _members(each)
    else:
        yield item


def _unordered(item: list[Part]) -> list[Part]:
    if len(item) > 2 and word(item[-2]) == "NULLS":
        item = item[:-2]
    if len(item) > 1 and word(item[-1]) in ("ASC", "DESC") and item[-2].token_type is not TokenType.DOT:
        item = item[:-1]
    return item
