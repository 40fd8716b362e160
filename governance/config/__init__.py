"""governance.yaml, as frozen types."""

from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, PrivateAttr, StrictBool, ValidationError

from governance.access import Place
from governance.buckets import Address
from governance.codes import config as codes
from governance.config.audit import AuditSettings
from governance.config.base import EXPANDED, Name, Settings, Text, Texts
from governance.config.check import CheckSettings
from governance.config.copies import CopySettings
from governance.config.dataform import DataformSource
from governance.config.datahub import DataHubSettings
from governance.config.dbt import DbtSource
from governance.config.dfe_analytics import DfeAnalyticsSource
from governance.config.environments import (
    ENV_VARIABLE,
    Environment,
    as_seen_from,
    datasets_of_others,
    declared_in,
    only_taxonomies,
    variables_of_readers,
)
from governance.config.errors import validation_findings
from governance.config.event_schema import EventSchemaSource
from governance.config.findings import FindingSettings
from governance.config.lineage import LineageSettings, Mirror
from governance.config.rules import TableRule, TagName
from governance.config.scan import ScanSettings
from governance.config.taxonomies import Taxonomies, TaxonomySettings
from governance.files import File, YamlFile
from governance.findings import Finding, InputError
from governance.hints import did_you_mean
from governance.model import Location, TableRef
from governance.tag_names import tag_identity

DEFAULT_NAME = "governance.yaml"
_NO_FILE = YamlFile(Path(DEFAULT_NAME), None, {})

Source = DfeAnalyticsSource | DbtSource | DataformSource | EventSchemaSource


class PolicyTagSettings(Settings):
    hidden: TagName | None = None
    """The tag for `hidden: true`: a resource name, or Taxonomy/Tag by display name."""
    project: Name | None = None
    """Where to look up display names. By default, in each table's own project."""


class Conventions(Settings):
    owner_key: Text = "dc_owner_id"
    """The meta key that names the business owner."""
    catalogue_tag: Text = "dc_display_in_catalogue"
    """The pipeline tag that opts a table in to the catalogue."""
    hidden_keys: Texts = ()
    """Keys of a column's meta, such as pii, that mean `hidden: true` unless their value is a no."""
    hidden_tags: Texts = ()
    """The pipeline's column tags that mean `hidden: true`."""


class BigQuerySettings(Settings):
    label_prefix: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,39}$"), EXPANDED] = "governance_"
    """The start of the owner and opt-in labels. Two configs that manage the same table each need their own."""
    requests_per_second: Annotated[float, Field(gt=0)] = 100
    """For each API method. Lower it if other jobs share the account's quota."""
    read_in_bulk: StrictBool = True
    """From 300 tables in a region, read them from INFORMATION_SCHEMA, and fetch only those that matter."""
    billing_project: Name | None = None
    """Where that query runs. By default, in the tables' own project."""
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 20
    """For one request."""
    retry_seconds: Annotated[float, Field(ge=0, le=3600)] = 45
    """How long one call is retried."""


