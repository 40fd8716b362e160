"""Clients for Google's gRPC services. Each package is slow to load, so it is imported only when it is first needed."""

from importlib import import_module
from typing import Any

from governance.bigquery.credentials import default_credentials
from governance.bigquery.emulators import grpc_emulator, is_bigquery_emulated, service_name
from governance.bigquery.service import Service
from governance.codes.scan import TAG_UNVERIFIED
from governance.config import BigQuerySettings
from governance.findings import ServiceError

POLICY_TAGS = "google.cloud.datacatalog_v1", "PolicyTagManagerClient"
DATA_POLICIES = "google.cloud.bigquery_datapolicies_v1", "DataPolicyServiceClient"
PROJECTS = "google.cloud.resourcemanager_v3", "ProjectsClient"


def service(name: str, settings: BigQuerySettings) -> Service:
    return Service(service_name(name, grpc_emulator()), settings)


def connect(package: str, name: str) -> Any:
    address = grpc_emulator()
    if is_bigquery_emulated() and not address:
        # An emulator's tags mean nothing to the real service, so no credentials are looked up to ask it.
        message = "Policy tags were not checked: BigQuery is an emulator, and the policy tag service has none."
        raise ServiceError(TAG_UNVERIFIED(message, "Set DATACATALOG_EMULATOR_HOST too."))
    client = getattr(import_module(package), name)
    if not address:
        return client(credentials=default_credentials()[0])
    import grpc

    channel = grpc.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)])
    return client(transport=client.get_transport_class("grpc")(channel=channel))
