"""The program of a worker process. It traces the jobs that it is sent, until its input closes."""

import gc
import pickle
import sys
from importlib import import_module
from typing import NamedTuple

from governance.model import TableRef
from governance.sql.recordings import Lookups, Recording, Request, code_version, recorded
from governance.sql.shapes import RowKey, Shape


class Job(NamedTuple):
    """With a guess at what the trace will ask. A wrong guess gives a recording that is never replayed."""

    request: Request
    tables: dict[TableRef, Shape]
    table_functions: dict[TableRef, Shape]
    routines: dict[TableRef, str | None]
    row_keys: dict[TableRef, tuple[RowKey, ...]]

    @property
    def lookups(self) -> Lookups:
        return Lookups(
            table=lambda ref: self.tables.get(ref) or Shape(ref),
            table_function=self.table_functions.get,
            routine=self.routines.get,
            row_keys=lambda ref: self.row_keys.get(ref, ()),
        )


def main() -> None:
    gc.disable()
    print(code_version(), flush=True)
    import_module("governance.sql.script")  # sqlglot is slow to load, and the first job may still be on its way.
    gc.freeze()  # What is loaded stays to the end, so it need not be searched for garbage.
    gc.enable()
    while True:
        try:
            jobs: list[Job] = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        recordings: list[Recording] = [recorded(job.request, job.lookups)[1] for job in jobs]
        pickle.dump(recordings, sys.stdout.buffer)
        sys.stdout.buffer.flush()
