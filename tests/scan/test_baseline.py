import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from governance.findings import InputError
from governance.model import TableRef
from governance.scan import baseline
from governance.scan.baseline import Known, read_baseline, update_baseline
from support.scanning import PEOPLE, places

USE = ("--baseline", "known.json")
UPDATE = (*USE, "--update-baseline")
HEADER = {"format": "pipeline-governance/baseline", "version": 1}


def tables_in_baseline():
    return [each["table"] for each in json.loads(Path("known.json").read_text())["findings"]]


def test_an_entry_still_holds_when_the_guess_changes_its_code(make, scan, write):
    make("acme.crm.users", PEOPLE)
    entry = {"table": "acme.crm.users", "column": "email", "code": "untagged-sibling"}
    write("known.json", {"format": "pipeline-governance/baseline", "version": 1, "findings": [entry]})
    outcome = scan("acme", "--baseline", "known.json")
    assert (outcome.status, outcome.codes, len(outcome.json["waived"])) == (0, [], 1)


def test_only_new_findings_fail(make, scan):
    make("acme.crm.users", PEOPLE)
    make("acme.web.visits_20260101", PEOPLE)
    assert scan("acme", *UPDATE).status == 0
    make("acme.web.visits_20260102", PEOPLE)
    outcome = scan("acme", *USE)
    assert (outcome.status, outcome.json["summary"]["in_baseline"], len(outcome.json["waived"])) == (0, 2, 2)
    make("acme.crm.users", PEOPLE | {"dob": "DATE"})
    outcome = scan("acme", *USE)
    assert (outcome.status, places(outcome)) == (1, ["acme.crm.users.dob"])


def test_the_config_names_it_relative_to_itself(make, scan, write):
    make("acme.crm.users", PEOPLE)
    write("ci/governance.yaml", "scan: {baseline: known.json}")
    scan("acme", "-c", "ci/governance.yaml", "--update-baseline")
    assert scan("acme", "--baseline", "ci/known.json").status == 0


def test_a_mended_finding_is_noted_and_then_dropped(make, scan, tag):
    make("acme.crm.users", PEOPLE)
    scan("acme", *UPDATE)
    make("acme.crm.users", PEOPLE, tags={"email": tag})
    assert scan("acme", *USE).codes == ["baseline-stale"]
    scan("acme", *UPDATE)
    assert tables_in_baseline() == []


def test_an_update_keeps_what_it_did_not_look_for(sandbox, make, scan):
    make("acme.crm.users", PEOPLE)
    make("acme.web.forms", {"c7": "STRING"}, rows=[{"c7": "a@example.org"}])
    scan("acme", "--sample", *UPDATE)
    scan("acme", "--exclude", "crm", *UPDATE)
    sandbox.faults.fail("accessDenied", "tables.list", times=None)
    assert scan("acme", "--sample", *UPDATE).status == 3
    assert tables_in_baseline() == ["acme.crm.users", "acme.web.forms"]


def test_cloud_run_tasks_share_the_projects_and_the_baseline(make, scan, monkeypatch):
    for project in "abc":
        make(f"{project}.crm.users", PEOPLE)
    shares = []
    for tasks in (2, 4):
        monkeypatch.setenv("CLOUD_RUN_TASK_COUNT", str(tasks))
        for index in range(tasks):
            monkeypatch.setenv("CLOUD_RUN_TASK_INDEX", str(index))
            shares.append("".join(scan("c", "a", "b", *UPDATE).json["projects"]))
    assert shares == ["ac", "b", "a", "b", "c", ""]
    assert tables_in_baseline() == ["a.crm.users", "b.crm.users", "c.crm.users"]


@pytest.mark.parametrize(("index", "tasks"), [("2", "2"), ("", "2"), ("1", ""), ("-1", "2"), ("x", "y"), ("0", "0")])
def test_a_wrong_task_number_is_refused(scan, monkeypatch, index, tasks):
    monkeypatch.setenv("CLOUD_RUN_TASK_INDEX", index)
    monkeypatch.setenv("CLOUD_RUN_TASK_COUNT", tasks)
    assert scan().codes == ["bad-usage"]


def test_updates_at_the_same_time_lose_nothing(tmp_path):
    path = tmp_path / "known.json"
    entries = [Known(TableRef(f"p{number}", "d", "t"), "email", "untagged-pii") for number in range(12)]
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda entry: update_baseline(path, {entry: False}, lambda *_: False), entries))
    assert set(read_baseline(path)) == set(entries)
    assert [each.name for each in tmp_path.iterdir()] == ["known.json"]


def test_an_abandoned_lock_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(baseline, "_LOCK_SECONDS", 0)
    (tmp_path / "known.json.lock").mkdir()
    with pytest.raises(InputError, match="locked"):
        update_baseline(tmp_path / "known.json", {}, lambda *_: False)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (HEADER | {"version": 2, "findings": []}, "version 2"),
        ({"findings": []}, "not a baseline"),
        (HEADER | {"findings": [{"table": "users", "column": "a", "code": "b"}]}, "full table name"),
        ("{", "not valid JSON"),
    ],
)
def test_a_wrong_file_is_refused_and_never_overwritten(scan, write, content, words):
    before = write("known.json", content).read_text()
    outcome = scan("acme", *UPDATE)
    assert outcome.status == 2
    assert words in outcome.json["findings"][0]["message"]
    assert Path("known.json").read_text() == before


def test_a_missing_file_is_refused(scan):
    assert (scan("acme", *USE).status, scan("acme", "--update-baseline").status) == (2, 2)


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5) | st.just("p.d.t"),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["table", "column", "code", "sampled"]), inner),
    max_leaves=8,
)


@given(VALUES)
def test_any_content_gives_a_result_or_a_clean_error(tmp_path, findings):
    (tmp_path / "known.json").write_text(json.dumps(HEADER | {"findings": findings}))
    with suppress(InputError):
        assert len(read_baseline(tmp_path / "known.json")) <= len(findings)
