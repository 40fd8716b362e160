"""Processes that trace on every core.

Each is a new interpreter. `multiprocessing` would fork a caller that has threads, or run the caller's main module
again, and it refuses to start from a daemonic process.
"""

import logging
import os
import pickle
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from threading import Lock, get_ident

from governance.sql.recordings import Recording, code_version
from governance.sql.worker import Job

MAX_WORKERS = 8
"""One process cannot keep more of them busy."""
WORTH_STARTING = 600_000
"""Characters of SQL. Fewer are traced in about the time that the workers take to start."""

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from governance.sql.worker import main; main()"

_log = logging.getLogger(__name__)


class Workers:
    """They start when there is enough work, and stop when the last `with` block on them ends, in any thread."""

    def __init__(self, count: int | None = None, worth_starting: int = WORTH_STARTING) -> None:
        self.count = count or min(_usable_cores(), MAX_WORKERS)
        self._worth_starting = worth_starting
        self._lock = Lock()
        self._users = 0
        self._characters = 0
        self._expected = 0
        self._threads = ThreadPoolExecutor(self.count)
        self._processes: dict[int, Popen[bytes]] = {}
        self._has_failed = False

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._stop()

    def expect(self, characters: int) -> None:
        """This much more SQL is on its way. Once that adds up, they start, and are ready by the time it comes."""
        with self._lock:
            if self.count == 1 or self._users == 0 or self._expected >= self._worth_starting:
                return
            self._expected += characters
            if self._expected >= self._worth_starting:
                for _ in range(self.count):
                    self._queue([])

    def are_worth_using(self, characters: int) -> bool:
        """For this much SQL. Within one `with` block, small amounts add up."""
        self._characters += characters
        return self.count > 1 and not self._has_failed and characters > 0 and self._characters >= self._worth_starting

    def submit(self, jobs: list[Job]) -> Future[list[Recording]]:
        """Gives no recordings if a worker fails, and the caller then traces for itself."""
        return self._queue(jobs) if jobs else _no_recordings()

    def _queue(self, jobs: list[Job]) -> Future[list[Recording]]:
        try:
            return self._threads.submit(self._run, jobs)
        except RuntimeError:  # No thread can start, as when the caller is exiting.
            return _no_recordings()

    def _run(self, jobs: list[Job]) -> list[Recording]:
        if self._has_failed:
            return []
        try:
            process = self._processes.get(get_ident()) or self._start()
            assert process.stdin and process.stdout
            pickle.dump(jobs, process.stdin)
            process.stdin.flush()
            recordings: list[Recording] = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            _log.debug("A tracing worker has stopped: %s", type(error).__name__)
            self._has_failed = True
            return []
        return recordings

    def _start(self) -> Popen[bytes]:
        command = [sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path)]
        # A traceback could quote SQL.
        process = self._processes[get_ident()] = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        assert process.stdout
        if process.stdout.readline().strip() != code_version().encode():
            raise ChildProcessError("It runs other code than this process.")
        _log.debug("Started a tracing worker, process %d.", process.pid)
        return process

    def _stop(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in list(self._processes.values()):
            process.kill()
        self._threads.shutdown()
        for process in self._processes.values():  # With any that was only just starting.
            with suppress(OSError), process:
                process.kill()
        self._threads = ThreadPoolExecutor(self.count)
        self._processes = {}
        self._characters = 0
        self._expected = 0
        self._has_failed = False


def _no_recordings() -> Future[list[Recording]]:
    nothing = Future[list[Recording]]()
    nothing.set_result([])
    return nothing


def _usable_cores() -> int:
    # In a frozen application or under uWSGI, the executable is the caller's own program.
    if getattr(sys, "frozen", False) or not Path(sys.executable or "").name.lower().startswith("python"):
        return 1
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
