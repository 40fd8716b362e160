"""What DataHub's server really does with a write, and what that must never cost."""

import pytest
from datahub.configuration.common import PipelineExecutionError
from datahub.emitter.rest_emitter import DataHubRestEmitter, EmitMode
from datahub.ingestion.run.pipeline import Pipeline
from datahub.ingestion.source.file import read_metadata_file

from governance.ingestion import GovernanceSource
from governance.sandbox.datahub import Refused
from support.datahub import OPT_IN, dataset, field_descriptions, field_tags, tag_list
from support.pipelines import manifest, model

T = dataset("p.d.t")
OPTED_IN = {"t": {"catalogue": True}}
DBT = {"sources": [{"type": "dbt", "path": "manifest.json"}]}
RETENTION = "urn:li:structuredProperty:io.retention"
FINANCE = "urn:li:domain:5f1c"

pytestmark = pytest.mark.parametrize("version", ["v1.7.0", "v1.5.0"])


def block(**keys):
    return {"t": {"catalogue": True, "meta": {"datahub": keys}}}


def stock(urn, aspect, value):
    names = {"entityType": urn.split(":")[2], "entityUrn": urn, "aspectName": aspect}
    return {**names, "changeType": "UPSERT", "aspect": {"json": value}}


@pytest.fixture
def ingest(hub, write):
    """By the source, or by the transformer on a stock source that emits these aspects."""

    def ingest(way, emitted=None, **options):
        recipe = {"source": {"type": "pipeline-governance", "config": {}}}
        if way == "transformer":
            write("stock.json", emitted or [stock(T, "datasetProperties", {"customProperties": {"stock": "1"}})])
            source = {"type": "file", "config": {"path": "stock.json"}}
            recipe = {"source": source, "transformers": [{"type": "pipeline_governance"}]}
        recipe["sink"] = {"type": "datahub-rest", "config": {"server": hub.url, "retry_max_times": 0}}
        pipeline = Pipeline.create(recipe, report_to=None, no_progress=True, **options)
        pipeline.run()
        pipeline.raise_from_status()

    return ingest


plug_ins = pytest.mark.parametrize("way", ["source", "transformer"])


def test_an_editors_token_is_refused_before_any_write(emit, hub):
    hub.is_editor = True
    outcome = emit({"t": {"owner": "clerk"}}, owners={"business_type": "urn:li:ownershipType:x"}, status=3)
    [denied] = outcome.json["findings"]
    assert ("platformResource, ownershipType." in denied["message"], hub.proposals) == (True, [])


@plug_ins
def test_with_an_editors_token_only_the_stock_sources_own_proposals_land(configure, ingest, hub, way):
    hub.is_editor = True
    configure({"t": {"catalogue": True, "meta": {"ours": "1"}}})
    with pytest.raises(PipelineExecutionError):
        ingest(way)
    assert (hub.tags(T), hub.properties(T)) == (set(), {"stock": "1"} if way == "transformer" else {})


@plug_ins
def test_the_record_is_stored_before_anything_is_queued(configure, ingest, hub, way):
    hub.is_queue_paused = True
    configure(OPTED_IN)
    ingest(way)
    assert any("platformResource" in urn for urn in hub.entities)
    configure({"t": {"catalogue": True}, "u": {}})
    ingest(way)
    hub.consume()
    hub.is_queue_paused = False
    assert hub.tags(T) == {OPT_IN}
    configure({"t": {}, "u": {}})
    ingest(way)
    assert hub.tags(T) == set()


@plug_ins
def test_a_dry_run_writes_nothing(configure, ingest, hub, way):
    configure(OPTED_IN)
    ingest(way, dry_run=True)
    assert hub.proposals == []


@pytest.mark.parametrize("fault", ["undefined", "refused"])
def test_a_refusal_of_ours_costs_the_stock_source_nothing(configure, ingest, hub, fault):
    def refuse_terms(proposals):
        if any(each["aspectName"] == "glossaryTerms" for each in proposals):
            raise Refused(422, "A plug-in of the server's refuses this")

    hub.before_write = refuse_terms
    configure(block(terms=["x"]) if fault == "refused" else block(structured_properties={"io.retention": 7}))
    with pytest.raises(PipelineExecutionError):
        ingest("transformer")
    assert (hub.properties(T), hub.tags(T)) == ({"stock": "1"}, {OPT_IN})


