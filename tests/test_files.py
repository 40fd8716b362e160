import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from governance import files
from governance.findings import InputError

BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]\n" for level in range(1, 12)
)


def refusal(read, path):
    with pytest.raises(InputError) as caught:
        read(path)
    [finding] = caught.value.findings
    return finding


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_read_the_same_however_they_were_saved(write, encoding, newline):
    path = write("file", "")
    path.write_bytes("a: é\nb:\n  -\n  - 2026-01-31\n".replace("\n", newline).encode(encoding))
    document = files.read_yaml(path)
    assert (document.data, document.where("b", 0, "deeper").line) == ({"a": "é", "b": ["2026-01-31"]}, 4)
    path.write_bytes('{\n"a": "é"}'.replace("\n", newline).encode(encoding))
    assert files.read_json(path) == {"a": "é"}


@pytest.mark.parametrize(
    ("text", "line"),
    [("a: 1\n\tb: 2\n", 2), ("a: 1\nb: 2\na: 3\n", 3), ("a: *nowhere\n", 1), ("a: !!python/name:os.system\n", 1)],
)
def test_bad_yaml_is_refused_at_its_line(write, text, line):
    path = write("bad.yaml", "")
    path.write_text(text)
    finding = refusal(files.read_yaml, path)
    assert (finding.code.name, finding.at) == ("file-unreadable", ("bad.yaml", line))


@pytest.mark.parametrize(
    "text",
    [
        BOMB,
        f"[&a {'x' * 10_000}, &b [{'*a, ' * 100}], {'*b, ' * 100}]",
        "&a [*a]",
        "[" * 100 + "]" * 100,
        "[" * 100_000,
        "#" * (files.MAX_YAML_BYTES + 1),
        "- a\n" * (files.MAX_YAML_VALUES + 1),
    ],
    ids=["aliases", "aliased text", "cycle", "deep", "very deep", "large", "long"],
)
def test_yaml_past_a_limit_is_refused(write, text):
    assert refusal(files.read_yaml, write("big.yaml", text)).code.name == "limit-exceeded"


def test_json_nested_too_deeply_is_refused(write):
    assert refusal(files.read_json, write("deep.json", "[" * 100_000)).code.name == "limit-exceeded"


def test_a_folder_or_a_missing_file_is_named(tmp_path):
    assert "No such file" in refusal(files.read_text, tmp_path / "absent.js").message
    assert "directory" in refusal(files.read_json, tmp_path).message


PIECES = st.sampled_from(
    [*"[]{}:,-?&*!|>'\"%#\n\n  \tab1", "<<: ", "!!int ", "!!set ", "!!binary ", "&a ", "*a", "---\n", "- ", ": "]
)


@settings(max_examples=600)
@given(content=st.lists(PIECES, max_size=20).map(lambda pieces: "".join(pieces).encode()) | st.binary(max_size=20))
def test_any_bytes_give_data_or_a_clean_error(tmp_path, content):
    path = tmp_path / "fuzz"
    path.write_bytes(content)
    with suppress(InputError):
        assert files.read_yaml(path).where("anything").file.endswith("fuzz")
    with suppress(InputError):
        assert json.dumps(files.read_json(path))


@pytest.mark.parametrize("small_bytes", [0, 1_000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ['"\\ud83d"', '{"a": 1, "a": "é"}', f"[NaN, -Infinity, 0.1, 1e400, -0.0, {10**30}]"])
def test_json_of_any_size_is_read_as_python_reads_it(text, encoding, small_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr("governance.files._SMALL_JSON_BYTES", small_bytes)
    (tmp_path / "a.json").write_text(text, encoding)
    assert repr(files.read_json(tmp_path / "a.json")) == repr(json.loads(text))
