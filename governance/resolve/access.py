"""How far a run may change a table."""

from collections.abc import Sequence
from dataclasses import replace

from governance.model import Access, AnyConfiguredTable, Provenance, ResolvedTable
from governance.resolve.declarations import Declarations


def access_to(table: ResolvedTable, origins: Sequence[ResolvedTable], declarations: Declarations) -> Access:
    """`origins` are those that it mirrors."""
    if table.made_by:
        return Access.FILL if declarations.may_tag_copy(table.ref) else Access.NONE
    own = own_access(table, declarations)
    if own is not Access.FILL or not origins or table.definition.provenance is Provenance.SIDE:
        return own
    if declarations.environment or any(map(_passes_on_keeping, origins)):
        return Access.KEEP
    return Access.FILL


def own_access(table: AnyConfiguredTable, declarations: Declarations) -> Access:
    """By its declaration alone."""
    environment, provenance = declarations.environment, table.definition.provenance
    if table.definition.is_deferred or (environment and not environment.lists(table.ref)):
        return Access.NONE
    if declarations.earlier.may_be_productions(table.ref):
        return Access.NONE
    # Nothing describes these, so whatever they hold is someone else's.
    if provenance in (Provenance.SIDE, Provenance.FOUND):
        return Access.FILL
    if provenance is Provenance.BUILT or environment:
        return Access.KEEP
    if provenance is Provenance.RULE and not _may_be_anothers(table, declarations):
        return Access.KEEP
    return Access.FILL


def _may_be_anothers(table: AnyConfiguredTable, declarations: Declarations) -> bool:
    """A rule claims the table that it names, unless there is a sign that the table has another keeper."""
    return (
        _is_named_only_to_protect(table, declarations)  # As another team's often is.
        or declarations.sql.may_read(table.ref)  # Whoever fills an input keeps it.
        or declarations.builds_namesake(table.ref)  # It may be another target's.
    )


def as_input(table: ResolvedTable, declarations: Declarations) -> ResolvedTable:
    """The same sign as `may_read`, seen later: where a view lies between, only tracing shows that a table is read."""
    is_kept_by_rule = table.definition.provenance is Provenance.RULE and not declarations.environment
    if is_kept_by_rule and table.access is Access.KEEP:
        return replace(table, access=Access.FILL)
    return table


def _is_named_only_to_protect(table: AnyConfiguredTable, declarations: Declarations) -> bool:
    protects = any(each.is_protection for each in table.ruled)
    return protects and all(each.is_protection for each in declarations.ruled_by_name(table.ref))


def _passes_on_keeping(origin: ResolvedTable) -> bool:
    """An origin that is only in BigQuery gives its live values, which no branch can have changed."""
    return origin.access is Access.KEEP or origin.definition.provenance is Provenance.FOUND
