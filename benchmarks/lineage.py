"""Tracing a project of models with 30 columns each, from SQL text to resolved tables. Schemas are in memory."""

import os
import random
import time
from collections.abc import Callable, Sequence

from benchmarks.harness import print_table
from governance.config import Config
from governance.model import DeclaredColumn, DeclaredTable, LiveColumn, LiveTable, TableRef, by_key
from governance.resolve.project import Project
from governance.resolve.reader import Offline
from governance.resolve.resolver import Resolver

TAG = "projects/acme/locations/eu/taxonomies/1/policyTags/1"
NAMES = ["id", *(f"field_{number}" for number in range(1, 30))]
HIDDEN = {"field_7", "field_19"}
RAW_TABLES = 20
SIZES = (100, 1_000)


def query(left: TableRef, right: TableRef, choose: Callable[[Sequence[str]], str]) -> str:
    """Two CTEs, a window, a join, and an expression for most columns: about 2 kB."""
    forms = ("a.{0}", "COALESCE(a.{0}, b.{0})", "LOWER(TRIM(b.{0}))", "CASE WHEN a.field_7 IS NULL THEN b.{0} END")
    items = ",\n  ".join(f"{choose(forms).format(name)} AS {name}" for name in NAMES)
    return f"""
WITH ranked AS (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY field_1 DESC) AS place FROM `{left}`
), latest AS (SELECT * EXCEPT (place) FROM ranked WHERE place = 1)
SELECT
  {items}
FROM latest AS a LEFT JOIN (SELECT {", ".join(NAMES)} FROM `{right}`) AS b ON a.id = b.id
WHERE a.field_2 != 'test'"""


def project(models: int) -> dict[TableRef, DeclaredTable]:
    choose = random.Random(1).choice
    hidden = by_key(DeclaredColumn(name, hidden=True, policy_tag=TAG) for name in sorted(HIDDEN))
    refs = [TableRef("acme", "raw", f"table_{number}") for number in range(RAW_TABLES)]
    tables = {ref: DeclaredTable(ref, columns=hidden) for ref in refs}
    for number in range(models):
        ref, upstreams = TableRef("acme", "marts", f"model_{number}"), (choose(refs), choose(refs))
        tables[ref] = DeclaredTable(ref, upstreams=upstreams, sql=(query(*upstreams, choose),))
        refs.append(ref)
    return tables


def _cpu() -> float:
    """With that of the workers."""
    return sum(os.times()[:4])


def row(models: int) -> tuple[str, ...]:
    tables = project(models)
    columns = by_key(LiveColumn(name, type="STRING") for name in NAMES)
    live = Offline({ref: LiveTable(ref, columns=columns) for ref in tables})
    wall, cpu = time.perf_counter(), _cpu()
    resolution = Resolver(Project(Config(), tables), live).managed_tables()
    wall, cpu = time.perf_counter() - wall, _cpu() - cpu
    tagged = [
        {key for key, column in table.columns.items() if column.decision.is_hidden}
        for table in resolution.tables.values()
    ]
    if resolution.findings or any(keys != HIDDEN for keys in tagged):
        raise RuntimeError("The wrong columns were tagged.")
    return f"{models:,}", f"{wall:.2f} s", f"{cpu:.2f} s", f"{cpu / models * 1000:.1f} ms"


def main() -> None:
    row(1)  # Imports sqlglot.
    print_table(("Models", "Time", "CPU", "CPU a model"), [row(models) for models in SIZES])


if __name__ == "__main__":
    main()
