"""Dataform and dbt repositories"""

from governance.findings import Code, Severity

SOURCE_UNCOVERED = Code(
    "source-uncovered",
    Severity.ERROR,
    "Something is hidden, and a repository has actions or edits that no source has read.",
    needs_reason=True,
)
SOURCES_DISAGREE = Code(
    "sources-disagree",
    Severity.ERROR,
    "A Dataform graph and a dfe-analytics source put the same tables in different places.",
    fixed=True,
)
