"""Taxonomies, readers and masks"""

from governance.findings import Code, Severity

TAG_PUBLIC = Code(
    "tag-public",
    Severity.ERROR,
    "A hidden column's tag or data policy lets everyone read it, or a part or hash of it.",
    needs_reason=True,
)
READERS_UNCHECKED = Code(
    "readers-unchecked", Severity.INFO, "The account may not see who can read through a tag or data policy."
)
READER_UNLISTED = Code(
    "reader-unlisted", Severity.WARNING, "A declared tag has a reader whom the config does not list."
)
TAG_PARENT_DIFFERS = Code(
    "tag-parent-differs",
    Severity.WARNING,
    "A declared tag is under another parent, and stays. An error if that locks readers out.",
)
TAXONOMY_NOT_KEPT = Code(
    "taxonomy-not-kept", Severity.WARNING, "A taxonomy differs from the config, and this environment may not change it."
)
MASK_UNFIT = Code("mask-unfit", Severity.WARNING, "A column's type cannot take its tag's mask.")
MASKED_PIPELINE = Code(
    "masked-pipeline",
    Severity.WARNING,
    "A service account has only masked access. An error if the job history shows that it builds the pipeline's tables.",
)
TAG_WOULD_CLOSE = Code(
    "tag-would-close", Severity.ERROR, "Enforcing a taxonomy would lock the pipeline out of an undeclared tag."
)
