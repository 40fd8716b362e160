"""Users' files, read within limits. Every failure is an InputError that names the file."""

import json
import os
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import from_json
from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from governance.buckets import Address, fetch
from governance.codes import config as codes
from governance.findings import InputError
from governance.model import Location

MEGABYTE = 1024 * 1024
MAX_TEXT_BYTES = 10 * MEGABYTE
MAX_YAML_BYTES = 4 * MEGABYTE
MAX_JSON_BYTES = 512 * MEGABYTE
MAX_YAML_DEPTH = 64
MAX_YAML_VALUES = 1_000_000
MAX_YAML_EXPANDED_BYTES = 32 * MEGABYTE
_SMALL_JSON_BYTES = 32 * MEGABYTE

# A secret that starts with * or ! is read as an alias or a tag, which the parser's error then names.
_NAMES_UNQUOTED_TEXT = re.compile(r"(undefined alias|undefined tag handle|constructor for the tag) .*", re.DOTALL)

File = Path | Address
KeyPath = tuple[str | int, ...]
ObjectHook = Callable[[dict[str, Any]], Any]


def locate(path: File, line: int | None = None) -> Location:
    """Name a file from the working directory, where editors and CI annotations look for it."""
    if isinstance(path, Address):
        return Location(path.url, line)
    absolute, here = Path(os.path.normpath(path.absolute())), Path.cwd()
    return Location((absolute.relative_to(here) if absolute.is_relative_to(here) else absolute).as_posix(), line)


def read_bytes(path: File, limit: int) -> bytes:
    content = fetch(path, limit) if isinstance(path, Address) else _read_local(path, limit)
    if content is None or len(content) > limit:
        raise _past_limit(path, f"is larger than {limit // MEGABYTE} MB")
    return content


def _read_local(path: Path, limit: int) -> bytes | None:
    try:
        size = path.stat().st_size
        if size > limit:
            return None
        with path.open("rb") as file:
            # A pipe or a device reports no size, so the read is bounded too.
            return file.read((size or limit) + 1)
    except (OSError, ValueError) as error:
        raise _unreadable(path, f"cannot be read: {getattr(error, 'strerror', error)}") from error


def read_text(path: File) -> str:
    try:
        return read_bytes(path, MAX_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _unreadable(path, "is not UTF-8 text", "Save it as UTF-8.", line) from error


def read_json(path: File, remedy: str | None = None, object_hook: ObjectHook | None = None) -> Any:
    """The remedy says which file is wanted, for when this one does not parse.

    The hook is for saving memory, so it may not be called for a small file.
    """
    try:
        return _read_json(path, object_hook)
    except json.JSONDecodeError as error:
        raise _unreadable(path, f"is not valid JSON: {error.msg}", remedy, error.lineno) from error
    except ValueError as error:
        raise _unreadable(path, f"is not valid JSON: {error}", remedy) from error
    except RecursionError as error:
        raise _past_limit(path, "is nested too deeply") from error
    except MemoryError as error:
        raise _past_limit(path, "does not fit in the memory that this process may use") from error


def _read_json(path: File, object_hook: ObjectHook | None) -> Any:
    content = read_bytes(path, MAX_JSON_BYTES)
    return parse_json(content) if len(content) <= _SMALL_JSON_BYTES else json.loads(content, object_hook=object_hook)


def parse_json(content: str | bytes) -> Any:
    try:
        return from_json(content)
    except ValueError:
        # That is nearly twice as quick, but refuses some of what Python reads, and has no line in its errors.
        return json.loads(content)


def write_text(path: Path, text: str, mode: str = "w") -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(codes.FILE_UNWRITABLE(f"{path} cannot be written: {error.strerror}.")) from error


@dataclass(frozen=True)
class YamlFile:
    path: Path
    data: Any
    lines: Mapping[KeyPath, int]

    def where(self, *keys: str | int) -> Location:
        """The line of this key, or of its nearest ancestor that the file has."""
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return locate(self.path, self.lines.get(keys))


class _PlainConstructor(SafeConstructor):
    """Gives only what JSON can hold. Dates stay as they were typed."""

    def construct_scalar(self, node: Any) -> Any:
        # JSON, which is also YAML, escapes an emoji as two halves, and the parser does not join them.
        return super().construct_scalar(node).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def check_mapping_key(self, node: Any, key_node: Any, mapping: Any, key: Any, value: Any) -> bool:
        # The parser's own error quotes both values, and they may be secrets.
        if key in mapping:
            raise ConstructorError(None, None, f'found duplicate key "{key}"', key_node.start_mark)
        return True

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, TypeError, LookupError, AssertionError):
            # The parser raises plain errors, with the value in them, for such as `!!int x`.
            raise ConstructorError(None, None, "found a value that does not fit its type", node.start_mark) from None


_PlainConstructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
for _tag in ("binary", "omap", "pairs", "set"):
    _PlainConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_undefined)


class _LastKeyWins(_PlainConstructor):
    def check_mapping_key(self, node: Any, key_node: Any, mapping: Any, key: Any, value: Any) -> bool:
        return True


def read_yaml(path: File, *, last_key_wins: bool = False) -> YamlFile:
    """A key that is written twice is an error, except in the files of a tool that takes the last, as dbt does."""
    content = read_bytes(path, MAX_YAML_BYTES)
    # The parser would take a minute to reach the limit on values.
    if content.count(b"\n") + content.count(b",") > MAX_YAML_VALUES:
        raise _past_limit(path, f"has more than {MAX_YAML_VALUES:,} lines and list items")
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _LastKeyWins if last_key_wins else _PlainConstructor
    try:
        with warnings.catch_warnings(action="ignore"):  # They quote the lines that they are about.
            root = yaml.compose(content)
        if root is None:
            return YamlFile(Path(str(path)), None, {})
        lines = _index_lines(path, root)
        return YamlFile(Path(str(path)), yaml.constructor.construct_document(root), lines)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        remedy = "Indent with spaces, not tabs." if r"'\t'" in str(error.problem) else None
        problem, is_unquoted = _NAMES_UNQUOTED_TEXT.subn(r"\1", str(error.problem))
        if is_unquoted:
            remedy = "Put text that starts with * or ! in quotes."
        raise _unreadable(path, f"is not valid YAML: {problem}", remedy, line) from None
    except RecursionError as error:
        raise _past_limit(path, f"is nested more than {MAX_YAML_DEPTH} deep") from error
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError) as error:
        first_line = str(error).partition("\n")[0]
        raise _unreadable(path, f"is not valid YAML: {first_line}") from error


def _index_lines(path: File, root: Node) -> dict[KeyPath, int]:
    """Walk the document with its aliases expanded, which is also what bounds them."""
    lines: dict[KeyPath, int] = {}
    pending: list[tuple[KeyPath, Node]] = [((), root)]
    seen = size = 0
    while pending:
        keys, node = pending.pop()
        if len(keys) > MAX_YAML_DEPTH:
            raise _past_limit(path, f"is nested more than {MAX_YAML_DEPTH} deep")
        children: list[tuple[str | int, Node, Node]] = []
        if isinstance(node, MappingNode):
            children = [(key.value if isinstance(key.value, str) else "?", key, value) for key, value in node.value]
        elif isinstance(node, SequenceNode):
            # A dash with nothing after it is a typo, not an item.
            node.value = [item for item in node.value if item.value != "" or not item.tag.endswith(":null")]
            children = [(index, item, item) for index, item in enumerate(node.value)]
        seen += len(children)
        if seen > MAX_YAML_VALUES:
            raise _past_limit(path, f"holds more than {MAX_YAML_VALUES:,} values once its aliases are expanded")
        for name, marked, child in children:
            size += len(str(name)) + (len(child.value) if isinstance(child.value, str) else 0)
            lines[(*keys, name)] = marked.start_mark.line + 1
            pending.append(((*keys, name), child))
        if size > MAX_YAML_EXPANDED_BYTES:
            megabytes = MAX_YAML_EXPANDED_BYTES // MEGABYTE
            raise _past_limit(path, f"is larger than {megabytes} MB once its aliases are expanded")
    return lines


def _unreadable(path: File, problem: str, remedy: str | None = None, line: int | None = None) -> InputError:
    return InputError(codes.FILE_UNREADABLE(f"{path.name or path} {problem}.", remedy, at=locate(path, line)))


def _past_limit(path: File, problem: str) -> InputError:
    return InputError(codes.LIMIT_EXCEEDED(f"{path.name} {problem}.", at=locate(path)))
