"""Whether a mapping rule matches a value, and which part of the value it takes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from governance.catalogue.meta_values import Malformed, as_text, is_blank
from governance.config.meta_mapping import MappingRule

_PLAIN_WORDS = re.compile(r"[\w |-]+")
# The group of a rule's pattern that stands for {{ $match }}, where it has one of that name.
_GROUPS = {"add_tag": "tag", "add_term": "term", "add_owner": "owner", "add_domain": "domain", "add_doc_link": "link"}


def matches(rule: MappingRule, value: Any) -> list[Any]:
    """What {{ $match }} stands for, once for each result that the value gives."""
    if isinstance(value, Mapping) and rule.operation != "add_property":
        raise Malformed(f"holds keys and values, where {rule.operation} needs text")
    if not rule.is_stock:
        return _text_matches(rule, value)
    parts = _stock_list_matches(rule, value) if isinstance(value, list | tuple) else _stock_matches(rule, value)
    if parts and rule.operation == "add_structured_property" and "value" not in rule.config:
        return [value]
    return parts


def _stock_search(rule: MappingRule, value: Any) -> re.Match[str] | None:
    if not isinstance(value, type(rule.match)):
        return None
    return re.match(str(rule.match), str(value))


def _stock_matches(rule: MappingRule, value: Any) -> list[str]:
    found = _stock_search(rule, value)
    if not found:
        return []
    part = _captured(found, rule.operation)
    # A structured property can do without the group, which took no part in the match.
    if part is None and rule.operation != "add_structured_property":
        return []
    return [part or ""]


def _stock_list_matches(rule: MappingRule, items: Sequence[Any]) -> list[str]:
    """Stock joins the items that match, ignores groups, and keeps the first line."""
    matching = [str(item) for item in items if _stock_search(rule, item)]
    if not matching:
        return []
    joined = ",".join(matching).partition("\n")[0]
    # Stock leaves the comma in these two kinds of URN, which then do not parse.
    if "," in joined and rule.operation in ("add_term", "add_domain"):
        return matching
    return [joined]


def _text_matches(rule: MappingRule, value: Any) -> list[Any]:
    """Any value is read as text. It keeps its type where the pattern takes all of it."""
    if is_blank(value):
        if rule.operation == "add_owner":
            raise Malformed("is empty, where an owner is expected")
        return []
    text = as_text(value).strip()
    match = ".*" if rule.match is None else rule.match
    if not isinstance(match, str):
        found = re.fullmatch(re.escape(as_text(match)), text, re.IGNORECASE)
    elif _PLAIN_WORDS.fullmatch(match):
        found = re.fullmatch(match, text)
    else:
        found = re.match(match, text, re.DOTALL)
    if not found:
        return []
    part = _captured(found, rule.operation) or ""
    if rule.lookup is not None:
        listed = {as_text(key).lower(): entry for key, entry in rule.lookup.items()}
        default = () if rule.default is None else (rule.default,)
        return list(listed.get(part.lower(), default))
    if part == text and not isinstance(value, str):
        return [value]
    return [part] if part else []


def _captured(found: re.Match[str], operation: str) -> str | None:
    if operation == "add_terms":
        return found[0]
    name = _GROUPS.get(operation, "value")
    if name in found.re.groupindex:
        return found[name]
    return found[min(found.re.groups, 1)]
