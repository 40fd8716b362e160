"""The `dbt` source."""

from typing import Literal

from governance.config.base import Name, Settings


class DbtSource(Settings):
    type: Literal["dbt"]
    path: Name
    """The manifest.json that `dbt compile` or `dbt build` writes."""
    project_dir: Name | None = None
    """The folder with dbt_project.yml, so that findings give lines. By default, the nearest above the manifest."""
    state: Name | None = None
    """Production's manifest.json, for the SQL of unchanged models that this one lacks. --state sets it."""


class DbtSourceUnderReview(DbtSource):
    """A pull request's. With no credentials it cannot be compiled, so its models are rendered where they can be."""
