"""Policy tags stop or mask the accounts of `Sandbox.client`."""

import re
from base64 import b64encode
from datetime import UTC, date, datetime, time
from hashlib import sha256

import pytest
from google.api_core.exceptions import Forbidden
from google.cloud.bigquery import CopyJobConfig, QueryJobConfig

from governance.sandbox import Sandbox
from support.analysts import ANALYST
from support.google_clients import MASKED_READER, READER, bigquery_client

MEMBER = f"user:{ANALYST}"
COLUMNS = {
    "id": "INT64",
    "Email": "STRING",
    "home": "STRUCT<town STRING, postcode STRING>",
    "visits": "ARRAY<STRUCT<day INT64, note STRING>>",
    "phones": "ARRAY<STRING>",
}
ROW = {
    "id": 1,
    "Email": "one@example.org",
    "home": {"town": "Hull", "postcode": "ZZ1 1ZZ"},
    "visits": [{"day": 1, "note": "Late"}],
    "phones": ["0123456"],
}
TAGGED = ("Email", "home.postcode", "visits.note", "phones")


def make_people(sandbox, **keys):
    tag = sandbox.policy_tags.create_tag("Personal/Parent/Hidden")
    sandbox.bigquery.create_table("acme.d.people", COLUMNS, [ROW], tags=dict.fromkeys(TAGGED, tag), **keys)
    return tag


def grant_mask(sandbox, tag, rule):
    sandbox.iam.grant(sandbox.data_policies.on_policy_tag(tag, rule), MASKED_READER, MEMBER)


def first_row(sandbox, sql="SELECT email FROM d.people", user=ANALYST):
    return next(sandbox.client(user).query_and_wait(sql)).values()


def hashed(text):
    return b64encode(sha256(text.encode()).digest()).decode()


@pytest.fixture
def tag(sandbox):
    return make_people(sandbox)


@pytest.fixture(scope="module")
def outsider():
    """A client with no role on any tag."""
    with Sandbox() as sandbox:
        tag = make_people(sandbox)
        create = sandbox.bigquery.create_table
        create("acme.d.other", {"id": "INT64", "email": "STRING"}, [{"id": 1, "email": "open"}])
        create("acme.d.contacts", {"id": "INT64", "email": "STRING"}, tags={"email": tag})
        create("acme.d.log_1", {"id": "INT64", "email": "STRING"}, tags={"email": tag})
        create("acme.d.log_2", {"id": "INT64", "email": "STRING"})
        view = {"query": "SELECT id, email AS contact FROM d.people"}
        create("acme.d.renamed", {"id": "INT64", "contact": "STRING"}, view=view)
        create("acme.d.filtered", {"id": "INT64"}, view={"query": "SELECT id FROM d.people WHERE email > ''"})
        yield sandbox.client(ANALYST)


def refused_columns(client, sql):
    """Their paths between spaces, or "" if the statement runs."""
    try:
        client.query_and_wait(sql)
    except Forbidden as error:
        columns = re.findall(r"acme\.d\.[^.]+\.([\w.]*\w)", error.errors[0]["message"])
        # Otherwise a refusal for another cause would pass for success.
        assert columns, error
        return " ".join(columns)
    return ""


