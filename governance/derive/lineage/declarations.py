"""What the config says of any table, by name, by family or by mirror, and which tables a run is about."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

from governance.config.lineage import Mirror
from governance.config.rules import is_glob
from governance.derive.mirrors import live_origins, origin_of, twin_of
from governance.derive.shards import Families, covers, is_wildcard
from governance.model import BIGQUERY, LiveTables, Table, TableRef, Tables
from governance.sql.text import TableMention, function_definitions, mentions, written_by


class Declarations:
    def __init__(self, tables: Tables, mirrors: Sequence[Mirror], live: LiveTables) -> None:
        self.tables = {ref: table for ref, table in tables.items() if table.platform == BIGQUERY}
        self.families = Families(self.tables)
        self._mirrors = mirrors
        self._live = live
        self._mentions: dict[TableRef, list[TableMention]] = {}
        self._by_lower = {str(ref).lower(): ref for ref in self.tables}
        self.writers: dict[TableRef, list[Table]] = {}
        """For a table, the others whose SQL writes to it, as a hook or an operation may."""
        for table in self.tables.values():
            scripts = () if table.flags_rule else table.sql
            for ref in dict.fromkeys(ref for sql in scripts for ref in written_by(sql, table.ref)):
                self.writers.setdefault(ref, []).append(table)

    def mentioned_by(self, table: Table) -> list[TableMention]:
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
            if body := self.routine(ref):
                pending += (each for each in mentions(body, ref) if each not in reached)
                reached |= dict.fromkeys(mentions(body, ref))
        return list(reached)

    def namesake(self, ref: TableRef) -> TableRef | None:
        """The declared table of this name in any letter case, which some datasets ignore."""
        return ref if ref in self.tables else self._by_lower.get(str(ref).lower())

    def origins(self, ref: TableRef) -> list[TableRef]:
        return [origin for mirror in self._mirrors if (origin := origin_of(mirror, ref))]

    def twins(self, ref: TableRef) -> list[TableRef]:
        return [twin for mirror in self._mirrors if (twin := twin_of(mirror, ref))]

    def under(self, wildcard: TableRef) -> list[TableRef]:
        """The tables that a query on a wildcard reads, newest first."""
        candidates = {*self._live.tables(*wildcard[:2]), *self._by_dataset.get(wildcard[:2], ())}
        return sorted((ref for ref in candidates if covers(wildcard, ref)), reverse=True)

    @cached_property
    def everything(self) -> list[TableRef]:
        """Every table that may need metadata, and the originals of mirrors."""
        refs = dict.fromkeys([*self.tables, *self.families.shards(self._live), *self.writers])
        for mirror in self._mirrors:
            refs |= dict.fromkeys(live_origins(mirror, self._projects, self._live))
        return list(refs | dict.fromkeys(twin for ref in refs for twin in self.twins(ref)))

    def matching(self, glob: str) -> list[TableRef]:
        """A full name needs no listing, which keeps the repair of one table quick."""
        if glob.count(".") < 2 or is_glob(glob) or not all(glob.rsplit(".", 2)):
            return [ref for ref in self.everything if ref.matches(glob)]
        ref = TableRef.parse(glob)
        ref = self.namesake(ref) or ref
        return [ref] if self.may_manage(ref) or self.twins(ref) else []

    def may_manage(self, ref: TableRef) -> bool:
        """Whether the table can need metadata, told without asking BigQuery."""
        return bool(self.families.declared(ref) or ref in self.writers or self.origins(ref))

    def with_downstream(self, refs: Iterable[TableRef]) -> list[TableRef]:
        """These, and all that may inherit from them. It is told from the text of the SQL, with no parsing."""
        found = dict.fromkeys(refs)
        wave = list(found)
        while wave:
            # Only a table that exists has twins, or a pattern that matches its own result would never end.
            mirrored = [ref for ref in wave if self.twins(ref)]
            existing = self._live.read(ref for ref in mirrored if not is_wildcard(ref))
            after = [twin for ref in mirrored if ref in existing or ref in self.tables for twin in self.twins(ref)]
            after += (reader for ref in wave for reader in self._readers_of(ref))
            wave = [ref for ref in dict.fromkeys(after) if ref not in found]
            found |= dict.fromkeys(wave)
        return list(found)

    def _readers_of(self, ref: TableRef) -> list[TableRef]:
        project, dataset, name = (part.lower() for part in ref)
        names = [name, *(name[:end] + "*" for end in range(len(name.removesuffix("*")) + 1))]
        readers = [each for read in names for each in self._readers.get(TableRef(project, dataset, read), ())]
        built_alike = [
            shard
            for reader in readers
            for shard in (self.families.shards(self._live, reader[:2]) if self.families.is_author(reader) else ())
            if self.families.author(shard) == reader
        ]
        return readers + built_alike

    @cached_property
    def _by_dataset(self) -> dict[tuple[str, str], list[TableRef]]:
        found: dict[tuple[str, str], list[TableRef]] = {}
        for ref in self.tables:
            found.setdefault(ref[:2], []).append(ref)
        return found

    @cached_property
    def _routines(self) -> dict[TableRef, str]:
        homes = {sql: ref for ref, table in self.tables.items() for sql in (*table.routines, *table.sql)}
        return dict(found for sql, home in homes.items() for found in function_definitions(sql, home))

    @cached_property
    def _readers(self) -> dict[TableRef, list[TableRef]]:
        """By the name of what they read, in lower case."""
        readers: dict[TableRef, list[TableRef]] = {}
        filled = [(ref, table) for ref, table in self.tables.items() if not table.flags_rule]
        filled += [(ref, writer) for ref, writers in self.writers.items() for writer in writers]
        asked: set[TableRef] = set()
        while filled:
            inputs = set()
            for ref, table in filled:
                found = self.through_functions(self.mentioned_by(table))
                for read in {*table.upstreams, *(each.ref for each in found)}:
                    readers.setdefault(TableRef(*map(str.lower, read)), []).append(ref)
                inputs |= {each.ref for each in found if each.ref not in asked and self._may_be_view(each)}
            # A view that the pipeline does not build may lead from one of its tables to another.
            asked |= inputs
            filled = [(ref, table) for ref, table in self._live.read(sorted(inputs)).items() if table.sql]
        return readers

    def _may_be_view(self, mention: TableMention) -> bool:
        ref = mention.ref
        if is_wildcard(ref):
            return False
        if table := self.tables.get(ref):
            return not (table.sql or table.flags_rule)
        # A field of a record can be written like a table, so ask only where there is such a dataset.
        is_ours = mention.likely and ref.project in self._projects
        return mention.certain or (is_ours and ref.dataset in self._live.datasets(ref.project))

    @cached_property
    def _projects(self) -> list[str]:
        return sorted({ref.project for ref in self.tables})


def _mentions(table: Table) -> list[TableMention]:
    return list(dict.fromkeys(each for sql in table.sql for each in mentions(sql, table.ref)))
