import json
from dataclasses import replace

import jsonschema
import pytest
from fluidattacks_core.sarif import SarifLog
from pydantic import ValidationError

from governance.model import Location
from governance.report.model import Report
from governance.report.sarif import render
from support.reports import BROKEN, LOANS, NOTED, UNREACHABLE, ordinary, saying


def run_of(report):
    (run,) = json.loads(render(report))["runs"]
    return run


def results(*findings):
    return run_of(Report("check", "", findings))["results"]


def fingerprints(*findings):
    return [result["partialFingerprints"]["primaryLocationLineHash"] for result in results(*findings)]


def exactly(optional=(), **properties):
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def list_of(items, least=0):
    return {"type": "array", "items": items, "minItems": least, "uniqueItems": True}


def shape():
    """The part of SARIF 2.1.0 that we write, with what GitHub requires of it. OASIS's own schema is looser."""
    text, bag = {"type": "string", "minLength": 1}, {"type": "object"}
    message, level = exactly(text=text), {"enum": ["error", "warning", "note"]}
    texts = dict.fromkeys(("shortDescription", "fullDescription", "help"), message)
    rule = exactly(id=text, name=text, defaultConfiguration=exactly(level=level), **texts)
    location = exactly(
        ["logicalLocations"],
        physicalLocation=exactly(
            artifactLocation=exactly(["uriBaseId"], uri={"type": "string", "pattern": "^[!-~]+$"}, uriBaseId=text),
            region=exactly(startLine={"type": "integer", "minimum": 1}),
        ),
        logicalLocations=list_of(exactly(name=text, fullyQualifiedName=text, kind=text)),
    )
    result = exactly(
        ruleId=text,
        ruleIndex={"type": "integer", "minimum": 0},
        level=level,
        message=message,
        locations=list_of(location, 1),
        partialFingerprints=exactly(primaryLocationLineHash=text),
        properties=bag,
    )
    run = exactly(
        tool=exactly(driver=exactly(name=text, version=text, rules=list_of(rule))),
        automationDetails=exactly(id=text),
        invocations=list_of(exactly(executionSuccessful={"type": "boolean"}), 1),
        results=list_of(result),
        properties=bag,
    )
    return exactly(**{"$schema": text}, version={"const": "2.1.0"}, runs=list_of(run, 1))


REPORTS = [ordinary(), saying("a b{0}[c](1)é"), Report("check", "Clean.")]


@pytest.mark.parametrize("report", REPORTS)
def test_it_has_the_shape_of_sarif(report):
    jsonschema.validate(json.loads(render(report)), shape())


def read_sarif(text):
    """With an object model that is generated from OASIS's schema."""
    return SarifLog.model_validate_json(text, strict=True, by_name=False)


@pytest.mark.parametrize("report", REPORTS)
def test_it_fits_the_standards_object_model(report):
    (run,) = read_sarif(render(report)).runs
    assert run.tool.driver.name == "pipeline-governance"


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ('"version": "2.1.0"', '"version": "2.0.0"', "enum"),
        ('"level": "note"', '"level": "info"', "enum"),
        ('"startLine": 12', '"startLine": 0', "greater_than_equal"),
        ('"startLine": 12', '"startLine": "12"', "int_type"),
        ('"ruleId"', '"ruleName"', "extra_forbidden"),
        ('"executionSuccessful": true', "", "missing"),
    ],
)
def test_the_object_model_refuses_what_is_not_sarif(right, wrong, fault):
    with pytest.raises(ValidationError) as refusal:
        read_sarif(render(ordinary()).replace(right, wrong))
    assert fault in [error["type"] for error in refusal.value.errors()]


def test_a_result_has_its_rule_level_and_real_line():
    run = run_of(replace(ordinary(), changes=()))
    assert [result["level"] for result in run["results"]] == ["error", "warning", "warning", "note"]
    for result in run["results"]:
        assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
    assert run["results"][0]["message"]["text"] == "The key points nowhere.\nName its parent."
    assert run["results"][0]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "models/my%20loans.yml", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 12},
    }
    assert run["results"][1]["properties"]["details"] == {"category": "contact", "confidence": 0.95}


def test_a_finding_without_a_file_points_at_the_config_and_names_its_column():
    report = Report("scan", "", (BROKEN("m", table=LOANS, column="a.b"),), config_file="data/governance.yaml")
    (location,) = run_of(report)["results"][0]["locations"]
    assert location["physicalLocation"]["artifactLocation"]["uri"] == "data/governance.yaml"
    assert location["logicalLocations"][0]["fullyQualifiedName"] == "acme.raw.loans.a.b"


def test_a_file_outside_the_working_directory_has_a_full_uri(tmp_path):
    (result,) = results(BROKEN("m", at=Location((tmp_path / "a.yml").as_posix(), 2)))
    assert result["locations"][0]["physicalLocation"]["artifactLocation"] == {"uri": (tmp_path / "a.yml").as_uri()}


def test_fingerprints_outlive_moved_lines_and_changed_counts_and_never_collide():
    def findings(number):
        at = Location("a.yml", number)
        twin = BROKEN(f"{number} keys", table=LOANS, at=at)
        return twin, twin, BROKEN("m", table=LOANS, column="c", at=at), NOTED(f"{number:,} columns"), NOTED("other")

    assert fingerprints(*findings(1)) == fingerprints(*findings(2000))
    assert len(set(fingerprints(*findings(1)))) == 5


def test_a_hidden_column_that_is_readable_is_an_error_until_applied():
    first = run_of(ordinary())["results"][0]
    assert (first["ruleId"], first["level"]) == ("tag-pending", "error")
    assert "tag-pending" not in render(replace(ordinary(), applied=True))


def test_a_waived_finding_opens_no_alert():
    assert "town" not in render(ordinary())


def test_a_run_that_did_not_finish_says_so():
    reports = ordinary(), Report("scan", "", (UNREACHABLE("m"),)), Report("check", "", (BROKEN("m"),), stop_status=2)
    assert [run_of(report)["invocations"][0]["executionSuccessful"] for report in reports] == [True, False, False]


def test_users_text_makes_no_link_or_placeholder():
    assert results(BROKEN("{0} [a](https://example.org)"))[0]["message"]["text"] == r"{{0}} \[a\](https://example.org)"
    assert results(BROKEN("tables[0]"))[0]["message"]["text"] == "tables[0]"
