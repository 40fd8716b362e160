"""Nothing that may leave a hidden value readable is a mere warning, and each remedy works as it is pasted."""

import pytest

from support.estate import COLUMNS, PEOPLE, action, pasted, rule
from support.pipelines import manifest, model

OUT, MIDDLE = "acme.marts.out", "acme.marts.middle"
HIDE = rule(PEOPLE, hidden=True)
REASON = "It has been looked at."


def build(estate, items, *rules, columns=("x",), tags=None, **settings):
    """One model over people."""
    estate.people()
    estate.bigquery.create_table(OUT, dict.fromkeys(columns, "STRING"), tags=tags)
    estate.pipeline({OUT: f"SELECT {items} FROM `{PEOPLE}`"}, declarations=[PEOPLE])
    estate.configure(*rules, **settings)


HASHES = ["TO_HEX(MD5(email))", "SHA256(CONCAT('salt', email))", "FARM_FINGERPRINT(email)", "SHA1(SHA512(email))"]


@pytest.mark.parametrize("expression", HASHES)
def test_a_hash_inherits_the_tag(estate, expression):
    build(estate, f"{expression} AS x", HIDE)
    outcome = estate.run("sync")
    assert (outcome.status, outcome.codes, estate.bigquery.tags(OUT)) == (0, ["lineage-hash"], {"x": estate.tag})
    assert estate.run("sync").codes == []


def test_one_hash_or_all_can_be_exempted_with_a_reason(estate):
    build(estate, "MD5(email) AS x, CONCAT(MD5(email), email) AS y", HIDE, columns="xy")
    [finding] = estate.run("plan").findings("lineage-hash")
    for rules, settings in (pasted(finding)["tables"], {}), ([], {"lineage": {"exempt_hashes": REASON}}):
        estate.configure(HIDE, *rules, **settings)
        assert (estate.run("sync").codes, estate.bigquery.tags(OUT)) == ([], {"y": estate.tag})


def test_a_column_that_only_a_condition_reaches_is_tagged_and_listed_apart(estate, run):
    items = "CASE WHEN email = 'test@example.org' THEN '0' ELSE town END AS x, IF(email = '', '-', email) AS y"
    build(estate, items, HIDE, columns="xy")
    [finding] = estate.run("plan").findings("lineage-condition")
    assert pasted(finding)["tables"] == [rule(OUT, "x", not_pii="REASON")]
    plain, _, apart = run("plan").stdout.partition("only through a condition")
    assert ("+ y" in plain, "+ x" in plain, "+ x" in apart) == (True, False, True)
    assert (estate.run("sync").status, set(estate.bigquery.tags(OUT))) == (0, {"x", "y"})


def test_a_column_that_only_a_condition_reaches_makes_no_sibling_findings(estate):
    build(estate, "IF(email = 'test@example.org', '0', town) AS branch_ref", HIDE, columns=["branch_ref"])
    estate.bigquery.create_table("acme.marts.out_backup", {"branch_ref": "STRING"})
    estate.run("sync")
    assert "untagged-sibling" not in estate.run("scan", "acme").codes


@pytest.mark.parametrize("match", ["*", "marts.*", "acme.*.o?t"])
def test_a_glob_s_exemption_does_not_stop_an_exact_copy(estate, match):
    exemption = {"match": match, "columns": {"email": {"not_pii": REASON}, "x": {"not_pii": REASON}}}
    build(estate, "email, SPLIT(email, '@')[1] AS x", HIDE, exemption, columns=["email", "x"])
    assert (estate.run("sync").status, estate.bigquery.tags(OUT)) == (0, {"email": estate.tag})


def test_a_glob_s_exemption_does_not_stop_a_tag_that_was_set_by_hand(estate):
    build(estate, "email AS x", rule("*", not_pii=REASON))
    estate.people(tags={"email": estate.other_tag})
    estate.run("sync")
    assert estate.bigquery.tags(OUT) == {"x": estate.other_tag}


@pytest.mark.parametrize("order", [1, -1])
def test_an_exemption_by_name_holds_whatever_a_glob_also_says(estate, order):
    build(estate, "email AS x", HIDE, *[rule(OUT, "x", not_pii=REASON), rule("*", "x", not_pii=REASON)][::order])
    assert (estate.run("sync").status, estate.bigquery.tags(OUT)) == (0, {})


