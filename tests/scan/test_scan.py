import csv
import io

import pytest

from governance import api
from governance.scan import regions
from support.pipelines import manifest, model
from support.scanning import PEOPLE, places


def test_a_bare_column_fails_the_scan_and_says_why(make, scan):
    make("acme.crm.users", PEOPLE)
    outcome = scan()
    (finding,) = outcome.json["findings"]
    assert outcome.status == 1
    assert (finding["code"], finding["table"], finding["column"]) == ("untagged-pii", "acme.crm.users", "email")
    assert (finding["category"], finding["confidence"], finding["special_category"]) == ("email", "high", False)
    assert finding["reason"] in finding["message"]


@pytest.mark.parametrize(
    "protection",
    [
        {"dataPolicies": [{"name": "projects/acme/locations/eu/dataPolicies/mask"}]},
        {"dataPolicyList": {"dataPolicies": [{"name": "projects/acme/locations/eu/dataPolicies/mask"}]}},
        {"dataGovernanceTagsInfo": {"dataGovernanceTags": {"acme/sensitivity": "high"}}},
    ],
)
def test_each_kind_of_protection_counts(sandbox, make, scan, tag, protection):
    sandbox.data_policies.on_governance_tag("acme/sensitivity", "high")
    make("acme.crm.users", PEOPLE, tags={"email": tag})
    make("acme.crm.leads", [{"name": "email", "type": "STRING", **protection}])
    outcome = scan()
    assert (outcome.status, outcome.codes, outcome.json["summary"]["protected"]) == (0, [], 2)


def test_an_empty_list_of_tags_is_no_protection(make, scan):
    make("acme.crm.users", [{"name": "email", "type": "STRING", "policyTags": {"names": []}}])
    assert places(scan()) == ["acme.crm.users.email"]


def test_an_unenforced_tag_is_its_own_finding(sandbox, make, scan):
    make("acme.crm.users", PEOPLE, tags={"email": sandbox.policy_tags.create_tag("Draft/Hidden", enforced=False)})
    outcome = scan()
    assert (outcome.status, outcome.codes) == (1, ["tag-unenforced"])
    assert "Draft/Hidden" in outcome.json["findings"][0]["message"]


def test_a_taxonomy_that_cannot_be_read_leaves_the_scan_incomplete(sandbox, make, scan, tag):
    make("acme.crm.users", PEOPLE, tags={"email": tag})
    sandbox.faults.deny("datacatalog.taxonomies.get")
    assert scan().status == 3


def test_a_tag_that_is_not_found_is_no_protection(make, scan, tag):
    make("acme.crm.users", PEOPLE, tags={"email": f"{tag}999"})
    outcome = scan("acme", "--suggest")
    assert (outcome.status, outcome.codes, outcome.json["summary"]["protected"]) == (1, ["tag-unverified"], 0)
    assert outcome.json["findings"][0]["severity"] == "error"
    assert "email: {hidden: true}" in outcome.stdout


def test_with_no_stand_in_for_the_tag_service_a_tag_counts_and_is_mentioned(make, scan, tag, monkeypatch):
    make("acme.crm.users", PEOPLE, tags={"email": tag})
    monkeypatch.delenv("DATACATALOG_EMULATOR_HOST")
    outcome = scan()
    assert (outcome.status, outcome.codes) == (0, ["tag-unverified"])


def test_nothing_is_skipped_and_nothing_written(sandbox, make, scan):
    sandbox.bigquery.page_size = 2
    names = ["acme._hidden.users", "acme.dataform_production.users", *(f"acme.crm.users_{n}" for n in range(5))]
    for name in names:
        make(name, {"homes": "ARRAY<STRUCT<address STRUCT<line1 STRING>>>"})
    make("other.far.users", {"homes": "ARRAY<STRUCT<address STRUCT<line1 STRING>>>"}, location="US")
    assert places(scan("acme", "OTHER", "acme")) == sorted(
        f"{name}.homes.address.line1" for name in [*names, "other.far.users"]
    )
    assert {call.method for call in sandbox.calls} == {"datasets.list", "tables.list", "tables.get"}


