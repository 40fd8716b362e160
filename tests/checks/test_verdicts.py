"""A stored verdict is used only for the very question that it answered."""

from dataclasses import replace

import pytest

from governance.checks.verdicts import CachedClassifier
from governance.config.scan import ScanSettings
from governance.model import Location, ResolvedColumn, ResolvedTable, TableRef, by_key
from governance.resolve.cache import Cache
from governance.resolve.cache_file import NAME, CacheFile
from governance.scan.classifier import Classifier

COLUMN = ResolvedColumn("name", type="STRING")
SETTINGS = ScanSettings()


def table(*columns, name="patients"):
    return ResolvedTable(TableRef("p", "d", name), columns=by_key(columns))


@pytest.fixture
def classify(tmp_path):
    """Each call is a new run on the same file."""

    def run(table, settings=SETTINGS):
        cache = Cache(lambda: CacheFile(tmp_path / NAME, b"s" * 32))
        verdicts = CachedClassifier(settings, cache).classify([table])
        cache.save()
        return verdicts.get(table.ref, {})

    return run


def test_a_second_run_judges_nothing(classify, monkeypatch):
    first = classify(table(COLUMN))
    monkeypatch.delattr(Classifier, "classify")
    assert repr(classify(table(COLUMN))) == repr(first)
    assert first["name"].category == "name"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (table(COLUMN), table(COLUMN, name="products")),
        (table(COLUMN), table(replace(COLUMN, type="BOOL"))),
        (table(ResolvedColumn("x")), table(ResolvedColumn("x", "The email address of the patient."))),
        (table(COLUMN, name="t"), table(COLUMN, ResolvedColumn("date_of_birth", optional=True), name="t")),
        (
            table(COLUMN, ResolvedColumn("email", optional=True)),
            table(COLUMN, ResolvedColumn("email", optional=True, declared_at=Location("a.yml"))),
        ),
    ],
)
def test_a_changed_table_is_judged_again(classify, before, after):
    assert classify(before) != classify(after)


def test_so_is_any_table_under_other_settings(classify):
    cards = table(ResolvedColumn("shelfmark"))
    assert not classify(cards)
    assert classify(cards, ScanSettings.model_validate({"vocabulary": {"terms": {"loans": ["shelfmark"]}}}))
