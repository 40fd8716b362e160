"""No source says for certain which project runs its jobs, so a table that is named with none may be in another."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from governance.codes import lineage as codes
from governance.findings import Finding
from governance.model import DeclaredTable, Script, TableRef
from governance.resolve import remedies
from governance.resolve.declarations import Declarations
from governance.resolve.nodes import Nodes, TableNode
from governance.resolve.pipeline_sql import as_writer
from governance.resolve.reader import TableReader
from governance.resolve.scripts import Escape
from governance.resolve.shards import is_wildcard
from governance.sql.text import TableMention, mentions_word, names_without_project


class _Ambiguity(NamedTuple):
    """A name with no project that two projects have."""

    script: Script
    guessed: TableRef
    other: TableRef
    is_written: bool


def ambiguous_tables(declarations: Declarations, nodes: Nodes) -> Iterator[TableRef]:
    """The tables that it takes to judge each such name. A selection may have only some of them."""
    for each in _ambiguities(declarations, nodes) if _spans_projects(declarations) else ():
        yield from (each.guessed, each.other, *_filled_by(each.script, declarations))


def unfound_findings(
    declarations: Declarations, escapes: Sequence[Escape], nodes: Nodes, reader: TableReader
) -> Iterator[Finding]:
    if not _spans_projects(declarations):
        return
    reported: set[tuple[TableRef, TableRef]] = set()
    for each in _ambiguities(declarations, nodes):
        if (each.script.home, each.guessed) not in reported and _matters(each, declarations, escapes, nodes):
            reported.add((each.script.home, each.guessed))
            doubt = f"both {each.guessed.project} and {each.other.project} have such a table"
            yield _finding(each.script, each.guessed, doubt)
    leaving = {each.script: {source.column.table for source in each.exported | each.unplaced} for each in escapes}

    def is_misplaced(ref: TableRef, script: Script) -> bool:
        """A table that is only absent may be still to come, or dropped after use."""
        if any(map(declarations.is_listed, _namesakes(ref, script))):
            return True
        return not (script.has_known_project or ref.dataset_ref in built or ref.dataset in reader.datasets(ref.project))

    built = {node.ref.dataset_ref for node in nodes.values() if node.is_built}
    for script in declarations.sql.scripts:
        for mention in _without_project(script, declarations):
            node = nodes.get(mention.ref)
            if node is None or node.live:
                continue
            if mention.written:
                is_lost = _may_hold_hidden(node, nodes) and is_misplaced(node.ref, script)
            else:
                is_lost = node.ref in leaving.get(script, ()) and not (node.exists or node.copies)
            if is_lost:
                yield _finding(script, node.ref, f"{node.ref.project} has no such table")


def _spans_projects(declarations: Declarations) -> bool:
    return len({ref.project for ref in declarations.tables}.union(*map(_projects, declarations.sql.scripts))) > 1


def _ambiguities(declarations: Declarations, nodes: Nodes) -> Iterator[_Ambiguity]:
    """Those of which the run has met either table."""

    def exists(ref: TableRef) -> bool:
        if ref in nodes and not is_wildcard(ref):
            return nodes[ref].live is not None
        return any(map(declarations.is_listed, declarations.under(ref) if is_wildcard(ref) else [ref]))

    for script in (*declarations.sql.scripts, *_queries(declarations)):
        if script.has_known_project or len(_projects(script)) < 2:
            continue
        may_choose = any(mentions_word(sql, "dataset_project_id") for sql in script.sql)
        for mention in _without_project(script, declarations):
            ref = mention.ref
            is_guess = ref.project == script.default_project or not may_choose
            for other in _namesakes(ref, script) if is_guess else ():
                if (ref in nodes or other in nodes) and exists(other) and exists(ref):
                    yield _Ambiguity(script, ref, other, mention.written)
    yield from (
        each for each in _beside_hiding_inputs(declarations, nodes) if exists(each.guessed) and exists(each.other)
    )


def _beside_hiding_inputs(declarations: Declarations, nodes: Nodes) -> Iterator[_Ambiguity]:
    """No manifest shows dbt's execution_project, so a name may also mean a hidden input in any project."""
    inputs = [ref for ref, table in declarations.tables.items() if not table.is_built and table.hides_something]
    projects = sorted({ref.project for ref in nodes})
    namesakes = [(ref._replace(project=each), ref) for ref in inputs for each in projects if each != ref.project]
    for guessed, other in namesakes:
        for script in _reading(guessed, declarations, nodes) if guessed in nodes else ():
            is_doubted = other.project in _projects(script) and not script.has_known_project
            named = (each for each in _without_project(script, declarations) if not each.written)
            if not is_doubted and any(each.ref == guessed for each in named):
                yield _Ambiguity(script, guessed, other, is_written=False)


