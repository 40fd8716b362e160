"""Emitting a dbt project to a file, beside DataHub's stock dbt source. The target: 1/5 of its CPU, half its memory."""

import json
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import GOVERNANCE, measure, peer_environment, print_table
from benchmarks.manifests import CONFIG, write_manifest

SIZES = (1_000, 5_000)

DATAHUB = """\
datahub:
  sink: {type: file, config: {filename: ours.json}}
  meta_mapping:
    support.tier: {match: ".*", operation: add_tag, config: {tag: "tier_{{ $match }}"}}
"""

RECIPE = {
    "source": {
        "type": "dbt",
        "config": {
            "manifest_path": "target/manifest.json",
            "target_platform": "bigquery",
            "write_semantics": "OVERRIDE",
            "include_column_lineage": False,
            "infer_dbt_schemas": False,
            "include_compiled_code": False,
            "meta_mapping": {
                "dc_owner_id": {"match": ".*", "operation": "add_owner", "config": {"owner_type": "user"}},
                "support.tier": {"match": ".*", "operation": "add_tag", "config": {"tag": "tier_{{ $match }}"}},
            },
        },
    },
    "sink": {"type": "file", "config": {"filename": "stock.json"}},
}

# The pipeline without the `datahub` command around it, which spares the peer that command's imports.
STOCK = f"""\
import logging
from datahub.ingestion.run.pipeline import Pipeline
logging.disable(logging.WARNING)
pipeline = Pipeline.create({RECIPE!r}, no_progress=True)
pipeline.run()
pipeline.raise_from_status()
"""


def main() -> None:
    sdk = version("acryl-datahub")
    peer = peer_environment("datahub", f"acryl-datahub[dbt]=={sdk}")
    rows, emitted = [], {}
    for models in SIZES:
        with TemporaryDirectory() as name:
            folder = Path(name)
            write_manifest(folder / "target/manifest.json", models)
            (folder / "governance.yaml").write_text(CONFIG + DATAHUB)
            ours = measure([*GOVERNANCE, "emit"], folder)
            stock = measure([peer / "python", "-c", STOCK], folder)
            if models == SIZES[0]:
                emitted = {tool: _aspects(folder / f"{tool}.json") for tool in ("ours", "stock")}
        cpu = f"{ours.cpu:.1f} s", f"{stock.cpu:.1f} s", f"{ours.cpu / stock.cpu:.0%}"
        memory = f"{ours.megabytes:,.0f} MB", f"{stock.megabytes:,.0f} MB", f"{ours.megabytes / stock.megabytes:.0%}"
        rows.append((f"{models:,}", *cpu, *memory))
    print_table(("Models", "Our CPU", "Stock CPU", "Share", "Our memory", "Stock memory", "Share"), rows)
    print(
        f"\nOne run each, imports included, 30 columns a model. The stock source is acryl-datahub {sdk} with column "
        "lineage, schema inference and compiled code off. We run with our defaults, so we also trace every model's SQL "
        "for column lineage and inherited policy tags. It makes dbt entities and test assertions, and we do not.\n"
    )
    aspects = sorted({*emitted["ours"], *emitted["stock"]})
    counts = [(aspect, *(f"{each[aspect]:,}" for each in emitted.values())) for aspect in aspects]
    print_table((f"Aspects written for {SIZES[0]:,} models", "Ours", "Stock"), counts)


def _aspects(path: Path) -> Counter[str]:
    written = {(each["entityUrn"], each["entityType"], each["aspectName"]) for each in json.loads(path.read_bytes())}
    return Counter(f"{entity_type}: {aspect}" for _, entity_type, aspect in written)


if __name__ == "__main__":
    main()
