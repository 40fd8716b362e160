"""What the names in a statement mean: tables, variables and query parameters."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple
from uuid import uuid4

from sqlglot import exp

from governance.model import TableRef
from governance.sandbox.dialect import bad_query
from governance.sandbox.fields import type_of
from governance.sandbox.protocol import READ_ONLY_USER, Json, not_found


class Value(NamedTuple):
    field: Json
    """Its type."""
    content: Any


@dataclass
class Scope:
    """Shared by the statements of one script."""

    project: str
    location: str | None
    time_zone: str
    default_project: str
    default_dataset: str | None = None
    user: str = READ_ONLY_USER
    parameters: dict[str, Value] = field(default_factory=dict)
    variables: dict[str, Value] = field(default_factory=dict)
    """Both are by name, in lower case."""
    temporary_tables: dict[str, TableRef] = field(default_factory=dict)
    """By the script's name for each. BigQuery stores it under a random one."""
    temporary_dataset: str = field(default_factory=lambda: f"_script{uuid4().hex}")

    def table(self, node: exp.Table) -> TableRef:
        if node.args.get("version"):
            raise bad_query("The sandbox keeps no past versions of a table.")
        if node.db in ("", "_SESSION") and node.name in self.temporary_tables:
            return self.temporary_tables[node.name]
        if node.db == "_SESSION":
            return self.new_temporary_table()
        dataset = node.db or self.default_dataset
        if not dataset or not isinstance(node.this, exp.Identifier):
            raise bad_query(f'Table "{node.name}" must be qualified with a dataset (e.g. dataset.table).')
        return TableRef(node.catalog or self.default_project, dataset, node.name)

    def new_temporary_table(self) -> TableRef:
        return TableRef(self.project, self.temporary_dataset, f"_{uuid4().hex}")

    def value(self, node: exp.Expr, columns: set[str]) -> Value | None:
        """What a parameter or a bare name stands for. A column hides the variable of its name."""
        name = node.name.lower()
        if isinstance(node, exp.Parameter):
            is_system = isinstance(node.this, exp.Parameter)
            return self._system_variable(node.this.name.lower()) if is_system else self.parameters.get(name)
        if node.text("table") or name in columns:
            return None
        return self.variables.get(name)

    def _system_variable(self, name: str) -> Value | None:
        known = {"project_id": self.project, "dataset_id": self.default_dataset}
        return Value({"type": "STRING"}, known[name]) if name in known else None

    def run_in(self, location: str, dataset: str) -> None:
        """The first dataset gives a job its location, and all the others must be there."""
        self.location = self.location or location
        if location.lower() != self.location.lower():
            raise not_found(f"Dataset {dataset} was not found in location {self.location}")


def named_parameters(request: Json) -> dict[str, Value]:
    parameters = {}
    for each in request.get("queryParameters", []):
        if "name" not in each:
            raise bad_query("The sandbox takes only named query parameters.")
        kind = _parameter_field(each["name"], each["parameterType"])
        parameters[each["name"].lower()] = Value(kind, _parameter_value(each["parameterValue"]))
    return parameters


def _parameter_field(name: str, kind: Json) -> Json:
    if "arrayType" in kind:
        return {**_parameter_field(name, kind["arrayType"]), "mode": "REPEATED"}
    members = [_parameter_field(each["name"], each["type"]) for each in kind.get("structTypes", [])]
    return {"name": name, "type": type_of(kind), "fields": members}


def _parameter_value(value: Json) -> Any:
    if "arrayValues" in value:
        return [_parameter_value(each) for each in value["arrayValues"]]
    if "structValues" in value:
        return {name: _parameter_value(each) for name, each in value["structValues"].items()}
    return value.get("value")
