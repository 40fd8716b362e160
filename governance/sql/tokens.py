"""GoogleSQL that sqlglot misreads or does not know, respelled as tokens that it reads as BigQuery does."""

import re
from collections.abc import Container
from itertools import compress, count, pairwise, product
from typing import NamedTuple, Self

from sqlglot.dialects.bigquery import BigQuery
from sqlglot.tokenizer_core import Token, TokenType

from governance.sql.brackets import QUERY_STARTS, SET_OPERATORS, is_word, kind_at, name_token, word, words
from governance.sql.values import UNPARSABLE, Untraceable

LEFT_COLUMNS = "`left"
"""In the list of BY NAME ON, it stands for the columns of the left side."""

_DOT, _L_PAREN = TokenType.DOT, TokenType.L_PAREN
"""For work on every bracket. Looking a member up on its class is several times slower."""
_MODES = frozenset({TokenType.LEFT, TokenType.FULL, TokenType.INNER, TokenType.OUTER})
_OPERATORS_WITH_MODES = frozenset(product(_MODES, SET_OPERATORS))
_LIMITS = {TokenType.FROM: ("FROM clauses", 2_500), TokenType.JOIN: ("joins", 1_000)}
_FEW_JOINS = 4
_MAX_NESTED_JOINS = 10
_JOIN_KINDS = _MODES | {TokenType.RIGHT}
_NOT_SQL = frozenset({(TokenType.FROM, TokenType.FROM), (TokenType.FROM, TokenType.SELECT)})
_OPENING = frozenset({TokenType.L_PAREN, TokenType.L_BRACKET})
_CLOSING = frozenset({TokenType.R_PAREN, TokenType.R_BRACKET})
_PLAIN_NAMES = frozenset({TokenType.VAR, TokenType.IDENTIFIER})
_TYPES = frozenset(BigQuery.parser_class.TYPE_TOKENS)
_FUNCTIONS_NAMED_LIKE_TYPES = frozenset(
    {"ARRAY", "STRUCT", "DATE", "DATETIME", "TIME", "TIMESTAMP", "STRING", "BOOL", "INT64", "FLOAT64", "RANGE"}
)
_MISREAD_FUNCTION = re.compile(
    r"JSON_(?:ARRAY|OBJECT|SET|STRIP_NULLS|QUERY|VALUE|EXTRACT)\w*|TO_JSON(?:_STRING)?|PARSE_JSON|GAP_FILL|VECTOR_SEARCH"
)
"""sqlglot drops or refuses some of their arguments, so it is given them under names that it does not know."""
_FOREIGN_KEYWORDS = """ALTER ANTI ASOF CURRENT_USER DECLARE DESCRIBE DROP GLOB ILIKE ISNULL LIST LOCK NOTNULL OPERATOR
    OUT RETURNING REVOKE RLIKE ROLLBACK SEMI STRAIGHT_JOIN UNCACHE XOR"""
"""Within a query, BigQuery takes each of these for a name."""
_FOREIGN_KINDS = frozenset(token.token_type for token in words(_FOREIGN_KEYWORDS)) - _PLAIN_NAMES
_MAY_NEED_RESPELLING = _FOREIGN_KINDS | _OPENING | {TokenType.OFFSET, TokenType.DOT}


Pairs = set[tuple[TokenType, TokenType]]


class Kinds(NamedTuple):
    """What most tests of some tokens go by."""

    in_order: list[TokenType]
    pairs: Pairs
    """Of neighbours."""

    @classmethod
    def of(cls, tokens: list[Token]) -> Self:
        kinds = [token.token_type for token in tokens]
        return cls(kinds, set(pairwise(kinds)))


