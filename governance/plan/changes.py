"""A change is one value of one table, before and after. Plans, journals and rollbacks are all lists of them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import StrEnum

from governance.model import ColumnRef, ForeignKey, LiveTable, TableRef
from governance.tag_names import same_tag

Value = str | tuple[str, ...] | ForeignKey | None


class Aspect(StrEnum):
    POLICY_TAG = "policy tag"
    DESCRIPTION = "description"
    LABEL = "label"
    PRIMARY_KEY = "primary key"
    FOREIGN_KEY = "foreign key"


@dataclass(frozen=True, slots=True)
class Change:
    table: TableRef
    aspect: Aspect
    target: str | None
    """The column's path, the label's key, or the foreign key's columns. None for the table itself."""
    old: Value
    new: Value
    tag_title: str | None = field(default=None, compare=False)
    """The new tag's display name."""
    chain: tuple[ColumnRef, ...] = field(default=(), compare=False)
    """Where an inherited tag comes from."""
    by_condition: bool = field(default=False, compare=False)
    """The tag is inherited only because a hidden value is tested, which is where a wrong tag is most likely."""

    @property
    def protects(self) -> bool:
        """It tags a column that is readable now."""
        return self.aspect is Aspect.POLICY_TAG and self.old is None

    @property
    def untags(self) -> bool:
        return self.aspect is Aspect.POLICY_TAG and self.old is not None

    @property
    def new_tag(self) -> str | None:
        """The policy tag that it sets, if it sets one."""
        return self.new if self.aspect is Aspect.POLICY_TAG and isinstance(self.new, str) else None

    @property
    def removes(self) -> bool:
        return self.new is None

    @property
    def takes_away(self) -> bool:
        """It removes a value, or replaces a tag."""
        return self.removes or self.untags

    @property
    def column(self) -> str | None:
        return self.target if self.aspect in (Aspect.POLICY_TAG, Aspect.DESCRIPTION) else None

    @property
    def subject(self) -> str:
        if self.column:
            return f"The {self.aspect} of {self.table}.{self.column}"
        if self.target:
            return f"The {self.aspect} {self.target} of {self.table}"
        return f"The {self.aspect} of {self.table}"

    def reversed(self) -> Change:
        return replace(self, old=self.new, new=self.old, tag_title=None, chain=())

    def fits(self, live: LiveTable) -> bool:
        """Whether the old value still stands, in a place that can still take the new one."""
        if self.new_tag:
            column = live.column(self.target or "")
            if not column or column.is_record or column.other_protection or not live.kind.holds_tags:
                return False
        return self.finds(self.old, live)

    def finds(self, value: Value, live: LiveTable) -> bool:
        """Whether the live table holds this value in the place that the change is about."""
        match self.aspect:
            case Aspect.LABEL:
                return live.labels.get(self.target or "") == value
            case Aspect.PRIMARY_KEY:
                return live.primary_key == value
            case Aspect.FOREIGN_KEY:
                if value is None:
                    return not {self.old, self.new} & set(live.foreign_keys)
                return value in live.foreign_keys
            case Aspect.DESCRIPTION if self.target is None:
                return live.description == value
        column = live.column(self.target or "")
        if column is None:
            return False
        if self.aspect is Aspect.DESCRIPTION:
            return column.description == value
        return same_tag(column.policy_tag, value if isinstance(value, str) else None)
