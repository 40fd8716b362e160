"""Works on each text of SQL once. A project has one tracer, which all its resolutions share."""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import sha256
from sys import intern

from governance.model import TableRef
from governance.resolve.cache import Cache
from governance.sql.recordings import Lookups, Recording, Request, code_version, recorded, replayed
from governance.sql.text import TableMention, called_by, may_build_names, may_call, mentions
from governance.sql.traces import Trace
from governance.sql.workers import Workers

_WORTH_LOOKING_UP = 1_000
"""Characters. A shorter text is searched for names in less time."""


class Tracer:
    def __init__(self, cache: Cache | None = None, workers: Workers | None = None, sql: Iterable[str] = ()) -> None:
        """`sql` is the pipeline's own. The names in any other are never kept, since it may be a person's query."""
        self._own_sql = {text: _digest(text) for text in sql if len(text) >= _WORTH_LOOKING_UP}
        """With the digest of each, which all its keys have."""
        self.cache = cache or Cache()
        self.workers = workers or Workers()

    def trace(self, request: Request, lookups: Lookups) -> Trace:
        for recording in self.cache.get(self._key_of(request)):
            trace = replayed(recording, lookups)
            if trace:
                return trace
        trace, new = recorded(request, lookups)
        self.keep(request, new)
        return trace

    def has_seen(self, request: Request) -> bool:
        """Its recordings may still be for other columns."""
        return bool(self.cache.get(self._key_of(request)))

    def keep(self, request: Request, recording: Recording) -> None:
        self.cache.add(self._key_of(request), recording.text, may_store=not recording.quotes_sql)

    def mentions(self, sql: str, home: TableRef) -> Iterable[TableMention]:
        if sql not in self._own_sql:
            return mentions(sql, home)
        key = self._key([sql], "mentions", *home)
        for entry in self.cache.get(key):
            return [_mention(*each) for each in json.loads(entry)]
        may_store = not may_build_names(sql)
        if may_store:  # Then no earlier run has seen this SQL, and it will be traced too.
            self.workers.expect(len(sql))
        found = [(*each.ref, each.certain, each.likely, each.written) for each in mentions(sql, home)]
        self.cache.add(key, _as_json(found), may_store=may_store)
        return [_mention(*each) for each in found]

    def called_by(self, sql: str, home: TableRef) -> Iterable[TableRef]:
        if sql not in self._own_sql:
            return called_by(sql, home)
        if not may_call(sql):
            return ()
        key = self._key([sql], "calls", *home)
        for entry in self.cache.get(key):
            return [TableRef(*each) for each in json.loads(entry)]
        found = called_by(sql, home)
        self.cache.add(key, _as_json(found), may_store=not may_build_names(sql))
        return found

    def _key_of(self, request: Request) -> str:
        return self._key(request.sql, "trace", *request.target, *request.home, request.is_live)

    def _key(self, sql: Iterable[str], *context: object) -> str:
        digests = [self._own_sql.get(text) or _digest(text) for text in sql]
        return _digest(repr((code_version(), digests, context)))


@lru_cache(maxsize=1 << 12)  # Most are columns with an alias, such as o.id, which many queries have.
def _mention(project: str, dataset: str, name: str, *flags: bool) -> TableMention:
    return TableMention(TableRef(intern(project), intern(dataset), intern(name)), *flags)


def _as_json(names: Sequence[object]) -> str:
    return json.dumps(names, separators=(",", ":"), check_circular=False)


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()
