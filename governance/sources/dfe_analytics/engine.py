"""Run a repository's scripts in an embedded engine, and record their calls of the package.

The engine has no file or network access. It cannot call back into Python under a time limit, so it is handed the
files beforehand; when a script requires one from a folder that it was not given, the run starts again with it.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import quickjs

from governance.codes import config as config_codes
from governance.deadline import within
from governance.files import MEGABYTE, locate
from governance.findings import InputError
from governance.model import Location
from governance.sources.dfe_analytics.scripts import Scripts
from governance.sources.dfe_analytics.syntax import mentions_hiding, sqlx_script

SECONDS_PER_SCRIPT = 3.0
SECONDS_IN_ALL = 15.0
SECONDS_BY_THE_CLOCK = 20.0
MEMORY_BYTES = 256 * MEGABYTE
STACK_BYTES = MEGABYTE // 2
PARAMETER_BYTES = 32 * MEGABYTE


@dataclass(frozen=True)
class RawCall:
    parameters: Any
    at: Location
    """In the file that Dataform runs, even if a wrapper elsewhere makes the call."""


@dataclass(frozen=True)
class RawAction:
    name: str
    files: tuple[str, ...]
    """Those that led to it. A graph puts it down to one of them."""
    hides: bool = False
    is_call: bool = False


class BuiltSql(NamedTuple):
    file: str
    action: str | None
    """None for a ${...} of a .sqlx file."""
    text: str


@dataclass(frozen=True)
class Outcome:
    actions: list[RawAction]
    calls: list[RawCall]
    required_at: list[Location]
    """Where the package was required."""
    exports: bool
    """It offers something to other files, so it may be a wrapper."""
    failure: tuple[str, Location] | None
    is_past_limit: bool
    is_inconclusive: bool
    """It defined nothing here, but may do so in a loop over dataform.actions."""
    sql: tuple[BuiltSql, ...] = ()


def run_in_time(
    scripts: Scripts, project_config: dict[str, Any], *, with_sql: bool
) -> tuple[dict[str, Outcome], dict[str, str]]:
    try:
        # The engine's own limit cannot interrupt one long call of a built-in function.
        return within(SECONDS_BY_THE_CLOCK, lambda: _run_all(scripts, project_config, with_sql=with_sql))
    except TimeoutError:
        raise _limit_error(scripts, f"take more than {SECONDS_BY_THE_CLOCK:g} s to run") from None


def _run_all(
    scripts: Scripts, project_config: dict[str, Any], *, with_sql: bool
) -> tuple[dict[str, Outcome], dict[str, str]]:
    """The outcome of each script, and the text of each file that ran."""
    deadline = time.process_time() + SECONDS_IN_ALL
    while True:
        engine = _Engine(scripts, project_config, deadline)
        run = engine.run_with_sql if with_sql else engine.run
        outcomes = {name: run(name) for name in scripts.entries}
        wanted, loaded = engine.state()
        if not scripts.add_folders(wanted):
            return outcomes, loaded


class _Engine:
    def __init__(self, scripts: Scripts, project_config: dict[str, Any], deadline: float) -> None:
        self._scripts, self._deadline = scripts, deadline
        self._context = quickjs.Context()
        self._context.set_memory_limit(MEMORY_BYTES)
        self._context.set_max_stack_size(STACK_BYTES)
        self._context.set_time_limit(SECONDS_PER_SCRIPT)
        runnable = {*scripts.callers, *scripts.entries}
        setup = {
            "files": {
                name: sqlx_script(text) if name.endswith(".sqlx") else text
                for name, text in scripts.texts.items()
                if name in runnable or not name.endswith(".sqlx")
            },
            "unreadable": {name: finding.message for name, finding in scripts.unreadable.items()},
            "folders": sorted(scripts.folders),
            "packageNames": scripts.package.names,
            "isPackage": scripts.package.is_this_repository,
            "projectConfig": project_config,
        }
        try:
            runtime = self._context.eval(Path(__file__).with_name("runtime.js").read_text("utf-8"))
            self._command = runtime(json.dumps(setup))
        except quickjs.JSException as error:
            raise _limit_error(scripts, f"do not fit in {MEMORY_BYTES // MEGABYTE} MB of memory") from error

    def run(self, name: str) -> Outcome:
        if time.process_time() > self._deadline:
            raise _limit_error(self._scripts, f"take more than {SECONDS_IN_ALL:g} s to run")
        stopped = ""
        try:
            if self._command("run", name) is None:
                stopped = "it threw something that cannot be shown"
        except quickjs.JSException as error:
            # No script can catch the time limit, so it arrives here.
            stopped = str(error) or "it threw"
        with self._answers():
            answer = self._command("outcome", stopped)
            if len(answer) > PARAMETER_BYTES:
                raise _limit_error(self._scripts, f"pass more than {PARAMETER_BYTES // MEGABYTE} MB of parameters")
            return self._outcome(name, json.loads(answer), stopped)

    def run_with_sql(self, name: str) -> Outcome:
        outcome = self.run(name)
        try:
            answer = self._command("sql", "")
        except quickjs.JSException:  # The time limit.
            answer = None
        if answer is None:
            return replace(outcome, is_past_limit=True)
        with self._answers():
            sql = tuple(BuiltSql(name, action, str(text)) for action, text in json.loads(answer))
        return replace(outcome, sql=sql)

    def state(self) -> tuple[list[str], dict[str, str]]:
        """The folders that scripts looked in without being given them, and the text of each file that ran."""
        with self._answers():
            state = json.loads(self._command("state", ""))
            texts = {name: self._scripts.texts[name] for name in state["loaded"]}
            return [str(name) for name in state["wanted"]], texts

    def _outcome(self, name: str, answer: Any, stopped: str) -> Outcome:
        def places(frames: Any) -> list[Location]:
            return [self._scripts.where(file, int(line)) for file, line in frames]

        def files(recorded: Any) -> tuple[str, ...]:
            return tuple(dict.fromkeys([name, *(str(file) for file, _ in recorded["frames"])]))

        start = [self._scripts.where(name)]
        thrown = answer["failure"]
        failure = None
        if stopped:
            late = stopped.startswith("interrupted")
            cause = f"it did not finish within {SECONDS_PER_SCRIPT:g} s" if late else stopped.partition("\n")[0]
            failure = (cause, (places(answer["stopped"]) or start)[0])
        elif thrown:
            failure = (str(thrown["message"]), (places(thrown["frames"]) or start)[0])
        calls = [
            RawCall(json.loads(call["parameters"]), (places(call["frames"]) or start)[-1]) for call in answer["calls"]
        ]
        actions = [RawAction(str(each["name"]), files(each), bool(each["hides"])) for each in answer["actions"]]
        for call, recorded in zip(calls, answer["calls"], strict=True):
            if isinstance(call.parameters, dict) and not call.parameters.get("disabled"):
                events = f"events_{call.parameters.get('eventSourceName')}"
                hides = mentions_hiding(recorded["parameters"])
                actions.append(RawAction(events, files(recorded), hides, is_call=True))
        is_past_limit = bool(stopped or (thrown and thrown.get("isLimit")))
        is_inconclusive = bool(answer["listsActions"]) and not actions and self._scripts.may_define_actions(name)
        required_at, exports = places(answer["required"]), bool(answer["exports"])
        return Outcome(actions, calls, required_at, exports, failure, is_past_limit, is_inconclusive)

    @contextmanager
    def _answers(self) -> Iterator[None]:
        """A script can use up the memory, or change the built-in objects that the recorder relies on."""
        try:
            yield
        except (quickjs.JSException, RecursionError, TypeError, ValueError, LookupError) as error:
            problem = "use up the engine's memory, nest too deeply, or change its built-in objects"
            raise _limit_error(self._scripts, problem) from error


def _limit_error(scripts: Scripts, problem: str) -> InputError:
    message = f"The repository's scripts {problem}."
    remedy = "Point the source's path at the one file that calls the package."
    return InputError(config_codes.LIMIT_EXCEEDED(message, remedy, at=locate(scripts.root)))
