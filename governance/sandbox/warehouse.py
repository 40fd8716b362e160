"""The stand-in's datasets and tables. Calling these methods directly bypasses the record, faults and permissions."""

import re
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from threading import RLock
from typing import Any

from governance.model import TableRef
from governance.sandbox.fields import fields_of, from_types, tags_of, walk, without_metadata
from governance.sandbox.job import now
from governance.sandbox.limits import check_keys, check_table, foreign_keys, primary_key
from governance.sandbox.patching import patched
from governance.sandbox.protocol import (
    Json,
    Refusal,
    duplicate,
    from_reference,
    invalid,
    not_found,
    table_id,
    without_empty,
)
from governance.sandbox.routines import Arguments, to_arguments, to_return_type
from governance.sandbox.taxonomies import Taxonomies
from governance.tag_names import same_tag

Name = str | TableRef
Columns = Mapping[str, str] | Iterable[Json]

STATISTICS = ("numRows", "numBytes", "lastModifiedTime")
_OUTPUT_ONLY = ("kind", "id", "etag", "tableReference", "type", "location", "creationTime", *STATISTICS)
_TYPE_BY_KEY = {
    "view": "VIEW",
    "materializedView": "MATERIALIZED_VIEW",
    "externalDataConfiguration": "EXTERNAL",
    "snapshotDefinition": "SNAPSHOT",
}
_RESTATED_BY_A_REBUILD = ("type", *_TYPE_BY_KEY, "timePartitioning", "rangePartitioning", "clustering")


@dataclass(frozen=True, slots=True)
class SandboxTable:
    """A write makes a new one, so readers need no lock."""

    resource: Json
    rows: list[Json]


@dataclass(slots=True)
class _Dataset:
    resource: Json
    tables: dict[str, SandboxTable] = field(default_factory=dict)
    routines: dict[str, Json] = field(default_factory=dict)

    def key(self, table: str) -> str:
        return table.lower() if self.resource.get("isCaseInsensitive") else table


