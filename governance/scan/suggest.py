"""--suggest: the rules that would protect what a scan found, with the doubtful set apart from the sure."""

from collections.abc import Iterable, Iterator

from governance.printable import one_line
from governance.report.queue import Rule
from governance.scan.classifier import Confidence
from governance.scan.judge import State
from governance.scan.results import Exposure
from governance.scan.rules import WITH_DEFAULT_TAG, RuleWriter

_ADVICE = (
    "# Review these rules, add them to governance.yaml, then run `governance sync`.",
    "# For a column that is not personal, write {not_pii: the reason} instead.",
)
_SURE = "  # Sure: hidden already, or of high confidence."
_DOUBTFUL = "  # Doubtful: look at each of these before you keep it."


def suggest(exposures: Iterable[Exposure], writer: RuleWriter) -> str:
    sections: dict[str, dict[Rule, str]] = {_SURE: {}, _DOUBTFUL: {}}
    written = set()
    notes = []
    # A table's own finding goes first, since it says more than that of a view which reads it.
    for exposure in sorted(exposures, key=lambda each: each.kind.is_view):
        judged = exposure.judgement
        rules = writer.to_hide(exposure)
        if judged.state is State.UNENFORCED and judged.tag:
            notes.append(f"{exposure.column}: enforce the taxonomy of {judged.tag}.")
            continue
        if not rules:
            notes.append(f"{exposure.column}: this {exposure.kind} cannot hold a tag.")
        is_sure = exposure.is_hidden or judged.verdict.confidence is Confidence.HIGH
        why = f"read by {exposure.column}" if judged.reads else judged.verdict.reason
        for rule in rules:
            if (rule.match, rule.column.lower()) not in written:
                written.add((rule.match, rule.column.lower()))
                sections[_SURE if is_sure else _DOUBTFUL][rule] = f"{judged.verdict.category}: {why}"
    lines = list(_rules(sections, writer)) if written else ["# No rule is needed."]
    if notes:
        lines += map(_comment, ["No rule can protect these:", *notes])
    return "\n".join(lines) + "\n"


def _rules(sections: dict[str, dict[Rule, str]], writer: RuleWriter) -> Iterator[str]:
    yield from _ADVICE
    if any(rule.setting == WITH_DEFAULT_TAG for rules in sections.values() for rule in rules):
        yield from writer.default_tag
    yield "tables:"
    for heading, rules in sections.items():
        by_table: dict[str, list[str]] = {}
        for rule, why in rules.items():
            by_table.setdefault(rule.match, []).append(f"      {rule.column}: {rule.setting}  {_comment(why)}")
        if by_table:
            yield heading
        for match, columns in by_table.items():
            yield from (f"  - match: {match}", "    columns:", *columns)


def _comment(text: str) -> str:
    return "# " + one_line("".join(each if each.isprintable() else " " for each in text))
