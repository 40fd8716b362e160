"""Copies in the job history"""

from governance.findings import Code, Severity

COPY_EXPOSED = Code(
    "copy-exposed",
    Severity.ERROR,
    "A job has copied hidden values to a table that this run may not tag.",
    needs_reason=True,
)
COPY_EXPORTED = Code(
    "copy-exported", Severity.ERROR, "A job has sent hidden values where no tag can follow them.", needs_reason=True
)
HISTORY_TOO_LONG = Code(
    "history-too-long", Severity.ERROR, "The job history has more to follow than one run may.", incomplete=True
)
QUERIES_UNCHECKED = Code("queries-unchecked", Severity.INFO, "A plan may not name every account that will lose access.")
