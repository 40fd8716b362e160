"""Between BigQuery's table resource and the model."""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from sys import intern
from typing import Any

from governance.model import Authorised, DatasetRef, ForeignKey, Kind, LiveColumn, LiveTable, TableRef, by_key
from governance.plan.changes import Aspect, Change

Resource = dict[str, Any]

_DAY_MS = 86_400_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
# Sending a tag back would need permission on it, and it may not be ours. Data policies are not known to stay.
_KEPT_IF_LEFT_OUT = ("policyTags", "dataGovernanceTagsInfo")
_KINDS = {
    "VIEW": Kind.VIEW,
    "MATERIALIZED_VIEW": Kind.MATERIALIZED_VIEW,
    "EXTERNAL": Kind.EXTERNAL,
    "SNAPSHOT": Kind.SNAPSHOT,
}


class Resources(Mapping[TableRef, Resource]):
    """Raw resources, kept compressed: every table's is held for the whole run, and few are looked at again."""

    def __init__(self) -> None:
        self._packed: dict[TableRef, bytes] = {}

    def __setitem__(self, ref: TableRef, resource: Resource) -> None:
        self._packed[ref] = zlib.compress(json.dumps(resource).encode(), level=1)

    def __getitem__(self, ref: TableRef) -> Resource:
        resource: Resource = json.loads(zlib.decompress(self._packed[ref]))
        return resource

    def __iter__(self) -> Iterator[TableRef]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)


def kind_of(resource: Resource) -> Kind:
    return _KINDS.get(resource.get("type", ""), Kind.TABLE)


def to_authorised(dataset: Resource) -> Authorised:
    def granted(kind: str) -> list[Resource]:
        return [entry[kind] for entry in dataset.get("access", ()) if kind in entry]

    def dataset_of(reference: Resource) -> DatasetRef:
        return reference["projectId"], reference["datasetId"]

    return Authorised(
        views=tuple(TableRef(*dataset_of(each), each["tableId"]) for each in granted("view")),
        routines=tuple(TableRef(*dataset_of(each), each["routineId"]) for each in granted("routine")),
        datasets=tuple(dataset_of(each["dataset"]) for each in granted("dataset")),
    )


def to_table(resource: Resource, ref: TableRef | None = None) -> LiveTable:
    """`ref` is the name that it was asked for by, which in a case-insensitive dataset may differ."""
    kind = kind_of(resource)
    if kind is Kind.EXTERNAL and _at(resource, "externalDataConfiguration", "connectionId"):
        kind = Kind.BIGLAKE
    query = _at(resource, "view", "query") or _at(resource, "materializedView", "query")
    partitioning = resource.get("timePartitioning")
    expiry = _at(resource, "timePartitioning", "expirationMs")
    base = _at(resource.get("cloneDefinition") or resource.get("snapshotDefinition"), "baseTableReference")
    return LiveTable(
        ref or to_ref(resource["tableReference"]),
        kind,
        description=resource.get("description") or None,
        columns=by_key(_columns(_at(resource, "schema", "fields") or ())),
        primary_key=tuple(_at(resource, "tableConstraints", "primaryKey", "columns") or ()) or None,
        foreign_keys=tuple(map(_foreign_key, _at(resource, "tableConstraints", "foreignKeys") or ())),
        labels=resource.get("labels") or {},
        retention_days=round(int(expiry) / _DAY_MS) if expiry else None,
        view_query=query or None,
        names_view_columns=bool(_at(resource, "view", "useExplicitColumnNames")),
        region=resource.get("location"),
        partition_column=None if partitioning is None else partitioning.get("field") or "_PARTITIONTIME",
        range_column=_at(resource, "rangePartitioning", "field"),
        clustering=tuple(_at(resource, "clustering", "fields") or ()),
        is_iceberg=bool(resource.get("biglakeConfiguration")),
        base=to_ref(base) if base else None,
        files=tuple(_at(resource, "externalDataConfiguration", "sourceUris") or ()),
        is_csv=_at(resource, "externalDataConfiguration", "sourceFormat") == "CSV",
        created=time_in(resource, "creationTime"),
        modified=time_in(resource, "lastModifiedTime"),
    )


def time_in(resource: Resource, key: str) -> datetime | None:
    return to_time(resource[key]) if resource.get(key) else None


def to_time(milliseconds: str | int) -> datetime:
    return _EPOCH + timedelta(milliseconds=int(milliseconds))


def _at(resource: Any, *keys: str) -> Any:
    for key in keys:
        resource = (resource or {}).get(key)
    return resource


