"""From governance.yaml to the declared tables."""

import logging
from dataclasses import replace
from pathlib import Path

from governance.codes import config as codes
from governance.config import Config
from governance.files import locate, read_yaml
from governance.findings import Finding, InputError
from governance.resolve.project import Project, make_project
from governance.sources import read_source
from governance.sources.dfe_analytics.readable import hidden_only_by_rule
from governance.sources.repositories import disagreements, uncovered

DEFAULT_NAME = "governance.yaml"

_log = logging.getLogger(__name__)


def load_config(path: Path, *, required: bool = True) -> Config:
    """Only the default file can be optional: one that was asked for by name must exist."""
    if path == Path(DEFAULT_NAME) and not path.exists():
        if not required:
            return Config()
        remedy = "Run `governance init` to write one, or name yours with --config."
        raise InputError(codes.FILE_UNREADABLE(f"There is no {DEFAULT_NAME} here.", remedy, at=locate(path)))
    return Config.parse(read_yaml(path))


def load_project(config: Config) -> Project:
    """Every source is read even after one has failed, so that all the errors come together."""
    declared, errors = [], list[Finding]()
    for source in config.sources:
        try:
            declared.append(read_source(source, config))
            _log.debug("Read %d tables from the %s source.", len(declared[-1].tables), source.type)
        except InputError as error:
            errors += error.findings
    errors = errors or list(disagreements(declared))
    if errors:
        raise InputError(*errors)
    declared.append(uncovered(config, declared))
    project = make_project(
        config,
        tables=(table for each in declared for table in each.tables),
        streams=(stream for each in declared for stream in each.streams),
        source_findings=(finding for each in declared for finding in each.findings),
    )
    return replace(
        project,
        findings=(*project.findings, *hidden_only_by_rule(project.streams, project.pipeline_tables, project.tables)),
        scripts=tuple(dict.fromkeys(script for each in declared for script in each.scripts)),
        unseen=tuple(finding for each in declared for finding in each.unseen),
    )
