"""doctor"""

from governance.findings import Code, Severity

TAXONOMY_PENDING = Code(
    "taxonomy-pending", Severity.WARNING, "A declared taxonomy is not yet as the config says. The next sync applies it."
)
OPTIONAL_ACCESS_MISSING = Code(
    "optional-access-missing", Severity.INFO, "A permission or an API is missing that a sync can do without."
)
