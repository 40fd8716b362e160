"""The audit"""

from governance.findings import Code, Severity

ERROR, WARNING, INFO = Severity.ERROR, Severity.WARNING, Severity.INFO

CHECK_SKIPPED = Code("audit-check-skipped", INFO, "The project gives a check nothing to look at.")
NOT_CHECKED = Code(
    "audit-not-checked",
    WARNING,
    "Something could not be audited. An error if a hidden key could be readable.",
    needs_reason=True,
)
WINDOW_ONLY = Code("audit-window-only", INFO, "A key was checked in recent partitions only.")
NAME_WITHHELD = Code("audit-name-withheld", WARNING, "An event or key name looks like a value, so it was not fetched.")

HIDDEN_KEY_LEAKED = Code("hidden-key-leaked", ERROR, "A key configured as hidden arrives in `data`.", fixed=True)
VISIBLE_KEY_HIDDEN = Code(
    "visible-key-hidden", ERROR, "A key configured as visible arrives in `hidden_data`.", needs_reason=True
)
KEY_UNCONFIGURED = Code("event-key-unconfigured", WARNING, "A key arrives that the config lacks.")
EVENT_UNCONFIGURED = Code("event-unconfigured", WARNING, "An entity or custom event arrives that the config lacks.")
KEY_STOPPED = Code("event-key-stopped", WARNING, "A configured key no longer arrives, and is not marked historic.")

TYPE_MIXED = Code("property-type-mixed", WARNING, "A property has several types in one event.")
PROPERTY_CASING = Code("property-casing", WARNING, "A property's name is cased unlike the others.")
SOMETIMES_MISSING = Code("property-sometimes-missing", WARNING, "An event comes both with and without a property.")
EVENT_MISSING = Code("event-missing-on-platform", WARNING, "A platform never sends an event that others send.")
PROPERTY_MISSING = Code("property-missing-on-platform", WARNING, "A platform never sends one property of an event.")
VERSION_CHANGE = Code("volume-version-change", WARNING, "An event's share changed with the newest app version.")
PLATFORM_GAP = Code("volume-platform-gap", INFO, "An event's share differs widely between platforms.")
EVENT_CASING = Code("event-casing", INFO, "An event's name is cased unlike the others.")
TYPE_DIFFERS = Code("property-type-differs", INFO, "A property has different types in different events.")
SIMILAR_EVENTS = Code("event-names-similar", INFO, "Two events have nearly the same name.")
SIMILAR_PROPERTIES = Code("property-names-similar", INFO, "Two properties have nearly the same name.")
GROUP_INCOMPLETE = Code("property-group-incomplete", INFO, "An event lacks one of a group that travels together.")
TYPE_UNEXPECTED = Code("property-type-unexpected", INFO, "A property's type is not the one that its name suggests.")

VOLUME_SPIKE = Code("volume-spike", WARNING, "An event's daily share rose far above the usual.")
VOLUME_DROP = Code("volume-drop", WARNING, "An event's daily share fell far below the usual.")
VOLUME_VANISHED = Code("volume-vanished", ERROR, "An event, or a whole platform, has stopped arriving.")

PRIMARY_KEY_REPEATED = Code("primary-key-repeated", ERROR, "A declared primary key is not unique.")
PRIMARY_KEY_NULL = Code("primary-key-null", ERROR, "A declared primary key is null in some rows.")
FOREIGN_KEY_ORPHANED = Code("foreign-key-orphaned", ERROR, "Rows have a declared foreign key with no parent.")

MIRROR_DUPLICATES = Code("mirror-duplicate-rate", WARNING, "Too many of a day's live rows were duplicates.")
MIRROR_MISSING = Code("mirror-ids-missing", ERROR, "Ids of the live table are not in the stable table.")
MIRROR_REPEATED = Code("mirror-ids-repeated", ERROR, "Ids are in the stable table more than once in a day.")
