"""One shape for the two that a compiled project comes in: the CLI's graph and the API's compilation result."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

from governance.model import BIGQUERY, Kind, Script, TableRef
from governance.sources.artifacts import WrongFile
from governance.sources.dataform.preparations import read_preparation
from governance.sources.dataform.structs import from_struct
from governance.sources.dataform.unknown import fields_with_code
from governance.sources.json_fields import (
    Json,
    is_information_schema,
    mapping,
    objects,
    text,
    texts,
    whole_days,
)
from governance.sql.lexer import split
from governance.sql.text import group_by_columns, may_call_model, mentions_functions, without_queries

# The CLI's lists, and the API's word for a member of each.
SECTIONS = {
    "tables": "relation",
    "operations": "operations",
    "declarations": "declaration",
    "assertions": "assertion",
    "dataPreparations": "dataPreparation",
    "notebooks": "notebook",
    "tests": "bigqueryUnitTest",
    "propertyGraphs": "propertyGraph",
}
_NOUNS = {
    "relation": "action",
    "operations": "operation",
    "dataPreparation": "data preparation",
    "bigqueryUnitTest": "test",
    "propertyGraph": "property graph",
}
PREPARED = ("data preparation", "error table")
_BY_HAND = "Hide each column that it fills with hidden values, and waive this finding for it."
# The Python client saves the API's enum as its number.
_RELATION_TYPES = {"1": "table", "2": "view", "3": "incremental_table", "4": "materialized_view"}
_UNIQUE_KEY_ASSERTION = re.compile(r"_assertions_uniqueKey_\d+$")


@dataclass(frozen=True, slots=True)
class Action:
    ref: TableRef
    name: str
    """As it is written, with no prefix."""
    file: str
    role: str | None = None
    """None for what is no table, such as an operation with no output."""
    kind: Kind = Kind.TABLE
    descriptor: Json = field(default_factory=dict)
    labels: Json = field(default_factory=dict)
    meta: Json = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    upstreams: tuple[TableRef, ...] = ()
    sql: tuple[str, ...] = ()
    """All that can fill its table, in order, since a query can use what a pre-operation defines."""
    operations: tuple[str, ...] = ()
    """The operations among that."""
    scripts: tuple[Script, ...] = ()
    unique_key: tuple[str, ...] | None = None
    retention_days: int | None = None
    disabled: bool = False
    optional: bool = False
    canonical: TableRef | None = None
    """Its name before any override, such as a workspace's suffix."""

    @property
    def folder(self) -> str | None:
        return self.file.removeprefix("definitions/").rpartition("/")[0] or None


@dataclass(frozen=True, slots=True)
class _Run:
    """What Dataform joins into one job."""

    before: list[str]
    query: list[str]
    after: list[str]

    @property
    def filling(self) -> list[str]:
        return [*_without_queries(self.before), *self.query, *_without_queries(self.after)]

    @property
    def script(self) -> tuple[str, ...]:
        """The query is part of it if it can use what a pre-operation defines, or has more statements after it."""
        is_part = self.before or any(map(_has_several_statements, self.query))
        return (*self.before, *(self.query if is_part else ()), *self.after)


