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
Results = list[tuple[Row, bool]]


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


def scores(results: Results, label: str) -> tuple[float, float, float] | None:
    """Precision, recall and F1 over the rows labelled pii or not; None unless there are some of each."""
    seen = Counter((row.get(label), found) for row, found in results)
    right, wrong, missed = seen["pii", True], seen["not", True], seen["pii", False]
    personal, others = right + missed, wrong + seen["not", False]
    if not (personal and others):
        return None
    precision, recall = right / max(right + wrong, 1), right / personal
    return precision, recall, 2 * right / (2 * right + wrong + missed)


def false_alarms(results: Results) -> tuple[str, str, str]:
    """This holds for a source with no people too, which has no F1."""
    found = [is_found for row, is_found in results if row["label"] == "not"]
    return f"{len(found):,}", f"{sum(found):,}", f"{1000 * sum(found) / max(len(found), 1):.1f}"


def print_scores(label: str, by_context: dict[str, Results], by_fragments: dict[str, Results]) -> None:
    print(f"\n`{label}` ({LABELS[label]})\n")
    groups = {name: [name] for name in by_context} | {"**all**": list(by_context)}
    rows = []
    for title, names in groups.items():
        cells = []
        for by_source in (by_context, by_fragments):
            figures = scores([each for name in names for each in by_source[name]], label)
            cells += [f"{figure:.3f}" for figure in figures] if figures else ["n/a"] * 3
        rows.append((title, *cells))
    print_table(("Source", "Precision", "Recall", "F1", "Fragments: precision", "recall", "F1"), rows)


def print_mistakes(by_source: dict[str, Results]) -> None:
    for name, results in by_source.items():
        for row, found in results:
            if row["label"] == ("not" if found else "pii"):
                print("wrong " if found else "missed", name, row["table"], row["column"], row["type"])


def main() -> None:
    parser = argparse.ArgumentParser(description="Accuracy of the PII classifier.")
    parser.add_argument("folder", nargs="?", type=Path, default=LABELLED)
    parser.add_argument("--only", nargs="+", metavar="SOURCE")
    parser.add_argument("--mistakes", action="store_true", help="list the rows on which it differs from `label`")
    options = parser.parse_args()
    paths = [path for path in sorted(options.folder.glob("*.csv")) if not options.only or path.stem in options.only]
    if not paths:
        parser.error(f"{options.folder} holds no labelled schemas")
    context, fragments = (Classifier(ScanSettings(classifier=method)) for method in ("context", "fragments"))
    by_context = {path.stem: list(judged(path, context)) for path in paths}
    by_fragments = {path.stem: list(judged(path, fragments)) for path in paths}
    for label in LABELS:
        if any(row.get(label) for results in by_context.values() for row, _ in results):
            print_scores(label, by_context, by_fragments)
    print()
    alarms = [(name, *false_alarms(results)) for name, results in by_context.items()]
    print_table(("Source", "Columns labelled not", "False alarms", "In 1,000"), alarms)
    if options.mistakes:
        print_mistakes(by_context)


if __name__ == "__main__":
    main()
