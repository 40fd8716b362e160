"""What has been worked out from SQL: in memory, and in a file for later runs. Any thread may use it."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from threading import Lock

from governance.resolve.cache_file import CacheFile

VARIANTS = 4
"""Entries for one key. The same SQL is traced against other columns on another branch, or before a build."""
MAX_CHARACTERS = 100_000_000
_RECENT_READS = 2_000
"""A key is often asked for twice in a row. To keep all that the file gave would grow with the project."""


class Cache:
    def __init__(self, open_file: Callable[[], CacheFile | None] = lambda: None) -> None:
        self._open_file = open_file
        self._lock = Lock()
        self._added: dict[str, list[str]] = {}
        self._characters = 0
        self._unsaved: list[tuple[str, str]] = []
        self._stored = lru_cache(_RECENT_READS)(self._read)

    def get(self, key: str) -> list[str]:
        """The newest first."""
        with self._lock:
            return self._added.get(key) or self._stored(key)

    def add(self, key: str, entry: str, *, may_store: bool) -> None:
        entries = [entry, *self.get(key)[: VARIANTS - 1]]
        with self._lock:
            if self._characters > MAX_CHARACTERS:
                self._added = {}
                self._characters = 0
            self._added[key] = entries
            self._characters += len(key) + sum(map(len, entries))
            if may_store and self._file:
                self._unsaved.append((key, entry))

    def save(self) -> None:
        with self._lock:
            if self._unsaved and self._file:
                self._file.add(self._unsaved)
            self._unsaved = []

    def _read(self, key: str) -> list[str]:
        return self._file.newest(key, VARIANTS) if self._file else []

    @cached_property
    def _file(self) -> CacheFile | None:
        """A project with no SQL never opens it."""
        return self._open_file()
