"""The SQL of a template that dbt has not compiled, as far as the manifest tells it.

Nothing is executed: this walks the template's syntax tree. A value that only a run can give becomes a gap, and a
condition on one is taken both ways.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from jinja2 import TemplateSyntaxError, nodes

from governance.sources.dbt.macros import CONTEXT, Macros, package_of
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.syntax import SILENT, dotted, parse
from governance.sources.json_fields import mapping
from governance.sql.templates import GAP, Effect, effects
from governance.sql.text import mentions_word

MAX_WAYS = 32
MAX_STEPS = 20_000
MAX_CHARACTERS = 1024 * 1024

_ADAPTER_READS = frozenset(("get_relation", "get_columns_in_relation", "check_schema_exists", "quote", "type"))
_FILTERS: dict[str, Callable[[str], str]] = {"lower": str.lower, "upper": str.upper, "trim": str.strip, "string": str}
_STAR_ARGUMENTS = ("from", "relation_alias", "except", "prefix", "suffix")
_TEST_BLOCK = re.compile(r"(\{%-?\s*+(?:end)?)test\b")
_BARE_CALL = re.compile(r"\s*+(?:env_var|ref|var|source|doc)\s*+\(.+\)\s*+")
"""dbt takes such an argument of a test for an expression."""

Scope = dict[str, Any]


class _Dispatched(NamedTuple):
    """A macro that is kept in a variable, as dbt's own tests keep theirs."""

    macro: str


class _Unsupported(Exception):
    pass


class _Returned(Exception):
    pass


def render(
    template: str, node: DbtNode, manifest: Manifest, macros: Macros, *, with_stars: bool = False
) -> list[str] | None:
    """Each script that it can give or run. None if it does what this cannot follow.

    `with_stars` takes dbt_utils.star for a star, which may give more columns than it does.
    """
    if "{" not in template:
        return [template]
    runs = _runs(template, node, manifest, macros, with_stars)
    return _distinct(sql for queries, output in runs for sql in (*queries, output)) if runs else None


def render_output(template: str, node: DbtNode, manifest: Manifest, macros: Macros) -> list[str]:
    """The same without the queries that it runs on the way. Empty if it cannot be followed."""
    return _distinct(output for _, output in _runs(template, node, manifest, macros))


def _runs(
    template: str, node: DbtNode, manifest: Manifest, macros: Macros, with_stars: bool = False
) -> list[tuple[list[str], str]]:
    runs = []
    ways: list[tuple[bool, ...]] = [()]
    try:
        for _ in range(MAX_WAYS):
            run = _Run(node, manifest, macros, ways.pop(), with_stars)
            output = run.block(parse(template).body, {})
            runs.append((run.queries, output))
            ways += run.other_ways
            if not ways:
                return runs
    except (_Unsupported, _Returned, TemplateSyntaxError, RecursionError):
        pass
    return []


def _distinct(scripts: Iterable[str]) -> list[str]:
    return [script for script in dict.fromkeys(map(str.strip, scripts)) if script]


