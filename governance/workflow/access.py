"""The taxonomies' part of plan and apply, which comes before any table's."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

from governance.access import Place, Taxonomy
from governance.bigquery.history import JobHistory
from governance.bigquery.warehouse import Warehouse
from governance.checks.masks import check_mask_types, check_masked_accounts
from governance.codes import access as codes
from governance.codes.bigquery import HIDDEN_COLUMN_EXPOSED, TAG_WRONG_LOCATION
from governance.config import Config
from governance.config.taxonomies import TaxonomySettings
from governance.findings import Finding, ServiceError, count
from governance.model import Provenance
from governance.plan.access import AccessChange, Part, after, diff_taxonomy, in_order, planned_name
from governance.plan.protection import HiddenColumn
from governance.resolve import remedies
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.tag_names import tag_identity


@dataclass(frozen=True)
class AccessPlan:
    changes: tuple[AccessChange, ...] = ()
    findings: tuple[Finding, ...] = ()


def plan_access(config: Config, warehouse: Warehouse, *, remove_readers: bool) -> AccessPlan:
    """From here on, the warehouse shows the taxonomies as they will be."""
    changes: list[AccessChange] = []
    findings: list[Finding] = []
    for index, declared in enumerate(config.taxonomies):
        at = config.where("taxonomies", index)
        for place in declared.places:
            try:
                live, known = _read(declared, place, warehouse)
            except ServiceError as error:
                findings += error.findings
                continue
            results = list(diff_taxonomy(declared, place, live, at, remove_readers=remove_readers))
            own = [each for each in results if isinstance(each, AccessChange)]
            findings += (each for each in results if isinstance(each, Finding))
            if config.keeps_taxonomies_of(place.project):
                changes += [*own, *_unverified_grants(declared, known)]
                warehouse.taxonomies.planned.append(after(known, own))
                unread = _unread(declared, known, remove_readers=remove_readers)
                findings += (warehouse.taxonomies.refusals[resource] for resource in unread)
            elif own:
                message = f'"{place.title}" in {place.location} needs {count(len(own), "change")}, which this '
                message += f"environment may not make, as it lists no dataset of {place.project}."
                remedy = "Sync production. To let this environment keep it, declare `taxonomies` in its own section."
                findings.append(codes.TAXONOMY_NOT_KEPT(message, remedy, at=at))
    return AccessPlan(tuple(in_order(changes)), tuple(findings))


def _read(declared: TaxonomySettings, place: Place, warehouse: Warehouse) -> tuple[Taxonomy | None, Taxonomy]:
    """The live taxonomy, and the same or else an empty one."""
    live = warehouse.taxonomies.find(place)
    empty = Taxonomy(place, planned_name(place), grants=frozenset())
    known = warehouse.taxonomies.with_policies(live or empty, declared.tags)
    return live and known, known


def _unverified_grants(declared: TaxonomySettings, live: Taxonomy) -> Iterator[AccessChange]:
    """They may be missing. As changes, they hold back enforcement until the writer has seen them in place."""
    for title, settings in declared.tags.items():
        tag = live.tag(title)
        if tag and tag.grants is None:
            yield from (AccessChange(live.place, Part.READER, title, member=each) for each in settings.readers)


def _unread(declared: TaxonomySettings, live: Taxonomy, *, remove_readers: bool) -> Iterator[str]:
    """What the run needs and could not read."""
    for title, settings in declared.tags.items():
        tag = live.tag(title)
        if tag is None:
            continue
        if tag.grants is None and (settings.readers or remove_readers):
            yield tag.name
        if tag.masks is None and settings.mask:
            yield live.place.parent
        if settings.mask or remove_readers:
            yield from (mask.name for mask in tag.masks or () if mask.grants is None)


def tags_not_ready(left: Iterable[AccessChange], warehouse: Warehouse) -> set[str]:
    """By tag_identity, those that no column has yet and whose readers are not all in, so would lock them out."""
    names = {name for each in left if each.part is Part.READER and each.grants for name in tags_under(each, warehouse)}
    if not names:
        return names
    in_use = (column.policy_tag for table in warehouse.live.values() for column in table.columns.values())
    return names - set(map(tag_identity, filter(None, in_use)))


def tags_under(change: AccessChange, warehouse: Warehouse) -> set[str]:
    """By tag_identity, a change's tag and its descendants."""
    try:
        live = warehouse.taxonomies.find(change.place)
    except ServiceError:
        return set()  # Then its tags cannot be looked up or changed either.
    if live is None:
        return set()
    top = live.tag(change.tag or "")
    return {tag_identity(tag.name) for tag in live.tags.values() if top in list(live.upwards(tag.title))}


def without_tags(resolution: Resolution, names: set[str]) -> Resolution:
    """Their columns stay hidden, with no tag to take, and so are found to be exposed."""
    tables = dict(resolution.tables)
    for ref, table in tables.items() if names else ():
        columns = dict(table.columns)
        for key, column in columns.items():
            if column.decision.tag and tag_identity(column.decision.tag) in names:
                columns[key] = replace(column, decision=replace(column.decision, tag=None))
        tables[ref] = replace(table, columns=MappingProxyType(columns))
    return replace(resolution, tables=tables)


def without_echoes(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """A taxonomy in the wrong location is one finding, which lists the columns that it leaves readable."""
    causes = (each for each in findings if each.code is TAG_WRONG_LOCATION)
    listed = {column for each in causes for column in each.details.get("columns", ())}

    def is_echo(finding: Finding) -> bool:
        return finding.code is HIDDEN_COLUMN_EXPOSED and f"{finding.table}.{finding.column}" in listed

    return tuple(each for each in findings if not is_echo(each))


def mask_findings(project: Project, resolution: Resolution, history: JobHistory | None) -> Iterator[Finding]:
    built = {ref for ref, table in project.tables.items() if table.definition.provenance is Provenance.BUILT}
    yield from check_masked_accounts(project.config, history.accounts_that_fill(built) if history else ())
    yield from check_mask_types(resolution, project.config)


def public_tags(columns: Sequence[HiddenColumn], warehouse: Warehouse) -> Iterator[Finding]:
    readers = warehouse.taxonomies.readers(column.tag for column in columns if column.tag)
    for table, column, live, tag in columns:
        public = readers[tag].public if tag else None
        info = warehouse.find_tag(tag) if tag else None
        if public and info and info.enforced:
            masked = f" Its mask, {public.rule}, gives away part of the value or a hash of it." if public.rule else ""
            yield codes.TAG_PUBLIC(
                f'{live.ref}.{column.path} is hidden, but its tag "{info.title}" is open to {public.member}, '
                f"by a grant on {public.through}.{masked}",
                "Take that grant away. If all who can query the table may read the column, say why."
                + remedies.waive(codes.TAG_PUBLIC, live.ref),
                table=live.ref,
                column=column.path,
                at=column.decision.declared_at or table.declared_at,
            )
