"""The shell commands that mend faults, or tell their causes apart. Every name in them is quoted."""

import json
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from governance.bigquery.sql import quote_name
from governance.config import DEFAULT_NAME, Config
from governance.config.variables import VARIABLE
from governance.tag_names import TagId

PROBE_ADVICE = (
    "The command says whether the host's name, a proxy, the connection or the certificate is at fault, "
    "or else shows who answers."
)

_KEY_FILE = "GOOGLE_APPLICATION_CREDENTIALS"
_PERIMETER_LOG = 'protoPayload.metadata."@type"="type.googleapis.com/google.cloud.audit.VpcServiceControlAuditMetadata"'


class Word(str):
    """One word of a command, quoted already."""

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(shlex.quote(text))

    @classmethod
    def with_variables(cls, setting: str) -> Self:
        """The shell fills in each ${NAME}, since its value may be a secret."""
        parts, start = [], 0
        for found in VARIABLE.finditer(setting):
            name, default = found.groups()
            takes_default = default is not None and not os.environ.get(name, "").strip()
            parts.append(shlex.quote(setting[start : found.start()]))
            parts.append(shlex.quote(default) if takes_default else f'"${{{name}}}"')
            start = found.end()
        parts.append(shlex.quote(setting[start:]))
        return cls("".join(part for part in parts if part != "''"))


def log_in() -> str:
    command = "gcloud auth application-default login"
    # The variable would win over the login.
    return f"unset {_KEY_FILE} && {command}" if os.environ.get(_KEY_FILE) else command


def set_quota_project(project: str) -> str:
    return f"gcloud auth application-default set-quota-project {shlex.quote(project)}"


def enable(api: str, project: str) -> str:
    return shlex.join(["gcloud", "services", "enable", api, f"--project={project}"])


def grant_on_project(role: str, member: str, project: str) -> str:
    # Without the last option, gcloud prompts if the policy has any condition.
    options = [f"--member={member}", f"--role={role}", "--condition=None"]
    return shlex.join(["gcloud", "projects", "add-iam-policy-binding", project, *options])


def grant_on_datasets(role: str, member: str, project: str, datasets: Sequence[str]) -> str:
    """By SQL, since `bq add-iam-policy-binding` does not take a dataset. One job each, since a job has one region."""
    schemas = (quote_name(f"{project}.{dataset}") for dataset in datasets)
    grants = (f"GRANT {quote_name(role)} ON SCHEMA {schema} TO {json.dumps(member)}" for schema in schemas)
    query = ["bq", "query", f"--project_id={project}", "--nouse_legacy_sql"]
    return " && ".join(shlex.join([*query, grant]) for grant in grants)


def grant_on_bucket(role: str, member: str, url: str) -> str:
    bucket = "/".join(url.split("/")[:3])
    options = [f"--member={member}", f"--role={role}"]
    return shlex.join(["gcloud", "storage", "buckets", "add-iam-policy-binding", bucket, *options])


def link_billing(project: str) -> str:
    return shlex.join(["gcloud", "billing", "projects", "link", project, "--billing-account=ACCOUNT_ID"])


def describe_project(project: str) -> str:
    return shlex.join(["gcloud", "projects", "describe", project])


def describe_object(url: str) -> str:
    if url.startswith("gs://"):
        return shlex.join(["gcloud", "storage", "objects", "describe", url])
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return shlex.join(["aws", "s3api", "head-object", f"--bucket={bucket}", f"--key={key}"])


def perimeter_refusals(project: str) -> str:
    return shlex.join(["gcloud", "logging", "read", _PERIMETER_LOG, f"--project={project}", "--limit=5"])


def probe(url: Word) -> str:
    """Not verbose, which would show a proxy's password."""
    return f"curl --silent --show-error --include --globoff --max-time 20 --url {url}"


def list_taxonomies(project: str, location: str) -> str:
    return shlex.join(["gcloud", "data-catalog", "taxonomies", "list", *_in_place(project, location)])


def list_tags(tag: TagId) -> str:
    """Those of its taxonomy."""
    options = [f"--taxonomy={tag.taxonomy}", *_in_place(tag.project, tag.location)]
    return shlex.join(["gcloud", "data-catalog", "taxonomies", "policy-tags", "list", *options])


def _in_place(project: str, location: str) -> list[str]:
    return [f"--project={project}", f"--location={location}"]


def enforce(tag: TagId) -> str:
    return _patch(tag.taxonomy_name, tag.project, "activatedPolicyTypes", ["FINE_GRAINED_ACCESS_CONTROL"])


def move_tag(name: str, project: str, parent: str) -> str:
    """An empty parent is the top of the taxonomy."""
    return _patch(name, project, "parentPolicyTag", parent)


def _patch(resource: str, project: str, field: str, value: object) -> str:
    """By REST, since gcloud cannot change a taxonomy."""
    url = f"https://datacatalog.googleapis.com/v1/{resource}?updateMask={field}"
    headers = ["-H", f"X-Goog-User-Project: {project}", "-H", "Content-Type: application/json"]
    request = shlex.join([*headers, "-d", json.dumps({field: value}), url])
    return f'curl -X PATCH -H "Authorization: Bearer $(gcloud auth print-access-token)" {request}'


def delete_from_datahub(server: Word, urns: Sequence[str]) -> str:
    """By URN, since a search could find more than the record."""
    return f"DATAHUB_GMS_URL={server} datahub delete --hard --urn-file <(printf '%s\\n' {shlex.join(urns)})"


def compile_dbt(project: Path, target: Path) -> str:
    """dbt takes the target's path from the project's folder."""
    options = [f"--project-dir={project}", f"--target-path={os.path.relpath(target, project)}"]
    return shlex.join(["dbt", "compile", *options])


def compile_dataform(project: Path, graph: Path) -> str:
    command = f"dataform compile {_path(project)} --json > {_path(graph)}"
    return command if graph.parent.is_dir() else f"mkdir -p {_path(graph.parent)} && {command}"


def _path(path: Path) -> str:
    """One that starts with a dash would be taken for an option."""
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))


def install(requirement: str) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", requirement])


def upgrade_from_clone() -> str:
    return f"git -C CLONE pull && {install('CLONE/.')}"


def export(variable: str, value: str) -> str:
    return f"export {variable}={shlex.quote(value)}"


def set_secret(variable: str) -> str:
    """It keeps the value off the screen, and out of the shell's history."""
    return f"read -rs {variable} && export {variable}"


def governance(command: str, config: Config, *options: str) -> str:
    words = ["governance", command]
    if config.path != Path(DEFAULT_NAME):
        words += ["--config", str(config.path)]
    if config.environment_name:
        words += ["--env", config.environment_name]
    return shlex.join([*words, *options])
