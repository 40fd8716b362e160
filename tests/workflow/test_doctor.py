"""What `governance doctor` asks for, and that it is enough. test_doctor_remedies.py runs its commands."""

import json
import re
import shlex
from html import unescape

import pytest

from governance import api
from governance.environment import environment
from governance.sandbox.datahub import DataHubStandIn
from governance.sandbox.http import serve_http
from governance.sandbox.library import copy_repository, library_service
from governance.sandbox.protocol import Refusal
from support.estate import COLUMNS, PEOPLE, foreign_key, rule
from support.pipelines import target
from support.taxonomies import ANALYSTS, PIPELINE, Taxonomy

HIDE = rule(PEOPLE, hidden=True)
MASKED = {"Hidden": {"readers": [PIPELINE], "mask": {"rule": "always_null", "readers": [ANALYSTS]}}}
COPIES = {"projects": ["acme"], "protect": ["acme.scratch"]}
TOKEN = "an-invented-token"


def on_project(role, project="acme"):
    return f"gcloud projects add-iam-policy-binding {project} --member=MEMBER --role=roles/{role} --condition=None"


def on_datasets(role, *datasets):
    grants = (f'GRANT `roles/bigquery.{role}` ON SCHEMA `acme.{each}` TO "MEMBER"' for each in datasets)
    return " && ".join(f"bq query --project_id=acme --nouse_legacy_sql '{grant}'" for grant in grants)


def enable(name):
    return f"gcloud services enable {name}.googleapis.com --project=1234"


def commands(result, severity="error"):
    return [each.get("command") for each in result.json["findings"] if each["severity"] == severity]


def results(result):
    return {check["title"]: check["result"] for check in result.json["checks"]}


def titles(result, outcome):
    return [check["title"] for check in result.json["checks"] if check["result"] == outcome]


def deny(estate, permissions, where="*"):
    for permission in permissions:
        estate.faults.deny(permission, where)


def doctor(estate, *args):
    """Whatever it finds, it must write nothing and run no job."""
    result = estate.run("doctor", *args)
    assert (estate.calls.writes, estate.calls.of("jobs.*")) == ([], [])
    return result


@pytest.fixture
def hiding(estate):
    by_name(estate)
    return estate


# Each of these sets up a project that needs some access of its own.


def by_name(estate):
    estate.people()
    estate.configure(HIDE)


def by_title(estate):
    estate.people()
    estate.configure(HIDE, policy_tags={"hidden": "Personal data/Hidden"})


def only_described(estate):
    estate.people()
    estate.configure({"match": PEOPLE, "description": "People."})


def new_taxonomy(estate):
    Taxonomy(estate).declare(tags=MASKED)


def grown_taxonomy(estate):
    taxonomy = Taxonomy(estate)
    taxonomy.declare(tags=MASKED)
    assert estate.run("sync").status == 0
    hidden = {
        "readers": [PIPELINE, "group:care@example.org"],
        "mask": {"rule": "always_null", "readers": "group:a@b.c"},
    }
    taxonomy.declare(tags={"Hidden": hidden, "Health": {"parent": "Hidden", "readers": [PIPELINE]}})


def with_copies(estate):
    estate.people()
    analyst = estate.sandbox.client("analyst@example.org")
    analyst.query_and_wait("CREATE SCHEMA scratch OPTIONS(location='europe-west2')")
    analyst.query_and_wait(f"CREATE TABLE scratch.mine AS SELECT * FROM {PEOPLE}")
    estate.configure(HIDE, copies=COPIES)


def with_lineage(estate):
    estate.people()
    estate.bigquery.create_table("acme.raw.towns", {"town": "STRING"})
    estate.bigquery.create_table("acme.marts.contacts", {"contact": "STRING"})
    estate.bigquery.create_routine("acme.udfs.tidy", "LOWER(text)", arguments={"text": "STRING"})
    sql = f"SELECT acme.udfs.tidy(email) AS contact FROM {PEOPLE} JOIN acme.raw.towns USING (town)"
    estate.pipeline({"acme.marts.contacts": sql}, declarations=["acme.raw.towns"])
    estate.configure(HIDE)