@pytest.mark.parametrize("mode", [EmitMode.ASYNC, EmitMode.SYNC_PRIMARY])
@pytest.mark.parametrize("order", [1, -1])
def test_no_way_of_loading_a_file_replaces_what_a_person_wrote(emit, write, hub, tmp_path, mode, order):
    columns = {"email": {"description": "Ours.", "meta": {"hidden": True}}}
    meta = {"datahub": {"structured_properties": {"io.retention": 7}, "domain": "ours"}}
    parent = model("parent", columns)
    child = model("t", columns, reads=[parent], compiled_code="select email from acme.marts.parent", meta=meta)
    write("manifest.json", manifest(parent, child))
    emit({}, "--out", "out.json", top=DBT)
    urn = dataset("acme.marts.t")
    theirs = {
        "upstreamLineage": {"upstreams": [{"dataset": dataset("acme.marts.parent"), "type": "COPY"}]},
        "structuredProperties": {"properties": [{"propertyUrn": RETENTION, "values": [{"double": 1.0}]}]},
        "domains": {"domains": [FINANCE]},
    }
    hub.put(RETENTION, "propertyDefinition", {"valueType": "urn:li:dataType:datahub.number"})
    hub.put(
        urn, "editableSchemaMetadata", {"editableSchemaFieldInfo": [{"fieldPath": "email", "description": "Theirs."}]}
    )
    for name, value in theirs.items():
        hub.put(urn, name, value)
    hub.batch_consumer = True
    twice = list(read_metadata_file(tmp_path / "out.json"))[::order] * 2
    DataHubRestEmitter(hub.url, openapi_ingestion=False).emit_mcps(twice, emit_mode=mode)
    assert {name: hub.aspect(urn, name) for name in theirs} == theirs
    assert (field_descriptions(hub, urn), field_tags(hub, urn)) == ({"email": "Theirs."}, {"email": {"Hidden"}})


@pytest.mark.parametrize(
    ("reported", "kind", "mode", "said"),
    [("v0.14.1", "core", "auto", "0.15.0"), ("v1.0.0", "core", "patch", "1.1"), ("v0.3.12", "cloud", "auto", None)],
)
def test_a_server_that_is_too_old_is_refused_by_its_version(emit, hub, reported, kind, mode, said):
    hub.config["versions"]["acryldata/datahub"]["version"] = reported
    hub.config["datahub"]["serverEnv"] = kind
    outcome = emit(OPTED_IN, write_mode=mode, status=3 if said else 0)
    assert (said or "Sent") in outcome.stdout
    assert bool(hub.proposals) == (said is None)


@pytest.mark.parametrize("kind", ["urn:li:ownershipType:__system__business_owner", "BUSINESS_OWNER"])
def test_an_old_owner_goes_however_its_type_is_spelt(emit, hub, kind):
    settings = {"owners": {"business_type": kind}}
    emit({"t": {"owner": "clerk"}}, **settings)
    [owner] = hub.aspect(T, "ownership")["owners"]
    as_the_ui_has_it = {**owner, "typeUrn": "urn:li:ownershipType:__system__business_owner"}
    hub.put(T, "ownership", {"owners": [as_the_ui_has_it]})
    emit({"t": {"owner": "editor"}}, "--verify", **settings)
    assert hub.owners(T) == {"editor"}


def test_a_persons_domain_stays_alone(emit, hub):
    hub.put(T, "domains", {"domains": [FINANCE]})
    outcome = emit(block(domain="courts"), define={"domains": {"courts": None}})
    assert (outcome.codes, hub.aspect(T, "domains")["domains"]) == (["datahub-value-kept"], [FINANCE])


def test_domains_and_terms_are_found_by_name(emit, hub):
    hub.put(FINANCE, "domainProperties", {"name": "Finance"})
    for number, name in enumerate(["Personal data", "Twice", "twice"]):
        hub.put(f"urn:li:glossaryTerm:{number}", "glossaryTermInfo", {"name": name})
    outcome = emit(block(domain="finance", terms=["Personal Data", "Twice"]))
    assert hub.aspect(T, "domains")["domains"] == [FINANCE]
    assert [each["urn"] for each in hub.aspect(T, "glossaryTerms")["terms"]] == ["urn:li:glossaryTerm:0"]
    assert "so it was not assigned" in outcome.findings("datahub-reference-unknown")[0]["message"]


@pytest.mark.parametrize("keys", [{"domain": "Finanse"}, {"terms": ["urn:li:glossaryTerm:gone"]}])
def test_a_reference_to_nothing_is_a_finding_and_does_not_verify(emit, hub, keys):
    hub.put("urn:li:glossaryTerm:gone", "glossaryTermInfo", {"name": "gone"})
    hub.put("urn:li:glossaryTerm:gone", "status", {"removed": True})
    assert emit(block(**keys)).codes == ["datahub-reference-unknown"]
    assert "datahub-not-verified" in emit(block(**keys), "--verify", status=3).codes


