"""Files and governance.yaml"""

from governance.findings import Code, Severity

FILE_UNREADABLE = Code("file-unreadable", Severity.ERROR, "A file is missing, or cannot be read or parsed.", fixed=True)
FETCH_FAILED = Code("fetch-failed", Severity.ERROR, "A file in a bucket could not be fetched.", incomplete=True)
FILE_UNWRITABLE = Code("file-unwritable", Severity.ERROR, "An output file cannot be written.", fixed=True)
LIMIT_EXCEEDED = Code("limit-exceeded", Severity.ERROR, "An input is past one of the stated limits.", fixed=True)
CONFIG_INVALID = Code("config-invalid", Severity.ERROR, "A setting is unknown or has a wrong value.", fixed=True)
BAD_USAGE = Code("bad-usage", Severity.ERROR, "The command's arguments do not make sense.", fixed=True)
OUTSIDE_ENVIRONMENT = Code(
    "outside-environment", Severity.ERROR, "A table is not in the chosen environment's datasets.", fixed=True
)
CONFIG_IGNORED = Code(
    "config-ignored", Severity.WARNING, "The config is broken, so a saved plan or a rollback ran without it."
)
HIDDEN_WITHOUT_TAG = Code(
    "hidden-without-tag", Severity.ERROR, "A column is hidden, but no policy tag is named for it.", fixed=True
)
RULE_UNMATCHED = Code(
    "rule-unmatched",
    Severity.WARNING,
    "A rule matches no table or column. An error if the rule hides something.",
    needs_reason=True,
)
GLOB_UNHIDES = Code(
    "glob-unhides",
    Severity.ERROR,
    "A glob says hidden: false, with no reason, of a column that the pipeline or a rule for its table hides.",
    fixed=True,
)
RULE_MISSES_COPY = Code(
    "rule-misses-copy",
    Severity.ERROR,
    "A rule hides a column of a table that this target builds or reads under another name.",
    needs_reason=True,
)
UNDECLARED_EXPOSED = Code(
    "undeclared-exposed",
    Severity.ERROR,
    "A glob hides a readable column of an undeclared table, or a table or shard is readable beside a protected one.",
    needs_reason=True,
)
NOTHING_DECLARED = Code("nothing-declared", Severity.WARNING, "The config declares no table, so nothing is protected.")
META_MALFORMED = Code("meta-malformed", Severity.ERROR, "A meta value does not have the shape that its key needs.")
