"""Every command gives the same answer for every column, and it is the answer that a plain model of the rules gives."""

import json
import random
import re
from collections import Counter
from fnmatch import fnmatchcase

import pytest

from governance import api
from support.estate import QUICK, action, rule
from support.pipelines import graph

TAG_TITLE = "Personal data/Hidden"
TYPES = {"email": "STRING", "c1": "STRING", "contact": "STRUCT<email STRING, c2 STRING, work STRUCT<email STRING>>"}
LEAVES = ["email", "c1", "contact.email", "contact.c2", "contact.work.email"]
PATHS = [*LEAVES, "contact", "contact", "contact.work"]
SETTINGS = [{"hidden": True}, {"hidden": True}, {"hidden": False}, {"not_pii": "A shared inbox."}]
ORIGIN, MIRROR, FAMILY = "acme.app_live.people", "acme.app_stable.people", "acme.web.hits_*"
SHARDS = ["acme.web.hits_20260101", "acme.web.hits_20260102"]
# Each query, with the leaf that fills each of its leaves.
QUERIES = {
    "*": dict(zip(LEAVES, LEAVES, strict=True)),
    "c1 AS email, contact.email AS c1, contact": {
        **{each: each for each in LEAVES},
        "email": "c1",
        "c1": "contact.email",
    },
    "contact.c2 AS email, contact.work.email AS c1, STRUCT(email, c1 AS c2, contact.work AS work) AS contact": {
        "email": "contact.c2",
        "c1": "contact.work.email",
        "contact.email": "email",
        "contact.c2": "c1",
        "contact.work.email": "contact.work.email",
    },
}


class Pipeline:
    """A source, its mirror, a family of shards, and models and views over any of them, under random rules."""

    def __init__(self, seed):
        dice = random.Random(seed)
        self.models, self.views = {}, set()
        for number in range(5):
            name = f"acme.marts.m{number}"
            self.models[name] = dice.choice([ORIGIN, MIRROR, FAMILY, *self.models]), dice.choice(list(QUERIES))
            if dice.random() < 0.3:
                self.views.add(name)
        globs = ["*", "people", "app_live.*", "app_stable.*", "*_stable.peo*", "hits_*", "m[01]", "marts.m[23]", "m4"]
        self.rules = [
            (dice.choice(globs), dice.choice(PATHS), dice.choice(SETTINGS)) for _ in range(dice.randint(2, 7))
        ]
        self.tables = [ORIGIN, MIRROR, *SHARDS, *self.models]

    def sql(self, name):
        source, items = self.models[name]
        return f"SELECT {items} FROM `{source}`"

    def deploy(self, sandbox, write):
        def action(name, **keys):
            target = dict(zip(("database", "schema", "name"), name.split("."), strict=True))
            columns = [{"path": leaf.split("."), "description": "Text."} for leaf in LEAVES]
            return {"target": target, "actionDescriptor": {"columns": columns}, **keys}

        kinds = {name: "view" if name in self.views else "table" for name in self.models}
        tables = [action(name, type=kind, query=self.sql(name)) for name, kind in kinds.items()]
        write("graph.json", graph(tables=tables, declarations=[action(ORIGIN), action(FAMILY)]))
        config = {
            "sources": [{"type": "dataform", "path": "graph.json"}],
            "policy_tags": {"hidden": TAG_TITLE},
            "mirrors": [{"from": "*_live", "to": "*_stable"}],
            "tables": [{"match": glob, "columns": {path: setting}} for glob, path, setting in self.rules],
            "bigquery": QUICK,
        }
        write("governance.yaml", config)
        sandbox.policy_tags.create_tag(TAG_TITLE)
        for name in self.tables:
            sandbox.bigquery.create_table(
                name, TYPES, **({"view": {"query": self.sql(name)}} if name in self.views else {})
            )

    def setting(self, table, path, only_by_name=False):
        found = None
        for glob, ruled, setting in self.rules:
            name = ".".join(table.split(".")[-glob.count(".") - 1 :])
            if ruled != path or not fnmatchcase(name, glob):
                continue
            is_glob = not (glob.isalnum() or glob == "hits_*")
            if is_glob and only_by_name:
                continue
            if is_glob and not setting.get("hidden") and self.setting(table, path, only_by_name=True) == "hidden":
                continue
            if setting.get("hidden"):
                found = "hidden"
            elif "not_pii" in setting:
                if found not in ("hidden", "exempt by name"):
                    found = "exempt by name" if glob.isalnum() else "exempt"
            elif found not in ("exempt", "exempt by name"):
                found = "visible"
        parent = path.rpartition(".")[0]
        return found or (self.setting(table, parent, only_by_name) if parent else None)

    def status(self, table, leaf):
        setting = self.setting(table, leaf)
        if setting in ("hidden", "exempt by name"):
            return setting.split()[0]
        # Every query here gives exact copies, which a glob's exemption does not stop.
        if table == MIRROR and (self.status(ORIGIN, leaf) == "hidden" or not setting):
            return self.status(ORIGIN, leaf)
        if table in self.models:
            source, items = self.models[table]
            if self.status(source, QUERIES[items][leaf]) == "hidden":
                return "hidden"
        return setting or "visible"

    def sources(self, table, leaf):
        if table == MIRROR:
            return [(ORIGIN, leaf)]
        if table not in self.models:
            return []
        source, items = self.models[table]
        return [(each, QUERIES[items][leaf]) for each in (SHARDS if source == FAMILY else [source])]

    def upstream(self, place, passes=lambda place: True):
        nearest = [each for each in self.sources(*place) if passes(each)]
        return {*nearest, *(further for each in nearest for further in self.upstream(each, passes))}

    def beside_hidden(self, hidden):
        """What nothing hides, though it is the source of a stored column that the config hides, or a copy of that."""

        def passes(place):
            return self.setting(*place) != "exempt by name"

        declared = [place for place in hidden if self.setting(*place) == "hidden" and place[0] not in self.views]
        origins = {each for place in declared for each in self.upstream(place, passes)}
        bare = {place for place in origins - hidden if place[0] not in self.views}
        places = [(table, leaf) for table in self.tables for leaf in LEAVES]
        return bare | {place for place in places if passes(place) and bare & self.upstream(place, passes)} - hidden


