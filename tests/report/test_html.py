"""The HTML report, in a real browser."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from governance.report.model import Report
from support.pages import LEAST_CONTRAST, MARKUP, visible
from support.reports import many_findings, ordinary, saying


def test_a_plan_leads_with_exposed_columns_and_draws_its_charts(view):
    page = view(ordinary())
    assert page.locator("h2").first.inner_text() == "Hidden columns that are readable now"
    expect(visible(page, "protecting")).to_contain_text(["acme.marts.members.phone"])
    expect(visible(page, "changes").first).to_contain_text("remove policy tag")
    expect(visible(page, "waived")).to_contain_text(["Of the branch."])
    protected, unprotected, _ = (rect.bounding_box()["width"] for rect in page.locator(".bar rect").all())
    assert protected == pytest.approx(3 * unprotected, abs=1)
    expect(page.get_by_role("img", name="Loans a day. Anomalies: Tue.")).to_be_visible()
    assert page.locator("circle.bad").text_content() == "Tue: 20 events, expected 100"


def test_filters_combine_and_clear(view):
    page = view(ordinary())
    findings = page.locator("#findings")
    findings.get_by_label("Severity").select_option("warning")
    expect(visible(page)).to_contain_text(["category contact", "category name"])
    findings.get_by_label("Least confidence").fill("0.9")
    expect(visible(page)).to_have_count(1)
    findings.get_by_label("Category").select_option("name")
    expect(findings.get_by_role("status")).to_have_text("Nothing matches.")
    findings.get_by_role("button", name="Clear").click()
    expect(visible(page)).to_have_count(4)
    findings.get_by_label("Search").fill("BORROWER raw.loans")
    findings.get_by_label("Search").press("Enter")
    expect(findings.get_by_role("status")).to_have_text("Showing 1 of 1 that match, out of 4.")


def test_markup_in_names_and_descriptions_stays_text(view):
    page = view(saying("plain words " * 10))
    count_elements = "document.querySelectorAll('*').length"
    harmless = page.evaluate(count_elements)
    page = view(saying(MARKUP))
    assert page.evaluate(count_elements) == harmless
    assert page.evaluate("window.ran") is None
    for selector in ("h1", "#findings td p", "#changes td p", "#protecting b", "#waived td p", "pre", ".bars tbody th"):
        assert page.locator(selector).first.text_content() == MARKUP
    page.locator("#findings").get_by_label("Dataset").select_option(f"{MARKUP}.{MARKUP}")
    expect(visible(page)).to_have_count(1)


def test_the_policy_blocks_any_other_script(view):
    page = view(Report("check", "Clean."))
    with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
        page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran=1'}))")
    assert page.evaluate("window.ran") is None
    view.trouble.clear()


def test_ten_thousand_findings_are_paged_and_all_searchable(view):
    page = view(Report("scan", "Many.", many_findings(10_000)))
    status = page.locator("[role=status]")
    assert status.text_content() == "Showing 50 of 10,000."
    page.click("[data-show=more]")
    assert page.evaluate("[...document.querySelectorAll('tbody tr')].filter((row) => row.offsetHeight).length") == 250
    page.fill("[type=search]", "column_9999")
    assert status.text_content() == "Showing 1 of 1 that match, out of 10,000."


def test_without_scripts_every_row_shows(view):
    page = view(Report("scan", "Many.", many_findings(60)), java_script_enabled=False)
    assert visible(page).count() == 60
    assert not page.locator("form").is_visible()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_enough_contrast_and_fits_a_phone(view, scheme):
    report = replace(ordinary(), body="select " * 100)
    page = view(report, color_scheme=scheme, viewport={"width": 360, "height": 700})
    assert page.evaluate(LEAST_CONTRAST) >= 4.5
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every((box) => box.scrollWidth <= box.clientWidth)")
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(background[4:].split(",")[0]) < 128) == (scheme == "dark")
