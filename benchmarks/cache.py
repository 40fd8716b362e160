"""`check` on SQL of real length, beside the last release. The targets: half its time cold, and a fifth warm."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import GOVERNANCE, measure, print_table, released
from benchmarks.load import CONFIG
from benchmarks.long_sql import change_one_model, write_long_project

MODELS = 1_250
RUNS = 7
CHECK = (*GOVERNANCE, "check", "--format", "json")


def main() -> None:
    runs = {"The last release": [], "Cold cache": [], "Warm cache, one model changed": []}
    with TemporaryDirectory() as name:
        folder = Path(name, "project")
        manifest = write_long_project(folder, MODELS)
        (folder / "governance.yaml").write_text(CONFIG)
        for number in range(RUNS):
            cache = {"XDG_CACHE_HOME": f"{name}/cache-{number}"}
            runs["The last release"].append(measure(CHECK, folder, released()))
            runs["Cold cache"].append(measure(CHECK, folder, cache))
            change_one_model(manifest)
            runs["Warm cache, one model changed"].append(measure(CHECK, folder, cache))
    hidden = {json.loads(run.output)["summary"]["hidden_columns"] for each in runs.values() for run in each}
    if len(hidden) != 1:
        raise RuntimeError("The runs hid different columns.")
    medians = {work: sorted(each, key=lambda run: run.wall)[RUNS // 2] for work, each in runs.items()}
    release = medians["The last release"]
    rows = [
        (work, f"{run.wall:.2f} s", f"{run.wall / release.wall:.0%}", f"{run.cpu:.2f} s", f"{run.megabytes:.0f} MB")
        for work, run in medians.items()
    ]
    print_table((f"`check`, {MODELS:,} models", "Wall time", "Share", "CPU time", "Peak memory"), rows)
    print(f"\nThe median of {RUNS} runs. CPU time includes the workers, and memory is that of the largest process.")


if __name__ == "__main__":
    main()
