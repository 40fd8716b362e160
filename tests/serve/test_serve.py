import json
import os
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import pytest
import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import crypt, jwt

from governance import api
from governance.model import TableRef
from governance.serve.app import MAX_BODY_BYTES
from governance.serve.current import CurrentProject
from governance.serve.repair import Repairer
from support.estate import COLUMNS, HIDE_EMAIL, PEOPLE
from support.paths import DOCS
from support.pushes import Server, envelope
from support.servers import QuietHandler, serving
from support.waiting import wait_until

AUDIENCE, ACCOUNT = "https://governance.example.org", "push@acme.iam.gserviceaccount.com"


@pytest.fixture
def people(estate):
    estate.people()
    estate.configure({"match": PEOPLE, "description": "People.", "owner": "sales", "columns": HIDE_EMAIL})
    return estate


def test_a_rebuilt_table_alone_is_repaired_and_the_event_of_our_own_write_ends_there(estate):
    names = estate.many(2)
    estate.configure(*({"match": name, "description": "People.", "columns": HIDE_EMAIL} for name in names))
    [documented] = re.findall(r"^governance serve (.*)", (DOCS / "serve.md").read_text("utf-8"), re.M)
    with Server(*documented.split()) as server:
        assert server.push(names[0]) == 204
        assert [estate.bigquery.tags(name) for name in names] == [{"email": estate.tag}, {}]
        estate.calls.clear()
        assert (server.push(names[0]), estate.calls.writes) == (204, [])
        estate.calls.clear()
        assert (server.push("other.crm.unknown"), estate.calls) == (204, [])
        metrics = server.get("/metrics").text.splitlines()
    assert {'governance_events_total{outcome="done"} 3', "governance_columns_protected_total 1"} <= set(metrics)
    assert not Path(".governance").exists()


def test_the_recipe_keeps_the_events_that_never_succeed():
    recipe = (DOCS / "serve.md").read_text("utf-8")
    [topic] = re.findall(r"--dead-letter-topic=(\S+)", recipe)
    assert f"topics create {topic}\n" in recipe
    # A topic with no subscription drops its messages, and Pub/Sub forwards them only with both roles.
    assert re.search(rf"subscriptions create \S+ --topic={topic}\s", recipe)
    assert re.search(rf"topics add-iam-policy-binding {topic} .*roles/pubsub.publisher", recipe)
    assert re.search(r"subscriptions add-iam-policy-binding governance .*roles/pubsub.subscriber", recipe)


def test_new_shards_mirror_twins_and_copies_are_repaired_too(estate, write):
    query = "SELECT email AS send_to FROM acme.app_live.people"
    notices = {"type": "table", "target": {"database": "acme", "schema": "out", "name": "notices"}, "query": query}
    write("graph.json", {"tables": [notices], "projectConfig": {"warehouse": "bigquery"}})
    rules = [{"match": name, "columns": HIDE_EMAIL} for name in ("acme.app_live.people", "acme.logs.day_20260101")]
    estate.configure(
        *rules, sources=[{"type": "dataform", "path": "graph.json"}], mirrors=[{"from": "*_live", "to": "*_stable"}]
    )
    for name in ("acme.app_live.people", "acme.app_stable.people", "acme.logs.day_20260102"):
        estate.bigquery.create_table(name, COLUMNS)
    estate.bigquery.create_table("acme.out.notices", {"send_to": "STRING"})
    with Server() as server:
        for name in ("acme.app_stable.people", "acme.logs.day_20260102", "acme.out.notices"):
            assert (server.push(name), list(estate.bigquery.tags(name).values())) == (204, [estate.tag])


def test_nothing_is_ever_removed_or_replaced(estate):
    estate.people(
        tags={"email": estate.other_tag, "town": estate.tag}, description="Newer.", labels={"governance_owner": "new"}
    )
    estate.configure({"match": PEOPLE, "description": "Older.", "columns": {**HIDE_EMAIL, "town": {"hidden": False}}})
    with Server() as server:
        assert (server.push(PEOPLE), estate.calls.writes) == (204, [])


def test_an_event_is_acknowledged_only_after_success(people):
    with Server() as server:
        people.faults.deny("bigquery.tables.setCategory")
        assert server.push(PEOPLE) == 503
        people.faults.clear()
        assert (server.push(PEOPLE), people.bigquery.tags(PEOPLE)) == (204, {"email": people.tag})


