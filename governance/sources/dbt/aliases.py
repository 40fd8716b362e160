"""The other names that a node's table may have: on another target, or from before its alias."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property

from governance.sources.dbt.macros import BUILT_IN, name_of, package_of
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.places import in_package, property_file
from governance.sources.json_fields import mapping, text
from governance.sources.project_folder import ProjectFolder

_NAMING_MACROS = ("generate_alias_name", "default__generate_alias_name", "bigquery__generate_alias_name")
_VARIES = re.compile(r"\b(?:target|var|env_var|node\.schema|node\.database)\b")
_SETS_ALIAS = re.compile(
    r"""\bconfig\s*+\(
        (?: "[^"]*+" | '[^']*+' | (?!\)\s*+-?[%}]\})[^'"] )*?  # Up to the end of the call.
        (?: \balias\s*+= | ['"]alias['"]\s*+: )\s*+""",
    re.VERBOSE,
)
_LITERAL = re.compile(r"""['"][^'"{]*+['"]\s*+[,)}]""")
_CONDITION = re.compile(r"\{%-?\s*+if\b")
_YAML_LITERAL = re.compile(r"""\balias['"]?:\s*+['"]?([\w-]++)['"]?\s*?(?:[,}#]|$)""", re.MULTILINE)


class Alias(Enum):
    FIXED = auto()
    """A literal, or none."""
    COMPUTED = auto()
    UNSEEN = auto()
    """The file that sets it is not at hand."""


class Aliases:
    def __init__(self, manifest: Manifest, folder: ProjectFolder) -> None:
        self._manifest, self._folder = manifest, folder
        self._literals: dict[str, set[str]] = {}

    def of(self, node: DbtNode) -> Alias:
        """The manifest has an alias only as it was rendered, unless dbt_project.yml sets it."""
        if self._setters and not self._setters.isdisjoint(node.macros):
            return Alias.COMPUTED
        setting = _setting(node.code)
        if setting:
            is_conditional = _CONDITION.search(node.code, 0, setting.start())
            return Alias.FIXED if _LITERAL.match(node.code, setting.end()) and not is_conditional else Alias.COMPUTED
        written = mapping(node.data, "unrendered_config").get("alias", node.config.get("alias"))
        if written is None:
            return Alias.FIXED
        return Alias.COMPUTED if "{" in str(written) else self._in_files(node, str(written))

    def may_vary(self, node: DbtNode) -> bool:
        return node.role != "source" and (self._has_varying_macro(node) or self.of(node) is Alias.COMPUTED)

    def is_fixed(self, node: DbtNode) -> bool:
        """Whether its table is seen to have the same name on every target."""
        return not self._has_varying_macro(node) and self.of(node) is Alias.FIXED

    def with_former_name(self) -> Iterator[DbtNode]:
        """Those that may have left a table under their own name, which no other node has."""
        manifest = self._manifest
        left_behind = {node.ref for node in manifest.left_behind}
        for node in manifest.nodes.values():
            name, alias = node.name, text(node.config, "alias")
            if node.role == "source" or name.lower() in (node.ref.name.lower(), alias.lower()):
                continue
            former = node.ref._replace(name=name)
            is_owned = former in manifest.with_tables or former in left_behind
            # If only the target renames it, its own name is that of production's table.
            if not is_owned and (alias or node.data.get("version") is not None or self.is_fixed(node)):
                yield node

    def _in_files(self, node: DbtNode, alias: str) -> Alias:
        project = self._manifest.project
        files = {"dbt_project.yml", in_package(project, node.package, "dbt_project.yml"), property_file(project, node)}
        files = {name for name in files if name.endswith((".yml", ".yaml"))}
        for name in files - self._literals.keys():
            self._literals[name] = set(_YAML_LITERAL.findall(self._folder.read(name)))
        if any(alias in self._literals[name] for name in files):
            return Alias.FIXED
        return Alias.COMPUTED if all(map(self._folder.has, files)) else Alias.UNSEEN

    def _has_varying_macro(self, node: DbtNode) -> bool:
        """A package's naming macro is for its own nodes, and the project's is for all."""
        packages = self._packages_that_rename
        return bool(packages) and not packages.isdisjoint((self._manifest.project, node.package))

    @cached_property
    def _packages_that_rename(self) -> set[str]:
        naming = (macro for macro in self._custom_macros if name_of(macro) in _NAMING_MACROS)
        return {
            package_of(macro)
            for macro in naming
            if any(_VARIES.search(self._source(each)) for each in self._manifest.with_called(macro))
        }

    @cached_property
    def _setters(self) -> set[str]:
        """The macros that set the alias of a node that calls them."""
        direct = {macro for macro in self._custom_macros if _setting(self._source(macro))}
        if not direct:
            return direct
        return {macro for macro in self._custom_macros if direct.intersection(self._manifest.with_called(macro))}

    @cached_property
    def _custom_macros(self) -> list[str]:
        return [macro for macro in self._manifest.macros if package_of(macro) not in BUILT_IN]

    def _source(self, macro: str) -> str:
        return text(self._manifest.macros.get(macro, {}), "macro_sql")


def _setting(template: str) -> re.Match[str] | None:
    return _SETS_ALIAS.search(template) if "alias" in template else None
