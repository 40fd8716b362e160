"""Tables that the pipeline filled under an earlier name: an old dated backup, or a model's from before its alias."""

import re
from collections.abc import Callable, Iterable, Sequence

from governance.config.lineage import Mirror
from governance.model import DatasetRef, DeclaredTables, Provenance, TableRef
from governance.resolve.mirrors import mirror_table_of
from governance.resolve.pipeline_sql import PipelineSql
from governance.resolve.reader import TableReader
from governance.resolve.shards import family_of
from governance.sql.text import only_queries

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_TIME = r"(?:[_T-]?\d++)*+Z?"
_FULL_DATE = re.compile(rf"(?<!\d){_YEAR}(?:{_MONTH}{_DAY}|[_-]\d\d?[_-]\d\d?)(?:[_T-]?\d\d){{0,3}}(?!\d)")
"""Models and datasets are often named for an account or a pull request, whose number can look like any other form."""
_ONLY_YEAR = re.compile(rf"(?<!\d){_YEAR}(?!\d)")
_DATE = re.compile(
    rf"""(?=\d)(?<!\d)(?:
        {_YEAR}(?:{_MONTH}|[_-]\d\d?(?!\d)|[_-]?[QW]\d){_TIME}
      | \d\d[_-]?\d\d[_-]?{_YEAR}(?!\d){_TIME}  # The day or the month comes first.
      | \d\d{_MONTH}{_DAY}(?!\d){_TIME}
      | 1[5-9]\d{{8}}(?:\d{{3}})*+(?!\d)  # Unix time.
    )""",
    re.IGNORECASE | re.VERBOSE,
)


