"""The syntax tree of a Jinja template."""

from collections.abc import Iterator
from functools import lru_cache

from jinja2 import Environment, nodes

JINJA = Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
SILENT = frozenset(("log", "print", "config", "exceptions.warn", "exceptions.raise_compiler_error"))
"""Calls that give no text."""


@lru_cache(maxsize=1024)
def parse(template: str) -> nodes.Template:
    return JINJA.parse(template)


def dotted(node: nodes.Node) -> str:
    """Its name, such as adapter.dispatch. Empty if it is not a name."""
    if isinstance(node, nodes.Getattr):
        return f"{dotted(node.node)}.{node.attr}"
    return node.name if isinstance(node, nodes.Name) else ""


def walk(node: nodes.Node) -> Iterator[nodes.Node]:
    yield node
    yield from node.find_all(nodes.Node)