@dataclass
class CompiledGraph:
    platform: str = BIGQUERY
    settings: Json = field(default_factory=dict)
    """dataform.projectConfig, if the file has it."""
    actions: list[Action] = field(default_factory=list)
    unique_keys: dict[TableRef, tuple[str, ...]] = field(default_factory=dict)
    """From uniqueKey assertions."""
    is_from_api: bool = False

    @property
    def default_project(self) -> str | None:
        return (text(self.settings, "defaultDatabase") or None) if self.platform == BIGQUERY else None

    @cached_property
    def job_project(self) -> str | None:
        """A guess: the default project, if the pipeline uses it. Ask only once every action has been added."""
        used = {action.ref.project for action in self.actions if action.role or action.operations}
        return self.default_project if self.default_project in used else None

    @cached_property
    def routines(self) -> tuple[str, ...]:
        """Ask only once every action has been added."""
        operations = (sql for action in self.actions for sql in action.operations)
        return tuple(dict.fromkeys(filter(mentions_functions, operations)))

    @cached_property
    def not_tables(self) -> set[TableRef]:
        """What an action can wait for without reading it. Ask only once every action has been added."""
        tables = {action.ref for action in self.actions if action.role}
        return {action.ref for action in self.actions} - tables

    def add(self, section: str, header: Json, body: Json) -> None:
        """The API keeps the target and the file apart from the rest, and the CLI does not."""
        action = self._header(section, header, body)
        disabled = "disabled " if action.disabled else ""
        script = Script(
            f"The {disabled}{_NOUNS.get(section, section)} {action.ref}", action.ref, may_not_run=action.disabled
        )
        unreadable = _why_unreadable(section, body)
        if unreadable:
            action = replace(action, scripts=(replace(script, unreadable=unreadable, remedy=_BY_HAND),))
        if section == "dataPreparation":
            self._add_preparation(action, body, script)
        elif section in ("relation", "operations", "declaration"):
            self.actions.append(_with_sql(_described(action, section, body), body, script))
        elif section in ("assertion", "bigqueryUnitTest"):
            # An assertion is kept as a view, and a test not at all. Only a second statement or a model gets values.
            keys = ("query", "selectQuery", "testQuery", "expectedOutputQuery")
            written = (sql for key in keys for sql in texts(body, key))
            queries = tuple(sql for sql in written if _has_several_statements(sql) or may_call_model(sql))
            scripts = (replace(script, sql=queries),) if queries else ()
            self.actions.append(replace(action, scripts=action.scripts + scripts))
            self._add_unique_key(action.ref, body)
        else:
            self.actions.append(action)

    def _header(self, section: str, header: Json, body: Json) -> Action:
        target = mapping(header, "target")
        if section in ("relation", "declaration", "dataPreparation") or body.get("hasOutput"):
            ref = self._ref(target)
        elif target or section == "operations":
            ref = self._action_ref(target)
        else:
            project, dataset = (text(self.settings, key) or "unknown" for key in ("defaultDatabase", "defaultSchema"))
            ref = TableRef(project, dataset, text(header, "name") or section)
        prefix = text(self.settings, "tablePrefix")
        unprefixed = ref.name.removeprefix(f"{prefix}_") if prefix else ref.name
        canonical = mapping(header, "canonicalTarget")
        return Action(
            ref=ref,
            name=text(canonical, "name") or unprefixed,
            canonical=TableRef(
                text(canonical, "database") or ref.project,
                text(canonical, "schema") or ref.dataset,
                text(canonical, "name") or ref.name,
            ),
            file=(text(header, "fileName") or text(header, "filePath")).replace("\\", "/"),
            tags=tuple(dict.fromkeys(texts(body, "tags"))),
            upstreams=tuple(dict.fromkeys(self._action_ref(target) for target in objects(body, "dependencyTargets"))),
            disabled=body.get("disabled") is True,
        )

    def _add_preparation(self, action: Action, body: Json, script: Script) -> None:
        found = read_preparation(action.ref, body, self._ref)
        tables = [(ref, "data preparation", found.query) for ref in found.destinations]
        if found.error_table:
            tables.append((found.error_table, "error table", found.rejected))
        scripts = action.scripts
        if found.unreadable:
            # Without a source, the YAML may not have been understood well enough to tell its destinations either.
            writes = tuple(ref for ref, _, _ in tables) if found.sources or found.query else None
            remedy = f"Save it as SQLX. Or else: {_BY_HAND}"
            scripts += (replace(script, unreadable=found.unreadable, writes=writes, remedy=remedy),)
        if any(map(_has_several_statements, found.query)):
            scripts += (replace(script, sql=found.query),)
        upstreams = tuple(dict.fromkeys(action.upstreams + found.sources))
        for ref, role, sql in tables:
            optional = role == "error table" or not sql
            table = replace(action, ref=ref, role=role, sql=sql, upstreams=upstreams, optional=optional)
            is_own = ref == action.ref
            self.actions.append(
                replace(table, scripts=scripts) if is_own else replace(table, scripts=(), canonical=None)
            )

    def _ref(self, target: Json) -> TableRef:
        project = text(target, "database") or text(self.settings, "defaultDatabase")
        ref = TableRef(project, text(target, "schema"), text(target, "name"))
        if not (ref.name and ref.dataset and (ref.project or self.platform != BIGQUERY)):
            raise WrongFile(f'has an action, "{ref}", with no project, dataset or name')
        return ref

    def _action_ref(self, target: Json) -> TableRef:
        """In a project with no default dataset, an action that makes no table needs none."""
        return self._ref({**target, "schema": text(target, "schema") or "unknown"})

    def _add_unique_key(self, assertion: TableRef, body: Json) -> None:
        """Its columns survive only in the query that Dataform generates."""
        key = group_by_columns(text(body, "query") or text(body, "selectQuery"))
        if key and body.get("parentAction") and _UNIQUE_KEY_ASSERTION.search(assertion.name):
            self.unique_keys.setdefault(self._ref(mapping(body, "parentAction")), key)


