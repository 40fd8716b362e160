"""Patterns and checksums for values, as GoogleSQL.

They read four columns: `text`, the trimmed value; `code`, the same in capitals without spaces or hyphens; `iban`; and
`card`. No expression can fail on a value, since the error message would quote it. That holds for the right side of
an AND too, which BigQuery may evaluate whatever the left side gives.
"""

from collections.abc import Iterable
from string import ascii_uppercase
from typing import NamedTuple

from governance.bigquery.sql import literal


class Detector(NamedTuple):
    category: str
    plural: str
    test: str
    least: int = 1
    """How many distinct values must match. More where other numbers pass by chance."""
    share: float = 0.7
    """What part of the distinct values must match. Zero for what nothing else looks like."""
    also_impersonal: bool = False
    """Organisations and machines have them too."""
    among: str = "TRUE"
    """The values that the share is of."""


def _like(column: str, pattern: str) -> str:
    return f"REGEXP_CONTAINS({column}, {literal(pattern)})"


def _digit(position: int) -> str:
    return _number("code", position, 1)


def _weighted(weights: Iterable[int], modulus: int) -> str:
    terms = (f"{_digit(position)} * {weight}" for position, weight in enumerate(weights, 1))
    return f"MOD({' + '.join(terms)}, {modulus}) = 0"


def _number(text: str, start: int, length: int) -> str:
    return f"SAFE_CAST(SUBSTR({text}, {start}, {length}) AS INT64)"


def _luhn(digits: str) -> str:
    # A digit's place in the first string is the digit sum of its double.
    orders = ("0516273849", "0123456789")
    terms = (f"STRPOS('{orders[at % 2]}', SUBSTR(LPAD({digits}, 19, '0'), {at}, 1)) - 1" for at in range(1, 20))
    return f"MOD({' + '.join(terms)}, 10) = 0"


def _iban_digits() -> str:
    text = "CONCAT(SUBSTR(code, 5), SUBSTR(code, 1, 4))"
    for number, letter in enumerate(ascii_uppercase, 10):
        text = f"REPLACE({text}, '{letter}', '{number}')"
    return f"IF({_like('code', r'^[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}$')}, LPAD({text}, 72, '0'), NULL)"


def _checked_id(plural: str, pattern: str, checksum: str, least: int) -> Detector:
    return Detector("official-id", plural, f"{_like('code', pattern)} AND {checksum}", least)


CODE = "UPPER(REPLACE(REPLACE(text, ' ', ''), '-', ''))"
IBAN = _iban_digits()

