"""Every benchmark in one run."""

import subprocess
import sys

from benchmarks.pii import LABELLED

NAMES = ("sync", "idle", "emit", "scale", "check", "cache", "load", "lineage", "classify", "serve", "copies", "volume")

for name in (*NAMES, "pii") if LABELLED.is_dir() else NAMES:
    print(f"\n## benchmarks.{name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