@pytest.mark.parametrize(
    ("method", "where", "counted"),
    [
        ("tables.get", "acme.crm.users", "tables_unreadable"),
        ("tables.list", "acme.crm", "datasets_unreadable"),
        ("datasets.list", "acme", "projects_unreadable"),
    ],
)
def test_what_is_unreadable_is_counted_and_stops_nothing_else(sandbox, make, scan, method, where, counted):
    make("acme.crm.users", PEOPLE)
    make("other.crm.users", PEOPLE)
    sandbox.faults.fail("accessDenied", method, where, times=None)
    outcome = scan("acme", "other")
    assert (outcome.status, outcome.json["summary"][counted]) == (3, 1)
    assert places(outcome) == ["other.crm.users.email"]
    assert outcome.json["headline"].startswith("The scan is incomplete.")


def test_a_region_that_does_not_answer_is_not_clean(sandbox, make, scan):
    make("acme.far.users", PEOPLE, location="US")
    sandbox.bigquery.unreachable.add("US")
    outcome = scan()
    assert (outcome.status, outcome.codes) == (3, ["service-unreachable"])


def test_a_project_that_shows_nothing_is_not_clean(make, scan):
    make("acme.crm.users", PEOPLE)
    outcome = scan("acne")
    assert (outcome.status, outcome.codes) == (1, ["nothing-scanned"])
    assert "acne" in outcome.json["findings"][0]["message"]


def test_a_table_dropped_during_the_scan_is_only_counted(sandbox, make, scan):
    make("acme.crm.users", PEOPLE)
    sandbox.faults.after(lambda _: sandbox.bigquery.drop("acme.crm.users"), "tables.list")
    outcome = scan()
    assert (outcome.status, outcome.json["summary"]["tables_dropped"]) == (0, 1)


@pytest.mark.parametrize(
    ("options", "kept", "excluded"),
    [
        (["--exclude", "DEV_*"], ["crm.tmp_users", "crm.users"], (1, 0)),
        (["--exclude", "*.tmp_*"], ["crm.users", "dev_a.users"], (0, 1)),
        (["--include", "crm", "--exclude", "acme.crm.tmp*"], ["crm.users"], (1, 1)),
        (["--include", "acme.crm"], ["crm.tmp_users", "crm.users"], (1, 0)),
        (["--include", "*.users"], ["crm.users", "dev_a.users"], (0, 1)),
    ],
)
def test_globs_select_and_the_rest_is_counted(make, scan, options, kept, excluded):
    for name in ("crm.users", "crm.tmp_users", "dev_a.users"):
        make(f"acme.{name}", PEOPLE)
    outcome = scan("acme", *options)
    assert places(outcome) == [f"acme.{name}.email" for name in kept]
    assert (outcome.json["summary"]["datasets_excluded"], outcome.json["summary"]["tables_excluded"]) == excluded


def test_an_include_that_matches_nothing_is_not_clean(make, scan):
    make("acme.crm.users", PEOPLE)
    outcome = scan("acme", "--include", "users")
    assert (outcome.status, outcome.codes) == (1, ["nothing-scanned"])


def test_excluding_everything_is_not_clean(make, scan):
    make("acme.crm.users", PEOPLE)
    outcome = scan("acme", "--exclude", "*")
    assert (outcome.status, outcome.codes) == (1, ["nothing-scanned"])


def test_a_one_word_exclude_that_fits_only_a_table_says_how_to_write_it(make, scan):
    make("acme.crm.tmp_users", PEOPLE)
    (finding,) = scan("acme", "--exclude", "tmp_*").findings("glob-names-dataset")
    assert '"*.tmp_*"' in finding["remedy"]


@pytest.mark.parametrize(
    "arguments",
    [["acme.crm"], [" "], ["a/b"], ["acme", "--exclude", "crm."], ["acme", "--sample", "--information-schema"]],
)
def test_bad_usage_is_refused(scan, arguments):
    outcome = scan(*arguments)
    assert (outcome.status, outcome.codes) == (2, ["bad-usage"])


def test_date_shards_are_reported_once(make, scan):
    for day in range(1, 5):
        make(f"acme.web.visits_2026010{day}", PEOPLE)
    outcome = scan()
    (finding,) = outcome.json["findings"]
    assert (finding["table"], finding["shards_exposed"]) == ("acme.web.visits_*", 4)
    assert (outcome.json["summary"]["tables"], outcome.json["summary"]["unprotected"]) == (4, 1)


