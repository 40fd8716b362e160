"""Deep SQL, within the stack of any thread.

The compiled parser overflows its stack instead of raising, so it is given deep SQL a piece at a time.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

MAX_NESTING = 5_000
"""Of expressions and queries inside one another. A call is one level, and a subquery is up to four."""
LEVELS_A_STACK = 40
PIECE_HEIGHT = 16
"""Brackets this deep are parsed apart from those around them, where that can be done."""
MAX_PIECE_HEIGHT = 48
TOO_DEEP = "its SQL is nested too deeply"

_Result = TypeVar("_Result")


def on_new_stack(work: Callable[[], _Result]) -> _Result:
    """Python limits the recursion of each thread apart, and a higher limit would hold for the whole process."""
    with ThreadPoolExecutor(max_workers=1) as thread:
        return thread.submit(work).result()
