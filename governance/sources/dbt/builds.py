"""Where two builds of a model differ: an incremental one's first and later builds, or those of two targets.

Most models use macros that cannot be rendered here, and differ only in a filter. A sketch shows that without
rendering: it is the template's SQL with a gap for each expression, and marks around what depends on the build.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from enum import Flag, auto
from functools import reduce
from operator import or_

from jinja2 import TemplateSyntaxError, nodes

from governance.sources.dbt.macros import BUILT_IN, Macros, package_of
from governance.sources.dbt.manifest import DbtNode
from governance.sources.dbt.rendering import SILENT, dotted, parse
from governance.sources.dbt.variables import changes, walk
from governance.sql.filters import CLOSE, OPEN, options_only_filter
from governance.sql.templates import GAP

MAX_EXPANSIONS = 200

_COMMENT = re.compile(r"\{#.*?(?:#\}|\Z)", re.S)
_TELLS_THE_BUILD = ("is_incremental", "should_full_refresh", "FULL_REFRESH")
_FINDS_A_TABLE = ("load_relation", "load_cached_relation", "get_relation")
LIST_COLUMNS = ("get_columns_in_relation", "get_columns_in_query", "star")
_ASK_THE_WAREHOUSE = (*LIST_COLUMNS, "run_query", "load_result", "execute")
_GIVE_A_LITERAL = ("surrogate_key_treat_nulls_as_empty_strings", "dbt_date:time_zone")
"""Variables of dbt_utils and dbt_date, which most projects reach, and which choose no column."""
NODE = "__node__"
"""In a sketch, it stands for a table that dbt knows of."""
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
_ASKS_FOR_THE_BUILD = re.compile(
    rf"""(?=[{_INITIALS}])\b(?:(?:{"|".join(_TELLS_THE_BUILD)})\b
      | (?:{"|".join(_FINDS_A_TABLE)})\b[^)]{{0,200}}\bthis\b)""",
    re.VERBOSE,
)
_COMBINES = re.compile(r"(?=[u|])(?:\bunion\b|\|>)", re.I)

Variables = dict[str, Trait]


class Builds:
    """The first and the later ones."""

    def __init__(self, macros: Macros) -> None:
        self.macros = macros
        self._traits: dict[str, Trait] = {}

    def sketch(self, node: DbtNode) -> str | None:
        """None if nothing in it depends on the build."""
        if not self._code_varies(node.code) and Trait.VARIES not in self._of_called(node):
            return None
        sketch = self._sketch(node, is_optional=False)
        return sketch if OPEN in sketch else None

    def differ_only_in_filters(self, node: DbtNode) -> bool:
        sketch = self.sketch(node)
        return sketch is None or options_only_filter(sketch)

    def whole_sketch(self, node: DbtNode) -> str:
        """With the text of its macros, and with marks around each branch of every condition."""
        return self._sketch(node, is_optional=True)

    def _sketch(self, node: DbtNode, *, is_optional: bool) -> str:
        try:
            return _Template(self, node.package, parse(node.code).body, {}, []).sketch(is_optional=is_optional)
        except (TemplateSyntaxError, RecursionError):
            return _ANY_TEXT

    def varies(self, part: nodes.Node) -> bool:
        """Whether this part of a template, by itself, tells one build from the other."""
        match part:
            case nodes.TemplateData(data=str(value)) | nodes.Const(value=str(value)):
                return self._code_varies(value)
            case nodes.Call() if dotted(part.node).endswith(_FINDS_A_TABLE):
                return any(each.name == "this" for each in part.find_all(nodes.Name))
        return self._code_varies(dotted(part))

    def _code_varies(self, code: str) -> bool:
        return bool(_ASKS_FOR_THE_BUILD.search(_COMMENT.sub("", code)))

    def _of_code(self, code: str) -> Trait:
        return _combining(code) | (Trait.VARIES if self._code_varies(code) else Trait.NONE)

    def may_combine_in_a_gap(self, node: DbtNode) -> bool:
        try:
            tree = parse(node.code)
        except (TemplateSyntaxError, RecursionError):
            return True
        strings = " ".join(str(each.value) for each in tree.find_all(nodes.Const))
        blocks = " ".join(
            each.data for block in tree.find_all(nodes.AssignBlock) for each in block.find_all(nodes.TemplateData)
        )
        return Trait.COMBINES in _combining(f"{strings} {blocks}") | self._of_called(node)

    def macros_of(self, node: DbtNode) -> list[str]:
        """All that it can reach, less dbt's own."""
        return [each for each in self.macros.reached_from(self._called(node)) if package_of(each) not in BUILT_IN]

    def of_macro(self, macro: str) -> Trait:
        """With all that it calls. dbt's own count by their names alone."""
        if macro not in self._traits:
            reached = (each for each in self.macros.reached_from([macro]) if package_of(each) not in BUILT_IN)
            self._traits[macro] = _together(self._of_code(self.macros.source(each)) for each in reached)
        return self._traits[macro]

    def _called(self, node: DbtNode) -> tuple[str, ...]:
        return self.macros.outline(node.code, node.package).macros

    def _of_called(self, node: DbtNode) -> Trait:
        return _together(map(self.of_macro, self._called(node)))


