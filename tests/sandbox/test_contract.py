"""What the sandbox claims about BigQuery, put through Google's clients alone.

With GOVERNANCE_CONTRACT_PROJECT set, the same tests run against that real project: see docs/sandbox.md.
"""

import base64
import os
import time
from contextlib import ExitStack, suppress
from functools import cached_property
from uuid import uuid4

import pytest
from google.api_core.exceptions import (
    Aborted,
    AlreadyExists,
    BadRequest,
    Conflict,
    Forbidden,
    NotFound,
    PreconditionFailed,
)
from google.cloud import bigquery, bigquery_datapolicies_v1, datacatalog_v1, resourcemanager_v3

from governance.sandbox import Sandbox
from governance.tag_names import same_tag
from support.google_clients import MASKED_READER, READER, data_policy_client, policy_tag_client, projects_client

REAL_PROJECT = os.environ.get("GOVERNANCE_CONTRACT_PROJECT")
LOCATION = "europe-west2"

assumed = pytest.mark.xfail(bool(REAL_PROJECT), reason="Google does not document this; the sandbox assumes the worst")


def column(name, kind="STRING", **keys):
    return {"name": name, "type": kind, **keys}


def record(*members, **keys):
    return column("r", "RECORD", fields=list(members), **keys)


def schema(*fields):
    return {"schema": {"fields": list(fields)}}


def tagged(name, *tags):
    return column(name, policyTags={"names": list(tags)})


def primary_key(*columns):
    return {"tableConstraints": {"primaryKey": {"columns": list(columns)}}}


def foreign_key(parent, referencing="id", referenced="id"):
    pair = {"referencingColumn": referencing, "referencedColumn": referenced}
    key = {"name": "fk", "referencedTable": parent.reference.to_api_repr(), "columnReferences": [pair]}
    return {"tableConstraints": {"foreignKeys": [key]}}


def fields(table):
    return table.to_api_repr()["schema"]["fields"]


def tags(field):
    return field.get("policyTags", {}).get("names", [])


def taxonomy_of(tag):
    return tag.partition("/policyTags/")[0]


def full_name(table):
    """Of a table in a row of the job history."""
    return f"{table['project_id']}.{table['dataset_id']}.{table['table_id']}"


def grant(service, resource, role, member, **policy):
    bindings = [{"role": role, "members": [member]}]
    return service.set_iam_policy({"resource": resource, "policy": {"bindings": bindings, **policy}})


def wait_for_iam():
    """A real grant takes a while to act."""
    time.sleep(90 if REAL_PROJECT else 0)


