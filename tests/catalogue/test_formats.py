"""Released formats. `formats/record-1` is what version 0.1.0 left in DataHub for two configs: never regenerate it.

Before that, people had given library.loans the tag `reviewed`, a steward, and the properties `refresh` and `rows`.
"""

import json
from pathlib import Path

import pytest

from governance.catalogue.aspects import read_facts
from governance.catalogue.facts import Fact
from governance.catalogue.record import INDEX, ManagedEntity, decode_page, unpack
from governance.catalogue.state import ASPECT
from support.datahub import OPT_IN, dataset, field_tags

FOLDER = Path(__file__).parent / "formats/record-1"
LOANS, SHELVES = dataset("p.library.loans"), dataset("p.library.shelves")


def released():
    return json.loads((FOLDER / "entities.json").read_text())


def define_what_it_refers_to(hub):
    """A real server would have had these."""
    for fact, value in (each for aspects in released().values() for each in read_facts(aspects).items()):
        if fact.kind == "structured property":
            kind = "number" if "double" in value else "string"
            hub.put(fact.name, "propertyDefinition", {"valueType": f"urn:li:dataType:datahub.{kind}"})
        elif fact.kind in ("domain", "term", "column term"):
            hub.put(fact.name, "domainProperties" if fact.kind == "domain" else "glossaryTermInfo", {"name": "Any"})


@pytest.fixture(autouse=True)
def _as_released(hub, sandbox, monkeypatch):
    monkeypatch.setenv("DATAHUB_GMS_URL", hub.url)
    for urn, aspects in released().items():
        for name, value in aspects.items():
            hub.put(urn, name, value)
    define_what_it_refers_to(hub)
    sandbox.policy_tags.create_tag("Personal data/Hidden", project="p")
    card = sandbox.policy_tags.create_tag("Personal data/Card", project="p")
    columns = {"id": "INT64", "email": "STRING", "card": "STRING"}
    sandbox.bigquery.create_table("p.library.loans", columns, tags={"card": card})


@pytest.mark.parametrize("args", [("named.yaml", "--live"), ("named.yaml",), ("unnamed.yaml",)])
def test_an_unchanged_config_sends_nothing(run, hub, args):
    outcome = run("emit", "--format", "json", "-c", FOLDER / args[0], *args[1:])
    assert (outcome.status, outcome.codes, hub.proposals) == (0, [], [])


def test_what_leaves_the_configs_is_removed_and_what_people_set_stays(emit, hub):
    container = hub.aspect(LOANS, "container")["container"]
    emit({"p.library.loans": {}}, "--allow-mass-removal", pipeline_name="library")
    assert field_tags(hub, LOANS) == {"card": {"Card"}}
    assert (hub.tags(container), hub.owners(container)) == ({OPT_IN}, set())
    assert hub.entities[SHELVES] == released()[SHELVES]

    emit({"p.library.shelves": {}}, "--allow-mass-removal")
    emit({"p.library.other": {}}, "--allow-mass-removal", pipeline_name="library")
    assert read_facts(hub.entities[LOANS]) == {
        Fact("tag", "urn:li:tag:reviewed"): "",
        Fact("owner", "urn:li:corpuser:editor", "DATA_STEWARD"): "",
        Fact("property", "refresh"): "weekly",
        Fact("property", "rows"): "12",
        Fact("description"): "One row for each loan.",
    }
    for urn in (SHELVES, container, f"urn:li:schemaField:({LOANS},id)"):
        assert read_facts(hub.entities[urn]) == {}


def test_every_row_is_written_as_it_was_released():
    pages = [aspects[ASPECT] for urn, aspects in released().items() if urn.startswith(f"{INDEX}.")]
    rows = [row for page in pages for row in decode_page(page).values()]
    assert len(rows) == 5
    for row in rows:
        managed = ManagedEntity.from_row(row)
        *fields, packed = managed.with_claims(*managed.unpack_claims()).to_row()
        # Unpacked, since builds of zlib differ in what they make of the same text.
        assert json.dumps([*fields, unpack(packed)]) == json.dumps([*row[:-1], unpack(row[-1])])
