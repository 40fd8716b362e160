"""A file of known findings, so that CI fails on new ones only."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pydantic import field_validator

from governance.codes.config import FILE_UNREADABLE, FILE_UNWRITABLE
from governance.files import locate, read_json, write_text
from governance.findings import InputError
from governance.model import TableRef
from governance.resolve.shards import family_of
from governance.storage.formats import Stored, header, parse, require_header

_KIND, _VERSION = "baseline", 1
_LOCK_SECONDS = 60.0


class Known(NamedTuple):
    table: TableRef
    column: str
    code: str

    @classmethod
    def of(cls, table: TableRef, column: str, code: str) -> Known:
        """Tomorrow's date shard is not a new finding."""
        return cls(family_of(table), column.lower(), code.lower())


Baseline = Mapping[Known, bool]
"""For each finding, whether it took --sample to find it."""


class _StoredFinding(Stored):
    table: str
    column: str
    code: str
    sampled: bool = False

    @field_validator("table")
    @classmethod
    def _is_in_full(cls, table: str) -> str:
        return str(TableRef.parse(table.strip()))


class _StoredBaseline(Stored):
    format: str
    version: int
    findings: tuple[_StoredFinding, ...]


def read_baseline(path: Path, *, must_exist: bool = True) -> Baseline:
    remedy = "Name a file that `governance scan --update-baseline` wrote."
    if not path.exists():
        if must_exist:
            message = f"There is no baseline at {path}."
            raise InputError(FILE_UNREADABLE(message, "Write one with --update-baseline.", at=locate(path)))
        return {}
    data = read_json(path, remedy)
    require_header(data, _KIND, _VERSION, path, remedy)
    entries = parse(_StoredBaseline, data, path).findings
    return {
        Known.of(TableRef.parse(each.table), each.column.strip(), each.code.strip()): each.sampled for each in entries
    }


def update_baseline(path: Path, found: Baseline, is_gone: Callable[[Known, bool], bool]) -> None:
    """Add what was found and drop what is gone. The rest may be another task's, and stays."""
    with _lock(path):
        kept = {
            known: sampled
            for known, sampled in read_baseline(path, must_exist=False).items()
            if not is_gone(known, sampled)
        }
        entries = (
            {"table": str(known.table), "column": known.column, "code": known.code}
            | ({"sampled": True} if sampled else {})
            for known, sampled in sorted({**kept, **found}.items())
        )
        # One finding a line, so that a pull request shows what was accepted.
        lines = ",".join(f"\n  {json.dumps(entry)}" for entry in entries)
        draft = path.with_name(f"{path.name}.new")
        write_text(draft, f'{json.dumps(header(_KIND, _VERSION))[:-1]}, "findings": [{lines}\n]}}\n')
        draft.replace(path.resolve())


@contextmanager
def _lock(path: Path) -> Iterator[None]:
    """A folder, because the volumes that Cloud Run tasks share have no file locks."""
    lock, deadline = path.with_name(f"{path.name}.lock"), time.monotonic() + _LOCK_SECONDS
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        while not _take(lock):
            if time.monotonic() > deadline:
                remedy = f"If no other scan is running, remove {lock}."
                raise InputError(FILE_UNWRITABLE(f"{path} is locked by another scan.", remedy))
            time.sleep(0.05)
        try:
            yield
        finally:
            lock.rmdir()
    except OSError as error:
        raise InputError(FILE_UNWRITABLE(f"{path} cannot be written: {error.strerror}.")) from error


def _take(lock: Path) -> bool:
    try:
        lock.mkdir()
    except FileExistsError:
        return False
    return True
