"""Tables that the pipeline filled under an earlier name."""

import pytest

from support.estate import action, rule
from support.pipelines import macros, model, source

MEMBERS, OUT, COPY = "acme.raw.members", "acme.marts.out", "acme.bk.copy"
SOURCE = source("members", {"email": {"meta": {"hidden": True}, "description": "Where to write."}})
ALL = f"SELECT * FROM {MEMBERS}"


def built(name="out", hook=None, sql=ALL, config=None, **keys):
    hooks = {"post-hook": [{"sql": hook}] if hook else []}
    return model(name, reads=[SOURCE], compiled_code=sql, config=hooks | (config or {}), **keys)


def backup(estate, kind, name, columns="*"):
    create = f"CREATE TABLE {name} AS SELECT {columns} FROM {MEMBERS}"
    if kind == "hook":
        estate.dbt(SOURCE, built(hook=create))
    elif kind == "disabled hook":
        estate.dbt(SOURCE, built(), disabled={"model.shop.old": [built("old", hook=create)]})
    elif kind == "operation":
        estate.pipeline(operations=[action("acme.marts.backup", queries=[create])], declarations=[MEMBERS])
    else:
        estate.make(name)
        estate.pipeline(operations=[action(name, queries=[create], hasOutput=True)], declarations=[MEMBERS])
    estate.make(MEMBERS, OUT)
    estate.configure(rule(MEMBERS, hidden=True))


def synced(estate, *tables, args=()):
    outcome = estate.run("sync", *args)
    assert (outcome.status, outcome.errors) == (0, set())
    return [list(estate.bigquery.tags(table)) for table in tables]


@pytest.mark.parametrize(
    ("earlier", "compiled"),
    [
        ("20260101", "20260102"),
        ("2026_01_01", "2026_01_02"),
        ("2025_12_31", "2026_1_2"),
        ("202512", "202601"),
        ("2025", "2026"),
        ("2025_q4", "2026_q1"),
        ("20260102_020011", "20260102_020417"),
        ("2026_01_01T02_00_11_123Z", "2026_01_02T02_04_17_456Z"),
        ("31_12_2025", "02_01_2026"),
        ("251231", "260102"),
        ("1767225600000", "1767312000000"),
        ("20260101_old", "20260102_old"),
    ],
)
def test_an_earlier_backup_has_any_form_of_date(estate, earlier, compiled):
    estate.make(f"{COPY}_{earlier}")
    backup(estate, "operation", f"{COPY}_{compiled}")
    assert synced(estate, f"{COPY}_{earlier}") == [["email"]]


@pytest.mark.parametrize("args", [(), ("--select", MEMBERS)])
@pytest.mark.parametrize("kind", ["hook", "disabled hook", "operation", "output"])
def test_an_earlier_backup_takes_only_tags(estate, kind, args):
    estate.make(f"{COPY}_2026_01_01")
    backup(estate, kind, f"{COPY}_2026_01_02")
    assert synced(estate, f"{COPY}_2026_01_01", args=args) == [["email"]]
    assert "description" not in estate.field("email", f"{COPY}_2026_01_01")


def test_other_tables_beside_a_backup_are_not_read(estate):
    others = [COPY, f"{COPY}_13_20260101", f"{COPY}_12_final", "acme.bk.other_12_20260101"]
    estate.make(f"{COPY}_12_20260101", *others)
    backup(estate, "hook", f"{COPY}_12_20260102")
    assert synced(estate, f"{COPY}_12_20260101", *others) == [["email"], [], [], [], []]
    assert {call.table for call in estate.calls.of("tables.get")}.isdisjoint(others)


def test_the_backups_of_clean_values_stay_bare(estate):
    estate.make(f"{COPY}_20260101")
    backup(estate, "hook", f"{COPY}_20260102", "id, town, 'none' AS email")
    assert synced(estate, f"{COPY}_20260101") == [[]]


def test_the_earlier_days_of_a_log_that_reads_no_table_are_not_read(estate):
    estate.make(MEMBERS, OUT, "acme.bk.log_20260101")
    estate.dbt(SOURCE, built(hook="INSERT acme.bk.log_20260102 (id) VALUES (1)"))
    estate.configure()
    assert synced(estate, "acme.bk.log_20260101") == [[]]
    assert "acme.bk.log_20260101" not in {call.table for call in estate.calls.of("tables.get")}


