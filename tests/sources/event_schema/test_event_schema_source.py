"""From a folder of JSON Schemas to declared tables."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from governance.config import Config
from governance.config.event_schema import EventSchemaSource
from governance.findings import InputError
from governance.model import Location, Owner
from governance.sources import read_source
from support.paths import EXAMPLES

EXAMPLE = EXAMPLES / "events/schemas"
TEXT = {"type": "string", "maxLength": 9}
URL = "https://example.org/elsewhere"
SECRET = {**TEXT, "x-hidden": True}


def closed(**properties):
    return {"type": "object", "additionalProperties": False, "properties": properties}


def read(path="schemas", **options):
    source = EventSchemaSource(type="event-schema", path=str(path), project="p", dataset="d", **options)
    return read_source(source, Config())


def tables(declared):
    return {table.ref.name: table for table in declared.tables}


def hidden(table):
    return {column.path for column in table.columns.values() if column.hidden and not column.optional}


def codes(declared):
    return [finding.code.name for finding in declared.findings]


def refusal():
    with pytest.raises(InputError) as caught:
        read()
    return caught.value.findings


def refusal_codes():
    return [finding.code.name for finding in refusal()]


@pytest.fixture
def event(write):
    """Write a schema file, and give its path."""
    return lambda schema, name="shop/paid": write(f"schemas/{name}.yaml", schema)


def test_each_category_is_a_table_with_the_columns_of_all_its_events():
    declared = read(EXAMPLE)
    account, browsing, checkout = declared.tables
    assert not declared.findings
    assert hidden(account) == {"visitor__ip_address", "email"}
    assert hidden(browsing) == {"visitor__ip_address", "event"}
    assert hidden(checkout) == {"visitor__ip_address", "delivery__street", "delivery__postcode"}
    types = {"event": "JSON", "browser__page_type": "STRING", "result_count": "INT64", "occurred_at": "TIMESTAMP"}
    assert {name: browsing.column(name).type for name in types} == types
    assert browsing.column("isbn").meta == {"title": "ISBN"}
    assert browsing.column("app__platform").meta == {"enum": ["web", "ios", "android"]}
    assert browsing.column("event_id").meta == {"required": True}
    assert "required" not in account.column("email").meta
    assert account.description == "Readers opening and using their accounts."
    assert account.owners == (Owner("accounts-team@example.org"),)
    assert browsing.owners == (Owner("data-platform@example.org"),)
    assert account.catalogue
    assert account.meta["dc_slack_channel"] == "#ask-accounts"
    assert account.column("email").declared_at.line == 6


def test_layouts():
    assert list(tables(read(EXAMPLE, layout="single"))) == ["events"]
    each = tables(read(EXAMPLE, layout="event", table="{category}_{event}"))
    assert len(each) == 6
    assert each["account_signed_in"].column("event").hidden is None
    assert each["account_signed_up"].column("email").meta == {"required": True}


def test_nested_records():
    checkout = tables(read(EXAMPLE, flatten=False))["checkout"]
    assert checkout.column("delivery").is_record
    assert hidden(checkout) == {"visitor.ip_address", "delivery", "delivery.street", "delivery.postcode"}


def test_arrays(event):
    event(closed(lines={"type": "array", "items": closed(sku=TEXT, note=SECRET)}, tags={"items": SECRET}))
    flat, nested = (read(flatten=flatten).tables[0] for flatten in (True, False))
    assert [(c.path, c.type, c.repeated, c.hidden) for c in flat.columns.values()] == [
        ("lines", "JSON", False, True),
        ("tags", "STRING", True, True),
    ]
    assert nested.column("lines").repeated
    assert hidden(nested) == {"lines.note", "tags"}


def test_redshift_types_and_lengths(event):
    numbers = {"n": {"type": "integer"}, "x": {"type": ["number", "null"]}}
    event(closed(a=TEXT, b={"type": "string"}, event=closed(free={"type": "string"}), **numbers))
    event(closed(a={**TEXT, "maxLength": 40}), "shop/left")
    declared = read(platform="Redshift")
    assert declared.tables[0].platform == "redshift"
    types = [column.type for column in declared.tables[0].columns.values()]
    assert types == ["VARCHAR(40)", "VARCHAR", "SUPER", "INTEGER", "DOUBLE PRECISION"]
    assert [(each.code.name, each.column) for each in declared.findings] == [("schema-max-length", "b")]
    assert not read().findings


@pytest.mark.parametrize("own", ["#/$defs/a", "./#/$defs/a"])
@pytest.mark.parametrize("ref", ["../common/who.yaml", "../common/who", "/common/who#", "common/who", URL])
def test_ways_to_refer(event, ref, own):
    event({"$id": URL, **closed(name={"$ref": own}), "$defs": {"a": SECRET}}, "common/who")
    event(closed(who={"$ref": ref}))
    assert hidden(read().tables[0]) == {"who__name"}


@pytest.mark.parametrize(
    "schema",
    [
        {"x-hidden": True, **closed(a=TEXT)},
        {"allOf": [closed(a=SECRET), closed(a={"x-hidden": False})]},
        {"oneOf": [closed(a=TEXT), closed(a=SECRET)]},
        {"if": {"required": ["b"]}, "then": closed(a=SECRET)},
        closed(a={"anyOf": [{"type": "null"}, SECRET]}),
        closed(a={"type": "object", "additionalProperties": SECRET}),
        closed(a={"type": "array", "items": {"type": "array", "items": SECRET}}),
        closed(a={"type": ["string", "object"], "properties": {"b": SECRET}}),
        closed(a={"$ref": "../common/home#/properties/street"}),
    ],
)
def test_every_way_of_hiding_reaches_the_column(event, schema):
    event({"x-hidden": True, **closed(street=TEXT)}, "common/home")
    event(schema)
    assert hidden(read().tables[0]) == {"a"}


@pytest.mark.parametrize("names", [("a", "z"), ("z", "a")])
def test_hidden_wins_between_events(event, names):
    event(closed(note=SECRET), f"shop/{names[0]}")
    event(closed(note={**TEXT, "x-hidden": False}), f"shop/{names[1]}")
    declared = read()
    assert hidden(declared.tables[0]) == {"note"}
    assert codes(declared) == ["schema-still-hidden"]


def test_only_a_flag_on_the_field_itself_asks_for_a_tag_to_be_removed(event):
    event({"x-hidden": False, **closed(a=TEXT, b={**TEXT, "x-hidden": False})})
    assert [column.hidden for column in read().tables[0].columns.values()] == [None, False]


@pytest.mark.parametrize(
    "body",
    [
        *(f"email: {{x-hidden: {value}}}" for value in ('"true"', "yes", "1", "null", "[true]")),
        *(f"email: {{{key}: true}}" for key in ("x-hiden", "x_hidden", "X-Hidden", "hidden", "xHidden", "x-hide")),
        "email: {x-hidden:true}",
        "x-hidden: true",
        "email: {x-meta: {x-hidden: true}}",
        "email: {description: {x-hidden: true}}",
        "user: {properites: {email: {x-hidden: true}}}",
        "user: {properites: {email: {$ref: /common/secret}}}",
        "user: {patternProperties: {a: {x-hidden: true}}}",
        "user: {properties: {a: {}}, additionalProperties: {x-hidden: true}}",
    ],
)
def test_a_flag_that_would_hide_nothing_stops_the_run(event, body):
    event(SECRET, "common/secret")
    event(f"properties:\n  {body}\n")
    (finding,) = refusal()
    assert (finding.code.name, finding.at) == ("schema-invalid", Location("schemas/shop/paid.yaml", 2))


def test_a_url_must_be_the_id_of_one_file(event):
    event(closed(a={"$ref": URL}))
    assert refusal_codes() == ["schema-ref-outside"]
    for name in "ab":
        event({"$id": URL, **TEXT}, f"common/{name}")
    assert "both schemas/common/a.yaml and schemas/common/b.yaml" in refusal()[0].message


def test_a_string_called_event_is_a_string(event):
    event(closed(event=TEXT))
    assert read(platform="redshift").tables[0].column("event").type == "VARCHAR(9)"


def test_a_field_may_be_called_hidden(event):
    event(closed(hidden={"type": "boolean"}))
    assert read().tables[0].column("hidden").type == "BOOL"


def test_cycles_and_missing_files_are_told_together_and_once(event):
    event(closed(b={"$ref": "./b.yaml"}), "common/a")
    event(closed(a={"$ref": "./a.yaml"}), "common/b")
    for name in ("one", "two"):
        event(closed(a={"$ref": "../common/a.yaml"}), f"shop/{name}")
    event(closed(a={"$ref": "../comon/a.yaml"}, b={"$ref": "../common/a.yaml#/nothing"}))
    cycle, file, part = refusal()
    assert "common/a.yaml -> common/b.yaml -> common/a.yaml" in cycle.message
    assert (file.code.name, file.remedy) == ("schema-ref-missing", 'Did you mean "../common/a.yaml"?')
    assert part.code.name == "schema-ref-missing"


@pytest.mark.parametrize("ref", ["../../out.yaml", "/../out", "./%2e%2e/../out", "file:out.yaml", "/common/link.yaml"])
def test_nothing_outside_the_folder_is_read(event, write, ref):
    outside = write("out.yaml", TEXT)
    event(TEXT, "common/a").with_name("link.yaml").symlink_to(outside)
    event(closed(a={"$ref": ref}))
    assert refusal_codes() == ["schema-ref-outside"]


def test_linked_folders(event, write):
    shop = event(closed(a=TEXT)).parent
    (shop / "loop").symlink_to(shop.parent)
    assert list(tables(read())) == ["shop"]
    (shop.parent / "other").symlink_to(write("elsewhere/x.yaml", TEXT).parent)
    assert refusal_codes() == ["schema-ref-outside"]


def test_expansion_is_bounded(event):
    for level in range(25):
        event(closed(**{name: {"$ref": f"./{level + 1}"} for name in "ab"}), f"common/{level}")
    event(TEXT, "common/25")
    for name in ("one", "two"):
        event({"$ref": "/common/0"}, f"shop/{name}")
    assert refusal_codes() == ["limit-exceeded"]


def test_collisions_and_conflicts(event):
    event(closed(a=closed(b=TEXT), A__b=SECRET, n=TEXT))
    event(closed(n={"type": "integer"}), "shop/left")
    declared = read()
    assert sorted(codes(declared)) == ["schema-column-collision", "schema-type-conflict"]
    assert hidden(declared.tables[0]) == {"a__b"}


def test_an_open_object_is_named_once(event):
    event({"properties": {"a": TEXT}}, "common/open")
    for name in ("one", "two"):
        event(closed(thing={"$ref": "/common/open"}), f"shop/{name}")
    (finding,) = read().findings
    assert (finding.code.name, finding.at.file) == ("schema-open-object", "schemas/common/open.yaml")


def test_open_objects_give_one_finding_for_each_cause(event):
    open_by_default = {"type": "object"}
    open_by_choice = {**closed(), "additionalProperties": True}
    for number in range(40):
        event({"properties": {"a": open_by_default, "b": open_by_choice}}, f"shop/{number}")
    findings = read().findings
    assert [(each.code.name, len(each.details["places"])) for each in findings] == [
        ("schema-open-object", 80),
        ("schema-open-object", 40),
    ]


@pytest.mark.parametrize(
    ("name", "content", "ref"),
    [
        ("common/fields", {"email": SECRET, "type": TEXT}, "/common/fields"),
        ("shop/fields", {"email": SECRET, "type": TEXT}, "./fields.yaml"),
        ("common/person", closed(email=SECRET, type=TEXT), "/common/person#/properties"),
        ("common/person", closed(email=SECRET, type=TEXT), "/common/person"),
        ("common/all", {"a": {"$ref": "#/b", "type": TEXT}, "b": {"email": SECRET}}, "/common/all#/a"),
    ],
)
def test_properties_can_be_a_reference(event, name, content, ref):
    event(content, name)
    event(closed(**{"$ref": ref, "town": TEXT}))
    (table,) = read().tables
    assert (set(table.columns), hidden(table), table.meta["events"]) == ({"email", "type", "town"}, {"email"}, "paid")


def test_properties_borrowed_from_a_hidden_object_are_hidden(event):
    event({**closed(email=TEXT), "x-hidden": True}, "common/person")
    event(closed(**{"$ref": "/common/person#/properties", "town": TEXT}))
    assert hidden(read().tables[0]) == {"email"}


@pytest.mark.parametrize(
    "required", [{"$ref": "/common/names"}, {"$ref": "/common/person#/required"}, [{"$ref": "/common/names"}]]
)
def test_required_and_other_keywords_can_be_references(event, required):
    event(["email"], "common/names")
    event({"required": ["email"], "enum": ["a"], "secret": True}, "common/person")
    email = {**TEXT, "enum": {"$ref": "/common/person#/enum"}, "x-hidden": {"$ref": "/common/person#/secret"}}
    event({**closed(email=email), "required": required})
    column = read().tables[0].column("email")
    assert (column.hidden, column.meta) == (True, {"enum": ["a"], "required": True})


@pytest.mark.parametrize(
    ("schema", "code"),
    [
        ({"properties": {"$ref": "#/properties"}}, "schema-ref-cycle"),
        ({"properties": {"a": {"properties": {"$ref": "#/properties"}}}}, "schema-ref-cycle"),
        ({"required": {"$ref": "#/required"}}, "schema-ref-cycle"),
        ({"properties": {"$ref": "/common/absent"}}, "schema-ref-missing"),
        ({"title": "Paid", "properties": {"$ref": "#/title"}}, "schema-invalid"),
        ({"title": "Paid", "required": {"$ref": "#/title"}}, "schema-invalid"),
    ],
)
def test_a_keywords_reference_that_leads_nowhere_is_refused(event, schema, code):
    event(schema)
    assert refusal_codes() == [code]


@pytest.mark.parametrize(("field", "severity"), [(SECRET, "error"), (TEXT, "warning")])
def test_a_schema_in_no_category_is_an_error_if_it_hides_a_field(event, field, severity):
    event(closed(a=TEXT))
    event(closed(b=field), "stray")
    assert [(each.code.name, each.severity) for each in read().findings] == [("schema-detached", severity)]


@pytest.mark.parametrize(("field", "severity"), [(SECRET, "error"), (TEXT, "warning")])
def test_or_if_it_takes_in_such_a_field(event, field, severity):
    event(closed(a=TEXT))
    event(closed(b=field), "common/who")
    event({"allOf": [{"$ref": "/common/who"}]}, "stray")
    assert [(each.code.name, each.severity) for each in read().findings] == [("schema-detached", severity)]


def test_detached_schemas_and_misspelt_keys(event):
    event({"x-hidden": True, **closed(a=TEXT)}, "shop/shop")
    event({"x-catalog": True, **closed(b=TEXT)})
    event(closed(c=SECRET), "stray")
    assert sorted(codes(read())) == ["schema-detached", "schema-detached", "schema-unknown-key"]


def test_what_a_base_hides_is_hidden_even_without_allof(event):
    event(closed(ip=SECRET, time=TEXT), "core_event")
    event(closed(email=SECRET), "shop/shop")
    event(closed(email=TEXT))
    columns = read().tables[0].columns.values()
    assert [(each.path, each.hidden, each.optional) for each in columns] == [("email", True, False), ("ip", True, True)]


def test_one_refusal_keeps_a_shared_table_out_of_the_catalogue(event):
    event({"x-catalogue": True, **closed(a=TEXT)})
    event({"x-catalogue": False, **closed(a=TEXT)}, "shop/left")
    assert read().tables[0].catalogue is False


def test_newly_required_fields(event, write):
    write("old/shop/paid.yaml", {**closed(a=TEXT, b=TEXT, event=closed(c=TEXT)), "required": ["a"]})
    needs_c = {**closed(c=TEXT), "required": ["c"]}
    event({**closed(a=TEXT, b=TEXT, event=needs_c, fresh=needs_c), "required": ["a", "b"]})
    event(needs_c, "shop/new")
    assert [each.message.split()[0] for each in read(previous="old").findings] == ["b", "event.c"]
    assert codes(read(previous="gone")) == ["schema-not-compared"]


def test_a_folder_without_events_is_refused(event):
    assert refusal_codes() == ["file-unreadable"]
    event(TEXT, "common/a")
    assert "no category" in refusal()[0].message


KEYWORDS = "$ref $id $anchor $defs allOf oneOf then not items properties additionalProperties required type enum const"
KEYS = st.sampled_from(
    [*KEYWORDS.split(), "format", "maxLength", "x-hidden", "x-meta", "x-owner", "title", "a", "event"]
)
WORDS = st.sampled_from(["#", "#a", "#/properties/a", "#/allOf/x", "#/type/0", "./paid", "/", "\0", "string", "object"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=10,
)


@settings(max_examples=200)
@given(st.dictionaries(KEYS, VALUES, max_size=3), st.sampled_from([{}, {"flatten": False}, {"platform": "redshift"}]))
def test_any_schema_gives_tables_or_a_clean_error(schema, options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "shop").mkdir()
        Path(folder, "shop/paid.yaml").write_text(json.dumps({"properties": {"a": schema}}))
        try:
            (table,) = read(folder, **options).tables
        except InputError as error:
            assert all(finding.at for finding in error.findings)
        else:
            if schema.get("x-hidden") is True:
                assert hidden(table)
