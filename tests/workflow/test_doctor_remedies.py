"""Every kind of fault that doctor reports, with its command. Where that can be run here, it is, and must mend it."""

import json
import re
import shlex
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest
import requests
import yaml

from governance.catalogue.record import INDEX
from governance.catalogue.state import ASPECT
from governance.sandbox.datahub import DataHubStandIn, Refused
from governance.sandbox.http import serve_http
from governance.sandbox.protocol import Refusal
from support.estate import PEOPLE, QUICK, pasted, rule
from support.pipelines import graph, manifest, model
from support.taxonomies import LOCATION, PIPELINE, Taxonomy

HIDE = rule(PEOPLE, hidden=True)
TOKEN = "an-invented-token"
DOCTOR, SYNC = "governance doctor", "governance sync"
CURL = "curl --silent --show-error --include --globoff --max-time 20 --url "
POLICIES = "/settings/permissions/policies"
RELEASE = "projects/acme/locations/europe-west2/repositories/hire/releaseConfigs/daily"
HOSTILE = "-it's $(touch pwned) `touch pwned`; *"


class World:
    """A config that passes, and the ways to break it."""

    def __init__(self, estate, write, patch, running):
        self.estate, self.write, self.patch, self.running = estate, write, patch, running
        estate.people()
        self.configure()

    def configure(self, *rules, **settings):
        self.estate.configure(*rules or [HIDE], **{"bigquery": {**QUICK, "retry_seconds": 0}, **settings})

    def tag(self, name):
        self.configure(policy_tags={"hidden": name})

    def source(self, **source):
        self.configure(sources=[source])

    def fail(self, fault, method="tables.*"):
        self.estate.faults.fail(fault, method, times=None)

    def refuse(self, reason):
        def refuse(call):
            raise Refusal(403, "forbidden", "Refused.", {"reason": reason, "metadata": {"consumer": "projects/1234"}})

        self.estate.faults.before(refuse, "tables.*")

    def serve(self, answer):
        return f"http://{self.running.enter_context(serve_http(answer, 0))}"

    def closed_port(self):
        """Bound, so that nothing else can take it, and not listening."""
        held = self.running.enter_context(socket.socket())
        held.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{held.getsockname()[1]}"

    def hub(self, version="v1.7.0", sink=None, table=None, **datahub):
        hub = self.running.enter_context(DataHubStandIn(token=TOKEN, version=version))
        self.patch.setenv("HUB_TOKEN", TOKEN)
        settings = {"server": hub.url, "token": "${HUB_TOKEN}", "retry_max_times": 0, **(sink or {})}
        sink = {"type": "datahub-rest", "config": settings}
        self.configure({**HIDE, "catalogue": True, **(table or {})}, datahub={"sink": sink, **datahub})
        return hub

    def file_sink(self, name):
        self.configure(datahub={"sink": {"type": "file", "config": {"filename": name}}})

    def bucket(self, url):
        def refuse(request):
            raise Refusal(403, "forbidden", "Refused.")

        store = self.serve(refuse)
        variables = {"STORAGE_EMULATOR_HOST": store, "AWS_ENDPOINT_URL": store, "AWS_EC2_METADATA_DISABLED": "true"}
        variables |= {"AWS_ACCESS_KEY_ID": "unused", "AWS_SECRET_ACCESS_KEY": "unused", "AWS_REGION": "eu-west-2"}
        # With this on, gcsfs may also call a gRPC service, which the loopback guard cannot see.
        variables["GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"] = "false"
        for name, value in variables.items():
            self.patch.setenv(name, value)
        self.source(type="dbt", path=url)

    def doctor(self, *options):
        return self.estate.run("doctor", *options)

    def paste(self, finding):
        path = Path("governance.yaml")
        path.write_text(json.dumps(merged(yaml.safe_load(path.read_text()), pasted(finding))))


