"""What has been worked out from SQL: in memory, and in a file for later runs. Any thread may use it."""

from collections.abc import Callable
from functools import cached_property
from threading import Lock

from governance.resolve.cache_file import CacheFile

VARIANTS = 4
"""Entries for one key. The same SQL is traced against other columns on another branch, or before a build."""
MAX_CHARACTERS = 100_000_000


class Cache:
    def __init__(self, open_file: Callable[[], CacheFile | None] = lambda: None) -> None:
        self._open_file = open_file
        self._lock = Lock()
        self._entries: dict[str, list[str]] = {}
        self._characters = 0
        self._unsaved: list[tuple[str, str]] = []

    def get(self, key: str) -> list[str]:
        """The newest first."""
        with self._lock:
            if key not in self._entries:
                self._keep(key, self._file.newest(key, VARIANTS) if self._file else [])
            return self._entries[key]

    def add(self, key: str, entry: str, *, may_store: bool) -> None:
        earlier = self.get(key)
        with self._lock:
            self._keep(key, [entry, *earlier[: VARIANTS - 1]])
            if may_store and self._file:
                self._unsaved.append((key, entry))

    def save(self) -> None:
        with self._lock:
            if self._unsaved and self._file:
                self._file.add(self._unsaved)
            self._unsaved = []

    def _keep(self, key: str, entries: list[str]) -> None:
        if self._characters > MAX_CHARACTERS:
            self._entries = {}
            self._characters = 0
        self._entries[key] = entries
        self._characters += len(key) + sum(map(len, entries))

    @cached_property
    def _file(self) -> CacheFile | None:
        """A project with no SQL never opens it."""
        return self._open_file()