@pytest.mark.parametrize("way", ["command", "source", "transformer"])
def test_what_the_config_defines_is_created_and_a_persons_is_never_overwritten(run, configure, ingest, hub, way):
    hub.put(FINANCE, "domainProperties", {"name": "Finance", "description": "Theirs."})
    hub.put("urn:li:tag:core", "tagProperties", {"name": "core", "description": "Theirs."})
    define = {
        "domains": {"Finance": "Ours.", "unused": "Not assigned yet."},
        "terms": {"pii": {"name": "Personal data", "description": "About a person."}},
        "tags": {"core": "Ours.", "new": "A new tag."},
        "ownership_types": {"custodian": {"name": "Data custodian"}},
        "structured_properties": {"io.retention": {"type": "number", "allowed": [7, 30]}},
    }
    tables = block(domain="Finance", terms=["Personal data"], structured_properties={"io.retention": 7})
    configure(tables, define=define)
    for _ in range(2):
        start = len(hub.proposals)
        if way == "command":
            assert run("emit", "--verify").status == 0
        else:
            ingest(way)
    assert {each["aspectName"] for each in hub.proposals[start:]} <= {"datasetProperties", "status"}
    described = [(FINANCE, "domainProperties"), ("urn:li:domain:unused", "domainProperties")]
    described += [(f"urn:li:tag:{name}", "tagProperties") for name in ("core", "new")]
    assert [hub.aspect(*each)["description"] for each in described] == [
        "Theirs.",
        "Not assigned yet.",
        "Theirs.",
        "A new tag.",
    ]
    assert ("urn:li:domain:Finance" in hub.entities, hub.aspect(T, "domains")["domains"]) == (False, [FINANCE])
    assert hub.aspect(T, "glossaryTerms")["terms"] == [{"urn": "urn:li:glossaryTerm:pii"}]
    assert hub.aspect(T, "structuredProperties")["properties"][0]["values"] == [{"double": 7}]
    assert hub.aspect("urn:li:ownershipType:custodian", "ownershipTypeInfo")["name"] == "Data custodian"


