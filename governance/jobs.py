"""Finished BigQuery jobs, as far as they move values between tables."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from governance.model import TableRef

NO_DATASET = "_no_default_dataset"
# Both are patterns on project.dataset.table. A dataset of a person's own can start with an underscore too.
ANONYMOUS = r"\._[0-9a-f]{32,}\.anon"
"""Where BigQuery keeps a query's results for a day. Only the account that ran it can read them."""
TEMPORARY = r"\._script[0-9a-f]{32,}\.|\._[0-9a-f]{32,}\._"
"""A script's or a session's own tables."""
_PRIVATE_DATASET = re.compile(r"_[0-9a-f]{40}|_script[0-9a-f]{8,}")


def is_private(dataset: str) -> bool:
    """BigQuery makes it for such results and tables. Only the account that ran the query can read it."""
    return bool(_PRIVATE_DATASET.fullmatch(dataset))


def is_anonymous(ref: TableRef) -> bool:
    return bool(re.search(ANONYMOUS, str(ref)))


def is_temporary(ref: TableRef) -> bool:
    return bool(re.search(TEMPORARY, str(ref)))


@dataclass(frozen=True, slots=True)
class JobScript:
    """The script or session that a job is one statement of."""

    sql: str = field(repr=False)
    started: datetime
    reads: tuple[TableRef, ...] = ()


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    account: str
    started: datetime
    ended: datetime
    home: TableRef
    """It gives the parts that a name in the SQL leaves out."""
    destination: TableRef | None = None
    reads: tuple[TableRef, ...] = ()
    """As BigQuery lists them: the tables behind a view, and not the view."""
    sql: str | None = field(default=None, repr=False)
    """It can hold personal values, so it is never shown or stored. None if the job takes `reads` whole."""
    script: JobScript | None = None
    replaces: bool = False
    """By its write disposition."""
    keeps_columns: bool = False
    """Its disposition replaces only the rows of a table that exists."""
    reads_past: bool = False
    """It reads a table as it was at an earlier time."""
    in_transaction: bool = False
    """It may have been rolled back."""
    is_repeated: bool = False
    """It stands for any number of runs between `started` and `ended`."""

    @property
    def texts(self) -> list[str]:
        """Its SQL, and that of its script."""
        return list(filter(None, (self.sql, self.script.sql if self.script else None)))

    @property
    def all_reads(self) -> tuple[TableRef, ...]:
        """A script's variables and temporary tables bring values from its other statements."""
        return (*self.reads, *self.script.reads) if self.script else self.reads


Links = Mapping[TableRef, Collection[TableRef]]
"""For a table, those that are made from it."""


class JobLog(Protocol):
    is_whole: bool
    """No part of the history has failed to be read."""

    def jobs(self, hiding: Collection[TableRef], links: Links) -> Sequence[Job]:
        """At least those that export from, or write to, a table that can be reached from one with hidden values."""
