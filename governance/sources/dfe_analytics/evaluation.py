"""What a run of a repository's scripts shows: its calls of the package, its actions and its faults."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from governance.codes import dfe_analytics as codes
from governance.findings import Finding, InputError
from governance.model import Location
from governance.sources.dfe_analytics.engine import BuiltSql, Outcome, RawAction, RawCall, run_in_time
from governance.sources.dfe_analytics.repository import PACKAGE, Installed, files_under, installed_package
from governance.sources.dfe_analytics.scripts import Scripts
from governance.sources.dfe_analytics.syntax import has_word, mentions_hiding

_MESSAGE_LENGTH = 300


@dataclass(frozen=True)
class RepositoryRun:
    """What a run of all a repository's scripts shows."""

    actions: dict[str, list[RawAction]] = field(default_factory=dict)
    """Of each script that can be run. A call of the package is one action, named as its events table."""
    sql: tuple[BuiltSql, ...] = ()
    """What the scripts build, less what only Dataform or a package can give."""
    past_limits: tuple[str, ...] = ()
    """The scripts that ran out of time, memory or stack."""
    failure: Finding | None = None
    """Why it shows nothing at all."""


@dataclass
class Evaluation:
    calls: list[RawCall] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    """The files that ran, by their name in a Location."""
    inactive: list[Finding] = field(default_factory=list)
    """For each file that loads the package and makes no call."""
    inactive_hides: bool = False
    run: RepositoryRun | None = None
    """Without its SQL. None unless the whole repository was run."""


def evaluate(root: Path, path: Path, project_config: dict[str, Any], package: Installed) -> Evaluation:
    """Run one file, or every script in a folder, as Dataform would."""
    scripts = Scripts(root, path, package)
    outcomes, loaded = run_in_time(scripts, project_config, with_sql=False)
    calls = [call for outcome in outcomes.values() for call in outcome.calls]
    texts = {scripts.where(name).file: text for name, text in loaded.items()} if calls else {}
    inactive = _inactive(scripts, outcomes)
    hides = any(mentions_hiding(scripts.texts[name]) for name in inactive)
    run = _as_run(outcomes) if path == root else None
    return Evaluation(calls, _failures(scripts, outcomes), texts, list(inactive.values()), hides, run)


def run_repository(root: Path, project_config: dict[str, Any], *, with_sql: bool) -> RepositoryRun:
    try:
        if not with_sql and not any(files_under(root / "definitions", (".js",))):
            return RepositoryRun()
        scripts = Scripts(root, root, installed_package(root))
        if with_sql:
            scripts.add_sql_builders()
        outcomes, _ = run_in_time(scripts, project_config, with_sql=with_sql)
    except InputError as error:
        return RepositoryRun(failure=error.findings[0])
    return _as_run(outcomes)


def _as_run(outcomes: dict[str, Outcome]) -> RepositoryRun:
    known = {name: outcome for name, outcome in outcomes.items() if not (outcome.failure or outcome.is_inconclusive)}
    return RepositoryRun(
        actions={name: outcome.actions for name, outcome in known.items()},
        sql=tuple(built for outcome in outcomes.values() for built in outcome.sql),
        past_limits=tuple(name for name, outcome in outcomes.items() if outcome.is_past_limit),
    )


def _failures(scripts: Scripts, outcomes: dict[str, Outcome]) -> list[Finding]:
    findings = []
    # A broken include fails every file that uses it. It is reported once, at the highest severity among them.
    failures: dict[tuple[str, Location], Finding] = {}
    for name, outcome in outcomes.items():
        if name in scripts.unreadable and name in scripts.callers:
            findings.append(scripts.unreadable[name])
        elif outcome.failure:
            message, at = outcome.failure
            cause = " ".join(message[:_MESSAGE_LENGTH].encode(errors="replace").decode().split()).rstrip(".")
            if name in scripts.callers or outcome.calls or outcome.required_at:
                remedy = "Fix the script. If it needs a compilation variable, set that under the source's `vars`."
                failures[outcome.failure] = codes.SCRIPT_FAILED(f"{name} cannot be run: {cause}.", remedy, at=at)
            else:
                message = f"{name} shows no sign of calling {PACKAGE}, and was passed over: {cause}."
                failures.setdefault(outcome.failure, codes.SCRIPT_SKIPPED(message, at=at))
    return [*findings, *failures.values()]


def _inactive(scripts: Scripts, outcomes: dict[str, Outcome]) -> dict[str, Finding]:
    """A script that defines actions of its own may load the package only for its functions."""
    findings = {}
    for name, outcome in outcomes.items():
        own_file = scripts.where(name).file
        at = next((each for each in outcome.required_at if each.file == own_file), None)
        if not (at and name.startswith("definitions/")) or outcome.failure or outcome.calls or outcome.exports:
            continue
        has_own_use = outcome.actions or name.endswith(".sqlx")
        if has_own_use and not has_word(scripts.texts[name], "eventSourceName"):
            continue
        findings[name] = codes.CALL_INACTIVE(
            f"{name} loads {PACKAGE} but made no call of it, so the tables of any call there get no tags.",
            "If the call depends on a compilation variable, set that under the source's `vars`. If it is off on "
            "purpose, call it with `disabled: true`, and any tables that it has left are protected.",
            at=at,
        )
    return findings