@pytest.mark.parametrize("items", ["CONCAT(email, town)", "CONCAT(town, email)"])
@pytest.mark.parametrize("default", ["Personal data/Hidden", "Finance/Restricted", "Other/Unused"])
def test_tags_that_meet_are_an_error_and_every_command_picks_the_same(estate, items, default):
    rules = rule(PEOPLE, policy_tag="Personal data/Hidden"), rule(PEOPLE, "town", policy_tag="Finance/Restricted")
    build(estate, f"{items} AS x", *rules, policy_tags={"hidden": default})
    [offline] = estate.run("check").findings("lineage-conflict")
    outcome = estate.run("sync")
    [online] = outcome.findings("lineage-conflict")
    assert (outcome.status, online["severity"], online["message"]) == (1, "error", offline["message"])
    assert estate.bigquery.tags(OUT) == {"x": estate.other_tag if default == "Finance/Restricted" else estate.tag}
    estate.configure(*rules, **pasted(online))
    assert estate.run("sync").codes == []


def test_a_declared_tag_that_no_source_has_is_a_conflict_until_it_is_ranked(estate):
    rules = HIDE, rule(OUT, "x", policy_tag=estate.other_tag)
    build(estate, "email AS x", *rules)
    [finding] = estate.run("sync").findings("lineage-conflict")
    estate.configure(*rules, **pasted(finding))
    assert (finding["severity"], estate.run("sync").codes) == ("error", [])


def test_check_only_warns_of_names_that_may_be_one_tag(estate):
    build(estate, "email AS x", HIDE, rule(OUT, "x", policy_tag="Personal data/Hidden"))
    assert [each["severity"] for each in estate.run("check").findings("lineage-conflict")] == ["warning"]
    assert estate.run("sync").codes == []


def test_a_tag_that_a_rebuild_would_wipe_is_a_warning_and_a_suggestion(estate, run):
    build(estate, "town AS x", tags={"x": estate.other_tag})
    outcome = estate.run("sync")
    assert (outcome.status, outcome.codes) == (0, ["tag-undeclared"])
    assert estate.other_tag in run("plan", "--suggest").stdout


def test_so_is_an_inherited_tag_whose_origin_has_gone(estate):
    build(estate, "email AS x", HIDE)
    assert estate.run("sync").codes == []
    estate.pipeline({OUT: f"SELECT town AS x FROM `{PEOPLE}`"}, declarations=[PEOPLE])
    assert [each["column"] for each in estate.run("sync").findings("tag-undeclared")] == ["x"]


@pytest.mark.parametrize(
    ("items", "hidden", "is_missing"),
    [
        ("email AS contact", "contacts", True),
        ("STRUCT(email) AS contact", "contact.mail", True),
        ("STRUCT(email) AS contact", "contact", False),
        ("town AS contact", "contact.email", False),
        ("*", "anything", False),
    ],
)
def test_check_reports_a_hidden_column_that_the_sql_does_not_give(estate, items, hidden, is_missing):
    build(estate, items, rule(OUT, hidden, hidden=True))
    outcome = estate.run("check")
    assert ("hidden-column-missing" in outcome.codes, outcome.status) == (is_missing, int(is_missing))


def test_an_expression_that_cannot_be_traced_costs_only_its_own_column(estate):
    estate.people()
    estate.bigquery.create_table(MIDDLE, dict.fromkeys("xyz", "STRING"))
    estate.bigquery.create_table(OUT, dict.fromkeys("xyz", "STRING"))
    middle = f"SELECT ODD(email WITHOUT ANY SENSE) AS x, email AS y, town AS z FROM `{PEOPLE}`"
    estate.pipeline({MIDDLE: middle, OUT: f"SELECT * FROM `{MIDDLE}`"}, declarations=[PEOPLE])
    estate.configure(HIDE)
    outcome = estate.run("sync")
    assert [(each["table"], each["column"]) for each in outcome.json["findings"]] == [(MIDDLE, "x")]
    assert (outcome.status, outcome.json["summary"]["unknown_columns"]) == (1, 2)
    assert estate.bigquery.tags(OUT) == {"y": estate.tag}
    assert estate.run("explain", "out.x").json["lineage"][0]["status"] == "unknown"


