"""Starting and stopping the sandbox."""

import socket

import pytest
import requests

from governance.sandbox import Sandbox
from support.google_clients import bigquery_client


@pytest.mark.parametrize("option", ["bigquery_port", "policy_tags_port"])
def test_a_port_can_be_given_unless_it_is_busy(option):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(OSError), Sandbox(**{option: port}):
            pass
    with Sandbox(**{option: port}) as sandbox:
        assert any(address.endswith(f"127.0.0.1:{port}") for address in sandbox.env.values())


def test_a_stopped_sandbox_drops_its_open_connections():
    with Sandbox() as sandbox:
        client = bigquery_client(sandbox)
        assert list(client.list_datasets()) == []
    with pytest.raises(requests.ConnectionError):
        list(client.list_datasets(retry=None))
