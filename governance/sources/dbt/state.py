"""What a partial build's manifest lacks, from production's full one."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property

from governance.files import File
from governance.model import DeclaredTable
from governance.reach import reachable
from governance.sources.dbt.aliases import Aliases
from governance.sources.dbt.builds import LIST_COLUMNS, Builds, LaterBuilds, TargetBuilds, VariableBuilds
from governance.sources.dbt.column_variables import column_variables
from governance.sources.dbt.macros import Macros
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.moves import Moves
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.project_vars import ProjectVars, compare_vars
from governance.sources.json_fields import mapping, text
from governance.sources.project_folder import ProjectFolder
from governance.sql.filters import may_select_any_column

_WHAT_IT_COMPILES_FROM = ("raw_code", "language", "test_metadata", "unrendered_config")
_LISTS_COLUMNS = re.compile(rf"\b(?:{'|'.join(LIST_COLUMNS)})\s*+\(")
_ASKS_FOR_A_VARIABLE = re.compile(r"\b(?:var|env_var)\s*+\(")


class State:
    def __init__(
        self,
        manifest: Manifest,
        path: File | None,
        load: Callable[[File], Manifest],
        folder: ProjectFolder,
        *,
        is_review: bool,
    ) -> None:
        """`path` is that of production's manifest."""
        self._manifest, self._path, self._load, self._folder = manifest, path, load, folder
        self.is_review = is_review
        self._aliases = Aliases(manifest, folder)
        self._same_macros: dict[str, bool] = {}
        self._macros = Macros(manifest.macros, manifest.project)
        self._target_builds = TargetBuilds(self._macros)
        self._later_builds = LaterBuilds(self._macros)
        self._uncompiled = {node for node in manifest.nodes.values() if not node.query}

    @cached_property
    def production(self) -> Manifest | None:
        return self._load(self._path) if self._path else None

    @cached_property
    def _before(self) -> dict[str, DbtNode]:
        return {node.id: node for node in self.production.runnable} if self.production else {}

    @cached_property
    def moves(self) -> Moves:
        return Moves(self._manifest, self._before, self._aliases)

    def annotated(self, tables: Mapping[str, DeclaredTable]) -> dict[str, DeclaredTable]:
        """The same tables, by id, with what the comparison with production shows of each."""
        found = dict(tables)
        for node in self._manifest.nodes.values():
            if node.id in self._before:
                found[node.id] = self._annotated(node, found[node.id])
            elif self._aliases.may_vary(node):
                found[node.id] = _with_unknown_name(found[node.id])
        for node in self._aliases.with_former_name():
            found[node.id] = self._with_former_name(node, found[node.id])
        return found

    def _with_former_name(self, node: DbtNode, table: DeclaredTable) -> DeclaredTable:
        if self.production and node.ref._replace(name=node.name) in self.production.with_tables:
            return table
        may_be_in_use = not self._aliases.is_fixed(node)
        definition = replace(table.definition, former_name=node.name, former_name_may_be_in_use=may_be_in_use)
        return replace(table, definition=definition)

    def _annotated(self, node: DbtNode, table: DeclaredTable) -> DeclaredTable:
        definition = table.definition
        # Once it is merged, an edit takes the table from under the rules for its old name.
        if self.moves.has_moved(node) and not (self.is_review and self.moves.is_moved_by_edit(node)):
            definition = replace(definition, in_production=self._before[node.id].ref)
        is_supplied = node in self._uncompiled and bool(node.query)
        if is_supplied and self._depends_on(node, self._later_builds):
            definition = replace(definition, sql_may_be_stale=True)
        if self._is_edited_indirectly(node):
            definition = replace(definition, checksum=f"{definition.checksum}, with other inputs")
        return replace(table, definition=definition)

    def supply_sql(self) -> set[str]:
        """Returns the ids of the models for which this target may compile other SQL than they were given."""
        supplied = {node: self._sql(node) for node in self._manifest.runnable if node.lacks_sql}
        differing = {node.id for node, sql in supplied.items() if sql and self._may_differ(node)}
        # A test, a function or a hook is better judged as uncompiled.
        withheld = differing - self._manifest.nodes.keys()
        self._manifest.supply_sql({node: sql for node, sql in supplied.items() if node.id not in withheld})
        return differing - withheld

    def _may_differ(self, node: DbtNode) -> bool:
        if self.moves.has_moved(node):
            return self._depends_on(node, self._target_builds)
        return self._takes_changed_var(node) or self._may_select_other_column(node)

    def _may_select_other_column(self, node: DbtNode) -> bool:
        """No file records the environment or --vars, and an earlier build may have had other values there."""
        if self.is_review:
            return False
        parts = self._manifest.with_inlined(node)
        names = {name for part in parts for name in column_variables(part.code, self._before[part.id].query)}
        if names and self._vars:
            names -= self._vars.settled
        if not names:
            return False
        builds = VariableBuilds(self._macros, set(filter(None, names)), with_environment=None in names)
        return self._depends_on(node, builds)

    def _depends_on(self, node: DbtNode, builds: Builds) -> bool:
        return not all(map(builds.differ_only_in_filters, self._manifest.with_inlined(node)))

    @cached_property
    def _vars(self) -> ProjectVars | None:
        return compare_vars(self._folder, self._path, self._manifest.project) if self._path else None

    @cached_property
    def _variable_builds(self) -> VariableBuilds:
        """For the variables that may have changed since production's manifest was compiled."""
        known = self._vars
        models = (node for node in self._manifest.nodes.values() if node.role == "model" and not node.ephemeral)
        # A build compiles all that it rebuilds. The manifest of `dbt test` or `dbt parse` may follow any build.
        shows_what_was_built = not self._uncompiled.issuperset(models)
        if shows_what_was_built or self.is_review:
            return VariableBuilds(self._macros, known.changed if known else (), with_environment=False)
        names = known.changed | known.from_environment if known else None
        return VariableBuilds(self._macros, names, with_environment=True)

    def _is_edited_indirectly(self, node: DbtNode) -> bool:
        """Whether a pull request changes its SQL through a variable, or through the columns of what it reads."""
        if not self.is_review:
            return False
        return self._takes_changed_var(node) or (node in self._reshaped and self._calls(node, _LISTS_COLUMNS))

    def _takes_changed_var(self, node: DbtNode) -> bool:
        return self._calls(node, _ASKS_FOR_A_VARIABLE) and self._depends_on(node, self._variable_builds)

    @cached_property
    def _reshaped(self) -> set[DbtNode]:
        """The nodes with a parent whose columns may have changed."""
        readers: dict[DbtNode, list[DbtNode]] = {}
        for node in self._manifest.nodes.values():
            for parent in self._manifest.inputs(node):
                readers.setdefault(parent, []).append(node)
        edited = filter(self._may_have_new_columns, readers)
        changed = reachable(edited, lambda parent: filter(self._passes_on_columns, readers.get(parent, ())))
        return {reader for parent in changed for reader in readers.get(parent, ())}

    def _may_have_new_columns(self, node: DbtNode) -> bool:
        if node.role == "source" and node.id in self._before:
            now, before = (mapping(each.data, "columns") for each in (node, self._before[node.id]))
            return not now.keys() <= before.keys()
        return not self._is_unchanged(node) or self._takes_changed_var(node)

    def _passes_on_columns(self, node: DbtNode) -> bool:
        sql = self._before.get(node.id, node).query or node.code
        return node.is_python or may_select_any_column(sql) or self._calls(node, _LISTS_COLUMNS)

    def _calls(self, node: DbtNode, call: re.Pattern[str]) -> bool:
        """In its code, its ephemeral parents' or that of their macros, less dbt's own."""
        parts = self._manifest.with_inlined(node)
        called = {macro for part in parts for macro in (*part.macros, *self._before.get(part.id, part).macros)}
        macros = self._macros.custom_reached_from(called)
        texts = (*(part.code for part in parts), *map(self._macros.source, macros))
        return any(map(call.search, texts))

    def _production_sql(self, node: DbtNode) -> str:
        """Empty if the node has changed, or production has not compiled it either."""
        is_unchanged = all(map(self._is_unchanged, self._manifest.with_inlined(node)))
        return self._before[node.id].query if is_unchanged and not self._is_edited_indirectly(node) else ""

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
        if before is None:
            return False
        is_edited = any(node.data.get(key) != before.data.get(key) for key in _WHAT_IT_COMPILES_FROM)
        if is_edited and not self._differs_only_in_storing(node, before):
            return False
        if node.checksum != before.checksum or self._inputs_differ(node, before):
            return False
        # Compiling adds the macros that parsing could not see.
        return all(map(self._is_same_macro, {*node.macros, *before.macros}))

    def _differs_only_in_storing(self, test: DbtNode, before: DbtNode) -> bool:
        """Some tests, such as not_null, select more columns when they store their failures."""
        if test.role != "test" or _apart_from_storing(test) != _apart_from_storing(before):
            return False
        called = (*test.macros, *before.macros)
        return "macro.dbt.should_store_failures" not in self._macros.reached_from(called)

    def _inputs_differ(self, node: DbtNode, before: DbtNode) -> bool:
        assert self.production
        now = {parent.id: parent.ephemeral for parent in self._manifest.inputs(node)}
        return now != {parent.id: parent.ephemeral for parent in self.production.inputs(before)}

    def _is_same_macro(self, macro: str) -> bool:
        """With all that it calls."""
        assert self.production
        if macro not in self._same_macros:
            reached = self._manifest.with_called(macro)
            sides = ((self._manifest.macros.get(each, {}), self.production.macros.get(each, {})) for each in reached)
            self._same_macros[macro] = all(text(now, "macro_sql") == text(then, "macro_sql") for now, then in sides)
        return self._same_macros[macro]


def _apart_from_storing(test: DbtNode) -> tuple[object, object]:
    """The code of a generic test only repeats its metadata and its config."""
    config = mapping(test.data, "unrendered_config")
    others = {key: value for key, value in config.items() if key not in ("store_failures", "store_failures_as")}
    return test.data.get("test_metadata") or test.code, others


def _with_unknown_name(table: DeclaredTable) -> DeclaredTable:
    return replace(table, definition=replace(table.definition, may_be_renamed=True))
