"""Joins on a column. {places} lists each value that it has in any world, so the list alone says nothing of anyone."""

from support.canary.constructs import construct, for_each

JOINS = {
    "join with ON": "SELECT m.id, p.code, p.region FROM {table} m JOIN {places} p ON p.code = m.{x}",
    "join in WHERE": "SELECT m.id, p.code, p.region FROM {table} m, {places} p WHERE p.code = m.{x}",
    "join with USING": "SELECT id, p.code, region FROM (SELECT id, {x} AS code FROM {table}) "
    "LEFT JOIN {places} p USING (code)",
    "join in a pipe": "FROM {table} m |> JOIN {places} p ON p.code = m.{x} |> SELECT m.id, p.code, p.region",
}
RANGES = {
    "join to bands with BETWEEN": "m.{x} BETWEEN r.low AND r.high",
    "join to bands with <": "r.low <= m.{x} AND m.{x} < r.high",
}
CLEAN_JOINS = {"join that shows neither side": "SELECT m.id, p.region FROM {table} m JOIN {places} p ON p.code = m.{x}"}


def every_value(pipeline, column):
    return sorted({value for values in pipeline.worlds.values(column.table, column.name) for value in values})


def add_places(pipeline, column):
    # All in one region, since the docs let the other columns of a match change with hidden values.
    return pipeline.add_lookup([{"code": value, "region": "north"} for value in every_value(pipeline, column)])


@for_each(JOINS)
@for_each(CLEAN_JOINS, is_clean=True)
def join(pipeline, template):
    column = pipeline.pick()
    pipeline.add_model(column.fill(template, places=add_places(pipeline, column)))


@for_each(RANGES)
def range_join(pipeline, template):
    column = pipeline.pick()
    # No value has a space, so each is alone in its band.
    bands = [{"low": low, "high": f"{low} ", "band": str(n)} for n, low in enumerate(every_value(pipeline, column))]
    query = f"SELECT m.id, r.band FROM {{table}} m JOIN {{bands}} r ON {template}"
    pipeline.add_model(column.fill(query, bands=pipeline.add_lookup(bands)))


@construct()
def join_in_a_merge(pipeline):
    """Only the id is written, but it is written beside that person's value."""
    column, out = pipeline.pick(), pipeline.name("acme.bk.matches")
    script = (
        "CREATE TABLE {out} AS SELECT 'nobody' AS id, code FROM {places}; "
        "MERGE {out} o USING {table} m ON o.code = m.{x} WHEN MATCHED AND m.id = '1' THEN UPDATE SET id = m.id"
    )
    pipeline.add_script(column.fill(script, out=f"`{out}`", places=add_places(pipeline, column)))