def explained(tables, **options):
    found = {}
    for table in tables:
        for column in TYPES:
            steps = api.explain(f"{table}.{column}", **options).data["lineage"]
            found |= {(table, step["column"]): step["status"] for step in steps if step["depth"] == 0}
    return {place: status for place, status in found.items() if place[1] in LEAVES}


def inventoried():
    report = api.inventory()
    statuses = {(each["table"], each["column"]): each["status"] for each in report.data["columns"]}
    assert report.exit_status or "readable" not in statuses.values()
    return statuses


def copies_listed(table, leaf):
    copies = api.explain(f"{table}.{leaf}").data["copies"]
    return {(each["table"], each["column"]): each["protection"] for each in copies if each["table"] != FAMILY}


def scanned():
    findings = [each for each in api.scan("acme").findings if each.code.name == "untagged-pii"]
    tables = {FAMILY: SHARDS}
    return {(table, each.column) for each in findings for table in tables.get(str(each.table), [str(each.table)])}


def emitted(path, **options):
    """The leaves that are tagged in DataHub, which has one entity for a family of shards."""
    api.emit(out=path, **options)
    found = set()
    for proposal in json.loads(path.read_text()):
        if proposal["aspectName"] == "editableSchemaMetadata" and proposal["changeType"] == "PATCH":
            table = proposal["entityUrn"].split(",")[1].replace("web.hits", "web.hits_*")
            aspect = proposal["aspect"]
            patch = json.loads(aspect["value"]) if "value" in aspect else aspect["json"]
            steps = patch["patch"] if isinstance(patch, dict) else patch
            fields = [step["path"].split("/")[2] for step in steps if step["path"].endswith("urn:li:tag:Hidden")]
            # A field's path has its version and its types in brackets.
            found |= {(table, re.sub(r"\[.*?\]\.", "", field)) for field in fields}
    return {(table, leaf) for table, leaf in found if leaf in LEAVES}


