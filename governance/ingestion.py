"""The `pipeline-governance` source, for DataHub's own `datahub ingest`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from datahub.configuration.common import ConfigModel
from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.api.decorators import capability, config_class, platform_name
from datahub.ingestion.api.source import (
    CapabilityReport,
    MetadataWorkUnitProcessor,
    SourceCapability,
    SourceReport,
    TestableSource,
    TestConnectionReport,
)
from datahub.ingestion.api.workunit import MetadataWorkUnit
from pydantic import Field

from governance import api
from governance.catalogue.job import Job
from governance.catalogue.planner import make_plan
from governance.catalogue.privileges import require_privileges
from governance.catalogue.proposals import Proposal
from governance.catalogue.send import IsHandedOver, deliver
from governance.catalogue.server import Server, to_sdk
from governance.catalogue.sinks import RestSink, open_sink
from governance.config import DEFAULT_NAME
from governance.findings import Finding, Severity, Stop
from governance.printable import one_line
from governance.report.model import Report
from governance.report.waivers import apply_waivers


class RecipeSettings(ConfigModel):
    """What the source and the transformer take. All else is in governance.yaml."""

    config_file: Path = Field(Path(DEFAULT_NAME), description="The config, from the working directory.")
    environment: str | None = Field(None, description="One of the config's environments. By default, GOVERNANCE_ENV.")
    live: bool = Field(False, description="Also read schemas and policy tags from BigQuery.")
    allow_mass_removal: bool = Field(False, description="Consent to removing much of the managed metadata at once.")

    def load(self) -> Job:
        return api.catalogue_job(
            api.read_project(self.config_file, self.environment),
            live=self.live,
            allow_mass_removal=self.allow_mass_removal,
        )


def propose(
    job: Job, ctx: PipelineContext, is_for_sink: IsHandedOver
) -> tuple[Iterable[Proposal], tuple[Finding, ...]]:
    """The proposals for the recipe's sink. The record, the definitions and all others have been stored by then.

    A sink may accept now and fail later, and it is never told of a write that the server's queue drops.
    """
    server = Server.connect(ctx.graph) if ctx.graph else None
    if server and not ctx.dry_run_mode:
        delivery = deliver(job, server, is_for_sink)
        proposals, findings = delivery.handed_over, delivery.findings
    else:
        plan = make_plan(job, server)
        proposals, findings = plan.proposals(), plan.findings
    report = Report("ingest", "", (*job.resolution.findings, *findings))
    return proposals, apply_waivers(report, job.config).findings


def in_words(finding: Finding) -> str:
    return one_line(" ".join(filter(None, (finding.at and f"{finding.at}:", finding.message, finding.remedy))))


def _writing(job: Job) -> Iterator[tuple[str, CapabilityReport]]:
    try:
        sink = open_sink(job.config)
        if not isinstance(sink, RestSink):
            return
        with sink.connect() as server:
            require_privileges(server, make_plan(job, server).samples())
        report = CapabilityReport(capable=True)
    except Stop as error:
        report = CapabilityReport(capable=False, failure_reason=str(error), mitigation_message=error.findings[0].remedy)
    yield "Write to DataHub", report


@platform_name("pipeline-governance")
@config_class(RecipeSettings)
@capability(SourceCapability.CONTAINERS, "A table's dataset, where no other source has made it")
@capability(SourceCapability.DESCRIPTIONS, "Of tables and columns")
@capability(SourceCapability.DOMAINS, "Through meta mapping")
@capability(SourceCapability.LINEAGE_COARSE, "From the pipeline's references")
@capability(SourceCapability.LINEAGE_FINE, "From its compiled SQL")
@capability(SourceCapability.OWNERSHIP, "Business and technical owners")
@capability(SourceCapability.PLATFORM_INSTANCE, "With datahub.platform_instance")
@capability(SourceCapability.TAGS, "The opt-in, policy tags and the pipeline's own")
@capability(SourceCapability.TEST_CONNECTION, "Reads the config, and tries its datahub-rest sink if it has one")
@capability(SourceCapability.DELETION_DETECTION, "It removes its own metadata, and never a table", supported=False)
class GovernanceSource(TestableSource):
    """Owners, tags, properties and lineage from a pipeline's config, on the warehouse's own entities."""

    def __init__(self, settings: RecipeSettings, ctx: PipelineContext) -> None:
        super().__init__(ctx)
        self.report = SourceReport()
        self._job = settings.load()

    @classmethod
    def create(cls, config_dict: dict[str, Any], ctx: PipelineContext) -> Self:
        return cls(RecipeSettings.model_validate(config_dict), ctx)

    @staticmethod
    def test_connection(config_dict: dict[str, Any]) -> TestConnectionReport:
        """It is given only the source's own settings, so the server that it tries is that of the config's sink."""
        try:
            job = RecipeSettings.model_validate(config_dict).load()
        except (Stop, ValueError) as error:
            return TestConnectionReport(basic_connectivity=CapabilityReport(capable=False, failure_reason=str(error)))
        loaded = CapabilityReport(capable=True)
        return TestConnectionReport(basic_connectivity=loaded, capability_report=dict(_writing(job)))

    def get_workunit_processors(self) -> list[MetadataWorkUnitProcessor | None]:
        # The stock ones would revive or soft-delete entities that are the warehouse source's, and rewrite their paths.
        return []

    def get_workunits_internal(self) -> Iterable[MetadataWorkUnit]:
        proposals, findings = propose(self._job, self.ctx, lambda _: True)
        log = {Severity.ERROR: self.report.failure, Severity.WARNING: self.report.warning}
        for finding in findings:
            log.get(finding.severity, self.report.info)(
                message=finding.code.summary, title=finding.code.name, context=in_words(finding)
            )
        for proposal in proposals:
            name = f"{proposal.urn}-{proposal.aspect}-{proposal.change}"
            unit = MetadataWorkUnit(name, mcp_raw=to_sdk(proposal), is_primary_source=False)
            self.report.report_workunit(unit)
            yield unit

    def get_report(self) -> SourceReport:
        return self.report
