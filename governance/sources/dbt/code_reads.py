"""The tables that a node's code can read, told without the SQL that dbt would compile from it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from governance.model import TableRef
from governance.sources.dbt.builds import Builds
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode, depends_on
from governance.sources.dbt.rendering import render_output
from governance.sources.dbt.sketches import NODE
from governance.sources.dbt.uncompiled import with_cte_names
from governance.sources.json_fields import text
from governance.sql.filters import CLOSE, OPEN, has_gap_for_table, options
from governance.sql.lexer import FLAGS, blanked
from governance.sql.templates import GAP
from governance.sql.text import called_by, mentions

_HAS_GAP = re.compile(f"{GAP}|{NODE}", FLAGS)
_UNKNOWN_NAME = rf"[\w`.-]{{0,300}}?(?:{GAP}|{NODE}`?\.)"
# A gap for the whole query, for a table, for a CTE or one side of a union, or after a comma in a list of tables.
_GAP_FOR_ROWS = re.compile(
    rf"""(?:\A | \b(?:FROM|JOIN)\b | \bAS\s*+\( | \bUNION\s++(?:ALL|DISTINCT)\b
      | \bFROM\s++(?:[\w`.-]++(?:\s++\w++){{0,2}}\s*+,\s*+){{1,20}})[\s(]*+{_UNKNOWN_NAME}""",
    FLAGS,
)


class _Drafts(NamedTuple):
    sql: list[str]
    """A node's SQL with gaps, rendered or else sketched."""
    texts: list[str]
    """That, and any other text that may name its tables."""


class CodeReads:
    def __init__(self, manifest: Manifest, builds: Builds) -> None:
        self._manifest, self._builds, self._macros = manifest, builds, builds.macros
        self._drafted: dict[DbtNode, _Drafts] = {}

    def of(self, node: DbtNode) -> list[TableRef] | None:
        """Every table that it can read, however it is compiled. None if only dbt can name one."""
        named = self.without_ref(node)
        return None if named is None else [*self._manifest.upstream_refs(node), *named]

    def without_ref(self, node: DbtNode) -> list[TableRef] | None:
        """Those of them that dbt knows nothing of."""
        texts = [sql for each in self._manifest.with_inlined(node) for sql in self._drafts(each).texts]
        if any(map(_may_read_any_table, texts)):
            return None
        texts.append(text(node.config, "sql_header"))
        named = set(self._named(filter(None, texts), node))
        return sorted(named - {node.ref, *self._manifest.upstream_refs(node)}) if named else []

    def calls(self, node: DbtNode) -> tuple[TableRef, ...]:
        """The stored functions that it calls, by name or through function()."""
        parts = self._manifest.with_inlined(node)
        drafts = (sql for each in parts for sql in self._drafts(each).sql)
        named = (ref for sql in drafts for ref in called_by(sql, self._manifest.job_home(node)))
        own = (
            each.ref for each in self._manifest.functions for part in parts if each.id in depends_on(part.data, "nodes")
        )
        return tuple(dict.fromkeys(ref for ref in (*named, *own) if not _HAS_GAP.search(str(ref))))

    def _drafts(self, node: DbtNode) -> _Drafts:
        if node.is_python or node.data.get("test_metadata"):  # These are given their tables.
            return _Drafts([], [])
        if node not in self._drafted:
            self._drafted[node] = self._draft(node)
        return self._drafted[node]

    def _draft(self, node: DbtNode) -> _Drafts:
        _, code = node.header_and_body
        rendered = render_output(code, with_cte_names(node, self._manifest), self._manifest, self._macros)
        if rendered or not code.strip():
            return _Drafts(rendered, rendered)
        sketch = self._builds.whole_sketch(node)
        unmarked = sketch.replace(OPEN, " ").replace(CLOSE, " ")
        # Of two branches after a FROM, the second is a table too.
        tables = (each for each in options(sketch) if has_gap_for_table(each))
        return _Drafts([unmarked], [unmarked, *tables, *map(self._macros.source, self._builds.macros_of(node))])

    def of_any_build(self, node: DbtNode) -> list[TableRef] | None:
        """For an incremental model, of which dbt has compiled one build."""
        parts = list(options(self._builds.sketch(node) or ""))
        if any(map(has_gap_for_table, parts)):
            return None
        texts = (node.query, node.code, *parts, *map(self._macros.source, self._builds.macros_of(node)))
        return [node.ref, *self._named(texts, node), *self._manifest.upstream_refs(node)]

    def _named(self, texts: Iterable[str], node: DbtNode) -> list[TableRef]:
        home = self._manifest.job_home(node)
        return [each.ref for sql in texts for each in mentions(sql, home) if each.likely]


def _may_read_any_table(sql: str) -> bool:
    return bool(_GAP_FOR_ROWS.search(blanked(sql, keep=("name",))))
