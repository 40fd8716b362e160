"""One statement's run. What it reads, writes and bills goes on its job."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlglot import exp

from governance.model import TableRef
from governance.sandbox.dialect import bad_query
from governance.sandbox.job import Job
from governance.sandbox.protocol import Json, Refusal
from governance.sandbox.scope import Scope
from governance.sandbox.warehouse import SandboxTable, TableStore

if TYPE_CHECKING:
    from governance.sandbox.engine import Engine, Prepared


@dataclass
class Execution:
    warehouse: TableStore
    engine: Engine
    scope: Scope
    job: Job
    allowance: int | None
    """The bytes that it may bill, if there is a cap."""

    def prepare(self, tree: exp.Expr, is_view: bool = False) -> Prepared:
        return self._note(self.engine.prepare(tree, self.scope, is_view))

    def rows(self, prepared: Prepared) -> list[Json]:
        self._check_cap(prepared)
        rows = self.engine.rows(prepared)
        self.job.bytes_billed = prepared.bytes_billed
        return rows

    def change(self, dml: exp.Expr, table: SandboxTable) -> tuple[list[Json], list[str]]:
        """The table's rows after the statement, and what was done to each row that it affected."""
        prepared = self._note(self.engine.prepare_change(dml, table, self.scope))
        self._check_cap(prepared)
        outcome = self.engine.change(prepared)
        self.job.bytes_billed = prepared.bytes_billed
        return outcome

    def read(self, name: exp.Table) -> SandboxTable:
        """A table that is taken whole. Google does not say that it counts as referenced, so here it does not."""
        source = self.scope.table(name)
        self._run_beside(source)
        return self.warehouse.stored(source)

    def write_to(self, target: TableRef) -> TableRef:
        self.job.destination = target
        self._run_beside(target)
        return target

    def temporary_table(self, name: exp.Table) -> TableRef:
        if not self.job.parent:
            raise bad_query("Use of CREATE TEMPORARY TABLE requires a script or session")
        target = self.scope.temporary_tables.get(name.name) or self.scope.new_temporary_table()
        dataset = f"{target.project}.{target.dataset}"
        if not self.warehouse.has_dataset(dataset):
            self.warehouse.create_dataset(dataset, self.scope.location or "US")
        return target

    def _run_beside(self, table: TableRef) -> None:
        self.scope.run_in(self.warehouse.location(table), f"{table.project}:{table.dataset}")

    def _note(self, prepared: Prepared) -> Prepared:
        self.job.referenced = list(prepared.tables)
        self.job.bytes_processed = prepared.bytes_processed
        return prepared

    def _check_cap(self, prepared: Prepared) -> None:
        needed = prepared.bytes_billed
        if self.allowance is not None and self.allowance < needed:
            message = f"Query exceeded limit for bytes billed: {self.allowance}. {needed} or higher required."
            raise Refusal(400, "bytesBilledLimitExceeded", message)