class Project:
    """Makes datasets, taxonomies and data policies under random names, and deletes them afterwards."""

    def __init__(self, client, catalog, data_policies, projects, cleanup):
        self.client, self.catalog, self.cleanup = client, catalog, cleanup
        self.data_policies, self.projects = data_policies, projects
        self.dataset = self.new_dataset()
        self.tag = self.new_tag(self.new_taxonomy())

    def new_dataset(self, prefix="", **keys):
        reference = {"projectId": self.client.project, "datasetId": f"{prefix}contract_{uuid4().hex}"}
        dataset = bigquery.Dataset.from_api_repr({"datasetReference": reference, "location": LOCATION, **keys})
        self.cleanup.callback(self.client.delete_dataset, dataset, delete_contents=True, not_found_ok=True)
        return self.client.create_dataset(dataset)

    def new_taxonomy(self, location=LOCATION):
        parent = f"projects/{self.client.project}/locations/{location}"
        name = self.catalog.create_taxonomy(parent=parent, taxonomy={"display_name": f"contract {uuid4().hex}"}).name
        self.cleanup.callback(self.catalog.delete_taxonomy, name=name)
        return name

    def new_tag(self, taxonomy, parent=""):
        tag = {"display_name": uuid4().hex, "parent_policy_tag": parent}
        return self.catalog.create_policy_tag(parent=taxonomy, policy_tag=tag).name

    def new_mask(self, tag, rule="SHA256", policy_id=None):
        policy = {
            "data_policy_id": policy_id or f"contract_{uuid4().hex}",
            "policy_tag": tag,
            "data_policy_type": "DATA_MASKING_POLICY",
            "data_masking_policy": {"predefined_expression": rule},
        }
        made = self.data_policies.create_data_policy(parent=self.location, data_policy=policy)
        self.cleanup.callback(self.delete_mask, made.name)
        return made

    def delete_mask(self, name):
        with suppress(NotFound):
            self.data_policies.delete_data_policy(name=name)

    def enforce(self, taxonomy, types=("FINE_GRAINED_ACCESS_CONTROL",)):
        changed = {"name": taxonomy, "activated_policy_types": types}
        return self.catalog.update_taxonomy({"taxonomy": changed, "update_mask": {"paths": ["activated_policy_types"]}})

    @property
    def location(self):
        return f"projects/{self.client.project}/locations/{LOCATION}"

    @cached_property
    def member(self):
        """The account that runs the tests."""
        email = self.run("SELECT 1").user_email
        return f"serviceAccount:{email}" if email.endswith(".gserviceaccount.com") else f"user:{email}"

    def table(self, *columns, dataset=None, **keys):
        reference = (dataset or self.dataset).table(f"t_{uuid4().hex}").to_api_repr()
        body = {"tableReference": reference, **(schema(*columns) if columns else {}), **keys}
        return self.client.create_table(bigquery.Table.from_api_repr(body))

    def patch(self, table, body, etag=None):
        """Gives the table as a fresh read then shows it."""
        sent = bigquery.Table.from_api_repr({"tableReference": table.reference.to_api_repr(), **body, "etag": etag})
        self.client.update_table(sent, list(body))
        return self.client.get_table(table)

    def refuses(self, table, body):
        try:
            self.patch(table, body)
        except BadRequest:
            return True
        return False

    def new_name(self):
        return f"{self.dataset.project}.{self.dataset.dataset_id}.t_{uuid4().hex}"

    def run(self, sql, **options):
        job = self.client.query(sql, bigquery.QueryJobConfig(**options), location=LOCATION)
        job.result()
        return job

    def rows(self, sql):
        return [row.values() for row in self.run(sql, use_query_cache=False).result()]

    def tagged_columns(self, table):
        return [field["name"] for field in fields(self.client.get_table(table)) if tags(field)]

    def history(self, job):
        """The rows of a job and its children, in order. The real view lags a little."""
        sql = (
            f"SELECT * FROM `region-{LOCATION}`.INFORMATION_SCHEMA.JOBS "
            "WHERE creation_time > TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 1 HOUR) AND state = 'DONE' "
            f"AND '{job.job_id}' IN (job_id, parent_job_id) ORDER BY parent_job_id IS NOT NULL, creation_time"
        )
        for _ in range(12):
            rows = list(self.client.query_and_wait(sql))
            if len(rows) > job.num_child_jobs:
                return rows
            time.sleep(5)
        raise TimeoutError(f"The view never showed {job.job_id}.")

    def request(self, method, table, **options):
        """For what the client has no argument for."""
        return self.client._connection.api_request(method, table.path, **options)


@pytest.fixture(scope="module")
def project():
    with ExitStack() as cleanup:
        if REAL_PROJECT:
            catalog, projects = datacatalog_v1.PolicyTagManagerClient(), resourcemanager_v3.ProjectsClient()
            data_policies = bigquery_datapolicies_v1.DataPolicyServiceClient()
            yield Project(bigquery.Client(REAL_PROJECT), catalog, data_policies, projects, cleanup)
        else:
            sandbox = cleanup.enter_context(Sandbox())
            services = policy_tag_client(sandbox), data_policy_client(sandbox), projects_client(sandbox)
            yield Project(sandbox.client("admin@example.org"), *services, cleanup)


