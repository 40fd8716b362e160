"""The finding for a pipeline's files that no source has read as they are now."""

from governance.codes.dataform import SOURCE_UNCOVERED
from governance.findings import Finding, count, first_few
from governance.model import Location


def uncovered_files(problem: str, names: list[str], remedy: str, at: Location) -> Finding:
    """`problem` starts a sentence that goes on with the number of files."""
    return SOURCE_UNCOVERED(
        f"{problem} {count(len(names), 'file')}, so no tag can follow a hidden value there: {first_few(names, 5)}.",
        remedy,
        at=at,
        files=names,
    )
