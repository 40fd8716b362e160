"""A pasted meta_mapping gives what the SDK's own processor gives, wherever that result is valid.

Stock's result is invalid if:

- exception: stock raises, or logs a warning or an error, which is what it does with the exceptions that it catches;
- URN: the SDK cannot parse one, or reads it as another, as (b) is read as b, or it ends in white space, which the
  server refuses;
- number: a structured property holds NaN or an infinity, which JSON cannot carry;
- link: an address is blank, or is a script (javascript:, vbscript: or data:).

For a longer run that prints each share: PARITY_CASES=300000 pytest -s tests/catalogue/test_meta_parity.py
"""

import json
import math
import os
from collections import Counter
from random import Random
from typing import NamedTuple
from unittest.mock import patch

import pytest
from datahub.metadata.urns import Urn
from datahub.utilities import mapping
from datahub.utilities.urns.error import InvalidUrnError

from governance.catalogue.facts import DOMAIN, LINK, OWNER, PROPERTY, STRUCTURED, TAG, TERM, Fact
from governance.catalogue.meta import map_meta
from governance.catalogue.owners import Owners
from governance.config import Config
from governance.model import ResolvedColumn, ResolvedTable, TableRef, by_key

CASES = int(os.environ.get("PARITY_CASES", "3000"))
REF = TableRef("p", "d", "t")


class Case(NamedTuple):
    rules: dict
    meta: dict
    tag_prefix: str = ""
    strip_email: bool = False
    on_column: bool = False


class Invalid(Exception):
    pass


def stock_facts(case):
    """With the arguments that the dbt source passes. It takes only three of the aspects for a column."""
    processor = mapping.OperationProcessor(
        case.rules, case.tag_prefix, "SOURCE_CONTROL", case.strip_email, match_nested_props=True
    )
    logged = []
    with patch.multiple(mapping.logger, error=logged.append, warning=logged.append):
        aspects = processor.process(case.meta)
    if logged:
        raise Invalid("exception")

    def items(operation, field):
        return getattr(aspects.get(operation), field, ())

    facts = {Fact(TAG, each.tag): "" for each in items("add_tag", "tags")}
    facts |= {Fact(TERM, each.urn): "" for each in items("add_term", "terms")}
    for each in items("add_structured_property", "properties"):
        if any(isinstance(value, float) and not math.isfinite(value) for value in each.values):
            raise Invalid("number")
        facts[Fact(STRUCTURED, each.propertyUrn)] = json.dumps(each.to_obj()["values"])
    if not case.on_column:
        facts |= {Fact(OWNER, each.owner, each.typeUrn or each.type): "" for each in items("add_owner", "owners")}
        facts |= {Fact(DOMAIN, each): "" for each in items("add_domain", "domains")}
        facts |= {Fact(LINK, each.url): each.description for each in items("add_doc_link", "elements")}
    check_names(facts)
    return facts


def check_names(facts):
    for fact in facts:
        if fact.kind == LINK:
            if not fact.name.strip() or fact.name.strip().lower().startswith(("javascript:", "vbscript:", "data:")):
                raise Invalid("link")
            continue
        try:
            parsed = Urn.from_string(fact.name).urn()
        except InvalidUrnError:
            raise Invalid("URN") from None
        if parsed.rstrip() != fact.name:
            raise Invalid("URN")


def our_result(case):
    """The facts that stock could give too, and the findings."""
    section = "column_meta_mapping" if case.on_column else "meta_mapping"
    settings = {section: case.rules, "tag_prefix": case.tag_prefix, "owners": {"strip_email_domain": case.strip_email}}
    config = Config.model_validate({"datahub": settings})
    if case.on_column:
        mapped = map_meta(ResolvedTable(REF, columns=by_key([ResolvedColumn("id", meta=case.meta)])), config)
        facts = mapped.columns.get("id", {})
    else:
        mapped = map_meta(ResolvedTable(REF, meta=case.meta), config)
        facts = Owners(config.datahub.owners).applied_to(mapped.facts)
    return {fact: value for fact, value in facts.items() if fact.kind != PROPERTY}, mapped.findings


def our_facts(case):
    return our_result(case)[0]


