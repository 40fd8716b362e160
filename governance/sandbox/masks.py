"""BigQuery's predefined masking rules, in DuckDB's SQL."""

from sqlglot import exp

from governance.sandbox.cells import duckdb_type
from governance.sandbox.fields import mode_of, type_of
from governance.sandbox.protocol import Json

_HASH = "to_base64(unhex(sha256({0})))"
_YEAR = "date_trunc('year', {0})"
_DEFAULTS = {
    **dict.fromkeys(("STRING", "BYTES"), "''"),
    **dict.fromkeys(("INTEGER", "FLOAT", "NUMERIC", "BIGNUMERIC", "BOOLEAN"), "0"),
    **dict.fromkeys(("DATE", "DATETIME"), "'1970-01-01'"),
    "TIMESTAMP": "'1970-01-01 00:00:00+00'",
    "TIME": "'00:00:00'",
    "GEOGRAPHY": "'POINT(0 0)'",
    "JSON": "'null'",
}
RULES = {
    "SHA256": {"STRING": _HASH, "BYTES": "unhex(sha256({0}))"},
    "EMAIL_MASK": {"STRING": f"if({{0}} SIMILAR TO '[^@ ]+@[^@ ]+', 'XXXXX@' || split_part({{0}}, '@', 2), {_HASH})"},
    "LAST_FOUR_CHARACTERS": {"STRING": f"if(length({{0}}) > 4, 'XXXXX' || right({{0}}, 4), {_HASH})"},
    "FIRST_FOUR_CHARACTERS": {"STRING": f"if(length({{0}}) > 4, left({{0}}, 4) || 'XXXXX', {_HASH})"},
    "DATE_YEAR_MASK": dict.fromkeys(("DATE", "DATETIME", "TIMESTAMP"), _YEAR),
    "DEFAULT_MASKING_VALUE": _DEFAULTS,
    "ALWAYS_NULL": dict.fromkeys((*_DEFAULTS, "INTERVAL", "RANGE"), "NULL"),
}
"""Each rule's SQL for the types that it takes. Of several rules that apply to an account, the first here wins."""
_BLANKING = ("DEFAULT_MASKING_VALUE", "ALWAYS_NULL")


def mask_columns(rows: exp.Expr, fields: list[Json], rules: dict[str, str]) -> None:
    """Rewrite a SELECT that starts with these fields. `rules` has each masked leaf's rule, by its lower-case path."""
    if not rules:
        return
    for column, field in zip(list(rows.expressions), fields, strict=False):
        value = _masked(column.sql("duckdb"), field, field["name"].lower(), rules)
        column.replace(exp.alias_(exp.var(value), field["name"], quoted=True))


def _masked(value: str, field: Json, path: str, rules: dict[str, str]) -> str:
    if not any(f"{leaf}.".startswith(f"{path}.") for leaf in rules):
        return value
    if mode_of(field) == "REPEATED":
        if rules.get(path) in _BLANKING:
            return f"[]::{duckdb_type(field)}"
        element = f"element_{path.count('.')}"
        return f"list_transform({value}, lambda {element}: {_masked(element, field | {'mode': None}, path, rules)})"
    if path in rules:
        return f"({RULES[rules[path]][type_of(field)].format(value)})::{duckdb_type(field)}"
    members = []
    for member in field["fields"]:
        name = exp.to_identifier(member["name"], quoted=True).sql("duckdb")
        masked = _masked(f"({value}).{name}", member, f"{path}.{member['name'].lower()}", rules)
        members.append(f"{name} := {masked}")
    return f"if({value} IS NULL, NULL, struct_pack({', '.join(members)}))"
