import pytest

from support.estate import COLUMNS, HIDE_EMAIL, PEOPLE, foreign_key

ORDERS = "acme.crm.orders"


def test_plan_writes_nothing_and_exits_1_until_the_changes_are_applied(estate):
    estate.people()
    estate.configure({"match": PEOPLE, "description": "People.", "columns": HIDE_EMAIL})
    plan = estate.run("plan")
    assert (plan.status, estate.calls.writes) == (1, [])
    assert [change["aspect"] for change in plan.json["changes"]] == ["policy tag", "description"]
    assert estate.run("apply").status == 0
    assert [(call.method, bool(call.if_match)) for call in estate.calls.of("tables.[gp]*")] == [
        ("tables.get", False),
        ("tables.patch", True),
    ]
    assert estate.bigquery.tags(PEOPLE) == {"email": estate.tag}
    assert estate.run("plan").status == 0


@pytest.mark.parametrize("name", ["Personal data/Hidden", "personal DATA / hidden"])
def test_a_display_name_is_resolved_in_each_tables_own_location(estate, name):
    american = estate.sandbox.policy_tags.create_tag("Personal data/Hidden", location="us")
    estate.people()
    estate.bigquery.create_table("acme.us.people", COLUMNS, location="US")
    rules = [{"match": table, "columns": HIDE_EMAIL} for table in (PEOPLE, "acme.us.people")]
    estate.configure(*rules, policy_tags={"hidden": name})
    assert estate.run("sync").status == 0
    assert estate.bigquery.tags(PEOPLE) == {"email": estate.tag}
    assert estate.bigquery.tags("acme.us.people") == {"email": american}


def test_a_tag_that_comes_back_under_the_project_number_is_the_same_tag(estate):
    estate.people(tags={"email": estate.tag.replace("projects/acme", "projects/123456")})
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    result = estate.run("plan")
    assert (result.status, result.codes) == (0, [])


@pytest.mark.parametrize(
    ("make_tag", "code"),
    [
        (lambda tags: tags.create_tag("Abroad/Hidden", location="us"), "tag-wrong-location"),
        (lambda tags: "projects/acme/locations/europe-west2/taxonomies/404/policyTags/404", "tag-not-found"),
        (lambda tags: "Personal data/Hiden", "tag-not-found"),
    ],
)
def test_an_unusable_tag_is_an_error_and_costs_no_other_column_its_tag(estate, make_tag, code):
    estate.people()
    columns = {**HIDE_EMAIL, "town": {"policy_tag": make_tag(estate.sandbox.policy_tags)}}
    estate.configure({"match": PEOPLE, "columns": columns})
    result = estate.run("sync")
    assert (result.status, result.codes) == (1, [code, "hidden-column-exposed"])
    assert result.findings(code)[0]["column"] == "town"
    assert estate.bigquery.tags(PEOPLE) == {"email": estate.tag}


def test_an_unenforced_tag_is_set_but_is_never_success(estate):
    idle = estate.sandbox.policy_tags.create_tag("Draft/Hidden", enforced=False)
    estate.people()
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL}, policy_tags={"hidden": idle})
    for command in ("plan", "sync", "sync", "plan"):
        result = estate.run(command)
        assert (result.status, result.codes) == (1, ["tag-unenforced"])
    assert estate.bigquery.tags(PEOPLE) == {"email": idle}


def test_someone_elses_unenforced_tag_does_not_pass_for_protection(estate):
    estate.people(tags={"email": estate.sandbox.policy_tags.create_tag("Draft/Hidden", enforced=False)})
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    result = estate.run("sync")
    assert (result.status, result.codes) == (1, ["tag-unenforced", "untag-refused"])
    assert estate.run("sync", "--allow-untag").status == 0


@pytest.mark.parametrize("hidden", [False, True])
def test_removing_or_replacing_a_tag_takes_allow_untag(estate, hidden):
    estate.people(tags={"email": estate.other_tag})
    estate.configure({"match": PEOPLE, "columns": {"email": {"hidden": hidden}}})
    result = estate.run("sync")
    assert (result.status, result.codes, estate.calls.writes) == (int(hidden), ["untag-refused"], [])
    assert estate.run("sync", "--allow-untag").status == 0
    assert estate.bigquery.tags(PEOPLE) == ({"email": estate.tag} if hidden else {})


