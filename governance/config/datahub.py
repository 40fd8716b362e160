"""The `datahub` section."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StrictBool

from governance.config.base import Name, Settings, Text, Texts, one_of
from governance.config.definitions import Definitions
from governance.config.meta_mapping import KeyRule, MappingRules, OwnershipType
from governance.model import TableRef

_ENVIRONMENTS = (
    *("PROD", "DEV", "TEST", "QA", "UAT", "EI", "PRE", "STG", "NON_PROD", "CORP"),
    *("RVW", "PRD", "TST", "SIT", "SBX", "SANDBOX", "CERT"),
)


class Sink(Settings):
    type: Text
    """file, datahub-rest, or another of DataHub's sinks."""
    config: dict[str, Any] = Field(default_factory=dict, repr=False)
    """As in a DataHub recipe. ${VAR} comes from the environment."""


class OwnerSettings(Settings):
    business_type: OwnershipType = "BUSINESS_OWNER"
    """A built-in ownership type, or the URN of your own."""
    technical_type: OwnershipType = "TECHNICAL_OWNER"
    """The same, for technical owners."""
    strip_email_domain: StrictBool = False
    """Drop the @ and what follows it."""
    aliases: dict[Text, Text] = Field(default_factory=dict)
    """From an id as the pipeline writes it to the id or URN in DataHub."""
    unknown: Literal["assign", "skip", "create"] = "assign"
    """What to do with an owner whom DataHub lacks. A created profile is inactive."""


class DocumentationSettings(Settings):
    enabled: StrictBool = True
    """Tag each table by how well it is described."""
    threshold: Annotated[float, Field(ge=0, le=100)] = 80
    """The percentage of columns with a description that makes a described table well documented."""
    good_tag: Text = "well_documented"
    poor_tag: Text = "needs_documentation"


class ContainerRule(Settings):
    match: Name
    """A glob on dataset or project.dataset."""
    description: Text | None = None
    owner: Texts = ()
    tags: Texts = ()
    meta: dict[str, Any] = Field(default_factory=dict)

    def fits(self, ref: TableRef) -> bool:
        return ref.matches(f"{self.match}.*")


class DataHubSettings(Settings):
    sink: Sink | None = None
    """Without one, `sync` emits nothing, and `emit` writes datahub.json."""
    pipeline_name: Name | None = None
    """Names this config's record in DataHub. Without it, the record is recognised by its tables."""
    write_mode: Literal["auto", "patch", "merge"] = "auto"
    """auto: PATCH from server 1.7, and read-merge-write before it."""
    adopt_existing: StrictBool = False
    """Take as ours what the config declares and DataHub already has, as when replacing another ingestion."""

    env: Annotated[Name, AfterValidator(lambda env: one_of(env.upper(), _ENVIRONMENTS, "an environment"))] = "PROD"
    """This and the next five must agree with the warehouse source's recipe."""
    platform_instance: Name | None = None
    """Left out of BigQuery's URNs, as the stock source leaves it out."""
    convert_urns_to_lowercase: StrictBool | None = None
    """By default, case is kept on BigQuery and lowered elsewhere."""
    convert_column_urns_to_lowercase: StrictBool = False
    """Only for columns that DataHub's schema lacks."""
    enable_legacy_sharded_table_support: StrictBool = True
    """Date shards are one entity, such as events. With false, it is events_yyyymmdd."""
    include_database_name: StrictBool | None = None
    """By default, left out on platforms with two levels of name, such as Athena."""

    meta_mapping: dict[Text, MappingRules] = Field(default_factory=dict)
    """Rules that turn a table's meta into tags, owners and more, by meta key."""
    column_meta_mapping: dict[Text, MappingRules] = Field(default_factory=dict)
    """The same, for columns."""
    meta_keys: dict[Text, KeyRule] = Field(default_factory=dict)
    """Required meta keys and their allowed values."""
    exclude_meta: Texts = ()
    """Globs on the meta keys that do not become custom properties by themselves."""
    properties: dict[Text, Any] = Field(default_factory=dict)
    """Custom properties for every table, unless its meta gives another value."""
    tag_prefix: str = ""
    """Goes before pipeline tags and mapped tags, but never before the opt-in."""
    pipeline_tags: StrictBool = True
    """Whether dbt tags and Dataform run tags become DataHub tags."""
    tag_descriptions: dict[Text, Text] = Field(default_factory=dict)
    """For tags that DataHub does not have yet."""
    define: Definitions = Field(default_factory=Definitions.model_construct)
    """What to create where it is absent, each by its id."""
    owners: OwnerSettings = Field(default_factory=OwnerSettings.model_construct)
    documentation: DocumentationSettings = Field(default_factory=DocumentationSettings.model_construct)
    containers: tuple[ContainerRule, ...] = ()
    """Metadata for the containers of datasets. Later rules win."""
    roll_up_tags: Texts = ()
    """Globs on the tags that a container takes from its opted-in tables."""
