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


def access_to_undo(written: Sequence[AccessChange], *, allow_untag: bool) -> tuple[list[AccessChange], list[Finding]]:
    """Only readers are restored. Also gives a finding for each taxonomy of which something stays."""
    undo = [replace(each, removes=not each.removes) for each in written if _is_undone(each, written, allow_untag)]
    staying = {each.place for each in written if not _is_undone(each, written, allow_untag)}
    findings = [
        ROLLBACK_SKIPPED(
            f'Some changes to "{place.title}" in {place.location} stay. No taxonomy, tag or mask is deleted, '
            "enforcement is not turned off, no tag is opened to everyone, and no tag in use loses its first readers."
        )
        for place in sorted(staying)
    ]
    return undo, findings


def _is_undone(change: AccessChange, written: Sequence[AccessChange], allow_untag: bool) -> bool:
    if change.member is None or change.removes:
        return change.member is not None and not is_public(change.member)
    # To take away a tag's first readers would lock the pipeline out of the columns that keep the tag.
    own = [each for each in written if each.place == change.place]
    is_new_tag = any(each.part is Part.TAG and each.tag == change.tag for each in own)
    return allow_untag if is_new_tag else not any(each.part is Part.ENFORCEMENT for each in own)
