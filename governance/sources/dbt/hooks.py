"""Hooks that copy data, and so must be followed by lineage."""

import re

from governance.codes.lineage import LINEAGE_UNSEEN
from governance.findings import Finding
from governance.model import DeclaredTable, Location, TableRef
from governance.sources.artifacts import objects, text
from governance.sources.dbt.manifest import DbtNode, Manifest
from governance.sources.operations import note_writes
from governance.sql.ddl import table_changes
from governance.sql.lexer import blanked
from governance.sql.text import reads_tables, without_queries

_JINJA = re.compile(r"\{\{-?\s*+(?P<expression>[^{}]*?)\s*+-?\}\}|\{%[^{}]*%\}")
_CALLED = re.compile(r"\{[{%]-?\s*+(?:do\s++)?(?:\w++\.)?(\w++)\s*+\(")
_UNKNOWN = "__jinja__"


def copying_hooks(node: DbtNode, key: str, manifest: Manifest, at: Location, findings: list[Finding]) -> list[str]:
    """The SQL of a model's hooks, less grants and lines in a log. dbt does not compile these, so Jinja is left."""
    scripts = []
    for hook in objects(node.config, key):
        template = text(hook, "sql")
        findings += (_unseen_macro(name) for name in _CALLED.findall(template) if name in manifest.copying_macros)
        sql = _JINJA.sub(lambda found: _value(found["expression"] or "", node, manifest), template)
        written = [each.table for each in table_changes(sql, node.ref) if each.writes or _UNKNOWN in each.table.name]
        if not (node.ref in written or (written and reads_tables(sql))):
            continue
        if _UNKNOWN in blanked(sql, keep=("name",)):
            message = f"A {key} of {node.ref} copies data, but no tag can follow it: its SQL is built by Jinja."
            remedy = "Name its tables with `this`, `ref()` or `source()`, or hide the columns that it fills."
            findings.append(LINEAGE_UNSEEN(message, remedy, table=node.ref, at=at))
        else:
            scripts.append(without_queries(sql))
    return scripts


def follow_run_hooks(manifest: Manifest, tables: dict[TableRef, DeclaredTable], at: Location) -> None:
    for hook in manifest.run_hooks:
        script = without_queries(text(hook, "compiled_code"))
        home = TableRef(text(hook, "database"), text(hook, "schema"), text(hook, "name"))
        for ref in dict.fromkeys(each.table for each in table_changes(script, home) if each.writes):
            # A model that was not compiled must not seem to be filled by the hook alone.
            is_uncompiled = ref in tables and tables[ref].upstreams and not tables[ref].sql
            if all(ref) and not is_uncompiled:
                note_writes(tables, ref, at, (script,), own_projects=())


def _unseen_macro(name: str) -> Finding:
    """Said of the macro and not of the model, since one line of dbt_project.yml can give every model the hook."""
    message = f"A hook calls the macro {name}, which copies data, but no tag can follow it: dbt does not compile hooks."
    return LINEAGE_UNSEEN(message, "Write the hook as SQL, or hide the columns that it fills.")


def _value(expression: str, node: DbtNode, manifest: Manifest) -> str:
    parts = {"this.database": node.ref.project, "this.schema": node.ref.dataset}
    parts |= dict.fromkeys(("this.name", "this.identifier", "this.table"), node.ref.name)
    is_call = re.fullmatch(r"(ref|source)\s*\([^()]*\)", expression)
    named = manifest.resolve(expression, text(node.data, "package_name")) if is_call else None
    table = node if expression == "this" else named
    return f"`{table.ref}`" if table and not table.ephemeral else parts.get(expression, _UNKNOWN)
