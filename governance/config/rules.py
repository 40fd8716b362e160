"""The `tables` rules: what the pipeline's own config cannot say."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, StrictBool, model_validator

from governance.config.base import Name, Settings, Text, Texts
from governance.model import AnyConfiguredTable, TableRef, ancestors
from governance.tag_names import tag_name_problem


def _tag_name(name: str) -> str:
    problem = tag_name_problem(name)
    if problem:
        raise ValueError(problem)
    return name


def _table_name(name: str) -> str:
    TableRef.parse(name)
    return name


def is_glob(pattern: str) -> bool:
    return any(mark in pattern for mark in "*?[")


TagName = Annotated[Name, AfterValidator(_tag_name)]


class ColumnRule(Settings):
    description: str | None = None
    hidden: StrictBool | None = None
    """true: protect it. false: remove its tag, which takes --allow-untag."""
    policy_tag: TagName | None = None
    """Hide it with this tag instead of policy_tags.hidden."""
    not_pii: Text | None = None
    """The reason why it is not personal data. The scan skips it, and it inherits no tag."""
    meta: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if (self.hidden or self.policy_tag) and (self.not_pii or self.hidden is False):
            raise ValueError("A column cannot be both hidden and visible")
        return self


class ForeignKeyRule(Settings):
    columns: Texts = Field(min_length=1)
    table: Annotated[Name, AfterValidator(_table_name)]
    """The parent, as project.dataset.table."""
    references: Texts = Field(min_length=1)
    """The parent's primary key."""


class Where(Settings):
    """What the pipeline says of a table. Each key takes globs, any of which may fit, in any letter case."""

    type: Texts = ()
    """The pipeline's own word for it, such as seed, snapshot, source, incremental or declaration."""
    folder: Texts = ()
    """Its folder below models/ or definitions/, or one above that."""
    tag: Texts = ()
    """A dbt tag or a Dataform run tag."""
    platform: Texts = ()
    """Such as bigquery or glue."""

    def fits(self, table: AnyConfiguredTable) -> bool:
        folder = table.folder or ""
        facts = [
            (self.type, [table.definition.role or ""]),
            ([glob.strip("/") for glob in self.folder], [folder, *ancestors(folder, "/")]),
            (self.tag, table.tags),
            (self.platform, [table.platform]),
        ]
        return all(_any_fits(globs, values) for globs, values in facts if globs)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.type or self.folder or self.tag or self.platform):
            raise ValueError("Give a type, a folder, a tag or a platform")
        return self


def _any_fits(globs: Sequence[str], values: Sequence[str]) -> bool:
    return any(fnmatchcase(value.lower(), glob.lower()) for glob in globs for value in values)


class TableRule(Settings):
    match: Name = "*"
    """A glob on table, dataset.table or project.dataset.table. A full name also declares the table."""
    where: Where | None = None
    """Only the tables of which this holds too. With it, `match` may be left out."""
    description: str | None = None
    """Replaces the source's."""
    owner: Texts | None = None
    """The business owner, or a list. It replaces the source's; technical owners stay."""
    catalogue: StrictBool | None = None
    """The opt-in to the data catalogue. false overrules the pipeline's."""
    meta: dict[str, Any] = Field(default_factory=dict)
    """Added to the source's, key by key."""
    primary_key: Texts | None = None
    """A column, or a list in key order."""
    foreign_keys: tuple[ForeignKeyRule, ...] = ()
    """Each replaces the source's key on the same columns."""
    columns: dict[Text, ColumnRule | None] = Field(default_factory=dict)
    """By dotted path, in any letter case."""

    @model_validator(mode="after")
    def _selects(self) -> Self:
        if "match" not in self.model_fields_set and not self.where:
            raise ValueError('The key "match" is required, unless there is a "where"')
        return self

    @property
    def declares(self) -> TableRef | None:
        """The table that this rule names in full, if it does."""
        parts = self.match.rsplit(".", 2)
        in_full = len(parts) == 3 and all(parts) and not is_glob(self.match)
        return TableRef(*parts) if in_full else None
