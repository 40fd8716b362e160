"""An inventory in the terminal: what is readable, the flows, and what is unknown, exempt or out of sight."""

from collections.abc import Iterable, Iterator, Sequence

from governance.findings import count, first_few
from governance.printable import Line
from governance.report.flows import Flow, Node, lay_out_flows
from governance.report.inventory import (
    Entry,
    Inventory,
    Protection,
    by_table,
    in_brief,
    readers_text,
    tally_text,
    why_and_by_whom,
)
from governance.report.model import Report

_MOST_DRAWN = 3
_MOST_LISTED = 20
_STYLES = {
    Protection.READABLE: "bold red",
    Protection.UNKNOWN: "yellow",
    Protection.EXEMPT: "blue",
    Protection.PROTECTED: "green",
    Protection.ABSENT: "dim",
}


def paragraphs(report: Report, inventory: Inventory, *, verbose: bool) -> Iterator[list[Line]]:
    readable = inventory.having(Protection.READABLE)
    if readable:
        remedies = dict.fromkeys(entry.verdict.remedy for entry in readable)
        advice = [[(f"  {remedy}", "")] for remedy in remedies if remedy]
        yield [[("Readable now", "bold red")], *_shortened(_by_table(readable, verbose), verbose), *advice]

    flows = lay_out_flows(inventory, in_full=verbose)
    drawn = flows if verbose else [flow for flow in flows[:_MOST_DRAWN] if flow.is_urgent]
    for flow in drawn:
        yield [[("Flow of ", "bold"), (str(flow.origin), "cyan")], *_tree(flow)]

    sections: dict[str, list[Line]] = {
        "Other origins" if drawn else "Origins": [_summary(flow) for flow in flows[len(drawn) :]],
        "Unknown": _by_table(inventory.having(Protection.UNKNOWN), verbose),
        "Exempt": _by_table(inventory.having(Protection.EXEMPT), verbose),
        "Readers": [[(f"  {tag}", "cyan"), (f"  {readers_text(each)}", "")] for tag, each in inventory.readers.items()],
        "Waived": _waived(report, inventory),
        "Blind spots": _blind_spots(report, inventory),
    }
    for title, lines in sections.items():
        if lines:
            yield [[(title, "bold")], *_shortened(lines, verbose)]


def _tree(flow: Flow) -> Iterator[Line]:
    for depth, node in flow.walk():
        name = f"{'  ' * depth}{node.column}"
        yield [_status(node.verdict.status), (name, ""), (f"  {_note(node)}", "dim")]
    if flow.left_out:
        yield [(f"{'':15}and more copies: {tally_text(flow.left_out)}; --verbose lists them", "dim")]


def _note(node: Node) -> str:
    return f"({', '.join(node.notes)}) {in_brief(node.verdict)}"


def _summary(flow: Flow) -> Line:
    copies = f" and {count(flow.copies, 'copy', 'copies')}" if flow.copies else ""
    return [(f"  {flow.origin}", "cyan"), (f"{copies}: ", ""), (tally_text(flow.counts), _STYLES[flow.status])]


def _status(status: Protection) -> tuple[str, str]:
    """Capitals stand out where there is no colour."""
    word = status.upper() if status is Protection.READABLE else status.value
    return f"  {word:<9}  ", _STYLES[status]


def _by_table(entries: Iterable[Entry], verbose: bool) -> list[Line]:
    lines: list[Line] = []
    for table, verdict, made_by, paths in by_table(entries):
        note = why_and_by_whom(verdict, made_by)
        names = ", ".join(paths) if verbose else first_few(paths, 4)
        lines.append([(f"  {table}", "cyan"), (f"  {names}  ", ""), (note, "dim")])
    return lines


def _waived(report: Report, inventory: Inventory) -> list[Line]:
    spots = {spot.finding for spot in inventory.blind_spots}
    return [_with_waiver(finding.message, reason) for finding, reason in report.waived if finding not in spots]


def _blind_spots(report: Report, inventory: Inventory) -> list[Line]:
    """Less those that follow as findings, with their remedies."""
    following = {finding.message for finding in report.findings}
    return [_with_waiver(spot.message, spot.waiver) for spot in inventory.blind_spots if spot.message not in following]


def _with_waiver(message: str, reason: str | None) -> Line:
    return [(f"  {message}", ""), (f" Waived: {reason}" if reason else "", "dim")]


def _shortened(lines: Sequence[Line], verbose: bool) -> list[Line]:
    if verbose or len(lines) <= _MOST_LISTED:
        return list(lines)
    return [*lines[:_MOST_LISTED], [(f"  and {len(lines) - _MOST_LISTED:,} more; --verbose lists them", "dim")]]
