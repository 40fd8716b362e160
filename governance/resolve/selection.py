"""Which tables a run is about."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from governance.config.rules import is_glob
from governance.model import DeclaredTable, TableRef
from governance.resolve.declarations import Declarations
from governance.resolve.mirrors import live_mirror_tables, live_origins, mirrored_views
from governance.resolve.reader import TableReader
from governance.resolve.shards import is_wildcard, wildcards_over
from governance.sql.text import TableMention


class Candidates:
    """The tables that may need metadata. Whether each really does is known only once it has been traced."""

    def __init__(self, declarations: Declarations, reader: TableReader) -> None:
        self._declarations = declarations
        self._reader = reader
        self._projects = sorted({ref.project for ref in declarations.tables})

    def chosen(self, select: Sequence[str], only: Collection[TableRef]) -> list[TableRef]:
        if only:
            named = dict.fromkeys(map(self._declarations.case_variant, only))
            return list(filter(self._declarations.is_in_scope, named))
        if select:
            return self.with_downstream(ref for glob in select for ref in self._matching(glob))
        return self._all

    def with_downstream(self, refs: Iterable[TableRef]) -> list[TableRef]:
        """These, and all that may inherit from them. It is told from the text of the SQL, with no parsing."""
        declarations = self._declarations
        found = dict.fromkeys(refs)
        wave = list(found)
        while wave:
            # Only a table that exists is mirrored, or a pattern that matches its own result would never end.
            origins = list(filter(declarations.mirror_tables, wave))
            live = self._reader.read(ref for ref in origins if not is_wildcard(ref))
            existing = [ref for ref in origins if ref in live or ref in declarations.tables]
            after = [copy for ref in existing for copy in declarations.mirror_tables(ref)]
            after += (reader for ref in wave for reader in self._readers_of(ref))
            after += declarations.side_tables(wave)
            wave = [ref for ref in dict.fromkeys(after) if ref not in found]
            found |= dict.fromkeys(wave)
        return list(found)

    @cached_property
    def _all(self) -> list[TableRef]:
        declarations = self._declarations
        refs = [*declarations.tables, *declarations.families.shards(self._reader), *declarations.written]
        refs += declarations.side_tables(refs)
        for mirror in declarations.mirrors:
            refs += live_origins(mirror, self._projects, self._reader)
        copies = [copy for ref in refs for copy in declarations.mirror_tables(ref)]
        # A mirror table can outlive its origin, as where the origin's shards expire sooner.
        for mirror in declarations.mirrors:
            listed = live_mirror_tables(mirror, self._projects, self._reader)
            copies += (ref for ref in listed if any(map(declarations.hides_in, declarations.origins(ref))))
        return list(dict.fromkeys(refs + copies))

    def _matching(self, glob: str) -> list[TableRef]:
        """A full name needs no listing, which keeps the repair of one table quick."""
        if glob.count(".") < 2 or is_glob(glob) or not all(glob.rsplit(".", 2)):
            return [ref for ref in self._all if ref.matches(glob)]
        ref = self._declarations.case_variant(TableRef.parse(glob))
        return [ref] if self._declarations.is_in_scope(ref) or self._declarations.mirror_tables(ref) else []

    def _readers_of(self, ref: TableRef) -> list[TableRef]:
        families = self._declarations.families
        lowered = ref.lower()
        readers = [each for read in (lowered, *wildcards_over(lowered)) for each in self._readers.get(read, ())]
        built_alike = [
            shard
            for author in filter(families.is_author, readers)
            for shard in families.shards(self._reader, author.dataset_ref)
            if families.author(shard) == author
        ]
        return readers + built_alike

    @cached_property
    def _readers(self) -> dict[TableRef, list[TableRef]]:
        """By the name of what they read, in lower case."""
        declarations = self._declarations
        readers: dict[TableRef, list[TableRef]] = {}
        filled = [(ref, table) for ref, table in declarations.tables.items() if not table.skip_sql_lineage]
        filled += [(ref, writer) for ref in declarations.written for writer in declarations.sql.writers[ref]]
        # Nothing need declare or read a view for its mirror table to inherit from the view's inputs.
        mirrors = declarations.mirrors
        mirrored = (ref for mirror in mirrors for ref in mirrored_views(mirror, self._projects, self._reader))
        asked = {ref for ref in mirrored if self._lacks_sql(ref)}
        filled += self._live_views(asked)
        while filled:
            inputs = set()
            declarations.sql.fetch_routines(table for _, table in filled)
            for ref, table in filled:
                found = declarations.sql.mentioned_through_routines(table)
                for read in {*table.upstreams, *(each.ref for each in found)}:
                    readers.setdefault(read.lower(), []).append(ref)
                inputs |= {each.ref for each in found if each.ref not in asked and self._may_be_view(each)}
            # A view that the pipeline does not build may lead from one of its tables to another.
            asked |= inputs
            filled = self._live_views(inputs)
        return readers

    def _live_views(self, refs: set[TableRef]) -> list[tuple[TableRef, DeclaredTable]]:
        live = self._reader.read(sorted(refs))
        return [(ref, DeclaredTable(ref, sql=(view.view_query,))) for ref, view in live.items() if view.view_query]

    def _lacks_sql(self, ref: TableRef) -> bool:
        table = self._declarations.tables.get(ref)
        return not (table and (table.sql or table.skip_sql_lineage))

    def _may_be_view(self, mention: TableMention) -> bool:
        ref = mention.ref
        if is_wildcard(ref):
            return False
        if ref in self._declarations.tables:
            return self._lacks_sql(ref)
        # A field of a record can be written like a table, so ask only where there is such a dataset.
        is_ours = mention.likely and ref.project in self._projects
        return mention.certain or (is_ours and ref.dataset in self._reader.datasets(ref.project))
