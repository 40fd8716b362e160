"""`governance init`: recognise the pipelines in the working directory, and write a config for them."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode

from governance.codes import checks as codes
from governance.codes.config import BAD_USAGE
from governance.config import Config, PolicyTagSettings
from governance.config.base import is_project_id
from governance.files import MAX_YAML_BYTES, locate, read_bytes, read_json, read_yaml, write_text
from governance.findings import Finding, InputError, count
from governance.model import BIGQUERY, Provenance
from governance.report.model import Report
from governance.resolve.project import Project
from governance.sources.artifacts import COMPILATION_RESULT, GRAPH, MANIFEST, recognise
from governance.sources.definitions import definition_files
from governance.sources.dfe_analytics.repository import installed_package, is_repository, settings_or_defaults
from governance.sources.dfe_analytics.scripts import Scripts
from governance.sources.dfe_analytics.syntax import has_word
from governance.tag_names import tag_name_problem
from governance.workflow.project import load_project

_SUGGESTED_TAG = "Personal data/Hidden"
_MAX_DEPTH = 4
_DEPENDENCY_FOLDERS = {"node_modules", "dbt_packages", "dbt_modules", "site-packages", "venv"}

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


@dataclass(frozen=True)
class _Found:
    type: str
    path: Path
    comment: str
    more: tuple[tuple[str, str | Path], ...] = ()
    """Further keys of the source."""
    todo: tuple[str, str] | None = None
    """What is missing, and what to do about it."""
    active: bool = True
    """False writes it as a comment, because the config works without it."""

    def as_yaml(self, folder: Path) -> str:
        keys = [("path", self.path), *self.more]
        lines = [f"- type: {self.type}", *(f"  {key}: {_scalar(value, folder)}" for key, value in keys)]
        return "\n".join([f"  # {self.comment}", *(f"  {line}" if self.active else f"  # {line}" for line in lines)])


def init(path: Path, hidden_tag: str | None = None) -> Report:
    problem = None if hidden_tag is None else tag_name_problem(hidden_tag)
    if problem:
        raise InputError(BAD_USAGE(f"--hidden-tag: {problem}."))
    if os.path.lexists(path):
        remedy = "Edit it, or write another with --config FILE."
        raise InputError(codes.CONFIG_EXISTS(f"{path} already exists, and is left as it is.", remedy, at=locate(path)))
    found = list(_search(Path(), _MAX_DEPTH))
    if not found:
        raise InputError(
            codes.PIPELINE_NOT_FOUND(
                f"There is no dbt_project.yml, workflow_settings.yaml, dataform.json or core_event.yaml in this "
                f"folder, or up to {_MAX_DEPTH} levels below it.",
                "Run `governance init` in your pipeline's repository. `governance scan PROJECT` needs no config.",
            )
        )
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
    option = "" if path == Path("governance.yaml") else f" -c {shlex.quote(str(path))}"
    headline = f"Wrote {path} for {kinds}{tables}. {then} `governance check{option}`."
    headline += f" Before the first sync, `governance doctor{option}` checks your access."
    return Report("init", headline, tuple(steps), data={"config": str(path)})


def _loaded(path: Path) -> tuple[Project | None, list[Finding]]:
    """A team with no tag yet is told so, and still has its projects filled in."""
    try:
        return load_project(Config.parse(read_yaml(path))), []
    except InputError as error:
        steps = _as_steps(error)
    with suppress(InputError):
        tags = PolicyTagSettings(hidden=_SUGGESTED_TAG)
        return load_project(Config.parse(read_yaml(path)).model_copy(update={"policy_tags": tags})), steps
    return None, steps


def _as_steps(error: InputError) -> list[Finding]:
    """The first of each kind. They are no errors of `init`, which has done its job."""
    firsts = {finding.code: finding for finding in reversed(error.findings)}
    return [replace(each, code=codes.SETUP_NEEDED, severity=codes.WARNING) for each in reversed(firsts.values())]


def _projects_built_in(project: Project) -> list[str]:
    tables = (table for table in project.tables.values() if table.platform == BIGQUERY)
    return sorted({table.ref.project for table in tables if table.definition.provenance is Provenance.BUILT})


def _config_text(found: list[_Found], folder: Path, hidden_tag: str | None, project: Project | None) -> str:
    projects = _projects_built_in(project) if project else []
    names = [_scalar(name, folder) for name in projects if is_project_id(name)]
    example = (names or ["my-project"])[0].strip('"')
    copies = _COPIES.format(projects=", ".join(names) or example, example=example)
    columns = (column for table in project.tables.values() for column in table.columns.values()) if project else ()
    has_tag = hidden_tag or any(column.policy_tag not in (None, _SUGGESTED_TAG) for column in columns)
    tags = f"policy_tags:\n  hidden: {_scalar(hidden_tag or _SUGGESTED_TAG, folder)}"
    return _CONFIG.format(
        sources="\n".join(each.as_yaml(folder) for each in found),
        policy_tags=tags if hidden_tag else re.sub("(?m)^", "# ", tags),
        taxonomies="" if has_tag else _TAXONOMY.format(project=example),
        copies=_COPIES_HELP + (copies if names else re.sub("(?m)^", "# ", copies)),
        match="*_latest_*" if any(each.type == "dfe-analytics" for each in found) else "my_dataset.*",
    )


def _scalar(value: str | Path, folder: Path) -> str:
    text = Path(os.path.relpath(value, folder)).as_posix() if isinstance(value, Path) else value
    # Unquoted, a folder called 2024 or null would not be read as text.
    is_plain = re.fullmatch(r"\.|(?:\.\./)*[a-z][\w./-]*", text, re.ASCII) and text not in ("null", "true", "false")
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _search(folder: Path, depth: int) -> Iterator[_Found]:
    """What lies inside a pipeline, such as its packages and test projects, is not searched."""
    with suppress(PermissionError):
        found = [*_dataform(folder), *_dbt(folder), *_event_schemas(folder)]
        if found or depth == 0:
            yield from found
            return
        for child in sorted(folder.iterdir()):
            if (
                child.name not in _DEPENDENCY_FOLDERS
                and child.name[0] != "."
                and not child.is_symlink()
                and child.is_dir()
            ):
                yield from _search(child, depth - 1)


def _dataform(folder: Path) -> Iterator[_Found]:
    if not is_repository(folder):
        return
    calls, has_own_actions = _dfe_analytics_use(folder)
    if calls:
        yield _Found("dfe-analytics", folder, "Add `project` and `dataset` if a release configuration overrides them.")
    if calls and not has_own_actions:
        return
    graph = next((file for file in sorted(folder.glob("*.json")) if _kind(file) in (GRAPH, COMPILATION_RESULT)), None)
    path = graph or folder / "graph.json"
    run = f"Run `dataform compile --json > {path.name}`"
    source = _Found("dataform", path, f"{run} after each change.")
    if graph:
        yield source
    elif calls:
        missing = (
            "Your own Dataform tables are left out until they are compiled, which is an error if anything is hidden."
        )
        yield replace(source, todo=(missing, f"{run}{_inside(folder)}, and uncomment that source."), active=False)
    else:
        yield replace(source, todo=("The Dataform project is not compiled yet.", f"{run}{_inside(folder)}."))


def _dfe_analytics_use(folder: Path) -> tuple[bool, bool]:
    """Whether the repository calls the package, as against using only its functions, and whether it does more."""
    files = list(definition_files(folder, settings_or_defaults(folder)))
    actions = [action for file in files for action in file.actions]
    # A call that a variable switches off, or that cannot be run, still has this parameter.
    scripts = Scripts(folder, folder, installed_package(folder))
    is_written = scripts.callers and any(has_word(text, "eventSourceName") for text in scripts.texts.values())
    has_own_actions = not all(file.actions for file in files) or not all(action.is_call for action in actions)
    return bool(is_written) or any(action.is_call for action in actions), has_own_actions


def _kind(file: Path) -> str | None:
    with suppress(InputError):
        return recognise(read_json(file))
    return None


def _dbt(folder: Path) -> Iterator[_Found]:
    if not (folder / "dbt_project.yml").is_file():
        return
    written = _target_path(folder / "dbt_project.yml")
    target = os.environ.get("DBT_TARGET_PATH") or written
    manifest = folder / _with_variables(str(target or "target")) / "manifest.json"
    if not manifest.is_file():
        # The folder may have been chosen on dbt's command line, or the file saved beside the project.
        elsewhere = sorted(filter(_is_beside_dbt_output, folder.glob("*/manifest.json")))
        saved = [file for file in folder.glob("manifest.json") if _kind(file) == MANIFEST]
        manifest = [*elsewhere, *saved, manifest][0]
    todo = "The dbt project is not compiled yet.", f"Run `dbt compile`{_inside(folder)}."
    comment = "Run `dbt compile` after each change. `dbt parse` needs no credentials, but gives no lineage."
    is_usual = folder in Path(os.path.normpath(manifest)).parents[:2]
    more = () if is_usual else (("project_dir", folder),)
    yield _Found("dbt", manifest, comment, more, None if manifest.is_file() else todo)


def _target_path(path: Path) -> object:
    try:
        settings = read_yaml(path).data
    except InputError as refusal:
        # dbt accepts a key that is written twice, and takes the last. Only the building of values refuses that.
        try:
            root = YAML(typ="safe", pure=True).compose(read_bytes(path, MAX_YAML_BYTES))
        except (YAMLError, RecursionError):
            raise refusal from None
        pairs = root.value if isinstance(root, MappingNode) else ()
        settings = {str(key.value): value.value for key, value in pairs if isinstance(value, ScalarNode)}
    return settings.get("target-path") if isinstance(settings, dict) else None


def _with_variables(text: str) -> str:
    """dbt renders the setting with Jinja, nearly always to read a variable."""
    call = r"""\{\{\s*(?:env_)?var\(\s*['"](\w+)['"]\s*(?:,\s*['"]([^'"]*)['"]\s*)?\)\s*\}\}"""
    text = re.sub(call, lambda found: os.environ.get(found[1]) or found[2] or "target", text)
    return "target" if "{" in text else text


def _is_beside_dbt_output(manifest: Path) -> bool:
    """Other tools write a manifest.json too, and a copy kept for dbt's --state is out of date."""
    return any(manifest.with_name(name).exists() for name in ("partial_parse.msgpack", "semantic_manifest.json"))


def _event_schemas(folder: Path) -> Iterator[_Found]:
    if any((place / f"core_event.{end}").is_file() for place in (folder, folder / "common") for end in ("yaml", "yml")):
        yield _Found(
            "event-schema",
            folder,
            "Set `project` and `dataset` to where the event tables are.",
            (("project", "my-project"), ("dataset", "events")),
            ("Event schemas do not say where their tables are.", "Set `project` and `dataset` on that source."),
        )


def _inside(folder: Path) -> str:
    return "" if folder == Path() else f" in {folder.as_posix()}"
