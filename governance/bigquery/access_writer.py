"""Makes changes to taxonomies. Each is looked for first, so a run that was cut short can simply be run again."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import count, groupby
from typing import Any

from google.api_core.exceptions import Aborted, ClientError

from governance.access import Place, Tag, Taxonomy, member_key, members
from governance.bigquery.access_api import edit_policy, to_grants, to_stamp
from governance.bigquery.service import pause_after_conflict
from governance.bigquery.warehouse import Warehouse
from governance.codes import bigquery as codes
from governance.findings import Finding, ServiceError
from governance.plan.access import AccessChange, Part, in_order, misplaced
from governance.plan.staleness import Baseline
from governance.storage.journal import Journal

_CONFLICT_TRIES = 12
_ENFORCING = (Part.MASK, Part.ENFORCEMENT)


class AccessWriter:
    def __init__(self, warehouse: Warehouse, journal: Journal | None, baseline: Baseline | None = None) -> None:
        """`baseline` is a saved plan's."""
        self._baseline = baseline
        self._warehouse = warehouse
        self._taxonomies = warehouse.taxonomies
        self._api = warehouse.taxonomies.api
        self._journal = journal
        self.made: list[AccessChange] = []
        self.left: list[AccessChange] = []
        self.stale: list[AccessChange] = []
        """Those of `left` that were undone since the plan was saved."""
        self.findings: list[Finding] = []

    def write(self, changes: Iterable[AccessChange]) -> None:
        by_place: dict[Place, list[AccessChange]] = {}
        for change in in_order(changes):
            by_place.setdefault(change.place, []).append(change)
        for own in by_place.values():
            self._write_taxonomy(own)
        if by_place:
            self._warehouse.tags.forget()

    def is_due(self, change: AccessChange) -> bool:
        """For a reader. If that cannot be told, it is taken to be."""
        with suppress(ServiceError):
            live = self._taxonomies.find(change.place)
            if live and change.rule:
                live = self._with_masks(live, change)
            return bool(live and _due([change], self._api.get_policy(_policy_of(live, change))))
        return True

    def _write_taxonomy(self, changes: list[AccessChange]) -> None:
        for _, group in groupby(changes, lambda change: (change.part, change.tag, change.rule)):
            step = list(group)
            waiting = [change for change in step if any(_waits_for(change, each) for each in self.left)]
            self.left += (change for change in waiting if not self._is_made(change))
            step = [change for change in step if change not in waiting]
            if not step:
                continue
            try:
                self._write_step(step)
            except ServiceError as error:
                self.findings += error.findings
                self.left += step
            else:
                self.left += (change for change in step if change in self.stale)

    def _is_made(self, change: AccessChange) -> bool:
        """As by an earlier run of the same saved plan."""
        with suppress(ServiceError):
            return not self.is_due(change) if change.member else self._exists(change)
        return False

    def _write_step(self, step: list[AccessChange]) -> None:
        """One thing to create, or the readers of one policy."""
        first = step[0]
        if first.member:
            self._edit_policy(_policy_of(self._live(first), first), step)
        elif not self._exists(first):
            self._create(first)

    def _live(self, change: AccessChange) -> Taxonomy:
        live = self._taxonomies.find(change.place)
        if live is None:
            raise _gone(change.place.title, change.place)
        return self._with_masks(live, change) if change.rule else live

    def _exists(self, change: AccessChange) -> bool:
        if change.part is Part.TAXONOMY:
            return self._taxonomies.find(change.place) is not None
        live = self._live(change)
        if change.part is Part.TAG:
            tag = live.tag(change.tag or "")
            # Someone else has made it since the plan, which counted on its parent's readers.
            finding = tag and misplaced(live.place, tag, change.parent, locks_out=True)
            if finding:
                raise ServiceError(finding)
            return tag is not None
        if change.part is Part.MASK:
            return _tag(live, change.tag).mask(change.rule) is not None
        return live.is_enforced

    def _with_masks(self, live: Taxonomy, change: AccessChange) -> Taxonomy:
        live = self._taxonomies.with_policies(live, [change.tag or ""])
        if _tag(live, change.tag).masks is None:
            raise ServiceError(self._taxonomies.refusals[live.place.parent])
        return live

    def _call_for(self, change: AccessChange) -> Callable[[], bool]:
        if change.part is Part.TAXONOMY:
            return partial(self._api.create_taxonomy, change.place)
        live = self._live(change)
        if change.part is Part.TAG:
            parent = _tag(live, change.parent).name if change.parent else None
            return partial(self._api.create_tag, live.name, change.tag or "", parent)
        if change.part is Part.MASK:
            return partial(self._api.create_mask, _tag(live, change.tag).name, change.rule or "")
        return partial(self._api.enforce, live.name)

    def _create(self, change: AccessChange) -> None:
        call = self._call_for(change)
        self._intend([change])
        is_new = call()
        self._taxonomies.forget()
        if not (is_new or self._exists(change)):
            raise _taken(change)
        self.made.append(change)

    def _edit_policy(self, resource: str, changes: list[AccessChange]) -> None:
        unsure: list[AccessChange] = []
        number = None
        for attempt in range(_CONFLICT_TRIES):
            policy = self._api.get_policy(resource)
            due = _due(changes, policy)
            self._landed(number, [each for each in unsure if each not in due])
            self._refuse_stale(resource, policy, changes, due)
            due = [each for each in due if each not in self.stale]
            if not due:
                return
            for change in due:
                edit_policy(policy, change.role, change.member or "", removes=change.removes)
            number, attempts = self._intend(due), count()
            try:
                self._api.set_policy(resource, policy, attempts.__next__)
            except ServiceError as error:
                # After a retry, a refusal may only mean that an earlier attempt landed and its reply was lost.
                unsure = [] if next(attempts) == 1 and isinstance(error.__cause__, ClientError) else due
                if self._journal and number and not unsure:
                    self._journal.refused(number)
                if not isinstance(error.__cause__, Aborted):
                    raise
                pause_after_conflict(attempt)
            else:
                self._landed(number, due)
                return
        message = f"{resource} was changed by another writer {_CONFLICT_TRIES} times while its readers were being set."
        raise ServiceError(codes.WRITE_CONFLICT(message, "Run again when the other job has finished."))

    def _refuse_stale(self, resource: str, policy: Any, changes: list[AccessChange], due: list[AccessChange]) -> None:
        stale = self._baseline.stale(resource, to_stamp(policy), changes, due) if self._baseline else []
        new = [each for each in stale if each not in self.stale]
        self.stale += new
        self.findings += map(_stale, new)

    def _landed(self, number: int | None, changes: list[AccessChange]) -> None:
        self.made += changes
        if self._journal and number and changes:
            self._journal.landed(number)

    def _intend(self, changes: list[AccessChange]) -> int | None:
        """Access is never changed without a record."""
        number = self._journal.intend((), changes) if self._journal else None
        if self._journal and self._journal.failure:
            raise ServiceError(self._journal.failure)
        return number


