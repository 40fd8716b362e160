import pytest

from governance.sql.lexer import MAX_SQL_CHARACTERS, StatementKind, statements
from governance.sql.text import mentions_word, redefine_cte, without_queries
from support.imports import modules_loaded_by


@pytest.mark.parametrize(
    ("script", "kinds"),
    [
        ("-- a; b\n(SELECT ';'); WITH a AS (SELECT 1) SELECT 2; FROM `a;b`;", "QUERY QUERY QUERY"),
        ("CREATE SNAPSHOT TABLE a.b CLONE c.d; CREATE TEMP TABLE t (a INT64)", "WRITE WRITE"),
        ("CREATE TABLE FUNCTION a.f() AS SELECT 1; CREATE TEMP FUNCTION f() AS (1)", "FUNCTION FUNCTION"),
        ("CALL x.y()", "INDIRECT"),
        ("SET q = FORMAT('CREATE TABLE %s', name); EXECUTE IMMEDIATE q", "VARIABLE INDIRECT"),
        ("EXECUTE IMMEDIATE 'DROP TABLE a.b; CALL x.y()' -- both", "NO_FLOW INDIRECT"),
        ("EXECUTE IMMEDIATE 'SELECT 1''2'; EXECUTE IMMEDIATE `q`; EXECUTE IMMEDIATE 'DROP", "INDIRECT " * 3),
        ("LOAD DATA INTO a.b FROM FILES (); ALTER TABLE a.b RENAME TO c; nonsense", "WRITE WRITE UNRECOGNISED"),
        ("FOR r IN (SELECT 1) DO IF r.a THEN UPDATE a.b SET c = 1; END IF; END FOR", "WRITE NO_FLOW NO_FLOW"),
        pytest.param(f"SELECT {'(' * MAX_SQL_CHARACTERS}; CALL x.y()", "QUERY INDIRECT", id="past the limits"),
    ],
)
def test_every_statement_has_a_kind(script, kinds):
    assert [each.kind for each in statements(script)] == [StatementKind[kind] for kind in kinds.split()]


@pytest.mark.parametrize(
    ("literal", "sql"),
    [(r"'SELECT\n\'\x41\' FROM \`t\`'", "SELECT\n'A' FROM `t`"), (r'r"""SELECT "\n" """', r'SELECT "\n" ')],
)
def test_a_literal_that_is_run_is_unescaped(literal, sql):
    assert [each.sql for each in statements(f"EXECUTE IMMEDIATE {literal}")] == [sql]


def test_only_bare_queries_are_left_out():
    assert without_queries("SELECT ';'; CALL x.y(); nonsense; select 1") == "CALL x.y(); nonsense;"


def test_a_word_is_found_whole_in_any_case():
    assert mentions_word("SELECT t.Email", "email")
    assert not mentions_word("SELECT emails", "email")


def test_a_cte_is_redefined():
    redefined = redefine_cte("with a as (select 1) select * from a", ["a", "b"], "SELECT 2")
    assert redefined == "with a as (SELECT 2), a__unused AS (select 1) select * from a"


def test_sources_load_without_the_parser():
    modules = "governance.sources.dataform, governance.sources.dbt, governance.sql.scopes"
    assert "sqlglot" not in modules_loaded_by(f"import {modules}")
