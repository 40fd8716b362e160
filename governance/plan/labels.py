"""Labels: the pipeline's own, and those that carry owners and the opt-in."""

import re
from collections import Counter
from collections.abc import Iterator

from governance.codes import bigquery as codes
from governance.findings import Finding
from governance.model import Access, LiveTable, ResolvedTable, Ruled
from governance.plan import limits
from governance.plan.changes import Aspect, Change

BY_READER = "by_reader"
_FAMILIES = ("catalogue", "owner", "technical_owner")
_OURS = re.compile(rf"(catalogue|{BY_READER})|((?:technical_)?owner)(?:_\d+)?")


def is_ours(key: str, prefix: str) -> bool:
    """Nobody else writes these, so they alone may be removed when they leave the config."""
    return label_family(key, prefix) is not None


def label_family(key: str, prefix: str) -> str | None:
    """Catalogue, owner, technical_owner or by_reader. None for a label that is not ours."""
    found = _OURS.fullmatch(key, len(prefix)) if key.startswith(prefix) else None
    return found and (found[1] or found[2])


def diff_labels(desired: ResolvedTable, live: LiveTable, prefix: str) -> Iterator[Change | Finding]:
    own = dict(_governance_labels(desired))
    by_readers = _families_by_readers(desired, live, own, prefix)
    wanted = {key: value for key, value in desired.labels.items() if not limits.label_problem(key, value)}
    wanted |= {prefix + key: value for key, value in own.items()}
    if by_readers:
        wanted[prefix + BY_READER] = "-".join(sorted(by_readers))
    ours = (key for key in live.labels if is_ours(key, prefix) and label_family(key, prefix) not in by_readers)
    stale = [key for key in ours if key not in wanted]
    yield from (Change(live.ref, Aspect.LABEL, key, live.labels[key], None) for key in stale)
    room = limits.LABELS - len(live.labels) + len(stale)
    for key, value in wanted.items():
        is_new = key not in live.labels
        if is_new:
            room -= 1
        if is_new and room < 0:
            message = f'{live.ref} has no room for the label "{key}": BigQuery allows {limits.LABELS}.'
            yield codes.LABEL_INVALID(message, table=live.ref, at=desired.declared_at)
        elif live.labels.get(key) != value:
            yield Change(live.ref, Aspect.LABEL, key, live.labels.get(key), value)


def _families_by_readers(desired: ResolvedTable, live: LiveTable, own: dict[str, str], prefix: str) -> set[str]:
    """The families set by a pipeline that only reads the table. The keeper leaves them until it declares its own."""
    noted = set(live.labels.get(prefix + BY_READER, "").split("-")) - {""}
    existing = {label_family(key, prefix) for key in live.labels}
    named = {family for family in _FAMILIES if family in own}
    if desired.access is Access.KEEP:
        opted_out = {"catalogue"} if desired.catalogue is False else set()
        return (noted & existing) - named - opted_out
    removed = {family for family in _FAMILIES if desired.may_replace(Ruled(family))} - named
    return (noted | (named - existing)) - removed


def _governance_labels(table: ResolvedTable) -> Iterator[tuple[str, str]]:
    seen: Counter[str] = Counter()
    for owner in table.owners:
        key = "owner" if owner.role == "business" else "technical_owner"
        seen[key] += 1
        numbered = key if seen[key] == 1 else f"{key}_{seen[key]}"
        yield numbered, _label_value(owner.id)
    if table.catalogue:
        yield "catalogue", "true"


def _label_value(text: str) -> str:
    value = "".join(each if limits.is_label_character(each) else "_" for each in text.lower())
    return value[: limits.LABEL_LENGTH].encode()[: limits.LABEL_BYTES].decode(errors="ignore")
