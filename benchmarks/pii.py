"""Precision, recall and F1 of the classifier, beside the 20 fragments, on labelled schemas.

    python -m benchmarks.pii [FOLDER] [--only SOURCE ...] [--mistakes]

FOLDER holds one CSV for each source, with the columns table, column, type and label, and optionally owner_label.
docs/scan.md says how to label. No such folder is part of the repository, since some schemas are under the GPL.
"""

import argparse
import csv
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import print_table
from governance.config.scan import ScanSettings
from governance.model import Column, Table, TableRef, by_key
from governance.scan.classifier import Classifier

LABELLED = Path(__file__).parents[2] / "shared" / "pii"
LABELS = {"label": "model-labelled", "owner_label": "labelled by each project's developers"}
TYPES = {
    "STRING": "string text char varchar nvarchar character longtext citext uuid enum inet",
    "INT64": "int integer bigint smallint tinyint serial long int64",
    "FLOAT64": "float double real decimal number numeric float64",
    "BOOL": "bool boolean",
    "DATE": "date",
    "TIMESTAMP": "datetime timestamp timestamptz time",
}
TYPE_OF = {word: name for name, words in TYPES.items() for word in words.split()}

Row = dict[str, str]


def type_of(text: str) -> str | None:
    """By its first word, so that varchar(255) and text[] are text. Any other type could hold anything."""
    return TYPE_OF.get(re.split(r"\W", text.lower())[0])


def judged(path: Path, classifier: Classifier) -> Iterator[tuple[Row, bool]]:
    """Each row, and whether the classifier reports it. It sees whole tables, as it does in a scan."""
    by_table: dict[str, list[Row]] = {}
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            by_table.setdefault(row["table"], []).append(row)
    for name, rows in by_table.items():
        columns = (Column(row["column"], type=type_of(row["type"])) for row in rows)
        verdicts = classifier.classify(Table(TableRef("p", "d", name), columns=by_key(columns)))
        for row in rows:
            yield row, row["column"].lower() in verdicts


def scores(results: list[tuple[Row, bool]], label: str) -> tuple[float, float, float] | None:
    """Precision, recall and F1 over the rows labelled pii or not; None unless there are some of each."""
    seen = Counter((row.get(label), found) for row, found in results)
    right, wrong, missed = seen["pii", True], seen["not", True], seen["pii", False]
    if not (right + missed and wrong + seen["not", False]):
        return None
    return right / max(right + wrong, 1), right / (right + missed), 2 * right / (2 * right + wrong + missed)


def false_alarms(results: list[tuple[Row, bool]]) -> tuple[str, str, str]:
    """This holds for a source with no people too, which has no F1."""
    found = [is_found for row, is_found in results if row["label"] == "not"]
    return f"{len(found):,}", f"{sum(found):,}", f"{1000 * sum(found) / max(len(found), 1):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Accuracy of the PII classifier.")
    parser.add_argument("folder", nargs="?", type=Path, default=LABELLED)
    parser.add_argument("--only", nargs="+", metavar="SOURCE")
    parser.add_argument("--mistakes", action="store_true", help="list the rows on which it differs from `label`")
    options = parser.parse_args()
    paths = [path for path in sorted(options.folder.glob("*.csv")) if not options.only or path.stem in options.only]
    if not paths:
        parser.error(f"{options.folder} holds no labelled schemas")
    classifiers = [Classifier(ScanSettings(classifier=method)) for method in ("context", "fragments")]
    results = {path.stem: [list(judged(path, each)) for each in classifiers] for path in paths}
    groups = {name: [name] for name in results} | {"**all**": list(results)}
    for label, meaning in LABELS.items():
        if not any(row.get(label) for by_context, _ in results.values() for row, _ in by_context):
            continue
        print(f"\n`{label}` ({meaning})\n")
        rows = []
        for title, names in groups.items():
            both = [scores([each for name in names for each in results[name][at]], label) for at in (0, 1)]
            cells = [f"{figure:.3f}" for each in both if each for figure in each] or ["n/a"] * 6
            rows.append((title, *cells))
        print_table(("Source", "Precision", "Recall", "F1", "Fragments: precision", "recall", "F1"), rows)
    print()
    alarms = [(name, *false_alarms(by_context)) for name, (by_context, _) in results.items()]
    print_table(("Source", "Columns labelled not", "False alarms", "In 1,000"), alarms)
    if options.mistakes:
        for name, (by_context, _) in results.items():
            for row, found in by_context:
                if row["label"] == ("not" if found else "pii"):
                    print("wrong " if found else "missed", name, row["table"], row["column"], row["type"])


if __name__ == "__main__":
    main()