@pytest.mark.parametrize(
    ("definition", "value", "said"),
    [
        (None, 7, "no definition"),
        ({"valueType": "urn:li:dataType:datahub.number"}, "seven", "of type number"),
        ({"valueType": "urn:li:dataType:datahub.date"}, "1 May", "of type date"),
        ({"allowedValues": [{"value": {"string": "a"}}]}, "b", "one of a"),
        ({}, ["a", "b"], "a single value"),
        ({}, "a" * 40_000, "longer than"),
        ({"entityTypes": ["urn:li:entityType:datahub.chart"]}, "a", "not defined for a dataset"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_structured_property_is_checked_against_its_definition_first(emit, hub, definition, value, said):
    if definition is not None:
        hub.put(RETENTION, "propertyDefinition", {"valueType": "urn:li:dataType:datahub.string", **definition})
    [invalid] = emit(block(structured_properties={"io.retention": value}), status=1).json["findings"]
    assert (said in invalid["message"], hub.tags(T), hub.aspect(T, "structuredProperties")) == (True, {OPT_IN}, {})


def test_a_patch_that_throws_shows_its_cause_and_costs_only_itself(emit, hub):
    def throw(proposals):
        if any(each["aspectName"] == "ownership" for each in proposals):
            raise Refused(500, "jakarta.json.JsonException: no mapping")

    hub.before_write = throw
    [rejected] = emit({"t": {"catalogue": True, "owner": "clerk"}}, status=3).json["findings"]
    assert ("JsonException" in rejected["message"], hub.tags(T)) == (True, {OPT_IN})


@pytest.mark.parametrize("options", [(), ("--out", "out.json")])
def test_a_urn_that_the_server_would_skip_is_not_counted_as_sent(emit, hub, options):
    outcome = emit(
        {"t": {"meta": {"datahub": {"tags": ["é" * 100]}}}, "x" * 500: {"catalogue": True}}, *options, status=1
    )
    assert (outcome.codes, outcome.json["summary"]["tables_emitted"]) == (["datahub-invalid"] * 2, 1)
    assert all(len(each["entityUrn"]) < 100 for each in hub.proposals)


def test_a_deprecation_date_comes_and_goes_and_a_persons_deprecation_stays(emit, write, hub):
    urn, other = dataset("acme.marts.a"), dataset("acme.marts.b")
    theirs = {"deprecated": False, "note": "Still in use.", "actor": "urn:li:corpuser:clerk"}
    hub.put(other, "deprecation", theirs)
    states = []
    for day in ("2027-06-01T00:00:00+00:00", "2027-06-02T02:00:00+02:00", None):
        write("manifest.json", manifest(*(model(name, deprecation_date=day) for name in "ab")))
        emit({}, "--verify", top=DBT)
        states.append(tuple(map(hub.aspect(urn, "deprecation").get, ("deprecated", "decommissionTime"))))
    assert states == [(True, 1811808000000), (True, 1811894400000), (False, None)]
    assert hub.aspect(other, "deprecation") == theirs


def test_the_source_tests_its_connection_and_declares_what_it_can_do(configure, hub):
    def report():
        found = GovernanceSource.test_connection({"config_file": "governance.yaml"})
        return found.basic_connectivity.capable, [each.capable for each in (found.capability_report or {}).values()]

    assert report() == (False, [])
    configure(OPTED_IN)
    assert report() == (True, [True])
    hub.is_editor = True
    assert (report(), hub.proposals) == ((True, [False]), [])
    assert {"OWNERSHIP", "LINEAGE_FINE"} <= {each.capability.name for each in GovernanceSource.get_capabilities()}


def emitted(platform, names, container):
    urns = [dataset(name, platform) for name in names]
    aspects = [stock(urn, "datasetProperties", {"customProperties": {"stock": "1"}}) for urn in urns]
    aspects += [stock(urn, "container", {"container": container}) for urn in urns]
    return [*aspects, stock(container, "containerProperties", {"name": "sales", "customProperties": {}})]


@pytest.mark.parametrize("name", [None, "catalogue"])
def test_rules_hold_for_whatever_a_source_emits(configure, ingest, hub, name):
    glue = emitted("glue", ["sales.orders", "sales.refunds"], "urn:li:container:glue")
    postgres = emitted("postgres", ["shop.public.orders", "shop.public.users"], "urn:li:container:postgres")
    rules = [
        {"match": "orders", "catalogue": True, "meta": {"tier": "gold"}},
        {"match": "shop.public.users", "owner": "clerk"},
        {"where": {"platform": "glue"}, "owner": "editor"},
    ]
    settings = {"pipeline_name": name, "containers": [{"match": "sales", "tags": ["core"]}]}
    orders, users = dataset("sales.orders", "glue"), dataset("shop.public.users", "postgres")
    hub.put(orders, "globalTags", tag_list("by-hand"))
    configure({}, top={"tables": rules}, **settings)
    for aspects in (glue, postgres, glue):
        ingest("transformer", aspects)
    assert (hub.tags(orders), hub.properties(orders)) == ({OPT_IN, "by-hand"}, {"stock": "1", "tier": "gold"})
    assert (hub.owners(orders), hub.owners(users), hub.tags(users)) == ({"editor"}, {"clerk"}, set())
    assert (hub.tags("urn:li:container:glue"), hub.tags("urn:li:container:postgres")) == ({OPT_IN, "core"}, {OPT_IN})
    assert {urn for urn in hub.entities if "bigquery" in urn or ":container:" in urn} == {
        "urn:li:container:glue",
        "urn:li:container:postgres",
    }

    configure({}, top={"tables": rules[1:2]}, pipeline_name=name)
    ingest("transformer", glue)
    assert (hub.tags(orders), hub.owners(orders), hub.tags("urn:li:container:glue")) == ({"by-hand"}, set(), set())
    assert hub.tags(dataset("shop.public.orders", "postgres")) == {OPT_IN}


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"type": "Seed"}, {"c"}),
        ({"folder": "marts"}, {"a", "b"}),
        ({"folder": "marts/fin*"}, {"b"}),
        ({"tag": ["daily", "x"], "type": "model"}, {"a"}),
    ],
)
def test_a_rule_selects_by_the_pipelines_own_facts(emit, write, hub, where, expected):
    nodes = [model("a", path="marts/a.sql", tags=["daily"]), model("b", path="marts/finance/b.sql")]
    write("manifest.json", manifest(*nodes, model("c", role="seed", tags=["daily"])))
    assert emit({}, top=DBT | {"tables": [{"where": where, "catalogue": True}]}).codes == []
    assert {name for name in "abc" if OPT_IN in hub.tags(dataset(f"acme.marts.{name}"))} == expected
