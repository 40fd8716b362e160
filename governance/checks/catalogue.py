"""What a table needs before it is shown in the catalogue."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from governance.catalogue.facts import OWNER, PROPERTY, Facts
from governance.catalogue.meta import map_meta
from governance.catalogue.meta_values import is_blank
from governance.checks.documentation import columns_to_describe
from governance.checks.places import RuleLines, once
from governance.codes import checks as codes
from governance.config import Config
from governance.findings import Code, Finding, count, first_few
from governance.model import Location, ResolvedTable, ResolvedTables

_NAME_PARTS = re.compile(r"[A-Z]+(?![^\W\d_A-Z])|[A-Z]?[^\W\d_A-Z]+")
_NAMED_COLUMNS = 5


@dataclass(frozen=True)
class _OptedIn:
    table: ResolvedTable
    facts: Facts
    opted_in_at: Location | None
    config: Config

    def lacks_meta(self, setting: str, code: Code, problem: str) -> Finding | None:
        """A finding, unless the table has one of the keys that this setting of `check` lists."""
        keys: tuple[str, ...] = getattr(self.config.check, setting)
        if any(str(key).lower() in keys and not is_blank(value) for key, value in self.table.meta.items()):
            return None
        if any(fact.kind == PROPERTY and fact.name.lower() in keys for fact in self.facts):
            return None
        return self.fault(code, problem, f"Set {keys[0]} in its meta, or list your own key in check.{setting}.")

    def fault(self, code: Code, problem: str, remedy: str, at: Location | None = None) -> Finding:
        message = f"{self.table.ref} is opted in to the catalogue, but {problem}."
        return code(message, remedy, table=self.table.ref, at=at or self.opted_in_at)


def check_catalogue(tables: ResolvedTables, config: Config) -> Iterator[Finding]:
    rules = RuleLines(tables, config)
    malformed: list[Finding] = []
    for table in tables.values():
        mapped = map_meta(table, config)
        malformed += map(rules.relocate, mapped.findings)
        if mapped.opted_in:
            opted = _OptedIn(table, mapped.facts, rules.opt_in(table), config)
            yield from filter(None, (check(opted) for check in _CHECKS))
    yield from once(malformed)


def _is_finished_work(opted: _OptedIn) -> Finding | None:
    """People build on what the catalogue shows, and a staging table changes without notice."""
    for what, name in (("name", opted.table.ref.name), ("dataset's name", opted.table.ref.dataset)):
        for part in _NAME_PARTS.findall(name):
            if part.lower() in opted.config.check.staging_words:
                problem = f'"{part}" in its {what} marks it as a staging table'
                return opted.fault(codes.STAGING_OPTED_IN, problem, "Opt it out, or waive this finding with a reason.")
    return None


def _has_owner(opted: _OptedIn) -> Finding | None:
    """Somebody has to decide who may use the data."""
    if any(fact.kind == OWNER for fact in opted.facts):
        return None
    remedy = f"Set `owner` in a rule for it, or {opted.config.conventions.owner_key} in its meta."
    return opted.fault(codes.OWNER_MISSING, "has no owner", remedy)


def _has_contact(opted: _OptedIn) -> Finding | None:
    """An owner's id does not tell a reader where to ask a question."""
    return opted.lacks_meta("contact_keys", codes.CONTACT_MISSING, "has no contact")


def _has_access_details(opted: _OptedIn) -> Finding | None:
    """Whoever finds the table will next want to read it."""
    return opted.lacks_meta("access_keys", codes.ACCESS_MISSING, "does not say how to get access")


def _is_described(opted: _OptedIn) -> Finding | None:
    """A name alone does not say what a row is."""
    table = opted.table
    if table.description or table.definition.described_by_package:
        return None
    return opted.fault(codes.DESCRIPTION_MISSING, "has no description", "Say what one row is.", table.declared_at)


def _columns_are_described(opted: _OptedIn) -> Finding | None:
    """Readers guess at a column that has no description."""
    bare = [column for column in columns_to_describe(opted.table) if not column.description]
    if not bare:
        return None
    names = first_few([column.path for column in bare], _NAMED_COLUMNS)
    problem = f"has {count(len(bare), 'column')} with no description"
    return opted.fault(codes.COLUMNS_UNDESCRIBED, problem, f"Describe {names}.", bare[0].declared_at)


_CHECKS = (_is_finished_work, _has_owner, _has_contact, _has_access_details, _is_described, _columns_are_described)
