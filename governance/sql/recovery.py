"""When a statement cannot be parsed, set aside just the expressions that cannot, so that the rest is traced."""

from collections.abc import Callable
from typing import NamedTuple

from sqlglot.tokenizer_core import TokenType

from governance.sql.brackets import (
    LITERALS,
    SET_OPERATORS,
    Group,
    Part,
    group,
    is_name,
    kind_at,
    listed,
    split,
    word,
    words,
)
from governance.sql.nesting import MAX_PIECE_HEIGHT

_CONDITIONS = frozenset({TokenType.WHERE, TokenType.HAVING, TokenType.QUALIFY, TokenType.ON})
_LISTS = frozenset({TokenType.SELECT, TokenType.SET, TokenType.GROUP_BY, TokenType.ORDER_BY})
_CLAUSES = SET_OPERATORS.union(
    _CONDITIONS,
    _LISTS,
    (TokenType.FROM, TokenType.WINDOW, TokenType.LIMIT, TokenType.PIPE_GT),
    (TokenType.JOIN, TokenType.INNER, TokenType.CROSS, TokenType.FULL, TokenType.OUTER, TokenType.USING),
    (TokenType.LEFT, TokenType.RIGHT, TokenType.WHEN, TokenType.THEN),
)


class Recovery(NamedTuple):
    parses: Callable[[list[Part]], bool]
    """Whether sqlglot can parse a select item."""
    set_aside: Callable[[list[Part]], list[Part]]
    """What stands for an expression that it cannot."""

    def statement(self, parts: list[Part]) -> list[Part]:
        kept: list[Part] = []
        clause: list[Part] = []
        kind = None
        for index, part in enumerate(parts):
            starts_values = word(part) == "VALUES" and kind_at(parts, index + 1) is TokenType.L_PAREN
            if starts_values or _starts_clause(parts, index):
                kept += (*self._clause(kind, clause), part)
                kind = TokenType.VALUES if starts_values else part.token_type
                clause = []
            elif isinstance(part, Group) and not part.is_query and _holds_values(kind, clause):
                clause.append(group(part.opening, listed(map(self._item, split(part.parts))), part.closing))
            else:
                clause.append(self._inside(part))
        return [*kept, *self._clause(kind, clause)]

    def _inside(self, part: Part) -> Part:
        if not isinstance(part, Group) or part.height > MAX_PIECE_HEIGHT:
            return part
        parts = self.statement(part.parts) if part.is_query else [self._inside(each) for each in part.parts]
        return group(part.opening, parts, part.closing)

    def _clause(self, kind: TokenType | None, parts: list[Part]) -> list[Part]:
        if kind in _CONDITIONS and parts:
            condition, *joined = split(parts)  # A comma after ON starts another table.
            return listed([self._expression(condition), *joined])
        if kind is TokenType.SELECT:
            start = _first_item(parts)
            return [*parts[:start], *listed(map(self._item, split(parts[start:])))]
        if kind is TokenType.SET:
            return listed(map(self._assignment, split(parts)))
        return listed(map(self._expression, split(parts))) if kind in _LISTS else parts

    def _assignment(self, parts: list[Part]) -> list[Part]:
        start = next((index + 1 for index, part in enumerate(parts) if part.token_type is TokenType.EQ), len(parts))
        return [*parts[:start], *self._expression(parts[start:])]

    def _expression(self, parts: list[Part]) -> list[Part]:
        return parts if not parts or self.parses(parts) else self.set_aside(parts)

    def _item(self, parts: list[Part]) -> list[Part]:
        if not parts or self.parses(parts) or _is_star(parts):
            return parts
        if len(parts) > 2 and parts[-2].token_type is TokenType.ALIAS:
            return [*self.set_aside(parts[:-2]), *parts[-2:]]
        if _ends_in_its_name(parts):
            return [*self.set_aside(parts), *words("AS"), parts[-1]]
        return self.set_aside(parts)


def _starts_clause(parts: list[Part], index: int) -> bool:
    kind, before = parts[index].token_type, kind_at(parts, index - 1)
    if kind not in _CLAUSES or before in (TokenType.DOT, TokenType.PARAMETER):
        return False
    if kind is TokenType.FROM:
        return before is not TokenType.DISTINCT
    if kind is TokenType.EXCEPT:
        return before is not TokenType.STAR
    return kind not in (TokenType.LEFT, TokenType.RIGHT) or kind_at(parts, index + 1) is not TokenType.L_PAREN


def _holds_values(clause: TokenType | None, before: list[Part]) -> bool:
    """Whether the next brackets hold the list of VALUES, UNNEST or * REPLACE, or the body of a function."""
    last = word(before[-1]) if before else ""
    if last == "REPLACE":
        follows_star = kind_at(before, len(before) - 2) is TokenType.STAR
        follows_except = kind_at(before, len(before) - 3) is TokenType.EXCEPT
        return follows_star or follows_except
    return last == "UNNEST" or clause is TokenType.VALUES or (clause is None and last == "AS")


def _first_item(parts: list[Part]) -> int:
    start = 0
    if kind_at(parts, start) is TokenType.WITH:  # Such as WITH AGGREGATION_THRESHOLD.
        start = 4 if len(parts) > 2 and word(parts[2]) == "OPTIONS" else 2
    if kind_at(parts, start) in (TokenType.DISTINCT, TokenType.ALL):
        start += 1
    return start + 2 if kind_at(parts, start) is TokenType.ALIAS else start


def _is_star(parts: list[Part]) -> bool:
    """Its columns have no names to set aside under."""
    stars = (index for index, part in enumerate(parts) if part.token_type is TokenType.STAR)
    return any(kind_at(parts, index - 1) in (None, TokenType.DOT) for index in stars)


def _ends_in_its_name(parts: list[Part]) -> bool:
    if not is_name(parts[-1]):
        return False
    if len(parts) == 1:
        return True
    before = parts[-2]
    return isinstance(before, Group) or is_name(before) or before.token_type in LITERALS | {TokenType.DOT}
