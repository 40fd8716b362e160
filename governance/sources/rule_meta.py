"""A pipeline hides a column in its meta, so people write that in a rule too, where meta only describes."""

from collections.abc import Iterator
from functools import cache

from governance.codes.sources import HIDDEN_UNCLEAR
from governance.config import Config
from governance.config.rules import ColumnRule, TableRule
from governance.findings import Finding
from governance.model import DeclaredColumn, DeclaredTable, DeclaredTables
from governance.resolve.conventions import is_marked_hidden
from governance.resolve.rules import Rules
from governance.sources.protection import means_no, suggests_hiding


def hiding_in_meta(config: Config, tables: DeclaredTables) -> Iterator[Finding]:
    """`tables` have had the rules applied."""
    by_rule = cache(lambda: Rules(config).tables_by_rule(tables, tables))  # Few configs need it.
    for position, rule in enumerate(config.tables):
        for path, column in rule.columns.items():
            key = column and _idle_key(column, config)
            if key and not _is_hidden_in_all(path, [tables[ref] for ref in by_rule().get(position, [])]):
                yield HIDDEN_UNCLEAR(
                    f'The rule for "{rule.match}" has "{key}" in the meta of {path}, where it hides nothing.',
                    "Write `hidden: true` beside `meta`. "
                    "If the key is another tool's, give the column a `not_pii` reason.",
                    table=rule.declares,
                    column=path,
                    at=config.where("tables", position, "columns", path, "meta"),
                )
        yield from _on_the_table(position, rule, config)


def _idle_key(column: ColumnRule, config: Config) -> str | None:
    if column.hidden or column.policy_tag or column.not_pii:
        return None
    for key, value in column.meta.items():
        if _asks_to_hide(key, value) or is_marked_hidden(DeclaredColumn("", meta={key: value}), config.conventions):
            return key
    return None


def _is_hidden_in_all(path: str, tables: list[DeclaredTable]) -> bool:
    columns = [table.column(path) for table in tables]
    return bool(columns) and all(column and column.is_hidden for column in columns)


def _on_the_table(position: int, rule: TableRule, config: Config) -> Iterator[Finding]:
    keys = [key for key, value in rule.meta.items() if _asks_to_hide(key, value)]
    if keys and not rule.meta.get("not_pii"):
        yield HIDDEN_UNCLEAR(
            f'The rule for "{rule.match}" has "{keys[0]}" in its meta, but only columns can be hidden.',
            "Write `hidden: true` for each of its `columns`. "
            "If the key is another tool's, give the meta a `not_pii` reason.",
            table=rule.declares,
            at=config.where("tables", position, "meta"),
        )


def _asks_to_hide(key: str, value: object) -> bool:
    return suggests_hiding(key) and bool(value) and not means_no(value)
