"""Queries"""

from governance.findings import Code, Severity

QUERY_OVER_BUDGET = Code(
    "query-over-budget",
    Severity.ERROR,
    "A query was not run, because it would take the run past its cap on bytes billed.",
    incomplete=True,
)
QUERY_FAILED = Code(
    "query-failed", Severity.ERROR, "A query failed, was too long, or ran out of time.", incomplete=True
)
TABLE_NAME_INVALID = Code(
    "table-name-invalid", Severity.ERROR, "A table to be queried has a name that no table can have.", fixed=True
)
