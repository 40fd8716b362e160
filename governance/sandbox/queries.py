"""Runs a query job: one statement, or a script with a child job for each.

A failed statement changes nothing. A script stops at its first failure, and keeps what it did before.
"""

from __future__ import annotations

import re
from contextlib import nullcontext, suppress
from hashlib import sha1
from typing import TYPE_CHECKING
from uuid import uuid4

from sqlglot import exp

from governance.model import TableRef
from governance.sandbox import ddl, dml
from governance.sandbox.cells import row
from governance.sandbox.definitions import typed_field
from governance.sandbox.destinations import write
from governance.sandbox.dialect import bad_query
from governance.sandbox.execution import Execution
from governance.sandbox.history import History
from governance.sandbox.job import Job
from governance.sandbox.protocol import READ_ONLY_USER, Json, Refusal, from_reference, invalid
from governance.sandbox.scope import Scope, Value, named_parameters
from governance.sandbox.statements import Statement, split
from governance.sandbox.warehouse import TableStore

if TYPE_CHECKING:
    from governance.sandbox.engine import Engine

_DDL = {
    **dict.fromkeys(("CREATE_TABLE", "CREATE_TABLE_AS_SELECT", "CREATE_SNAPSHOT_TABLE", "CREATE_VIEW"), ddl.create),
    **dict.fromkeys(("DROP_TABLE", "DROP_SNAPSHOT_TABLE", "DROP_VIEW"), ddl.drop),
    "ALTER_TABLE": ddl.alter,
    "CREATE_SCHEMA": ddl.create_schema,
    "DROP_SCHEMA": ddl.drop_schema,
}
_ASSIGNMENTS = ("DECLARE", "SET")
_BEFORE_THE_VALUE = re.compile(r"=|\bDEFAULT\b", re.I)


