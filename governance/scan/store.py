"""The scan's table reader, which keeps its tables in a temporary file so that memory does not grow with them."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property

from governance.bigquery.resources import Resource
from governance.bigquery.warehouse import Warehouse
from governance.codes.config import FILE_UNWRITABLE
from governance.findings import InputError
from governance.model import LiveTable, TableRef
from governance.resolve.shards import family_of


@contextmanager
def temporary_space() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        message = f"The scan's temporary file cannot be written: {error}."
        raise InputError(FILE_UNWRITABLE(message, "Set TMPDIR to a writable folder with more room.")) from error


class Store(Warehouse):
    @cached_property
    def _db(self) -> sqlite3.Connection:
        # With no name, SQLite makes a private file, and deletes it on closing.
        db = sqlite3.connect("")
        db.execute("CREATE TABLE tables (project, dataset, name, resource, UNIQUE (project, dataset, name))")
        db.execute(
            "CREATE TABLE scanned (project, dataset, family, name, UNIQUE (project, dataset, family, name DESC))"
        )
        db.execute("CREATE TABLE listed (project, dataset, name, created, UNIQUE (project, dataset, name))")
        return db

    def close(self) -> None:
        self._db.close()

    def remember(self, ref: TableRef, resource: Resource | None) -> LiveTable | None:
        if resource is None:
            return super().remember(ref, None)
        with temporary_space():
            self._db.execute("INSERT OR REPLACE INTO tables VALUES (?, ?, ?, ?)", (*ref, json.dumps(resource)))
        return self._to_table(resource, ref)

    def resource(self, ref: TableRef) -> Resource | None:
        row = self._db.execute("SELECT resource FROM tables WHERE (project, dataset, name) = (?, ?, ?)", ref).fetchone()
        return json.loads(row[0]) if row else None

    def rows(self, ref: TableRef) -> int | None:
        number = (self.resource(ref) or {}).get("numRows")
        return None if number is None else int(number)

    def add_listed(self, tables: Iterable[tuple[TableRef, datetime | None]]) -> None:
        rows = ((*ref, str(created)) for ref, created in tables)
        with temporary_space():
            self._db.executemany("INSERT OR REPLACE INTO listed VALUES (?, ?, ?, ?)", rows)

    def listed(self) -> Iterator[TableRef]:
        return (TableRef(*row) for row in self._db.execute("SELECT project, dataset, name FROM listed"))

    def take_listed(self, ref: TableRef, created: datetime | None) -> bool:
        """False if it is not listed, or has been made again since that time."""
        query = "DELETE FROM listed WHERE (project, dataset, name, created) = (?, ?, ?, ?)"
        return self._db.execute(query, (*ref, str(created))).rowcount > 0

    def clear_listed(self) -> None:
        self._db.execute("DELETE FROM listed")

    def mark_scanned(self, ref: TableRef) -> None:
        """The store also holds tables outside the scan, which those inside it read."""
        with temporary_space():
            self._db.execute("INSERT OR IGNORE INTO scanned VALUES (?, ?, ?, ?)", (*family_of(ref), ref.name))

    def scanned(self) -> Iterator[LiveTable]:
        """In order of name, with each family of shards together, newest first."""
        rows = self._db.execute(
            "SELECT project, dataset, name FROM scanned ORDER BY project, dataset, family, name DESC"
        )
        return filter(None, (self._remembered(TableRef(*row)) for row in rows))

    def _remembered(self, ref: TableRef) -> LiveTable | None:
        resource = self.resource(ref)
        return self._to_table(resource, ref) if resource else None
