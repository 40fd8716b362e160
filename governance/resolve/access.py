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
    return Access.KEEP if declarations.environment or any(map(_passes_on_keeping, origins)) else own


def own_access(table: AnyConfiguredTable, declarations: Declarations) -> Access:
    """By its declaration alone."""
    environment, provenance = declarations.environment, table.definition.provenance
    if table.definition.is_deferred or (environment and not environment.lists(table.ref)):
        return Access.NONE
    # Nothing describes these, so whatever they hold is someone else's.
    if provenance in (Provenance.SIDE, Provenance.FOUND):
        return Access.FILL
    if provenance is Provenance.BUILT or environment:
        return Access.KEEP
    return Access.KEEP if provenance is Provenance.RULE and _is_claimed(table, declarations) else Access.FILL


def as_input(table: ResolvedTable, declarations: Declarations) -> ResolvedTable:
    """For one that the pipeline turns out to read. Only tracing shows that, where a view lies between."""
    is_kept_by_rule = table.definition.provenance is Provenance.RULE and not declarations.environment
    return replace(table, access=Access.FILL) if is_kept_by_rule and table.access is Access.KEEP else table


def _is_claimed(table: AnyConfiguredTable, declarations: Declarations) -> bool:
    """Not if it is named only to be protected, as another team's often is, or if it may be another target's."""
    protects = any(each.is_protection for each in table.ruled)
    only_protects = protects and all(each.is_protection for each in declarations.ruled_by_name(table.ref))
    return not (only_protects or declarations.may_read(table.ref) or declarations.builds_namesake(table.ref))


def _passes_on_keeping(origin: ResolvedTable) -> bool:
    """An origin that is only in BigQuery gives its live values, which no branch can have changed."""
    return origin.access is Access.KEEP or origin.definition.provenance is Provenance.FOUND
