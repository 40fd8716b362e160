import os
import socket
import subprocess
import sys

import pytest

from governance import api
from governance.sandbox.datahub import Refused
from support.datahub import CONTAINER, OPT_IN, dataset, tag_list

T, U = dataset("p.d.t"), dataset("p.d.u")
TABLES = {"t": {"catalogue": True}, "u": {"catalogue": True}}
SECRET = "s3cret-value"


@pytest.fixture
def closed_port():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unlistening.getsockname()[1]}"


def refuse(hub, urn, status=422, message="Invalid aspect"):
    def hook(proposals):
        if any(each["entityUrn"].startswith(urn) for each in proposals):
            raise Refused(status, message)

    hub.before_write = hook


def test_a_server_that_is_down_leaves_the_bigquery_work_done(emit, sandbox, closed_port):
    tag = sandbox.policy_tags.create_tag("Personal data/Hidden", project="p")
    sandbox.bigquery.create_table("p.d.t", {"email": "STRING"})
    outcome = emit(
        {"t": {"columns": {"email": {"hidden": True}}}}, command="sync", rest={"server": closed_port}, status=3
    )
    assert "the connection failed" in outcome.findings("datahub-failed")[0]["message"]
    assert sandbox.bigquery.tags("p.d.t") == {"email": tag}


def test_a_hung_server_ends_the_run(emit, hub):
    hub.hang = True
    assert "did not answer in time" in emit(TABLES, rest={"timeout_sec": 0.1}, status=3).stdout


def test_the_token_comes_from_the_environment_and_is_never_shown(emit, hub, monkeypatch):
    monkeypatch.setenv("TOKEN", f"{SECRET}\n")
    hub.token = "another"
    refused = emit(TABLES, rest={"token": "${TOKEN}"}, status=3)
    assert "refused the token" in refused.stdout
    hub.token = SECRET
    refuse(hub, U, message=f"Bad request with Bearer {SECRET}")
    echoed = emit(TABLES, rest={"token": "$TOKEN"}, status=3)
    assert hub.tags(T) == {OPT_IN}
    mistyped = emit(TABLES, rest={"timeout_sec": "${TOKEN}"}, status=2)
    assert not any(SECRET in each.stdout + each.stderr for each in (refused, echoed, mistyped))


def test_only_commands_that_emit_need_the_secret_and_sync_asks_first(emit, sandbox):
    settings = {"rest": {"token": "${UNSET_TOKEN}"}}
    emit({"t": {}}, command="check", **settings)
    emit({"t": {}}, "--out", "file.json", **settings)
    assert "UNSET_TOKEN is not set" in emit({"t": {}}, command="sync", status=2, **settings).stdout
    assert not sandbox.calls


@pytest.mark.parametrize(
    ("sink", "said"),
    [
        ({"type": "datahub-rst"}, "datahub-rest"),
        ({"type": "datahub-lite"}, "drops patches"),
        ({"type": "datahub-rest"}, "config.server is missing"),
        ({"type": "datahub-rest", "config": {"server": "localhost"}}, "must start with"),
        ({"type": "datahub-rest", "config": {"tokn": "a"}}, "token"),
        ({"type": "file"}, "needs config.filename"),
        ({"type": "file", "config": {"filename": "."}}, "cannot be written"),
    ],
)
def test_a_sink_that_cannot_work_is_refused(emit, sink, said):
    assert said in emit(TABLES, sink=sink, status=2).stdout


def test_a_rejected_proposal_costs_the_others_nothing_and_is_counted(emit, hub):
    def hook(proposals):
        if any(each["aspectName"] == "ownership" for each in proposals):
            raise Refused(422, "A validator of the server's own refuses this")

    emit({"t": {"catalogue": True}, "u": {}})
    hub.before_write, hub.proposals = hook, []
    outcome = emit({**TABLES, "t": {"owner": "clerk"}}, status=3)
    assert [each["table"] for each in outcome.findings("datahub-rejected")] == ["p.d.t"]
    assert (hub.tags(T), hub.tags(U)) == (set(), {OPT_IN})
    landed = [each for each in hub.proposals if each["entityType"] != "platformResource"]
    summary = outcome.json["summary"]
    assert (summary["proposals_sent"], summary["proposals_unsent"]) == (len(landed), 1)


def test_nothing_is_written_that_cannot_be_recorded(emit, hub):
    refuse(hub, "urn:li:platformResource", 422)
    assert emit(TABLES, status=3).codes == ["datahub-rejected"]
    assert hub.proposals == []


def test_a_server_that_rejects_everything_is_given_up(emit, hub):
    refuse(hub, "urn:li:dataset")
    assert len(emit({f"t{number}": {} for number in range(40)}, status=3).codes) == 21


