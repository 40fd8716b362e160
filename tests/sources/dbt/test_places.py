import pytest
from hypothesis import given
from hypothesis import strategies as st

from governance.model import Location
from support.pipelines import TAG, Read, manifest, model, source

YAML = """\
version: 2
exposures:
  - name: people
models:
- name: towns
  columns:
  - &shared
    name: loaded_at
  - name: email
- description: |
    A list:
    - of things
  name: "people"   # quoted
  columns:
    - name: id
      data_tests:
        - unique:
            name: email
    - {description: Where., name: email}
    - *shared
  versions:
    - v: 1
    - v: 2
      columns:
        - name: id
sources:
  - name: other
    tables:
      - name: people
  - name: raw
    tables:
      - name: people
        columns:
          - name: home town
"""
PATCH = {"patch_path": "shop://models/all.yml"}


@pytest.fixture
def project(write):
    write("dbt_project.yml", "name: shop")
    return lambda content: write("models/all.yml", "").write_bytes(content)


@pytest.mark.parametrize("content", [YAML.encode(), YAML.replace("\n", "\r\n").encode("utf-8-sig")])
def test_lines_of_tables_and_columns(project, read, content):
    project(content)
    columns = {name: {} for name in ("id", "email", "loaded_at", "unlisted")}
    found = read(
        *(model("people", columns, unique_id=f"v{v}", alias=f"v{v}", version=v, **PATCH) for v in (1, 2)),
        source("people", {"home town": {}}, original_file_path="models\\all.yml"),
    )
    lines = {
        name: [each.declared_at.line for each in (table, *table.columns.values())]
        for name, table in found.tables.items()
    }
    assert lines == {"v1": [13, 15, 19, 8, 13], "v2": [13, 25, 19, 8, 13], "people": [32, 34]}
    assert {table.declared_at.file for table in found.tables.values()} == {"models/all.yml"}


def test_without_the_project_the_file_is_still_named(read):
    found = read(model("a", **PATCH), model("b"), model("c", package_name="utils"))
    files = [table.declared_at.file for table in found.tables.values()]
    assert files == ["models/all.yml", "models/b.sql", "dbt_packages/utils/models/c.sql"]


def test_project_dir(write):
    write("warehouse/models/all.yml", YAML)
    found = Read("dbt", write("artifacts/m.json", manifest(model("towns", **PATCH))), project_dir="warehouse")
    assert found["towns"].declared_at == Location("warehouse/models/all.yml", 5)


@pytest.mark.parametrize(
    ("written", "in_manifest", "is_lost"),
    [
        ("config:\n          policy_tags: [a/b]", {}, True),
        ("config: {hidden: true}", {}, True),
        ("meta:\n          hidden: true", {}, True),
        *((f"config:\n          {line}", {}, True) for line in ("hidden: True", "'hidden': yes", "policy_tag: a/b")),
        ("config: {hidden: No}", {}, False),
        ("description: |\n          hidden: true, once", {"description": "hidden: true, once"}, False),
        ("# meta: {hidden: true}", {}, False),
        ("policy_tags: []", {}, False),
        ("meta: {dimension: {hidden: true}}", {"meta": {"dimension": {"hidden": True}}}, False),
    ],
)
def test_protection_that_never_reached_the_manifest(project, read, written, in_manifest, is_lost):
    project(f"models:\n  - name: m\n    columns:\n      - name: id\n      - name: email\n        {written}\n".encode())
    found = read(model("m", {"id": {}, "email": in_manifest}, **PATCH))
    assert [(finding.column, finding.at.line) for finding in found.findings] == [("email", 5)] * is_lost
    assert bool(found["m"].columns["email"].hidden) == is_lost


@given(st.lists(st.sampled_from([*YAML.splitlines(), "-", "\t- name:", "name: '", "- {"]), max_size=30))
def test_any_text_gives_a_line_of_the_file_or_none(project, read, lines):
    project("\n".join(lines).encode())
    line = read(model("people", {"id": {}}, version=2, **PATCH))["people"].columns["id"].declared_at.line
    assert line is None or "name:" in lines[line - 1]


@pytest.mark.parametrize("gap", [" ", "\n      "])
def test_a_column_in_a_bracketed_list_is_compared_with_its_yaml(read, write, gap):
    columns = f"[{{name: id, description: 'A }}'}},{gap}{{name: email, config: {{policy_tags: [{TAG}]}}}}]"
    write("dbt_project.yml", "name: shop")
    write("models/m.yml", f"models:\n  - name: m\n    columns: {columns}\n")
    found = read(model("m", {"id": {}, "email": {}}, patch_path="shop://models/m.yml"))
    assert ([column.policy_tag for column in found["m"].columns.values()], found.codes) == (
        [None, TAG],
        ["hidden-unclear"],
    )
