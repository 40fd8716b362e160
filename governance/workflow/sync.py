"""The post-deploy job: apply, then emit."""

from dataclasses import replace

from governance.catalogue.job import Job
from governance.catalogue.sinks import open_sink
from governance.codes.catalogue import FAILED
from governance.findings import Stop
from governance.report.model import Report
from governance.resolve.project import Project
from governance.storage.journal import Journal
from governance.workflow.deploy import DeployOptions, deploy
from governance.workflow.emit import deliver, protect_inputs


def deploy_and_emit(project: Project, options: DeployOptions, journal: Journal, *, verify: bool) -> Report:
    sink = open_sink(project.config)  # First, so that a sink that cannot work stops the run before any write.
    if sink:
        protect_inputs(sink, project.config)
    applied, resolution = deploy(project, options, journal)
    if sink is None:
        return replace(applied, command="sync")
    try:
        emitted = deliver(
            Job(project.config, project.tables, resolution, options.allow_mass_removal), sink, verify=verify
        )
    except Stop as error:
        # Even a file that cannot be written is by now incomplete work, and not bad usage with nothing written.
        findings = tuple(replace(finding, code=FAILED) for finding in error.findings)
        emitted = Report("emit", f"The proposals were not all written to {sink.name}.", findings)
    return replace(
        applied,
        command="sync",
        headline=f"{applied.headline} {emitted.headline}",
        findings=applied.findings + emitted.findings,
        summary={**emitted.summary, **applied.summary},
    )
