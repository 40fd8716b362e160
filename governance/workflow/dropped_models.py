"""Models that production's manifest has and this one lacks. dbt never drops their tables, which take only tags."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from governance.config import Config
from governance.config.dbt import DbtSource, DbtSourceUnderReview
from governance.files import locate
from governance.model import BIGQUERY, DeclaredTable, Script, TableRef
from governance.reach import reachable
from governance.sources import Declared, read_source
from governance.sources.artifacts import read_artifact, reading
from governance.sources.dbt import WANTED
from governance.sources.dbt.aliases import Aliases
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.moves import Moves
from governance.sources.dbt.side_tables import protection_only
from governance.sources.dbt.unset import without_unset
from governance.sources.project_folder import ProjectFolder
from governance.sql.lexer import StatementKind, statements


def dropped_models(source: DbtSource, own: Declared, declared: Collection[TableRef], config: Config) -> Declared:
    """Nothing unless the run is on production's target. `declared` has the tables of every source."""
    nothing = Declared(())
    models = [table for table in own.tables if table.is_built and not table.definition.may_have_fixed_dataset]
    if not source.state or isinstance(source, DbtSourceUnderReview) or not _are_most(models, _keeps_dataset):
        return nothing
    production = _manifest(source.state, config)
    built = [node for node in production.nodes.values() if node.role != "source" and not node.ephemeral]
    gone = {node.ref for node in built if node.ref not in declared}
    if not gone or production.platform != BIGQUERY:
        return nothing
    # A new model has no name in production to compare with.
    datasets = {node.ref.dataset_ref for node in built}
    if not _are_most(models, lambda table: table.ref.dataset_ref in datasets and not table.definition.may_be_renamed):
        return nothing
    manifest = _manifest(source.path, config)
    folder = ProjectFolder.find(config, source.project_dir, config.file(source.path), "dbt_project.yml")
    if Moves(manifest, production.nodes, Aliases(manifest, folder)).is_other_target:
        return nothing
    gone -= {node.ref for node in manifest.left_behind}
    before = read_source(source.model_copy(update={"path": source.state, "state": None}), config)
    tables = list(_with_lost_inputs(gone, {table.ref: table for table in before.tables if table.ref not in declared}))
    scripts = (_filling(table) for table in tables if table.is_built and (table.sql or table.upstreams))
    return Declared(tuple(map(protection_only, tables)), scripts=tuple(scripts))


def _are_most(tables: list[DeclaredTable], fits: Callable[[DeclaredTable], bool]) -> bool:
    return 2 * sum(map(fits, tables)) > len(tables)


def _keeps_dataset(table: DeclaredTable) -> bool:
    return (table.definition.in_production or table.ref).dataset_ref == table.ref.dataset_ref


def _manifest(name: str, config: Config) -> Manifest:
    path = config.file(name)
    with reading(path.name, locate(path), WANTED):
        return Manifest(read_artifact(path, WANTED, without_unset))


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
