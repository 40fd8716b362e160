import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from governance import codes
from governance.config import Config
from governance.files import YamlFile
from governance.findings import InputError
from governance.workflow.project import load_config


def errors_of(write, text):
    with pytest.raises(InputError) as caught:
        load_config(write("governance.yaml", text))
    return [(finding.at.line, finding.message) for finding in caught.value.findings]


def test_every_error_is_reported_at_its_line_with_a_suggestion(write):
    text = """\
        sources:
          - type: dbt
            pth: manifest.json
        tables:
          -
          - match: people
            ownr: sales
            columns:
              home.town: {hiden: true}
              email: {hidden: "no"}
              phone: {hidden: true, not_pii: Shared.}
              pay: {policy_tag: projects/acme/taxonomies/1}
        findings:
          severity: {rule-unmached: error}
          waive:
            - {code: hidden-column-exposed, reason: Busy.}
        """
    expected = [
        (2, "sources[0].path: This key is required."),
        (3, 'Did you mean "path"?'),
        (7, 'Did you mean "owner"?'),
        (9, 'Did you mean "hidden"?'),
        (10, "Expected true or false."),
        (11, "cannot be both hidden and visible"),
        (12, "is not a policy tag"),
        (14, 'Did you mean "rule-unmatched"?'),
        (16, "can be neither waived"),
    ]
    errors = errors_of(write, text)
    assert [line for line, _ in errors] == [line for line, _ in expected]
    assert [message for (_, message), (_, part) in zip(errors, expected, strict=True) if part not in message] == []


def test_an_exemption_needs_its_reason(write):
    for reason in ("true", "''"):
        [(_, message)] = errors_of(write, f"tables: [{{match: a, columns: {{b: {{not_pii: {reason}}}}}}}]")
        assert "not_pii" in message


def test_empty_entries_say_nothing(write):
    config = load_config(write("governance.yaml", "sources:\npolicy_tags:\ntables:\n  -\n  - match: a\n    owner:\n"))
    assert (config.sources, [rule.owner for rule in config.tables]) == ((), [None])


def test_without_a_config_the_way_to_one_is_given(run):
    result = run("plan")
    assert result.status == 2 and "governance init" in result.stdout


def test_no_two_kinds_of_finding_share_a_code():
    declared = [code for part in codes.by_part().values() for code in part]
    assert len({code.name for code in declared}) == len(set(declared))


SCHEMA = Config.model_json_schema()
KEYS = sorted({key for each in [SCHEMA, *SCHEMA["$defs"].values()] for key in each.get("properties", ())})
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "dbt", "a.b.c", "(", "error"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS) | st.integers(0, 1) | st.none(), inner, max_size=4)
    ),
)


@settings(max_examples=400)
@given(data=st.dictionaries(st.sampled_from(sorted(Config.model_fields)), VALUES, max_size=2) | VALUES)
def test_any_data_gives_a_config_or_a_clean_error(data):
    with suppress(InputError):
        assert isinstance(Config.parse(YamlFile(Path("governance.yaml"), data, {})), Config)


@pytest.mark.parametrize(
    "text",
    [
        "datahub:\n  token: s3cret\n  token: s3cret2\n",
        "datahub: {sink: {config: {token: s3cret}}}\ndatahub: {sink: {config: {token: s3cret2}}}\n",
        "datahub:\n  token: *s3cret\n",
        "datahub:\n  token: !s3cret\n",
        "datahub:\n  token: !s3cret!x y\n",
        "datahub:\n  token: !!int s3cret\n",
        "datahub:\n  token: !!bool s3cret\n",
        "datahub:\n  token: &s3cret a\n  other: &s3cret b\n",
        "datahub: {token:s3cret}\n",
        'datahub:\n  token: "s3cret\n',
    ],
)
def test_an_error_in_the_config_shows_no_value(write, run, recwarn, text):
    write("governance.yaml", text)
    result = run("check")
    assert result.status == 2 and re.search(r"governance.yaml:\d", result.stdout)
    assert "s3cret" not in result.stdout + result.stderr + "".join(str(each.message) for each in recwarn)
