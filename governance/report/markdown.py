"""Markdown for a pull request: it fits in one GitHub comment, and users' text in it stays text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from governance.findings import Finding, first_few
from governance.plan.changes import Aspect, Change
from governance.printable import many_lines, one_line, split_remedy
from governance.report import cells
from governance.report.inventory import Entry, Inventory, Protection, readers_text, why_and_by_whom
from governance.report.model import Report

MAX_BYTES = 60_000
"""GitHub's limit is 65,536 characters. The rest is room for a job to add lines of its own."""
_MAX_CELL = 600
_FRAME_BYTES = 300
"""Enough for a section's heading, and for its note on what was left out."""

_WORD = re.compile(r"""(["'(]*)(.*[^.,;:!?"')])?(.*)""")
_CODE_OR_WORD = re.compile(r"(``[^`\s].*?``|`[^`\s][^`]*`)([.,;:]?)(?!\S)|(\S+)")
_PLAIN = re.compile(r"[^\W_]+(?:[-'/][^\W_]+)*|\d+(?:[,.]\d+)*%?")
_REFERENCE = re.compile(r"gh-\d|[0-9a-f]{7}", re.IGNORECASE)
"""Plain words that GitHub still links, to an issue or a commit."""


@dataclass(frozen=True)
class _Section:
    title: str
    lines: list[str]
    opening: str
    closing: str = ""
    folded: bool = False

    @property
    def size(self) -> int:
        return _FRAME_BYTES + sum(map(_size, (self.opening, self.closing, *self.lines)))

    def fitted(self, room: int) -> str:
        room -= _FRAME_BYTES + _size(self.opening) + _size(self.closing)
        kept = []
        for line in self.lines:
            room -= _size(line)
            if room < 0:
                break
            kept.append(line)
        text = "\n".join([self.opening, *kept, self.closing]).rstrip()
        left_out = len(self.lines) - len(kept)
        if left_out:
            text += f"\n\n*{left_out:,} more did not fit. `--format html` shows everything.*"
        if self.folded:
            return f"<details><summary>{self.title}</summary>\n\n{text}\n\n</details>"
        return f"#### {self.title}\n\n{text}"


