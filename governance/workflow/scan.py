"""scan: find the personal data that nothing protects. It never writes to BigQuery."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from governance.bigquery.history import open_history
from governance.bigquery.queries import QueryRunner
from governance.codes import scan as codes
from governance.codes.config import BAD_USAGE
from governance.config import Config
from governance.config.scan import ScanSettings
from governance.findings import Finding, InputError, Severity, count, first_few
from governance.model import BIGQUERY, DeclaredTables, TableRef
from governance.report.model import Report
from governance.report.queue import Queue
from governance.report.waivers import Waivers, apply_waivers
from governance.resolve.mirrors import OriginLabels
from governance.resolve.resolver import Resolver
from governance.scan.baseline import Known, read_baseline, update_baseline
from governance.scan.classifier import Classifier
from governance.scan.judge import Judge, State
from governance.scan.queue import QUEUED, QueueBuilder
from governance.scan.regions import RegionWalk
from governance.scan.results import Results
from governance.scan.rules import RuleWriter
from governance.scan.sample import Sampler
from governance.scan.selection import Selection, cloud_run_task, project_ids
from governance.scan.store import Store
from governance.scan.suggest import suggest
from governance.scan.walk import Walk
from governance.workflow.coverage import beyond_history
from governance.workflow.project import load_project

_ALWAYS_COUNTED = (
    *("projects", "datasets", "tables", "columns", "unprotected", "unenforced", "protected", "exempt"),
    *("datasets_excluded", "tables_excluded", "datasets_unreadable", "tables_unreadable"),
)


@dataclass(frozen=True)
class ScanOptions:
    information_schema: bool = False
    sample: bool = False
    suggest: bool = False
    baseline: Path | None = None
    """Instead of scan.baseline."""
    update_baseline: bool = False


def with_scan_settings(config: Config, **given: object) -> Config:
    """The options of one run, over the config's `scan` section."""
    try:
        checked = ScanSettings.model_validate({name: value for name, value in given.items() if value})
    except ValidationError as error:
        raise InputError(*(BAD_USAGE(f"{each['loc'][0]}: {each['msg']}.") for each in error.errors())) from None
    changes = {name: getattr(checked, name) for name in checked.model_fields_set}
    return config.model_copy(update={"scan": config.scan.model_copy(update=changes)})


def scan_projects(config: Config, projects: Iterable[str], options: ScanOptions) -> Report:
    index, tasks = cloud_run_task(os.environ)
    every_project = project_ids(projects)
    own = every_project[index::tasks]
    selection = Selection(config.scan.include, config.scan.exclude, every_project)
    path = _baseline_path(config, options)
    baseline = read_baseline(path, must_exist=not options.update_baseline) if path else {}
    if not own:
        return Report("scan", f"Task {index} of {tasks} has no project to scan.", data={"projects": []})

    classifier = Classifier(config.scan)
    results, findings = _scan(config, classifier, own, selection, options, baseline, is_only_task=tasks == 1)
    waivers = Waivers(config)
    exposures = {finding: exposure for finding, exposure in results.exposures.items() if waivers.severity(finding)}
    # A baseline gives no reason, so it accepts only what the scan has guessed.
    guesses = {finding: exposure for finding, exposure in exposures.items() if not exposure.is_hidden}
    found = {_known(finding, baseline): exposure.judgement.by_sample for finding, exposure in guesses.items()}
    complete = not any(finding.code.incomplete for finding in findings)

    def is_gone(known: Known, sampled: bool) -> bool:
        looked_for = known.table.project in own and selection.has_table(known.table) and (options.sample or not sampled)
        return complete and looked_for and known not in found

    if path and options.update_baseline:
        update_baseline(path, found, is_gone)
        baseline = found
    accepted = {finding: "It is in the baseline." for finding in guesses if _known(finding, baseline) in baseline}
    findings += (finding for finding in results.exposures if finding not in accepted)
    still_made = {_known(finding, baseline) for finding in exposures}
    stale = [known for known, sampled in baseline.items() if is_gone(known, sampled) and known not in still_made]
    if stale:
        findings.append(_stale(stale, results.protected_by_hand))

    counts = results.counts
    new = [finding for finding in exposures if finding not in accepted]
    summary = {name: counts[name] for name in _ALWAYS_COUNTED} | {str(name): each for name, each in counts.items()}
    if baseline:
        summary["in_baseline"] = len(accepted)
    headline = _headline(new, len(accepted), counts, complete=complete)
    writer = RuleWriter(config.policy_tags.hidden, results.tags_in_use)
    report = Report(
        "scan",
        f"{headline} Wrote {path}." if options.update_baseline else headline,
        tuple(findings),
        summary=summary,
        body=suggest(exposures.values(), writer) if options.suggest else None,
        data={"projects": own},
        charts=results.charts,
        waived=tuple(accepted.items()),
        needs_action=bool(new),
        coverage=(_not_covered(config, options, complete=complete),),
    )
    report = apply_waivers(report, config)
    return _with_queue(report, QueueBuilder(exposures, classifier, writer).build(report.findings))


