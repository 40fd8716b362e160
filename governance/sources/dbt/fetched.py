"""What a model's Jinja may fetch from BigQuery while dbt compiles it. Such a value shows only as a literal."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from jinja2 import TemplateSyntaxError, nodes

from governance.model import TableRef
from governance.reach import reachable
from governance.sources.dbt.macros import EXECUTING, Macros, package_of
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.syntax import dotted, parse, walk
from governance.sources.dbt.variables import changes, variables_in
from governance.sql.filters import has_gap_for_table, may_select_any_column
from governance.sql.templates import GAP, Effect
from governance.sql.text import mentions

_GIVE_ANY_NAME = ("var", "env_var", "adapter.get_columns_in_relation", "get_filtered_columns_in_relation", "star")
_CHOOSE_ROWS = ("where", "limit", "max_records", "default", "order_by")


class Fetched(NamedTuple):
    tables: list[TableRef] | None
    """None if only a run can name one."""
    columns: frozenset[str] | None
    """Every word of its queries, in lower case. None if they may name any column."""


def fetched_by(node: DbtNode, code: str, manifest: Manifest, macros: Macros) -> Fetched:
    upstreams = manifest.upstreams(node)
    try:
        parts = _parts_of_all_queries(code, node.package, macros)
    except (TemplateSyntaxError, RecursionError):
        return Fetched([node.ref, *(each.ref for each in upstreams)], None)
    sketches = [_sketch(part) for part in parts]
    sql = "\n".join(sketches)
    words = frozenset(re.findall(r"\w+", sql.lower()))
    columns = None if any(map(may_select_any_column, sketches)) else words
    if any(map(has_gap_for_table, sketches)):
        return Fetched(None, columns)

    tables = [each.ref for each in mentions(sql, manifest.job_home(node)) if each.likely]
    names = {each.name for part in parts for each in part.find_all(nodes.Name)}
    if "this" in names:
        tables.append(node.ref)
    if names & {"ref", "source"}:
        named = [each for each in upstreams if each.name.lower() in words]
        tables += (each.ref for each in named or upstreams)
    return Fetched(tables, columns)


def _parts_of_all_queries(code: str, package: str, macros: Macros) -> list[nodes.Node]:
    def own_macros(called: Iterable[str]) -> list[str]:
        """Another package's macro knows the project's columns only through its arguments."""
        return [each for each in macros.reached_from(called) if package_of(each) in (package, macros.project)]

    parts = _parts_of_queries(parse(code), package, macros)
    for macro in own_macros(macros.outline(code, package).macros):
        if macros.behaviour(macro).executes:
            parts += _parts_of_queries(parse(macros.source(macro)), package, macros)
    called = (each for part in parts for call in _calls(part) for each in macros.called(call, package))
    writing_sql = (macro for macro in own_macros(called) if not macros.behaviour(macro).executes)
    return [*parts, *(parse(macros.source(macro)) for macro in writing_sql)]


def _parts_of_queries(template: nodes.Template, package: str, macros: Macros) -> list[nodes.Node]:
    """The calls that run a query, and whatever sets the variables that they use."""
    values: dict[str, list[nodes.Node]] = {}
    for each in walk(template):
        for name, value in changes(each):
            values.setdefault(name, []).append(value)

    def used_by(part: nodes.Node) -> list[nodes.Node]:
        return [value for name in variables_in(part) for value in values.get(name, ())]

    queries: list[nodes.Node] = [call for call in _calls(template) if _runs_a_query(call, package, macros)]
    blocks = [block for block in template.find_all(nodes.CallBlock) if block.call in queries]
    return reachable([*queries, *blocks], used_by)


def _calls(part: nodes.Node) -> list[nodes.Call]:
    return [each for each in walk(part) if isinstance(each, nodes.Call)]


def _runs_a_query(call: nodes.Call, package: str, macros: Macros) -> bool:
    behaviours = map(macros.behaviour, macros.called(call, package))
    return dotted(call.node) in EXECUTING or any(each.executes and Effect.READS in each.effect for each in behaviours)


def _sketch(part: nodes.Node) -> str:
    """Its text, with a gap for each name that only a run can give."""
    match part:
        case nodes.TemplateData():
            return part.data
        case nodes.Const():
            return str(part.value)
        case nodes.Name():
            return GAP if part.name == "target" else " variable "
        case nodes.Call() if dotted(part.node).removeprefix("dbt_utils.") in _GIVE_ANY_NAME:
            return GAP
        case nodes.Keyword() if part.key in _CHOOSE_ROWS:
            return ""
    separator = "" if isinstance(part, nodes.Output | nodes.Concat | nodes.Add) else " "
    return separator.join(map(_sketch, part.iter_child_nodes()))