def with_mirror(estate):
    estate.people()
    estate.bigquery.create_table("acme.crm_copy.people", COLUMNS)
    estate.configure(HIDE, mirrors=[{"from": "crm", "to": "crm_copy"}])


def with_shards(estate):
    estate.bigquery.create_table("acme.crm.events_20260101", COLUMNS)
    estate.bigquery.create_table("acme.marts.events", COLUMNS)
    estate.pipeline({"acme.marts.events": "SELECT * FROM `acme.crm.events_*`"}, declarations=["acme.crm.events_*"])
    estate.configure(rule("acme.crm.events_*", hidden=True))


def with_mirrors_by_glob(estate):
    with_mirror(estate)
    estate.configure(HIDE, mirrors=[{"from": "*", "to": "*_copy"}])


def with_foreign_key(estate):
    estate.people()
    estate.bigquery.create_table("acme.raw.ids", {"id": "INT64"}, tableConstraints={"primaryKey": {"columns": ["id"]}})
    estate.configure({"match": PEOPLE, "foreign_keys": [foreign_key("id", "acme.raw.ids")]})


def with_tagged_input(estate):
    """The config hides nothing."""
    estate.bigquery.create_table(PEOPLE, COLUMNS, tags={"email": estate.tag})
    estate.bigquery.create_table("acme.marts.contacts", {"email": "STRING"})
    estate.pipeline({"acme.marts.contacts": f"SELECT email FROM {PEOPLE}"}, declarations=[PEOPLE])
    estate.configure()


def with_view_as_input(estate):
    with_tagged_input(estate)
    view = {"query": f"SELECT email FROM {PEOPLE}", "useLegacySql": False}
    estate.bigquery.create_table("acme.shared.emails", {"email": "STRING"}, type="VIEW", view=view)
    sql = "SELECT email FROM acme.shared.emails"
    estate.pipeline({"acme.marts.contacts": sql}, declarations=["acme.shared.emails"])
    estate.configure()


def with_many_inputs(estate):
    with_lineage(estate)
    inputs = estate.many(6)
    sql = " UNION ALL ".join(f"SELECT email AS contact FROM {name}" for name in (PEOPLE, *inputs))
    estate.pipeline({"acme.marts.contacts": sql}, declarations=inputs)
    estate.configure(HIDE)


def with_data_policy(estate):
    policy = [{"name": "projects/acme/locations/europe-west2/dataPolicies/masked"}]
    estate.people([{"name": "email", "type": "STRING"}, {"name": "town", "type": "STRING", "dataPolicies": policy}])
    estate.configure(HIDE)


def with_governance_tag(estate):
    marks = {"dataGovernanceTags": {"acme/pii": "high"}}
    estate.sandbox.data_policies.on_governance_tag("acme/pii", "high")
    estate.people([{"name": "email", "type": "STRING", "dataGovernanceTagsInfo": marks}])
    estate.configure({**HIDE, "description": "People."})


def with_waived_origin(estate):
    estate.make("acme.raw.people", "acme.marts.contacts")
    estate.pipeline({"acme.marts.contacts": "SELECT * FROM acme.raw.people"})
    waiver = {"code": "origin-exposed", "table": "raw.*", "reason": "IAM closes raw."}
    estate.configure({**HIDE, "match": "contacts"}, findings={"waive": [waiver]})


def with_glob_on_a_dataset(estate):
    estate.people()
    estate.make("acme.raw.towns", columns={"town": "STRING"})
    estate.configure({"match": PEOPLE}, {**HIDE, "match": "acme.*.*"})


