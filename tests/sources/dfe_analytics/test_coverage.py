"""A key that is hidden today is in the `data` of every older event, which only `audit` reads."""

import pytest

from support.dfe_corpus import call, entity, key


@pytest.mark.parametrize("hidden", [True, False])
def test_a_run_says_that_it_has_not_looked_in_data(estate, write, hidden):
    write("calls.json", [call(entity("members", key("email", hidden=hidden)), tag=estate.tag)])
    estate.configure(sources=[{"type": "dfe-analytics", "path": "calls.json", "project": "acme", "dataset": "df"}])
    _, not_covered = estate.run("sync").json["coverage"]
    assert ("streamed in `data`, which `audit` looks for" in not_covered) == hidden
