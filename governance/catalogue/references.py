"""The domains, terms and structured properties that the metadata names, as DataHub knows them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING
from urllib.parse import unquote

from governance.catalogue import definitions, facts
from governance.catalogue.facts import Fact, Facts
from governance.catalogue.meta import Mapped
from governance.catalogue.proposals import Json
from governance.catalogue.urns import id_of, is_storable, type_of
from governance.codes import catalogue as codes
from governance.config.datahub import DataHubSettings
from governance.findings import Finding, count, first_few
from governance.hints import did_you_mean
from governance.model import ResolvedTable

if TYPE_CHECKING:
    from governance.catalogue.server import Server

_BY_NAME = (facts.DOMAIN, facts.TERM)
_NOUNS = {"domain": "domain", "glossaryTerm": "glossary term"}
_SECTIONS = {"domain": "domains", "glossaryTerm": "terms"}
_MAX_VALUE_BYTES = 32_766


@dataclass(frozen=True)
class References:
    found_by_name: Mapping[str, str | None] = field(default_factory=dict)
    """From the URN as written to DataHub's own. None if several have that name."""
    properties: Mapping[str, Json] | None = None
    """The definitions of structured properties. None if there is no server to ask."""
    findings: tuple[Finding, ...] = ()

    def applied_to(self, mapped: Mapped, table: ResolvedTable) -> Mapped:
        """With DataHub's URNs, and without what the server would refuse. What was set before stays."""
        result = Mapped({}, {}, list(mapped.findings), set(mapped.unsure), mapped.opted_in)
        own_type = "container" if table.ref.name == "*" else "dataset"
        result.facts = self._usable(mapped.facts, own_type, table, None, result)
        for key, wanted in mapped.columns.items():
            result.columns[key] = self._usable(wanted, "schemaField", table, table.columns[key].path, result)
        return result

    def _usable(self, wanted: Facts, holder: str, table: ResolvedTable, path: str | None, result: Mapped) -> Facts:
        usable = {}
        for fact, value in wanted.items():
            name = self.found_by_name.get(fact.name, fact.name) if fact.kind in _BY_NAME else fact.name
            problem = self._problem(fact, value, holder)
            if problem:
                subject = f"{table.ref}.{path}" if path else table.ref
                message = f'{subject}: the {fact.kind} "{id_of(fact.name)[:80]}" was not sent, as {problem}.'
                remedy = "Correct it, or its definition. datahub.define can create one that is missing."
                result.findings.append(
                    codes.INVALID(message, remedy, table=table.ref, column=path, at=table.declared_at)
                )
            if name and not problem:
                usable[Fact(fact.kind, name, fact.on)] = value
            else:
                result.unsure |= {fact.kind, facts.ON_FIELD.get(fact.kind, fact.kind)}
        return usable

    def _problem(self, fact: Fact, value: str, holder: str) -> str | None:
        if fact.kind in (facts.PROPERTY, facts.LINK):
            return None
        if not is_storable(fact.name):
            return "its URN is longer than DataHub allows"
        if fact.kind != facts.STRUCTURED or self.properties is None:
            return None
        definition = self.properties.get(fact.name)
        return _misfit(json.loads(value), definition, holder) if definition else "DataHub has no definition of it"


