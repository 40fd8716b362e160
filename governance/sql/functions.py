"""Calls of user-defined functions. A body in SQL is traced at each call, with that call's arguments."""

from functools import lru_cache

from sqlglot import exp

from governance.model import TableRef
from governance.sql import expressions, queries
from governance.sql.parsing import parse
from governance.sql.scopes import Context, Scope
from governance.sql.text import table_ref
from governance.sql.values import CLEAN, Untraceable, Value, as_computed, computed, shaped_like

_BUILT_IN_PREFIXES = frozenset({"AEAD", "AI", "HLL_COUNT", "KEYS", "KLL_QUANTILES", "ML", "NET", "OBJ"})


def define(node: exp.Create, context: Context) -> None:
    names = [part.name for part in node.this.this.parts]
    if len(names) == 1 or names[0] == "_SESSION":
        context.temporary_functions[names[-1].lower()] = node
    else:
        context.functions[table_ref(".".join(names), context.home)] = node


def result(name: str, call: exp.Expr, scope: Scope) -> Value:
    """What a scalar or aggregate function gives."""
    context = scope.context
    prefix, _, last = name.rpartition(".")
    if prefix.upper() == "HLL_COUNT":
        return expressions.hashed(call, scope) if last.upper() in ("INIT", "MERGE_PARTIAL") else CLEAN
    definition = None
    if prefix in ("", "_SESSION"):
        definition = context.temporary_functions.get(last.lower())
    elif prefix.upper() not in _BUILT_IN_PREFIXES:
        ref = table_ref(name, context.home)
        definition = _persistent(ref, context)
        if definition is None:
            context.unseen_functions[ref] = None
    if definition is None or not _is_sql(definition):
        return computed((expressions.evaluate(each, scope) for each in call.iter_expressions()), open=True)
    value = expressions.evaluate(definition.expression, _body_scope(definition, call, scope))
    returns = definition.find(exp.ReturnsProperty)
    return shaped_like(value, expressions.shape_of(returns and returns.this)).changed(as_computed)


def rows(ref: TableRef, call: exp.Anonymous, scope: Scope) -> Value | None:
    """The row that a table function gives. None if its definition is not at hand."""
    known = scope.context.table_function(ref)
    if known:
        return known
    definition = _persistent(ref, scope.context)
    return queries.rows(definition.expression, _body_scope(definition, call, scope)) if definition else None


def _persistent(ref: TableRef, context: Context) -> exp.Create | None:
    if ref in context.functions:
        return context.functions[ref]
    statement = context.routine(ref)
    return _parsed(statement) if statement else None


@lru_cache(maxsize=1_000)
def _parsed(statement: str) -> exp.Create:
    node = parse(statement)
    if not isinstance(node, exp.Create):
        raise Untraceable("it calls a function whose definition cannot be parsed")
    return node


def _is_sql(definition: exp.Create) -> bool:
    """JavaScript, Python and remote functions see only their arguments."""
    language = definition.find(exp.LanguageProperty)
    return definition.expression is not None and (language is None or language.name.upper() == "SQL")


def _body_scope(definition: exp.Create, call: exp.Expr, scope: Scope) -> Scope:
    parameters = {each.name.lower(): expressions.shape_of(each) for each in definition.this.expressions}
    body = Scope(scope.context)
    for positional, argument in zip(parameters, call.expressions, strict=True):
        name = argument.name.lower() if isinstance(argument, exp.Kwarg) else positional
        body.ranges[name] = shaped_like(expressions.evaluate(argument, scope), parameters[name])
    return body
