"""The governance.yaml rules that would hide or exempt what a scan found."""

import glob
import re
from collections import Counter

from governance.model import ColumnRef
from governance.report.queue import Rule
from governance.scan.results import Exposure
from governance.tag_names import EXAMPLE_TAG, parse_tag

WITH_DEFAULT_TAG = "{hidden: true}"

_PLAIN = re.compile(r"(?!(?:true|false|null|yes|no|on|off|y|n)$)[a-z][\w.-]*", re.ASCII | re.IGNORECASE)


class RuleWriter:
    def __init__(self, hidden_tag: str | None, tags_in_use: Counter[str]) -> None:
        self._hidden_tag = hidden_tag
        self._tags_in_use = tags_in_use

    @property
    def default_tag(self) -> tuple[str, ...]:
        advice = "" if self._hidden_tag else "  # Name your own tag here."
        return "policy_tags:", f"  hidden: {_scalar(self._hidden_tag or EXAMPLE_TAG)}{advice}"

    def to_hide(self, exposure: Exposure) -> list[Rule]:
        """For a view, the rules are on what it reads. There are none for what cannot hold a tag."""
        reads = exposure.judgement.reads
        if not (exposure.kind.holds_tags or reads):
            return []
        tag = self._own_tag(exposure)
        setting = f"{{policy_tag: {_scalar(tag)}}}" if tag else WITH_DEFAULT_TAG
        return [_rule(column, setting) for column in reads or [exposure.column]]

    def to_exempt(self, exposure: Exposure) -> Rule:
        return _rule(exposure.column, "")

    def _own_tag(self, exposure: Exposure) -> str | None:
        """Its sibling's tag; else None for the config's; else the one most used. A tag holds in one location only."""

        def fits(tag: str) -> bool:
            parsed = parse_tag(tag)
            if parsed is None:
                return True
            region = exposure.region or parsed.location
            return parsed.location == region.lower()

        sibling = exposure.judgement.sibling
        if sibling and sibling.policy_tag and fits(sibling.policy_tag):
            return sibling.policy_tag
        if self._hidden_tag and fits(self._hidden_tag):
            return None
        return next((tag for tag, _ in self._tags_in_use.most_common() if fits(tag)), None)


def _rule(column: ColumnRef, setting: str) -> Rule:
    return Rule(_scalar(glob.escape(str(column.table))), _scalar(column.path), setting)


def _scalar(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else f'"{"".join(map(_escaped, text))}"'


def _escaped(character: str) -> str:
    if character in '"\\':
        return f"\\{character}"
    # Whatever prints the rules breaks up ##[, which a CI runner would obey.
    return character if character.isprintable() and character != "#" else f"\\U{ord(character):08x}"
