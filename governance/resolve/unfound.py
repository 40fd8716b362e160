"""No source says for certain which project runs its jobs, so a table that is named with none may be in another."""

from collections.abc import Iterable, Iterator

from governance.codes import lineage as codes
from governance.findings import Finding
from governance.model import Script, TableRef
from governance.resolve import remedies
from governance.resolve.declarations import Declarations
from governance.resolve.nodes import Nodes, TableNode
from governance.resolve.pipeline_sql import as_writer
from governance.resolve.reader import TableReader
from governance.resolve.scripts import Escape
from governance.sql.text import names_without_project


def unfound_findings(
    declarations: Declarations, escapes: Iterable[Escape], nodes: Nodes, reader: TableReader
) -> Iterator[Finding]:
    if len({ref.project for ref in declarations.tables}.union(*map(_projects, declarations.sql.scripts))) < 2:
        return
    leaving = {each.script: {source.column.table for source in each.exported | each.unplaced} for each in escapes}

    def is_misplaced(ref: TableRef, script: Script) -> bool:
        """A table that is only absent may be still to come, or dropped after use."""
        if any(map(declarations.is_listed, _namesakes(ref, script))):
            return True
        return not (script.has_known_project or ref.dataset_ref in built or ref.dataset in reader.datasets(ref.project))

    built = {node.ref.dataset_ref for node in nodes.values() if node.is_built}
    for script in declarations.sql.scripts:
        for node, is_written in _without_project(script, declarations, nodes):
            if node.live:
                yield from _in_two_projects(script, node, is_written, declarations, nodes)
                continue
            if is_written:
                is_lost = _may_hold_hidden(node, nodes) and is_misplaced(node.ref, script)
            else:
                is_lost = node.ref in leaving.get(script, ()) and not (node.exists or node.copies)
            if is_lost:
                yield _finding(script, node.ref, f"{node.ref.project} has no such table")


def _in_two_projects(
    script: Script, node: TableNode, is_written: bool, declarations: Declarations, nodes: Nodes
) -> Iterator[Finding]:
    """Where it matters which is meant: the other may get hidden values, or give them."""
    is_guess = not script.has_known_project and node.ref.project == script.default_project
    for ref in _namesakes(node.ref, script) if is_guess else ():
        is_protected = ref in nodes and nodes[ref].passes_on_tags
        may_get = is_written and node.passes_on_tags and not is_protected
        may_give = not is_written and is_protected and not node.passes_on_tags
        if (may_get or may_give) and declarations.is_listed(ref):
            yield _finding(script, node.ref, f"both {node.ref.project} and {ref.project} have such a table")


def _namesakes(ref: TableRef, script: Script) -> list[TableRef]:
    return [ref._replace(project=project) for project in sorted(_projects(script) - {ref.project})]


def _projects(script: Script) -> set[str]:
    """Those that it may mean."""
    return {script.home.project, script.default_project or script.home.project}


def _without_project(script: Script, declarations: Declarations, nodes: Nodes) -> Iterator[tuple[TableNode, bool]]:
    """The tables that it names with no project, and whether it writes to each."""
    names = {name for sql in script.sql for name in names_without_project(sql)} if script.writes is None else ()
    for mention in declarations.sql.mentioned_through_routines(as_writer(script)) if names else ():
        node = nodes.get(mention.ref)
        is_explained = script.may_not_run and mention.ref.project == script.home.project
        if node and mention.ref[1:] in names and not is_explained:
            yield node, mention.written


def _may_hold_hidden(node: TableNode, nodes: Nodes) -> bool:
    return node.passes_on_tags or not all(nodes[ref].exists or nodes[ref].copies for ref in node.reads)


def _finding(script: Script, ref: TableRef, doubt: str) -> Finding:
    return codes.LINEAGE_UNSEEN(
        f"{script.name} may copy hidden values unseen: it names {ref.dataset}.{ref.name} with no project, and {doubt}.",
        "Name the table's project. If it has no hidden values, say so."
        + remedies.waive(codes.LINEAGE_UNSEEN, script.home),
        table=script.home,
        at=script.declared_at,
    )
