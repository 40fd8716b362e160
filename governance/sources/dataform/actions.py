"""One shape for the two that a compiled project comes in: the CLI's graph and the API's compilation result."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from governance.codes import sources as codes
from governance.findings import InputError
from governance.model import BIGQUERY, Kind, TableRef
from governance.sources.artifacts import (
    COMPILATION_RESULT,
    GRAPH,
    Json,
    WrongFile,
    is_information_schema,
    mapping,
    objects,
    platform,
    recognise,
    text,
    texts,
    whole_days,
)
from governance.sources.dataform.places import ProjectFiles
from governance.sql.text import group_by_columns, mentions_functions, without_queries

# The CLI's lists, and the API's word for a member of each.
_SECTIONS = {
    "tables": "relation",
    "operations": "operations",
    "declarations": "declaration",
    "assertions": "assertion",
    "dataPreparations": "dataPreparation",
}
# The Python client saves the API's enum as its number.
_RELATION_TYPES = {"1": "table", "2": "view", "3": "incremental_table", "4": "materialized_view"}
_UNIQUE_KEY_ASSERTION = re.compile(r"_assertions_uniqueKey_\d+$")


@dataclass(frozen=True, slots=True)
class Action:
    ref: TableRef
    file: str
    role: str | None
    """None for what is no table, such as an operation with no output."""
    kind: Kind
    descriptor: Json
    labels: Json
    meta: Json
    tags: tuple[str, ...]
    upstreams: tuple[TableRef, ...]
    sql: tuple[str, ...]
    """Everything that it runs, in order, since a query can use what a pre-operation defines."""
    scripts: tuple[str, ...]
    """The operations among that."""
    unique_key: tuple[str, ...] | None
    retention_days: int | None
    disabled: bool


@dataclass
class CompiledGraph:
    platform: str = BIGQUERY
    default_project: str = ""
    actions: list[Action] = field(default_factory=list)
    unique_keys: dict[TableRef, tuple[str, ...]] = field(default_factory=dict)
    """From uniqueKey assertions."""
    not_tables: set[TableRef] = field(default_factory=set)
    """What an action can wait for without reading it."""

    @cached_property
    def routines(self) -> tuple[str, ...]:
        """Ask only once every action has been added."""
        return tuple(dict.fromkeys(sql for action in self.actions for sql in action.scripts if mentions_functions(sql)))

    def add(self, section: str, header: Json, body: Json) -> None:
        """The API keeps the target and the file apart from the rest, and the CLI does not."""
        ref = self._ref(mapping(header, "target"))
        if section == "assertion":
            self.not_tables.add(ref)
            self._add_unique_key(ref, body)
            return
        role, kind = (None, Kind.VIEW) if is_information_schema(ref) else _role(section, body)
        if role is None:
            self.not_tables.add(ref)
        descriptor = mapping(body, "actionDescriptor") or mapping(body, "relationDescriptor")
        incremental = mapping(body, "incrementalTableConfig")
        options = mapping(body, "bigquery")
        first_run = _run(body, "preOps", "query", "postOps")
        first_run = first_run or _run(body, "preOperations", "selectQuery", "postOperations")
        later_runs = _run(body, "incrementalPreOps", "incrementalQuery", "incrementalPostOps") or _run(
            incremental, "incrementalPreOperations", "incrementalSelectQuery", "incrementalPostOperations"
        )
        steps = first_run if later_runs == first_run else first_run + later_runs
        steps += _scripts(body, "queries")
        action = Action(
            ref=ref,
            file=(text(header, "fileName") or text(header, "filePath")).replace("\\", "/"),
            role=role,
            kind=kind,
            descriptor=descriptor,
            labels=mapping(options, "labels"),
            meta=_struct(mapping(mapping(descriptor, "metadata"), "extraProperties")),
            tags=tuple(dict.fromkeys(texts(body, "tags"))),
            upstreams=tuple(dict.fromkeys(self._ref(target) for target in objects(body, "dependencyTargets"))),
            sql=tuple(step.sql for step in steps),
            scripts=tuple(step.sql for step in steps if step.is_script),
            unique_key=tuple(texts(body, "uniqueKey") or texts(incremental, "uniqueKeyParts")) or None,
            retention_days=whole_days((options or body).get("partitionExpirationDays")),
            disabled=body.get("disabled") is True,
        )
        self.actions.append(action)

    def _ref(self, target: Json) -> TableRef:
        ref = TableRef(text(target, "database") or self.default_project, text(target, "schema"), text(target, "name"))
        if not (ref.name and ref.dataset and (ref.project or self.platform != BIGQUERY)):
            raise WrongFile(f'has an action, "{ref}", with no project, dataset or name')
        return ref

    def _add_unique_key(self, assertion: TableRef, body: Json) -> None:
        """Its columns survive only in the query that Dataform generates."""
        key = group_by_columns(text(body, "query") or text(body, "selectQuery"))
        if key and body.get("parentAction") and _UNIQUE_KEY_ASSERTION.search(assertion.name):
            self.unique_keys.setdefault(self._ref(mapping(body, "parentAction")), key)


def read_graph(data: Any, name: str, places: ProjectFiles) -> CompiledGraph:
    pages = data if isinstance(data, list) else [data]
    for page in pages:
        if isinstance(page, dict):
            _refuse_errors(page, places)
    # A list may start with the result itself, which is where the API tells of compile errors.
    pages = [page for page in pages if recognise(page) == COMPILATION_RESULT]
    if pages:
        if pages[-1].get("nextPageToken"):
            raise InputError(
                codes.SOURCE_PARTIAL(
                    f"{name} lacks the last pages of the compilation result: it ends with a nextPageToken.",
                    "Save every page, as a JSON list, or give compilation_result instead of path.",
                    at=places.graph,
                )
            )
        return _from_api(pages)
    kind = recognise(data)
    if kind != GRAPH:
        raise WrongFile(f"is {kind}, not a compiled Dataform graph" if kind else "is not a compiled Dataform graph")
    return _from_cli(data)


def _from_cli(data: Json) -> CompiledGraph:
    project = mapping(data, "projectConfig")
    graph = CompiledGraph(platform(project, "warehouse"), text(project, "defaultDatabase"))
    for key, section in _SECTIONS.items():
        for action in objects(data, key):
            graph.add(section, action, action)
    return graph


def _from_api(pages: list[Json]) -> CompiledGraph:
    graph = CompiledGraph()
    for action in (action for page in pages for action in objects(page, "compilationResultActions")):
        for section in _SECTIONS.values():
            if section in action:
                graph.add(section, action, mapping(action, section))
    return graph


def _refuse_errors(page: Json, places: ProjectFiles) -> None:
    errors = objects(mapping(page, "graphErrors"), "compilationErrors") + objects(page, "compilationErrors")
    findings = [
        codes.COMPILE_ERROR(
            f"Dataform could not compile this: {text(error, 'message').strip().rstrip('.') or 'no reason is given'}.",
            "Fix it and compile again. A graph with errors lacks some tables, so none of it is used.",
            at=places.file(text(error, "fileName") or text(error, "path")),
        )
        for error in errors
    ]
    if findings:
        raise InputError(*findings)


def _role(section: str, body: Json) -> tuple[str | None, Kind]:
    if section == "operations":
        return "operation" if body.get("hasOutput") else None, Kind.TABLE
    if section != "relation":
        return "declaration" if section == "declaration" else "table", Kind.TABLE
    written = str(body.get("type") or body.get("enumType") or body.get("relationType")).lower()
    written = _RELATION_TYPES.get(written, written)
    if written.endswith("view"):
        materialized = written != "view" or body.get("materialized")
        return "view", Kind.MATERIALIZED_VIEW if materialized else Kind.VIEW
    return "incremental" if written.startswith("incremental") else "table", Kind.TABLE


class _Sql(NamedTuple):
    sql: str
    is_script: bool


def _run(body: Json, before: str, query: str, after: str) -> list[_Sql]:
    queries = [_Sql(sql, is_script=False) for sql in texts(body, query) if sql.strip()]
    return _scripts(body, before) + queries + _scripts(body, after)


def _scripts(body: Json, key: str) -> list[_Sql]:
    return [_Sql(sql, is_script=True) for sql in map(without_queries, texts(body, key)) if sql]


def _struct(struct: Json) -> dict[str, Any]:
    """extraProperties, from protobuf's Struct back to what was written."""
    fields = struct.get("fields")
    if struct.keys() != {"fields"} or not isinstance(fields, dict):
        return dict(struct)
    return {key: _value(value) for key, value in fields.items()}


def _value(value: Any) -> Any:
    match value:
        case {"structValue": dict(struct)}:
            return _struct(struct)
        case {"listValue": dict(items)}:
            return [_value(item) for item in objects(items, "values")]
        case {"numberValue": float(number)} if number.is_integer():
            return int(number)
        case {"stringValue": plain} | {"boolValue": plain} | {"numberValue": plain}:
            return plain
        case {"nullValue": _}:
            return None
    return value