def _why_unreadable(section: str, body: Json) -> str | None:
    if section == "notebook":
        return "it runs Python"
    if section not in SECTIONS.values():
        return "it is a kind of action that this version does not know"
    if text(body, "jitCode"):
        return "its SQL is built by JavaScript when it runs"
    unknown = fields_with_code(body)
    return f'it has code under "{unknown[0]}", which this version does not know' if unknown else None


def _described(action: Action, section: str, body: Json) -> Action:
    role, kind = (None, Kind.VIEW) if is_information_schema(action.ref) else _role(section, body)
    descriptor = mapping(body, "actionDescriptor") or mapping(body, "relationDescriptor")
    options = mapping(body, "bigquery")
    unique_key = texts(body, "uniqueKey") or texts(mapping(body, "incrementalTableConfig"), "uniqueKeyParts")
    return replace(
        action,
        role=role,
        kind=kind,
        descriptor=descriptor,
        labels=mapping(options, "labels"),
        meta=from_struct(mapping(mapping(descriptor, "metadata"), "extraProperties")),
        unique_key=tuple(unique_key) or None,
        retention_days=whole_days((options or body).get("partitionExpirationDays")),
    )


def _with_sql(action: Action, body: Json, script: Script) -> Action:
    runs = _runs(body)
    return replace(
        action,
        sql=tuple(sql for run in runs for sql in run.filling),
        operations=tuple(sql for run in runs for sql in _without_queries(run.before + run.after)),
        scripts=(*action.scripts, *(replace(script, sql=run.script) for run in runs if run.script)),
    )


def _runs(body: Json) -> list[_Run]:
    """The first build, and an incremental one if that differs."""
    fields = {**body, **mapping(body, "incrementalTableConfig")}

    def read(*keys: str) -> list[str]:
        return [sql for key in keys for sql in texts(fields, key) if sql.strip()]

    first = _Run(
        read("preOps", "preOperations", "queries"), read("query", "selectQuery"), read("postOps", "postOperations")
    )
    before = read("incrementalPreOps", "incrementalPreOperations")
    query = read("incrementalQuery", "incrementalSelectQuery")
    after = read("incrementalPostOps", "incrementalPostOperations")
    later = _Run(before, query or first.query, after)
    return [first, later] if (before or query or after) and later != first else [first]


def _role(section: str, body: Json) -> tuple[str | None, Kind]:
    if section == "operations":
        role = "operation" if body.get("hasOutput") else None
        return role, Kind.TABLE
    if section == "declaration":
        return section, Kind.TABLE
    written = str(body.get("type") or body.get("enumType") or body.get("relationType")).lower()
    written = _RELATION_TYPES.get(written, written)
    if written.endswith("view"):
        materialized = written != "view" or body.get("materialized")
        kind = Kind.MATERIALIZED_VIEW if materialized else Kind.VIEW
        return "view", kind
    if written.startswith("incremental"):
        return "incremental", Kind.TABLE
    return "table", Kind.TABLE


def _without_queries(operations: list[str]) -> list[str]:
    return [sql for sql in map(without_queries, operations) if sql]


def _has_several_statements(sql: str) -> bool:
    return ";" in sql and sum(bool(piece.outline.strip()) for piece in split(sql)) > 1
