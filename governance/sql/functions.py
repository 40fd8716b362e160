"""Calls of user-defined functions. A body in SQL is traced at each call, with that call's arguments."""

import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import lru_cache, reduce

from sqlglot import exp

from governance.model import TableRef
from governance.sql import expressions, json_values, queries
from governance.sql.lexer import FLAGS, Statement, check_size, table_ref
from governance.sql.parsing import parse
from governance.sql.scopes import Context, Scope
from governance.sql.text import BUILT_IN_NAMESPACES
from governance.sql.values import CLEAN, Untraceable, Value, as_computed, computed, merge, shaped_like

_ALSO_DATASETS = ("AI", "ML")
"""BigQuery's own namespaces that teams also name datasets."""
_MODEL_CALL = re.compile(r"GENERATE\w*|IF|SCORE|CLASSIFY|EMBED|SIMILARITY|AGG|COUNT_TOKENS", FLAGS)
_UNPARSABLE_TYPE = re.compile(r"(?P<returns>\bRETURNS\s++)?\b(?:TABLE\s*+<|ANY\s++TABLE\b)|\bNOT\s++AGGREGATE\b", FLAGS)


def define(statement: Statement, context: Context) -> None:
    node = _definition(statement, context.temporary_functions)
    names = [part.name for part in node.this.this.parts]
    if len(names) == 1 or names[0] == "_SESSION":
        earlier = context.temporary_functions.get(names[-1].lower())
        context.temporary_functions[names[-1].lower()] = node
    else:
        ref = table_ref(".".join(names), context.home)
        earlier = _persistent(ref, context) if node.args.get("exists") else context.functions.get(ref)
        context.functions[ref] = node
    # Either may be the one that holds, as when each branch of an IF has its own.
    count = len(node.this.expressions)
    node.meta["others"] = [each for each in _versions(earlier) if each != node and len(each.this.expressions) == count]


def result(name: str, call: exp.Expr, scope: Scope) -> Value:
    """What a scalar or aggregate function gives."""
    context = scope.context
    prefix, _, last = name.rpartition(".")
    if prefix.upper() == "HLL_COUNT":
        return expressions.hashed(call, scope) if last.upper() in ("INIT", "MERGE_PARTIAL") else CLEAN
    definition = None
    home = context.home
    if prefix in ("", "_SESSION"):
        definition = context.temporary_functions.get(last.lower())
    elif prefix.upper() not in BUILT_IN_NAMESPACES:
        home = table_ref(name, context.home)
        definition = _persistent(home, context)
        if definition is None:
            context.unseen_functions[home] = None
    elif prefix.upper() in _ALSO_DATASETS and isinstance(call, exp.Anonymous):
        home = table_ref(name, context.home)
        definition = _persistent(home, context)
    if definition is None:
        value = _from_arguments(call, scope)
        if _calls_model(prefix, call):
            context.sent.update(value.sources)
        return value
    return reduce(merge, (_result(each, home, call, scope) for each in _versions(definition)))


def _calls_model(namespace: str, call: exp.Expr) -> bool:
    """One that the parser has no class for goes by its name, since a dataset may be called ai too."""
    if namespace.upper() != "AI" or not isinstance(call, exp.Func):
        return False
    return not isinstance(call, exp.Anonymous) or bool(_MODEL_CALL.fullmatch(call.name.rpartition(".")[2]))


def sends(node: exp.Expr, context: Context) -> bool:
    """Whether it is a call of a model, or of a function that is known to be remote."""
    if isinstance(node, exp.Dot):
        return _calls_model(node.this.name, node.expression)
    prefix = node.name.rpartition(".")[0] if isinstance(node, exp.Anonymous) else ""
    if prefix.upper() in ("", "_SESSION", *BUILT_IN_NAMESPACES):
        return _calls_model(prefix, node)
    definition = _persistent(table_ref(node.name, context.home), context)
    return definition is not None and _is_remote(definition)


