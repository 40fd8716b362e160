"""A column takes one tag, although some hold the values of many keys, each with a tag of its own."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator

from governance.codes import dfe_analytics as codes
from governance.findings import Finding, first_few
from governance.model import TableRef
from governance.sources.dfe_analytics.hiding import Hiding, TaggedKey
from governance.tag_names import Strictness


def strictest(tags: Iterable[str], strictness: Strictness) -> str | None:
    """Where the order is silent, the commonest."""
    return min((tag for tag, _ in Counter(tags).most_common()), key=strictness.rank, default=None)


def sidestepped(
    hidings: Iterable[Hiding], shared_tag: str | None, events: TableRef, strictness: Strictness
) -> Iterator[Finding]:
    """One finding for each pair of tags."""
    causes: dict[tuple[str, str], list[TaggedKey]] = {}
    for key in (key for hiding in hidings for key in hiding.tagged_keys()):
        weaker = next((tag for tag in (shared_tag, *key.held_under) if not strictness.covers(tag, key.tag)), None)
        if weaker:
            causes.setdefault((key.tag, weaker), []).append(key)
    for (tag, weaker), keys in causes.items():
        names = list(dict.fromkeys(key.name for key in keys))
        is_shared = weaker == shared_tag
        where = (
            f"columns that many keys share, such as {events.name}.hidden_data.value" if is_shared else "other columns"
        )
        yield codes.TAG_SIDESTEPPED(
            f"The values of {first_few(names, 5)} should be under the tag {tag}, but are also in {where}, "
            f"under the tag {weaker}.",
            "A column takes one tag. Make the strictest one the call's hiddenPolicyTagLocation, and give every copy "
            f"of a field the same. {order_remedy(weaker, tag)}",
            table=events,
            at=keys[0].at,
        )


def order_remedy(held: str | None, wanted: str | None) -> str:
    return f"If {held} is the stricter, say so:\n  lineage:\n    tag_order: {json.dumps([held, wanted])}"
