"""BigQuery: plan, apply, sync and rollback"""

from governance.findings import Code, Severity

ERROR, WARNING, INFO = Severity.ERROR, Severity.WARNING, Severity.INFO

HIDDEN_COLUMN_EXPOSED = Code("hidden-column-exposed", ERROR, "A hidden column is left readable.", fixed=True)
HIDDEN_COLUMN_MISSING = Code(
    "hidden-column-missing",
    ERROR,
    "A hidden column is not in the table, so its values may be under another name.",
    needs_reason=True,
)
TAG_NOT_FOUND = Code("tag-not-found", ERROR, "A policy tag does not exist.", fixed=True)
TAG_WRONG_LOCATION = Code("tag-wrong-location", ERROR, "A policy tag is not in its table's location.", fixed=True)
TAG_UNENFORCED = Code(
    "tag-unenforced", ERROR, "A hidden column's tag is in a taxonomy that is not enforced.", fixed=True
)
GOVERNANCE_TAG_UNVERIFIED = Code(
    "governance-tag-unverified",
    ERROR,
    "A hidden column has a governance tag that no data policy is seen to name.",
    needs_reason=True,
)
HIDDEN_IN_BUCKET = Code(
    "hidden-in-bucket", ERROR, "An Iceberg table keeps hidden values in a bucket's files.", needs_reason=True
)
UNTAG_REFUSED = Code(
    "untag-refused",
    WARNING,
    "A tag stays, because removing or replacing it takes --allow-untag. An error if the tag may be too weak.",
    needs_reason=True,
)
VALUE_KEPT = Code("value-kept", INFO, "A table that the pipeline does not build has another value, which stays.")
MASS_REMOVAL = Code(
    "mass-removal", ERROR, "Removals were held back, because so many at once take --allow-mass-removal.", fixed=True
)
TABLE_MISSING = Code("table-missing", WARNING, "A declared table does not exist yet.")
OTHER_PLATFORM = Code(
    "other-platform", ERROR, "A table is not in BigQuery, so its hidden columns are not protected.", needs_reason=True
)
DATASET_EMPTY = Code(
    "dataset-empty",
    WARNING,
    "None of a dataset's declared tables exists. An error on apply if some hide columns.",
    needs_reason=True,
)
COLUMN_MISSING = Code("column-missing", WARNING, "A described column is not in the table.")
DESCRIPTION_TOO_LONG = Code("description-too-long", WARNING, "A description is past BigQuery's limit, and is cut.")
TOO_MANY_COLUMNS = Code("too-many-columns", ERROR, "A table has more columns, levels or tags than BigQuery allows.")
LABEL_INVALID = Code("label-invalid", WARNING, "BigQuery cannot hold a label, so it is left out.")
KEY_UNSUPPORTED = Code("key-unsupported", WARNING, "BigQuery cannot hold a primary or foreign key, so it is left out.")
RETENTION_DIFFERS = Code("retention-differs", WARNING, "Partition expiry is not as declared. It is never changed.")
PLAN_STALE = Code(
    "plan-stale",
    ERROR,
    "BigQuery has changed since the plan was saved, in a way that the plan does not cover.",
    fixed=True,
)
ROLLBACK_SKIPPED = Code(
    "rollback-skipped",
    WARNING,
    "A value has changed since the apply, so it is left alone. An error if a column is left untagged.",
    needs_reason=True,
)
JOURNAL_UNWRITABLE = Code(
    "journal-unwritable", ERROR, "The journal cannot be written, so a run applies only new tags.", fixed=True
)
REBUILDS_UNCHECKED = Code(
    "rebuilds-unchecked", WARNING, "A dataset could not be listed to find rebuilt tables, so all were read again."
)

CREDENTIALS_MISSING = Code("credentials-missing", ERROR, "Google credentials are missing or invalid.", incomplete=True)
PERMISSION_DENIED = Code("permission-denied", ERROR, "The account lacks a Google Cloud permission.", incomplete=True)
SERVICE_DISABLED = Code(
    "service-disabled", ERROR, "A Google API is not enabled, or the credentials need a quota project.", incomplete=True
)
QUOTA_EXHAUSTED = Code("quota-exhausted", ERROR, "A Google Cloud quota or rate limit is used up.", incomplete=True)
SERVICE_UNREACHABLE = Code("service-unreachable", ERROR, "A Google service does not answer.", incomplete=True)
SERVICE_FAILED = Code("service-failed", ERROR, "A Google service failed or refused a request.", incomplete=True)
WRITE_CONFLICT = Code("write-conflict", ERROR, "Another writer kept changing a table.", incomplete=True)
