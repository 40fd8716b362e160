"""Where the cache and its secret are kept."""

import pytest

from governance.resolve.cache_file import NAME

GRAPH = {"tables": [{"target": {"database": "p", "schema": "d", "name": "t"}, "type": "table", "query": "SELECT 1 a"}]}


@pytest.fixture
def check(write, run, tmp_path, monkeypatch):
    """Gives the folders in which a run has left a cache."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("XDG_STATE_HOME")

    def check(setting=True):
        write("project/graph.json", GRAPH)
        config = {"sources": [{"type": "dataform", "path": "graph.json"}], "lineage": {"cache": setting}}
        assert run("check", "--config", write("project/governance.yaml", config)).status == 0
        return [path.parent.relative_to(tmp_path).as_posix() for path in tmp_path.rglob(NAME)]

    return check


@pytest.mark.parametrize(
    ("setting", "folders"), [(True, ["home/.cache/pipeline-governance"]), ("kept", ["project/kept"]), (False, [])]
)
def test_the_setting(check, setting, folders):
    assert check(setting) == folders


@pytest.mark.parametrize(("secret", "folders"), [("", []), ("short", []), ("s" * 32, ["project/kept"])])
def test_ci_needs_the_variable(check, monkeypatch, tmp_path, secret, folders):
    monkeypatch.setenv("CI", "true")
    monkeypatch.setenv("GOVERNANCE_CACHE_SECRET", secret)
    assert check("kept") == folders
    assert not (tmp_path / "home").exists()


def test_the_secret_is_never_in_the_caches_folder(check):
    assert check("../home") == []


def test_the_secret_is_never_in_the_repository(check, tmp_path):
    (tmp_path / ".git").mkdir()
    assert check() == []


def test_a_secret_that_others_can_read_is_refused(check, tmp_path):
    check("first")
    (tmp_path / "home/.local/state/pipeline-governance/cache-secret").chmod(0o644)
    assert check("second") == ["project/first"]
