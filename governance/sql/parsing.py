"""sqlglot's parser, kept from backtracking without end."""

import logging
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import contextmanager
from itertools import pairwise
from threading import Lock

from sqlglot import exp
from sqlglot.dialects.bigquery import BigQuery
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from governance.sql.nesting import check_nesting
from governance.sql.tokens import respelled
from governance.sql.values import Untraceable

# sqlglot logs the text of a statement that it cannot parse, and SQL may hold personal values.
logging.getLogger("sqlglot").setLevel(logging.ERROR)

_DIALECT = BigQuery()
_PARSING = Lock()
_LIMITS = {
    TokenType.FROM: ("FROM clauses", 2_500),
    TokenType.JOIN: ("joins", 1_000),
    TokenType.PIPE_GT: ("pipe operators", 100),
}
_NOT_SQL = frozenset({(TokenType.FROM, TokenType.FROM), (TokenType.FROM, TokenType.SELECT)})


def parse(statement: str, lines_before: int = 0, own_functions: Container[str] = ()) -> exp.Expr:
    check_nesting(statement)
    try:
        tokens = _DIALECT.tokenize(statement)
        _check_chains(tokens)
        tokens = respelled(tokens, own_functions)
        with _paths_left_as_tables():
            # Valid SQL makes about one node a token. Far more means that the parser is going round in circles.
            (node,) = _DIALECT.parser(max_nodes=10_000 + 10 * len(tokens)).parse(tokens, statement)
    except ParseError as error:
        line = error.errors[0].get("line") if error.errors else None
        near = f" near line {line + lines_before} of a statement" if line else ""
        raise Untraceable(f"its SQL cannot be parsed{near}") from None
    except SqlglotError:
        node = None
    if node is None:
        raise Untraceable("its SQL cannot be parsed")
    return node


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


def _check_chains(tokens: list[Token]) -> None:
    """The compiled parser recurses on these without brackets, and overflows the stack instead of raising an error."""
    kinds = [token.token_type for token in tokens]
    counts = Counter(kinds)
    for kind, (name, limit) in _LIMITS.items():
        if counts[kind] > limit:
            raise Untraceable(f"a statement is past the limit of {limit:,} {name}")
    if counts[TokenType.LATERAL] or not _NOT_SQL.isdisjoint(pairwise(kinds)):
        raise Untraceable("its SQL cannot be parsed")
