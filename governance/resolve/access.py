"""How far a run may change a table."""

from collections.abc import Sequence

from governance.model import Access, Provenance, ResolvedTable
from governance.resolve.declarations import Declarations


def access_to(table: ResolvedTable, origins: Sequence[ResolvedTable], declarations: Declarations) -> Access:
    """`origins` are those that it mirrors."""
    environment, provenance = declarations.environment, table.definition.provenance
    if table.made_by:
        return Access.FILL if declarations.may_tag_copy(table.ref) else Access.NONE
    if table.definition.is_deferred or (environment and not environment.lists(table.ref)):
        return Access.NONE
    if provenance is Provenance.BUILT:
        return Access.KEEP
    # Nothing describes these, so whatever they hold is someone else's.
    if provenance is Provenance.SIDE or (provenance is Provenance.FOUND and not origins):
        return Access.FILL
    if environment or any(_passes_on_keeping(origin) for origin in origins):
        return Access.KEEP
    is_owned_by_config = provenance is Provenance.RULE and not declarations.is_read(table.ref)
    return Access.KEEP if is_owned_by_config else Access.FILL


def _passes_on_keeping(origin: ResolvedTable) -> bool:
    """An origin that is only in BigQuery gives its live values, which no branch can have changed."""
    return origin.access is Access.KEEP or origin.definition.provenance is Provenance.FOUND
