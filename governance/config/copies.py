"""The `copies` section."""

from typing import Annotated

from pydantic import AfterValidator, Field

from governance.config.base import NOT_EMPTY, Name, ProjectIds, Settings
from governance.config.environments import DatasetGlobs, in_datasets
from governance.model import TableRef


class CopySettings(Settings):
    projects: Annotated[ProjectIds, NOT_EMPTY, AfterValidator(lambda names: tuple(dict.fromkeys(names)))]
    """Those whose job history is read. A job is in the history of the project that it was billed to."""
    days: Annotated[int, Field(ge=1, le=180)] = 180
    """How far back to look. BigQuery keeps 180 days."""
    protect: DatasetGlobs = ()
    """Globs on project.dataset, where a copy may be tagged. Elsewhere it is an error."""
    billing_project: Name | None = None
    """Where the queries of the history run. By default, the first of `projects`."""
    max_bytes_billed: Annotated[int, Field(gt=0)] = 10 * 1024**3
    """The most that those queries may bill in one run."""

    def protects(self, ref: TableRef) -> bool:
        return in_datasets(ref, self.protect)
