import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from governance.catalogue.aspects import aspect_of, edited
from governance.catalogue.meta import map_meta
from governance.config import Config
from governance.model import Owner, ResolvedColumn, ResolvedTable, TableRef, by_key
from support.datahub import OPT_IN, assert_sdk_parses, dataset, docs_blocks
from support.imports import modules_loaded_by

REF = TableRef("p", "d", "t")


def rule(operation, match=None, **config):
    return {"match": match, "operation": operation, "config": config}


def mapped(meta, rules=None, table=None, **settings):
    config = Config.model_validate({"datahub": {"meta_mapping": rules or {}, **settings}})
    return map_meta(ResolvedTable(REF, meta=meta, **(table or {})), config)


def names(result, kind):
    return {fact.name.split(":", 3)[3] for fact in result.facts if fact.kind == kind}


def valued(result, kind="property"):
    return {fact.name: value for fact, value in result.facts.items() if fact.kind == kind}


CONTACTS = {"contact": [{"type": "slack", "channel": "#a"}, {"type": "email"}, {"type": "teams", "channel": "#b"}]}


@pytest.mark.parametrize(
    ("key", "meta", "value"),
    [
        ("contact.channel", CONTACTS, '["#a", "#b"]'),
        ("contact.0.channel", CONTACTS, "#a"),
        ("contact[type=teams].channel", CONTACTS, "#b"),
        ("contact.7.channel", CONTACTS, None),
        ("contact.1", CONTACTS, '{"type": "email"}'),
        ("publish.include", {"publish.include": False, "publish": {"include": True}}, "false"),
        ("a.b.c", {"a": {"b.c": 30}}, "30"),
        ("share", {"share": "CORP\\data\nsecond line"}, "CORP\\data\nsecond line"),
    ],
)
def test_paths(key, meta, value):
    result = mapped(meta, {key: rule("add_property", key="found", value="{{ $match }}")})
    assert (valued(result).get("found"), result.findings) == (value, [])


@pytest.mark.parametrize(
    ("match", "value", "tags"),
    [
        ("gold", "golden", set()),
        ("gold|silver", "silver", {"silver"}),
        ("^gold", "golden", {"gold"}),
        (1, 10, set()),
        (True, "True", {"True"}),
        (False, False, {"false"}),
        (".*", 30, {"30"}),
        (".*", ["a", "b"], {"a", "b"}),
        ("x-(.*)", ["x-a", "b"], {"a"}),
        (".*", "", set()),
    ],
)
def test_a_rule_with_an_addition_reads_any_value_as_text(match, value, tags):
    with_default = {**rule("add_tag", match, tag="{{ $match }}"), "default": "absent"}
    assert names(mapped({"k": value}, {"k": with_default}), "tag") == tags


def test_a_rule_without_match_takes_each_item_of_any_type():
    result = mapped({"k": ["a", 30, False]}, {"k": rule("add_tag", tag="{{ $match }}")})
    assert names(result, "tag") == {"a", "30", "false"}


@pytest.mark.parametrize("key", ["k[]", "items.name", "items[kind=x].name", "$tags"])
def test_our_keys_give_a_stock_rule_each_item_by_itself(key):
    values = ["x-a", "x-b", "c"]
    meta = {"k": values, "items": [{"kind": "x", "name": name} for name in values]}
    result = mapped(meta, {key: rule("add_tag", "x-(.*)", tag="{{ $match }}")}, {"tags": tuple(values)})
    assert names(result, "tag") == {"a", "b"}


def test_a_list_that_is_read_item_by_item_is_not_also_a_property():
    assert valued(mapped({"k": ["a"]}, {"k[]": rule("add_tag", ".*", tag="{{ $match }}")})) == {}


def test_an_owner_rule_with_no_config_runs():
    assert names(mapped({"k": "@clerk"}, {"k": {"match": "@(.*)", "operation": "add_owner"}}), "owner") == {"clerk"}


def test_properties_are_renamed_templated_constant_and_never_a_repr():
    rules = {
        "old": [rule("add_property", key="new"), rule("add_property", key="url", value="https://x/{{ $match }}")],
        "absent": {**rule("add_property", key="refresh"), "default": "daily"},
        "$table": rule("add_property", key="class", value="Official"),
    }
    meta = {"old": "a", "flag": True, "list": [{"é": None}], "blank": None, "DC_OWNER_ID": "clerk", "tmp_x": 1}
    assert valued(mapped(meta, rules, exclude_meta="tmp_*")) == {
        "new": "a",
        "url": "https://x/a",
        "refresh": "daily",
        "class": "Official",
        "flag": "true",
        "list": '[{"é": null}]',
    }


