"""The shell commands that mend faults. Every name in them is quoted."""

import json
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from governance.bigquery.sql import quote_name
from governance.config import Config
from governance.tag_names import TagId
from governance.workflow.project import DEFAULT_NAME

_KEY_FILE = "GOOGLE_APPLICATION_CREDENTIALS"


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
    """By SQL, since `bq add-iam-policy-binding` does not take a dataset."""
    schemas = (quote_name(f"{project}.{dataset}") for dataset in datasets)
    script = "; ".join(f"GRANT {quote_name(role)} ON SCHEMA {schema} TO {json.dumps(member)}" for schema in schemas)
    return shlex.join(["bq", "query", f"--project_id={project}", "--nouse_legacy_sql", script])


def enforce(tag: TagId) -> str:
    """By REST, since gcloud cannot change a taxonomy."""
    url = f"https://datacatalog.googleapis.com/v1/{tag.taxonomy_name}?updateMask=activatedPolicyTypes"
    body = json.dumps({"activatedPolicyTypes": ["FINE_GRAINED_ACCESS_CONTROL"]})
    request = ["-H", f"X-Goog-User-Project: {tag.project}", "-H", "Content-Type: application/json", "-d", body, url]
    return f'curl -X PATCH -H "Authorization: Bearer $(gcloud auth print-access-token)" {shlex.join(request)}'


def set_secret(variable: str) -> str:
    """It keeps the value off the screen, and out of the shell's history."""
    return f"read -rs {variable} && export {variable}"


def governance(command: str, config: Config) -> str:
    words = ["governance", command]
    if config.path != Path(DEFAULT_NAME):
        words += ["--config", str(config.path)]
    if config.environment_name:
        words += ["--env", config.environment_name]
    return shlex.join(words)
