"""Tables and columns that have appeared since a plan was saved, and that it therefore leaves readable."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from governance.bigquery.warehouse import Warehouse
from governance.codes import bigquery as codes
from governance.config.rules import ColumnRule, TableRule, is_glob
from governance.findings import Finding, first_few
from governance.model import BIGQUERY, DeclaredTable, LiveTable, Reason, ResolvedTable, Status, TableRef
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.resolve.resolver import Resolver
from governance.resolve.rules import Rules
from governance.resolve.shard_drift import series_of
from governance.resolve.shards import family_of, is_wildcard
from governance.resolve.tables import as_declared
from governance.storage.outline import Outline
from governance.workflow.outcome import is_readable


def make_outline(project: Project, resolution: Resolution, warehouse: Warehouse) -> Outline:
    declared = project.tables
    wildcards = [table for ref, table in declared.items() if is_wildcard(ref) and table.platform == BIGQUERY]
    tables = resolution.in_bigquery
    hiding = {ref for ref in (*resolution.tables, *resolution.upstreams) if _may_hide(resolution.table(ref))}
    parents = {key.parent for table in tables for key in table.foreign_keys}
    absent = warehouse.missing - resolution.tables.keys() - resolution.upstreams.keys() - parents
    refs = [table.ref for table in (*tables, *wildcards)]
    outline = Outline(
        rules=tuple(_outline_rules(project, refs)),
        mirrors=project.config.mirrors if refs else (),
        side_suffixes={ref: declared[ref].side_suffixes if ref in declared else () for ref in refs},
        families=tuple(resolution.upstreams.get(table.ref) or as_declared(table) for table in wildcards),
        fed_by_hidden=frozenset(table.ref for table in tables if _reads(table) & hiding),
        absent=frozenset(absent if hiding else ()),
    )
    # The outline may reach tables that a selection left out. They are not new, so they count as seen.
    reached = _resolve(outline, tables, warehouse)
    seen = {ref: frozenset(live.columns) for ref, live in reached.live.items()}
    for table in tables:
        judged = _judged(table, declared.get(table.ref), resolution.live.get(table.ref))
        keys = seen.get(table.ref, frozenset()).union(judged)
        # A view's hidden columns need no tag only for as long as it stays a view.
        seen[table.ref] = keys - {key for key in keys if table.decision(key).reason is Reason.READ_THROUGH}
    return replace(outline, seen=seen)


def appeared(outline: Outline | None, hidden: Sequence[ResolvedTable], warehouse: Warehouse) -> Iterator[Finding]:
    """A plan with no outline still shows the families of its shards."""
    planned = {table.ref: table for table in hidden}
    if outline is None:
        live = warehouse.read(planned)
        outline = Outline(seen={ref: frozenset(table.columns) for ref, table in live.items()})
    now = _resolve(outline, hidden, warehouse)
    fed_families = set(map(family_of, outline.fed_by_hidden))
    seen_in_family: dict[TableRef, set[str]] = {}
    for ref, keys in outline.seen.items():
        seen_in_family.setdefault(family_of(ref), set()).update(keys)
    seen_drift = {(series_of(ref), key) for ref, key in now.drifted if key in outline.seen.get(ref, ())}

    def may_be_newly_hidden(ref: TableRef, key: str) -> bool:
        # The plan's own hidden columns are judged apart, with the fields of its hidden records.
        if key in outline.seen.get(ref, ()) or (ref in planned and planned[ref].decision(key).needs_protection):
            return False
        decision = now.table(ref).decision(key)
        if decision.needs_protection:
            return True
        if (ref, key) in now.drifted and (series_of(ref), key) not in seen_drift:
            return True
        may_read_hidden = family_of(ref) in fed_families or ref not in now.tables or decision.status is Status.UNKNOWN
        was_traced = key in seen_in_family.get(family_of(ref), ())
        return may_read_hidden and not was_traced and decision.status is not Status.EXEMPT

    for ref, table in sorted(warehouse.read([*now.tables, *outline.absent]).items()):
        if table.kind.is_view:
            continue
        new = (leaf for leaf in table.leaves if may_be_newly_hidden(ref, leaf.key))
        paths = [leaf.path for leaf in new if is_readable(leaf, warehouse)]
        if paths:
            yield codes.PLAN_STALE(
                f"{ref} may hold hidden values in {first_few(paths, 5)}, which appeared after the plan was saved.",
                "Make a new plan, or run `governance sync`.",
                table=ref,
                column=paths[0],
            )


def _resolve(outline: Outline, hidden: Iterable[ResolvedTable], warehouse: Warehouse) -> Resolution:
    return Resolver(outline.project(table for table in hidden if table.needs_protection), warehouse).managed_tables()


def _judged(table: ResolvedTable, declared: DeclaredTable | None, live: LiveTable | None) -> Iterator[str]:
    """A glob's exemption gives every table the column, whether or not the plan could see where its values come from."""
    for key, column in (*table.columns.items(), *table.unbuilt_columns.items()):
        setting = declared.column(key) if declared else None
        is_known = column.is_output or (live and key in live.columns)
        if is_known or not (setting and setting.exempt_by_glob):
            yield key


def _may_hide(table: ResolvedTable) -> bool:
    return any(column.decision.status in (Status.HIDDEN, Status.UNKNOWN) for column in table.columns.values())


def _reads(table: ResolvedTable) -> set[TableRef]:
    """Nothing for a table that is not traced."""
    columns = (*table.columns.values(), *table.unbuilt_columns.values())
    traced = {source.column.table for column in columns for source in column.sources}
    return set() if table.skip_sql_lineage else traced.union(table.upstreams)


def _outline_rules(project: Project, refs: Iterable[TableRef]) -> Iterator[TableRule]:
    """An outline lacks the facts that a `where` asks about, so such a rule becomes one for each table that it fits."""
    has_conditions = any(rule.where for rule in project.config.tables)
    fitting = Rules(project.config).tables_by_rule(refs if has_conditions else (), project.tables)
    for position, written in enumerate(project.config.tables):
        columns = _protection_only(written)
        if columns and not written.declares:
            matches = map(str, fitting.get(position, [])) if written.where else [written.match]
            yield from (TableRule(match=match, columns=columns) for match in matches)


def _protection_only(rule: TableRule) -> dict[str, ColumnRule | None]:
    columns: dict[str, ColumnRule | None] = {}
    for path, column in rule.columns.items():
        if column:
            # A glob does not exempt a copy of a hidden value, and without the SQL any new column may be one.
            reason = None if is_glob(rule.match) and column.hidden is not False else column.not_pii
            columns[path] = ColumnRule(hidden=True if column.policy_tag else column.hidden, not_pii=reason)
    return columns
