"""From an owner's id, as a pipeline writes it, to a user or group that DataHub knows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING

from governance.catalogue.facts import OWNER, Facts
from governance.catalogue.meta import Mapped
from governance.catalogue.operations import owner_urn
from governance.catalogue.proposals import Aspects, Json, Proposal, create
from governance.catalogue.urns import id_of, type_of, urn
from governance.codes import catalogue as codes
from governance.config.datahub import OwnerSettings
from governance.findings import Code, Finding, count
from governance.model import ResolvedTable

if TYPE_CHECKING:
    from governance.catalogue.server import Server

_PROFILES = {
    "corpuser": ("corpUserInfo", "corpUserEditableInfo", "corpUserStatus"),
    "corpGroup": ("corpGroupInfo", "corpGroupEditableInfo"),
}
_BLANK_PROFILES: dict[str, Json] = {
    "corpuser": {"active": False},
    "corpGroup": {"admins": [], "members": [], "groups": []},
}
_Directory = dict[tuple[str, str], set[str]]


@dataclass(frozen=True)
class Owners:
    settings: OwnerSettings
    resolved: Mapping[str, str | None] = field(default_factory=dict)
    """By the URN as written. None leaves the owner out."""
    findings: Sequence[Finding] = ()
    new_profiles: Sequence[Proposal] = ()

    def applied_to(self, wanted: Facts) -> Facts:
        result = dict(wanted)
        owners = [fact for fact in wanted if fact.kind == OWNER]
        for fact in owners:
            del result[fact]
        for fact in owners:
            entity = self.resolved.get(fact.name, _guess(fact.name, self.settings))
            if entity:
                result[fact._replace(name=entity)] = ""
        return result


def read_owners(mapped: Iterable[tuple[ResolvedTable, Mapped]], settings: OwnerSettings, server: Server) -> Owners:
    """Exact ids are read in batches. The directory is listed once, and only if some id is not exact."""
    owned: dict[str, list[ResolvedTable]] = {}
    for table, each in mapped:
        for written in dict.fromkeys(fact.name for fact in each.facts if fact.kind == OWNER):
            owned.setdefault(written, []).append(table)
    known = server.read_mixed({_guess(written, settings) for written in owned}, _PROFILES)
    inexact = {written: its_tables for written, its_tables in owned.items() if _guess(written, settings) not in known}
    if not inexact:
        return Owners(settings)
    # A listing comes from the search index, which may lag or be refused, so the likeliest ids are also read.
    spellings = {each for written in inexact for each in _spellings(_aliased(written, settings))}
    likely = server.read_mixed(spellings, _PROFILES)
    listed = (each for kind, aspects in _PROFILES.items() for each in server.scroll(kind, aspects))
    directory: _Directory = {}
    for entity, profile in chain(known.items(), likely.items(), listed):
        for key in _keys(entity, profile):
            directory.setdefault(key, set()).add(entity)
    return _resolve(inexact, directory, settings)


def _resolve(owned: Mapping[str, Sequence[ResolvedTable]], directory: _Directory, settings: OwnerSettings) -> Owners:
    resolved: dict[str, str | None] = dict.fromkeys(owned)
    new_profiles: dict[str, Proposal] = {}
    findings = []
    for written, tables in owned.items():
        guess = _guess(written, settings)
        name = id_of(_aliased(written, settings))
        fits = _find(directory, guess, name)
        if len(fits) == 1:
            resolved[written] = fits[0]
        elif fits:
            problem = f"fits {' and '.join(fits)}, so it was not assigned."
            findings.append(_finding(codes.OWNER_AMBIGUOUS, written, tables, problem))
        elif settings.unknown == "create":
            # One profile for all the ways in which an id is capitalised.
            resolved[written] = new_profiles.setdefault(guess.lower(), _new_profile(guess, name)).urn
        else:
            resolved[written] = guess if settings.unknown == "assign" else None
            outcome = "It was assigned as written." if resolved[written] else "It was not assigned."
            problem = f"is not a user or group in DataHub. {outcome}"
            findings.append(_finding(codes.OWNER_UNKNOWN, written, tables, problem))
    return Owners(settings, resolved, findings, list(new_profiles.values()))


def _aliased(written: str, settings: OwnerSettings) -> str:
    name = id_of(written).lower()
    alias = next((to for given, to in settings.aliases.items() if given.lower() == name), None)
    return owner_urn(alias, type_of(written) == "corpGroup") if alias else written


def _guess(written: str, settings: OwnerSettings) -> str:
    aliased = _aliased(written, settings)
    strip = settings.strip_email_domain and aliased == written and not id_of(written).startswith("@")
    return written.partition("@")[0].rstrip() if strip else aliased


def _new_profile(entity: str, name: str) -> Proposal:
    profile: Json = {"displayName": id_of(entity)}
    if "@" in name:
        profile["email"] = name
    return create(entity, _PROFILES[type_of(entity)][0], profile | _BLANK_PROFILES[type_of(entity)])


def _finding(code: Code, written: str, tables: Sequence[ResolvedTable], problem: str) -> Finding:
    more = f" and {count(len(tables) - 1, 'other table')}" if len(tables) > 1 else ""
    remedy = "Write the id as DataHub has it, or add it to datahub.owners.aliases."
    message = f'The owner "{id_of(written)}" of {tables[0].ref}{more} {problem}'
    return code(message, remedy, table=tables[0].ref, at=tables[0].declared_at)


def _spellings(entity: str) -> set[str]:
    name = id_of(entity).lower()
    return {urn(type_of(entity), each) for each in (name, name.partition("@")[0]) if each}


def _find(directory: _Directory, guess: str, name: str) -> list[str]:
    """By id in any case, then by email, then by a group's name or the part of a user's email before the @."""
    for key in (("id", guess.lower()), ("email", name.lower()), (type_of(guess), name.lower())):
        if key in directory:
            return sorted(directory[key])
    return []


def _keys(entity: str, profile: Aspects) -> Iterator[tuple[str, str]]:
    yield "id", entity.lower()
    for text in filter(None, (id_of(entity), *(aspect.value.get("email") for aspect in profile.values()))):
        if "@" in text:
            yield "email", text.lower()
            if type_of(entity) == "corpuser":
                yield "corpuser", text.lower().partition("@")[0]
    if "corpGroupInfo" in profile:
        yield "corpGroup", profile["corpGroupInfo"].value.get("displayName", "").lower()
