"""The list of what pipelines are built from. Each construct is a step that adds to a pipeline."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple


class Construct(NamedTuple):
    name: str
    build: Callable
    only: str | None = None
    """The kind of pipeline, if the other has no such thing."""
    is_clean: bool = False
    """Whether it reads a mark and shows none. That is checked, and never decides what must be tagged."""
    error: str | None = None
    """With which the run must fail."""


CONSTRUCTS = []


def construct(**keys):
    def add(build):
        CONSTRUCTS.append(Construct(build.__name__.replace("_", " "), build, **keys))
        return build

    return add


def for_each(templates, **keys):
    """A construct for each piece of SQL, by name."""

    def add(build):
        CONSTRUCTS.extend(Construct(name, partial(build, template=sql), **keys) for name, sql in templates.items())
        return build

    return add
