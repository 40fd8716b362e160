"""What each entity should hold: the config's tables, their columns and containers, and those that have left."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from governance.catalogue import describe, facts
from governance.catalogue.current import CurrentEntity
from governance.catalogue.facts import Fact, Facts
from governance.catalogue.job import Job
from governance.catalogue.meta import Mapped, map_meta
from governance.catalogue.owners import Owners
from governance.catalogue.proposals import Json
from governance.catalogue.record import ManagedEntity
from governance.catalogue.references import References
from governance.catalogue.urns import Naming, type_of, urn
from governance.findings import Finding
from governance.model import Access, ResolvedTable, TableRef
from governance.reach import reachable
from governance.resolve.resolution import Resolution
from governance.resolve.tables import as_declared


@dataclass(frozen=True)
class DesiredEntity:
    managed: ManagedEntity
    """What the record is to say of it, before the diff adds its claims."""
    facts: Facts = field(default_factory=dict)
    declared: Facts | None = None
    """Where BigQuery was read: what the config alone gives."""
    shown: Collection[Fact] = ()
    """Facts that DataHub shows already by other means, so they are wanted only if we have set them before."""
    unsure: Collection[str | Fact] = ()
    """Facts, or kinds of fact, that a malformed value or missing SQL may have cost."""
    clear_opt_in: bool = False
    defaults: dict[str, Json] = field(default_factory=dict)
    """Aspects to create if the entity lacks them."""
    table: ResolvedTable | None = None
    gone: bool = False
    """It has left the config, so its metadata can be removed without reading BigQuery."""

    @property
    def judges_live_claims(self) -> bool:
        return self.gone or self.declared is not None


Desired = dict[str, DesiredEntity]


@dataclass(frozen=True)
class DesiredCatalogue:
    job: Job
    naming: Naming
    tables: Mapping[str, ResolvedTable]
    """By URN."""
    owners: Owners
    recorded: Mapping[str, ManagedEntity]
    has_server: bool
    references: References

    def mapped(self, table: ResolvedTable) -> Mapped:
        return self.references.applied_to(map_meta(table, self.job.config), table)

    def would_invent(self, table: ResolvedTable, current: CurrentEntity) -> bool:
        """Whether writing would create an entity for a table that may not exist."""
        if current.aspects or current.urn in self.job.source_aspects:
            return False
        unconfirmed = table.optional and table.ref not in self.job.resolution.live
        return table.ref in self.job.resolution.missing or (self.has_server and unconfirmed)

    def table(self, table: ResolvedTable, mapped: Mapped, current: CurrentEntity) -> tuple[DesiredEntity, Desired]:
        """The table's entity, and those of its schema fields that hold something themselves."""
        job = self.job
        is_live = table.ref in job.resolution.live
        was_live = bool(current.managed and current.managed.live)
        declared = job.declared.get(table.ref)
        offline = describe.Description()
        if declared and self.has_server and (is_live or was_live):
            describer = describe.Describer(job.config, self.naming, job.declared, Resolution({}))
            alone = as_declared(declared)
            offline = describer.table(alone, self.mapped(alone), current.urn, current.schema)
        unsure: set[str | Fact] = set(mapped.unsure)
        lacks_lineage = self._lacks_lineage(table, current)
        if lacks_lineage:
            unsure.update(facts.FROM_OTHER_TABLES)
        if was_live and not is_live:
            # What is derived without BigQuery would differ from what was derived with it, and the two would alternate.
            made = offline
        else:
            describer = describe.Describer(job.config, self.naming, job.resolution.tables, job.resolution)
            made = describer.table(table, mapped, current.urn, current.schema)
            # Inherited descriptions count towards the documentation tag, so without lineage the earlier tag stays.
            earlier = current.claims.keys() & describe.documentation_tags(job.config) if lacks_lineage else set()
            unsure |= earlier
            if not earlier:
                made.facts |= describer.documentation_tag(table, current.schema)
        managed = ManagedEntity(table.ref, table.platform, declared=declared is not None)
        container = self.naming.container(table.ref, table.platform)
        is_kept = table.ref in job.identity.tables and table.access is Access.KEEP
        entity = DesiredEntity(
            replace(managed, built=is_kept),
            self.owners.applied_to(made.facts),
            declared=self.owners.applied_to(offline.facts) if is_live else None,
            shown=made.shown,
            unsure=unsure,
            clear_opt_in=table.catalogue is False,
            defaults={} if job.is_discovered else {"container": {"container": container.urn}},
            table=table,
        )
        fields = {}
        for name, wanted in made.fields.items():
            from_config = offline.fields.get(name, {}) if is_live else None
            fields[name] = DesiredEntity(managed, wanted, from_config, table=table)
        return entity, fields

    def _lacks_lineage(self, table: ResolvedTable, current: CurrentEntity) -> bool:
        """Whether this run has less of its SQL than the one that wrote its lineage, as after a partial build."""
        if table.ref not in self._untraced:
            return False
        return bool(self.job.family) or any(fact.kind == facts.FIELD_UPSTREAM for fact in current.claims)

    @cached_property
    def _untraced(self) -> set[TableRef]:
        """The tables whose SQL is missing or unreadable, and those downstream that BigQuery cannot answer for."""
        resolution = self.job.resolution
        tables = {**resolution.upstreams, **resolution.tables}
        blind = [ref for ref, table in tables.items() if table.blind_spot]
        uncompiled = list(filter(self._is_uncompiled, tables))
        if not (blind or uncompiled):
            return set()
        links = [(upstream, ref) for ref, table in tables.items() for upstream in _inputs(table)]
        unread = [link for link in links if not all(ref in resolution.live for ref in link)]
        # A rebuild wipes what a model inherited, so BigQuery is no substitute for SQL that another run has.
        return _downstream(blind, unread) | _downstream(uncompiled, links)

    def _is_uncompiled(self, ref: TableRef) -> bool:
        table = self.job.declared.get(ref)
        return table is not None and table.definition.needs_compiling and not table.sql

    def departed(self, planned: Mapping[str, ManagedEntity | None]) -> Iterator[tuple[str, DesiredEntity]]:
        """The recorded tables and schema fields that the config no longer gives."""
        job = self.job
        visited = {managed.table for managed in planned.values() if managed}
        for entity, managed in self.recorded.items():
            if entity in planned or type_of(entity) == "container" or not job.config.may_write_to(managed.table):
                continue
            if job.is_discovered and entity in job.source_aspects and managed.table not in visited:
                yield entity, DesiredEntity(managed, gone=True)
            elif managed.table in visited:
                yield entity, DesiredEntity(managed, gone=managed.table in job.resolution.live)
            elif not job.resolution.partial and managed.table not in job.resolution.tables:
                # Without BigQuery, there is no telling whether it lives on as another table's mirror.
                has_read_bigquery = bool(job.resolution.live or job.resolution.missing)
                certain = has_read_bigquery or (managed.declared and not job.config.mirrors)
                if certain or managed.declared:
                    yield entity, DesiredEntity(managed, gone=certain)

    def _container_of(self, managed: ManagedEntity) -> str:
        return self.naming.container(managed.table, managed.platform).urn

    def _emitted_containers(self, known: Mapping[str, ManagedEntity | None]) -> dict[str, set[str]]:
        """Each source has its own way to name a container, so the URN is the one that it gives the tables."""
        emitted: dict[str, set[str]] = {}
        for entity, aspects in self.job.source_aspects.items():
            managed, given = known.get(entity), aspects.whole.get("container")
            if managed and given and type_of(entity) == "dataset":
                emitted.setdefault(self._container_of(managed), set()).add(given["container"])
        return emitted

    def containers(self, planned: Mapping[str, ManagedEntity | None]) -> tuple[Desired, list[Finding]]:
        """A container takes its tags from every table in the record, so those not seen in this run still count."""
        members: dict[str, list[ManagedEntity]] = {}
        known = {**self.recorded, **planned}
        if self.job.is_discovered:
            # A table that leaves the record stays a member, or its container would keep the tags that it gave.
            emptied = (entity for entity, managed in planned.items() if not managed and entity in self.recorded)
            known |= {entity: replace(self.recorded[entity], rolls_up=()) for entity in emptied}
        emitted = self._emitted_containers(known)
        for entity, managed in known.items():
            if managed and type_of(entity) == "dataset" and self.job.config.may_write_to(managed.table):
                members.setdefault(self._container_of(managed), []).append(managed)
        desired: Desired = {}
        findings = []
        for tables in members.values():
            container = self.naming.container(tables[0].table, tables[0].platform)
            table = describe.container_as_table(tables[0].table, self.job.config)
            mapped = self.mapped(table) if table.declared_at else Mapped()
            findings += mapped.findings
            wanted = mapped.facts | {Fact(facts.TAG, urn("tag", tag)): "" for tag in table.tags}
            if table.description:
                wanted[Fact(facts.DESCRIPTION)] = table.description
            wanted |= {Fact(facts.TAG, tag): "" for member in tables for tag in member.rolls_up}
            wanted = self.owners.applied_to(wanted)
            managed = ManagedEntity(table.ref, container.platform)
            own = DesiredEntity(managed, wanted, unsure=mapped.unsure)
            if self.job.is_discovered:
                desired |= dict.fromkeys(emitted.get(container.urn, ()), own)
                continue
            desired[container.urn] = replace(own, defaults=container.aspects())
            if container.parent:
                desired[container.parent.urn] = DesiredEntity(managed, defaults=container.parent.aspects())
        for entity, managed in self.recorded.items():
            is_ours = type_of(entity) == "container" and self.job.config.may_write_to(managed.table)
            if is_ours and not self.job.resolution.partial:
                desired.setdefault(entity, DesiredEntity(managed))
        return desired, findings


def _inputs(table: ResolvedTable) -> set[TableRef]:
    return {*table.upstreams, *(source.column.table for column in table.columns.values() for source in column.sources)}


def _downstream(refs: list[TableRef], links: list[tuple[TableRef, TableRef]]) -> set[TableRef]:
    """These tables, and all that the links lead to from them."""
    readers: dict[TableRef, list[TableRef]] = {}
    for upstream, reader in links:
        readers.setdefault(upstream, []).append(reader)
    return set(reachable(refs, lambda ref: readers.get(ref, ())))
