"""GoogleSQL on DuckDB: sqlglot translates, and this rewrites the places where the two would answer differently.

Some differences remain. UNNEST of a column of records needs an alias, FARM_FINGERPRINT gives other numbers, STRING_AGG
takes no LIMIT, and FORMAT takes only printf's specifiers. Outside VALUES, a record is assigned by field name, where
BigQuery goes by position.
"""

import re
from functools import cache
from threading import Lock

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError
from sqlglot.generator import Generator

from governance.sandbox.protocol import Refusal

MACROS = r"""
CREATE MACRO bq_divide(a, b) AS CASE WHEN b = 0 AND a IS NOT NULL THEN error('division by zero') ELSE a / b END;
CREATE MACRO bq_safe_ordinal(a, i) AS CASE WHEN i > 0 THEN a[i] END;
CREATE MACRO bq_ordinal(a, i) AS
    CASE WHEN i NOT BETWEEN 1 AND len(a) THEN error('Array index is out of bounds') ELSE a[i] END;
CREATE MACRO bq_item
    (j JSON, k VARCHAR) AS
        CASE WHEN json_type(j) = 'OBJECT' THEN json_extract(j, '/' || replace(replace(k, '~', '~0'), '/', '~1')) END,
    (a, i) AS a[i + (typeof(a) != 'JSON')::INTEGER];
CREATE MACRO bq_json_keys(j) AS list_sort(list_transform(
    json_keys(j), lambda k: CASE WHEN regexp_full_match(k, '\w+') THEN k ELSE to_json(k)::VARCHAR END));
CREATE MACRO bq_json_type(j) AS
    CASE WHEN json_type(j) IN ('BIGINT', 'UBIGINT', 'DOUBLE') THEN 'number'
         WHEN json_type(j) = 'VARCHAR' THEN 'string'
         ELSE lower(json_type(j)) END;
CREATE MACRO bq_ascii(s) AS
    CASE WHEN unicode(s) > 127 THEN error('Argument to ASCII is not a structurally valid ASCII string')
         ELSE ascii(s) END;
CREATE MACRO bq_date(t, zone) AS timezone(zone, t::TIMESTAMPTZ)::DATE;
CREATE MACRO bq_in_full(condition) AS [condition][1];
CREATE MACRO bq_fingerprint(x) AS (hash(x)::HUGEINT - 9223372036854775808)::BIGINT;
CREATE MACRO bq_without_nulls(a) AS list_filter(a, lambda x: x IS NOT NULL);
CREATE MACRO bq_code_points(s) AS list_transform(regexp_extract_all(s, '(?s).'), lambda c: unicode(c));
"""

_MACRO_FOR = {
    exp.Ascii: "bq_ascii",
    exp.FarmFingerprint: "bq_fingerprint",
    exp.JSONType: "bq_json_type",
    exp.ToCodePoints: "bq_code_points",
}
_QUOTED_OR_COMMENT = re.compile(
    r"""(?:--|\#)[^\n]*|/\*.*?\*/|(?P<raw>\b(?:r|rb|br))?(?P<quote>'''|\"\"\"|['"`])(?:\\.|[^\\])*?(?P=quote)""",
    re.S | re.I,
)
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5}|0010[0-9a-fA-F]{4})|(.))", re.S)
_GENERATING = Lock()


def bad_query(message: str) -> Refusal:
    return Refusal(400, "invalidQuery", message)


def parse(statement: str) -> exp.Expr:
    try:
        return sqlglot.parse_one(_QUOTED_OR_COMMENT.sub(_unescape, statement), "bigquery")
    except SqlglotError as error:
        raise bad_query(f"Syntax error: {str(error).splitlines()[0]}") from error


def without_quotes_and_comments(sql: str) -> str:
    """Text of the same length, in which every semicolon ends a statement."""
    return _QUOTED_OR_COMMENT.sub(lambda token: ("_" if token["quote"] else " ") * len(token[0]), sql)


def _unescape(token: re.Match[str]) -> str:
    """Expand the escapes that sqlglot does not read: numbered ones, and all those in a name."""
    quote = token["quote"]
    if not quote or token["raw"]:
        return token[0]
    if len(quote) == 1 and "\n" in token[0]:
        raise bad_query("Syntax error: Unclosed string or identifier literal")

    def unescape(escape: re.Match[str]) -> str:
        if escape[4] and escape[4] not in "abfnrtv\\?\"'`":
            raise bad_query(f"Syntax error: Illegal escape sequence: {escape[0]}")
        if escape[4] and escape[4].isalpha():
            return escape[0]
        character = escape[4] or chr(int(escape[1] or escape[2] or escape[3], 16))
        if quote == "`":
            return character.replace("`", "``")
        return f"\\{character}" if character in ("\\", quote[0]) else character

    return _ESCAPE.sub(unescape, token[0])


