"""A rule for production's name of a table misses the same table where another target builds it.

A run fails if a column has less protection than a rule gives it, in a table whose name in production may fit that rule.
The rule is let off if it fits other tables of the run, and nothing shows that production keeps this one beside them.
"""

from collections.abc import Iterator

from governance.codes import config as codes
from governance.findings import Finding, first_few
from governance.model import ColumnRef, ResolvedTable, Ruled, Status
from governance.resolve import remedies
from governance.resolve.production import Production, Target
from governance.resolve.project import Project
from governance.resolve.reader import TableReader
from governance.resolve.resolution import Resolution
from governance.resolve.rules import Rule, Rules
from governance.resolve.tag_order import TagOrder


def missed_copies(project: Project, resolution: Resolution, reader: TableReader) -> Iterator[Finding]:
    """An error and not a tag, since the table may as well be unrelated."""
    rules = Rules(project.config)
    hiding = [rule for rule in rules.all if rule.hidden_paths]
    if not hiding:
        return
    target = Target(project, rules, resolution)
    protection = _Protection(project, rules, resolution, reader)
    for rule in hiding:
        tables = target.named_like(rule)
        production = Production(rule, tables, target, reader)
        bare = ((table, path) for table in tables for path in protection.weaker_than(rule, table))
        missed = [ColumnRef(table.ref, path) for table, path in bare if production.may_fit(table, path)]
        if missed:
            yield _finding(rule, missed, production.project_out_of_sight)


class _Protection:
    def __init__(self, project: Project, rules: Rules, resolution: Resolution, reader: TableReader) -> None:
        self._project, self._rules, self._resolution = project, rules, resolution
        settings = project.config
        self._tag_order = TagOrder(settings.lineage.tag_order, settings.policy_tags.hidden, reader)

    def weaker_than(self, rule: Rule, table: ResolvedTable) -> Iterator[str]:
        """The columns that have less protection than the rule would give them."""
        columns = self._resolution.live.get(table.ref) or table
        for path in filter(columns.column, rule.hidden_paths):
            if not (self._is_as_strict(rule, table, path) or self._is_exempt_from(rule, table, path)):
                yield path

    def _is_as_strict(self, rule: Rule, table: ResolvedTable, path: str) -> bool:
        decision, setting = table.decision(path), rule.written.columns[path]
        held, wanted = decision.tag, setting and setting.policy_tag
        if not (decision.is_hidden and held and wanted):
            return decision.is_hidden
        return self._tag_order.covers(held, wanted) or not self._tag_order.can_compare(held, wanted)

    def _is_exempt_from(self, rule: Rule, table: ResolvedTable, path: str) -> bool:
        """In production, the rule would overrule an earlier glob."""
        declared = self._project.tables.get(table.ref)
        column = declared.column(path) if declared else None
        if not (column and column.exempt_by_glob):
            return table.decision(path).status is Status.EXEMPT
        later = (
            each for each in self._rules.matching(table.ref, self._project.tables) if each.position > rule.position
        )
        return any(Ruled("exemption", column.key) in each.gives for each in later)


def _finding(rule: Rule, missed: list[ColumnRef], out_of_sight: str | None) -> Finding:
    table, path = missed[0]
    column = rule.written.columns[path]
    name = rule.table_pattern
    pattern = next(filter(table.matches, (name, f"*{name}")), table.name)
    unseen = f" The account may not see every dataset of {out_of_sight}, so it cannot tell." if out_of_sight else ""
    return codes.RULE_MISSES_COPY(
        f'The rule for "{rule.written.match}" seems meant for tables that this target has under other names, '
        f"and does not protect {first_few(missed, 5)}.{unseen}",
        "If that is another table altogether, give the column not_pii. If it is this target's copy, "
        "give --state production's dbt manifest, or match the table on every target."
        + remedies.hide(pattern, path, column.policy_tag if column else None),
        table=table,
        column=path,
        at=rule.at,
    )
