"""What each mapping operation, and each part of a `datahub` block, makes of a value."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from governance.catalogue.facts import DOMAIN, LINK, OWNER, PROPERTY, STRUCTURED, TAG, TERM, Fact, Facts
from governance.catalogue.meta_values import EACH_ITEM, Malformed, as_text, is_blank
from governance.catalogue.urns import id_of, urn
from governance.config.base import as_list
from governance.config.meta_mapping import MappingRule, ownership_type
from governance.hints import did_you_mean

_PLACEHOLDER = re.compile(r"{{\s*\$match\s*}}")
_SLACK_CHANNEL = re.compile(r"#?([\w.-]{1,80})")
_WEB_ADDRESS = re.compile(r"(https?://|mailto:)\S+", re.IGNORECASE)
_SCRIPT_SCHEMES = ("javascript:", "vbscript:", "data:")
_IGNORED_BY_BROWSERS = re.compile(r"[\s\x00-\x1f]")
_RESERVED_IN_URNS = re.compile("[,()␟]")
_ENTITY_TYPES = {TAG: "tag", TERM: "glossaryTerm", DOMAIN: "domain"}
# The settings in which stock leaves {{ $match }} as it is written.
_LITERAL_IN_STOCK = ("description", "structured_property_urn")
_BLOCK_KEYS = ("tags", "terms", "owners", "domain", "structured_properties")


def operate(rule: MappingRule, key: str, matched: list[Any], tag_prefix: str) -> list[tuple[Fact, Any]]:
    """Facts with their values. A property's value is still a JSON value, and a structured property's is a list."""
    made: list[tuple[Fact, Any]] = []
    for each in matched:
        match rule.operation:
            case "add_tag":
                name = _setting(rule, "tag", each)
                is_exact = not rule.is_stock and name.startswith("urn:li:tag:")
                made += _reference(TAG, name if is_exact else tag_prefix + name)
            case "add_term":
                made += _reference(TERM, _setting(rule, "term", each))
            case "add_terms":
                for term in as_text(each).split(rule.config.get("separator", ",")):
                    made += _reference(TERM, term.strip())
            case "add_domain":
                made += _reference(DOMAIN, _setting(rule, "domain", each))
            case "add_owner":
                made += _owners(rule, each)
            case "add_doc_link":
                made.append(_doc_link(rule, each))
            case "add_slack_link":
                made += _slack_link(as_text(each), rule.config)
            case "add_structured_property":
                name = _setting(rule, "structured_property_urn", each)
                made += _structured(name, _structured_values(rule, each))
            case _:
                name = _setting(rule, "key", each, default=key.removeprefix("$").removesuffix(EACH_ITEM))
                made.append((Fact(PROPERTY, name), _setting(rule, "value", each, default=each)))
    return made


def from_block(name: str, value: Any) -> list[tuple[Fact, Any]]:
    """One item of one key of `meta.datahub`."""
    if name == "owners":
        entry = value if isinstance(value, Mapping) else {"owner": value}
        category = as_text(entry.get("owner_type") or "DATAOWNER")
        return [_owner(_owner_text(entry.get("owner")), category, is_group=False)]
    if name == "structured_properties":
        if not isinstance(value, Mapping):
            raise Malformed("needs property names with values")
        return [made for key, each in value.items() for made in _structured(str(key), _block_values(each))]
    if name not in _BLOCK_KEYS:
        hint = did_you_mean(name, _BLOCK_KEYS)
        if hint:
            raise Malformed(f"is not a key of the block. {hint}")
        return []  # The stock dbt source keeps settings of its own here.
    if not isinstance(value, str) or is_blank(value):
        raise Malformed("needs text" if name == "domain" else "needs a list of names")
    return _reference({"tags": TAG, "terms": TERM, "domain": DOMAIN}[name], value)


def gathered(made: list[tuple[Fact, Any]]) -> Facts:
    """Several values for one property become a JSON list, so that none is lost."""
    values: dict[Fact, list[Any]] = {}
    for fact, value in made:
        held = values.setdefault(fact, [])
        for each in value if fact.kind == STRUCTURED else [value]:
            if each not in held:
                held.append(each)
    facts = {}
    for fact, held in values.items():
        if fact.kind == STRUCTURED:
            facts[fact] = json.dumps(held)
        elif fact.kind == PROPERTY and len(held) > 1:
            facts[fact] = as_text(held)
        else:
            facts[fact] = as_text(held[0])
    return facts


def owner_urn(name: str, is_group: bool) -> str:
    given_in_full = name.startswith(("urn:li:corpuser:", "urn:li:corpGroup:"))
    return name if given_in_full else urn("corpGroup" if is_group else "corpuser", name)


def _setting(rule: MappingRule, name: str, matched: Any, default: Any = None) -> Any:
    """With {{ $match }} filled in."""
    if name not in rule.config:
        return default
    template = rule.config[name]
    if rule.is_stock and name in _LITERAL_IN_STOCK:
        return template
    if isinstance(template, list):
        return [_fill(rule, item, matched) for item in template]
    return _fill(rule, template, matched)


def _fill(rule: MappingRule, template: Any, matched: Any) -> Any:
    if not isinstance(template, str):
        return template
    if rule.is_stock:
        # Stock reads a backslash in the value as an escape, and fails where it is not one.
        with suppress(re.error, IndexError):
            return _PLACEHOLDER.sub(matched, template)
    return _PLACEHOLDER.sub(lambda _: as_text(matched), template)


def _checked(entity: str) -> str:
    """Only a URN that was given in full can fail, since a name is escaped."""
    name = id_of(entity)
    if not name or _RESERVED_IN_URNS.search(name):
        raise Malformed(f"gives {entity}, which is not a valid URN")
    return entity


def _reference(kind: str, name: str) -> list[tuple[Fact, Any]]:
    # The server refuses a URN that ends in white space.
    name = name.rstrip()
    if not name:
        return []
    return [(Fact(kind, _checked(urn(_ENTITY_TYPES[kind], name))), "")]


def _owners(rule: MappingRule, value: Any) -> list[tuple[Fact, Any]]:
    is_group = rule.config.get("owner_type", "user").lower() == "group"
    category = rule.config.get("owner_category") or "DATAOWNER"
    names = [name.strip() for name in _owner_text(value).split(",") if name.strip()]
    unlikely = r"[<>]" if is_group else r"[<>\s]"
    is_prose = not rule.is_stock and any(re.search(unlikely, name) for name in names)
    if not names or is_prose:
        raise Malformed("is not an owner's id or email address, nor several with commas between them")
    return [_owner(name, category, is_group) for name in names]


def _owner_text(value: Any) -> str:
    if type(value) not in (str, int) or is_blank(value):
        raise Malformed("needs an owner's id or email address")
    return str(value).rstrip()


def _owner(name: str, category: str, is_group: bool) -> tuple[Fact, Any]:
    try:
        return Fact(OWNER, _checked(owner_urn(name, is_group)), ownership_type(category)), ""
    except ValueError as error:
        raise Malformed(f"has a wrong owner_type: {error}") from None


def _doc_link(rule: MappingRule, matched: Any) -> tuple[Fact, Any]:
    address = _setting(rule, "link", matched)
    if rule.is_stock:
        # Stock takes any text, but a script would run in the browser of whoever follows the link.
        bare = _IGNORED_BY_BROWSERS.sub("", address).lower()
        is_valid = bool(bare) and not bare.startswith(_SCRIPT_SCHEMES)
    else:
        is_valid = bool(_WEB_ADDRESS.fullmatch(address))
    if not is_valid:
        raise Malformed("does not give a web address (https://...) for its link")
    return Fact(LINK, address), _setting(rule, "description", matched)


def _slack_link(text: str, config: Mapping[str, Any]) -> list[tuple[Fact, Any]]:
    channel = _SLACK_CHANNEL.fullmatch(text)
    if not channel:
        raise Malformed("is not the name of a Slack channel, such as #ask-data")
    host = f"{config['workspace']}.slack.com" if "workspace" in config else "slack.com"
    address = f"https://{host}/app_redirect?channel={quote(channel[1])}"
    link = (Fact(LINK, address), f"Slack: #{channel[1]}")
    return [link, (Fact(PROPERTY, config["key"]), address)] if "key" in config else [link]


def _structured_values(rule: MappingRule, matched: Any) -> list[Any]:
    value = _setting(rule, "value", matched, default=matched)
    values = [each for each in as_list(value) if each is not None]
    # Stock converts only a single text.
    may_convert = isinstance(value, str) or not rule.is_stock
    if may_convert and rule.config.get("value_type") == "number":
        return [_number(each) for each in values]
    return values


def _block_values(value: Any) -> list[Any]:
    if isinstance(value, list):
        # Stock reads a boolean in one of the block's lists as a number.
        return [int(each) if isinstance(each, bool) else each for each in value if each is not None]
    return [] if value is None or value == {} else [value]


def _number(value: Any) -> float:
    try:
        number = float(as_text(value))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise Malformed("is not a number")
    return number


def _structured(name: str, values: list[Any]) -> list[tuple[Fact, Any]]:
    if name.startswith("urn:li:") and not name.startswith("urn:li:structuredProperty:"):
        raise Malformed(f"names {name}, which is not a structured property")
    if not values:
        return []
    # Stock spells booleans and nested values as Python does, and definitions allow those spellings.
    typed = [{"double": _number(each)} if type(each) in (int, float) else {"string": str(each)} for each in values]
    return [(Fact(STRUCTURED, _checked(urn("structuredProperty", name.rstrip()))), typed)]
