"""The `pipeline-governance` source, for DataHub's own `datahub ingest`."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any, Self

from datahub.configuration.common import ConfigModel
from datahub.ingestion.api.common import PipelineContext
from datahub.ingestion.api.source import MetadataWorkUnitProcessor, Source, SourceReport
from datahub.ingestion.api.workunit import MetadataWorkUnit
from pydantic import Field

from governance import api
from governance.catalogue.job import Job
from governance.catalogue.planner import make_plan
from governance.catalogue.proposals import Proposal
from governance.catalogue.server import Server, to_sdk
from governance.findings import Finding, Severity
from governance.printable import one_line
from governance.report.model import Report
from governance.report.waivers import apply_waivers


class RecipeSettings(ConfigModel):
    """What the source and the transformer take. All else is in governance.yaml."""

    config_file: Path = Field(Path("governance.yaml"), description="The config, from the working directory.")
    environment: str | None = Field(None, description="One of the config's environments. By default, GOVERNANCE_ENV.")
    live: bool = Field(False, description="Also read schemas and policy tags from BigQuery.")
    allow_mass_removal: bool = Field(False, description="Consent to removing much of the managed metadata at once.")

    def load(self) -> Job:
        return api.catalogue_job(
            api.read_project(self.config_file, self.environment),
            live=self.live,
            allow_mass_removal=self.allow_mass_removal,
        )


def propose(job: Job, ctx: PipelineContext) -> tuple[Iterable[Proposal], tuple[Finding, ...]]:
    """The recipe's sink may accept now and fail later, so a claim is let go only when a later run sees it gone."""
    plan = make_plan(job, Server.connect(ctx.graph) if ctx.graph else None)
    proposals = chain(plan.intent() if ctx.graph else (), plan.proposals())
    report = Report("ingest", "", (*job.resolution.findings, *plan.findings))
    return proposals, apply_waivers(report, job.config).findings


def in_words(finding: Finding) -> str:
    return one_line(" ".join(filter(None, (finding.at and f"{finding.at}:", finding.message, finding.remedy))))


class GovernanceSource(Source):
    """Owners, tags, properties and lineage from a pipeline's config, on the warehouse's own entities."""

    def __init__(self, settings: RecipeSettings, ctx: PipelineContext) -> None:
        super().__init__(ctx)
        self.report = SourceReport()
        self._job = settings.load()

    @classmethod
    def create(cls, config_dict: dict[str, Any], ctx: PipelineContext) -> Self:
        return cls(RecipeSettings.model_validate(config_dict), ctx)

    def get_workunit_processors(self) -> list[MetadataWorkUnitProcessor | None]:
        # The stock ones would revive or soft-delete entities that are the warehouse source's, and rewrite their paths.
        return []

    def get_workunits_internal(self) -> Iterable[MetadataWorkUnit]:
        proposals, findings = propose(self._job, self.ctx)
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
