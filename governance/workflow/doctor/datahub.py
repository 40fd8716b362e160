"""The DataHub sink: its settings, its server's version, and the token's privileges."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from governance.catalogue.job import Job
from governance.catalogue.planner import make_plan
from governance.catalogue.sinks import OtherSink, RestSink, open_sink
from governance.codes import catalogue as codes
from governance.config import Config
from governance.findings import Finding, InputError, Stop
from governance.report.checklist import with_command
from governance.workflow.doctor import commands
from governance.workflow.doctor.checklist import Checklist, Section, Subject
from governance.workflow.emit import guarded

if TYPE_CHECKING:
    from governance.catalogue.server import Server

_SETTINGS = Subject(Section.DATAHUB, "Sink settings")
_SERVER = Subject(Section.DATAHUB, "Server and its version")
_TOKEN = Subject(Section.DATAHUB, "Token and its privileges")
_VALUES = Subject(Section.DATAHUB, "What would be sent")
_OF_THE_SERVER = (codes.INVALID, codes.OTHER_DEPLOYMENT, codes.LIMITED)
"""A plan's other findings are about the config, or depend on BigQuery's schemas."""
_NEW_TOKEN = "Make a token in DataHub, under Settings and Access Tokens. The command waits for you to paste it."


def check_datahub(checklist: Checklist, config: Config, job: Job | None) -> None:
    """`job` is None if the pipeline could not be read."""
    subject = _SETTINGS
    try:
        sink = open_sink(config)
        if sink is None:
            return
        guarded(sink, config)
        checklist.add(subject, detail=sink.name)
        if isinstance(sink, OtherSink):
            checklist.add(_SERVER, unchecked="only a write would reach this kind of sink")
        if not isinstance(sink, RestSink):
            return
        subject = _SERVER
        with sink.connect() as server:
            server.write_mode(config.datahub.write_mode)
            checklist.add(subject)
            subject = _TOKEN
            _check_token(checklist, server, job)
    except Stop as stop:
        checklist.has_bad_input |= isinstance(stop, InputError)
        checklist.add(subject, *(_with_remedy(finding, config) for finding in stop.findings))
        if subject != _TOKEN:
            checklist.add(_TOKEN, unchecked="needs a connection")


def _check_token(checklist: Checklist, server: "Server", job: Job | None) -> None:
    from governance.catalogue.privileges import require_privileges

    if job is None:
        require_privileges(server, ())
        checklist.add(_TOKEN, unchecked="needs the pipeline")
        return
    plan = make_plan(job, server)
    findings = [finding for finding in plan.findings if finding.code in _OF_THE_SERVER]
    if findings:
        checklist.add(_VALUES, *findings)
    require_privileges(server, plan.samples())
    checklist.add(_TOKEN)


def _with_remedy(finding: Finding, config: Config) -> Finding:
    variable = _token_variable(config)
    is_unset = f"variable {variable} is not set" in finding.message
    if variable and (is_unset or finding.details.get("http_status") == 401):
        return with_command(finding, _NEW_TOKEN, commands.set_secret(variable))
    # The usual remedy is to emit again, which writes.
    if finding.code is codes.FAILED and "governance emit" in (finding.remedy or ""):
        return replace(finding, remedy="Check datahub.sink, the network and the server.")
    return finding


def _token_variable(config: Config) -> str | None:
    """Only in braces: a token that merely starts with a dollar sign must not be shown."""
    sink = config.datahub.sink
    found = sink and re.fullmatch(r"\$\{(\w+)\}", str(sink.config.get("token")))
    return found[1] if found else None
