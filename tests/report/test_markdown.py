import re
from dataclasses import replace

from hypothesis import given
from markdown_it import MarkdownIt

from governance.plan.changes import Aspect, Change
from governance.report.markdown import render
from governance.report.model import Report
from support.pipelines import TAG
from support.reports import BROKEN, MEMBERS, UNREACHABLE, awkward_text, many_findings, ordinary, saying

GITHUB_LIMIT = 65_536
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def spans(markdown):
    return [span for block in PARSER.parse(markdown) for span in block.children or ()]


def shown(markdown):
    return "\n".join("".join(span.content for span in block.children or ()) for block in PARSER.parse(markdown))


def test_exposed_columns_lead_and_errors_come_before_warnings():
    markdown = render(ordinary())
    order = ["Needs action", "readable now (1)", "`phone`", "`broken`", "`personal`", "remove policy tag", "Waived (1)"]
    positions = [markdown.index(text) for text in order]
    assert positions == sorted(positions)
    assert "`models/my loans.yml:12`" in markdown
    assert "1,200 hidden columns" in markdown
    assert markdown.startswith("<!-- pipeline-governance:plan -->")


def test_the_outcome_follows_the_exit_status():
    assert "**Passed.**" in render(Report("check", "Clean."))
    assert "**Incomplete.**" in render(Report("scan", "Stopped.", (UNREACHABLE("No answer."),)))


def test_a_huge_report_fits_a_comment_and_no_section_crowds_out_another():
    changes = tuple(Change(MEMBERS, Aspect.POLICY_TAG, f"spalte_ü_{index}", None, TAG) for index in range(3000))
    findings = (*many_findings(3000), BROKEN("The one error."))
    markdown = render(replace(ordinary(), changes=changes, findings=findings, body="line\n" * 50_000))
    assert GITHUB_LIMIT * 0.85 < len(markdown.encode()) < GITHUB_LIMIT
    assert "The one error." in markdown
    assert "Of the branch." in markdown
    left_out = [int(number.replace(",", "")) for number in re.findall(r"([\d,]+) more did not fit", shown(markdown))]
    assert left_out[:2] == [3000 - markdown.count("spalte_ü"), 3000 - markdown.count("| **warning** |")]


def test_one_huge_text_is_clipped_not_dropped():
    markdown = render(saying("long " * 100_000))
    assert len(markdown) < GITHUB_LIMIT
    assert "did not fit" not in markdown


def test_text_reads_as_it_was_written():
    text = 'Ask @team (see #12): set "a|b" to `x` * <b>2</b>, or read https://example.org.'
    assert text in shown(render(Report("check", "", (BROKEN(text),))))


def test_a_remedy_keeps_its_own_code():
    remedy = "Add `hidden: true` to it, or run `governance plan`."
    assert remedy in render(Report("check", "", (BROKEN("m", remedy),)))


@given(awkward_text)
def test_users_text_changes_no_structure_and_triggers_nothing(text):
    markdown, harmless = render(saying(f"{text}x")), render(saying("x"))
    assert [block.type for block in PARSER.parse(markdown)] == [block.type for block in PARSER.parse(harmless)]

    def markup(markdown):
        return [(span.type, span.content) for span in spans(markdown) if span.type not in ("text", "code_inline")]

    assert markup(markdown) == markup(harmless)
    # GitHub looks for these in what is left outside code.
    outside_code = " ".join(span.content for span in spans(markdown) if span.type == "text")
    assert not re.search(r"[@#$]|GH-\d|://|www\.|:\w+:", outside_code)
