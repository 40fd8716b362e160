"""The variables of a Jinja template, and what may change them."""

from collections.abc import Iterator

from jinja2 import nodes

from governance.sources.dbt.macros import CONTEXT
from governance.sources.dbt.syntax import SILENT, dotted, walk


def changes(node: nodes.Node) -> Iterator[tuple[str, nodes.Node]]:
    """Each variable that this may change, and what with."""
    match node:
        case nodes.Assign() | nodes.AssignBlock():
            yield from ((name, node) for name in variables_in(node.target))
        case nodes.For():
            yield from ((name, node.iter) for name in variables_in(node.target))
        case nodes.Macro():
            yield node.name, node
        case nodes.Call(node=nodes.Getattr(attr="append" | "extend" | "insert" | "remove" | "pop" | "update" | "add")):
            yield from ((name, node) for name in variables_in(node.node))
        case nodes.ExprStmt(node=nodes.Call() as call) if dotted(call.node) not in SILENT:
            yield from ((name, node) for name in variables_in(call))


def variables_in(node: nodes.Node) -> list[str]:
    names = (each.name for each in walk(node) if isinstance(each, nodes.Name | nodes.NSRef))
    return [name for name in names if name not in CONTEXT]
