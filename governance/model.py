"""A table's metadata in three types: as it is declared, as it is in BigQuery, and as it is resolved.

None always means "not mentioned": such a value is left as it is.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, StrEnum, auto
from fnmatch import fnmatchcase
from sys import intern
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeVar, dataclass_transform

BIGQUERY = "bigquery"
INLINED = "@ephemeral"
"""It ends an inlined model's name. No table can have it, though one may be left from when the model was built."""

T = TypeVar("T")


class Location(NamedTuple):
    """Where a person would go to edit something."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class TableRef(NamedTuple):
    project: str
    dataset: str
    name: str

    @classmethod
    def parse(cls, text: str) -> TableRef:
        # From the right, because a domain-scoped project id holds dots.
        parts = text.rsplit(".", 2)
        if len(parts) != 3 or not all(parts):
            raise ValueError(f'"{text}" is not a full table name (project.dataset.table)')
        return cls(*parts)

    def matches(self, pattern: str) -> bool:
        """Whether a glob on table, dataset.table or project.dataset.table fits, in any letter case."""
        parts = pattern.lower().rsplit(".", 2)
        return all(fnmatchcase(own.lower(), part) for own, part in zip(self[-len(parts) :], parts, strict=True))

    def lower(self) -> TableRef:
        return TableRef(*map(str.lower, self))

    def __str__(self) -> str:
        return ".".join(self)


class ColumnRef(NamedTuple):
    table: TableRef
    path: str

    def __str__(self) -> str:
        return f"{self.table}.{self.path}"


class Kind(StrEnum):
    TABLE = "table"
    VIEW = "view"
    MATERIALIZED_VIEW = "materialized view"
    EXTERNAL = "external table"
    BIGLAKE = "BigLake table"
    SNAPSHOT = "snapshot"

    @property
    def is_view(self) -> bool:
        return self in _VIEWS

    @property
    def holds_tags(self) -> bool:
        return not self.is_view and self is not Kind.EXTERNAL


_VIEWS = (Kind.VIEW, Kind.MATERIALIZED_VIEW)


@dataclass(frozen=True, slots=True)
class Owner:
    id: str
    role: Literal["business", "technical"] = "business"
    is_group: bool = False


@dataclass(frozen=True, slots=True)
class ForeignKey:
    columns: tuple[str, ...]
    parent: TableRef
    parent_columns: tuple[str, ...]
    name: str | None = field(default=None, compare=False)
    declared_at: Location | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"({', '.join(self.columns)}) -> {self.parent}({', '.join(self.parent_columns)})"


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def _column_class(cls: type[T]) -> type[T]:
    """Frozen for the type checker only. There are millions, and a frozen dataclass is several times slower to make."""
    return dataclass(slots=True, unsafe_hash=True)(cls)


@_column_class
class Column:
    """One field, at any depth. A record has an entry of its own, as does each of its fields."""

    path: str
    description: str | None = None
    type: str | None = None
    """GoogleSQL's word on BigQuery (INT64, STRUCT); for an array, the type of its elements."""
    repeated: bool = False
    is_sized: bool = field(default=False, kw_only=True)
    """Its type has a length or a precision, as STRING(8) has."""
    may_repeat: bool = field(default=False, kw_only=True)
    """It is known as a record only from its fields, so it could be an array of them."""

    @property
    def key(self) -> str:
        """BigQuery ignores the case of column names."""
        return self.path.lower()

    @property
    def is_record(self) -> bool:
        return self.type == "STRUCT"


C = TypeVar("C", bound=Column, covariant=True)


def by_key(columns: Iterable[C]) -> dict[str, C]:
    """Most names recur in many tables, which then share one copy."""
    return {intern(column.key): column for column in columns}


def ancestors(key: str, separator: str = ".") -> Iterator[str]:
    """The keys of the records around a field, nearest first."""
    while key := key.rpartition(separator)[0]:
        yield key


