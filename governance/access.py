"""Taxonomies and their tags, and who may read through them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from hashlib import sha256
from typing import NamedTuple

UNSEEN_READERS = "the members of groups, custom roles, and grants on a folder or the organisation"
READER = "roles/datacatalog.categoryFineGrainedReader"
MASKED_READER = "roles/bigquerydatapolicy.maskedReader"
THE_PROJECT = "the project"

_ALSO_READ = ("roles/dlp.orgdriver", "roles/dlp.projectdriver", "roles/dlp.serviceAgent")
_PUBLIC = ("allusers", "allauthenticatedusers", "principalset://goog/public:all")


def is_public(member: str) -> bool:
    return member.lower() in _PUBLIC


class MaskRule(StrEnum):
    ALWAYS_NULL = "always_null"
    DEFAULT_MASKING_VALUE = "default_masking_value"
    SHA256 = "sha256"
    EMAIL_MASK = "email_mask"
    FIRST_FOUR_CHARACTERS = "first_four_characters"
    LAST_FOUR_CHARACTERS = "last_four_characters"
    DATE_YEAR_MASK = "date_year_mask"


MASKED_TYPES: Mapping[str, tuple[str, ...]] = {
    MaskRule.SHA256: ("STRING", "BYTES"),
    MaskRule.EMAIL_MASK: ("STRING",),
    MaskRule.FIRST_FOUR_CHARACTERS: ("STRING",),
    MaskRule.LAST_FOUR_CHARACTERS: ("STRING",),
    MaskRule.DATE_YEAR_MASK: ("DATE", "DATETIME", "TIMESTAMP"),
}
"""Any other rule takes every type."""
_BLANKING_RULES = (MaskRule.ALWAYS_NULL, MaskRule.DEFAULT_MASKING_VALUE)
"""Any other rule, or a routine, may give away part of a value or a hash of it."""


class Grant(NamedTuple):
    role: str
    member: str
    is_conditional: bool = False


Grants = frozenset[Grant]


class Stamp(NamedTuple):
    """One version of an IAM policy."""

    etag: str
    digest: str
    """Of its grants."""

    @classmethod
    def of(cls, etag: str, grants: Grants) -> Stamp:
        return cls(etag, sha256(repr(sorted(map(tuple, grants))).encode()).hexdigest())


def member_key(member: str) -> str:
    """An address is the same in any letter case, but a federated name is not."""
    return member if "://" in member else member.lower()


def members(grants: Grants, role: str) -> dict[str, str]:
    """Those with no condition, by member_key."""
    own = sorted(grant.member for grant in grants if grant.role == role and not grant.is_conditional)
    return {member_key(member): member for member in own}


class Place(NamedTuple):
    """A taxonomy by its display name, since the service chooses its id."""

    project: str
    location: str
    title: str

    @property
    def parent(self) -> str:
        return f"projects/{self.project}/locations/{self.location}"


@dataclass(frozen=True, slots=True)
class Mask:
    name: str
    rule: str
    """A MaskRule, or the name of a routine."""
    grants: Grants | None = None
    """Here and below, None if the policy was not read."""


@dataclass(frozen=True, slots=True)
class Tag:
    name: str
    title: str
    parent: str | None = None
    """Its display name."""
    grants: Grants | None = None
    masks: tuple[Mask, ...] | None = None

    @property
    def label(self) -> str:
        return f'the tag "{self.title}"'

    def mask(self, rule: str | None) -> Mask | None:
        return next((mask for mask in self.masks or () if mask.rule == rule), None)


@dataclass(frozen=True, slots=True)
class Taxonomy:
    place: Place
    name: str
    is_enforced: bool = False
    tags: Mapping[str, Tag] = field(default_factory=dict)
    """By display name. The service may hold two that differ only in letter case."""
    grants: Grants | None = None
    project_grants: Grants | None = None

    def tag(self, title: str) -> Tag | None:
        alike = (tag for tag in self.tags.values() if tag.title.lower() == title.lower())
        return self.tags.get(title) or next(alike, None)

    def upwards(self, title: str | None) -> Iterator[Tag]:
        """A tag, and then its ancestors."""
        for _ in self.tags:
            tag = self.tag(title) if title else None
            if tag is None:
                return
            yield tag
            title = tag.parent

    def lets_read(self, member: str, title: str) -> bool:
        """Whether a grant that can be seen, and that has no condition, shows a member this tag's values."""
        policies = [*(tag.grants for tag in self.upwards(title)), self.grants, self.project_grants]
        holders = {holder for grants in policies if grants for holder in members(grants, READER)}
        is_in_domain = member.startswith("user:") and f"domain:{member.rpartition('@')[2]}" in holders
        return member_key(member) in holders or is_in_domain or any(map(is_public, holders))


