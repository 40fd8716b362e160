"""The `audit` section."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field

from governance.config.base import Name, Names, Settings, Text, Texts, as_list
from governance.config.rules import is_glob
from governance.model import TableRef

CheckName = Literal["hidden-fields", "consistency", "volume", "keys", "mirrors"]
Days = Annotated[int, Field(ge=1, le=366)]
Ratio = Annotated[float, Field(gt=1, le=1000)]
Percent = Annotated[float, Field(ge=0, lt=50)]


def check_names(names: object) -> list[str]:
    return [str(name).strip().lower().replace("_", "-") for name in as_list(names)]


def _in_one_dataset(name: str) -> str:
    if any(map(is_glob, TableRef.parse(name).dataset_ref)):
        raise ValueError("Only the table's own name may hold a wildcard")
    return name


class EventTable(Settings):
    table: Annotated[Name, AfterValidator(_in_one_dataset)]
    """project.dataset.table. The last part may be a glob, for events that are spread over several tables."""
    exclude: Names = ()
    """Globs on tables that it should not match."""
    name: Text | None = None
    """The column with the event's name. Without it, each table is one event, named after the table."""
    time: Text | None = None
    """The column with the event's time. By default, what the table is partitioned by."""
    platform: Text | None = None
    """The column with the app's platform."""
    version: Text | None = None
    """The column with the app's version."""
    properties: Texts = ("*",)
    """Globs on the columns that hold properties. A JSON column or a key-value array gives one for each key."""
    ignore: Texts = ()
    """Globs on columns to leave out."""


class VolumeSettings(Settings):
    days: Days = 15
    """How many days are judged."""
    history_days: Annotated[int, Field(ge=7, le=366)] = 28
    """How many days before them are read, to learn what is usual."""
    min_ratio: Ratio = 1.6
    """The smallest change that counts, up or down. A noisy event needs a larger one."""
    min_events: Annotated[int, Field(ge=1)] = 20
    """A day is skipped if both its count and its expected count are below this."""


class ConsistencySettings(Settings):
    days: Days = 1
    """How many days are read."""
    min_percent: Percent = 1
    """A variant that is rarer than this, within its event, is skipped."""
    min_events: Annotated[int, Field(ge=1)] = 20
    """How many must be expected on a platform or in a version for their absence to count."""
    version_ratio: Ratio = 2
    """The change in an event's share between two versions that counts."""
    platform_ratio: Ratio = 3
    """The gap in an event's share between two platforms that counts."""


class MirrorSettings(Settings):
    id: Text = "document_id"
    """The column by which duplicates are removed."""
    time: Text | None = None
    """The column that gives a row's day. By default, what the table is partitioned by."""
    max_duplicate_percent: Percent = 1
    """The share of a day's rows that may be duplicates."""


class AuditSettings(Settings):
    checks: Annotated[
        tuple[CheckName, ...], BeforeValidator(check_names, json_schema_input_type=CheckName | list[CheckName])
    ] = ()
    """By default, every check whose needs are met."""
    billing_project: Name | None = None
    """Where the queries run. By default, the project of the first table."""
    max_bytes_billed: Annotated[ByteSize, Field(gt=0)] = ByteSize(100 * 1024**3)
    """For the whole run, in bytes or such as 20GB."""
    days: Days = 7
    """The window for hidden fields, keys and mirrors."""
    events: tuple[EventTable, ...] = ()
    """Tables of events, for the consistency and volume checks."""
    volume: VolumeSettings = Field(default_factory=VolumeSettings.model_construct)
    consistency: ConsistencySettings = Field(default_factory=ConsistencySettings.model_construct)
    mirrors: MirrorSettings = Field(default_factory=MirrorSettings.model_construct)
