"""Event schemas"""

from governance.findings import Code, Severity

ERROR, WARNING = Severity.ERROR, Severity.WARNING

INVALID = Code("schema-invalid", ERROR, "An event schema has a wrong value, or a misplaced x-hidden.", fixed=True)
REF_CYCLE = Code("schema-ref-cycle", ERROR, "A chain of $ref leads back to where it began.", fixed=True)
REF_MISSING = Code("schema-ref-missing", ERROR, "A $ref names a file, or a part of one, that is not there.", fixed=True)
REF_OUTSIDE = Code("schema-ref-outside", ERROR, "A $ref or a symbolic link leaves the schema folder.", fixed=True)
COLLISION = Code("schema-column-collision", ERROR, "Two different paths become the same column.")
MAX_LENGTH = Code("schema-max-length", ERROR, "A string lacks a maxLength that Redshift can use.")
TYPE_CONFLICT = Code("schema-type-conflict", WARNING, "Two events give one column different types.")
OPEN_OBJECT = Code("schema-open-object", WARNING, "An object accepts properties that it does not declare.")
NEWLY_REQUIRED = Code("schema-newly-required", WARNING, "A field is required that the older tree did not require.")
NOT_COMPARED = Code("schema-not-compared", ERROR, "The older tree cannot be read, so nothing was compared with it.")
UNKNOWN_KEY = Code("schema-unknown-key", WARNING, "A key looks like a misspelt x-owner, x-catalogue or x-meta.")
STILL_HIDDEN = Code("schema-still-hidden", WARNING, "x-hidden: false is overruled, because hidden wins.")
DETACHED = Code(
    "schema-detached",
    WARNING,
    "An event does not inherit its base, or a schema is in no category. An error if that schema hides a field.",
)
