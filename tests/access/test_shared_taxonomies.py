"""Two environments may declare one taxonomy, each with its own readers."""

import pytest

from governance.access import READER
from support.taxonomies import ANALYSTS, PIPELINE

CI = "serviceAccount:ci@acme.iam.gserviceaccount.com"
STRANGER = "user:stranger@example.org"


def environments(reader=CI, **tag):
    tags = {"hidden": {"readers": [reader], **tag}}
    own = {"name": "members", "project": "acme", "locations": ["europe-west2"], "tags": tags}
    return {"prod": {"datasets": "acme.crm"}, "ci": {"datasets": "acme.pr_${PR:-1}", "taxonomies": [own]}}


@pytest.mark.parametrize("last", ["prod", "ci"])
def test_each_removes_only_the_readers_that_neither_lists(taxonomy, last):
    masked = {"readers": [PIPELINE], "mask": {"rule": "always_null", "readers": [ANALYSTS]}}
    taxonomy.declare(tags={"Hidden": masked}, environments=environments())
    for name in ("prod", "ci"):
        assert taxonomy.run("sync", "--env", name).findings("reader-unlisted") == []
    taxonomy.iam.grant(taxonomy.tag(), READER, STRANGER)

    assert taxonomy.run("sync", "--env", last, "--remove-readers").status == 0
    assert (taxonomy.readers(), list(taxonomy.masks().values())) == ({PIPELINE, CI}, [{ANALYSTS}])


def test_none_is_removed_while_the_other_s_are_not_known(taxonomy, monkeypatch):
    taxonomy.declare(environments=environments("serviceAccount:${CI_ACCOUNT}"))
    taxonomy.run("sync", "--env", "prod")
    for member in (CI, STRANGER):
        taxonomy.iam.grant(taxonomy.tag(), READER, member)
    outcome = taxonomy.run("sync", "--env", "prod", "--remove-readers")
    assert (len(outcome.findings("reader-unlisted")), taxonomy.readers()) == (2, {PIPELINE, CI, STRANGER})

    monkeypatch.setenv("CI_ACCOUNT", CI.partition(":")[2])
    taxonomy.run("sync", "--env", "prod", "--remove-readers")
    assert taxonomy.readers() == {PIPELINE, CI}


def test_an_environment_that_may_not_change_the_taxonomy_has_no_say(taxonomy):
    own = {"name": "Members", "project": "acme", "locations": ["europe-west2"], "tags": {"Hidden": {"readers": [CI]}}}
    declared = {"prod": {"datasets": "acme.crm", "taxonomies": [own]}, "ci": {"datasets": "acme-ci.*"}}
    taxonomy.declare(environments=declared)
    taxonomy.run("sync", "--env", "prod")
    taxonomy.iam.grant(taxonomy.tag(), READER, PIPELINE)
    taxonomy.run("sync", "--env", "prod", "--remove-readers")
    assert taxonomy.readers() == {CI}


def test_a_reader_that_a_variable_names_for_each_environment_stays(taxonomy, monkeypatch):
    environments = {"prod": {"datasets": "acme.crm"}, "staging": {"datasets": "acme.staging"}}
    taxonomy.declare(tags={"Hidden": {"readers": ["serviceAccount:${ACCOUNT}"]}}, environments=environments)
    monkeypatch.setenv("ACCOUNT", PIPELINE.partition(":")[2])
    assert taxonomy.run("sync", "--env", "prod").status == 0
    monkeypatch.setenv("ACCOUNT", "staging@acme.iam.gserviceaccount.com")
    taxonomy.run("sync", "--env", "staging", "--remove-readers")
    assert PIPELINE in taxonomy.readers()
