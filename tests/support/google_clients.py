"""Google's own clients, with no code of ours between them and a sandbox."""

import grpc
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery
from google.cloud.datacatalog_v1 import PolicyTagManagerClient

# Stated apart from the product's, so that each tests the other.
READER = "roles/datacatalog.categoryFineGrainedReader"
MASKED_READER = "roles/bigquerydatapolicy.maskedReader"


def bigquery_client(sandbox, project="acme"):
    endpoint = {"api_endpoint": sandbox.env["BIGQUERY_EMULATOR_HOST"]}
    return bigquery.Client(project, AnonymousCredentials(), client_options=endpoint)


def policy_tag_client(sandbox):
    return _grpc_client(PolicyTagManagerClient, sandbox)


def data_policy_client(sandbox):
    # Imported here, as in `projects_client`: most tests never need it, and it is slow to load.
    from google.cloud.bigquery_datapolicies_v1 import DataPolicyServiceClient

    return _grpc_client(DataPolicyServiceClient, sandbox)


def projects_client(sandbox):
    from google.cloud.resourcemanager_v3 import ProjectsClient

    return _grpc_client(ProjectsClient, sandbox)


def _grpc_client(client_type, sandbox):
    channel = grpc.insecure_channel(sandbox.env["DATACATALOG_EMULATOR_HOST"])
    return client_type(transport=client_type.get_transport_class("grpc")(channel=channel))
