"""The `dfe-analytics` source."""

from typing import Literal

from pydantic import Field, StrictBool

from governance.config.base import Settings, Text, Texts


class DfeAnalyticsSource(Settings):
    type: Literal["dfe-analytics"]
    path: Text
    """A Dataform repository, one .js file, or a .json list of call parameters."""
    project: Text | None = None
    """The project of the generated tables, if not as workflow_settings.yaml says."""
    dataset: Text | None = None
    """The dataset of the generated tables, if not as workflow_settings.yaml says."""
    project_suffix: str | None = None
    """Added to the project after an underscore. "" removes the repository's own."""
    dataset_suffix: str | None = None
    """Added to the dataset after an underscore (Dataform's schema suffix). "" removes the repository's own."""
    table_prefix: str | None = None
    """Put before each table name, with an underscore. "" removes the repository's own."""
    vars: dict[str, str] = Field(default_factory=dict)
    """Compilation variables, over those of the repository. Dataform takes only text, so quote "true" and "30"."""
    user_entities: Texts | None = None
    """The entities whose primary key request_user_id can hold. Needed if any entity hides its primary key."""
    tag_raw_tables: StrictBool = True
    """Also tag hidden values in the tables that the package reads: the events table and Airbyte's tables."""
