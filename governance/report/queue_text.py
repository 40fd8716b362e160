"""A scan's work queue in the terminal."""

from collections.abc import Iterator

from governance.findings import count
from governance.printable import Line
from governance.report import cells
from governance.report.queue import Item, Queue, QueuedTable

_MOST_TABLES = 20
_MOST_COPIES = 3
_WIDEST_NAME = 32
_STYLES = {"known": "bold red", "high": "red", "medium": "yellow", "low": "dim"}


def paragraphs(queue: Queue, *, verbose: bool) -> Iterator[list[Line]]:
    shown = queue.tables if verbose else queue.tables[:_MOST_TABLES]
    for table in shown:
        yield list(_table(table, verbose))
    rest = queue.tables[len(shown) :]
    if rest:
        columns = count(sum(len(item.findings) for table in rest for item in table.items), "more column")
        yield [[(f"and {columns}, from {count(len(rest), 'table')}; --verbose lists them", "dim")]]
    if any(item.remedy is None for table in queue.tables for item in table.items):
        yield [[(queue.remedy, "")]]


def _table(table: QueuedTable, verbose: bool) -> Iterator[Line]:
    yield [(str(table.ref), "bold cyan"), (f"  {', '.join(table.facts)}" if table.facts else "", "")]
    yield [(f"  {table.console_url}", "dim")]
    width = min(max(len(item.finding.column or "") for item in table.items), _WIDEST_NAME)
    for item in table.items:
        yield from _item(item, width, verbose)


def _item(item: Item, width: int, verbose: bool) -> Iterator[Line]:
    finding = item.finding
    yield [
        (f"  {item.certainty:<6}  ", _STYLES[item.certainty]),
        (f"{finding.column:<{width}}  ", "bold"),
        ("SPECIAL " if finding.details["special_category"] else "", "bold magenta"),
        (f"{item.noun}: {finding.details['reason']}", ""),
    ]
    notes = [cells.shards_note(finding), item.remedy]
    copies = item.copies if verbose else item.copies[:_MOST_COPIES]
    notes += (f"also in {cells.subject(copy)}" for copy in copies)
    if len(copies) < len(item.copies):
        notes.append(f"and {count(len(item.copies) - len(copies), 'more copy', 'more copies')}; --verbose lists them")
    yield from ([(f"{'':12}{note}", "dim")] for note in notes if note)
