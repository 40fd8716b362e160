"""All that the config and its sources declare, with no network."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from governance.config import Config
from governance.events import EventStream
from governance.findings import Finding
from governance.model import DeclaredTable, DeclaredTables, Provenance, Script, TableRef
from governance.resolve.cache import Cache
from governance.resolve.cache_file import open_cache
from governance.resolve.conventions import read_conventions
from governance.resolve.merge import merge
from governance.resolve.rules import Rules
from governance.resolve.tracer import Tracer


@dataclass(frozen=True)
class Project:
    config: Config
    tables: DeclaredTables
    streams: tuple[EventStream, ...] = ()
    findings: tuple[Finding, ...] = ()
    pipeline_tables: DeclaredTables = field(default_factory=dict)
    """The tables as the pipeline declares them, before any rule."""
    scripts: tuple[Script, ...] = ()
    inlined: DeclaredTables = field(default_factory=dict)
    """Models that hide a column and have no table, as their SQL is pasted into their readers'."""
    absent_files: frozenset[str] = frozenset()
    """The pipeline's files that describe columns, but are not here. They may hold settings that compiling drops."""
    unseen: tuple[Finding, ...] = ()
    """Errors that hold only if something is hidden."""
    tracer: Tracer = field(default_factory=Tracer, compare=False, repr=False)

    @property
    def built(self) -> set[TableRef]:
        return {ref for ref, table in self.tables.items() if table.is_built}


def make_project(
    config: Config, tables: Iterable[DeclaredTable], streams: Iterable[EventStream], source_findings: Iterable[Finding]
) -> Project:
    findings = list(source_findings)
    pipeline_tables = {}
    rules = Rules(config)
    for ref, merged in merge(_without_idle_left_overs(tables, rules)).items():
        pipeline_tables[ref], malformed = read_conventions(merged, config.conventions)
        if malformed:
            findings.append(malformed)
    with_rules = rules.apply(pipeline_tables)
    findings += rules.unhidden_by_globs(pipeline_tables, with_rules)
    sql = (text for table in with_rules.values() for text in table.sql)
    tracer = Tracer(Cache(lambda: open_cache(config)), sql=sql)
    return Project(config, with_rules, tuple(streams), tuple(findings), pipeline_tables, tracer=tracer)


def _without_idle_left_overs(tables: Iterable[DeclaredTable], rules: Rules) -> list[DeclaredTable]:
    """One with no settings of its own is worth a read only if a rule hides in it, and no source describes it."""
    kept: list[DeclaredTable] = []
    bare: list[DeclaredTable] = []
    for table in tables:
        is_left_over = table.definition.provenance is Provenance.SIDE and not table.definition.is_deferred
        if is_left_over and not table.columns:
            bare.append(table)
        else:
            kept.append(table)
    ruled = [table for table in bare if rules.applied_to(table).hides_something]
    if not ruled:
        return kept
    described = {table.ref for table in kept}
    return [*kept, *(table for table in ruled if table.ref not in described)]
