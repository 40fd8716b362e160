import pytest

from support.audit import at, audit, by_day, faults, status

PARENT, CHILD = "acme.shop.readers", "acme.shop.odd - orders"
ID = "order's id"
COLUMNS = {ID: "INT64", "select": "INT64", "at": "TIMESTAMP"}


def order(number, reader=1, days_ago=0):
    return {ID: number, "select": reader, "at": None if days_ago is None else at(days_ago)}


@pytest.fixture
def check(sandbox, write, run):
    foreign = {"columns": "select", "table": PARENT, "references": "id"}
    write("governance.yaml", {"tables": [{"match": CHILD, "primary_key": ID, "foreign_keys": [foreign]}]})

    def check(rows, *args, parent=None, **options):
        parent = parent or {"timePartitioning": {"type": "DAY", "field": "joined"}}
        readers = [{"id": 1, "joined": "2019-01-01"}] * 2
        sandbox.bigquery.create_table(PARENT, {"id": "INT64", "joined": "DATE"}, rows=readers, **parent)
        fields = [{"name": name, "type": kind} for name, kind in COLUMNS.items()]
        sandbox.bigquery.create_table(CHILD, fields, rows=rows, **options)
        return audit(run, "--check", "keys", *args)

    return check


def test_true_keys_raise_nothing_however_old_the_parent(check):
    outcome = check([order(1), order(2, None)])
    assert (outcome.status, outcome.codes, status(outcome, "keys")) == (0, [], "checked")


def test_each_kind_of_false_key(check):
    outcome = check([order(1), order(1), order(1, days_ago=None), order(None), order(2, 9)], **by_day("at"))
    rows = {each["code"]: each.get("rows") for each in outcome.json["findings"] if each["severity"] == "error"}
    assert (outcome.status, rows) == (1, {"primary-key-null": 1, "primary-key-repeated": 3, "foreign-key-orphaned": 1})


def test_an_empty_table_is_not_called_clean(check):
    outcome = check([])
    (finding,) = outcome.json["findings"]
    assert (outcome.status, status(outcome, "keys"), len(finding["subjects"])) == (1, "not checked", 2)


def test_a_window_is_owned_up_to(check, run):
    outcome = check([order(1), order(1, days_ago=400)], **by_day("at"))
    assert (outcome.codes, status(outcome, "keys")) == (["audit-window-only"], "partly checked")
    assert audit(run, "--check", "keys", "--whole-tables").codes == ["primary-key-repeated"]


def test_a_parent_that_requires_a_filter_is_read_only_when_asked(check, run):
    assert check([order(1, 9)], parent=by_day("joined")).codes == ["audit-not-checked"]
    assert audit(run, "--check", "keys", "--whole-tables").codes == ["foreign-key-orphaned"]


def test_monthly_ingestion_partitions(check):
    rows = [{**order(1), "_PARTITIONTIME": "2025-03-01 00:00:00"}] * 2
    assert faults(check(rows, timePartitioning={"type": "MONTH"})) == [("primary-key-repeated", None)]


def test_a_protected_key_that_is_refused_or_masked_is_not_checked(check, sandbox, run):
    tag = sandbox.policy_tags.create_tag("Personal data/Hidden")
    masked = check([order(None)] * 10, tags={ID: tag})
    sandbox.faults.deny("datacatalog.categories.fineGrainedGet")
    for outcome in (masked, audit(run, "--check", "keys")):
        assert (outcome.codes, status(outcome, "keys")) == (["audit-not-checked"], "partly checked")


def test_no_access_to_a_table_leaves_the_work_incomplete(check, sandbox):
    sandbox.faults.deny("bigquery.tables.getData", PARENT)
    outcome = check([order(1), order(1)])
    assert (outcome.status, sorted(outcome.codes)) == (3, ["permission-denied", "primary-key-repeated"])


@pytest.mark.parametrize("args", [[], ["--dry-run"]])
def test_one_cause_of_failure_is_told_once(check, sandbox, args):
    sandbox.faults.deny("bigquery.jobs.create")
    outcome = check([order(1)], *args)
    (finding,) = outcome.json["findings"]
    assert (outcome.status, finding["code"], len(finding["subjects"])) == (3, "permission-denied", 2)


def test_one_cap_covers_the_run(check):
    outcome = check([order(1)], "--max-bytes-billed", "15MiB")
    assert (outcome.status, outcome.codes) == (3, ["query-over-budget"])
    assert 0 < outcome.json["summary"]["bytes_billed"] <= 15 * 2**20


def test_keys_share_queries_within_a_region_and_each_keeps_its_own_counts(sandbox, write, run):
    copies = {f"acme.shop.t{number}": number for number in range(1, 26)} | {"acme.abroad.t": 26}
    sandbox.bigquery.create_dataset("acme.abroad", "US")
    for name, number in copies.items():
        sandbox.bigquery.create_table(name, {"id": "INT64"}, [{"id": 1}] * number)
    write("governance.yaml", {"tables": [{"match": name, "primary_key": "id"} for name in copies]})
    outcome = audit(run, "--check", "keys")
    repeated = {each["table"]: each["rows"] for each in outcome.json["findings"]}
    assert repeated == {name: number for name, number in copies.items() if number > 1}
    assert len(sandbox.calls.of("jobs.getQueryResults")) == 3


@pytest.mark.parametrize("parent", [{"numBytes": str(2**31)}, {"view": {"query": "SELECT 1 AS id"}}])
def test_a_key_that_may_read_much_has_its_own_query(check, parent):
    assert check([order(1)], "--dry-run", parent=parent).json["summary"]["queries"] == 2


def test_a_dry_run_shows_the_sql_and_the_cost_and_finds_nothing(check, run):
    outcome = check([order(1), order(1)], "--dry-run", **by_day("at"))
    assert (outcome.status, outcome.codes) == (0, [])
    assert outcome.json["summary"] == {"queries": 1, "estimated_bytes": 20 * 2**20}
    text = audit(run, "--check", "keys", "--dry-run", output="text").stdout
    assert "t.`at` >= TIMESTAMP '2025-03-25 00:00:00+00' AND t.`at` < TIMESTAMP '2025-04-01 00:00:00+00'" in text
    assert "20.0 MiB" in text


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--check", "kees"], 'Did you mean "keys"?'),
        (["--check", "mirrors"], "needs `mirrors`"),
        (["--max-bytes-billed", "lots"], "not a size"),
        (["--until", "2999-01-01"], "to today"),
        (["--select", "nothing"], "among the selected"),
    ],
)
def test_bad_usage(check, run, args, said):
    outcome = run("audit", *args)
    assert (outcome.status, said in outcome.stdout) == (2, True)
