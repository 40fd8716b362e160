"""Where a column's values came from, where they go, and why it is or is not hidden."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from governance.access import UNSEEN_READERS, Readers
from governance.codes.config import BAD_USAGE
from governance.findings import InputError, count, first_few
from governance.hints import did_you_mean
from governance.jobs import JobLog
from governance.model import BIGQUERY, ColumnRef, ColumnSource, Decision, Reason, Status, TableRef
from governance.printable import one_line
from governance.report.flows import how_from
from governance.report.inventory import readers_json
from governance.report.model import Report
from governance.resolve.mirrors import mirror_table_of
from governance.resolve.project import Project
from governance.resolve.reader import Offline, TableReader
from governance.resolve.resolution import Resolution
from governance.resolve.resolver import Resolver
from governance.tag_names import parse_tag
from governance.workflow.explain_copies import find_copies, indent

if TYPE_CHECKING:
    from governance.bigquery.warehouse import Warehouse


class _Step(NamedTuple):
    depth: int
    column: ColumnRef
    how: str | None
    """How the step above uses it."""
    decision: Decision
    state: str | None
    repeated: bool


def explain_column(project: Project, name: str, warehouse: Warehouse | None) -> Report:
    """With no warehouse, from the declared columns alone."""
    reader: TableReader = warehouse or Offline()
    ref, path = _split(name.strip().replace("`", ""), project, reader)
    resolver = Resolver(project, reader)
    history = _history(project, warehouse)
    resolution = resolver.any_table(ref, history)
    leaves = _leaves(resolution, ref, path)
    steps = [step for leaf in leaves for step in _steps(ColumnRef(ref, leaf), resolution, reader)]

    keys = {leaf.lower() for leaf in leaves}
    findings = tuple(each for each in resolution.findings if each.column is None or each.column.lower() in keys)
    statuses = [step.decision.status for step in steps if step.depth == 0]
    hidden = statuses.count(Status.HIDDEN)
    if len(leaves) > 1:
        headline = f"{ref}.{path} has {count(len(leaves), 'field')}, {hidden:,} of them protected."
    elif hidden:
        headline = f"{ref}.{leaves[0]} holds protected values."
    elif Status.UNKNOWN in statuses:
        headline = f"{ref}.{leaves[0]} may hold protected values: not all of its sources could be traced."
    else:
        headline = f"No protected value is seen to reach {ref}.{leaves[0]}."
    data: dict[str, Any] = {
        "table": str(ref),
        "column": path,
        "protected": bool(hidden),
        "lineage": list(map(_as_json, steps)),
    }

    columns = [ColumnRef(ref, leaf) for leaf in leaves]
    is_managed = resolver.is_in_scope(ref) and (ref in resolution.live or ref in project.tables)
    copies = find_copies(project, columns, warehouse, history, is_managed=is_managed)
    readers = _readers(steps, resolution, warehouse) if warehouse else {}
    failures = resolution.relevant(warehouse.failures) if warehouse else []
    lines = [*map(_as_line, steps), *copies.lines(), *_reader_lines(readers)]
    data["readers"] = {tag: readers_json(each) for tag, each in readers.items()}
    return Report(
        "explain",
        f"{headline} {copies.sentence()}",
        (*failures, *copies.failures, *findings),
        body="\n".join(map(one_line, lines)),
        data=data | copies.as_json(),
    )


def _readers(steps: list[_Step], resolution: Resolution, warehouse: Warehouse) -> dict[str, Readers]:
    """Of the tags that these columns have in BigQuery, by display name."""
    columns = (step.column for step in steps if step.column.table in resolution.live)
    live = (resolution.live[ref].column(path) for ref, path in columns)
    tags = [column.policy_tag for column in live if column and column.policy_tag]
    found = warehouse.taxonomies.readers(tags)
    return {_tag_name(tag, warehouse): readers for tag, readers in found.items()}


def _reader_lines(readers: dict[str, Readers]) -> Iterator[str]:
    for tag, each in readers.items():
        yield from ("", f"Readers of {tag}")
        yield from (f"  {reader}, through {reader.through}" for reader in each.found)
        yield f"  Not seen: {UNSEEN_READERS}." if each.is_whole else "  Not all of its policies could be read."


def _history(project: Project, warehouse: Warehouse | None) -> JobLog | None:
    if warehouse is None:
        return None
    from governance.bigquery.history import open_history  # An offline run does not load Google's libraries.

    return open_history(warehouse, project.config)


def _split(name: str, project: Project, reader: TableReader) -> tuple[TableRef, str]:
    """Both the table and the column may have dots in them, so the longest name of a known table wins."""
    parts = name.split(".")
    if len(parts) < 2 or not all(parts):
        raise InputError(BAD_USAGE(f'"{name}" is not TABLE.COLUMN.', "Give a name such as contacts.email."))
    declared = [ref for ref, table in project.tables.items() if table.platform == BIGQUERY]
    mirrored = {mirror_table_of(mirror, ref) for mirror in project.config.mirrors for ref in declared}
    in_full = 4 if ":" in name else 3
    for end in range(min(len(parts) - 1, in_full), 0, -1):
        table = ".".join(parts[:end])
        for known in (declared, mirrored):
            found = sorted(ref for ref in known if ref and f".{ref}".lower().endswith(f".{table.lower()}"))
            if len(found) > 1:
                message = f'"{table}" names several tables: {first_few(found, 5)}.'
                raise InputError(BAD_USAGE(message, "Give more of its name."))
            if found:
                return found[0], ".".join(parts[end:])
    if len(parts) > in_full:
        ref = TableRef.parse(".".join(parts[:in_full]))
        if reader.read([ref]):
            return ref, ".".join(parts[in_full:])
    hints = (did_you_mean(part, (ref.name for ref in declared)) for part in parts[:-1])
    remedy = next(filter(None, hints), "Name a table that is not declared in full: project.dataset.table.column.")
    raise InputError(BAD_USAGE(f'No table is known for "{name}".', remedy))


def _leaves(resolution: Resolution, ref: TableRef, path: str) -> list[str]:
    table, live = resolution.tables[ref], resolution.live.get(ref)
    paths = {key: column.path for key, column in live.columns.items()} if live else {}
    for key, column in {**table.columns, **table.unbuilt_columns}.items():
        if column.sources or not live:
            paths.setdefault(key, column.path)
    records = {key.rpartition(".")[0] for key in paths}
    leaves = [each for key, each in paths.items() if key not in records and f"{key}.".startswith(f"{path.lower()}.")]
    if not leaves:
        remedy = did_you_mean(path, paths.values())
        if not (remedy or live):
            remedy = "Its schema is not at hand, so only declared columns are known."
        raise InputError(BAD_USAGE(f"{ref} has no known column {path}.", remedy, table=ref))
    return leaves


def _steps(start: ColumnRef, resolution: Resolution, reader: TableReader) -> Iterator[_Step]:
    """Depth first. A column that is reached twice is opened once."""
    pending: list[tuple[int, ColumnRef, str | None]] = [(0, start, None)]
    opened = set()
    while pending:
        depth, column, how = pending.pop()
        table, key = resolution.table(column.table), column.path.lower()
        resolved = table.columns.get(key) or table.unbuilt_columns.get(key)
        decision = resolved.decision if resolved else table.decision(key)
        sources = resolved.all_sources if resolved else ()
        repeated = bool(sources) and (table.ref, key) in opened
        yield _Step(depth, column, how, decision, _state(column, decision, resolution, reader), repeated)
        if not repeated:
            opened.add((table.ref, key))
            pending += ((depth + 1, source.column, _how(source)) for source in reversed(sources))


def _how(source: ColumnSource) -> str:
    keys = ", ".join(f'"{key}"' for key in source.keys)
    how = how_from(source.use)
    return f"{how} key {keys} of" if keys else how


def _state(column: ColumnRef, decision: Decision, resolution: Resolution, reader: TableReader) -> str | None:
    table, live_table = resolution.table(column.table), resolution.live.get(column.table)
    live = live_table.column(column.path) if live_table else None
    notes = []
    if decision.status is Status.EXEMPT:
        notes.append(f"exempt: {decision.exemption}")
    elif decision.removes_tag:
        notes.append("declared visible")
    elif decision.reason is Reason.INHERITED:
        notes.append(f"inherits {_tag_name(decision.tag, reader)}")
    elif decision.reason is Reason.READ_THROUGH:
        notes.append(f"passes through the {table.kind if table.kind.is_view else 'wildcard'}")
    elif decision.needs_protection:
        notes.append(f"declared hidden: {_tag_name(decision.tag, reader)}")
    if table.made_by and decision.status is not Status.VISIBLE:
        notes.append(f"made by {table.made_by}")
    if decision.reason is Reason.RECORD:
        notes.append(f"as a field of {decision.chain[0].path}")
    if live and live.is_protected:
        notes.append(f"has a {live.other_protection or 'policy tag'} in BigQuery")
    elif live and decision.needs_protection and table.kind.holds_tags:
        notes.append("not tagged in BigQuery yet")
    if table.blind_spot:
        notes.append("not fully traced")
    elif table.skip_sql_lineage and not notes:
        notes.append("not traced, and not declared hidden")
    return "; ".join(notes) or None


def _tag_name(tag: str | None, reader: TableReader) -> str:
    parsed = parse_tag(tag or "")
    if not (tag and parsed):
        return tag or "protection"
    info = reader.find_tag(tag)
    return info.title if info and info.title else f"tag {parsed.tag} of taxonomy {parsed.taxonomy}"


def _as_line(step: _Step) -> str:
    line = str(step.column)
    if step.how:
        line = f"{indent(step.depth)}{step.how} {line}"
    note = "as above" if step.repeated else step.state
    return f"{line}  ({note})" if note else line


def _as_json(step: _Step) -> dict[str, Any]:
    table, column = step.column
    place = {"depth": step.depth, "table": str(table), "column": column}
    return place | {"use": step.how, "status": step.decision.status, "state": step.state}