WORDS = ["gold", "golden", "Gold", "silver", "x-12", "true", "True", "30", "1.5", "Data Office", "é", "a/b%20"]
EMAILS = ["clerk@example.org", "@clerk", "Desk <desk@example.org>"]
URNS = [f"urn:li:{kind}:x" for kind in ("tag", "glossaryTerm", "domain", "corpuser", "corpGroup")]
LINKS = ["https://example.org/a", "https://example.org/a b", "s3://bucket/a", "javascript:alert(1)"]
AWKWARD = ["", " ", " gold", "gold ", "a (b)", "CORP\\data", "CORP\\team", "a\\\\b", "nan", "{{ $match }}", "a␟b"]
SEPARATORS = [",", ", ", ";", " ", "\n", "\r\n", ""]
NOT_TEXT = [True, False, 0, 1, 10, 30, -1, 1.0, 1.5, 105.0, 1e30, math.inf, None]
PATTERNS = [
    *(".+", "", "gold", "gold|silver", "^gold$", "(?i)GOLD", "(?s).*", "true", "True", r"\d+", r"\w+", r"^@(.*)"),
    *(r"x-(\d+)", r"(\w)(\w*)", r"(x)?.*", r"(.*?)(?:,|$)", r"(?m)(.*)$"),
    *(rf"(.)(?P<{name}>.*)" for name in ("tag", "term", "owner", "domain", "link", "value")),
    *(True, False, 0, 1, 30, 1.0, 1.5),
]
TEMPLATES = ["{{ $match }}", "{{ $match }}", "{{$match}}", "x_{{ $match }}", "{{ $match }}.{{  $match }}", "fixed"]
CATEGORIES = [
    *("DATAOWNER", "technical_owner", "Business_Owner", "DATA_STEWARD", "DEVELOPER", "DELEGATE", "PRODUCER"),
    *("CONSUMER", "STAKEHOLDER", "NONE", "CUSTOM", "urn:li:ownershipType:keeper", "urn:li:ownershipType:data keeper"),
]
PROPERTIES = ["io.a", "urn:li:structuredProperty:io.a", "io.b", "io.(c)", "io.{{ $match }}"]


class Generator(Random):
    def chance(self, probability):
        return self.random() < probability

    def some(self, make, most=3):
        return [make() for _ in range(self.randint(0, most))]

    def word(self):
        return self.choice(self.choice([WORDS, WORDS, WORDS, WORDS, EMAILS, URNS, LINKS, AWKWARD]))

    def text(self):
        if self.chance(0.25):
            return self.word() + self.choice(SEPARATORS) + self.word()
        return self.word()

    def scalar(self):
        return self.choice(NOT_TEXT) if self.chance(0.25) else self.text()

    def value(self, match):
        """Often of the type of `match`, or few rules would match."""
        if self.chance(0.2):
            return self.some(lambda: self.value(match))
        if self.chance(0.03):
            return {"inner": self.scalar()}
        if not isinstance(match, str) and self.chance(0.6):
            return self.choice([match, match, match * 10])
        return self.scalar()

    def optional(self, **choices):
        return {key: self.choice(each) for key, each in choices.items() if self.chance(0.6)}

    def template(self, kind):
        return self.choice([*TEMPLATES, f"urn:li:{kind}:{{{{ $match }}}}"])

    def rule(self):
        link = self.choice([*TEMPLATES, "https://example.org/{{ $match }}"])
        values = [*TEMPLATES, 5, True, "", ["{{ $match }}", 1, 1, None, False, ["{{ $match }}"]]]
        structured = self.optional(value=values, value_type=["number", "string", "date", None])
        configs = {
            "add_tag": {"tag": self.template("tag")},
            "add_term": {"term": self.template("glossaryTerm")},
            "add_terms": self.optional(separator=[",", ";", " ", ", ", None]),
            "add_owner": self.optional(owner_type=["user", "group"], owner_category=[*CATEGORIES, None, ""]),
            "add_domain": {"domain": self.template("domain")},
            "add_doc_link": {"link": link, "description": self.choice(["Docs", "About {{ $match }}"])},
            "add_structured_property": {"structured_property_urn": self.choice(PROPERTIES), **structured},
        }
        operation, config = self.choice(list(configs.items()))
        if self.chance(0.03):
            config = {}
        elif self.chance(0.05):
            config |= self.choice([{"note": 1}, {"workspace": "a b"}, {"key": None}, {"owner_categroy": "NONE"}])
        elif self.chance(0.03):
            operation = self.choice(["add_tga", "add_glossary_term", *configs])
        elif self.chance(0.03):
            config |= self.choice([{"tag": ""}, {"term": None}, {"domain": ""}, {"link": ""}, {"owner_type": "team"}])
        match = ".*" if self.chance(0.45) else self.choice(PATTERNS)
        rule = {"match": match, "operation": operation, "config": config}
        return rule | {"comment": "Why."} if self.chance(0.05) else rule

    def block(self, strip_email):
        def owner():
            # strip_email_domain holds for every owner, where stock's setting leaves those of the block alone.
            name = self.text().replace("@", ".") if strip_email else self.text()
            return name if self.chance(0.5) else {"owner": name, **self.optional(owner_type=CATEGORIES)}

        value = self.scalar() if self.chance(0.6) else self.some(self.scalar)
        return self.optional(
            tags=[self.some(self.text, 2)],
            terms=[self.some(self.word, 2)],
            owners=[self.some(owner, 2)],
            domain=[self.word()],
            structured_properties=[{self.choice(PROPERTIES): value}],
        )

    def case(self):
        rules, meta = {}, {}
        for key in self.sample(["a", "$b", "c.d", "$e.f.g"], self.randint(1, 3)):
            rules[key] = self.rule()
            match = rules[key]["match"]
            if self.chance(0.8):
                top, *path = key.split(".")
                meta[top] = self.value(match)
                for name in reversed(path):
                    meta[top] = {name: meta[top]}
            if "." in key and self.chance(0.3):
                meta[key] = self.value(match)
        strip_email = self.chance(0.25)
        if self.chance(0.2):
            meta["datahub"] = self.block(strip_email)
        return Case(rules, meta, self.choice(["", "dbt:"]), strip_email, self.chance(0.25))


