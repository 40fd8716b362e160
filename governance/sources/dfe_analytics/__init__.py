"""The `dfe-analytics` source: the tables that calls of dfe-analytics-dataform generate."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from governance.buckets import Address
from governance.codes import config as config_codes
from governance.codes import dfe_analytics as codes
from governance.config import Config
from governance.config.dfe_analytics import DfeAnalyticsSource
from governance.files import File, locate, read_json, read_text
from governance.findings import Finding, InputError, Severity
from governance.hints import did_you_mean
from governance.model import DeclaredTable, Location, TableRef
from governance.sources import Declared, KnownAction, Repository
from governance.sources.dfe_analytics.call import PackageCall
from governance.sources.dfe_analytics.engine import RawCall
from governance.sources.dfe_analytics.evaluation import Evaluation, evaluate
from governance.sources.dfe_analytics.lines import LiteralIndex, ScriptPlace
from governance.sources.dfe_analytics.parameters import CallReader
from governance.sources.dfe_analytics.repository import PACKAGE, find_root, installed_package, project_config
from governance.sources.dfe_analytics.shared_tags import order_remedy
from governance.sources.dfe_analytics.syntax import mentions_hiding
from governance.sources.dfe_analytics.tables import Derivation
from governance.sources.protection import listed
from governance.tag_names import Strictness


def read(source: DfeAnalyticsSource, config: Config) -> Declared:
    keys = ("sources", config.sources.index(source), "path") if source in config.sources else ()
    at = config.where(*keys)
    address = Address.of(source.path)
    # Saved calls in a bucket take the repository's settings as if they were beside the config.
    path = Path(os.path.normpath(config.resolve(address.name if address else source.path).absolute()))
    if not (address or os.path.exists(path)):  # noqa: PTH110 - Path.exists raises for a name that is too long
        remedy = "Give a Dataform repository, a .js file or a .json file, relative to this file."
        raise InputError(config_codes.FILE_UNREADABLE(f"{source.path} does not exist.", remedy, at=at))
    root = find_root(path)
    settings = project_config(root, source, at)
    package = installed_package(root)
    evaluation = _saved_calls(address or path) if _is_json(path) else evaluate(root, path, settings, package)

    reader = CallReader(LiteralIndex(evaluation.texts), settings, package, config.policy_tags.hidden)
    calls, findings, unread = _read_calls(reader, evaluation.calls)
    strictness = Strictness(config.lineage.tag_order)
    derivations = [Derivation(call, strictness, source.user_entities) for call in calls]
    active = [each for each in derivations if not each.call.disabled]
    findings = [*evaluation.findings, *findings, *_name_clashes(active), *_unknown_users(source, calls, at)]
    if not evaluation.calls and not any(map(_stops_the_run, findings)):
        findings += [*evaluation.inactive, _no_call(source, at)]
    if any(map(_stops_the_run, findings)):
        raise InputError(*dict.fromkeys(findings))

    tables: dict[TableRef, DeclaredTable] = {}
    for derivation in sorted(derivations, key=lambda each: not each.call.disabled):
        folder = _folder(root, derivation.call.made_at)
        tables |= {table.ref: replace(table, folder=folder) for table in derivation.generated}
    findings += [finding for each in active for finding in each.findings]
    if source.tag_raw_tables:
        findings += _add_raw_tables(tables, derivations, strictness)
    # The resolver reports `unseen` only if something is hidden, and cannot see what an inactive call hides.
    hides = evaluation.inactive_hides or any(each.hides_something for each in derivations)
    findings += [*unread, *(evaluation.inactive if hides else ())]
    actions = tuple(KnownAction("", f"events_{call.name}", call.table("events")) for call in calls)
    return Declared(
        tuple(tables.values()),
        tuple(dict.fromkeys(findings)),
        tuple(each.stream() for each in active),
        unseen=() if hides else tuple(evaluation.inactive),
        repository=Repository(
            root.resolve(), settings, actions, at, has_saved_calls=_is_json(path), run=evaluation.run
        ),
    )


def _read_calls(reader: CallReader, recorded: list[RawCall]) -> tuple[list[PackageCall], list[Finding], list[Finding]]:
    """The calls, their faults, and errors for the disabled ones that hide something and cannot be read."""
    calls, unread = [], []
    faults: list[Finding] = []
    for raw in recorded:
        reader.findings = []
        call = reader.read(raw.parameters, ScriptPlace(raw.at))
        is_disabled = isinstance(raw.parameters, dict) and raw.parameters.get("disabled") is True
        # The package does not check a disabled call, so a fault in one must not cost the others their tags.
        fault = next((each for each in reader.findings if _stops_the_run(each)), None)
        if not is_disabled:
            faults += reader.findings
        elif fault:
            call = None
            if mentions_hiding(json.dumps(raw.parameters)):
                message = f"A disabled call cannot be read, so tables that it has left get no tags. {fault.message}"
                unread.append(codes.CALL_INACTIVE(message, "Fix the call, or delete it and its tables.", at=fault.at))
        if call:
            calls.append(call)
    return calls, faults, unread


def _unknown_users(source: DfeAnalyticsSource, calls: list[PackageCall], at: Location) -> Iterator[Finding]:
    """A typo here would settle the question and tag nothing."""
    names = {entity.name for call in calls for entity in call.entities}
    for name in source.user_entities or ():
        if calls and name not in names:
            message = f'user_entities lists "{name}", which is the entityTableName of no entity.'
            yield config_codes.CONFIG_INVALID(message, did_you_mean(name, names), at=at)


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json" and not path.is_dir()


def _saved_calls(path: File) -> Evaluation:
    data = read_json(path, "It should be a list with one object of parameters for each call.")
    at = locate(path)
    calls = [RawCall(each, at) for each in listed(data) if each is not None]
    return Evaluation(calls, texts={at.file: read_text(path)})


def _folder(root: Path, at: Location) -> str | None:
    file, definitions = Path(at.file).absolute(), root / "definitions"
    if not file.is_relative_to(definitions):
        return None
    return "/".join(file.relative_to(definitions).parts[:-1]) or None


def _stops_the_run(finding: Finding) -> bool:
    return finding.severity is Severity.ERROR and finding.code != codes.TAG_WITHOUT_HIDDEN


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


def _add_raw_tables(
    tables: dict[TableRef, DeclaredTable], derivations: list[Derivation], strictness: Strictness
) -> list[Finding]:
    """Calls may share an input. Its column takes the strictest tag, or else that of the first call to name one."""

    def precedence(each: Derivation) -> tuple[bool, int, bool, bool]:
        return each.call.disabled, strictness.rank(each.main_tag), not each.call.tag, not each.hides_something

    findings = []
    for derivation in sorted(derivations, key=precedence):
        for table in derivation.raw_tables():
            known = tables.setdefault(table.ref, table)
            columns = dict(known.columns)
            for key, column in table.columns.items():
                kept = columns.setdefault(key, column)
                if not kept.policy_tag and column.policy_tag:
                    columns[key] = column
                elif derivation.hides_something and not strictness.covers(kept.policy_tag, column.policy_tag):
                    findings.append(
                        codes.TAG_SIDESTEPPED(
                            f"{table.ref}.{column.path} is shared with another call and takes its tag, "
                            f"{kept.policy_tag}, although this call hides values under {column.policy_tag}.",
                            "A column takes one tag. Give both calls the same tag, or each its own table. "
                            + order_remedy(kept.policy_tag, column.policy_tag),
                            table=table.ref,
                            column=column.path,
                            at=column.declared_at,
                        )
                    )
            days = known.retention_days if table.optional or known.retention_days == table.retention_days else None
            tables[table.ref] = replace(known, columns=columns, retention_days=days)
    return findings
