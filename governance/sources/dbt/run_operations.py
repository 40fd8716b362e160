"""A macro that runs SQL, and that nothing in the project calls, is for `dbt run-operation`."""

from collections.abc import Iterator

from governance.model import Script
from governance.sources.dbt.macros import Macros, name_of, package_of
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode, depends_on
from governance.sources.dbt.places import PropertyFiles
from governance.sources.dbt.rendering import render_queries
from governance.sources.json_fields import text
from governance.sql.filters import with_null_in_filters
from governance.sql.templates import without_gaps
from governance.sql.text import mentions

_RUNS_SQL = ("run_query", "statement")


def run_operations(manifest: Manifest, macros: Macros, places: PropertyFiles) -> Iterator[Script]:
    """It may never have run, so it counts only where it names one of the project's tables, and one that it fills."""
    for macro in _uncalled(manifest):
        name = name_of(macro)
        home = manifest.home(name)
        caller = DbtNode(macro, "operation", home, {"package_name": manifest.project}, {})
        queries = render_queries(f"{{{{ {name}() }}}}", caller, manifest, macros)
        readable = tuple(filter(None, (without_gaps(with_null_in_filters(sql)) for sql in queries)))
        named = [each for sql in readable for each in mentions(sql, home)]
        written = tuple(dict.fromkeys(each.ref for each in named if each.written))
        if written and any(each.ref in manifest.by_ref for each in named if not each.written):
            at = places.file_of(macros.all[macro])
            yield Script(f"The macro {name}", home, readable, writes=written, may_not_run=True, declared_at=at)


def _uncalled(manifest: Manifest) -> list[str]:
    own = (each for each in manifest.macros if package_of(each) == manifest.project)
    running = [each for each in own if _may_run_sql(each, manifest) and "materialization_" not in each]
    if not running:
        return []
    callers = (*manifest.macros.values(), *(node.data for node in manifest.runnable))
    called = {macro for data in callers for macro in depends_on(data, "macros")}
    return [each for each in running if each not in called]


def _may_run_sql(macro: str, manifest: Manifest) -> bool:
    sources = (text(manifest.macros.get(each, {}), "macro_sql") for each in manifest.with_called(macro))
    return any(word in source for source in sources for word in _RUNS_SQL)
