"""Precision, recall and F1 of the classifier, beside the 20 fragments, on labelled schemas.

    python -m benchmarks.pii [FOLDER] [--only SOURCE ...] [--mistakes]

FOLDER holds one CSV for each source, with the columns table, column, type, label and owner_label. It is not part of
the repository, since some of the schemas are under the GPL.
"""

import argparse
import csv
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
    "STRING": "string text char varchar citext uuid enum inet",
    "INT64": "int integer bigint smallint long int64",
    "FLOAT64": "float double decimal number numeric float64",
    "BOOL": "bool boolean",
    "DATE": "date",
    "TIMESTAMP": "datetime timestamp time",
}
TYPE_OF = {word: name for name, words in TYPES.items() for word in words.split()}

Row = dict[str, str]


def judged(path: Path, classifier: Classifier) -> Iterator[tuple[Row, bool]]:
    """Each row, and whether the classifier reports it. It sees whole tables, as it does in a scan."""
    by_table: dict[str, list[Row]] = {}
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            by_table.setdefault(row["table"], []).append(row)
    for name, rows in by_table.items():
        columns = (Column(row["column"], type=TYPE_OF.get(row["type"].lower().removesuffix("[]"))) for row in rows)
        verdicts = classifier.classify(Table(TableRef("p", "d", name), columns=by_key(columns)))
        for row in rows:
            yield row, row["column"].lower() in verdicts


def scores(results: list[tuple[Row, bool]], label: str) -> tuple[float, float, float] | None:
    """Precision, recall and F1 over the rows labelled pii or not; None unless there are some of each."""
    seen = Counter((row[label], found) for row, found in results)
    right, wrong, missed = seen["pii", True], seen["not", True], seen["pii", False]
    if not (right + missed and wrong + seen["not", False]):
        return None
    return right / max(right + wrong, 1), right / (right + missed), 2 * right / (2 * right + wrong + missed)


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
    print("The rules are tuned on every source. docs/scan.md has the estimate for unseen schemas.")
    for label, meaning in LABELS.items():
        print(f"\n`{label}` ({meaning})\n")
        rows = []
        for title, names in groups.items():
            both = [scores([each for name in names for each in results[name][at]], label) for at in (0, 1)]
            cells = [f"{figure:.3f}" for each in both if each for figure in each] or ["n/a"] * 6
            rows.append((title, *cells))
        print_table(("Source", "Precision", "Recall", "F1", "Fragments: precision", "recall", "F1"), rows)
    if options.mistakes:
        for name, (by_context, _) in results.items():
            for row, found in by_context:
                if row["label"] == ("not" if found else "pii"):
                    print("wrong " if found else "missed", name, row["table"], row["column"], row["type"])


if __name__ == "__main__":
    main()
