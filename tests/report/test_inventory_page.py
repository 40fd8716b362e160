"""The inventory's page, in a real browser."""

from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from governance.report.html import render
from support.inventories import PROTECTED, READABLE, copy_of, inventory_report, inventory_saying, origin
from support.pages import LEAST_CONTRAST, MARKUP, visible


def chain(start, length, readable=()):
    entries = [start]
    for step in range(length):
        verdict = READABLE if step in readable else PROTECTED
        entries.append(copy_of(entries[-1], f"{start.column.table.name}_step_{step}", verdict))
    return entries


def test_a_readable_copy_is_drawn_under_its_source_and_protected_flows_are_folded(view):
    page = view(inventory_report([*chain(origin("accounts"), 5), *chain(origin("people"), 2, readable=[1])]))
    expect(visible(page, "readable")).to_contain_text(["acme.marts.people_step_1"])
    nodes = page.locator(".node:visible")
    expect(nodes).to_contain_text(["raw.people.email", "people_step_0.email", "people_step_1.email"])
    assert nodes.count() == 3
    lefts = [node.bounding_box()["x"] for node in nodes.all()]
    assert lefts[0] < lefts[1] < lefts[2]

    # It stands out by its word, its mark and its border, and not by colour alone.
    expect(nodes.locator(".badge")).to_have_text(["protected", "protected", "readable"])
    marks = nodes.locator(".badge").evaluate_all("all => all.map((each) => getComputedStyle(each, ':before').content)")
    borders = nodes.evaluate_all("all => all.map((each) => parseFloat(getComputedStyle(each).borderTopWidth))")
    assert marks[2] != marks[1]
    assert borders[2] > borders[1]

    page.locator("#flows summary", has_text="accounts").press("Enter")
    expect(nodes).to_have_count(9)


def test_five_thousand_columns_are_paged_with_the_readable_first_and_all_searchable(view):
    flows = (chain(origin(f"t{number}"), 4, [3] if number == 900 else []) for number in range(1000))
    page = view(inventory_report(entry for flow in flows for entry in flow))
    assert page.locator("#flows [role=status]").text_content() == "Showing 20 of 1,000."
    assert "t900_step_3" in page.locator("#flows details[open]").text_content()
    assert "t900_step_3" in page.locator("#columns tr.on").first.text_content()
    page.fill("#flows [type=search]", "t777_step_2")
    assert "acme.raw.t777.email" in page.locator("#flows tr.on summary").text_content()
    page.select_option("#columns select >> nth=0", "readable")
    assert page.locator("#columns [role=status]").text_content() == "Showing 1 of 1 that match, out of 5,000."


def test_three_thousand_shards_are_one_box_and_a_bare_one_has_its_own(view):
    days = [date(2018, 1, 1) + timedelta(days) for days in range(3000)]
    shards = [origin(f"hits_{day:%Y%m%d}", family="hits_*") for day in days]
    page = view(inventory_report([*shards, origin("hits_20270101", verdict=READABLE, family="hits_*")]))
    assert page.locator(".node").count() == 2
    expect(page.locator(".node")).to_contain_text(["hits_20270101", "3,000 shards"])


def test_a_chain_two_hundred_deep_shows_its_readable_copy_and_fits_a_phone(view):
    page = view(inventory_report(chain(origin("people"), 200, readable=[150])), viewport={"width": 360, "height": 700})
    assert page.locator(".node").count() == 7
    expect(page.locator(".node.is-readable")).to_contain_text("from people_step_149.email · after 145 steps not drawn")
    expect(page.locator(".flow > p")).to_contain_text("Not drawn: 194 protected.")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_of_many_copies_the_readable_ones_are_drawn():
    start = origin("people")
    copies = [copy_of(start, f"copy_{number}", READABLE if number > 496 else PROTECTED) for number in range(500)]
    page = render(inventory_report([start, *copies]))
    assert (page.count('class="node is-readable"'), page.count('class="node is-protected"')) == (3, 21)


def test_markup_stays_text(view):
    count_elements = "document.querySelectorAll('*').length"
    harmless = view(inventory_saying("plain words")).evaluate(count_elements)
    page = view(inventory_saying(MARKUP))
    assert page.evaluate(count_elements) == harmless
    assert page.evaluate("window.ran") is None
    for selector in ("#readable b", ".node .name b", ".node.is-readable .why", "#blind-spots td p", "#columns td p"):
        assert page.locator(selector).first.text_content() == MARKUP


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_enough_contrast_and_fits_a_phone(view, scheme):
    page = view(inventory_saying("long_name_" * 12), color_scheme=scheme, viewport={"width": 360, "height": 700})
    assert page.evaluate(LEAST_CONTRAST) >= 4.5
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_every_column_is_printed(view):
    page = view(inventory_report(origin(f"t{number}") for number in range(120)))
    count_rows = "document.querySelectorAll('#columns tr.on').length"
    page.evaluate(f"addEventListener('beforeprint', () => window.printed = {count_rows})")
    page.pdf()
    assert (page.evaluate("window.printed"), page.evaluate(count_rows)) == (120, 50)


def test_without_scripts_every_flow_and_column_shows(view):
    page = view(inventory_report(origin(f"t{number}") for number in range(60)), java_script_enabled=False)
    assert (visible(page, "flows").count(), visible(page, "columns").count()) == (60, 60)
