"""Whether a column's settings ask for it to be hidden, rightly or with a mistake."""

from typing import Any

from governance.codes import sources as codes
from governance.sources.dbt.places import NodePlace
from governance.sources.json_fields import Json, text
from governance.sources.protection import ProtectionReader, means_no, shown, suggests_hiding

_HOW_TO_HIDE = "Write `hidden: true` in the column's meta, or `policy_tags: [NAME]` beside its name."
DBT_KEYS = frozenset(
    ("name", "description", "meta", "data_type", "constraints", "quote", "config", "tags", "granularity", "doc_blocks")
)


def read_protection(protection: ProtectionReader, data: Json, config: Json, metas: tuple[Any, Any]) -> None:
    for settings in (data, config):
        if "policy_tags" in settings:
            protection.add_tags(settings["policy_tags"])
    # From 1.10 the two metas are copies. Where they differ, either of them can hide the column.
    metas_once = metas[:1] if metas[0] == metas[1] else metas
    in_meta = [item for meta in metas_once if isinstance(meta, dict) for item in meta.items()]
    typos = []
    for key, value in in_meta:
        if key.strip().lower() == "hidden":
            _read_hidden(protection, value)
        elif suggests_hiding(key) and not means_no(value):
            typos.append(f'"{key}" in its meta')
        elif key in ("meta", "config", "governance") and _nests_hiding(value):
            typos.append(f'"hidden" under "{key}" in its meta')
    typos += [
        f'"{key}" outside its meta'
        for settings in (data, config)
        for key in sorted(settings.keys() - DBT_KEYS)
        if key != "policy_tags" and suggests_hiding(key) and not means_no(settings[key])
    ]
    if any(meta and not isinstance(meta, dict) and "hidden" in str(meta).lower() for meta in metas):
        typos.append('"hidden" in malformed meta')
    exempt = any(key == "not_pii" and reason_in(value) for key, value in in_meta)
    if typos and not protection.hidden and not exempt:
        protection.report_typo(codes.HIDDEN_UNCLEAR, f"has {typos[0]}, which hides nothing", _HOW_TO_HIDE)


def recover_from_yaml(protection: ProtectionReader, name: str, data: Json, place: NodePlace) -> None:
    """What the YAML asks for, but never reached the manifest."""
    for key in place.protecting_keys(name):
        # BI tools have a `hidden` of their own, deeper in meta, which does reach the manifest. So does prose.
        if f"'{key}':" not in repr(data) and f"{key}:" not in text(data, "description"):
            protection.add_tags(place.written_tag(name))
            protection.report_typo(
                codes.HIDDEN_UNCLEAR,
                f'has "{key}" in its YAML, but not in the manifest: either the manifest is out of date, '
                "or the key is directly under its config, where dbt drops it",
                f"{_HOW_TO_HIDE} Then compile again.",
            )
            return


def _nests_hiding(value: Any) -> bool:
    """Whether a block asks for hiding, itself or in a `meta` of its own."""
    if not isinstance(value, dict):
        return False
    return not means_no(value.get("hidden", False)) or _nests_hiding(value.get("meta"))


def reason_in(not_pii: Any) -> str | None:
    return (not_pii.strip() or None) if isinstance(not_pii, str) else None


def _read_hidden(protection: ProtectionReader, value: Any) -> None:
    problem, remedy = f"has hidden: {shown(value)}, which is neither true nor false", "Write true or false, unquoted."
    if value is True:
        protection.hidden = True
    elif value is False and protection.tags:
        protection.report_typo(codes.HIDDEN_UNCLEAR, "has both a policy tag and `hidden: false`", "Remove one of them.")
    elif value is False:
        protection.hidden = protection.hidden or False
    elif means_no(value):
        protection.report(codes.HIDDEN_UNCLEAR, problem, f"{remedy} Until then any tag that it has stays.")
    else:
        protection.report_typo(codes.HIDDEN_UNCLEAR, problem, remedy)
