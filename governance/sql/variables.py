"""A script's variables. Assignments add up and never replace, so it does not matter which branches of an IF run."""

from governance.sql import keys
from governance.sql.values import CLEAN, Untraceable, Value, computed, merge, record, shaped_like


def declare(variables: dict[str, Value], names: list[str], value: Value) -> None:
    for name in names:
        earlier = variables.get(name, value)
        if earlier.names == value.names:
            assign(variables, [name], value)
        else:  # Another block used the name, so fields cannot be lined up.
            variables[name] = keys.mixed(computed([earlier, value], open=True))


def assign(variables: dict[str, Value], names: list[str], value: Value) -> None:
    """Several names take one field each."""
    try:
        parts = _unpacked(value, names) if len(names) > 1 else [value]
        for name, part in zip(names, parts, strict=True):
            earlier = variables.get(name, CLEAN)
            variables[name] = merge(earlier, keys.mixed(shaped_like(part, earlier)))
    except Untraceable:  # Past the limits on a record.
        variables |= {name: computed([variables.get(name, CLEAN), value], open=True) for name in names}


def _unpacked(value: Value, names: list[str]) -> list[Value]:
    shape = record((name, CLEAN) for name in names)
    return [part for _, part in shaped_like(value, shape).fields or ()]
