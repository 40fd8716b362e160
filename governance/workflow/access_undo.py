"""The taxonomies' part of a rollback. Only readers are restored, and never so as to lock the pipeline out."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from governance.access import is_public
from governance.bigquery.tag_use import tables_in, tagged_columns
from governance.bigquery.warehouse import Warehouse
from governance.codes.bigquery import ROLLBACK_SKIPPED
from governance.codes.config import NOTHING_DECLARED
from governance.config import Config
from governance.config.environments import projects_named_by
from governance.findings import Finding, InputError, Stop
from governance.model import BIGQUERY, ColumnRef, TableRef
from governance.plan.access import AccessChange, Part
from governance.plan.changes import Aspect, Change
from governance.plan.readiness import is_service_account
from governance.storage.journal import journals_in
from governance.workflow.access import tags_under
from governance.workflow.project import load_project


def access_to_undo(written: Sequence[AccessChange], *, allow_untag: bool) -> list[AccessChange]:
    return [each.reversed() for each in written if _is_undone(each, written, allow_untag)]


def not_undone(written: Iterable[AccessChange], undo: Sequence[AccessChange]) -> Iterator[Finding]:
    """A finding for each taxonomy of which something stays."""
    for place in sorted({each.place for each in written if each.reversed() not in undo}):
        yield ROLLBACK_SKIPPED(
            f'Some changes to "{place.title}" in {place.location} stay. No taxonomy, tag or mask is deleted, '
            "enforcement is not turned off, no tag is opened to everyone, and no tag in use loses its first readers."
        )


def _is_undone(change: AccessChange, written: Sequence[AccessChange], allow_untag: bool) -> bool:
    if change.member is None:
        return False
    if change.removes:
        return not is_public(change.member)
    # To take away a tag's first readers would lock the pipeline out of the columns that keep the tag.
    if _is_on_new_tag(change, written):
        return allow_untag
    return not any(each.part is Part.ENFORCEMENT and each.place == change.place for each in written)


def _is_on_new_tag(change: AccessChange, written: Iterable[AccessChange]) -> bool:
    return any(each.part is Part.TAG and (each.place, each.tag) == (change.place, change.tag) for each in written)


def may_lock_out(change: AccessChange, written: Iterable[AccessChange]) -> bool:
    """Any service account may be the pipeline, and so may be any of a tag's first readers."""
    may_be_pipeline = change.part is Part.READER and is_service_account(change.member or "")
    return change.removes and (may_be_pipeline or _is_on_new_tag(change, written))


class TagSearch(NamedTuple):
    """For the columns that still need a reader, whichever run tagged them."""

    config: Config
    warehouse: Warehouse
    journal_dirs: Collection[Path]
    undone: Iterable[Change]
    """What a dry run would have changed by now."""

    def still_needed(self, removals: Sequence[AccessChange]) -> dict[AccessChange, Finding]:
        """The removals that are not to be made, and why."""
        if not removals:
            return {}
        needed: dict[AccessChange, Finding] = {}
        going = {ColumnRef(each.table, each.target or "") for each in self.undone if each.untags and each.removes}
        try:
            names = {each: tags_under(each, self.warehouse) for each in removals}
            for column, tag in tagged_columns(self.warehouse.api, self._tables(removals)):
                for change in removals:
                    if tag in names[change] and column not in going:
                        needed.setdefault(change, _stays(change, f"{column} still has that tag, or one under it."))
                if len(needed) == len(removals):
                    break
        except Stop as error:
            why = f"it is not known whether a column still has that tag. {error.findings[0].message}"
            return {change: needed.get(change) or _stays(change, why) for change in removals}
        return needed

    def _tables(self, removals: Sequence[AccessChange]) -> Iterator[TableRef]:
        """The likeliest first: those that the journals and the config name, and then the rest of their projects."""
        changes = (change for folder in self.journal_dirs for each in journals_in(folder) for change in each.changes)
        journalled = [change.table for change in changes if change.aspect is Aspect.POLICY_TAG]
        named = dict.fromkeys(chain(journalled, _own_tables(self.config)))
        yield from named
        projects = {ref.project for ref in named} | {each.place.project for each in removals}
        locations = {each.place.location for each in removals}
        for project in sorted(projects.union(_other_projects(self.config))):
            yield from (ref for ref in tables_in(self.warehouse.api, project, locations) if ref not in named)


def _own_tables(config: Config) -> list[TableRef]:
    """Not those that the pipeline only reads, which may be in anyone's project."""
    tables = load_project(config).tables.values()
    if not (tables or config.mirrors):
        raise InputError(NOTHING_DECLARED("There is no config that says where other runs have set it."))
    own = (each for each in tables if each.hides_something or each.is_built)
    return [each.ref for each in own if each.platform == BIGQUERY]


def _other_projects(config: Config) -> Iterator[str]:
    """Where a mirror, a copy or another environment may have the tag."""
    yield from (project for mirror in config.mirrors for project in mirror.project)
    globs = list(config.copies.protect if config.copies else ())
    for name in config.declared_environments:
        environment = config.in_environment(name).environment
        globs += environment.datasets if environment else ()
    yield from projects_named_by(globs)


def _stays(change: AccessChange, why: str) -> Finding:
    return ROLLBACK_SKIPPED(
        f'{change.member} stays a reader of "{change.title}" in {change.place.location}, as {why}',
        "To take the grant away all the same, unlist it and run `governance sync --remove-readers`.",
    )