def to_ref(reference: Resource) -> TableRef:
    return TableRef(reference["projectId"], reference["datasetId"], reference["tableId"])


def _columns(fields: Iterable[Resource], prefix: str = "") -> Iterator[LiveColumn]:
    for field in fields:
        path, type_name = prefix + field["name"], intern(field.get("type", "").upper())
        policies = _data_policies(field)
        yield LiveColumn(
            path,
            description=field.get("description") or None,
            type=_TYPES.get(type_name, type_name),
            repeated=field.get("mode") == "REPEATED",
            is_sized=bool(field.get("maxLength") or field.get("precision")),
            policy_tag=next(iter(_at(field, "policyTags", "names") or ()), None),
            other_protection="data policy" if policies else None,
            governance_tag=_governance_tag(field),
            data_policies=policies,
        )
        yield from _columns(field.get("fields") or (), f"{path}.")


def _data_policies(field: Resource) -> tuple[str, ...]:
    policies = _at(field, "dataPolicyList", "dataPolicies") or field.get("dataPolicies")
    return tuple(policy.get("name", "") for policy in policies) if policies else ()


def _governance_tag(field: Resource) -> str | None:
    tags = _at(field, "dataGovernanceTagsInfo", "dataGovernanceTags") or {}
    return next((f"{key}/{value}" for key, value in tags.items()), None)


def sends_data_policies(patch: Resource) -> bool:
    return any(column.other_protection for column in _columns(_at(patch, "schema", "fields") or ()))


def _foreign_key(key: Resource) -> ForeignKey:
    pairs = key.get("columnReferences") or ()
    return ForeignKey(
        tuple(pair["referencingColumn"] for pair in pairs),
        to_ref(key["referencedTable"]),
        tuple(pair["referencedColumn"] for pair in pairs),
        key.get("name"),
    )


def to_patch(resource: Resource, changes: Iterable[Change]) -> Resource:
    """The smallest PATCH body that makes these changes and keeps everything else."""
    patch: Resource = {}
    edits: dict[str, Resource] = {}
    key_changes = []
    for change in changes:
        if change.aspect is Aspect.LABEL:
            patch.setdefault("labels", {})[change.target] = change.new
        elif change.aspect in (Aspect.PRIMARY_KEY, Aspect.FOREIGN_KEY):
            key_changes.append(change)
        elif change.target is None:
            patch["description"] = change.new
        elif change.aspect is Aspect.DESCRIPTION:
            edits.setdefault(change.target.lower(), {})["description"] = change.new
        else:
            edits.setdefault(change.target.lower(), {})["policyTags"] = {"names": [change.new] if change.new else []}
    if edits:
        patch["schema"] = {**resource["schema"], "fields": _edited(resource["schema"]["fields"], edits)}
    if key_changes:
        patch["tableConstraints"] = _constraints(resource.get("tableConstraints") or {}, key_changes)
    return patch


def _edited(fields: Iterable[Resource], edits: Mapping[str, Resource], prefix: str = "") -> list[Resource]:
    result = []
    for field in fields:
        key = prefix + field["name"].lower()
        edited = {name: value for name, value in field.items() if name not in _KEPT_IF_LEFT_OUT} | edits.get(key, {})
        if field.get("fields"):
            edited["fields"] = _edited(field["fields"], edits, f"{key}.")
        result.append(edited)
    return result


def _constraints(current: Resource, changes: Iterable[Change]) -> Resource | None:
    """Only the half that changes is sent: a key whose parent was rebuilt would be refused if it were sent back."""
    patch: Resource = {}
    for change in changes:
        if change.aspect is Aspect.PRIMARY_KEY:
            patch["primaryKey"] = {"columns": list(change.new)} if isinstance(change.new, tuple) else None
            continue
        keys = [key for key in (current | patch).get("foreignKeys") or () if _foreign_key(key) != change.old]
        if isinstance(change.new, ForeignKey):
            keys.append(_foreign_key_resource(change.new, taken={key.get("name") for key in keys}))
        patch["foreignKeys"] = keys
    return patch if any((current | patch).values()) else None


def _foreign_key_resource(key: ForeignKey, taken: set[str | None]) -> Resource:
    # Always named: Google's Python client cannot read a table whose key has no name.
    name = stem = key.name or f"fk_{'_'.join(key.columns)}"
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return {
        "name": name,
        "referencedTable": dict(zip(("projectId", "datasetId", "tableId"), key.parent, strict=True)),
        "columnReferences": [
            {"referencingColumn": own, "referencedColumn": theirs}
            for own, theirs in zip(key.columns, key.parent_columns, strict=True)
        ],
    }
