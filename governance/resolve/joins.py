"""A join on a hidden column shows its values in the column that it is matched to."""

from collections.abc import Callable

from governance.resolve.outputs import Outputs
from governance.sql.values import Source


def follow_joins(outputs: Outputs, is_hidden: Callable[[Source], bool]) -> None:
    """The hidden side of a join becomes a source of each column that is made from its readable side."""
    for key, matched in outputs.matched.items():
        hidden = list(filter(is_hidden, matched.sources))
        output = outputs.columns.get(key)
        if not (hidden and output):
            continue
        if any(source.is_same_value and is_hidden(source) for source in output.sources):
            continue
        outputs.add_sources(output.path, frozenset(hidden))
