"""The `dfe-analytics` source."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StrictBool

from governance.buckets import Address
from governance.config.base import EXPANDED, Name, Settings, Texts

_NamePart = Annotated[str, EXPANDED]


def _is_one_file_if_remote(path: str) -> str:
    if Address.of(path) and not path.lower().endswith(".json"):
        raise ValueError("Only a .json file of calls can be read from a bucket. Check out the repository")
    return path


class DfeAnalyticsSource(Settings):
    type: Literal["dfe-analytics"]
    path: Annotated[Name, AfterValidator(_is_one_file_if_remote)]
    """A Dataform repository, one .js file, or a .json list of call parameters."""
    project: Name | None = None
    """The project of the generated tables, if not as workflow_settings.yaml says."""
    dataset: Name | None = None
    """The dataset of the generated tables, if not as workflow_settings.yaml says."""
    project_suffix: _NamePart | None = None
    """Added to the project after an underscore. "" removes the repository's own."""
    dataset_suffix: _NamePart | None = None
    """Added to the dataset after an underscore (Dataform's schema suffix). "" removes the repository's own."""
    table_prefix: _NamePart | None = None
    """Put before each table name, with an underscore. "" removes the repository's own."""
    vars: dict[str, _NamePart] = Field(default_factory=dict)
    """Compilation variables, over those of the repository. Dataform takes only text, so quote "true" and "30"."""
    user_entities: Texts | None = None
    """The entities whose primary key request_user_id can hold. Needed if any entity hides its primary key."""
    tag_raw_tables: StrictBool = True
    """Also tag hidden values in the tables that the package reads: the events table and Airbyte's tables."""
