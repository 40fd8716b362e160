"""A model's exemptions hold wherever another target builds it, and not in a table that only has its name."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from governance.model import DeclaredColumn, DeclaredTable, DeclaredTables, TableRef, by_key
from governance.resolve.rules import names_in_production
from governance.sql.wrapping import only_wraps


class OtherBuilds:
    def __init__(self, tables: DeclaredTables) -> None:
        self._tables = tables
        exempting = [table for table in tables.values() if _exemptions(table)]
        self._in_production = {each.definition.in_production: each for each in exempting}
        self._by_name: dict[str, list[DeclaredTable]] = {}
        for table in exempting:
            for name in names_in_production(table) if table.is_built else ():
                self._by_name.setdefault(name, []).append(table)

    def exemptions(self, ref: TableRef, sql: Sequence[str]) -> dict[str, DeclaredColumn]:
        """Of the model that has this table in production, or that this SQL builds there."""
        model = self._in_production.get(ref)
        is_built_here = ref in self._tables and self._tables[ref].is_built
        if model is None and sql and self._by_name and not is_built_here:
            model = next((each for each in self._named_like(ref) if _is_build_of(each, sql)), None)
        return _exemptions(model) if model else {}

    def _named_like(self, ref: TableRef) -> Iterator[DeclaredTable]:
        """A target may put a prefix on a model's name, and a build may put a suffix on it."""
        words = ref.name.lower().split("_")
        for start in range(len(words)):
            name = "_".join(words[start:])
            yield from self._by_name.get(name, ())
            for end in range(1, len(name)):
                for model in self._by_name.get(name[:end], ()):
                    if any(fnmatchcase(name[end:], suffix) for suffix in model.side_suffixes):
                        yield model


def _exemptions(model: DeclaredTable) -> dict[str, DeclaredColumn]:
    exempt = (column for column in model.columns.values() if column.is_exempt_by_name)
    return by_key(replace(column, description=None, optional=True, meta={}, tags=()) for column in exempt)


def _is_build_of(model: DeclaredTable, sql: Sequence[str]) -> bool:
    """dbt names the model in a comment, whatever a branch's SQL is."""
    label = f'"node_id": "{model.definition.id}"'
    return any(label in text or any(only_wraps(text, query) for query in model.sql) for text in sql)