def respelled(tokens: list[Token], as_given: Kinds, own_functions: Container[str]) -> list[Token]:
    """`own_functions` are the script's temporary ones, in lower case."""
    as_written, (kinds, pairs) = tokens, as_given
    _check_chains(kinds, pairs)
    if TokenType.CREATE in kinds or (TokenType.SELECT, TokenType.WITH) in pairs:
        tokens = _without_settings(tokens)
    if pairs & _OPERATORS_WITH_MODES:
        tokens = _without_modes(tokens)
    kept = tokens[:1]
    may_have_tuples = (TokenType.L_PAREN, TokenType.L_PAREN) in pairs
    suspects = _MAY_NEED_RESPELLING
    if all(kind in _PLAIN_NAMES for before, kind in pairs if before is _DOT):
        suspects -= {TokenType.DOT}  # Dots are many, and seldom need it.
    kinds_now = kinds if tokens is as_written else [token.token_type for token in tokens]
    start = 1
    for index in compress(count(1), map(suspects.__contains__, kinds_now[1:])):
        kept += tokens[start:index]
        start = index
        _respell(kept, tokens[index], tokens[index + 1 : index + 2], own_functions)
        if may_have_tuples and _is_query_before_comma(tokens, index):
            kept += words("COALESCE")  # Or the parser drops the x of ((SELECT 1), x).
    kept += tokens[start:]
    return _with_cross_joins(kept) if kinds.count(TokenType.JOIN) > _FEW_JOINS else kept


def _check_chains(kinds: list[TokenType], pairs: Pairs) -> None:
    """The compiled parser recurses on these without brackets, and overflows the stack instead of raising an error."""
    for kind, (name, limit) in _LIMITS.items():
        if len(kinds) > limit and kinds.count(kind) > limit:
            raise Untraceable(f"a statement is past the limit of {limit:,} {name}")
    followers = {kind for _, kind in pairs}
    if TokenType.PIPE_GT in followers:
        raise Untraceable("it has a pipe operator that cannot be parsed")
    if TokenType.LATERAL in followers or pairs & _NOT_SQL:
        raise Untraceable(UNPARSABLE)


def _with_cross_joins(tokens: list[Token]) -> list[Token]:
    """A join with no condition moves values as a CROSS JOIN does. Spelled otherwise, each doubles the parser's work."""
    bare = _joins_without_conditions(tokens)
    if not bare:
        return tokens
    kept: list[Token] = []
    for index, token in enumerate(tokens):
        if index in bare:
            while kept and kept[-1].token_type in _JOIN_KINDS:
                kept.pop()
            kept += words("CROSS")
        kept.append(token)
    return kept


def _joins_without_conditions(tokens: list[Token]) -> set[int]:
    """Their indexes. A condition belongs to the nearest join in its brackets that has none yet."""
    bare: set[int] = set()
    nested = 0
    waiting: list[list[int]] = [[]]
    follows_join = [False]
    for index, token in enumerate(tokens):
        kind = token.token_type
        if kind is TokenType.L_PAREN:
            waiting.append([])
            follows_join.append(False)
        elif kind is TokenType.R_PAREN and len(waiting) > 1:
            bare.update(waiting.pop())
            follows_join.pop()
        elif kind is TokenType.JOIN:
            follows_join[-1] = tokens[index - 1].token_type is not TokenType.CROSS
            if follows_join[-1]:
                waiting[-1].append(index)
        elif (kind is TokenType.ON or kind is TokenType.USING) and waiting[-1]:
            waiting[-1].pop()
            nested += not follows_join[-1]
            follows_join[-1] = False
    if nested > _MAX_NESTED_JOINS:  # These too double its work, if the SQL is not valid.
        raise Untraceable(f"a statement is past the limit of {_MAX_NESTED_JOINS} joins nested without brackets")
    return bare.union(*waiting)


