"""Works on each text of SQL once. A project has one tracer, which all its resolutions share."""

import json
from collections.abc import Callable, Iterable
from hashlib import sha256
from sys import intern
from typing import TypeVar

from governance.model import TableRef
from governance.resolve.cache import Cache
from governance.sql.recordings import Lookups, Recording, Request, code_version, recorded, replayed
from governance.sql.text import TableMention, called_by, may_build_names, mentions
from governance.sql.traces import Trace
from governance.sql.workers import Workers

_WORTH_LOOKING_UP = 1_000
"""Characters. A shorter text is searched for names in less time."""

T = TypeVar("T")


class Tracer:
    def __init__(self, cache: Cache | None = None, workers: Workers | None = None, sql: Iterable[str] = ()) -> None:
        """`sql` is the pipeline's own. The names in any other are never kept, since it may be a person's query."""
        self._own_sql = {text for text in sql if len(text) >= _WORTH_LOOKING_UP}
        self.cache = cache or Cache()
        self.workers = workers or Workers()

    def trace(self, request: Request, lookups: Lookups) -> Trace:
        for recording in self.cache.get(_key_of(request)):
            trace = replayed(recording, lookups)
            if trace:
                return trace
        trace, new = recorded(request, lookups)
        self.keep(request, new)
        return trace

    def has_seen(self, request: Request) -> bool:
        """Its recordings may still be for other columns."""
        return bool(self.cache.get(_key_of(request)))

    def keep(self, request: Request, recording: Recording) -> None:
        self.cache.add(_key_of(request), recording.text, may_store=not recording.quotes_sql)

    def mentions(self, sql: str, home: TableRef) -> Iterable[TableMention]:
        if sql not in self._own_sql:
            return mentions(sql, home)
        return self._names(mentions, lambda ref, *rest: TableMention(TableRef(*map(intern, ref)), *rest), sql, home)

    def called_by(self, sql: str, home: TableRef) -> Iterable[TableRef]:
        if sql not in self._own_sql:
            return called_by(sql, home)
        return self._names(called_by, TableRef, sql, home)

    def _names(
        self, search: Callable[[str, TableRef], Iterable[T]], from_json: Callable[..., T], sql: str, home: TableRef
    ) -> list[T]:
        key = _key([sql], search.__name__, *home)
        for entry in self.cache.get(key):
            return [from_json(*each) for each in json.loads(entry)]
        found = list(search(sql, home))
        self.cache.add(key, json.dumps(found, separators=(",", ":")), may_store=not may_build_names(sql))
        return found


def _key_of(request: Request) -> str:
    return _key(request.sql, "trace", *request.target, *request.home, request.is_live)


def _key(sql: Iterable[str], *context: object) -> str:
    texts = [sha256(text.encode(errors="surrogatepass")).hexdigest() for text in sql]
    return sha256(repr((code_version(), texts, context)).encode()).hexdigest()
