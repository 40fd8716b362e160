"""Names that look like values, and so may not leave BigQuery."""

import re
from collections.abc import Iterable

from governance.bigquery.sql import literal

WITHHELD = "(withheld)"

_POSTCODE = r"[A-Z]{1,2}\d[A-Z\d]?[ _+-]?\d[ABD-HJLNP-UW-Z]{2}"
_IN_ANY_TEXT = (
    r"[@?=\x{FF20}\x{FE6B}]|://",  # An email address, a URL or a query string.
    r"%[0-9A-Fa-f]{2}|&#|&[a-z]+;|\\[xu][0-9A-Fa-f]{2}",  # Encoded text, which could hold anything.
    r"(?i:[.](com|org|net|edu|gov|(co|ac|sch|nhs)[.]uk)\b)",  # An email address, however its @ is written.
    rf"(^|[^A-Za-z])(?i:{_POSTCODE})($|[^A-Za-z])|{_POSTCODE}",
    r"[A-Z]\d[A-Z][ _-]?\d[A-Z]\d",  # A Canadian postcode.
)
LIKE_A_VALUE = "|".join(
    (
        *_IN_ANY_TEXT,
        r"(\d\D?){5}|\d\W+\d+\W+\d|\d\W+\d{3}",  # An id, a phone number, a date or an IP address.
        r"^\d+[A-Za-z]? ",  # A street address or a date.
        r"(?i:[0-9a-f]::|::[0-9a-f])[0-9a-f]{0,3}($|:)",  # An IPv6 address.
        r"(\d+[A-Za-z]+){3}|[a-f]{16}|[0-9a-f]{8}-",  # A token.
        r"(?s:.{81})",
    )
)
NOT_A_VERSION = "|".join((*_IN_ANY_TEXT, r"(?s:.{41})"))

_PLAIN_NAME = re.compile(r"[A-Za-z]{1,15}(_[A-Za-z]{1,15}){0,4}")


def screened(text: str, known: Iterable[str] = (), pattern: str = LIKE_A_VALUE) -> str:
    """A name, unless it looks like a value and the config does not give it in any letter case."""
    allowed = [f"LOWER({literal(name)})" for name in sorted(set(known)) if not _PLAIN_NAME.fullmatch(name)]
    exception = f" AND LOWER({text}) NOT IN ({', '.join(allowed)})" if allowed else ""
    return f"IF(REGEXP_CONTAINS({text}, {literal(pattern)}){exception}, '{WITHHELD}', {text})"