# Stock gives nothing for these and says nothing. We give nothing and say so.
WRONG_SHAPES = ("holds keys and values", "needs text", "needs a list of names")


def problem_of(finding):
    return finding.message.partition('" ')[2].partition(",")[0].removesuffix(".")


def test_a_pasted_mapping_gives_what_stock_gives():
    excluded, kinds = Counter(), Counter()
    for seed in range(CASES):
        case = Generator(seed).case()
        ours, findings = our_result(case)
        # Ours is valid even where stock's is not, except that cutting "a @b" at the @ leaves a space at the end.
        if not case.strip_email:
            check_names(ours)
        try:
            stock = stock_facts(case)
        except Invalid as reason:
            excluded[str(reason)] += 1
            continue
        assert ours == stock, case
        if not case.on_column:
            assert all(words in WRONG_SHAPES for words in map(problem_of, findings)), case
        kinds.update({fact.kind for fact in stock} or {"nothing"})
    print(f"Of {CASES} cases, excluded: {dict(excluded)}; compared, by what they give: {dict(kinds)}")
    # A generator that drifted to invalid or empty results would prove nothing.
    assert excluded.total() < 0.2 * CASES
    assert min(kinds[kind] for kind in (TAG, TERM, OWNER, DOMAIN, LINK, STRUCTURED)) > 0.04 * CASES


MATCH_AS_TAG = {"tag": "{{ $match }}"}


def tag(name):
    return {Fact(TAG, f"urn:li:tag:{name}"): ""}


def owner(name, category):
    return {Fact(OWNER, f"urn:li:corpuser:{name}", category): ""}


def structured(text):
    return {Fact(STRUCTURED, "urn:li:structuredProperty:p"): json.dumps([{"string": text}])}


@pytest.mark.parametrize(
    ("match", "operation", "config", "value", "expected"),
    [
        (".*", "add_tag", {"tag": "pii"}, False, {}),
        (True, "add_tag", MATCH_AS_TAG, True, tag("True")),
        (True, "add_tag", {"tag": "pii"}, "true", {}),
        (r"x-(\d+)", "add_structured_property", {"structured_property_urn": "p"}, "x-12", structured("x-12")),
        (
            r"x-(\d+)",
            "add_structured_property",
            {"structured_property_urn": "p", "value": "{{ $match }}"},
            "x-12",
            structured("12"),
        ),
        (".*", "add_tag", MATCH_AS_TAG, "first\nsecond", tag("first")),
        (".*", "add_owner", {"owner_type": "user"}, "Data Office", owner("Data Office", "DATAOWNER")),
        (".*", "add_owner", {"owner_category": "CUSTOM"}, "clerk", owner("clerk", "CUSTOM")),
        ("gold", "add_tag", MATCH_AS_TAG, "golden", tag("gold")),
        (1, "add_tag", MATCH_AS_TAG, 10, tag("1")),
        (".*", "add_tag", MATCH_AS_TAG, ["a", "b"], tag("a%2Cb")),
        (".*", "add_terms", {}, "a,b", {}),
    ],
)
def test_stock_quirks_are_kept(match, operation, config, value, expected):
    case = Case({"k": {"match": match, "operation": operation, "config": config}}, {"k": value})
    assert our_facts(case) == stock_facts(case) == expected


@pytest.mark.parametrize(("nested", "expected"), [({"b": "x"}, tag("found")), ({"b": None}, {}), ({}, tag("found"))])
def test_a_path_wins_over_an_empty_key_with_a_dot(nested, expected):
    rule = {"match": ".*", "operation": "add_tag", "config": {"tag": "found"}}
    case = Case({"a.b": rule}, {"a.b": "", "a": nested})
    assert our_facts(case) == stock_facts(case) == expected


@pytest.mark.parametrize(
    ("operation", "config", "value", "reason", "ids"),
    [
        ("add_term", {"term": "{{ $match }}"}, ["a", "b"], "URN", {"a", "b"}),
        ("add_domain", {"domain": "{{ $match }}"}, "a (b)", "URN", {"a %28b%29"}),
        ("add_tag", MATCH_AS_TAG, "gold ", "URN", {"gold"}),
        ("add_tag", MATCH_AS_TAG, "CORP\\data", "exception", {"CORP\\data"}),
        ("add_owner", {"owner_type": "user"}, "clerk,", "URN", {"clerk"}),
    ],
)
def test_an_invalid_stock_result_is_mended(operation, config, value, reason, ids):
    case = Case({"k": {"match": ".*", "operation": operation, "config": config}}, {"k": value})
    with pytest.raises(Invalid, match=reason):
        stock_facts(case)
    assert {fact.name.split(":", 3)[3] for fact in our_facts(case)} == ids
