"""Code that can move data, and whose SQL is in no field of the manifest."""

import re
from typing import Any

from governance.model import Location, Script, TableRef
from governance.sources.dbt.fetched import fetched_by
from governance.sources.dbt.macros import BUILT_IN, name_of, package_of, together
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.scripts import ScriptReader
from governance.sources.dbt.unreadable import Tables
from governance.sources.json_fields import text
from governance.sources.project_folder import ProjectFolder
from governance.sql.templates import Effect, effects

_MATERIALIZATIONS = frozenset(
    {"", "table", "view", "incremental", "materialized_view", "ephemeral", "snapshot", "seed", "copy", "clone", "test"}
)
_PACKAGES_OVERRIDE = re.compile(
    r"^[^#\n]*require_explicit_package_overrides_for_builtin_materializations['\"]?: *false", re.I | re.M
)
_PYTHON_IO = re.compile(
    r"\bsession\s*+\.(?!createDataFrame\b)|\bSparkSession\b|\bbigquery\b|_gbq\b|\bgs://|\bhttps?://"
    r"|\.(?:read|write|writeTo|sql|saveAsTable|to_csv|to_parquet|to_json)\b"
)
_PYTHON_COMMENT = re.compile(r"^[ \t]*+#.*", re.M)
_EXECUTES = ("run_query", "statement", "adapter.")
_CODE_KEY = re.compile(r"(?:^|_)(?:code|sql|query|queries|statements?|script|relation_name)$|hook")
_CHECK = "Check where it puts data."


