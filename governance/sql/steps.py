"""What a script may do, as the steps that the tracer follows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from governance.model import TableRef
from governance.sql.lexer import Statement


class Run(NamedTuple):
    statement: Statement
    home: TableRef
    """It gives the parts that a name leaves out."""
    has_dataset: bool
    """The script has chosen a default dataset, so a table's name needs none."""
    is_own: bool
    """It is in the script's own text, and not in a procedure or in a string."""


class Condition(NamedTuple):
    """A DELETE or an ASSERT. It is apart from the other statements, since the tables that it names feed nothing."""

    run: Run


class Repeat(NamedTuple):
    steps: list[Step]


class Argument(NamedTuple):
    value: Run
    parameter: str
    type: str
    is_output: bool

    @property
    def variable(self) -> str:
        """The caller's variable that an output sets, in lower case."""
        return self.value.statement.sql.strip("`").lower()


class Call(NamedTuple):
    arguments: list[Argument]
    steps: list[Step]
    frame: int
    """Equal for calls that share their variables, as recursive ones are taken to."""


class Definition(NamedTuple):
    ref: TableRef
    sql: str


class OutOfSight(NamedTuple):
    """SQL runs that may read and write anything."""

    reason: str


Step = Run | Condition | Repeat | Call | Definition | OutOfSight


def flattened(nested: list[Step]) -> Iterator[Step]:
    pending = nested[::-1]
    while pending:
        step = pending.pop()
        yield step
        if isinstance(step, Repeat | Call):
            pending += reversed(step.steps)
        if isinstance(step, Call):
            pending += (each.value for each in step.arguments)