def test_a_view_s_list_of_names_takes_its_columns_by_position(estate):
    estate.people()
    query = f"SELECT town AS email, email AS town FROM `{PEOPLE}`"
    view = {"query": query, "useExplicitColumnNames": True}
    estate.bigquery.create_table(MIDDLE, {"town": "STRING", "email": "STRING"}, view=view)
    estate.bigquery.create_table(OUT, {"town": "STRING", "email": "STRING"})
    estate.pipeline({OUT: f"SELECT * FROM `{MIDDLE}`"}, views={MIDDLE: query}, declarations=[PEOPLE])
    estate.configure(HIDE, rule(MIDDLE, "town", hidden=True))
    assert [each["column"] for each in estate.run("sync").findings("hidden-column-exposed")] == ["town"]
    estate.configure(HIDE)
    estate.bigquery.rebuild(OUT)
    assert (estate.run("sync").status, estate.bigquery.tags(OUT)) == (0, {"email": estate.tag})


MARKS = [{"meta": {"pii": True}}, {"meta": {"Contains_PII": "yes"}}, {"meta": {"pii": "email"}}, {"tags": ["PII"]}]


def marked(estate, write, mark, **settings):
    estate.bigquery.create_table(OUT, {"c7": "STRING"})
    write("manifest.json", manifest(model("out", {"c7": mark})))
    estate.configure(sources=[{"type": "dbt", "path": "manifest.json"}], **settings)


@pytest.mark.parametrize("mark", MARKS)
def test_check_and_scan_report_a_column_that_the_pipeline_calls_personal(estate, write, mark):
    marked(estate, write, mark)
    for command in (["check"], ["scan", "acme"]):
        assert [each["column"] for each in estate.run(*command).findings("untagged-pii")] == ["c7"]


@pytest.mark.parametrize(
    ("mark", "is_reported"),
    [
        ({"meta": {"pii_type": "email"}}, True),
        ({"meta": {"phiCategory": "diagnosis"}}, True),
        ({"meta": {"classification": "PII"}}, True),
        ({"meta": {"classes": ["Direct PII"]}}, True),
        ({"meta": {"governance": {"pii": True}}}, True),
        ({"tags": ["pii:email"]}, True),
        ({"meta": {"pii_type": "none", "pii": False, "pii_level": "N/A", "pii_class": "non-pii"}}, False),
        ({"meta": {"classification": "non-PII", "is_not_pii": True, "governance": {"pii": False}}}, False),
        ({"meta": {"note": "Ask whether this is PII", "city": "Philadelphia"}}, False),
        ({"tags": ["not_pii", "non-pii", "noPII", "pii:false", "pii-free", "graphics"]}, False),
    ],
)
def test_pii_as_one_word_of_a_mark_is_reported_and_hides_nothing(estate, write, mark, is_reported):
    marked(estate, write, mark, conventions={"hidden_keys": "pii", "hidden_tags": "pii"})
    assert ("untagged-pii" in estate.run("check").codes) == is_reported


@pytest.mark.parametrize("mark", [*MARKS, {"meta": {"pii": False}}, {"meta": {"pii": "No"}}, {"meta": {"pii": None}}])
def test_conventions_make_such_marks_mean_hidden(estate, write, mark):
    marked(estate, write, mark, conventions={"hidden_keys": ["pii", "contains_pii"], "hidden_tags": "pii"})
    assert (estate.run("sync").status, bool(estate.bigquery.tags(OUT))) == (0, mark in MARKS)
    assert "untagged-pii" not in estate.run("check").codes


def test_a_selected_table_s_upstream_must_be_protected_too(estate):
    build(estate, "email AS x", HIDE)
    outcome = estate.run("sync", "--select", "out")
    assert [each["table"] for each in outcome.findings("hidden-column-exposed")] == [PEOPLE]
    assert (outcome.status, estate.bigquery.tags(OUT), estate.bigquery.tags(PEOPLE)) == (1, {"x": estate.tag}, {})
    estate.run("sync")
    assert estate.run("sync", "--select", "out").status == 0


