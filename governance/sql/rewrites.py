"""GoogleSQL forms that sqlglot lacks, rewritten as forms that it has and that move the same values."""

from sqlglot.dialects.bigquery import BigQuery
from sqlglot.tokenizer_core import TokenType

from governance.sql.brackets import (
    LITERALS,
    Finish,
    Group,
    Part,
    bracketed,
    is_name,
    is_word,
    kind_at,
    listed,
    name_token,
    split,
    word,
    words,
)

# No function can have a name with a backtick.
WITH_EXPRESSION = "`WITH"
MATCH_RECOGNIZE = "`MATCH_RECOGNIZE"

_RESERVED_FUNCTIONS = frozenset(
    {"ARRAY", "CAST", "COLLATE", "EXISTS", "EXTRACT", "GROUPING", "IF", "LEFT", "RANGE", "RIGHT", "STRUCT"}
)
_BEFORE_EXPRESSION = frozenset({"MEASURES", "QUALIFY", "ZONE"})
_LITERAL_TYPES = frozenset({"BIGNUMERIC", "DATE", "DATETIME", "JSON", "NUMERIC", "TIME", "TIMESTAMP"})
_AGGREGATE_MODIFIERS = frozenset({"HAVING", "IGNORE", "LIMIT", "ORDER BY", "RESPECT"})
_TYPES = frozenset(BigQuery.parser_class.TYPE_TOKENS)
_MATCH_CLAUSES = frozenset({"PARTITION BY", "ORDER BY", "MEASURES", "AFTER", "PATTERN", "DEFINE", "OPTIONS"})


def rewritten(parts: list[Part], finish: Finish) -> list[Part]:
    """One level of brackets. Each of these forms ends in round ones."""
    kept: list[Part] = []
    for part in parts:
        if type(part) is not Group or part.token_type is not TokenType.L_PAREN or not kept:
            kept.append(part)
        elif kept[-1].token_type is TokenType.WITH:
            kept[-1:] = [name_token(WITH_EXPRESSION), bracketed(finish(_as_named_arguments(part.parts)))]
        elif word(kept[-1]) == "MATCH_RECOGNIZE":
            kept[-1:] = match_as_pivot(part)
        elif _ends_in_chained_name(kept):
            _unchain(kept, part, finish)
        elif any(each.token_type is TokenType.TABLE for each in part.parts):
            kept.append(bracketed(listed(_table_as_query(item, finish) for item in split(part.parts))))
        else:
            kept.append(part)
    return kept


def match_as_pivot(clauses: Group) -> list[Part]:
    """A PIVOT, since that too follows a table. Its one call holds the columns, then the conditions."""
    found: dict[str, list[Part]] = {name: [] for name in _MATCH_CLAUSES}
    clause: list[Part] = []
    for index, part in enumerate(clauses.parts):
        is_keyword = word(part) in _MATCH_CLAUSES and _may_start_clause(clauses.parts, index)
        if is_keyword:
            clause = found[word(part)]
        else:
            clause.append(part)
    columns = listed([*split(found["PARTITION BY"]), *split(found["MEASURES"])])
    conditions = listed([*item[2:], *words("AS"), item[0]] for item in split(found["DEFINE"]) if item)
    arguments = listed([*words("STRUCT"), bracketed(each)] for each in (columns, conditions))
    return [*words("PIVOT"), bracketed([name_token(MATCH_RECOGNIZE), bracketed(arguments), *words("FOR x IN (1)")])]


def _may_start_clause(parts: list[Part], index: int) -> bool:
    """Some of the words are not reserved, and so can also be columns."""
    name = word(parts[index])
    following = parts[index + 1 : index + 2]
    if not following or kind_at(parts, index - 1) in (TokenType.DOT, TokenType.ALIAS):
        return False
    if name == "AFTER":
        return word(following[0]) == "MATCH"
    if name in ("PATTERN", "OPTIONS"):
        return following[0].token_type is TokenType.L_PAREN
    return True


def _as_named_arguments(parts: list[Part]) -> list[Part]:
    """From `a AS x, y` to `a => x, y`."""
    items = split(parts)
    for item in items:
        if kind_at(item, 1) is TokenType.ALIAS:
            item[:2] = [name_token(item[0].text), *words("=>")]
    return listed(items)


def _table_as_query(argument: list[Part], finish: Finish) -> list[Part]:
    """From `TABLE t` to a subquery."""
    start = 2 if kind_at(argument, 1) is TokenType.FARROW else 0
    if kind_at(argument, start) is not TokenType.TABLE or len(argument) < start + 2:
        return argument
    name = argument[start + 1 :]
    is_path = kind_at(name, 1) in (TokenType.DOT, TokenType.DASH)
    if not is_name(name[0]) or (name[0].token_type in _TYPES and not is_path):
        return argument  # A column named table.
    return [*argument[:start], bracketed(finish([*words("SELECT AS STRUCT * FROM"), *name]))]


def _ends_in_chained_name(parts: list[Part]) -> bool:
    """Whether a call that follows is chained, as in (x).f(), and is not of a dotted name."""
    if kind_at(parts, len(parts) - 2) is not TokenType.DOT or parts[-1].token_type is TokenType.STAR:
        return False
    start = len(parts) - 1
    while kind_at(parts, start - 1) is TokenType.DOT and start > 1:
        start -= 2
        if isinstance(parts[start], Group) or parts[start].token_type in LITERALS - {TokenType.NUMBER}:
            return True
    return isinstance(parts[-1], Group)


def _unchain(kept: list[Part], call: Group, finish: Finish) -> None:
    """From `x.f(y)` to `f(x, y)`."""
    function = kept.pop()
    kept.pop()
    name = function.parts if isinstance(function, Group) else [function]
    start = _operand_start(kept)
    operand = kept[start:]
    distinct = call.parts[:1] if kind_at(call.parts, 0) is TokenType.DISTINCT else []
    others = call.parts[len(distinct) :]
    comma = words(",") if others and word(others[0]) not in _AGGREGATE_MODIFIERS else []
    kept[start:] = [*name, bracketed(finish([*distinct, *operand, *comma, *others]))]


def _operand_start(parts: list[Part]) -> int:
    start = len(parts) - 1
    while start > 0:
        part, before = parts[start], parts[start - 1]
        if before.token_type is TokenType.DOT and start > 1:
            start -= 2
        elif _continues(part, before, kind_at(parts, start - 2)):
            start -= 1
        else:
            break
    return start


def _continues(part: Part, before: Part, earlier: TokenType | None) -> bool:
    """Whether both are of one operand."""
    if before.token_type is TokenType.PARAMETER or part.token_type is TokenType.LT:
        return True
    if part.token_type in LITERALS:
        return word(before) in _LITERAL_TYPES
    if earlier is TokenType.DOT:
        is_callable = is_word(before)
    elif earlier is TokenType.PIPE_GT or word(before) in _BEFORE_EXPRESSION:
        is_callable = False  # As in |> EXTEND (x).f().
    elif earlier is TokenType.ALIAS and word(before) in ("STRUCT", "VALUE"):
        is_callable = False
    else:
        is_callable = is_name(before) or word(before) in _RESERVED_FUNCTIONS
    if part.token_type is TokenType.L_BRACKET:
        return is_callable or isinstance(before, Group)
    if part.token_type is TokenType.L_PAREN:
        return is_callable or (isinstance(before, Group) and before.token_type is TokenType.LT)
    return False
