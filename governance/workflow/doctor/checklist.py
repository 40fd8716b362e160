"""Gathers the checks, so that each cause is one finding, and a fault that hides others leaves those unchecked."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple, TypeVar

from governance.codes import bigquery as codes
from governance.codes.doctor import OPTIONAL_ACCESS_MISSING
from governance.codes.scan import TAG_UNVERIFIED
from governance.config import Config
from governance.findings import Finding, InputError, Severity, Stop
from governance.report.checklist import Check
from governance.workflow.doctor.google import Api, GoogleRemedies, Role
from governance.workflow.doctor.sources import for_input

T = TypeVar("T")

_REFUSALS = (codes.PERMISSION_DENIED, codes.SERVICE_DISABLED)
_OF_A_WHOLE_API = (codes.SERVICE_DISABLED, codes.SERVICE_UNREACHABLE, TAG_UNVERIFIED)


class Section(StrEnum):
    ACCOUNT = "Google account"
    APIS = "Google APIs"
    PIPELINE = "Pipeline"
    TABLES = "Tables"
    TAGS = "Policy tags"
    COPIES = "Copies"
    DATAHUB = "DataHub"
    FILES = "This machine"


class Subject(NamedTuple):
    section: Section
    title: str
    if_missing: str | None = None
    """What a sync does without it. None if a sync would fail."""

    @property
    def key(self) -> tuple[Section, str]:
        return self.section, self.title


CREDENTIALS = Subject(Section.ACCOUNT, "Credentials")
QUOTA_PROJECT = Subject(Section.ACCOUNT, "Quota project")


class Checklist:
    def __init__(self, config: Config) -> None:
        self.google = GoogleRemedies(config)
        self.has_bad_input = False
        self.answered: set[Api] = set()
        self._asked: set[Api] = set()
        self._checks: dict[tuple[str, str], Check] = {}
        self._findings: dict[object, Finding] = {}
        self._outages: dict[Api, Finding] = {}

    @property
    def checks(self) -> list[Check]:
        ordered = sorted(self._checks.values(), key=lambda check: list(Section).index(Section(check.section)))
        return [replace(check, findings=self._by_cause(check.findings)) for check in ordered]

    def add(
        self, subject: Subject, *findings: Finding, unchecked: str | None = None, detail: str | None = None
    ) -> None:
        """A subject may be added in several steps. It passes only if they all do."""
        findings = tuple(_as_note(self._with_command(finding), subject) for finding in findings)
        for finding in findings:
            first = self._findings.setdefault(_cause(finding), finding)
            if finding.severity is Severity.ERROR and first.severity is not Severity.ERROR:
                self._findings[_cause(finding)] = finding
        old = self._checks.get(subject.key) or Check(*subject.key)
        self._checks[subject.key] = Check(
            *subject.key, old.findings + findings, old.unchecked or unchecked, detail or old.detail
        )

    def attempt(
        self, subject: Subject, work: Callable[[], T], api: Api | None = None, role: Role | None = None
    ) -> T | None:
        """The work's result, or None if it failed. `role` is the one that mends a denial."""
        if api in self._outages:
            self._add_outage(subject, api, self._outages[api])
            return None
        if api:
            self._asked.add(api)
        try:
            result = work()
        except Stop as stop:
            self.has_bad_input |= isinstance(stop, InputError)
            for finding in stop.findings:
                self.add_fault(subject, finding, api, role)
            return None
        self.add(subject)
        if api:
            self.answered.add(api)
        return result

    def require(
        self, subject: Subject, api: Api, ask: Callable[[Sequence[str]], set[str]], needed: Sequence[str], role: Role
    ) -> None:
        """`ask` gives those of the permissions that the account has."""
        held = self.attempt(subject, lambda: ask(needed), api, role)
        lacking = [] if held is None else [permission for permission in needed if permission not in held]
        if lacking:
            finding = codes.PERMISSION_DENIED(f"The account lacks {', '.join(lacking)} in {role.project}.")
            self.add(subject, self.google.with_grant(finding, role))

    def add_fault(self, subject: Subject, finding: Finding, api: Api | None = None, role: Role | None = None) -> None:
        if finding.code is codes.CREDENTIALS_MISSING or subject == CREDENTIALS:
            self._outages |= dict.fromkeys(Api, finding)
            self._add_outage(subject, api, finding)
        elif api and _is_outage(finding):
            self._outages[api] = finding
            self._add_outage(subject, api, finding)
        else:
            self.add(subject, self.google.add_to(finding, api, role))

    def close_apis(self) -> None:
        """An API passes once it has answered a call."""
        for api in (each for each in Api if each in self._asked and each not in self._outages):
            unchecked = None if api in self.answered else "no call to it succeeded"
            self.add(Subject(Section.APIS, api.value), unchecked=unchecked, detail="enabled")

    def _add_outage(self, subject: Subject, api: Api | None, finding: Finding) -> None:
        """The fault goes under its cause, and not under the check that met it."""
        if finding.code is codes.CREDENTIALS_MISSING or subject == CREDENTIALS or self._has_failed(CREDENTIALS):
            cause, why = CREDENTIALS, "needs credentials"
        elif "quota_project" in finding.details:
            cause, why = QUOTA_PROJECT, "needs a quota project"
        else:
            assert api
            cause, why = Subject(Section.APIS, api.value), f"needs {api.value}"
        # A failure to sign in is put down to every API, and is not theirs.
        called = None if cause == CREDENTIALS else api
        self.add(cause._replace(if_missing=subject.if_missing), self.google.add_to(finding, called, None))
        if api and cause.section is Section.ACCOUNT:
            self.add(Subject(Section.APIS, api.value), unchecked=why)
        self.add(subject, unchecked=why)

    def _has_failed(self, subject: Subject) -> bool:
        return subject.key in self._checks and bool(self._checks[subject.key].findings)

    def _with_command(self, finding: Finding) -> Finding:
        return finding if "command" in finding.details else for_input(finding, self.google)

    def _by_cause(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        return tuple(self._findings[cause] for cause in dict.fromkeys(map(_cause, findings)))


def _is_outage(finding: Finding) -> bool:
    """Whether every call to its API would fail alike."""
    return finding.code in (*_OF_A_WHOLE_API, codes.CREDENTIALS_MISSING) or "quota_project" in finding.details


def _cause(finding: Finding) -> object:
    """A service's faults are one if they have one remedy. Each fault in a file needs an edit of its own."""
    is_of_service = finding.code.incomplete or finding.code in (OPTIONAL_ACCESS_MISSING, codes.TAG_UNENFORCED)
    return finding.remedy if is_of_service else finding


def _as_note(finding: Finding, subject: Subject) -> Finding:
    if not (subject.if_missing and finding.code in _REFUSALS):
        return finding
    message = f"{finding.message} Optional: without it, {subject.if_missing}."
    return replace(finding, code=OPTIONAL_ACCESS_MISSING, severity=Severity.INFO, message=message)
