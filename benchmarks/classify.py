"""Distinct columns classified a second, and the scan's peak memory as tables grow."""

import json
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from random import Random
from string import ascii_lowercase
from tempfile import TemporaryDirectory

from benchmarks.harness import GOVERNANCE, measure, print_table
from governance.config.scan import ScanSettings
from governance.model import Column, Table, TableRef, by_key
from governance.sandbox import Sandbox
from governance.scan.classifier import Classifier

_WORDS = """
account amount applicant approved archived balance batch billing birth browser campaign channel city code count
country course created currency customer date deleted delivery discount email employee end event first gender id
invoice item key last level line manager method name number order page payment phone postcode price product
provider quantity reason reference region school score sent session source start status student total type
updated url user value version
"""
WORDS = _WORDS.split()
TABLES = ("users", "orders", "schools", "events", "patients", "invoices", "stock", "ledger")
TYPES = ("STRING", "STRING", "STRING", "INT64", "TIMESTAMP", "BOOL", "DATE", "FLOAT64")
WIDTH = 40
# The share of names that are run together, and of columns that have a description.
MIXES = {
    "Snake and camel case": (0, 0),
    "A mix: 5% run together, 30% described": (0.05, 0.3),
    "All described": (0, 1),
    "All run together": (1, 0),
}


def names(dice: Random, run_together: float) -> Iterator[str]:
    """No name comes twice, and one in five has a word that has never been seen, so that caches cannot carry it."""
    seen = set()
    while True:
        words = dice.sample(WORDS, dice.randint(2, 4))
        if dice.random() < 0.2:
            words[dice.randrange(len(words))] = "".join(dice.choices(ascii_lowercase, k=dice.randint(4, 9)))
        if dice.random() < run_together:
            name = "".join(words)
        elif dice.random() < 0.8:
            name = "_".join(words)
        else:
            name = words[0] + "".join(map(str.title, words[1:]))
        if name.lower() not in seen:
            seen.add(name.lower())
            yield name


def columns_a_second(run_together: float, described: float, tables: int = 2500) -> float:
    dice = Random(1)
    fresh = names(dice, run_together)

    def column() -> Column:
        description = f"The {' '.join(dice.sample(WORDS, 2))} of the {dice.choice(WORDS)}, as last loaded."
        return Column(next(fresh), description if dice.random() < described else None, dice.choice(TYPES))

    estate = [
        Table(TableRef("p", "d", f"{dice.choice(TABLES)}_{number}"), columns=by_key(column() for _ in range(WIDTH)))
        for number in range(tables)
    ]
    classifier = Classifier(ScanSettings())
    began = time.process_time()
    for table in estate:
        classifier.classify(table)
    return tables * WIDTH / (time.process_time() - began)


def peak_memory(sizes: tuple[int, ...]) -> Iterator[tuple[str, ...]]:
    """A whole scan, in a process of its own. One table in a hundred has a finding."""
    with Sandbox() as sandbox, TemporaryDirectory() as folder:
        Path(folder, "governance.yaml").write_text("bigquery: {requests_per_second: 1000000}")
        Path(folder, "plain.yaml").write_text("bigquery: {requests_per_second: 1000000, read_in_bulk: false}")
        for before, size in pairwise((0, *sizes)):
            for number in range(before, size):
                columns = {f"measure_{number}_{each}": "STRING" for each in range(WIDTH)}
                if number % 100 == 0:
                    columns["email"] = "STRING"
                sandbox.bigquery.create_table(f"acme.d{number // 100}.t{number}", columns)
            command = [*GOVERNANCE, "scan", "acme", "--format", "json"]
            one_by_one = [*command, "--config", "plain.yaml"]
            runs = [measure(each, Path(folder), sandbox.env, status=1) for each in (one_by_one, command)]
            walked, queried = (json.loads(run.output) for run in runs)
            if walked["findings"] != queried["findings"]:
                raise SystemExit("Plain reading and the bulk read differ in their findings.")
            summary = walked["summary"]
            yield f"{summary['tables']:,}", f"{summary['unprotected']:,}", *(f"{run.megabytes:.0f}" for run in runs)


def main() -> None:
    speeds = [(title, f"{columns_a_second(*shares):,.0f}") for title, shares in MIXES.items()]
    print_table(("100,000 distinct names", "Columns a CPU second"), speeds)
    print()
    memory = list(peak_memory((1000, 3000, 10_000)))
    print_table(
        (f"Tables scanned, of {WIDTH} columns", "Findings", "Peak memory, read one by one (MB)", "In bulk"), memory
    )


if __name__ == "__main__":
    main()
