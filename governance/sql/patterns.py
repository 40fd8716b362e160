"""What a regular expression takes from a value, told from its text. Running it could take without limit."""

import re

_HARMLESS = re.compile(
    r"""\[\^ (?:\\.|[^\]\\])*? (?:0-9|a-z|A-Z|\\[dwp]|\\x\w\w-|\[:) (?:\\.|[^\]\\])*+ \]  # All but letters or digits.
      | \[:(?:space|blank|punct|cntrl):\] | \\p\{?[CMPSZ]\w?\}? | \\[xu]\{?[\da-fA-F]++\}?  # Other characters.
      | \\[^wdSp] | \.(?=[^\[\]]*+\])  # One such character.
      | \(\?\w*+[:)] | \{[\d,]++\}  # Flags and repeats.
    """,
    re.VERBOSE,
)
_CONTENT = re.compile(r"[\w.]|\[\^")
MAX_PATTERN = 200


def only_tidies(pattern: str) -> bool:
    """Whether it matches only spaces, punctuation and the like, so that to replace it leaves the value."""
    return len(pattern) <= MAX_PATTERN and not _CONTENT.search(_HARMLESS.sub("", pattern))
