"""The `copies` section."""

from typing import Annotated

from pydantic import AfterValidator, Field

from governance.config.base import NOT_EMPTY, Name, Names, Settings
from governance.config.environments import DatasetGlobs, in_datasets
from governance.model import TableRef


def is_project_id(name: str) -> bool:
    return all(character.isalnum() or character in "-_.:" for character in name)


def _project_ids(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if not is_project_id(name):
            raise ValueError(f'"{name}" is not the id of a project')
    return tuple(dict.fromkeys(name.lower() for name in names))


class CopySettings(Settings):
    projects: Annotated[Names, NOT_EMPTY, AfterValidator(_project_ids)]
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
