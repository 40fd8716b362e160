"""Models that production's manifest has and this one lacks. dbt never drops their tables, which take only tags."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from governance.model import BIGQUERY, DeclaredTable, DeclaredTables, Script, TableRef
from governance.reach import reachable
from governance.sources import Declared
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.side_tables import protection_only
from governance.sources.dbt.state import State
from governance.sql.lexer import StatementKind, statements


def former_models(
    manifest: Manifest, own: DeclaredTables, state: State, read_production: Callable[[], Declared]
) -> Declared | None:
    """None unless the run is on production's target, and some have gone."""
    production = state.production
    if not production or state.is_review or production.platform != BIGQUERY:
        return None
    built = {node.ref for node in production.nodes.values() if node.role != "source" and not node.ephemeral}
    gone = built - own.keys() - {node.ref for node in manifest.left_behind}
    if not (gone and _is_on_production(own, built, state)):
        return None
    undeclared = {table.ref: table for table in read_production().tables if table.ref not in own}
    tables = list(_with_lost_inputs(gone, undeclared))
    scripts = (_filling(table) for table in tables if table.is_built and (table.sql or table.upstreams))
    return Declared(tuple(map(protection_only, tables)), scripts=tuple(scripts))


def _is_on_production(own: DeclaredTables, built: set[TableRef], state: State) -> bool:
    datasets = {ref.dataset_ref for ref in built}

    def is_among_production(table: DeclaredTable) -> bool:
        """A new model has no name in production to compare with."""
        return table.ref.dataset_ref in datasets and not table.definition.may_be_renamed

    models = [table for table in own.values() if table.is_built and not table.definition.may_have_fixed_dataset]
    are_in_place = _are_most(models, _keeps_dataset) and _are_most(models, is_among_production)
    return are_in_place and not state.moves.is_other_target


def _are_most(tables: list[DeclaredTable], fits: Callable[[DeclaredTable], bool]) -> bool:
    return 2 * sum(map(fits, tables)) > len(tables)


def _keeps_dataset(table: DeclaredTable) -> bool:
    return (table.definition.in_production or table.ref).dataset_ref == table.ref.dataset_ref


def _with_lost_inputs(gone: set[TableRef], undeclared: dict[TableRef, DeclaredTable]) -> Iterator[DeclaredTable]:
    """A view stores nothing, so it counts only on the way to a table."""
    stored = (ref for ref, table in undeclared.items() if ref in gone and not table.kind.is_view)
    for ref in reachable(stored, lambda ref: filter(undeclared.__contains__, undeclared[ref].upstreams)):
        yield undeclared[ref]


def _filling(table: DeclaredTable) -> Script:
    ref = table.ref
    script = Script(f"The former model {ref}", ref, writes=(ref,), declared_at=table.declared_at)
    if not table.sql:
        return replace(script, unreadable="--state has no SQL for it", reads=table.upstreams, remedy="Drop the table.")
    return replace(script, sql=tuple(_creating(ref, sql) for sql in table.sql))


def _creating(ref: TableRef, sql: str) -> str:
    """In a script, a bare query fills nothing."""
    create = f"CREATE TABLE `{ref}` AS "
    return "\n;".join(create + each.sql if each.kind is StatementKind.QUERY else each.sql for each in statements(sql))
