"""How sure a term in a name is to mean personal data, in its surroundings."""

from governance.config.scan import Confidence
from governance.scan.names import Subject, TermMatch
from governance.scan.records import WITHOUT_PEOPLE, About, RecordContext, beside, named_for
from governance.scan.signs import CONTACT_DETAILS
from governance.scan.vocabulary import Noun, Strength

LOW, MEDIUM, HIGH = Confidence
_PLACES = frozenset(["address", "location"])
# Beside user_id, a latitude or an income is the user's, whereas a city or a document number may be anything's.
_FOLLOW_A_KEY = frozenset(["location", "financial", "online-id"])
# Even in a table of things or of totals, these are mostly a person's.
_SELDOM_A_THINGS = frozenset(["email", "contact", "online-id", "official-id", "credential"])
_DELIVERIES = frozenset(["shipping", "delivery"])

Weight = tuple[Confidence, str | None]
"""With what in the surroundings decided it."""


def weigh(match: TermMatch, record: RecordContext, described_owner: Subject | None) -> Weight | None:
    strength, has_suffix, category = match.term.strength, match.has_suffix, match.term.category
    owner = match.subject or described_owner
    if owner and _is_each_row(owner, record):
        owner = owner._replace(noun=Noun.PERSON)
    elif owner and _is_an_organisation(owner, match, record):
        owner = owner._replace(noun=Noun.IMPERSONAL)
    personal = owner is not None and owner.noun is Noun.PERSON
    if category.trait and _is_nobodys_trait(match, record, personal):
        return LOW, None
    if strength is Strength.CERTAIN:
        return (MEDIUM if has_suffix else HIGH), None
    if category.name == "credential" and strength is Strength.USUAL:
        return (LOW if has_suffix else MEDIUM), None
    if owner and owner.noun is Noun.IMPERSONAL:
        # In a person's record, "business_contactable_email" is not the business's as "business_email" may be.
        if not (match.has_qualifier and record.among_people and category.name in CONTACT_DETAILS):
            return None
        owner = None
    why = f'it belongs to a person ("{owner.word}")' if owner and personal else record.among_people
    if strength is Strength.OWNED:
        return None if has_suffix else _owned(match, record, owner, why)
    if not personal and _is_the_records_own(match, record):
        # An organisation's email or phone is often one person's.
        return (LOW, None) if category.name in CONTACT_DETAILS and not has_suffix else None
    if not why and category.name in _PLACES and _is_named_for_a_place(record):
        return None
    if strength is not Strength.USUAL:
        return _ambiguous(match, record, why)
    return _usual(match, record, why)


def is_weak(match: TermMatch, record: RecordContext) -> bool:
    """For a guess of less than high confidence: whether it could as well be an organisation's or a thing's."""
    category, is_plain = match.term.category.name, match.term.strength >= Strength.USUAL
    if category in _PLACES and not is_plain:
        return True
    if record.has_people or not _DELIVERIES.isdisjoint(match.prefix + match.term.words):
        return False
    return not (is_plain and not match.has_suffix and category in _SELDOM_A_THINGS | {"name"})


def _is_each_row(owner: Subject, record: RecordContext) -> bool:
    """Where providers have dates of birth and licence numbers, `provider_name` is a person's."""
    return owner.noun is Noun.IMPERSONAL and record.words == (owner.word,) and record.signs.is_somebody


def _is_an_organisation(owner: Subject, match: TermMatch, record: RecordContext) -> bool:
    """Among industries and websites, a `recipient_zip` or a `customer_name` is a firm's."""
    if record.about not in WITHOUT_PEOPLE or record.person_key or match.term.category.name in _SELDOM_A_THINGS:
        return False
    if _reaches_a_clients_staff(match, record):
        return False
    is_each_row = record.signs.describes_organisations and owner.word in record.words
    return is_each_row or (owner.is_party and not record.signs.person)


def _is_named_for_a_place(record: RecordContext) -> bool:
    is_impersonal = record.subject is not None and record.subject.noun is Noun.IMPERSONAL
    return is_impersonal and not record.signs.names_somebody


