"""Signed entries in an SQLite file. Whatever is wrong with the file costs only speed."""

import hmac
import logging
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from governance.config import Config
from governance.resolve.cache_secret import NoSecret, cache_secret, user_folder

NAME = "traces-1.sqlite"
MAX_BYTES = 200_000_000

_WAIT_SECONDS = 2
_SET_UP = """
PRAGMA trusted_schema = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS entries (key TEXT, signature BLOB, entry BLOB);
CREATE INDEX IF NOT EXISTS by_key ON entries (key);
"""
_NEWEST = """
SELECT CAST(signature AS BLOB), CAST(entry AS BLOB) FROM entries INDEXED BY by_key
WHERE key = ? AND signature NOT NULL AND entry NOT NULL ORDER BY rowid DESC LIMIT ?
"""
_SIZE = """
SELECT page_size * (page_count - freelist_count) FROM pragma_page_size, pragma_page_count, pragma_freelist_count
"""
_DROP_OLDER_HALF = "DELETE FROM entries WHERE rowid <= (SELECT min(rowid) / 2 + max(rowid) / 2 + 1 FROM entries)"
_OUT_OF_REACH = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR)
"""Any other failure is put down to the file, which is then deleted."""

_log = logging.getLogger(__name__)


class CacheFile:
    """For one thread at a time."""

    def __init__(self, path: Path, secret: bytes, max_bytes: int = MAX_BYTES) -> None:
        self._path = path
        self._secret = secret
        self._max_bytes = max_bytes
        self._db: sqlite3.Connection | None = None
        with self._failing_softly():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=_WAIT_SECONDS, check_same_thread=False)
            weakref.finalize(self, self._db.close)
            self._db.executescript(_SET_UP)
            # A trigger or a view in someone else's file could run for ever.
            self._db.set_authorizer(lambda *action: sqlite3.SQLITE_DENY if action[-1] else sqlite3.SQLITE_OK)

    def has_entries(self) -> bool:
        if self._db:
            with self._failing_softly():
                return self._db.execute("SELECT 1 FROM entries LIMIT 1").fetchone() is not None
        return False

    def newest(self, keys: Iterable[str], limit: int) -> dict[str, list[str]]:
        """The entries of each key. One transaction serves them all, which halves the time."""
        own_keys = {key: self._own(key) for key in keys}
        rows = {}
        if self._db:
            with self._failing_softly(), self._db:
                self._db.execute("BEGIN")
                rows = {key: self._db.execute(_NEWEST, (own, limit)).fetchall() for key, own in own_keys.items()}
        return {key: self._verified(key, rows.get(key, ())) for key in own_keys}

    def _verified(self, key: str, rows: Iterable[tuple[bytes, bytes]]) -> list[str]:
        return [entry.decode() for signature, entry in rows if hmac.compare_digest(signature, self._signed(key, entry))]

    def add(self, entries: list[tuple[str, str]]) -> None:
        if not self._db:
            return
        rows = ((self._own(key), self._signed(key, entry.encode()), entry.encode()) for key, entry in entries)
        with self._failing_softly(), self._db:
            self._db.executemany("INSERT INTO entries VALUES (?, ?, ?)", rows)
            if self._db.execute(_SIZE).fetchone()[0] > self._max_bytes:
                self._db.execute(_DROP_OLDER_HALF)

    def _own(self, key: str) -> str:
        """Without the secret, a key cannot be used to test a guess at the SQL."""
        return self._signed(key, b"").hex()[:32]

    def _signed(self, key: str, entry: bytes) -> bytes:
        return hmac.digest(self._secret, key.encode() + b"\n" + entry, "sha256")

    @contextmanager
    def _failing_softly(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, MemoryError, sqlite3.Error) as error:
            _log.debug("The cache is not used: %s", error)
            if self._db:
                self._db.close()
            self._db = None
            if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _OUT_OF_REACH:
                with suppress(OSError, ValueError):
                    self._path.unlink()


def open_cache(config: Config) -> CacheFile | None:
    setting = config.lineage.cache
    if setting is False:
        return None
    try:
        folder = user_folder("XDG_CACHE_HOME", ".cache") if setting is True else config.resolve(setting)
        return CacheFile(folder / NAME, cache_secret(folder, config.resolve(".")))
    except (NoSecret, OSError, RuntimeError, ValueError) as error:  # The user may have no home.
        _log.debug("The cache is not used: %s", error)
        return None