def _respell(kept: list[Token], token: Token, following: list[Token], own_functions: Container[str]) -> None:
    """Correct this token, or its neighbours."""
    kind, last = token.token_type, kept[-1]
    if kind is _DOT:
        if following and following[0].token_type not in _PLAIN_NAMES and is_word(following[0]):
            following[0].token_type = TokenType.VAR  # After a dot, even a reserved word is a name.
    elif kind is _L_PAREN:
        is_named_like_type = last.token_type in _TYPES and last.text.upper() in _FUNCTIONS_NAMED_LIKE_TYPES
        if is_named_like_type and not _has_length(last, following):
            last.token_type = TokenType.VAR  # Or the parser tries it as a type first, doubling its work at each level.
        if own_functions or _may_be_misread(kept):
            _join_function_name(kept, own_functions)
    elif kind is TokenType.L_BRACKET:
        if last.token_type is TokenType.ARRAY and len(kept) > 1:
            kept.pop()  # Or the parser tries ARRAY as a type first.
    elif kind is TokenType.OFFSET and last.token_type is TokenType.WITH:
        _unnest_path(kept)
    elif kind is not TokenType.OFFSET or all(each.token_type is not TokenType.LIMIT for each in kept[-3:]):
        token.token_type = TokenType.VAR


def _has_length(name: Token, following: list[Token]) -> bool:
    return name.token_type is TokenType.TEXT and kind_at(following, 0) is TokenType.NUMBER


def _may_be_misread(kept: list[Token]) -> bool:
    """Whether a function's name that ends here may need joining. Most are plain and built in."""
    is_dotted = len(kept) > 1 and kept[-2].token_type is _DOT
    return is_dotted or bool(_MISREAD_FUNCTION.fullmatch(kept[-1].text.upper()))


def _is_query_before_comma(tokens: list[Token], index: int) -> bool:
    """Whether a subquery starts here, as the first of several items in brackets."""
    if tokens[index - 1].token_type is not TokenType.L_PAREN or tokens[index].token_type is not TokenType.L_PAREN:
        return False
    end = _end_of_list(tokens, index + 1)
    first = next((each for each in tokens[index:end] if each.token_type is not TokenType.L_PAREN), tokens[index])
    return first.token_type in QUERY_STARTS and end + 1 < len(tokens) and tokens[end + 1].token_type is TokenType.COMMA


def _join_function_name(kept: list[Token], own_functions: Container[str]) -> None:
    """Quote a dotted or temporary name whole, so that it is never taken for a built-in function of any dialect."""
    start = _path_start(kept, len(kept))
    if not start or start == len(kept):
        return
    before = kept[start - 1]
    if before.token_type is TokenType.REFERENCES:
        return  # A table and its columns.
    if before.token_type is TokenType.DOT:  # The parser would take the columns before the dot for parts of a name.
        raise Untraceable("it has a kind of chained function call that is not supported")
    if before.token_type in (TokenType.DASH, TokenType.NUMBER) and before.end + 1 == kept[start].start:
        return  # It may be the end of my-project.d.t.
    names = [token.text for token in kept[start::2]]
    if len(names) > 1 and names[0].upper() == "SAFE":
        del names[0], kept[start : start + 2]
    if len(names) == 1 and names[0].lower() in own_functions:
        names.insert(0, "_SESSION")
    if len(names) == 1 and _MISREAD_FUNCTION.fullmatch(names[0].upper()):
        kept[-1] = Token(TokenType.IDENTIFIER, f"`{names[0].upper()}", kept[-1].line)
    has_own_syntax = names[0].upper() in ("ML", "AI") and names[-1].upper() != "IF"
    if len(names) > 1 and not has_own_syntax:
        kept[start:] = [Token(TokenType.IDENTIFIER, ".".join(names), kept[start].line)]


def _unnest_path(kept: list[Token]) -> None:
    """From `t.items [AS] item WITH` to `UNNEST(t.items) [AS] item WITH`."""
    alias_start = len(kept) - 2
    if alias_start > 0 and kept[alias_start - 1].token_type is TokenType.ALIAS:
        alias_start -= 1
    for end in (len(kept) - 1, alias_start):
        start = _path_start(kept, end)
        if start < end - 1:
            alias = kept[end:-1] or [*words("AS"), kept[end - 1]]
            kept[start:-1] = [*words("UNNEST ("), *kept[start:end], *words(")"), *alias]
            return


