"""What a write makes of a table's resource. Where Google documents nothing, the outcome is the harshest likely one."""

from typing import Any

from governance.sandbox.fields import fields_of, mode_of, tags_of, type_of
from governance.sandbox.protocol import Json, invalid, without_empty

# A column loses all else that a patch leaves out: its description, default, length, precision and data policies.
_KEPT_IF_LEFT_OUT = ("policyTags", "dataGovernanceTagsInfo")


def merge(old: Any, patch: Any) -> Any:
    """Objects are merged, null deletes, and anything else, arrays included, replaces."""
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    return {
        key: merge(old.get(key), patch[key]) if key in patch else value
        for key, value in (old | patch).items()
        if value is not None
    }


def patched(old: Json, patch: Json) -> Json:
    new: Json = merge(old, {key: value for key, value in patch.items() if key != "schema"})
    if fields_of(patch):
        if old.get("type") == "MATERIALIZED_VIEW" and fields_of(old):
            raise invalid("Schema update for materialized views is not allowed.")
        new["schema"] = {"fields": _patched_fields(fields_of(old), fields_of(patch), "")}
    constraints = new.pop("tableConstraints", None)
    if constraints:
        primary = (constraints.get("primaryKey") or {}).get("columns")
        held = {"primaryKey": primary and {"columns": primary}, "foreignKeys": constraints.get("foreignKeys")}
        new["tableConstraints"] = without_empty(held)
    return {key: value for key, value in new.items() if value not in ("", {})}


def _patched_fields(old: list[Json], sent: list[Json], prefix: str) -> list[Json]:
    by_name = {field["name"].lower(): field for field in sent}
    if len(by_name) < len(sent):
        raise invalid("A field already exists in schema: names must differ by more than letter case.")
    fields = []
    for field in old:
        path = prefix + field["name"]
        new = by_name.pop(field["name"].lower(), None)
        if new is None:
            raise _mismatch(f"Field {path} is missing in new schema")
        if type_of(new) != type_of(field):
            raise _mismatch(f"Field {path} has changed type from {type_of(field)} to {type_of(new)}")
        if mode_of(new) != mode_of(field) and (mode_of(field), mode_of(new)) != ("REQUIRED", "NULLABLE"):
            raise _mismatch(f"Field {path} has changed mode from {mode_of(field)} to {mode_of(new)}")
        if (new.get("collation") or "") != field.get("collation", ""):
            raise _mismatch(f"Field {path} has changed collation, which is not supported")
        fields.append(_patched_field(field, {**new, "name": field["name"]}, path))
    for new in by_name.values():
        if old and mode_of(new) == "REQUIRED":
            raise _mismatch(f"Cannot add required fields to an existing schema. (field: {prefix}{new['name']})")
        fields.append(_patched_field({}, new, prefix + new["name"]))
    return fields


def _patched_field(old: Json, sent: Json, path: str) -> Json:
    field: Json = {key: old[key] for key in _KEPT_IF_LEFT_OUT if key in old} | sent | {"type": type_of(sent)}
    if field["type"] == "RECORD":
        if sent.get("policyTags") is not None:
            raise invalid(f"Policy tags can only be set on leaf fields, and {path} is a RECORD.")
        field["fields"] = _patched_fields(old.get("fields", []), sent.get("fields") or [], f"{path}.")
    if not tags_of(field):
        field.pop("policyTags", None)
    if sent.get("dataPolicyList") is not None:
        field["dataPolicies"] = sent["dataPolicyList"].get("dataPolicies")
    elif sent.get("dataPolicies") == []:
        # The older key cannot remove the last policy.
        field["dataPolicies"] = old.get("dataPolicies")
    if not field.get("dataPolicies"):
        field.pop("dataPolicyList", None)
    return {key: value for key, value in field.items() if value not in (None, "", {}, [])}


def _mismatch(cause: str) -> Exception:
    return invalid(f"Provided Schema does not match Table. {cause}")
