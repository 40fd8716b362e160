"""check, init and SARIF"""

from governance.findings import Code, Severity

ERROR, WARNING, INFO = Severity.ERROR, Severity.WARNING, Severity.INFO

OWNER_MISSING = Code("owner-missing", WARNING, "A table in the catalogue has no owner.")
CONTACT_MISSING = Code("contact-missing", WARNING, "A table in the catalogue does not say where to ask about it.")
ACCESS_MISSING = Code("access-missing", WARNING, "A table in the catalogue does not say how to get access to it.")
DESCRIPTION_MISSING = Code("description-missing", WARNING, "A table in the catalogue has no description.")
COLUMNS_UNDESCRIBED = Code("columns-undescribed", WARNING, "A table in the catalogue has columns with no description.")
STAGING_OPTED_IN = Code("staging-opted-in", WARNING, "A table in the catalogue is named like a staging table.")
KEY_TO_NOWHERE = Code(
    "key-to-nowhere",
    ERROR,
    "A foreign key names a table or a primary key that does not exist. Outside check, a warning.",
)
KEY_UNCONFIRMED = Code("key-unconfirmed", INFO, "Only BigQuery can tell whether a foreign key's other end exists.")
COVERAGE = Code("documentation-coverage", INFO, "Not every table and column has a description.")
COVERAGE_TOO_LOW = Code("coverage-too-low", ERROR, "Fewer descriptions are written than check.min_coverage asks for.")
TAG_UNCONFIRMED = Code(
    "tag-unconfirmed", WARNING, "Two sources name a column's tag in different ways, so only plan can compare them."
)
TAG_PENDING = Code(
    "tag-pending", ERROR, "In a plan written as SARIF: a hidden column is readable until it is applied.", fixed=True
)

CONFIG_EXISTS = Code("config-exists", ERROR, "init found a config, and never overwrites one.", fixed=True)
PIPELINE_NOT_FOUND = Code("pipeline-not-found", ERROR, "init found no pipeline that it knows.", fixed=True)
SETUP_NEEDED = Code(
    "setup-needed", WARNING, "A step remains before the config that init wrote is complete.", fixed=True
)
