"""What a pull request changes about hidden values, from the resolutions of its base and its head."""

from governance.checks.review.copies import new_copies
from governance.checks.review.exemptions import exemptions
from governance.checks.review.pair import Pair
from governance.checks.review.removals import removals
from governance.findings import Finding


def review_findings(pair: Pair) -> list[Finding]:
    return [*removals(pair), *new_copies(pair), *exemptions(pair)]
