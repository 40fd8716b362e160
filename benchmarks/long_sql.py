"""A dbt project whose SQL is as long, and as costly to trace, as that of a real one: about 4.5 kB a model."""

import json
import random
from pathlib import Path

from benchmarks.manifests import HIDDEN_COLUMNS, column_types, write_project

DOCUMENTED_COLUMNS = 12
SUBJECT = 50
"""Each model reads two of those before it, in groups this large that start at a source."""

_COLUMNS = list(column_types(32))
_FORMS = (
    *("{0}",) * 7,
    "SAFE_CAST({0} AS STRING) AS {0}",
    "NULLIF(TRIM(CAST({0} AS STRING)), '') AS {0}",
    "CASE\n            WHEN {0} IS NULL THEN 'unknown'\n            ELSE LOWER({0})\n        END AS {0}",
)
_NOTE = "-- Orders can be loaded more than once, and can arrive late, so only the latest version of each is kept.\n"
_INCREMENTAL = "{% if is_incremental() %}\nWHERE created_at_4 > (SELECT MAX(created_at_4) FROM {{ this }})\n{% endif %}"


def write_long_project(folder: Path, models: int) -> Path:
    """Returns the manifest's path."""
    path = write_project(folder, models, DOCUMENTED_COLUMNS)
    manifest = json.loads(path.read_text())
    everything = manifest["nodes"] | manifest["sources"]
    nodes = [node for node in manifest["nodes"].values() if node["resource_type"] == "model"]
    chance = random.Random(1)
    for index, node in enumerate(nodes):
        earlier = nodes[index - index % SUBJECT : index] or [everything[node["depends_on"]["nodes"][0]]]
        parents = chance.choices(earlier, k=2)
        query = _query(chance)
        node["depends_on"]["nodes"] = [parent["unique_id"] for parent in parents]
        node["compiled_code"] = query.format(*(parent["relation_name"] for parent in parents))
        node["raw_code"] = query.format(*(f"{{{{ ref('{parent['name']}') }}}}" for parent in parents))
        if index % 6 == 5:
            node["config"]["materialized"] = "incremental"
            node["raw_code"] += f"\n{_INCREMENTAL}"
    path.write_text(json.dumps(manifest))
    return path


def change_one_model(path: Path) -> None:
    """One in the middle of a group gains a column, so the models that read it are traced again too."""
    manifest = json.loads(path.read_text())
    nodes = [node for node in manifest["nodes"].values() if node["resource_type"] == "model"]
    node = nodes[SUBJECT // 2]
    added = f"SELECT *, 1 AS added_{len(node['compiled_code'])} FROM"
    node["compiled_code"] = f"{added} ({node['compiled_code']})"
    path.write_text(json.dumps(manifest))


def _query(chance: random.Random) -> str:
    """With {0} and {1} for the tables that it reads."""

    def cleaned() -> str:
        forms = ("{0}" if name in HIDDEN_COLUMNS else chance.choice(_FORMS) for name in _COLUMNS)
        return ",\n        ".join(form.format(name) for form, name in zip(forms, _COLUMNS, strict=True))

    joined = (f"COALESCE(latest.{name}, others.{name}) AS {name}" for name in _COLUMNS[:4])
    final = ",\n        ".join([*joined, *(f"latest.{name}" for name in _COLUMNS[4:])])
    return f"""{_NOTE * 4}WITH orders AS (
    SELECT
        {cleaned()}
    FROM {{0}}
),

others AS (
    SELECT
        {cleaned()}
    FROM {{1}}
    WHERE parent_id IS NOT NULL
),

{_NOTE * 2}latest AS (
    SELECT * FROM orders
    QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY created_at_4 DESC) = 1
),

final AS (
    SELECT
        {final}
    FROM latest
    LEFT JOIN others ON latest.parent_id = others.id
)

SELECT * FROM final"""
