"""A table has one keeper. On any other table, a run only sets tags and fills gaps."""

from collections.abc import Iterator, Sequence

from governance.codes import bigquery as codes
from governance.findings import Finding, first_few
from governance.model import ForeignKey, LiveTable, ResolvedTable, Ruled
from governance.plan.changes import Aspect, Change
from governance.plan.labels import BY_READER, label_family

HOW_TO_KEEP = "give the value in a `tables` rule, or list the dataset in an environment"


def permitted(
    changes: Sequence[Change], table: ResolvedTable, live: LiveTable, label_prefix: str
) -> Iterator[Change | Finding]:
    """The changes that this run may make, and one finding for the values that it would have replaced."""
    kept = []
    for change in changes:
        if table.may_replace(_ruled(change, label_prefix)) or _fills_gap(change, live, label_prefix):
            yield change
        elif not change.removes:
            kept.append(f"{change.aspect} {change.target or ''}".strip())
    if kept:
        yield codes.VALUE_KEPT(
            f"{table.ref} is not built by this pipeline, so it keeps its own {first_few(kept, 5)}.",
            f"If the table is yours to describe, {HOW_TO_KEEP}.",
            table=table.ref,
            at=table.declared_at,
        )


def _ruled(change: Change, label_prefix: str) -> Ruled:
    target = (change.target or "").lower()
    if change.aspect is Aspect.LABEL:
        return Ruled(label_family(target, label_prefix) or "label")
    key = change.old or change.new
    return Ruled.foreign_key(key.columns) if isinstance(key, ForeignKey) else Ruled(change.aspect, target)


def _fills_gap(change: Change, live: LiveTable, label_prefix: str) -> bool:
    if change.aspect is Aspect.POLICY_TAG:
        return True  # Whether a tag may be replaced has been settled, since a refusal can be an error.
    if isinstance(change.new, ForeignKey):
        return all(Ruled.foreign_key(key.columns) != _ruled(change, label_prefix) for key in live.foreign_keys)
    # A second owner would change who the owners are.
    family = label_family(change.target or "", label_prefix) if change.aspect is Aspect.LABEL else None
    if family == BY_READER:
        return True
    has_family = family and any(label_family(key, label_prefix) == family for key in live.labels)
    return change.old is None and not has_family
