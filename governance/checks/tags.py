"""Policy tags that sources name in different ways."""

from collections.abc import Iterator

from governance.codes import checks as codes
from governance.findings import Finding
from governance.model import ResolvedTables


def check_tag_names(tables: ResolvedTables) -> Iterator[Finding]:
    """If they turn out to be two tags, that is an error which would first show after the merge."""
    for table in tables.values():
        for column in table.columns.values():
            if column.tag_alias:
                yield codes.TAG_UNCONFIRMED(
                    f'{table.ref}.{column.path} has the policy tag "{column.decision.tag}" in one source, '
                    f'and "{column.tag_alias}" in another.',
                    "`plan` tells whether they are one tag. To settle it here, write the resource name in both.",
                    table=table.ref,
                    column=column.path,
                    at=column.declared_at,
                )
