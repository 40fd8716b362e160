"""Sending a resolved project to DataHub."""

from pathlib import Path

from governance.catalogue.job import Job
from governance.catalogue.planner import make_plan
from governance.catalogue.sinks import FileSink, OtherSink, RestSink, open_sink
from governance.codes import catalogue as codes
from governance.codes.config import BAD_USAGE
from governance.config import Config
from governance.findings import InputError, count
from governance.report.model import Report
from governance.workflow.outputs import refuse_input

DEFAULT_FILE = Path("datahub.json")

Sink = FileSink | RestSink | OtherSink


def choose_sink(config: Config, out: Path | None, *, verify: bool) -> Sink:
    configured = None if out else open_sink(config)
    if verify and isinstance(configured, OtherSink):
        raise InputError(
            BAD_USAGE(f"--verify cannot read back from {configured.name}.", "Use a datahub-rest or file sink.")
        )
    file = out or DEFAULT_FILE
    sink = configured or FileSink(file, str(file))
    protect_inputs(sink, config)
    return sink


def protect_inputs(sink: Sink, config: Config) -> None:
    """Raises if the sink would overwrite one of the project's own files."""
    if isinstance(sink, FileSink):
        refuse_input(sink.path, config)


def deliver(job: Job, sink: Sink, *, verify: bool) -> Report:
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
