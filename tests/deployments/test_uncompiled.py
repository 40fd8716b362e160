"""A model that names its tables in plain SQL has no parents in a manifest, and after a partial build no SQL."""

from governance.sandbox.datahub import DataHubStandIn
from support.datahub import dataset
from support.pipelines import manifest, model

SQL = "SELECT voice FROM `acme`.`raw`.`signups`"


def test_it_keeps_its_lineage(sandbox, write, run):
    for name in ("acme.raw.signups", "acme.marts.voices"):
        sandbox.bigquery.create_table(name, {"voice": "STRING"})
    lineages = []
    with DataHubStandIn() as hub:
        datahub = {"sink": {"type": "datahub-rest", "config": {"server": hub.url}}}
        write("governance.yaml", {"sources": [{"type": "dbt", "path": "manifest.json"}], "datahub": datahub})
        for compiled in (SQL, ""):
            write("manifest.json", manifest(model("voices", raw_code=SQL, compiled_code=compiled)))
            assert run("sync").status == 0
            lineages.append(hub.aspect(dataset("acme.marts.voices"), "upstreamLineage"))
    assert len(lineages[0]["fineGrainedLineages"]) == 1
    assert lineages[1] == lineages[0]
