"""Configs for dfe-analytics-dataform: small ones built on the spot, and the real ones kept beside the repository."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from governance.config import Config
from governance.files import YamlFile
from governance.findings import InputError
from governance.sources import read_source

TAXONOMY = "projects/acme/locations/europe-west2/taxonomies/1/policyTags"
HIDDEN, STRICT, FALLBACK = (f"{TAXONOMY}/{number}" for number in (11, 12, 13))
SETTINGS = "defaultProject: acme\ndefaultDataset: dataform\n"

REAL = [
    "apply",
    "claim",
    "find_placements",
    "itt_mentors",
    "publish",
    "register",
    "register_airbyte",
    "school_experience",
    "teaching_qualifications",
    "teaching_vacancies",
]

# The entities that sign in, in the configs that hide a primary key.
USERS = {"apply": ["candidates"], "school_experience": ["users"], "teaching_vacancies": ["jobseekers", "publishers"]}


def key(name, **more):
    return {"keyName": name, **more}


def entity(name, *keys, **more):
    return {"entityTableName": name, "keys": list(keys), **more}


def call(*entities, tag=HIDDEN, **more):
    tagged = {"hiddenPolicyTagLocation": tag} if tag else {}
    return {"eventSourceName": "app", "bqDatasetName": "raw", "dataSchema": list(entities), **tagged, **more}


class Read:
    """What the source declares for a path, with its tables by their bare names."""

    def __init__(self, path=".", fallback=None, tag_order=(), **settings):
        data = {
            "sources": [{"type": "dfe-analytics", "path": str(path), **settings}],
            "policy_tags": {"hidden": fallback},
            "lineage": {"tag_order": list(tag_order)},
        }
        config = Config.parse(YamlFile(Path("governance.yaml"), data, {}))
        declared = read_source(config.sources[0], config)
        self.tables = {table.ref.name: table for table in declared.tables}
        self.findings, self.streams, self.declared = declared.findings, declared.streams, declared
        self.codes = [finding.code.name for finding in declared.findings]

    def tags(self, name):
        return {column.path: column.policy_tag for column in self.tables[name].columns.values() if column.hidden}


def read_calls(*calls, **settings):
    """Read these parameters from the working directory."""
    Path("calls.json").write_text(json.dumps(calls, indent=1), "utf-8")
    return Read("calls.json", project="acme", dataset="dataform", **settings)


def refusal(read, *args, **settings):
    with pytest.raises(InputError) as raised:
        read(*args, **settings)
    return raised.value.findings


@dataclass
class Service:
    """One folder of the corpus: a config, and what the real package compiles it to."""

    folder: Path

    @property
    def params(self):
        return self.folder / "params.json"

    @property
    def calls(self):
        return json.loads(self.params.read_text("utf-8"))

    @property
    def tables(self):
        return [json.loads(line) for line in (self.folder / "tables.jsonl").read_text("utf-8").splitlines()]

    def read(self):
        return Read(self.params, project="acme", dataset="dataform")


def bare_fields(paths):
    """A BigQuery schema of these leaves, with no metadata."""
    fields = {}
    for path in paths:
        name, _, child = path.partition(".")
        field = fields.setdefault(name, {"name": name, "type": "STRING", "mode": "NULLABLE"})
        if child:
            leaf = {"name": child, "type": "STRING", "mode": "REPEATED" if child == "value" else "NULLABLE"}
            field |= {"type": "RECORD", "mode": "REPEATED", "fields": [*field.get("fields", []), leaf]}
    return list(fields.values())
