import pytest

from governance.findings import InputError, ServiceError
from governance.sandbox.http import serve_http
from governance.sandbox.protocol import Refusal
from support.pipelines import TAG, Read, target

DATAFORM_REPOSITORY = "projects/acme/locations/europe-west2/repositories/hire"
RESULT = f"{DATAFORM_REPOSITORY}/compilationResults/1"
RELEASE = f"{DATAFORM_REPOSITORY}/releaseConfigs/production"
DESCRIPTOR = {"columns": [{"path": ["phone"], "bigqueryPolicyTags": [TAG]}], "bigqueryLabels": {"cost_centre": "a"}}
RIDERS = {"target": target("riders"), "relation": {"relationType": "TABLE", "relationDescriptor": DESCRIPTOR}}


@pytest.fixture
def api(monkeypatch, write):
    """The answers of a Dataform API on loopback, by resource and page token. A list is used up in turn."""
    answers = {
        RELEASE: {"releaseCompilationResult": RESULT},
        RESULT: {"name": RESULT},
        f"{RESULT}:query": {"compilationResultActions": [RIDERS], "nextPageToken": "2"},
        f"{RESULT}:query2": {"compilationResultActions": [{"target": target("raw"), "declaration": {}}]},
    }

    def answer(request):
        found = answers[request.path.removeprefix("/v1/") + request.params.get("pageToken", "")]
        found = found.pop(0) if isinstance(found, list) else found
        if isinstance(found, Refusal):
            raise found
        return found

    with serve_http(answer, 0) as address:
        monkeypatch.setenv("DATAFORM_EMULATOR_HOST", f"http://{address}")
        yield answers


@pytest.mark.parametrize("name", [RESULT, RELEASE])
def test_every_page_is_fetched(api, name):
    found = Read("dataform", compilation_result=name)
    assert {name: table.definition.role for name, table in found.tables.items()} == {
        "riders": "table",
        "raw": "declaration",
    }
    assert (found["riders"].columns["phone"].policy_tag, found["riders"].labels) == (TAG, {"cost_centre": "a"})


def test_a_result_with_compile_errors_is_refused(api):
    api[RESULT] = {"compilationErrors": [{"path": "definitions/t.sqlx", "message": "Syntax error"}]}
    with pytest.raises(InputError, match=r"definitions/t\.sqlx: .*Syntax error"):
        Read("dataform", compilation_result=RESULT)


def test_a_release_that_was_never_compiled(api):
    api[RELEASE] = {}
    with pytest.raises(InputError, match="no compilation result yet"):
        Read("dataform", compilation_result=RELEASE)


def test_a_passing_failure_is_retried(api):
    api[RESULT] = [Refusal(503, "backendError", "Try again"), api[RESULT]]
    assert len(Read("dataform", compilation_result=RESULT).tables) == 2


def test_a_refused_page_gives_no_partial_graph(api):
    api[f"{RESULT}:query2"] = Refusal(403, "accessDenied", "Permission denied")
    with pytest.raises(ServiceError) as raised:
        Read("dataform", compilation_result=RESULT)
    assert "roles/dataform.viewer" in raised.value.findings[0].remedy
