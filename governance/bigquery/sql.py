"""Names, strings and days as GoogleSQL text, which means the same whatever they hold and wherever it runs."""

from datetime import date

from governance.codes.queries import TABLE_NAME_INVALID
from governance.findings import InputError
from governance.model import TableRef


def quote_name(name: str) -> str:
    """One identifier. Quote each part of a nested column's path by itself."""
    return f"`{_escape(name, '`')}`"


def information_schema(project: str, region: str) -> str:
    return f"{quote_name(project)}.{quote_name(f'region-{region.lower()}')}.INFORMATION_SCHEMA"


def quote_table(ref: TableRef) -> str:
    # Inside quotes too, these would lead to other tables: a path, a wildcard or a decorator.
    if set(".*$@").intersection(ref.dataset + ref.name):
        raise InputError(
            TABLE_NAME_INVALID(
                f"{ref} cannot be queried: no dataset or table has a name with any of . * $ @ in it.",
                "Correct the name where it is declared.",
                table=ref,
            )
        )
    return quote_name(str(ref))


def literal(text: str) -> str:
    return "'" + _escape(text, "'") + "'"


def day_start(day: date, kind: str) -> str:
    """A DATE, DATETIME or TIMESTAMP literal. The zone is given, since a project can have a default other than UTC."""
    return f"TIMESTAMP '{day} 00:00:00+00'" if kind == "TIMESTAMP" else f"{kind} '{day}'"


def uncollated(string: str) -> str:
    """Regular expressions refuse a string that has a collation, as all those of a dataset may."""
    return f"COLLATE({string}, '')"


def _escape(text: str, quote: str) -> str:
    """What is not printable is escaped too, since queries are shown to people."""
    return "".join(each if each.isprintable() and each not in (quote, "\\") else _escaped(each) for each in text)


def _escaped(character: str) -> str:
    if character in "\\'":
        return f"\\{character}"
    code = ord(character)
    if code < 0x80:
        return f"\\x{code:02x}"
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"