DENIALS = [
    (with_waived_origin, "bigquery.datasets.getIamPolicy", "*", on_datasets("metadataViewer", "raw")),
    (with_glob_on_a_dataset, "bigquery.tables.list", "acme.raw", on_datasets("metadataViewer", "raw")),
    (by_name, "bigquery.tables.get", "*", on_datasets("metadataViewer", "crm")),
    (by_name, "bigquery.tables.list", "*", on_datasets("metadataViewer", "crm")),
    (by_name, "bigquery.tables.setCategory", "*", on_datasets("dataOwner", "crm")),
    (by_name, "bigquery.*", "acme.crm*", on_datasets("dataOwner", "crm")),
    (by_name, "datacatalog.taxonomies.get", "*", on_project("datacatalog.viewer")),
    (by_title, "datacatalog.taxonomies.list", "*", on_project("datacatalog.viewer")),
    (only_described, "bigquery.tables.update", "*", on_datasets("dataEditor", "crm")),
    (new_taxonomy, "datacatalog.*", "*", on_project("datacatalog.categoryAdmin")),
    (new_taxonomy, "datacatalog.taxonomies.create", "*", on_project("datacatalog.categoryAdmin")),
    (new_taxonomy, "bigquery.dataPolicies.*", "*", on_project("bigquerydatapolicy.admin")),
    (grown_taxonomy, "datacatalog.categories.*", "*/policyTags/*", on_project("datacatalog.categoryAdmin")),
    (grown_taxonomy, "bigquery.dataPolicies.setIamPolicy", "*", on_project("bigquerydatapolicy.admin")),
    (with_copies, "bigquery.jobs.listAll", "*", on_project("bigquery.resourceViewer")),
    (with_copies, "bigquery.jobs.create", "*", on_project("bigquery.jobUser")),
    (with_copies, "bigquery.tables.setCategory", "acme.scratch.*", on_datasets("dataOwner", "scratch")),
    (with_lineage, "bigquery.tables.get", "acme.raw.*", on_datasets("metadataViewer", "raw")),
    (with_lineage, "bigquery.routines.get", "*", on_datasets("metadataViewer", "udfs")),
    (with_lineage, "bigquery.tables.setCategory", "*", on_datasets("dataOwner", "crm", "marts")),
    (with_shards, "bigquery.tables.setCategory", "acme.crm.*", on_datasets("dataOwner", "crm")),
    (with_foreign_key, "bigquery.tables.get", "acme.raw.*", on_datasets("metadataViewer", "raw")),
    (with_mirrors_by_glob, "bigquery.datasets.get", "acme.crm_copy", on_datasets("metadataViewer", "crm_copy")),
    (with_mirror, "bigquery.tables.update", "acme.crm_copy.*", on_datasets("dataEditor", "crm_copy")),
    (with_tagged_input, "bigquery.tables.setCategory", "*", on_datasets("dataOwner", "marts")),
    (with_tagged_input, "datacatalog.taxonomies.get", "*", on_project("datacatalog.viewer")),
    (with_view_as_input, "bigquery.tables.get", PEOPLE, on_datasets("metadataViewer", "crm")),
    (with_many_inputs, "bigquery.tables.get", "*.people_005", on_datasets("metadataViewer", "crm")),
    (with_data_policy, "bigquery.tables.setColumnDataPolicy", "*", on_datasets("dataOwner", "crm")),
    (with_data_policy, "bigquery.dataPolicies.attach", "*", on_project("bigquerydatapolicy.admin")),
    (with_governance_tag, "bigquery.dataPolicies.list", "acme", on_project("bigquerydatapolicy.viewer")),
]
SET_UPS = list(dict.fromkeys(set_up for set_up, *_ in DENIALS))


@pytest.mark.parametrize(("set_up", "permission", "where", "command"), DENIALS)
def test_a_missing_permission_gives_its_command_and_passes_once_granted(estate, set_up, permission, where, command):
    set_up(estate)
    estate.faults.deny(permission, where)
    result = doctor(estate)
    assert (result.status, commands(result)) == (3, [command])

    estate.faults.clear()
    mended = doctor(estate)
    assert mended.status == 0
    assert results(mended)[titles(result, "failed")[0]] in ("passed", "note")


@pytest.mark.parametrize("name", ["town*", "town?", "town[sx]", "TOWN*"])
def test_the_tables_of_any_glob_are_tried(estate, name):
    estate.people()
    estate.make("acme.raw.towns")
    estate.configure({"match": PEOPLE}, {**HIDE, "match": f"acme.ra*.{name}"})
    estate.faults.deny("bigquery.tables.get", "acme.raw.*")
    result = doctor(estate)
    assert (result.status, commands(result)) == (3, [on_datasets("metadataViewer", "raw")])


