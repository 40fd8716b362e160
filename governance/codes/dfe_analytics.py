"""The dfe-analytics source"""

from governance.findings import Code, Severity

SCRIPT_FAILED = Code(
    "script-failed",
    Severity.ERROR,
    "A script that may call dfe-analytics-dataform throws, or passes its time or memory limit.",
    fixed=True,
)
SCRIPT_SKIPPED = Code(
    "script-skipped", Severity.INFO, "A script that shows no sign of calling the package could not be run."
)
CALL_MISSING = Code("call-missing", Severity.ERROR, "Nothing in the source calls dfe-analytics-dataform.", fixed=True)
CALL_INACTIVE = Code(
    "call-inactive",
    Severity.ERROR,
    "A call of the package was not reached, or is disabled and cannot be read.",
    needs_reason=True,
)
OUTPUT_UNKNOWN = Code(
    "output-unknown", Severity.ERROR, "The project or dataset of the generated tables is not given.", fixed=True
)
PARAMETER_INVALID = Code(
    "parameter-invalid", Severity.ERROR, "A parameter of the call is missing, misspelt or wrong.", fixed=True
)
PARAMETER_UNKNOWN = Code(
    "parameter-unknown", Severity.WARNING, "A parameter of the call is not known, and may be from a newer package."
)
TAG_WITHOUT_HIDDEN = Code(
    "tag-without-hidden", Severity.ERROR, "A key names a policy tag but is not hidden.", needs_reason=True
)
HIDDEN_COPY = Code(
    "hidden-copy", Severity.WARNING, "A column that is not marked hidden holds a hidden value, so it is tagged too."
)
TAG_SIDESTEPPED = Code(
    "tag-sidestepped",
    Severity.ERROR,
    "A hidden value is also in a column whose tag is not known to be as strict.",
    needs_reason=True,
)
KEY_NOT_HIDDEN = Code(
    "key-not-hidden",
    Severity.ERROR,
    "A key is not hidden in the call, but a rule hides it or it holds a hidden id.",
    needs_reason=True,
)
USER_ID_UNCLEAR = Code(
    "user-id-unclear",
    Severity.ERROR,
    "An entity hides its primary key, and request_user_id may hold the same ids.",
    needs_reason=True,
)
FOREIGN_KEY_LEFT_OUT = Code(
    "foreign-key-left-out", Severity.WARNING, "A key names a foreign key that BigQuery cannot hold."
)
