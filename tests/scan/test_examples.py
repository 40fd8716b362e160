from pathlib import Path

import pytest

from governance.config.scan import ScanSettings
from governance.model import Column, Table, TableRef, by_key
from governance.scan.classifier import Classifier

TYPES = {"": "STRING", "i": "INT64", "f": "FLOAT64", "b": "BOOL", "d": "DATE", "t": "TIMESTAMP"}
LINES = Path(__file__).with_name("examples.txt").read_text("utf-8").splitlines()
EXAMPLES = [[part.strip() for part in line.split("|")] for line in LINES if line and not line.startswith("#")]


def columns(text):
    return [Column(path, type=TYPES[kind]) for path, _, kind in (each.partition(":") for each in text.split())]


@pytest.mark.parametrize(("name", "personal", "other"), EXAMPLES, ids=[example[0] for example in EXAMPLES])
def test_personal_columns_are_found_and_no_others(name, personal, other):
    table = Table(TableRef("p", "d", name), columns=by_key(columns(personal) + columns(other)))
    assert set(Classifier(ScanSettings()).classify(table)) == set(by_key(columns(personal)))


@pytest.mark.parametrize("method", ["context", "both"])
def test_columns_that_are_not_judged_still_give_context(method):
    table = Table(TableRef("p", "d", "t"), columns=by_key(columns("city surname dob:d")))
    assert set(Classifier(ScanSettings(classifier=method)).classify(table, only={"city"})) == {"city"}
