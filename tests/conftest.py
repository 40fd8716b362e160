import gc
import json
import os
from dataclasses import dataclass
from textwrap import dedent

import psutil
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants
from typer.testing import CliRunner

from governance.cli import app
from support.estate import Estate
from support.loopback import stay_on_loopback
from support.paths import REPOSITORY

stay_on_loopback()

# Otherwise requests searches the whole environment for a proxy, twice a call.
os.environ["no_proxy"] = "127.0.0.1,localhost"
# With every client library loaded, Python's frequent searches for garbage take up to a tenth of the time.
gc.set_threshold(20_000)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws on the constants of whichever modules are loaded, so examples would vary with the tests' order.
providers._get_local_constants = Constants

MAX_OPEN_FILES = 600


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def codes(self):
        return [finding["code"] for finding in self.json["findings"]]

    @property
    def errors(self):
        """Their codes. An exit status of 1 alone does not say that a run failed for the reason that a test means."""
        return {finding["code"] for finding in self.json["findings"] if finding["severity"] == "error"}

    def findings(self, code):
        return [finding for finding in self.json["findings"] if finding["code"] == code]


@pytest.fixture(autouse=True)
def _no_real_credentials(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path_factory.getbasetemp() / "no-gcloud"))
    for name in ("GOOGLE_APPLICATION_CREDENTIALS", "DATAHUB_GMS_URL", "DATAHUB_GMS_TOKEN", "GOVERNANCE_ENV"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True, scope="session")
def _no_real_home(tmp_path_factory):
    """For the cache of traces and its secret."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.delenv("GOVERNANCE_CACHE_SECRET", raising=False)
        patch.delenv("CI", raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    """Reference data that is kept beside the repository, not in it."""
    folder = REPOSITORY.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return folder


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file in an empty working directory: text as it is, anything else as JSON."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(content) if isinstance(content, str) else json.dumps(content, indent=1), "utf-8")
        return path

    return write


@pytest.fixture
def run(write):
    """Run the command in this process, in the directory that `write` fills."""

    def run(*args):
        result = CliRunner().invoke(app, [str(arg) for arg in args], catch_exceptions=False)
        return Outcome(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def set_variables(monkeypatch):
    def set_variables(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_variables


@pytest.fixture
def sandbox(set_variables):
    """Empty stand-ins for BigQuery and the policy tag service, with the real clients pointed at them."""
    from governance.sandbox import Sandbox

    with Sandbox() as running:
        set_variables(running.env)
        yield running
    # The clients' sockets close only when they are collected, which is too slow to do after every test.
    if psutil.Process().num_fds() > MAX_OPEN_FILES:
        gc.collect()


@pytest.fixture
def estate(sandbox, write, run):
    return Estate(sandbox, write, run)
