"""The one decision, for each fact of an entity: set it, remove it, or leave it to whoever set it. It does no I/O."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from governance.catalogue import facts
from governance.catalogue.aspects import Edits
from governance.catalogue.current import CurrentEntity
from governance.catalogue.definitions import implied_by
from governance.catalogue.describe import documentation_tags, rolled_up
from governance.catalogue.desired import DesiredEntity
from governance.catalogue.facts import Fact, Facts
from governance.catalogue.job import Job
from governance.catalogue.meta import rule_gives_owner
from governance.catalogue.plan import EntityChange, compress
from governance.catalogue.record import Claim, Claims, ManagedEntity, digest
from governance.catalogue.urns import type_of
from governance.catalogue.writes import Mode, entity_writes
from governance.codes import catalogue as codes
from governance.findings import Finding
from governance.model import Access, ResolvedTable, Ruled
from governance.plan.descriptions import is_in_sync

# People cannot edit these in DataHub, and the config is their source. For all else, a person's value wins.
_CONFIG_WINS = (facts.PROPERTY, facts.DESCRIPTION)


@dataclass(frozen=True)
class EntityDiffer:
    job: Job
    mode: Mode
    opt_in: Fact
    may_remove: bool

    def diff(self, desired: DesiredEntity, current: CurrentEntity) -> EntityChange:
        wanted = _wanted(desired, current)
        yielded = set(self._left_to_builder(wanted, desired.table, current))
        wanted = {fact: value for fact, value in wanted.items() if fact not in yielded}
        edits, claims, conflicts = self._additions(wanted, desired, current)
        conflicts += sorted(fact for fact in yielded if fact.kind == facts.OWNER and fact not in current.facts)
        removals, retained = self._removals(wanted, desired, current)
        edits |= removals
        claims |= retained
        if desired.clear_opt_in and self.may_remove and self.opt_in not in edits:
            claims.pop(self.opt_in, None)
            if self.opt_in in current.facts or self.mode is Mode.BLIND:
                edits[self.opt_in] = None

        writes = entity_writes(current, edits, desired.defaults, self.mode)
        managed = self._managed(desired, current, wanted, claims)
        outgoing = _outgoing_claims(edits, current)
        is_table = desired.table is not None and type_of(current.urn) == "dataset"
        is_accounted_for = any(self.opt_in in each for each in (wanted, claims, edits, current.shared))
        foreign_opt_in = self.opt_in in current.facts and not is_accounted_for
        return EntityChange(
            writes=compress(writes, len(self.job.resolution.tables)),
            size=len(writes),
            managed=managed if managed.claimed or is_table else None,
            interim=managed.also_claiming(outgoing) if outgoing else None,
            removed=self._net_removals(edits, wanted, current),
            to_define=tuple(implied_by(wanted)),
            findings=tuple(_left_alone(desired.table, conflicts, foreign_opt_in)) if desired.table else (),
        )

    def _left_to_builder(self, wanted: Facts, table: ResolvedTable | None, current: CurrentEntity) -> Iterator[Fact]:
        """On another config's table we only fill gaps. These facts would change its answer by standing beside it."""
        if not (table and current.is_built_by_another) or table.is_built:
            return
        if not table.may_replace(Ruled("catalogue")):
            yield self.opt_in
        verdicts = documentation_tags(self.job.config)
        if any(tag in current.shared for tag in verdicts):
            yield from verdicts
        if table.access is not Access.KEEP and not rule_gives_owner(table, self.job.config):
            yield from _second_owners(wanted, current)

    def _additions(
        self, wanted: Facts, desired: DesiredEntity, current: CurrentEntity
    ) -> tuple[Edits, Claims, list[Fact]]:
        """The edits, our claims on what is wanted, and the facts for which someone else's value stays."""
        if self.mode is Mode.BLIND and not current.facts:
            return dict(wanted), {}, []
        edits: Edits = {}
        claims, conflicts = {}, []
        only_fills = current.is_built_by_another and desired.table and desired.table.access is Access.FILL
        for fact, value in wanted.items():
            now, stored, claim = current.facts.get(fact), current.stored.get(fact), current.claims.get(fact)
            # A value that we share with the table's builder is not ours to change.
            ours = _is_ours(now, claim) and not (only_fills and fact in current.shared)
            displaced = claim.displaced if claim else None
            if now == value:
                set_by_others = not ours and stored == value and fact not in current.shared
                if set_by_others and not self.job.config.datahub.adopt_existing:
                    continue
            elif fact.kind == facts.DOMAIN and _has_other_domain(current):
                conflicts.append(fact)
                continue
            elif now is None or ours:
                edits[fact] = value
            elif fact.kind == facts.DESCRIPTION and is_in_sync(value, now, desired.table):
                continue
            elif fact.kind in _CONFIG_WINS and _is_keeper(fact, desired, current):
                edits[fact] = value
                if now == stored and fact.kind == facts.PROPERTY:
                    displaced = now
            else:
                conflicts.append(fact)
                continue
            claims[fact] = Claim((digest(value),), displaced=displaced)
        return edits, claims, conflicts

    def _removals(self, wanted: Facts, desired: DesiredEntity, current: CurrentEntity) -> tuple[Edits, Claims]:
        """The edits that undo what is no longer wanted, and the claims that stay because this run cannot tell."""
        edits, retained = {}, {}
        for fact, claim in current.claims.items():
            if fact in wanted:
                continue
            from_unseen_table = (
                self.job.resolution.partial and not desired.gone and fact.kind in facts.FROM_OTHER_TABLES
            )
            unknown = claim.live and (from_unseen_table or not desired.judges_live_claims)
            unsure = (fact.kind in desired.unsure or fact in desired.unsure) and fact != self.opt_in
            if unknown or unsure or not self.may_remove:
                retained[fact] = claim
                continue
            # A table's description outlives the config's, as it does in BigQuery.
            stays = fact.kind == facts.DESCRIPTION or fact in current.shared
            if not stays and _is_ours(current.facts.get(fact), claim):
                edits[fact] = claim.displaced
        return edits, retained

    def _net_removals(self, edits: Edits, wanted: Facts, current: CurrentEntity) -> int:
        """A new owner or tag in place of an old one is a change, not a removal. Nothing takes the opt-in's place."""
        removed = [fact for fact, value in edits.items() if value is None or fact not in wanted]
        if not removed:
            return 0
        added = [fact for fact, value in edits.items() if value is not None and fact not in current.facts]
        removed_kinds = Counter((fact.kind, fact == self.opt_in) for fact in removed)
        added_kinds = Counter((fact.kind, fact == self.opt_in) for fact in added)
        return (removed_kinds - added_kinds).total()

    def _managed(self, desired: DesiredEntity, current: CurrentEntity, wanted: Facts, claims: Claims) -> ManagedEntity:
        old, declared, overruled = current.managed or desired.managed, desired.declared, current.overruled
        rolls_up = rolled_up((*wanted, *claims), self.opt_in, self.job.config.datahub.roll_up_tags)
        live = old.live or declared is not None
        managed = replace(desired.managed, live=live, rolls_up=rolls_up, claimed=old.claimed, packed=old.packed)
        if declared is not None:
            # Note where BigQuery made a difference, for the runs that do not read it.
            judged = claims.keys() & wanted.keys()
            claims = claims | {fact: claims[fact]._replace(live=declared.get(fact) != wanted[fact]) for fact in judged}
            overruled = {fact: digest(value) for fact, value in declared.items() if wanted.get(fact) != value}
        if self.mode is Mode.BLIND or (claims, overruled) == (current.claims, current.overruled):
            return managed
        return managed.with_claims(claims, overruled)