def merged(old, new):
    """As a person would put the lines into what is there."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merged(old.get(key), value) for key, value in new.items()}
    if isinstance(old, list) and old and isinstance(old[0], dict):
        return [merged(old[0], new[0])]
    return new


@pytest.fixture
def world(estate, write, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "*")
    with ExitStack() as running:
        yield World(estate, write, monkeypatch, running)


def paste_and_run(world, finding):
    if "\n" in finding["remedy"]:
        world.paste(finding)
    result = world.estate.run(*shlex.split(finding["command"])[1:])
    assert result.status == 0, result.json["findings"]
    return result if finding["command"].startswith(DOCTOR) else world.doctor()


def paste_and_set_token(world, finding):
    if "\n" in finding["remedy"]:
        world.paste(finding)
    variable = finding["command"].split()[-1]
    world.patch.setenv(variable, shell(f"{finding['command']} && printenv {variable}", f"{TOKEN}\n").stdout)
    return world.doctor()


def export(world, finding):
    variable = re.match(r"export (\w+)", finding["command"])[1]
    world.patch.setenv(variable, shell(f"{finding['command']} && printenv {variable}").stdout.strip())
    return world.doctor()


def patch_by_hand(world, finding):
    """The sandbox serves taxonomies only by gRPC."""
    *_, body, url = shlex.split(finding["command"])
    resource, field = re.search(r"/v1/(.*)\?updateMask=(\w+)", url).groups()
    snake_case = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", field)
    world.estate.sandbox.policy_tags.update(resource, {snake_case: json.loads(body)[field]})
    return world.doctor()


def shell(command, typed=""):
    return subprocess.run(["bash", "-c", command], input=typed, capture_output=True, text=True)


class Fault(NamedTuple):
    cause: Callable
    code: str
    command: str
    """A * stands for any text."""
    words: str = ""
    mend: Callable | None = None
    options: tuple = ()


def no_credentials(world):
    world.patch.delenv("BIGQUERY_EMULATOR_HOST")


def no_reader_for_buckets(world):
    world.patch.setitem(sys.modules, "fsspec", None)
    world.source(type="dbt", path="gs://artifacts/manifest.json")


def no_dataform_client(world):
    world.patch.setitem(sys.modules, "google.cloud.dataform_v1", None)
    world.source(type="dataform", compilation_result=RELEASE)


def uncompiled_release(world):
    world.patch.setenv("DATAFORM_EMULATOR_HOST", world.serve(lambda request: {"name": RELEASE}))
    world.source(type="dataform", compilation_result=RELEASE)


def compile_error(world):
    errors = [{"fileName": f"definitions/{name}.sqlx", "message": "Unexpected token"} for name in "ab"]
    world.write("graph.json", graph(graphErrors={"compilationErrors": errors}))
    world.source(type="dataform", path="graph.json")


def wrong_file(world, source_type, name):
    world.write("target/manifest.json", manifest(model("people")))
    world.write("target/run_results.json", {"metadata": {"dbt_schema_version": "dbt/run-results/v6.json"}})
    world.write("target/graph.json", graph())
    world.source(type=source_type, path=f"target/{name}.json")


def broken_script(world):
    world.write("definitions/app.js", 'require("dfe-analytics-dataform")(missing);')
    world.source(type="dfe-analytics", path=".", project="acme", dataset="dataform")


def outside_environment(world):
    world.estate.pipeline({PEOPLE: "SELECT 1 AS id"})
    world.configure(environments={"prod": {"datasets": ["acme.marts"]}})


def mirror_listing_refused(world):
    world.configure(mirrors=[{"from": "*", "to": "*_copy"}])
    world.fail("accessDenied", "datasets.list")


def tag_in_other_region(world):
    world.tag(world.estate.sandbox.policy_tags.create_tag("Members/Hidden", location="us"))


def taxonomy_in_other_region(world):
    Taxonomy(world.estate).declare(taxonomy={"locations": ["us"]})


def two_tags_of_one_name(world):
    for title in ("Twins/Hidden", "TWINS/Hidden"):
        world.estate.sandbox.policy_tags.create_tag(title)
    world.tag("twins/hidden")


def moved_tag(world, parent):
    taxonomy = Taxonomy(world.estate)
    tags = {"Hidden": {"readers": [PIPELINE]}, "All": {}}
    taxonomy.declare(tags=tags)
    assert taxonomy.run("sync").status == 0
    taxonomy.declare(tags={**tags, parent: {}, "Hidden": {"readers": [PIPELINE], "parent": parent}})


def taxonomy_of_production(world):
    Taxonomy(world.estate).declare(environments={"ci": {"datasets": ["acme-ci.*"]}, "prod": {"datasets": ["acme.*"]}})


def undeclared_tag_in_use(world):
    taxonomy = Taxonomy(world.estate)
    other = world.estate.sandbox.policy_tags.create_tag("Members/Other", enforced=False)
    world.estate.sandbox.policy_tags.create_tag("Members/Hidden", enforced=False)
    world.estate.people(tags={"town": other})
    taxonomy.declare()


def damaged_record(world, blob):
    hub = world.hub()
    for page in (INDEX, f"{INDEX}.a.0", f"{INDEX}-of-others"):
        hub.put(page, ASPECT, {"value": {"blob": blob}})


def other_deployment(world):
    world.estate.pipeline({PEOPLE: "SELECT 1 AS id"})
    world.hub(pipeline_name="crm")
    assert world.estate.run("sync").status == 0
    world.estate.bigquery.create_table("acme.dev.people", {"id": "INT64"})
    world.estate.pipeline({"acme.dev.people": "SELECT 1 AS id"})


def web_interface(world):
    hub = world.hub()

    def answer(request):
        if not request.target.startswith("/api/gms"):
            return {"application": "datahub-frontend"}
        url, headers = hub.url + request.target.removeprefix("/api/gms"), dict(request.headers)
        reply = requests.request(request.verb, url, data=request.content, headers=headers, timeout=5)
        if not reply.ok:
            raise Refused(reply.status_code, reply.text)
        return reply.json()

    world.hub(sink={"server": world.serve(answer)})


def grant(role, project="acme"):
    return f"gcloud projects add-iam-policy-binding {project} --member=MEMBER --role=roles/{role} --condition=None"


FAULTS = {
    "no config": Fault(lambda w: Path("governance.yaml").unlink(), "file-unreadable", "governance init"),
    "a wrong setting": Fault(lambda w: w.configure(tabels=[]), "config-invalid", DOCTOR, "Then run"),
    "an unset variable": Fault(
        lambda w: w.source(type="dbt", path="${NO_SUCH}"), "config-invalid", "read -rs NO_SUCH && export NO_SUCH"
    ),
    "an unset variable in a list of a section": Fault(
        lambda w: w.configure(copies={"projects": ["acme", "${NO_SUCH}"]}),
        "config-invalid",
        "read -rs NO_SUCH && export NO_SUCH",
    ),
    "no environment chosen": Fault(
        lambda w: w.configure(environments={"prod": {"datasets": "acme.*"}}),
        "bad-usage",
        f"{DOCTOR} --env NAME",
        "prod",
    ),
    "no manifest": Fault(
        lambda w: w.source(type="dbt", path="shop/target/manifest.json", project_dir="shop"),
        "file-unreadable",
        "dbt compile --project-dir=shop --target-path=target",
    ),
    "no graph": Fault(
        lambda w: w.source(type="dataform", path="out/graph.json"),
        "file-unreadable",
        "mkdir -p out && dataform compile . --json > out/graph.json",
    ),
    "a compile error": Fault(compile_error, "compile-error", "dataform compile . --json > graph.json", "Fix it"),
    "a manifest for a graph": Fault(
        lambda w: wrong_file(w, "dataform", "manifest"), "wrong-file", DOCTOR, "", paste_and_run
    ),
    "a graph for a manifest": Fault(lambda w: wrong_file(w, "dbt", "graph"), "wrong-file", DOCTOR, "", paste_and_run),
    "another of dbt's files": Fault(
        lambda w: wrong_file(w, "dbt", "run_results"), "wrong-file", DOCTOR, "", paste_and_run
    ),
    "a broken script": Fault(broken_script, "script-failed", DOCTOR),
    "a closed gs bucket": Fault(
        lambda w: w.bucket("gs://artifacts/manifest.json"),
        "fetch-failed",
        "gcloud storage objects describe gs://artifacts/manifest.json",
        "buckets add-iam-policy-binding gs://artifacts --member=MEMBER --role=roles/storage.objectViewer",
    ),
    "a closed s3 bucket": Fault(
        lambda w: w.bucket("s3://artifacts/a/manifest.json"),
        "fetch-failed",
        "aws s3api head-object --bucket=artifacts --key=a/manifest.json",
    ),
    "no gs extra": Fault(no_reader_for_buckets, "file-unreadable", "* -m pip install 'pipeline-governance[gs]'"),
    "no dataform extra": Fault(no_dataform_client, "bad-usage", "* -m pip install 'pipeline-governance[dataform-api]'"),
    "an uncompiled release": Fault(
        uncompiled_release, "config-invalid", DOCTOR, "https://console.cloud.google.com/bigquery/dataform?project=acme"
    ),
    "a dataset outside the environment": Fault(
        outside_environment, "outside-environment", f"{DOCTOR} --env prod", "", paste_and_run, ("--env", "prod")
    ),
    "no tag named": Fault(lambda w: w.configure(policy_tags={}), "hidden-without-tag", DOCTOR, "", paste_and_run),
    "no credentials": Fault(no_credentials, "credentials-missing", "gcloud auth application-default login"),
    "no quota project": Fault(
        lambda w: w.fail("noQuotaProject"), "service-disabled", "gcloud auth application-default set-quota-project acme"
    ),
    "a refused quota project": Fault(
        lambda w: w.fail("userProjectDenied"), "permission-denied", grant("serviceusage.serviceUsageConsumer", "1234")
    ),
    "a disabled API": Fault(
        lambda w: w.fail("serviceDisabled"),
        "service-disabled",
        "gcloud services enable bigquery.googleapis.com --project=1234",
    ),
    "a missing permission": Fault(
        lambda w: w.estate.faults.deny("bigquery.tables.update"), "permission-denied", "bq query * 'GRANT *dataEditor*"
    ),
    "a missing optional permission": Fault(
        lambda w: w.estate.faults.deny("*.getIamPolicy"), "optional-access-missing", grant("iam.securityReviewer")
    ),
    "a refused listing": Fault(mirror_listing_refused, "permission-denied", grant("bigquery.metadataViewer")),
    "too narrow a scope": Fault(
        lambda w: w.refuse("ACCESS_TOKEN_SCOPE_INSUFFICIENT"),
        "permission-denied",
        "gcloud auth application-default login",
        "cloud-platform",
    ),
    "a perimeter": Fault(
        lambda w: w.refuse("SECURITY_POLICY_VIOLATED"),
        "permission-denied",
        "gcloud logging read *VpcServiceControlAuditMetadata* --project=acme --limit=5",
    ),
    "no billing": Fault(
        lambda w: w.refuse("BILLING_DISABLED"),
        "permission-denied",
        "gcloud billing projects link 1234 --billing-account=ACCOUNT_ID",
    ),
    "a spent quota": Fault(
        lambda w: w.fail("quotaExceeded"),
        "quota-exhausted",
        DOCTOR,
        "https://console.cloud.google.com/apis/api/bigquery.googleapis.com/quotas?project=acme",
    ),
    "a broken connection": Fault(lambda w: w.fail("reset"), "service-unreachable", f"{CURL}http://127.0.0.1:*"),
    "a failing service": Fault(
        lambda w: w.fail("internalError", "taxonomies.*"), "service-failed", f"{CURL}http://127.0.0.1:*", "status.cloud"
    ),
    "a refused request": Fault(lambda w: w.fail("invalid"), "service-failed", "gcloud projects describe acme"),
    "an emulator with no scheme": Fault(
        lambda w: w.patch.setenv("BIGQUERY_EMULATOR_HOST", w.estate.sandbox.env["BIGQUERY_EMULATOR_HOST"][7:]),
        "bad-usage",
        "export BIGQUERY_EMULATOR_HOST=http://127.0.0.1:*",
        mend=export,
    ),
    "half an emulator": Fault(
        lambda w: w.patch.delenv("DATACATALOG_EMULATOR_HOST"),
        "tag-unverified",
        "export DATACATALOG_EMULATOR_HOST=HOST:PORT",
    ),
    "a misspelt tag": Fault(lambda w: w.tag("Personal data/Hiden"), "tag-not-found", DOCTOR, "", paste_and_run),
    "a misspelt tag in a rule": Fault(
        lambda w: w.configure(rule(PEOPLE, policy_tag="Personal data/Hiden")),
        "tag-not-found",
        DOCTOR,
        'Write "Personal data/Hidden" wherever',
    ),
    "an unknown tag": Fault(lambda w: w.tag("Members/Secret"), "tag-not-found", SYNC, "", paste_and_run),
    "a tag's wrong id": Fault(
        lambda w: w.tag(f"{w.estate.tag}0"),
        "tag-not-found",
        "gcloud data-catalog taxonomies policy-tags list --taxonomy=* --project=* --location=europe-west2",
    ),
    "a taxonomy's wrong id": Fault(
        lambda w: w.tag(f"{LOCATION}/taxonomies/9/policyTags/9"),
        "tag-not-found",
        "gcloud data-catalog taxonomies list --project=acme --location=europe-west2",
    ),
    "two tags of one name": Fault(two_tags_of_one_name, "tag-not-found", DOCTOR, "(TWINS/Hidden)", paste_and_run),
    "a tag in another region": Fault(tag_in_other_region, "tag-wrong-location", SYNC, "", paste_and_run),
    "a taxonomy in another region": Fault(taxonomy_in_other_region, "tag-wrong-location", SYNC, "", paste_and_run),
    "an unenforced tag": Fault(
        lambda w: w.tag(w.estate.sandbox.policy_tags.create_tag("Open/Hidden", enforced=False)),
        "tag-unenforced",
        "curl -X PATCH *",
        mend=patch_by_hand,
    ),
    "a taxonomy to make": Fault(lambda w: Taxonomy(w.estate), "taxonomy-pending", SYNC, "", paste_and_run),
    "a tag to move": Fault(lambda w: moved_tag(w, "All"), "tag-parent-differs", "curl -X PATCH *", "", patch_by_hand),
    "a tag to move under a new one": Fault(lambda w: moved_tag(w, "New"), "tag-parent-differs", SYNC),
    "production's taxonomy": Fault(
        taxonomy_of_production, "taxonomy-not-kept", f"{SYNC} --env prod", options=("--env", "ci")
    ),
    "production's tag": Fault(taxonomy_of_production, "tag-not-found", f"{SYNC} --env prod", options=("--env", "ci")),
    "an undeclared tag in use": Fault(undeclared_tag_in_use, "tag-would-close", SYNC, "", paste_and_run),
    "a tag that must wait": Fault(undeclared_tag_in_use, "tag-unenforced", SYNC, "Fix what is reported"),
    "no room for a journal": Fault(
        lambda w: w.write(".governance", ""), "journal-unwritable", f"{DOCTOR} --journal-dir *", "", paste_and_run
    ),
    "no room for a file sink": Fault(
        lambda w: w.file_sink("governance.yaml/out.json"), "file-unwritable", DOCTOR, "", paste_and_run
    ),
    "a file sink over an input": Fault(
        lambda w: w.file_sink("governance.yaml"), "bad-usage", DOCTOR, "", paste_and_run
    ),
    "a file sink with no name": Fault(lambda w: w.file_sink(""), "config-invalid", DOCTOR, "", paste_and_run),
    "a misspelt sink setting": Fault(lambda w: w.hub(sink={"tokn": "x"}), "config-invalid", DOCTOR, '"token"'),
    "an unset server": Fault(
        lambda w: w.hub(sink={"server": "${HUB_URL}"}), "config-invalid", "read -rs HUB_URL && export HUB_URL"
    ),
    "an unset token": Fault(
        lambda w: w.hub(sink={"token": "${OTHER}"}),
        "config-invalid",
        "read -rs OTHER && export OTHER",
        "/settings/tokens",
        paste_and_set_token,
    ),
    "a stale token in the config": Fault(
        lambda w: w.hub(sink={"token": "a-stale-token"}),
        "datahub-failed",
        "read -rs DATAHUB_GMS_TOKEN && export DATAHUB_GMS_TOKEN",
        "/settings/tokens",
        paste_and_set_token,
    ),
    "a token that cannot be sent": Fault(
        lambda w: w.hub(sink={"token": "a\nb"}),
        "datahub-failed",
        "read -rs DATAHUB_GMS_TOKEN && export DATAHUB_GMS_TOKEN",
        "/settings/tokens",
        paste_and_set_token,
    ),
    "a token that cannot edit": Fault(
        lambda w: setattr(w.hub(), "is_editor", True), "datahub-denied", DOCTOR, POLICIES
    ),
    "a token that cannot read": Fault(
        lambda w: w.hub().refused_paths.update({"/openapi": 403}), "datahub-failed", DOCTOR, POLICIES
    ),
    "a token that cannot list": Fault(
        lambda w: w.hub(table={"owner": "a@example.org"}).refused_paths.update({"/openapi/v3/entity/corpuser?": 403}),
        "datahub-limited",
        DOCTOR,
        POLICIES,
    ),
    "a proxy in the way": Fault(
        lambda w: w.hub().refused_paths.update({"/openapi": 404}),
        "datahub-limited",
        f"{CURL}*/openapi/v3/entity/dataset",
    ),
    "DataHub down": Fault(lambda w: w.hub(sink={"server": w.closed_port()}), "datahub-failed", f"{CURL}*/config"),
    "TLS to a plain port": Fault(
        lambda w: w.hub(sink={"server": w.serve(dict).replace("http", "https")}),
        "datahub-failed",
        f"{CURL}https://*/config",
        "ca_certificate_path",
    ),
    "the web interface": Fault(web_interface, "datahub-failed", DOCTOR, "/api/gms", paste_and_run),
    "an old server": Fault(lambda w: w.hub("v0.14.1"), "datahub-too-old", DOCTOR, "https://docs.datahub.com/"),
    "too old to patch": Fault(
        lambda w: w.hub("v1.0.0", write_mode="patch"), "datahub-too-old", DOCTOR, "", paste_and_run
    ),
    "a damaged record": Fault(
        lambda w: damaged_record(w, "?"),
        "datahub-record-unreadable",
        f"DATAHUB_GMS_URL=http://* datahub delete --hard --urn-file <(printf '%s\\n' {INDEX} {INDEX}.a.0)",
        "adopt_existing: true",
    ),
    "a later release's record": Fault(
        lambda w: damaged_record(w, '{"format": 99}'), "datahub-record-unreadable", "git -C CLONE pull && * CLONE/."
    ),
    "another deployment": Fault(other_deployment, "datahub-other-deployment", DOCTOR, "", paste_and_run),
    "too long a name": Fault(
        lambda w: w.hub(table={"match": f"acme.crm.{'t' * 600}"}), "datahub-invalid", DOCTOR, "Shorten"
    ),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_each_fault_has_its_command(world, run, fault):
    fault.cause(world)
    result = world.doctor(*fault.options)
    assert world.estate.calls.writes == []
    assert all(each["command"] in each["remedy"] for each in result.json["findings"])

    finding = result.findings(fault.code)[0]
    assert re.fullmatch(".*".join(map(re.escape, fault.command.split("*"))), finding["command"])
    assert fault.words in finding["remedy"]
    assert subprocess.run(["bash", "-n", "-c", finding["command"]]).returncode == 0
    terminal = run("doctor", *fault.options).stdout
    assert finding["command"] in terminal
    assert TOKEN not in terminal and "a-stale-token" not in terminal

    if fault.mend:
        mended = fault.mend(world, finding)
        assert (mended.status, mended.findings(fault.code)) == (0, [])


def test_the_terminal_shows_the_yaml_and_then_the_command(world, run):
    world.tag("Personal data/Hiden")
    lines = [line.strip() for line in run("doctor").stdout.splitlines()]
    start = lines.index("policy_tags:")
    assert lines[start + 1 : start + 4] == ['hidden: "Personal data/Hidden"', "Then run:", DOCTOR]


def test_faults_in_files_stay_apart_though_one_command_follows_them(world):
    compile_error(world)
    assert world.doctor().codes == ["compile-error"] * 2


@pytest.mark.parametrize(
    ("server", "page"),
    [
        ("http://localhost:8080", "http://localhost:9002/settings/tokens"),
        ("https://me:secret@localhost/api/gms/", "https://localhost/settings/tokens"),
    ],
)
def test_a_page_of_datahubs_has_its_address(world, server, page):
    """An unset token stops the check before any connection."""
    world.hub(sink={"server": server, "token": "${OTHER}"})
    assert f" {page} " in world.doctor().findings("config-invalid")[0]["remedy"]


@pytest.mark.parametrize("server", ["${HUB_URL}", "$HUB_URL", "${HUB_URL:-http://127.0.0.1/'}"])
def test_the_probe_tells_an_outage_from_an_answer_and_shows_no_variables_value(world, server):
    hub, closed = world.hub(sink={"server": server}), world.closed_port()
    world.patch.setenv("HUB_URL", closed)
    result = world.doctor()
    command = result.findings("datahub-failed")[0]["command"]
    assert closed not in result.stdout
    assert "Failed to connect" in shell(command).stderr
    world.patch.setenv("HUB_URL", hub.url)
    assert "noCode" in shell(command).stdout


@pytest.mark.parametrize(
    ("cause", "program"),
    [
        (lambda w: w.source(type="dataform", path=f"{HOSTILE}.json", project_dir=HOSTILE), "dataform"),
        (lambda w: w.source(type="dbt", path=f"{HOSTILE}/target/manifest.json", project_dir=HOSTILE), "dbt"),
        (lambda w: w.hub(sink={"server": f"{w.closed_port()}/{HOSTILE}"}), "curl"),
        (lambda w: w.hub(sink={"server": f"{w.closed_port()}/${{NO_SUCH:-{HOSTILE}}}"}), "curl"),
        (lambda w: w.bucket(f"s3://artifacts/{HOSTILE}"), "aws"),
    ],
)
def test_users_text_stays_text_in_a_shell(world, cause, program):
    cause(world)
    [finding] = world.doctor().json["findings"]
    arguments = shell(f"exec 3>&1; {program}() {{ printf '%s\\n' \"$@\" >&3; }}; {finding['command']}").stdout
    [argument] = [each for each in arguments.splitlines() if HOSTILE in each]
    assert not argument.startswith(HOSTILE) and not Path("pwned").exists()
