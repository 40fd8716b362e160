"""Rules that match no table or no column."""

from collections.abc import Iterator

from governance.codes import config as codes
from governance.config import Config
from governance.findings import Finding, Severity
from governance.hints import Speller, did_you_mean
from governance.model import (
    AnyConfiguredTable,
    DeclaredTables,
    LiveTables,
    ResolvedTables,
    TableRef,
)
from governance.resolve.rules import Rule, Rules


def unmatched_rules(tables: ResolvedTables, live: LiveTables, config: Config) -> Iterator[Finding]:
    """A rule that does nothing is usually a typo. If it was meant to hide something, that is now readable."""
    rules = Rules(config)
    matched = rules.tables_by_rule(tables, tables)
    table_names = Speller(ref.name for ref in tables)
    for rule in rules.all:
        match = rule.written.match
        if rule.position not in matched:
            condition = " that its `where` fits" if rule.written.where else ""
            yield codes.RULE_UNMATCHED(
                f'The rule for "{match}" matches no table{condition}.',
                table_names.hint(match)
                or "Correct the pattern, or name a table that no source knows in full, as project.dataset.table.",
                at=config.where("tables", rule.position, "match"),
                severity=Severity.ERROR if rule.hidden_paths else None,
            )
        yield from _unmatched_columns(rule, matched.get(rule.position, []), tables, live)


def unmatched_columns(
    declared: DeclaredTables, selected: ResolvedTables, live: LiveTables, config: Config
) -> Iterator[Finding]:
    """For a selection, which can judge a rule only if it has all of that rule's tables."""
    rules = Rules(config)
    known: dict[TableRef, AnyConfiguredTable] = {**declared, **selected}
    for position, refs in rules.tables_by_rule(known, known).items():
        if all(ref in selected for ref in refs):
            yield from _unmatched_columns(rules.all[position], refs, selected, live)


def _unmatched_columns(rule: Rule, refs: list[TableRef], tables: ResolvedTables, live: LiveTables) -> Iterator[Finding]:
    existing = [ref for ref in refs if ref in live]
    for path, column in rule.written.columns.items():
        if column and existing and not any(_has_or_expects(tables, live, ref, path) for ref in existing):
            yield codes.RULE_UNMATCHED(
                f'No table that "{rule.written.match}" matches has a column {path}.',
                did_you_mean(path, {column.path for ref in existing for column in live[ref].columns.values()}),
                column=path,
                at=rule.column_lines[path],
                severity=Severity.ERROR if path in rule.hidden_paths else None,
            )


def _has_or_expects(tables: ResolvedTables, live: LiveTables, ref: TableRef, path: str) -> bool:
    """A column that is expected, but absent, has a finding of its own."""
    column = tables[ref].column(path)
    return bool(live[ref].column(path) or (column and not column.optional))
