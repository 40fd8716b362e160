"""An inventory in the terminal: the flows, most urgent first, then what is unknown, exempt or out of sight."""

from collections.abc import Iterable, Iterator, Sequence

from governance.findings import count, first_few
from governance.model import TableRef
from governance.report.flows import Flow, Node, lay_out_flows
from governance.report.inventory import Entry, Inventory, Protection, tally_text, why

Line = list[tuple[str, str]]
"""Pieces of text, each with its style."""

_MOST_DRAWN = 8
_MOST_LISTED = 20
_STYLES = {
    Protection.READABLE: "bold red",
    Protection.UNKNOWN: "yellow",
    Protection.EXEMPT: "blue",
    Protection.PROTECTED: "green",
    Protection.ABSENT: "dim",
}


def paragraphs(inventory: Inventory, *, verbose: bool) -> Iterator[list[Line]]:
    flows = lay_out_flows(inventory, in_full=verbose)
    readable = [flow for flow in flows if flow.status is Protection.READABLE]
    others = [flow for flow in flows if flow.status is not Protection.READABLE]
    drawn = readable if verbose else readable[:_MOST_DRAWN]
    other_lines = [line for flow in others for line in _tree(flow)] if verbose else list(map(_summary, others))
    spots = [spot for spot in inventory.blind_spots if spot.finding is None or spot.waiver]
    spot_lines = [_plain(f"{spot.message} Waived: {spot.waiver}" if spot.waiver else spot.message) for spot in spots]

    if readable:
        trees = [line for flow in drawn for line in _tree(flow)]
        rest = _shortened(list(map(_summary, readable[len(drawn) :])), verbose)
        remedies = dict.fromkeys(entry.verdict.remedy for entry in inventory.having(Protection.READABLE))
        advice = [[(f"  {remedy}", "dim")] for remedy in remedies if remedy]
        yield [[("Hidden values that are readable", "bold red")], *trees, *rest, *advice]
    sections = {
        "Other hidden values" if readable else "Hidden values": other_lines,
        "Unknown": _by_table(inventory.having(Protection.UNKNOWN), verbose),
        "Exempt": _by_table(inventory.having(Protection.EXEMPT), verbose),
        "Blind spots": spot_lines,
    }
    for title, lines in sections.items():
        if lines:
            yield [[(title, "bold")], *_shortened(lines, verbose)]


def _tree(flow: Flow) -> Iterator[Line]:
    for depth, node in flow.walk():
        status = node.verdict.status
        word = status.upper() if status is Protection.READABLE else status.value
        name = f"{'  ' * depth}{node.column}"
        yield [(f"  {word:<9}  ", _STYLES[status]), (name, "" if depth else "cyan"), (f"  {_note(node)}", "dim")]
    if flow.left_out:
        yield [(f"{'':15}and more copies: {tally_text(flow.left_out)}; --verbose lists them", "dim")]


def _note(node: Node) -> str:
    verdict = node.verdict
    detail = verdict.tag if verdict.status is Protection.PROTECTED and verdict.tag else why(verdict)
    return f"({', '.join(node.notes)}) {detail}"


def _summary(flow: Flow) -> Line:
    copies = f" and {count(flow.copies, 'copy', 'copies')}" if flow.copies else ""
    return [(f"  {flow.origin}", "cyan"), (f"{copies}: ", ""), (tally_text(flow.counts), _STYLES[flow.status])]


def _by_table(entries: Iterable[Entry], verbose: bool) -> list[Line]:
    """One line for the columns of a table that have the same reason."""
    grouped: dict[tuple[TableRef, str], list[str]] = {}
    for entry in entries:
        grouped.setdefault((entry.column.table, why(entry.verdict)), []).append(entry.column.path)
    return [
        [(f"  {table}", "cyan"), (f"  {first_few(paths, len(paths) if verbose else 4)}  ", ""), (reason, "dim")]
        for (table, reason), paths in grouped.items()
    ]


def _plain(text: str) -> Line:
    return [(f"  {text}", "")]


def _shortened(lines: Sequence[Line], verbose: bool) -> list[Line]:
    if verbose or len(lines) <= _MOST_LISTED:
        return list(lines)
    return [*lines[:_MOST_LISTED], [(f"  and {len(lines) - _MOST_LISTED:,} more; --verbose lists them", "dim")]]
