"""Tokens as a tree of brackets, so that one level of a statement can be read without those inside it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from sqlglot.dialects.bigquery import BigQuery
from sqlglot.tokenizer_core import Token, TokenType

from governance.sql.values import UNPARSABLE, Untraceable

QUERY_STARTS = frozenset({TokenType.SELECT, TokenType.WITH, TokenType.FROM})
SET_OPERATORS = frozenset({TokenType.UNION, TokenType.INTERSECT, TokenType.EXCEPT})
LITERALS = frozenset({TokenType.NUMBER, *BigQuery.parser_class.STRING_PARSERS})

_UNMATCHED = f"{UNPARSABLE}, as its brackets do not match"
_RESERVED = BigQuery.generator_class.RESERVED_KEYWORDS
_CLOSED_BY = {
    TokenType.L_PAREN: TokenType.R_PAREN,
    TokenType.L_BRACKET: TokenType.R_BRACKET,
    TokenType.CASE: TokenType.END,
    TokenType.LT: TokenType.GT,
}
_BRACKETS = frozenset({*_CLOSED_BY, *_CLOSED_BY.values()})
_GENERIC_TYPES = frozenset({TokenType.ARRAY, TokenType.STRUCT, TokenType.RANGE, TokenType.TABLE})
_FOREIGN_GENERIC_TYPES = frozenset(BigQuery.parser_class.NESTED_TYPE_TOKENS)
_KEYWORDS = BigQuery.tokenizer_class.KEYWORDS
_AFTER_QUERY = SET_OPERATORS | {TokenType.ORDER_BY, TokenType.LIMIT, TokenType.PIPE_GT}


@dataclass(slots=True)
class Group:
    """What stands in round or square brackets, in those of a type, or from CASE to END."""

    token_type: TokenType
    """That of its opening bracket."""
    opening: Token
    parts: list[Part]
    closing: Token
    height: int
    is_query: bool
    text: str = ""


Part = Token | Group
Finish = Callable[[list[Part]], list[Part]]
"""Makes one level fit to parse, once the levels inside it are."""


def grouped(tokens: list[Token], finish: Finish) -> list[Part]:
    parts: list[Part] = []
    around: list[tuple[Token, list[Part]]] = []
    for token in tokens:
        kind = token.token_type
        if kind not in _BRACKETS or not _is_bracket(token, parts, around[-1][0] if around else None):
            parts.append(token)
        elif kind in _CLOSED_BY:
            around.append((token, parts))
            parts = []
        elif around and _CLOSED_BY[around[-1][0].token_type] is kind:
            opening, outer = around.pop()
            outer.append(group(opening, finish(parts), token))
            parts = outer
        else:
            raise Untraceable(_UNMATCHED)
    if around:
        raise Untraceable(_UNMATCHED)
    return parts


def group(opening: Token, parts: list[Part], closing: Token) -> Group:
    wraps_query = len(parts) == 1 and isinstance(parts[0], Group) and parts[0].is_query
    is_query = opening.token_type is TokenType.L_PAREN and (wraps_query or starts_query(parts))
    return Group(opening.token_type, opening, parts, closing, height(parts) + 1, is_query)


def bracketed(parts: list[Part]) -> Group:
    opening, closing = words("( )")
    return group(opening, parts, closing)


def height(parts: Iterable[Part]) -> int:
    return max([part.height for part in parts if type(part) is Group], default=0)


def starts_query(parts: list[Part]) -> bool:
    if not parts:
        return False
    if not isinstance(parts[0], Group):
        return parts[0].token_type in QUERY_STARTS
    return parts[0].is_query and any(part.token_type in _AFTER_QUERY for part in parts[1:4])


def flattened(parts: Sequence[Part]) -> list[Token]:
    tokens: list[Token] = []
    for part in parts:
        if isinstance(part, Group):
            tokens += (part.opening, *flattened(part.parts), part.closing)
        else:
            tokens.append(part)
    return tokens


def split(parts: list[Part], separator: TokenType = TokenType.COMMA) -> list[list[Part]]:
    """A separator at the very end starts no item."""
    items: list[list[Part]] = [[]]
    for part in parts:
        if part.token_type is separator:
            items.append([])
        else:
            items[-1].append(part)
    return items if items[-1] else items[:-1]


def listed(items: Iterable[list[Part]]) -> list[Part]:
    return [part for item in items for part in (*words(","), *item)][1:]


def kind_at(parts: Sequence[Part], index: int) -> TokenType | None:
    return parts[index].token_type if 0 <= index < len(parts) else None


def word(part: Part) -> str:
    """In upper case. Nothing for what is quoted."""
    return "" if part.token_type is TokenType.IDENTIFIER or part.token_type in LITERALS else part.text.upper()


def is_word(part: Part) -> bool:
    return part.token_type is TokenType.IDENTIFIER or (part.text.isidentifier() and part.token_type not in LITERALS)


def is_name(part: Part) -> bool:
    return is_word(part) and word(part).lower() not in _RESERVED


def name_token(name: str) -> Token:
    return Token(TokenType.IDENTIFIER, name)


@cache
def words(text: str) -> list[Token]:
    return BigQuery().tokenize(f", {text}")[1:]  # At the very start, some words are commands that take in the rest.


def _is_bracket(token: Token, before: list[Part], opening: Token | None) -> bool:
    kind, last = token.token_type, kind_at(before, len(before) - 1)
    if kind is TokenType.LT:
        is_type = last in _GENERIC_TYPES and kind_at(before, len(before) - 2) is not TokenType.DOT
        if not is_type and before and _KEYWORDS.get(before[-1].text.strip().upper()) in _FOREIGN_GENERIC_TYPES:
            token.token_type = TokenType.LTE  # Or the parser takes `list < 3` for the start of a type.
        return is_type
    if kind is TokenType.GT:
        return opening is not None and opening.token_type is TokenType.LT
    if kind in (TokenType.CASE, TokenType.END) and last in (TokenType.DOT, TokenType.PARAMETER):
        token.token_type = TokenType.VAR
        return False
    return True
