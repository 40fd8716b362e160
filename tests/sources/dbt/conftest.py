import pytest

from support.pipelines import TAG, Read, manifest, model


@pytest.fixture
def read(write):
    def read(*nodes, hidden="Personal data/Hidden", settings=None, **keys):
        return Read("dbt", write("target/manifest.json", manifest(*nodes, **keys)), hidden, settings)

    return read


@pytest.fixture
def members():
    return model("members", {"email": {"policy_tags": [TAG]}}, compiled_code="select 1 as id, 'a' as email")


@pytest.fixture
def sync(run, write, sandbox):
    """Runs on these nodes. `tables` gives the columns of each table that exists beside marts.members."""

    def sync(*nodes, tables=None, settings=None, **keys):
        sandbox.policy_tags.create_tag("Personal data/Hidden", name=TAG)
        for name, columns in {"marts.members": "id email", **(tables or {})}.items():
            sandbox.bigquery.create_table(f"acme.{name}", dict.fromkeys(columns.split(), "STRING"))
        write("manifest.json", manifest(*nodes, **keys))
        config = {"sources": [{"type": "dbt", "path": "manifest.json"}], "policy_tags": {"hidden": TAG}}
        write("governance.yaml", config | (settings or {}))
        return run("sync", "--format", "json")

    return sync


@pytest.fixture
def tagged(sandbox):
    return lambda name: sorted(sandbox.bigquery.tags(f"acme.{name}"))
