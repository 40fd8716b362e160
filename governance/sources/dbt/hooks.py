"""Hooks as scripts: their SQL if it can be worked out, and otherwise what they can reach."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from governance.model import Location, Script, TableRef
from governance.sources.artifacts import WrongFile
from governance.sources.dbt.builds import Builds
from governance.sources.dbt.macros import BUILT_IN, Behaviour, Macros, name_of, package_of, together
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.rendering import render
from governance.sources.dbt.unreadable import Tables, Unreadable
from governance.sources.json_fields import text
from governance.sources.protection import listed
from governance.sql.filters import with_null_in_filters
from governance.sql.templates import (
    Effect,
    tables_read,
    with_null_in_merge_conditions,
    with_unknown_targets,
    without_gaps,
)

_REMEDY = "Name its tables with `this`, `ref()`, `source()` or plain text, and run no query for its results."
_RECORDERS = ("elementary", "dbt_artifacts")
"""Packages whose own hooks record the run in the package's tables, by macros that could fill any table."""


class _Judged(NamedTuple):
    behaviour: Behaviour
    macros: tuple[str, ...]
    """Those that the hook itself calls, less dbt's own."""
    recorders: frozenset[str]


class HookReader:
    def __init__(self, manifest: Manifest, macros: Macros, unreadable: Unreadable) -> None:
        self._manifest, self._macros, self._unreadable = manifest, macros, unreadable
        self._builds = Builds(macros)
        self._judged: dict[tuple[str, str], _Judged] = {}
        self._read_once: set[tuple[str, str]] = set()

    def node_hooks(self, node: DbtNode, kind: str, at: Location) -> list[Script]:
        """The readable ones of a kind, pre-hook or post-hook. dbt never compiles these."""
        name = f"A {kind} of {node.ref}"
        return [script for template in templates(node, kind) for script in self._read(template, name, node, at)]

    def apart(self, node: DbtNode, at: Location) -> list[Script]:
        """All its hooks, unreadable ones too. They share no cause with the hooks of other nodes."""
        unreadable = Unreadable()
        reader = HookReader(self._manifest, self._macros, unreadable)
        readable = [*reader.node_hooks(node, "pre-hook", at), *reader.node_hooks(node, "post-hook", at)]
        return [*readable, *unreadable.scripts()]

    def run_hook(self, node: DbtNode, at: Location) -> list[Script]:
        name = f"The hook {node.ref.name}"
        template, compiled = node.code, node.data.get("compiled_code")
        scripts = [Script(name, node.ref, (node.query,), declared_at=at)] if node.query.strip() else []
        behaviour = self._judge(template, node.package).behaviour
        # It was compiled for one command, and without the queries that it runs itself.
        is_whole = compiled is not None and not (behaviour.executes or behaviour.varies)
        # Another way through its conditions may do more, as when a variable turns a backup on.
        is_turned_off = not node.query.strip() and behaviour.may_copy
        if not is_whole or is_turned_off or self._can_be_read(template, node):
            scripts += (each for each in self._read(template, name, node, at) if each.sql != (node.query.strip(),))
        return scripts

    def _can_be_read(self, template: str, node: DbtNode) -> bool:
        ways = render(template, node, self._manifest, self._macros) or []
        return len(ways) > 1 and all(without_gaps(sql) is not None for sql in ways)

    def macros_of(self, node: DbtNode) -> set[str]:
        hooks = (*templates(node, "pre-hook"), *templates(node, "post-hook"))
        return self._macros.reached_from(each for hook in hooks for each in self._judge(hook, node.package).macros)

    def _read(self, template: str, name: str, node: DbtNode, at: Location) -> Iterator[Script]:
        key = template, node.package
        if key in self._read_once:
            return
        judged = self._judge(*key)
        rendered = render(template, node, self._manifest, self._macros)
        if rendered is None:
            self._read_once.add(key)
            self._add_by_text(template, name, node, at, judged)
            return
        # One line of dbt_project.yml can give every model a macro. If it stores nothing, reading it once is enough.
        if judged.macros and Effect.FILLS not in judged.behaviour.effect:
            self._read_once.add(key)
        for sql in rendered:
            readable = self._readable(template, sql, node)
            if readable is not None:
                may_not_run = "{%" in template or bool(judged.macros)
                yield Script(name, node.ref, (readable,), may_not_run=may_not_run, declared_at=at)
                continue
            reads = tables_read(sql, self._manifest.job_home(node))
            # Where its values go does not matter, if none of them is hidden.
            unplaced = None if reads == () else self._readable(template, with_unknown_targets(sql), node)
            if unplaced is None:
                self._add(template, name, node, at, reads)
            else:
                yield replace(self._shared(template, name, node, at), sql=(unplaced,), may_not_run=True)

    def _readable(self, template: str, sql: str, node: DbtNode) -> str | None:
        """Less the gaps that cannot change what is stored. None if it has any other."""
        readable = without_gaps(sql)
        if readable is not None:
            return readable
        if self._builds.may_combine_in_a_gap(replace(node, data={**node.data, "raw_code": template})):
            return None
        merged = with_null_in_merge_conditions(sql)
        return merged and without_gaps(with_null_in_filters(merged))

    def _add_by_text(self, template: str, name: str, node: DbtNode, at: Location, judged: _Judged) -> None:
        if judged.behaviour.may_copy:
            self._add(template, name, node, at, None)
            return
        recorded = [each.ref for each in self._manifest.nodes.values() if each.package in judged.recorders]
        self._add(template, name, node, at, recorded if judged.recorders else ())

    def _add(self, template: str, name: str, node: DbtNode, at: Location, reads: Tables) -> None:
        script = self._shared(template, name, node, at)
        self._unreadable.add(replace(script, unreadable="its SQL is built by Jinja"), reads)

    def _shared(self, template: str, name: str, node: DbtNode, at: Location) -> Script:
        """With no SQL, and named for the macro that it calls, if any."""
        macros = self._judge(template, node.package).macros
        # Of several, the one to name is the one that stores something.
        macro = max(macros, key=lambda each: Effect.FILLS in self._macros.behaviour(each).effect, default=None)
        home, cause = node.ref, template
        if macro:
            name = cause = f"The macro {package_of(macro)}.{name_of(macro)}, which a hook calls,"
            home = TableRef(*node.ref.dataset_ref, name_of(macro))
        return Script(name, home, cause=cause, remedy=_REMEDY, declared_at=at)

    def _judge(self, template: str, package: str) -> _Judged:
        if (template, package) not in self._judged:
            outline = self._macros.outline(template, package)
            macros = tuple(each for each in outline.macros if package_of(each) not in BUILT_IN)
            recording = [each for each in macros if _is_recording(each, package)]
            others = [self._macros.behaviour(each) for each in outline.macros if each not in recording]
            # The project can override parts of a package, and those are judged like its other macros.
            overrides = (each for each in self._macros.reached_from(recording) if self._is_override(each))
            behaviour = together([outline.own, *others, *map(self._macros.behaviour, overrides)])
            if outline.calls_unknown:
                behaviour = behaviour._replace(effect=Effect.COPIES)
            if recording:
                behaviour = behaviour._replace(executes=True)
            self._judged[template, package] = _Judged(behaviour, macros, frozenset(map(package_of, recording)))
        return self._judged[template, package]

    def _is_override(self, macro: str) -> bool:
        return package_of(macro) == self._macros.project


def _is_recording(macro: str, hook_package: str) -> bool:
    package = package_of(macro)
    return package in _RECORDERS and (package == hook_package or name_of(macro) in ("upload_results", "on_run_end"))


def templates(node: DbtNode, kind: str) -> list[str]:
    """dbt writes a list of objects under the name with a dash. The other forms are how people write them."""
    hooks = listed(node.config.get(kind)) + listed(node.config.get(kind.replace("-", "_")))
    found = [text(hook, "sql") if isinstance(hook, dict) else hook for hook in hooks]
    if not all(isinstance(template, str) for template in found):
        raise WrongFile(f'is damaged: "{kind}" should be a list of hooks')
    return found
