"""The statements of a script that leave behind what one of its jobs may use."""

from collections.abc import Iterable, Iterator

from governance.reach import reachable
from governance.sql.lexer import StatementKind
from governance.sql.steps import Run, Step, flattened
from governance.sql.strings import UNKNOWN


class SetUpSteps:
    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self._always: list[int] = []
        self._by_table: dict[str, list[int]] = {}
        self._words: dict[str, set[str]] = {}
        """For a table that may be temporary, those of the statements that fill it."""
        self._words_always: set[str] = set()
        for position, step in enumerate(steps):
            self._note(position, step)

    def needed_by(self, words: Iterable[str]) -> tuple[int, ...]:
        """Their positions. A temporary table is left out unless these words lead to its name."""
        wanted = reachable([*words, *self._words_always], lambda word: self._words.get(word, ()))
        filling = (position for word in wanted for position in self._by_table.get(word, ()))
        return tuple(sorted([*self._always, *filling]))

    def _note(self, position: int, step: Step) -> None:
        target = step.statement.target if isinstance(step, Run) else None
        if isinstance(step, Run) and step.statement.kind in (StatementKind.QUERY, StatementKind.EXPORT):
            return
        if target and isinstance(step, Run) and step.statement.kind is StatementKind.WRITE:
            name = target.name.lower().removeprefix("_session.")
            if "." in name:
                return
            if name.isidentifier() and UNKNOWN not in step.statement.sql:
                self._by_table.setdefault(name, []).append(position)
                self._words.setdefault(name, set()).update(step.statement.words())
                return
        self._always.append(position)
        self._words_always.update(_words_of(step))


def _words_of(step: Step) -> Iterator[str]:
    for each in flattened([step]):
        if isinstance(each, Run):
            yield from each.statement.words()
