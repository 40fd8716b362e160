"""The `dataform` source."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from governance.config.base import Name, Settings
from governance.model import DatasetRef

_NAME = re.compile(r"projects/[\w.:-]+/locations/[\w-]+/repositories/[\w-]+/(compilationResults|releaseConfigs)/[\w-]+")


def _resource_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(
            "Write projects/P/locations/L/repositories/R/compilationResults/ID, "
            "or end it with releaseConfigs/ID for that release's current result"
        )
    return name


class DataformSource(Settings):
    type: Literal["dataform"]
    path: Name | None = None
    """The output of `dataform compile --json`, or a saved compilation result from the Dataform API."""
    compilation_result: Annotated[Name, AfterValidator(_resource_name)] | None = None
    """Instead of path: the resource name of a compilation result or a release configuration, to fetch."""
    project_dir: Name | None = None
    """The folder with definitions/, so that findings give lines. By default, the nearest above the graph."""

    @model_validator(mode="after")
    def _names_one_graph(self) -> Self:
        if (self.path is None) == (self.compilation_result is None):
            raise ValueError('Give either "path" or "compilation_result"')
        return self


class DataformSourceUnderReview(DataformSource):
    """A pull request's."""

    canonical_datasets: frozenset[DatasetRef] = frozenset()
    """Where the base builds tables with no prefix. So a canonical name in one of them is production's."""