class _Run:
    """One way through the conditions: as given, and from there on as if each were true."""

    def __init__(
        self, node: DbtNode, manifest: Manifest, macros: Macros, way: tuple[bool, ...], with_stars: bool
    ) -> None:
        self._with_stars = with_stars
        self._node, self._manifest, self._macros, self._way = node, manifest, macros, way
        self._package = node.package
        self._taken: tuple[bool, ...] = ()
        self._answers: dict[str | None, bool] = {}
        self._steps = 0
        self.other_ways: list[tuple[bool, ...]] = []
        self.queries: list[str] = []
        model = {"name": node.name, "alias": node.ref.name}
        place = {"database": node.ref.project, "schema": node.ref.dataset}
        self._globals = {"this": node, "model": model | place, "target": manifest.target, "execute": True, **place}

    def block(self, body: Iterable[nodes.Node], scope: Scope) -> str:
        return _joined(self._statement(each, scope) for each in body)

    def _statement(self, node: nodes.Node, scope: Scope) -> str:
        self._step()
        match node:
            case nodes.Output():
                return _joined(self._unused_or_text(each, scope) for each in node.nodes)
            case nodes.If():
                taken = (branch.body for branch in (node, *node.elif_) if self._holds(branch.test, scope))
                return self.block(next(taken, node.else_), scope)
            case nodes.For(target=nodes.Name(name=name), test=None, else_=[]):
                return self._loop(name, self._value(node.iter, scope), node.body, scope)
            case nodes.Assign(target=nodes.Name(name=name)):
                scope[name] = self._value(node.node, scope)
            case nodes.AssignBlock(target=nodes.Name(name=name), filter=None):
                scope[name] = self.block(node.body, dict(scope))
            case nodes.ExprStmt():
                self._unused_or_text(node.node, scope)
            case nodes.CallBlock(call=nodes.Call(node=nodes.Name(name="statement"))):
                self.queries.append(self.block(node.body, dict(scope)))
            case _:
                raise _Unsupported
        return ""

    def _unused_or_text(self, node: nodes.Node, scope: Scope) -> str:
        match node:
            case nodes.Call(node=nodes.Name(name="run_query"), args=[query]):
                self.queries.append(_text(self._value(query, scope)))
                return ""
        return _text(self._value(node, scope))

    def _loop(self, name: str, items: Any, body: list[nodes.Node], scope: Scope) -> str:
        if not isinstance(items, list):
            # Two rounds show what goes between them, such as a comma.
            tells_rounds_apart = any(each.name == "loop" for part in body for each in part.find_all(nodes.Name))
            items = [_gap([items])] * (2 if tells_rounds_apart else 1)
        loops = ({"first": index == 0, "last": index == len(items) - 1} for index in range(len(items)))
        rounds = zip(items, loops, strict=True)
        return _joined(self.block(body, scope | {name: item, "loop": loop}) for item, loop in rounds)

    def _holds(self, test: nodes.Node, scope: Scope) -> bool:
        if isinstance(test, nodes.Not):
            return not self._holds(test.node, scope)
        if isinstance(test, nodes.And):
            return self._holds(test.left, scope) and self._holds(test.right, scope)
        if isinstance(test, nodes.Or):
            return self._holds(test.left, scope) or self._holds(test.right, scope)
        value = self._value(test, scope)
        if GAP not in _text(value).lower():
            return bool(value)
        # One variable has one value throughout a run, however many macros ask for it.
        return self._choose(repr(test) if _is_variable(test) else None)

    def _choose(self, constant: str | None) -> bool:
        if constant in self._answers:
            return self._answers[constant]
        position = len(self._taken)
        if position >= len(self._way):
            self.other_ways.append((*self._taken, False))
        self._taken += self._way[position : position + 1] or (True,)
        if constant:
            self._answers[constant] = self._taken[-1]
        return self._taken[-1]

    def _value(self, node: nodes.Node, scope: Scope) -> Any:
        self._step()
        match node:
            case nodes.TemplateData():
                return node.data
            case nodes.Const():
                return node.value
            case nodes.Name():
                return scope.get(node.name, self._globals.get(node.name, GAP))
            case nodes.List() | nodes.Tuple():
                return [self._value(item, scope) for item in node.items]
            case nodes.Getattr():
                return _attribute(self._value(node.node, scope), node.attr)
            case nodes.Getitem(arg=nodes.Const(value=str(key))):
                return _attribute(self._value(node.node, scope), key)
            case nodes.Dict():
                entries = {_text(self._value(each.key, scope)): self._value(each.value, scope) for each in node.items}
                unknown = _gap([*entries, *entries.values()])
                return unknown if any(GAP in key.lower() for key in entries) else entries
            case nodes.Concat():
                return _joined(_text(self._value(part, scope)) for part in node.nodes)
            case nodes.CondExpr():
                chosen = node.expr1 if self._holds(node.test, scope) else node.expr2
                return self._value(chosen, scope) if chosen else ""
            case nodes.Call():
                return self._call(node, scope)
        parts = [self._value(child, scope) for child in node.iter_child_nodes()]
        match node, parts:
            case nodes.Not(), [bool(value)]:
                return not value
            case nodes.Add(), [str(), str()]:
                return _joined(parts)
            case nodes.Filter(name=name), [value] if name in _FILTERS:
                return _FILTERS[name](_text(value))
            case nodes.Filter(name="join"), [list(items), str(separator)]:
                return _joined(separator * bool(index) + _text(item) for index, item in enumerate(items))
        return _gap(parts)

    def _call(self, call: nodes.Call, scope: Scope) -> Any:
        is_generic_test = call.dyn_kwargs and dotted(call.dyn_kwargs) == "_dbt_generic_test_kwargs"
        if call.dyn_args or (call.dyn_kwargs and not is_generic_test):
            raise _Unsupported
        values = [self._value(each, scope) for each in call.args]
        keywords = {each.key: self._value(each.value, scope) for each in call.kwargs}
        if is_generic_test:
            keywords |= self._test_argument(mapping(mapping(self._node.data, "test_metadata"), "kwargs"))
        name = dotted(call.node)
        if name in SILENT:
            return ""
        if name == "return":
            raise _Returned(*values)
        if name in ("ref", "source"):
            version = keywords.get("v", keywords.get("version"))
            table = self._manifest.find(name, list(map(_text, values)), version, self._node.package)
            if table and table.ephemeral:
                cte_name, _, _ = self._node.ctes.get(table.id, GAP).strip().partition(" ")
                return cte_name
            return table or GAP
        if name == "api.Column.translate_type" and len(values) == 1:
            return _text(values[0]).upper()
        if name == "api.Column.numeric_type":
            return "NUMERIC"
        if name == "get_where_subquery" and values:  # It only chooses the rows that a test reads.
            return values[0]
        if name == "dbt_utils.star" and self._with_stars:
            return _star(dict(zip(_STAR_ARGUMENTS, values, strict=False)) | keywords, self._node)
        if name in ("is_incremental", "dbt.is_incremental"):
            return self._choose("is_incremental")
        # What a query returns could be written out again, where no trace of the SQL would show it.
        if name == "run_query":
            self.queries += map(_text, (*values, *keywords.values()))
            return _gap([*values, *keywords.values()])
        if name == "adapter.dispatch" and values:
            for macro in self._macros.dispatched(_text(values[0]), self._package):
                return _Dispatched(macro)
        if isinstance(scope.get(name), _Dispatched):
            return self._expand(scope[name].macro, values, keywords)
        # A method of what a call gives, such as .replace, is not the macro of that name.
        macros = [] if name.startswith(".") else self._macros.called(call, self._package)
        if macros:
            return self._expand(macros[0], values, keywords)
        return self._method(call.node, name, [*values, *keywords.values()], scope)

    def _test_argument(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._test_argument(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._test_argument, value))
        if not isinstance(value, str):
            return value
        template = f"{{{{ {value} }}}}" if _BARE_CALL.fullmatch(value) else value
        return self.block(parse(template).body, {})

    def _method(self, callee: nodes.Node, name: str, values: list[Any], scope: Scope) -> Any:
        if isinstance(callee, nodes.Getattr) and callee.attr == "replace":
            return _replaced([self._value(callee.node, scope), *values])
        root, _, method = name.partition(".")
        if not (root in CONTEXT or (method and root in scope)) or (root == "adapter" and method not in _ADAPTER_READS):
            raise _Unsupported
        if not isinstance(callee, nodes.Getattr):
            return _gap(values)
        owner = self._value(callee.node, scope)
        if isinstance(owner, list) and callee.attr == "append" and len(values) == 1:
            owner.append(values[0])
            return ""
        if isinstance(owner, list):  # It may change the list.
            raise _Unsupported
        if isinstance(owner, dict) and callee.attr == "get" and values and _text(values[0]) in owner:
            return owner[_text(values[0])]
        if isinstance(owner, dict) and callee.attr not in ("get", "items", "keys", "values"):
            raise _Unsupported
        return owner if isinstance(owner, DbtNode) and callee.attr == "render" else _gap([owner, *values])

    def _expand(self, macro: str, values: list[Any], keywords: Scope) -> Any:
        definition = parse(_TEST_BLOCK.sub(r"\1macro", self._macros.source(macro))).find(nodes.Macro)
        if definition is None:
            raise _Unsupported
        names = [argument.name for argument in definition.args]
        defaults = zip(reversed(names), reversed(definition.defaults), strict=False)
        scope = {name: self._value(default, {}) for name, default in defaults}
        scope |= dict(zip(names, values, strict=False)) | keywords
        caller, self._package = self._package, package_of(macro)
        try:
            return self.block(definition.body, scope)
        except _Returned as returned:
            return next(iter(returned.args), "")
        finally:
            self._package = caller

    def _step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise _Unsupported


