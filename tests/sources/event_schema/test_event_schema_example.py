"""examples/events and the manual's page on it, through the commands."""

import re
import shutil
from pathlib import Path

import pytest

from governance.sandbox.datahub import DataHubStandIn
from governance.workflow.project import load_config, load_project
from support.datahub import dataset, field_descriptions
from support.paths import DOCS, EXAMPLES

HIDDEN = {
    "account": {"visitor__ip_address", "email"},
    "browsing": {"visitor__ip_address", "event"},
    "checkout": {"visitor__ip_address", "delivery__street", "delivery__postcode"},
}


@pytest.fixture
def example(write, tmp_path):
    shutil.copytree(EXAMPLES / "events", tmp_path, dirs_exist_ok=True)
    return tmp_path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def tag(example, sandbox):
    """The hidden tag, in a sandbox that has the example's tables with no metadata."""
    for ref, table in load_project(load_config(Path("governance.yaml"))).tables.items():
        sandbox.bigquery.create_table(ref, {column.path: column.type for column in table.leaves})
    return sandbox.policy_tags.create_tag("Personal data/Hidden")


def test_a_sync_tags_the_hidden_columns(tag, sandbox, run):
    assert run("check", "--format", "json").codes == []
    assert run("sync").status == 0
    for name, columns in HIDDEN.items():
        assert sandbox.bigquery.tags(f"acme.events.{name}") == dict.fromkeys(columns, tag)
    assert run("plan").status == 0


def test_sync_and_emit_write_the_catalogue_to_a_file(tag, example, run):
    assert run("sync").status == 0
    assert run("emit", "--out", "again.json").status == 0
    for file in ("datahub.json", "again.json"):
        emitted = (example / file).read_text()
        assert all(f"bigquery,acme.events.{name},PROD" in emitted for name in HIDDEN)
        assert all(text in emitted for text in ("payments-team", "#ask-accounts", "android"))
        # Beside column tags, a description in a file could replace a person's. Only a server can be asked first.
        assert "The house and street." not in emitted


def test_a_server_gets_the_descriptions_of_columns(tag, example, run):
    assert run("sync").status == 0
    with DataHubStandIn() as hub:
        sink = f"datahub-rest, config: {{server: '{hub.url}'}}"
        edit(example / "governance.yaml", "file, config: {filename: datahub.json}", sink)
        assert run("emit").status == 0
        assert field_descriptions(hub, dataset("acme.events.checkout"))["delivery__street"] == "The house and street."


def test_the_audit_has_two_queries_for_each_table(tag, run):
    assert run("sync").status == 0
    assert run("audit", "--dry-run", "--format", "json").json["summary"]["queries"] == 2 * len(HIDDEN)


def test_a_hidden_object_covers_live_columns_that_it_does_not_declare(example, sandbox, run):
    sandbox.policy_tags.create_tag("Personal data/Hidden")
    hidden = HIDDEN["checkout"] | {"delivery__phone"}
    edit(example / "governance.yaml", "audit:", "mirrors: [{from: events, to: stable}]\naudit:")
    names = ("acme.events.checkout", "acme.stable.checkout")
    for name in names:
        sandbox.bigquery.create_table(name, dict.fromkeys([*hidden, "delivery_speed"], "STRING"))
    assert run("apply").status == 0
    assert [set(sandbox.bigquery.tags(name)) for name in names] == [hidden, hidden]


def test_redshift_needs_no_google_service(example, run):
    edit(example / "governance.yaml", "dataset: events", "dataset: events\n    platform: redshift")
    edit(example / "governance.yaml", "policy_tags:\n  hidden: Personal data/Hidden", "")
    assert (run("check").status, run("emit").status) == (0, 0)
    emitted = (example / "datahub.json").read_text()
    assert all(text in emitted for text in ("redshift,acme.events.checkout", "VARCHAR(254)", "DOUBLE PRECISION"))
    edit(example / "schemas/common/address.yaml", "maxLength: 10, ", "")
    outcome = run("check", "--format", "json")
    assert (outcome.status, outcome.codes) == (1, ["schema-max-length"])


@pytest.mark.parametrize(("ref", "code"), [("./gone.yaml", "schema-ref-missing"), ("./core_event", "schema-ref-cycle")])
def test_a_bad_reference_stops_check(example, run, ref, code):
    edit(example / "schemas/core_event.yaml", "./common/app.yaml", ref)
    outcome = run("check", "--format", "json")
    assert (outcome.status, outcome.codes) == (2, [code])


def test_the_examples_of_the_manual(example, write, run):
    page = (DOCS / "event-schemas.md").read_text()
    schema, command = re.findall(r"test_event_schema_example.py -->\n```\w+\n(.*?)```", page, re.S)
    shutil.copytree("schemas", "old-schemas")
    write("schemas/checkout/order_placed.yaml", schema)
    (finding,) = run(*command.split()[1:], "--format", "json").json["findings"]
    assert finding["message"].startswith("order_id is now required in order_placed")