ALL = "email home.postcode phones visits.note"
STATEMENTS = {
    "SELECT id FROM d.people": "",
    "SELECT COUNT(*) FROM d.people": "",
    "SELECT p.EMAIL FROM d.people p": "email",
    "SELECT COUNT(email) FROM d.people": "email",
    "SELECT * FROM d.people": ALL,
    "SELECT * FROM d.people LIMIT 0": ALL,
    "SELECT * EXCEPT (email, home, visits, phones) FROM d.people": "",
    "SELECT p.* EXCEPT (home, visits, phones) FROM d.people p": "email",
    "SELECT * REPLACE ('' AS email) FROM d.contacts": "",
    "SELECT * REPLACE (LOWER(email) AS email) FROM d.contacts": "email",
    "SELECT p FROM d.people p": ALL,
    "SELECT TO_JSON_STRING(people) FROM d.people": ALL,
    # Records and arrays
    "SELECT home.town, p.home.town AS again FROM d.people p": "",
    "SELECT home FROM d.people": "home.postcode",
    "SELECT home.* FROM d.people": "home.postcode",
    "SELECT home.* EXCEPT (postcode) FROM d.people": "",
    "SELECT visits[OFFSET(0)].day FROM d.people": "",
    "SELECT v.day FROM d.people, UNNEST(visits) v": "",
    "SELECT v.note FROM d.people p, p.visits v": "visits.note",
    "SELECT id FROM d.people, UNNEST(phones) phone WITH OFFSET n": "phones",
    "SELECT (SELECT MAX(v.note) FROM UNNEST(visits) v) FROM d.people": "visits.note",
    "SELECT s.email FROM (SELECT STRUCT(email) AS s FROM d.people)": "email",
    # Clauses
    "SELECT id FROM d.people WHERE email IS NULL": "email",
    "SELECT '' AS email FROM d.people WHERE email IS NULL": "email",
    "SELECT COUNT(*) FROM d.people GROUP BY email": "email",
    "SELECT id FROM d.people GROUP BY id HAVING MAX(email) > ''": "email",
    "SELECT id FROM d.people ORDER BY email": "email",
    "SELECT id AS email FROM d.people ORDER BY email": "",
    "SELECT id FROM d.people QUALIFY ROW_NUMBER() OVER (PARTITION BY email) = 1": "email",
    "SELECT SUM(id) OVER w FROM d.people WINDOW w AS (ORDER BY email)": "email",
    "SELECT o.email FROM d.people p JOIN d.other o ON p.id = o.id": "",
    "SELECT o.* FROM d.people JOIN d.other o USING (id)": "",
    "SELECT o.id FROM d.people p JOIN d.other o ON p.email = o.email": "email",
    "SELECT o.id FROM d.people JOIN d.other o USING (email)": "email",
    "SELECT p.email FROM (d.other o JOIN d.people p ON p.id = o.id)": "email",
    "SELECT o.email FROM (d.other o JOIN d.people p ON p.id = o.id)": "",
    "SELECT n FROM (SELECT 1 AS n, id, email FROM d.people) PIVOT (SUM(id) FOR email IN ('a'))": "email",
    # Subqueries and views
    "SELECT id FROM (SELECT * FROM d.people)": "",
    "SELECT id FROM (SELECT DISTINCT id, email FROM d.people)": "email",
    "SELECT n FROM (SELECT email, COUNT(*) AS n FROM d.people GROUP BY 1)": "email",
    "SELECT n FROM (SELECT email, COUNT(*) AS n FROM d.people GROUP BY ALL)": "email",
    "WITH a AS (SELECT * FROM d.people), b AS (SELECT * FROM a) SELECT email FROM b": "email",
    "WITH unused AS (SELECT email FROM d.people) SELECT email FROM d.other": "",
    "SELECT id FROM d.other WHERE email IN (SELECT email FROM d.people)": "email",
    "SELECT id FROM d.other o WHERE EXISTS (SELECT * FROM d.people p WHERE p.id = o.id)": "",
    "SELECT id FROM d.people p WHERE EXISTS (SELECT 1 FROM d.other WHERE email = p.email)": "email",
    "SELECT id FROM d.people WHERE EXISTS (SELECT 1 FROM d.other WHERE email = '')": "",
    "SELECT id FROM (SELECT * FROM d.other UNION ALL SELECT * FROM d.contacts)": "",
    "SELECT email FROM (SELECT * FROM d.other UNION ALL SELECT * FROM d.contacts)": "email",
    "SELECT id FROM (SELECT * FROM d.other EXCEPT DISTINCT SELECT * FROM d.contacts)": "email",
    "FROM d.people |> WHERE email > '' |> SELECT id": "email",
    "SELECT id FROM d.renamed": "",
    "SELECT contact FROM d.renamed": "email",
    "SELECT COUNT(*) FROM d.filtered": "email",
    "SELECT id FROM `d.log_*`": "",
    "SELECT email FROM `d.log_*`": "email",
    # Writes and scripts
    "INSERT d.contacts (id, email) VALUES (1, 'a')": "",
    "INSERT d.other SELECT * FROM d.contacts": "email",
    "UPDATE d.contacts SET email = '' WHERE id = 1": "",
    "UPDATE d.people SET home.town = 'Bath' WHERE FALSE": "",
    "UPDATE d.people SET home.town = email, home.postcode = '' WHERE FALSE": "email",
    "UPDATE d.other o SET email = c.email FROM d.contacts c WHERE c.id = o.id": "email",
    "DELETE d.contacts WHERE id = 2": "",
    "DELETE d.contacts WHERE email = ''": "email",
    "MERGE d.contacts c USING d.other o ON c.id = o.id WHEN MATCHED THEN UPDATE SET email = o.email": "",
    "MERGE d.contacts c USING d.other o ON c.id = o.id WHEN NOT MATCHED THEN INSERT ROW": "",
    "MERGE d.other o USING d.contacts c ON c.id = o.id WHEN NOT MATCHED THEN INSERT ROW": "email",
    "MERGE d.other o USING d.contacts c ON c.id = o.id WHEN MATCHED AND c.email = '' THEN DELETE": "email",
    "CREATE TABLE d.new AS SELECT email FROM d.people": "email",
    "CREATE TABLE d.new CLONE d.people": ALL,
    "CREATE SNAPSHOT TABLE d.new CLONE d.people": ALL,
    "CREATE TABLE d.empty LIKE d.people": "",
    "EXPORT DATA OPTIONS (uri = 'gs://bucket/*', format = 'CSV') AS SELECT email FROM d.people": "email",
    "DECLARE found STRING DEFAULT (SELECT MAX(email) FROM d.people)": "email",
}


