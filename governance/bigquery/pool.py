"""Many calls at once, behind a progress bar."""

from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from threading import current_thread, main_thread
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from governance.findings import ServiceError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough for 100 calls a second at nearly half a second each, and well under the 300 that may be open at once.
WORKERS = 48


def concurrently(
    function: Callable[[Item], Result], items: Iterable[Item], label: str
) -> Iterator[tuple[Item, Result | ServiceError]]:
    """Yield each item with its result, or with its failure, as soon as it is done."""

    def outcome(item: Item) -> tuple[Item, Result | ServiceError]:
        try:
            return item, function(item)
        except ServiceError as error:
            return item, error

    waiting = iter(items)
    running: set[Future[tuple[Item, Result | ServiceError]]] = set()
    pool = ThreadPoolExecutor(WORKERS)  # Not in the `with`, where Ctrl-C would wait for every call's retries.
    with _progress() as progress:
        task = progress.add_task(label, total=len(items) if isinstance(items, Sized) else None)
        while True:
            running |= {pool.submit(outcome, item) for item in islice(waiting, WORKERS - len(running))}
            if not running:
                break
            done, running = wait(running, return_when=FIRST_COMPLETED)
            progress.advance(task, len(done))
            yield from (future.result() for future in done)
    pool.shutdown()


def _progress() -> Progress:
    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal or current_thread() is not main_thread(),
    )
