"""The journal of an apply: one JSON line before each write, on disk before the request leaves."""

import json
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from pydantic import AwareDatetime

from governance.codes import bigquery as codes
from governance.codes.config import FILE_UNREADABLE
from governance.files import MAX_JSON_BYTES, locate, read_bytes
from governance.findings import Finding, InputError
from governance.plan.access import AccessChange
from governance.plan.changes import Aspect, Change
from governance.storage import formats

VERSION = 1
_FILE_TIME_SECONDS = 2
"""How coarse a file system's times can be."""
_WANTED = "Give the .jsonl file that apply or sync named when it ended."


class Journal:
    """The file is made at the first write, so a run that changes nothing leaves none."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}.jsonl"
        self.started = False
        self.failure: Finding | None = None
        self._numbers = count(1)
        self._lock = Lock()

    def intend(self, changes: Sequence[Change], access: Sequence[AccessChange] = ()) -> int | None:
        """Record a write that is about to be sent. Gives its number, or None if it could not be recorded."""
        number = next(self._numbers)
        entry = {"write": number, "changes": list(map(formats.change_as_json, changes))}
        if access:
            entry["access"] = list(map(formats.access_change_as_json, access))
        recorded = self._append(entry)
        return number if recorded else None

    def refused(self, number: int) -> None:
        """Record that a write is known not to have landed."""
        self._append({"write": number, "refused": True})

    def landed(self, number: int) -> None:
        """Record that a change to access is known to have landed, so that no saved plan makes it a second time."""
        self._append({"write": number, "landed": datetime.now(UTC).isoformat()})

    def _append(self, entry: dict[str, Any]) -> bool:
        try:
            with self._lock:
                if self.failure:
                    return False
                if not self.started:
                    self._start()
            # One write call in append mode, so that lines never mix and the threads can wait for the disk together.
            with self.path.open("ab", buffering=0) as file:
                line = json.dumps(entry).encode() + b"\n"
                with self._lock:
                    if self.failure or file.write(line) < len(line):
                        raise OSError(0, "The disk is full")
                os.fsync(file.fileno())
        except OSError as error:
            self.failure = self.failure or codes.JOURNAL_UNWRITABLE(
                f"The journal {self.path} cannot be written: {error.strerror}. Only new policy tags were applied.",
                "Give a writable folder with --journal-dir.",
            )
            return False
        return True

    def _start(self) -> None:
        # By rename, so that no crash leaves a journal without its header.
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(".tmp")
        draft.write_text(json.dumps(formats.header("journal", VERSION)) + "\n")
        draft.rename(self.path)
        self.started = True


class _StoredWrite(formats.Stored):
    write: int
    changes: tuple[formats.StoredChange, ...] = ()
    access: tuple[formats.StoredAccessChange, ...] = ()
    refused: bool = False
    landed: AwareDatetime | None = None


class JournalledChanges(NamedTuple):
    changes: list[Change]
    access: list[AccessChange]
    landed: dict[AccessChange, datetime]
    """Those of `access` that are known to have, and when."""


def read_journal(path: Path) -> JournalledChanges:
    """The changes that may have landed: for each value, the last one that was sent."""
    writes: dict[int, _StoredWrite] = {}
    times: dict[int, datetime] = {}
    for entry in _entries(path):
        if entry.landed:
            times[entry.write] = entry.landed
        else:
            # A refusal has no changes, so it takes the place of the write that it refuses.
            writes[entry.write] = entry
    changes = (stored.change() for entry in writes.values() for stored in entry.changes)
    latest = {_place(change): change for change in changes}
    access = dict.fromkeys(stored.change() for entry in writes.values() for stored in entry.access)
    landed = {stored.change(): times[key] for key, entry in writes.items() if key in times for stored in entry.access}
    return JournalledChanges(list(latest.values()), list(access), landed)


def _entries(path: Path) -> Iterator[_StoredWrite]:
    lines = read_bytes(path, MAX_JSON_BYTES).split(b"\n")
    formats.require_header(_decode(lines[0]), "journal", VERSION, path, _WANTED)
    for number, line in enumerate(lines[1:], start=2):
        data = _decode(line)
        # A crash can cut the last line short. Its write was never sent.
        if not line.strip() or (data is None and number == len(lines)):
            continue
        if data is None:
            message = f"{path.name} is damaged: this line is not JSON."
            raise InputError(FILE_UNREADABLE(message, at=locate(path, number)))
        yield formats.parse(_StoredWrite, data, path, number)


def journals_in(folder: Path, since: datetime | None = None) -> Iterator[JournalledChanges]:
    """Those that were still being written at that time, or later. A file that is no journal is passed over."""
    for path in sorted(folder.glob("*.jsonl")):
        with suppress(InputError, OSError):
            if since is None or path.stat().st_mtime >= since.timestamp() - _FILE_TIME_SECONDS:
                yield read_journal(path)


def _place(change: Change) -> tuple[object, ...]:
    which = (change.old or change.new) if change.aspect is Aspect.FOREIGN_KEY else change.target
    return change.table, change.aspect, which


def _decode(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
