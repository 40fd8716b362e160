"""The JSON form of changes, which saved plans, journals and JSON output share."""

import json
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from governance.access import Place, is_public
from governance.codes import config as codes
from governance.files import locate
from governance.findings import InputError
from governance.model import ForeignKey, TableRef
from governance.plan.access import AccessChange, Part
from governance.plan.changes import Aspect, Change, Value


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


S = TypeVar("S", bound=Stored)


class StoredKey(Stored):
    columns: tuple[str, ...]
    table: str
    references: tuple[str, ...]
    name: str | None


class StoredChange(Stored):
    table: str
    aspect: Aspect
    target: str | None
    old: str | tuple[str, ...] | StoredKey | None
    new: str | tuple[str, ...] | StoredKey | None

    @model_validator(mode="after")
    def _fits_its_aspect(self) -> Self:
        expected = {Aspect.PRIMARY_KEY: tuple, Aspect.FOREIGN_KEY: StoredKey}.get(self.aspect, str)
        values = [value for value in (self.old, self.new) if value is not None]
        needs_target = self.aspect in (Aspect.POLICY_TAG, Aspect.LABEL)
        if not values or not all(isinstance(value, expected) for value in values) or (needs_target and not self.target):
            raise ValueError(f"these are not the values of a {self.aspect}")
        if any(isinstance(key, StoredKey) and len(key.columns) != len(key.references) for key in values):
            raise ValueError("a foreign key's two sides differ in length")
        self.change()
        return self

    def change(self) -> Change:
        old, new = _value(self.old), _value(self.new)
        return Change(TableRef.parse(self.table), self.aspect, self.target, old, new)


class StoredAccessChange(Stored):
    project: str
    location: str
    taxonomy: str
    part: Part
    tag: str | None
    parent: str | None
    rule: str | None
    member: str | None
    removes: bool

    @model_validator(mode="after")
    def _fits_its_part(self) -> Self:
        has_member = self.part in (Part.READER, Part.MASKED_READER)
        has_tag = self.part not in (Part.TAXONOMY, Part.ENFORCEMENT)
        has_rule = self.part in (Part.MASK, Part.MASKED_READER)
        is_whole = tuple(map(bool, (self.member, self.tag, self.rule))) == (has_member, has_tag, has_rule)
        if not is_whole or (self.removes and not has_member):
            raise ValueError(f"these are not the values of a {self.part}")
        if self.member and is_public(self.member) and not self.removes:
            raise ValueError("a tag is never opened to everyone")
        return self

    def change(self) -> AccessChange:
        place = Place(self.project, self.location, self.taxonomy)
        return AccessChange(place, self.part, self.tag, self.parent, self.rule, self.member, self.removes)


def access_change_as_json(change: AccessChange) -> dict[str, Any]:
    fields = {name: getattr(change, name) for name in ("part", "tag", "parent", "rule", "member", "removes")}
    return place_as_json(change.place) | fields


def place_as_json(place: Place) -> dict[str, Any]:
    return {"project": place.project, "location": place.location, "taxonomy": place.title}


def change_as_json(change: Change) -> dict[str, Any]:
    return {
        "table": str(change.table),
        "aspect": change.aspect.value,
        "target": change.target,
        "old": _value_as_json(change.old),
        "new": _value_as_json(change.new),
    }


def _value(stored: str | tuple[str, ...] | StoredKey | None) -> Value:
    if isinstance(stored, StoredKey):
        return ForeignKey(stored.columns, TableRef.parse(stored.table), stored.references, stored.name)
    return stored


def _value_as_json(value: Value) -> Any:
    if isinstance(value, ForeignKey):
        parent = str(value.parent)
        return {"columns": value.columns, "table": parent, "references": value.parent_columns, "name": value.name}
    return value


def header(kind: str, version: int) -> dict[str, Any]:
    return {"format": f"pipeline-governance/{kind}", "version": version}


def require_header(data: Any, kind: str, version: int, path: Path, remedy: str) -> None:
    if not isinstance(data, dict) or data.get("format") != header(kind, version)["format"]:
        raise InputError(codes.FILE_UNREADABLE(f"{path.name} is not a {kind}.", remedy, at=locate(path)))
    if data.get("version") != version:
        found = json.dumps(data.get("version"))
        message = f"{path.name} is a {kind} of version {found}, and this release reads version {version}."
        raise InputError(codes.FILE_UNREADABLE(message, "Upgrade pipeline-governance.", at=locate(path)))


def parse(shape: type[S], data: Any, path: Path, line: int | None = None) -> S:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        message = f"{path.name} is damaged at {'.'.join(map(str, first['loc'])) or 'the top'}: {first['msg']}."
        raise InputError(codes.FILE_UNREADABLE(message, at=locate(path, line))) from None
