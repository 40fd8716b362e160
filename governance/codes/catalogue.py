"""DataHub"""

from governance.findings import Code, Severity

META_KEY_MISSING = Code("meta-key-missing", Severity.ERROR, "A table lacks a key that datahub.meta_keys requires.")
META_VALUE_NOT_ALLOWED = Code(
    "meta-value-not-allowed", Severity.ERROR, "A meta value is not among those that datahub.meta_keys allows."
)
META_NOT_FOR_COLUMNS = Code(
    "meta-not-for-columns", Severity.WARNING, "A column's meta gives an owner, domain or link, which only tables hold."
)
MAPPING_OFF = Code("mapping-rule-off", Severity.WARNING, "A meta mapping rule, or a part of it, does nothing.")
OWNER_UNKNOWN = Code("owner-unknown", Severity.WARNING, "No user or group in DataHub fits an owner's id.")
OWNER_AMBIGUOUS = Code("owner-ambiguous", Severity.WARNING, "Several users or groups in DataHub fit an owner's id.")
URN_SHARED = Code("datahub-urn-shared", Severity.WARNING, "Different tables are one entity in DataHub.")
VALUE_KEPT = Code("datahub-value-kept", Severity.INFO, "Someone set another value in DataHub, and it stays.")
OPT_IN_NOT_OURS = Code(
    "datahub-opt-in-not-ours", Severity.WARNING, "A table is not opted in, but someone else gave it the opt-in tag."
)
OTHER_PIPELINE = Code(
    "datahub-other-pipeline", Severity.WARNING, "The record in DataHub holds another pipeline's tables, which stay."
)
OTHER_DEPLOYMENT = Code(
    "datahub-other-deployment", Severity.ERROR, "The record in DataHub is of this pipeline somewhere else, so it stays."
)
REFERENCE_UNKNOWN = Code(
    "datahub-reference-unknown", Severity.WARNING, "No one domain or glossary term in DataHub fits a name."
)
INVALID = Code(
    "datahub-invalid",
    Severity.ERROR,
    "DataHub would refuse or skip a value, so it was not sent: a structured property, or a URN that is too long.",
)
LIMITED = Code("datahub-limited", Severity.WARNING, "The server does not offer a call, so less could be checked.")
MASS_REMOVAL = Code(
    "datahub-mass-removal", Severity.ERROR, "Much of what we manage in DataHub would go at once.", fixed=True
)
RECORD_UNREADABLE = Code(
    "datahub-record-unreadable",
    Severity.ERROR,
    "The record of what we set in DataHub is damaged, or has an unknown format version.",
    incomplete=True,
)
FAILED = Code("datahub-failed", Severity.ERROR, "DataHub is down, hangs, or refuses the token.", incomplete=True)
TOO_OLD = Code("datahub-too-old", Severity.ERROR, "The DataHub server is older than is needed.", incomplete=True)
DENIED = Code("datahub-denied", Severity.ERROR, "The token lacks a privilege that the run needs.", incomplete=True)
REJECTED = Code("datahub-rejected", Severity.ERROR, "DataHub rejected a proposal.", incomplete=True)
NOT_VERIFIED = Code(
    "datahub-not-verified", Severity.ERROR, "What was read back differs from what was sent.", incomplete=True
)
