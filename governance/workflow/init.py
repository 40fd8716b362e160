"""`governance init`: write a config for the pipelines in the working directory."""

import json
import os
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from textwrap import indent

from governance.codes import checks as codes
from governance.codes.config import BAD_USAGE, HIDDEN_WITHOUT_TAG
from governance.config import DEFAULT_NAME, Config, PolicyTagSettings
from governance.config.base import is_project_id
from governance.files import locate, read_yaml, write_text
from governance.findings import Finding, InputError, count
from governance.model import BIGQUERY
from governance.report.model import Report
from governance.resolve.project import Project
from governance.tag_names import EXAMPLE_TAG, tag_name_problem
from governance.workflow.init_search import FoundSource, find_pipelines
from governance.workflow.project import load_project

_CONFIG = """\
# Paths are relative to this file. `governance schema` prints every setting, for your editor.
sources:
{sources}

# The policy tag for `hidden: true`, where the pipeline names none: Taxonomy/Tag, or a resource name.
{policy_tags}
{taxonomies}
# What the pipeline's own config cannot say. Later rules win.
# tables:
#   - match: "{match}"
#     owner: data-platform@example.org
#     catalogue: true
#     meta: {{dc_slack_channel: "#ask-data", dc_access_requirements: Ask in the channel.}}

{copies}

# Where `emit` and `sync` send metadata.
# datahub:
#   sink: {{type: file, config: {{filename: datahub.json}}}}
"""
_TAXONOMY = """
# With no tag yet, let `sync` create it. Once a column is tagged, only these can read it.
# taxonomies:
#   - name: Personal data
#     project: {project}
#     locations: [europe-west2]   # Those of your datasets.
#     tags:
#       Hidden:
#         readers: ["serviceAccount:pipeline@{project}.iam.gserviceaccount.com"]
"""
_COPIES_HELP = """\
# Find the copies that people and other jobs make of hidden columns, in these projects' job history.
# The account needs roles/bigquery.resourceViewer on each, and roles/bigquery.jobUser on the first.
"""
_COPIES = """\
copies:
  projects: [{projects}]
  # protect: ["{example}.scratch_*"]   # Where a copy may be tagged. Elsewhere it is an error."""


def init(path: Path, hidden_tag: str | None = None) -> Report:
    problem = None if hidden_tag is None else tag_name_problem(hidden_tag)
    if problem:
        raise InputError(BAD_USAGE(f"--hidden-tag: {problem}."))
    if os.path.lexists(path):
        remedy = "Edit it, or write another with --config FILE."
        raise InputError(codes.CONFIG_EXISTS(f"{path} already exists, and is left as it is.", remedy, at=locate(path)))
    found = find_pipelines()
    write_text(path, _config_text(found, path.parent, hidden_tag, None), mode="x")

    steps = [codes.SETUP_NEEDED(*each.todo, at=locate(path)) for each in found if each.todo]
    tables = ""
    if all(each.path.exists() for each in found if each.active):
        project, faults = _loaded(path)
        steps += faults
        if project:
            tables = f", with {count(len(project.tables), 'table')}"
            write_text(path, _config_text(found, path.parent, hidden_tag, project))
    kinds = " and ".join(dict.fromkeys(each.type for each in found if each.active))
    then = "Take the steps above, then run" if steps else "Next, run"
    option = "" if path == Path(DEFAULT_NAME) else f" -c {shlex.quote(str(path))}"
    headline = f"Wrote {path} for {kinds}{tables}. {then} `governance check{option}`."
    headline += f" Before the first sync, `governance doctor{option}` checks your access."
    return Report("init", headline, tuple(steps), data={"config": str(path)})


def _loaded(path: Path) -> tuple[Project | None, list[Finding]]:
    """A team with no tag yet is told so, and still has its projects filled in."""
    try:
        return load_project(Config.parse(read_yaml(path))), []
    except InputError as error:
        steps = _as_steps(error)
        if not any(finding.code is HIDDEN_WITHOUT_TAG for finding in error.findings):
            return None, steps
    with suppress(InputError):
        tags = PolicyTagSettings(hidden=EXAMPLE_TAG)
        return load_project(Config.parse(read_yaml(path)).model_copy(update={"policy_tags": tags})), steps
    return None, steps


def _as_steps(error: InputError) -> list[Finding]:
    """The first of each kind. They are no errors of `init`, which has done its job."""
    firsts = {finding.code: finding for finding in reversed(error.findings)}
    return [replace(each, code=codes.SETUP_NEEDED, severity=codes.WARNING) for each in reversed(firsts.values())]


def _projects_built_in(project: Project) -> list[str]:
    tables = (table for table in project.tables.values() if table.platform == BIGQUERY)
    return sorted({table.ref.project for table in tables if table.is_built})


def _config_text(found: list[FoundSource], folder: Path, hidden_tag: str | None, project: Project | None) -> str:
    projects = _projects_built_in(project) if project else []
    names = [_scalar(name, folder) for name in projects if is_project_id(name)]
    example = (names or ["my-project"])[0].strip('"')
    copies = _COPIES.format(projects=", ".join(names) or example, example=example)
    columns = (column for table in project.tables.values() for column in table.columns.values()) if project else ()
    has_tag = hidden_tag or any(column.policy_tag not in (None, EXAMPLE_TAG) for column in columns)
    tags = f"policy_tags:\n  hidden: {_scalar(hidden_tag or EXAMPLE_TAG, folder)}"
    return _CONFIG.format(
        sources="\n".join(_source_text(each, folder) for each in found),
        policy_tags=tags if hidden_tag else indent(tags, "# "),
        taxonomies="" if has_tag else _TAXONOMY.format(project=example),
        copies=_COPIES_HELP + (copies if names else indent(copies, "# ")),
        match="*_latest_*" if any(each.type == "dfe-analytics" for each in found) else "my_dataset.*",
    )


def _source_text(source: FoundSource, folder: Path) -> str:
    keys = [("path", source.path), *source.more]
    lines = [f"- type: {source.type}", *(f"  {key}: {_scalar(value, folder)}" for key, value in keys)]
    prefix = "  " if source.active else "  # "
    return "\n".join([f"  # {source.comment}", *(prefix + line for line in lines)])


def _scalar(value: str | Path, folder: Path) -> str:
    text = Path(os.path.relpath(value, folder)).as_posix() if isinstance(value, Path) else value
    # Unquoted, a folder called 2024 or null would not be read as text.
    is_plain = re.fullmatch(r"\.|(?:\.\./)*[a-z][\w./-]*", text, re.ASCII) and text not in ("null", "true", "false")
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())
