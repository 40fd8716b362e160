"""With no pipeline, the rules hold for whatever tables a DataHub source emits."""

from collections.abc import Iterable
from dataclasses import replace

from governance.catalogue.job import Job
from governance.catalogue.urns import parse_dataset
from governance.model import DeclaredTable, Definition, Provenance, ResolvedTable
from governance.resolve.resolution import Resolution
from governance.resolve.rules import Rules
from governance.resolve.tables import as_declared

FAMILY = "rules"


def discovered_job(job: Job, entities: Iterable[str], platform_instance: str | None) -> Job:
    """The entities that no rule matches are left out. If the record has one, its metadata is removed."""
    config, rules = job.config, Rules(job.config)
    declared = {}
    targets: dict[str, ResolvedTable] = {}
    for entity in entities:
        ref, platform = parse_dataset(entity, platform_instance)
        bare = DeclaredTable(ref, platform=platform)
        matching = rules.matching(ref, {ref: bare})
        is_in_ruled_container = any(rule.fits(ref) for rule in config.datahub.containers)
        if (matching or is_in_ruled_container) and config.may_write_to(ref):
            table = rules.describe(ref, matching)
            declared[ref] = replace(table, platform=platform, definition=Definition(Provenance.RULE))
            targets[entity] = as_declared(declared[ref])
    # A recipe may leave out any table, and several recipes can share the config.
    resolution = Resolution({table.ref: table for table in targets.values()}, partial=True)
    return replace(job, declared=declared, resolution=resolution, targets=targets, family=FAMILY, is_discovered=True)
