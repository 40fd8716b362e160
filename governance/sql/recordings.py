"""A trace, recorded with each question that it asked. It holds wherever those have the same answers."""

import json
import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from secrets import token_hex
from typing import Any, NamedTuple

from governance import reach
from governance.collector import collector_paused
from governance.model import TableRef
from governance.sql.shapes import RowKey, Shape, digest_of, function_row
from governance.sql.traces import Encoder, Trace, decoded
from governance.sql.values import Value

_CACHED_CODE = ("model/*.py", "sql/*.py", "sources/dbt/*.py", "checks/verdicts.py", "scan/*.py", "scan/lexicon/*.toml")


class Request(NamedTuple):
    sql: tuple[str, ...]
    target: TableRef
    home: TableRef
    is_live: bool = False
    """The target has been read from BigQuery. Tables have other columns there, so these recordings are kept apart."""


class Lookups(NamedTuple):
    """All that a trace can ask of the world outside its SQL."""

    table: Callable[[TableRef], Shape]
    table_function: Callable[[TableRef], Shape | None]
    routine: Callable[[TableRef], str | None]
    row_keys: Callable[[TableRef], tuple[RowKey, ...]]


class Recording(NamedTuple):
    text: str
    """One line of JSON."""
    quotes_sql: bool
    """It has a literal, or the reason for a gap, which may quote the SQL."""


def recorded(request: Request, lookups: Lookups) -> tuple[Trace, Recording]:
    from governance.sql.script import trace  # sqlglot is slow to load, and a run may need no new trace.

    answers: dict[tuple[str, TableRef], Any] = {}

    def noting(lookup: str) -> Callable[[TableRef], Any]:
        def ask(ref: TableRef) -> Any:
            if (lookup, ref) not in answers:
                answers[lookup, ref] = getattr(lookups, lookup)(ref)
            return answers[lookup, ref]

        return ask

    def function(ref: TableRef) -> Value | None:
        shape = noted.table_function(ref)
        return function_row(shape.row) if shape else None

    noted = Lookups(*map(noting, Lookups._fields))
    with collector_paused():  # The syntax tree is then garbage by the first search that meets it.
        traced = trace(
            request.sql,
            request.target,
            lambda ref: noted.table(ref).row,
            home=request.home,
            table_function=function,
            routine=noted.routine,
            row_keys=noted.row_keys,
        )
    questions = [(lookup, ref, _digest(answer)) for (lookup, ref), answer in answers.items()]
    encoder = Encoder(traced)
    text = json.dumps([questions, encoder.data], separators=(",", ":"), check_circular=False)
    return traced, Recording(text, encoder.quotes_sql)


def replayed(recording: Any, lookups: Lookups) -> Trace | None:
    """From its parsed text. It stops at the first new answer, so it asks nothing that tracing would not."""
    questions, data = recording
    for lookup, ref, digest in questions:
        if _digest(getattr(lookups, lookup)(TableRef(*ref))) != digest:
            return None
    return decoded(data)


def _digest(answer: Shape | str | tuple[RowKey, ...] | None) -> str:
    return answer.digest if isinstance(answer, Shape) else digest_of(answer)


@cache
def code_version() -> str:
    """It changes with any code that an entry of the cache depends on."""
    package = Path(reach.__file__).parent
    try:
        files = [package / "reach.py", package / "resolve/tracer.py"]
        files += (file for pattern in _CACHED_CODE for file in sorted(package.glob(pattern)))
        code = [sha256(file.read_bytes()).digest() for file in files]
        return digest_of((code, version("sqlglot"), version("jinja2"), sys.version_info[:2]))
    except (OSError, ImportError):  # As in a zipped application, which then trusts only its own entries.
        return token_hex()
