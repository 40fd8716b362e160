"""dbt, Dataform and merging"""

from governance.findings import Code, Severity

WRONG_FILE = Code("wrong-file", Severity.ERROR, "A source's file is not the one that its type reads.", fixed=True)
COMPILE_ERROR = Code("compile-error", Severity.ERROR, "A Dataform graph has compile errors.", fixed=True)
SOURCE_PARTIAL = Code("source-partial", Severity.ERROR, "A source's file holds only part of the project.", fixed=True)
SOURCE_EMPTY = Code("source-empty", Severity.WARNING, "A source declares no table.")
TAG_CONFLICT = Code("tag-conflict", Severity.ERROR, "One column is given two different policy tags.", fixed=True)
PLATFORM_CONFLICT = Code(
    "platform-conflict", Severity.ERROR, "Two sources put one table name in different warehouses.", fixed=True
)
BAD_TAG_NAME = Code("bad-tag-name", Severity.ERROR, "A policy tag's name is malformed.", needs_reason=True)
HIDDEN_UNCLEAR = Code(
    "hidden-unclear",
    Severity.ERROR,
    "A column seems meant to be hidden, but the setting is misspelt or misplaced.",
    needs_reason=True,
)
HIDDEN_WITHOUT_TABLE = Code(
    "hidden-without-table",
    Severity.ERROR,
    "A column is hidden on an ephemeral model, and cannot be followed into a model that reads it.",
    needs_reason=True,
)
VERSION_DROPS_TAG = Code(
    "version-drops-tag",
    Severity.WARNING,
    "A version of a dbt model omits the protection that the model gives a column. The column is tagged all the same.",
)
KEY_UNREADABLE = Code("key-unreadable", Severity.WARNING, "A declared key cannot be understood, so it is left out.")
