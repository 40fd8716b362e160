"""The DataHub sink: its settings, its server's version, and the token's privileges."""

from contextlib import suppress
from typing import TYPE_CHECKING

from governance.catalogue.job import Job
from governance.catalogue.planner import make_plan
from governance.catalogue.record import INDEX
from governance.catalogue.sinks import FileSink, OtherSink, RestSink, open_sink
from governance.catalogue.state import ASPECT
from governance.codes import catalogue as codes
from governance.config import Config
from governance.findings import InputError, ServiceError, Stop
from governance.workflow.doctor.checklist import Checklist, Section, Subject
from governance.workflow.doctor.datahub_remedies import DataHubRemedies
from governance.workflow.doctor.outputs import check_file_sink
from governance.workflow.emit import protect_inputs

if TYPE_CHECKING:
    from governance.catalogue.server import Server

_SETTINGS = Subject(Section.DATAHUB, "Sink settings")
_SERVER = Subject(Section.DATAHUB, "Server and its version")
_TOKEN = Subject(Section.DATAHUB, "Token and its privileges")
_VALUES = Subject(Section.DATAHUB, "What would be sent")
_OF_THE_SERVER = (codes.INVALID, codes.OTHER_DEPLOYMENT, codes.LIMITED)
"""A plan's other findings are about the config, or depend on BigQuery's schemas."""


def check_datahub(checklist: Checklist, config: Config, job: Job | None) -> None:
    """`job` is None if the pipeline could not be read."""
    subject, remedies = _SETTINGS, DataHubRemedies(config)
    try:
        sink = open_sink(config)
        if sink is None:
            return
        protect_inputs(sink, config)
        checklist.add(subject, detail=sink.name)
        if isinstance(sink, FileSink):
            check_file_sink(checklist, config, sink)
        if isinstance(sink, OtherSink):
            checklist.add(_SERVER, unchecked="only a write would reach this kind of sink")
        if not isinstance(sink, RestSink):
            return
        subject = _SERVER
        with sink.connect() as server:
            server.write_mode(config.datahub.write_mode)
            checklist.add(subject)
            subject = _TOKEN
            _check_token(checklist, server, job, remedies)
    except Stop as stop:
        checklist.has_bad_input |= isinstance(stop, InputError)
        checklist.add(subject, *map(remedies.add_to, stop.findings))
        if subject != _TOKEN:
            checklist.add(_TOKEN, unchecked="needs a connection")


def _check_token(checklist: Checklist, server: "Server", job: Job | None, remedies: DataHubRemedies) -> None:
    from governance.catalogue.privileges import require_privileges

    if job is None:
        require_privileges(server, ())
        checklist.add(_TOKEN, unchecked="needs the pipeline")
        return
    try:
        plan = make_plan(job, server)
    except ServiceError as error:
        if error.findings[0].code is not codes.RECORD_UNREADABLE:
            raise
        checklist.add(_VALUES, remedies.for_record(error.findings[0], _record_pages(server)))
        checklist.add(_TOKEN, unchecked="needs the record")
        return
    findings = [finding for finding in plan.findings if finding.code in _OF_THE_SERVER]
    if findings:
        checklist.add(_VALUES, *map(remedies.add_to, findings))
    require_privileges(server, plan.samples())
    checklist.add(_TOKEN)


def _record_pages(server: "Server") -> list[str]:
    """By a listing, since a damaged index does not name them."""
    pages = {INDEX}
    with suppress(ServiceError):
        pages.update(urn for urn, _ in server.scroll("platformResource", [ASPECT]) if urn.startswith(f"{INDEX}."))
    return sorted(pages)
