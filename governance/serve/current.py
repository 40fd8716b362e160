"""The project as it was last loaded well."""

import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path

from governance import api
from governance.config.dfe_analytics import DfeAnalyticsSource
from governance.sources.dfe_analytics.repository import find_root

_log = logging.getLogger(__name__)
# For what has no file to watch, such as a compilation result from the Dataform API, or a file in a bucket.
_MAX_AGE_SECONDS = 600


class CurrentProject:
    def __init__(self, path: Path, env: str | None = None) -> None:
        self._path, self._env = path, env
        started = time.time_ns()
        self.project = api.read_project(path, env)
        self.is_stale = False
        """The files have changed, and do not load."""
        # Only the loaded config names the files, so one that changed meanwhile is left out, to be seen as new.
        self._seen = [(file, modified, size) for file, modified, size in self._fingerprint() if modified < started]
        self._loaded_at = time.monotonic()

    def reload_if_changed(self) -> bool:
        """Whether the project is now another."""
        # Taken before the load, so that a change made during it is seen the next time.
        seen = self._fingerprint()
        if seen == self._seen and time.monotonic() - self._loaded_at < _MAX_AGE_SECONDS:
            return False
        before = self.project
        self._seen, self._loaded_at = seen, time.monotonic()
        try:
            project = api.read_project(self._path, self._env)
            # A file that is being written is empty for a moment, and would have every event ignored.
            problem = None if project.tables or project.config.mirrors else "It declares no table."
        except Exception as error:  # Whatever it is, the next change must still be seen.
            problem = str(error)
        self.is_stale = problem is not None
        if problem is None:
            self.project = project
            _log.info("Loaded the config again: %d tables.", len(project.tables))
        else:
            _log.error("The config does not load, so the last good one stays in use. %s", problem)
        return self.project != before

    def _fingerprint(self) -> list[tuple[Path, int, int]]:
        config = self.project.config
        paths = [self._path]
        for source in config.sources:
            if source.path:
                path = config.resolve(source.path)
                # One script still depends on its repository's includes and settings.
                paths.append(find_root(path.absolute()) if isinstance(source, DfeAnalyticsSource) else path)
        return [stamp for path in paths for stamp in _stamps(path)]


def _stamps(path: Path) -> Iterator[tuple[Path, int, int]]:
    files = [] if path.is_dir() else [path]
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        files += (
            Path(folder, name) for name in sorted(names) if name.endswith((".js", ".sqlx", ".json", ".yaml", ".yml"))
        )
    for file in files:
        try:
            status = file.stat()
        except OSError:
            continue
        yield file, status.st_mtime_ns, status.st_size