class TestPatch:
    def test_objects_merge_and_null_deletes(self, project):
        table = project.table(column("a"), description="Kept.", labels={"stays": "1", "goes": "2"})
        table = project.patch(table, {"labels": {"goes": None, "comes": "3"}})
        assert (table.description, table.labels) == ("Kept.", {"stays": "1", "comes": "3"})

    def test_put_replaces(self, project):
        table = project.table(column("a"), description="Lost.")
        body = {"tableReference": table.reference.to_api_repr(), **schema(column("a"))}
        assert "description" not in project.request("PUT", table, data=body)

    def test_a_stale_etag_is_refused_and_no_etag_is_blind(self, project):
        read = project.table(column("a"))
        project.patch(read, {"description": "Rival."})
        with pytest.raises(PreconditionFailed):
            project.patch(read, {"description": "Stale."}, read.etag)
        fresh = project.client.get_table(read)
        assert fresh.description == "Rival."
        assert project.patch(read, {"description": "Fresh."}, fresh.etag).description == "Fresh."

    @pytest.mark.parametrize(
        "sent",
        [
            [column("a")],
            [column("a"), record(column("x"))],
            [column("a", "INT64"), record(column("x"), column("y"))],
            [column("a", mode="REQUIRED"), record(column("x"), column("y"))],
        ],
        ids=["missing", "missing-nested", "retyped", "made-required"],
    )
    def test_a_schema_must_match(self, project, sent):
        table = project.table(column("a"), record(column("x"), column("y")))
        assert project.refuses(table, schema(*sent))

    def test_order_is_kept_and_an_empty_schema_does_nothing(self, project):
        table = project.table(column("a", "INT64"), column("b"))
        project.patch(table, schema(column("c"), column("b"), column("a", "INT64")))
        after = fields(project.patch(table, schema()))
        assert [(field["name"], field["type"]) for field in after] == [
            ("a", "INTEGER"),
            ("b", "STRING"),
            ("c", "STRING"),
        ]

    def test_null_clears_a_description(self, project):
        table = project.table(column("a", description="Text."))
        assert project.patch(table, schema(column("a", description=None))).schema[0].description is None

    @assumed
    @pytest.mark.parametrize(
        ("key", "value"), [("description", "Text."), ("defaultValueExpression", "'x'"), ("maxLength", "9")]
    )
    def test_a_key_left_out_of_a_column_is_lost(self, project, key, value):
        table = project.table(column("a", **{key: value}))
        assert fields(table)[0][key] == value
        assert key not in fields(project.patch(table, schema(column("a"))))[0]

    def test_inherited_collation_cannot_be_left_out(self, project):
        table = project.table(column("a"), dataset=project.new_dataset(defaultCollation="und:ci"))
        assert project.refuses(table, schema(column("a")))
        assert not project.refuses(table, schema(column("a", collation="und:ci", description="Text.")))

    def test_one_fault_fails_the_whole_patch(self, project):
        table = project.table(column("a"))
        assert project.refuses(table, {"description": "Fine.", **schema(column("a", description="x" * 1025))})
        assert project.client.get_table(table).description is None
        assert not project.refuses(table, {"description": "x" * 16_384, **schema(column("a", description="é" * 1024))})
        assert project.refuses(table, {"description": "x" * 16_385})

    @assumed
    def test_length_is_in_utf16_units(self, project):
        assert project.refuses(project.table(column("a")), schema(column("a", description="📚" * 513)))

    @pytest.mark.parametrize(
        "labels", [{"Upper": ""}, {"1st": ""}, {"a": "a.b"}, {"a": "x" * 64}, {f"k{n}": "" for n in range(65)}]
    )
    def test_bad_labels_are_refused(self, project, labels):
        table = project.table(column("a"), labels={"équipe-1": ""})
        assert project.refuses(table, {"labels": labels})

    def test_a_materialized_view_takes_no_column_descriptions(self, project):
        base = project.table(column("a"))
        view = project.table(column("a"), materializedView={"query": f"SELECT a FROM `{base.reference}`"})
        assert project.refuses(view, schema(column("a", description="Text.")))
        assert project.patch(view, {"description": "Text."}).description == "Text."

    def test_a_past_expiry_deletes_the_table(self, project):
        table = project.table(column("a"))
        a_minute_ago = int(time.time() - 60) * 1000
        with pytest.raises(NotFound):
            project.patch(table, {"expirationTime": str(a_minute_ago)})


