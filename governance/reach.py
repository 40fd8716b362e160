"""All that can be reached in a graph."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def reachable(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> list[T]:
    """The starts, and then the rest, nearest first. Each comes once, so a cycle does no harm."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for each in found:
        for neighbour in neighbours(each):
            if neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return found
