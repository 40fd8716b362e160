"""A column's protection as a pipeline spells it. A typo is an error for that column alone, and errs towards hiding."""

import json
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from governance.codes import sources as codes
from governance.findings import Code, Finding
from governance.model import Location, TableRef
from governance.tag_names import tag_identity, tag_name_problem

_LIKE_HIDDEN = re.compile(r"(is|dc|pii)?(hide|hid+e+n+|hid+n|hid+ne|hdiden|ihdden|idden|hidde|hid+[aio]n)(true|pii)?")
_LIKE_POLICY_TAGS = re.compile(r"(bigquery|bq)?pol[ic]{1,3}(y|ies)?tags?")


@lru_cache(maxsize=4096)
def suggests_hiding(key: str) -> bool:
    """Whether a key reads like `hidden` or `policy_tags`."""
    letters = re.sub("[^a-z]", "", key.lower())
    return bool(_LIKE_HIDDEN.fullmatch(letters) or _LIKE_POLICY_TAGS.fullmatch(letters))


def means_no(value: Any) -> bool:
    return value in (False, [], {}) or (isinstance(value, str) and value.strip().lower() in ("false", "no", "off", "0"))


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def shown(value: Any) -> str:
    written = json.dumps(value, ensure_ascii=False)
    return written if len(written) <= 60 else f"{written[:57]}..."


@dataclass(slots=True)
class ProtectionReader:
    """Gathers what one column says."""

    table: TableRef
    path: str
    at: Location | None
    findings: list[Finding]
    has_default_tag: bool
    hidden: bool | None = None
    tags: dict[str, str] = field(default_factory=dict)

    @property
    def policy_tag(self) -> str | None:
        return next(iter(self.tags.values()), None)

    def add_tags(self, value: Any) -> None:
        names = [name.strip() if isinstance(name, str) else name for name in listed(value)]
        # An empty entry beside a tag is a typo. Alone, it is a tag that went missing.
        given = [name for name in names if name not in (None, "")]
        for name in given or names[:1]:
            problem = tag_name_problem(name) if isinstance(name, str) else f"{shown(name)} is not a name"
            if problem:
                remedy = "Correct the tag's name."
                self.report_typo(codes.BAD_TAG_NAME, f"has a malformed policy tag: {problem}", remedy)
            elif tag_identity(name) not in self.tags:
                self._add_tag(name)

    def _add_tag(self, name: str) -> None:
        if self.policy_tag:
            self.report(
                codes.TAG_CONFLICT,
                f'has two policy tags, "{self.policy_tag}" and "{name}", but a column holds only one',
                "Remove one. Until then the first is used, so that the column is not left readable.",
            )
        self.tags[tag_identity(name)] = name
        self.hidden = True

    def report_typo(self, code: Code, problem: str, remedy: str) -> None:
        """Something that was probably meant to hide the column."""
        # Without a default tag, `hidden` would stop the whole run, and so cost every other table its tags.
        if self.has_default_tag or self.hidden:
            self.hidden = True
            self.report(code, problem, f"{remedy} Until then it is treated as hidden.")
        else:
            self.report(code, problem, f"{remedy} Until then it is NOT protected, as policy_tags.hidden is not set.")

    def report(self, code: Code, problem: str, remedy: str) -> None:
        message = f"{self.table}.{self.path} {problem}."
        self.findings.append(code(message, remedy, table=self.table, column=self.path, at=self.at))
