"""Scripts whose SQL is not at hand, gathered so that each cause is one script, however many nodes share it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from governance.model import Script, TableRef

Tables = Iterable[TableRef] | None


@dataclass
class _Cause:
    script: Script
    reads: set[TableRef] | None = field(default_factory=set)
    writes: set[TableRef] | None = field(default_factory=set)
    calls: set[TableRef] = field(default_factory=set)

    def gathered(self) -> Script:
        calls = tuple(sorted(self.calls))
        return replace(self.script, reads=_sorted(self.reads), writes=_sorted(self.writes), calls=calls)


class Unreadable:
    def __init__(self) -> None:
        self._causes: dict[str, _Cause] = {}

    def add(self, script: Script, reads: Tables = None, writes: Tables = None) -> None:
        """None stands for any table. Scripts of one name have one cause, unless they give another."""
        known = self._causes.setdefault(script.cause or script.name, _Cause(script))
        # A waiver names the home, so that must not depend on the order of the manifest.
        if script.home < known.script.home:
            known.script = script
        known.reads = _add(known.reads, reads)
        known.writes = _add(known.writes, writes)
        known.calls.update(script.calls)

    def scripts(self) -> list[Script]:
        return [each.gathered() for each in self._causes.values()]


def _add(known: set[TableRef] | None, new: Tables) -> set[TableRef] | None:
    if known is None or new is None:
        return None
    known.update(new)
    return known


def _sorted(refs: set[TableRef] | None) -> tuple[TableRef, ...] | None:
    return None if refs is None else tuple(sorted(refs))