class OutOfSight:
    def __init__(self, manifest: Manifest, reader: ScriptReader, folder: ProjectFolder) -> None:
        self._manifest, self._reader, self._folder = manifest, reader, folder
        self._macros, self._hooks, self._unreadable = reader.macros, reader.hooks, reader.unreadable
        flag = _PACKAGES_OVERRIDE.search(folder.read("dbt_project.yml"))
        # Only the project's file says whether dbt uses a package's materialization in place of its own.
        may_be_set = bool(flag) or not folder.has("dbt_project.yml")
        self._packages_override = may_be_set or manifest.version.startswith("1.7.")
        self._materializations: dict[str, list[str]] = {}
        for macro in manifest.macros:
            found = re.fullmatch(r"materialization_(\w+)_(?:bigquery|default)", name_of(macro))
            if found and package_of(macro) not in BUILT_IN:
                self._materializations.setdefault(found[1], []).append(macro)

    def node(self, node: DbtNode, at: Location) -> None:
        self._materialization(node, at)
        code = node.code
        if node.is_python:
            if _PYTHON_IO.search(_PYTHON_COMMENT.sub("", code or node.query)):
                self._add(f"The Python model {node.ref}", node.ref, "it reads or writes by its own means", at)
            return
        self._queries_run_by_jinja(node, code, at)
        if node.lacks_sql and node.role != "test" and not node.ephemeral:
            self._tables_without_ref(node, at)

    def overrides(self) -> None:
        """dbt builds every table with the project's macros in place of its own of the same name."""
        built_in = {_undispatched(each) for each in self._macros.all if package_of(each) in BUILT_IN}
        for macro in self._macros.all:
            is_override = package_of(macro) == self._macros.project and _undispatched(macro) in built_in
            if not is_override or name_of(macro).startswith("materialization_"):
                continue
            own = self._macros.custom_reached_from([macro])
            if Effect.FILLS in self._macros.own_behaviour(own).effect:
                at = Location(self._folder.name(text(self._macros.all[macro], "original_file_path")))
                reason = "it fills tables in place of dbt's own"
                self._add(f"The macro {name_of(macro)}", self._manifest.home(name_of(macro)), reason, at)

    def unknown(self, at: Location) -> None:
        """What a later dbt adds."""
        for name, content in self._manifest.unknown:
            if _holds_code(content):
                home = self._manifest.home(re.sub(r"\W", "_", name))
                self._add(f'"{name}" in the manifest', home, "it holds SQL, and is of a kind that is not known", at)

    def _tables_without_ref(self, node: DbtNode, at: Location) -> None:
        named = self._reader.reads.without_ref(node)
        calls = self._reader.reads.calls(node)
        if named != [] or calls:
            how = "calls a stored function" if named == [] else "names a table without ref()"
            name, reason = f"The {node.role} {node.ref}", f"it is not compiled, and {how}"
            script = Script(name, node.ref, unreadable=reason, calls=calls, remedy="Run `dbt compile`.", declared_at=at)
            self._unreadable.add(script, named, [node.ref])

    def _materialization(self, node: DbtNode, at: Location) -> None:
        name = node.materialized
        if name in _MATERIALIZATIONS:
            macros = self._materializations.get(name, ())
            if not any(self._packages_override or package_of(each) == self._macros.project for each in macros):
                return
        home = TableRef(*node.ref.dataset_ref, f"materialization_{name}")
        upstreams = self._manifest.upstream_refs(node)
        reads = upstreams if node.role == "test" else [node.ref, *upstreams]
        self._add(f'The materialization "{name}"', home, "it is not dbt's own", at, reads)

    def _queries_run_by_jinja(self, node: DbtNode, code: str, at: Location) -> None:
        called = [each for each in node.macros if each in self._macros.all]
        behaviours = {macro: self._macros.behaviour(macro) for macro in called}
        executing = [macro for macro, behaviour in behaviours.items() if behaviour.executes]
        if not (executing or any(word in code for word in _EXECUTES)):
            return
        reads = self._manifest.upstream_refs(node) if node.role == "test" else None
        reason = "it runs SQL while dbt compiles it"
        in_hooks = self._hooks.macros_of(node)  # dbt lists these too.
        copying = [macro for macro in executing if behaviours[macro].may_copy and macro not in in_hooks]
        for macro in copying:
            home = TableRef(*node.ref.dataset_ref, name_of(macro))
            self._add(f"The macro {package_of(macro)}.{name_of(macro)}", home, reason, at, reads)
        if not copying:
            outline = self._macros.outline(_without_config(code), node.package)
            behaviour = together([outline.own, *map(self._macros.behaviour, outline.macros)])
            if behaviour.executes and behaviour.may_copy:
                self._add(f"The Jinja of {node.ref}", node.ref, reason, at, reads)
            else:
                self._values_fetched_by_jinja(node, code, at)

    def _values_fetched_by_jinja(self, node: DbtNode, code: str, at: Location) -> None:
        fetched = fetched_by(node, _without_config(code), self._manifest, self._macros)
        if fetched.tables != []:
            script = Script(
                f"The Jinja of {node.ref}",
                node.ref,
                unreadable="it may fetch hidden values while dbt compiles it, and write them into its SQL",
                columns=fetched.columns,
                remedy="Read them in the model's own query.",
                declared_at=at,
            )
            self._unreadable.add(script, fetched.tables)

    def _add(self, name: str, home: TableRef, reason: str, at: Location, reads: Tables = None) -> None:
        self._unreadable.add(Script(name, home, unreadable=reason, remedy=_CHECK, declared_at=at), reads)


def _without_config(code: str) -> str:
    """The hooks in a call of config() are read as hooks."""
    return re.sub(r"\{\{-?\s*+config\s*+\(.*?\)\s*+-?\}\}(?!\s*+[\"'])", "", code, count=1, flags=re.S)


def _undispatched(macro: str) -> str:
    return name_of(macro).removeprefix("bigquery__").removeprefix("default__")


def _holds_code(content: Any) -> bool:
    if isinstance(content, list):
        return any(map(_holds_code, content))
    if not isinstance(content, dict):
        return isinstance(content, str) and effects(content) == Effect.COPIES
    return any((value and _CODE_KEY.search(key)) or _holds_code(value) for key, value in content.items())
