"""Which tables the pipeline's SQL reads and writes, told from its text with no parsing."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

from governance.model import DeclaredTable, DeclaredTables, Script, TableRef
from governance.resolve.project import Project
from governance.resolve.routines import Routines, Sql
from governance.resolve.shards import Families, family_of, wildcards_over
from governance.sql.text import TableMention, mentioned_when_run, mentions, only_queries, reads_tables


class PipelineSql:
    def __init__(self, project: Project, tables: DeclaredTables, families: Families, routines: Routines) -> None:
        """`tables` are those of the project that are in BigQuery."""
        self._tables = tables
        self._families = families
        self._routines = routines
        self._tracer = project.tracer
        self._source_scripts = project.scripts
        self._mentions: dict[TableRef, list[TableMention]] = {}

    @cached_property
    def scripts(self) -> list[Script]:
        return [*self._run_by_pipeline, *self._called_from_outside]

    @cached_property
    def _called_from_outside(self) -> list[Script]:
        return list(self._routines.calls_from_outside(self._run_by_pipeline))

    @cached_property
    def _run_by_pipeline(self) -> list[Script]:
        """The sources' own, and any other SQL of a table that is more than a query."""
        homes = {script.home for script in self._source_scripts}
        built = (table for table in self._with_statements if table.is_built)
        own = (
            Script(f"The SQL of {table.ref}", table.ref, table.sql, declared_at=table.declared_at)
            for table in built
            if table.ref not in homes
        )
        return [*self._source_scripts, *own]

    @cached_property
    def writes(self) -> list[tuple[TableRef, DeclaredTable, TableRef]]:
        """Each script's home and SQL, with each table that it writes to."""
        authors = [(table.ref, table) for table in self._with_statements]
        may_write = (
            each for each in self._source_scripts if each.writes is None and not all(map(only_queries, each.sql))
        )
        authors += ((script.home, as_writer(script)) for script in (*may_write, *self._called_from_outside))
        self.fetch_routines(table for _, table in authors)
        return [
            (home, table, ref)
            for home, table in authors
            for ref in dict.fromkeys(each.ref for each in self.mentioned_through_routines(table) if each.written)
        ]

    @cached_property
    def writers(self) -> dict[TableRef, list[DeclaredTable]]:
        """For a table, the scripts and the other tables whose SQL writes to it."""
        writers: dict[TableRef, list[DeclaredTable]] = {}
        for home, table, ref in self.writes:
            own = self._tables.get(ref)
            is_traced_anyway = own is not None and own.sql and (ref == home or set(table.sql) <= set(own.sql))
            if not is_traced_anyway:
                writers.setdefault(ref, []).append(table)
        for ref, script in self.optional_outputs:
            writers.setdefault(ref, []).append(as_writer(script))
        return writers

    @property
    def optional_outputs(self) -> Iterator[tuple[TableRef, Script]]:
        return ((ref, script) for script in self._source_scripts if script.sql for ref in script.writes or ())

    @cached_property
    def _with_statements(self) -> list[DeclaredTable]:
        traced = (table for table in self._tables.values() if not table.skip_sql_lineage)
        return [table for table in traced if not all(map(only_queries, table.sql))]

    def has_sql(self, ref: TableRef) -> bool:
        """Whether the pipeline has any that fills it."""
        author = self._tables.get(self._families.author(ref))
        return ref in self.writers or bool(author and author.sql)

    def may_read(self, ref: TableRef) -> bool:
        """Whether the pipeline's SQL names the table, its family or a wildcard over it, or some SQL is missing."""
        return self._lacks_sql or not self._inputs.isdisjoint((ref, *wildcards_over(ref)))

    @cached_property
    def _lacks_sql(self) -> bool:
        return any(table.definition.needs_compiling and not table.sql for table in self._tables.values())

    @cached_property
    def _inputs(self) -> set[TableRef]:
        named = {each.ref for table in self._tables.values() for each in self.mentioned_by(table)}
        return named.union(map(family_of, named))

    def may_read_tables(self, script: DeclaredTable) -> bool:
        return any(map(reads_tables, script.sql)) or bool(self._routines.reached_from(_texts(script)))

    def mentioned_by(self, table: DeclaredTable) -> list[TableMention]:
        if self._tables.get(table.ref) is not table:
            return self._search(table)
        if table.ref not in self._mentions:
            self._mentions[table.ref] = self._search(table)
        return self._mentions[table.ref]

    def _search(self, table: DeclaredTable) -> list[TableMention]:
        found = (self._tracer.mentions(sql, table.ref) for sql in table.sql)
        return list(dict.fromkeys(chain.from_iterable(found)))

    def mentioned_through_routines(self, table: DeclaredTable) -> list[TableMention]:
        bodies = self._routines.reached_from(_texts(table))
        inner = (each for ref, body in bodies.items() if body for each in mentions(body, ref))
        built = mentioned_when_run(table.sql, table.ref, self._routines.definition)
        return list(dict.fromkeys([*self.mentioned_by(table), *inner, *built]))

    def fetch_routines(self, tables: Iterable[DeclaredTable]) -> None:
        """In batches, ahead of need."""
        self._routines.reached_from(text for table in tables for text in _texts(table))


def as_writer(script: Script) -> DeclaredTable:
    """With no name of its own, so that a bare query in it fills nothing."""
    return DeclaredTable(script.home._replace(name=""), sql=script.sql, declared_at=script.declared_at)


def _texts(table: DeclaredTable) -> list[Sql]:
    return [(sql, table.ref) for sql in table.sql]