class TestPolicyTags:
    def test_leaving_out_keeps_and_an_empty_list_clears(self, project):
        table = project.table(tagged("a", project.tag))
        (kept,) = tags(fields(project.patch(table, schema(column("a", description="Text."))))[0])
        assert same_tag(kept, project.tag)
        assert tags(fields(project.patch(table, schema(tagged("a"))))[0]) == []

    @assumed
    def test_null_clears(self, project):
        table = project.table(tagged("a", project.tag))
        assert tags(fields(project.patch(table, schema(column("a", policyTags=None))))[0]) == []

    def test_only_leaves_take_the_key(self, project):
        table = project.table(record(column("x")))
        assert project.refuses(table, schema(record(column("x"), policyTags={"names": []})))
        assert not project.refuses(table, schema(record(tagged("x", project.tag))))

    @assumed
    def test_tags_that_cannot_be_used_are_refused(self, project):
        table = project.table(column("a"))
        taxonomy = taxonomy_of(project.tag)
        assert project.refuses(table, schema(tagged("a", f"{taxonomy}/policyTags/1")))
        assert project.refuses(table, schema(tagged("a", project.new_tag(project.new_taxonomy("us")))))
        assert project.refuses(table, schema(tagged("a", project.tag, project.new_tag(taxonomy))))

    @assumed
    def test_a_view_takes_descriptions_but_no_tags(self, project):
        view = project.table(column("a"), view={"query": "SELECT 'x' AS a", "useLegacySql": False})
        assert project.refuses(view, schema(tagged("a", project.tag)))
        assert not project.refuses(view, schema(column("a", description="Text.")))

    def test_deleting_a_tag_takes_it_and_its_children_off_columns(self, project):
        taxonomy = project.new_taxonomy()
        parent = project.new_tag(taxonomy)
        child = project.new_tag(taxonomy, parent)
        table = project.table(tagged("a", child), tagged("b", project.tag))
        project.catalog.delete_policy_tag(name=parent)
        assert [len(tags(field)) for field in fields(project.client.get_table(table))] == [0, 1]
        with pytest.raises(NotFound):
            project.catalog.get_policy_tag(name=child)

    def test_a_taxonomy_starts_unenforced_and_lists_in_pages(self, project):
        taxonomy = project.new_taxonomy()
        made = {project.new_tag(taxonomy) for _ in range(3)}
        pages = list(project.catalog.list_policy_tags({"parent": taxonomy, "page_size": 2}).pages)
        assert (len(pages), {tag.name for page in pages for tag in page.policy_tags}) == (2, made)
        assert not project.catalog.get_taxonomy(name=taxonomy).activated_policy_types
        assert taxonomy in [each.name for each in project.catalog.list_taxonomies(parent=project.location)]

    def test_a_hierarchy_is_five_deep(self, project):
        taxonomy, tag = project.new_taxonomy(), ""
        for _ in range(5):
            tag = project.new_tag(taxonomy, tag)
        with pytest.raises(BadRequest):
            project.new_tag(taxonomy, tag)


class TestKeys:
    def test_a_parent_needs_its_key_first(self, project):
        parent, child = project.table(column("id"), column("other")), project.table(column("id"))
        assert project.refuses(child, foreign_key(parent))
        project.patch(parent, primary_key("id"))
        assert project.refuses(child, foreign_key(parent, referenced="other"))
        assert project.patch(child, foreign_key(parent)).table_constraints.foreign_keys[0].name == "fk"

    def test_an_empty_list_clears_foreign_keys_and_null_clears_all(self, project):
        child = project.table(column("id"), **primary_key("id"))
        project.patch(child, foreign_key(project.table(column("id"), **primary_key("id"))))
        left = project.patch(child, {"tableConstraints": {"foreignKeys": []}}).table_constraints
        assert (left.primary_key.columns, left.foreign_keys) == (["id"], None)
        assert project.patch(child, {"tableConstraints": None}).table_constraints is None

    @pytest.mark.parametrize("key", [["absent"], ["r.x"], ["ratio"], [f"c{n}" for n in range(17)]])
    def test_columns_that_cannot_be_a_key(self, project, key):
        many = [column(f"c{n}") for n in range(17)]
        table = project.table(record(column("x")), column("ratio", "FLOAT64"), *many)
        assert project.refuses(table, primary_key(*key))

    def test_no_table_references_itself(self, project):
        table = project.table(column("id"), column("parent"), **primary_key("id"))
        assert project.refuses(table, foreign_key(table, "parent"))

    @assumed
    @pytest.mark.parametrize("referencing", [column("id", "INT64"), column("id", mode="REPEATED")])
    def test_types_must_be_the_same(self, project, referencing):
        parent = project.table(column("id"), **primary_key("id"))
        assert project.refuses(project.table(referencing), foreign_key(parent))

    @assumed
    def test_a_referenced_key_stays_until_the_reference_goes(self, project):
        parent = project.table(column("id"), column("other"), **primary_key("id"))
        child = project.table(column("id"), dataset=project.new_dataset(), **foreign_key(parent))
        assert project.refuses(parent, primary_key("other"))
        assert project.refuses(parent, {"tableConstraints": None})
        project.patch(child, {"tableConstraints": None})
        assert not project.refuses(parent, primary_key("other"))


