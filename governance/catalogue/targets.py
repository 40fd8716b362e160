"""Which table speaks for each entity, where date shards or letter case make several tables one."""

from governance.catalogue.job import Job
from governance.catalogue.urns import Naming, shard_family
from governance.codes import catalogue as codes
from governance.findings import Finding
from governance.model import AnyConfiguredTable, Provenance, ResolvedTable, TableRef
from governance.resolve.shards import is_wildcard


def choose_targets(job: Job, naming: Naming) -> tuple[dict[str, ResolvedTable], list[Finding]]:
    """By URN. The choice is made among all the declared tables, so that a selection cannot change it."""
    if job.targets is not None:
        return dict(job.targets), []

    def precedence(table: AnyConfiguredTable) -> tuple[object, ...]:
        return table.ref in job.declared, not shard_family(table.ref), is_wildcard(table.ref), table.ref

    sharing: dict[str, list[AnyConfiguredTable]] = {}
    known: dict[TableRef, AnyConfiguredTable] = {**job.declared, **job.resolution.tables}
    for table in known.values():
        sharing.setdefault(naming.dataset(table.ref, table.platform), []).append(table)
    targets, findings = {}, []
    for entity, tables in sharing.items():
        chosen = max(tables, key=precedence)
        if is_wildcard(chosen.ref) and not job.resolution.partial:
            # Where its shards could be listed, a wildcard is not a table, and the newest shard speaks for it.
            chosen = max(tables, key=lambda table: (table.ref in job.resolution.tables, precedence(table)))
        if chosen.ref not in job.resolution.tables or chosen.definition.provenance is Provenance.SIDE:
            continue
        targets[entity] = job.resolution.tables[chosen.ref]
        if len(tables) > 1 and not all(shard_family(table.ref) for table in tables):
            other = next(table for table in tables if table is not chosen)
            message = f"{chosen.ref} and {other.ref} are one entity in DataHub, which describes the first."
            remedy = "Rename one of them, or change the URN settings here and in the stock source's recipe alike."
            findings.append(codes.URN_SHARED(message, remedy, table=other.ref, at=other.declared_at))
    return targets, findings
