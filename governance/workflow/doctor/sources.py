"""The command for each fault that keeps the config or a source from being read."""

import os
import posixpath
from pathlib import Path
from urllib.parse import urlencode

from governance.buckets import Address
from governance.codes import config as codes
from governance.codes.sources import COMPILE_ERROR, WRONG_FILE
from governance.config import Config, Source
from governance.config.dataform import DataformSource
from governance.config.dbt import DbtSource
from governance.files import locate
from governance.findings import Cause, Finding
from governance.report.checklist import then_run, with_command
from governance.resolve.remedies import block
from governance.sources.project_folder import ProjectFolder
from governance.workflow.doctor import commands, edits
from governance.workflow.doctor.google import GoogleRemedies


def for_config(finding: Finding, path: Path, env: str | None) -> Finding:
    """For a config that could not be loaded."""
    unloaded = Config().moved_to(path)
    if not os.path.lexists(path):
        advice = "Name yours with --config, or have one written."
        return with_command(finding, advice, commands.governance("init", unloaded))
    if finding.code is codes.BAD_USAGE:
        advice = f"{finding.remedy} Put the name for NAME."
        return with_command(finding, advice, commands.governance("doctor", unloaded, "--env", "NAME"))
    options = ("--env", env) if env else ()
    return _for_environment(finding) or _after_edit(finding, commands.governance("doctor", unloaded, *options))


def for_input(finding: Finding, google: GoogleRemedies) -> Finding:
    """For any finding that no check has a command for. Its remedy is an edit, which only the user can word."""
    config = google.config
    again = commands.governance("doctor", config)
    edit = _config_edit(finding, config)
    if edit:
        return then_run(finding, edit, again)
    if finding.code is codes.FETCH_FAILED and finding.at:
        return _for_bucket(finding, finding.at.file, google)
    return _for_environment(finding) or _for_uncompiled(finding, config) or _after_edit(finding, again)


def _after_edit(finding: Finding, command: str) -> Finding:
    return then_run(finding, finding.remedy or "Correct that.", command)


def _for_environment(finding: Finding) -> Finding | None:
    """What the shell or the Python environment lacks."""
    name = finding.about
    if finding.cause is Cause.UNSET_VARIABLE:
        return with_command(finding, "The command waits for you to paste its value.", commands.set_secret(name))
    if finding.cause is Cause.VARIABLE_NOT_A_URL:
        return with_command(finding, "", commands.export(name, f"http://{os.environ[name]}"))
    if finding.cause is Cause.MISSING_EXTRA:
        return with_command(finding, "", commands.install(f"pipeline-governance[{name}]"))
    return None


def _config_edit(finding: Finding, config: Config) -> str | None:
    environment = config.environment
    if finding.code is codes.OUTSIDE_ENVIRONMENT and environment and finding.table:
        datasets = [*environment.datasets, ".".join(finding.table.dataset_ref)]
        lines = f"  {edits.value(config.environment_name)}:", f"    datasets: {edits.value(datasets)}"
        return f"{finding.remedy}{block('environments:', *lines)}"
    if finding.code is codes.HIDDEN_WITHOUT_TAG:
        return "Name the tag that hidden columns take, by its taxonomy and its own name." + edits.hidden_tag()
    if finding.code is WRONG_FILE:
        return _other_source(finding, config)
    if finding.cause is Cause.UNCOMPILED_RELEASE:
        project, _location, repository, name = finding.about.split("/")[1::2]
        page = f"https://console.cloud.google.com/bigquery/dataform?{urlencode({'project': project})}"
        return f"Open {page} and then {repository}, Releases & scheduling, and {name}. Click New compilation."
    return None


def _other_source(finding: Finding, config: Config) -> str | None:
    """For a file that is known for what it is."""
    files = {locate(config.file(each.path)).file: each.path for each in config.sources if each.path}
    path = files.get(finding.at.file) if finding.at else None
    if path and finding.cause is Cause.DATAFORM_GRAPH:
        return f"{finding.remedy} Or read it as what it is.{edits.source('dataform', path)}"
    if path and finding.cause in (Cause.DBT_MANIFEST, Cause.OTHER_DBT_FILE):
        manifest = posixpath.join(posixpath.dirname(path), "manifest.json")
        wanted = path if finding.cause is Cause.DBT_MANIFEST else manifest
        return f"{finding.remedy} For dbt, the source is this.{edits.source('dbt', wanted)}"
    return None


def _for_bucket(finding: Finding, url: str, google: GoogleRemedies) -> Finding:
    advice = "The command says whether the network, the credentials or a permission is at fault."
    describe = commands.describe_object(url)
    if not url.startswith("gs://"):
        return with_command(finding, f"{advice} The account needs s3:GetObject on the file.", describe)
    role = "roles/storage.objectViewer"
    grant = commands.grant_on_bucket(role, google.member, url)
    advice += f" If you can read the file, grant this account that too, with `{grant}`. {google.grant_advice(role)}"
    return with_command(finding, advice.rstrip(), describe)


def _for_uncompiled(finding: Finding, config: Config) -> Finding | None:
    graphs = [source for source in config.sources if isinstance(source, DataformSource)]
    for source in config.sources:
        command = _compile_command(source, config)
        if not (command and source.path):
            continue
        # The error names a definition's file, which does not show whose it is among several graphs.
        if finding.code is COMPILE_ERROR and graphs == [source]:
            return _after_edit(finding, command)
        path = config.resolve(source.path)
        # A file that is there may be another of the user's, which compiling would overwrite.
        is_unwritten = not os.path.lexists(path) or (path.is_file() and not path.stat().st_size)
        if is_unwritten and finding.at and finding.at.file == locate(path).file:
            return with_command(finding, "The pipeline has not been compiled here.", command)
    return None


def _compile_command(source: Source, config: Config) -> str | None:
    if not isinstance(source, DbtSource | DataformSource) or not source.path or Address.of(source.path):
        return None
    path = config.resolve(source.path)
    if isinstance(source, DataformSource):
        return commands.compile_dataform(_project_folder(source, config, "definitions"), path)
    if path.name != "manifest.json":
        return None
    return commands.compile_dbt(_project_folder(source, config, "dbt_project.yml"), path.parent)


def _project_folder(source: DbtSource | DataformSource, config: Config, marker: str) -> Path:
    artifact = config.resolve(source.path or ".")
    return Path(ProjectFolder.find(config, source.project_dir, artifact, marker).name("."))
