"""What a run that only reads has found about protection, and which of those findings are blind spots."""

from collections.abc import Iterator, Sequence

from governance.bigquery.warehouse import Warehouse
from governance.codes import access, bigquery, config, copies, dataform, dfe_analytics, lineage, sources
from governance.findings import Finding, Severity
from governance.plan.planning import make_plan
from governance.report.inventory import BlindSpot
from governance.report.waivers import Waivers
from governance.resolve.project import Project
from governance.resolve.resolution import Resolution
from governance.resolve.run import missing_tables, unbuilt_datasets
from governance.resolve.views import tables_to_judge
from governance.workflow.coverage import not_covered
from governance.workflow.deploy import DeployOptions
from governance.workflow.outcome import check_protection, other_platforms

_SOMETHING_UNSEEN = frozenset(
    {
        lineage.LINEAGE_UNKNOWN,
        lineage.LINEAGE_UNSEEN,
        lineage.LINEAGE_EXPORT,
        lineage.INPUTS_EXPOSED,
        lineage.ORIGIN_SHARED,
        config.RULE_MISSES_COPY,
        config.UNDECLARED_EXPOSED,
        copies.COPY_EXPORTED,
        access.READERS_UNCHECKED,
        lineage.MIRROR_UNMATCHED,
        lineage.SHARDS_MISSING,
        bigquery.HIDDEN_COLUMN_MISSING,
        bigquery.GOVERNANCE_TAG_UNVERIFIED,
        bigquery.HIDDEN_IN_BUCKET,
        bigquery.DATASET_EMPTY,
        bigquery.OTHER_PLATFORM,
        dataform.SOURCE_UNCOVERED,
        dfe_analytics.CALL_INACTIVE,
        dfe_analytics.SCRIPT_SKIPPED,
        sources.HIDDEN_WITHOUT_TABLE,
    }
)


def protection_findings(project: Project, resolution: Resolution, warehouse: Warehouse) -> list[Finding]:
    """Those that `plan` would have if it could change nothing, before waivers."""
    exposed = check_protection(tables_to_judge(resolution), warehouse)
    plan = make_plan(resolution, DeployOptions().for_diff(project.config))
    wrong_tags = [finding for finding in plan.findings if finding.code is bigquery.UNTAG_REFUSED]
    missing = list(missing_tables(resolution, unbuilt_datasets(project, resolution, warehouse)))
    failures = resolution.relevant(warehouse.failures)
    found = (*project.findings, *resolution.findings, *missing, *exposed, *wrong_tags, *failures)
    return list(dict.fromkeys([*found, *other_platforms(resolution)]))


def blind_spots(project: Project, resolution: Resolution, findings: Sequence[Finding]) -> Iterator[BlindSpot]:
    """A lower severity gives no reason, so only a waiver settles one."""
    waivers = Waivers(project.config)
    for finding in findings:
        is_unread_copy = finding.code is copies.COPY_EXPOSED and finding.table not in resolution.live
        if finding.code in _SOMETHING_UNSEEN or is_unread_copy or finding.code.incomplete:
            waiver = waivers.reason(finding)
            yield BlindSpot(finding.message, finding, waiver, finding.severity is Severity.ERROR and not waiver)
    yield from (BlindSpot(f"Not covered: {phrase}.") for phrase in not_covered(project, resolution))