class EarlierTables:
    """Such a table may be someone else's by now, so it takes only tags."""

    def __init__(
        self, tables: DeclaredTables, sql: PipelineSql, mirrors: Sequence[Mirror], *, has_environment: bool
    ) -> None:
        self._tables = tables
        self._sql = sql
        self._mirrors = mirrors
        self._has_environment = has_environment
        built = [ref for ref, table in tables.items() if table.is_built]
        dated_datasets = set(filter(_FULL_DATE.search, {ref.dataset for ref in built}))
        # If most of what it builds is in such datasets, those of another date are another deployment's.
        self._spans_datasets = 2 * sum(ref.dataset in dated_datasets for ref in built) <= len(built)
        self._renamed: dict[TableRef, list[TableRef]] = {}
        """By their former name."""
        for ref in built:
            former_name = tables[ref].definition.former_name
            if former_name:
                self._renamed.setdefault(ref._replace(name=former_name), []).append(ref)
        daily = (ref for ref in built if ref.dataset in dated_datasets or _is_one_day(ref))
        self._dated: dict[TableRef, list[TableRef]] = {}
        for ref in dict.fromkeys((*daily, *self._dated_outputs())):
            if self._undated(ref) != ref:
                self._dated.setdefault(self._undated(ref), []).append(ref)
        self.with_predecessors = {ref for refs in (*self._renamed.values(), *self._dated.values()) for ref in refs}
        """The tables that may have taken the place of another."""

    def _dated_outputs(self) -> list[TableRef]:
        """Of scripts. One counts only if values from other tables can reach it, as each earlier one costs a read."""
        dated = ((table, ref) for _, table, ref in self._sql.writes if _is_dated(ref))
        outputs = [ref for table, ref in dated if self._sql.may_read_tables(table) and not self._is_model(ref)]
        outputs += (ref for ref, script in self._sql.optional_outputs if ref != script.home and _is_dated(ref))
        return outputs

    def _is_model(self, ref: TableRef) -> bool:
        """A query builds it, whatever its hooks then do to it."""
        table = self._tables.get(ref)
        return table is not None and table.is_built and any(map(only_queries, table.sql))

    def successors(self, ref: TableRef) -> list[TableRef]:
        """The tables that the pipeline now fills in place of this one."""
        found = [*self._renamed_from(ref), *self._with_other_date(ref)]
        if not found or self._sql.has_sql(ref):
            return []
        table = self._tables.get(ref)
        return [] if table and table.is_built else found

    def may_be_productions(self, ref: TableRef) -> bool:
        """Whether what seems to be a model's old table may be its table on another target."""
        if ref not in self._renamed or self._has_environment or self._sql.has_sql(ref):
            return False
        return self._may_be_in_use(self._renamed_from(ref))

    def _renamed_from(self, ref: TableRef) -> list[TableRef]:
        """No model has left a table that a source declares, or that the model reads."""
        models = self._renamed.get(ref)
        if not models:
            return []
        if self._is_in_a_source(ref):
            return []
        if any(self._reads(model, ref) for model in models):
            return []
        # A rule or a mirror has it written to, so a table that may be production's would take this target's tags.
        is_mirrored = any(mirror_table_of(mirror, ref) for mirror in self._mirrors)
        table = self._tables.get(ref)
        is_written = is_mirrored or (table and table.hides_something)
        return [] if is_written and self._may_be_in_use(models) else models

    def _is_in_a_source(self, ref: TableRef) -> bool:
        return ref in self._tables and self._tables[ref].definition.provenance is not Provenance.RULE

    def _reads(self, model: TableRef, ref: TableRef) -> bool:
        return any(each.ref == ref for each in self._sql.mentioned_by(self._tables[model]))

    def doubtful(self, hides: Callable[[TableRef], bool], reader: TableReader) -> list[tuple[TableRef, TableRef]]:
        """Each table that `hides` something, with each that may as well be unrelated as be its predecessor.

        That is a script's table of another year, or one that has a model's own name and that the model reads.
        """
        renamed = ((model, ref) for ref, models in self._renamed.items() for model in models)
        pairs = [(model, ref) for model, ref in renamed if hides(model) and self._reads(model, ref)]
        yearly = (ref for _, _, ref in self._sql.writes if _ONLY_YEAR.search(ref.name) and not _is_dated(ref))
        for output in dict.fromkeys(ref for ref in yearly if hides(ref) and not self._is_model(ref)):
            name = _ONLY_YEAR.sub("*", output.name)
            listed = reader.tables(*output.dataset_ref)
            pairs += ((output, ref) for ref in listed if _ONLY_YEAR.sub("*", ref.name) == name)
        return [(new, old) for new, old in pairs if not (self._is_in_a_source(old) or self._sql.has_sql(old))]

    def _may_be_in_use(self, renamed: list[TableRef]) -> bool:
        return any(self._tables[each].definition.former_name_may_be_in_use for each in renamed)

    def _with_other_date(self, ref: TableRef) -> list[TableRef]:
        found = self._dated.get(self._undated(ref), ()) if self._dated else ()
        return [each for each in found if each != ref]

    def datasets(self, refs: Iterable[TableRef], reader: TableReader) -> set[DatasetRef]:
        """Where the predecessors of these tables may be."""
        own = {ref.dataset_ref for ref in self.with_predecessors.intersection(refs)}
        found = set(own)
        for project, dataset in own:
            undated = self._undated_dataset(dataset)
            others = reader.datasets(project) if undated != dataset else ()
            found.update((project, each) for each in others if self._undated_dataset(each) == undated)
        return found

    def _undated(self, ref: TableRef) -> TableRef:
        return TableRef(ref.project, self._undated_dataset(ref.dataset), _DATE.sub("*", ref.name))

    def _undated_dataset(self, dataset: str) -> str:
        return _FULL_DATE.sub("*", dataset) if self._spans_datasets else dataset


def _is_one_day(ref: TableRef) -> bool:
    """A month or a quarter is as likely a model's subject as its build's time. A shard has its family anyway."""
    return bool(_FULL_DATE.search(ref.name)) and family_of(ref) == ref


def _is_dated(ref: TableRef) -> bool:
    return bool(_DATE.search(ref.name) or _FULL_DATE.search(ref.dataset))
