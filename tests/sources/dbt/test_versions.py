import pytest

from support.pipelines import CONVENTIONS, MARKS, TAG, Read, manifest, model

HIDDEN = {"meta": {"hidden": True}}


def version(number, columns):
    keys = {"unique_id": f"model.shop.m.v{number}", "alias": f"m_v{number}", "patch_path": "shop://models/m.yml"}
    return model("m", columns, version=number, **keys)


@pytest.mark.parametrize(("first", "tag"), [({"policy_tags": [TAG]}, TAG), (HIDDEN, None)])
@pytest.mark.parametrize(
    ("second", "hidden", "codes"),
    [
        ({"email": {"description": "Again."}}, True, ["version-drops-tag"]),
        ({}, True, []),
        ({"email": {"meta": {"not_pii": "Now the team's address."}}}, None, []),
    ],
)
def test_a_version_keeps_the_protection_of_its_model(read, first, tag, second, hidden, codes):
    found = read(version(1, {"email": first}), version(2, second))
    column = found["m_v2"].columns["email"]
    assert (column.hidden, column.policy_tag, found.codes) == (hidden, hidden and tag, codes)


@pytest.mark.parametrize("mark", MARKS)
def test_a_convention_holds_for_every_version(read, mark):
    found = read(version(1, {"badge": mark}), version(2, {"badge": {"description": "Again."}}), settings=CONVENTIONS)
    assert (found["m_v2"].columns["badge"].hidden, found.codes) == (True, ["version-drops-tag"])


@pytest.mark.parametrize(
    ("mark", "is_hidden"),
    [
        ("meta: {pii: true}", True),
        ("tags: [daily, 'pii']", True),
        ("tags:\n          - pii", True),
        ("meta: {pii: false}", False),
        ("description: Holds no pii.", False),
    ],
)
def test_the_only_version_takes_a_convention_from_the_yaml(read, write, mark, is_hidden):
    write("dbt_project.yml", "name: shop")
    model_s = f"    columns:\n      - name: badge\n        {mark}\n"
    version_s = "    versions:\n      - v: 2\n        columns:\n          - name: badge\n"
    write("models/m.yml", f"models:\n  - name: m\n{model_s}{version_s}")
    found = read(version(2, {"badge": {}}), settings=CONVENTIONS)
    assert found["m_v2"].columns["badge"].is_hidden == is_hidden


def test_the_only_version_takes_its_tag_from_the_yaml(read, write):
    write("dbt_project.yml", "name: shop")
    write(
        "models/m.yml",
        f"""
models:
  - name: m
    columns:
      - name: email
        policy_tags: [{TAG}]
    versions:
      - v: 2
        columns:
          - name: email
            description: Again.
""",
    )
    found = read(version(2, {"email": {"description": "Again."}}))
    assert (found["m_v2"].columns["email"].policy_tag, found.codes) == (TAG, ["version-drops-tag"])


@pytest.mark.parametrize("meta", [{"not_pii": "Totals."}, {"hidden": True, "not_pii": "For the BI tool."}])
@pytest.mark.parametrize(("release", "schema"), [("2.0.0-preview.200", 12), ("2.0.0-beta.14", 20), ("1.9.11", 12)])
def test_fusions_copy_of_a_models_meta_says_nothing_of_a_column(write, meta, release, schema):
    columns = {"copied": {"meta": meta, "tags": ["pii"], "config": {}}, "own": {"meta": meta, "config": {"meta": meta}}}
    content = manifest(model("m", columns, config={"meta": meta, "tags": ["pii"]}), version=schema)
    content["metadata"]["dbt_version"] = release
    table = Read("dbt", write("manifest.json", content))["m"]
    copied, own = table.columns["copied"], table.columns["own"]
    assert own.hidden or own.not_pii
    expected = (own.hidden, own.not_pii, ("pii",)) if release == "1.9.11" else (None, None, ())
    assert (copied.hidden, copied.not_pii, copied.tags) == expected