def _is_nobodys_trait(match: TermMatch, record: RecordContext, personal: bool) -> bool:
    """It labels a group, as in totals by gender, or is one of a list of codes."""
    if record.about in (About.TOTALS, About.CODES):
        return match.term.strength > Strength.OWNED
    is_impersonal = record.about is About.ORGANISATIONS and not (personal or record.person_key)
    return is_impersonal and match.term.category.special and match.term.strength is Strength.CERTAIN


def _is_the_records_own(match: TermMatch, record: RecordContext) -> bool:
    """Whether it belongs to the organisation or the thing that each row is."""
    if record.about in (About.THINGS, About.TOTALS, About.CODES):
        return match.term.category.name not in _SELDOM_A_THINGS
    return record.about is About.ORGANISATIONS and not _reaches_a_clients_staff(match, record)


def _reaches_a_clients_staff(match: TermMatch, record: RecordContext) -> bool:
    """Among client firms, `phone` is the firm's, whereas `keyholder_phone` is somebody's."""
    if record.named is None or record.named.noun is not Noun.PERSON:
        return False
    has_other_owner = match.subject is not None and match.subject.word != record.named.word
    return match.term.category.name in CONTACT_DETAILS and (match.has_qualifier or has_other_owner)


def _usual(match: TermMatch, record: RecordContext, why: str | None) -> Weight:
    category = match.term.category
    if match.has_suffix:
        why = why or (record.tied_to_people if category.special else None)
        return (MEDIUM if why and (category.trait or not match.names_a_thing) else LOW), why
    if match.may_be_a_things:
        neighbour = record.signs.people.get(match.prefix)
        return (MEDIUM, beside(neighbour)) if neighbour else (LOW, None)
    return (HIGH if why else MEDIUM), why


def _ambiguous(match: TermMatch, record: RecordContext, why: str | None) -> Weight | None:
    strength, has_suffix, category = match.term.strength, match.has_suffix, match.term.category
    signs = record.signs
    if category.name in _PLACES and (match.prefix in signs.addresses or "address" in record.words + match.prefix):
        why = "it is part of an address"
    elif strength is Strength.IN_ADDRESS:
        return (MEDIUM, why) if why and match.prefix in signs.cities and not has_suffix else None
    elif not why and category.name in CONTACT_DETAILS and match.prefix in signs.people:
        why = beside(signs.people[match.prefix])
    elif not why and (category.name in _FOLLOW_A_KEY or (category.trait and not match.subject)):
        why = record.tied_to_people
    if strength is Strength.POSSIBLE:
        return (LOW, why) if why and not has_suffix else None
    if why:
        return (LOW if has_suffix else MEDIUM), why
    return None if has_suffix else (LOW, None)


def _owned(match: TermMatch, record: RecordContext, owner: Subject | None, why: str | None) -> Weight | None:
    if owner and owner.noun is Noun.PERSON and not match.has_qualifier:
        # Alone, an `operator_name` may be a firm's.
        is_sure = not owner.is_party or record.among_people or match.prefix in record.signs.people
        return (HIGH, why) if is_sure else (MEDIUM, f'"{owner.word}" may mean a person')
    neighbour = record.signs.people.get(match.prefix)
    if owner or match.has_qualifier:
        return (MEDIUM, beside(neighbour)) if neighbour and match.prefix and not owner else None
    if record.named and record.named.noun is Noun.PERSON and record.about not in WITHOUT_PEOPLE:
        return HIGH, named_for(record, record.named.word)
    # "name" beside "email" in `orders` is somebody's, whereas "weight" there is the order's.
    may_borrow = not record.named or (record.named.noun is Noun.THING and match.term.category.name != "health")
    # Beside `shipping_name`, the person is named already.
    is_named_already = record.named and match.term.words == ("name",) and "name" in record.signs.categories
    may_borrow = record.signs.is_somebody or (may_borrow and not (record.about in WITHOUT_PEOPLE or is_named_already))
    if neighbour and (match.prefix or may_borrow):
        return MEDIUM, beside(neighbour)
    return None