@pytest.mark.parametrize(
    "protection",
    [
        {"dataPolicies": [{"name": "projects/acme/locations/europe-west2/dataPolicies/mask"}]},
        {"dataPolicyList": {"dataPolicies": [{"name": "projects/acme/locations/europe-west2/dataPolicies/mask"}]}},
    ],
)
def test_a_data_policy_is_protection_already(estate, protection):
    estate.people([{"name": "email", "type": "STRING", **protection}])
    estate.configure({"match": PEOPLE, "columns": {"email": {"hidden": True, "description": "Email."}}})
    result = estate.run("sync")
    assert (result.status, result.codes, estate.bigquery.tags(PEOPLE)) == (0, [], {})
    assert estate.field("email").items() >= protection.items()


def test_a_hidden_record_hides_each_leaf_that_has_no_say_of_its_own(estate):
    estate.people({"home": "STRUCT<line STRING, geo STRUCT<lat FLOAT64>, country STRING, rent INT64>"})
    columns = {
        "home": {"hidden": True},
        "home.country": {"not_pii": "Too coarse to locate anyone."},
        "home.rent": {"policy_tag": estate.other_tag},
    }
    estate.configure({"match": PEOPLE, "columns": columns})
    assert estate.run("sync").status == 0
    assert estate.bigquery.tags(PEOPLE) == {
        "home.line": estate.tag,
        "home.geo.lat": estate.tag,
        "home.rent": estate.other_tag,
    }


@pytest.mark.parametrize(("match", "code"), [(PEOPLE, "hidden-column-missing"), ("peo*", "rule-unmatched")])
def test_a_misspelt_hidden_column_is_an_error_with_a_suggestion(estate, match, code):
    estate.people()
    estate.configure({"match": PEOPLE}, {"match": match, "columns": {"emial": {"hidden": True}}})
    result = estate.run("sync")
    assert (result.status, result.codes) == (1, [code])
    assert result.findings(code)[0]["remedy"] == 'Did you mean "email"?'


def test_a_glob_rule_hides_its_column_wherever_it_occurs(estate):
    estate.people()
    estate.bigquery.create_table(ORDERS, {"id": "INT64"})
    estate.configure({"match": PEOPLE}, {"match": ORDERS}, {"match": "crm.*", "columns": HIDE_EMAIL})
    result = estate.run("sync")
    assert (result.status, result.codes, estate.bigquery.tags(PEOPLE)) == (0, [], {"email": estate.tag})


@pytest.mark.parametrize(("rule", "status"), [({"owner": "sales"}, 0), ({"columns": HIDE_EMAIL}, 1)])
def test_a_rule_that_matches_nothing_is_an_error_if_it_hides_something(estate, rule, status):
    estate.configure({"match": "nobody_*", **rule})
    result = estate.run("sync")
    assert (result.status, result.codes) == (status, ["rule-unmatched"])


def test_a_table_that_does_not_exist_is_a_warning_and_an_unreadable_one_a_failure(estate):
    estate.people()
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL}, {"match": ORDERS, "columns": HIDE_EMAIL})
    result = estate.run("plan")
    assert [(each["code"], each["severity"]) for each in result.json["findings"]] == [("table-missing", "warning")]
    estate.faults.fail("accessDenied", "tables.get", ORDERS, times=None)
    result = estate.run("sync")
    assert (result.status, result.codes) == (3, ["permission-denied"])
    assert estate.bigquery.tags(PEOPLE) == {"email": estate.tag}


def test_a_dataset_with_none_of_its_tables_suggests_the_wrong_location(estate):
    estate.configure({"match": PEOPLE}, {"match": ORDERS})
    assert estate.run("plan").codes == ["dataset-empty", "table-missing", "table-missing"]