# The number is too long for any type, so it is taken nine digits at a time.
_IBAN_CHECK = " + ".join(f"{_number('iban', 1 + 9 * part, 9)} * {pow(10, 63 - 9 * part, 97)}" for part in range(8))
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
# The domain may not begin as that of logo@2x.png does. In a URL, the @ is written %40.
_MAILBOX = r"[\w.+-]+(@|%40)([A-Za-z][\w-]*|\d[\w-]*[^x\W])(\.[\w-]+)*\.[A-Za-z]{2,}"
# An account at a host is no mailbox: https://user@host, and git@host:path.
_ACCOUNT_AT_HOST = r"[A-Za-z]://[^\s/?#@\"',;]*@|\bgit@[\w.-]+|[\w.-]+@[\w.-]+:[\w~.-]*/"
_CARD = r"^(4\d{12}(\d{3}){0,2}|(5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12})$"
_PHONE = r"^(\+[1-9][\d ()-]{7,17}\d|07\d{3} ?\d{3} ?\d{3}|0[1-9]([ .]\d\d){4}|(\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4})$"
# Within text, only what is written as nothing else is: with a country code, a UK mobile's 07, or an area code.
_PHONE_IN_TEXT = (
    r"(^|[\s(\"':=,])(\+[1-9]\d{0,2}([ -]?\(?\d{2,4}\)?){1,2}[ -]?\d{3}[ -]?\d{3,4}|07\d{3} \d{3} ?\d{3}|"
    r"\(\d{3}\) ?\d{3}[-.]\d{4})($|[\s)\"',;]|\.($|\D))"
)
_CARD_IN_TEXT = r"(?:^|[^\w.-])((?:4\d|5[1-5])\d\d(?:[ -]?\d{4}){3}|3[47]\d\d[ -]?\d{6}[ -]?\d{5})(?:$|[^\w-])"
# An address that ends in .0 is more often a version number.
_IP = rf"^(({_OCTET}\.){{3}}(25[0-5]|2[0-4]\d|1\d\d|[1-9]\d?)|(?i:[23][0-9a-f]{{3}}(:[0-9a-f]{{0,4}}){{2,7}}))$"
# So is one with small numbers throughout, as 4.12.3.23 has. A private network's 10.0.0.5 is not.
_VERSION = r"^(\d|1[1-9]|2\d)(\.[1-3]?\d){2}\.\d+$"
_NINO = r"^[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z]\d{6}[A-D]$"
_SECRET = r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.|-----BEGIN [A-Z ]*PRIVATE KEY"
_POSTCODE = r"^[A-Za-z]{1,2}\d[A-Za-z\d]? ?\d[ABD-HJLNP-UW-Zabd-hjlnp-uw-z]{2}$"
_WITHOUT_ACCOUNTS = f"REGEXP_REPLACE(text, {literal(_ACCOUNT_AT_HOST)}, ' ')"
_PESEL_CHECK = _weighted([1, 3, 7, 9, 1, 3, 7, 9, 1, 3, 1], 10)
_FRENCH_CHECK = f"MOD({_number('code', 1, 13)} + {_number('code', 14, 2)}, 97) = 0"
_SPANISH_CHECK = f"SUBSTR('TRWAGMYFPDXBNJZSQVHLCKE', MOD({_number('code', 1, 8)}, 23) + 1, 1) = SUBSTR(code, 9)"

# A number that is the whole value is left to the stricter test, since one id in ten passes the checksum.
CARD = (
    f"IF({_like('text', '[A-Za-z]')}, REGEXP_REPLACE(REGEXP_EXTRACT(text, {literal(_CARD_IN_TEXT)}), '[ -]', ''), NULL)"
)

DETECTORS = (
    Detector("email", "email addresses", _like(_WITHOUT_ACCOUNTS, _MAILBOX), share=0),
    Detector("credential", "tokens or private keys", _like("text", _SECRET), share=0),
    Detector("financial", "IBANs", f"MOD({_IBAN_CHECK}, 97) = 1", share=0.1),
    Detector("financial", "card numbers", f"{_like('code', _CARD)} AND {_luhn('code')}", least=2),
    Detector("financial", "card numbers within text", f"card != '' AND {_luhn('card')}", among="card != ''"),
    Detector("official-id", "National Insurance numbers", _like("code", _NINO), share=0.3),
    Detector("official-id", "US social security numbers", _like("text", r"^[0-8]\d\d-\d\d-\d{4}$")),
    _checked_id("NHS numbers", "^[0-9]{10}$", _weighted(range(10, 0, -1), 11), least=3),
    _checked_id("Dutch citizen service numbers", "^[0-9]{9}$", _weighted([*range(9, 1, -1), 10], 11), least=4),
    _checked_id("Polish PESEL numbers", "^[0-9]{4}[0-3][0-9]{6}$", _PESEL_CHECK, least=4),
    _checked_id("French social security numbers", "^[12][0-9]{14}$", _FRENCH_CHECK, least=2),
    _checked_id("Spanish identity numbers", "^[0-9]{8}[A-Z]$", _SPANISH_CHECK, least=2),
    Detector("phone", "phone numbers", _like("text", _PHONE), also_impersonal=True),
    Detector("phone", "phone numbers within text", _like("text", _PHONE_IN_TEXT), share=0, also_impersonal=True),
    Detector(
        "online-id", "IP addresses", f"{_like('text', _IP)} AND NOT {_like('text', _VERSION)}", also_impersonal=True
    ),
    Detector("address", "UK postcodes", _like("text", _POSTCODE), least=2, also_impersonal=True),
)
