"""Meta mapping: from the meta of a table and its columns to facts. Pure, and free of DataHub's SDK."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from governance.catalogue import operations
from governance.catalogue.facts import DOMAIN, LINK, OWNER, PROPERTY, STRUCTURED, TAG, TERM, Fact, Facts
from governance.catalogue.matching import matches
from governance.catalogue.meta_keys import key_findings
from governance.catalogue.meta_values import (
    EACH_ITEM,
    Malformed,
    as_text,
    is_blank,
    stock_values_at,
    values_at,
)
from governance.catalogue.urns import id_of, urn
from governance.codes import catalogue as codes
from governance.codes.config import META_MALFORMED
from governance.config import Config
from governance.config.base import as_list
from governance.config.meta_mapping import META_PSEUDO_KEYS, MappingRule
from governance.findings import Code, Finding
from governance.hints import did_you_mean
from governance.model import ResolvedColumn, ResolvedTable, Ruled

_BLOCK = "datahub"
# These are instructions to this tool, which reach DataHub as column tags if at all.
_COLUMN_SETTINGS = frozenset({"hidden", "not_pii", "policy_tag"})
_KINDS = {
    "add_tag": TAG,
    "add_term": TERM,
    "add_terms": TERM,
    "add_owner": OWNER,
    "add_domain": DOMAIN,
    "add_doc_link": LINK,
    "add_slack_link": LINK,
    "add_structured_property": STRUCTURED,
    "add_property": PROPERTY,
    "tags": TAG,
    "terms": TERM,
    "owners": OWNER,
    "domain": DOMAIN,
    "structured_properties": STRUCTURED,
}


@dataclass
class Mapped:
    facts: Facts = field(default_factory=dict)
    columns: dict[str, Facts] = field(default_factory=dict)
    """By Column.key, for those whose meta gives anything."""
    findings: list[Finding] = field(default_factory=list)
    unsure: set[str] = field(default_factory=set)
    """Kinds of fact that a malformed value may have cost. A typo is no reason to remove what an earlier run set."""
    opted_in: bool = False


def opt_in_fact(config: Config) -> Fact:
    return Fact(TAG, urn("tag", config.conventions.catalogue_tag))


def idle_rules(config: Config) -> Iterator[Finding]:
    """What the stock dbt source passes over in silence."""
    for section in ("meta_mapping", "column_meta_mapping"):
        for key, rules in getattr(config.datahub, section).items():
            at = config.where("datahub", section, key)
            problems = (problem for rule in rules for problem in _rule_problems(key, rule))
            for message, remedy in dict.fromkeys(problems):
                yield codes.MAPPING_OFF(message, remedy, at=at)


def _rule_problems(key: str, rule: MappingRule) -> Iterator[tuple[str, str]]:
    if rule.mistake:
        yield f'The rule for "{key}" cannot run, and is skipped.', rule.mistake
    elif rule.is_idle:
        message = f'The rule for "{key}" does nothing: the stock dbt source skips one with a match and no config.'
        yield message, "Give it a setting under `config`, or leave out `match`."
    elif rule.ignored_setting:
        yield f'The rule for "{key}" runs without one of its settings.', rule.ignored_setting
    hint = did_you_mean(key, META_PSEUDO_KEYS) if key.startswith("$") and key not in META_PSEUDO_KEYS else None
    if hint:
        yield f'The rule for "{key}" reads a meta key of that name.', hint


def map_meta(table: ResolvedTable, config: Config) -> Mapped:
    mapped = Mapped()
    mapped.facts = _Mapper(table, None, config, mapped).facts()
    has_column_rules = bool(config.datahub.column_meta_mapping)
    for column in table.columns.values():
        if has_column_rules or (column.meta and not _COLUMN_SETTINGS.issuperset(column.meta)):
            facts = _Mapper(table, column, config, mapped).facts()
            if facts:
                mapped.columns[column.key] = facts
    # A rule that gives the opt-in tag is an explicit opt-in too, but `catalogue: false` overrules it.
    opt_in = opt_in_fact(config)
    spellings = {opt_in, Fact(TAG, urn("tag", config.datahub.tag_prefix + config.conventions.catalogue_tag))}
    by_rule = [mapped.facts.pop(fact) for fact in spellings if fact in mapped.facts]
    mapped.opted_in = bool(by_rule) if table.catalogue is None else table.catalogue
    if mapped.opted_in:
        mapped.facts[opt_in] = ""
    mapped.findings += key_findings(table, config, mapped.opted_in)
    return mapped


def rule_gives_owner(table: ResolvedTable, config: Config) -> bool:
    """Whether a `tables` rule names an owner, outright or in meta that maps to one."""
    if Ruled("owner") in table.ruled:
        return True
    meta = {key: value for key, value in table.meta.items() if Ruled("meta", key) in table.ruled}
    from_rules = ResolvedTable(table.ref, meta=meta)
    return any(fact.kind == OWNER for fact in map_meta(from_rules, config).facts)


@dataclass
class _Mapper:
    """Maps the meta of one table or column. Each value stands alone: a bad one costs the others nothing."""

    table: ResolvedTable
    column: ResolvedColumn | None
    config: Config
    mapped: Mapped
    made: list[tuple[Fact, Any]] = field(default_factory=list)
    used: set[str] = field(default_factory=set)

    def facts(self) -> Facts:
        meta = (self.column or self.table).meta
        # The block comes first, as in stock, since the values of a structured property have an order.
        self._apply_block(meta.get(_BLOCK))
        self._apply_rules(meta)
        owner_keys = [key for key in meta if str(key).lower() == self.config.conventions.owner_key.lower()]
        skipped = {_BLOCK, *self.used, *(_COLUMN_SETTINGS if self.column else owner_keys)}
        facts = self._properties(meta, skipped) | operations.gathered(self.made)
        if self.column is None:
            named = any(meta[key] is not None for key in owner_keys)
            if named and not any(owner.role == "business" for owner in self.table.owners):
                self.mapped.unsure.add(OWNER)
            return facts | self._declared_owners()
        misplaced = sorted({fact.kind for fact in facts} & {OWNER, DOMAIN, LINK})
        if misplaced:
            problem = f"its meta maps to something that DataHub's columns do not hold ({', '.join(misplaced)})."
            self._report(codes.META_NOT_FOR_COLUMNS, problem, "Put it on the table, or map it with add_property.")
        return {fact: value for fact, value in facts.items() if fact.kind not in misplaced}

    def _properties(self, meta: Mapping[str, Any], skipped: Container[str]) -> Facts:
        """A key that nothing else has used becomes a custom property."""
        excluded = self.config.datahub.exclude_meta
        return {
            Fact(PROPERTY, str(key)): as_text(value)
            for key, value in meta.items()
            if key not in skipped and str(key).strip() and not is_blank(value)
            if not (excluded and any(fnmatchcase(str(key), each) for each in excluded))
        }

    def _apply_rules(self, meta: Mapping[str, Any]) -> None:
        settings = self.config.datahub
        for key, rules in (settings.column_meta_mapping if self.column else settings.meta_mapping).items():
            for rule in rules:
                if rule.mistake or not rule.is_idle:
                    self._apply_rule(rule, key, meta)

    def _apply_rule(self, rule: MappingRule, key: str, meta: Mapping[str, Any]) -> None:
        find = stock_values_at if rule.is_stock else values_at
        try:
            values = find(key, meta, self.table)
        except Malformed as problem:
            self._malformed(key, rule.operation, problem)
            return
        if rule.mistake:
            if values:
                self._keep_earlier_results(rule)
            return
        if not values and rule.default is not None:
            values = [None]
        for value in values:
            try:
                matched = [rule.default] if value is None else matches(rule, value)
                self.made += operations.operate(rule, key, matched, self.config.datahub.tag_prefix)
            except Malformed as problem:
                self._malformed(key, rule.operation, problem)
                continue
            # A channel's link is an addition: its name is still wanted as a property.
            if matched and rule.operation != "add_slack_link":
                self.used.add(key.removesuffix(EACH_ITEM))

    def _keep_earlier_results(self, rule: MappingRule) -> None:
        """A typo in a rule is no reason to remove what it gave before."""
        if rule.operation in _KINDS:
            self.mapped.unsure.add(_KINDS[rule.operation])
        else:
            self.mapped.unsure.update(_KINDS.values())

    def _apply_block(self, block: Any) -> None:
        if is_blank(block):
            return
        if not isinstance(block, Mapping):
            self.mapped.unsure |= {TAG, TERM, DOMAIN, STRUCTURED}
            self._malformed(_BLOCK, "owners", Malformed("needs keys such as tags, terms and owners"))
            return
        for name, value in block.items():
            for item in as_list(value):
                try:
                    if item is not None:
                        self.made += operations.from_block(str(name), item)
                except Malformed as problem:
                    self._malformed(f"{_BLOCK}.{name}", name, problem)

    def _declared_owners(self) -> Facts:
        settings, owner_key = self.config.datahub.owners, self.config.conventions.owner_key
        # Where a pasted rule maps the convention's key, its people keep the rule's type instead of showing twice.
        by_rule = {id_of(fact.name) for fact, _ in self.made if fact.kind == OWNER and owner_key in self.used}
        types = {"business": settings.business_type, "technical": settings.technical_type}
        return {
            Fact(OWNER, operations.owner_urn(owner.id, owner.is_group), types[owner.role]): ""
            for owner in self.table.owners
            if owner.role == "technical" or owner.id not in by_rule
        }

    def _malformed(self, key: str, operation: str, problem: Malformed) -> None:
        if operation in _KINDS:
            self.mapped.unsure.add(_KINDS[operation])
        stop = "" if str(problem).endswith((".", "?")) else "."
        remedy = "Correct it. The other rules still ran."
        self._report(META_MALFORMED, f'meta key "{key}" {problem}{stop}', remedy, key=key)

    def _report(self, code: Code, problem: str, remedy: str, **details: Any) -> None:
        path = self.column.path if self.column else None
        name = f"{self.table.ref}.{path}" if path else str(self.table.ref)
        at = (self.column and self.column.declared_at) or self.table.declared_at
        finding = code(f"{name}: {problem}", remedy, table=self.table.ref, column=path, at=at, **details)
        if finding not in self.mapped.findings:
            self.mapped.findings.append(finding)