@pytest.mark.parametrize("project", ["acm*", "acm?", "acm[ex]"])
def test_a_glob_on_the_project_of_copies_is_not_taken_for_its_name(estate, project):
    estate.people()
    estate.make("acme.scratch.mine")
    estate.configure(HIDE, copies={**COPIES, "protect": [f"{project}.scratch"]})
    result = doctor(estate)
    assert (result.status, results(result)["Update and tag acme.scratch"]) == (0, "passed")


PERMISSIONS = [
    *(f"bigquery.tables.{each}" for each in ("get", "list", "update", "setCategory", "setColumnDataPolicy", "getData")),
    *(f"bigquery.jobs.{each}" for each in ("create", "get", "listAll")),
    *(f"bigquery.dataPolicies.{each}" for each in ("create", "list", "attach", "getIamPolicy", "setIamPolicy")),
    *(f"datacatalog.taxonomies.{each}" for each in ("get", "list", "create", "update", "getIamPolicy")),
    *(f"datacatalog.categories.{each}" for each in ("getIamPolicy", "setIamPolicy", "fineGrainedGet")),
    *(
        "bigquery.datasets.get",
        "bigquery.datasets.getIamPolicy",
        "bigquery.routines.get",
        "resourcemanager.projects.getIamPolicy",
    ),
]


@pytest.mark.parametrize("set_up", SET_UPS)
def test_an_account_with_only_what_doctor_asks_for_can_sync(estate, set_up):
    set_up(estate)
    unneeded = []
    for permission in PERMISSIONS:
        deny(estate, [*unneeded, permission])
        if doctor(estate).status == 0:
            unneeded.append(permission)
        estate.faults.clear()
    deny(estate, unneeded)
    assert "bigquery.tables.getData" in unneeded
    synced = estate.run("sync")
    assert synced.status == 0, synced.json["findings"]
    assert estate.calls.writes


@pytest.mark.parametrize(
    ("set_up", "method", "name"),
    [
        (by_name, "tables.*", "bigquery"),
        (by_title, "taxonomies.*", "datacatalog"),
        (new_taxonomy, "dataPolicies.*", "bigquerydatapolicy"),
        (with_copies, "projects.*", "cloudresourcemanager"),
    ],
)
def test_a_disabled_api_is_one_fault_that_leaves_its_checks_unmade(estate, set_up, method, name):
    set_up(estate)
    estate.faults.fail("serviceDisabled", method, times=None)
    result = doctor(estate)
    assert (result.status, commands(result)) == (3, [enable(name)])
    assert titles(result, "failed") == [f"{name}.googleapis.com"]
    assert any(check["remark"] == f"not checked: needs {name}.googleapis.com" for check in result.json["checks"])
    estate.faults.clear()
    assert results(doctor(estate))[f"{name}.googleapis.com"] == "passed"


@pytest.mark.parametrize(
    ("fault", "command"),
    [
        ("noQuotaProject", "gcloud auth application-default set-quota-project acme"),
        ("userProjectDenied", on_project("serviceusage.serviceUsageConsumer", "1234")),
        ("authError", "gcloud auth application-default login"),
    ],
)
def test_a_fault_of_the_account_does_not_cascade(estate, fault, command):
    new_taxonomy(estate)
    estate.faults.fail(fault, times=None)
    result = doctor(estate)
    assert (result.status, len(result.codes), commands(result)) == (3, 1, [command])
    assert titles(result, "passed") == ["Read the sources", "Write the journal"]


