"""Where an incremental model's first build and its later ones differ.

Most models use macros that cannot be rendered here, and differ only in a filter. A sketch shows that without
rendering: it is the template's SQL with a gap for each expression, and marks around what depends on the build.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import Flag, auto
from functools import reduce
from operator import or_

from jinja2 import TemplateSyntaxError, nodes

from governance.sources.dbt.macros import BUILT_IN, Macros, package_of
from governance.sources.dbt.manifest import DbtNode
from governance.sources.dbt.rendering import SILENT, dotted, parse
from governance.sources.dbt.variables import changes, walk
from governance.sql.filters import CLOSE, OPEN
from governance.sql.templates import GAP

MAX_EXPANSIONS = 200

_COMMENT = re.compile(r"\{#.*?(?:#\}|\Z)", re.S)
_TELLS_THE_BUILD = ("is_incremental", "should_full_refresh", "FULL_REFRESH")
_FINDS_A_TABLE = ("load_relation", "load_cached_relation", "get_relation")
_ANY_TEXT = f"{OPEN}{GAP} UNION {GAP}{CLOSE}"


class Trait(Flag):
    NONE = 0
    VARIES = auto()
    """It may differ from one build to the other."""
    COMBINES = auto()
    """It may end a filter, and add the rows of another query."""
    IS_NODE = auto()
    """It may be a table that dbt knows of."""


_INITIALS = "".join(name[0] for name in (*_TELLS_THE_BUILD, *_FINDS_A_TABLE))
# The lookaheads only make them quicker.
_SIGNS = {
    Trait.VARIES: re.compile(
        rf"""(?=[{_INITIALS}])\b(?:(?:{"|".join(_TELLS_THE_BUILD)})\b
          | (?:{"|".join(_FINDS_A_TABLE)})\b[^)]{{0,200}}\bthis\b)""",
        re.VERBOSE,
    ),
    Trait.COMBINES: re.compile(r"(?=[u|])(?:\bunion\b|\|>)", re.I),
}

Variables = dict[str, Trait]


class Builds:
    def __init__(self, macros: Macros) -> None:
        self.macros = macros
        self._traits: dict[str, Trait] = {}

    def sketch(self, node: DbtNode) -> str | None:
        """None if nothing in it depends on the build."""
        if Trait.VARIES not in _signs_in(node.code) and Trait.VARIES not in self._of_called(node):
            return None
        try:
            sketch = _Template(self, node.package, parse(node.code).body, {}, []).sketch(is_optional=False)
        except (TemplateSyntaxError, RecursionError):
            return _ANY_TEXT
        return sketch if OPEN in sketch else None

    def may_combine_in_a_gap(self, node: DbtNode) -> bool:
        try:
            tree = parse(node.code)
        except (TemplateSyntaxError, RecursionError):
            return True
        strings = " ".join(str(each.value) for each in tree.find_all(nodes.Const))
        blocks = " ".join(
            each.data for block in tree.find_all(nodes.AssignBlock) for each in block.find_all(nodes.TemplateData)
        )
        return Trait.COMBINES in _signs_in(f"{strings} {blocks}") | self._of_called(node)

    def macros_of(self, node: DbtNode) -> list[str]:
        """All that it can reach, less dbt's own."""
        return [each for each in self.macros.reached_from(self._called(node)) if package_of(each) not in BUILT_IN]

    def of_macro(self, macro: str) -> Trait:
        """With all that it calls. dbt's own count by their names alone."""
        if macro not in self._traits:
            reached = (each for each in self.macros.reached_from([macro]) if package_of(each) not in BUILT_IN)
            self._traits[macro] = _together(_signs_in(self.macros.source(each)) for each in reached)
        return self._traits[macro]

    def _called(self, node: DbtNode) -> tuple[str, ...]:
        return self.macros.outline(node.code, node.package).macros

    def _of_called(self, node: DbtNode) -> Trait:
        return _together(map(self.of_macro, self._called(node)))


