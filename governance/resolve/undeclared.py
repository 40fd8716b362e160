"""A glob such as raw.* also fits tables that nothing declares. No run writes to those, so it must judge them."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from governance.codes.config import UNDECLARED_EXPOSED
from governance.config import Config
from governance.findings import Finding, first_few
from governance.model import ColumnRef, DatasetRef, LiveColumn, LiveTable, TableRef
from governance.resolve import remedies
from governance.resolve.origins import in_family
from governance.resolve.project import Project
from governance.resolve.reader import TableReader
from governance.resolve.resolution import Resolution
from governance.resolve.resolver import Resolver
from governance.resolve.rules import Rule, Rules, datasets_fitting
from governance.resolve.views import leaves_under, view_bases


def with_undeclared(project: Project, resolution: Resolution, reader: TableReader) -> Resolution:
    """With one finding for each rule and dataset, and the tags that must be seen to protect the other columns."""
    rules = rules_for_undeclared(project.config)
    if not rules:
        return resolution
    findings: list[Finding] = []
    tagged: dict[ColumnRef, LiveTable] = {}
    resolver = Resolver(project, reader)
    own = {ref.dataset_ref for ref in resolution.live}
    for rule in rules:
        listed = reader.tables_in(datasets_to_search(rule, project, own, reader))
        tables = reader.read(_unjudged([ref for ref in listed if ref.matches(rule.written.match)], resolution))
        # Only these are traced, since a view may read tables that are none of this account's concern.
        suspects = (live for live in tables.values() if _named_leaves(live, rule))
        readable: dict[DatasetRef, list[ColumnRef]] = {}
        for live, traced in resolver.each(suspects):
            for leaf in _hidden_leaves(live, traced, rule):
                # A stored column is its own base.
                bases = view_bases(traced, ColumnRef(live.ref, leaf.key))
                tagged |= bases.tagged
                if not (bases.are_protected_after(resolution) if live.kind.is_view else leaf.is_protected):
                    readable.setdefault(live.ref.dataset_ref, []).append(ColumnRef(live.ref, leaf.path))
        findings += (_finding(rule, columns) for columns in readable.values())
    return replace(resolution.relying_on(tagged), findings=(*resolution.findings, *findings))


def rules_for_undeclared(config: Config) -> list[Rule]:
    """A glob that names no dataset or project means only the pipeline's tables."""
    return [rule for rule in Rules(config).all if rule.hidden_paths and rule.reaches_undeclared]


def datasets_to_search(
    rule: Rule, project: Project, own: Collection[DatasetRef], reader: TableReader
) -> list[DatasetRef]:
    """Those that the rule fits, less the ones that another target answers for. The run reads tables in its `own`."""
    in_production = (table.definition.in_production for table in project.tables.values())
    of_production = {ref.dataset_ref for ref in in_production if ref}
    environment = project.config.environment

    def is_this_target_s(dataset: DatasetRef) -> bool:
        if environment:
            return dataset in own or environment.lists(TableRef(*dataset, "*"))
        return dataset in own or dataset not in of_production

    return list(filter(is_this_target_s, datasets_fitting(rule, own, reader)))


def _unjudged(listed: Sequence[TableRef], resolution: Resolution) -> list[TableRef]:
    """The run has judged its own tables and the stored ones that they read, under any spelling that BigQuery takes."""
    inputs = (ref for ref, table in resolution.upstreams.items() if not table.kind.is_view)
    judged = {*resolution.tables, *inputs}
    respelt = {ref.lower() for ref in judged.difference(listed) if ref in resolution.live}
    return [ref for ref in listed if ref not in judged and ref.lower() not in respelt]


def _named_leaves(live: LiveTable, rule: Rule) -> list[LiveColumn]:
    return [leaf for path in rule.hidden_paths for leaf in leaves_under(live, path)]


def _hidden_leaves(live: LiveTable, traced: Resolution, rule: Rule) -> list[LiveColumn]:
    """A later rule may have exempted the column."""
    table = traced.table(live.ref)
    return [leaf for leaf in _named_leaves(live, rule) if table.decision(leaf.key).needs_protection]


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