@pytest.mark.parametrize("has_key_file", [False, True])
def test_with_no_credentials_datahub_is_still_checked(write, run, monkeypatch, has_key_file):
    if has_key_file:
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(write("key.json", {"private_key": TOKEN})))
    with DataHubStandIn() as hub:
        sink = {"type": "datahub-rest", "config": {"server": hub.url}}
        write("governance.yaml", {"policy_tags": {"hidden": "A/B"}, "tables": [HIDE], "datahub": {"sink": sink}})
        result = run("doctor", "--format", "json")
    unset = "unset GOOGLE_APPLICATION_CREDENTIALS && " if has_key_file else ""
    assert (result.status, commands(result)) == (3, [f"{unset}gcloud auth application-default login"])
    assert results(result)["Update and tag acme.crm"] == results(result)["Tag A/B"] == "not checked"
    assert results(result)["Token and its privileges"] == "passed"
    assert TOKEN not in result.stdout


def test_independent_faults_are_shown_together(estate):
    by_title(estate)
    estate.faults.fail("serviceDisabled", "tables.*", times=None)
    estate.faults.fail("serviceDisabled", "taxonomies.*", times=None)
    assert commands(doctor(estate)) == [enable("bigquery"), enable("datacatalog")]


def test_what_a_sync_can_do_without_is_a_note(hiding):
    hiding.faults.deny("*.getIamPolicy")
    hiding.faults.fail("serviceDisabled", "dataPolicies.*", times=None)
    result = doctor(hiding)
    assert result.status == 0
    assert commands(result, "info") == [enable("bigquerydatapolicy"), on_project("iam.securityReviewer")]
    assert hiding.run("sync").status == 0


def test_with_nothing_hidden_only_bigquery_is_asked(estate):
    only_described(estate)
    result = doctor(estate)
    assert {call.method.partition(".")[0] for call in estate.calls} == {"tables"}
    assert (result.status, results(result)["Update acme.crm"]) == (0, "passed")


def test_a_source_that_is_only_read_need_not_be_writable(estate):
    with_lineage(estate)
    deny(estate, ["bigquery.tables.list", "bigquery.tables.update", "bigquery.tables.set*"], "acme.raw*")
    assert results(doctor(estate))["Read acme.raw"] == "passed"
    assert estate.run("sync").status == 0


def test_grants_on_a_dataset_count_though_the_project_shows_none(hiding):
    hiding.faults.deny("bigquery.tables.*", "projects/acme")
    assert results(doctor(hiding))["Update and tag acme.crm"] == "passed"


def test_tables_that_are_not_built_are_neither_passed_nor_denied(estate):
    estate.configure(HIDE)
    result = doctor(estate)
    assert (result.codes, results(result)["Update and tag acme.crm"]) == ([], "not checked")
    assert "could not be made" in result.json["headline"]


def test_ten_thousand_tables_take_a_few_calls_a_dataset(estate):
    names = [f"acme.d{index % 4}.t{index}" for index in range(10_000)]
    for name in names:
        estate.bigquery.create_table(name, COLUMNS)
    estate.pipeline(dict.fromkeys(names, "SELECT 1 AS id"))
    estate.configure(rule("acme.d0.t9996", hidden=True))
    estate.faults.deny("bigquery.jobs.create")
    result = doctor(estate)
    assert len(estate.calls.of("tables.*")) == 4 * 7  # Seven for each dataset.
    assert len(estate.calls) < 40
    assert estate.calls.of("tables.testIamPermissions", "acme.d0.t9996")
    assert (result.status, commands(result, "info")) == (0, [on_project("bigquery.jobUser")])


def test_many_datasets_share_one_command_and_a_short_list(estate, run):
    names = [f"acme.d{index}.people" for index in range(30)]
    for name in names:
        estate.bigquery.create_table(name, COLUMNS)
    estate.configure(*(rule(name, hidden=True) for name in names))
    estate.faults.deny("bigquery.tables.setCategory")
    assert commands(doctor(estate)) == [on_project("bigquery.dataOwner")]
    assert "FAIL  and 22 more" in run("doctor").stdout
    assert run("doctor", "--verbose").stdout.count("FAIL") == 30