@pytest.mark.parametrize("fails_at", range(3))
@pytest.mark.parametrize("version", ["v1.7.0", "v1.5.0"])
def test_a_run_cut_short_at_any_write_leaves_nothing_unclaimed(emit, hub, fails_at):
    emit({"t": {"owner": "clerk", "meta": {"a": "1"}, "catalogue": True}})
    writes = iter(range(99))

    def hook(proposals):
        if next(writes) == fails_at:
            raise Refused(503, "Unavailable")

    hub.before_write = hook
    emit({"t": {"owner": "editor", "meta": {"a": "2"}, "catalogue": True}}, status=3)
    emit({"t": {}}, "--verify")
    assert (hub.owners(T), hub.properties(T), hub.tags(T), hub.tags(CONTAINER)) == (set(), {}, set(), set())


@pytest.mark.parametrize("version", ["v1.7.0", "v1.5.0"])
def test_a_tag_added_between_our_read_and_our_write_survives(emit, hub):
    def rival(proposals):
        if not hub.tags(T) and any(each["entityUrn"] == T for each in proposals):
            hub.put(T, "globalTags", tag_list("just-now"))

    hub.before_write = rival
    emit(TABLES, "--verify")
    assert hub.tags(T) == {OPT_IN, "just-now"}


@pytest.mark.parametrize("rival_tags", [[], ["b"]])
def test_two_runs_at_once_leave_nothing_unclaimed(emit, configure, hub, rival_tags):
    def tagged(names):
        return {"t": {"meta": {"datahub": {"tags": names}}}}

    emit(tagged(["old"]))
    rival = configure(tagged(rival_tags), file="rival.yaml")

    def between_our_record_and_our_write(proposals):
        if proposals[0]["entityType"] != "platformResource":
            hub.before_write = lambda proposals: None
            api.emit(rival)

    hub.before_write = between_our_record_and_our_write
    emit(tagged(["a"]))
    assert hub.tags(T) == {"a", *rival_tags}
    emit(tagged([]))
    assert hub.tags(T) == set()


@pytest.mark.parametrize("version", ["v1.7.0", "v1.5.0"])
def test_a_server_without_openapi_is_read_through_restli(emit, hub):
    hub.refused_paths = {"/openapi": 404}
    hub.put(T, "globalTags", tag_list("by-hand"))
    assert emit({"t": {"catalogue": True, "owner": "clerk"}}, "--verify").codes == ["datahub-limited"]
    assert (hub.tags(T), hub.owners(T)) == ({OPT_IN, "by-hand"}, {"clerk"})
    emit({"t": {}}, "--verify")
    assert (hub.tags(T), hub.owners(T)) == ({"by-hand"}, set())


def test_verify_notices_a_write_that_was_accepted_and_lost(emit, hub):
    def lose(proposals):
        proposals[:] = [each for each in proposals if (each["entityUrn"], each["aspectName"]) != (U, "globalTags")]

    hub.before_write = lose
    assert [each["table"] for each in emit(TABLES, "--verify", status=3).findings("datahub-not-verified")] == ["p.d.u"]


@pytest.mark.parametrize("version", ["v1.5.0"])
def test_the_patch_that_an_old_server_throws_on_is_avoided(emit, hub):
    assert emit({"t": {"owner": "clerk"}}, write_mode="patch", status=3).codes == ["datahub-rejected"]
    emit({"t": {"owner": "clerk"}})
    assert hub.owners(T) == {"clerk"}


def test_the_web_interface_is_not_mistaken_for_the_service(emit, hub):
    hub.config = {"application": "datahub-frontend"}
    assert "not a DataHub metadata service" in emit(TABLES, status=3).stdout


def test_nothing_calls_home_or_litters_whatever_the_environment_says(configure, hub, tmp_path):
    configure(TABLES)
    (home := tmp_path / "home").mkdir()
    # Telemetry is asked for only after the loopback guard has loaded, so that a fault here could still reach nothing.
    code = """
import os, sys
os.environ["DATAHUB_TELEMETRY_ENABLED"] = "true"
hosts = set()
sys.addaudithook(lambda event, args: event == "socket.getaddrinfo" and hosts.add(args[0]))
from governance.cli import app
assert app(["emit"], standalone_mode=False) == 0
assert not sys.modules["datahub.telemetry.telemetry"].telemetry_instance.enabled
assert "datahub.upgrade.upgrade" not in sys.modules and hosts == {"127.0.0.1"}
"""
    subprocess.run([sys.executable, "-c", code], env={"HOME": home, "PYTHONPATH": os.environ["PYTHONPATH"]}, check=True)
    assert (hub.tags(T), list(home.iterdir())) == ({OPT_IN}, [])