@pytest.mark.parametrize("seed", range(40))
def test_check_plan_scan_explain_inventory_and_emit_agree_on_every_column(seed, sandbox, write, tmp_path):
    pipeline = Pipeline(seed)
    pipeline.deploy(sandbox, write)
    expected = {(table, leaf): pipeline.status(table, leaf) for table in pipeline.tables for leaf in LEAVES}
    hidden = {place for place, status in expected.items() if status == "hidden"}
    stored = {place for place in expected if place[0] not in pipeline.views}
    declared = [ORIGIN, FAMILY, *pipeline.models]

    assert explained(pipeline.tables) == expected
    offline = explained([*declared, MIRROR], offline=True)
    assert offline == {place: pipeline.status(*place) for place in offline}

    planned = api.plan().changes
    assert {(str(each.table), each.target) for each in planned if each.protects} == hidden & stored

    bare = pipeline.beside_hidden(hidden)
    exempt = {place: "exempt" for place, status in expected.items() if status == "exempt"}
    listed = inventoried()
    assert listed == exempt | dict.fromkeys(hidden | bare, "readable")
    for leaf in LEAVES:
        copies = [place for place in expected if (ORIGIN, leaf) in pipeline.upstream(place)]
        assert copies_listed(ORIGIN, leaf) == {place: listed.get(place) for place in copies}

    checked = api.check()
    emails = {(table, leaf): pipeline.status(table, leaf) for table in declared for leaf in LEAVES if "email" in leaf}
    counted = Counter(emails.values())
    in_mirror = sum(expected[MIRROR, leaf] == "hidden" for leaf in LEAVES if "email" in leaf)
    bar = checked.charts[0].bars["email"]
    assert (bar["protected"], bar["exempt"], bar["unprotected"]) == (
        counted["hidden"] + in_mirror,
        counted["exempt"],
        counted["visible"],
    )
    warned = {(str(each.table), each.column) for each in checked.findings if each.code.name == "untagged-pii"}
    assert {pipeline.status(*place) for place in warned} <= {"visible"}
    assert warned or not counted["visible"]

    # A copy is reported for what it holds, whatever its own name, unless it comes through an exempt column.
    def passes(place):
        is_shown = place[0] not in pipeline.views or any(map(passes, pipeline.sources(*place)))
        return is_shown and pipeline.status(*place) != "exempt"

    ways = {place: (place, *pipeline.upstream(place, passes)) for place in stored}
    holding = {place for place, way in ways.items() if any("email" in leaf for _, leaf in way)}
    readable_emails = {place for place in holding if expected[place] == "visible"}
    before = scanned()
    assert before & stored == (hidden & stored) | readable_emails
    assert hidden <= before and not any(expected[place] == "exempt" for place in before)

    # DataHub tags a view's column only if the config hides it.
    tagged = {place for place in hidden if place in stored or pipeline.setting(*place) == "hidden"}
    in_datahub = {(FAMILY if table in SHARDS else table, leaf) for table, leaf in tagged}
    assert emitted(tmp_path / "live.json", live=True) == in_datahub
    assert emitted(tmp_path / "offline.json") == {place for place in in_datahub if place[0] != MIRROR}

    api.apply()
    assert {(table, leaf) for table in pipeline.tables for leaf in sandbox.bigquery.tags(table)} == hidden & stored
    assert scanned() & stored == readable_emails
    after, findings = inventoried(), api.plan().findings
    exposed = {(str(each.table), each.column) for each in findings if each.code.name.endswith("-exposed")}
    readable = {place for place, status in after.items() if status == "readable"}
    assert after.keys() == listed.keys()
    assert {place for place in stored if after.get(place) == "protected"} == hidden & stored
    assert exposed <= readable and bool(exposed) == bool(readable)
    assert explained(pipeline.tables) == expected


def test_check_follows_a_backup_that_runs_before_the_table_that_it_copies(estate, write):
    raw, table, backup = "acme.raw.members", "acme.marts.people", "acme.marts.backup"
    first = [action(name)["target"] for name in (raw, backup)]
    tables = [
        action(table, type="table", query=f"SELECT id, email FROM `{raw}`", dependencyTargets=first),
        action(backup, type="table", query=f"SELECT * FROM `{table}`"),
    ]
    estate.pipeline()
    write("graph.json", graph(tables=tables, declarations=[action(raw)]))
    estate.configure(rule(raw, hidden=True))
    assert "3 hidden columns" in estate.run("check").stdout
