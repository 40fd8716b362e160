import pytest

from governance.findings import InputError, Severity
from governance.model import Definition, LiveColumn, LiveTable, Provenance, Status
from governance.resolve.propagation import MAX_CHAIN
from support.imports import modules_loaded_by
from support.lineage import STRICT, Result, Warehouse, ref, table, view
from support.pipelines import TAG

PEOPLE = table("people", "id mail!")
BARE = table("people", "id mail")
COPY = table("copy", sql="SELECT * FROM `p.d.people`")
LAST = table("last", sql="SELECT mail AS contact FROM `p.d.copy`")
MIXED = table("mixed", sql="SELECT CONCAT(mail, card) x FROM d.both")


@pytest.mark.parametrize("live", [[], [BARE], [BARE, table("copy", "id mail"), table("last", "contact")]])
def test_a_tag_follows_through_models_built_or_not(live):
    result = Result([LAST, COPY, PEOPLE], live)
    column = result["last"].column("contact")
    assert (column.decision.is_hidden, column.decision.tag, column.optional) == (True, TAG, True)
    assert list(map(str, column.decision.chain)) == ["p.d.people.mail", "p.d.copy.mail"]
    assert [str(source.column) for source in column.sources] == ["p.d.copy.mail"]
    assert (result.hidden("copy"), result.codes) == ({"mail"}, [])


def test_a_live_tag_flows_through_views_that_nobody_declared():
    live = [PEOPLE, view("low", "m", "SELECT mail m FROM d.people"), view("high", "n", "SELECT m n FROM d.low")]
    result = Result([table("out", sql="SELECT n FROM d.high")], live)
    assert (result.names, result.hidden("out")) == ({"out"}, {"n"})


def test_a_view_is_not_tagged_but_known_to_be_enforced():
    result = Result([table("v", "mail! id!")], [PEOPLE, view("v", "id mail", "SELECT * FROM d.people")])
    assert {key: result["v"].decision(key).protected_upstream for key in ("mail", "id")} == {"mail": True, "id": False}
    assert Result([view("v", "", "SELECT * FROM d.people")], [PEOPLE]).hidden("v") == set()


def test_hiding_a_view_s_column_enforces_nothing_but_still_flows():
    declared = [view("v", "id!", "SELECT id FROM d.people"), view("w", "id!", "SELECT id FROM d.v")]
    result = Result([*declared, table("out", sql="SELECT id FROM d.w")], [PEOPLE])
    assert not result["w"].decision("id").protected_upstream
    assert result.hidden("out") == {"id"}


def test_a_view_gives_what_its_live_definition_says_until_it_is_rebuilt():
    declared = [view("v", "", "SELECT id x FROM d.people"), table("out", sql="SELECT x FROM d.v")]
    assert Result(declared, [PEOPLE, view("v", "x", "SELECT mail x FROM d.people")]).hidden("out") == {"x"}


def test_an_untraceable_view_on_the_way_is_an_error():
    live = [PEOPLE, view("v", "x", "SELECT ( FROM `p.d.people`"), table("out", "x")]
    result = Result([table("out", sql="SELECT x FROM d.v")], live)
    assert [(each.code.name, each.table) for each in result.findings] == [("lineage-unknown", ref("v"))]


@pytest.mark.parametrize("live", [[], [table("people", "id home.zip home.city")]])
def test_a_hidden_record_covers_its_fields(live):
    result = Result([table("people", "home!"), table("out", sql="SELECT id, home.zip FROM d.people")], live)
    assert result.hidden("out") == {"zip"}


def test_an_exemption_stops_the_flow():
    exempt = table("copy", sql=COPY.sql, says={"mail": {"not_pii": "Role addresses."}})
    result = Result([PEOPLE, exempt, LAST], [BARE, table("copy", "id mail!")])
    assert (result.hidden("copy"), result.hidden("last"), result.codes) == (set(), set(), [])


def test_hidden_false_is_no_exemption():
    result = Result([PEOPLE, table("copy", sql=COPY.sql, says={"mail": {"hidden": False}}), LAST])
    assert (result.hidden("copy"), result.hidden("last")) == ({"mail"}, {"contact"})
    assert result.codes == ["lineage-declared-visible"]


def test_a_tag_on_its_way_out_still_flows_but_does_not_block_its_own_removal():
    visible = {"mail": {"hidden": False}}
    declared = [table("people", says=visible), table("copy", sql=COPY.sql, says=visible), table("other", sql=COPY.sql)]
    result = Result(declared, [PEOPLE, table("copy", "id mail!")])
    assert result["copy"].decision("mail").removes_tag
    assert (result.hidden("other"), result.codes) == ({"mail"}, [])


def test_a_data_policy_upstream_gives_the_default_tag_or_an_error():
    live = [LiveTable(ref("people"), columns={"mail": LiveColumn("mail", other_protection="data policy")})]
    assert Result([COPY], live, policy_tags={"hidden": TAG}).tags("copy") == {"mail": TAG}
    assert Result([COPY], live).codes == ["lineage-no-tag"]


