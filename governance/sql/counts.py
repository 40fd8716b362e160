"""Counts, which say how many values there are and not what they are."""

from sqlglot import exp

from governance.sql.values import Value, computed

_TESTS = (exp.Predicate, exp.Not, exp.And, exp.Or, exp.RegexpLike, exp.StartsWith, exp.EndsWith, exp.Contains)


def is_count(node: exp.Expr) -> bool:
    """A SUM of ones and noughts is a COUNTIF, and their AVG is one count over another."""
    if isinstance(node, exp.Count | exp.CountIf | exp.ApproxDistinct):
        return True
    return isinstance(node, exp.Sum | exp.Avg) and _is_one_or_nought(node.this)


def as_length(value: Value) -> Value:
    """An array such as GENERATE_ARRAY(1, x), whose length gives x away."""
    return value.changed(lambda source: source._replace(sets_length=True))


def length_of(array: Value) -> Value:
    return computed([Value(frozenset(source for source in array.sources if source.sets_length))])


def _is_one_or_nought(expression: exp.Expr) -> bool:
    pending: list[exp.Expr | None] = [expression]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.If):
            pending += (node.args["true"], node.args.get("false"))
        elif isinstance(node, exp.Case):
            pending += (*node.args["ifs"], node.args.get("default"))
        elif isinstance(node, exp.Paren | exp.Coalesce):
            pending += node.iter_expressions()
        elif isinstance(node, exp.Cast):
            if not isinstance(node.this.unnest(), _TESTS):
                pending.append(node.this)
        elif node and not isinstance(node, exp.Null) and not (node.is_number and node.to_py() in (0, 1)):
            return False
    return True
