"""The other names that a node's table may have: on another target, or from before its alias."""

import re
from collections.abc import Iterator

from governance.sources.dbt.macros import BUILT_IN, name_of, package_of
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.json_fields import mapping, text

_NAMING_MACROS = ("generate_alias_name", "default__generate_alias_name", "bigquery__generate_alias_name")
_VARIES = re.compile(r"\b(?:target|var|env_var|node\.schema|node\.database)\b")
_SETS_ALIAS = re.compile(r"\bconfig\s*+\((?:(?!\}\}).)*?\balias\s*+=\s*+", re.DOTALL)
_LITERAL = re.compile(r"""['"][^'"{]*+['"]\s*+[,)]""")
_CONDITION = re.compile(r"\{%-?\s*+if\b")


def with_varying_alias(manifest: Manifest) -> list[str]:
    """By id. A package's naming macro is for its own nodes, and the project's is for all."""
    packages = set(_packages_that_rename(manifest))
    built = (node for node in manifest.nodes.values() if node.role != "source")
    return [node.id for node in built if packages & {manifest.project, node.package} or _computes_alias(node)]


def former_names(manifest: Manifest) -> dict[str, str]:
    """By id, for the nodes whose tables are not named as they are, if no other node has a table of that name."""
    renamed = [node for node in manifest.nodes.values() if node.name.lower() != node.ref.name.lower()]
    renamed = [node for node in renamed if node.role != "source"]
    varying = set(with_varying_alias(manifest)) if renamed else set()
    owned = manifest.with_tables.union(node.ref for node in manifest.left_behind)
    return {
        node.id: node.name
        for node in renamed
        if node.ref._replace(name=node.name) not in owned
        # Otherwise its name may be that of production's table, to which a branch must not write.
        and (node.id not in varying or _is_renamed_on_every_target(node))
    }


def _is_renamed_on_every_target(node: DbtNode) -> bool:
    return node.data.get("version") is not None or bool(node.config.get("alias") and not _computes_alias(node))


def _packages_that_rename(manifest: Manifest) -> Iterator[str]:
    macros = manifest.macros
    for macro in macros:
        if name_of(macro) in _NAMING_MACROS and package_of(macro) not in BUILT_IN:
            reached = manifest.with_called(macro)
            if any(_VARIES.search(text(macros.get(each, {}), "macro_sql")) for each in reached):
                yield package_of(macro)


def _computes_alias(node: DbtNode) -> bool:
    """What a model's own config() sets is in the manifest only as it was rendered."""
    in_yaml = str(mapping(node.data, "unrendered_config").get("alias"))
    setting = _SETS_ALIAS.search(node.code) if "alias" in node.code else None
    if setting is None:
        return "{" in in_yaml
    is_conditional = _CONDITION.search(node.code, 0, setting.start())
    return bool(is_conditional) or not _LITERAL.match(node.code, setting.end())
