"""The steps from a job to a plan: the desired entities, reading the current ones, and the diff. Nothing is written."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from governance.catalogue import definitions
from governance.catalogue.current import CurrentEntity, read_entities
from governance.catalogue.describe import container_as_table
from governance.catalogue.desired import Desired, DesiredCatalogue
from governance.catalogue.diff import EntityDiffer
from governance.catalogue.job import Job
from governance.catalogue.meta import map_meta, opt_in_fact
from governance.catalogue.owners import Owners, read_owners
from governance.catalogue.plan import CataloguePlan, EntityChange
from governance.catalogue.proposals import Proposal
from governance.catalogue.record import ManagedEntity
from governance.catalogue.references import References, read_references
from governance.catalogue.state import ManagedState, read_state
from governance.catalogue.targets import choose_targets
from governance.catalogue.urns import Naming, is_storable, type_of
from governance.catalogue.writes import Mode
from governance.codes import catalogue as codes
from governance.findings import Finding, count, first_few
from governance.model import Access, ResolvedTable, TableRef

if TYPE_CHECKING:
    from governance.catalogue.server import Server

_HANDFUL = 10
"""Fewer removals than this are not a mass removal, unless the config is empty."""

Changes = dict[str, EntityChange]


def make_plan(job: Job, server: Server | None) -> CataloguePlan:
    if not server:
        return _plan(job, None, ManagedState(), may_remove=True)
    state = read_state(server.read, job.identity)
    if state.other_deployment:
        return CataloguePlan(state, {}, (), 0, (_other_deployment(job, state.other_deployment),))
    plan = _plan(job, server, state, may_remove=True)
    refusals = list(_mass_removal(job, plan))
    if refusals:
        plan = _plan(job, server, state, may_remove=False)
    return replace(plan, findings=(*plan.findings, *refusals, *_other_pipelines(job, state), *server.limits.values()))


def _plan(job: Job, server: Server | None, state: ManagedState, *, may_remove: bool) -> CataloguePlan:
    desired, findings = _desired(job, server, state)
    read = partial(read_entities, server, state, job.source_aspects)
    mode = server.write_mode(job.config.datahub.write_mode) if server else Mode.BLIND
    differ = EntityDiffer(job, mode, opt_in_fact(job.config), may_remove)

    # Tables go first, since what has departed and what a container holds both follow from them.
    tables, fields, table_findings = _diff_tables(desired, read(desired.tables, "schemaMetadata"), differ)
    departed = dict(desired.departed(_managed(tables)))
    changes = tables | _diff_all(departed | fields, read, differ)
    containers, container_findings = desired.containers(_managed(changes))
    changes |= _diff_all(containers, read, differ)
    missing = (*_missing_definitions(desired, changes, server), *desired.owners.new_profiles)

    findings += table_findings
    findings += [finding for change in changes.values() for finding in change.findings]
    findings += [*desired.owners.findings, *desired.references.findings, *container_findings]
    return CataloguePlan(state, changes, missing, len(tables), tuple(findings))


def _desired(job: Job, server: Server | None, state: ManagedState) -> tuple[DesiredCatalogue, list[Finding]]:
    lowers_case = job.lowers_case
    if lowers_case is None:
        lowers_case = bool(server and server.lowers_case)
    naming = Naming(job.config.datahub, lowers_case)
    targets, findings = choose_targets(job, naming)
    targets = {urn: table for urn, table in targets.items() if table.access is not Access.NONE}
    too_long = [urn for urn in targets if not is_storable(urn)]
    for urn in too_long:
        table = targets.pop(urn)
        message = f"{table.ref} was not sent, as its URN is longer than DataHub allows."
        findings.append(codes.INVALID(message, "Shorten its name.", table=table.ref, at=table.declared_at))
    owners, references = Owners(job.config.datahub.owners), References()
    if server:
        mapped = [(table, map_meta(table, job.config)) for table in _owned(job, targets, state)]
        owners = read_owners(mapped, job.config.datahub.owners, server)
        references = read_references(mapped, job.config.datahub, server)
    return DesiredCatalogue(job, naming, targets, owners, state.entities, bool(server), references), findings


def _diff_tables(
    desired: DesiredCatalogue, entities: Iterable[CurrentEntity], differ: EntityDiffer
) -> tuple[Changes, Desired, list[Finding]]:
    """Each is described only once it is read, for its schema. Their schema fields are read later and together."""
    changes, findings = {}, []
    fields: Desired = {}
    for current in entities:
        table = desired.tables[current.urn]
        mapped = desired.mapped(table)
        findings += mapped.findings
        if not desired.would_invent(table, current):
            entity, its_fields = desired.table(table, mapped, current)
            changes[current.urn] = differ.diff(entity, current)
            fields |= its_fields
    return changes, fields, findings


def _diff_all(desired: Desired, read: Callable[[Desired], Iterable[CurrentEntity]], differ: EntityDiffer) -> Changes:
    return {current.urn: differ.diff(desired[current.urn], current) for current in read(desired)}


def _managed(changes: Changes) -> dict[str, ManagedEntity | None]:
    return {urn: change.managed for urn, change in changes.items()}


def _owned(job: Job, targets: Mapping[str, ResolvedTable], state: ManagedState) -> list[ResolvedTable]:
    """The tables, and every container that this run may touch."""
    refs = [table.ref for table in targets.values()] + [managed.table for managed in state.entities.values()]
    one_a_dataset = {ref.dataset_ref: ref for ref in refs}
    containers = [container_as_table(ref, job.config) for ref in one_a_dataset.values()]
    return [*targets.values(), *(container for container in containers if container.declared_at)]


def _missing_definitions(desired: DesiredCatalogue, changes: Changes, server: Server | None) -> list[Proposal]:
    settings, by_name = desired.job.config.datahub, desired.references.found_by_name
    configured = definitions.configured(settings)
    needed = {urn for change in changes.values() for urn in change.to_define}
    needed |= {urn for urn in configured if by_name.get(urn, urn) == urn}
    if server:
        needed -= server.read_mixed(needed, {kind: [aspect] for kind, aspect in definitions.ASPECTS.items()}).keys()
    else:
        # A request that defines a property and assigns it is refused whole, and a file is loaded in such requests.
        needed = {urn for urn in needed if type_of(urn) != "structuredProperty"}
    return [definitions.creating(urn, configured.get(urn), settings) for urn in sorted(filter(is_storable, needed))]


def _mass_removal(job: Job, plan: CataloguePlan) -> Iterator[Finding]:
    managed = sum(each.claimed for each in plan.state.entities.values())
    removed = sum(change.removed for change in plan.changes.values())
    limit = job.config.max_removal_percent
    has_tables = job.declared or job.is_discovered or job.config.tables
    few = has_tables and removed < _HANDFUL
    if job.allow_mass_removal or few or 100 * min(removed, managed) <= limit * managed:
        return
    yield codes.MASS_REMOVAL(
        f"This run would remove {removed:,} of the {count(managed, 'thing')} that it manages in DataHub, "
        f"which is over {limit:g}%. Nothing was removed.",
        "If the config is as you mean it, run again with --allow-mass-removal.",
    )


def _other_deployment(job: Job, theirs: TableRef) -> Finding:
    datasets = sorted({".".join(ref.dataset_ref) for ref in job.identity.tables})
    return codes.OTHER_DEPLOYMENT(
        f"This run builds its tables in {first_few(datasets, 3)}, but DataHub's record of this pipeline has others, "
        f"such as {theirs}. It is taken for another deployment, and nothing was sent.",
        "Declare `environments`, and choose one with --env. If this is another pipeline, give it a "
        "datahub.pipeline_name of its own. If the tables have really moved, run once with --allow-mass-removal.",
    )


def _other_pipelines(job: Job, state: ManagedState) -> Iterator[Finding]:
    if not state.unrecognised_tables:
        return
    held = f"DataHub's record holds {count(state.unrecognised_tables, 'table')} of pipelines with no name"
    remedy = "Give each config a datahub.pipeline_name of its own."
    if job.declared or job.identity.is_rules_only:
        yield codes.OTHER_PIPELINE(f"{held}, and none is taken for this config. They were left alone.", remedy)
    else:
        message = f"The config has no tables. {held}, and any could be this one. Nothing was removed."
        yield codes.MASS_REMOVAL(message, f"Put its tables back. {remedy}")