@pytest.mark.parametrize(
    ("order", "live", "tag", "codes"),
    [
        ([], "x", STRICT, ["lineage-conflict"]),
        ([], "x!!", STRICT, ["lineage-conflict"]),
        ([STRICT], "x", STRICT, ["lineage-conflict"]),
        ([STRICT, TAG], "x", STRICT, []),
        ([TAG, STRICT], "x", TAG, []),
        ([STRICT, TAG], "x!", TAG, ["lineage-conflict"]),
        ([TAG, STRICT], "x!", TAG, []),
    ],
)
def test_where_tags_meet(order, live, tag, codes):
    result = Result([MIXED], [table("both", "mail! card!!"), table("mixed", live)], lineage={"tag_order": order})
    assert (result.tags("mixed"), result.codes) == ({"x": tag}, codes)


def test_two_names_of_one_tag_do_not_conflict():
    declared = table("both", says={"card": {"hidden": True, "policy_tag": "Personal/Hidden"}})
    live = Warehouse([table("both", "mail! card")], {TAG: "Personal/Hidden"})
    assert Result([declared, MIXED], live).codes == ["tag-undeclared"]


def test_a_declared_tag_wins_and_a_stricter_source_is_pointed_out():
    declared, live = [table("mixed", "x!", MIXED.sql)], [table("both", "mail! card!!")]
    assert Result(declared, live).codes == []
    result = Result(declared, live, lineage={"tag_order": [STRICT, TAG]})
    assert (result.tags("mixed"), result.codes) == ({"x": TAG}, ["lineage-conflict"])


def test_an_incremental_table_that_reads_itself():
    sql = "SELECT p.mail, old.mail AS former, old.id FROM d.people p JOIN d.history old USING (id)"
    result = Result([PEOPLE, table("history", sql=sql)], [BARE, table("history", "mail former id")])
    assert (result.hidden("history"), result.codes) == ({"mail", "former"}, [])
    assert result["history"].column("id").sources == ()


@pytest.mark.parametrize("step", [1, -1])
def test_a_cycle_comes_to_rest(step):
    one = table("one", sql="SELECT mail a, b, 1 c FROM d.people, d.two")
    two = table("two", sql="SELECT a b, b c FROM d.one")
    result = Result([one, two][::step], [PEOPLE, table("one", "a b c"), table("two", "b c")])
    assert (result.hidden("one"), result.hidden("two")) == ({"a", "b"}, {"b", "c"})


def test_a_chain_longer_than_the_stack():
    models = [table(f"m{n + 1}", sql=f"SELECT mail FROM d.m{n}") for n in range(1100)]
    chain = Result([*reversed(models), table("m0", "mail!")])["m1100"].column("mail").decision.chain
    assert (len(chain), chain[0].table.name, chain[-1].table.name) == (MAX_CHAIN, "m0", "m1099")


def test_a_write_to_a_table_that_nobody_declared():
    hook = table("copy", sql=["SELECT id FROM d.people", "INSERT INTO `p.d.log` (who) SELECT mail FROM d.people"])
    live = [PEOPLE, table("copy", "id"), table("log", "who at")]
    assert Result([hook], live).hidden("log") == {"who"}
    assert Result([hook], live, select=["p.d.log"]).names == {"log", "copy"}


def test_a_column_left_over_from_older_sql():
    declared = [table("copy", sql="SELECT id FROM d.people")]
    assert Result(declared, [PEOPLE, table("copy", "id mail")]).codes == ["lineage-unknown"]
    assert Result(declared, [PEOPLE, table("copy", "id mail! town")]).codes == ["tag-undeclared"]


def test_a_rule_for_a_column_that_the_table_lacks_protects_nothing():
    towns = table("towns", "mail!", says={"mail": {"optional": True}})
    assert Result([towns, table("out", sql="SELECT ( FROM d.towns")], [table("towns", "town")]).codes == []


def test_a_name_in_another_letter_case():
    result = Result([PEOPLE, table("out", sql="SELECT mail FROM D.People")], [BARE, table("D.People", "id mail")])
    assert result.hidden("out") == {"mail"}


def test_a_plain_copy_takes_a_missing_description():
    people = table("people", says={"mail": {"description": "Where we write."}})
    live = table("people", "id mail town", says={"id": {"description": "Its key."}, "town": {"description": "Home."}})
    sql = "SELECT id, id AS own, id AS edited, mail, UPPER(town) AS town FROM d.people"
    declared = [people, table("copy", sql=sql, says={"own": {"description": "Mine."}}), LAST]
    result = Result(declared, [live, table("copy", "id own mail town", says={"edited": {"description": "By hand."}})])
    assert {key: (each.description, each.description_inherited) for key, each in result["copy"].columns.items()} == {
        "own": ("Mine.", False),
        "id": ("Its key.", True),
        "edited": (None, False),
        "mail": ("Where we write.", True),
        "town": (None, False),
    }
    assert result["last"].column("contact").description == "Where we write."


