"""sqlglot takes `r.list[0]` and `r.array[0]` for literal arrays, and drops `r`. So it is shown other names."""

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from governance.sql.brackets import kind_at

_MISREAD = frozenset({"LIST", "ARRAY"})
_MARK = "`name"
_NOT_AN_OPERAND_BEFORE = frozenset({TokenType.DOT, TokenType.DASH, TokenType.L_PAREN})


def disguised(tokens: list[Token]) -> list[Token]:
    """Strings too, since a call takes the name of its first argument. The same list, if nothing needs it."""
    indexes = [index for index, token in enumerate(tokens) if token.text.upper() in _MISREAD]
    indexes = [index for index in indexes if _may_name_operand(tokens, index)]
    if not indexes:
        return tokens
    tokens = tokens.copy()
    for index in indexes:
        token = tokens[index]
        tokens[index] = Token(token.token_type, token.text + _MARK, token.line, token.col, token.start, token.end)
    return tokens


def restore_names(root: exp.Expr) -> None:
    for node in root.walk():
        if isinstance(node.this, str) and node.this.endswith(_MARK):
            node.set("this", node.this.removesuffix(_MARK))


def _may_name_operand(tokens: list[Token], index: int) -> bool:
    is_keyword = tokens[index].token_type is TokenType.ARRAY
    return not is_keyword and kind_at(tokens, index + 1) not in _NOT_AN_OPERAND_BEFORE