def rows(ref: TableRef, call: exp.Anonymous, scope: Scope) -> Value | None:
    """The row that a table function gives. None if its definition is not at hand."""
    known = scope.context.table_function(ref)
    if known:
        return known
    found = []
    for definition in _versions(_persistent(ref, scope.context)):
        with _body_scope(definition, ref, call, scope) as body:
            found.append(queries.rows(definition.expression, body))
    return reduce(merge, found) if found else None


def _from_arguments(call: exp.Expr, scope: Scope) -> Value:
    return computed((expressions.evaluate(each, scope) for each in call.iter_expressions()), open=True)


def _result(definition: exp.Create, home: TableRef, call: exp.Expr, scope: Scope) -> Value:
    returns = definition.find(exp.ReturnsProperty)
    if not _is_sql(definition):
        value = _from_arguments(call, scope)
        if _is_remote(definition):
            scope.context.sent.update(value.sources)
            scope.context.unseen_functions[home] = None  # Its service may run queries of its own.
        return json_values.typed(value, is_json=bool(returns and returns.this.is_type("json")))
    with _body_scope(definition, home, call, scope) as body:
        value = expressions.evaluate(definition.expression, body)
    return shaped_like(value, expressions.shape_of(returns and returns.this)).changed(as_computed)


def _versions(definition: exp.Create | None) -> list[exp.Create]:
    return [definition, *definition.meta.get("others", ())] if definition else []


def _persistent(ref: TableRef, context: Context) -> exp.Create | None:
    if ref in context.functions:
        return context.functions[ref]
    statement = context.routine(ref)
    return _parsed(statement) if statement else None


@lru_cache(maxsize=1_000)
def _parsed(statement: str) -> exp.Create:
    return _definition(Statement.of(statement), ())


def _definition(statement: Statement, own_functions: Container[str]) -> exp.Create:
    check_size(statement.sql)
    node = parse(_with_plain_signature(statement), statement.lines_before, own_functions)
    if not isinstance(node, exp.Create) or node.kind != "FUNCTION":
        raise Untraceable("it calls a function whose definition cannot be parsed")
    return node


def _with_plain_signature(statement: Statement) -> str:
    """Less what the parser does not know. A table's columns are matched by name, so its type says nothing."""
    before_body = statement.find("AS")
    signature = statement.outline[: before_body.start() if before_body else None]
    kept, start = [], 0
    for found in _UNPARSABLE_TYPE.finditer(signature):
        is_parameter = "TABLE" in found[0].upper() and not found["returns"]
        kept += [statement.sql[start : found.start()], " ANY TYPE " if is_parameter else " "]
        start, depth = found.end(), found[0].count("<")
        while depth and start < len(signature):
            depth += (signature[start] == "<") - (signature[start] == ">")
            start += 1
    return "".join(kept) + statement.sql[start:]


def _is_sql(definition: exp.Create) -> bool:
    """JavaScript and Python functions see only their arguments."""
    language = definition.find(exp.LanguageProperty)
    return definition.expression is not None and (language is None or language.name.upper() == "SQL")


def _is_remote(definition: exp.Create) -> bool:
    language = definition.find(exp.LanguageProperty)
    return language.name.upper() == "REMOTE" if language else definition.expression is None


@contextmanager
def _body_scope(definition: exp.Create, home: TableRef, call: exp.Expr, scope: Scope) -> Iterator[Scope]:
    """The names in a stored body are in the function's own project."""
    parameters = {each.name.lower(): expressions.shape_of(each) for each in definition.this.expressions}
    body = Scope(scope.context)
    for positional, argument in zip(parameters, call.expressions, strict=True):
        name = argument.name.lower() if isinstance(argument, exp.Kwarg) else positional
        body.ranges[name] = shaped_like(expressions.evaluate(argument, scope), parameters[name])
    caller, scope.context.home = scope.context.home, home
    try:
        yield body
    finally:
        scope.context.home = caller
