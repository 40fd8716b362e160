"""sqlglot's parser, given only what it reads rightly, and kept from overflowing or backtracking without end.

What it must not see is parsed apart. A call with a number for its name stands in, and is replaced in the tree.
"""

import logging
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate, compress, groupby, repeat
from operator import not_
from threading import Lock

from sqlglot import exp
from sqlglot.dialects.bigquery import BigQuery
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from governance.sql import nesting, pipe_syntax, subscripts
from governance.sql.brackets import (
    Group,
    Part,
    bracketed,
    flattened,
    grouped,
    height,
    kind_at,
    name_token,
    split,
    starts_query,
    word,
    words,
)
from governance.sql.mentions import UNPARSED, mentions
from governance.sql.recovery import Recovery
from governance.sql.rewrites import rewritten
from governance.sql.tokens import Kinds, Pairs, respelled
from governance.sql.values import UNPARSABLE, Untraceable

# sqlglot logs the text of a statement that it cannot parse, and SQL may hold personal values.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


class _CountingBigQuery(BigQuery):
    """Stops a parser that backtracks without end. The compiled parser cannot be subclassed, but its dialect can."""

    expressions_left = 0

    @property
    def DPIPE_IS_STRING_CONCAT(self) -> bool:  # type: ignore[override]
        """The parser asks this each time that it reads an expression."""
        self.expressions_left -= 1
        if self.expressions_left < 0:
            raise Untraceable(UNPARSABLE)
        return True


_DIALECT = _CountingBigQuery()
_PARSING = Lock()
_MISREAD = frozenset(
    {(TokenType.WITH, TokenType.L_PAREN), (TokenType.DOT, TokenType.L_PAREN), (TokenType.L_PAREN, TokenType.FROM)}
    | {(TokenType.DOT, TokenType.END)}
    | {(before, TokenType.TABLE) for before in (TokenType.L_PAREN, TokenType.COMMA, TokenType.FARROW)}
)
_DEPTH = {TokenType.L_PAREN: 1, TokenType.L_BRACKET: 1, TokenType.R_PAREN: -1, TokenType.R_BRACKET: -1}
_CASE_DEPTH = {TokenType.CASE: 1, TokenType.END: -1}
_BETWEEN_EXPRESSIONS = frozenset(
    {",", "=>", "AS", "FOR", "WHEN", "THEN", "ELSE", "IGNORE", "RESPECT", "ORDER BY", "LIMIT"}
)


def parse(statement: str, lines_before: int = 0, own_functions: Container[str] = ()) -> exp.Expr:
    """A query with pipe operators is a SELECT with `pipes`, whose `this` is the query that they follow."""
    try:
        tokens = _DIALECT.tokenize(statement)
    except SqlglotError:
        raise Untraceable(UNPARSABLE) from None
    pieces = _Pieces(statement, lines_before, own_functions)
    kinds = Kinds.of(tokens)
    if _is_plain(*kinds):
        with suppress(Untraceable):
            node = pieces.from_tokens(tokens, kinds)
            if not isinstance(node, exp.Command):
                return node
        tokens = _DIALECT.tokenize(statement)  # The attempt has respelled them.
    parts = grouped(tokens, pieces.finished)
    return pieces.statement(pieces.without_pipes(rewritten(parts, pieces.finished)))


def _is_plain(kinds: list[TokenType], pairs: Pairs) -> bool:
    """Most statements are shallow and have no form that sqlglot misreads, so their brackets need not be grouped."""
    depths = list(accumulate(map(_DEPTH.get, kinds, repeat(0))))
    cases = accumulate(filter(None, map(_CASE_DEPTH.get, kinds)))
    if max(depths, default=0) + max(cases, default=0) + kinds.count(TokenType.LT) >= nesting.PIECE_HEIGHT:
        return False
    outermost = set(compress(kinds, map(not_, depths)))
    if TokenType.FROM in outermost and TokenType.SELECT not in outermost:
        return False
    return TokenType.PIPE_GT not in kinds and _MISREAD.isdisjoint(pairs)


