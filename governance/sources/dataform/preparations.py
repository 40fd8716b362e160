"""The tables that a data preparation fills: its destinations, and the error table for the rows that it rejects."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from governance.model import TableRef
from governance.sources.artifacts import WrongFile
from governance.sources.json_fields import Json, mapping, objects, text

MAX_VALIDATIONS = 100

# Dataform marks a pipe operator that can reject rows with a comment, such as /* @@VALIDATION */.
_MARKED_STEP = re.compile(r"\|>\s*+/\*\s*+@@")
# Only a subquery or a stored function lets a step's expression read a table that is no node's source.
_MAY_READ = re.compile(r"\bselect\b|\(\s*+from\b|\.[\w`]++\s*+\(", re.IGNORECASE)

RefReader = Callable[[Json], TableRef]


class Preparation(NamedTuple):
    destinations: tuple[TableRef, ...]
    error_table: TableRef | None = None
    query: tuple[str, ...] = ()
    """Empty for one that is written in YAML."""
    rejected: tuple[str, ...] = ()
    """The queries whose rows the error table can hold."""
    sources: tuple[TableRef, ...] = ()
    unreadable: str | None = None


def read_preparation(ref: TableRef, body: Json, read_ref: RefReader) -> Preparation:
    """The load mode only decides which rows are kept, so it is not read."""
    definition = mapping(body, "contentsSql") or body
    written = mapping(definition, "errorTable")
    error_table = read_ref(mapping(written, "target") or written) if written else None
    others = [each for each in map(read_ref, objects(body, "targets")) if each != error_table]
    found = Preparation(tuple(dict.fromkeys([ref, *others])), error_table)
    query = text(definition, "query")
    if query.strip():
        return _from_sql(found, query)
    try:
        return _from_yaml(found, text(body, "dataPreparationYaml") or text(body, "contentsYaml"))
    except (YAMLError, WrongFile, RecursionError, ValueError, TypeError, LookupError, AssertionError):
        return found._replace(unreadable="its YAML cannot be understood")


def _from_sql(found: Preparation, query: str) -> Preparation:
    """Google does not document an error table's columns, so it takes those of each stage at which a row can fail."""
    starts = [step.start() for step in _MARKED_STEP.finditer(query)]
    stages = [query[:start] for start in starts[:MAX_VALIDATIONS]]
    # What a rule hides in the destination is hidden in the rows that were meant for it.
    rejected = (*stages, query, f"SELECT * FROM `{found.destinations[0]}`")
    is_too_long = found.error_table and len(starts) > MAX_VALIDATIONS
    unreadable = f"it has more than {MAX_VALIDATIONS} validation steps" if is_too_long else None
    return found._replace(query=(query,), rejected=rejected, unreadable=unreadable)


def _from_yaml(found: Preparation, written: str) -> Preparation:
    """Its steps are not SQL, so only the tables at each end are known."""
    definition = YAML(typ="safe", pure=True).load(written) or {}
    if not isinstance(definition, dict):
        raise WrongFile

    def tables(parents: list[Json], key: str = "table") -> list[TableRef]:
        home = found.destinations[0]
        return [
            TableRef(text(each, "project") or home.project, text(each, "dataset") or home.dataset, text(each, "table"))
            for each in (mapping(parent, key) for parent in parents)
            if text(each, "table")
        ]

    nodes = objects(definition, "nodes")
    sources = tables([mapping(node, "source") for node in nodes])
    destinations = tables([mapping(node, "destination") for node in nodes])
    error_table = next(iter(tables([mapping(definition, "configuration")], "errorTable")), found.error_table)
    names_every_input = bool(sources) and not _MAY_READ.search(written)
    return Preparation(
        tuple(dict.fromkeys([*found.destinations, *destinations])),
        error_table,
        sources=tuple(sources),
        unreadable=None if names_every_input else "it is not written in SQL, and may read tables that it does not list",
    )
