import json
import shutil

import pytest

from deployments.choir import DBT, HERE, create_sources
from deployments.warehouse import ENVIRONMENTS
from support.github import Runner
from support.pipelines import TAG


@pytest.fixture(scope="session")
def installs():
    return {}


@pytest.fixture
def github(tmp_path_factory, installs, write):
    if not shutil.which("bash"):
        pytest.skip("there is no bash")
    return Runner(tmp_path_factory.mktemp("runner"), installs)


@pytest.fixture
def dbt(sandbox, write):
    """Leave the files, the manifest and the tables of one of the choir's dbt runs."""

    def dbt(name):
        build = DBT[name]
        shutil.copytree(HERE / "dbt" / ("branch" if build.is_branch else "main"), ".", dirs_exist_ok=True)
        write("target/manifest.json", json.loads(build.artifact.read_text("utf-8")))
        build.create_tables(sandbox.bigquery)

    return dbt


@pytest.fixture
def choir(sandbox, write, dbt):
    """Production, just built and not yet tagged."""
    sandbox.policy_tags.create_tag("Personal data/Hidden", name=TAG)
    create_sources(sandbox.bigquery)
    config = {
        "sources": [{"type": "dbt", "path": "target/manifest.json"}],
        "policy_tags": {"hidden": TAG},
        "datahub": {"sink": {"type": "file", "config": {"filename": "datahub.json"}}},
        "environments": ENVIRONMENTS,
    }
    write("governance.yaml", config)
    dbt("prod")
    return config