def render(report: Report) -> str:
    report = report.without_repeats()
    counts = [f"{number:,} {cells.label(name)}" for name, number in report.summary.items()]
    top = [
        f"<!-- pipeline-governance:{report.command} -->\n### `governance {report.command}`",
        f"**{cells.outcome(report)}.** {_prose(report.headline)}",
    ]
    top += map(_prose, report.coverage)
    if counts:
        top.append(f"<sub>{_text(', '.join(counts))}</sub>")
    sections = [section for section in _sections(report) if section.lines]
    # The short sections are served first and the long ones share what is left, so that none crowds another out.
    room, fitted = MAX_BYTES - sum(map(_size, top)) - len(top), {}
    for served, section in enumerate(sorted(sections, key=lambda section: section.size)):
        fitted[section.title] = section.fitted(room // (len(sections) - served))
        room -= _size(fitted[section.title]) + 1
    return "\n\n".join([*top, *(fitted[section.title] for section in sections)]) + "\n"


def _sections(report: Report) -> Iterator[_Section]:
    if report.inventory:
        yield from _inventory_sections(report.inventory)
    yield _table(
        f"{cells.access_title(report)} ({len(report.access_changes):,})",
        ("Of", "Change"),
        [(_code(cells.access_subject(each)), _text(each.action)) for each in cells.access_changes(report)],
    )
    protecting, others = cells.split_changes(report)
    protecting_title, others_title = cells.change_titles(report)
    yield _table(
        f"{protecting_title} ({len(protecting):,})",
        ("Column", "Policy tag", "Inherited from"),
        [(_target(each), _code(cells.new_text(each)), _code(cells.origin(each))) for each in protecting],
    )
    yield _table(
        f"{cells.IMPACT_TITLE} ({len(report.impacts):,})",
        ("Column", "Depends on it"),
        [(_code(str(each.column)), _text(" ".join(each.sentences()))) for each in report.impacts],
    )
    yield _table(
        f"Findings ({', '.join(cells.tally(report.findings).values())})",
        ("Severity", "Finding", "Where"),
        [(f"**{each.severity}**", _finding(each), _where(each)) for each in report.ordered_findings],
    )
    yield _table(
        f"{others_title} ({len(others):,})",
        ("Of", "Change", "Before", "After"),
        [(_target(each), cells.action(each), *_before_and_after(each)) for each in others],
        folded=len(others) > 20 and not others[0].untags,
    )
    yield _Section("Config to paste", list(_config_to_paste(report)), "")
    lines = [_clip(line) for line in many_lines(report.body or "").splitlines()]
    fence = _fence("\n".join(lines), 3)
    yield _Section("Output", lines, f"{fence}text", fence)
    yield _table(
        f"Waived ({len(report.waived):,})",
        ("Finding", "Reason"),
        [(f"{_code(finding.code.name)} {_text(finding.message)}", _text(reason)) for finding, reason in report.waived],
        folded=True,
    )


def _inventory_sections(inventory: Inventory) -> Iterator[_Section]:
    for status in Protection:
        entries = inventory.absent if status is Protection.ABSENT else inventory.having(status)
        yield _table(
            f"{status.capitalize()} ({len(entries):,})",
            ("Column", "Why", "Policy tag", "Origin"),
            list(map(_entry_row, entries)),
            folded=status in (Protection.PROTECTED, Protection.ABSENT),
        )
    yield _table(
        "Readers",
        ("Policy tag", "Can read it"),
        [(_code(tag), _text(readers_text(readers))) for tag, readers in inventory.readers.items()],
    )
    yield _table(
        f"Blind spots ({len(inventory.blind_spots):,})",
        ("Blind spot", "Waived because"),
        [(_text(spot.message), _text(spot.waiver or "")) for spot in inventory.blind_spots],
    )


def _entry_row(entry: Entry) -> tuple[str, ...]:
    origins = "itself" if entry.is_origin else _code(first_few(entry.origins, 3))
    reason = why_and_by_whom(entry.verdict, entry.made_by)
    return _code(str(entry.column)), _text(reason), _code(entry.verdict.tag or ""), origins


def _table(title: str, heads: tuple[str, ...], rows: list[tuple[str, ...]], *, folded: bool = False) -> _Section:
    def line(row: tuple[str, ...]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"

    return _Section(title, list(map(line, rows)), f"{line(heads)}\n{line(('---',) * len(heads))}", folded=folded)


def _finding(finding: Finding) -> str:
    sentence, yaml = split_remedy(finding.remedy)
    remedy = _prose(sentence) + (" *(see Config to paste)*" if yaml else "")
    return "<br>".join(filter(None, (_code(finding.code.name), _text(finding.message), remedy)))


def _config_to_paste(report: Report) -> Iterator[str]:
    """A table's cell cannot hold a block of code."""
    for finding in report.ordered_findings:
        _, yaml = split_remedy(finding.remedy)
        if yaml:
            fence = _fence(yaml, 3)
            yield f"For {_code(finding.code.name)} {_where(finding)}\n\n{fence}yaml\n{yaml}\n{fence}\n"


def _where(finding: Finding) -> str:
    return _code(str(finding.at or cells.subject(finding)))


def _target(change: Change) -> str:
    return f"{_code(str(change.table))} {_code(change.target or '')}".rstrip()


def _before_and_after(change: Change) -> tuple[str, str]:
    show = _text if change.aspect is Aspect.DESCRIPTION else _code
    return show(cells.value_text(change.old)), show(cells.new_text(change))


def _text(text: str) -> str:
    """Every word that is not plainly a word becomes code.

    Escapes would not do: GitHub finds mentions, issue numbers, links and emoji after it has removed them.
    """
    return " ".join(map(_word, _one_line(text).split()))


def _prose(text: str) -> str:
    """Like _text, but keeps what a headline or a remedy itself marks as code."""
    found = _CODE_OR_WORD.findall(_one_line(text))
    return " ".join(_word(word) if word else _code(code.strip("`")) + stop for code, stop, word in found)


def _word(word: str) -> str:
    before, core, after = _WORD.findall(word)[0]
    if not core:
        return _code(word)
    is_plain = _PLAIN.fullmatch(core) and not _REFERENCE.search(core)
    return word if is_plain else f"{before}{_code(core)}{after}"


def _code(text: str) -> str:
    text = _one_line(text)
    fence = _fence(text, 1)
    pad = " " if "`" in text else ""
    return text and f"{fence}{pad}{text}{pad}{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _one_line(text: str) -> str:
    return _clip(" ".join(one_line(text).split()))


def _clip(text: str) -> str:
    return text if len(text) <= _MAX_CELL else text[: _MAX_CELL - 1] + "…"


def _size(line: str) -> int:
    return len(line.encode(errors="replace")) + 1
