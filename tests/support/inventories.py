"""Inventories for the tests of the output formats."""

from datetime import UTC, datetime

from governance.model import ColumnRef, TableRef
from governance.report.inventory import (
    URGENCY,
    BlindSpot,
    Entry,
    Exemption,
    Inventory,
    Protection,
    Step,
    Verdict,
    inventory_json,
)
from governance.report.model import Report
from support.reports import BROKEN

PROTECTED = Verdict(Protection.PROTECTED, "Its policy tag is enforced.", "Personal data/Hidden")
READABLE = Verdict(Protection.READABLE, "It has no policy tag.", remedy="Run `governance sync`.")


def origin(table, verdict=PROTECTED, family=None):
    column = ColumnRef(TableRef("acme", "raw", table), "email")
    name = ColumnRef(TableRef("acme", "raw", family or table), "email")
    return Entry(column, "table", verdict, origins=(name,), is_origin=True)


def copy_of(source, table, verdict=PROTECTED):
    column = ColumnRef(TableRef("acme", "marts", table), source.column.path)
    return Entry(column, "table", verdict, (Step(source.column, "copied"),), source.origins)


def inventory_report(entries, blind_spots=()):
    ordered = tuple(sorted(entries, key=lambda entry: URGENCY[entry.verdict.status]))
    inventory = Inventory(datetime(2026, 3, 1, 9, 30, tzinfo=UTC), None, (), ordered, tuple(blind_spots))
    summary = {f"{status}_columns": len(inventory.having(status)) for status in Protection}
    return Report("inventory", "Stated.", summary=summary, data=inventory_json(inventory), inventory=inventory)


def inventory_saying(text):
    """An inventory with a column of each status, and this text in every place that users' text can reach."""
    first = ColumnRef(TableRef(text, text, text), text)
    verdicts = [
        Verdict(Protection.READABLE, text, text),
        Verdict(Protection.UNKNOWN, text, waiver=text),
        Verdict(Protection.EXEMPT, text, exemption=Exemption.NOT_PII),
        Verdict(Protection.ABSENT, text),
    ]
    start = Entry(first, "table", PROTECTED._replace(tag=text), origins=(first,), is_origin=True)
    copies = [copy_of(start, verdict.status.value, verdict) for verdict in verdicts]
    return inventory_report([start, *copies], [BlindSpot(text, BROKEN(text, table=first.table, column=text), text)])
