"""A node's query as dbt would compile it, with the ephemeral models that it reads."""

from collections.abc import Container
from dataclasses import replace
from itertools import product
from math import prod

from governance.sources.dbt.builds import Builds
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.rendering import MAX_WAYS, render
from governance.sql.filters import with_null_in_filters
from governance.sql.templates import without_gaps
from governance.sql.text import may_be_query


class Uncompiled:
    def __init__(self, manifest: Manifest, builds: Builds, differing: Container[str], *, is_review: bool) -> None:
        """`differing` has the ids of the models whose SQL is production's, and may not be this target's."""
        self._manifest, self._builds, self._differing = manifest, builds, differing
        self._is_review = is_review
        self._bodies: dict[DbtNode, list[str]] = {}

    def queries(self, node: DbtNode) -> list[str]:
        """Each that it can give. Empty if it cannot be rendered."""
        return self.with_ctes(node, self._body(node))

    def with_ctes(self, node: DbtNode, bodies: list[str]) -> list[str]:
        """Empty if one of its ephemeral models has no SQL, and cannot be rendered."""
        definitions = [[sql] for sql in node.ctes.values()] or self._definitions(node)
        if not definitions:
            return bodies
        if prod(map(len, definitions)) > MAX_WAYS:
            return []
        return [f"WITH {', '.join(ctes)} SELECT * FROM ({sql}\n)" for ctes in product(*definitions) for sql in bodies]

    def _definitions(self, node: DbtNode) -> list[list[str]]:
        """For each of its ephemeral models, the CTEs that may stand for it."""
        _, *models = self._manifest.with_inlined(node)
        models.sort(key=lambda model: len(self._manifest.inputs(model)))  # Each has more than those that it reads.
        return [[f"{_cte_name(model)} as ({sql}\n)" for sql in self._inlined(model, node)] for model in models]

    def _inlined(self, model: DbtNode, reader: DbtNode) -> list[str]:
        has_own_sql = model.query.strip() and not any(each.id in self._differing for each in (model, reader))
        return [model.query] if has_own_sql else self._body(model)

    def _body(self, node: DbtNode) -> list[str]:
        if node not in self._bodies:
            self._bodies[node] = [] if node.is_python else self._rendered(node)
        return self._bodies[node]

    def _rendered(self, node: DbtNode) -> list[str]:
        _, code = node.header_and_body
        named = with_cte_names(node, self._manifest)
        ways = render(code, named, self._manifest, self._builds.macros, with_stars=self._is_review) or []
        if not self._builds.may_combine_in_a_gap(node):
            ways = list(dict.fromkeys(map(with_null_in_filters, ways)))
        if any(without_gaps(sql) != sql for sql in ways):
            return []
        return [sql for sql in ways if may_be_query(sql)]


def with_cte_names(node: DbtNode, manifest: Manifest) -> DbtNode:
    """Parsing lists no CTE, and rendering needs no more of one than its name."""
    ctes = [{"id": each.id, "sql": _cte_name(each)} for each in manifest.inputs(node) if each.ephemeral]
    return replace(node, data={**node.data, "extra_ctes": ctes}) if ctes and not node.ctes else node


def _cte_name(model: DbtNode) -> str:
    return f"__dbt__cte__{model.ref.name}"
