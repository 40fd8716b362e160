"""What a sync of this config would read and write, by dataset, worked out from the tables that it starts from."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from governance.bigquery.failures import lacks_grant
from governance.bigquery.warehouse import Warehouse
from governance.config import Config
from governance.config.environments import projects_named_by
from governance.findings import ServiceError, Stop
from governance.model import Access, DatasetRef, LiveTable, LiveTables, Reason, ResolvedTable, TableRef
from governance.resolve.authorised import left_to_iam, relies_on_iam
from governance.resolve.mirrors import live_origins, mirror_table_of
from governance.resolve.project import Project
from governance.resolve.reader import Offline
from governance.resolve.resolution import Resolution
from governance.resolve.resolver import Resolver
from governance.resolve.undeclared import datasets_to_search, rules_for_undeclared
from governance.tag_names import TagInfo
from governance.workflow.reading import may_hold_hidden_values

MOST_INPUTS = 200


@dataclass
class DatasetNeeds:
    """Tables are by name, or by a glob."""

    read: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    tagged: set[str] = field(default_factory=set)
    tags: set[str] = field(default_factory=set)
    """As the config names them."""
    routines: set[str] = field(default_factory=set)
    unusual: set[str] = field(default_factory=set)
    """Seen to be unreadable, or to have a data policy or a governance tag. No other table can stand for these."""
    is_listed: bool = False
    must_be_visible: bool = False
    """A project's listing leaves out, with no error, a dataset that the account cannot see."""
    access_list_is_read: bool = False

    def tag(self, name: str) -> None:
        self.written.add(name)
        self.tagged.add(name)


Needs = dict[DatasetRef, DatasetNeeds]


@dataclass
class PolicyNeeds:
    attached_from: set[str] = field(default_factory=set)
    """The projects of data policies on tables that are written to. A change to any column sends them back."""
    listed_in: set[tuple[str, str]] = field(default_factory=set)
    """The projects and regions where only a listing of data policies shows whether a governance tag protects."""


@dataclass(frozen=True)
class _Recorder(Offline):
    """Notes what the resolver would ask of BigQuery."""

    needs: Needs = field(default_factory=lambda: defaultdict(DatasetNeeds))

    def read(self, refs: Iterable[TableRef]) -> LiveTables:
        asked = list(refs)
        for ref in asked:
            self.needs[ref.dataset_ref].read.add(ref.name)
        return super().read(asked)

    def find_tag(self, name: str) -> TagInfo:
        return TagInfo(name, None, enforced=True)

    def tables(self, project: str, dataset: str) -> list[TableRef]:
        self.needs[project, dataset].is_listed = True
        return []

    def ignores_case(self, project: str, dataset: str) -> bool:
        self.needs[project, dataset].must_be_visible = True
        return False

    def routines(self, refs: Iterable[TableRef]) -> Mapping[TableRef, str | None]:
        for ref in refs:
            self.needs[ref.dataset_ref].routines.add(ref.name)
        return {}


def declared_needs(project: Project, known: LiveTables | None = None) -> tuple[Resolution, Needs]:
    recorder = _Recorder(known or {}, expects_side_tables=True)
    resolution = Resolver(project, recorder).managed_tables()
    needs = recorder.needs
    for table in resolution.in_bigquery:
        _add_table(table, needs[table.ref.dataset_ref])
        recorder.read(key.parent for key in table.foreign_keys)
    for column in left_to_iam(project.config, resolution):
        needs[column.table.dataset_ref].access_list_is_read = True
    for ref in resolution.irrelevant:
        needs[ref.dataset_ref].read.discard(ref.name)
        needs[ref.dataset_ref].written.discard(ref.name)
        needs[ref.dataset_ref].is_listed &= ref.name != "*"
    globs = [glob for mirror in project.config.mirrors for glob in (mirror.from_, mirror.to) if "*" in glob]
    for (_, dataset), own in needs.items():
        own.must_be_visible |= any(fnmatchcase(dataset, glob) for glob in globs)
    return resolution, needs