class QueryRun:
    def __init__(self, warehouse: TableStore, engine: Engine, history: History, job: Job, time_zone: str) -> None:
        self._warehouse, self._engine, self._history, self._job = warehouse, engine, history, job
        self._request = job.configuration["query"]
        default = self._request.get("defaultDataset", {})
        default_project = default.get("projectId", job.project)
        self._scope = Scope(job.project, job.location, time_zone, default_project, default.get("datasetId"), job.user)

    def run(self) -> None:
        job = self._job
        self._scope.parameters = named_parameters(self._request)
        statements = split(self._request["query"])
        is_script = len(statements) > 1 or statements[0].type in _ASSIGNMENTS
        job.statement_type = "SCRIPT" if is_script else statements[0].type
        has_destination = "destinationTable" in self._request
        if job.user == READ_ONLY_USER and (job.statement_type != "SELECT" or has_destination):
            raise read_only()
        if has_destination and job.statement_type != "SELECT":
            raise invalid("A destination table cannot be set for a script, or for DDL or DML.")
        try:
            if job.configuration.get("dryRun"):
                self._estimate(statements[0])
            elif is_script:
                self._run_script(statements)
            else:
                _run_statement(self._execution(job), statements[0])
        finally:
            # A job that fails before it reads a table has a location too.
            job.location = self._scope.location or self._first_location(statements)

    def _estimate(self, statement: Statement) -> None:
        """A dry run of anything but a SELECT gives only the statement's type."""
        if self._job.statement_type == "SELECT":
            prepared = self._execution(self._job).prepare(statement.tree)
            self._job.statistics["schema"] = {"fields": prepared.fields}

    def _run_script(self, statements: list[Statement]) -> None:
        self._scope.location = self._scope.location or self._first_location(statements)
        for statement in statements:
            if statement.type in _ASSIGNMENTS:
                self._assign(statement)
                continue
            child = self._child(statement.text, statement.type)
            with self._history.running(child):
                _run_statement(self._execution(child), statement)
            self._account_for(child)
            # A script answers with the result of its last statement.
            self._job.rows = child.rows
            self._job.statistics = {key: value for key, value in child.statistics.items() if key == "schema"}

    def _first_location(self, statements: list[Statement]) -> str | None:
        for statement in statements:
            for name in statement.tree.find_all(exp.Table):
                # The name may be that of a CTE, or of something that the script has yet to make.
                with suppress(Refusal):
                    return self._warehouse.location(self._scope.table(name))
        return None

    def _assign(self, statement: Statement) -> None:
        if len(statement.tree.expressions) != 1:
            raise bad_query("The sandbox runs one assignment a statement.")
        (item,) = statement.tree.expressions
        scope = self._scope
        if statement.type == "DECLARE":
            kind = item.args.get("kind")
            field = typed_field("value", kind) if kind else None
            value = self._evaluate(statement, item.args.get("default") or exp.null(), field)
            scope.variables |= {
                name.name.lower(): value for name in item.find_all(exp.Identifier) if name.parent is item
            }
            return
        variable, expression = item.this.this, item.this.expression
        name = variable.sql("bigquery").lower()
        if name == "@@dataset_id":
            scope.default_dataset = self._evaluate(statement, expression).content
        elif name == "@@dataset_project_id":
            scope.default_project = self._evaluate(statement, expression).content
        elif name in scope.variables:
            scope.variables[name] = self._evaluate(statement, expression, scope.variables[name].field)
        else:
            raise bad_query(f"Undeclared variable: {name}")

    def _evaluate(self, statement: Statement, expression: exp.Expr, field: Json | None = None) -> Value:
        """Only an expression that reads a table gets a child job, whose text does not name the variable."""
        text = _BEFORE_THE_VALUE.split(statement.text, maxsplit=1)[-1].strip()
        query = exp.select(exp.alias_(expression, "value"))
        child = self._child(text, "SELECT")
        run = self._execution(child)
        reads_a_table = expression.find(exp.Table) is not None
        with self._history.running(child) if reads_a_table else nullcontext():
            prepared = run.prepare(query)
            prepared.convert_to([field] if field else prepared.fields)
            rows = run.rows(prepared)
        if reads_a_table:
            self._account_for(child)
        return Value(prepared.fields[0], rows[0]["value"])

    def _child(self, text: str, statement_type: str) -> Job:
        job, scope = self._job, self._scope
        request: Json = {"query": text, "useLegacySql": False}
        if scope.default_dataset:
            request["defaultDataset"] = {"projectId": scope.default_project, "datasetId": scope.default_dataset}
        configuration = {"query": request, "labels": job.configuration.get("labels", {})}
        job_id = f"script_job_{uuid4().hex}_{job.children}"
        return Job(job.project, job_id, job.user, configuration, scope.location, job.id, statement_type=statement_type)

    def _account_for(self, child: Job) -> None:
        self._job.children += 1
        self._job.bytes_processed += child.bytes_processed
        self._job.bytes_billed += child.bytes_billed
        if child.failure:
            raise child.failure

    def _execution(self, job: Job) -> Execution:
        # BigQuery takes 0 to mean no cap.
        cap = int(self._request.get("maximumBytesBilled") or 0)
        allowance = cap - self._job.bytes_billed if cap > 0 else None
        return Execution(self._warehouse, self._engine, self._scope, job, allowance)


def read_only() -> Refusal:
    return bad_query("The sandbox is read-only for this account, which may run one SELECT statement at a time.")


def _run_statement(run: Execution, statement: Statement) -> None:
    if statement.type in _DDL:
        run.job.statistics["ddlOperationPerformed"] = _DDL[statement.type](run, statement)
    elif statement.type == "SELECT":
        _select(run, statement.tree)
    elif statement.type == "EXPORT_DATA":
        run.rows(run.prepare(statement.tree.this))  # No file is written.
    elif statement.type == "TRUNCATE_TABLE":
        dml.truncate(run, statement)
    else:
        dml.change(run, statement)


def _select(run: Execution, query: exp.Expr) -> None:
    job, request = run.job, run.job.configuration["query"]
    prepared = run.prepare(query)
    job.statistics["schema"] = {"fields": prepared.fields}
    rows = run.rows(prepared)
    try:
        job.rows = [row(prepared.fields, each.values()) for each in rows]
    except ValueError as error:
        raise bad_query(str(error)) from error
    if "destinationTable" in request:
        target = run.write_to(from_reference(request["destinationTable"]))
        write(run.warehouse, target, {"schema": {"fields": prepared.fields}}, rows, request)
        return
    location = run.scope.location or "US"
    # Each account has an anonymous dataset in each location, for the results that it gives no table.
    owner = f"{job.user} {location.lower()}"
    dataset = "_" + sha1(owner.encode(), usedforsecurity=False).hexdigest()
    job.destination = TableRef(job.project, dataset, f"anon{uuid4().hex}")
    run.warehouse.create_table(job.destination, prepared.fields, rows, location)