class TestReading:
    def test_listings_are_paged_and_have_no_schema(self, project):
        dataset = project.new_dataset()
        made = {project.table(column("a"), dataset=dataset, description="Text.").table_id for _ in range(3)}
        pages = [page.raw_page["tables"] for page in project.client.list_tables(dataset, page_size=2).pages]
        assert (len(pages), {each["tableReference"]["tableId"] for page in pages for each in page}) == (2, made)
        assert not pages[0][0].keys() & {"schema", "description", "etag"}

    def test_hidden_datasets_are_listed_only_on_request(self, project):
        hidden = project.new_dataset("_").dataset_id
        assert hidden not in [each.dataset_id for each in project.client.list_datasets()]
        assert hidden in [each.dataset_id for each in project.client.list_datasets(include_all=True)]

    def test_names_are_case_sensitive_unless_the_dataset_says_not(self, project):
        with pytest.raises(NotFound):
            project.client.get_table(project.dataset.table(project.table(column("a")).table_id.upper()))
        lenient = project.new_dataset(isCaseInsensitive=True)
        name = project.table(column("a"), dataset=lenient).table_id
        found = project.client.get_table(f"{lenient.project}.{lenient.dataset_id.upper()}.{name.upper()}")
        assert fields(found)[0]["name"] == "a"

    def test_partial_reads(self, project):
        table = project.table(column("a"), record(column("x"), column("y")))
        assert "lastModifiedTime" not in project.request("GET", table, query_params={"view": "BASIC"})
        (shown,) = project.request("GET", table, query_params={"selectedFields": "r.y"})["schema"]["fields"]
        assert [field["name"] for field in shown["fields"]] == ["y"]

    @assumed
    def test_the_basic_view_has_no_etag_to_write_with(self, project):
        table = project.table(column("a"))
        basic = project.request("GET", table, query_params={"view": "BASIC"})
        with pytest.raises(PreconditionFailed):
            project.patch(table, {"description": "Text."}, basic["etag"])

    def test_creating_and_deleting(self, project):
        dataset = project.new_dataset()
        table = project.table(column("a"), dataset=dataset)
        with pytest.raises(Conflict):
            project.client.create_table(table.reference)
        with pytest.raises(BadRequest):
            project.client.delete_dataset(dataset)
        project.client.delete_table(table)
        project.client.delete_dataset(dataset)
        with pytest.raises(NotFound):
            project.client.get_dataset(dataset)

    def test_information_schema_has_nested_paths_and_tags(self, project):
        table = project.table(record(tagged("x", project.tag), mode="REPEATED"))
        rows = project.client.query_and_wait(
            "SELECT field_path, data_type, ARRAY_LENGTH(policy_tags) AS tags "
            f"FROM `{table.project}`.{table.dataset_id}.INFORMATION_SCHEMA.COLUMN_FIELD_PATHS "
            f"WHERE table_name = '{table.table_id}' ORDER BY 1"
        )
        assert [row.values() for row in rows] == [("r", "ARRAY<STRUCT<x STRING>>", 0), ("r.x", "STRING", 1)]


