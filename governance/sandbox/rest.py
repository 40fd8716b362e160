"""BigQuery's REST methods: their routes, permissions and listings."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import unquote

from pydantic.alias_generators import to_camel

from governance.model import TableRef
from governance.sandbox.data_policies import DataPolicies
from governance.sandbox.fields import fields_of, select, walk
from governance.sandbox.gate import Gate
from governance.sandbox.http import MAX_REQUEST_BYTES, Request
from governance.sandbox.jobs import Jobs
from governance.sandbox.protocol import USER_HEADER, ApiCall, Json, Refusal, invalid, not_found, page, without_empty
from governance.sandbox.warehouse import STATISTICS, TableStore

_PROJECT = "/bigquery/v2/projects/([^/]+)"
_DATASET = f"{_PROJECT}/datasets/([^/]+)"
_TABLE = f"{_DATASET}/tables/([^/]+)"

_LISTED_OF_DATASET = ("kind", "id", "datasetReference", "labels", "friendlyName", "location")
_LISTED_OF_TABLE = (
    *("kind", "id", "tableReference", "friendlyName", "type", "labels", "creationTime", "expirationTime"),
    *("timePartitioning", "rangePartitioning", "clustering"),
)


class RestApi:
    def __init__(self, warehouse: TableStore, jobs: Jobs, data_policies: DataPolicies, gate: Gate) -> None:
        self._warehouse, self._gate, self._faults = warehouse, gate, gate.faults
        self._data_policies = data_policies
        self._routes: list[tuple[str, str, str, Callable[..., Json]]] = [
            ("GET", _TABLE, "tables.get", self._get_table),
            ("PATCH", _TABLE, "tables.patch", self._write_table),
            ("PUT", _TABLE, "tables.update", self._write_table),
            ("DELETE", _TABLE, "tables.delete", self._delete_table),
            ("POST", f"{_TABLE}:testIamPermissions", "tables.testIamPermissions", self._test_permissions),
            ("GET", f"{_DATASET}/tables", "tables.list", self._list_tables),
            ("POST", f"{_DATASET}/tables", "tables.insert", self._insert_table),
            ("GET", f"{_DATASET}/routines/([^/]+)", "routines.get", self._get_routine),
            ("GET", _DATASET, "datasets.get", self._get_dataset),
            ("DELETE", _DATASET, "datasets.delete", self._delete_dataset),
            ("GET", f"{_PROJECT}/datasets", "datasets.list", self._list_datasets),
            ("POST", f"{_PROJECT}/datasets", "datasets.insert", self._insert_dataset),
            ("POST", f"{_PROJECT}/jobs", "jobs.insert", jobs.insert),
            ("POST", f"/upload{_PROJECT}/jobs", "jobs.insert", jobs.insert),
            ("GET", f"{_PROJECT}/jobs", "jobs.list", jobs.list_jobs),
            ("GET", f"{_PROJECT}/jobs/([^/]+)", "jobs.get", jobs.get),
            ("POST", f"{_PROJECT}/jobs/([^/]+)/cancel", "jobs.cancel", jobs.cancel),
            ("POST", f"{_PROJECT}/queries", "jobs.query", jobs.query),
            ("GET", f"{_PROJECT}/queries/([^/]+)", "jobs.getQueryResults", jobs.get_query_results),
            ("GET", "/v2/projects/([^/]+)/locations/([^/]+)/dataPolicies", "dataPolicies.list", self._list_policies),
        ]

    def answer(self, request: Request) -> Json:
        content, upload = _parts(request)
        body = _body(content)
        rebuild = re.fullmatch(r"/sandbox/rebuild/(.+\..+\..+)", request.path)
        if rebuild and request.verb == "POST":
            return _well_formed(self._warehouse.rebuild, unquote(rebuild[1]))
        for verb, pattern, method, handler in self._routes:
            found = verb == request.verb and re.fullmatch(pattern, request.path)
            if found:
                parts = [unquote(part) for part in found.groups()]
                call = ApiCall(method, ".".join(parts), body, request.params, request.headers["If-Match"])
                call.user, call.upload = request.headers.get(USER_HEADER, call.user), upload
                return self._gate.admit(call, partial(_well_formed, handler, call, *parts))
        raise not_found(f"The sandbox does not serve {request.verb} {request.path}")

    def _list_datasets(self, call: ApiCall, project: str) -> Json:
        show_hidden = call.params.get("all", "").lower() == "true"
        unreachable = {location.lower() for location in self._warehouse.unreachable}
        datasets = [
            dataset
            for name, dataset in self._warehouse.datasets(project).items()
            if (show_hidden or not name.startswith("_"))
            and dataset["location"].lower() not in unreachable
            and self._faults.allows("bigquery.datasets.get", f"{project}.{name}")
        ]
        listing = self._listing(call, "datasets", datasets, _LISTED_OF_DATASET)
        if unreachable and not call.params.get("pageToken"):
            listing["unreachable"] = sorted(self._warehouse.unreachable)
        return {"kind": "bigquery#datasetList", **listing}

    def _get_dataset(self, call: ApiCall, *_: str) -> Json:
        self._faults.require(call.table, "bigquery.datasets.get")
        resource = self._warehouse.dataset(call.table)
        if call.params.get("datasetView") == "METADATA":
            return {key: value for key, value in resource.items() if key != "access"}
        # As in an organisation that has turned on enable_fine_grained_dataset_acls_option.
        self._faults.require(call.table, "bigquery.datasets.getIamPolicy")
        return resource

    def _insert_dataset(self, call: ApiCall, project: str) -> Json:
        self._faults.require(project, "bigquery.datasets.create")
        name = f"{project}.{call.body['datasetReference']['datasetId']}"
        return self._warehouse.create_dataset(name, **{"location": "US", **call.body})

    def _delete_dataset(self, call: ApiCall, *_: str) -> Json:
        self._faults.require(call.table, "bigquery.datasets.delete")
        self._warehouse.drop_dataset(call.table, call.params.get("deleteContents", "").lower() == "true")
        return {}

    def _list_tables(self, call: ApiCall, *_: str) -> Json:
        self._faults.require(call.table, "bigquery.tables.list")
        tables = [table.resource for table in self._warehouse.tables(call.table)]
        listing = self._listing(call, "tables", tables, _LISTED_OF_TABLE)
        return {"kind": "bigquery#tableList", "totalItems": len(tables), **listing}

    def _get_table(self, call: ApiCall, *ref: str) -> Json:
        self._faults.require(call.table, "bigquery.tables.get")
        resource = self._warehouse.stored(TableRef(*ref)).resource
        if call.params.get("view") == "BASIC":
            # Google does not say that this view's ETag can be used for a write, so here it cannot.
            resource = {key: value for key, value in resource.items() if key not in STATISTICS}
            resource["etag"] += "-basic"
        if call.params.get("selectedFields"):
            fields = select(resource["schema"]["fields"], call.params["selectedFields"].split(","))
            resource = {**resource, "schema": {"fields": fields}}
        return resource

    def _test_permissions(self, call: ApiCall, project: str, dataset: str, table: str) -> Json:
        """It takes no permission itself. Nothing is held on a table that does not exist."""
        asked = call.body["permissions"]
        if any("*" in permission for permission in asked):
            raise invalid("Permissions with wildcards are not allowed.")
        has_dataset = self._warehouse.has_dataset(f"{project}.{dataset}")
        exists = has_dataset and self._warehouse.exists(TableRef(project, dataset, table))
        held = [permission for permission in asked if exists and self._faults.allows(permission, call.table)]
        return {"permissions": held} if held else {}

    def _get_routine(self, call: ApiCall, *ref: str) -> Json:
        self._faults.require(call.table, "bigquery.routines.get")
        return self._warehouse.routine(TableRef(*ref))

    def _insert_table(self, call: ApiCall, project: str, dataset: str) -> Json:
        self._faults.require(call.table, "bigquery.tables.create", *_column_permissions(call.body))
        return self._warehouse.insert(TableRef(project, dataset, call.body["tableReference"]["tableId"]), call.body)

    def _write_table(self, call: ApiCall, *parts: str) -> Json:
        ref = TableRef(*parts)
        needed = ["bigquery.tables.update", "bigquery.tables.get", *_column_permissions(call.body)]
        self._faults.require(call.table, *needed)
        partitioned = self._warehouse.stored(ref).resource.keys() & {"timePartitioning", "rangePartitioning"}
        self._gate.spend(f"table update operations for {ref}", 50 if partitioned else 5, 10)
        return self._warehouse.edit(ref, call.body, if_match=call.if_match, replace=call.method == "tables.update")

    def _delete_table(self, call: ApiCall, *ref: str) -> Json:
        self._faults.require(call.table, "bigquery.tables.delete")
        self._warehouse.drop(TableRef(*ref))
        return {}

    def _list_policies(self, call: ApiCall, project: str, location: str) -> Json:
        """Version 2, which the sandbox serves at BigQuery's address. It includes the policies of version 1."""
        self._faults.require(project, "bigquery.dataPolicies.list")
        size = min(int(call.params.get("pageSize", 50)), self._warehouse.page_size)
        policies = self._data_policies.in_location(f"projects/{project}/locations/{location}")
        shown, token = page([_camel_case(policy) for policy in policies], call.params.get("pageToken"), size)
        return without_empty({"dataPolicies": shown, "nextPageToken": token})

    def _listing(self, call: ApiCall, name: str, resources: list[Json], keys: tuple[str, ...]) -> Json:
        size = min(int(call.params.get("maxResults", 50)), self._warehouse.page_size)
        shown, token = page(resources, call.params.get("pageToken"), size)
        listed = [{key: each[key] for key in keys if key in each} for each in shown]
        return without_empty({name: listed, "nextPageToken": token})