def _due(changes: list[AccessChange], policy: Any) -> list[AccessChange]:
    present = members(to_grants(policy), changes[0].role)
    return [each for each in changes if (member_key(each.member or "") in present) == each.removes]


def _waits_for(change: AccessChange, failed: AccessChange) -> bool:
    if change.place != failed.place:
        return False
    # To enforce a taxonomy whose readers are not all in would lock them out.
    if failed.part is Part.TAXONOMY or change.part in _ENFORCING:
        return failed.part in (Part.TAXONOMY, Part.TAG) or (failed.part is Part.READER and failed.grants)
    if change.removes and failed.grants and failed.part is change.part:
        # The grant that failed may be the one that was to replace it.
        return failed.tag == change.tag or failed.member == change.member
    return failed.member is None and failed.tag in (change.tag, change.parent)


def _policy_of(live: Taxonomy, change: AccessChange) -> str:
    tag = _tag(live, change.tag)
    if change.part is Part.READER:
        return tag.name
    mask = tag.mask(change.rule)
    if mask is None:
        raise _gone(f"The mask {change.rule} of {change.title}", live.place)
    return mask.name


def _tag(live: Taxonomy, title: str | None) -> Tag:
    tag = live.tag(title or "")
    if tag is None:
        raise _gone(f"{live.place.title}/{title}", live.place)
    return tag


def _stale(change: AccessChange) -> Finding:
    what = "granted" if change.grants else "removed"
    return codes.PLAN_STALE(
        f'The readers of "{change.title}" in {change.place.location} have changed since the plan was saved. '
        f"{change.member} is not {what}, as that may have been done already and undone on purpose.",
        "Make a new plan.",
    )


def _taken(change: AccessChange) -> ServiceError:
    message = f'Cannot {change.action} for "{change.title}" in {change.place.location}: its name is taken.'
    remedies = {
        Part.TAXONOMY: "A taxonomy's name is unique in the organisation. Choose another, or use its project.",
        Part.MASK: "Its data policy has been given another rule. Restore the rule, or declare the new one.",
    }
    return ServiceError(codes.SERVICE_FAILED(message, remedies.get(change.part)))


def _gone(name: str, place: Place) -> ServiceError:
    return ServiceError(codes.TAG_NOT_FOUND(f"{name} is not in {place.location} any more.", "Run `governance sync`."))
