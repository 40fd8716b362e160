"""How the taxonomies differ from the config. Nothing is ever deleted, and enforcement is never turned off."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from urllib.parse import quote, unquote

from governance.access import MASKED_READER, READER, Grant, Grants, Mask, Place, Tag, Taxonomy, member_key, members
from governance.codes import access as codes
from governance.config.taxonomies import TagSettings, TaxonomySettings
from governance.findings import Finding, Severity
from governance.model import Location
from governance.tag_names import parse_tag

_PLANNED = "new:"


class Part(StrEnum):
    """In the order of writing. A mask enforces its taxonomy, so it too comes after the readers."""

    TAXONOMY = "taxonomy"
    TAG = "tag"
    READER = "reader"
    MASK = "mask"
    MASKED_READER = "masked reader"
    ENFORCEMENT = "enforcement"


@dataclass(frozen=True, slots=True)
class AccessChange:
    place: Place
    part: Part
    tag: str | None = None
    parent: str | None = None
    rule: str | None = None
    member: str | None = None
    removes: bool = False
    """Only a reader is ever removed."""

    @property
    def grants(self) -> bool:
        return self.member is not None and not self.removes

    @property
    def title(self) -> str:
        return f"{self.place.title}/{self.tag}" if self.tag else self.place.title

    @property
    def action(self) -> str:
        can = "can no longer" if self.removes else "can"
        match self.part:
            case Part.READER:
                return f"{self.member} {can} read"
            case Part.MASKED_READER:
                return f"{self.member} {can} read masked values ({self.rule})"
            case Part.MASK:
                return f"add the mask {self.rule}"
            case Part.ENFORCEMENT:
                return "turn on enforcement"
        return f"create the {self.part}" + (f", under {self.parent}" if self.parent else "")

    @property
    def role(self) -> str:
        return READER if self.part is Part.READER else MASKED_READER

    def reversed(self) -> AccessChange:
        return replace(self, removes=not self.removes)


def in_order(changes: Iterable[AccessChange]) -> list[AccessChange]:
    """Grants come before removals, so that a reader who moves to another tag can read throughout."""
    return sorted(changes, key=lambda change: (list(Part).index(change.part), change.removes))


def diff_taxonomy(
    declared: TaxonomySettings,
    place: Place,
    live: Taxonomy | None,
    at: Location,
    others: Sequence[TaxonomySettings] | None,
    *,
    remove_readers: bool,
) -> Iterator[AccessChange | Finding]:
    """`others` are other environments' declarations of the same taxonomy, or None if they are not known."""
    if live is None:
        yield AccessChange(place, Part.TAXONOMY)
    for title in sorted(declared.tags, key=lambda title: len(declared.upwards(title))):
        settings, tag = declared.tags[title], live.tag(title) if live else None
        subject = AccessChange(place, Part.TAG, title)
        if tag is None:
            yield replace(subject, parent=declared.parent(title))
        for change in _diff_tag(subject, settings, tag or Tag("", title, None, frozenset(), ())):
            if not change.removes:
                yield change
            elif others is None:
                yield unlisted(
                    change, at, "Another environment may list it by a variable. Set its own, or revoke this by hand."
                )
            elif not any(_lists(other, change) for other in others):
                yield change if remove_readers else unlisted(change, at, "List it, or run with --remove-readers.")
    if not (live and live.is_enforced):
        yield AccessChange(place, Part.ENFORCEMENT)


def _lists(declared: TaxonomySettings, grant: AccessChange) -> bool:
    by_title = {title.lower(): settings for title, settings in declared.tags.items()}
    tag = by_title.get((grant.tag or "").lower(), TagSettings())
    masked = tag.mask.readers if tag.mask and tag.mask.rule == grant.rule else ()
    readers = tag.readers if grant.part is Part.READER else masked
    return member_key(grant.member or "") in map(member_key, readers)