class TestJobs:
    @pytest.fixture
    def source(self, project):
        return str(project.table(column("id"), tagged("email", project.tag)).reference)

    @pytest.mark.parametrize(
        ("statement", "expected"),
        [
            ("CREATE TABLE `{}` AS SELECT * FROM `{}`", []),
            ("CREATE TABLE `{}` CLONE `{}`", ["email"]),
            ("CREATE SNAPSHOT TABLE `{}` CLONE `{}`", ["email"]),
            pytest.param("CREATE TABLE `{}` COPY `{}`", ["email"], marks=assumed),
            pytest.param("CREATE TABLE `{}` LIKE `{}`", [], marks=assumed),
        ],
    )
    def test_the_tags_of_a_new_table(self, project, source, statement, expected):
        name = project.new_name()
        project.run(statement.format(name, source))
        assert project.tagged_columns(name) == expected

    @pytest.mark.parametrize(
        ("statement", "expected"),
        [
            ("CREATE OR REPLACE TABLE `{}` AS SELECT 'a' AS email", []),
            ("INSERT `{}` (email) VALUES ('a')", ["email"]),
            pytest.param("TRUNCATE TABLE `{}`", ["email"], marks=assumed),
            pytest.param("ALTER TABLE `{}` RENAME COLUMN email TO contact", ["contact"], marks=assumed),
        ],
    )
    def test_the_tags_of_a_changed_table(self, project, source, statement, expected):
        project.run(statement.format(source))
        assert project.tagged_columns(source) == expected

    @pytest.mark.parametrize(
        ("disposition", "expected"),
        [
            ("WRITE_TRUNCATE", []),
            ("WRITE_APPEND", ["email"]),
            pytest.param("WRITE_TRUNCATE_DATA", ["email"], marks=assumed),
        ],
    )
    def test_the_tags_of_a_destination(self, project, source, disposition, expected):
        project.run("SELECT 'a' AS id, 'b' AS email", destination=source, write_disposition=disposition)
        assert project.tagged_columns(source) == expected

    def test_a_copy_job_takes_tags_and_has_no_referenced_tables(self, project, source):
        name = project.new_name()
        job = project.client.copy_table(source, name).result()
        (row,) = project.history(job)
        assert (row.job_type, row.statement_type, row.referenced_tables) == ("COPY", None, [])
        assert project.tagged_columns(name) == ["email"]

    def test_a_script_is_a_parent_with_a_child_for_each_statement(self, project, source):
        job = project.run(f"CREATE TEMP TABLE held AS SELECT id FROM `{source}`; SELECT * FROM held")
        rows = project.history(job)
        assert [row.statement_type for row in rows] == ["SCRIPT", "CREATE_TABLE_AS_SELECT", "SELECT"]
        assert rows[0].cache_hit is None
        assert [full_name(table) for table in rows[1].referenced_tables] == [source]

    @assumed
    def test_a_temporary_table_has_a_random_name_in_history(self, project):
        rows = project.history(project.run("CREATE TEMP TABLE held AS SELECT 1 AS n; SELECT * FROM held"))
        assert rows[1].destination_table["dataset_id"].startswith("_script")
        assert rows[1].destination_table["table_id"] != "held"

    @assumed
    @pytest.mark.parametrize(
        ("statement", "destination", "referenced"),
        [
            ("CREATE TABLE `{new}` CLONE `{source}`", "{new}", []),
            ("INSERT `{source}` (id) VALUES ('a')", "{source}", ["{source}"]),
            ("DROP TABLE `{source}`", "{source}", []),
            ("CREATE TABLE `{new}` AS SELECT id FROM `{source}*`", "{new}", ["{source}*"]),
        ],
    )
    def test_the_tables_that_history_names(self, project, source, statement, destination, referenced):
        names = {"source": source, "new": project.new_name()}
        (row,) = project.history(project.run(statement.format(**names)))
        assert full_name(row.destination_table) == destination.format(**names)
        assert list(map(full_name, row.referenced_tables)) == [each.format(**names) for each in referenced]

    @assumed
    def test_history_names_a_views_tables_and_not_the_view(self, project, source):
        view = project.new_name()
        project.run(f"CREATE VIEW `{view}` AS SELECT id FROM `{source}`")
        assert [str(table) for table in project.run(f"SELECT id FROM `{view}`").referenced_tables] == [source]


@pytest.fixture
def taxonomy(project, monkeypatch):
    """Deleted straight after its test, with all else that the test makes, since a project holds only 40."""
    with ExitStack() as cleanup:
        monkeypatch.setattr(project, "cleanup", cleanup)
        yield project.new_taxonomy()


@pytest.fixture
def tag(project, taxonomy):
    return project.new_tag(taxonomy)