def test_a_taxonomy_that_is_yet_to_be_made_gives_the_sync_command(estate, tmp_path):
    Taxonomy(estate).declare(environments={"prod": {"datasets": ["acme.*"]}})
    (tmp_path / "governance.yaml").rename("it's; mine.yaml")
    options = ["--config", "it's; mine.yaml", "--env", "prod"]
    result = doctor(estate, *options)
    [command] = commands(result, "warning")
    assert (result.status, shlex.split(command)) == (0, ["governance", "sync", *options])
    assert results(result)["Tag Members/Hidden, for tables in europe-west2"] == "not checked"

    assert estate.run(*shlex.split(command)[1:]).status == 0
    estate.faults.deny("datacatalog.*.setIamPolicy")
    mended = doctor(estate, *options)
    assert (mended.codes, results(mended)["Tag Members/Hidden, for tables in europe-west2"]) == ([], "passed")


def test_an_environment_is_not_asked_for_what_it_may_not_do(estate):
    Taxonomy(estate).declare(environments={"ci": {"datasets": ["acme-ci.*"]}})
    deny(estate, ["*.create*", "*.update*", "*.set*"])
    result = doctor(estate, "--env", "ci")
    assert "taxonomy-not-kept" in result.codes
    assert "permission-denied" not in result.codes
    assert doctor(estate).status == 2  # No environment is chosen.


@pytest.mark.parametrize(
    ("tag", "code", "words"),
    [
        ("Personal data/Hiden", "tag-not-found", 'Did you mean "Personal data/Hidden"'),
        ("projects/acme/locations/us/taxonomies/1/policyTags/2", "tag-wrong-location", "europe-west2"),
    ],
)
def test_a_tag_that_cannot_be_used_is_one_fault(estate, tag, code, words):
    estate.configure(*(rule(name, hidden=True) for name in estate.many(5)), policy_tags={"hidden": tag})
    result = doctor(estate)
    assert (result.status, result.codes) == (1, [code])
    assert words in result.findings(code)[0]["remedy"]


def test_an_unenforced_taxonomy_gives_the_request_that_enforces_it(estate):
    estate.people()
    tag = estate.sandbox.policy_tags.create_tag("Open/Hidden", enforced=False)
    estate.configure(HIDE, policy_tags={"hidden": tag})
    result = doctor(estate)
    assert (result.status, result.codes) == (1, ["tag-unenforced"])

    *_, body, url = shlex.split(commands(result)[0])
    taxonomy = re.search(r"/v1/(.*)\?updateMask=activatedPolicyTypes", url)[1]
    estate.sandbox.policy_tags.update(taxonomy, {"activated_policy_types": json.loads(body)["activatedPolicyTypes"]})
    assert doctor(estate).codes == []


def test_names_are_quoted_for_the_shell(estate):
    estate.configure(rule("acme.it's; `y`.people", hidden=True))
    estate.faults.deny("bigquery.tables.*")
    [command] = commands(doctor(estate))
    *_, script = shlex.split(command)
    assert script.startswith("GRANT ") and r"ON SCHEMA `acme.it's; \x60y\x60` TO" in script


def test_a_name_that_no_dataset_can_have_costs_no_other_check(hiding):
    hiding.configure(HIDE, rule("acme.a$b.people", hidden=True))
    found = results(doctor(hiding))
    assert (found["Update and tag acme.a$b"], found["Update and tag acme.crm"]) == ("not checked", "passed")


def test_the_demo_project_is_ready_before_its_first_sync_and_after(run, tmp_path, monkeypatch):
    copy_repository(tmp_path / "library")
    monkeypatch.chdir(tmp_path / "library")
    with library_service() as stand_ins, environment(stand_ins.env):
        before = run("doctor", "--format", "json")
        assert (before.status, before.codes, stand_ins.google.calls.writes) == (0, ["taxonomy-pending"], [])
        assert run("sync").status == 0
        assert run("doctor", "--format", "json").codes == []


def test_a_broken_source_leaves_the_tables_unchecked(estate):
    estate.configure(sources=[{"type": "dbt", "path": "absent.json"}])
    result = doctor(estate)
    assert (result.status, result.codes) == (2, ["file-unreadable"])
    assert results(result)["Permissions and tags"] == "not checked"


def test_a_waived_note_is_not_a_pass(hiding):
    hiding.configure(HIDE, findings={"severity": {"optional-access-missing": "off"}})
    hiding.faults.deny("*.getIamPolicy")
    result = doctor(hiding)
    assert (result.codes, results(result)["See who can read through the tags"]) == ([], "not checked")


