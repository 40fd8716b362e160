"""A rule that names production's dataset misses the same table where another target builds it."""

from collections.abc import Iterator
from functools import cache

from governance.codes import config as codes
from governance.findings import Finding, first_few
from governance.model import BIGQUERY, ColumnRef, Provenance, ResolvedTable, Status, TableRef
from governance.resolve import remedies
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.resolve.rules import Rule, Rules
from governance.sql.text import mentions


def missed_copies(project: Project, resolution: Resolution) -> Iterator[Finding]:
    """An error and not a tag, since a table of the same name may as well be unrelated."""
    rules = Rules(project.config)
    unused = {rule.position: rule for rule in rules.all if "." in rule.written.match and rule.hidden_paths}
    if not unused:
        return
    for ref in project.pipeline_tables:
        for rule in rules.matching(ref, project.tables):
            unused.pop(rule.position, None)
    built = [table for table in resolution.tables.values() if _may_be_a_copy(table)]

    @cache
    def inputs() -> set[TableRef]:
        tables = project.pipeline_tables.values()
        return {each.ref for table in tables for sql in table.sql for each in mentions(sql, table.ref)}

    for rule in unused.values():
        missed = [column for table in built for column in _left_readable(rule, table, resolution)]
        if missed and not any(ref.matches(rule.written.match) for ref in inputs()):
            yield _finding(rule, missed)


def _may_be_a_copy(table: ResolvedTable) -> bool:
    is_built = table.definition.provenance is Provenance.BUILT and table.platform == BIGQUERY
    return is_built and table.definition.in_production is None


def _left_readable(rule: Rule, table: ResolvedTable, resolution: Resolution) -> Iterator[ColumnRef]:
    where = rule.written.where
    if not table.ref.matches(rule.table_pattern) or (where and not where.fits(table)):
        return
    columns = resolution.live.get(table.ref) or table
    for path in rule.hidden_paths:
        if columns.column(path) and table.decision(path).status not in (Status.HIDDEN, Status.EXEMPT):
            yield ColumnRef(table.ref, path)


def _finding(rule: Rule, missed: list[ColumnRef]) -> Finding:
    table, path = missed[0]
    column = rule.written.columns[path]
    return codes.RULE_MISSES_COPY(
        f'The rule for "{rule.written.match}" fits nothing that the pipeline builds or reads, '
        f"and leaves {first_few(missed, 5)} readable.",
        "If that is another table altogether, give the column not_pii. If it is this target's copy, "
        "give --state production's dbt manifest, or match the table on every target."
        + remedies.hide(rule.table_pattern, path, column.policy_tag if column else None),
        table=table,
        column=path,
        at=rule.at,
    )