def _wanted(desired: DesiredEntity, current: CurrentEntity) -> Facts:
    needless = [fact for fact in desired.shown if fact not in current.claims]
    if not desired.judges_live_claims:
        needless += [fact for fact, was in current.overruled.items() if digest(desired.facts.get(fact, "")) == was]
    wanted = dict(desired.facts)
    for fact in needless:
        wanted.pop(fact, None)
    return wanted


def _second_owners(wanted: Facts, current: CurrentEntity) -> list[Fact]:
    """An owner that once filled a gap makes way for another config's, but stays beside one that a person adds."""
    owners = [fact for fact in wanted if fact.kind == facts.OWNER]
    if any(fact.kind == facts.OWNER for fact in current.shared):
        return owners
    if any(fact.kind == facts.OWNER and fact not in current.claims for fact in current.facts):
        return [fact for fact in owners if fact not in current.claims]
    return []


def _has_other_domain(current: CurrentEntity) -> bool:
    """DataHub shows only an entity's first domain."""
    return any(fact.kind == facts.DOMAIN and fact not in current.claims for fact in current.facts)


def _is_keeper(fact: Fact, desired: DesiredEntity, current: CurrentEntity) -> bool:
    """Whether our value takes the place of someone else's. A table's builder has the last word among pipelines."""
    table = desired.table
    ruled = Ruled("meta", fact.name) if fact.kind == facts.PROPERTY else Ruled(fact.kind)
    if table and not table.may_replace(ruled):
        return False
    return fact not in current.shared or (desired.managed.built and not current.is_built_by_another)


def _outgoing_claims(edits: Edits, current: CurrentEntity) -> Claims:
    """Claims on our values that these edits will replace or remove. They must last until the edits have landed."""
    return {
        fact: claim._replace(digests=(digest(current.stored[fact]),))
        for fact, claim in current.claims.items()
        if fact in edits and _is_ours(current.stored.get(fact), claim)
    }


def _is_ours(value: str | None, claim: Claim | None) -> bool:
    return claim is not None and value is not None and digest(value) in claim.digests


def _left_alone(table: ResolvedTable, conflicts: list[Fact], foreign_opt_in: bool) -> Iterator[Finding]:
    for fact in conflicts:
        message = f"{table.ref}: someone set another value for the {fact} in DataHub, and it stays."
        yield codes.VALUE_KEPT(message, "Clear it there to get the config's.", table=table.ref, at=table.declared_at)
    if foreign_opt_in:
        message = f"{table.ref} is not opted in, but someone else gave it the opt-in tag in DataHub, so it stays."
        remedy = "Opt it in, or remove the tag with `catalogue: false` in a rule."
        yield codes.OPT_IN_NOT_OURS(message, remedy, table=table.ref, at=table.declared_at)
