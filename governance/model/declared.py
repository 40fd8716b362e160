"""What the sources and the rules say."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from governance.model.definition import Definition, Provenance
from governance.model.refs import ColumnRef, Location, TableRef
from governance.model.tables import AnyTable, C, Column, ForeignKey, Owner, Table, ancestors, column_class

BIGQUERY = "bigquery"
_NO_DEFINITION = Definition()


class Ruled(NamedTuple):
    """One value that a `tables` rule gives."""

    aspect: str
    """Description, policy tag, exemption, owner, catalogue, primary key, foreign key or meta."""
    target: str = ""
    """A column's key, a foreign key's columns or a key of meta. Empty for the table itself."""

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


@column_class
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
    definition: Definition = _NO_DEFINITION
    ruled: frozenset[Ruled] = frozenset()
    declared_at: Location | None = None

    @property
    def is_built(self) -> bool:
        """By the pipeline, which does not only read it."""
        return self.definition.provenance is Provenance.BUILT


AnyConfiguredTable = ConfiguredTable[ConfiguredColumn]


@column_class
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
    unhidden_by_glob: bool = False
    """Only a glob says that it is visible or exempt."""
    protected_upstream: bool = False
    """On a view whose SQL is not traced: its source knows that it reads a hidden column."""
    inlined_from: ColumnRef | None = None
    """The column of a model with no table that it takes its tag from."""

    @property
    def is_hidden(self) -> bool:
        return bool(self.hidden or self.policy_tag)

    @property
    def has_setting(self) -> bool:
        """It is said to be hidden, visible or exempt."""
        return self.hidden is not None or bool(self.policy_tag or self.not_pii)

    @property
    def is_unhidden_by_name(self) -> bool:
        return self.has_setting and not (self.unhidden_by_glob or self.is_hidden)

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

    def setting(self, key: str, live: AnyTable | None = None) -> DeclaredColumn | None:
        """The column, or else the nearest record around it, of which the config says hidden, visible or exempt."""
        columns = self.columns
        for each in (key, *ancestors(key)) if "." in key else (key,):
            column = columns.get(each)
            if column and column.has_setting:
                return column
        # A table may hold a record flattened, with user__email for user.email.
        for each in ancestors(key, "__") if "__" in key else ():
            column = columns.get(each)
            if column and column.is_record and column.is_hidden and not (live and each in live.columns):
                return column
        return None

    def hides(self, key: str) -> bool:
        setting = self.setting(key)
        return setting is not None and setting.is_hidden


DeclaredTables = Mapping[TableRef, DeclaredTable]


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
    calls: tuple[TableRef, ...] = ()
    """The stored functions that an unreadable one calls. It can also read all that they do."""
    columns: frozenset[str] | None = None
    """It reads no column of those tables but by one of these names, in lower case. None if it may read any."""
    writes: tuple[TableRef, ...] | None = None
    """All that it can fill, if its source knows. It is passed over unless one of them exists."""
    is_expected: bool = False
    """An ordinary run makes those tables."""
    checksum: str | None = None
    """Of the code of an expected one, on any target."""
    may_not_run: bool = False
    """It is disabled, or is under a condition."""
    has_known_project: bool = False
    """Its source says which project runs it, and so completes a name that has none."""
    default_project: str | None = None
    """Failing that, the pipeline's default project, which may be the one."""
    cause: str | None = None
    """The scripts that one template gives for many tables have the same, and get one finding."""
    remedy: str | None = None
    """How to make an unreadable one readable."""
    declared_at: Location | None = None
