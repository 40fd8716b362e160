"""Whether a saved plan's change to a reader has been made already, and undone since."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from governance.access import Stamp
from governance.plan.access import AccessChange

_NEVER_SET = Stamp.of("ACAB", frozenset())
"""What IAM answers for a policy that nobody has written. Once emptied again, it has another etag."""


class Baseline(NamedTuple):
    stamps: Mapping[str, Stamp]
    """By resource: each policy as the plan saw it."""
    made_since: Collection[AccessChange]
    """By the runs whose journals are at hand."""

    def stale(
        self, resource: str, now: Stamp, changes: Sequence[AccessChange], due: Sequence[AccessChange]
    ) -> list[AccessChange]:
        """Of the changes to one policy that are `due`. IAM keeps no history, so this goes by the traces they left."""
        seen = self.stamps.get(resource, _NEVER_SET)
        if now.etag == seen.etag:
            return []
        was_changed_back = now.digest == seen.digest
        # A policy's grants are made in one write, so a run that is killed leaves all of them or none.
        was_granted = any(each.grants and each not in due for each in changes)

        def is_stale(change: AccessChange) -> bool:
            is_journalled = change in self.made_since or change.reversed() in self.made_since
            return was_changed_back or is_journalled or (was_granted and change.grants)

        return list(filter(is_stale, due))
