"""All the SQL that dbt runs for its nodes: what fills each table, and the scripts around that."""

import re
from collections.abc import Container, Iterator
from hashlib import sha256

from governance.model import BIGQUERY, Location, Script
from governance.resolve.cache import Cache
from governance.sources.dbt.builds import Builds
from governance.sources.dbt.code_reads import CodeReads
from governance.sources.dbt.hooks import HookReader
from governance.sources.dbt.macros import Macros
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.queries import queries
from governance.sources.dbt.rendering import render, render_output
from governance.sources.dbt.uncompiled import Uncompiled, with_cte_names
from governance.sources.dbt.unreadable import Tables, Unreadable
from governance.sources.dbt.verdicts import Verdicts
from governance.sources.json_fields import text
from governance.sql.filters import with_null_in_filters
from governance.sql.projects import run_in
from governance.sql.templates import is_one_statement, may_fill, with_projects_of, without_gaps
from governance.sql.text import may_be_query, without_queries

_NAMES_A_NODE = re.compile(r"\b(?:ref|source)\s*+\(")


class ScriptReader:
    def __init__(
        self, manifest: Manifest, cache: Cache, differing: Container[str] = (), *, renders_models: bool = False
    ) -> None:
        """`differing` has the ids of the models whose SQL is production's, and may not be this target's."""
        self._differing = differing
        self._verdicts = Verdicts(manifest, cache)
        self._renders_models = renders_models
        self._manifest = manifest
        self.macros = Macros(manifest.macros, manifest.project)
        self._builds = Builds(self.macros)
        self._uncompiled = Uncompiled(manifest, self._builds, differing, is_review=renders_models)
        self.reads = CodeReads(manifest, self._builds)
        self.unreadable = Unreadable()
        self.hooks = HookReader(manifest, self.macros, self.unreadable)
        self.scripts: list[Script] = []
        self._unrendered: list[tuple[DbtNode, Script]] = []

    def sql(self, node: DbtNode, at: Location) -> tuple[str, ...]:
        """All that fills its table, in running order. Its header and its hooks also go to `scripts`."""
        sql = self._as_written(node, at)
        if self._manifest.platform != BIGQUERY:
            return sql
        is_view = node.materialized in ("view", "materialized_view")
        return run_in(self._manifest.target.get("project"), sql, node.ref, is_view=is_view)

    def _as_written(self, node: DbtNode, at: Location) -> tuple[str, ...]:
        if self._manifest.platform != BIGQUERY:
            return (node.query,) if node.query.strip() and not node.is_python else ()
        own = queries(node, self._manifest, node.query)
        if self._renders_models and node.lacks_sql and not own:
            own = [sql for query in self._uncompiled.queries(node) for sql in queries(node, self._manifest, query)]
        if node.ephemeral or node.role == "source":  # dbt runs nothing for these.
            return tuple(own)
        # A view stores nothing, and its live definition is traced too.
        if node.id in self._differing and node.materialized != "view":
            own += self._builds_on_this_target(node, at)
        elif node.materialized == "incremental" and node.query.strip() and not node.is_python:
            own += self._other_builds(node, at)
        before = self.hooks.node_hooks(node, "pre-hook", at)
        after = self.hooks.node_hooks(node, "post-hook", at)
        header = self.header(node, at)
        self.scripts += (*before, *after)
        if header or not all(map(is_one_statement, (node.query, *own))):
            self.scripts.append(Script(f"The SQL of {node.ref}", node.ref, (*header, *own), declared_at=at))
        if not own:  # It must not seem to be filled by its hooks alone.
            return ()
        return *_filling(node, before), *map(without_queries, header), *own, *_filling(node, after)

    def _other_builds(self, node: DbtNode, at: Location) -> list[str]:
        """dbt compiles an incremental model's first build or a later one, but its table holds the rows of both."""
        if self._verdicts.of(node, self._builds.differ_only_in_filters):
            return []
        rendered = self._rendered_builds(node)
        if rendered:
            return rendered
        reason = "dbt compiles only its first build or a later one, and the other cannot be rendered"
        remedy = "Let is_incremental() change only a filter, or write the model's columns and tables in plain SQL."
        self._add_unrendered(node, self.reads.of_any_build(node), reason, remedy, at)
        return []

    def _builds_on_this_target(self, node: DbtNode, at: Location) -> list[str]:
        rendered = self._rendered_builds(node)
        if not rendered:
            reason = "it depends on the target or a variable, and --state has only production's"
            remedy = "Run `dbt compile` for this target, with no selection."
            self._add_unrendered(node, self.reads.of(node), reason, remedy, at)
        return rendered

    def _add_unrendered(self, node: DbtNode, reads: Tables, reason: str, remedy: str, at: Location) -> None:
        calls = self.reads.calls(node)
        script = Script(
            f"The SQL of {node.ref}", node.ref, unreadable=reason, calls=calls, remedy=remedy, declared_at=at
        )
        self.unreadable.add(script, reads, [node.ref])
        self._unrendered.append((node, script))

    def allow_for_ephemeral(self, hiding: set[DbtNode]) -> None:
        """These ephemeral models hide what may be bare in the tables that an unrendered build reads."""
        for node, script in self._unrendered:
            if hiding.intersection(self._manifest.inputs(node)):
                self.unreadable.add(script, None, [node.ref])

    def _rendered_builds(self, node: DbtNode) -> list[str]:
        """Empty if any has a gap that matters."""
        _, code = node.header_and_body
        compiled = "" if node.id in self._differing else node.query  # Production's may name other projects.
        rendered = render_output(code, with_cte_names(node, self._manifest), self._manifest, self.macros)
        ways = [with_projects_of(compiled, sql) for sql in rendered]
        if not self._builds.may_combine_in_a_gap(node):
            ways = list(dict.fromkeys(map(with_null_in_filters, ways)))
        if any(without_gaps(sql) != sql for sql in ways):
            return []
        whole = self._uncompiled.with_ctes(node, ways)
        return [sql for query in whole for sql in queries(node, self._manifest, query)]

    def header(self, node: DbtNode, at: Location) -> list[str]:
        header = text(node.config, "sql_header")
        if not header.strip():
            return []
        template, _ = node.header_and_body
        if not _NAMES_A_NODE.search(template):
            return [header]
        # The manifest's header is from parsing, when ref() and source() give the model's own table.
        rendered = self.rendered(template, node)
        if rendered is None:
            reason, remedy = "its sql_header is built by Jinja", "Name the header's tables in plain SQL."
            script = Script(f"The SQL of {node.ref}", node.ref, unreadable=reason, remedy=remedy, declared_at=at)
            self.unreadable.add(script, self._manifest.upstream_refs(node))
        return rendered or [header]

    def checksum(self, node: DbtNode) -> str:
        if not self._renders_models:
            return node.checksum
        parts = sorted(self._manifest.with_inlined(node), key=lambda part: part.id)
        macros = self.macros.custom_reached_from(macro for part in parts for macro in part.macros)
        texts = (*(part.checksum for part in parts), *map(self.macros.source, macros))
        return sha256("".join(texts).encode(errors="replace")).hexdigest()

    def test_queries(self, test: DbtNode, *, is_stored: bool) -> list[str]:
        """Empty if they are not at hand. Few of the tests store their failures, so only those are rendered."""
        if test.query.strip():
            return [test.query]
        return self._uncompiled.queries(test) if self._renders_models and test.enabled and is_stored else []

    def rendered_queries(self, node: DbtNode) -> list[str]:
        """For a disabled node. Empty if it cannot be rendered."""
        rendered = None if node.is_python else self.rendered(node.code, node)
        written = [query for query in rendered or () if may_be_query(query)]
        # A copy or a clone has SQL even with no query.
        return [sql for query in written or [""] for sql in queries(node, self._manifest, query)]

    def rendered(self, template: str, node: DbtNode) -> list[str] | None:
        """Each script that a template can give, or None if any of them has a gap that matters."""
        rendered = render(template, node, self._manifest, self.macros)
        if rendered is None or any(without_gaps(sql) != sql for sql in rendered):
            return None
        return rendered


def _filling(node: DbtNode, hooks: list[Script]) -> Iterator[str]:
    """Those that may write to the node's own table. One that is named for its macro is traced like any other script."""
    scripts = (sql for hook in hooks if hook.home == node.ref for sql in hook.sql)
    return (without_queries(sql) for sql in scripts if may_fill(sql, node.ref))
