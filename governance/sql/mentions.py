"""The columns, tables and functions that an expression names, read from its tokens when it cannot be parsed."""

from collections.abc import Iterator

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from governance.sql.brackets import Group, Part, is_name, is_word, kind_at, split, word

UNPARSED = "`unparsed"
"""The name of a call that stands for such an expression. Its arguments are the reason, then what it names."""

_BEFORE_TABLE = frozenset({"FROM", "JOIN", "TABLE", "CALL"})
_AFTER_TABLES = frozenset({"SELECT", "WHERE", "GROUP BY", "HAVING", "ORDER BY", "LIMIT", "|>"})


def mentions(expression: list[Part]) -> Iterator[exp.Expr]:
    """More than it reads, since any word may be a column."""
    pending = [(expression, False)]
    while pending:
        parts, starts_with_table = pending.pop()
        in_from = starts_with_table
        for index, part in enumerate(parts):
            before = word(parts[index - 1]) if index else ""
            if before == ".":
                if isinstance(part, Group):
                    pending.append((part.parts, False))
                continue
            is_table = in_from and (index == 0 or before in _BEFORE_TABLE or before == ",")
            if isinstance(part, Group):
                pending.append((part.parts, is_table and not part.is_query))
                if [each.token_type for each in part.parts] == [TokenType.STAR] and before != "COUNT":
                    yield exp.Star()
            elif word(part) in _BEFORE_TABLE:
                in_from |= word(part) != "FROM" or _is_from_clause(parts, index)
            elif word(part) in _AFTER_TABLES:
                in_from = False
            elif is_name(part):
                yield from _named(parts, index, is_table=is_table)


def _is_from_clause(parts: list[Part], index: int) -> bool:
    """Not that of EXTRACT or of IS DISTINCT FROM."""
    return index == 0 or (word(parts[index - 1]) != "DISTINCT" and not _is_date_part(parts, index))


def _is_date_part(parts: list[Part], end: int) -> bool:
    return end <= 2 and is_name(parts[0])


def _named(parts: list[Part], start: int, *, is_table: bool) -> Iterator[exp.Expr]:
    end = start + 1
    while kind_at(parts, end) is TokenType.DOT and end + 1 < len(parts) and is_word(parts[end + 1]):
        end += 2
    path = [part.text for part in parts[start:end:2]]
    if is_table:
        while end < len(parts) and _is_joined(parts[end - 1], parts[end]):  # Such as my-project.d.t.
            end += 1
        path = "".join(part.text for part in parts[start:end]).split(".")
    following = parts[end] if end < len(parts) else None
    if isinstance(following, Group) and following.token_type is TokenType.L_PAREN:
        call = exp.Anonymous(this=".".join(path), expressions=[exp.Null() for _ in split(following.parts)])
        yield exp.Table(this=call) if is_table else call
        path = path[:-1]
    elif is_table:
        name = exp.Dot.build([exp.to_identifier(each) for each in path]) if len(path) > 1 else _name(path[0])
        yield exp.Table(this=name)
    elif kind_at(parts, end) is TokenType.ALIAS and kind_at(parts, end + 1) is TokenType.L_PAREN:
        yield exp.CTE(alias=exp.TableAlias(this=_name(path[0])))
    if path:
        # A shorter path reads no less.
        yield exp.Column(**dict(zip(("this", "table", "db", "catalog"), map(_name, reversed(path[:4])), strict=False)))


def _name(text: str) -> exp.Identifier:
    return exp.Identifier(this=text)


def _is_joined(one: Part, other: Part) -> bool:
    if not isinstance(one, Token) or not isinstance(other, Token):
        return False
    return one.end + 1 == other.start and other.token_type not in (TokenType.COMMA, TokenType.PIPE_GT)