class TestTaxonomies:
    def test_an_update_keeps_what_its_mask_leaves_out_and_with_none_keeps_nothing(self, project, taxonomy):
        title = project.catalog.get_taxonomy(name=taxonomy).display_name
        enforced = project.enforce(taxonomy)
        assert (enforced.display_name, len(enforced.activated_policy_types)) == (title, 1)
        overwritten = project.catalog.update_taxonomy(taxonomy={"name": taxonomy, "display_name": title})
        assert overwritten.activated_policy_types == []

    def test_a_tag_can_move(self, project, taxonomy, tag):
        parent = project.new_tag(taxonomy)
        moved = {"name": tag, "parent_policy_tag": parent}
        project.catalog.update_policy_tag({"policy_tag": moved, "update_mask": {"paths": ["parent_policy_tag"]}})
        assert same_tag(project.catalog.get_policy_tag(name=tag).parent_policy_tag, parent)

    @pytest.mark.parametrize("title", ["", " lead", "trail ", "a/b", "a.b", "é" * 101])
    def test_display_names_that_are_refused(self, project, taxonomy, title):
        with pytest.raises(BadRequest):
            project.catalog.create_policy_tag(parent=taxonomy, policy_tag={"display_name": title})

    def test_display_names_are_unique_at_any_depth(self, project, taxonomy, tag):
        same = {"display_name": project.catalog.get_policy_tag(name=tag).display_name, "parent_policy_tag": tag}
        with pytest.raises(AlreadyExists):
            project.catalog.create_policy_tag(parent=taxonomy, policy_tag=same)
        title = project.catalog.get_taxonomy(name=taxonomy).display_name
        with pytest.raises(AlreadyExists):
            project.catalog.create_taxonomy(parent=project.location, taxonomy={"display_name": title})

    @assumed
    def test_another_location_can_use_the_same_display_name(self, project, taxonomy):
        title = project.catalog.get_taxonomy(name=taxonomy).display_name
        renamed = project.catalog.update_taxonomy(taxonomy={"name": project.new_taxonomy("us"), "display_name": title})
        assert renamed.display_name == title

    @assumed
    def test_enforcement_stays_while_there_is_a_data_policy(self, project, taxonomy, tag):
        project.enforce(taxonomy)
        mask = project.new_mask(tag)
        with pytest.raises(BadRequest):
            project.enforce(taxonomy, types=[])
        project.delete_mask(mask.name)
        assert project.enforce(taxonomy, types=[]).activated_policy_types == []


class TestIamPolicies:
    def test_a_stale_etag_is_refused_and_no_etag_is_blind(self, project, tag):
        read = project.catalog.get_iam_policy({"resource": tag})
        assert grant(project.catalog, tag, READER, project.member, etag=read.etag).etag != read.etag
        with pytest.raises(Aborted):
            project.catalog.set_iam_policy({"resource": tag, "policy": read})
        assert not project.catalog.set_iam_policy({"resource": tag, "policy": {"version": 1}}).bindings

    @assumed
    def test_only_a_policy_that_was_never_set_has_the_etag_acab(self, project, tag):
        assert project.catalog.get_iam_policy({"resource": tag}).etag == base64.b64decode("ACAB")
        grant(project.catalog, tag, READER, project.member)
        emptied = project.catalog.set_iam_policy({"resource": tag, "policy": {"version": 1}})
        assert emptied.etag != base64.b64decode("ACAB")

    def test_a_tag_shows_only_its_own_bindings(self, project, taxonomy, tag):
        assert grant(project.catalog, taxonomy, READER, project.member).bindings
        assert not project.catalog.get_iam_policy({"resource": tag}).bindings

    @pytest.mark.parametrize("member", ["analyst@example.org", "user:analyst", "team:analysts@example.org", "allusers"])
    def test_malformed_members(self, project, member):
        with pytest.raises(BadRequest):
            grant(project.catalog, project.tag, READER, member)

    @assumed
    def test_an_address_comes_back_in_lower_case(self, project, tag):
        kind, address = project.member.split(":")
        assert grant(project.catalog, tag, READER, f"{kind}:{address.upper()}").bindings[0].members == [project.member]

    def test_a_project_has_one_policy_by_id_or_number(self, project, tag):
        number = project.new_mask(tag).name.split("/")[1]
        by_id = project.projects.get_iam_policy(resource=f"projects/{project.client.project}")
        assert by_id.etag
        assert project.projects.get_iam_policy(resource=f"projects/{number}") == by_id


class TestHeldPermissions:
    WRITING = ("bigquery.tables.update", "bigquery.tables.setCategory")

    def test_a_table_shows_those_that_are_granted_above_it(self, project):
        answer = project.client.test_iam_permissions(project.table(column("id")), self.WRITING)
        assert set(answer["permissions"]) == set(self.WRITING)

    @assumed
    def test_none_is_held_on_a_missing_table(self, project):
        assert project.client.test_iam_permissions(project.new_name(), self.WRITING) == {}

    def test_a_wildcard_is_refused(self, project):
        with pytest.raises(BadRequest):
            project.client.test_iam_permissions(project.table(column("id")), ["bigquery.tables.*"])

    def test_a_project_shows_those_of_other_services(self, project):
        asked = {"bigquery.jobs.listAll", "bigquery.dataPolicies.create", "datacatalog.taxonomies.create"}
        request = {"resource": f"projects/{project.client.project}", "permissions": sorted(asked)}
        assert set(project.projects.test_iam_permissions(request).permissions) == asked

    def test_a_taxonomy_and_a_tag_show_their_own(self, project, taxonomy, tag):
        own = {taxonomy: "datacatalog.taxonomies.update", tag: "datacatalog.categories.setIamPolicy"}
        for resource, permission in own.items():
            answer = project.catalog.test_iam_permissions({"resource": resource, "permissions": [permission]})
            assert answer.permissions == [permission]

    @assumed
    def test_a_taxonomy_shows_those_of_its_tags(self, project, taxonomy):
        asked = ["datacatalog.categories.setIamPolicy"]
        assert project.catalog.test_iam_permissions({"resource": taxonomy, "permissions": asked}).permissions == asked