@pytest.mark.parametrize(
    ("folder", "tags"), [("Courts/x", {"Courts", "Justice"}), ("misc", {"General"}), (None, {"General"})]
)
def test_a_folder_is_looked_up(folder, tags):
    lookup = {**rule("add_tag", tag="{{ $match }}"), "lookup": {"courts": ["Courts", "Justice"]}, "default": "General"}
    assert names(mapped({}, {"$folder": lookup}, {"folder": folder}), "tag") == tags


def test_two_links_and_a_slack_channel_give_three_links():
    link = rule("add_doc_link", link="{{ $match }}", description="Docs")
    meta = {"a": "https://example.org/a", "b": "https://example.org/b", "slack": "#ask-data"}
    result = mapped(meta, {"a": link, "b": link, "slack": rule("add_slack_link", workspace="acme", key="url")})
    address = "https://acme.slack.com/app_redirect?channel=ask-data"
    assert valued(result, "link") == {meta["a"]: "Docs", meta["b"]: "Docs", address: "Slack: #ask-data"}
    assert valued(result) == {"slack": "#ask-data", "url": address}


@pytest.mark.parametrize(
    ("key", "value", "bad_rule"),
    [
        ("k", "", rule("add_owner")),
        ("k", "Desk, Editor <editor@example.org>", rule("add_owner")),
        ("k", True, rule("add_owner")),
        ("k", {"a": 1}, rule("add_tag", tag="x")),
        ("k.channel", "plain", rule("add_property")),
        ("k", "javascript:alert(1)", rule("add_doc_link", link="{{ $match }}", description="x")),
        ("k", " Java\tScript:alert(1)", rule("add_doc_link", ".*", link="{{ $match }}", description="x")),
        ("k", "urn:li:tag:a,b", rule("add_tag", ".*", tag="{{ $match }}")),
        ("k", "", rule("add_owner", ".*", owner_type="user")),
        ("k", "a&team=b", rule("add_slack_link")),
        ("k", "nan", rule("add_structured_property", structured_property_urn="x", value_type="number")),
    ],
)
def test_a_malformed_value_is_named_and_the_other_rules_run(key, value, bad_rule):
    result = mapped({"k": value, "staff": 12345}, {key: bad_rule, "staff": rule("add_owner")})
    (finding,) = result.findings
    assert finding.code.name == "meta-malformed"
    assert f'p.d.t: meta key "{key}"' in finding.message
    assert names(result, "owner") == {"12345"}


def test_one_bad_field_does_not_void_the_datahub_block():
    result = mapped({"datahub": {"tags": ["a", {"b": 1}], "owners": [{"ownr": "x"}, "clerk"], "term": ["t"]}})
    assert [finding.details["key"] for finding in result.findings] == ["datahub.tags", "datahub.owners", "datahub.term"]
    assert (names(result, "tag"), names(result, "owner")) == ({"a"}, {"clerk"})


def test_a_pasted_owner_rule_does_not_show_the_owner_twice():
    result = mapped({"dc_owner_id": "clerk"}, {"dc_owner_id": rule("add_owner")}, {"owners": (Owner("clerk"),)})
    assert [fact.on for fact in result.facts] == ["DATAOWNER"]


@pytest.mark.parametrize(
    ("catalogue", "show", "opted_in"), [(None, True, True), (None, False, False), (False, True, False)]
)
def test_a_rule_can_opt_in_unless_overruled(catalogue, show, opted_in):
    result = mapped(
        {"show": show}, {"show": rule("add_tag", True, tag=OPT_IN)}, {"catalogue": catalogue}, tag_prefix="x:"
    )
    assert names(result, "tag") == ({OPT_IN} if opted_in else set())


@pytest.mark.parametrize(
    ("meta", "table", "codes"),
    [
        ({}, {"catalogue": True}, ["meta-key-missing"]),
        ({"access": " "}, {"catalogue": True}, ["meta-key-missing"]),
        ({}, {}, []),
        ({"access": ["Portal", "Portl"]}, {}, ["meta-value-not-allowed"]),
        ({"access": "Portal"}, {"catalogue": True}, []),
    ],
)
def test_required_and_allowed(meta, table, codes):
    result = mapped(meta, table=table, meta_keys={"access": {"required": "opted-in", "allowed": ["Portal"]}})
    assert [finding.code.name for finding in result.findings] == codes