class TargetBuilds(Builds):
    """Those of two targets."""

    _hint = re.compile(r"\b(?:target|var|env_var)\b")
    """Code that lacks this is not worth parsing."""

    def varies(self, part: nodes.Node) -> bool:
        match part:
            case nodes.Getattr(attr="type"):  # All targets are on one warehouse.
                return False
            case nodes.Call(node=nodes.Name(name="var"), args=[nodes.Const(value=name), *_]):
                return name not in _GIVE_A_LITERAL
            case nodes.Call(node=nodes.Name(name="var" | "env_var")):
                return True
        return any(dotted(each) == "target" for each in part.iter_child_nodes())

    def _code_varies(self, code: str) -> bool:
        if not self._hint.search(code):
            return False
        try:
            return any(map(self.varies, walk(parse(code))))
        except (TemplateSyntaxError, RecursionError):
            return True


class VariableBuilds(TargetBuilds):
    """Those of one target, before and after some of its variables have changed."""

    def __init__(self, macros: Macros, names: Collection[str] | None, *, with_environment: bool) -> None:
        """`names` are those of the `vars`. None stands for all."""
        super().__init__(macros)
        self._names, self._with_environment = names, with_environment

    def varies(self, part: nodes.Node) -> bool:
        match part:
            case nodes.Call(node=nodes.Name(name="var"), args=[nodes.Const(value=name), *_]):
                return name not in _GIVE_A_LITERAL and (self._names is None or name in self._names)
            case nodes.Call(node=nodes.Name(name="var")):
                return self._names is None or bool(self._names)
            case nodes.Call(node=nodes.Name(name="env_var")):
                return self._with_environment
        return False


class LaterBuilds(VariableBuilds):
    """Those of one target at two times, between which any variable, and the warehouse itself, may have changed."""

    _hint = re.compile(rf"\b(?:var|env_var|{'|'.join(_ASK_THE_WAREHOUSE)})\s*+\(")

    def __init__(self, macros: Macros) -> None:
        super().__init__(macros, None, with_environment=True)

    def varies(self, part: nodes.Node) -> bool:
        asks = isinstance(part, nodes.Call) and dotted(part.node).rpartition(".")[2] in _ASK_THE_WAREHOUSE
        return asks or super().varies(part)


class _Template:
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
        gap = NODE if Trait.IS_NODE in traits else GAP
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
        template = _Template(self._builds, package_of(macros[0]), definition.body, variables, self._expanded)
        template._texts = _plain_arguments(call, definition)
        return template

    def _traits(self, node: nodes.Node) -> Trait:
        varies = any(map(self._builds.varies, walk(node)))
        return _together(map(self._own_traits, walk(node))) | (Trait.VARIES if varies else Trait.NONE)

    def _own_traits(self, node: nodes.Node) -> Trait:
        match node:
            case nodes.TemplateData(data=str(value)) | nodes.Const(value=str(value)):
                return _combining(value)
            case nodes.Name(name="this" | "ref" | "source"):
                return Trait.IS_NODE
            case nodes.Call(args=[nodes.Const(value=str(name)), *_]) if dotted(node.node) == "adapter.dispatch":
                return _together(map(self._builds.of_macro, self._builds.macros.dispatched(name, self._package)))
            case nodes.Name() | nodes.Getattr():
                name = dotted(node)
                called = map(self._builds.of_macro, self._builds.macros.named(name, self._package))
                return self._variables.get(name, Trait.NONE) | _together(called)
        return Trait.NONE

    def _note_variables(self, node: nodes.Node, around: Trait) -> None:
        """A variable has the traits of all that is put in it, and varies if it is set in only one build."""
        if isinstance(node, nodes.If | nodes.For | nodes.CondExpr):
            around |= _together(map(self._traits, _conditions(node))) & Trait.VARIES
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


def _combining(code: str) -> Trait:
    return Trait.COMBINES if _COMBINES.search(_COMMENT.sub("", code)) else Trait.NONE


def _together(traits: Iterable[Trait]) -> Trait:
    return reduce(or_, traits, Trait.NONE)
