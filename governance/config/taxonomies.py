"""The `taxonomies` section."""

import re
from collections import Counter
from typing import Annotated, Any, Self
from unicodedata import normalize

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from governance.access import MaskRule, Place, is_public
from governance.config.base import ANY_CASE, NOT_EMPTY, Name, Names, ProjectId, Settings, Text, as_list
from governance.hints import did_you_mean

MAX_TAGS = 100
MAX_LEVELS = 5
_MAX_NAME_BYTES = 200
_KINDS = {kind.lower(): kind for kind in ("user", "group", "serviceAccount", "domain")}
_DOMAIN = r"[\w.-]+\.[\w-]+"
_EMAIL = rf'[^\s@,;:<>\[\]"]+@{_DOMAIN}'


def _display_name(written: str) -> str:
    name = normalize("NFC", written)
    if not re.fullmatch(r"[\w -]+", name) or len(name.encode()) > _MAX_NAME_BYTES:
        raise ValueError(f"A display name has only letters, digits, spaces, _ and -, in {_MAX_NAME_BYTES} bytes")
    return name


def _principal(written: str) -> str:
    if is_public(written):
        raise ValueError(f'"{written}" is everyone, so the tag would protect nothing')
    if re.fullmatch(r"principal(?:Set)?://\S+", written):
        return written
    prefix, _, name = (part.strip() for part in written.partition(":"))
    kind = _KINDS.get(prefix.lower())
    if not (kind and re.fullmatch(_DOMAIN if kind == "domain" else _EMAIL, name)):
        raise ValueError(f'"{written}" is not a principal. Write user:, group: or serviceAccount: and an email address')
    return f"{kind}:{name.lower()}"


def _location(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9-]*", name.lower()):
        raise ValueError(f'"{name}" is not a location, such as europe-west2 or eu')
    return name.lower()


def _entries(value: Any) -> list[Any]:
    """YAML reads `group: a@example.org`, with its space, as a key and a value."""
    entries = []
    for each in as_list(value):
        if isinstance(each, dict) and len(each) == 1:
            entries += [f"{kind}:{name}" for kind, name in each.items()]
        elif each is not None:
            entries.append(each)
    return entries


DisplayName = Annotated[Text, AfterValidator(_display_name)]
Principals = Annotated[
    tuple[Annotated[Name, AfterValidator(_principal)], ...],
    BeforeValidator(_entries, json_schema_input_type=str | list[str]),
]


class MaskSettings(Settings):
    rule: Annotated[MaskRule, ANY_CASE]
    """How values are masked."""
    readers: Principals = ()
    """They can query the columns, and see masked values."""


class TagSettings(Settings):
    parent: DisplayName | None = None
    """Another tag of this taxonomy. Its readers can read this one too."""
    readers: Principals = ()
    """They see the values. List the pipeline's own service account."""
    mask: MaskSettings | None = None


class TaxonomySettings(Settings):
    name: Annotated[Name, AfterValidator(_display_name)]
    """Its display name, which must be unique in the organisation."""
    project: ProjectId
    """Where it is. Its tags are looked up there, whichever project a table is in."""
    locations: Annotated[Names, NOT_EMPTY, AfterValidator(lambda names: tuple(dict.fromkeys(map(_location, names))))]
    """A tag fits only the tables of its own location, so each has a taxonomy."""
    tags: dict[DisplayName, Annotated[TagSettings, BeforeValidator(lambda tag: {} if tag is None else tag)]] = Field(
        min_length=1, max_length=MAX_TAGS
    )
    """By display name. Up to 100, in five levels."""

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        for title, times in Counter(map(str.lower, self.tags)).items():
            if times > 1:
                raise ValueError(f'Two tags are called "{title}", but for their letter case')
        for title in self.tags:
            self.upwards(title)
        return self

    @property
    def places(self) -> list[Place]:
        return [Place(self.project, location, self.name) for location in self.locations]

    def is_at(self, place: Place) -> bool:
        is_there = self.project == place.project and place.location in self.locations
        return is_there and self.name.lower() == place.title.lower()

    def parent(self, title: str) -> str | None:
        return next(iter(self.upwards(title)[1:]), None)

    def upwards(self, title: str) -> list[str]:
        """A tag, and then its ancestors."""
        by_lower = {each.lower(): each for each in self.tags}
        chain = [title]
        parent = self.tags[title].parent
        while parent:
            if parent.lower() not in by_lower:
                hint = did_you_mean(parent, self.tags) or "List it under tags too"
                raise ValueError(f'The parent of "{chain[-1]}" is "{parent}", which is no tag here. {hint}')
            chain.append(by_lower[parent.lower()])
            if len(chain) > MAX_LEVELS:
                raise ValueError(f'The parents of "{title}" go round in a circle, or past {MAX_LEVELS} levels')
            parent = self.tags[chain[-1]].parent
        return chain


def _each_once(taxonomies: tuple[TaxonomySettings, ...]) -> tuple[TaxonomySettings, ...]:
    places = Counter((*place[:2], place.title.lower()) for each in taxonomies for place in each.places)
    for (project, location, title), times in places.items():
        if times > 1:
            raise ValueError(f'"{title}" is declared twice for {project} in {location}')
    return taxonomies


Taxonomies = Annotated[tuple[TaxonomySettings, ...], AfterValidator(_each_once)]
