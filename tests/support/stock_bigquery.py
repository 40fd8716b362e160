"""DataHub's stock BigQuery source: its clients pointed at a sandbox, and its naming code on its own."""

import warnings
from types import SimpleNamespace

import grpc
from datahub.ingestion.api.source import SourceReport
from datahub.ingestion.source.bigquery_v2.bigquery_config import BigQueryIdentifierConfig
from datahub.ingestion.source.bigquery_v2.bigquery_connection import BigQueryConnectionConfig
from datahub.ingestion.source.bigquery_v2.bigquery_schema import BigqueryColumn
from datahub.ingestion.source.bigquery_v2.bigquery_schema_gen import BigQuerySchemaGenerator
from datahub.ingestion.source.bigquery_v2.common import BigQueryIdentifierBuilder
from datahub.metadata import schema_classes as sdk
from google.auth.credentials import AnonymousCredentials
from google.cloud import logging_v2
from google.cloud.bigquery_analyticshub_v1 import AnalyticsHubServiceClient
from google.cloud.datacatalog_lineage import LineageClient
from google.cloud.datacatalog_v1 import PolicyTagManagerClient
from google.cloud.resourcemanager_v3 import ProjectsClient

from support.google_clients import bigquery_client

GRPC_CLIENTS = (ProjectsClient, PolicyTagManagerClient, AnalyticsHubServiceClient, LineageClient)


def point_at_sandbox(monkeypatch, sandbox):
    """Every client that the stock source can make. The sandbox refuses the services that it lacks."""

    def make_bigquery_client(config):
        return bigquery_client(sandbox, config.project_on_behalf or "p")

    def make_logging_client(config, project_id="p"):
        endpoint = {"api_endpoint": sandbox.env["BIGQUERY_EMULATOR_HOST"]}
        credentials = AnonymousCredentials()
        return logging_v2.Client(project=project_id, credentials=credentials, client_options=endpoint, _use_grpc=False)

    monkeypatch.setattr(BigQueryConnectionConfig, "get_bigquery_client", make_bigquery_client)
    monkeypatch.setattr(BigQueryConnectionConfig, "make_gcp_logging_client", make_logging_client)
    for client in GRPC_CLIENTS:
        # On the class, because the source makes some of these without going through its config.
        monkeypatch.setattr(client, "__init__", _on_channel(client, sandbox.env["DATACATALOG_EMULATOR_HOST"]))


def _on_channel(client, address):
    """gRPC opens its sockets outside Python, where the loopback guard cannot see them."""
    construct = client.__init__

    def construct_on_channel(self, **_):
        transport = client.get_transport_class("grpc")
        construct(self, transport=transport(host=address, channel=grpc.insecure_channel(address)))

    return construct_on_channel


def stock_identifiers(**settings):
    return BigQueryIdentifierBuilder(BigQueryIdentifierConfig(**settings), SourceReport())


def stock_fields(types, policy_tags=None):
    generator = SimpleNamespace(
        config=SimpleNamespace(convert_column_urns_to_lowercase=False),
        BIGQUERY_FIELD_TYPE_MAPPINGS=BigQuerySchemaGenerator.BIGQUERY_FIELD_TYPE_MAPPINGS,
        is_primary_key=lambda path, constraints: False,
    )
    plain = {"is_nullable": True, "comment": None, "is_partition_column": False, "cluster_column_position": None}
    columns = [
        BigqueryColumn(
            name=name, field_path=name, ordinal_position=at, data_type=kind, policy_tags=policy_tags, **plain
        )
        for at, (name, kind) in enumerate(types.items())
    ]
    with warnings.catch_warnings(action="ignore"):
        return BigQuerySchemaGenerator.gen_schema_fields(generator, columns, [])


def stock_schema(types):
    ddl = sdk.MySqlDDLClass("")
    return sdk.SchemaMetadataClass("t", "urn:li:dataPlatform:bigquery", 0, "", ddl, stock_fields(types))