def live_needs(project: Project, needs: Needs, warehouse: Warehouse) -> Needs:
    """With what only BigQuery shows of the pipeline's inputs: a tag that flows on from one, or what a view reads."""
    inputs: dict[TableRef, LiveTable | ServiceError | None] = {}
    with suppress(Stop):  # Each dataset's own check will meet it again.
        while True:
            unread = [ref for ref in _inputs(project, needs) if ref not in inputs]
            fetched = dict(warehouse.fetch(unread[: MOST_INPUTS - len(inputs)]))
            inputs |= fetched
            may_be_origins = fetched and relies_on_iam(project.config)
            if not (may_be_origins or any(map(_adds_needs, fetched.values()))):
                break
            _, needs = declared_needs(project, warehouse.live)
    for ref, table in inputs.items():
        if _is_unusual(table):
            needs[ref.dataset_ref].unusual.add(ref.name)
    return needs


def _inputs(project: Project, needs: Needs) -> list[TableRef]:
    read = {TableRef(*dataset, name) for dataset, own in needs.items() for name in own.read if "*" not in name}
    return sorted(read - project.built)


def _adds_needs(table: LiveTable | ServiceError | None) -> bool:
    return isinstance(table, LiveTable) and (table.kind.is_view or any(each.is_marked for each in table.leaves))


def _is_unusual(table: LiveTable | ServiceError | None) -> bool:
    if isinstance(table, LiveTable):
        return any(column.other_protection or column.governance_tag for column in table.leaves)
    return table is not None and lacks_grant(table.findings[0])


def _add_table(table: ResolvedTable, needs: DatasetNeeds) -> None:
    name = table.ref.name
    needs.read.add(name)
    takes_tags = table.kind.holds_tags and may_hold_hidden_values(table) and not _has_only_others_tags(table)
    if takes_tags:
        decisions = (column.decision for column in table.columns.values())
        needs.tags.update(each.tag for each in decisions if each.tag and each.needs_protection)
    if table.access is Access.NONE:
        return
    if takes_tags:
        needs.tag(name)
    elif table.access is Access.KEEP or _has_metadata(table):
        needs.written.add(name)


def _has_only_others_tags(table: ResolvedTable) -> bool:
    """Those stay as they are."""
    reasons = {column.decision.reason for column in table.columns.values() if column.decision.is_hidden}
    return reasons == {Reason.LIVE} and not table.blind_spot


def _has_metadata(table: ResolvedTable) -> bool:
    """A source that the config says nothing about is only read."""
    is_described = table.description or any(column.description for column in table.columns.values())
    return bool(is_described or table.owners or table.catalogue or table.primary_key or table.foreign_keys)


def add_found_tables(project: Project, needs: Needs, warehouse: Warehouse) -> None:
    """Mirrors, copies and undeclared tables, which only BigQuery's listings show. The first two may take a tag."""
    config = project.config
    own = {dataset for dataset, each in needs.items() if each.read}
    for rule in rules_for_undeclared(config):
        for dataset in datasets_to_search(rule, project, own, warehouse):
            needs[dataset].is_listed = True
            needs[dataset].read.add(rule.table_pattern)
    projects = sorted({name for name, _ in needs})
    for mirror in config.mirrors:
        for origin in live_origins(mirror, projects, warehouse):
            copy = mirror_table_of(mirror, origin)
            needs[origin.dataset_ref].read.add(origin.name)
            if copy and config.may_write_to(copy):
                needs[copy.dataset_ref].tag(copy.name)
    for ref in _protected_datasets(config, warehouse):
        needs[ref.dataset_ref].tag(ref.name)
    for failure in warehouse.failures:
        if failure.table is None:
            raise ServiceError(failure)
        # The dataset's own check will meet it again.
        needs[failure.table.dataset_ref].is_listed = True


def _protected_datasets(config: Config, warehouse: Warehouse) -> list[TableRef]:
    copies = config.copies
    if not (copies and copies.protect):
        return []
    projects = sorted({*copies.projects, *projects_named_by(copies.protect)})
    refs = (TableRef(project, dataset, "*") for project in projects for dataset in warehouse.datasets(project))
    return [ref for ref in refs if copies.protects(ref) and config.may_write_to(ref)]
