"""Date shards. Each is a table of its own that arrives bare, so each is declared as its family is."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import reduce

from governance.model import (
    BIGQUERY,
    DatasetRef,
    DeclaredColumn,
    DeclaredTable,
    DeclaredTables,
    Provenance,
    TableRef,
    ancestors,
    by_key,
)
from governance.resolve.merge import merge_columns
from governance.resolve.reader import TableReader

_DATED = re.compile(r"(.*\D)(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[01]\d|2[0-3])?")


def is_wildcard(ref: TableRef) -> bool:
    return ref.name.endswith("*")


def covers(wildcard: TableRef, ref: TableRef) -> bool:
    """Whether a query on the wildcard reads this table."""
    return ref[:2] == wildcard[:2] and ref.name.startswith(wildcard.name[:-1]) and not is_wildcard(ref)


def wildcards_over(ref: TableRef) -> list[TableRef]:
    """Each wildcard whose query would read this table, or this wildcard's tables."""
    name = ref.name.removesuffix("*")
    return [ref._replace(name=f"{name[:end]}*") for end in range(len(name) + 1)]


class Families:
    """A family is declared as `events_*`, or by any one of its shards."""

    def __init__(self, tables: DeclaredTables) -> None:
        self._tables = tables
        self._wildcards: dict[DatasetRef, list[DeclaredTable]] = {}
        dated: dict[TableRef, list[DeclaredTable]] = {}
        for ref in sorted(ref for ref, table in tables.items() if table.platform == BIGQUERY):
            stem = shard_stem(ref)
            if is_wildcard(ref):
                self._wildcards.setdefault(ref.dataset_ref, []).append(tables[ref])
            elif stem:
                dated.setdefault(stem, []).append(tables[ref])
        self._dated = {stem: reduce(joined, shards) for stem, shards in dated.items()}
        self._authors = {stem: each.ref for stem, shards in dated.items() for each in shards if each.sql}
        prefixes = [*dated, *(ref._replace(name=ref.name[:-1]) for ref in tables if is_wildcard(ref))]
        self._prefixes = {str(prefix).lower(): prefix for prefix in prefixes}

    def case_variant(self, ref: TableRef) -> TableRef:
        """The shard of a declared family that has this name in any letter case. Failing that, this one."""
        if not self._prefixes or self.has_family(ref):
            return ref
        for end in range(len(ref.name) + 1):
            prefix = self._prefixes.get(str(ref._replace(name=ref.name[:end])).lower())
            variant = prefix and prefix._replace(name=prefix.name + ref.name[end:])
            if variant and self.has_family(variant):
                return variant
        return ref

    def author(self, ref: TableRef) -> TableRef:
        """The table for which this one's SQL was written: itself, or the shard that it is built like."""
        own, stem = self._tables.get(ref), shard_stem(ref)
        return ref if (own and own.sql) or stem is None else self._authors.get(stem, ref)

    def is_author(self, ref: TableRef) -> bool:
        stem = shard_stem(ref)
        return stem is not None and self._authors.get(stem) == ref

    def family(self, ref: TableRef) -> DeclaredTable | None:
        stem = shard_stem(ref)
        found = [each for each in self._wildcards.get(ref.dataset_ref, ()) if covers(each.ref, ref)]
        if stem is None:
            # A query on the wildcard reads it too, but it may be another kind of table: it takes only the tags.
            return reduce(joined, map(_only_tags, found)) if found else None
        if stem in self._dated:
            found.append(self._dated[stem])
        return reduce(joined, found) if found else None

    def shards(self, reader: TableReader, dataset: DatasetRef | None = None) -> list[TableRef]:
        """The shards that exist, in one dataset or in all that have a family."""
        datasets = dict.fromkeys([*self._wildcards, *(stem.dataset_ref for stem in self._dated)])
        listed = reader.tables_in(each for each in datasets if dataset in (None, each))
        return sorted(ref for ref in listed if self.has_family(ref))

    def widest(self, ref: TableRef) -> TableRef:
        """The widest declared wildcard that reads it. Failing that, its own family."""
        wildcards = (each.ref for each in self._wildcards.get(ref.dataset_ref, ()) if covers(each.ref, ref))
        return min(wildcards, key=lambda each: len(each.name), default=family_of(ref))

    def has_family(self, ref: TableRef) -> bool:
        return shard_stem(ref) in self._dated or any(
            covers(each.ref, ref) for each in self._wildcards.get(ref.dataset_ref, ())
        )


def shard_stem(ref: TableRef) -> TableRef | None:
    """A date shard's name without its date. None for any other table."""
    found = _DATED.fullmatch(ref.name)
    return ref._replace(name=found[1]) if found else None


def family_of(ref: TableRef) -> TableRef:
    """events_* for the date shard events_20260131. Any other table is its own family."""
    stem = shard_stem(ref)
    return stem._replace(name=f"{stem.name}*") if stem else ref


def _only_tags(table: DeclaredTable) -> DeclaredTable:
    hidden = (each for each in table.columns.values() if each.is_hidden)
    columns = by_key(
        DeclaredColumn(each.path, hidden=True, policy_tag=each.policy_tag, declared_at=each.declared_at)
        for each in hidden
    )
    # A glob's exceptions to these records hold, since it fits the table as it does the wildcard.
    for key, each in table.columns.items():
        if each.exempt_by_glob and not each.is_hidden and any(record in columns for record in ancestors(key)):
            columns[key] = replace(each, description=None, meta={}, tags=())
    return DeclaredTable(table.ref, columns=columns, declared_at=table.declared_at)


def joined(family: DeclaredTable, own: DeclaredTable) -> DeclaredTable:
    """What either hides stays hidden, even in a field of a record that a glob has unhidden in the other."""
    return overlay(_deferring(family, to=own), _deferring(own, to=family))


def _deferring(table: DeclaredTable, to: DeclaredTable) -> DeclaredTable:
    overruled = {
        key: replace(column, hidden=None, not_pii=None)
        for key, column in table.columns.items()
        if column.unhidden_by_glob and not column.is_hidden and to.hides(key)
    }
    return replace(table, columns={**table.columns, **overruled}) if overruled else table


def overlay(family: DeclaredTable, own: DeclaredTable) -> DeclaredTable:
    # Schemas drift, so a shard may lack a column that the family has.
    columns = {key: replace(column, optional=True) for key, column in family.columns.items()}
    for key, column in own.columns.items():
        merged = merge_columns(columns[key], column) if key in columns else column
        columns[key] = replace(merged, optional=column.optional)
    return replace(
        own,
        description=own.description or family.description,
        columns=columns,
        primary_key=own.primary_key or family.primary_key,
        foreign_keys=own.foreign_keys or family.foreign_keys,
        labels={**family.labels, **own.labels},
        owners=own.owners or family.owners,
        catalogue=family.catalogue if own.catalogue is None else own.catalogue,
        meta={**family.meta, **own.meta},
        tags=own.tags or family.tags,
        upstreams=own.upstreams or family.upstreams,
        sql=own.sql or family.sql,
        definition=family.definition if own.definition.provenance is Provenance.FOUND else own.definition,
        ruled=own.ruled | family.ruled,
        skip_sql_lineage=own.skip_sql_lineage or family.skip_sql_lineage,
        declared_at=own.declared_at or family.declared_at,
    )
