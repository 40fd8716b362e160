"""serve keeps what it knows of upstreams, and what it keeps never costs a copy its tag for long."""

from pathlib import Path

import pytest

from governance.model import TableRef
from governance.serve import upstreams
from governance.serve.current import CurrentProject
from governance.serve.refresh import read_gently
from governance.serve.repair import Repairer
from support.estate import COLUMNS, PEOPLE, rule

COPY, SECOND = "acme.marts.copy", "acme.marts.second"


def serving(estate):
    repairer = Repairer(CurrentProject(Path("governance.yaml")), None)

    def event(name):
        estate.calls.clear()
        assert repairer.repair([TableRef.parse(name)]) == set()
        return [call.table for call in estate.calls.of("tables.get")]

    return repairer, event


@pytest.fixture
def chain(estate):
    """Nothing declares people, so its events are no repairs."""
    estate.people(tags={"email": estate.tag})
    for name in (COPY, SECOND):
        estate.bigquery.create_table(name, COLUMNS)
    estate.pipeline({COPY: f"SELECT * FROM {PEOPLE}", SECOND: f"SELECT * FROM {COPY}"})
    estate.configure()
    return estate


def test_a_model_over_shards_fetches_only_itself_and_a_new_shard(estate):
    for day in range(1, 29):
        estate.bigquery.create_table(f"acme.logs.hits_202601{day:02}", COLUMNS)
    estate.bigquery.create_table(COPY, COLUMNS)
    estate.pipeline({COPY: "SELECT * FROM `acme.logs.hits_*`"})
    estate.configure(rule("acme.logs.hits_*", hidden=True))
    _, event = serving(estate)
    assert len(event(COPY)) == 29

    estate.bigquery.rebuild(COPY)
    estate.bigquery.create_table("acme.logs.hits_20260129", COLUMNS, tags={"town": estate.tag})

    assert sorted(event(COPY)) == ["acme.logs.hits_20260129", COPY]
    assert sorted(estate.bigquery.tags(COPY)) == ["email", "town"]


def test_an_upstream_whose_event_comes_late_has_its_copies_repaired_again(chain):
    _, event = serving(chain)
    event(SECOND)
    chain.people(tags={"email": chain.tag, "town": chain.tag})
    assert (event(COPY), event(SECOND)) == ([COPY], [SECOND])

    event(PEOPLE)

    assert [sorted(chain.bigquery.tags(name)) for name in (COPY, SECOND)] == [["email", "town"]] * 2


def test_an_upstream_whose_event_never_comes_is_read_again_once_it_has_been_relied_on(chain, monkeypatch):
    repairer, event = serving(chain)
    event(COPY)
    monkeypatch.setattr(upstreams, "TRUSTED_SECONDS", 0)
    assert repairer.upstreams.due() == []
    chain.people(tags={"town": chain.tag})
    event(COPY)

    read_gently(repairer.upstreams.due(), repairer)

    assert "town" in chain.bigquery.tags(COPY)


def test_an_ordinary_rebuild_of_an_upstream_repairs_nothing_else(chain):
    _, event = serving(chain)
    for name in (COPY, SECOND):
        event(name)
    chain.bigquery.rebuild(COPY)

    assert event(COPY) == [COPY]
