"""Where a table comes from, and how its pipeline defines it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Protocol

from governance.model.refs import TableRef

if TYPE_CHECKING:
    from governance.model.resolved import ResolvedColumn


class Provenance(Enum):
    BUILT = auto()
    """The pipeline builds it."""
    READ = auto()
    """The pipeline only reads it."""
    RULE = auto()
    """No source knows it, but a rule names it in full."""
    FOUND = auto()
    """Nothing names it. It was found in BigQuery, or follows from a mirror."""
    SIDE = auto()
    """The pipeline leaves it beside its tables, as with stored test failures, or a job does. It takes only tags."""


class TagTemplate(Protocol):
    def __call__(self, heading: str, columns: Sequence[ResolvedColumn]) -> str:
        """The pipeline's own config that gives these columns their tags."""


@dataclass(frozen=True, slots=True)
class Definition:
    """What a source knows of how a table is defined, in terms that hold for any kind of pipeline."""

    provenance: Provenance = Provenance.FOUND
    role: str | None = None
    """The pipeline's own word for it, such as seed or declaration. Only its source gives that a meaning."""
    id: str | None = None
    """The same on every target, where the table's name is not."""
    in_production: TableRef | None = None
    """Its name in production, if that is known to be another. The rules for that name hold for it too."""
    own_name: str | None = None
    """Its name in the pipeline, before a target's prefix or naming macro."""
    former_name: str | None = None
    """What its table was called before it had an alias or a version. The pipeline never drops that table."""
    former_name_may_be_in_use: bool = False
    """Another target may still build that table, so no run may write to it."""
    may_be_renamed: bool = False
    """Production may give it any other name, and the run does not know which."""
    may_have_fixed_dataset: bool = False
    """Its kind of table is often built in the same dataset on every target."""
    is_from_package: bool = False
    """Every project that installs the package builds it."""
    sql_file: str | None = None
    checksum: str | None = field(default=None, compare=False)
    """Of `sql_file` and, under review, of the macros that it calls."""
    hiding_inlined: TableRef | None = None
    """A model with no table that it reads, and that hides a column."""
    sql_may_be_stale: bool = False
    """Its SQL is from an earlier compile, and a later one may have given it more columns."""
    guessed_project: str | None = None
    """The project that is taken to run its query, if that is not its own and the source does not say."""
    is_deferred: bool = False
    """It is production's table, which this build read in place of its own."""
    applies_own_tags: bool = True
    """A build sets the policy tags that the pipeline declares."""
    may_quote_values: bool = False
    """The pipeline adds columns of its own, such as an error's message."""
    wraps_descriptions: bool = False
    """A build puts the team's text inside text of its own."""
    how_to_hide: str | None = None
    """The edit that hides one of its columns."""
    tag_template: TagTemplate | None = None
    needs_compiling: bool = False
    """It has SQL only once the pipeline has been compiled."""
    is_generated: bool = False
    """A package makes it, and others like it, from the same lines of config."""
    is_main_output: bool = False
    """Of the tables that those lines give, the one to name in a finding."""
    described_by_package: bool = False
    columns_described_by_package: tuple[str, ...] = ()