@pytest.mark.parametrize("bare", [1, 2, 3])
def test_a_bare_shard_does_not_hide_behind_tagged_ones(make, scan, tag, bare):
    for day in (1, 2, 3):
        make(f"acme.web.visits_2026010{day}", PEOPLE, tags={} if day == bare else {"email": tag})
    assert places(scan()) == [f"acme.web.visits_2026010{bare}.email"]


def test_an_exemption_for_one_shard_holds_for_its_family(make, scan, write):
    for day in (1, 2):
        make(f"acme.web.visits_2026010{day}", PEOPLE)
    write("governance.yaml", "tables: [{match: acme.web.visits_20260101, columns: {email: {not_pii: A robot's.}}}]")
    assert scan().status == 0


def test_a_column_protected_in_a_sibling_is_reported(make, scan, tag):
    columns = {"id": "INT64", "c7": "STRING", "postcode": "STRING"}
    make("acme.crm.users", columns, tags=dict.fromkeys(columns, tag))
    make("acme.backups.users_copy", columns)
    make("acme.crm.schools", columns)
    make("acme.web.pages", {"c7": "STRING"})
    outcome = scan()
    assert places(outcome, "untagged-sibling") == [
        "acme.backups.users_copy.c7",
        "acme.backups.users_copy.id",
        "acme.crm.schools.c7",
    ]
    assert {each["severity"] for each in outcome.json["findings"]} == {"error"}
    assert [(each["column"], each["protected_in"]) for each in outcome.findings("untagged-pii")] == [
        ("postcode", "acme.crm.users")
    ]


def test_exemptions_come_from_rules_and_sources(make, scan, write):
    for name in ("desks", "desks_old", "users", "inboxes"):
        make(f"acme.crm.{name}", {"Email": "STRING", "home": "STRUCT<postcode STRING>"})
    columns = {"email": {"meta": {"not_pii": "A shared inbox."}}}
    write("manifest.json", manifest(model("inboxes", columns, schema="crm", config={"materialized": "table"})))
    write(
        "governance.yaml",
        """
        sources: [{type: dbt, path: manifest.json}]
        tables:
          - {match: "desks*", columns: {email: {not_pii: A shared inbox.}}}
          - {match: "*", columns: {home: {not_pii: The office.}}}
        """,
    )
    outcome = scan()
    assert places(outcome) == ["acme.crm.users.Email"]
    assert outcome.json["summary"]["exempt"] == 7


def test_a_column_that_the_config_hides_is_reported_whatever_its_name(make, scan, write):
    make("acme.crm.cases", {"c7": "STRING"})
    write(
        "governance.yaml",
        "tables: [{match: cases, columns: {c7: {hidden: true}}}, {match: '*', columns: {c7: {not_pii: No.}}}]",
    )
    result = scan()
    assert places(result) == ["acme.crm.cases.c7"]
    assert result.findings("untagged-pii")[0]["remedy"].startswith("Name the table in full")
    write("governance.yaml", "tables: [{match: acme.crm.cases, columns: {c7: {policy_tag: Personal/Hidden}}}]")
    assert scan().findings("untagged-pii")[0]["remedy"] == "Run `governance sync`."


def test_a_waiver_passes_the_scan_and_a_lower_severity_does_not(make, scan, write):
    make("acme.crm.users", PEOPLE)
    write("governance.yaml", "findings: {severity: {untagged-pii: info}}")
    outcome = scan()
    assert (outcome.status, outcome.codes) == (1, ["untagged-pii"])
    write("governance.yaml", "findings: {waive: [{code: untagged-pii, table: users, reason: Test data.}]}")
    assert scan().status == 0


def test_options_choose_the_classifier_and_the_confidence(make, scan):
    make("acme.web.users", {"browser_name": "STRING", "notes": "STRING", "nino": "STRING"})
    assert places(scan()) == ["acme.web.users.nino"]
    assert places(scan("acme", "--classifier", "fragments")) == ["acme.web.users.browser_name"]
    assert places(scan("acme", "--min-confidence", "LOW")) == ["acme.web.users.nino", "acme.web.users.notes"]


