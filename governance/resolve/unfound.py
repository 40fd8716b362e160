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
        others = sorted(_projects(script) - {ref.project})
        if any(declarations.is_listed(ref._replace(project=project)) for project in others):
            return True
        return not (script.has_known_project or ref[:2] in built or ref.dataset in reader.datasets(ref.project))

    built = {node.ref[:2] for node in nodes.values() if node.is_built}
    for script in declarations.sql.scripts:
        for node, is_written in _absent(script, declarations, nodes):
            if is_written:
                is_lost = _may_hold_hidden(node, nodes) and is_misplaced(node.ref, script)
            else:
                is_lost = node.ref in leaving.get(script, ()) and not (node.exists or node.copies)
            if is_lost:
                yield _finding(script, node.ref)


def _projects(script: Script) -> set[str]:
    """Those that it may mean."""
    return {script.home.project, script.default_project or script.home.project}


def _absent(script: Script, declarations: Declarations, nodes: Nodes) -> Iterator[tuple[TableNode, bool]]:
    """The tables that it names with no project and that BigQuery lacks, and whether it writes to each."""
    names = {name for sql in script.sql for name in names_without_project(sql)} if script.writes is None else ()
    for mention in declarations.sql.mentioned_through_routines(as_writer(script)) if names else ():
        node = nodes.get(mention.ref)
        is_explained = script.may_not_run and mention.ref.project == script.home.project
        if node and not node.live and mention.ref[1:] in names and not is_explained:
            yield node, mention.written


def _may_hold_hidden(node: TableNode, nodes: Nodes) -> bool:
    return node.passes_on_tags or not all(nodes[ref].exists or nodes[ref].copies for ref in node.reads)


def _finding(script: Script, ref: TableRef) -> Finding:
    return codes.LINEAGE_UNSEEN(
        f"{script.name} may copy hidden values unseen: "
        f"it names {ref.dataset}.{ref.name} with no project, and {ref.project} has no such table.",
        "Name the table's project. If it has no hidden values, say so."
        + remedies.waive(codes.LINEAGE_UNSEEN, script.home),
        table=script.home,
        at=script.declared_at,
    )