def _diff_tag(subject: AccessChange, settings: TagSettings, tag: Tag) -> Iterator[AccessChange]:
    """A policy that could not be read gives no change."""
    yield from _diff_readers(replace(subject, part=Part.READER), settings.readers, tag.grants)
    if tag.masks is None:
        return
    masks = list(tag.masks)
    wanted = settings.mask
    if wanted and not tag.mask(wanted.rule):
        yield replace(subject, part=Part.MASK, rule=wanted.rule.value)
        masks.append(Mask("", wanted.rule.value, frozenset()))
    for mask in masks:
        readers = wanted.readers if wanted and wanted.rule == mask.rule else ()
        yield from _diff_readers(replace(subject, part=Part.MASKED_READER, rule=mask.rule), readers, mask.grants)


def _diff_readers(subject: AccessChange, wanted: Iterable[str], grants: Grants | None) -> Iterator[AccessChange]:
    if grants is None:
        return
    listed, live = {member_key(member): member for member in wanted}, members(grants, subject.role)
    yield from (replace(subject, member=listed[key]) for key in listed if key not in live)
    yield from (replace(subject, member=live[key], removes=True) for key in live if key not in listed)


def misplaced(
    place: Place, tag: Tag, parent: str | None, at: Location | None = None, *, locks_out: bool
) -> Finding | None:
    """`parent` is the one that the config gives it."""
    if (parent or "").lower() == (tag.parent or "").lower():
        return None
    facts = [f'is under "{tag.parent}", whose readers can read it'] if tag.parent else []
    facts += [f'is not under "{parent}", whose readers do not hold for it'] if parent else []
    message = f'The tag "{place.title}/{tag.title}" in {place.location} {", and ".join(facts)}. It stays where it is.'
    if locks_out:
        message += " It would lock them out, so it is not enforced, or set unless it is in use."
    return codes.TAG_PARENT_DIFFERS(
        message,
        "Moving a tag changes who can read it. Move it by hand, or correct the config.",
        at=at,
        severity=Severity.ERROR if locks_out else None,
        about=tag.title,
    )


def unlisted(change: AccessChange, at: Location, remedy: str) -> Finding:
    what = f"masked values ({change.rule}) of " if change.rule else ""
    message = f'{change.member} can read {what}"{change.title}" in {change.place.location}, and is not in the config.'
    return codes.READER_UNLISTED(message, remedy, at=at)


def after(live: Taxonomy, changes: Iterable[AccessChange]) -> Taxonomy:
    """As it will be. A new tag's name holds its display name, until the service gives it an id."""
    for change in in_order(changes):
        if change.part is Part.ENFORCEMENT:
            live = replace(live, is_enforced=True)
        elif change.tag and change.part is Part.TAG:
            name = f"{planned_name(live.place)}/policyTags/{_PLANNED}{quote(change.tag)}"
            live = _with_tag(live, Tag(name, change.tag, change.parent, frozenset(), ()))
        elif change.tag:
            tag = live.tag(change.tag)
            if tag:
                live = _with_tag(live, _tag_after(tag, change))
    return live


def _with_tag(live: Taxonomy, tag: Tag) -> Taxonomy:
    return replace(live, tags={**live.tags, tag.title: tag})


def _tag_after(tag: Tag, change: AccessChange) -> Tag:
    masks = tag.masks or ()
    if change.part is Part.READER:
        return replace(tag, grants=_grants_after(tag.grants, change))
    if change.part is Part.MASK:
        return replace(tag, masks=(*masks, Mask("", change.rule or "", frozenset())))
    own = tag.mask(change.rule)
    edited = (replace(mask, grants=_grants_after(mask.grants, change)) if mask is own else mask for mask in masks)
    return replace(tag, masks=tuple(edited))


def _grants_after(grants: Grants | None, change: AccessChange) -> Grants:
    grant = Grant(change.role, change.member or "")
    before = grants or frozenset()
    return before - {grant} if change.removes else before | {grant}


def planned_name(place: Place) -> str:
    return f"{place.parent}/taxonomies/{_PLANNED}{quote(place.title)}"


def planned_tag(name: str) -> tuple[Place, str] | None:
    """The taxonomy and the display name that a name from `after` holds. None for a real tag's."""
    parsed = parse_tag(name)
    if not (parsed and parsed.tag.startswith(_PLANNED)):
        return None
    taxonomy, tag = (unquote(part.removeprefix(_PLANNED)) for part in (parsed.taxonomy, parsed.tag))
    return Place(parsed.project, parsed.location, taxonomy), tag
