"""People who run jobs in an estate with one hidden column."""

from google.cloud import bigquery

from support.estate import PEOPLE, rule

ANALYST = "analyst@example.org"
ROWS = [{"id": 1, "email": "reader@example.org", "town": "Leeds"}]


def make_reader(estate, user):
    estate.sandbox.iam.grant("projects/acme", "roles/datacatalog.categoryFineGrainedReader", f"user:{user}")


class Analysts:
    def __init__(self, estate):
        self.estate, self.bigquery = estate, estate.bigquery
        self.bigquery.create_table(PEOPLE, {"id": "INT64", "email": "STRING", "town": "STRING"}, ROWS)
        make_reader(estate, ANALYST)
        self.client = estate.sandbox.client(ANALYST)
        for name in ("scratch", "other"):
            dataset = bigquery.Dataset(f"acme.{name}")
            dataset.location = "europe-west2"
            self.client.create_dataset(dataset)
        self.configure()

    def configure(self, *rules, copies=None, **settings):
        copies = {"projects": ["acme"], "protect": ["acme.scratch"], **(copies or {})}
        self.estate.configure(rule(PEOPLE, hidden=True), *rules, copies=copies, **settings)

    def run(self, *statements, **settings):
        for sql in statements:
            job = self.client.query(sql, bigquery.QueryJobConfig(**settings))
            job.result()
        return job

    def copy(self, source, destination, **settings):
        self.client.copy_table(source, destination, job_config=bigquery.CopyJobConfig(**settings)).result()

    def sync(self, *args):
        return self.estate.run("sync", *args)

    def tagged(self):
        """Each tagged column of the scratch dataset, as table.column."""
        tables = [table.table_id for table in self.client.list_tables("acme.scratch")]
        return {f"{name}.{column}" for name in tables for column in self.bigquery.tags(f"acme.scratch.{name}")}