def test_a_name_cannot_steer_the_request(estate):
    estate.people()
    estate.configure({"match": "acme.crm.people#x", "description": "Other."}, {"match": "acme.crm.x/%2e%2e/people"})
    assert estate.run("sync").codes.count("table-missing") == 2
    assert estate.calls.of("tables.[gp]*") == []


def test_a_view_takes_descriptions_and_a_hidden_column_on_it_needs_a_hidden_base(estate):
    view = "acme.crm.contacts"
    estate.people()
    estate.bigquery.create_table(view, {"email": "STRING"}, view={"query": f"SELECT email FROM {PEOPLE}"})
    on_view = {"match": view, "primary_key": "email", "columns": {"email": {"hidden": True, "description": "Email."}}}
    estate.configure(on_view)
    result = estate.run("sync")
    assert (result.status, result.codes) == (1, ["hidden-column-exposed", "key-unsupported"])
    assert (estate.field("email", view)["description"], estate.bigquery.tags(view)) == ("Email.", {})
    estate.configure(on_view, {"match": PEOPLE, "columns": HIDE_EMAIL})
    assert estate.run("sync").status == 0


def test_only_a_biglake_external_table_can_be_protected(estate):
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    estate.people(externalDataConfiguration={"sourceUris": ["gs://acme/*"]})
    assert (estate.run("sync").codes, estate.calls.writes) == (["hidden-column-exposed"], [])
    estate.people(externalDataConfiguration={"sourceUris": ["gs://acme/*"], "connectionId": "acme.eu.lake"})
    assert (estate.run("sync").status, estate.bigquery.tags(PEOPLE)) == (0, {"email": estate.tag})


@pytest.mark.parametrize("declared", ["", "  ", "One row for each person.", "One row for\neach person.\n"])
def test_text_that_is_empty_or_already_there_changes_nothing(estate, declared):
    estate.people(description="One row for each  person.")
    estate.configure({"match": PEOPLE, "description": declared})
    assert estate.run("plan").json["changes"] == []


def test_owner_and_opt_in_labels_follow_the_config_and_leave_other_labels(estate):
    estate.people(labels={"owner": "finance", "governance_board": "yes"})
    theirs = estate.bigquery.resource(PEOPLE)["labels"]
    for rule, ours in [
        (
            {"owner": ["Data.Team@example.org", "Équipe " + "x" * 80], "catalogue": True},
            {"owner": "data_team_example_org", "owner_2": "équipe_" + "x" * 56, "catalogue": "true"},
        ),
        ({"owner": "sales", "catalogue": False}, {"owner": "sales"}),
        ({}, {}),
    ]:
        estate.configure({"match": PEOPLE, **rule})
        assert estate.run("sync").status == 0
        assert estate.bigquery.resource(PEOPLE)["labels"] == theirs | {f"governance_{k}": v for k, v in ours.items()}


def test_a_table_with_no_room_for_a_label_still_gets_its_tags(estate):
    estate.people(labels={f"label_{index}": "x" for index in range(64)})
    estate.configure({"match": PEOPLE, "owner": "sales", "columns": HIDE_EMAIL})
    result = estate.run("sync")
    assert (result.status, result.codes, len(estate.calls.writes)) == (0, ["label-invalid"], 1)
    assert estate.bigquery.tags(PEOPLE) == {"email": estate.tag}


def test_a_refusal_that_we_did_not_foresee_never_costs_a_table_its_tags(estate):
    estate.people()
    estate.configure({"match": PEOPLE, "description": "People.", "owner": "sales", "columns": HIDE_EMAIL})
    estate.faults.before(lambda call: "labels" in call.body and estate.faults.fail("invalid"), "tables.patch")
    result = estate.run("sync")
    assert (result.status, result.json["summary"]["changes_left"]) == (3, 1)
    assert result.findings("service-failed")[0]["message"].startswith("Could not write a label to acme.crm.people")
    assert estate.bigquery.tags(PEOPLE) == {"email": estate.tag}
    assert estate.bigquery.resource(PEOPLE)["description"] == "People."


