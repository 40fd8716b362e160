"""The resolver's working notes on one table. None of this leaves the package."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from governance.model import (
    Access,
    ColumnRef,
    ColumnSource,
    DeclaredColumn,
    DeclaredTable,
    Kind,
    LiveColumn,
    LiveTable,
    Location,
    MadeBy,
    ResolvedTable,
    Ruled,
    TableRef,
    ancestors,
)
from governance.reach import reachable
from governance.resolve.outputs import OutputColumn, Outputs
from governance.resolve.shards import is_wildcard
from governance.sql.scopes import TraceGap
from governance.sql.shapes import RowKey, Shape
from governance.sql.values import Source, Use


class CarriedTag(NamedTuple):
    tag: str | None
    """None for a data policy or a governance tag, if there is no default tag to stand in for it."""
    chain: tuple[ColumnRef, ...]
    """From the hidden origin to the column that passes it on."""
    enforced: bool = True
    """False if it is only declared, on something that cannot hold a tag."""
    being_removed: bool = False
    """Its origin is declared visible, and keeps its tag only until that is allowed to go."""
    only_by: Use | None = None
    """CONDITION or HASHED, if the value has passed through one since its origin."""


class ColumnFlow(NamedTuple):
    """The tags that reach one column, and the one that its copies get."""

    incoming: tuple[CarriedTag, ...] = ()
    """One for each tag, the winner first."""
    untraced: tuple[CarriedTag, ...] = ()
    """Those in reach of an expression that cannot be traced."""
    is_copy: bool = False
    """It has the values of a hidden column, at most cast, tidied or chosen."""
    only_by: Use | None = None
    reads_enforced: bool = False
    being_removed: bool = True
    """Every tag that reaches it is being removed at its origin."""
    outgoing: CarriedTag | None = None


NO_FLOW = ColumnFlow()
ANY_COLUMN = ""


class JobGap(NamedTuple):
    """A job read a table with hidden values, and it is not known where they went."""

    table: TableRef
    job: MadeBy | None


class Trail(NamedTuple):
    """What the job history shows of a table, by the keys of its columns."""

    sources: Mapping[str, frozenset[ColumnSource]]
    gaps: Mapping[str, JobGap]
    made_by: MadeBy | None = None

    def gap(self, key: str) -> JobGap | None:
        if not self.gaps:
            return None
        return next(filter(None, map(self.gaps.get, (key, *ancestors(key), ANY_COLUMN))), None)


@dataclass
class TableNode:
    ref: TableRef
    declared: DeclaredTable | None
    live: LiveTable | None
    is_in_scope: bool = True
    """If not, only a glob speaks of it, and that cannot stop or remove someone else's tag."""
    is_side_table: bool = False
    access: Access = Access.KEEP
    """By its declaration alone."""
    scripts: list[tuple[DeclaredTable, TableRef]] = field(default_factory=list)
    """The tables whose SQL fills this one, and what that SQL calls it."""
    live_definition: DeclaredTable | None = None
    """Among the scripts, that of a view which is not as the pipeline defines it."""
    copies: list[TableRef] = field(default_factory=list)
    """Tables whose columns it has by name: a mirror's origin, a case variant, or what a wildcard covers."""
    base: TableRef | None = None
    """Among the copies, the table of which it is a clone or a snapshot."""
    closed_base: TableRef | None = None
    """Its base table, if the account may not read that."""
    originals: tuple[TableRef, ...] = ()
    """Among the copies, those of which only its name shows it to be a backup or an earlier table."""
    reads: list[TableRef] = field(default_factory=list)
    outputs: Outputs = field(default_factory=Outputs)
    served: Outputs | None = None
    """What the live definition alone gives, where the outputs also have what the view should give."""
    gaps: list[TraceGap] = field(default_factory=list)
    untraced_expressions: list[str] = field(default_factory=list)
    unseen_functions: list[TableRef] = field(default_factory=list)
    sent: frozenset[Source] = frozenset()
    """What its SQL gives to remote functions."""
    only_input: TableRef | None = None
    """The table that all its rows are from, if there is one."""
    row_keys: tuple[RowKey, ...] | None = None
    """None until a query asks."""
    shape: Shape | None = None
    """As its readers see it."""
    event_arrays: dict[str, frozenset[int]] = field(default_factory=dict)
    """For each column that holds the values of an event's keys, the streams that they may be from."""
    flows: dict[str, ColumnFlow] = field(default_factory=dict)
    """Only for the columns that a tag touches."""
    protected_names: Mapping[str, TableRef] | None = None
    """The keys of the protected columns here and upstream, each with a table that has it. None until it is asked."""
    dropped: frozenset[str] = frozenset()
    """Those of these names that a view's schema still lists, though its query no longer gives them."""
    resolved: ResolvedTable | None = None
    has_unknown_columns: bool = False
    past_of: TableRef | None = None
    """The table, if this node stands for what it held at some time."""
    held: TableRef | None = None
    """The node for what jobs have left in it."""
    trail: Trail | None = None
    made_by: MadeBy | None = None
    """It is a copy that nothing declares."""

    @property
    def table(self) -> TableRef:
        return self.past_of or self.ref

    @property
    def inputs(self) -> list[TableRef]:
        return [*self.reads, self.held] if self.held else self.reads

    @property
    def exists(self) -> bool:
        return bool(self.live or self.declared or self.scripts)

    @property
    def kind(self) -> Kind:
        known = self.live or self.declared
        return known.kind if known else Kind.TABLE

    @property
    def declared_at(self) -> Location | None:
        return self.declared.declared_at if self.declared else None

    @property
    def is_built(self) -> bool:
        return self.declared is not None and self.declared.is_built

    @property
    def declared_columns(self) -> Mapping[str, DeclaredColumn]:
        return self.declared.columns if self.declared else {}

    @property
    def live_columns(self) -> Mapping[str, LiveColumn]:
        return self.live.columns if self.live else {}

    @property
    def stores_values(self) -> bool:
        return not self.kind.is_view and not is_wildcard(self.ref)

    @property
    def is_complete(self) -> bool:
        """Whether all its columns are known."""
        return bool(self.live_columns) or self.outputs.is_complete

    @property
    def lacks_sql(self) -> bool:
        """It is built from other tables, in a way that is not at hand."""
        table = self.declared
        if table is None or table.skip_sql_lineage or table.sql or (self.live and self.live.view_query):
            return False
        return bool(table.upstreams) and not self.copies

    @property
    def passes_on_tags(self) -> bool:
        """A rule for many tables also hides columns that this one lacks, and those do not count."""
        return bool(self.flows) and any(self.flow(path.lower()).outgoing for path in self.paths())

    @property
    def hidden_keys(self) -> set[str]:
        """Those of its columns that pass on a tag."""
        return {key for key in map(str.lower, self.paths()) if self.flow(key).outgoing} if self.flows else set()

    def paths(self) -> list[str]:
        """Every column known from anywhere, in the live order if there is one."""
        paths = [column.path for column in self.live_columns.values()]
        paths += [output.path for output in self.outputs.columns.values()]
        declared = self.declared_columns.values()
        if not self.is_complete:
            paths += [column.path for column in declared]
        elif not self.live:
            paths += [column.path for column in declared if not column.optional]
        return paths

    def leaf_paths(self) -> list[str]:
        paths = {path.lower(): path for path in self.paths()}
        records = {record for key in paths for record in ancestors(key)}
        return [path for key, path in paths.items() if key not in records]

    def forget_trace(self) -> None:
        """Once it is resolved, its readers need only the names of its columns, and the live table has most of those."""
        self.shape = None
        self.outputs.columns = {key: each for key, each in self.outputs.columns.items() if key not in self.live_columns}

    def flow(self, key: str) -> ColumnFlow:
        return self.flows.get(key, NO_FLOW)

    def output(self, key: str) -> OutputColumn | None:
        """What fills a column. With no schema at hand, a field may be known only as a part of its record."""
        if self.live_columns:
            return self.outputs.columns.get(key)
        for each in (key, *ancestors(key)):
            found = self.outputs.columns.get(each) or self.outputs.open_records.get(each)
            if found:
                return found
        return None

    def serves(self, key: str, source: Source) -> bool:
        """Whether a query on the column reads this source today, so that the source's tag protects it."""
        if self.served is None:
            return True
        output = self.served.columns.get(key)
        return output is not None and source in output.sources

    def is_exempt(self, key: str) -> bool:
        """Whether someone has looked at this very column, and said why no tag need reach it or leave it."""
        setting = self.setting(key)
        return self.is_in_scope and setting is not None and setting.is_exempt_by_name

    def may_untag(self, key: str) -> bool:
        ruled = self.declared.ruled if self.declared else frozenset()
        return self.access.may_replace(ruled, Ruled.policy_tags(key))

    def setting(self, key: str) -> DeclaredColumn | None:
        return self.declared.setting(key, self.live) if self.declared else None


Nodes = Mapping[TableRef, TableNode]


def unexempt(sources: Iterable[Source], nodes: Nodes) -> list[ColumnRef]:
    """Their columns, by key."""
    columns = {ColumnRef(table, path.lower()) for (table, path), *_ in sources if path}
    return sorted(column for column in columns if not nodes[column.table].is_exempt(column.path))


def with_upstreams(refs: Iterable[TableRef], nodes: Nodes) -> dict[TableRef, TableNode]:
    """These tables, and all that they read at any distance."""
    return {ref: nodes[ref] for ref in reachable(refs, lambda ref: nodes[ref].reads)}