def _with_queue(report: Report, queue: Queue | None) -> Report:
    """Every format lists the findings in the queue's order."""
    if queue is None:
        return report
    queued = replace(report, queue=queue)
    return replace(queued, findings=(*queued.unqueued_findings, *queue.findings))


def _not_covered(config: Config, options: ScanOptions, *, complete: bool) -> str:
    values = "rows outside the sample" if options.sample else "the values in the tables, which --sample reads"
    left_out = [values, "datasets that this account may not list"]
    if config.copies is None:
        left_out.append("the job history, as `copies` is not set")
    elif complete:
        left_out += beyond_history(config.copies)
    return f"Not covered: {'; '.join(left_out)}."


def _stale(entries: list[Known], protected_by_hand: Collection[tuple[TableRef, str]]) -> Finding:
    message = f"The baseline lists {count(len(entries), 'finding')} that the scan no longer makes."
    remedy = "Run with --update-baseline, so that a relapse fails the scan."
    # Once a rebuild has wiped such a tag, nothing shows that the column was ever hidden.
    at_risk = [f"{each.table}.{each.column}" for each in entries if (each.table, each.column) in protected_by_hand]
    if not at_risk:
        return codes.BASELINE_STALE(message, remedy)
    message += f" It would accept the loss of protection that is not in the config, on {first_few(at_risk, 3)}."
    return codes.BASELINE_STALE(message, remedy, severity=Severity.ERROR)


def _baseline_path(config: Config, options: ScanOptions) -> Path | None:
    if options.sample and options.information_schema:
        message = "--sample looks at every table, and --information-schema at only those with hits."
        raise InputError(BAD_USAGE(message, "Use one or the other."))
    if options.baseline:
        return options.baseline
    if config.scan.baseline:
        return config.resolve(config.scan.baseline)
    if options.update_baseline:
        raise InputError(BAD_USAGE("--update-baseline needs a file.", "Name it with --baseline or scan.baseline."))
    return None


