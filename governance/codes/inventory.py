"""inventory"""

from governance.findings import Code, Severity

COLUMN_READABLE = Code(
    "column-readable", Severity.ERROR, "A column holds hidden values and is readable, and no run would tag it."
)
PROTECTION_UNKNOWN = Code(
    "protection-unknown", Severity.ERROR, "A table may hold hidden values, and whether they are protected is not known."
)
