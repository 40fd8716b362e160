"""A column is judged by where its values come from."""

from random import Random

import pytest

from support.estate import QUICK
from support.pipelines import manifest, model
from support.scanning import places

USERS = {"id": "INT64", "religion": "INT64"} | dict.fromkeys(["email", "surname", "ssn", "injuries", "c7"], "STRING")
STORES = {"name": "STRING", "phone": "STRING", "opened_on": "DATE", "notes": "STRING"}


@pytest.fixture
def build(make, write):
    """Tables or views in acme.marts, each given as its SQL and its columns."""
    make("acme.raw.users", USERS)
    make("acme.raw.stores", STORES)

    def build(as_views=False, config=None, **tables):
        nodes = []
        for name, (sql, columns) in tables.items():
            make(f"acme.marts.{name}", columns, **({"view": {"query": sql}} if as_views else {}))
            nodes.append(model(name, config={"materialized": "view" if as_views else "table"}, compiled_code=sql))
        write("manifest.json", manifest(*nodes))
        sources = [{"type": "dbt", "path": "manifest.json"}]
        write("governance.yaml", {"sources": sources, "bigquery": QUICK, **(config or {})})

    return build


def in_marts(outcome):
    found = {f"{each['table']}.{each['column']}": each for each in outcome.findings("untagged-pii")}
    return {name.removeprefix("acme.marts."): each for name, each in found.items() if name.startswith("acme.marts.")}


@pytest.mark.parametrize("as_views", [False, True])
@pytest.mark.parametrize(
    ("expression", "name", "kind", "category"),
    [
        ("COUNT(u.religion)", "religion", "INT64", None),
        ("SUM(IF(u.religion = 1, 1, 0))", "muslim", "INT64", None),
        ("'web'", "email", "STRING", None),
        ("CASE WHEN u.id > 1 THEN 'a' ELSE 'b' END", "surname", "STRING", None),
        ("s.name", "last_name", "STRING", None),
        ("TRIM(s.phone)", "customer_phone", "STRING", None),
        ("DATE_DIFF(CURRENT_DATE(), s.opened_on, YEAR)", "age", "INT64", None),
        ("LENGTH(u.email)", "size", "INT64", None),
        ("SPLIT(u.email, '@')[OFFSET(1)]", "email_domain", "STRING", None),
        ("TO_HEX(MD5(CONCAT(u.email, s.name)))", "row_key", "STRING", None),
        ("REGEXP_EXTRACT(u.email, r'@(.*)')", "employer", "STRING", None),
        ("CAST(u.id AS STRING)", "manager", "STRING", None),
        ("SAFE_CAST(u.surname AS INT64)", "a", "INT64", None),
        ("SAFE_CAST(u.injuries AS INT64)", "a", "INT64", None),
        ("SAFE_CAST(u.ssn AS INT64)", "a", "INT64", "official-id"),
        ("u.email", "store_name", "STRING", "email"),
        ("COALESCE(LOWER(u.email), s.name)", "a", "STRING", "email"),
        ("CAST(u.religion AS STRING)", "total_count", "STRING", "religion"),
        ("CONCAT(u.surname, '!')", "label", "STRING", "name"),
        ("CONCAT(u.surname, ' ', u.email)", "sort", "STRING", "email"),
        ("FARM_FINGERPRINT(u.email)", "a", "INT64", "email"),
        ("TO_HEX(MD5(u.email))", "a", "STRING", "email"),
        ("CASE u.religion WHEN 1 THEN 'a' ELSE 'b' END", "a", "STRING", "religion"),
        # Nothing is known of these sources, so the name decides.
        ("u.c7", "nino", "STRING", "official-id"),
        ("s.notes", "nino", "STRING", "official-id"),
        ("COALESCE(s.name, u.c7)", "last_name", "STRING", "name"),
        ("REGEXP_EXTRACT(s.name, r'by (.*)')", "last_name", "STRING", "name"),
        ("IF(u.id > 1, 'yes', 'no')", "pregnant", "STRING", "health"),
        ("u.c7 IS NOT NULL", "is_pregnant", "BOOL", "health"),
        ("SESSION_USER()", "email", "STRING", "email"),
    ],
)
def test_a_column_is_judged_by_its_sql(build, scan, as_views, expression, name, kind, category):
    sql = f"SELECT {expression} AS {name} FROM acme.raw.users AS u, acme.raw.stores AS s"
    build(as_views, customers=(sql, {name: kind}))
    assert [each["category"] for each in in_marts(scan()).values()] == ([category] if category else [])


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT name AS email FROM acme.raw.stores WHERE ((",
        "SELECT name AS email FROM gone.raw.stores",
        "SELECT email FROM EXTERNAL_QUERY('eu.crm', 'SELECT 1'), acme.raw.stores",
        "SELECT user_email AS email FROM `region-eu`.INFORMATION_SCHEMA.JOBS, acme.raw.stores",
        "SELECT @who AS email FROM acme.raw.stores",
        "SELECT 'reader@example.org' AS email",
        "SELECT t.email FROM acme.marts.t AS t, acme.raw.stores",
        "CREATE TABLE IF NOT EXISTS acme.marts.t (email STRING); DELETE acme.marts.t WHERE email IN "
        "(SELECT name FROM acme.raw.stores)",
    ],
)
def test_what_the_sql_does_not_show_is_judged_by_its_name(build, scan, sql):
    build(t=(sql, {"email": "STRING"}))
    assert list(in_marts(scan())) == ["t.email"]