def test_an_owner_on_a_column_is_a_warning():
    table = {"columns": by_key([ResolvedColumn("id", meta={"o": "clerk"})])}
    result = mapped({}, table=table, column_meta_mapping={"o": rule("add_owner")})
    assert [(finding.code.name, finding.column) for finding in result.findings] == [("meta-not-for-columns", "id")]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{operation: add_propety}", 'Did you mean "add_property"?'),
        ("{operation: add_tag, config: {}}", "needs config.tag"),
        ("{operation: add_tag, config: {tag: a, tga: b}}", "not a setting of add_tag"),
        ("{operation: add_owner, config: {owner_category: boss}}", "ownership type"),
        ("{match: a, operation: add_tag, config: {tag: a}, defualt: a}", 'Did you mean "default"?'),
        ("{match: a, operation: add_property, key: b}", "Unknown key"),
        ("{operation: add_owner, match: '('}", "not a regular expression"),
    ],
)
def test_a_bad_rule_is_a_config_error(run, write, text, said):
    write("governance.yaml", f"datahub:\n  meta_mapping:\n    key: {text}\n")
    outcome = run("emit", "--format", "json")
    (finding,) = outcome.json["findings"]
    assert (outcome.status, finding["line"]) == (2, 3)
    assert said in finding["message"]


KEYS = st.sampled_from(
    ["k", "k.a", "a", "0", "datahub", "tags", "owners", "owner", "owner_type", "structured_properties"]
)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3))
EVERY_OPERATION = [
    rule("add_tag", tag="{{ $match }}"),
    rule("add_term", term="{{ $match }}"),
    rule("add_domain", domain="{{ $match }}"),
    rule("add_doc_link", link="https://example.org/{{ $match }}", description="x"),
    rule("add_structured_property", structured_property_urn="x"),
    *map(rule, ("add_terms", "add_owner", "add_property", "add_slack_link")),
]
EVERY_OPERATION += [{**each, "match": ".*"} for each in EVERY_OPERATION]


@given(st.dictionaries(KEYS, VALUES, max_size=4))
def test_any_meta_gives_findings_or_aspects_that_the_sdk_parses(meta):
    result = mapped(meta, dict.fromkeys(["k", "k.a", "k[a=1].0"], EVERY_OPERATION))
    for fact, value in result.facts.items():
        assert_sdk_parses(dataset("p.d.t"), aspect_of(fact, dataset("p.d.t")), edited({}, {fact: value}))


def test_the_example_in_the_docs():
    config, model = (yaml.safe_load(block) for block in docs_blocks("meta-mapping.md", "yaml")[:2])
    result = map_meta(ResolvedTable(REF, meta=model["meta"], folder="courts"), Config.model_validate(config))
    shown = [" ".join(line.split()) for line in docs_blocks("meta-mapping.md", "text")[0].splitlines()]
    assert sorted(f"{fact} {value}".strip() for fact, value in result.facts.items()) == sorted(shown)


def test_a_file_and_a_check_need_neither_sdk_nor_google(write, capsys):
    write("governance.yaml", {"tables": [{"match": "p.d.t", "owner": "clerk"}]})
    loaded = modules_loaded_by("from governance.cli import app; app(['emit'], standalone_mode=False)")
    assert "to datahub.json" in capsys.readouterr().out
    assert not loaded & {"datahub", "google.cloud.bigquery", "requests"}


@pytest.mark.parametrize(
    ("key", "slip", "said"),
    [
        ("k", {"operation": "add_terms"}, "Give it a setting"),
        ("k", {"operation": "add_terms", "confg": {"separator": ";"}}, "Give it a setting"),
        ("k", rule("add_tga", tag="a"), 'Did you mean "add_tag"?'),
        ("k", rule("add_tag", note="a"), "needs config.tag"),
        ("k", rule("add_tag", tag=""), "config.tag must be text"),
        ("k", rule("add_owner", owner_type="team"), "not an owner_type"),
        ("k", rule("add_owner", owner_categroy="NONE"), 'Did you mean "owner_category"?'),
        ("$foldr", rule("add_tag", tag="a"), 'Did you mean "$folder"?'),
    ],
)
def test_what_stock_would_pass_over_is_a_warning(emit, key, slip, said):
    outcome = emit({"t": {"meta": {"k": "a"}}}, meta_mapping={key: {**slip, "match": ".*"}})
    assert (outcome.status, outcome.codes[0]) == (0, "mapping-rule-off")
    assert said in outcome.json["findings"][0]["remedy"]


def test_a_typo_in_a_rule_removes_nothing_that_it_gave_before():
    rules = {"k": rule("add_tga", ".*", tag="a")}
    assert "tag" in mapped({"k": "a"}, rules).unsure
    assert not mapped({"other": "a"}, rules).unsure
