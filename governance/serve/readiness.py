"""Which declared tags must wait for their readers. serve makes no grant, so it goes by those that it finds."""

import logging
from collections.abc import Collection, Iterator
from threading import Lock

from governance.access import Taxonomy
from governance.bigquery.access_api import AccessApi
from governance.bigquery.api import BigQuery
from governance.bigquery.failures import may_pass
from governance.bigquery.policy_tags import PolicyTags
from governance.bigquery.tag_use import tagged_columns
from governance.bigquery.taxonomies import Taxonomies
from governance.findings import ServiceError, first_few
from governance.model import BIGQUERY
from governance.plan.readiness import DeclaredTag, declared_tags
from governance.resolve.project import Project
from governance.tag_names import tag_identity

_log = logging.getLogger(__name__)


class Readiness:
    """Tags are by tag_identity."""

    def __init__(self, api: BigQuery, policy_tags: PolicyTags, access: AccessApi) -> None:
        self._api, self._policy_tags, self._access = api, policy_tags, access
        self._cleared: set[str] = set()
        """Those that were once ready or in use. A rebuild may wipe the last sign of that, so none is forgotten."""
        self._searched: Project | None = None
        """The project whose tables were last read for their tags."""
        self._lock = Lock()

    def waiting(self, project: Project, wanted: Collection[str]) -> set[str]:
        """Those of the wanted tags that are not to be set yet."""
        if self._cleared.issuperset(wanted):
            return set()
        waiting = self.look(project)
        if waiting is None:
            return set()
        self._cleared.update(name for name in wanted if name not in waiting)
        held = waiting.keys() & wanted
        for name in held:
            _log.error("%s Run `governance sync`.", waiting[name])
        return held

    def look(self, project: Project) -> dict[str, str] | None:
        """Why each waiting tag waits. None if the service failed, which is no reason to leave a column readable."""
        with self._lock:
            waiting = {}
            try:
                for name, tag, live in self._declared(project):
                    if _is_ready(tag, live):
                        self._cleared.add(name)
                    else:
                        waiting[name] = _why(tag, live)
            except ServiceError as error:
                _log.warning("The readers of the tags were not checked. %s", error)
                return None
            if waiting.keys() - self._cleared and self._searched is not project:
                self._clear_those_in_use(project)
            return {name: why for name, why in waiting.items() if name not in self._cleared}

    def _declared(self, project: Project) -> Iterator[tuple[str, DeclaredTag, Taxonomy]]:
        self._policy_tags.forget()
        taxonomies = Taxonomies(self._policy_tags, self._access, note=lambda _: None)
        for declared in project.config.taxonomies:
            for live in filter(None, map(taxonomies.find, declared.places)):
                known = taxonomies.with_policies(live, declared.tags)
                for tag in declared_tags(declared, live.place):
                    found = live.tag(tag.title)
                    if found:
                        yield tag_identity(found.name), tag, known

    def _clear_those_in_use(self, project: Project) -> None:
        refs = [ref for ref, table in project.tables.items() if table.platform == BIGQUERY]
        try:
            for _, name in tagged_columns(self._api, refs):
                self._cleared.add(name)
        except ServiceError as error:
            if any(map(may_pass, error.findings)):
                return
        self._searched = project


def _is_ready(tag: DeclaredTag, live: Taxonomy) -> bool:
    """A tag that `sync` has set up stays ready when the config gives it another reader."""
    return not tag.locked_out(live) or (live.is_enforced and tag.admits_pipeline(live))


def _why(tag: DeclaredTag, live: Taxonomy) -> str:
    members = first_few(tag.locked_out(live), 3)
    return f'The tag "{tag.place.title}/{tag.title}" in {tag.place.location} is not set, as {members} cannot read it.'
