"""Runs the recipes through DataHub's own pipeline, against the stand-in and the sandbox."""

from datahub.configuration.config_loader import load_config_file
from datahub.emitter import mce_builder
from datahub.ingestion.run.pipeline import Pipeline

from support.paths import REPOSITORY
from support.stock_bigquery import point_at_sandbox

RECIPES = REPOSITORY / "recipes"


def recipe_runner(hub, sandbox, monkeypatch):
    hub.token = "token-from-the-environment"
    monkeypatch.setenv("DATAHUB_GMS_URL", hub.url)
    monkeypatch.setenv("DATAHUB_GMS_TOKEN", hub.token)
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "p")
    # A server that lowers every URN turns this on for the whole process.
    monkeypatch.setattr(mce_builder, "DATASET_URN_TO_LOWER", False)
    point_at_sandbox(monkeypatch, sandbox)

    def ingest(name, *, live=None, before=(), after=(), source=None, without=(), **replaced):
        """`source` adds to the source's settings, and `without` takes some out."""
        recipe = load_config_file(RECIPES / name, resolve_env_vars=True) | replaced
        recipe["source"]["config"] |= source or {}
        for setting in without:
            del recipe["source"]["config"][setting]
        if live is not None:
            recipe["transformers"][0]["config"]["live"] = live
        recipe["transformers"] = [*before, *recipe.get("transformers", ()), *after]
        pipeline = Pipeline.create(recipe, report_to=None, no_progress=True)
        pipeline.run()
        pipeline.raise_from_status()
        return pipeline

    return ingest