def test_a_compilation_result_adds_dataform(estate, monkeypatch):
    name = "projects/acme/locations/europe-west2/repositories/hire/compilationResults/1"
    info = {"reason": "SERVICE_DISABLED", "metadata": {"consumer": "projects/1234"}}
    refusals = [Refusal(403, "accessNotConfigured", "Disabled", info), Refusal(403, "accessDenied", "Denied")]

    def answer(request):
        if refusals:
            raise refusals.pop(0)
        actions = [{"target": target("raw"), "declaration": {}}]
        return {"compilationResultActions": actions} if request.path.endswith(":query") else {"name": name}

    estate.configure(sources=[{"type": "dataform", "compilation_result": name}])
    with serve_http(answer, 0) as address:
        monkeypatch.setenv("DATAFORM_EMULATOR_HOST", f"http://{address}")
        assert commands(doctor(estate)) == [enable("dataform")]
        assert commands(doctor(estate)) == [on_project("dataform.viewer")]
        assert results(doctor(estate))["dataform.googleapis.com"] == "passed"


@pytest.mark.parametrize(
    ("output", "around"),
    [("text", "  {}\n"), ("markdown", "`` {} ``"), ("html", "Run <code>{}</code>"), ("csv", "{}"), ("sarif", "{}")],
)
def test_every_format_has_the_command_whole(hiding, run, output, around):
    hiding.faults.deny("bigquery.tables.setCategory")
    result = run("doctor", "--format", output)
    # Undo the quoting of HTML, JSON and CSV.
    text = unescape(result.stdout).replace('\\"', '"').replace('""', '"')
    assert result.status == 3
    assert around.format(on_datasets("dataOwner", "crm")) in text


def test_the_python_interface_prints_nothing(hiding, capfd):
    report = api.doctor()
    assert (report.exit_status, report.findings, capfd.readouterr().out) == (0, (), "")
    assert report.summary == {"passed": 9, "failed": 0, "note": 0, "not_checked": 1}


class TestDataHub:
    @pytest.fixture
    def hub(self, estate, monkeypatch):
        estate.people()
        monkeypatch.setenv("HUB_TOKEN", TOKEN)
        with DataHubStandIn(token=TOKEN) as hub:
            settings = {"server": hub.url, "token": "${HUB_TOKEN}", "retry_max_times": 0}
            sink = {"type": "datahub-rest", "config": settings}
            estate.configure({**HIDE, "catalogue": True}, datahub={"sink": sink})
            yield hub

    def test_a_good_token_passes_and_nothing_is_stored(self, estate, hub):
        assert results(doctor(estate))["Token and its privileges"] == "passed"
        assert (hub.proposals, hub.entities) == ([], {})
        assert estate.run("sync").status == 0
        assert hub.entities

    @pytest.mark.parametrize(("value", "status"), [("", 2), ("a-stale-token", 3)])
    def test_a_missing_or_refused_token_gives_the_command_that_sets_it(self, estate, hub, monkeypatch, value, status):
        monkeypatch.setenv("HUB_TOKEN", value)
        result = doctor(estate)
        assert (result.status, commands(result)) == (status, ["read -rs HUB_TOKEN && export HUB_TOKEN"])
        assert results(result)["Token and its privileges"] != "passed"
        assert results(result)["Update and tag acme.crm"] == "passed"
        assert "a-stale-token" not in result.stdout + result.stderr

    def test_the_editor_role_is_not_enough(self, estate, hub):
        hub.is_editor = True
        result = doctor(estate)
        assert (result.status, result.codes) == (3, ["datahub-denied"])
        assert TOKEN not in result.stdout
        hub.is_editor = False
        assert doctor(estate).status == 0

    def test_an_old_server_leaves_the_token_unchecked(self, estate, hub):
        hub.config["versions"]["acryldata/datahub"]["version"] = "v0.14.1"
        result = doctor(estate)
        assert (result.codes, results(result)["Token and its privileges"]) == (["datahub-too-old"], "not checked")
