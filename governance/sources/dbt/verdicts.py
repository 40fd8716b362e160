"""Yes or no about a model's Jinja, kept between runs. Jinja is slow to parse, and most models have not changed."""

from collections.abc import Callable
from functools import cached_property

from governance.resolve.cache import Cache
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sql.recordings import code_version
from governance.sql.shapes import digest_of


class Verdicts:
    def __init__(self, manifest: Manifest, cache: Cache) -> None:
        self._manifest = manifest
        self._cache = cache

    def of(self, node: DbtNode, judge: Callable[[DbtNode], bool]) -> bool:
        """`judge` may go only by the node's code, its package and the project's macros."""
        key = digest_of((self._context, judge.__name__, node.package, node.code))
        for entry in self._cache.get(key):
            return entry == "True"
        verdict = judge(node)
        self._cache.add(key, str(verdict), may_store=True)
        return verdict

    @cached_property
    def _context(self) -> str:
        macros = self._manifest.macros.items()
        sources = [(name, each.get("macro_sql"), each.get("depends_on")) for name, each in macros]
        return digest_of((code_version(), self._manifest.project, sources))