@pytest.mark.parametrize("select", [(), ("--select", "out")])
@pytest.mark.parametrize(("hides", "neighbour", "status"), [(True, False, 1), (False, False, 0), (True, True, 0)])
def test_a_dataset_that_holds_none_of_the_pipeline_s_tables_fails_if_they_hide(
    estate, select, hides, neighbour, status
):
    estate.people(tags={"email": estate.tag})
    if neighbour:
        estate.bigquery.create_table(MIDDLE, COLUMNS)
    estate.pipeline({OUT: f"SELECT {'email' if hides else 'town'} FROM `{PEOPLE}`", MIDDLE: "SELECT 1 AS id"})
    estate.configure()
    outcome = estate.run("sync", *select)
    assert (outcome.status, outcome.errors) == (status, {"dataset-empty"} if status else set())
    assert estate.run("plan", *select).status == 0


def test_a_mirror_that_pairs_nothing_is_an_error_only_if_something_is_hidden(estate):
    estate.people()
    for rules, severity in ([HIDE], "error"), ([rule(PEOPLE, description="Text.")], "warning"):
        estate.configure(*rules, mirrors=[{"from": "crm", "to": "stabel"}])
        assert [each["severity"] for each in estate.run("plan").findings("mirror-unmatched")] == [severity]


def test_a_run_ends_by_saying_what_it_covered(estate, run):
    estate.people()
    estate.bigquery.create_table(OUT, {"x": "STRING"})
    estate.pipeline(
        {OUT: f"SELECT email AS x FROM `{PEOPLE}`", MIDDLE: "SELECT 1 AS id"},
        declarations=[PEOPLE],
        operations=[action("acme.marts.tidy", queries=[f"DELETE FROM `{OUT}` WHERE x IS NULL"])],
    )
    estate.configure(HIDE)
    coverage = [
        "Covered 2 tables and 1 script, with 2 hidden columns, 1 of them inherited.",
        "Not covered: 1 table not in BigQuery; who can read a tag through a group, a folder or the organisation; "
        "copies made outside the pipeline or by its older SQL, as `copies` is not set.",
    ]
    assert estate.run("sync").json["coverage"] == coverage
    assert set(coverage) <= set(run("sync").stdout.splitlines()[-4:])
    assert "2 tables not selected" in estate.run("plan", "--select", "out").json["coverage"][1]
    assert "anything in BigQuery" in estate.run("check").json["coverage"][1]


def test_tags_that_come_only_from_conditions_are_one_finding_for_a_table(estate):
    build(estate, "IF(email = 'a', town, '') AS x, IF(email = 'b', town, '') AS y", HIDE, columns="xy")
    [finding] = estate.run("plan").findings("lineage-condition")
    estate.configure(HIDE, *pasted(finding)["tables"])
    assert (estate.run("sync").codes, estate.bigquery.tags(OUT)) == ([], {})


def test_a_described_copy_that_is_not_built_yet_is_no_error(estate):
    build(estate, "town AS x, email AS y", HIDE)
    estate.configure(HIDE, rule(OUT, "y", description="Where to write."))
    outcome = estate.run("sync")
    assert (outcome.status, outcome.codes) == (0, ["column-missing"])


@pytest.mark.parametrize(
    ("expression", "is_origin"),
    [
        ("CAST(email AS STRING)", True),
        ("COALESCE(NULLIF(LOWER(TRIM(email)), ''), 'none')", True),
        ("CASE WHEN town = 'Ely' THEN email END", True),
        ("MAX(email) OVER (PARTITION BY town)", True),
        ("LOWER(SUBSTR(email, 1, 2))", True),
        ("TO_HEX(MD5(email))", False),
        ("LOWER(email) || town", False),
    ],
)
def test_an_origin_is_found_through_what_needs_no_other_column(estate, expression, is_origin):
    build(estate, f"{expression} AS x", rule(OUT, "x", hidden=True))
    origins = [each["column"] for each in estate.run("sync").findings("origin-exposed")]
    assert origins == (["email"] if is_origin else [])


def test_an_origins_remedy_needs_no_default_tag(estate):
    own = rule(OUT, "x", policy_tag=estate.other_tag)
    build(estate, "email AS x", own, policy_tags={})
    [finding] = estate.run("sync").findings("origin-exposed")
    estate.configure(own, *pasted(finding)["tables"], policy_tags={})
    assert (estate.run("sync").status, estate.bigquery.tags(PEOPLE)) == (0, {"email": estate.other_tag})
