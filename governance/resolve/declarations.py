"""What the config says of any table: by name, by rule, by family or by mirror."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from governance.model import BIGQUERY, DeclaredTable, TableRef
from governance.resolve.mirrors import mirror_table_of, origin_of
from governance.resolve.project import Project
from governance.resolve.reader import TableReader
from governance.resolve.rules import Rule, Rules
from governance.resolve.shards import Families, covers, family_of, overlay
from governance.sql.text import TableMention, mentions, routine_definitions, written_by

_TELLS_DATES_APART = re.compile(r"[\d?[]")


class Declarations:
    def __init__(self, project: Project, reader: TableReader) -> None:
        self.tables = {ref: table for ref, table in project.tables.items() if table.platform == BIGQUERY}
        self.families = Families(self.tables)
        self.mirrors = project.config.mirrors
        self._rules = Rules(project.config)
        self._reader = reader
        self._mentions: dict[TableRef, list[TableMention]] = {}
        self._ruled_families: dict[TableRef, DeclaredTable | None] = {}
        self._by_lower = {str(ref).lower(): ref for ref in self.tables}
        self.writers: dict[TableRef, list[DeclaredTable]] = {}
        """For a table, the others whose SQL writes to it, as a hook or an operation may."""
        for table in self.tables.values():
            scripts = () if table.skip_sql_lineage else table.sql
            for ref in dict.fromkeys(ref for sql in scripts for ref in written_by(sql, table.ref)):
                self.writers.setdefault(ref, []).append(table)

    def declared(self, ref: TableRef, *, exists: bool) -> DeclaredTable | None:
        """Rules also hold for a table that no source declares, if it exists or is a declared table's mirror table."""
        own = self.tables.get(ref)
        if own is None and (exists or self.mirrors_declared_table(ref)):
            rules = self._rules.matching(ref, self.tables)
            own = self._rules.describe(ref, rules) if rules else None
        for family in (self._ruled_family(ref), self.families.family(ref)):
            if family:
                own = overlay(family, own or DeclaredTable(ref, kind=family.kind, optional=True))
        return own

    def _ruled_family(self, ref: TableRef) -> DeclaredTable | None:
        family = family_of(ref)
        if family == ref or not self.is_in_scope(ref):
            return None
        if family not in self._ruled_families:
            self._ruled_families[family] = self._describe_family(family)
        return self._ruled_families[family]

    def _describe_family(self, family: TableRef) -> DeclaredTable | None:
        """A rule for some shards holds for their whole family, except where it would leave a column readable."""
        # Most rules can be ruled out without listing the dataset.
        candidates = {rule.position for rule in self._rules.all if _may_pick_shards(rule, family)}
        if not candidates:
            return None
        shards = (ref for ref in self._reader.tables(*family[:2]) if family_of(ref) == family)
        picking = candidates & {rule.position for ref in shards for rule in self._rules.matching(ref)}
        if not picking:
            return None
        table = self._rules.describe(family, (self._rules.all[position] for position in sorted(picking)))
        columns = {key: replace(each, hidden=each.hidden or None, not_pii=None) for key, each in table.columns.items()}
        return replace(table, columns=columns)

    def is_in_scope(self, ref: TableRef) -> bool:
        """Whether a run can ever write to the table, told without asking BigQuery."""
        return self.is_named(ref) or bool(self.origins(ref))

    def is_named(self, ref: TableRef) -> bool:
        """Whether it is in scope for any other reason than being a mirror table."""
        return ref in self.tables or self.families.has_family(ref) or ref in self.writers or self.is_ruled_origin(ref)

    def is_ruled_origin(self, ref: TableRef) -> bool:
        """A mirror's origin that exists only in BigQuery is left alone, unless a rule speaks of it."""
        return bool(self.mirror_tables(ref) and self._rules.matching(ref))

    def case_variant(self, ref: TableRef) -> TableRef:
        """The declared table of this name in any letter case, which some datasets ignore. Failing that, this one."""
        if ref in self.tables:
            return ref
        return self._by_lower.get(str(ref).lower()) or self.families.case_variant(ref)

    def origins(self, ref: TableRef) -> list[TableRef]:
        return list(filter(None, (origin_of(mirror, ref) for mirror in self.mirrors)))

    def mirror_tables(self, ref: TableRef) -> list[TableRef]:
        return list(filter(None, (mirror_table_of(mirror, ref) for mirror in self.mirrors)))

    def mirrors_declared_table(self, ref: TableRef) -> bool:
        return any(origin in self.tables for origin in self.origins(ref))

    def under(self, wildcard: TableRef) -> list[TableRef]:
        """The tables that a query on a wildcard reads, newest first."""
        candidates = {*self._reader.tables(*wildcard[:2]), *self._by_dataset.get(wildcard[:2], ())}
        return sorted((ref for ref in candidates if covers(wildcard, ref)), reverse=True)

    def mentioned_by(self, table: DeclaredTable) -> list[TableMention]:
        if self.tables.get(table.ref) is not table:
            return _mentions(table)
        if table.ref not in self._mentions:
            self._mentions[table.ref] = _mentions(table)
        return self._mentions[table.ref]

    def routine(self, ref: TableRef) -> str | None:
        """The statement that defines a persistent function."""
        return self._routines.get(ref)

    def through_functions(self, found: Iterable[TableMention]) -> list[TableMention]:
        """These, and whatever the bodies of the functions among them mention."""
        reached = dict.fromkeys(found)
        pending = list(reached)
        while pending:
            ref = pending.pop().ref
            body = self.routine(ref)
            if body:
                new = [each for each in mentions(body, ref) if each not in reached]
                pending += new
                reached |= dict.fromkeys(new)
        return list(reached)

    @cached_property
    def _by_dataset(self) -> dict[tuple[str, str], list[TableRef]]:
        found: dict[tuple[str, str], list[TableRef]] = {}
        for ref in self.tables:
            found.setdefault(ref[:2], []).append(ref)
        return found

    @cached_property
    def _routines(self) -> dict[TableRef, str]:
        homes = {sql: ref for ref, table in self.tables.items() for sql in (*table.routines, *table.sql)}
        return dict(found for sql, home in homes.items() for found in routine_definitions(sql, home))


def _may_pick_shards(rule: Rule, family: TableRef) -> bool:
    name = rule.written.match.rpartition(".")[2].lower()
    start = re.split(r"[*?[]", name)[0]
    stem = family.name.lower().removesuffix("*")
    fits = start.startswith(stem) or stem.startswith(start)
    return fits and not rule.written.declares and bool(_TELLS_DATES_APART.search(name))


def _mentions(table: DeclaredTable) -> list[TableMention]:
    return list(dict.fromkeys(each for sql in table.sql for each in mentions(sql, table.ref)))