def test_charts_show_protection_by_dataset_and_category(make, tag):
    make("acme.crm.users", PEOPLE | {"dob": "DATE"}, tags={"email": tag})
    make("acme.web.leads", PEOPLE)
    by_dataset, by_category = api.scan("acme").charts
    assert by_dataset.bars["acme.crm"] == {"unprotected": 1, "unenforced": 0, "protected": 1, "exempt": 0}
    assert {name: (bar["unprotected"], bar["protected"]) for name, bar in by_category.bars.items()} == {
        "birth": (1, 0),
        "email": (1, 1),
    }


def test_a_hostile_name_stays_text(sandbox, make, run):
    make("acme.crm.users", {"=cmd|<script>email": "STRING"})
    assert "<script>email" not in run("scan", "acme", "--format", "html").stdout
    (row,) = csv.DictReader(io.StringIO(run("scan", "acme", "--format", "csv").stdout))
    assert (row["column"], row["category"]) == ("'=cmd|<script>email", "email")


def test_information_schema_finds_the_same_and_fetches_only_hits(sandbox, make, scan, tag):
    make("acme.crm.users", PEOPLE | {"c7": "STRING"}, tags={"c7": tag})
    make("acme.crm.a_copy", {"c7": "STRING"})
    make("acme.crm.leads", [{"name": "email", "type": "STRING", "dataPolicies": [{"name": "mask"}]}])
    make("acme.crm.forms", [{"name": "q1", "type": "STRING", "description": "Date of birth."}])
    make("acme.far.people", {"homes": "ARRAY<STRUCT<postcode STRING>>", "email": "BOOL"}, location="US")
    make("acme._hidden.users", PEOPLE)
    for number in range(5):
        make(f"acme.crm.stock_{number}", {"sku": "STRING", "emails": "ARRAY<INT64>"})
    make("acme.dev.users", PEOPLE)
    make(
        "acme.crm.renamed",
        {"a": "STRING"},
        view={"query": "SELECT email AS a FROM acme.crm.users", "useLegacySql": False},
    )
    walked = scan("acme", "--exclude", "dev").json
    sandbox.calls.clear()
    queried = scan("acme", "--exclude", "dev", "--information-schema").json
    assert len(walked["findings"]) == 6
    assert queried["findings"] == walked["findings"]
    assert queried["summary"].items() >= walked["summary"].items()
    assert (len(sandbox.calls.of("tables.get")), len(sandbox.calls.of("jobs.getQueryResults"))) == (7, 2)


@pytest.mark.parametrize("may_query", [True, False])
def test_a_large_region_is_read_in_bulk_if_the_account_may(sandbox, make, scan, monkeypatch, may_query):
    monkeypatch.setattr(regions, "FEWEST_TABLES", 5)
    for number in range(5):
        make(f"acme.crm.stock_{number}", {"sku": "STRING"})
    # It is made again after the listing, so the query shows another table than the listing did.
    sandbox.faults.before(lambda _: make("acme.crm.stock_0", {"sku": "STRING"}), "jobs.insert", times=1)
    make("acme.crm.users", PEOPLE)
    if not may_query:
        sandbox.faults.deny("bigquery.jobs.create")
    outcome = scan("acme")
    assert (outcome.codes, outcome.json["summary"]["tables"]) == (["untagged-pii"], 6)
    assert len(sandbox.calls.of("tables.get")) == (2 if may_query else 6)


def test_a_region_whose_rows_stop_coming_is_walked_and_counted_once(sandbox, make, scan):
    sandbox.bigquery.page_size = 1
    for number in range(3):
        make(f"acme.crm.users_{number}", {f"email_{number}": "STRING"})
    sandbox.faults.fail("accessDenied", "jobs.getQueryResults", times=None, skip=1)
    outcome = scan("acme", "--information-schema")
    assert (len(places(outcome)), outcome.json["summary"]["tables"], outcome.codes[-1]) == (3, 3, "region-walked")


def test_a_region_that_cannot_be_queried_is_walked(sandbox, make, scan):
    make("acme.crm.users", PEOPLE)
    sandbox.faults.deny("bigquery.jobs.create")
    outcome = scan("acme", "--information-schema")
    assert (outcome.status, outcome.codes) == (1, ["untagged-pii", "region-walked"])
