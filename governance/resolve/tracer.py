"""Works on each text of SQL once. A project has one tracer, which all its resolutions share."""

import gc
import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import sha256
from sys import intern
from typing import NamedTuple

from governance.files import parse_json
from governance.model import DeclaredTable, TableRef
from governance.resolve.cache import Cache
from governance.sql.recordings import Lookups, Recording, Request, code_version, recorded, replayed
from governance.sql.text import TableMention, called_by, may_build_names, mentions
from governance.sql.traces import Trace
from governance.sql.workers import Workers

_WORTH_LOOKING_UP = 1_000
"""Characters. A shorter text is searched for names in less time."""
_WORTH_COLLECTING = 200_000
"""Characters. Their syntax trees take about 10 MB."""
_COMMON_MENTIONS = 1 << 12
"""Most are columns with an alias, such as o.id, which many queries have."""


class _Names(NamedTuple):
    mentions: tuple[TableMention, ...]
    calls: tuple[TableRef, ...]


class Tracer:
    def __init__(self, cache: Cache | None = None, workers: Workers | None = None, sql: Iterable[str] = ()) -> None:
        """`sql` is the pipeline's own. The names in any other are never kept, since it may be a person's query."""
        self._own_sql = {text: _digest(text) for text in sql if len(text) >= _WORTH_LOOKING_UP}
        """With the digest of each, which all its keys have."""
        self._names: dict[tuple[str, TableRef], _Names] = {}
        self._parsed_characters = 0
        self.cache = cache or Cache()
        self.workers = workers or Workers()

    def trace(self, request: Request, lookups: Lookups) -> Trace:
        for recording in self.cache.get(self._key_of(request)):
            trace = replayed(parse_json(recording), lookups)
            if trace:
                return trace
        trace, new = recorded(request, lookups)
        self.keep(request, new)
        self._free_trees(request)
        return trace

    def _free_trees(self, request: Request) -> None:
        """Parsed SQL is full of cycles, and the caller may have paused the collector."""
        self._parsed_characters += sum(map(len, request.sql))
        if self._parsed_characters > _WORTH_COLLECTING:
            self._parsed_characters = 0
            gc.collect(0)

    def unseen(self, requests: Sequence[Request]) -> list[Request]:
        """Those with no recording. The recordings of the others may still be for other columns."""
        keys = list(map(self._key_of, requests))
        self.cache.read_ahead(keys)
        return [request for request, key in zip(requests, keys, strict=True) if not self.cache.get(key)]

    def keep(self, request: Request, recording: Recording) -> None:
        self.cache.add(self._key_of(request), recording.text, may_store=not recording.quotes_sql)

    def mentions(self, sql: str, home: TableRef) -> Iterable[TableMention]:
        return self._names_in(sql, home).mentions if sql in self._own_sql else mentions(sql, home)

    def called_by(self, sql: str, home: TableRef) -> Iterable[TableRef]:
        known = self._names.get((sql, home))
        return known.calls if known else called_by(sql, home)

    def read_names_ahead(self, tables: Iterable[DeclaredTable]) -> None:
        texts = ((sql, table.ref) for table in tables for sql in table.sql if sql in self._own_sql)
        self.cache.read_ahead(self._key_of_names(*text) for text in texts if text not in self._names)

    def _names_in(self, sql: str, home: TableRef) -> _Names:
        if (sql, home) not in self._names:
            self._names[sql, home] = _decoded(self._entry_of_names(sql, home))
        return self._names[sql, home]

    def _entry_of_names(self, sql: str, home: TableRef) -> str:
        key = self._key_of_names(sql, home)
        for entry in self.cache.get(key):
            return entry
        may_store = not may_build_names(sql)
        if may_store:  # Then no earlier run has seen this SQL, and it will be traced too.
            self.workers.expect(len(sql))
        entry = _encoded(_Names(tuple(mentions(sql, home)), called_by(sql, home)))
        self.cache.add(key, entry, may_store=may_store)
        return entry

    def _key_of_names(self, sql: str, home: TableRef) -> str:
        return self._key([sql], "names", *home)

    def _key_of(self, request: Request) -> str:
        return self._key(request.sql, "trace", *request.target, *request.home, request.is_live)

    def _key(self, sql: Iterable[str], *context: object) -> str:
        digests = [self._own_sql.get(text) or _digest(text) for text in sql]
        return repr((code_version(), digests, context))


def _encoded(names: _Names) -> str:
    return json.dumps([list(map(_encoded_mention, names.mentions)), names.calls], separators=(",", ":"))


def _decoded(entry: str) -> _Names:
    found, calls = parse_json(entry)
    return _Names(tuple(map(_decoded_mention, found)), tuple(TableRef(*each) for each in calls))


@lru_cache(_COMMON_MENTIONS)
def _encoded_mention(mention: TableMention) -> str:
    """As one text, which is quick to look up. No table's name has a "|"."""
    ref, *flags = mention
    return "|".join([*ref, *(str(int(flag)) for flag in flags)])


@lru_cache(_COMMON_MENTIONS)
def _decoded_mention(text: str) -> TableMention:
    project, dataset, name, *flags = map(intern, text.split("|"))
    return TableMention(TableRef(project, dataset, name), *[flag == "1" for flag in flags])


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()
