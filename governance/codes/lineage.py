"""Lineage, mirrors and shards"""

from governance.findings import Code, Severity

LINEAGE_UNKNOWN = Code(
    "lineage-unknown",
    Severity.ERROR,
    "A table reads a protected table, and its SQL is missing or cannot be traced.",
    needs_reason=True,
)
LINEAGE_UNSEEN = Code(
    "lineage-unseen",
    Severity.ERROR,
    "SQL or a table is out of sight, so hidden values may be copied unseen. Offline, a warning if BigQuery could tell.",
    needs_reason=True,
)
LINEAGE_EXPORT = Code(
    "lineage-export", Severity.ERROR, "A script sends hidden values where no tag can follow them.", needs_reason=True
)
LINEAGE_CONFLICT = Code(
    "lineage-conflict",
    Severity.ERROR,
    "Different policy tags meet in a column, and lineage.tag_order does not settle it.",
    needs_reason=True,
)
LINEAGE_HASH = Code("lineage-hash", Severity.INFO, "A column takes a tag only because it is a hash of a hidden value.")
LINEAGE_CONDITION = Code(
    "lineage-condition",
    Severity.INFO,
    "A column takes a tag only because a hidden value is tested to choose its value.",
)
ORIGIN_EXPOSED = Code(
    "origin-exposed",
    Severity.ERROR,
    "A hidden value is readable upstream, in the column that it is copied from. Offline, a warning for an input.",
    needs_reason=True,
)
ORIGIN_SHARED = Code(
    "origin-shared",
    Severity.ERROR,
    "An authorised view or routine gets past the IAM of a dataset in which untagged hidden values are waived.",
    needs_reason=True,
)
INPUTS_EXPOSED = Code(
    "inputs-exposed",
    Severity.ERROR,
    "A hidden value can be worked out again, since all its inputs are readable. Offline, a warning.",
    needs_reason=True,
)
TAG_UNDECLARED = Code(
    "tag-undeclared", Severity.WARNING, "A table that the pipeline builds has a tag that its next rebuild will wipe."
)
LINEAGE_DECLARED_VISIBLE = Code(
    "lineage-declared-visible",
    Severity.WARNING,
    "A column says hidden: false with no reason, but holds protected values.",
)
LINEAGE_NO_TAG = Code(
    "lineage-no-tag",
    Severity.ERROR,
    "A column copies one under a data policy or governance tag, and has no tag to take.",
    needs_reason=True,
)
MIRROR_UNMATCHED = Code(
    "mirror-unmatched", Severity.WARNING, "A mirror pairs no tables. An error if anything is hidden.", needs_reason=True
)
SHARDS_MISSING = Code("shards-missing", Severity.WARNING, "A family of date shards has no shard.")
