"""The choir's BigQuery and DataHub, which all its deployments share."""

from contextlib import contextmanager

from deployments.choir import DBT, HIDDEN, SOURCES, SUFFIXES, VIEW, create_sources
from governance.sandbox.datahub import DataHubStandIn
from support.estate import QUICK
from support.pipelines import TAG

ENVIRONMENTS = {
    "prod": {"datasets": ["acme.raw", *(f"acme.choir{suffix}" for suffix in ("", "_assertions", *SUFFIXES.values()))]},
    "dev": {"datasets": ["acme.choir*_dev*"], "datahub": {"env": "DEV"}},
    "ci": {"datasets": ["acme-ci.pr_*"], "datahub": None},
}
_CLOCKS = {"etag", "creationTime", "lastModifiedTime", "time"}


class Warehouse:
    def __init__(self, sandbox, write, run):
        self.bigquery = sandbox.bigquery
        self._write, self._run = write, run
        sandbox.policy_tags.create_tag("Personal data/Hidden", name=TAG)

    @contextmanager
    def fresh(self, production, environments=None, pipeline_name=None):
        """Production as its first build leaves it, and a DataHub that knows only the owners."""
        self.production, self.environments, self._pipeline_name = production, environments, pipeline_name
        create_sources(self.bigquery)
        production.create_tables(self.bigquery)
        with DataHubStandIn() as self.hub:
            self.hub.put("urn:li:corpuser:secretary", "corpUserInfo", {"active": True})
            self.hub.put("urn:li:corpGroup:membership", "corpGroupInfo", {"admins": [], "members": [], "groups": []})
            yield

    def run(self, command, build, *options, state=False):
        sink = {"type": "datahub-rest", "config": {"server": self.hub.url, "retry_max_times": 0}}
        config = {
            "sources": [{"type": build.tool, "path": str(build.artifact)}],
            "policy_tags": {"hidden": TAG},
            "bigquery": QUICK,
            "datahub": {"sink": sink, "pipeline_name": self._pipeline_name},
        }
        if self.environments:
            config["environments"] = self.environments
            options += ("--env", build.target)
        if state:
            options += ("--state", DBT["prod"].artifact.parent)
        self._write("governance.yaml", config)
        return self._run(command, *options, "--format", "json")

    def in_bigquery(self):
        """Production's tables."""
        names = [*SOURCES, *map(self.production.table, self.production.models)]
        return {name: _comparable(self.bigquery.resource(name)) for name in names}

    def in_datahub(self):
        """Production's entities. Without environments, that is all of them: no other deployment may enter."""
        kinds = ("dataset", "schemaField") if self.environments else ("dataset", "schemaField", "container")
        urns = [urn for urn in self.hub.entities if urn.split(":")[2] in kinds]
        if self.environments:
            urns = [urn for urn in urns if not any(mark in urn for mark in (",DEV)", "_dev", "acme-ci"))]
        for urn in urns:
            urns += self.hub.aspect(urn, "container").values()
        return {urn: _comparable(self.hub.entities[urn]) for urn in urns}

    def readable(self, build):
        """The hidden values in its tables that have no tag."""
        return [
            f"{model}.{column}"
            for model in build.models
            for column in sorted(HIDDEN.intersection(build.columns(model)))
            if model != VIEW and self.bigquery.tags(build.table(model)).get(column) != TAG
        ]


def _comparable(value):
    """Without times, and with lists in one order, since that follows the order of the writes."""
    if isinstance(value, dict):
        return {key: _comparable(value[key]) for key in sorted(value.keys() - _CLOCKS)}
    return sorted(map(_comparable, value), key=str) if isinstance(value, list) else value
