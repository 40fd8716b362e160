"""What a partial build's manifest lacks, from production's full one."""

import re
from collections.abc import Callable
from functools import cached_property

from governance.model import TableRef
from governance.reach import reachable
from governance.sources.dbt.builds import TargetBuilds
from governance.sources.dbt.macros import Macros
from governance.sources.dbt.manifest import DbtNode, Manifest, depends_on
from governance.sources.json_fields import text

_WHAT_IT_COMPILES_FROM = ("raw_code", "language", "test_metadata", "unrendered_config")


class State:
    def __init__(self, manifest: Manifest, load: Callable[[], Manifest] | None) -> None:
        self._manifest, self._load = manifest, load
        self._same_macros: dict[str, bool] = {}
        self._builds = TargetBuilds(Macros(manifest.macros, manifest.project))

    @cached_property
    def production(self) -> Manifest | None:
        return self._load() if self._load else None

    @cached_property
    def _before(self) -> dict[str, DbtNode]:
        return {node.id: node for node in self.production.runnable} if self.production else {}

    def moved(self) -> dict[str, TableRef]:
        """By id, production's name for each table that this target builds or reads under another."""
        return {node.id: self._before[node.id].ref for node in self._manifest.nodes.values() if self._has_moved(node)}

    def _has_moved(self, node: DbtNode) -> bool:
        return self._before.get(node.id, node).ref != node.ref

    def supply_sql(self) -> set[str]:
        """Returns the ids of the models for which this target may compile other SQL than they were given."""
        supplied = {node: self._sql(node) for node in self._manifest.runnable if node.lacks_sql}
        differing = {node.id for node, sql in supplied.items() if sql and self._may_differ(node)}
        # A test, a function or a hook is better judged as uncompiled.
        withheld = differing - self._manifest.nodes.keys()
        self._manifest.supply_sql({node: sql for node, sql in supplied.items() if node.id not in withheld})
        return differing - withheld

    def _may_differ(self, node: DbtNode) -> bool:
        parts = self._manifest.with_inlined(node)
        return self._has_moved(node) and not all(map(self._builds.differ_only_in_filters, parts))

    def _production_sql(self, node: DbtNode) -> str:
        """Empty if the node has changed, or production has not compiled it either."""
        is_unchanged = all(map(self._is_unchanged, self._manifest.with_inlined(node)))
        return self._before[node.id].query if is_unchanged else ""

    def _sql(self, node: DbtNode) -> str:
        """Production's, with the names that this manifest's target gives the tables."""
        sql = self._production_sql(node)
        if not sql:
            return ""
        named = (each for each in (node, *self._manifest.upstreams(node)) if each.id in self._before)
        names = {self._before[each.id].relation: each.relation for each in named}
        moved = [old for old, new in names.items() if old and new and old != new]
        return re.sub("|".join(map(re.escape, moved)), lambda found: names[found[0]], sql) if moved else sql

    def _is_unchanged(self, node: DbtNode) -> bool:
        before = self._before.get(node.id)
        if before is None or any(node.data.get(key) != before.data.get(key) for key in _WHAT_IT_COMPILES_FROM):
            return False
        if node.checksum != before.checksum or self._inputs_differ(node, before):
            return False
        # Compiling adds the macros that parsing could not see.
        return all(map(self._is_same_macro, {*node.macros, *before.macros}))

    def _inputs_differ(self, node: DbtNode, before: DbtNode) -> bool:
        assert self.production
        now = {parent.id: parent.ephemeral for parent in self._manifest.inputs(node)}
        return now != {parent.id: parent.ephemeral for parent in self.production.inputs(before)}

    def _is_same_macro(self, macro: str) -> bool:
        """With all that it calls."""
        assert self.production
        if macro not in self._same_macros:
            reached = reachable([macro], lambda each: depends_on(self._manifest.macros.get(each, {}), "macros"))
            sides = ((self._manifest.macros.get(each, {}), self.production.macros.get(each, {})) for each in reached)
            self._same_macros[macro] = all(text(now, "macro_sql") == text(then, "macro_sql") for now, then in sides)
        return self._same_macros[macro]
