"""From governance.yaml to the declared tables."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from governance.catalogue.meta import idle_rules
from governance.codes import config as codes
from governance.config import DEFAULT_NAME, Config
from governance.config.environments import ENV_VARIABLE, only_limits
from governance.files import locate, read_yaml
from governance.findings import Finding, InputError, first_few
from governance.model import DatasetRef, Location, TableRef
from governance.resolve.project import Project, make_project
from governance.sources import Declared, read_source
from governance.sources.rule_meta import hiding_in_meta
from governance.workflow.state import with_state

_log = logging.getLogger(__name__)


def load_config(path: Path, env: str | None = None, state: str | None = None, *, required: bool = True) -> Config:
    """Only the default file can be optional: one that was asked for by name must exist."""
    if path == Path(DEFAULT_NAME) and not path.exists():
        if not required:
            return Config()
        remedy = "Run `governance init` to write one, or name yours with --config."
        raise InputError(codes.FILE_UNREADABLE(f"There is no {DEFAULT_NAME} here.", remedy, at=locate(path)))
    config = Config.parse(read_yaml(path), _chosen(env))
    return with_state(config, state) if state else config


def load_config_or_defaults(path: Path, env: str | None) -> tuple[Config, tuple[Finding, ...]]:
    """A saved plan and a journal hold all that they need, and may be wanted most when the config is broken."""
    try:
        return load_config(path, env, required=False), ()
    except InputError as error:
        first = error.findings[0]
        if first.code is codes.BAD_USAGE or not path.is_file():
            raise
    message = f"The config's settings and waivers were not used. {first.message}"
    warnings = (codes.CONFIG_IGNORED(message, at=first.at),)
    try:
        file = read_yaml(path)
    except InputError:
        return Config().moved_to(path), warnings
    # While they can be read, the environments' limits hold.
    return Config.parse(only_limits(file, _chosen(env)), _chosen(env)), warnings


def _chosen(env: str | None) -> str | None:
    return env or os.environ.get(ENV_VARIABLE, "").strip() or None


def require_within_environment(config: Config, tables: Mapping[TableRef, Location | None], subject: str) -> None:
    """One finding for each dataset that the chosen environment does not list."""
    outside: dict[DatasetRef, list[TableRef]] = {}
    for ref in tables:
        if not config.may_write_to(ref):
            outside.setdefault(ref.dataset_ref, []).append(ref)
    errors = [
        codes.OUTSIDE_ENVIRONMENT(
            f'{subject} {first_few(refs, 3)}, but the environment "{config.environment_name}" does not list '
            f"{'.'.join(dataset)}.",
            "Check that the files are from this environment's target. If they are, add the dataset to its `datasets`.",
            table=refs[0],
            at=tables[refs[0]] or config.where("environments", config.environment_name or "", "datasets"),
        )
        for dataset, refs in outside.items()
    ]
    if errors:
        raise InputError(*errors)


def load_project(config: Config) -> Project:
    """Every source is read even after one has failed, so that all the errors come together."""
    declared: list[Declared] = []
    errors: list[Finding] = []
    for source in config.sources:
        try:
            declared.append(read_source(source, config))
            _log.debug("Read %d tables from the %s source.", len(declared[-1].tables), source.type)
        except InputError as error:
            errors += error.findings
    if errors:
        raise InputError(*errors)
    if any(each.repository for each in declared) or config.resolve("definitions").is_dir():
        return _with_dataform(config, declared)
    return _project(config, declared)


def _with_dataform(config: Config, declared: list[Declared]) -> Project:
    """These checks are slow to load, and a dbt project needs none of them."""
    from governance.sources.dfe_analytics.readable import hidden_only_by_rule
    from governance.sources.repositories import disagreements, uncovered

    errors = list(disagreements(declared))
    if errors:
        raise InputError(*errors)
    project = _project(config, [*declared, uncovered(config, declared)])
    only_by_rule = hidden_only_by_rule(project.streams, project.pipeline_tables, project.tables)
    return replace(project, findings=(*project.findings, *only_by_rule))


def _project(config: Config, declared: list[Declared]) -> Project:
    tables = [table for each in declared for table in each.tables]
    built = {table.ref: table.declared_at for table in tables if table.is_built}
    require_within_environment(config, built, "A source builds")
    project = make_project(
        config,
        tables=tables,
        streams=(stream for each in declared for stream in each.streams),
        source_findings=(finding for each in declared for finding in each.findings),
    )
    return replace(
        project,
        findings=(*project.findings, *idle_rules(config), *hiding_in_meta(config, project.tables)),
        scripts=tuple(dict.fromkeys(script for each in declared for script in each.scripts)),
        inlined={table.ref: table for each in declared for table in each.inlined},
        absent_files=frozenset().union(*(each.absent_files for each in declared)),
        unseen=tuple(finding for each in declared for finding in each.unseen),
    )
