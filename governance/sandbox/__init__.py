"""Stand-ins for BigQuery and its access control services, on loopback, behind Google's real clients.

They follow Google's documentation, its clients' source and public bug reports. Where those are silent, they take the
harshest likely answer. There is no authentication or daily quota. A call needs no role, unless `faults.deny` says so.
"""

from contextlib import ExitStack
from typing import Self

from google.cloud.bigquery import Client

from governance.sandbox.accounts import client_for
from governance.sandbox.column_access import ColumnAccess
from governance.sandbox.data_policies import DataPolicies
from governance.sandbox.faults import Faults
from governance.sandbox.gate import Calls, Gate
from governance.sandbox.http import serve_http
from governance.sandbox.iam import Iam
from governance.sandbox.jobs import Jobs
from governance.sandbox.rest import RestApi
from governance.sandbox.rpc import RpcApi, serve_grpc
from governance.sandbox.taxonomies import Taxonomies
from governance.sandbox.warehouse import TableStore


class Sandbox:
    """The services, running inside a `with` block.

    `latency` is the seconds added to every call. `quotas` allows 100 requests a second for each method, and 5 updates
    in 10 seconds for each table, or 50 if it is partitioned. Port 0 means any free port; a busy one raises OSError.

    The members reach the state directly, so their use is not in `calls`, and meets no fault.
    """

    def __init__(
        self, latency: float = 0.0, quotas: bool = False, bigquery_port: int = 0, policy_tags_port: int = 0
    ) -> None:
        self.faults = Faults()
        self.calls = Calls()
        self.policy_tags = Taxonomies()
        self.iam = Iam()
        self.policy_tags.on_delete.append(self.iam.forget)
        self.data_policies = DataPolicies(self.policy_tags, self.iam)
        self.bigquery = TableStore(self.policy_tags)
        self.jobs = Jobs(self.bigquery, self.faults, ColumnAccess(self.policy_tags, self.data_policies, self.iam))
        self.env: dict[str, str] = {}
        """The variables that point the product here. With them set, it looks up no credentials."""
        self._gate = Gate(self.faults, self.calls, latency, quotas)
        self._ports = bigquery_port, policy_tags_port

    def __enter__(self) -> Self:
        api = RestApi(self.bigquery, self.jobs, self.data_policies, self._gate)
        rpc_api = RpcApi(self.policy_tags, self.data_policies, self.iam, self._gate)
        with ExitStack() as running:
            rest = running.enter_context(serve_http(api.answer, self._ports[0]))
            rpc = running.enter_context(serve_grpc(rpc_api, self._ports[1]))
            running.callback(self.faults.clear)
            self._running = running.pop_all()
        self.env = {"BIGQUERY_EMULATOR_HOST": f"http://{rest}", "DATACATALOG_EMULATOR_HOST": rpc}
        return self

    def client(self, user: str, project: str = "acme") -> Client:
        """Google's own client, whose jobs run in the project as this account, with tags and masks enforced."""
        return client_for(user, project, self.env["BIGQUERY_EMULATOR_HOST"])

    def __exit__(self, *_: object) -> None:
        self._running.close()
