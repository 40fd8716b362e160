"""Every benchmark in one run."""

import subprocess
import sys

from benchmarks.pii import LABELLED

NAMES = (
    "sync",
    "idle",
    "emit",
    "scale",
    "check",
    "cache",
    "load",
    "lineage",
    "classify",
    "serve",
    "copies",
    "audit",
    "volume",
)
# Its labelled schemas are not part of the repository.
OPTIONAL = ("pii",) if LABELLED.is_dir() else ()

for name in (*NAMES, *OPTIONAL):
    print(f"\n## benchmarks.{name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
