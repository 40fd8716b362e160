"""Queries that BigQuery refuses and DuckDB would run. Columns are told apart by their own names alone."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from sqlglot import exp

from governance.sandbox.dialect import bad_query
from governance.sandbox.fields import fields_of, partitioning_of, walk
from governance.sandbox.protocol import Json

_REGULAR_EXPRESSIONS = (exp.RegexpLike, exp.RegexpExtract, exp.RegexpExtractAll, exp.RegexpReplace)
_KEEP_COLLATION = (
    *(exp.Paren, exp.Bracket, exp.Concat, exp.DPipe, exp.Coalesce),
    *(exp.Lower, exp.Upper, exp.Replace, exp.Substring, exp.Trim),
)


def require_partition_filter(node: exp.Table, table: Json) -> None:
    hive = table.get("externalDataConfiguration", {}).get("hivePartitioningOptions", {})
    partitioning = partitioning_of(table) or hive
    if not (table.get("requirePartitionFilter") or partitioning.get("requirePartitionFilter")):
        return
    keys = hive.get("fields") or [partitioning.get("field") or "_PARTITIONTIME", "_PARTITIONDATE"]
    wanted = {key.lower() for key in keys}
    own = node.parent_select and node.parent_select.args.get("where")
    # With no filter of its own, an outer one may be pushed down.
    for where in [own] if own else node.root().find_all(exp.Where):
        for condition in _conjuncts(where.this):
            named = {column.name.lower() for column in condition.find_all(exp.Column)}
            if named and named <= wanted:
                return
    raise bad_query(f"Cannot query over table '{table['id']}' without a filter over its partitions")


def _conjuncts(condition: exp.Expr) -> Iterable[exp.Expr]:
    condition = condition.unnest()
    return condition.flatten() if isinstance(condition, exp.And) else [condition]


def refuse_collated_patterns(query: exp.Expr, table: Json) -> None:
    collated = {each["name"].lower() for _, each in walk(fields_of(table)) if each.get("collation")}
    if not collated:
        return
    aliases = [(each.alias, each.this) for each in query.find_all(exp.Alias)]
    aliases += ((each.name, each.expression) for each in query.find_all(exp.PropertyEQ))
    aliases += ((name, each.expressions[0]) for each in query.find_all(exp.Unnest) for name in each.alias_column_names)
    for call in query.find_all(*_REGULAR_EXPRESSIONS):
        if collated.intersection(_collation_sources(call.this, aliases)):
            raise bad_query("Collation is not allowed on argument 1 of a regular expression function.")


def _collation_sources(value: exp.Expr, aliases: list[tuple[str, exp.Expr]]) -> Iterator[str]:
    """The names of the columns whose collation the value would have."""
    if isinstance(value, exp.Column | exp.Dot):
        name = value.name.lower()
        meanings = [meaning for alias, meaning in aliases if alias.lower() == name]
        others = [(alias, meaning) for alias, meaning in aliases if alias.lower() != name]
        for meaning in meanings:
            yield from _collation_sources(meaning, others)
        if not meanings:
            yield name
    elif isinstance(value, exp.If):
        for branch in filter(None, (value.args["true"], value.args.get("false"))):
            yield from _collation_sources(branch, aliases)
    elif isinstance(value, _KEEP_COLLATION):
        for part in value.iter_expressions():
            yield from _collation_sources(part, aliases)


def refuse_impossible_times(query: exp.Expr, table: Json, time_zone: str) -> None:
    """A time with no zone is in the project's, where the first day of year 1 may begin before any timestamp."""
    timestamps = {each["name"].lower() for _, each in walk(fields_of(table)) if each["type"] == "TIMESTAMP"}
    timestamps.add("_partitiontime")
    for literal in query.find_all(exp.Literal):
        parent = literal.parent
        is_typed = isinstance(parent, exp.Cast) and parent.is_type("timestamptz")
        is_coerced = isinstance(parent, exp.Predicate) and parent.this.name.lower() in timestamps
        if (is_typed or is_coerced) and _is_out_of_range(literal.name, time_zone):
            raise bad_query(f"Invalid timestamp: '{literal.name}'")


def _is_out_of_range(text: str, time_zone: str) -> bool:
    try:
        moment = datetime.fromisoformat(text)
        moment.replace(tzinfo=moment.tzinfo or ZoneInfo(time_zone)).astimezone(UTC)
    except OverflowError:
        return True
    except ValueError:
        return False  # Python reads fewer forms than DuckDB, which has the last word.
    return False