class TestDataPolicies:
    def test_from_creation_to_deletion(self, project, taxonomy, tag):
        service, made = project.data_policies, project.new_mask(tag)
        assert made.name.split("/")[1].isdecimal()
        project.new_mask(project.new_tag(taxonomy))
        listed = service.list_data_policies({"parent": project.location, "filter": f"policy_tag: {made.policy_tag}"})
        assert list(listed) == [made]

        changed = {"name": made.name, "data_masking_policy": {"predefined_expression": "ALWAYS_NULL"}}
        service.update_data_policy(data_policy=changed, update_mask={"paths": ["data_masking_policy"]})
        assert service.get_data_policy(name=made.name).data_masking_policy.predefined_expression.name == "ALWAYS_NULL"

        service.delete_data_policy(name=made.name)
        with pytest.raises(NotFound):
            service.get_data_policy(name=made.name)

    def test_neither_an_id_nor_a_tags_rule_is_used_twice(self, project, tag):
        made = project.new_mask(tag)
        with pytest.raises(AlreadyExists):
            project.new_mask(tag, "ALWAYS_NULL", made.data_policy_id)
        with pytest.raises((AlreadyExists, BadRequest)):
            project.new_mask(tag)

    @assumed
    def test_an_id_has_no_dash(self, project, tag):
        with pytest.raises(BadRequest):
            project.new_mask(tag, policy_id=f"contract-{uuid4().hex}")


class TestEnforcement:
    @pytest.fixture
    def table(self, project, taxonomy, tag):
        name = str(project.table(column("id"), tagged("email", tag)).reference)
        project.run(f"INSERT `{name}` (id, email) VALUES ('1', 'one@example.org')")
        project.enforce(taxonomy)
        wait_for_iam()
        return name

    def test_from_refused_to_masked_to_raw(self, project, tag, table):
        assert project.rows(f"SELECT * EXCEPT (email) FROM `{table}`") == [("1",)]
        with pytest.raises(Forbidden, match="policy tag"):
            project.rows(f"SELECT * FROM `{table}`")

        grant(project.data_policies, project.new_mask(tag, "EMAIL_MASK").name, MASKED_READER, project.member)
        wait_for_iam()
        assert project.rows(f"SELECT email FROM `{table}`") == [("XXXXX@example.org",)]
        with pytest.raises(Forbidden):
            project.client.copy_table(table, project.new_name()).result()

        grant(project.catalog, tag, READER, project.member)
        wait_for_iam()
        assert project.rows(f"SELECT email FROM `{table}`") == [("one@example.org",)]

    @assumed
    def test_a_column_that_only_a_subquery_selects_is_not_read(self, project, table):
        assert project.rows(f"SELECT id FROM (SELECT * FROM `{table}`)") == [("1",)]

    @assumed
    def test_making_a_view_takes_access_to_its_columns(self, project, table):
        with pytest.raises(Forbidden):
            project.run(f"CREATE VIEW `{project.new_name()}` AS SELECT email FROM `{table}`")

    @assumed
    def test_a_grant_on_the_taxonomy_counts_but_a_mask_on_the_tag_comes_first(self, project, taxonomy, tag, table):
        grant(project.catalog, taxonomy, READER, project.member)
        wait_for_iam()
        assert project.rows(f"SELECT email FROM `{table}`") == [("one@example.org",)]
        grant(project.data_policies, project.new_mask(tag, "ALWAYS_NULL").name, MASKED_READER, project.member)
        wait_for_iam()
        assert project.rows(f"SELECT email FROM `{table}`") == [(None,)]