def _parts(request: Request) -> tuple[bytes, bytes | None]:
    """The request's JSON, and the file that is uploaded with it."""
    if request.content is None:
        raise Refusal(413, "invalid", f"Request payload size exceeds the limit: {MAX_REQUEST_BYTES} bytes.")
    if request.params.get("uploadType") != "multipart":
        return request.content, None
    parts = request.content.split(f"\r\n--{request.headers.get_boundary()}".encode())
    if len(parts) != 3:
        raise invalid("A multipart upload must have two parts.")
    content, upload = (part.partition(b"\r\n\r\n")[2] for part in parts[:2])
    return content, upload


def _body(content: bytes) -> Json:
    with suppress(ValueError, RecursionError):
        body = json.loads(content or "{}")
        if isinstance(body, dict):
            return body
    raise invalid("Invalid JSON payload received.")


def _column_permissions(body: Json) -> list[str]:
    """Sending a key takes its permission, even if its value is unchanged."""
    sent = {key for _, field in walk(fields_of(body)) for key in field}
    needed = []
    if "policyTags" in sent:
        needed += ["bigquery.tables.setCategory", "datacatalog.taxonomies.get"]
    if sent & {"dataPolicies", "dataPolicyList"}:
        needed += ["bigquery.tables.setColumnDataPolicy", "bigquery.dataPolicies.attach"]
    if "dataGovernanceTagsInfo" in sent:
        needed.append("resourcemanager.tagValueBindings.create")
    return needed


def _camel_case(message: Json) -> Json:
    return {to_camel(key): _camel_case(value) if isinstance(value, dict) else value for key, value in message.items()}


def _well_formed(handler: Callable[..., Json], *arguments: object) -> Json:
    """Handlers take the shape of a request for granted; one of another shape is the caller's fault."""
    try:
        return handler(*arguments)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise invalid(f"Invalid request: {error!r}") from error