@pytest.mark.parametrize("name", ["copy_20260101", "copy_*"])
def test_what_is_restored_from_an_earlier_backup_is_tagged(estate, name):
    estate.make(MEMBERS, OUT, f"{COPY}_20260101", "acme.marts.restored")
    old = source(name, schema="bk")
    restored = model("restored", reads=[old], compiled_code=f"SELECT * FROM `acme.bk.{name}`")
    estate.dbt(SOURCE, old, restored, built(hook=f"CREATE TABLE {COPY}_20260102 AS {ALL}"))
    estate.configure()
    assert synced(estate, f"{COPY}_20260101", "acme.marts.restored") == [["email"], ["email"]]


@pytest.mark.parametrize("keys", [{"alias": "out_v1", "version": 1}, {"alias": "customers"}])
def test_the_table_from_before_an_alias_or_a_version_takes_only_tags(estate, keys):
    estate.make(MEMBERS, OUT, f"acme.marts.{keys['alias']}")
    estate.dbt(SOURCE, built(description="Ours.", **keys))
    estate.configure()
    assert synced(estate, OUT) == [["email"]]
    assert "description" not in estate.bigquery.resource(OUT) | estate.field("email", OUT)


def test_it_takes_the_tags_of_every_version(estate):
    estate.make(MEMBERS, OUT, f"{OUT}_v1")
    estate.make(f"{OUT}_v2", columns={"id": "INT64"})
    first = built(alias="out_v1", version=1, unique_id="model.shop.out.v1")
    second = built(sql=f"SELECT id FROM {MEMBERS}", alias="out_v2", version=2, unique_id="model.shop.out.v2")
    estate.dbt(SOURCE, second, first)
    estate.configure()
    assert synced(estate, OUT) == [["email"]]


def test_a_rule_that_names_it_leaves_its_other_tags(estate):
    estate.make(MEMBERS, OUT, "acme.marts.customers")
    estate.dbt(SOURCE, built(alias="customers"))
    estate.configure(rule(OUT, "town", not_pii="A town."))
    assert synced(estate, OUT) == [["email"]]


@pytest.mark.parametrize(
    "owner",
    [source("out", schema="marts"), model("other", alias="out", compiled_code="SELECT 1 id, '' email, '' town")],
)
def test_a_table_of_that_name_may_be_another_nodes(estate, owner):
    estate.make(MEMBERS, OUT, "acme.marts.customers")
    estate.dbt(SOURCE, built(alias="customers"), owner)
    estate.configure()
    assert synced(estate, OUT) == [[]]


@pytest.mark.parametrize(("config", "expected"), [({}, []), ({"alias": "customers"}, ["email"])])
def test_a_name_that_only_this_target_changes_is_productions(estate, config, expected):
    estate.make(MEMBERS, OUT, "acme.marts.dev_table")
    naming = macros(generate_alias_name="{{ target.name }}_{{ table }}")
    estate.dbt(SOURCE, built(alias="dev_table", config=config), macros=naming)
    estate.configure()
    assert synced(estate, OUT) == [expected]


def test_an_old_view_is_not_read(estate):
    estate.make(MEMBERS, "acme.marts.customers")
    estate.make(OUT, type="VIEW", view={"query": "SELECT * FROM acme.raw.gone", "useLegacySql": False})
    estate.dbt(SOURCE, built(alias="customers"))
    estate.configure()
    assert synced(estate, OUT) == [[]]
    assert OUT not in {call.table for call in estate.calls.of("tables.get")}


def test_aliases_cost_no_calls(estate):
    def calls(prefix):
        estate.dbt(SOURCE, *(built(prefix + name, alias=name) for name in "abc"))
        estate.configure()
        assert estate.run("plan").errors == set()
        return len(estate.calls.of("tables.get")), len(estate.calls.of("tables.list"))

    estate.make(MEMBERS, *(f"acme.marts.{name}" for name in "abc"))
    assert calls("stg_") == calls("") == (4, 1)
