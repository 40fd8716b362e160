"""The terminal: changes as a diff, then findings, then the outcome. Long lists are summarised."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from io import TextIOWrapper

from rich.console import Console
from rich.text import Text

from governance.findings import Finding, Severity, count, first_few
from governance.model import ColumnRef, ForeignKey, TableRef
from governance.plan.access import AccessChange
from governance.plan.changes import Aspect, Change, Value
from governance.printable import Line, one_line, remedy_lines
from governance.report import cells, checklist, inventory_text, queue_text
from governance.report.impact import Impact
from governance.report.model import Report

_LONG = 40
_TABLES_SHOWN = 20
_OF_A_KIND = 8
_VALUE_WIDTH = 64
_COLOURS = {Severity.ERROR: "bold red", Severity.WARNING: "yellow", Severity.INFO: "blue"}


def show(report: Report, *, verbose: bool = False) -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal can show every description.
    report = report.without_repeats()
    console = Console(highlight=False, soft_wrap=True)
    for paragraph in _paragraphs(report, verbose):
        console.print(Text("\n").join(paragraph), end="\n\n")
    counts = list(cells.tally(report.findings).values())
    if report.waived:
        counts.append(f"{len(report.waived):,} waived")
    totals = f"  ({', '.join(counts)})" if counts else ""
    style = "bold" if report.exit_status or report.needs_review else "bold green"
    console.print(_line((report.headline, style), (totals, "dim")))
    if report.data.get("journal"):
        console.print(_line((f"To undo: governance rollback {report.data['journal']}", "dim")))
        if any(change.protects for change in report.changes):
            console.print(_line(("That leaves the new tags on, unless you add --allow-untag.", "dim")))


def _paragraphs(report: Report, verbose: bool) -> Iterator[list[Text]]:
    if report.checks:
        yield from _styled(checklist.paragraphs(report.checks, verbose=verbose))
        yield from ([_line((sentence, "dim"))] for sentence in report.coverage)
        return
    if report.inventory:
        yield from _styled(inventory_text.paragraphs(report, report.inventory, verbose=verbose))
    if report.access_changes:
        yield [_line((cells.access_title(report), "bold")), *_access(cells.access_changes(report))]
    yield from _changes(report, verbose)
    if report.queue:
        yield from _styled(queue_text.paragraphs(report.queue, verbose=verbose))
    yield from _findings(report.unqueued_findings, verbose)
    if report.body:
        yield [_line(line) for line in report.body.rstrip("\n").split("\n")]
    if report.coverage:
        yield [_line(sentence) for sentence in report.coverage]


def _changes(report: Report, verbose: bool) -> Iterator[list[Text]]:
    """New tags, then what they will break, then the rest."""
    protecting, others = cells.split_changes(report)
    title, style = ("Now protected", "bold green") if report.applied else ("Hidden, but readable now", "bold red")
    for by_condition, note in ((False, ""), (True, " (only through a condition)")):
        tags = [change for change in protecting if change.by_condition is by_condition]
        if tags:
            brief = len(tags) > _LONG and not verbose
            yield [_line((title, style), note), *(_brief_tags(tags) if brief else _diff(tags))]
    if report.impacts:
        yield [_line((cells.IMPACT_TITLE, "bold yellow")), *_impacts(report.impacts, verbose)]
    if others:
        brief = len(others) > _LONG and not verbose
        title = "Other changes" if protecting else "Changes"
        yield [_line((title, "bold")), *(_brief_changes(others) if brief else _diff(others))]


def _styled(paragraphs: Iterable[Iterable[Line]]) -> Iterator[list[Text]]:
    for paragraph in paragraphs:
        yield [_line(*pieces) for pieces in paragraph]


def _line(*parts: str | tuple[str, str]) -> Text:
    styled = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((one_line(text), style) for text, style in styled))


def _access(changes: Iterable[AccessChange]) -> Iterator[Text]:
    """Never shortened."""
    grouped: dict[str, list[AccessChange]] = {}
    for change in changes:
        grouped.setdefault(cells.access_subject(change), []).append(change)
    for subject, own in grouped.items():
        yield _line("  ", (subject, "cyan"))
        for change in own:
            sign, colour = ("-", "red") if change.removes else ("+", "green")
            yield _line("    ", (f"{sign} {change.action}", "bold yellow" if change.grants else colour))


def _impacts(impacts: Sequence[Impact], verbose: bool) -> Iterator[Text]:
    shown = impacts if verbose else impacts[:_OF_A_KIND]
    for impact in shown:
        yield _line("  ", (str(impact.column), "cyan"))
        yield from (_line(f"    {sentence}") for sentence in impact.sentences(in_full=verbose))
    if len(shown) < len(impacts):
        yield _line((f"  and {count(len(impacts) - len(shown), 'more column')}; --verbose lists them", "dim"))


def _by_table(changes: Iterable[Change]) -> dict[TableRef, list[Change]]:
    grouped: dict[TableRef, list[Change]] = {}
    for change in changes:
        grouped.setdefault(change.table, []).append(change)
    return grouped


def _diff(changes: Iterable[Change]) -> Iterator[Text]:
    for table, own in _by_table(changes).items():
        yield _line("  ", (str(table), "cyan"))
        width = min(max(len(_subject(change)) for change in own), 40)
        for change in own:
            sign, colour = _sign(change)
            old, new = _value(change.old, change), change.tag_title or _value(change.new, change)
            values = " -> ".join(filter(None, (old, new)))
            yield _line("    ", (sign, colour), f" {_subject(change):<{width}}  ", (values, colour))
            if change.chain:
                yield _line((f"      from {' -> '.join(_short_name(step, table) for step in change.chain)}", "dim"))


def _sign(change: Change) -> tuple[str, str]:
    if change.old is None:
        return "+", "green"
    return ("-", "red") if change.removes else ("~", "yellow")


def _subject(change: Change) -> str:
    match change.aspect:
        case Aspect.POLICY_TAG:
            return f"{change.target}" if change.protects else f"{change.target}: policy tag"
        case Aspect.DESCRIPTION if change.target:
            return f"{change.target}: description"
        case Aspect.LABEL:
            return f"label {change.target}"
    return change.aspect.value


def _value(value: Value, change: Change) -> str:
    if isinstance(value, ForeignKey):
        parent = value.parent.name if value.parent.dataset_ref == change.table.dataset_ref else value.parent
        return f"({', '.join(value.columns)}) references {parent}({', '.join(value.parent_columns)})"
    if isinstance(value, str) and change.aspect is Aspect.DESCRIPTION:
        text = " ".join(value.split())
        return f'"{text}"' if len(text) <= _VALUE_WIDTH else f'"{text[: _VALUE_WIDTH - 3]}..."'
    return cells.value_text(value)


def _short_name(column: ColumnRef, table: TableRef) -> str:
    """Leave out the project and dataset where they are the table's own."""
    return f"{column.table.name}.{column.path}" if column.table.dataset_ref == table.dataset_ref else str(column)


