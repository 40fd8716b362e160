"""An action's extraProperties, from protobuf's Struct back to what was written."""

from typing import Any

from governance.sources.json_fields import Json, objects


def from_struct(struct: Json) -> dict[str, Any]:
    fields = struct.get("fields")
    if struct.keys() != {"fields"} or not isinstance(fields, dict):
        return dict(struct)
    return {key: _value(value) for key, value in fields.items()}


def _value(value: Any) -> Any:
    match value:
        case {"structValue": dict(struct)}:
            return from_struct(struct)
        case {"listValue": dict(items)}:
            return [_value(item) for item in objects(items, "values")]
        case {"numberValue": float(number)} if number.is_integer():
            return int(number)
        case {"stringValue": plain} | {"boolValue": plain} | {"numberValue": plain}:
            return plain
        case {"nullValue": _}:
            return None
    return value
