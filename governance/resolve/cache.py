"""What has been worked out from SQL and from names: in memory, and in a file for later runs. Any thread may use it."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice
from threading import Lock

from governance.resolve.cache_file import CacheFile

VARIANTS = 4
"""Entries for one key. The same SQL is traced against other columns on another branch, or before a build."""
MAX_CHARACTERS = 100_000_000
_RECENT_READS = 5_000
"""Keys. Most are asked for again soon, but to keep all that the file gave would grow with the project."""


class Cache:
    def __init__(self, open_file: Callable[[], CacheFile | None] = lambda: None) -> None:
        self._open_file = open_file
        self._lock = Lock()
        self._added: dict[str, list[str]] = {}
        self._characters = 0
        self._unsaved: list[tuple[str, str]] = []
        self._recent: dict[str, list[str]] = {}

    def get(self, key: str) -> list[str]:
        """The newest first."""
        with self._lock:
            if key in self._added:
                return self._added[key]
            if key not in self._recent:
                self._read([key])
            return self._recent[key]

    def read_ahead(self, keys: Iterable[str]) -> None:
        """Many keys are read sooner together than one by one."""
        with self._lock:
            unread = (key for key in keys if key not in self._added and key not in self._recent)
            wanted = list(islice(unread, _RECENT_READS))
            if wanted:
                self._read(wanted)

    def add(self, key: str, entry: str, *, may_store: bool) -> None:
        entries = [entry, *self.get(key)[: VARIANTS - 1]]
        with self._lock:
            if self._characters > MAX_CHARACTERS:
                self._added = {}
                self._recent = {}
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

    def _read(self, keys: list[str]) -> None:
        if len(self._recent) + len(keys) > 2 * _RECENT_READS:
            self._recent = {}
        self._recent |= self._file.newest(keys, VARIANTS) if self._file else {key: [] for key in keys}

    @cached_property
    def _file(self) -> CacheFile | None:
        """A run that asks for nothing never opens it."""
        return self._open_file()