class _Template:
    """A model's code, or the body of a macro at one call."""

    def __init__(
        self, builds: Builds, package: str, body: list[nodes.Node], variables: Variables, expanded: list[str]
    ) -> None:
        self._builds, self._package, self._body, self._expanded = builds, package, body, expanded
        self._variables = variables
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
                return _ANY_TEXT if is_optional else ""
        return self._expression(node, is_optional)

    def _choice(self, tests: list[nodes.Node], bodies: list[list[nodes.Node]], is_optional: bool) -> str:
        if is_optional or Trait.VARIES in _together(map(self._traits, tests)):
            return "".join(f"{OPEN}{self._block(body, True)}{CLOSE}" for body in bodies)
        return " ".join(self._block(body, False) for body in bodies)

    def _expression(self, node: nodes.Node, is_optional: bool) -> str:
        traits = self._traits(node)
        varies = Trait.VARIES in traits
        macro = self._expansion(node) if varies or is_optional else None
        if macro:
            return macro.sketch(is_optional=is_optional)
        gap = "node" if Trait.IS_NODE in traits else GAP
        if Trait.COMBINES in traits:
            gap = f"{gap} UNION {gap}"
        return f"{OPEN}{gap}{CLOSE}" if varies else gap

    def _expansion(self, call: nodes.Node) -> _Template | None:
        """The body of a macro that gives just its text."""
        if not isinstance(call, nodes.Call) or call.dyn_args or call.dyn_kwargs:
            return None
        macros = self._builds.macros.named(dotted(call.node), self._package)
        if not macros or package_of(macros[0]) in BUILT_IN or len(self._expanded) >= MAX_EXPANSIONS:
            return None
        definition = parse(self._builds.macros.source(macros[0])).find(nodes.Macro)
        if definition is None or any(
            each.name in ("return", "varargs", "kwargs") for each in definition.find_all(nodes.Name)
        ):
            return None
        self._expanded.append(macros[0])
        names = [argument.name for argument in definition.args]
        variables = dict(zip(reversed(names), map(self._traits, reversed(definition.defaults)), strict=False))
        variables |= dict(zip(names, map(self._traits, call.args), strict=False))
        variables |= {keyword.key: self._traits(keyword.value) for keyword in call.kwargs}
        return _Template(self._builds, package_of(macros[0]), definition.body, variables, self._expanded)

    def _traits(self, node: nodes.Node) -> Trait:
        return _together(map(self._own_traits, walk(node)))

    def _own_traits(self, node: nodes.Node) -> Trait:
        match node:
            case nodes.TemplateData(data=str(value)) | nodes.Const(value=str(value)):
                return _signs_in(value)
            case nodes.Name(name="this" | "ref" | "source"):
                return Trait.IS_NODE
            case nodes.Call(args=[nodes.Const(value=str(name)), *_]) if dotted(node.node) == "adapter.dispatch":
                return _together(map(self._builds.of_macro, self._builds.macros.dispatched(name, self._package)))
            case nodes.Call() if dotted(node.node).endswith(_FINDS_A_TABLE):
                is_own_table = any(each.name == "this" for each in node.find_all(nodes.Name))
                return Trait.VARIES if is_own_table else Trait.NONE
            case nodes.Name() | nodes.Getattr():
                name = dotted(node)
                called = map(self._builds.of_macro, self._builds.macros.named(name, self._package))
                return self._variables.get(name, Trait.NONE) | (_signs_in(name) & Trait.VARIES) | _together(called)
        return Trait.NONE

    def _note_variables(self, node: nodes.Node, around: Trait) -> None:
        """A variable has the traits of all that is put in it, and varies if it is set in only one build."""
        if isinstance(node, nodes.If | nodes.For | nodes.CondExpr):
            around |= _together(map(self._traits, _conditions(node))) & Trait.VARIES
        for name, value in changes(node):
            self._variables[name] = self._variables.get(name, Trait.NONE) | around | self._traits(value)
        for child in node.iter_child_nodes():
            self._note_variables(child, around)


def _conditions(node: nodes.If | nodes.For | nodes.CondExpr) -> list[nodes.Node]:
    if isinstance(node, nodes.For):
        return [node.iter, node.test] if node.test else [node.iter]
    if isinstance(node, nodes.If):
        return [node.test, *(each.test for each in node.elif_)]
    return [node.test]


def _signs_in(code: str) -> Trait:
    code = _COMMENT.sub("", code)
    return _together(trait for trait, sign in _SIGNS.items() if sign.search(code))


def _together(traits: Iterable[Trait]) -> Trait:
    return reduce(or_, traits, Trait.NONE)