class _Pieces:
    def __init__(self, sql: str, lines_before: int, own_functions: Container[str]) -> None:
        self._sql = sql
        self._lines_before = lines_before
        self._own_functions = own_functions
        self._expressions: dict[str, exp.Expr] = {}
        self._queries: dict[str, exp.Expr] = {}
        self._pipelines: dict[str, exp.Expr] = {}
        self._count = 0

    def statement(self, parts: list[Part]) -> exp.Expr:
        with suppress(Untraceable):
            node = self._parsed(parts)
            if not isinstance(node, exp.Command):  # Which is how the parser gives up on a CREATE.
                return node
        return self._parsed(Recovery(self._parses, self._set_aside).statement(parts))

    def finished(self, parts: list[Part]) -> list[Part]:
        """The inside of some brackets. What fails here is left as it is, and so fails the expression around it."""
        depth = height(parts)
        if depth:
            parts = rewritten(parts, self.finished)
        is_query = starts_query(parts)
        try:
            if is_query:
                parts = self.without_pipes(parts)
            if depth >= nesting.PIECE_HEIGHT:
                parts = self._query_apart(parts) if is_query else self._deep_expressions_apart(parts)
        except Untraceable:
            pass
        return parts

    def without_pipes(self, parts: list[Part]) -> list[Part]:
        """The operators become the last operand of a UNION, which binds as loosely as they do."""
        head, *operators = split(parts, TokenType.PIPE_GT) or [[]]
        start = pipe_syntax.leading_from(head)
        if start is None and not operators:
            return parts
        if start is not None:
            head[start:start] = words("SELECT *")
        pipes = []
        for operator, query in filter(None, map(pipe_syntax.as_query, operators)):
            pipes.append(self.statement(query))
            pipes[-1].meta["operator"] = operator
        pipeline = exp.Select(pipes=pipes, starts_with_from=start is not None)
        return [*head, *words("UNION ALL SELECT"), *self._stand_in(pipeline, self._pipelines)]

    def _query_apart(self, parts: list[Part]) -> list[Part]:
        return [*words("SELECT"), *self._stand_in(self.statement(parts), self._queries)]

    def _deep_expressions_apart(self, parts: list[Part]) -> list[Part]:
        kept: list[Part] = []
        for _, indexes in groupby(range(len(parts)), lambda index: _is_between_expressions(parts, index)):
            item = [parts[index] for index in indexes]
            is_expression = kind_at(kept, len(kept) - 1) not in (TokenType.ALIAS, TokenType.FOR)
            if is_expression and height(item) >= nesting.PIECE_HEIGHT:
                with suppress(Untraceable):
                    item = self._expression_apart(item)
            kept += item
        return kept

    def _expression_apart(self, parts: list[Part]) -> list[Part]:
        if len(parts) == 1 and isinstance(parts[0], Group) and parts[0].is_query:
            return [bracketed(self._query_apart(parts[0].parts))]  # It may stand for a table.
        node = self._item(parts)
        return parts if isinstance(node, exp.Alias) else self._stand_in(node, self._expressions)

    def _item(self, parts: list[Part]) -> exp.Expr:
        node = self._parsed([*words("SELECT"), *parts])
        if [name for name, value in node.args.items() if value] != ["expressions"] or len(node.expressions) != 1:
            raise Untraceable(UNPARSABLE)
        item: exp.Expr = node.expressions[0]
        return item

    def _parses(self, parts: list[Part]) -> bool:
        if len(parts) == 2 and self._piece(parts[0].text):
            return True
        try:
            self._item(parts)
        except Untraceable:
            return False
        return True

    def _set_aside(self, parts: list[Part]) -> list[Part]:
        lines = (part.opening.line if isinstance(part, Group) else part.line for part in parts[:2])
        reason = f"an expression cannot be parsed near line {max(lines) + self._lines_before} of a statement"
        named = [self._piece(each.name) or each for each in mentions(parts)]
        node = exp.Anonymous(this=UNPARSED, expressions=[exp.Literal.string(reason), *named])
        return self._stand_in(node, self._expressions)

    def _piece(self, name: str) -> exp.Expr | None:
        return self._expressions.get(name) or self._queries.get(name) or self._pipelines.get(name)

    def _stand_in(self, node: exp.Expr, pieces: dict[str, exp.Expr]) -> list[Part]:
        self._count += 1
        name = f"`{self._count}"
        pieces[name] = node
        return [name_token(name), bracketed([])]

    def _parsed(self, parts: list[Part]) -> exp.Expr:
        if height(parts) > nesting.MAX_PIECE_HEIGHT:
            raise Untraceable(f"{UNPARSABLE} where it is deeply nested")
        tokens = flattened(parts)
        return self.from_tokens(tokens, Kinds.of(tokens))

    def from_tokens(self, tokens: list[Token], kinds: Kinds) -> exp.Expr:
        try:
            tokens = respelled(tokens, kinds, self._own_functions)
            shown = subscripts.disguised(tokens) if "[" in self._sql else tokens
            with _paths_left_as_tables():
                # Valid SQL has fewer expressions than tokens. Far more means that the parser is going round in circles.
                _DIALECT.expressions_left = 2_500 + 5 * len(tokens)
                nodes = _DIALECT.parser().parse(shown, self._sql)
        except ParseError as error:
            line = error.errors[0].get("line") if error.errors else None
            near = f" near line {line + self._lines_before} of a statement" if line else ""
            raise Untraceable(UNPARSABLE + near) from None
        except (SqlglotError, RecursionError, AttributeError, IndexError, TypeError, ValueError):
            raise Untraceable(UNPARSABLE) from None  # Some of its functions trust their arguments.
        if len(nodes) != 1 or nodes[0] is None:
            raise Untraceable(UNPARSABLE)
        if shown is not tokens:
            subscripts.restore_names(nodes[0])
        return self._put_together(nodes[0], tokens) if self._count else nodes[0]

    def _put_together(self, root: exp.Expr, tokens: list[Token]) -> exp.Expr:
        names = {token.text for token in tokens if token.token_type is TokenType.IDENTIFIER and self._piece(token.text)}
        calls = [call for call in root.find_all(exp.Anonymous, bfs=False) if call.name in names]
        if len(calls) != len(names):
            raise Untraceable(UNPARSABLE)
        holder = exp.Paren(this=root)  # So that the root too can be replaced.
        for call in calls:
            select = call.parent
            if call.name in self._expressions:
                call.replace(self._expressions[call.name])
            elif select and call.name in self._queries:
                select.replace(self._queries[call.name])
            elif select and isinstance(select.parent, exp.Union):
                union, pipeline = select.parent, self._pipelines[call.name]
                pipeline.set("this", union.this)
                pipeline.set("with_", union.args.get("with_"))
                union.replace(pipeline)
            else:
                raise Untraceable(UNPARSABLE)
        whole: exp.Expr = holder.this.pop()
        return whole


def _is_between_expressions(parts: list[Part], index: int) -> bool:
    name = word(parts[index])
    before = kind_at(parts, index - 1)
    if name == "FROM":  # That of EXTRACT.
        return before not in (TokenType.DOT, TokenType.DISTINCT)
    if name == "DISTINCT":
        return index == 0
    return name in _BETWEEN_EXPRESSIONS and before is not TokenType.DOT


@contextmanager
def _paths_left_as_tables() -> Iterator[None]:
    """Stop the parser guessing whether `FROM t, t.items` names an array, which only the scopes can tell.

    To guess, it copies every subquery, and that takes longer than the parsing. The compiled class cannot be
    subclassed, and DataHub shares it, so the setting is put back.
    """
    parser = _DIALECT.parser_class
    with _PARSING:
        before, parser.SUPPORTS_IMPLICIT_UNNEST = parser.SUPPORTS_IMPLICIT_UNNEST, False
        try:
            yield
        finally:
            parser.SUPPORTS_IMPLICIT_UNNEST = before
