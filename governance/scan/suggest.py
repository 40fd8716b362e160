"""The governance.yaml rules that would protect what a scan found."""

import json
import re
from collections import Counter
from collections.abc import Iterable

from governance.model import ColumnRef, TableRef
from governance.scan.judge import State
from governance.scan.results import Exposure
from governance.tag_names import parse_tag

_PLACEHOLDER = "Personal data/Hidden"
_ADVICE = (
    "# Review these rules, add them to governance.yaml, then run `governance sync`.",
    "# For a column that is not personal, write {not_pii: the reason} instead.",
)
_PLAIN = re.compile(r"(?!(?:true|false|null|yes|no|on|off|y|n)$)[a-z][\w.-]*", re.ASCII | re.IGNORECASE)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


def suggest(exposures: Iterable[Exposure], hidden_tag: str | None, tags_in_use: Counter[str]) -> str:
    rules: dict[TableRef, dict[str, str]] = {}
    notes = []
    needs_default = False
    # A table's own finding goes first, since it says more than that of a view which reads it.
    for exposure in sorted(exposures, key=lambda each: each.kind.is_view):
        judged = exposure.judgement
        name = ColumnRef(exposure.tables[0], judged.path)
        if judged.state is State.UNENFORCED and judged.tag:
            notes.append(f"{name}: enforce the taxonomy of {judged.tag}.")
        elif not (exposure.kind.holds_tags or judged.reads):
            notes.append(f"{name}: this {exposure.kind} cannot hold a tag.")
        else:
            tag = _own_tag(exposure, hidden_tag, tags_in_use)
            needs_default |= tag is None
            why = f"read by {name}" if judged.reads else judged.verdict.reason
            rule = f"{{policy_tag: {_scalar(tag)}}}" if tag else "{hidden: true}"
            # A rule for one date shard holds for its whole family.
            for table, path in judged.reads or [name]:
                line = f"      {_scalar(path)}: {rule}  {_comment(f'{judged.verdict.category}: {why}')}"
                rules.setdefault(table, {}).setdefault(path.lower(), line)

    lines = list(_ADVICE) if rules else ["# No rule is needed."]
    if needs_default:
        advice = "" if hidden_tag else "  # Name your own tag here."
        lines += ["policy_tags:", f"  hidden: {_scalar(hidden_tag or _PLACEHOLDER)}{advice}"]
    if rules:
        lines.append("tables:")
    for table in sorted(rules):
        lines += [f"  - match: {_scalar(str(table))}", "    columns:", *rules[table].values()]
    if notes:
        lines += map(_comment, ["No rule can protect these:", *notes])
    return "\n".join(lines) + "\n"


def _own_tag(exposure: Exposure, hidden_tag: str | None, tags_in_use: Counter[str]) -> str | None:
    """Its sibling's tag; else None for the config's; else the one most used. A tag holds in one location only."""

    def fits(tag: str) -> bool:
        parsed = parse_tag(tag)
        return parsed is None or parsed.location == (exposure.region or parsed.location).lower()

    sibling = exposure.judgement.sibling
    if sibling and sibling.policy_tag and fits(sibling.policy_tag):
        return sibling.policy_tag
    if hidden_tag and fits(hidden_tag):
        return None
    return next((tag for tag, _ in tags_in_use.most_common() if fits(tag)), None)


def _scalar(text: str) -> str:
    if _PLAIN.fullmatch(text):
        return text
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


def _comment(text: str) -> str:
    return f"# {_UNPRINTABLE.sub(' ', text)}"
