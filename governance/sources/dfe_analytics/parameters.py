"""Check a call's parameters, as any version of the package from 1.12 takes them, gathering every fault."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

from governance.codes import config as config_codes
from governance.codes import dfe_analytics as codes
from governance.findings import Finding
from governance.hints import did_you_mean
from governance.model import Kind, TableRef
from governance.sources.dfe_analytics.call import Airbyte, Entity, Key, PackageCall
from governance.sources.dfe_analytics.lines import LiteralIndex, ScriptPlace
from governance.sources.dfe_analytics.parameter_object import ParameterObject
from governance.sources.dfe_analytics.repository import DATASET_NAME, PROJECT_NAME, Installed, OutputDataset
from governance.sources.dfe_analytics.syntax import mentions_hiding


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CALL = _names("""
    airbyteConfig airbyteHeartbeat airbyteLegacyMergeCutoff airbyteReconciliation assertionDisableDuringDateRanges
    attributionDomainExclusionRegex attributionParameters bqDatasetName bqEventsTableName bqEventsTableNameSpace
    bqProjectName checkReferentialIntegrity compareChecksums customEventSchema dataSchema dependencies disabled
    enableAirbyteSource enableMonitoring enableSessionDetailsTable enableSessionTables enabledAirbyteLegacyMerge
    eventSourceName eventsDataFreshnessDays eventsDataFreshnessDisableDuringRange expirationDays funnelDepth
    hasTimestamps hiddenPolicyTagLocation requestPathGroupingRegex searchEngineRefererDomainRegex
    socialRefererDomainRegex transformEntityEvents urlRegex webRequestEventExpirationDays
""")
# With a typo in one of these, tables that hold hidden values would go undeclared.
_LOCATING = _names("""
    bqDatasetName bqEventsTableName bqProjectName customEventSchema dataSchema enableAirbyteSource
""")
_EITHER = _names("dataFreshnessDays dataFreshnessDisableDuringRange description expirationDays keys")
_EVENT = _EITHER | {"eventType"}
_ENTITY = _EITHER | _names("""
    coalescePrimaryKeyWithLegacyPII entityTableName hasTimestamps hidePrimaryKey materialisation primaryKey primary_key
""")
_KEY = _names("""
    alias checkReferentialIntegrity coalesceWithLegacyPII dataType description foreignKeyName foreignKeyTable hidden
    hiddenPolicyTagLocation historic isArray keyName pastKeyNames