def test_a_write_that_is_accepted_but_drops_the_tag_is_not_success(estate):
    estate.people()
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    estate.faults.before(lambda call: call.body["schema"]["fields"][1].pop("policyTags"), "tables.patch")
    result = estate.run("sync")
    assert (result.status, result.codes, result.json["changes"]) == (1, ["hidden-column-exposed"], [])


def keys_of(estate, table):
    constraints = estate.bigquery.resource(table).get("tableConstraints", {})
    return constraints.get("primaryKey", {}).get("columns"), [
        (key["referencedTable"]["tableId"], *key["columnReferences"][0].values())
        for key in constraints.get("foreignKeys", [])
    ]


def test_keys_are_written_in_an_order_that_bigquery_accepts_even_in_a_cycle(estate):
    estate.people({"id": "INT64", "code": "INT64", "last_order": "INT64"})
    estate.bigquery.create_table(ORDERS, {"ID": "INT64", "buyer": "INT64"})
    people = {"match": PEOPLE, "primary_key": "id", "foreign_keys": [foreign_key("last_order", ORDERS)]}
    orders = {"match": ORDERS, "primary_key": "id", "foreign_keys": [foreign_key("buyer", PEOPLE)]}
    estate.configure(people, orders)
    assert estate.run("sync").status == 0
    assert [call.status for call in estate.calls.writes] == [200] * 4
    assert keys_of(estate, PEOPLE) == (["id"], [("orders", "last_order", "ID")])

    estate.configure(
        {**people, "primary_key": "code"}, {**orders, "foreign_keys": [foreign_key("buyer", PEOPLE, "code")]}
    )
    assert estate.run("sync").status == 0
    assert {call.status for call in estate.calls.writes} == {200}
    assert keys_of(estate, ORDERS) == (["ID"], [("people", "buyer", "code")])
    assert estate.run("plan").status == 0


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        (foreign_key("buyer", ORDERS), "cannot refer to itself"),
        (foreign_key("buyer", "acme.crm.gone"), "was not found"),
        (foreign_key("buyer", PEOPLE, "email"), "the primary key of acme.crm.people is (id)"),
        (foreign_key("note", PEOPLE), "note is STRING, and id is INT64"),
        (foreign_key("items", PEOPLE), "items is of type ARRAY"),
        (foreign_key("seller", PEOPLE), "there is no column seller"),
    ],
)
def test_a_key_that_bigquery_cannot_hold_is_a_finding_and_is_never_sent(estate, key, reason):
    estate.people(tableConstraints={"primaryKey": {"columns": ["id"]}})
    estate.bigquery.create_table(ORDERS, {"id": "INT64", "buyer": "INT64", "note": "STRING", "items": "ARRAY<INT64>"})
    estate.configure({"match": ORDERS, "foreign_keys": [key]})
    result = estate.run("sync")
    assert (result.status, estate.calls.writes) == (0, [])
    assert reason in result.findings("key-unsupported")[0]["message"]


def test_retention_is_reported_and_never_set(estate, write):
    call = {"eventSourceName": "app", "bqDatasetName": "raw", "expirationDays": 30, "dataSchema": []}
    write("calls.json", [call])
    estate.configure(sources=[{"type": "dfe-analytics", "path": "calls.json", "project": "acme", "dataset": "out"}])
    partitioning = {"type": "DAY", "field": "occurred_at", "expirationMs": str(90 * 86_400_000)}
    estate.bigquery.create_table("acme.out.events_app", {"occurred_at": "TIMESTAMP"}, timePartitioning=partitioning)
    [finding] = estate.run("sync").findings("retention-differs")
    assert "30 days" in finding["message"] and "90 days" in finding["message"]
    assert estate.bigquery.resource("acme.out.events_app")["timePartitioning"] == partitioning


def test_select_reads_and_writes_only_what_was_chosen(estate):
    names = estate.many(4)
    estate.configure(*({"match": name, "columns": HIDE_EMAIL} for name in names))
    assert estate.run("sync", "--select", "*_002").status == 0
    assert {call.table for call in estate.calls.of("tables.[gp]*")} == {names[2]}
    assert estate.run("sync", "--select", "nothing").status == 2


