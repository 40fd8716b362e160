"""Where two builds of a model differ: an incremental one's first and later builds, or those of two targets."""

from __future__ import annotations

import re
from collections.abc import Collection

from jinja2 import TemplateSyntaxError, nodes

from governance.sources.dbt.macros import Macros
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.sketches import ANY_TEXT, JINJA_COMMENT, Template, Trait, all_traits, combining
from governance.sources.dbt.syntax import dotted, parse, walk
from governance.sql.filters import OPEN, options_only_filter

_TELLS_THE_BUILD = ("is_incremental", "should_full_refresh", "FULL_REFRESH")
_FINDS_A_TABLE = ("load_relation", "load_cached_relation", "get_relation")
LIST_COLUMNS = ("get_columns_in_relation", "get_columns_in_query", "star")
_ASK_THE_WAREHOUSE = (*LIST_COLUMNS, "run_query", "load_result", "execute")
_GIVE_A_LITERAL = ("surrogate_key_treat_nulls_as_empty_strings", "dbt_date:time_zone")
"""Variables of dbt_utils and dbt_date, which most projects reach, and which choose no column."""

_INITIALS = "".join(name[0] for name in (*_TELLS_THE_BUILD, *_FINDS_A_TABLE))
# The lookahead only makes it quicker.
_ASKS_FOR_THE_BUILD = re.compile(
    rf"""(?=[{_INITIALS}])\b(?:(?:{"|".join(_TELLS_THE_BUILD)})\b
      | (?:{"|".join(_FINDS_A_TABLE)})\b[^)]{{0,200}}\bthis\b)""",
    re.VERBOSE,
)


class Builds:
    """An incremental model's first build and its later ones. A subclass compares two others."""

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
            return Template(self, node.package, parse(node.code).body, {}, []).sketch(is_optional=is_optional)
        except (TemplateSyntaxError, RecursionError):
            return ANY_TEXT

    def varies(self, part: nodes.Node) -> bool:
        """Whether this part of a template, by itself, tells one build from the other."""
        match part:
            case nodes.TemplateData(data=str(value)) | nodes.Const(value=str(value)):
                return self._code_varies(value)
            case nodes.Call() if dotted(part.node).endswith(_FINDS_A_TABLE):
                return any(each.name == "this" for each in part.find_all(nodes.Name))
        return self._code_varies(dotted(part))

    def _code_varies(self, code: str) -> bool:
        return bool(_ASKS_FOR_THE_BUILD.search(JINJA_COMMENT.sub("", code)))

    def _of_code(self, code: str) -> Trait:
        return combining(code) | (Trait.VARIES if self._code_varies(code) else Trait.NONE)

    def may_combine_in_a_gap(self, node: DbtNode) -> bool:
        try:
            tree = parse(node.code)
        except (TemplateSyntaxError, RecursionError):
            return True
        strings = " ".join(str(each.value) for each in tree.find_all(nodes.Const))
        blocks = " ".join(
            each.data for block in tree.find_all(nodes.AssignBlock) for each in block.find_all(nodes.TemplateData)
        )
        return Trait.COMBINES in combining(f"{strings} {blocks}") | self._of_called(node)

    def macros_of(self, node: DbtNode) -> list[str]:
        """All that it can reach, less dbt's own."""
        return self.macros.custom_reached_from(self._called(node))

    def of_macro(self, macro: str) -> Trait:
        """With all that it calls. dbt's own count by their names alone."""
        if macro not in self._traits:
            reached = self.macros.custom_reached_from([macro])
            self._traits[macro] = all_traits(self._of_code(self.macros.source(each)) for each in reached)
        return self._traits[macro]

    def _called(self, node: DbtNode) -> tuple[str, ...]:
        return self.macros.outline(node.code, node.package).macros

    def _of_called(self, node: DbtNode) -> Trait:
        return all_traits(map(self.of_macro, self._called(node)))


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
