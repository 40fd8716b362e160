"""Why a node's table has another name than in production: the target is another, or an edit has moved it."""

import re
from collections.abc import Hashable, Mapping
from functools import cached_property

from governance.sources.dbt.aliases import Alias, Aliases
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.json_fields import mapping

_PLACES = ("database", "project", "schema", "dataset")
_DATASET_KEYS = (*_PLACES, *(f"target_{key}" for key in _PLACES))


class Moves:
    def __init__(self, manifest: Manifest, before: Mapping[str, DbtNode], aliases: Aliases) -> None:
        """`before` has production's nodes, by id."""
        self._before, self._aliases = before, aliases
        known = (node for node in manifest.nodes.values() if node.id in before)
        self._built = [node for node in known if node.role != "source" and not node.is_deferred]

    def has_moved(self, node: DbtNode) -> bool:
        return self._before.get(node.id, node).ref != node.ref

    def is_moved_by_edit(self, node: DbtNode) -> bool:
        """A target moves all the nodes that are configured alike, so one that has left the others was edited."""
        if not self.has_moved(node):
            return False
        before = self._before[node.id]
        return _is_name_rewritten(node, before, self._aliases) or _group(before) in self._groups_in_place

    @cached_property
    def is_other_target(self) -> bool:
        return any(self.has_moved(node) and not self.is_moved_by_edit(node) for node in self._built)

    @cached_property
    def _groups_in_place(self) -> set[Hashable]:
        return {_group(self._before[node.id]) for node in self._built if not self.has_moved(node)}


def _is_name_rewritten(node: DbtNode, before: DbtNode, aliases: Aliases) -> bool:
    if node.role == "source":
        return any(node.data.get(key) != before.data.get(key) for key in ("unrendered_database", "unrendered_schema"))
    now, then = (mapping(each.data, "unrendered_config") for each in (node, before))
    differing = [key for key in ("alias", *_DATASET_KEYS) if now.get(key) != then.get(key)]
    return any(not _may_differ_by_target(key, node, before, aliases) for key in differing)


def _may_differ_by_target(key: str, node: DbtNode, before: DbtNode, aliases: Aliases) -> bool:
    """dbt renders each setting, except those of dbt_project.yml."""
    setting = re.compile(rf"""\b{key}(?:\s*+=|['"]\s*+:)""")
    if setting.search(node.code) or setting.search(before.code):
        return node.code == before.code
    is_as_written = any("{" in str(mapping(each.data, "unrendered_config").get(key)) for each in (node, before))
    return key == "alias" and not is_as_written and aliases.of(node) is Alias.COMPUTED


def _group(node: DbtNode) -> Hashable:
    return node.role, node.ref.dataset_ref, tuple(str(node.config.get(key)) for key in _DATASET_KEYS)