def _brief_tags(changes: Iterable[Change]) -> Iterator[Text]:
    tables = list(_by_table(changes).items())
    for table, own in tables[:_TABLES_SHOWN]:
        names = first_few([change.target for change in own], 4)
        yield _line("  ", (str(table), "cyan"), f"  {names}")
    rest = tables[_TABLES_SHOWN:]
    if rest:
        columns = count(sum(len(own) for _, own in rest), "column")
        yield _line((f"  and {columns} in {count(len(rest), 'more table')}; --verbose lists them", "dim"))


def _brief_changes(changes: Sequence[Change]) -> Iterator[Text]:
    """Additions are counted. What removes or replaces a value is what a reviewer must see."""
    for aspect, number in Counter(change.aspect for change in changes if change.old is None).items():
        yield _line("  ", ("+", "green"), f" {count(number, aspect.value)}")
    altering = [change for change in changes if change.old is not None]
    yield from _diff(altering[:_LONG])
    for aspect, number in Counter(change.aspect for change in altering[_LONG:]).items():
        yield _line("  ", ("~", "yellow"), f" {count(number, f'more {aspect}')} replaced or removed")
    yield _line(("  --verbose lists them all", "dim"))


def _findings(findings: Sequence[Finding], verbose: bool) -> Iterator[list[Text]]:
    kinds: dict[tuple[Severity, str], list[Finding]] = {}
    for finding in findings:
        kinds.setdefault((finding.severity, finding.code.name), []).append(finding)
    for (severity, code), kind in kinds.items():
        shown = kind if verbose or len(findings) <= _LONG else kind[:_OF_A_KIND]
        for finding in shown:
            place = f"{finding.at}  " if finding.at else ""
            head = _line((place, "bold"), (severity.value, _COLOURS[severity]), "  ", (code, "dim"))
            texts = (finding.message, *remedy_lines(finding.remedy))
            yield [head, *(_line(f"  {text}") for text in texts)]
        if len(shown) < len(kind):
            yield [_line((f"and {len(kind) - len(shown):,} more {code}; --verbose lists them", "dim"))]
