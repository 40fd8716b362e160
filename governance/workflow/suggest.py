"""The config that makes each tag the pipeline's own, so that a rebuild puts it back without waiting for a sync."""

from governance.findings import count
from governance.model import DeclaredTable, DeclaredTables, ResolvedColumn, ResolvedTable, ResolvedTables
from governance.tag_names import parse_tag, same_tag

_NAMED = 10


def suggest_tags(tables: ResolvedTables, pipeline_tables: DeclaredTables) -> str:
    blocks, others = [], []
    for ref, table in sorted(tables.items()):
        own = pipeline_tables.get(ref) or DeclaredTable(ref)
        columns = _undeclared_tags(table, own)
        if not columns or not table.kind.holds_tags:
            continue
        if own.definition.tag_template:
            heading = f"{ref}: add to {own.declared_at.file}" if own.declared_at else ref
            blocks.append(own.definition.tag_template(_one_line(heading), columns))
        else:
            others.append(ref)
    if others:
        lines = [
            f"# No pipeline config can set the tags of {count(len(others), 'table')}. `governance serve` repairs them:"
        ]
        lines += (f"#   {_one_line(ref)}" for ref in others[:_NAMED])
        if len(others) > _NAMED:
            lines.append(f"#   and {len(others) - _NAMED:,} more")
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks or ["# Nothing to suggest: the pipeline declares every tag itself."]) + "\n"


def _undeclared_tags(table: ResolvedTable, own: DeclaredTable) -> list[ResolvedColumn]:
    records = {key.rpartition(".")[0] for key in table.columns}
    found = []
    for column in table.leaves:
        tag, declared = column.decision.tag, own.column(column.path)
        is_wiped = column.decision.is_hidden and own.is_built
        needs_tag = (is_wiped or column.decision.needs_protection) and column.key not in records
        is_declared = declared and same_tag(declared.policy_tag, tag)
        if needs_tag and parse_tag(tag or "") and not is_declared:
            found.append(column)
    return found


def _one_line(text: object) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in str(text)).split())
