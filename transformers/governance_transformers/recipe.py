"""Which entities a recipe's source will write for the config's tables."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from datahub.emitter import mce_builder
from datahub.ingestion.api.common import PipelineContext

from governance.catalogue.job import Job
from governance.catalogue.targets import choose_targets
from governance.catalogue.urns import Naming
from governance.config import Config
from governance.config.datahub import DataHubSettings
from governance.model import BIGQUERY, ResolvedTable

logger = logging.getLogger(__name__)

_NAMING = (
    "env",
    "platform_instance",
    "include_database_name",
    "convert_urns_to_lowercase",
    "convert_column_urns_to_lowercase",
    "enable_legacy_sharded_table_support",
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
        recipe = DataHubSettings.model_validate(given)
        shared = _shared_settings(kind, given)
        settings = job.config.datahub.model_copy(update={key: getattr(recipe, key) for key in shared})
        # The source obeys this switch, which the server's setting turns on only in a recipe with `datahub_api`.
        lowers = mce_builder.DATASET_URN_TO_LOWER
        config = job.config.model_copy(update={"datahub": settings})
        if _is_dbt(kind):
            _warn_of_case_variants(job, recipe, lowers)
            naming = Naming(recipe, lowers)
            tables = {naming.dataset(ref, "dbt"): table for ref, table in job.resolution.tables.items()}
            return cls(config, naming, "dbt", tables)
        naming = Naming(settings, lowers)
        tables, _ = choose_targets(job, naming)
        return cls(config, naming, None, tables)


def _is_dbt(source_type: str) -> bool:
    return source_type.startswith("dbt")


def _shared_settings(source_type: str, given: Iterable[str]) -> Iterable[str]:
    """Those of the recipe's URN settings that also say how the warehouse's entities are named."""
    if _is_dbt(source_type):
        # Its other settings name dbt's own entities.
        return ("env",)
    if "bigquery" in source_type:
        # Its defaults are ours, so what the recipe leaves out is known too.
        return _NAMING
    return given


def _warn_of_case_variants(job: Job, recipe: DataHubSettings, lowers: bool) -> None:
    """The dbt source names the warehouse's tables too, and by default in lower case."""
    dbt_lowers = recipe.convert_urns_to_lowercase is not False
    ours = Naming(job.config.datahub, lowers)
    theirs = Naming(job.config.datahub.model_copy(update={"convert_urns_to_lowercase": dbt_lowers}), lowers)
    for ref, table in job.resolution.tables.items():
        if table.platform == BIGQUERY and ours.dataset(ref, BIGQUERY) != theirs.dataset(ref, BIGQUERY):
            remedy = "Give this recipe, the BigQuery recipe and the config the same convert_urns_to_lowercase."
            logger.warning("pipeline_governance: %s will be two entities that differ in letter case. %s", ref, remedy)
            return