CHAIN = {
    "z_first": ("SELECT email AS a FROM acme.raw.users", {"a": "STRING"}),
    "last": ("SELECT a AS b FROM acme.marts.z_first", {"b": "STRING"}),
}


@pytest.mark.parametrize("options", [[], ["--information-schema"]])
def test_a_copy_names_its_origin(build, scan, options):
    build(**CHAIN)
    found = in_marts(scan("acme", *options))
    assert {name: (each["origins"], each["reason"]) for name, each in found.items()} == dict.fromkeys(
        ["z_first.a", "last.b"], (["acme.raw.users.email"], "it is a copy of acme.raw.users.email")
    )


@pytest.mark.parametrize("origin_is", ["protected", "waived", "in the baseline", "excluded"])
def test_a_copy_stays_whatever_becomes_of_its_origin(build, make, run, scan, tag, origin_is):
    make("acme.raw.users", {"email": "STRING"}, tags={"email": tag} if origin_is == "protected" else {})
    options = {"in the baseline": ["--baseline", "known.json"], "excluded": ["--exclude", "raw"]}.get(origin_is, [])
    if origin_is == "in the baseline":
        scan("acme", *options, "--update-baseline")
    configs = {
        "waived": {"findings": {"waive": [{"code": "untagged-pii", "table": "users", "reason": "Locked."}]}},
    }
    build(config=configs.get(origin_is), **CHAIN)
    outcome = scan("acme", *options)
    assert (outcome.status, places(outcome)) == (1, ["acme.marts.last.b", "acme.marts.z_first.a"])
    text = run("scan", "acme", *options).stdout
    assert all(word in text for word in ("acme.marts.last", "acme.marts.z_first", "copy of acme.raw.users.email"))


def test_a_description_that_only_the_pipeline_has_is_weighed(make, write, scan):
    columns = {"c1": {"description": "The tenant's date of birth."}, "phone": {"description": "Phone of the shop."}}
    make("acme.marts.t", dict.fromkeys(columns, "STRING"))
    write(
        "manifest.json", manifest(model("t", columns, compiled_code="SELECT c7 AS c1, c7 AS phone FROM acme.raw.sheet"))
    )
    make("acme.raw.sheet", {"c7": "STRING"})
    write("governance.yaml", {"sources": [{"type": "dbt", "path": "manifest.json"}]})
    assert list(in_marts(scan())) == ["t.c1"]


def exempting(match, column):
    return {"tables": [{"match": match, "columns": {column: {"not_pii": "A shared inbox."}}}]}


