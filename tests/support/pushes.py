"""Plays Pub/Sub to a running `governance serve`."""

import base64
import json
import re
import subprocess
import sys
import time
from contextlib import suppress
from threading import Thread

import requests


def table_event(table, **metadata):
    resource = "projects/{}/datasets/{}/tables/{}".format(*table.split("."))
    metadata = metadata or {"tableCreation": {"table": {"tableName": resource}, "reason": "QUERY"}}
    kind = {"@type": "type.googleapis.com/google.cloud.audit.BigQueryAuditMetadata"}
    return {
        "protoPayload": {
            "serviceName": "bigquery.googleapis.com",
            "resourceName": resource,
            "metadata": kind | metadata,
        }
    }


def envelope(entry):
    message = {"data": base64.b64encode(json.dumps(entry).encode()).decode(), "messageId": "1"}
    return {"message": message, "subscription": "projects/acme/subscriptions/governance"}


class Server:
    def __init__(self, *arguments, port=0, **options):
        command = [sys.executable, "-m", "governance", "serve", "--port", str(port), *(arguments or ["--no-auth"])]
        self.process = subprocess.Popen(
            command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, **options
        )
        self.log = [self.process.stderr.readline()]
        self.port = int(re.search(r":(\d+) for", self.log[0])[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self._reader = Thread(target=self.log.extend, args=[self.process.stderr], daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.whole_log()

    def whole_log(self):
        """Waits for the process to end, and for its last line to be read."""
        self.process.wait()
        self._reader.join(60)
        return "".join(self.log)

    def push(self, table, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return requests.post(self.url, json=envelope(table_event(table)), headers=headers, timeout=60).status_code

    def deliver(self, table):
        """Push until acknowledged, as Pub/Sub does."""
        for _ in range(600):
            with suppress(requests.ConnectionError):
                if self.push(table) == 204:
                    return
            time.sleep(0.1)
        raise TimeoutError(f"The event for {table} was never acknowledged.")

    def get(self, path):
        return requests.get(self.url + path, timeout=60)