def _is_variable(test: nodes.Node) -> bool:
    is_call = isinstance(test, nodes.Call) and dotted(test.node) == "var"
    return is_call and all(each.name == "var" for each in test.find_all(nodes.Name))


def _star(arguments: Scope, node: DbtNode) -> str:
    alias, left_out = arguments.get("relation_alias"), arguments.get("except", [])
    renames = any(map(arguments.get, ("prefix", "suffix", "rename")))
    if renames or not isinstance(left_out, list) or (not alias and mentions_word(node.code, "join")):
        raise _Unsupported
    star = f"{_text(alias)}.*" if alias else "*"
    return f"{star} EXCEPT ({', '.join(map(_text, left_out))})" if left_out else star


def _replaced(values: list[Any]) -> str:
    match values:
        case [str(whole), str(old), str(new)] if old and GAP not in f"{whole}{old}".lower():
            return _joined(new * bool(index) + part for index, part in enumerate(whole.split(old)))
    return _gap(values)


def _attribute(owner: Any, name: str) -> Any:
    if isinstance(owner, DbtNode):
        project, dataset, table = owner.ref
        owner = {"database": project, "project": project, "schema": dataset, "dataset": dataset}
        owner |= {"name": table, "identifier": table, "table": table}
    return owner.get(name, GAP) if isinstance(owner, dict) else _gap([owner])


def _text(value: Any) -> str:
    if isinstance(value, DbtNode):
        return value.relation or f"`{value.ref}`"
    if isinstance(value, list):
        return _gap(value) if value else ""
    return GAP if isinstance(value, dict | _Dispatched) else str(value)


def _gap(parts: Iterable[Any]) -> str:
    """What is made of these in a way that is not followed. It must not swallow SQL that reads a table."""
    if any(Effect.READS in effects(part) for part in parts if isinstance(part, str)):
        raise _Unsupported
    return GAP


def _joined(parts: Iterable[str]) -> str:
    kept, length = [], 0
    for part in parts:
        kept.append(part)
        length += len(part)
        if length > MAX_CHARACTERS:
            raise _Unsupported
    return "".join(kept)
