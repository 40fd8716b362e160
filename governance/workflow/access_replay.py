"""The taxonomies' part of saving a plan, and of applying it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from governance.access import Place, Taxonomy
from governance.bigquery.access_writer import AccessWriter
from governance.bigquery.warehouse import Warehouse
from governance.codes.access import READER_UNLISTED
from governance.codes.bigquery import PLAN_STALE
from governance.codes.config import OUTSIDE_ENVIRONMENT
from governance.config import Config
from governance.findings import Finding, InputError, ServiceError, first_few
from governance.plan.access import AccessChange, Part, after, planned_tag
from governance.plan.changes import Change
from governance.plan.readiness import DeclaredTag, without_enforcement
from governance.plan.staleness import Baseline
from governance.storage.journal import Journal, journals_in
from governance.storage.saved_plan import SavedAccess
from governance.tag_names import tag_identity
from governance.workflow.access import AccessPlan, names_of, read_taxonomy, tags_not_ready


def saved_access(access: AccessPlan, changes: Iterable[Change], warehouse: Warehouse) -> SavedAccess:
    enforced = {each.place for each in access.changes if each.part is Part.ENFORCEMENT}
    new = {tag_identity(each.new_tag) for each in changes if each.new_tag}
    tags = tuple(tag for tag in access.ready if tag.place in enforced or new & names_of(tag, warehouse))
    if not any(each.member for each in access.changes):
        return SavedAccess(access.changes, tags)
    return SavedAccess(access.changes, tags, dict(sorted(warehouse.taxonomies.stamps.items())), datetime.now(UTC))


class AccessReplay:
    def __init__(self, saved: SavedAccess, warehouse: Warehouse, journal: Journal) -> None:
        self._saved, self._warehouse = saved, warehouse
        self._waiting: list[DeclaredTag] = []
        self.writer = AccessWriter(warehouse, journal, _baseline(saved, journal))
        self.findings: list[Finding] = []

    def write(self, *, remove_readers: bool) -> None:
        kept = [change for change in self._saved.changes if change.removes and not remove_readers]
        changes = [change for change in self._saved.changes if change not in kept]
        live = _read_taxonomies(self._saved.tags, self._warehouse)
        lost = _without_readers(self._saved.tags, live, changes)
        changes = without_enforcement(changes, {tag.place for tag in lost if not live[tag.place].is_enforced})
        self.writer.write(changes)
        in_place = [change for change in changes if change not in self.writer.left]
        self._waiting = list(_without_readers(self._saved.tags, live, in_place))
        self.findings = [*self.writer.findings, *map(_kept, kept), *lost.values()]

    def tags_not_ready(self) -> set[str]:
        # A grant that someone has taken away is not on its way, so its tag does not wait for it.
        failed = [change for change in self.writer.left if change not in self.writer.stale]
        return tags_not_ready(self._waiting, failed, self._warehouse)


def _baseline(saved: SavedAccess, journal: Journal) -> Baseline:
    since = saved.seen_at
    if since is None:
        return Baseline(saved.stamps, ())
    journals = journals_in(journal.path.parent, since)
    return Baseline(saved.stamps, {change for each in journals for change, at in each.landed.items() if at > since})


def _read_taxonomies(tags: Sequence[DeclaredTag], warehouse: Warehouse) -> dict[Place, Taxonomy]:
    found = {}
    for place in {tag.place for tag in tags}:
        with suppress(ServiceError):  # The run fails on its first use of the taxonomy.
            _, found[place] = read_taxonomy(place, [tag.title for tag in tags if tag.place == place], warehouse)
    return found


def _without_readers(
    tags: Iterable[DeclaredTag], live: Mapping[Place, Taxonomy], changes: Sequence[AccessChange]
) -> dict[DeclaredTag, Finding]:
    """The tags that would lock the pipeline out after these changes, as when one has been moved since the plan."""
    will_be = {place: after(live[place], (each for each in changes if each.place == place)) for place in live}
    lost = (tag for tag in tags if tag.place in live and not tag.admits_pipeline(will_be[tag.place]))
    return {tag: _lost(tag, tag.locked_out(will_be[tag.place])) for tag in lost}


def _lost(tag: DeclaredTag, members: list[str]) -> Finding:
    return PLAN_STALE(
        f'{first_few(members, 3)} can no longer read "{tag.place.title}/{tag.title}" in {tag.place.location}, '
        "so it is not enforced, or set unless it is in use.",
        "Make a new plan.",
    )


def _kept(removal: AccessChange) -> Finding:
    return READER_UNLISTED(f'{removal.member} stays a reader of "{removal.title}".', "Run with --remove-readers.")


def require_kept(config: Config, changes: Iterable[AccessChange], subject: str) -> None:
    for project in sorted({change.place.project for change in changes}):
        if not config.keeps_taxonomies_of(project):
            message = f'{subject} a taxonomy of {project}, but the environment "{config.environment_name}" keeps '
            raise InputError(OUTSIDE_ENVIRONMENT(message + "none there.", "Choose the environment that made it."))


def with_real_tags(changes: Iterable[Change], warehouse: Warehouse, not_ready: set[str]) -> Iterator[Change]:
    """A plan names a new tag by its display name. A tag that is not there, or not ready, is not set."""
    for change in changes:
        if change.new_tag is None:
            yield change
            continue
        name = _real_name(change.new_tag, warehouse)
        if name and tag_identity(name) not in not_ready:
            yield replace(change, new=name)


def _real_name(name: str, warehouse: Warehouse) -> str | None:
    planned = planned_tag(name)
    if planned is None:
        return name
    place, title = planned
    with suppress(ServiceError):  # Its column is then found to be exposed.
        taxonomy = warehouse.taxonomies.find(place)
        tag = taxonomy and taxonomy.tag(title)
        return tag.name if tag else None
    return None
