"""The taxonomies' part of applying a saved plan, and of a rollback."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from governance.access import is_public
from governance.bigquery.warehouse import Warehouse
from governance.codes.bigquery import ROLLBACK_SKIPPED
from governance.codes.config import OUTSIDE_ENVIRONMENT
from governance.config import Config
from governance.findings import Finding, InputError, ServiceError
from governance.plan.access import AccessChange, Part, planned_tag
from governance.plan.changes import Aspect, Change
from governance.tag_names import tag_identity
from governance.workflow.access import tags_under


def require_kept(config: Config, changes: Iterable[AccessChange], subject: str) -> None:
    for project in sorted({change.place.project for change in changes}):
        if not config.keeps_taxonomies_of(project):
            message = f'{subject} a taxonomy of {project}, but the environment "{config.environment_name}" keeps '
            raise InputError(OUTSIDE_ENVIRONMENT(message + "none there.", "Choose the environment that made it."))


def with_real_tags(changes: Iterable[Change], warehouse: Warehouse, not_ready: set[str]) -> Iterator[Change]:
    """A plan names a new tag by its display name. A tag that is not there, or not ready, is not set."""
    for change in changes:
        if change.aspect is not Aspect.POLICY_TAG or not isinstance(change.new, str):
            yield change
            continue
        name = _real_name(change.new, warehouse)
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


def access_to_undo(written: Sequence[AccessChange], *, allow_untag: bool) -> list[AccessChange]:
    """Only readers are restored."""
    return [each.reversed() for each in written if _is_undone(each, written, allow_untag)]


def without_lockouts(
    undo: Iterable[AccessChange], staying: Iterable[Change], warehouse: Warehouse
) -> list[AccessChange]:
    """A service account may be the pipeline, which could read a column before the run tagged it, and still must."""
    tags = {tag_identity(str(change.new)) for change in staying if change.aspect is Aspect.POLICY_TAG}

    def locks_out(change: AccessChange) -> bool:
        is_pipeline = change.part is Part.READER and (change.member or "").startswith("serviceAccount:")
        return is_pipeline and change.removes and not tags.isdisjoint(tags_under(change, warehouse))

    return [change for change in undo if not locks_out(change)]


def not_undone(written: Iterable[AccessChange], undo: Sequence[AccessChange]) -> Iterator[Finding]:
    """A finding for each taxonomy of which something stays."""
    for place in sorted({each.place for each in written if each.reversed() not in undo}):
        yield ROLLBACK_SKIPPED(
            f'Some changes to "{place.title}" in {place.location} stay. No taxonomy, tag or mask is deleted, '
            "enforcement is not turned off, no tag is opened to everyone, and no tag in use loses its first readers, "
            "or a service account that must read the columns which the run tagged."
        )


def _is_undone(change: AccessChange, written: Sequence[AccessChange], allow_untag: bool) -> bool:
    if change.member is None or change.removes:
        return change.member is not None and not is_public(change.member)
    # To take away a tag's first readers would lock the pipeline out of the columns that keep the tag.
    own = [each for each in written if each.place == change.place]
    is_new_tag = any(each.part is Part.TAG and each.tag == change.tag for each in own)
    return allow_untag if is_new_tag else not any(each.part is Part.ENFORCEMENT for each in own)
