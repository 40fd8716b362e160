"""The report as a work queue, in the terminal and in a real browser."""

import re
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from governance import api
from support.pages import LEAST_CONTRAST, MARKUP, visible
from support.scanning import places

SCAN = ("scan", "acme", "--format", "json")
HOSTILE = f"{MARKUP} ${{HOME}} ##[error] *: \\ \u202e\x85\u2028\U0001f600"


@pytest.fixture
def make(sandbox):
    return sandbox.bigquery.create_table


@pytest.fixture
def estate(sandbox, make, write):
    sandbox.policy_tags.create_tag("Personal data/Hidden")
    make("acme.crm.a_leads", {"city": "STRING"}, numRows="9000")
    make("acme.crm.b_users", {"email": "STRING"}, numRows="10")
    make("acme.crm.c_users", {"email": "STRING", "city": "STRING"}, numRows="500", labels={"governance_owner": "sales"})
    make("acme.crm.d_staff", {"ethnicity": "STRING"}, numRows="2")
    make("acme.crm.stock", {"sku": "STRING"})
    make("acme.marts.shown", {"a": "STRING"}, view={"query": "SELECT email AS a FROM acme.crm.c_users"})
    write("governance.yaml", {"policy_tags": {"hidden": "Personal data/Hidden"}})


def decide(page, column, choice, reason=None):
    form = page.get_by_role("form", name=f"Decision on acme.{column}")
    form.get_by_label(choice).check()
    if reason:
        form.get_by_label("Because").fill(reason)


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the rules").click()
    return Path(download.value.path()).read_text("utf-8")


def test_the_terminal_ranks_by_special_category_then_confidence_then_size(estate, run):
    text = run("scan", "acme").stdout
    assert re.findall(r"^acme\.crm\.(\w+)", text, re.MULTILINE) == ["d_staff", "c_users", "b_users", "a_leads"]
    assert "acme.crm.c_users  500 rows, owned by sales\n" in text
    assert "https://console.cloud.google.com/bigquery?p=acme&d=crm&t=c_users&page=table" in text
    assert re.search(r"high +email .*\n +also in acme\.marts\.shown\.a\n +medium +city", text)
    assert text.count("not_pii") == 1
    assert "Found 6 unprotected columns in 5 tables; 0 protected. Scanned 6 tables of 2 datasets." in text


def test_json_has_the_same_order_and_every_copy(estate, run):
    tables = [each["table"].rpartition(".")[2] for each in run(*SCAN).json["findings"]]
    assert tables == ["d_staff", "c_users", "shown", "c_users", "b_users", "a_leads"]


def test_what_is_known_to_be_hidden_comes_first_and_takes_no_decision(estate, write, view):
    rule = {"match": "acme.crm.stock", "columns": {"sku": {"policy_tag": "Personal data/Hidden"}}}
    write("governance.yaml", {"tables": [rule]})
    first = visible(view(api.scan("acme")), "queue").first
    expect(first).to_contain_text(re.compile("sku.*hidden, but readable.*governance sync", re.DOTALL))
    assert first.locator("form").count() == 0


def test_a_long_queue_is_cut_short_and_counts_the_rest(make, run):
    for number in range(23):
        make(f"acme.crm.users_{number}", {"email": "STRING"})
    assert "and 3 more columns, from 3 tables" in run("scan", "acme").stdout
    assert run("scan", "acme", "--verbose").stdout.count("an email address") == 23


def test_the_decisions_become_rules_that_pass_check_and_settle_the_scan(estate, sandbox, view, run, write):
    page = view(api.scan("acme"))
    status = page.locator("#progress [role=status]")
    decide(page, "crm.d_staff.ethnicity", "Hide")
    decide(page, "crm.b_users.email", "Hide")
    decide(page, "crm.b_users.email", "Later")
    decide(page, "crm.c_users.city", "Hide")
    decide(page, "crm.c_users.email", "Not personal")
    expect(status).to_have_text("Decided 2 of 5. Waiting for a reason: 1.")
    decide(page, "crm.c_users.email", "Not personal", "Shared inboxes.")
    page.locator("#queue").get_by_label("Search").fill("a_leads")
    expect(status).to_have_text("Decided 3 of 5.")
    write("governance.yaml", downloaded(page))
    assert [run("check").status, run("sync").status] == [0, 0]
    assert places(run(*SCAN)) == ["acme.crm.a_leads.city", "acme.crm.b_users.email"]
    assert list(sandbox.bigquery.tags("acme.crm.c_users")) == ["city"]


def test_hostile_names_and_reasons_stay_text_in_the_page_and_in_the_rules(make, view, run, write):
    # No request for a table can carry these characters.
    table = "users " + re.sub(r"[./#$:*\\]", "", HOSTILE)
    column = HOSTILE.replace(".", "") + " surname"
    make(f"acme.crm.{table}", {column: "STRING"})
    page = view(api.scan("acme"))
    page.get_by_label("Not personal").check()
    page.get_by_label("Because").fill(HOSTILE)
    assert (page.evaluate("window.ran"), page.locator("img").count(), page.locator("script").count()) == (None, 0, 1)
    expect(page.locator("#queue .title b")).to_contain_text("<script>window")
    rules = downloaded(page)
    assert [rule["columns"] for rule in yaml.safe_load(rules)["tables"]] == [{column: {"not_pii": HOSTILE}}]
    assert list(yaml.safe_load(run("scan", "acme", "--suggest").stdout)["tables"][0]["columns"]) == [column]
    write("governance.yaml", rules)
    assert [run("check").status, run(*SCAN).status] == [0, 0]


def test_what_cannot_hold_a_tag_cannot_be_hidden(make, view):
    external = {"sourceFormat": "CSV", "sourceUris": ["gs://b/*"]}
    make("acme.lake.users", {"email": "STRING"}, externalDataConfiguration=external)
    expect(view(api.scan("acme")).get_by_label("Hide")).to_be_disabled()


def test_a_table_is_named_once_even_when_filtered_and_no_tile_says_zero(estate, view):
    page = view(api.scan("acme"))
    expect(page.locator(".place:visible")).to_contain_text(["d_staff", "owned by sales", "b_users", "a_leads"])
    assert page.locator(".place:visible").count() == 4
    page.locator("#queue").get_by_label("Category").first.select_option("address")
    expect(page.locator(".place:visible")).to_contain_text(["c_users", "a_leads"])
    assert "0" not in page.locator(".tiles dd").all_inner_texts()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_queue_has_enough_contrast_and_fits_a_phone(estate, view, scheme):
    page = view(api.scan("acme"), color_scheme=scheme, viewport={"width": 360, "height": 700})
    decide(page, "crm.c_users.email", "Not personal", "Shared inboxes.")
    assert page.evaluate(LEAST_CONTRAST) >= 4.5
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_without_scripts_the_queue_is_a_list(estate, view):
    page = view(api.scan("acme"), java_script_enabled=False)
    assert (visible(page, "queue").count(), page.locator(".decision:visible").count()) == (5, 0)