class TableStore:
    def __init__(self, taxonomies: Taxonomies) -> None:
        self.page_size = 1000
        """The most that one page of a listing holds, whatever the caller asks for."""
        self.unreachable: set[str] = set()
        """Locations that datasets.list skips, and says that it skipped."""
        self._datasets: dict[str, _Dataset] = {}
        self._taxonomies = taxonomies
        self._lock = RLock()
        self._versions = count(1)
        taxonomies.on_delete.append(self._detach)

    def create_dataset(self, name: str, /, location: str = "europe-west2", **keys: Any) -> Json:
        """`name` is project.dataset. `keys` go into the resource, such as isCaseInsensitive or defaultCollation."""
        project, dataset = name.rsplit(".", 1)
        if not re.fullmatch(r"\w{1,1024}", dataset, re.ASCII):
            raise invalid(f'Invalid dataset ID "{dataset}". Dataset IDs must be alphanumeric (plus underscores).')
        resource = keys | {
            "kind": "bigquery#dataset",
            "id": f"{project}:{dataset}",
            "datasetReference": {"projectId": project, "datasetId": dataset},
            "location": location,
            "creationTime": str(now()),
        }
        with self._lock:
            if self._find_dataset(name):
                raise duplicate(f"Dataset {resource['id']}")
            self._datasets[name.lower() if keys.get("isCaseInsensitive") else name] = _Dataset(resource)
        return resource

    def dataset(self, name: str) -> Json:
        return self._dataset(name).resource

    def has_dataset(self, name: str) -> bool:
        return self._find_dataset(name) is not None

    def datasets(self, project: str) -> dict[str, Json]:
        resources = [each.resource for each in list(self._datasets.values())]
        own = [each for each in resources if each["datasetReference"]["projectId"] == project]
        return dict(sorted((each["datasetReference"]["datasetId"], each) for each in own))

    def drop_dataset(self, name: str, with_tables: bool) -> None:
        with self._lock:
            dataset = self._dataset(name)
            if dataset.tables and not with_tables:
                raise Refusal(400, "resourceInUse", f"Dataset {dataset.resource['id']} is still in use")
            del self._datasets[name if name in self._datasets else name.lower()]

    def create_table(
        self,
        name: Name,
        columns: Columns,
        rows: Iterable[Json] | None = None,
        location: str = "europe-west2",
        tags: Mapping[str, str] | None = None,
        **keys: Any,
    ) -> Json:
        """Make or replace a table, and its dataset if need be. No limit is checked, so any state can be set up.

        `columns` are GoogleSQL types by name, or REST fields, and `tags` are policy tags by dotted path. `keys` go into
        the resource, such as view, labels, timePartitioning or numBytes. `rows` are dictionaries, nested as the schema
        is. In them, a JSON column's string is JSON text, and the key _PARTITIONTIME gives the time of ingestion.
        """
        ref = _ref(name)
        fields = from_types(columns) if isinstance(columns, Mapping) else deepcopy(list(columns))
        by_path = {path.lower(): each for path, each in walk(fields)}
        for path, tag in (tags or {}).items():
            by_path[path.lower()]["policyTags"] = {"names": [tag]}
        with self._lock:
            if not self._find_dataset(_dataset_name(ref)):
                self.create_dataset(_dataset_name(ref), location)
            resource = self._new_table(ref, {"schema": {"fields": fields}, **deepcopy(keys)})
            return deepcopy(self._store(ref, resource, list(rows or [])))

    def create_routine(
        self,
        name: Name,
        body: str | None,
        *,
        kind: str = "SCALAR_FUNCTION",
        arguments: Arguments = (),
        language: str | None = "SQL",
        returns: str | None = None,
        **keys: Any,
    ) -> Json:
        """Make or replace a function or a procedure, and its dataset if need be. Queries cannot call it.

        `kind` is the API's routineType. `arguments` are types by name, such as {"OUT total": "INT64"}, or REST
        arguments, and `returns` is a type. A `body` of None is withheld. `keys` go into the resource.
        """
        ref = _ref(name)
        given = {
            "routineReference": {"projectId": ref.project, "datasetId": ref.dataset, "routineId": ref.name},
            "routineType": kind,
            "language": language,
            "arguments": to_arguments(arguments),
            "definitionBody": body,
            **(to_return_type(returns) if returns else {}),
        }
        resource = without_empty(given) | {"lastModifiedTime": str(now())} | keys
        with self._lock:
            if not self._find_dataset(_dataset_name(ref)):
                self.create_dataset(_dataset_name(ref))
            self._dataset(_dataset_name(ref)).routines[ref.name] = deepcopy(resource)
        return resource

    def routine(self, name: Name) -> Json:
        ref = _ref(name)
        routine = self._dataset(_dataset_name(ref)).routines.get(ref.name)
        if routine is None:
            raise not_found(f"Routine {table_id(ref)}")
        return deepcopy(routine)

    def insert(self, ref: TableRef, body: Json, rows: Iterable[Json] = (), replace: bool = False) -> Json:
        with self._lock:
            if not replace:
                self._require_free(ref)
            resource = self._new_table(ref, _writable(deepcopy(body)))
            self._check(resource, body)
            return self._store(ref, resource, list(rows))

    def rewrite(self, ref: TableRef, rows: list[Json], **keys: Any) -> None:
        """Give a table other rows, as a job does. `keys` replace those of the resource, and None removes one."""
        with self._lock:
            kept = {key: value for key, value in self.stored(ref).resource.items() if key not in STATISTICS}
            resource = {key: value for key, value in (kept | keys).items() if value is not None}
            if "schema" in keys:
                resource |= patched({}, {"schema": keys["schema"]})
                check_table(resource)
            self._store(ref, resource, rows)

    def rename(self, ref: TableRef, new: TableRef) -> None:
        with self._lock:
            old = self.stored(ref)
            if primary_key(old.resource):
                raise invalid(f"{old.resource['id']} has a primary key, so it cannot be renamed.")
            self._require_free(new)
            self._store(new, self._new_table(new, old.resource), old.rows)
            self.drop(ref)

    def edit(self, name: Name, patch: Json, *, if_match: str | None = None, replace: bool = False) -> Json:
        """Write as tables.patch does or, with `replace`, as tables.update does."""
        ref = _ref(name)
        patch = _writable(deepcopy(patch))
        with self._lock:
            old = self.stored(ref)
            if if_match not in (None, "*", old.resource["etag"]):
                raise Refusal(412, "conditionNotMet", "Precondition check failed.")
            kept = old.resource
            if replace:
                kept = {key: value for key, value in kept.items() if key in (*_OUTPUT_ONLY, "schema")}
            resource = patched(kept, patch)
            self._check(resource, patch)
            if primary_key(old.resource) not in ([], primary_key(resource)):
                self._check_unreferenced(resource)
            return deepcopy(self._store(ref, resource, old.rows))

    def rebuild(self, name: Name, columns: Columns | None = None) -> Json:
        """Do as CREATE OR REPLACE does: the rows and columns stay, and tags, descriptions, labels and keys go.

        `columns` gives it another schema. The keys of other tables that refer to it stay, but cannot be sent again
        until it has a primary key.
        """
        with self._lock:
            old = self.stored(name)
            kept = {key: old.resource[key] for key in _RESTATED_BY_A_REBUILD if key in old.resource}
            return self.create_table(name, columns or map(without_metadata, fields_of(old.resource)), old.rows, **kept)

    def drop(self, name: Name) -> None:
        """Delete a table, even if another's foreign key refers to it."""
        ref = _ref(name)
        with self._lock:
            self.stored(ref)
            dataset = self._dataset(_dataset_name(ref))
            del dataset.tables[dataset.key(ref.name)]

    def exists(self, ref: TableRef) -> bool:
        dataset = self._dataset(_dataset_name(ref))
        return dataset.key(ref.name) in dataset.tables

    def location(self, ref: TableRef) -> str:
        """Of the table's dataset. The table need not exist."""
        return str(self.dataset(_dataset_name(ref))["location"])

    def resource(self, name: Name) -> Json:
        """A copy of the table, as tables.get gives it."""
        return deepcopy(self.stored(name).resource)

    def tags(self, name: Name) -> dict[str, str]:
        """The policy tag of each column that has one, by dotted path."""
        return {path: tag for path, each in walk(fields_of(self.stored(name).resource)) for tag in tags_of(each)}

    def stored(self, name: Name) -> SandboxTable:
        ref = _ref(name)
        dataset = self._dataset(_dataset_name(ref))
        table = dataset.tables.get(dataset.key(ref.name))
        if table is None:
            raise not_found(f"Table {table_id(ref)}")
        return table

    def tables(self, dataset: str) -> list[SandboxTable]:
        with self._lock:
            tables = self._dataset(dataset).tables
            return [tables[name] for name in sorted(tables)]

    def _require_free(self, ref: TableRef) -> None:
        if self.exists(ref):
            raise duplicate(f"Table {table_id(ref)}")

    def _find_dataset(self, name: str) -> _Dataset | None:
        folded = self._datasets.get(name.lower())
        if folded and folded.resource.get("isCaseInsensitive"):
            return self._datasets.get(name, folded)
        return self._datasets.get(name)

    def _dataset(self, name: str) -> _Dataset:
        dataset = self._find_dataset(name)
        if dataset is None:
            raise not_found("Dataset " + ":".join(name.rsplit(".", 1)))
        return dataset

    def _new_table(self, ref: TableRef, body: Json) -> Json:
        dataset = self.dataset(_dataset_name(ref))
        resource = patched({}, body)
        collation = resource.get("defaultCollation", dataset.get("defaultCollation"))
        if collation:
            resource["defaultCollation"] = collation
            for _, each in walk(fields_of(resource)):
                if each["type"] == "STRING":
                    each.setdefault("collation", collation)
        resource.setdefault("type", next((kind for key, kind in _TYPE_BY_KEY.items() if key in body), "TABLE"))
        resource.setdefault("creationTime", str(now()))
        return resource | {
            "kind": "bigquery#table",
            "id": f"{dataset['id']}.{ref.name}",
            "tableReference": {**dataset["datasetReference"], "tableId": ref.name},
            "location": dataset["location"],
        }

    def _store(self, ref: TableRef, resource: Json, rows: list[Json]) -> Json:
        size = {"numRows": str(len(rows)), "numBytes": str(len(rows) * len(fields_of(resource)) * 16)}
        resource = size | resource | {"etag": f"etag{next(self._versions)}==", "lastModifiedTime": str(now())}
        dataset = self._dataset(_dataset_name(ref))
        if "expirationTime" in resource and int(resource["expirationTime"]) <= now():
            dataset.tables.pop(dataset.key(ref.name), None)
        else:
            dataset.tables[dataset.key(ref.name)] = SandboxTable(resource, rows)
        return resource

    def _check(self, resource: Json, sent: Json) -> None:
        check_table(resource)
        for tag in {tag for _, each in walk(fields_of(sent)) for tag in tags_of(each)}:
            self._taxonomies.check_usable(tag, resource["location"])

        def find(reference: Json) -> Json:
            is_itself = reference == resource["tableReference"]
            return resource if is_itself else self.stored(from_reference(reference)).resource

        if sent.get("tableConstraints"):
            check_keys(resource, sent["tableConstraints"].get("foreignKeys") or [], find)

    def _check_unreferenced(self, parent: Json) -> None:
        """Google does not say whether a referenced primary key can be replaced or dropped, so here it cannot."""
        for child in self._all_tables():
            if any(key["referencedTable"] == parent["tableReference"] for key in foreign_keys(child.resource)):
                raise invalid(f"The primary key of {parent['id']} is referenced by {child.resource['id']}.")

    def _detach(self, tag: str) -> None:
        with self._lock:
            for table in self._all_tables():
                resource = deepcopy(table.resource)
                for _, each in walk(fields_of(resource)):
                    if any(same_tag(held, tag) for held in tags_of(each)):
                        del each["policyTags"]
                if resource != table.resource:
                    self._store(from_reference(resource["tableReference"]), resource, table.rows)

    def _all_tables(self) -> list[SandboxTable]:
        return [table for dataset in self._datasets.values() for table in dataset.tables.values()]


def _ref(name: Name) -> TableRef:
    return TableRef.parse(name) if isinstance(name, str) else name


def _dataset_name(ref: TableRef) -> str:
    return f"{ref.project}.{ref.dataset}"


def _writable(body: Json) -> Json:
    return {key: value for key, value in body.items() if key not in _OUTPUT_ONLY}