@pytest.mark.parametrize(("sql", "expected"), STATEMENTS.items())
def test_the_columns_that_stop_a_statement(outsider, sql, expected):
    assert refused_columns(outsider, sql) == expected


def test_a_refusal_names_the_tag_and_is_in_the_history(sandbox, tag):
    with pytest.raises(Forbidden, match=r'policy tag "Personal : Hidden" on column acme\.d\.people\.email'):
        first_row(sandbox)
    reason = "SELECT error_result.reason FROM region-europe-west2.INFORMATION_SCHEMA.JOBS"
    assert first_row(sandbox, reason) == ("accessDenied",)


def test_a_dry_run_is_refused_too(outsider):
    with pytest.raises(Forbidden, match="policy tag"):
        outsider.query("SELECT email FROM d.people", QueryJobConfig(dry_run=True))


class TestReaders:
    def test_the_tools_own_account_needs_no_grant(self, sandbox, tag):
        assert next(bigquery_client(sandbox).query_and_wait("SELECT email FROM d.people"))[0] == ROW["Email"]

    @pytest.mark.parametrize("level", ["tag", "parent", "taxonomy", "project"])
    def test_a_grant_counts_at_any_level_above(self, sandbox, tag, level):
        parent = sandbox.policy_tags.create_tag("Personal/Parent")
        resources = {"tag": tag, "parent": parent, "taxonomy": tag.rsplit("/", 2)[0], "project": "projects/acme"}
        sandbox.iam.grant(resources[level], READER, MEMBER)
        assert first_row(sandbox) == (ROW["Email"],)

    @pytest.mark.parametrize(
        "member", ["group:staff@example.org", "domain:example.org", "allUsers", "allAuthenticatedUsers"]
    )
    def test_members_that_stand_for_many(self, sandbox, tag, member):
        sandbox.iam.add_to_group("group:staff@example.org", "group:analysts@example.org")
        sandbox.iam.add_to_group("group:analysts@example.org", MEMBER)
        sandbox.iam.grant(tag, READER, member)
        assert first_row(sandbox) == (ROW["Email"],)

    def test_a_service_account(self, sandbox, tag):
        account = "pipeline@acme.iam.gserviceaccount.com"
        sandbox.iam.grant(tag, READER, f"serviceAccount:{account}")
        assert first_row(sandbox, user=account) == (ROW["Email"],)

    def test_grants_that_do_not_count(self, sandbox, tag):
        sandbox.iam.grant(sandbox.policy_tags.create_tag("Personal/Parent/Hidden/Child"), READER, MEMBER)
        sandbox.iam.grant("projects/other", READER, MEMBER)
        sandbox.iam.grant("projects/acme", "roles/owner", MEMBER)
        sandbox.iam.grant("projects/acme", MASKED_READER, MEMBER)
        sandbox.iam.grant(tag, READER, MEMBER, condition="false")
        sandbox.iam.grant(tag, READER, "group:staff@example.org", "domain:example.com")
        sandbox.data_policies.on_policy_tag(tag)
        with pytest.raises(Forbidden, match="policy tag"):
            first_row(sandbox)

    def test_any_data_policy_enforces_its_taxonomy(self, sandbox):
        tag = sandbox.policy_tags.create_tag("Draft/Hidden", enforced=False)
        sandbox.bigquery.create_table("acme.d.people", COLUMNS, [ROW], tags={"Email": tag})
        assert first_row(sandbox) == (ROW["Email"],)
        sandbox.data_policies.on_policy_tag(sandbox.policy_tags.create_tag("Draft/Sibling"))
        with pytest.raises(Forbidden, match="policy tag"):
            first_row(sandbox)