def _scan(
    config: Config,
    classifier: Classifier,
    projects: list[str],
    selection: Selection,
    options: ScanOptions,
    baseline: Collection[Known],
    *,
    is_only_task: bool,
) -> tuple[Results, list[Finding]]:
    project = load_project(config)
    with closing(Store.connect(config.bigquery)) as store:
        results = Results(classifier, baseline, OriginLabels(project.tables, config), store.rows)
        runner = QueryRunner(store.api, config.scan.billing_project or projects[0], config.scan.max_bytes_billed)
        sampler = Sampler(runner, classifier, config.scan.sample_rows)
        resolver = Resolver(project, store, for_scan=True)
        judge = Judge(classifier, resolver, store)
        walk = Walk(selection, store, judge.note)
        datasets = walk.datasets(projects)
        if not walk.findings:
            walk.read_unlisted(_may_hold_hidden_values(project.tables, projects), datasets)
        history = open_history(store, config)
        of_jobs = resolver.follow_copies(history) if history else []
        if options.information_schema or (config.bigquery.read_in_bulk and not options.sample):
            RegionWalk(walk, store, judge, runner, is_asked_for=options.information_schema).read(datasets)
        else:
            walk.list_datasets(datasets)
            walk.read_listed()
        judge.start_again(sampler.sample(store, judge) if options.sample else {})
        if options.sample:
            results.counts.update(sampler.counts)
        for family, members in judge.families(store.scanned()):
            judged = ((table, each.table(table.ref), judge.judge(table, each)) for table, each in members)
            results.add(family, judged)
    results.counts.update(walk.counts, views_untraced=len(judge.untraced_views))
    if options.sample or options.information_schema or runner.bytes_billed:
        results.counts["bytes_billed"] = runner.bytes_billed
    of_jobs = [
        each for each in of_jobs if each.table and each.table.project in projects and selection.has_table(each.table)
    ]
    reported = {finding.table for finding in of_jobs}
    findings = [
        *walk.findings,
        *(each for each in store.failures if each.table not in resolver.denied),
        *of_jobs,
        *sampler.findings,
        *(each for each in results.untraced.values() if each.table not in reported),
        *judge.untraced_views.values(),
        *(each for findings in judge.overruled.values() for each in findings),
    ]
    # Where something was unreadable, or another task has the other projects, the table may well be there.
    if is_only_task and not walk.findings:
        findings += list(selection.mistakes()) or _all_excluded(walk.counts)
    return results, sorted(set(findings), key=lambda finding: finding.message)


def _may_hold_hidden_values(tables: DeclaredTables, projects: Collection[str]) -> Iterator[TableRef]:
    if not any(table.hides_something for table in tables.values()):
        return
    for ref, table in tables.items():
        if table.platform == BIGQUERY and ref.project in projects and (table.hides_something or table.sql):
            yield ref


def _all_excluded(counts: Counter[str]) -> list[Finding]:
    if counts["tables"] or not (counts["datasets_excluded"] or counts["tables_excluded"]):
        return []
    return [codes.NOTHING_SCANNED("Every table is excluded.", "Narrow --exclude and scan.exclude.")]


def _known(finding: Finding, baseline: Collection[Known]) -> Known:
    """As the baseline lists it, if it does. A new word or new SQL can turn one kind of guess into the other."""
    assert finding.table and finding.column
    known = Known.of(finding.table, finding.column, finding.code.name)
    if known in baseline or finding.code not in QUEUED:
        return known
    others = (known._replace(code=code.name) for code in QUEUED)
    return next((each for each in others if each in baseline), known)


def _headline(new: list[Finding], accepted: int, counts: Counter[str], *, complete: bool) -> str:
    what = "new unprotected column" if accepted else "unprotected column"
    scanned = f"{count(counts['tables'], 'table')} of {count(counts['datasets'], 'dataset')}"
    affected = count(len({finding.table for finding in new}), "table")
    found = f"{count(len(new), what)} in {affected}" if new else f"no {what}"
    exempt = f", {counts[State.EXEMPT]:,} exempt" if counts[State.EXEMPT] else ""
    sentences = [] if complete else ["The scan is incomplete."]
    sentences.append(f"Found {found}; {counts[State.PROTECTED]:,} protected{exempt}. Scanned {scanned}.")
    for fate in ("excluded", "unreadable"):
        numbers = {noun: counts[f"{noun}s_{fate}"] for noun in ("project", "region", "dataset", "table")}
        listed = ", ".join(count(number, noun) for noun, number in numbers.items() if number)
        if listed:
            sentences.append(f"{fate.capitalize()}: {listed}.")
    if counts["datasets_anonymous"]:
        sentences.append(f"Left out: {count(counts['datasets_anonymous'], 'dataset')} of cached results.")
    if counts["views_untraced"]:
        sentences.append(f"Not traced: {count(counts['views_untraced'], 'view')}.")
    return " ".join(sentences)
