"""A source's file at a gs:// or s3:// address, through gcsfs and s3fs against a store on loopback."""

import json
import sys
from urllib.parse import unquote, urlsplit

import pytest

from support.estate import rule
from support.pipelines import TAG, action, graph, manifest, model, source
from support.reviews import DBT, built, parsed
from support.servers import QuietHandler, serving

HIDDEN = {"email": {"policy_tags": [TAG]}}
CALL = {"eventSourceName": "app", "bqDatasetName": "raw", "dataSchema": [{"entityTableName": "books", "keys": []}]}
both = pytest.mark.parametrize("scheme", ["gs", "s3"])


class Store(QuietHandler):
    """Just enough of both services to read an object."""

    def do_GET(self):
        url = urlsplit(self.path)
        name = unquote(url.path).rpartition("/o/")[2].removeprefix("/artifacts/")
        content, status = self.server.objects.get(name), 200
        size = self.server.sizes.get(name, len(content or b""))
        if self.server.is_closed:
            content, status = b"{}", 403
        elif url.path.rstrip("/").endswith(("/o", "/artifacts")):
            content = b"{}" if "/o" in url.path else b"<ListBucketResult></ListBucketResult>"
        elif content is None:
            content, status = b"{}", 404
        elif "/o/" in url.path and "alt=media" not in url.query:
            content = json.dumps({"kind": "storage#object", "name": name, "size": size, "generation": "1"}).encode()
        self.send_response(status)
        self.send_header("Content-Length", size if self.command == "HEAD" else len(content))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET


@pytest.fixture
def store(set_variables):
    with serving(Store) as server:
        server.objects, server.sizes, server.is_closed = {}, {}, False
        server.put = lambda name, content: server.objects.update({name: json.dumps(content).encode()})
        url = server.url
        variables = {"STORAGE_EMULATOR_HOST": url, "AWS_ENDPOINT_URL": url, "AWS_EC2_METADATA_DISABLED": "true"}
        variables |= {"AWS_ACCESS_KEY_ID": "unused", "AWS_SECRET_ACCESS_KEY": "unused", "AWS_REGION": "eu-west-2"}
        # With this on, gcsfs may also call a gRPC service, which the loopback guard cannot see.
        variables["GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"] = "false"
        set_variables(variables)
        yield server


@pytest.fixture
def check(write, run):
    def check(kind, path, *options, **keys):
        write("governance.yaml", {"sources": [{"type": kind, "path": path, **keys}]})
        return run("check", "--format", "json", *options)

    return check


@both
@pytest.mark.parametrize(
    ("kind", "content", "keys"),
    [
        ("dbt", manifest(model("members", HIDDEN)), {}),
        ("dataform", graph(declarations=[action("members")]), {}),
        ("dfe-analytics", [CALL], {"project": "acme", "dataset": "dataform"}),
    ],
)
def test_a_file_in_a_bucket_gives_what_a_local_one_does(store, check, write, scheme, kind, content, keys):
    store.put("prod/file.json", content)
    write("file.json", content)
    remote, local = check(kind, f"{scheme}://artifacts/prod/file.json", **keys), check(kind, "file.json", **keys)
    assert (remote.status, remote.json["summary"], remote.codes) == (0, local.json["summary"], local.codes)
    assert remote.json["summary"]["tables"]


@both
def test_the_state_can_be_in_a_bucket(store, check, write, scheme):
    store.put("prod/manifest.json", manifest(model("members", HIDDEN)))
    write("manifest.json", manifest(model("members", {"email": {}})))
    assert "protection-removed" in check("dbt", "manifest.json", "--state", f"{scheme}://artifacts/prod").codes


@both
def test_a_state_in_a_bucket_shows_edits_to_the_config(store, check, write, scheme):
    nodes = manifest(model("members", {"town": {}}))
    rules = [rule("members", "town", policy_tag=TAG)]
    store.put("prod/target/manifest.json", nodes)
    store.put("prod/governance.yaml", {"sources": DBT, "tables": rules})
    write("target/manifest.json", nodes)
    assert "protection-removed" in check("dbt", "target/manifest.json", "--state", f"{scheme}://artifacts/prod").codes


@both
def test_a_state_in_a_bucket_gives_each_project_its_own_manifest(store, write, run, scheme):
    for name in ("manifest.json", "target/manifest.json"):
        store.put(f"prod/{name}", manifest(model("members")))
    store.put("prod/hr/target/manifest.json", manifest(model("staff", HIDDEN)))
    write("target/manifest.json", manifest(model("members")))
    write("hr/target/manifest.json", manifest(model("staff", {"email": {}})))
    write("governance.yaml", {"sources": [*DBT, {"type": "dbt", "path": "hr/target/manifest.json"}]})
    assert "protection-removed" in run("check", "--state", f"{scheme}://artifacts/prod", "--format", "json").codes


def test_a_state_in_a_bucket_shows_a_var_that_has_changed(store, check, write):
    people = source("people", HIDDEN)
    code = "select {{ var('contact') }} as contact from acme.raw.people"
    nodes = [people, built("letters", code, people, compiled_code="select town as contact from acme.raw.people")]
    store.put("prod/target/manifest.json", manifest(*nodes))
    store.put("prod/dbt_project.yml", {"name": "shop", "vars": {"contact": "town"}})
    write("target/manifest.json", manifest(*parsed(nodes)))
    write("dbt_project.yml", {"name": "shop", "vars": {"contact": "email"}})
    assert check("dbt", "target/manifest.json", "--state", "gs://artifacts/prod").codes == ["lineage-unknown"]


def test_a_refusal_is_not_taken_for_a_missing_file(store, check, write):
    write("manifest.json", manifest(model("members")))
    store.is_closed = True
    assert check("dbt", "manifest.json", "--state", "gs://artifacts/prod").codes == ["fetch-failed"]


@both
def test_a_missing_a_huge_and_a_denied_file(store, check, scheme):
    address = f"{scheme}://artifacts/manifest.json"
    missing = check("dbt", address)
    assert (missing.status, missing.findings("file-unreadable")[0]["file"]) == (2, address)
    store.put("manifest.json", manifest())
    store.sizes["manifest.json"] = 2**30
    assert check("dbt", address).codes == ["limit-exceeded"]
    store.is_closed = True
    denied = check("dbt", address)
    assert (denied.status, denied.codes) == (3, ["fetch-failed"])


def test_without_the_extra_the_remedy_names_it(check, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    assert "`s3` extra" in check("dbt", "s3://artifacts/manifest.json").findings("file-unreadable")[0]["remedy"]


@pytest.mark.parametrize("kind", ["dfe-analytics", "event-schema"])
def test_a_folder_cannot_be_in_a_bucket(check, kind):
    assert check(kind, "gs://artifacts/folder", project="acme", dataset="d").codes == ["config-invalid"]
