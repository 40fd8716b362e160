"""The taxonomies' part of plan and apply, which comes before any table's."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from types import MappingProxyType

from governance.access import Place, Taxonomy
from governance.bigquery.warehouse import Warehouse
from governance.codes import access as codes
from governance.config.taxonomies import TaxonomySettings
from governance.findings import Cause, Finding, ServiceError, count
from governance.model import BIGQUERY, Location
from governance.plan.access import AccessChange, Part, after, diff_taxonomy, in_order, misplaced, planned_name, unlisted
from governance.plan.inherited_readers import inherited_readers
from governance.plan.readiness import DeclaredTag, declared_tags, locking_removals, without_enforcement
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.tag_names import same_tag, tag_identity


@dataclass(frozen=True)
class AccessPlan:
    changes: tuple[AccessChange, ...] = ()
    findings: tuple[Finding, ...] = ()
    ready: tuple[DeclaredTag, ...] = ()
    waiting: tuple[DeclaredTag, ...] = ()
    """The tags that would lock readers out, even after the changes."""


def plan_access(project: Project, warehouse: Warehouse, *, remove_readers: bool) -> AccessPlan:
    """From here on, the warehouse shows the taxonomies as they will be."""
    plans = [
        plan_taxonomy(project, index, place, warehouse, remove_readers=remove_readers)
        for index, declared in enumerate(project.config.taxonomies)
        for place in declared.places
    ]
    return AccessPlan(
        tuple(in_order(change for each in plans for change in each.changes)),
        # A grant on the project is found in each location.
        tuple(dict.fromkeys(finding for each in plans for finding in each.findings)),
        tuple(tag for each in plans for tag in each.ready),
        tuple(tag for each in plans for tag in each.waiting),
    )


def plan_taxonomy(
    project: Project, index: int, place: Place, warehouse: Warehouse, *, remove_readers: bool
) -> AccessPlan:
    config = project.config
    declared, at = config.taxonomies[index], config.where("taxonomies", index)
    try:
        live, known = read_taxonomy(place, declared.tags, warehouse)
    except ServiceError as error:
        return AccessPlan(findings=error.findings)
    others = config.other_declarations(place)
    results = list(diff_taxonomy(declared, place, live, at, others, remove_readers=remove_readers))
    changes = [each for each in results if isinstance(each, AccessChange)]
    findings = [each for each in results if isinstance(each, Finding)]
    unverified = list(_unverified_grants(declared, known))

    tags = list(declared_tags(declared, place))
    locking = locking_removals(changes, tags, known)
    changes = [each for each in changes if each not in locking]
    findings += (unlisted(each, at, "It stays until the tag is under its declared parent.") for each in locking)
    will_be = after(known, [*changes, *unverified])
    waiting = [tag for tag in tags if tag.locked_out(will_be)]
    findings += _misplaced_tags(declared, will_be, {tag.title for tag in waiting}, at)
    findings += inherited_readers(declared, will_be, others or (), at)
    closed = [] if known.is_enforced else _closed_to_pipeline(declared, will_be, project, warehouse)
    findings += (_undeclared(place, title, at) for title in closed)
    if (waiting or closed) and not known.is_enforced:
        changes = without_enforcement(changes, [place])

    if config.keeps_taxonomies_of(place.project):
        warehouse.taxonomies.planned.append(after(known, changes))
        changes += unverified
        unread = _unread(declared, known, remove_readers=remove_readers)
        findings += (warehouse.taxonomies.refusals[resource] for resource in unread)
    elif changes:
        findings.append(_not_kept(place, len(changes), at))
        changes = []
        waiting += (tag for tag in tags if not tag.admits_pipeline(known))
    ready = (tag for tag in tags if tag not in waiting)
    return AccessPlan(tuple(changes), tuple(findings), tuple(ready), tuple(waiting))


def read_taxonomy(place: Place, titles: Collection[str], warehouse: Warehouse) -> tuple[Taxonomy | None, Taxonomy]:
    """The live taxonomy with these tags' policies, twice. If there is none, None and an empty one."""
    live = warehouse.taxonomies.find(place)
    empty = Taxonomy(place, planned_name(place), grants=frozenset())
    known = warehouse.taxonomies.with_policies(live or empty, titles)
    return (known if live else None), known


