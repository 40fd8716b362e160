"""Tables that dbt leaves beside its models: stored test failures, exports, and those that it no longer builds."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from governance.model import BIGQUERY, DeclaredTable, Definition, Location, Provenance, Script, TableRef, by_key
from governance.sources.dbt.manifest import Manifest
from governance.sources.dbt.node import DbtNode
from governance.sources.dbt.queries import SIDE_SUFFIXES
from governance.sources.dbt.scripts import ScriptReader
from governance.sources.json_fields import Json, mapping, objects, text
from governance.sql.templates import Effect, effects
from governance.sql.text import mentions, mentions_word

_COMPILE = "Use the manifest of `dbt compile` or `dbt build`, with no selection."
_DROP = "Drop the table."


class SideTables:
    def __init__(self, manifest: Manifest, reader: ScriptReader, hiding: set[DbtNode]) -> None:
        """`hiding` has the ephemeral models that hide something."""
        self._hiding = hiding
        self._manifest, self._reader, self._unreadable = manifest, reader, reader.unreadable

    def test(self, test: DbtNode, at: Location) -> Iterator[Script]:
        """Whatever its config says, since `--store-failures` stores the rows of any test."""
        if not all(test.ref):
            return
        name = f"The test {test.ref.name}"
        is_stored = stores_failures(test)
        own = self._reader.test_queries(test, is_stored=is_stored)
        if own:
            script = _creating(name, test, self._reader.header(test, at), own, at)
            yield self._expected(script, test) if is_stored else script
            return
        if not (is_stored or test.enabled):
            return
        reads = self._reads(test)
        # One that may read any table must not make an error of another's stored failures.
        if not is_stored and reads is not None:
            name = f"A test that can store failures in {test.ref.project}.{test.ref.dataset}"
        reason, remedy = ("it is not compiled", _COMPILE) if test.enabled else ("it is disabled", _DROP)
        calls = self._reader.reads.calls(test)
        script = Script(name, test.ref, unreadable=reason, calls=calls, remedy=remedy, declared_at=at)
        self._unreadable.add(self._expected(script, test) if is_stored else script, reads, [test.ref])

    def _expected(self, script: Script, test: DbtNode) -> Script:
        if not test.enabled:
            return script
        # A generic test has no file, and its id holds a hash of its arguments.
        return replace(script, is_expected=True, checksum=f"{test.id} {self._reader.checksum(test)}")

    def left_behind(self, node: DbtNode, at: Location) -> Iterator[Script]:
        """dbt does not drop the table of a node that is disabled or made ephemeral."""
        if node.ephemeral and node.enabled:
            yield from self._ephemeral(node, at)
        elif node.role in ("model", "snapshot"):
            yield from self._disabled(node, at)
        if node.role != "source" and not node.ephemeral:
            yield from self._past_hooks(node, at)

    def _ephemeral(self, node: DbtNode, at: Location) -> Iterator[Script]:
        name = f"The table {node.ref}, left from before its model was ephemeral,"
        if self._reads_hiding_ephemeral(node):
            reason = "it was built from an ephemeral model that hides a column"
        elif not node.query.strip():
            reason = "it has no compiled SQL"
        else:
            yield _creating(name, node, [], [node.query], at)
            return
        self._add_left_behind(name, node, reason, at)

    def _past_hooks(self, node: DbtNode, at: Location) -> Iterator[Script]:
        """They no longer run, so each counts only if a table that it names, or else the node's own, exists."""
        for script in self._reader.hooks.apart(node, at):
            if not script.unreadable and any(mentions_word(sql, "call") for sql in script.sql):
                yield script  # Only the procedure's body says what it fills.
            elif script.unreadable or any(Effect.FILLS in effects(sql) for sql in script.sql):
                home = self._manifest.job_home(node)
                written = [each.ref for sql in script.sql for each in mentions(sql, home) if each.written]
                if script.cause or not written:  # Jinja has left a name out.
                    written.append(node.ref)
                yield replace(script, writes=tuple(dict.fromkeys(written)), cause=None)

    def _disabled(self, node: DbtNode, at: Location) -> Iterator[Script]:
        """dbt does not compile it."""
        name = f"The disabled {node.role} {node.ref}"
        own = self._reader.rendered_queries(node)
        if own:
            yield _creating(name, node, self._reader.header(node, at), own, at)
            for suffix in SIDE_SUFFIXES:
                side = replace(node, ref=node.ref._replace(name=node.ref.name + suffix.removesuffix("*")))
                yield _creating(name, side, [], [f"SELECT * FROM `{node.ref}`"], at)
        else:
            self._add_left_behind(name, node, "it has no compiled SQL", at)

    def _add_left_behind(self, name: str, node: DbtNode, reason: str, at: Location) -> None:
        calls = self._reader.reads.calls(node)
        script = Script(name, node.ref, unreadable=reason, calls=calls, remedy=_DROP, declared_at=at)
        self._unreadable.add(script, self._reads(node), [node.ref])

    def exports(self, saved_query: Json, at: Location) -> None:
        """The semantic layer writes their SQL when it runs them. One that is a view stores nothing."""
        reads = self._manifest.tables_behind(saved_query)
        is_cached = mapping(mapping(saved_query, "config"), "cache").get("enabled")
        for export in objects(saved_query, "exports"):
            config = mapping(export, "config")
            if config.get("export_as") == "view" and not is_cached:
                continue
            ref = TableRef(
                text(config, "database") or self._manifest.target.get("project", ""),
                text(config, "schema_name") or text(config, "schema") or self._manifest.target.get("schema", ""),
                text(config, "alias") or text(export, "name"),
            )
            reason, remedy = "the manifest does not hold its SQL", "Export it as a view, with no cache."
            script = Script(f"The export {ref}", ref, unreadable=reason, remedy=remedy, declared_at=at)
            self._unreadable.add(script, reads or None, [ref] if all(ref) and not is_cached else None)

    def _reads(self, node: DbtNode) -> list[TableRef] | None:
        return None if self._reads_hiding_ephemeral(node) else self._reader.reads.of(node)

    def _reads_hiding_ephemeral(self, node: DbtNode) -> bool:
        """An ephemeral model can hide what is bare in the tables that it reads."""
        return not self._hiding.isdisjoint(self._manifest.inputs(node))