def _reading(ref: TableRef, declarations: Declarations, nodes: Nodes) -> Iterator[Script]:
    """The scripts, and the queries that read this table. A name in a view is in the view's own project."""
    yield from declarations.sql.scripts
    for node in nodes.values():
        table = declarations.tables.get(node.ref)
        if table and node.stores_values and ref in node.reads:
            yield _query(table)


def _queries(declarations: Declarations) -> Iterator[Script]:
    tables = declarations.tables.values()
    return (_query(table) for table in tables if table.definition.guessed_project and not table.skip_sql_lineage)


def _query(table: DeclaredTable) -> Script:
    project = table.definition.guessed_project
    return Script(
        f"The SQL of {table.ref}", table.ref, table.sql, default_project=project, declared_at=table.declared_at
    )


def _matters(name: _Ambiguity, declarations: Declarations, escapes: Sequence[Escape], nodes: Nodes) -> bool:
    """Whether the other table may get hidden values, or give them."""
    guessed, other = nodes.get(name.guessed), nodes.get(name.other)
    if guessed is None or other is None:
        return False
    if name.is_written:
        protected = other.hidden_keys if other.is_in_scope else set()
        return bool(guessed.hidden_keys - protected)
    return bool(other.hidden_keys - guessed.hidden_keys) and _takes_values(name, declarations, escapes, nodes)


def _takes_values(name: _Ambiguity, declarations: Declarations, escapes: Sequence[Escape], nodes: Nodes) -> bool:
    """Whether the script may store or export any column of the table."""
    own = [each for each in escapes if each.script.home == name.script.home]
    filled = [nodes[ref] for ref in _filled_by(name.script, declarations) if ref in nodes]
    if any(each.reason for each in own) or any(node.gaps for node in filled):
        return True
    sources = [source for each in own for source in each.exported | each.unplaced]
    sources += (source for node in filled for output in node.outputs.columns.values() for source in output.sources)
    return any(source.column.table == name.guessed for source in sources)


def _filled_by(script: Script, declarations: Declarations) -> list[TableRef]:
    written = [each.ref for each in declarations.sql.mentioned_through_routines(as_writer(script)) if each.written]
    return [script.home, *written] if script.home in declarations.tables else written


def _namesakes(ref: TableRef, script: Script) -> list[TableRef]:
    return [ref._replace(project=project) for project in sorted(_projects(script) - {ref.project})]


def _projects(script: Script) -> set[str]:
    """Those that it may mean."""
    return {script.home.project, script.default_project or script.home.project}


def _without_project(script: Script, declarations: Declarations) -> Iterator[TableMention]:
    """The tables that it names with no project."""
    names = {name for sql in script.sql for name in names_without_project(sql)} if script.writes is None else ()
    for mention in declarations.sql.mentioned_through_routines(as_writer(script)) if names else ():
        is_explained = script.may_not_run and mention.ref.project == script.home.project
        if mention.ref[1:] in names and not is_explained:
            yield mention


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
