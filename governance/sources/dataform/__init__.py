"""DeclaredTables from a compiled Dataform project."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from governance.codes import sources as codes
from governance.config import Config
from governance.config.dataform import DataformSource, DataformSourceUnderReview
from governance.files import locate
from governance.findings import Finding
from governance.model import DeclaredColumn, DeclaredTable, Definition, Kind, Provenance, TableRef
from governance.resolve.merge import merge, merge_columns
from governance.resolve.rules import Rules
from governance.sources import Declared, KnownAction, Repository
from governance.sources.artifacts import read_artifact, reading
from governance.sources.dataform.actions import PREPARED, Action, CompiledGraph
from governance.sources.dataform.graph_file import read_graph
from governance.sources.dataform.left_out import tags_left_out
from governance.sources.dataform.outdated import compiled_sql, outdated_files
from governance.sources.dataform.places import ActionPlace, ProjectFiles
from governance.sources.dataform.template import config_block
from governance.sources.dfe_analytics.repository import OutputDataset
from governance.sources.json_fields import mapping, objects, text, texts
from governance.sources.operations import note_writes
from governance.sources.project_folder import ProjectFolder
from governance.sources.protection import ProtectionReader
from governance.sql.ddl import TableChange, parse_keys, table_changes
from governance.sql.lexer import find_execute
from governance.sql.projects import run_in

WANTED = (
    "Point path at the output of `dataform compile --json`, "
    "or at a saved answer of the Dataform API's compilationResults.query."
)
_FROM_A_QUERY = ("table", "incremental", "view")


def read(source: DataformSource, config: Config) -> Declared:
    path = config.file(source.path or "graph.json")
    folder = ProjectFolder.find(config, source.project_dir, path, "definitions")
    name = source.compilation_result or path.name
    at = locate(path) if source.path else config.where("sources")

    findings: list[Finding] = []
    with reading(name, at, WANTED):
        if source.compilation_result:
            from governance.bigquery.dataform_api import fetch_compilation_result

            data = fetch_compilation_result(source.compilation_result, config.bigquery)
        else:
            data = read_artifact(path, WANTED)
        places = ProjectFiles(folder, at)
        graph = read_graph(data, name, places)
        rules = Rules(config)
        with_a_table = [action for action in graph.actions if action.role]
        tables = merge(_table(action, graph, places, config, rules, findings) for action in with_a_table)
        if isinstance(source, DataformSourceUnderReview):
            tables |= {each.ref: _as_canonical(tables[each.ref], each, source) for each in with_a_table}
        for action in with_a_table:
            if objects(action.descriptor, "columns"):
                folder.expect(action.file)
        _follow_operations(graph, tables, places, findings)
        repository = _repository(graph, Path(folder.name(".")).resolve(), tables, places)
    if graph.is_from_api:
        findings += tags_left_out(graph, config, rules, at)
    if not tables:
        findings.append(codes.SOURCE_EMPTY(f"{name} declares no table.", WANTED, at=at))
    scripts = tuple(
        replace(
            script,
            sql=run_in(graph.job_project, script.sql, script.home),
            default_project=graph.default_project,
            declared_at=places.of(action.file, action.ref.name).at,
        )
        for action in graph.actions
        for script in action.scripts
    )
    absent = frozenset(folder.absent)
    return Declared(
        tuple(tables.values()), tuple(findings), scripts=scripts, repository=repository, absent_files=absent
    )


def _repository(
    graph: CompiledGraph, root: Path, tables: dict[TableRef, DeclaredTable], places: ProjectFiles
) -> Repository:
    built = [action for action in graph.actions if action.role in _FROM_A_QUERY]
    # The API's pages come with no settings, but each call of dfe-analytics builds this table in the default dataset.
    defaults = {action.ref.dataset_ref for action in built if action.name.startswith("dfe_analytics_configuration_")}
    settings = {key: value for key, value in graph.settings.items() if isinstance(value, str)}
    if settings.get("defaultDatabase") and settings.get("defaultSchema"):
        output = OutputDataset.of(settings)
        defaults.add((output.project, output.dataset))
    actions = tuple(
        KnownAction(
            action.file,
            action.name,
            action.ref,
            is_in_default_dataset=action.role in _FROM_A_QUERY and action.ref.dataset_ref in defaults,
            sql=compiled_sql(action) if settings else (),
        )
        for action in graph.actions
    )
    with_vars = {**settings, "vars": mapping(graph.settings, "vars")}
    outdated = frozenset(outdated_files(graph.actions, tables, places))
    return Repository(root, with_vars, actions, places.graph, is_compiled=True, outdated=outdated)


def _table(
    action: Action, graph: CompiledGraph, places: ProjectFiles, config: Config, rules: Rules, findings: list[Finding]
) -> DeclaredTable:
    place = places.of(action.file, action.ref.name)
    columns = _columns(action, place, config.policy_tags.hidden is not None, findings)
    labels = {**mapping(action.descriptor, "bigqueryLabels"), **action.labels}
    # The API leaves extraProperties out, so there a label is the only way to name an owner.
    owner_key = config.conventions.owner_key
    owner = {owner_key: labels[owner_key]} if labels.get(owner_key) else {}
    sql = run_in(graph.job_project, action.sql, action.ref, is_view=action.kind.is_view)
    return DeclaredTable(
        ref=action.ref,
        kind=action.kind,
        platform=graph.platform,
        description=text(action.descriptor, "description").strip() or None,
        columns=columns,
        inferred_primary_key=action.unique_key or graph.unique_keys.get(action.ref),
        labels={key: text(labels, key) for key in labels},
        meta={**owner, **action.meta},
        tags=action.tags,
        retention_days=action.retention_days,
        upstreams=tuple(ref for ref in action.upstreams if ref not in graph.not_tables),
        sql=sql,
        routines=graph.routines,
        # A run that checks for a change of schema makes these, and drops them only if it gets that far.
        side_suffixes=("_df_temp*",) if action.role == "incremental" else (),
        definition=Definition(
            Provenance.READ if action.role == "declaration" else Provenance.BUILT,
            action.role,
            id=f"{action.file}:{action.name}" if action.role in _FROM_A_QUERY else None,
            in_production=_in_production(action, rules),
            own_name=action.name,
            sql_file=place.at.file if action.file.endswith(".sqlx") else None,
            guessed_project=None if sql == action.sql else graph.job_project,
            may_quote_values=action.role == "error table",
            how_to_hide=None if action.role in PREPARED else "Give the column `bigqueryPolicyTags`",
            tag_template=config_block if action.role in _FROM_A_QUERY else None,
        ),
        folder=action.folder,
        # A disabled action stays, since an earlier run may have left its table, and its data, behind.
        optional=action.disabled or action.optional or action.ref.name.endswith("*"),
        declared_at=place.at,
    )


def _in_production(action: Action, rules: Rules) -> TableRef | None:
    """A release may have overrides too, so the canonical name counts only if a rule hides columns by that name."""
    if action.canonical is None or action.canonical == action.ref:
        return None
    hiding = (rule for rule in rules.matching(action.canonical) if rule.hidden_paths)
    is_named = any(not action.ref.matches(rule.written.match) for rule in hiding)
    return action.canonical if is_named else None


def _as_canonical(table: DeclaredTable, action: Action, source: DataformSourceUnderReview) -> DeclaredTable:
    if (
        action.canonical is None
        or action.canonical == action.ref
        or action.canonical.dataset_ref not in source.canonical_datasets
    ):
        return table
    return replace(table, definition=replace(table.definition, in_production=action.canonical))


def _columns(
    action: Action, place: ActionPlace, has_default_tag: bool, findings: list[Finding]
) -> dict[str, DeclaredColumn]:
    described = [(texts(data, "path"), data) for data in objects(action.descriptor, "columns")]
    records = {".".join(parts[:depth]).lower() for parts, _ in described for depth in range(1, len(parts))}
    columns: dict[str, DeclaredColumn] = {}
    for parts, data in described:
        path = ".".join(parts).replace("`", "").strip()
        if not path:
            continue
        at = place.column(parts)
        earlier = columns.get(path.lower())
        protection = ProtectionReader(action.ref, path, at, findings, has_default_tag)
        protection.add_tags(earlier and earlier.policy_tag)
        protection.add_tags(data.get("bigqueryPolicyTags"))
        key = place.hiding_typo(parts)
        if key and not protection.hidden:
            problem = f'has "{key}" in its config, which Dataform drops without a word'
            protection.report_typo(codes.HIDDEN_UNCLEAR, problem, "Write `bigqueryPolicyTags: [NAME]`.")
        column = DeclaredColumn(
            path=path,
            description=text(data, "description").strip() or None,
            type="STRUCT" if path.lower() in records else None,
            may_repeat=path.lower() in records,
            hidden=protection.hidden,
            policy_tag=protection.policy_tag,
            tags=tuple(texts(data, "tags")),
            declared_at=at,
        )
        columns[column.key] = merge_columns(column, earlier) if earlier else column
    return columns


def _follow_operations(
    graph: CompiledGraph, tables: dict[TableRef, DeclaredTable], places: ProjectFiles, findings: list[Finding]
) -> None:
    """Any action's operations can fill any table, or give it keys."""
    projects = {action.ref.project for action in graph.actions if action.sql or action.role in _FROM_A_QUERY}
    for action in graph.actions:
        place = places.of(action.file, action.ref.name)
        changes = dict.fromkeys(_changes(action, graph.job_project))
        # The action's Script answers for SQL that is built at run time, and for other projects' tables.
        written = (change.table for change in changes if change.writes and not find_execute(change.sql))
        for ref in dict.fromkeys(written):
            is_ours = ref in tables or ref.project in projects
            if is_ours and (ref != action.ref or not action.role):
                note_writes(tables, ref, place.at, run_in(graph.job_project, action.operations, ref), projects)
        for change in (each for each in changes if each.table in tables):
            table = tables[change.table]
            if change.creates_view and table.definition.role not in _FROM_A_QUERY:
                table = replace(table, kind=Kind.VIEW)
            if change.adds_keys and (not action.disabled or table.ref == action.ref):
                table = _with_keys(table, change, place, findings)
            tables[table.ref] = table


def _changes(action: Action, project: str | None) -> Iterator[TableChange]:
    home = action.ref._replace(project=project or action.ref.project)
    for change in (each for sql in action.operations for each in table_changes(sql, home)):
        # SQL that is built at run time is taken to be about the action's own table.
        yield replace(change, table=action.ref) if change.table == home and find_execute(change.sql) else change


def _with_keys(table: DeclaredTable, change: TableChange, place: ActionPlace, findings: list[Finding]) -> DeclaredTable:
    keys = parse_keys(change.sql, table.ref)
    if keys is None:
        findings.append(
            codes.KEY_UNREADABLE(
                f"An operation seems to give {table.ref} a key, but its SQL cannot be understood.",
                "Write it as a plain ALTER TABLE ... ADD, or declare the key under `tables` in governance.yaml.",
                table=table.ref,
                at=place.operations,
            )
        )
        return table
    foreign = (*table.foreign_keys, *(replace(key, declared_at=place.operations) for key in keys.foreign))
    primary = keys.primary or table.primary_key
    return replace(
        table,
        primary_key=primary,
        inferred_primary_key=None if primary else table.inferred_primary_key,
        foreign_keys=tuple(dict.fromkeys(foreign)),
    )
