"""An invented choir's pipeline, in dbt and in Dataform: its runs, and the tables that each one leaves."""

from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent

SOURCES = {"acme.raw.signups": "member_id email voice", "acme.raw.register": "member_id held_on"}
COLUMNS = {
    "members": "member_id email voice",
    "contacts": "member_id email",
    "mailing_list": "member_id email",
    "directory": "email voice",
    "attendance": "member_id held_on remind_at",
    "contacts_history": "member_id email dbt_scd_id dbt_updated_at dbt_valid_from dbt_valid_to",
    "malformed_addresses": "member_id email",
}
HIDDEN = {"email", "send_to", "remind_at"}
VIEW = "directory"

DATASETS = {"prod": "acme.choir", "dev": "acme.choir_dev", "ci": "acme-ci.pr_7"}
SUFFIXES = {"contacts_history": "_history", "malformed_addresses": "_dbt_test__audit"}

ALL = tuple(COLUMNS)
FROM_CONTACTS = ("contacts", "mailing_list", "contacts_history", "malformed_addresses")
IN_DATAFORM = ("members", "contacts", "mailing_list", "directory")


@dataclass(frozen=True)
class Build:
    tool: str
    name: str
    target: str
    command: str
    models: tuple[str, ...]
    """Those whose tables it makes."""
    is_branch: bool = False

    @property
    def artifact(self):
        return HERE / self.tool / "artifacts" / self.name / ("manifest.json" if self.tool == "dbt" else "graph.json")

    @property
    def is_partial(self):
        return "--select" in self.command

    def table(self, model):
        return f"{DATASETS[self.target]}{SUFFIXES.get(model, '')}.{model}"

    def columns(self, model):
        has_new_copy = self.is_branch and model in ("contacts", "mailing_list")
        return COLUMNS[model].split() + ["send_to"] * has_new_copy

    def create_tables(self, bigquery):
        """As CREATE OR REPLACE leaves them, with no metadata."""
        for model in self.models:
            query = f"SELECT email, voice FROM `{self.table('members')}`"
            keys = {"type": "VIEW", "view": {"query": query}} if model == VIEW else {}
            bigquery.create_table(self.table(model), dict.fromkeys(self.columns(model), "STRING"), **keys)


def create_sources(bigquery):
    for name, columns in SOURCES.items():
        bigquery.create_table(name, dict.fromkeys(columns.split(), "STRING"))


MODIFIED = "compile --select state:modified+ --state ../state"

# Production's full build comes first, since it is the others' state.
DBT = {
    build.name: build
    for build in (
        Build("dbt", "prod", "prod", "compile", ALL),
        Build("dbt", "prod-members", "prod", "compile --select members", ("members",)),
        Build("dbt", "prod-contacts", "prod", "compile --select contacts+", FROM_CONTACTS),
        Build("dbt", "dev", "dev", "compile", ALL, is_branch=True),
        Build("dbt", "ci", "ci", f"{MODIFIED} --defer", FROM_CONTACTS, is_branch=True),
        Build("dbt", "parsed", "prod", "parse", (), is_branch=True),
        Build("dbt", "merged", "prod", "compile", ALL, is_branch=True),
        Build("dbt", "merged-modified", "prod", MODIFIED, FROM_CONTACTS, is_branch=True),
    )
}
DATAFORM = {
    build.name: build
    for build in (
        Build("dataform", "prod", "prod", "compile --json", IN_DATAFORM),
        Build("dataform", "dev", "dev", "compile --json --schema-suffix dev", IN_DATAFORM, is_branch=True),
    )
}
