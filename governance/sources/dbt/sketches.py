"""A template's SQL without rendering: a gap for each expression, and marks around what depends on the build.

Most models use macros that cannot be rendered here. A sketch still shows that their builds differ only in a filter.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import Flag, auto
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from jinja2 import nodes

from governance.sources.dbt.macros import BUILT_IN, package_of
from governance.sources.dbt.syntax import SILENT, dotted, parse, walk
from governance.sources.dbt.variables import changes
from governance.sql.filters import CLOSE, OPEN
from governance.sql.templates import GAP

if TYPE_CHECKING:
    from governance.sources.dbt.builds import Builds

MAX_EXPANSIONS = 200
_NOT_JUST_TEXT = ("return", "varargs", "kwargs")
JINJA_COMMENT = re.compile(r"\{#.*?(?:#\}|\Z)", re.S)
_COMBINES = re.compile(r"(?=[u|])(?:\bunion\b|\|>)", re.I)  # The lookahead only makes it quicker.
NODE = "__node__"
"""In a sketch, it stands for a table that dbt knows of."""
ANY_TEXT = f"{OPEN}{GAP} UNION {GAP}{CLOSE}"
"""The sketch of what cannot be followed: it may give anything, and differ between builds."""


class Trait(Flag):
    NONE = 0
    VARIES = auto()
    """It may differ from one build to the other."""
    COMBINES = auto()
    """It may end a filter, and add the rows of another query."""
    IS_NODE = auto()
    """It may be a table that dbt knows of."""


Variables = dict[str, Trait]


class Template:
    """A model's code, or the body of a macro at one call."""

    def __init__(
        self, builds: Builds, package: str, body: list[nodes.Node], variables: Variables, expanded: list[str]
    ) -> None:
        self._builds, self._package, self._body, self._expanded = builds, package, body, expanded
        self._variables = variables
        self._texts: dict[str, str] = {}
        """The arguments that are given as plain text, and never changed."""
        # A loop can carry a value back to an earlier line, so go on until nothing is new.
        before = None
        while before != self._variables:
            before = dict(self._variables)
            for node in body:
                self._note_variables(node, Trait.NONE)

    def sketch(self, *, is_optional: bool) -> str:
        return self._block(self._body, is_optional)

    def _block(self, body: Iterable[nodes.Node], is_optional: bool) -> str:
        return "".join(self._part(each, is_optional) for each in body)

    def _part(self, node: nodes.Node, is_optional: bool) -> str:
        match node:
            case nodes.TemplateData():
                return node.data
            case nodes.Const():
                return str(node.value)
            case nodes.Name() if node.name in self._texts:
                return self._texts[node.name]
            case nodes.Output() | nodes.Concat():
                return self._block(node.nodes, is_optional)
            case nodes.If():
                bodies = [node.body, *(each.body for each in node.elif_), node.else_]
                return self._choice(_conditions(node), bodies, is_optional)
            case nodes.CondExpr():
                return self._choice([node.test], [[node.expr1], [node.expr2] if node.expr2 else []], is_optional)
            case nodes.For():
                return self._choice(_conditions(node), [node.body, node.else_], is_optional)
            case nodes.Assign() | nodes.AssignBlock() | nodes.ExprStmt() | nodes.Macro():
                return ""
            case nodes.CallBlock() if dotted(node.call.node) in ("statement", "set_sql_header"):
                return ""
            case nodes.Call() if dotted(node.node) in SILENT:
                return ""
            case nodes.Break() | nodes.Continue():  # All the rest of the loop depends on it.
                return ANY_TEXT if is_optional else ""
        return self._expression(node, is_optional)

    def _choice(self, tests: list[nodes.Node], bodies: list[list[nodes.Node]], is_optional: bool) -> str:
        if is_optional or Trait.VARIES in all_traits(map(self._traits, tests)):
            return "".join(f"{OPEN}{self._block(body, True)}{CLOSE}" for body in bodies)
        return " ".join(self._block(body, False) for body in bodies)

    def _expression(self, node: nodes.Node, is_optional: bool) -> str:
        traits = self._traits(node)
        varies = Trait.VARIES in traits
        macro = self._expansion(node) if varies or is_optional else None
        if macro:
            return macro.sketch(is_optional=is_optional)
        gap = NODE if Trait.IS_NODE in traits else GAP
        if Trait.COMBINES in traits:
            gap = f"{gap} UNION {gap}"
        return f"{OPEN}{gap}{CLOSE}" if varies else gap

    def _expansion(self, call: nodes.Node) -> Template | None:
        """The body of a macro that gives just its text."""
        if not isinstance(call, nodes.Call) or call.dyn_args or call.dyn_kwargs:
            return None
        macros = self._builds.macros.named(dotted(call.node), self._package)
        if not macros or package_of(macros[0]) in BUILT_IN or len(self._expanded) >= MAX_EXPANSIONS:
            return None
        definition = parse(self._builds.macros.source(macros[0])).find(nodes.Macro)
        if definition is None or any(each.name in _NOT_JUST_TEXT for each in definition.find_all(nodes.Name)):
            return None
        self._expanded.append(macros[0])
        names = [argument.name for argument in definition.args]
        variables = dict(zip(reversed(names), map(self._traits, reversed(definition.defaults)), strict=False))
        variables |= dict(zip(names, map(self._traits, call.args), strict=False))
        variables |= {keyword.key: self._traits(keyword.value) for keyword in call.kwargs}
        template = Template(self._builds, package_of(macros[0]), definition.body, variables, self._expanded)
        template._texts = _plain_arguments(call, definition)
        return template

    def _traits(self, node: nodes.Node) -> Trait:
        varies = any(map(self._builds.varies, walk(node)))
        return all_traits(map(self._own_traits, walk(node))) | (Trait.VARIES if varies else Trait.NONE)

    def _own_traits(self, node: nodes.Node) -> Trait:
        match node:
            case nodes.TemplateData(data=str(value)) | nodes.Const(value=str(value)):
                return combining(value)
            case nodes.Name(name="this" | "ref" | "source"):
                return Trait.IS_NODE
            case nodes.Call(args=[nodes.Const(value=str(name)), *_]) if dotted(node.node) == "adapter.dispatch":
                return all_traits(map(self._builds.of_macro, self._builds.macros.dispatched(name, self._package)))
            case nodes.Name() | nodes.Getattr():
                name = dotted(node)
                called = map(self._builds.of_macro, self._builds.macros.named(name, self._package))
                return self._variables.get(name, Trait.NONE) | all_traits(called)
        return Trait.NONE

    def _note_variables(self, node: nodes.Node, around: Trait) -> None:
        """A variable has the traits of all that is put in it, and varies if it is set in only one build."""
        if isinstance(node, nodes.If | nodes.For | nodes.CondExpr):
            around |= all_traits(map(self._traits, _conditions(node))) & Trait.VARIES
        for name, value in changes(node):
            self._variables[name] = self._variables.get(name, Trait.NONE) | around | self._traits(value)
        for child in node.iter_child_nodes():
            self._note_variables(child, around)


def _plain_arguments(call: nodes.Call, definition: nodes.Macro) -> dict[str, str]:
    given = {argument.name: value for argument, value in zip(definition.args, call.args, strict=False)}
    given |= {keyword.key: keyword.value for keyword in call.kwargs}
    changed = {name for each in walk(definition) for name, _ in changes(each)}
    plain = {name: str(value.value) for name, value in given.items() if isinstance(value, nodes.Const)}
    return {name: text for name, text in plain.items() if name not in changed}


def _conditions(node: nodes.If | nodes.For | nodes.CondExpr) -> list[nodes.Node]:
    if isinstance(node, nodes.For):
        return [node.iter, node.test] if node.test else [node.iter]
    if isinstance(node, nodes.If):
        return [node.test, *(each.test for each in node.elif_)]
    return [node.test]


def combining(code: str) -> Trait:
    return Trait.COMBINES if _COMBINES.search(JINJA_COMMENT.sub("", code)) else Trait.NONE


def all_traits(traits: Iterable[Trait]) -> Trait:
    return reduce(or_, traits, Trait.NONE)
