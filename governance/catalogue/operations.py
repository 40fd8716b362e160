"""What each mapping operation, and each part of a `datahub` block, makes of a value."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from governance.catalogue.facts import DOMAIN, LINK, OWNER, PROPERTY, STRUCTURED, TAG, TERM, Fact, Facts
from governance.catalogue.meta_values import Malformed, as_list, as_text, is_blank
from governance.catalogue.urns import urn
from governance.config.datahub import MappingRule, ownership_type
from governance.findings import did_you_mean

_PLACEHOLDER = re.compile(r"{{\s*\$match\s*}}")
_PLAIN_WORDS = re.compile(r"[\w |-]+")
_SLACK_CHANNEL = re.compile(r"#?([\w.-]{1,80})")
_WEB_ADDRESS = re.compile(r"(https?://|mailto:)\S+", re.IGNORECASE)
# The group of a rule's pattern that stands for {{ $match }}, where it has one of that name.
_GROUPS = {"add_tag": "tag", "add_term": "term", "add_owner": "owner", "add_domain": "domain", "add_doc_link": "link"}
_BLOCK_KEYS = ("tags", "terms", "owners", "domain", "structured_properties")


def matches(rule: MappingRule, value: Any) -> list[Any]:
    """What {{ $match }} stands for: the value itself where the pattern takes all of it."""
    if isinstance(value, Mapping) and rule.operation != "add_property":
        raise Malformed(f"holds keys and values, where {rule.operation} needs text")
    if is_blank(value):
        if rule.operation == "add_owner":
            raise Malformed("is empty, where an owner is expected")
        return []
    text, pattern = as_text(value).strip(), as_text(rule.match)
    if not isinstance(rule.match, str):
        found = re.fullmatch(re.escape(pattern), text, re.IGNORECASE)
    elif _PLAIN_WORDS.fullmatch(pattern):
        found = re.fullmatch(pattern, text)
    else:
        found = re.match(pattern, text, re.DOTALL)
    if not found:
        return []
    group: str | int = _GROUPS.get(rule.operation, "value")
    if rule.operation == "add_terms":
        group = 0
    elif group not in found.re.groupindex:
        group = min(found.re.groups, 1)
    part = found[group] or ""
    if rule.lookup is not None:
        listed = {as_text(key).lower(): entry for key, entry in rule.lookup.items()}
        default = () if rule.default is None else (rule.default,)
        return list(listed.get(part.lower(), default))
    if part == text and not isinstance(value, str):
        return [value]
    return [part] if part else []


def operate(rule: MappingRule, key: str, matched: list[Any], tag_prefix: str) -> list[tuple[Fact, Any]]:
    """Facts with their values. A property's value is still a JSON value, and a structured property's is a list."""
    config, made = rule.config, list[tuple[Fact, Any]]()
    for each in matched:
        filled = {name: _fill(template, each) for name, template in config.items()}
        match rule.operation:
            case "add_tag":
                name = filled["tag"] if filled["tag"].startswith("urn:li:tag:") else tag_prefix + filled["tag"]
                made.append((Fact(TAG, urn("tag", name)), ""))
            case "add_term" | "add_terms":
                terms = [filled["term"]] if "term" in filled else as_text(each).split(config.get("separator", ","))
                made += [(Fact(TERM, urn("glossaryTerm", term.strip())), "") for term in terms if term.strip()]
            case "add_domain":
                made.append((Fact(DOMAIN, urn("domain", filled["domain"])), ""))
            case "add_owner":
                is_group = config.get("owner_type", "user").lower() == "group"
                made += _owners(each, config.get("owner_category", "DATAOWNER"), is_group)
            case "add_doc_link":
                if not _WEB_ADDRESS.fullmatch(filled["link"]):
                    raise Malformed("does not give a web address (https://...) for its link")
                made.append((Fact(LINK, filled["link"]), filled["description"]))
            case "add_slack_link":
                made += _slack_link(as_text(each), config)
            case "add_structured_property":
                as_number = config.get("value_type") == "number"
                made.append(_structured(filled["structured_property_urn"], filled.get("value", each), as_number))
            case _:
                made.append((Fact(PROPERTY, filled.get("key", key.removeprefix("$"))), filled.get("value", each)))
    return made


def from_block(name: str, value: Any) -> list[tuple[Fact, Any]]:
    """One item of one key of `meta.datahub`."""
    if name == "owners":
        entry = value if isinstance(value, Mapping) else {"owner": value}
        return _owners(entry.get("owner"), as_text(entry.get("owner_type") or "DATAOWNER"), is_group=False)
    if name == "structured_properties":
        if not isinstance(value, Mapping):
            raise Malformed("needs property names with values")
        return [_structured(str(key), each, as_number=False) for key, each in value.items() if not is_blank(each)]
    if name not in _BLOCK_KEYS:
        hint = did_you_mean(name, _BLOCK_KEYS)
        if hint:
            raise Malformed(f"is not a key of the block. {hint}")
        return []  # The stock dbt source keeps settings of its own here.
    if not isinstance(value, str) or is_blank(value):
        raise Malformed("needs text" if name == "domain" else "needs a list of names")
    kind, entity_type = {"tags": (TAG, "tag"), "terms": (TERM, "glossaryTerm"), "domain": (DOMAIN, "domain")}[name]
    return [(Fact(kind, urn(entity_type, value.strip())), "")]


def gathered(made: list[tuple[Fact, Any]]) -> Facts:
    """Several values for one property become a JSON list, so that none is lost."""
    values: dict[Fact, list[Any]] = {}
    for fact, value in made:
        held = values.setdefault(fact, [])
        given = value if fact.kind == STRUCTURED else [value]
        held += [each for each in given if each not in held]
    facts = {}
    for fact, held in values.items():
        if fact.kind == STRUCTURED:
            facts[fact] = json.dumps(held)
        else:
            facts[fact] = as_text(held if fact.kind == PROPERTY and len(held) > 1 else held[0])
    return facts


def owner_urn(name: str, is_group: bool) -> str:
    given_in_full = name.startswith(("urn:li:corpuser:", "urn:li:corpGroup:"))
    return name if given_in_full else urn("corpGroup" if is_group else "corpuser", name)


def _fill(template: Any, matched: Any) -> Any:
    if isinstance(template, list):
        return [_fill(item, matched) for item in template]
    # A function, since a backslash in a replacement string would be read as an escape.
    return _PLACEHOLDER.sub(lambda _: as_text(matched), template) if isinstance(template, str) else template


def _owners(value: Any, category: str, is_group: bool) -> list[tuple[Fact, Any]]:
    if type(value) not in (str, int):
        raise Malformed("needs an owner's id or email address")
    names = [name.strip() for name in str(value).split(",") if name.strip()]
    if not names or any(re.search(r"[<>]" if is_group else r"[<>\s]", name) for name in names):
        raise Malformed("is not an owner's id or email address, nor several with commas between them")
    try:
        return [(Fact(OWNER, owner_urn(name, is_group), ownership_type(category)), "") for name in names]
    except ValueError as error:
        raise Malformed(f"has a wrong owner_type: {error}") from None


def _slack_link(text: str, config: Mapping[str, Any]) -> list[tuple[Fact, Any]]:
    channel = _SLACK_CHANNEL.fullmatch(text)
    if not channel:
        raise Malformed("is not the name of a Slack channel, such as #ask-data")
    host = f"{config['workspace']}.slack.com" if "workspace" in config else "slack.com"
    address = f"https://{host}/app_redirect?channel={quote(channel[1])}"
    link = (Fact(LINK, address), f"Slack: #{channel[1]}")
    return [link, (Fact(PROPERTY, config["key"]), address)] if "key" in config else [link]


def _structured(name: str, value: Any, as_number: bool) -> tuple[Fact, Any]:
    if name.startswith("urn:li:") and not name.startswith("urn:li:structuredProperty:"):
        raise Malformed(f"names {name}, which is not a structured property")
    values: list[dict[str, str | float]] = []
    for each in as_list(value):
        if not as_number and type(each) not in (int, float):
            # DataHub's own mapping spells booleans as Python does, and definitions allow those values.
            values.append({"string": str(each) if isinstance(each, bool) else as_text(each)})
            continue
        try:
            number = float(as_text(each))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise Malformed("is not a number")
        values.append({"double": number})
    return Fact(STRUCTURED, urn("structuredProperty", name)), values
