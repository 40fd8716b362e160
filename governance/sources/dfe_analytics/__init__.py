"""The `dfe-analytics` source: the tables that calls of dfe-analytics-dataform generate."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from governance.codes import config as config_codes
from governance.codes import dfe_analytics as codes
from governance.config import Config
from governance.config.dfe_analytics import DfeAnalyticsSource
from governance.files import locate, read_json, read_text
from governance.findings import Finding, InputError, Severity
from governance.model import DeclaredTable, Location, TableRef
from governance.sources import Declared
from governance.sources.dfe_analytics.engine import Evaluation, RawCall, evaluate
from governance.sources.dfe_analytics.lines import LiteralIndex, ScriptPlace
from governance.sources.dfe_analytics.parameters import CallReader
from governance.sources.dfe_analytics.repository import PACKAGE, Installed, find_root, installed_package, project_config
from governance.sources.dfe_analytics.tables import Derivation
from governance.sources.protection import listed
from governance.tag_names import same_tag


def read(source: DfeAnalyticsSource, config: Config) -> Declared:
    keys = ("sources", config.sources.index(source), "path") if source in config.sources else ()
    at = config.where(*keys)
    path = Path(os.path.normpath(config.resolve(source.path).absolute()))
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long
        remedy = "Give a Dataform repository, a .js file or a .json file, relative to this file."
        raise InputError(config_codes.FILE_UNREADABLE(f"{source.path} does not exist.", remedy, at=at))
    root = find_root(path)
    settings = project_config(root, source, at)
    package = installed_package(root)
    evaluation = _recorded_calls(root, path, settings, package)

    reader = CallReader(LiteralIndex(evaluation.texts), settings, package, config.policy_tags.hidden)
    calls = [reader.read(raw.parameters, ScriptPlace(raw.at)) for raw in evaluation.calls]
    derivations = [Derivation(call) for call in calls if call]
    findings = [*evaluation.findings, *reader.findings, *_name_clashes(derivations)]
    if not calls and not _has_error(findings):
        findings.append(_no_call(source, at))
    if _has_error(findings):
        raise InputError(*dict.fromkeys(findings))

    tables: dict[TableRef, DeclaredTable] = {}
    for derivation in derivations:
        folder = _folder(root, derivation.call.made_at)
        tables |= {table.ref: replace(table, folder=folder) for table in derivation.generated}
    findings += [finding for each in derivations for finding in each.findings]
    if source.tag_raw_tables:
        findings += _add_raw_tables(tables, derivations)
    streams = tuple(each.stream() for each in derivations)
    return Declared(tuple(tables.values()), tuple(dict.fromkeys(findings)), streams)


def _recorded_calls(root: Path, path: Path, settings: dict[str, Any], package: Installed) -> Evaluation:
    if path.suffix.lower() != ".json" or path.is_dir():
        return evaluate(root, path, settings, package)
    data = read_json(path, "It should be a list with one object of parameters for each call.")
    at = locate(path)
    calls = [RawCall(each, at) for each in listed(data) if each is not None]
    return Evaluation(calls, texts={at.file: read_text(path)})


def _folder(root: Path, at: Location) -> str | None:
    file, definitions = Path(at.file).absolute(), root / "definitions"
    if not file.is_relative_to(definitions):
        return None
    return "/".join(file.relative_to(definitions).parts[:-1]) or None


def _has_error(findings: list[Finding]) -> bool:
    return any(finding.severity is Severity.ERROR for finding in findings)


def _no_call(source: DfeAnalyticsSource, at: Location) -> Finding:
    return codes.CALL_MISSING(
        f'No call of {PACKAGE} was found in "{source.path}".',
        "Point path at the repository whose definitions/ folder holds the call, or at that file.",
        at=at,
    )


def _name_clashes(derivations: list[Derivation]) -> Iterator[Finding]:
    """Dataform refuses these too. One finding for each pair of declarations."""
    first: dict[TableRef, DeclaredTable] = {}
    reported = set()
    for table in (table for each in derivations for table in each.generated):
        other = first.setdefault(table.ref, table)
        pair = (other.declared_at, table.declared_at)
        if other is not table and pair not in reported:
            reported.add(pair)
            yield codes.PARAMETER_INVALID(
                f"{table.ref.name} would be generated twice: here, and from {other.declared_at}.",
                "Give each call its own eventSourceName, and list each entity and custom event once.",
                at=table.declared_at,
            )


def _add_raw_tables(tables: dict[TableRef, DeclaredTable], derivations: list[Derivation]) -> list[Finding]:
    """Calls may share an input. Its column takes the first call's tag, those that name their own tag coming first."""
    findings = []
    for derivation in sorted(derivations, key=lambda each: (not each.call.tag, not each.hides_something)):
        for table in derivation.raw_tables():
            known = tables.setdefault(table.ref, table)
            columns = dict(known.columns)
            for key, column in table.columns.items():
                kept = columns.setdefault(key, column)
                if not kept.policy_tag and column.policy_tag:
                    columns[key] = column
                elif derivation.hides_something and not same_tag(kept.policy_tag, column.policy_tag):
                    findings.append(
                        codes.TAG_SIDESTEPPED(
                            f"{table.ref}.{column.path} is shared with another call and takes its tag, "
                            f"{kept.policy_tag}, although this call hides values under {column.policy_tag}.",
                            "A column takes one tag. Give both calls the same tag, or each its own table.",
                            table=table.ref,
                            column=column.path,
                            at=column.declared_at,
                        )
                    )
            days = known.retention_days if known.retention_days == table.retention_days else None
            tables[table.ref] = replace(known, columns=columns, retention_days=days)
    return findings