def _path_start(tokens: list[Token], end: int) -> int:
    """Where the dotted name that ends before `end` starts. If there is none, `end`."""
    if end < 1 or not is_word(tokens[end - 1]):
        return end
    start = end - 1
    while start > 1 and tokens[start - 1].token_type is TokenType.DOT and is_word(tokens[start - 2]):
        start -= 2
    return start


def _without_modes(tokens: list[Token]) -> list[Token]:
    """The parser can take the LEFT of `LEFT UNION ALL BY NAME` for an alias, so it is said after the operator."""
    kept: list[Token] = []
    index = 0
    while index < len(tokens):
        token = tokens[index]
        modes = set()
        while token.token_type in SET_OPERATORS and kept and kept[-1].token_type in _MODES:
            modes.add(kept.pop().token_type)
        kept.append(token)
        index += 1
        if not modes:
            continue
        matching = [each.text.upper() for each in tokens[index + 1 : index + 4]]
        length = 2 if matching[:2] == ["BY", "NAME"] else 1
        if matching[length : length + 1] in (["ON"], ["BY"]):
            continue  # Its own list says which columns it gives.
        kept += (tokens[index], *words("CORRESPONDING" if TokenType.INNER in modes else "BY NAME"))
        if TokenType.LEFT in modes:
            kept += (*words("ON ("), name_token(LEFT_COLUMNS), *words(")"))
        index += 1 + length
    return kept


def _without_settings(tokens: list[Token]) -> list[Token]:
    """Less the words that say nothing of where values go, such as OPTIONS (...)."""
    kept: list[Token] = []
    index = 0
    while index < len(tokens):
        text = tokens[index].text.upper() if tokens[index].token_type is TokenType.VAR else ""
        following = tokens[index + 1].token_type if index + 1 < len(tokens) else None
        before = [token.token_type for token in kept[-2:]]
        if text == "OPTIONS" and following is TokenType.L_PAREN and TokenType.DOT not in before[-1:]:
            index = _end_of_list(tokens, index + 2)
        elif text in ("AGGREGATION_THRESHOLD", "DIFFERENTIAL_PRIVACY") and before == [TokenType.SELECT, TokenType.WITH]:
            kept.pop()
        elif text == "CONNECTION" and before[-1:] == [TokenType.WITH] and _creates_table(kept):
            kept.pop()
            index = _end_of_connection(tokens, index + 1)
        elif word(tokens[index]).partition(" ")[0] == "FOR" and _is_clone(kept):
            break  # FOR SYSTEM_TIME, be it one token or two.
        elif (text, following) not in (("SNAPSHOT", TokenType.TABLE), ("AGGREGATE", TokenType.FUNCTION)):
            kept.append(tokens[index])
        index += 1
    return kept


def _creates_table(start: list[Token]) -> bool:
    """Whether these tokens are the head of a CREATE TABLE. After its AS, WITH starts a CTE."""
    kinds = {token.token_type for token in start}
    return {TokenType.CREATE, TokenType.TABLE} <= kinds and TokenType.ALIAS not in kinds


def _end_of_connection(tokens: list[Token], start: int) -> int:
    """The index of the last token of its name, which OPTIONS or AS follows."""
    for index in range(start + 1, len(tokens)):
        if word(tokens[index]) in ("OPTIONS", "AS"):
            return index - 1
    return len(tokens)


def _is_clone(tokens: list[Token]) -> bool:
    start = _path_start(tokens, len(tokens))
    return start > 0 and tokens[start - 1].text.upper() == "CLONE"


def _end_of_list(tokens: list[Token], start: int) -> int:
    """The index of the closing bracket of this level."""
    depth = 0
    for index in range(start, len(tokens)):
        kind = tokens[index].token_type
        depth += (kind in _OPENING) - (kind in _CLOSING)
        if depth < 0:
            return index
    return len(tokens)
