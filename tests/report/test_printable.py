"""Users' text can steer neither a terminal nor a CI runner, in any format."""

import csv
import html
import io
import json
import re
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from importlib import import_module

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from governance.report.model import Report
from governance.report.text import show
from support.estate import PEOPLE
from support.inventories import inventory_saying
from support.reports import BROKEN, saying

FORMATS = ("text", "json", "sarif", "markdown", "html", "csv")
PIECES = ("\x1b[2J", "\n", "\r", "\x85", "\u2028", "\u202e", "\x7f", "\x9b", "\0", "\t", "  ", "::error::", "key:", "x")
YAML = 'tables:\n  - match: "a|b"\n    columns:\n      email: {hidden: true}'
REMEDY = "Add this to governance.yaml:\n  " + YAML.replace("\n", "\n  ")


def rendered(report, output):
    if output != "text":
        return import_module(f"governance.report.{output}").render(report)
    with redirect_stdout(io.StringIO()) as stream:
        show(report)
    return stream.getvalue()


def assert_harmless(output):
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e]", output.replace("\r\n", "\n"))
    assert not re.search(r"^\s*::|##(vso)?\[", output, re.M)


@pytest.mark.parametrize("output", FORMATS)
@settings(max_examples=25)
@given(pieces=st.lists(st.sampled_from((*PIECES, "##[error]", "##vso[task.complete]")), min_size=1, max_size=8))
def test_no_format_holds_a_control_character_or_a_command(output, pieces):
    for text in ("".join(pieces), "".join([REMEDY, *pieces])):
        assert_harmless(rendered(replace(saying(text), coverage=(text,)), output))
        assert_harmless(rendered(inventory_saying(text), output))


def test_json_keeps_a_changes_exact_text():
    text = "a\x1b\n::error:: ##[error]"
    assert json.loads(rendered(saying(text), "json"))["changes"][1]["new"] == text


@pytest.mark.parametrize("output", FORMATS)
def test_explain_shows_a_reason_on_its_columns_line(estate, run, output):
    estate.people()
    estate.configure({"match": PEOPLE, "columns": {"email": {"not_pii": "Shared.\x1b[2J\n::error::forged"}}})
    shown = run("explain", f"{PEOPLE}.email", "--format", output).stdout
    assert_harmless(shown)
    assert output in ("sarif", "csv") or "Shared. [2J ::error::forged" in shown


def test_a_log_line_stays_one_line():
    program = (
        "import logging, governance.cli as cli; cli._start_debug_log(True);"
        "logging.getLogger('governance').debug('%s', 'a\\x1b\\n::error::b')"
    )
    log = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stderr
    assert log.endswith("governance: a  ::error::b\n")


def test_each_format_shows_a_remedys_yaml_ready_to_paste():
    report = Report("check", "Done.", (BROKEN("It is bare.", REMEDY),))
    shown = {output: rendered(report, output) for output in FORMATS}
    assert "  " + REMEDY.replace("\n", "\n  ") in shown["text"]
    assert json.loads(shown["json"])["findings"][0]["remedy"] == REMEDY
    assert json.loads(shown["sarif"])["runs"][0]["results"][0]["message"]["text"].format() == f"It is bare.\n{REMEDY}"
    assert [block.content for block in MarkdownIt().parse(shown["markdown"]) if block.type == "fence"] == [f"{YAML}\n"]
    assert f"<code>{YAML}</code></pre>" in html.unescape(shown["html"])
    assert next(csv.DictReader(io.StringIO(shown["csv"])))["remedy"] == REMEDY.replace("\n    - ", "\n'    - ")


def test_coverage_comes_just_before_the_headline_and_is_in_each_full_format():
    report = Report("sync", "Done.", coverage=("Covered two tables.", "Did not look at exports."))
    assert rendered(report, "text") == "Covered two tables.\nDid not look at exports.\n\nDone.\n"
    assert json.loads(rendered(report, "json"))["coverage"] == list(report.coverage)
    assert all(each in rendered(report, output) for each in report.coverage for output in ("markdown", "html"))