@dataclass(frozen=True, slots=True)
class Table(Generic[C]):
    ref: TableRef
    kind: Kind = Kind.TABLE
    description: str | None = None
    columns: Mapping[str, C] = field(default_factory=dict)
    """By Column.key, in schema order."""
    primary_key: tuple[str, ...] | None = None
    foreign_keys: tuple[ForeignKey, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    retention_days: int | None = None
    """Partition expiry."""

    def column(self, path: str) -> C | None:
        return self.columns.get(path.lower())

    @property
    def leaves(self) -> list[C]:
        return [column for column in self.columns.values() if not column.is_record]


AnyTable = Table[Column]


@_column_class
class LiveColumn(Column):
    policy_tag: str | None = None
    other_protection: Literal["data policy", "governance tag"] | None = None
    """A governance tag counts only once a data policy is seen to name it."""
    governance_tag: str | None = None
    """As parent/key/value, whether or not it denies access."""

    @property
    def is_protected(self) -> bool:
        return bool(self.policy_tag or self.other_protection)

    @property
    def is_marked(self) -> bool:
        """Someone has marked its values as sensitive, so its copies inherit."""
        return self.is_protected or bool(self.governance_tag)


@dataclass(frozen=True, slots=True)
class LiveTable(Table[LiveColumn]):
    """A table as it is in BigQuery."""

    view_query: str | None = None
    names_view_columns: bool = False
    """The view has a list of column names, which take its query's columns by position."""
    region: str | None = None
    partition_column: str | None = None
    range_column: str | None = None
    """The column of a table that is partitioned by ranges of integers."""
    clustering: tuple[str, ...] = ()
    is_iceberg: bool = False
    """BigQuery writes its rows to files in a bucket."""
    created: datetime | None = field(default=None, compare=False)
    modified: datetime | None = field(default=None, compare=False)
    """A bulk read does not show it."""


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


class Access(Enum):
    """How far a run may change a table."""

    KEEP = auto()
    """It is the table's keeper, and may replace and remove values."""
    FILL = auto()
    """It sets tags and fills gaps. Only a value that a rule gives replaces another."""
    NONE = auto()
    """The table belongs to another environment. It is judged, and never written."""

    def may_replace(self, ruled: frozenset[Ruled], values: Iterable[Ruled]) -> bool:
        return self is Access.KEEP or (self is Access.FILL and not ruled.isdisjoint(values))


class Ruled(NamedTuple):
    """One value that a `tables` rule gives."""

    aspect: str
    """Description, policy tag, exemption, owner, catalogue, primary key, foreign key or meta."""
    target: str = ""

    @property
    def is_protection(self) -> bool:
        return self.aspect in ("policy tag", "exemption")

    @classmethod
    def foreign_key(cls, columns: Iterable[str]) -> Ruled:
        return cls("foreign key", ",".join(sorted(map(str.lower, columns))))

    @classmethod
    def policy_tags(cls, key: str) -> list[Ruled]:
        """A column's own, and those of the records around it."""
        return [cls("policy tag", each) for each in (key, *ancestors(key))]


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
    may_have_fixed_dataset: bool = False
    """Its kind of table is often built in the same dataset on every target."""
    is_from_package: bool = False
    """Every project that installs the package builds it."""
    sql_file: str | None = None
    checksum: str | None = field(default=None, compare=False)
    """Of that file and, under review, of the macros that it calls."""
    sql_may_be_stale: bool = False
    """Its SQL is from an earlier compile, and a later one may have given it more columns."""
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


@_column_class
class ConfiguredColumn(Column):
    optional: bool = False
    """The table may lack this column without that being a fault."""
    meta: Mapping[str, Any] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    declared_at: Location | None = None


@dataclass(frozen=True, slots=True)
class ConfiguredTable(Table[C]):
    """What a declared table and a resolved one have in common."""

    platform: str = BIGQUERY
    inferred_primary_key: tuple[str, ...] | None = None
    """Inferred keys come from tests, and go to DataHub alone."""
    inferred_foreign_keys: tuple[ForeignKey, ...] = ()
    owners: tuple[Owner, ...] = ()
    catalogue: bool | None = None
    meta: Mapping[str, Any] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    """The pipeline's own tags (dbt tags, Dataform run tags), not policy tags."""
    upstreams: tuple[TableRef, ...] = ()
    skip_sql_lineage: bool = False
    """Each column's `hidden` setting is used, since tracing its SQL would hide them all."""
    folder: str | None = None
    """The folder of its definition, below models/ or definitions/, such as "courts/hearings"."""
    deprecation_date: datetime | None = None
    optional: bool = False
    """It may be absent from BigQuery without that being worth a warning."""
    definition: Definition = Definition()
    ruled: frozenset[Ruled] = frozenset()
    declared_at: Location | None = None


AnyConfiguredTable = ConfiguredTable[ConfiguredColumn]


@_column_class
class DeclaredColumn(ConfiguredColumn):
    hidden: bool | None = None
    """True: it must be protected. False: remove its tag."""
    policy_tag: str | None = None
    """A resource name, or taxonomy/tag by display name. Declaring one implies hidden."""
    tag_alias: str | None = None
    """A display name that another source gives for policy_tag. Only the service can tell whether it is the same tag."""
    not_pii: str | None = None
    """The reason for an exemption from the scan and from inheriting tags."""
    exempt_by_glob: bool = False
    """The reason was given for many tables at once, so it says nothing of any one column's sources."""
    protected_upstream: bool = False
    """On a view whose SQL is not traced: its source knows that it reads a hidden column."""

    @property
    def is_hidden(self) -> bool:
        return bool(self.hidden or self.policy_tag)

    @property
    def is_exempt_by_name(self) -> bool:
        return bool(self.not_pii) and not (self.exempt_by_glob or self.is_hidden)


@dataclass(frozen=True, slots=True)
class DeclaredTable(ConfiguredTable[DeclaredColumn]):
    """A table as the sources and the rules describe it."""

    sql: tuple[str, ...] = ()
    """Each compiled query or statement that fills it."""
    routines: tuple[str, ...] = ()
    """The pipeline's scripts that define persistent functions, which the SQL of any table may call."""
    side_suffixes: tuple[str, ...] = ()
    """Globs. A build may leave a table with the same columns beside this one, under its name and such a suffix."""

    @property
    def hides_something(self) -> bool:
        return any(column.is_hidden for column in self.columns.values())


@dataclass(frozen=True, slots=True)
class Script:
    """Anything that a pipeline runs, apart from the query of a declared table. It can put values anywhere.

    A table that it writes to takes the tags of those values, if the table exists.
    """

    name: str
    """For a message to start with, such as "A post-hook of acme.marts.orders"."""
    home: TableRef
    """The table or action that it belongs to. This completes partial names, and is what a waiver matches."""
    sql: tuple[str, ...] = ()
    """In running order. Variables and temporary tables last from one to the next."""
    unreadable: str | None = None
    """Why `sql` is not all that it runs, such as "its SQL is built by Jinja"."""
    reads: tuple[TableRef, ...] | None = None
    """For an unreadable one, all that it can read. None if that is anything."""
    columns: frozenset[str] | None = None
    """It reads no column of those tables but by one of these names, in lower case. None if it may read any."""
    writes: tuple[TableRef, ...] | None = None
    """All that it can fill, if its source knows. It is passed over unless one of them exists."""
    is_expected: bool = False
    """An ordinary run makes those tables."""
    remedy: str | None = None
    """How to make an unreadable one readable."""
    declared_at: Location | None = None


class Status(StrEnum):
    HIDDEN = "hidden"
    VISIBLE = "visible"
    EXEMPT = "exempt"
    UNKNOWN = "unknown"


_HIDDEN = Status.HIDDEN
"""Every column is tested for it many times. Looking a member up on its class is several times slower."""


class Reason(StrEnum):
    DEFAULT = "default"
    DECLARED = "declared"
    RECORD = "record"
    """The config says so of a record around it."""
    INHERITED = "inherited"
    READ_THROUGH = "read through"
    """It shows hidden values without storing them, as a view does."""
    LIVE = "live"
    """Someone protected it in BigQuery, and the config does not ask for that."""
    UNDER_VIEW = "under view"
    """A hidden column of a view relies on its protection."""
    ORIGIN = "origin"
    """A hidden column is a copy of it, and only someone else's tag protects it."""
    UNTRACED = "untraced"


@_column_class
class Decision:
    """Whether a column is hidden, and why."""

    status: Status = Status.VISIBLE
    reason: Reason = Reason.DEFAULT
    tag: str | None = None
    """A resource name once it has been looked up. None if there is no tag that the column can take."""
    chain: tuple[ColumnRef, ...] = ()
    """From the column where the decision starts to this column's nearest source, or to its record."""
    declared_at: Location | None = None
    exemption: str | None = None
    removes_tag: bool = False
    protected_upstream: bool = False
    """On a view: it reads a hidden column, whose tag BigQuery enforces through the view."""
    only_by: str | None = None
    """For an inherited tag: "condition" or "hashed", if hidden values reach the column in no other way."""

    @property
    def is_hidden(self) -> bool:
        return self.status is _HIDDEN

    @property
    def needs_protection(self) -> bool:
        """Whether a run that leaves the column readable has failed."""
        return self.status is _HIDDEN and self.reason not in (Reason.READ_THROUGH, Reason.LIVE)

    def holds_hidden(self, live: LiveColumn | None) -> bool:
        """As it is today: a column that is declared visible passes its tag on until that is removed."""
        if self.is_hidden:
            return True
        return self.status is not Status.EXEMPT and bool(live and live.is_marked)


VISIBLE = Decision()
UNKNOWN = Decision(Status.UNKNOWN, Reason.UNTRACED)


class ColumnSource(NamedTuple):
    column: ColumnRef
    use: str
    """Copied, computed, hashed, condition or untraced."""
    keys: tuple[str, ...] = ()
    """The literal keys that the query picks from a key and value array."""
    is_served: bool = True
    """False if a view should read it, but its live definition does not."""


class MadeBy(NamedTuple):
    """A job in BigQuery's history."""

    at: datetime
    account: str
    id: str

    @property
    def details(self) -> dict[str, Any]:
        """For JSON."""
        return {"account": self.account, "made_at": self.at.isoformat(timespec="seconds"), "job": self.id}

    def __str__(self) -> str:
        return f"{self.account} at {self.at:%Y-%m-%d %H:%M} UTC"


class Authorised(NamedTuple):
    """What may read a dataset on behalf of people who may not."""

    views: tuple[TableRef, ...] = ()
    routines: tuple[TableRef, ...] = ()
    datasets: tuple[tuple[str, str], ...] = ()
    """All the views in each."""


class BlindSpot(NamedTuple):
    """Why a table's values could not all be traced."""

    reason: str
    may_hide: bool = False
    """Hidden values may reach the table this way."""
    hidden_input: TableRef | None = None


@_column_class
class ResolvedColumn(ConfiguredColumn):
    decision: Decision = VISIBLE
    sources: tuple[ColumnSource, ...] = ()
    """Where its values come from, one step up."""
    is_output: bool = False
    """The table's SQL gives it."""
    description_inherited: bool = False
    """An inherited description only fills a gap, or replaces the outdated one."""
    outdated_description: str | None = None
    """Its live text, if that is what its source said before an edit."""
    tag_alias: str | None = None
    pii_marker: str | None = None
    """How the pipeline calls it personal without hiding it, such as "its meta has contains_pii"."""
    job_sources: tuple[ColumnSource, ...] = ()
    """The hidden columns that jobs have filled it from. A table between that has since gone is passed over."""
    copied_from: tuple[ColumnRef, ...] = field(default=(), kw_only=True)
    """The sources whose very values it has, at most cast, tidied or chosen. Set only for a scan, as is the next."""
    is_accounted_for: bool = field(default=False, kw_only=True)
    """All its values come from `sources`. With none, it is a count or a constant."""

    @property
    def all_sources(self) -> tuple[ColumnSource, ...]:
        """The pipeline's own jobs are in the history too."""
        known = {source.column for source in self.sources} if self.job_sources else ()
        return (*self.sources, *(source for source in self.job_sources if source.column not in known))

    @property
    def must_exist(self) -> bool:
        """If the table lacks a column that is hidden by name, the name is likely a typo for one that is readable."""
        is_by_name = self.decision.reason not in (Reason.RECORD, Reason.INHERITED)
        return self.decision.needs_protection and is_by_name and not self.optional


@dataclass(frozen=True, slots=True)
class ResolvedTable(ConfiguredTable[ResolvedColumn]):
    """A table as it should be: what is declared, with what lineage and mirrors add, and a decision for each column."""

    unbuilt_columns: Mapping[str, ResolvedColumn] = field(default_factory=dict)
    """Those that its SQL gives, but that nothing else mentions and the live table lacks."""
    blind_spot: BlindSpot | None = None
    is_in_scope: bool = True
    """False for a table that no run writes to."""
    access: Access = Access.KEEP
    has_all_columns: bool = False
    """BigQuery or its SQL shows that it has no other columns."""
    made_by: MadeBy | None = None
    """For a copy that nothing declares, the job that put hidden values in it."""

    @property
    def is_read_only_copy(self) -> bool:
        """A job made it where no run may set a tag. One finding then names all its untagged columns."""
        return self.made_by is not None and self.access is Access.NONE

    def may_replace(self, *values: Ruled) -> bool:
        """Whether someone else's value may be replaced or removed. Any of these would be ours for it."""
        return self.access.may_replace(self.ruled, values)

    def decision(self, path: str) -> Decision:
        """For any column. One that is not listed, such as a field added since, has its record's."""
        key = path.lower()
        if key in self.columns:
            return self.columns[key].decision
        for each in ancestors(key):
            if each in self.columns:
                return self.columns[each].decision
        for each in ancestors(key, "__"):
            record = self.columns.get(each)
            if record and record.is_record and record.decision.is_hidden:
                return record.decision
        return UNKNOWN if self.blind_spot and self.blind_spot.may_hide else VISIBLE

    def columns_with(self, live: LiveTable) -> Iterator[ResolvedColumn]:
        """Its own columns, and any others of the live table that a record decides for, as after a rebuild."""
        yield from self.columns.values()
        for key, column in live.columns.items():
            if key not in self.columns and ("." in key or "__" in key):
                yield ResolvedColumn(column.path, optional=True, decision=self.decision(key))

    @property
    def needs_protection(self) -> bool:
        return any(column.decision.needs_protection for column in self.columns.values())


DeclaredTables = Mapping[TableRef, DeclaredTable]
LiveTables = Mapping[TableRef, LiveTable]
ResolvedTables = Mapping[TableRef, ResolvedTable]