def stores_failures(test: DbtNode) -> bool:
    """dbt gives a test a relation when a flag or its config says so."""
    stored_as = test.config.get("store_failures_as") not in (None, "ephemeral")
    return bool(stored_as or test.config.get("store_failures") or test.data.get("relation_name"))


def left_over_tables(manifest: Manifest, tables: Mapping[str, DeclaredTable]) -> Iterator[DeclaredTable]:
    for node in (*manifest.left_behind, *manifest.tests):
        if node.id in tables and _may_need_tags(node, tables[node.id], manifest):
            yield protection_only(tables[node.id])


def _may_need_tags(node: DbtNode, table: DeclaredTable, manifest: Manifest) -> bool:
    """Only a disabled node has yet to meet the rules."""
    if node.ephemeral and node.enabled:
        return table.hides_something
    has_settings = any(column.is_hidden or column.not_pii for column in table.columns.values())
    awaits_rules = not node.enabled and manifest.platform == BIGQUERY and node.ref not in manifest.with_tables
    return has_settings or awaits_rules


def protection_only(table: DeclaredTable) -> DeclaredTable:
    """For a table that may be gone, older than its YAML, or someone else's by now. Rules can still select it."""
    decided = (column for column in table.columns.values() if column.is_hidden or column.not_pii)
    return DeclaredTable(
        table.ref,
        kind=table.kind,
        platform=table.platform,
        columns=by_key(replace(column, description=None, optional=True) for column in decided),
        side_suffixes=() if table.definition.role in (None, "source") else SIDE_SUFFIXES,
        tags=table.tags,
        folder=table.folder,
        optional=True,
        definition=Definition(Provenance.SIDE, table.definition.role, how_to_hide=table.definition.how_to_hide),
        declared_at=table.declared_at,
    )


def _creating(name: str, node: DbtNode, header: list[str], own: list[str], at: Location) -> Script:
    sql = (each if each.startswith("DECLARE _dbt_") else f"CREATE TABLE `{node.ref}` AS {each}" for each in own)
    return Script(name, node.ref, (*header, *sql), writes=(node.ref,), declared_at=at)