class Config(Settings):
    """Settings for pipeline-governance. Paths are relative to this file."""

    # A section that is left out is made with model_construct, which spares building a validator for it.
    sources: tuple[Annotated[Source, Field(discriminator="type")], ...] = ()
    """Where the pipeline's own config is."""
    policy_tags: PolicyTagSettings = Field(default_factory=PolicyTagSettings.model_construct)
    taxonomies: Taxonomies = ()
    """Policy tags to create, with their readers and masks."""
    tables: tuple[TableRule, ...] = ()
    """What the pipeline's config cannot say. Later rules win."""
    mirrors: tuple[Mirror, ...] = ()
    """Datasets whose tables are copies of another's."""
    copies: CopySettings | None = None
    """Look in BigQuery's job history for copies that people and other jobs make of hidden columns."""
    conventions: Conventions = Field(default_factory=Conventions.model_construct)
    lineage: LineageSettings = Field(default_factory=LineageSettings.model_construct)
    bigquery: BigQuerySettings = Field(default_factory=BigQuerySettings.model_construct)
    datahub: DataHubSettings = Field(default_factory=DataHubSettings.model_construct)
    check: CheckSettings = Field(default_factory=CheckSettings.model_construct)
    scan: ScanSettings = Field(default_factory=ScanSettings.model_construct)
    audit: AuditSettings = Field(default_factory=AuditSettings.model_construct)
    findings: FindingSettings = Field(default_factory=FindingSettings.model_construct)
    max_removal_percent: Annotated[float, Field(ge=0, le=100)] = 30
    """A run that would remove more than this share of what it manages needs --allow-mass-removal."""

    environments: dict[Text, Environment] = Field(default_factory=dict)
    """Each deployment, by the name that --env gives."""

    _file: YamlFile = PrivateAttr(default=_NO_FILE)
    _whole_file: YamlFile = PrivateAttr(default=_NO_FILE)

    @classmethod
    def parse(cls, file: YamlFile, env: str | None = None) -> Self:
        """As the chosen environment sees it. Of `environments`, only that one is kept."""
        names = tuple(declared_in(file))
        if env and env not in names:
            remedy = (
                f"The config has {', '.join(map(str, names))}." if names else f"Declare it, or unset {ENV_VARIABLE}."
            )
            remedy = did_you_mean(env, map(str, names)) or remedy
            raise InputError(
                codes.BAD_USAGE(f'There is no environment "{env}".', remedy, at=file.where("environments"))
            )
        errors: list[Finding] = []
        config = cls._validated(as_seen_from(file, env), errors)
        # A mistake in production's settings should fail a pull request, though its job lacks production's variables.
        for name in names:
            if name != env:
                cls._validated(as_seen_from(file, name), errors, has_variables=False)
        if errors or config is None:
            raise InputError(*dict.fromkeys(errors))
        config._whole_file = file
        return config

    @classmethod
    def _validated(cls, file: YamlFile, errors: list[Finding], *, has_variables: bool = True) -> Self | None:
        try:
            config = cls.model_validate({} if file.data is None else file.data)
        except ValidationError as error:
            errors += validation_findings(error, file, has_variables=has_variables)
            return None
        config._file = file
        return config

    @property
    def environment(self) -> Environment | None:
        return next(iter(self.environments.values()), None)

    @property
    def environment_name(self) -> str | None:
        return next(iter(self.environments), None)

    @property
    def declared_environments(self) -> dict[str, object]:
        """All of them, as they are written."""
        return declared_in(self._whole_file)

    @property
    def other_environments_datasets(self) -> tuple[str, ...]:
        return datasets_of_others(self._whole_file, self.environment_name)

    def in_environment(self, name: str | None) -> Self:
        return self.parse(self._whole_file, name)

    def may_write_to(self, ref: TableRef) -> bool:
        return self.environment is None or self.environment.lists(ref)

    def keeps_taxonomies_of(self, project: str) -> bool:
        """Only where the environment may write, so that a pull request cannot grant access to production's tags."""
        environment = self.environment
        if environment is None:
            return True
        if "taxonomies" in (environment.model_extra or {}):
            return any(each.project == project for each in self.taxonomies)
        return any(fnmatchcase(project, glob.rpartition(".")[0].lower()) for glob in environment.datasets)

    def other_declarations(self, place: Place) -> list[TaxonomySettings] | None:
        """Of a taxonomy, by the other environments that may change it. None if that depends on their variables."""
        found: list[TaxonomySettings] = []
        for name in self.declared_environments:
            own = only_taxonomies(self._whole_file, self.environment_name)
            theirs = only_taxonomies(self._whole_file, name)
            # Its runs may give the same variable another value.
            shared = variables_of_readers(own.data) & variables_of_readers(theirs.data)
            has_own_variables = name != self.environment_name and bool(shared)
            if theirs.data["taxonomies"] in ([], own.data["taxonomies"]) and not has_own_variables:
                continue
            config = self._validated(theirs, [])
            if config is None:
                return None
            if config.keeps_taxonomies_of(place.project):
                declared = [each for each in config.taxonomies if each.is_at(place)]
                if declared and has_own_variables:
                    return None
                found += declared
        return found

    def taxonomies_named(self, title: str) -> list[TaxonomySettings]:
        """By the display name of a tag, as Taxonomy/Tag."""
        name = tag_identity(title).partition("/")[0]
        return [each for each in self.taxonomies if each.name.lower() == name]

    def taxonomy_project(self, title: str, location: str) -> str | None:
        """Where a tag of this display name is looked up. None for each table's own project."""
        named = self.taxonomies_named(title)
        here = [each for each in named if location in each.locations]
        declared = {each.project for each in here or named}
        return declared.pop() if len(declared) == 1 else self.policy_tags.project

    def require_environment(self) -> None:
        """For a command that writes."""
        if self.declared_environments and not self.environments:
            raise InputError(
                codes.BAD_USAGE(
                    "The config declares environments, so a command that writes must be told which.",
                    f"Give --env or {ENV_VARIABLE} one of: {', '.join(self.declared_environments)}.",
                    at=self.where("environments"),
                )
            )

    @property
    def path(self) -> Path:
        return self._file.path

    def moved_to(self, path: Path) -> Self:
        """The same settings, with paths that are relative to another folder."""
        moved = self.model_copy()
        moved._file = replace(self._file, path=path)
        return moved

    def where(self, *keys: str | int) -> Location:
        """The file and line of a setting, such as where("tables", 2, "owner")."""
        return self._file.where(*keys)

    def resolve(self, path: str) -> Path:
        """A path from the config, which is relative to the config's folder."""
        return self._file.path.parent / path

    def file(self, path: str) -> File:
        """For a file that may be in a bucket."""
        return Address.of(path) or self.resolve(path)
