"""How sure a term in a name is to mean personal data, in its surroundings."""

from governance.config.scan import Confidence
from governance.scan.names import Subject, TermMatch
from governance.scan.records import CONTACT_DETAILS, RecordContext, beside
from governance.scan.vocabulary import Noun, Strength

LOW, MEDIUM, HIGH = Confidence
_PLACES = frozenset(["address", "location"])
# Beside user_id, a latitude or an income is the user's, whereas a city or a document number may be anything's.
_FOLLOW_A_KEY = frozenset(["location", "financial"])

Weight = tuple[Confidence, str | None]
"""With what in the surroundings decided it."""


def weigh(match: TermMatch, record: RecordContext, described_owner: Subject | None) -> Weight | None:
    strength, has_suffix, category = match.term.strength, match.has_suffix, match.term.category
    if strength is Strength.CERTAIN:
        return (MEDIUM if has_suffix else HIGH), None
    if category.name == "credential" and strength is Strength.USUAL:
        return (LOW if has_suffix else MEDIUM), None
    owner = match.subject or described_owner
    if owner and owner.noun is Noun.IMPERSONAL:
        # In a person's record, "business_contactable_email" is not the business's as "business_email" may be.
        if not (match.has_qualifier and record.among_people and category.name in CONTACT_DETAILS):
            return None
        owner = None
    personal = owner is not None and owner.noun is Noun.PERSON
    why = f'it belongs to a person ("{owner.word}")' if owner and personal else record.among_people
    if strength is Strength.OWNED:
        return None if has_suffix else _owned(match, record, owner, why)
    if not personal and record.is_impersonal:
        # An organisation's email or phone is often one person's.
        return (LOW, None) if category.name in CONTACT_DETAILS and not has_suffix else None
    if not why and category.name in _PLACES and record.subject and record.subject.noun is Noun.IMPERSONAL:
        return None
    if strength is not Strength.USUAL:
        return _ambiguous(match, record, why)
    if has_suffix:
        why = why or (record.tied_to_people if category.special else None)
        return (MEDIUM if why and (category.trait or not match.names_a_thing) else LOW), why
    return (HIGH if why else MEDIUM), why


def _ambiguous(match: TermMatch, record: RecordContext, why: str | None) -> Weight | None:
    strength, has_suffix, category = match.term.strength, match.has_suffix, match.term.category
    if category.name in _PLACES and (match.prefix in record.addresses or "address" in record.words + match.prefix):
        why = "it is part of an address"
    elif strength is Strength.IN_ADDRESS:
        return None
    elif not why and category.name in CONTACT_DETAILS and match.prefix in record.signs:
        why = beside(record.signs[match.prefix])
    elif not why and (category.name in _FOLLOW_A_KEY or (category.trait and not match.subject)):
        why = record.tied_to_people
    if strength is Strength.POSSIBLE:
        return (LOW, why) if why and not has_suffix else None
    if why:
        return (LOW if has_suffix else MEDIUM), why
    return None if has_suffix else (LOW, None)


def _owned(match: TermMatch, record: RecordContext, owner: Subject | None, why: str | None) -> Weight | None:
    if owner and owner.noun is Noun.PERSON and not match.has_qualifier:
        return HIGH, why
    neighbour = record.signs.get(match.prefix)
    if owner or match.has_qualifier:
        return (MEDIUM, beside(neighbour)) if neighbour and match.prefix and not owner else None
    if record.named and record.named.noun is Noun.PERSON:
        return HIGH, f'its {record.where} is about people ("{record.named.word}")'
    # "name" beside "email" in `orders` is somebody's, whereas "weight" there is the order's.
    may_borrow = not record.named or (record.named.noun is Noun.THING and match.term.category.name != "health")
    if neighbour and (match.prefix or may_borrow):
        return MEDIUM, beside(neighbour)
    return None
