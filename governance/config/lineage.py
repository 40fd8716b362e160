"""The `lineage` and `mirrors` sections."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from governance.config.base import Name, Names, Settings, Text
from governance.config.rules import TagName


class LineageSettings(Settings):
    tag_order: tuple[TagName, ...] = ()
    """Policy tags, strictest first. Where several meet in one column, the earliest wins."""
    trace_offline: Literal["all", "protected"] = "all"
    """Which SQL to trace without BigQuery: all, or only what is downstream of a hidden column, which is quicker."""
    checked_functions: Names = ()
    """Remote or unfetchable functions that read no hidden value: globs on name, dataset.name or a full name."""
    exempt_hashes: Text | None = None
    """The reason why no hash of a hidden value needs a tag, such as that all are salted with a secret."""
    cache: bool | Text = True
    """Where traces are kept between runs: true for the user's cache folder, a folder of your own, or false."""


def _dataset_pattern(text: str) -> str:
    if text.count("*") > 1 or not text.replace("*", "_").replace("_", "a").isalnum():
        raise ValueError("Expected a dataset's name, with at most one * and no project")
    return text


DatasetPattern = Annotated[Name, AfterValidator(_dataset_pattern)]


class Mirror(Settings):
    from_: DatasetPattern = Field(alias="from")
    """The datasets that hold the originals, such as *_live."""
    to: DatasetPattern
    """The datasets that hold their copies, such as *_stable. The * stands for the same text in both."""
    project: Names = ()
    """Where the datasets are. By default, in every project that has a declared table."""
    tables: Names = ()
    """Only these tables: globs on table or dataset.table, of the origin or the copy. By default, all."""
    exclude: Names = ()
    """Tables to leave out, written in the same way."""

    @model_validator(mode="after")
    def _pairs_datasets(self) -> Self:
        if ("*" in self.from_) != ("*" in self.to):
            raise ValueError('Put a * in both "from" and "to", or in neither')
        if self.from_.lower() == self.to.lower():
            raise ValueError("A dataset cannot mirror itself")
        return self