def test_a_manifest_without_sql_gets_one_finding():
    models = [
        table(name, upstreams=["people"], definition=Definition(Provenance.BUILT, needs_compiling=True))
        for name in "abc"
    ]
    (finding,) = Result([PEOPLE, *models]).findings
    assert (finding.code.name, finding.severity) == ("lineage-unknown", Severity.ERROR)
    assert "3 models" in finding.message
    assert "dbt compile" in finding.remedy
    assert Result([BARE, *models]).codes == []
    assert [each.severity for each in Result([BARE, table("other", "mail!"), *models]).findings] == [Severity.INFO]


def test_a_table_with_no_sql_is_unknown_until_each_column_has_an_answer():
    def findings(columns, **says):
        model = table("out", columns, upstreams=["people"], says=says)
        return Result([model], [PEOPLE, table("out", "a b")]).codes

    assert findings("a!") == ["lineage-unknown"]
    assert findings("a!", b={"not_pii": "A score."}) == []


def test_offline_a_missing_schema_is_no_fault():
    union = table("out", sql="SELECT * FROM d.people UNION ALL SELECT * FROM d.elsewhere")
    result = Result([PEOPLE, union])
    assert (result.hidden("out"), result.codes) == ({"mail"}, [])


def test_offline_tracing_can_be_kept_to_what_is_protected():
    declared = [PEOPLE, COPY, LAST, table("aside", sql="SELECT a FROM d.other")]
    result = Result(declared, lineage={"trace_offline": "protected"})
    assert (result.hidden("last"), result["aside"].columns) == ({"contact"}, {})
    online = Result(declared, [BARE, table("other", "a!")], lineage={"trace_offline": "protected"})
    assert online.hidden("aside") == {"a"}


def test_other_warehouses_are_left_alone():
    other = table("copy", sql=COPY.sql, platform="redshift")
    result = Result([PEOPLE, other])
    assert (result["copy"].columns, result.live.seen) == ({}, {"people"})


def test_a_selection_reads_only_what_it_needs():
    declared = [PEOPLE, COPY, LAST, table("sibling", sql=COPY.sql), table("aside")]
    result = Result(declared, [BARE], select=["COPY"])
    assert (result.names, result.hidden("last")) == ({"copy", "last"}, {"contact"})
    assert (result.live.seen, result.live.listings) == ({"people", "copy", "last"}, [])


@pytest.mark.parametrize("sources", [[], [table("outer")]], ids=["undeclared", "a source"])
@pytest.mark.parametrize("name", ["`p.d.outer`", "d.outer"])
def test_a_selection_reaches_through_views_that_the_pipeline_does_not_build(name, sources):
    live = [view("outer", "mail", "SELECT mail FROM d.inner"), view("inner", "mail", "SELECT mail FROM d.people")]
    declared = [PEOPLE, table("far", sql=f"SELECT mail FROM {name}"), table("aside", sql="SELECT 1 x"), *sources]
    result = Result(declared, live, select=["people"])
    assert (result.names - {"outer"}, result.hidden("far")) == ({"people", "far"}, {"mail"})


def test_a_hidden_record_covers_the_columns_that_it_is_flattened_into():
    events = table("events", says={"user": {"type": "STRUCT", "hidden": True, "policy_tag": TAG, "optional": True}})
    result = Result([events, table("out", sql="SELECT * FROM d.events")], [table("events", "user__phone users__count")])
    assert result.hidden("out") == {"user__phone"}


@pytest.mark.parametrize("glob", ["cpy", "p.d.other", "x*", "..", ""])
def test_a_selection_of_nothing_is_refused(glob):
    with pytest.raises(InputError, match="selects no table"):
        Result([PEOPLE, COPY], select=["copy", glob])


def test_a_repair_takes_just_its_tables():
    result = Result([PEOPLE, COPY, LAST], [BARE], only=["copy", "copy__dbt_tmp"])
    assert (result.names, result.hidden("copy")) == ({"copy"}, {"mail"})
    assert (result.live.seen, result.live.listings) == ({"people", "copy"}, [])
    assert Result([PEOPLE, COPY], [BARE], only=["copy__dbt_tmp"]).live.batches == []


def test_tables_are_read_in_batches():
    models = [table(f"m{n}", sql=f"SELECT * FROM `p`.`d`.`raw{n}`") for n in range(20)]
    assert list(map(len, Result(models).live.batches)) == [40]


def test_what_may_come_through_a_gap_is_unknown_there_and_downstream():
    declared = [PEOPLE, table("gap", sql="SELECT ( FROM d.people"), table("out", sql="SELECT a, 1 b FROM d.gap")]
    result = Result(declared, [BARE, table("gap", "a"), table("out", "a b")])
    assert result["gap"].blind_spot.hidden_input == ref("people")
    statuses = [result[name].decision(path).status for name, path in (("gap", "a"), ("out", "a"), ("out", "b"))]
    assert statuses == [Status.UNKNOWN, Status.UNKNOWN, Status.VISIBLE]


def test_a_resolution_cannot_be_changed():
    resolution = Result([PEOPLE, COPY], [BARE]).resolution
    for mapping in (resolution.tables, resolution.live, resolution.tables[COPY.ref].columns):
        with pytest.raises(TypeError):
            mapping["other"] = None


def test_sqlglot_is_not_imported_without_sql():
    assert "sqlglot" not in modules_loaded_by("import governance.resolve.resolver")
