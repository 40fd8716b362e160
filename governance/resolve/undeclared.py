"""A glob such as raw.* also fits tables that nothing declares. No run writes to those, so it must judge them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from governance.codes.config import UNDECLARED_EXPOSED
from governance.config import Config
from governance.findings import Finding, first_few
from governance.model import ColumnRef, LiveTable, ResolvedTable, TableRef
from governance.resolve import remedies
from governance.resolve.origins import in_family
from governance.resolve.project import Project
from governance.resolve.reader import TableReader
from governance.resolve.resolution import Resolution
from governance.resolve.resolver import Resolver
from governance.resolve.rules import Rule, Rules, datasets_fitting
from governance.resolve.views import leaves_under


def undeclared_tables(project: Project, resolution: Resolution, reader: TableReader) -> Iterator[Finding]:
    """One finding for each rule and dataset."""
    rules = rules_for_undeclared(project.config)
    if not rules:
        return
    resolver = Resolver(project, reader)
    own = {ref[:2] for ref in resolution.live}
    for rule in rules:
        listed = reader.tables_in(datasets_to_search(rule, project, own, reader))
        tables = reader.read(_unjudged([ref for ref in listed if ref.matches(rule.written.match)], resolution))
        # Only these are traced, since a view may read tables that are none of this account's concern.
        suspects = (live for live in tables.values() if _untagged(live, rule.hidden_paths))
        readable: dict[tuple[str, str], list[ColumnRef]] = {}
        for live, traced in resolver.each(suspects):
            paths = _readable(live, traced.table(live.ref), rule)
            readable.setdefault(live.ref[:2], []).extend(ColumnRef(live.ref, path) for path in paths)
        yield from (_finding(rule, columns) for columns in readable.values() if columns)


def rules_for_undeclared(config: Config) -> list[Rule]:
    """A glob that names no dataset or project means only the pipeline's tables."""
    return [rule for rule in Rules(config).all if rule.hidden_paths and rule.reaches_undeclared]


def datasets_to_search(
    rule: Rule, project: Project, own: Collection[tuple[str, str]], reader: TableReader
) -> list[tuple[str, str]]:
    """Those that the rule fits, less the ones that another target answers for. The run reads tables in its `own`."""
    in_production = (table.definition.in_production for table in project.tables.values())
    of_production = {ref[:2] for ref in in_production if ref}
    environment = project.config.environment

    def is_this_target_s(dataset: tuple[str, str]) -> bool:
        if environment:
            return environment.lists(TableRef(*dataset, "*"))
        return dataset in own or dataset not in of_production

    return list(filter(is_this_target_s, datasets_fitting(rule, own, reader)))


def _unjudged(listed: Sequence[TableRef], resolution: Resolution) -> list[TableRef]:
    """The run has judged its own tables and the stored ones that they read, under any spelling that BigQuery takes."""
    inputs = (ref for ref, table in resolution.upstreams.items() if not table.kind.is_view)
    judged = {*resolution.tables, *inputs}
    respelt = {ref.lower() for ref in judged.difference(listed) if ref in resolution.live}
    return [ref for ref in listed if ref not in judged and ref.lower() not in respelt]


def _untagged(live: LiveTable, paths: Iterable[str]) -> list[str]:
    return [leaf.path for path in paths for leaf in leaves_under(live, path) if not leaf.is_protected]


def _readable(live: LiveTable, table: ResolvedTable, rule: Rule) -> Iterator[str]:
    """A later rule may have exempted the column, and a view may read a protected one."""
    for path in _untagged(live, rule.hidden_paths):
        decision = table.decision(path)
        if decision.needs_protection and not decision.protected_upstream:
            yield path


def _finding(rule: Rule, columns: list[ColumnRef]) -> Finding:
    first, *others = columns
    by_family = {in_family(column): column for column in columns}
    finding = UNDECLARED_EXPOSED(
        f'The rule for "{rule.written.match}" hides {first_few(list(by_family), 5)}, '
        "but a run tags only the tables that are declared.",
        "Declare them, and the rule will tag them. Or leave the dataset out of the rule, "
        "so that it means only the pipeline's tables." + remedies.declare(each.table for each in by_family.values()),
        table=first.table,
        column=first.path,
        at=rule.at,
    )
    return replace(finding, also=tuple(others))
