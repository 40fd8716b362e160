"""A dbt project's models as a pull request has them, with both their code and their compiled SQL."""

from support.pipelines import TAG, model

DBT = [{"type": "dbt", "path": "target/manifest.json"}]
CONFIG = {"sources": DBT, "policy_tags": {"hidden": TAG}}
HIDE = {"meta": {"hidden": True}}
MEMBERS = "{{ ref('members') }}"


def built(name, code, parent, schema="marts", **keys):
    sql = code.replace(MEMBERS, f"acme.{schema}.members")
    keys = {"raw_code": code, "compiled_code": sql, "checksum": {"checksum": code}, **keys}
    return model(name, reads=[parent], schema=schema, relation_name=f"acme.{schema}.{name}", **keys)


def parsed(nodes):
    return [{**node, "compiled_code": None} for node in nodes]
