"""Sending a surveyed project to DataHub."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from governance.catalogue.job import Job
from governance.catalogue.planner import make_plan
from governance.catalogue.sinks import FileSink, OtherSink, RestSink, open_sink
from governance.codes import catalogue as codes
from governance.codes.config import BAD_USAGE
from governance.config import Config
from governance.findings import InputError, Stop, count
from governance.report.model import Report
from governance.workflow.project import Project, load_config, load_project, settle
from governance.workflow.survey import Survey, survey

DEFAULT_FILE = Path("datahub.json")


def prepare(config: Config) -> None:
    """Raise InputError for a sink that cannot work, before anything is written anywhere."""
    open_sink(config)


def catalogue_job(project: Project, seen: Survey, *, allow_mass_removal: bool = False) -> Job:
    return Job(
        project.config,
        project.tables,
        seen.desired,
        seen.live,
        seen.missing,
        seen.tag_titles,
        seen.partial,
        allow_mass_removal,
    )


def emit_survey(project: Project, survey: Survey, *, verify: bool = False, allow_mass_removal: bool = False) -> Report:
    """The report holds the findings of this step alone. A failure is a finding, since BigQuery's work is done."""
    sink = open_sink(project.config)
    if sink is None:
        return Report("emit", "Nothing was sent to DataHub, since no sink is set.")
    job = catalogue_job(project, survey, allow_mass_removal=allow_mass_removal)
    try:
        return _deliver(job, sink, verify)
    except Stop as error:
        # Even a file that cannot be written is by now incomplete work, and not bad usage with nothing written.
        findings = tuple(replace(finding, code=codes.FAILED) for finding in error.findings)
        return Report("emit", f"The proposals were not all written to {sink.name}.", findings)


def emit_command(
    path: Path, *, out: Path | None, live: bool, select: Sequence[str], verify: bool, allow_mass_removal: bool
) -> Report:
    config = load_config(path)
    configured = None if out else open_sink(config)
    file = out or DEFAULT_FILE
    sink = configured or FileSink(file, str(file))
    if verify and isinstance(sink, OtherSink):
        raise InputError(BAD_USAGE(f"--verify cannot read back from {sink.name}.", "Use a datahub-rest or file sink."))
    project = load_project(config)
    seen = survey(project, offline=not live, select=select)
    report = _deliver(catalogue_job(project, seen, allow_mass_removal=allow_mass_removal), sink, verify)
    return settle(replace(report, findings=(*project.findings, *seen.findings, *report.findings)), config)


def _deliver(job: Job, sink: FileSink | RestSink | OtherSink, verify: bool) -> Report:
    if isinstance(sink, RestSink):
        return _to_server(job, sink, verify)
    plan = make_plan(job, None)
    findings = list(plan.findings)
    sink.write(plan)
    headline = f"Wrote {count(plan.size, 'proposal')} for {count(plan.tables, 'table')} to {sink.name}."
    if verify and isinstance(sink, FileSink):
        if sink.holds(plan):
            headline += " Read back and verified."
        else:
            findings.append(codes.NOT_VERIFIED(f"{sink.name} does not read back as it was written."))
    summary = {"tables_emitted": plan.tables, "proposals_sent": plan.size, "proposals_unsent": 0}
    return Report("emit", headline, tuple(findings), summary=summary)


def _to_server(job: Job, sink: RestSink, verify: bool) -> Report:
    from governance.catalogue.send import send

    delivery = send(job, sink, verify=verify)
    sent, changed = count(delivery.sent, "proposal"), count(delivery.changed, "entity", "entities")
    if any(finding.code.incomplete for finding in delivery.findings):
        left = f", and {delivery.unsent:,} not" if delivery.unsent else ""
        headline = f"DataHub is not up to date: {sent} sent, for {changed}{left}."
    else:
        headline = f"Sent {sent} to DataHub, changing {changed}." if delivery.sent else "Nothing to send to DataHub."
        if verify:
            headline += " Read back and verified."
    summary = {
        "tables_emitted": delivery.tables,
        "entities_changed": delivery.changed,
        "proposals_sent": delivery.sent,
        "proposals_unsent": delivery.unsent,
    }
    return Report("emit", headline, delivery.findings, summary=summary)
