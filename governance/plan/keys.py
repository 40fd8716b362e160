"""Primary and foreign keys: which of them BigQuery can hold, and the order in which it accepts them."""

from collections.abc import Callable, Iterable, Iterator

from governance.findings import Finding
from governance.model import Access, ForeignKey, LiveTable, LiveTables, ResolvedTables, Ruled, TableRef
from governance.plan import limits
from governance.plan.changes import Aspect, Change


def diff_keys(live: LiveTable, desired: ResolvedTables, parents: LiveTables) -> Iterator[Change | Finding]:
    """`parents` holds the live tables that the declared foreign keys refer to."""
    table = desired[live.ref]
    primary_key = _wanted_primary_key(live, desired)
    problem = limits.key_columns_problem(live, table.primary_key, complete=True) if table.primary_key else None
    if table.primary_key and problem:
        yield limits.unsupported_key(table, table.primary_key, problem)
    elif primary_key != live.primary_key:
        yield Change(live.ref, Aspect.PRIMARY_KEY, None, live.primary_key, primary_key)

    held = {_identity(key): key for key in live.foreign_keys}
    declared = {_identity(key): key for key in table.foreign_keys}
    for identity, wanted in declared.items():
        if identity in held:
            continue
        # Another key on the same columns is an older form of this one, and a false key gives wrong query results.
        replaced = [other for other in held if other not in declared and _same(held[other].columns, wanted.columns)]
        parent = parents.get(wanted.parent)
        problem = limits.foreign_key_problem(live, wanted, complete=True)
        problem = problem or _parent_problem(live, wanted, parent, desired)
        if problem or not parent or len(held) - len(replaced) >= limits.FOREIGN_KEYS:
            yield limits.unsupported_key(table, wanted, problem or limits.TOO_MANY_FOREIGN_KEYS)
            continue
        for old in map(held.pop, replaced):
            yield Change(live.ref, Aspect.FOREIGN_KEY, ", ".join(old.columns), old, None)
        new = held[identity] = _as_bigquery_wants(wanted, live, parent, desired)
        yield Change(live.ref, Aspect.FOREIGN_KEY, ", ".join(new.columns), None, new)


def _coming_primary_key(live: LiveTable, desired: ResolvedTables) -> tuple[str, ...] | None:
    """The key that the table will have once the plan is applied."""
    table = desired.get(live.ref)
    may_set = table and table.access is not Access.NONE and not live.primary_key
    if may_set or (table and table.may_replace(Ruled(Aspect.PRIMARY_KEY))):
        return _wanted_primary_key(live, desired)
    return live.primary_key


def _wanted_primary_key(live: LiveTable, desired: ResolvedTables) -> tuple[str, ...] | None:
    key = desired[live.ref].primary_key
    if not key or limits.key_columns_problem(live, key, complete=True) or _same(key, live.primary_key or ()):
        return live.primary_key
    return _spelt(key, live)


def _parent_problem(live: LiveTable, key: ForeignKey, parent: LiveTable | None, desired: ResolvedTables) -> str | None:
    if parent is None:
        return f"{key.parent} was not found, or cannot be read"
    if parent.kind.is_view:
        return f"{key.parent} is a {parent.kind}"
    parent_key = _coming_primary_key(parent, desired)
    if not parent_key:
        outside = "" if key.parent in desired else " yet, and is not among this run's tables"
        return f"{key.parent} has no primary key{outside}"
    if not _same(parent_key, key.parent_columns):
        return f"the primary key of {key.parent} is ({', '.join(parent_key)})"
    for own, theirs in zip(key.columns, key.parent_columns, strict=True):
        own_type, their_type = live.columns[own.lower()].type, parent.columns[theirs.lower()].type
        if own_type != their_type:
            return f"{own} is {own_type}, and {theirs} is {their_type}"
    return None


def _as_bigquery_wants(key: ForeignKey, live: LiveTable, parent: LiveTable, desired: ResolvedTables) -> ForeignKey:
    """In the tables' own spelling, and in the order of the parent's key."""
    order = _coming_primary_key(parent, desired) or ()
    own = dict(zip(map(str.lower, key.parent_columns), key.columns, strict=True))
    return ForeignKey(_spelt((own[name.lower()] for name in order), live), key.parent, order, key.name)


def _spelt(names: Iterable[str], table: LiveTable) -> tuple[str, ...]:
    return tuple(table.columns[name.lower()].path for name in names)


def _same(one: Iterable[str], other: Iterable[str]) -> bool:
    return sorted(map(str.lower, one)) == sorted(map(str.lower, other))


def _identity(key: ForeignKey) -> tuple[TableRef, frozenset[tuple[str, str]]]:
    pairs = zip(map(str.lower, key.columns), map(str.lower, key.parent_columns), strict=False)
    return key.parent, frozenset(pairs)


def key_order(changes: Iterable[Change], live: LiveTables) -> Callable[[Change], int]:
    """Gives each change its round of writes: stale foreign keys go first, then primary keys, then new foreign keys.

    Whatever does not have to wait is in round 0.
    """
    key_changes = [change for change in changes if change.aspect in (Aspect.PRIMARY_KEY, Aspect.FOREIGN_KEY)]
    rekeyed = {change.table for change in key_changes if change.aspect is Aspect.PRIMARY_KEY}
    still_referenced = {change.old.parent for change in key_changes if isinstance(change.old, ForeignKey)}

    def round_of(change: Change) -> int:
        if change.aspect is Aspect.PRIMARY_KEY and change.old and change.table in still_referenced:
            return 1
        if not isinstance(change.new, ForeignKey):
            return 0
        # A table's foreign keys are written as one list, so the parents of those it has must be ready too.
        held = live[change.table].foreign_keys if change.table in live else ()
        return 2 if any(key.parent in rekeyed for key in (change.new, *held)) else 0

    return round_of
