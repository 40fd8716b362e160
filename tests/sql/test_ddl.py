import pytest
from hypothesis import given
from hypothesis import strategies as st

from governance.model import ForeignKey, TableRef
from governance.sql.ddl import Keys, parse_keys, table_changes

TABLE = TableRef("my-project", "marts", "rides")
RIDERS = TableRef("my-project", "marts", "riders")
ADD = "ALTER TABLE `my-project.marts.rides` ADD PRIMARY KEY (b, a) NOT ENFORCED"


def keys(script):
    return [parse_keys(each.sql, each.table) for each in table_changes(script, TABLE) if each.adds_keys]


@pytest.mark.parametrize(
    "script",
    [
        ADD,
        ADD.lower(),
        f"BEGIN {ADD}; END",
        f"BEGIN\r\nIF NOT EXISTS (SELECT 1 FROM x WHERE t = 'PRIMARY KEY;') THEN\r\n{ADD};\r\nEND IF; END;",
        f"BEGIN SELECT 1; EXCEPTION WHEN ERROR THEN {ADD}; END",
        f"ALTER TABLE marts.rides DROP PRIMARY KEY IF EXISTS; -- it's gone; ALTER TABLE x\n{ADD}",
        f'EXECUTE IMMEDIATE "{ADD}"',
        f"EXECUTE IMMEDIATE '''{ADD}''';",
        "ALTER TABLE IF EXISTS my-project.marts.rides /* key */ ADD PRIMARY\n KEY(`b`,`a`) NOT ENFORCED",
        "ALTER TABLE marts.rides ADD COLUMN note STRING, ADD PRIMARY KEY (b, a) NOT ENFORCED",
        "CREATE OR REPLACE TABLE marts.rides (a INT64, b INT64, PRIMARY KEY (b, a) NOT ENFORCED)",
    ],
)
def test_a_primary_key_however_it_is_written(script):
    assert keys(script) == [Keys(("b", "a"))]


@pytest.mark.parametrize(
    "script",
    [
        "ALTER TABLE rides ADD FOREIGN KEY (rider) REFERENCES `my-project`.`marts`.`riders` (id) NOT ENFORCED",
        "ALTER TABLE rides ADD CONSTRAINT IF NOT EXISTS c FOREIGN KEY(rider) REFERENCES marts.riders(id) NOT ENFORCED",
        "ALTER TABLE rides ADD FOREIGN KEY (rider) REFERENCES my-project.marts.riders(id) NOT ENFORCED",
        "CREATE TABLE marts.rides (rider INT64 REFERENCES `my-project.marts.riders`(id) NOT ENFORCED)",
    ],
)
def test_a_foreign_key_however_it_is_written(script):
    assert keys(script) == [Keys(None, (ForeignKey(("rider",), RIDERS, ("id",)),))]


@pytest.mark.parametrize(
    "script",
    [
        f"-- {ADD}",
        f"/* {ADD}; */",
        f"# {ADD}",
        f"SELECT '{ADD}'",
        "ALTER TABLE t SET OPTIONS (description='primary key')",
    ],
)
def test_comments_and_strings_declare_nothing(script):
    assert keys(script) == []


@pytest.mark.parametrize(
    "script",
    [
        "EXECUTE IMMEDIATE FORMAT('ALTER TABLE %s ADD PRIMARY KEY (id) NOT ENFORCED', name)",
        "ALTER TABLE rides ADD PRIMARY KEY (id",
        "ALTER TABLE rides ADD FOREIGN KEY (a, b) REFERENCES riders(id) NOT ENFORCED",
    ],
)
def test_what_cannot_be_understood_is_said_and_not_logged(script, caplog):
    assert keys(script) == [None]
    assert not caplog.records


def test_statements_that_fill_a_table():
    script = """BEGIN
      DELETE FROM marts.rides WHERE true;
      IF true THEN INSERT marts.rides SELECT * FROM x; END IF;
      MERGE INTO `my-project.marts.riders` USING y ON false WHEN NOT MATCHED THEN INSERT ROW;
      UPDATE marts.rides SET a = 1 WHERE true;
    END"""
    found = [(each.sql.split()[0], each.table) for each in table_changes(script, TABLE) if each.writes]
    assert found == [("INSERT", TABLE), ("MERGE", RIDERS), ("UPDATE", TABLE)]


@pytest.mark.parametrize(
    "script",
    [
        "CREATE SNAPSHOT TABLE marts.riders CLONE x.y",
        "CREATE EXTERNAL TABLE marts.riders OPTIONS (format = 'CSV')",
        "INSERT `my-project` . marts /* ours */ . riders SELECT 1",
        "INSERT `marts.riders$20240101` SELECT 1",
        "CREATE PROCEDURE marts.fill() BEGIN INSERT marts.riders SELECT 1; END",
        "CREATE PROCEDURE marts.fill() BEGIN EXECUTE IMMEDIATE r'INSERT marts.riders SELECT 1'; END",
    ],
)
def test_a_write_however_it_is_written(script):
    assert [each.table for each in table_changes(script, TABLE) if each.writes] == [RIDERS]


def test_a_parent_in_a_dataset_named_like_a_function_prefix():
    (found,) = keys("ALTER TABLE rides ADD FOREIGN KEY (rider) REFERENCES safe.riders(id) NOT ENFORCED")
    assert found.foreign[0].parent == RIDERS._replace(dataset="safe")


def test_a_key_past_the_limit_is_not_understood():
    assert keys(f"CREATE TABLE marts.rides (a {'ARRAY<' * 20_000}, PRIMARY KEY (a) NOT ENFORCED)") == [None]


WORDS = "ALTER TABLE|CREATE TABLE|t|ADD|PRIMARY KEY|FOREIGN KEY|REFERENCES|CONSTRAINT|(|)|(a)|,|;|`|'|/*|."


@given(st.lists(st.sampled_from([*WORDS.split("|"), "EXECUTE IMMEDIATE"]), max_size=10))
def test_any_script_gives_whole_keys_or_none(words):
    for found in filter(None, keys("ALTER TABLE t ADD " + " ".join(words))):
        assert found.primary or found.foreign
        assert all(len(key.columns) == len(key.parent_columns) for key in found.foreign)
