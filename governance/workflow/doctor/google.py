"""Google's APIs and roles, and the command for each way in which a call to them fails."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple
from urllib.parse import urlencode

from governance.bigquery import emulators
from governance.bigquery.account import Account
from governance.bigquery.failures import Barrier
from governance.codes import bigquery as codes
from governance.codes.scan import TAG_UNVERIFIED
from governance.config import Config
from governance.findings import Finding
from governance.report.checklist import then_run, with_command
from governance.resolve.remedies import block
from governance.workflow.doctor import commands

TABLE_VIEWER = "roles/bigquery.metadataViewer"
POLICY_ADMIN = "roles/bigquerydatapolicy.admin"

_SIGN_IN = "https://oauth2.googleapis.com"
_WHO = "For MEMBER, put user:EMAIL or serviceAccount:EMAIL."
_LOG_IN = "In a job, set GOOGLE_APPLICATION_CREDENTIALS or attach a service account. As a person, log in."
_READS_ROWS = "This role can also read rows. The permissions page of the docs has a custom role that cannot."
_CAUTIONS = {
    "roles/bigquery.dataOwner": _READS_ROWS,
    "roles/bigquery.dataEditor": _READS_ROWS,
    "roles/bigquery.resourceViewer": "This role shows everyone's SQL.",
    "roles/datacatalog.categoryAdmin": "With this role, the account can grant itself any tag.",
}


class Api(Enum):
    BIGQUERY = "bigquery.googleapis.com"
    DATA_CATALOG = "datacatalog.googleapis.com"
    DATA_POLICIES = "bigquerydatapolicy.googleapis.com"
    RESOURCE_MANAGER = "cloudresourcemanager.googleapis.com"
    DATAFORM = "dataform.googleapis.com"

    @property
    def address(self) -> str:
        return self._emulator() or f"https://{self.value}"

    def _emulator(self) -> str | None:
        if self is Api.BIGQUERY:
            return emulators.bigquery_emulator()
        if self is Api.DATAFORM:
            return emulators.dataform_emulator()
        host = emulators.grpc_emulator()
        return host and f"http://{host}"


class Role(NamedTuple):
    name: str
    project: str


@dataclass
class GoogleRemedies:
    config: Config
    account: Account = field(default_factory=Account)
    home_project: str = "PROJECT"
    """The one to suggest as a quota project."""

    @property
    def member(self) -> str:
        return self.account.member or "MEMBER"

    def add_to(self, finding: Finding, api: Api | None, role: Role | None) -> Finding:
        """With no API, the call was to sign in. A finding that is not about a call comes back as it is."""
        project = role.project if role else self.home_project
        if finding.code is codes.CREDENTIALS_MISSING:
            return with_command(finding, _LOG_IN, commands.log_in())
        if "quota_project" in finding.details:
            return self._for_quota_project(finding)
        if "barrier" in finding.details:
            return _for_barrier(finding, project)
        if role and finding.code is codes.PERMISSION_DENIED:
            return self.with_grant(finding, role)
        if api and finding.code is codes.SERVICE_DISABLED:
            return with_command(finding, "", commands.enable(api.value, finding.details["project"]))
        if api and finding.code is codes.QUOTA_EXHAUSTED:
            return self._for_quota(finding, api)
        if finding.code in (codes.SERVICE_UNREACHABLE, codes.SERVICE_FAILED):
            return _for_failure(finding, api.address if api else _SIGN_IN, project)
        if finding.code is TAG_UNVERIFIED:
            advice = "For HOST:PORT, put the address that `governance sandbox` printed."
            return with_command(finding, advice, commands.export("DATACATALOG_EMULATOR_HOST", "HOST:PORT"))
        return finding

    def with_grant(self, finding: Finding, role: Role) -> Finding:
        command = commands.grant_on_project(role.name, self.member, role.project)
        return with_command(finding, self.grant_advice(role.name), command)

    def grant_advice(self, role: str) -> str:
        advice = [_CAUTIONS.get(role), None if self.account.member else _WHO]
        return " ".join(filter(None, advice))

    def _for_quota_project(self, finding: Finding) -> Finding:
        refused = finding.details["quota_project"]
        if refused:
            return self.with_grant(finding, Role("roles/serviceusage.serviceUsageConsumer", refused))
        return with_command(finding, "", commands.set_quota_project(self.home_project))

    def _for_quota(self, finding: Finding, api: Api) -> Finding:
        query = urlencode({"project": self.account.quota_project or self.home_project})
        page = f"https://console.cloud.google.com/apis/api/{api.value}/quotas?{query}"
        advice = f"At {page} you can see which quota is used up, and ask for more. If it is a rate, call more slowly."
        slower = block("bigquery:", f"  requests_per_second: {self.config.bigquery.requests_per_second / 2:g}")
        return then_run(finding, advice + slower, commands.governance("doctor", self.config))


def _for_barrier(finding: Finding, project: str) -> Finding:
    advice = finding.remedy or ""
    barrier = finding.details["barrier"]
    if barrier == Barrier.SCOPE:
        return with_command(finding, advice, commands.log_in())
    if barrier == Barrier.BILLING:
        advice += " For ACCOUNT_ID, put one that `gcloud billing accounts list` shows."
        return with_command(finding, advice, commands.link_billing(finding.details.get("project") or project))
    advice += " The command shows which perimeter refused the call, and why."
    return with_command(finding, advice, commands.perimeter_refusals(project))


def _for_failure(finding: Finding, address: str, project: str) -> Finding:
    if finding.code is codes.SERVICE_FAILED and not finding.details.get("transient"):
        advice = "A name in the config may be wrong. The command shows whether the project exists, and is active."
        return with_command(finding, advice, commands.describe_project(project))
    advice = f"{commands.PROBE_ADVICE} If Google answers, https://status.cloud.google.com/ lists its incidents."
    return with_command(finding, advice, commands.probe(commands.Word.of(address)))
