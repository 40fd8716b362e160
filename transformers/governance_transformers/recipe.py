"""Which entities a recipe's source will write for the config's tables."""

from dataclasses import dataclass
from typing import Self

from datahub.ingestion.api.common import PipelineContext

from governance.catalogue.job import Job
from governance.catalogue.targets import choose_targets
from governance.catalogue.urns import Naming
from governance.config import Config
from governance.config.datahub import DataHubSettings
from governance.model import ResolvedTable

_NAMING = (
    *("env", "platform_instance", "include_database_name", "convert_urns_to_lowercase"),
    *("convert_column_urns_to_lowercase", "enable_legacy_sharded_table_support"),
)


@dataclass(frozen=True)
class Entities:
    config: Config
    """With the recipe's own URN settings, which are what decides."""
    naming: Naming
    family: str | None
    """This is "dbt" where the source makes entities of its own, beside the warehouse's."""
    tables: dict[str, ResolvedTable]

    @classmethod
    def of(cls, job: Job, ctx: PipelineContext) -> Self:
        source = ctx.pipeline_config.source if ctx.pipeline_config else None
        source_config = (source and source.config) or {}
        given = {key: value for key, value in source_config.items() if key in _NAMING}
        kind = source.type.lower() if source else ""
        is_dbt = kind.startswith("dbt")
        shared = tuple(given)
        if is_dbt:
            # Its settings name dbt's entities, and only its environment says anything of the warehouse's.
            shared = ("env",)
        elif "bigquery" in kind:
            # Its defaults are ours, so what the recipe leaves out is known too.
            shared = _NAMING
        recipe = DataHubSettings.model_validate(given)
        settings = job.config.datahub.model_copy(update={key: getattr(recipe, key) for key in shared})
        lowers = bool(ctx.graph and ctx.graph.get_config().get("datasetUrnNameCasing") is True)
        config = job.config.model_copy(update={"datahub": settings})
        if is_dbt:
            naming = Naming(recipe, lowers)
            return cls(
                config,
                naming,
                "dbt",
                {naming.dataset(ref, "dbt"): table for ref, table in job.resolution.tables.items()},
            )
        naming = Naming(settings, lowers)
        return cls(config, naming, None, choose_targets(job, naming)[0])
