"""A misspelt name hides nothing, and would only seem to be that of something which is still to come."""

from collections.abc import Iterator
from functools import cache, cached_property

from governance.codes.bigquery import HIDDEN_COLUMN_MISSING
from governance.codes.config import RULE_UNMATCHED
from governance.findings import Finding, Severity
from governance.hints import Speller, did_you_mean
from governance.model import BIGQUERY, ColumnRef, DeclaredTable, LiveColumn, LiveTable, Provenance, Status, TableRef
from governance.resolve import remedies
from governance.resolve.elsewhere import OtherDatasets
from governance.resolve.project import Project
from governance.resolve.reader import BigQueryReader
from governance.resolve.resolution import Resolution
from governance.resolve.resolver import Resolver
from governance.resolve.shards import covers, family_of, is_wildcard
from governance.resolve.views import leaves_under, view_bases


def typos(project: Project, resolution: Resolution, reader: BigQueryReader) -> Iterator[Finding]:
    wrong_case = {finding.table: finding for finding in _in_wrong_case(resolution, reader)}
    yield from wrong_case.values()
    absent: list[DeclaredTable] = []
    for ref, table in project.tables.items():
        is_absent = ref in resolution.missing or (is_wildcard(ref) and not resolution.partial)
        if not (is_absent and table.platform == BIGQUERY and table.hides_something) or ref in wrong_case:
            continue
        family = family_of(ref)
        listed = reader.tables(*ref.dataset_ref) if is_wildcard(family) else []
        shards = [each for each in listed if covers(family, each)]
        if shards:
            yield from _in_no_shard(table, shards, resolution)
        elif table.definition.provenance in (Provenance.RULE, Provenance.READ):
            absent.append(table)
    yield from _Lookalikes(project, resolution, reader.for_hints).findings(absent)


def _in_wrong_case(resolution: Resolution, reader: BigQueryReader) -> Iterator[Finding]:
    tables = resolution.tables
    named_by_rule = [ref for ref in sorted(resolution.missing) if tables[ref].definition.provenance is Provenance.RULE]
    for ref, actual in reader.case_variants(named_by_rule).items():
        yield RULE_UNMATCHED(
            f"There is no table {ref}: BigQuery minds the letter case of its name.",
            f'Did you mean "{actual}"?',
            table=ref,
            at=tables[ref].declared_at,
            severity=Severity.ERROR if tables[ref].needs_protection else None,
        )


def _in_no_shard(table: DeclaredTable, shards: list[TableRef], resolution: Resolution) -> Iterator[Finding]:
    """Schemas drift, so any one shard may lack a hidden column."""
    if not all(ref in resolution.live for ref in shards):
        return
    live = [resolution.live[ref] for ref in shards]
    for column in table.columns.values():
        if column.is_hidden and not column.optional and not any(shard.column(column.path) for shard in live):
            yield HIDDEN_COLUMN_MISSING(
                f"{table.ref}.{column.path} is hidden, but no shard has such a column.",
                did_you_mean(column.path, (leaf.path for leaf in live[-1].leaves)) or "Correct the name.",
                table=table.ref,
                column=column.path,
                at=column.declared_at or table.declared_at,
            )


class _Lookalikes:
    """Tables that exist under nearly the name of one that does not, or under its name in another dataset."""

    def __init__(self, project: Project, resolution: Resolution, reader: BigQueryReader) -> None:
        self._project, self._resolution, self._reader = project, resolution, reader
        self._listing = cache(self._list)
        self._datasets = cache(lambda project: Speller(reader.datasets(project)))

    def findings(self, absent: list[DeclaredTable]) -> Iterator[Finding]:
        """A search of the whole project costs more, so it is made only for those with no near miss."""
        unexplained = []
        for table in absent:
            finding = self._finding(table, self._near(family_of(table.ref)))
            if finding:
                yield finding
            elif not self._may_be_between_shards(table.ref):
                unexplained.append(table)
        namesakes = OtherDatasets(self._project, self._reader).namesakes({family_of(each.ref) for each in unexplained})
        yield from filter(None, (self._finding(each, namesakes.get(family_of(each.ref), [])) for each in unexplained))

    def _may_be_between_shards(self, ref: TableRef) -> bool:
        """A family such as events_intraday_* often has none, beside one that shows the dataset to be right."""
        families = (each for each in self._resolution.live if family_of(each) != each)
        return is_wildcard(ref) and any(each.dataset_ref == ref.dataset_ref for each in families)

    def _finding(self, table: DeclaredTable, others: list[TableRef]) -> Finding | None:
        """Only where another table has a column that was to be hidden, and it is readable."""
        hidden = [column.path for column in table.columns.values() if column.is_hidden]
        for live in self._reader.read(others).values():
            leaves = (leaf for path in hidden for leaf in leaves_under(live, path) if table.hides(leaf.key))
            readable = next((leaf for leaf in leaves if self._is_readable(live, leaf)), None)
            if readable:
                return RULE_UNMATCHED(
                    f"There is no table {table.ref}, and {live.ref}.{readable.path} is readable.",
                    f'Did you mean "{family_of(live.ref)}"? If it is another table that is still to come, say so.'
                    + remedies.waive(RULE_UNMATCHED, table.ref),
                    table=table.ref,
                    at=table.declared_at,
                    severity=Severity.ERROR,
                )
        return None

    def _near(self, ref: TableRef) -> list[TableRef]:
        """With a typo in the table's name, in the dataset's, or in the project's, or without its wildcard."""
        speller, by_name = self._listing(*ref.dataset_ref)
        name = speller.closest(ref.name)
        dataset = self._datasets(ref.project).closest(ref.dataset)
        _, elsewhere = self._listing(ref.project, dataset or ref.dataset)
        near = [by_name.get(name or ""), by_name.get(f"{ref.name}_*"), elsewhere.get(ref.name)]
        near += self._live_by_name.get(ref.name.lower(), ())
        return list(filter(None, near))

    def _list(self, project: str, dataset: str) -> tuple[Speller, dict[str, TableRef]]:
        """Its newest shard stands for a family."""
        by_name = {family_of(ref).name: ref for ref in sorted(self._reader.tables(project, dataset))}
        return Speller(by_name), by_name

    @cached_property
    def _live_by_name(self) -> dict[str, list[TableRef]]:
        by_name: dict[str, list[TableRef]] = {}
        for ref in self._resolution.live:
            by_name.setdefault(ref.name.lower(), []).append(ref)
        return by_name

    @cached_property
    def _resolver(self) -> Resolver:
        return Resolver(self._project, self._reader)

    def _is_readable(self, live: LiveTable, leaf: LiveColumn) -> bool:
        decision = self._resolution.table(live.ref).decision(leaf.key)
        if leaf.is_protected or decision.status in (Status.HIDDEN, Status.EXEMPT):
            return False
        if not live.kind.is_view:
            return True
        [(_, traced)] = self._resolver.each([live])
        return not view_bases(traced, ColumnRef(live.ref, leaf.key)).are_protected_after(self._resolution)
