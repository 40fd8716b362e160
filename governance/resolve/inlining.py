"""An inlined model has no table to carry a tag, so what it hides is declared hidden in the tables that read it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from governance.codes.lineage import LINEAGE_CONDITION, LINEAGE_CONFLICT, LINEAGE_HASH, LINEAGE_UNKNOWN
from governance.codes.sources import HIDDEN_WITHOUT_TABLE
from governance.config import Config
from governance.findings import Finding, Severity
from governance.model import DeclaredColumn, DeclaredTable, Kind, LiveTable, Reason, by_key
from governance.resolve.cache import Cache
from governance.resolve.inlined import InlinedModel
from governance.resolve.merge import merge_columns
from governance.resolve.project import Project
from governance.resolve.reader import Offline
from governance.resolve.resolution import Resolution
from governance.resolve.resolver import Resolver
from governance.resolve.rules import Rules, with_default_tag
from governance.resolve.tracer import Tracer

_ANY_TAG = "any/tag"
"""Lineage follows only columns that have a tag."""


class Inlining:
    def __init__(self, config: Config, tables: Iterable[DeclaredTable], cache: Cache) -> None:
        """`tables` are all that the source has, inlined or not."""
        self._config = Config(lineage=config.lineage)
        self._default_tag = config.policy_tags.hidden or _ANY_TAG
        self._rules = Rules(config)
        self._tracer = Tracer(cache)
        self._names = Counter(table.ref.name.lower() for table in tables)

    def with_rules(self, model: InlinedModel) -> InlinedModel:
        """With the columns that `tables` rules hide in it."""
        own = model.table
        ruled = self._rules.applied_to(own, is_name_unique=self._names[own.ref.name.lower()] == 1)
        hidden = [column for column in ruled.columns.values() if _is_hidden_anew(column, own)]
        if not hidden:
            return model
        upstreams = list(map(self._rules.applied_to, model.upstreams))
        needed = by_key(self._needed(hidden, replace(model, upstreams=upstreams)))
        return replace(model, table=replace(own, columns={**own.columns, **needed}))

    def _needed(self, hidden: list[DeclaredColumn], model: InlinedModel) -> Iterator[DeclaredColumn]:
        """A rule for many tables needs nothing of a model that lacks the column, or that takes it from a hidden one."""
        yield from (column for column in hidden if not column.optional)
        possible = [column for column in hidden if column.optional and model.may_give(column)]
        if not (possible and model.table.sql):
            yield from possible
            return
        upstreams = (replace(table, sql=()) for table in model.upstreams)
        traced = self._resolved([*upstreams, model.table]).table(model.table.ref)
        columns = {**traced.columns, **traced.unbuilt_columns}
        outputs = {key.partition(".")[0] for key, column in columns.items() if column.is_output}
        for column in possible:
            is_absent = traced.has_all_columns and column.key.partition(".")[0] not in outputs
            is_inherited = traced.decision(column.key).is_hidden and not column.policy_tag
            if not (is_absent or is_inherited):
                yield column

    def protected(self, reader: DeclaredTable, models: list[InlinedModel], findings: list[Finding]) -> DeclaredTable:
        """The reader, with what it takes from these models."""
        ruled = self._rules.applied_to(reader)  # An exemption must stop a tag here, as it cannot unhide a column later.
        traced = self._traced_through(models, ruled)
        by_ref = {model.table.ref: model for model in models}
        carried = []
        for resolved in traced.table(reader.ref).columns.values():
            decision = resolved.decision
            if decision.is_hidden and decision.reason is Reason.INHERITED and decision.chain[0].table in by_ref:
                origin = decision.chain[0]
                setting = traced.table(origin.table).decision(origin.path).chain[0]  # The column, or its record.
                carried.append(by_ref[origin.table].passed_on(setting.path, resolved.path))
        findings += (each for each in _about_tags(traced, reader) if each not in findings)
        if not traced.tables or any(each.code is LINEAGE_UNKNOWN for each in traced.findings):
            for model in models:
                for column in model.unsettled_in(ruled):
                    carried.append(replace(model.passed_on(column.path, column.path), optional=True))
                    findings.append(_untraced(model, column, reader))

        columns = dict(reader.columns)
        for column in carried:
            columns[column.key] = merge_columns(column, columns[column.key]) if column.key in columns else column
        definition = replace(reader.definition, hiding_inlined=models[0].table.ref)
        return replace(reader, columns=columns, definition=definition)

    def _traced_through(self, models: list[InlinedModel], reader: DeclaredTable) -> Resolution:
        """Empty if the reader's SQL does not hold them all."""
        if any(model.read_by(reader) == reader for model in models):
            return Resolution({})
        tables = [*(model.table for model in models), reader]
        for model in models:
            tables = list(map(model.read_by, tables))
        return self._resolved(tables)

    def _resolved(self, tables: Sequence[DeclaredTable]) -> Resolution:
        """As if they were a whole project of real tables."""
        # They must seem to exist: for an unbuilt table, lineage does not report what only a schema would settle.
        live = Offline({table.ref: LiveTable(table.ref) for table in tables})
        project = Project(self._config, {table.ref: self._as_table(table) for table in tables}, tracer=self._tracer)
        return Resolver(project, live).managed_tables()

    def _as_table(self, table: DeclaredTable) -> DeclaredTable:
        return with_default_tag(replace(table, kind=Kind.TABLE), self._default_tag)


def _about_tags(traced: Resolution, reader: DeclaredTable) -> Iterator[Finding]:
    """The run itself sees only the tag that won, and not how it came."""
    for finding in traced.findings:
        if finding.code is LINEAGE_CONFLICT:
            yield replace(finding, severity=Severity.ERROR)  # No later step can compare the two tags.
        elif finding.code in (LINEAGE_HASH, LINEAGE_CONDITION) and finding.table == reader.ref:
            yield finding


def _is_hidden_anew(column: DeclaredColumn, own: DeclaredTable) -> bool:
    before = own.columns.get(column.key)
    return column.is_hidden and not (before and before.is_hidden and before.policy_tag == column.policy_tag)


def _untraced(model: InlinedModel, column: DeclaredColumn, reader: DeclaredTable) -> Finding:
    return HIDDEN_WITHOUT_TABLE(
        f"{model.table.ref.name}.{column.path} is hidden, but the model is ephemeral, and the SQL of {reader.ref}, "
        "which reads it, is missing or cannot be traced. Only a column of the same name is hidden there.",
        "Use the manifest of `dbt compile`, or hide the column in the table that it comes from.",
        table=reader.ref,
        column=column.path,
        at=column.declared_at,
    )
