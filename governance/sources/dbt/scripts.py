"""All the SQL that dbt runs for its nodes: what fills each table, and the scripts around that."""

import re
from collections.abc import Iterator
from hashlib import sha256

from governance.model import BIGQUERY, Location, Script
from governance.resolve.cache import Cache
from governance.sources.dbt.builds import Builds
from governance.sources.dbt.hooks import HookReader
from governance.sources.dbt.macros import BUILT_IN, Macros, package_of
from governance.sources.dbt.manifest import DbtNode, Manifest
from governance.sources.dbt.queries import queries
from governance.sources.dbt.rendering import render, render_output
from governance.sources.dbt.unreadable import Tables, Unreadable
from governance.sources.dbt.verdicts import Verdicts
from governance.sources.json_fields import text
from governance.sql.filters import has_gap_for_table, options, options_only_filter, with_null_in_filters
from governance.sql.templates import is_one_statement, may_fill, with_projects_of, without_gaps
from governance.sql.text import mentions, mentions_word, without_queries

_HEADER_START = re.compile(r"\{%-?\s*+call\s++set_sql_header\s*+\(\s*+config\s*+\)\s*+-?%\}")
_HEADER_END = re.compile(r"\{%-?\s*+endcall\s*+-?%\}")
_NAMES_A_NODE = re.compile(r"\b(?:ref|source)\s*+\(")


class ScriptReader:
    def __init__(self, manifest: Manifest, cache: Cache, *, renders_models: bool = False) -> None:
        self._verdicts = Verdicts(manifest, cache)
        self._renders_models = renders_models
        self._manifest = manifest
        self.macros = Macros(manifest.macros, manifest.project)
        self._builds = Builds(self.macros)
        self.unreadable = Unreadable()
        self.hooks = HookReader(manifest, self.macros, self.unreadable)
        self.scripts: list[Script] = []
        self._unrendered: list[tuple[DbtNode, Script]] = []

    def sql(self, node: DbtNode, at: Location) -> tuple[str, ...]:
        """All that fills its table, in running order. Its header and its hooks also go to `scripts`."""
        if self._manifest.platform != BIGQUERY:
            return (node.query,) if node.query.strip() and not node.is_python else ()
        own = queries(node, self._manifest, node.query)
        if self._renders_models and node.lacks_sql and not own:
            own = self.rendered_queries(node)
        if node.ephemeral or node.role == "source":  # dbt runs nothing for these.
            return tuple(own)
        if node.materialized == "incremental" and node.query.strip() and not node.is_python:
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
        if self._verdicts.of(node, self._builds_differ_only_in_filters):
            return []
        rendered = self._rendered_builds(node)
        if rendered:
            return [sql for query in rendered for sql in queries(node, self._manifest, query)]
        reason = "dbt compiles only its first build or a later one, and the other cannot be rendered"
        remedy = "Let is_incremental() change only a filter, or write the model's columns and tables in plain SQL."
        script = Script(f"The SQL of {node.ref}", node.ref, unreadable=reason, remedy=remedy, declared_at=at)
        self.unreadable.add(script, self._read_by_any_build(node), [node.ref])
        self._unrendered.append((node, script))
        return []

    def _builds_differ_only_in_filters(self, node: DbtNode) -> bool:
        sketch = self._builds.sketch(node)
        return sketch is None or options_only_filter(sketch)

    def allow_for_ephemeral(self, hiding: set[str]) -> None:
        """The ephemeral models with these ids hide what may be bare in the tables that an unrendered build reads."""
        for node, script in self._unrendered:
            if any(parent.id in hiding for parent in self._manifest.inputs(node)):
                self.unreadable.add(script, None, [node.ref])

    def _rendered_builds(self, node: DbtNode) -> list[str]:
        """Empty if any has a gap that matters."""
        _, code = _split_header(node.code)
        ways = [with_projects_of(node.query, sql) for sql in render_output(code, node, self._manifest, self.macros)]
        if not self._builds.may_combine_in_a_gap(node):
            ways = list(dict.fromkeys(map(with_null_in_filters, ways)))
        if any(without_gaps(sql) != sql for sql in ways):
            return []
        ctes = ", ".join(node.ctes.values())
        return [f"WITH {ctes} SELECT * FROM ({sql}\n)" if ctes else sql for sql in ways]

    def _read_by_any_build(self, node: DbtNode) -> Tables:
        parts = list(options(self._builds.sketch(node) or ""))
        if any(map(has_gap_for_table, parts)):
            return None
        texts = (node.query, *parts, *map(self.macros.source, self._builds.macros_of(node)))
        named = [each.ref for sql in texts for each in mentions(sql, node.ref) if each.likely]
        return [node.ref, *named, *node.named_in_code(), *self._manifest.upstream_refs(node)]

    def header(self, node: DbtNode, at: Location) -> list[str]:
        header = text(node.config, "sql_header")
        if not header.strip():
            return []
        template, _ = _split_header(node.code)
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
        called = self.macros.reached_from(node.macros)
        sources = (self.macros.source(each) for each in sorted(called) if package_of(each) not in BUILT_IN)
        return sha256("".join((node.checksum, *sources)).encode(errors="replace")).hexdigest()

    def rendered_queries(self, node: DbtNode) -> list[str]:
        """For a node that dbt has not compiled. Empty if it cannot be rendered."""
        rendered = None if node.is_python else self.rendered(node.code, node)
        written = [query for query in rendered or () if mentions_word(query, "select")]
        return [sql for query in written or [""] for sql in queries(node, self._manifest, query)]

    def rendered(self, template: str, node: DbtNode) -> list[str] | None:
        """Each script that a template can give, or None if any of them has a gap that matters."""
        rendered = render(template, node, self._manifest, self.macros)
        if rendered is None or any(without_gaps(sql) != sql for sql in rendered):
            return None
        return rendered


def _split_header(code: str) -> tuple[str, str]:
    """The template of its header, and the code around that."""
    start = _HEADER_START.search(code)
    end = start and _HEADER_END.search(code, start.end())
    if not (start and end):
        return "", code
    return code[start.end() : end.start()], code[: start.start()] + code[end.end() :]


def _filling(node: DbtNode, hooks: list[Script]) -> Iterator[str]:
    """Those that may write to the node's own table."""
    scripts = (sql for hook in hooks for sql in hook.sql)
    return (without_queries(sql) for sql in scripts if may_fill(sql, node.ref))
