"""check --state"""

from governance.findings import Code, Severity

ERROR, WARNING, INFO = Severity.ERROR, Severity.WARNING, Severity.INFO

NEW_COPY = Code(
    "new-copy", WARNING, "A change leaves a copy of a hidden value whose tag the pipeline does not declare."
)
NEW_COPY_PROTECTED = Code(
    "new-copy-protected",
    INFO,
    "A change copies a hidden value into a view, or into a column that is built with its tag.",
)
PROTECTION_REMOVED = Code("protection-removed", ERROR, "A change takes protection from a column.")
NEW_EXEMPTION = Code("new-exemption", WARNING, "A change exempts a column, waives or lowers a finding, or checks less.")
NEW_READER = Code("new-reader", WARNING, "A change gives a tag, or its mask, another reader.")
