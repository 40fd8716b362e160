"""The PII scan"""

from governance.findings import Code, Severity

UNTAGGED_PII = Code(
    "untagged-pii", Severity.ERROR, "A column looks personal, and nothing protects it. To check, a warning."
)
UNTAGGED_SIBLING = Code(
    "untagged-sibling", Severity.ERROR, "A column is protected in one table and not in a related one."
)
TAG_UNVERIFIED = Code(
    "tag-unverified",
    Severity.WARNING,
    "A policy tag could not be looked up. An error, unless that is because BigQuery is an emulator.",
    needs_reason=True,
)
NOTHING_SCANNED = Code(
    "nothing-scanned", Severity.ERROR, "A project shows no dataset, or the globs leave no table to scan."
)
GLOB_NAMES_DATASET = Code(
    "glob-names-dataset", Severity.WARNING, "A one-word exclude glob fits a table's name, but is matched to datasets."
)
REGION_WALKED = Code(
    "region-walked", Severity.WARNING, "INFORMATION_SCHEMA could not be read, so a region was scanned table by table."
)
BASELINE_STALE = Code(
    "baseline-stale",
    Severity.INFO,
    "The baseline lists findings that no longer occur. An error if a rebuild would bring one back.",
)