""")
# These change no metadata, but "false" in quotes would mislead the package.
_OTHER_FLAGS = (
    "compareChecksums",
    "dataFreshnessDisableDuringRange",
    "enableMonitoring",
    "enabledAirbyteLegacyMerge",
    "eventsDataFreshnessDisableDuringRange",
    "hasTimestamps",
)
_TYPES = {
    "boolean": "BOOL",
    "date": "DATE",
    "float": "FLOAT64",
    "integer": "INT64",
    "integer_array": "INT64",
    "json": "JSON",
    "string": "STRING",
    "timestamp": "TIMESTAMP",
}
_SOURCE_NAME = re.compile(r"[\w-]+", re.ASCII)


class CallReader:
    def __init__(
        self, lines: LiteralIndex, project_config: dict[str, Any], package: Installed, fallback_tag: str | None
    ) -> None:
        self._package = package
        self._lines, self._project_config, self._fallback_tag = lines, project_config, fallback_tag
        self.findings: list[Finding] = []

    def read(self, parameters: Any, within: ScriptPlace) -> PackageCall | None:
        """None if the call has no name. Whatever is wrong is added to `findings`."""
        if not isinstance(parameters, dict):
            self.findings.append(codes.PARAMETER_INVALID("The call takes one object of parameters.", at=within.at))
            return None
        call = self._object(parameters, "eventSourceName", "Event source", within)
        _report_unknown(call, _CALL, _LOCATING)
        name = call.name("eventSourceName", required=True, pattern=_SOURCE_NAME)
        tag = call.tag()
        default_tag = tag or self._fallback_tag
        entities = [self._entity(each, call, default_tag) for each in call.items("dataSchema", dict, "entities")]
        events = [self._event(each, call, default_tag) for each in call.items("customEventSchema", dict, "events")]
        checked = PackageCall(
            name=name or "",
            output=OutputDataset.of(self._project_config),
            raw_events=TableRef(
                call.name("bqProjectName", pattern=PROJECT_NAME) or self._project_config["defaultDatabase"],
                call.name("bqDatasetName", pattern=DATASET_NAME) or self._project_config["defaultSchema"],
                call.name("bqEventsTableName") or "events",
            ),
            namespace=call.text("bqEventsTableNameSpace"),
            tag=tag,
            fallback_tag=self._fallback_tag,
            retention_days=call.days("expirationDays"),
            web_retention_days=call.days("webRequestEventExpirationDays"),
            transforms_entities=call.flag("transformEntityEvents") is not False,
            has_sessions=call.flag("enableSessionTables") is not False,
            has_session_details=call.flag("enableSessionDetailsTable"),
            airbyte=_airbyte(call, self._package) if call.flag("enableAirbyteSource") else None,
            entities=tuple(entity for entity in entities if entity.name),
            custom_events=tuple(event for event in events if event.name),
            at=call.place.at,
            made_at=within.at,
            disabled=bool(call.flag("disabled")),
        )
        return checked if name else None

    def _object(
        self, values: dict[str, Any], naming: str, noun: str, within: ScriptPlace, suffix: str = ""
    ) -> ParameterObject:
        name = values.get(naming)
        shown = json.dumps(name[:80]) if isinstance(name, str) and name.strip() else "with no name"
        found = ParameterObject(
            values, f"{noun} {shown}{suffix}", self._lines.find(within, naming, name), self.findings
        )
        for flag in _OTHER_FLAGS:
            found.flag(flag)
        return found

    def _entity(self, values: dict[str, Any], call: ParameterObject, default_tag: str | None) -> Entity:
        entity = self._object(values, "entityTableName", "Entity", call.place)
        _report_unknown(entity, _ENTITY, _ENTITY)
        hides_key = entity.flag("hidePrimaryKey")
        if hides_key and not default_tag:
            _report_no_tag(entity, "hidePrimaryKey", "its primary key is hidden")
        return replace(
            self._common(entity, "entityTableName", default_tag),
            kind=Kind.VIEW if entity.choice("materialisation", ("table", "view")) == "view" else Kind.TABLE,
            primary_key=entity.text("primaryKey") or entity.text("primary_key"),
            primary_key_tag=default_tag if hides_key else None,
        )

    def _event(self, values: dict[str, Any], call: ParameterObject, default_tag: str | None) -> Entity:
        event = self._object(values, "eventType", "Custom event", call.place)
        _report_unknown(event, _EVENT, _EVENT)
        return self._common(event, "eventType", default_tag)

    def _common(self, entity: ParameterObject, naming: str, default_tag: str | None) -> Entity:
        return Entity(
            name=entity.name(naming, required=True) or "",
            description=entity.text("description"),
            keys=self._keys(entity, default_tag),
            retention_days=entity.days("expirationDays"),
            at=entity.place.at,
        )

    def _keys(self, entity: ParameterObject, default_tag: str | None) -> tuple[Key, ...]:
        if entity.values.get("keys") is None:
            entity.wrong("keys", "a list", "Write `keys: []` if it has none.")
        suffix = f" of {entity.subject[0].lower()}{entity.subject[1:]}"
        objects = [
            self._object(each, "keyName", "Key", entity.place, suffix) for each in entity.items("keys", dict, "keys")
        ]
        return tuple(filter(None, (_key(each, entity, default_tag) for each in objects)))


def _key(key: ParameterObject, entity: ParameterObject, default_tag: str | None) -> Key | None:
    for parameter, problem, hint in key.unknown(_KEY):
        key.report(codes.PARAMETER_INVALID, parameter, problem, hint or f"A key takes: {', '.join(sorted(_KEY))}.")
    alias = key.name("alias")
    name = key.required("keyName") if alias else key.name("keyName", required=True)
    hidden = key.flag("hidden")
    own_tag = key.tag()
    if hidden and not (own_tag or default_tag):
        _report_no_tag(key, "hidden", "it is hidden")
    primary_key = entity.values.get("primaryKey") or entity.values.get("primary_key")
    hidden_as_primary_key = entity.values.get("hidePrimaryKey") and primary_key == name
    if own_tag and not hidden and not hidden_as_primary_key:
        problem = "it names a policy tag but is not hidden, so its values are streamed in the readable `data` array"
        until_then = " Until then its columns take the tag." if hidden is None else ""
        remedy = f"Add `hidden: true`, or drop the tag.{until_then}"
        key.report(codes.TAG_WITHOUT_HIDDEN, "hiddenPolicyTagLocation", problem, remedy)
        hidden = hidden is None  # The tag hides it, unless it says `hidden: false`.
    data_type = key.choice("dataType", _TYPES) or "string"
    checked = Key(
        name=name or "",
        column=alias or name or "",
        past_names=tuple(past for past in key.items("pastKeyNames", str, "names") if past),
        type=_TYPES.get(data_type),
        repeated=bool(key.flag("isArray")) or data_type == "integer_array",
        description=key.text("description"),
        historic=bool(key.flag("historic")),
        hidden=hidden,
        tag=(own_tag or default_tag) if hidden else None,
        named_tag=None if hidden is False else own_tag,
        parent=key.text("foreignKeyTable") or "",
        parent_key=key.text("foreignKeyName"),
        at=key.place.at,
    )
    return checked if name else None


def _airbyte(call: ParameterObject, package: Installed) -> Airbyte:
    settings = call.part("airbyteConfig")
    return Airbyte(
        dataset=settings.name("datasetName", required=True, pattern=DATASET_NAME) or "",
        suffix=settings.name("tableSuffix") or "_airbyte",
        primary_key=settings.name("defaultPrimaryKeyField") or settings.name("primaryKeyField") or "id",
        renames_primary_key=package.version is None or package.version >= (2, 5, 3),
        reconciled=bool(call.part("airbyteReconciliation").flag("enabled")),
        reconciled_key=settings.name("primaryKeyField") or "id",
    )


def _report_unknown(owner: ParameterObject, known: frozenset[str], critical: frozenset[str]) -> None:
    """A newer package may have added it. But a typo, or an attempt to hide something, must not be passed over."""
    for parameter, problem, hint in owner.unknown(known):
        is_typo = hint and did_you_mean(parameter[:80], critical) == hint
        speaks_of_hiding = re.search("hid|policy|pii", parameter, re.IGNORECASE)
        if is_typo or speaks_of_hiding or mentions_hiding(json.dumps(owner.values[parameter])):
            remedy = hint or "Hide each key with `hidden: true`, under dataSchema or customEventSchema."
            owner.report(codes.PARAMETER_INVALID, parameter, problem, remedy)
        else:
            owner.report(codes.PARAMETER_UNKNOWN, parameter, f"{problem}, and is ignored", hint)


def _report_no_tag(owner: ParameterObject, parameter: str, fact: str) -> None:
    remedy = (
        "Set hiddenPolicyTagLocation in the call, or policy_tags.hidden in governance.yaml. "
        "If there is no tag yet, declare one under `taxonomies`."
    )
    owner.report(config_codes.HIDDEN_WITHOUT_TAG, parameter, f"{fact}, but no policy tag is named for it", remedy)