def test_a_bad_config_writes_nothing(estate):
    estate.people()
    estate.configure({"match": PEOPLE, "description": "People.", "columns": HIDE_EMAIL}, policy_tags={})
    result = estate.run("sync")
    assert (result.status, result.codes, estate.calls) == (2, ["hidden-without-tag"], [])


def test_a_project_on_another_warehouse_needs_no_credentials_and_is_not_called_protected(write, run):
    schema = {"type": "object", "properties": {"email": {"type": "string", "maxLength": 99, "x-hidden": True}}}
    write("schemas/accounts/signed_up.yaml", schema | {"additionalProperties": False})
    source = {"type": "event-schema", "path": "schemas", "project": "acme", "dataset": "events", "platform": "redshift"}
    write("governance.yaml", {"sources": [source]})
    result = run("sync", "--format", "json")
    assert (result.status, result.codes) == (1, ["other-platform"])


def test_a_tag_is_never_replaced_by_one_that_protects_nothing(estate):
    estate.people(tags={"email": estate.tag})
    idle = estate.sandbox.policy_tags.create_tag("Draft/Hidden", enforced=False)
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL}, policy_tags={"hidden": idle})
    assert (estate.run("sync", "--allow-untag").codes, estate.calls.writes) == (["untag-refused"], [])


def test_a_live_tag_that_no_longer_exists_is_not_protection(estate):
    estate.people(tags={"email": "projects/acme/locations/europe-west2/taxonomies/404/policyTags/404"})
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    assert estate.run("sync").codes == ["hidden-column-exposed", "untag-refused"]
    assert (estate.run("sync", "--allow-untag").status, estate.bigquery.tags(PEOPLE)) == (0, {"email": estate.tag})


@pytest.mark.parametrize("typed", ["acme.crm.People", "ACME.CRM.PEOPLE"])
def test_a_table_named_in_the_wrong_case_does_not_pass_for_one_that_is_not_built_yet(estate, typed):
    estate.people()
    estate.configure({"match": typed, "columns": HIDE_EMAIL})
    result = estate.run("sync")
    assert (result.status, result.findings("rule-unmatched")[0]["remedy"]) == (1, f'Did you mean "{PEOPLE}"?')


def test_a_key_whose_parent_is_not_selected_says_so(estate):
    estate.people()
    estate.bigquery.create_table(ORDERS, {"buyer": "INT64"})
    orders = {"match": ORDERS, "foreign_keys": [foreign_key("buyer", PEOPLE)]}
    estate.configure({"match": PEOPLE, "primary_key": "id"}, orders)
    [finding] = estate.run("plan", "--select", "orders").json["findings"]
    assert "is not among this run's tables" in finding["message"]


def test_an_empty_config_says_that_it_protects_nothing(estate):
    estate.configure()
    assert estate.run("sync").codes == ["nothing-declared"]


@pytest.mark.parametrize(
    "rule",
    [{"owner": "sales, help@example.org"}, {"meta": {"dc_owner_id": ["sales", "help@example.org"]}}],
)
def test_a_rule_names_owners_as_the_pipelines_meta_does(estate, rule):
    estate.people()
    estate.configure({"match": PEOPLE, **rule})
    assert [change["new"] for change in estate.run("plan").json["changes"]] == ["sales", "help_example_org"]


def test_a_colon_with_no_plain_space_after_it_is_named_as_the_cause(write, run):
    write("governance.yaml", "policy_tags:\n  hidden:\N{NO-BREAK SPACE}Personal data/Hidden\n")
    assert "Put a plain space after the colon." in run("plan").stdout


def test_with_only_bigquery_emulated_the_real_policy_tag_service_is_not_asked(estate, monkeypatch):
    monkeypatch.delenv("DATACATALOG_EMULATOR_HOST")
    estate.people()
    estate.configure({"match": PEOPLE, "columns": HIDE_EMAIL})
    result = estate.run("sync")
    assert (result.status, result.codes) == (0, ["tag-unverified"])
    assert estate.bigquery.tags(PEOPLE) == {"email": estate.tag}