class ReadLevel(StrEnum):
    RAW = "raw"
    MASKED = "masked"


class Reader(NamedTuple):
    member: str
    level: ReadLevel
    through: str
    """Where it is granted, such as "the project"."""
    rule: str | None = None
    """Of the mask, for a masked reader."""

    @property
    def learns_values(self) -> bool:
        return self.rule not in _BLANKING_RULES

    def __str__(self) -> str:
        return f"{self.member} (masked)" if self.level is ReadLevel.MASKED else self.member


class DataPolicy(NamedTuple):
    """As version 2 of the API lists it."""

    id: str
    tag: str | None
    """A policy tag by resource name, or a governance tag as parent/key/value."""
    is_conditional: bool
    """It may hold for only some of its governance tag's columns."""
    rule: str | None
    """None if it shows raw values."""
    grantees: tuple[str, ...]
    """Empty for one on a policy tag, whose readers are in its IAM policy."""

    @property
    def readers(self) -> Iterator[Reader]:
        level = ReadLevel.MASKED if self.rule else ReadLevel.RAW
        return (Reader(member, level, f'the data policy "{self.id}"', self.rule) for member in self.grantees)


class Readers(NamedTuple):
    """Who can read a tag's columns, as far as the tag, its ancestors, its taxonomy and its project show."""

    found: tuple[Reader, ...] = ()
    """Nearest grant first. BigQuery goes by the first that fits an account."""
    is_whole: bool = False
    """Every one of those policies was read."""

    @classmethod
    def of(cls, taxonomy: Taxonomy, title: str) -> Readers:
        tags = list(taxonomy.upwards(title))
        masks = [mask for tag in tags for mask in tag.masks or ()]
        found: list[Reader] = []
        for tag in tags:
            found += _raw(tag.grants, tag.label)
            found += (reader for mask in tag.masks or () for reader in _masked(mask, mask.grants, tag.label))
        found += _raw(taxonomy.grants, "the taxonomy")
        found += _raw(taxonomy.project_grants, THE_PROJECT)
        # A grant on the project holds for every mask, so it counts as one on the mask that shows the most.
        for mask in sorted(masks, key=lambda mask: mask.rule in _BLANKING_RULES)[:1]:
            found += _masked(mask, taxonomy.project_grants, THE_PROJECT)
        nearest = {member_key(reader.member): reader for reader in reversed(found)}
        # A mask gives nobody a raw value, but it does not take one from a public grant either.
        kept = [each for each in found if nearest[member_key(each.member)] is each or is_public(each.member)]
        policies = [taxonomy.grants, taxonomy.project_grants, *(tag.grants for tag in tags)]
        policies += (mask.grants for mask in masks)
        has_all_masks = all(tag.masks is not None for tag in tags)
        return cls(tuple(kept), is_whole=has_all_masks and None not in policies)

    @property
    def public(self) -> Reader | None:
        """A grant that shows everyone the values or, failing that, something of them."""
        public = [each for each in self.found if each.learns_values and is_public(each.member)]
        return min(public, key=lambda each: each.level is ReadLevel.MASKED, default=None)

    @property
    def groups(self) -> list[str]:
        """Those whose members cannot be seen."""
        return [each.member for each in self.found if each.member.startswith(("group:", "principalSet:"))]

    def level_of(self, account: str) -> ReadLevel | None:
        """None if no grant that can be seen fits it."""
        email = account.lower()
        names = (f"user:{email}", f"serviceaccount:{email}", f"domain:{email.rpartition('@')[2]}", email, *_PUBLIC)
        return next((each.level for each in self.found if each.member.lower() in names), None)


def _raw(grants: Grants | None, through: str) -> Iterator[Reader]:
    return (Reader(member, ReadLevel.RAW, through) for member in _holders(grants, READER, *_ALSO_READ))


def _masked(mask: Mask, grants: Grants | None, through: str) -> Iterator[Reader]:
    return (Reader(member, ReadLevel.MASKED, through, mask.rule) for member in _holders(grants, MASKED_READER))


def _holders(grants: Grants | None, *roles: str) -> Iterator[str]:
    for role, member, _ in sorted(grants or ()):
        # What a custom role allows cannot be seen. Given to everyone, it is taken to allow reading.
        is_custom = not role.startswith("roles/")
        if role in roles or (is_custom and is_public(member)):
            yield member