def _misplaced_tags(declared: TaxonomySettings, live: Taxonomy, waiting: set[str], at: Location) -> Iterator[Finding]:
    for title in declared.tags:
        tag = live.tag(title)
        finding = tag and misplaced(live.place, tag, declared.parent(title), at, locks_out=title in waiting)
        if finding:
            yield finding


def _closed_to_pipeline(
    declared: TaxonomySettings, live: Taxonomy, project: Project, warehouse: Warehouse
) -> list[str]:
    """Enforcement closes a taxonomy's undeclared tags too. These would lock the pipeline out of its tables."""
    titles = {title.lower() for title in declared.tags}
    others = [tag for tag in live.tags.values() if tag.title.lower() not in titles]
    if not others:
        return []
    tables = [table for table in project.tables.values() if table.platform == BIGQUERY]
    warehouse.read(ref for table in tables for ref in (table.ref, *table.upstreams))
    unused = not_in_use({tag_identity(tag.name) for tag in others}, warehouse)
    used = [tag.title for tag in others if tag_identity(tag.name) not in unused]
    readers = tuple(member for tag in declared.tags.values() for member in tag.readers)
    known = warehouse.taxonomies.with_policies(live, used)
    return [title for title in used if not DeclaredTag(live.place, title, (readers,)).admits_pipeline(known)]


def _undeclared(place: Place, title: str, at: Location) -> Finding:
    return codes.TAG_WOULD_CLOSE(
        f'"{place.title}" in {place.location} is not enforced, as that would lock the pipeline out of its columns '
        f'that have the tag "{title}".',
        "Declare that tag too, with its readers.",
        at=at,
        cause=Cause.UNDECLARED_TAG,
        about=title,
    )


def _not_kept(place: Place, changes: int, at: Location) -> Finding:
    return codes.TAXONOMY_NOT_KEPT(
        f'"{place.title}" in {place.location} needs {count(changes, "change")}, which this '
        f"environment may not make, as it lists no dataset of {place.project}.",
        "Sync production. To let this environment keep it, declare `taxonomies` in its own section.",
        at=at,
    )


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


def tags_not_ready(waiting: Iterable[DeclaredTag], left: Iterable[AccessChange], warehouse: Warehouse) -> set[str]:
    """By tag_identity, those that no column has yet and whose readers are not all in, so would lock them out."""
    names = {name for tag in waiting for name in names_of(tag, warehouse)}
    for change in left:
        if change.part is Part.TAG or (change.part is Part.READER and change.grants):
            with suppress(ServiceError):  # Then its tags cannot be looked up either.
                names |= tags_under(change, warehouse)
    return not_in_use(names, warehouse)


def not_in_use(names: set[str], warehouse: Warehouse) -> set[str]:
    if not names:
        return names
    in_use = (column.policy_tag for table in warehouse.live.values() for column in table.columns.values())
    return names - set(map(tag_identity, filter(None, in_use)))


def names_of(tag: DeclaredTag, warehouse: Warehouse) -> set[str]:
    """By tag_identity, whether it is planned or live."""
    title = f"{tag.place.title}/{tag.title}"
    found = warehouse.taxonomy_tags(tag.place.project, tag.place.location, title) or ()
    return {tag_identity(each.name) for each in found if same_tag(each.title, title)}


def tags_under(change: AccessChange, warehouse: Warehouse) -> set[str]:
    """By tag_identity, a change's tag and its descendants. Raises if they cannot be listed."""
    live = warehouse.taxonomies.find(change.place)
    if live is None:
        return set()
    top = live.tag(change.tag or "")
    return {tag_identity(tag.name) for tag in live.tags.values() if top in list(live.upwards(tag.title))}


def without_tags(resolution: Resolution, names: set[str]) -> Resolution:
    """Their columns stay hidden, with no tag to take, and so are found to be exposed."""
    if not names:
        return resolution
    tables = dict(resolution.tables)
    for ref, table in tables.items():
        columns = dict(table.columns)
        for key, column in columns.items():
            if column.decision.tag and tag_identity(column.decision.tag) in names:
                columns[key] = replace(column, decision=replace(column.decision, tag=None))
        tables[ref] = replace(table, columns=MappingProxyType(columns))
    return replace(resolution, tables=tables)
