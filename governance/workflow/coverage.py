"""What a run covered and what it did not look at, so that a clean result is not taken for more than it is."""

from collections.abc import Iterable
from dataclasses import replace

from governance.config import Config
from governance.config.copies import CopySettings
from governance.findings import count, first_few
from governance.model import BIGQUERY, VISIBLE, Decision, Kind, LiveTables, Reason, ResolvedTable, Script, Status
from governance.report.model import Report
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.resolve.rules import Rules
from governance.resolve.shards import is_wildcard
from governance.resolve.undeclared import rules_for_undeclared


def with_coverage(report: Report, project: Project, resolution: Resolution, *, offline: bool = False) -> Report:
    tables = _covered_tables(resolution, offline)
    decisions = _decisions(tables, resolution)
    hidden = [decision for decision in decisions if decision.needs_protection]
    inherited = sum(decision.reason is Reason.INHERITED for decision in hidden)
    unknown = sum(decision.status is Status.UNKNOWN for decision in decisions)
    scripts = sum(not script.unreadable for script in _sure_to_run(project))
    covered = (
        f"Covered {count(len(tables), 'table')} and {count(scripts, 'script')}, "
        f"with {count(len(hidden), 'hidden column')}, {inherited:,} of them inherited."
    )
    left_out = _left_out(project, resolution, tables, unknown, offline=offline)
    coverage = covered, f"Not covered: {'; '.join(left_out)}."
    return replace(report, coverage=coverage, summary={**report.summary, "unknown_columns": unknown})


def not_covered(project: Project, resolution: Resolution) -> list[str]:
    """A phrase for each kind of thing that a run on BigQuery did not look at."""
    tables = _covered_tables(resolution, offline=False)
    unknown = sum(decision.status is Status.UNKNOWN for decision in _decisions(tables, resolution))
    return _left_out(project, resolution, tables, unknown, offline=False)


def _left_out(
    project: Project, resolution: Resolution, tables: list[ResolvedTable], unknown: int, *, offline: bool
) -> list[str]:
    """`tables` are those that were covered, and `unknown` is how many of their columns could not be traced."""
    unread_scripts = sum(bool(script.unreadable) and script.reads != () for script in _sure_to_run(project))
    declared = (ref for ref, table in project.tables.items() if table.platform == BIGQUERY)
    unselected = sum(ref not in resolution.tables and not is_wildcard(ref) for ref in declared)
    unreadable = len(resolution.in_bigquery) - len(tables) - len(resolution.missing)
    untraced = [table.ref for table in tables if table.blind_spot]
    counted = [
        (unknown, "column", "that could not be traced"),
        (unread_scripts, "script", "that could not be read"),
        (len(untraced), "table", f"whose SQL is missing or not all traced ({first_few(untraced, 3)})"),
        (len(resolution.missing), "table", "not in BigQuery"),
        (unreadable, "table", "that could not be read"),
        (len(project.absent_files), "project file", "not at hand, where a misplaced setting may hide a column"),
        (unselected, "table", "not selected"),
        (len(resolution.tables) - len(resolution.in_bigquery), "table", "on another platform"),
    ]
    left_out = [f"{count(number, noun)} {why}" for number, noun, why in counted if number]
    globs = _hiding_globs(project.config)
    if offline:
        left_out.append("anything in BigQuery")
    elif globs:
        left_out.append(f"tables that fit {first_few(globs, 3)}, but that the pipeline neither builds nor reads")
    if not offline and rules_for_undeclared(project.config):
        left_out.append(
            "undeclared tables that are outside the selection or environment, or that this account cannot see"
        )
    if not offline:
        left_out += biglake_files(tables, resolution.live)
    if _streams_hidden_keys(project):
        left_out.append("hidden keys that were streamed in `data`, which `audit` looks for")
    if resolution.tags:
        left_out.append("who can read a tag through a group, a folder or the organisation")
    settings = project.config.copies
    if settings and resolution.has_history:
        return [*left_out, *beyond_history(settings)]
    why = "" if settings else ", as `copies` is not set"
    return [*left_out, f"copies made outside the pipeline or by its older SQL{why}"]


def biglake_files(tables: Iterable[ResolvedTable], live: LiveTables) -> list[str]:
    """A tag governs only reads through BigQuery."""
    in_buckets = (table for table in tables if table.ref in live and live[table.ref].kind is Kind.BIGLAKE)
    hiding = [table.ref for table in in_buckets if table.needs_protection]
    if not hiding:
        return []
    return [
        f"who can read hidden values in the files of {count(len(hiding), 'BigLake table')} ({first_few(hiding, 3)})"
    ]


def beyond_history(settings: CopySettings) -> list[str]:
    age, projects = count(settings.days, "day"), first_few(settings.projects, 5)
    jobs = f"jobs more than {age} old, or billed to a project other than {projects}"
    return [jobs, "rows that people download", "changes through the API that a job has since overwritten"]


def _covered_tables(resolution: Resolution, offline: bool) -> list[ResolvedTable]:
    return [table for table in resolution.in_bigquery if offline or table.ref in resolution.live]


def _decisions(tables: list[ResolvedTable], resolution: Resolution) -> list[Decision]:
    """It may leave out the default, which most columns have."""
    decisions: list[Decision] = []
    for table in tables:
        live = resolution.live.get(table.ref)
        if live:
            decisions += [table.decision(leaf.key) for leaf in live.leaves]
        else:
            decisions += [
                each.decision for each in table.columns.values() if not (each.decision is VISIBLE or each.is_record)
            ]
    return decisions


def _hiding_globs(config: Config) -> list[str]:
    """Those that are only for the pipeline's tables."""
    globs = (rule for rule in Rules(config).all if not (rule.written.declares or rule.reaches_undeclared))
    return [f'"{rule.written.match}"' for rule in globs if rule.hidden_paths]


def _streams_hidden_keys(project: Project) -> bool:
    listed = (
        keys for stream in project.streams for keys in (*stream.entities.values(), *stream.custom_events.values())
    )
    return any(key.hidden for keys in listed for key in keys)


def _sure_to_run(project: Project) -> list[Script]:
    return [script for script in project.scripts if script.writes is None]