def test_duplicates_are_merged_but_an_event_during_a_repair_gets_a_look_of_its_own(people):
    written, go_on = Event(), Event()

    def hold(_):
        written.set()
        go_on.wait(60)

    people.faults.after(hold, "tables.patch", times=1)
    with Server() as server, ThreadPoolExecutor(21) as pool:
        first = pool.submit(server.push, PEOPLE)
        assert written.wait(60)
        people.bigquery.rebuild(PEOPLE)
        later = [pool.submit(server.push, PEOPLE) for _ in range(20)]
        wait_until(lambda: "governance_tables_waiting 2" in server.get("/metrics").text)
        go_on.set()
        assert {each.result() for each in (first, *later)} == {204}
    assert people.bigquery.tags(PEOPLE) == {"email": people.tag}
    assert len(people.calls.writes) == 2 and len(people.calls.of("tables.get")) < 12


def test_a_burst_of_500_events_with_duplicates_and_a_restart_leaves_none_bare(estate):
    names = estate.many(300)
    estate.configure(*({"match": name, "columns": HIDE_EMAIL} for name in names))
    with Server() as first, ThreadPoolExecutor(60) as pool:
        estate.faults.before(lambda _: first.process.kill(), "tables.patch", times=1, skip=120)
        deliveries = [pool.submit(first.deliver, name) for name in [*names, *names[:200]]]
        first.process.wait(120)
        assert not all(map(estate.bigquery.tags, names))
        with Server(port=first.port):
            for delivery in deliveries:
                delivery.result()
    assert [name for name in names if estate.bigquery.tags(name) != {"email": estate.tag}] == []


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_stop_signal_lets_the_repair_in_hand_finish(people):
    def stop_listening(_):
        server.process.send_signal(signal.SIGTERM)
        wait_until(lambda: not is_listening(server.port))

    with Server() as server:
        people.faults.before(stop_listening, "tables.patch")
        assert (server.push(PEOPLE), server.process.wait(60)) == (204, 0)
    assert people.bigquery.tags(PEOPLE) == {"email": people.tag}


def test_what_is_not_a_push_is_refused_and_what_is_no_event_is_dropped(people):
    with Server() as server:
        statuses = [
            requests.post(server.url, data=body, timeout=60).status_code
            for body in (b"{", b"[" * 100_000, b" " * (MAX_BODY_BYTES + 1), json.dumps(envelope("hello")))
        ]
        assert (statuses, people.calls) == ([400, 400, 413, 204], [])


def test_a_changed_config_is_taken_up_and_a_broken_one_is_not(people, write):
    with Server() as server:
        write("governance.yaml", "tables: [{mtach: x}]")
        wait_until(lambda: server.get("/health").json()["config"] == "stale")
        assert (server.push(PEOPLE), list(people.bigquery.tags(PEOPLE))) == (204, ["email"])
        people.configure({"match": PEOPLE, "columns": {"town": {"hidden": True}}})
        wait_until(lambda: server.get("/health").json()["config"] == "current")
        assert (server.push(PEOPLE), list(people.bigquery.tags(PEOPLE))) == (204, ["email", "town"])


def test_a_config_that_is_empty_for_a_moment_is_not_taken_up(people, write):
    current = CurrentProject(Path("governance.yaml"))
    write("governance.yaml", "")
    current.reload_if_changed()
    assert (current.is_stale, len(current.project.tables)) == (True, 1)


def new_key():
    key = rsa.generate_private_key(65537, 2048)
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    return crypt.RSASigner.from_string(private, "key-1"), public.decode()


@contextmanager
def key_server(public):
    fetches = []

    class Handler(QuietHandler):
        def do_GET(self):
            fetches.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"key-1": public}).encode())

    with serving(Handler) as server:
        yield f"{server.url}/certs", fetches


def test_a_missing_expired_or_foreign_token_is_refused(people):
    signer, public = new_key()
    now = int(time.time())
    good = {
        "iss": "https://accounts.google.com",
        "aud": AUDIENCE,
        "email": ACCOUNT,
        "email_verified": True,
        "iat": now - 10,
        "exp": now + 3600,
    }

    def token(signer=signer, header=None, **claims):
        return jwt.encode(signer, good | claims, header).decode()

    bad = {
        "missing": None,
        "not a token": "a.b.c",
        "expired": token(iat=now - 7200, exp=now - 3600),
        "another audience": token(aud="https://other.example.org"),
        "another account": token(email="push@other.iam.gserviceaccount.com"),
        "unverified": token(email_verified=False),
        "another issuer": token(iss="https://issuer.example.org"),
        "another key": token(new_key()[0]),
        "an unknown key": jwt.encode(signer, good, key_id="key-2").decode(),
        "unsigned": token(header={"alg": "none"}).rpartition(".")[0] + ".",
    }
    with (
        key_server(public) as (url, fetches),
        Server("--audience", AUDIENCE, "--service-account", ACCOUNT, "--certs-url", url) as server,
    ):
        assert {name: server.push(PEOPLE, each) for name, each in bad.items()} == dict.fromkeys(bad, 401)
        assert people.calls == []
        assert (server.push(PEOPLE, token()), len(fetches)) == (204, 1)
    assert token() not in server.whole_log()


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--audience", AUDIENCE],
        ["--no-auth", "--host", "0.0.0.0"],
        ["--no-auth", "--host", ""],
        ["--no-auth", "--audience", "x"],
    ],
)
def test_it_does_not_start_unverified_unless_asked_to_and_on_loopback(run, arguments):
    result = run("serve", *arguments)
    assert result.status == 2 and "--" in result.stderr.splitlines()[-1]


