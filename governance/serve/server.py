"""Listening, reloading and shutting down."""

import json
import logging
import os
import signal
import socket
import time
from collections.abc import Callable
from pathlib import Path
from threading import Event, Thread, Timer
from types import FrameType

import uvicorn

from governance import api
from governance.codes.config import BAD_USAGE
from governance.findings import InputError
from governance.printable import safe_json
from governance.serve.app import Endpoints
from governance.serve.current import CurrentProject
from governance.serve.refresh import keep_fresh
from governance.serve.repair import Repairer

_log = logging.getLogger(__name__)
_WATCH_SECONDS = 2
_RETRY_SECONDS = 60
# Cloud Run kills a container ten seconds after asking it to stop.
_DRAIN_SECONDS = 8


class _JsonLines(logging.Formatter):
    """As Cloud Logging reads them. It also keeps a name from an event on its one line."""

    def format(self, record: logging.LogRecord) -> str:
        return safe_json(json.dumps({"severity": record.levelname, "message": super().format(record)}))


class _DrainingServer(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        # A repair that hangs would hold the process open. Its event is not acknowledged, so it comes again.
        last_resort = Timer(_DRAIN_SECONDS + 1, os._exit, [0])
        last_resort.daemon = True
        last_resort.start()


@api.command
def serve(
    config: Path, env: str | None, host: str, port: int, accepts: Callable[[str], bool] | None, journal_dir: Path | None
) -> api.Report:
    """Returns after SIGTERM or SIGINT, once the pushes in hand are answered."""
    current = CurrentProject(config, env)
    repairer = Repairer(current, journal_dir)
    endpoints = Endpoints(current, repairer, accepts)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise InputError(BAD_USAGE(f"Cannot listen on {host}:{port}: {error.strerror}.")) from error

    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], force=True)
    ours = logging.getLogger("governance")
    ours.setLevel(ours.level or logging.INFO)

    settings = uvicorn.Config(endpoints.app, log_config=None, lifespan="off", timeout_graceful_shutdown=_DRAIN_SECONDS)
    server = _DrainingServer(settings)
    # uvicorn raises the signal again when it has stopped, which would otherwise end the process as if killed.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, server.handle_exit)
    reloaded = Event()
    Thread(target=_watch, args=[current, reloaded], daemon=True).start()
    Thread(target=_look_again, args=[repairer, reloaded], daemon=True).start()
    Thread(target=keep_fresh, args=[current.project, repairer], daemon=True).start()
    _log.info("Listening on %s:%d for %d tables.", host, listener.getsockname()[1], len(current.project.tables))
    server.run([listener])
    return api.Report("serve", "Shut down.")


def _watch(current: CurrentProject, reloaded: Event) -> None:
    while True:
        time.sleep(_WATCH_SECONDS)
        if current.reload_if_changed():
            reloaded.set()


def _look_again(repairer: Repairer, reloaded: Event) -> None:
    """A table's event can come before the manifest that explains it, and a fault can be mended with no event."""
    repairer.look_at_tags()
    while True:
        if reloaded.wait(_RETRY_SECONDS):
            reloaded.clear()
            repairer.look_at_tags()
            repairer.repair_all_seen()
        else:
            repairer.repair_unprotected()
