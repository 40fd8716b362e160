"""Reading saved plans and journals: those that released versions wrote, and damaged ones."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from governance.findings import InputError
from governance.model import ForeignKey, TableRef
from governance.plan.changes import Aspect, Change
from governance.storage.journal import read_journal
from governance.storage.saved_plan import load_plan

FORMATS = Path(__file__).parent
PEOPLE, TOWNS = TableRef("acme", "crm", "people"), TableRef("acme", "crm", "towns")
CHANGES = [
    Change(PEOPLE, Aspect.POLICY_TAG, "email", None, "projects/acme/locations/eu/taxonomies/1/policyTags/2"),
    Change(PEOPLE, Aspect.DESCRIPTION, None, "Old.", "People."),
    Change(PEOPLE, Aspect.LABEL, "governance_owner", "sales", None),
    Change(PEOPLE, Aspect.PRIMARY_KEY, None, None, ("id",)),
    Change(PEOPLE, Aspect.FOREIGN_KEY, "town", None, ForeignKey(("town",), TOWNS, ("id",))),
]


def test_a_version_1_plan_opens_whole():
    plan = load_plan(FORMATS / "plan-1.json")
    assert list(plan.changes) == CHANGES
    assert [(table.ref, table.decision("email").is_hidden) for table in plan.hidden] == [(PEOPLE, True)]
    assert [error.code.name for error in plan.errors] == ["rule-unmatched"]


def test_a_version_1_journal_opens_whole_without_its_refused_write():
    assert read_journal(FORMATS / "journal-1.jsonl").changes == CHANGES


def test_a_journal_cut_at_any_byte_after_its_header_opens(tmp_path):
    whole = (FORMATS / "journal-1.jsonl").read_bytes()
    first_write_ends = whole.index(b"\n", whole.index(b"\n") + 1)
    for size in range(whole.index(b"\n"), len(whole)):
        (tmp_path / "cut").write_bytes(whole[:size])
        assert (CHANGES[0] in read_journal(tmp_path / "cut").changes) == (size >= first_write_ends)


@pytest.mark.parametrize(
    ("command", "content", "words"),
    [
        ("apply", {"format": "pipeline-governance/plan", "version": 2}, "version 2"),
        ("apply", {"findings": []}, "plan --out"),
        ("apply", {"format": "pipeline-governance/plan", "version": 1}, "damaged"),
        ("rollback", '{"format": "pipeline-governance/journal", "version": 2}\n', "version 2"),
        ("rollback", '{"format": "pipeline-governance/journal", "version": 1}\nnonsense\n{}\n', "file:2"),
        ("rollback", "", "is not a journal"),
    ],
)
def test_the_wrong_file_exits_2_and_says_why(write, run, command, content, words):
    result = run(command, write("file", content).name)
    assert result.status == 2 and words in result.stdout


def _places(value):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in items:
        yield value, key
        yield from _places(child)


@settings(max_examples=300)
@given(data=st.data(), junk=st.sampled_from([None, 0, True, "", "a.b", "label", "foreign key", [], ["a", "b"], {}]))
def test_a_damaged_file_gives_changes_or_a_clean_error(tmp_path, data, junk):
    plan = json.loads((FORMATS / "plan-1.json").read_text())
    lines = [json.loads(line) for line in (FORMATS / "journal-1.jsonl").read_text().splitlines()]
    for document in (plan, lines):
        parent, key = data.draw(st.sampled_from(list(_places(document))))
        parent[key] = junk
    (tmp_path / "plan").write_text(json.dumps(plan))
    (tmp_path / "journal").write_text("\n".join(map(json.dumps, lines)))
    with suppress(InputError):
        assert all(change.subject for change in load_plan(tmp_path / "plan").changes)
    with suppress(InputError):
        assert all(change.subject for change in read_journal(tmp_path / "journal").changes)
