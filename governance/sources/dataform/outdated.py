"""The files that have changed since a graph was compiled from them, told by their content and not their times."""

from collections.abc import Iterator

from governance.model import DeclaredTables
from governance.sources.dataform.actions import PREPARED, Action
from governance.sources.dataform.places import ActionPlace, ProjectFiles


def outdated_files(actions: list[Action], tables: DeclaredTables, places: ProjectFiles) -> Iterator[str]:
    """Those with a tag, or SQL as it is written, that the graph lacks."""
    return (each.file for each in actions if _is_outdated(each, tables, places.of(each.file, each.ref.name)))


def _is_outdated(action: Action, tables: DeclaredTables, place: ActionPlace) -> bool:
    tagged = (tables[action.ref].column(path) for path in place.tagged_columns if action.role)
    if not all(column and column.is_hidden for column in tagged):
        return True
    compiled = compiled_sql(action)
    return bool(compiled) and place.has_other_sql(compiled)


def compiled_sql(action: Action) -> tuple[str, ...]:
    if action.role in PREPARED:
        return ()
    return (*action.sql, *(sql for script in action.scripts for sql in script.sql))
