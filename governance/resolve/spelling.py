"""One name for each table in the job history, since some datasets ignore letter case."""

from functools import cache

from governance.jobs import NO_DATASET
from governance.model import TableRef
from governance.resolve.declarations import Declarations
from governance.resolve.reader import TableReader


class Spelling:
    def __init__(self, declarations: Declarations, reader: TableReader) -> None:
        self._declarations = declarations
        self._ignores_case = cache(reader.ignores_case)
        self._written: dict[TableRef, TableRef] = {}

    def of_written(self, ref: TableRef) -> TableRef:
        """The first job to write to a table gives it its name, unless the config does."""
        self._written.setdefault(ref.lower(), ref)
        return self.of(ref)

    def of(self, ref: TableRef) -> TableRef:
        first = self._written.get(ref.lower(), ref)
        is_same_table = first != ref and ref.dataset != NO_DATASET and self._ignores_case(*first.dataset_ref)
        return self._declarations.case_variant(first if is_same_table else ref)