def to_duckdb(query: exp.Expr) -> str:
    """It changes the tree."""
    # Children first, so that a replacement is built from parts that are rewritten already.
    for node in reversed(list(query.walk())):
        replacement = _rewrite(node)
        if replacement is not None:
            node.replace(replacement)
    try:
        with _GENERATING:
            return _generator().generate(query, copy=False)
    except SqlglotError as error:
        raise bad_query(f"The sandbox cannot run this query: {error}") from error


@cache
def _generator() -> Generator:
    """One for all queries, since sqlglot's compiled build parses its templates each time that it makes one."""
    return sqlglot.Dialect.get_or_raise("duckdb").generator(unsupported_level=ErrorLevel.RAISE, comments=False)


def _rewrite(node: exp.Expr) -> exp.Expr | None:
    match node:
        case exp.Parameter() | exp.Placeholder():
            raise bad_query(f"Query parameter '{node.name}' not found")
        case exp.Ascii() | exp.JSONType() | exp.FarmFingerprint() | exp.ToCodePoints():
            return _call(_MACRO_FOR[type(node)], node.this or node.expressions[0])
        case exp.JSONKeysAtDepth():
            if not node.expression or node.expression.name != "1":
                raise bad_query("The sandbox runs JSON_KEYS only with a depth of 1.")
            return _call("bq_json_keys", node.this)
        case exp.JSONFormat() if node.args.get("to_json"):
            return _call("to_json", node.this)
        case exp.JSONFormat():
            return _call("coalesce", node.copy(), exp.Literal.string("null"))
        case exp.ParseJSON():
            return exp.cast(node.this, "JSON")
        case exp.And() | exp.Or() if not node.find_ancestor(exp.Join, exp.Merge, exp.Connector):
            # GoogleSQL may evaluate both sides, so here it always does. DuckDB needs to see a join's condition.
            return _call("bq_in_full", type(node)(this=node.this, expression=node.expression))
        case exp.Collate() if not node.expression.name:
            return exp.paren(node.this)
        case exp.Date() if node.args.get("zone"):
            return _call("bq_date", node.this, node.args["zone"])
        case exp.SafeFunc():
            return _call("try", node.this)
        case exp.Div():
            return _call("bq_divide", node.this, node.expression)
        case exp.ArrayAgg() if isinstance(node.this, exp.Limit) and not isinstance(node.parent, exp.IgnoreNulls):
            return _array_agg(node, ignore_nulls=False)
        case exp.IgnoreNulls() if isinstance(node.this, exp.ArrayAgg) and not isinstance(node.parent, exp.Window):
            return _array_agg(node.this, ignore_nulls=True)
        case exp.ArrayConcatAgg():
            return _call("flatten", _call("array_agg", node.this))
        case exp.Format():
            return _call("printf", node.this, *node.expressions)
        case exp.Struct() if node.find_ancestor(exp.Values) and isinstance(node.root(), exp.Insert):
            # GoogleSQL assigns a record by position. DuckDB does so only if its fields have no names.
            return _call("row", *(_field_value(each) for each in node.expressions))
        case exp.CountIf():
            return exp.Count(this=exp.case().when(node.this, "1", copy=False))
        case exp.RegexpExtract():
            return exp.case().when(_call("regexp_matches", node.this, node.expression), node.copy(), copy=False)
        case exp.DateAdd() | exp.DateSub() | exp.DateTrunc():
            return exp.cast(node.copy(), "DATE")
        case exp.Bracket() if node.args.get("offset") is None:
            return _call("bq_item", node.this, node.expressions[0])
        case exp.Bracket():
            ordinal = exp.paren(node.expressions[0]) + (1 - node.args["offset"])
            return _call("bq_safe_ordinal" if node.args.get("safe") else "bq_ordinal", node.this, ordinal)
        case exp.Unnest() if node.args.get("offset") and node.args.get("alias"):
            return _with_offset(node)
    return None


def _field_value(field: exp.Expr) -> exp.Expr:
    return field.expression if isinstance(field, exp.PropertyEQ) else field


def _array_agg(aggregate: exp.ArrayAgg, ignore_nulls: bool) -> exp.Expr:
    """DuckDB's has neither IGNORE NULLS nor LIMIT."""
    limit = aggregate.this if isinstance(aggregate.this, exp.Limit) else None
    array = _call("array_agg", (limit or aggregate).this)
    if ignore_nulls:
        array = _call("bq_without_nulls", array)
    return _call("list_slice", array, exp.Literal.number(1), limit.expression) if limit else array


def _with_offset(unnest: exp.Unnest) -> exp.Expr:
    """DuckDB counts from 1."""
    array, join = unnest.expressions[0], unnest.parent
    if isinstance(join, exp.Join) and join.side and not join.args.get("on"):
        join.set("on", exp.true())
    element = exp.alias_(_call("unnest", array), unnest.args["alias"].columns[0])
    offset = exp.alias_(_call("generate_subscripts", array.copy(), exp.Literal.number(1)) - 1, unnest.args["offset"])
    return exp.select(element, offset).subquery()


def _call(name: str, *arguments: exp.Expr) -> exp.Anonymous:
    """The arguments are moved into it, not copied."""
    return exp.Anonymous(this=name, expressions=list(arguments))
