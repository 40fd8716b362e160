"""An ephemeral model has no table to carry a tag, so what it hides is hidden in the models that read it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from governance.codes import sources as codes
from governance.codes.bigquery import HIDDEN_COLUMN_MISSING
from governance.codes.lineage import LINEAGE_HASH, LINEAGE_UNKNOWN
from governance.config import Config
from governance.findings import Finding
from governance.model import DeclaredColumn, DeclaredTable, Reason
from governance.resolve.merge import merge_columns
from governance.resolve.resolution import Resolution
from governance.resolve.rules import Rules
from governance.sources.dbt.manifest import DbtNode, Manifest
from governance.sources.dbt.side_tables import stores_failures
from governance.sources.dbt.tracing import trace
from governance.sql.text import gives_alias, mentions_word, redefine_cte


def carry_protection(
    manifest: Manifest, tables: dict[str, DeclaredTable], rules: Rules, config: Config
) -> list[Finding]:
    """Changes `tables`, which is by node id and has the ephemeral models too. It adds the tests that take a tag."""
    hiding = {
        node.id: _EphemeralModel(node, tables[node.id], [tables[parent.id] for parent in manifest.upstreams(node)])
        for node in manifest.nodes.values()
        if node.ephemeral and tables[node.id].hides_something
    }
    if not hiding:
        return []
    findings = [finding for step in hiding.values() for finding in step.misspelt()]
    for node in manifest.nodes.values():
        steps = [hiding[parent.id] for parent in manifest.inputs(node) if parent.id in hiding]
        if steps and not node.ephemeral:
            tables[node.id] = _read_through(steps, tables[node.id], rules, config, findings)
    for test in manifest.tests:
        steps = [hiding[parent.id] for parent in manifest.inputs(test) if parent.id in hiding]
        if steps and test.query and all(test.ref):
            failures = DeclaredTable(test.ref, sql=(test.query,), declared_at=steps[0].table.declared_at)
            tables[test.id] = _read_through(steps, failures, rules, config, findings if stores_failures(test) else [])
    return findings


@dataclass(frozen=True)
class _EphemeralModel:
    """An ephemeral model that hides something."""

    node: DbtNode
    table: DeclaredTable
    upstreams: list[DeclaredTable]

    @property
    def hidden(self) -> list[DeclaredColumn]:
        return [column for column in self.table.columns.values() if column.is_hidden]

    def hidden_upstream(self, path: str) -> DeclaredColumn | None:
        columns = (table.column(path) for table in self.upstreams)
        return next((column for column in columns if column and column.is_hidden), None)

    def gives_name_to(self, column: DeclaredColumn) -> bool:
        """Then a glob that hides it here does not hide it in the tables upstream."""
        return gives_alias(self.node.query or self.node.code, column.path)

    def passed_on(self, path: str, to: str) -> DeclaredColumn:
        """Its column at `path`, as a reader has it under the name `to`."""
        around = (column for column in self.hidden if f"{path.lower()}.".startswith(f"{column.key}."))
        column = max(around, key=lambda each: len(each.key))
        tag = column.policy_tag or (self.hidden_upstream(column.path) or column).policy_tag
        return DeclaredColumn(to, hidden=True, policy_tag=tag, optional=column.optional, declared_at=column.declared_at)

    def misspelt(self) -> Iterator[Finding]:
        """There is no schema to hold the names against, but there is the query."""
        sql = " ".join(self.table.sql)
        if not sql or "*" in sql:
            return
        for column in self.hidden:
            if not column.optional and not mentions_word(sql, column.key.partition(".")[0]):
                message = f"{self.table.ref.name}.{column.path} is hidden, but the model's SQL has no such column."
                yield HIDDEN_COLUMN_MISSING(
                    message, "Correct the name.", table=self.table.ref, column=column.path, at=column.declared_at
                )

    def read_by(self, reader: DeclaredTable) -> DeclaredTable:
        """dbt pastes the model into each reader as a CTE. This makes that CTE read a table instead."""
        names = [f"__dbt__cte__{name}" for name in (self.table.ref.name, self.node.name)]
        query = f"SELECT * FROM `{self.table.ref}`"
        return replace(reader, sql=tuple(redefine_cte(sql, names, query) for sql in reader.sql))


def _read_through(
    steps: list[_EphemeralModel], reader: DeclaredTable, rules: Rules, config: Config, findings: list[Finding]
) -> DeclaredTable:
    ruled = rules.applied_to(reader)  # A rule's exemption must stop a tag here, as it cannot unhide a column later.
    traced = _trace(steps, ruled, config)
    by_ref = {step.table.ref: step for step in steps}
    carried = []
    for resolved in traced.table(reader.ref).columns.values():
        decision = resolved.decision
        if decision.is_hidden and decision.reason is Reason.INHERITED and decision.chain[0].table in by_ref:
            origin = decision.chain[0]
            carried.append(by_ref[origin.table].passed_on(origin.path, resolved.path))
    findings += (each for each in traced.findings if each.code is LINEAGE_HASH and each.table == reader.ref)
    if not traced.tables or any(each.code is LINEAGE_UNKNOWN for each in traced.findings):
        for step, column in _undecided(steps, ruled):
            carried.append(replace(step.passed_on(column.path, column.path), optional=True))
            findings.append(_untraced(step, column, reader))

    columns = dict(reader.columns)
    for column in carried:
        columns[column.key] = merge_columns(column, columns[column.key]) if column.key in columns else column
    return replace(reader, columns=columns)


def _trace(steps: list[_EphemeralModel], reader: DeclaredTable, config: Config) -> Resolution:
    """Lineage for a project in which the steps are real tables. Empty if the reader's SQL does not hold them."""
    if any(step.read_by(reader) == reader for step in steps):
        return Resolution({})
    tables = [*(step.table for step in steps), reader]
    for step in steps:
        tables = list(map(step.read_by, tables))
    return trace(tables, config)


def _undecided(steps: list[_EphemeralModel], reader: DeclaredTable) -> Iterator[tuple[_EphemeralModel, DeclaredColumn]]:
    """What neither the table that it comes from hides, nor the reader speaks of."""
    for step in steps:
        for column in step.hidden:
            own = reader.column(column.path)
            is_settled = own is not None and bool(own.is_hidden or own.not_pii)
            # A glob says nothing of the name that this reader gives the column.
            if own and own.optional and (reader.sql or step.gives_name_to(column)):
                is_settled = False
            if not (is_settled or step.hidden_upstream(column.path)):
                yield step, column


def _untraced(step: _EphemeralModel, column: DeclaredColumn, reader: DeclaredTable) -> Finding:
    return codes.HIDDEN_WITHOUT_TABLE(
        f"{step.table.ref.name}.{column.path} is hidden, but the model is ephemeral, and the SQL of {reader.ref}, "
        "which reads it, is missing or cannot be traced. Only a column of the same name is hidden there.",
        "Use the manifest of `dbt compile`, or hide the column in the table that it comes from.",
        table=reader.ref,
        column=column.path,
        at=column.declared_at,
    )
