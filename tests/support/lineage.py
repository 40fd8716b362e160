"""Tables for tests of the resolver, which sees BigQuery only through a reader."""

from dataclasses import replace

from governance.config import Config
from governance.model import (
    DeclaredColumn,
    DeclaredTable,
    Definition,
    Kind,
    LiveColumn,
    LiveTable,
    Provenance,
    TableRef,
    by_key,
)
from governance.resolve.project import Project
from governance.resolve.resolver import Resolver
from governance.tag_names import TagInfo
from support.pipelines import OTHER_TAG, TAG

STRICT = OTHER_TAG


def ref(name):
    return TableRef(*["p", "d", *name.split(".")][-3:]) if name.count(".") != 1 else TableRef("p", *name.split("."))


def table(name, columns="", sql=None, *, upstreams=(), says=None, **more):
    """Columns are dotted paths between spaces. One that ends in ! has TAG, and in !! has STRICT."""
    found = {}
    for word in columns.split():
        path = word.rstrip("!")
        for end in range(1, path.count(".") + 1):
            parent = ".".join(path.split(".")[:end])
            found.setdefault(parent, DeclaredColumn(parent, type="STRUCT"))
        tag = (None, TAG, STRICT)[len(word) - len(path)]
        found[path] = DeclaredColumn(path, hidden=True if tag else None, policy_tag=tag)
    for path, settings in (says or {}).items():
        found[path] = replace(found.get(path, DeclaredColumn(path)), **settings)
    scripts = (sql,) if isinstance(sql, str) else tuple(sql or ())
    more.setdefault("definition", Definition(Provenance.BUILT))
    return DeclaredTable(
        ref(name), columns=by_key(found.values()), sql=scripts, upstreams=tuple(map(ref, upstreams)), **more
    )


def view(name, columns, sql, **more):
    return table(name, columns, sql, kind=Kind.VIEW, **more)


def as_live(table):
    if isinstance(table, LiveTable):
        return table
    columns = by_key(
        LiveColumn(c.path, c.description, c.type, c.repeated, c.policy_tag) for c in table.columns.values()
    )
    query = table.sql[0] if table.kind.is_view and table.sql else None
    return LiveTable(table.ref, table.kind, table.description, columns, labels=table.labels, view_query=query)


class Warehouse:
    def __init__(self, tables=(), titles=None):
        self.all = {each.ref: as_live(each) for each in tables}
        self.titles = titles or {}
        self.batches, self.listings = [], []
        self.denied = set()

    @property
    def seen(self):
        return {each.name for batch in self.batches for each in batch}

    def read(self, refs):
        if batch := list(refs):
            self.batches.append(batch)
        return {each: self.all[each] for each in batch if each in self.all}

    def datasets(self, project):
        self.listings.append(project)
        return sorted({each.dataset for each in self.all if each.project == project})

    def tables(self, project, dataset):
        self.listings.append(dataset)
        return [each for each in self.all if each[:2] == (project, dataset)]

    def tables_in(self, datasets):
        return [ref for dataset in datasets for ref in self.tables(*dataset)]

    def views(self, project, dataset):
        return [each for each in self.tables(project, dataset) if self.all[each].kind.is_view]

    def routines(self, refs):
        return {}

    def find_tag(self, name):
        return TagInfo(name, self.titles.get(name), enforced=True)


class Result:
    def __init__(self, declared, live=(), *, select=(), only=(), streams=(), **config):
        self.live = live if isinstance(live, Warehouse) else Warehouse(live)
        declared = {each.ref: each for each in declared}
        config = Config.model_validate(config)
        resolver = Resolver(Project(config, declared, tuple(streams)), self.live)
        self.resolution = resolver.managed_tables(select, only=[*map(ref, only)])
        self.tables, self.findings = self.resolution.tables, self.resolution.findings
        self.codes = [finding.code.name for finding in self.findings]
        self.names = {f"{each.dataset}.{each.name}".removeprefix("d.") for each in self.tables}

    def __getitem__(self, name):
        return self.tables[ref(name)]

    def tags(self, name):
        decisions = {key: column.decision for key, column in self[name].columns.items()}
        return {key: decision.tag for key, decision in decisions.items() if decision.needs_protection and decision.tag}

    def hidden(self, name):
        return set(self.tags(name))
