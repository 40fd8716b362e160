"""The command for each of DataHub's faults. Like the findings, none shows the value of a variable."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from governance.codes import catalogue as codes
from governance.codes.config import BAD_USAGE, CONFIG_INVALID
from governance.config import Config
from governance.findings import Cause, Finding
from governance.report.checklist import then_run, with_command
from governance.workflow.doctor import commands, edits
from governance.workflow.doctor.commands import Word

_USUAL_VARIABLE = "DATAHUB_GMS_TOKEN"
_USUAL_TOKEN = "${DATAHUB_GMS_TOKEN}"
_UPGRADE = (
    "Upgrade the server, as https://docs.datahub.com/docs/how/updating-datahub describes. "
    "For a quickstart, `datahub docker quickstart` does that."
)


@dataclass(frozen=True)
class DataHubRemedies:
    config: Config

    def add_to(self, finding: Finding) -> Finding:
        """One that needs nothing of DataHub's, such as an unset variable, comes back as it is."""
        if finding.cause is Cause.UNSET_VARIABLE:
            return self._for_token(finding) if finding.about == self._token_variable else finding
        if finding.cause is Cause.UNSENDABLE_HEADER or finding.details.get("http_status") == 401:
            return self._for_token(finding)
        advice = self._advice_before_trying_again(finding)
        if advice:
            return then_run(finding, advice, commands.governance("doctor", self.config))
        if finding.code is codes.FAILED:
            return self._for_outage(finding)
        if finding.code is codes.LIMITED:
            advice = f"{finding.remedy} The command shows what answers there. DataHub itself would ask for a token."
            return with_command(finding, advice, commands.probe(self._address("/openapi/v3/entity/dataset")))
        return finding

    def for_record(self, finding: Finding, pages: Sequence[str]) -> Finding:
        if finding.cause is Cause.OTHER_RECORD_FORMAT:
            advice = "A later release wrote it. For CLONE, put the folder that you installed this tool from."
            return with_command(finding, advice, commands.upgrade_from_clone())
        advice = (
            f"Delete the record, for which `datahub` needs a token in {_USUAL_VARIABLE}. All pipelines share it, "
            "so give each this setting for its next sync."
        )
        command = commands.delete_from_datahub(self._address(""), pages)
        return with_command(finding, advice + edits.in_datahub("adopt_existing", True), command)

    def _for_token(self, finding: Finding) -> Finding:
        advice = f"Generate a new token {self._at_page('/settings/tokens')}. The command waits for you to paste it."
        if not self._token_variable:
            advice += " Have the sink read it." + edits.in_sink("datahub-rest", token=_USUAL_TOKEN)
        return with_command(finding, advice, commands.set_secret(self._token_variable or _USUAL_VARIABLE))

    def _for_outage(self, finding: Finding) -> Finding:
        advice = commands.PROBE_ADVICE
        if finding.cause is Cause.UNTRUSTED_CERTIFICATE:
            advice += " If a private authority signed the certificate, put the path of its CA bundle for FILE."
            advice += edits.in_sink("datahub-rest", ca_certificate_path="FILE")
        return with_command(finding, advice, commands.probe(self._address("/config")))

    def _advice_before_trying_again(self, finding: Finding) -> str | None:
        """For a fault that an edit or a web page mends."""
        is_listing_refused = finding.cause is Cause.LISTING_REFUSED
        if finding.code is codes.DENIED or finding.details.get("http_status") == 403 or is_listing_refused:
            return (
                f"As an admin, {self._at_page('/settings/permissions/policies')}, click Create new policy. "
                "Give it the type Metadata, no resource type, the privileges Edit Entity and View Entity Page, "
                "and the token's user. The Editor role is not enough, as it does not cover platformResource."
            )
        if finding.cause is Cause.TOO_OLD_TO_PATCH:
            return "Let the server's version decide." + edits.in_datahub("write_mode", "auto")
        if finding.code is codes.TOO_OLD:
            return _UPGRADE
        if finding.code is codes.OTHER_DEPLOYMENT:
            return f"{finding.remedy}{edits.in_datahub('pipeline_name', 'NAME')}"
        if finding.code is BAD_USAGE:
            return f"{finding.remedy}{edits.in_sink('file', filename='datahub.json')}"
        if finding.code is CONFIG_INVALID:
            return f"{finding.remedy or ''} A sink of this form works.{self._example_sink()}".lstrip()
        if finding.cause is Cause.NOT_METADATA_SERVICE:
            return f"{finding.remedy}{edits.in_sink('datahub-rest', server=f'{self._server}/api/gms')}"
        return None

    def _example_sink(self) -> str:
        sink = self.config.datahub.sink
        if sink and sink.type.lower() == "file":
            return edits.in_sink("file", filename="datahub.json")
        return edits.in_sink("datahub-rest", server="${DATAHUB_GMS_URL}", token=_USUAL_TOKEN)

    def _written(self, key: str) -> str:
        sink = self.config.datahub.sink
        return str(sink.config.get(key) or "") if sink else ""

    @property
    def _token_variable(self) -> str | None:
        """Only in braces: a token that merely starts with a dollar sign must not be shown."""
        found = re.fullmatch(r"\$\{(\w+)\}", self._written("token"))
        return found[1] if found else None

    @property
    def _server(self) -> str:
        """As the config has it, less any password."""
        return re.sub(r"//[^/]*@", "//", self._written("server")).rstrip("/")

    def _address(self, path: str) -> Word:
        server = re.sub(r"^\$(\w+)$", r"${\1}", self._server)
        return Word.with_variables(server + path)

    def _at_page(self, path: str) -> str:
        """The web interface is before /api/gms, or else by default on port 9002 beside the service's 8080."""
        site, changes = re.subn(r"(/api)?/gms$", "", self._server)
        if not changes:
            site, changes = re.subn(r":8080$", ":9002", self._server)
        if changes and "$" not in site:
            return f"at {site}{path} in a browser"
        return f"at {path} in DataHub's web interface"
