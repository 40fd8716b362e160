"""The inventory in the terminal, Markdown, CSV and SARIF."""

import csv
import io

import pytest
from hypothesis import given
from markdown_it import MarkdownIt

from governance.report import csv as csv_format
from governance.report import markdown
from support.estate import PEOPLE, rule
from support.inventories import READABLE, inventory_report, inventory_saying, origin
from support.reports import awkward_text

COPY = "acme.marts.copy"
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture
def bare_copy(estate):
    estate.people(tags={"email": estate.tag})
    estate.pipeline({COPY: f"SELECT email AS x FROM {PEOPLE}"}, declarations=[PEOPLE])
    estate.configure(rule(PEOPLE, hidden=True), rule(PEOPLE, "town", not_pii="Of the branch."))
    estate.bigquery.create_table(COPY, {"x": "STRING"})


def test_the_terminal_leads_with_what_is_readable_and_says_it_once(bare_copy, run):
    readable, flow, exempt, readers, spots, dated, headline = run("inventory").stdout.split("\n\n")
    assert readable.splitlines()[:2] == ["Readable now", "  acme.marts.copy  x  It has no policy tag."]
    assert flow.splitlines()[1:] == [
        "  protected  acme.crm.people.email  (origin) Personal data/Hidden",
        "  READABLE     acme.marts.copy.x  (copied) It has no policy tag.",
    ]
    assert readers.endswith("Personal data/Hidden  nobody that can be seen")
    assert exempt == "Exempt\n  acme.crm.people  town  Not personal data: Of the branch."
    assert spots.startswith("Blind spots\n  Not covered: ")
    assert dated.endswith(" UTC, from 2 tables in BigQuery.")
    assert headline == "Hidden values are readable in 1 column. Other columns: 1 protected, 1 exempt.\n"


@pytest.mark.parametrize("output", ["text", "json", "sarif", "markdown", "html", "csv"])
def test_each_format_names_the_readable_column_and_fails(bare_copy, run, output):
    outcome = run("inventory", "--format", output)
    said = f"{COPY}.x is hidden" if output == "sarif" else "It has no policy tag."
    assert (outcome.status, said in outcome.stdout) == (1, True)


def test_sarif_has_an_error_for_the_readable_column(bare_copy, run):
    [result] = run("inventory", "--format", "sarif").json["runs"][0]["results"]
    assert (result["level"], result["locations"][0]["logicalLocations"][0]["name"]) == ("error", "x")


def test_csv_has_a_dated_row_for_each_column_and_blind_spot(bare_copy, run):
    rows = list(csv.DictReader(io.StringIO(run("inventory", "--format", "csv").stdout)))
    assert [(row["kind"], row["column"], row["status"], row["origins"]) for row in rows] == [
        ("column", "x", "readable", f"{PEOPLE}.email"),
        ("column", "town", "exempt", ""),
        ("column", "email", "protected", f"{PEOPLE}.email"),
        *[("blind spot", "", "", "")] * 2,
    ]
    assert all(row["as_of"] for row in rows)


def test_no_cell_is_a_formula():
    cells = [cell for row in csv.reader(io.StringIO(csv_format.render(inventory_saying("=1+1")))) for cell in row]
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)


@given(awkward_text)
def test_text_in_markdown_stays_text(text):
    def markup(report):
        blocks = PARSER.parse(markdown.render(report))
        spans = {span.type for block in blocks for span in block.children or ()}
        return [block.type for block in blocks], spans - {"text", "code_inline"}

    assert markup(inventory_saying(text)) == markup(inventory_saying("plain"))


def test_five_thousand_columns_fit_a_comment_with_the_readable_ones_whole():
    entries = [*(origin(f"t{number}") for number in range(5000)), origin("bare", verdict=READABLE)]
    comment = markdown.render(inventory_report(entries))
    assert len(comment.encode()) < markdown.MAX_BYTES
    assert comment.index("acme.raw.bare.email") < comment.index("Protected (5,000)") < comment.index("did not fit")
