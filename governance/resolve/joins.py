"""A join on a hidden column shows its values in the column that it is matched to."""

from collections.abc import Callable, Iterable

from governance.resolve.nodes import CarriedTag
from governance.resolve.outputs import Outputs
from governance.resolve.tag_order import TagOrder
from governance.sql.values import Source


def follow_joins(outputs: Outputs, carried_by: Callable[[Source], Iterable[CarriedTag]], order: TagOrder) -> None:
    """The hidden side of a join becomes a source of each column that is made from its less protected side."""
    for key, matched in outputs.matched.items():
        hidden = [(source, each.tag) for source in matched.sources for each in carried_by(source)]
        output = outputs.columns.get(key)
        if not (hidden and output):
            continue
        own = [each.tag for source in output.sources if source.is_same_value for each in carried_by(source)]
        stricter = (source for source, tag in hidden if all(order.is_stricter(tag, each) for each in own))
        outputs.add_sources(output.path, frozenset(stricter))
