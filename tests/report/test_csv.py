import csv
import io

import pytest
from hypothesis import given

from governance.report.csv import render
from governance.report.model import Report
from support.reports import BROKEN, awkward_text, ordinary, saying


def rows(report):
    return list(csv.DictReader(io.StringIO(render(report), newline="")))


def test_findings_come_first_then_exposed_columns_then_other_changes():
    found = rows(ordinary())
    assert [row["kind"] for row in found] == ["finding"] * 4 + ["planned"] * 5 + ["waived"]
    assert [found[0][name] for name in ("code", "file", "line")] == ["broken", "models/my loans.yml", "12"]
    assert [found[1][name] for name in ("column", "category", "confidence")] == ["email", "contact", "0.95"]
    assert [found[4][name] for name in ("target", "after")] == ["phone", "Personal data/Hidden"]
    assert found[5]["message"] == "remove policy tag"
    assert found[-1]["waived_because"] == "Of the branch."


def test_an_empty_report_still_has_its_header():
    assert render(Report("scan", "Clean.")) == "kind,severity,code,table,column,message,remedy,file,line\r\n"


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1+1", "@SUM(A1)", "  =1", "\uff1d1"])
def test_a_formula_is_shown_not_run(formula):
    assert rows(saying(formula))[0]["column"] == f"'{formula}"


def test_numbers_and_ordinary_text_are_left_alone():
    (row,) = rows(Report("audit", "", (BROKEN('a-b = "c", d@example.org\nnext', change=-0.5),)))
    assert (row["message"], row["change"]) == ('a-b = "c", d@example.org next', "-0.5")


def test_a_detail_cannot_displace_a_column():
    assert rows(Report("audit", "", (BROKEN("m", kind="view"),)))[0]["kind"] == "finding"


@given(awkward_text)
def test_no_cell_is_a_formula_whatever_the_list_separator(text):
    assert len(rows(saying(text))) == 5
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(render(saying(text)), newline=""), delimiter=separator):
            assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in row)