class TestMasks:
    @pytest.mark.parametrize(
        ("rule", "kind", "value", "expected"),
        [
            ("SHA256", "STRING", "text", hashed("text")),
            ("SHA256", "STRING", None, None),
            ("SHA256", "BYTES", b"text", sha256(b"text").digest()),
            ("EMAIL_MASK", "STRING", "one@example.org", "XXXXX@example.org"),
            ("EMAIL_MASK", "STRING", "one@two@example.org", hashed("one@two@example.org")),
            ("LAST_FOUR_CHARACTERS", "STRING", "12345", "XXXXX2345"),
            ("FIRST_FOUR_CHARACTERS", "STRING", "12345", "1234XXXXX"),
            ("FIRST_FOUR_CHARACTERS", "STRING", "1234", hashed("1234")),
            ("DATE_YEAR_MASK", "DATE", "2001-02-03", date(2001, 1, 1)),
            ("DEFAULT_MASKING_VALUE", "BOOL", True, False),
            ("DEFAULT_MASKING_VALUE", "TIME", "01:02:03", time()),
            ("DEFAULT_MASKING_VALUE", "TIMESTAMP", "2001-02-03", datetime(1970, 1, 1, tzinfo=UTC)),
            ("DEFAULT_MASKING_VALUE", "ARRAY<INT64>", [1], []),
            ("ALWAYS_NULL", "INT64", 1, None),
        ],
    )
    def test_each_rule(self, sandbox, tag, rule, kind, value, expected):
        sandbox.bigquery.create_table("acme.d.t", {"v": kind}, [{"v": value}], tags={"v": tag})
        grant_mask(sandbox, tag, rule)
        assert first_row(sandbox, "SELECT v FROM d.t") == (expected,)

    def test_nested_leaves_are_masked_before_the_query_sees_them_and_stored_so(self, sandbox, tag):
        grant_mask(sandbox, tag, "DEFAULT_MASKING_VALUE")
        sql = "CREATE TABLE d.new AS SELECT * FROM d.people WHERE email = ''; SELECT * FROM d.new"
        assert first_row(sandbox, sql) == (1, "", {"town": "Hull", "postcode": ""}, [{"day": 1, "note": ""}], [])

    def test_the_nearest_level_decides_and_there_the_first_rule_or_raw_access(self, sandbox, tag):
        sandbox.iam.grant("projects/acme", READER, MEMBER)
        grant_mask(sandbox, sandbox.policy_tags.create_tag("Personal/Parent"), "EMAIL_MASK")
        assert first_row(sandbox) == ("XXXXX@example.org",)
        grant_mask(sandbox, tag, "ALWAYS_NULL")
        assert first_row(sandbox) == (None,)
        grant_mask(sandbox, tag, "SHA256")
        assert first_row(sandbox) == (hashed(ROW["Email"]),)
        sandbox.iam.grant(tag, READER, MEMBER)
        assert first_row(sandbox) == (ROW["Email"],)

    def test_the_role_on_the_project_covers_its_policies(self, sandbox, tag):
        sandbox.data_policies.on_policy_tag(tag, "ALWAYS_NULL")
        sandbox.iam.grant("projects/acme", MASKED_READER, MEMBER)
        assert first_row(sandbox) == (None,)

    @pytest.mark.parametrize(
        ("rule", "keys", "sql"),
        [
            ("ALWAYS_NULL", {}, "SELECT email FROM `d.peo*`"),
            ("ALWAYS_NULL", {}, "DELETE d.people WHERE email IS NULL"),
            ("ALWAYS_NULL", {"clustering": {"fields": ["Email"]}}, "SELECT email FROM d.people"),
            ("DATE_YEAR_MASK", {}, "SELECT email FROM d.people"),
        ],
    )
    def test_where_a_mask_cannot_apply_its_reader_is_refused(self, sandbox, rule, keys, sql):
        grant_mask(sandbox, make_people(sandbox, **keys), rule)
        assert refused_columns(sandbox.client(ANALYST), sql) == "email"

    @pytest.mark.parametrize("operation", ["COPY", "CLONE", "SNAPSHOT"])
    def test_a_copy_job_needs_raw_access(self, sandbox, tag, operation):
        grant_mask(sandbox, tag, "ALWAYS_NULL")
        settings = CopyJobConfig(operation_type=operation)
        with pytest.raises(Forbidden, match="policy tag"):
            sandbox.client(ANALYST).copy_table("d.people", "d.new", job_config=settings).result()

    def test_an_extract_job_needs_raw_access(self, sandbox, tag):
        grant_mask(sandbox, tag, "ALWAYS_NULL")
        with pytest.raises(Forbidden, match="policy tag"):
            sandbox.client(ANALYST).extract_table("d.people", "gs://bucket/people").result()