def read_references(
    mapped: Iterable[tuple[ResolvedTable, Mapped]], settings: DataHubSettings, server: Server
) -> References:
    """URNs are read in batches. Domains or terms are listed once, and only if one of them is not found so."""
    users = _tables_by_urn(mapped)
    configured = definitions.configured(settings)
    named = {*users, *configured}
    wanted_types = {kind: [definitions.ASPECTS[kind], "status"] for kind in (*_NOUNS, "structuredProperty")}
    stored = server.read_mixed([name for name in named if is_storable(name)], wanted_types)

    properties = {name: definitions.aspect_for(name, each) for name, each in configured.items()}
    existing = set()
    for name, aspects in stored.items():
        is_removed = "status" in aspects and aspects["status"].value.get("removed")
        definition = aspects.get(definitions.ASPECTS[type_of(name)])
        if is_removed:
            properties.pop(name, None)
        elif definition:
            properties[name] = definition.value
            existing.add(name)

    found: dict[str, str | None] = {}
    findings = []
    for kind in _NOUNS:
        unknown = sorted(name for name in named - existing if type_of(name) == kind)
        directory = _directory(kind, server) if unknown else {}
        defined = {_shown(name, each.name): name for name, each in configured.items() if type_of(name) == kind}
        for name in unknown:
            shown = _shown(name, configured[name].name if name in configured else None)
            fits = directory.get(shown, [])
            if len(fits) == 1:
                found[name] = fits[0]
            elif fits:
                found[name] = None
            elif shown in defined:
                found[name] = defined[shown]
            if name in users and not found.get(name):
                findings.append(_unresolved(name, users[name], fits, directory))
    return References(found, properties, tuple(findings))


def _tables_by_urn(mapped: Iterable[tuple[ResolvedTable, Mapped]]) -> dict[str, list[ResolvedTable]]:
    """The tables that name each domain, term and structured property, themselves or on a column."""
    users: dict[str, list[ResolvedTable]] = {}
    for table, each in mapped:
        wanted = (fact for held in (each.facts, *each.columns.values()) for fact in held)
        for name in {fact.name for fact in wanted if fact.kind in (*_BY_NAME, facts.STRUCTURED)}:
            users.setdefault(name, []).append(table)
    return users


def _shown(entity: str, name: str | None) -> str:
    return (name or unquote(id_of(entity))).lower()


def _directory(kind: str, server: Server) -> dict[str, list[str]]:
    """By name and by id, in lower case."""
    directory: dict[str, list[str]] = {}
    aspect = definitions.ASPECTS[kind]
    for entity, aspects in server.scroll(kind, [aspect]):
        if aspect in aspects:
            for key in {_shown(entity, aspects[aspect].value.get("name")), _shown(entity, None)}:
                directory.setdefault(key, []).append(entity)
    return directory


def _unresolved(name: str, tables: list[ResolvedTable], fits: list[str], known: Iterable[str]) -> Finding:
    kind, first = type_of(name), tables[0]
    more = f" and {count(len(tables) - 1, 'other table')}" if len(tables) > 1 else ""
    subject = f'The {_NOUNS[kind]} "{id_of(name)}" of {first.ref}{more}'
    if fits:
        message, remedy = f"{subject} fits {first_few(sorted(fits), 3)}, so it was not assigned.", "Write its URN."
    else:
        message = f"{subject} does not exist in DataHub. It was assigned as written."
        remedy = did_you_mean(id_of(name), known) or f"Create it there, or under datahub.define.{_SECTIONS[kind]}."
    return codes.REFERENCE_UNKNOWN(message, remedy, table=first.ref, at=first.declared_at)


def _misfit(values: list[Json], definition: Json, holder: str) -> str | None:
    holders = [each.rpartition(":")[2].removeprefix("datahub.") for each in definition.get("entityTypes", ())]
    if holders and holder not in holders:
        return f"it is not defined for a {holder}"
    if len(values) > 1 and definition.get("cardinality", "SINGLE") == "SINGLE":
        return "it takes a single value"
    return next(_wrong_values(values, definition), None)


def _wrong_values(values: list[Json], definition: Json) -> Iterator[str]:
    kind = definition.get("valueType", "").rpartition(":")[2].removeprefix("datahub.")
    allowed = [each["value"] for each in definition.get("allowedValues") or ()]
    for value in values:
        text = value.get("string", "")
        if ("double" in value) != (kind == "number") or not _has_form(text, kind):
            yield f"its value must be of type {kind}"
        if allowed and value not in allowed:
            yield f"its value must be one of {first_few([each for option in allowed for each in option.values()], 8)}"
        if len(text.encode(errors="replace")) > _MAX_VALUE_BYTES:
            yield f"its value is longer than {_MAX_VALUE_BYTES:,} bytes"


def _has_form(text: str, kind: str) -> bool:
    if kind != "date":
        return kind != "urn" or text.startswith("urn:li:")
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False