def test_a_changed_include_is_taken_up_when_the_source_is_one_script(write):
    write("workflow_settings.yaml", "defaultProject: acme\ndefaultDataset: out\n")
    write("definitions/call.js", 'require("dfe-analytics-dataform")({eventSourceName: names.source});')
    write("includes/names.js", 'exports.source = "old";')
    source = {"type": "dfe-analytics", "path": "definitions/call.js"}
    current = CurrentProject(write("governance.yaml", {"sources": [source]}))
    write("includes/names.js", 'exports.source = "newer";')
    current.reload_if_changed()
    assert [stream.name for stream in current.project.streams] == ["newer"]


def test_a_fault_that_no_retry_mends_is_acknowledged_and_counted(people):
    people.people({"id": "INT64"})
    with Server() as server:
        assert server.push(PEOPLE) == 204
        metrics = set(server.get("/metrics").text.splitlines())
        assert {"governance_tables_unprotected 1", 'governance_events_total{outcome="unprotected"} 1'} <= metrics
        people.people()
        people.faults.fail("quotaExceeded", "tables.patch", times=3)
        assert [server.push(PEOPLE) for _ in range(4)] == [503, 503, 503, 204]
        assert "governance_tables_unprotected 0" in server.get("/metrics").text


def test_a_refusal_gets_one_more_delivery_and_is_then_retried_without_one(people):
    repairer, ref = Repairer(CurrentProject(Path("governance.yaml")), None), TableRef.parse(PEOPLE)
    people.faults.deny("bigquery.tables.setCategory")
    assert [repairer.repair([ref]) for _ in range(2)] == [{ref}, set()]
    people.faults.clear()
    repairer.repair_unprotected()
    assert (repairer.unprotected, people.bigquery.tags(PEOPLE)) == (set(), {"email": people.tag})


@pytest.mark.parametrize("old_models", [{"acme.crm.copy": f"SELECT id FROM {PEOPLE}"}, {}], ids=["column", "table"])
def test_an_event_that_comes_before_the_manifest_is_looked_at_again(people, old_models):
    copy = "acme.crm.copy"
    people.people(tags={"email": people.tag})
    people.pipeline({"acme.crm.other": "SELECT 1 AS id", **old_models})
    people.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    with Server() as server:
        people.bigquery.create_table(copy, {"id": "INT64", "send_to": "STRING"})
        assert (server.push(copy), people.bigquery.tags(copy)) == (204, {})
        people.pipeline({copy: f"SELECT id, email AS send_to FROM {PEOPLE}"})
        wait_until(lambda: people.bigquery.tags(copy))
    assert people.bigquery.tags(copy) == {"send_to": people.tag}


def test_a_manifest_that_is_written_again_unchanged_is_no_new_project(people):
    people.pipeline({"acme.crm.copy": f"SELECT id FROM {PEOPLE}"})
    people.configure()
    current = CurrentProject(Path("governance.yaml"))
    Path("graph.json").write_text(Path("graph.json").read_text() + "\n")
    assert not current.reload_if_changed()


def test_a_config_that_changes_while_it_is_first_loaded_is_loaded_again(write, monkeypatch):
    config = write("governance.yaml", {"tables": [{"match": "acme.crm.before"}]})
    read_project = api.read_project

    def read_then_edit(*arguments):
        project = read_project(*arguments)
        write("governance.yaml", {"tables": [{"match": "acme.crm.after"}]})
        os.utime(config, ns=(time.time_ns(),) * 2)  # A file's own clock is coarse.
        return project

    with monkeypatch.context() as patch:
        patch.setattr(api, "read_project", read_then_edit)
        current = CurrentProject(config)
    assert current.reload_if_changed()
    assert [ref.name for ref in current.project.tables] == ["after"]