@pytest.mark.parametrize("match", ["acme.raw.users", "user*"])
def test_the_copies_of_an_exempt_column_are_judged_by_their_own_names(build, scan, match):
    same = ("SELECT email FROM acme.raw.users", {"email": "STRING"})
    build(config=exempting(match, "email"), same=same, **CHAIN)
    found = in_marts(scan())
    assert {name: each["reason"] for name, each in found.items()} == {"same.email": 'its name says "email"'}


def test_an_exemption_holds_through_a_view(build, make, scan):
    make("acme.raw.seen", {"email": "STRING"}, view={"query": "SELECT email FROM acme.raw.users"})
    build(config=exempting("acme.raw.users", "email"), t=("SELECT email AS a FROM acme.raw.seen", {"a": "STRING"}))
    assert not [place for place in places(scan()) if place.endswith((".email", ".a"))]


def test_a_glob_exempts_no_copy_of_a_hidden_column(build, scan):
    hidden = {"match": "acme.raw.users", "columns": {"email": {"policy_tag": "Personal data/Hidden"}}}
    build(config={"tables": [hidden, *exempting("z_*", "a")["tables"]]}, **CHAIN)
    assert {name: each["category"] for name, each in in_marts(scan()).items()} == {
        "z_first.a": "email",
        "last.b": "email",
    }


@pytest.mark.parametrize(
    ("column", "table", "name", "is_found"),
    [
        ("address", "t", "a", True),
        ("address", "t", "depot_address", False),
        ("address", "depots", "address", False),
        ("address", "customers", "location", True),
        ("email", "depots", "depot_name", True),
        ("surname", "depots", "depot_name", True),
    ],
)
def test_only_a_weak_guess_is_outweighed_by_its_copy(build, make, scan, column, table, name, is_found):
    make("acme.raw.sheet", {column: "STRING"})
    build(**{table: (f"SELECT {column} AS {name} FROM acme.raw.sheet", {name: "STRING"})})
    assert bool(in_marts(scan())) is is_found


def test_no_sql_clears_a_column_that_the_config_hides(build, scan):
    rule = {"match": "acme.marts.t", "columns": {"email": {"policy_tag": "Personal data/Hidden"}}}
    build(config={"tables": [rule]}, t=("SELECT 'x' AS email FROM acme.raw.stores", {"email": "STRING"}))
    assert in_marts(scan())["t.email"]["category"] == "email"


def test_a_sample_outweighs_the_sql_and_reaches_the_copies(build, make, scan):
    build(
        t=("SELECT 'x' AS email FROM acme.raw.stores", {"email": "STRING"}),
        u=("SELECT email AS a FROM acme.marts.t", {"a": "STRING"}),
    )
    make("acme.marts.t", {"email": "STRING"}, rows=[{"email": "left.over@example.org"}])
    assert list(in_marts(scan())) == []
    assert list(in_marts(scan("acme", "--sample"))) == ["t.email", "u.a"]


@pytest.mark.parametrize("seed", range(6))
def test_in_any_graph_a_column_is_reported_just_when_a_personal_one_reaches_it(build, scan, seed):
    """There are more tables than one resolution holds. In half of the graphs they read each other in cycles."""
    dice = Random(seed)
    names = [f"t{number}" for number in dice.sample(range(60), 60)]
    origins = {"email": "SELECT email FROM acme.raw.users", "store": "SELECT name FROM acme.raw.stores"}
    reads = {}
    for at, name in enumerate(names):
        others = [each for each in (names if seed % 2 else names[:at]) if each != name]
        reads[name] = [dice.choice(["store", *others]) for _ in range(dice.randint(1, 2))]
    reads[names[dice.randrange(10)]].append("email")
    personal = {"email"}
    for _ in names:
        personal |= {name for name in names if personal.intersection(reads[name])}

    def sql(name):
        parts = (origins.get(each, f"SELECT a FROM acme.marts.{each}") for each in reads[name])
        return " UNION ALL ".join(["SELECT 'x' AS a", *parts])

    build(**{name: (sql(name), {"a": "STRING"}) for name in names})
    assert set(in_marts(scan())) == {f"{name}.a" for name in personal - {"email"}}
