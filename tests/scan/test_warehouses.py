"""Small warehouses in the style of dbt, written for this test, are scanned whole.

In each file of warehouses/, a line "-- table | personal columns | other columns" is a raw table, typed as in
examples.txt. A line "-- model | personal columns" comes before a model's SQL.
"""

import re
from pathlib import Path

import pytest
import sqlglot
from sqlglot.optimizer.annotate_types import annotate_types
from sqlglot.optimizer.qualify import qualify

from support.pipelines import manifest, model

TYPES = {"": "STRING", "i": "INT64", "f": "FLOAT64", "b": "BOOL", "d": "DATE", "t": "TIMESTAMP", "j": "JSON"}
FILES = sorted(Path(__file__).with_name("warehouses").glob("*.sql"))


def in_full(sql):
    return re.sub(r"\b(from|join) (\w+)\b(?!\))", r"\1 acme.marts.\2", sql)


def output_columns(sql, tables):
    query = qualify(sqlglot.parse_one(sql, "bigquery"), schema=tables, dialect="bigquery")
    selects = annotate_types(query, schema=tables, dialect="bigquery").selects
    types = {each.alias_or_name: each.type.sql("bigquery") for each in selects}
    return {name: kind if kind in (*TYPES.values(), "GEOGRAPHY") else "STRING" for name, kind in types.items()}


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_personal_columns_are_found_and_no_others(make, write, scan, file):
    tables, nodes, expected = {}, [], set()
    for entry in f"\n{file.read_text()}".split("\n-- ")[1:]:
        heading, _, sql = entry.partition("\n")
        name, personal, *others = (part.strip() for part in heading.split("|"))
        if others:
            columns = (each.partition(":") for each in f"{personal} {others[0]}".split())
            tables[name] = {path: TYPES[kind] for path, _, kind in columns}
        else:
            tables[name] = output_columns(sql, tables)
            nodes.append(model(name, config={"materialized": "table"}, compiled_code=in_full(sql)))
        make(f"acme.marts.{name}", tables[name])
        expected |= {f"{name}.{each.partition(':')[0]}" for each in personal.split()}
    write("manifest.json", manifest(*nodes))
    write("governance.yaml", {"sources": [{"type": "dbt", "path": "manifest.json"}]})
    reasons = {f"{each['table']}.{each['column']}": each["reason"] for each in scan().findings("untagged-pii")}
    found = {column.removeprefix("acme.marts."): reason for column, reason in reasons.items()}
    mistakes = [f"{column}: {found.get(column, 'missed')}" for column in sorted(expected ^ found.keys())]
    assert not mistakes, "\n".join(mistakes)
