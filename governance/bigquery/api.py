"""BigQuery's metadata calls, on raw resources: the client's own schema types drop keys that they do not know."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

from google.api_core.exceptions import PreconditionFailed, from_http_response
from google.auth.credentials import AnonymousCredentials
from google.auth.transport.requests import AuthorizedSession
from google.cloud import bigquery
from google.cloud.bigquery.enums import DatasetView
from requests.adapters import HTTPAdapter

from governance.access import DataPolicy
from governance.bigquery.credentials import default_credentials
from governance.bigquery.emulators import bigquery_emulator, service_name
from governance.bigquery.failures import OddAnswer, is_not_found, with_data_policy_permissions
from governance.bigquery.pool import WORKERS
from governance.bigquery.resources import Resource, kind_of, sends_data_policies, time_in, to_authorised, to_table
from governance.bigquery.routines import Routine, to_routine
from governance.bigquery.service import Service
from governance.codes import config as codes
from governance.config import BigQuerySettings
from governance.findings import InputError, ServiceError
from governance.model import Authorised, TableRef

T = TypeVar("T")

_PAGE_SIZE = 1000
_DATA_POLICY_API = "https://bigquerydatapolicy.googleapis.com"
# The client puts names into the URL as they are. No real name holds these.
_NOT_A_NAME = re.compile(r"[/\\?#%$@*\x00-\x1f\ud800-\udfff]|^\.*$")
# Service does the retrying, so that retries are paced too.
NO_RETRY: Any = None


class Outdated(Exception):
    """The table was changed after it was read."""


@dataclass(frozen=True)
class DatasetListing:
    locations: dict[str, str]
    unreachable: tuple[str, ...]
    """Locations that did not answer, whose datasets are therefore missing."""


class ListedTable(NamedTuple):
    ref: TableRef
    created: datetime | None
    is_view: bool


class BigQuery(Service):
    def __init__(self, settings: BigQuerySettings) -> None:
        emulator = bigquery_emulator()
        super().__init__(service_name("BigQuery", emulator), settings)
        credentials, project = (AnonymousCredentials(), None) if emulator else default_credentials()
        session = AuthorizedSession(credentials, refresh_timeout=settings.timeout_seconds)
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(pool_maxsize=4 * WORKERS))
        # Every call names its project; the client only insists on having one.
        self.client = bigquery.Client(project or "unset", credentials, session)
        self._session, self._data_policy_api = session, emulator or _DATA_POLICY_API

    def get_table(self, ref: TableRef) -> Resource | None:
        """None if there is no such table."""

        def get(timeout: float) -> Resource:
            return _raw(self.client.get_table(_reference(ref), NO_RETRY, timeout))

        return self._get("tables.get", ref, get)

    def ignores_case(self, project: str, dataset: str) -> bool:
        def get(timeout: float) -> bool:
            reference = bigquery.DatasetReference(project, dataset)
            # The default view has the access list, which can take a further permission.
            return bool(self.client.get_dataset(reference, NO_RETRY, timeout, DatasetView.METADATA).is_case_insensitive)

        return self.call("datasets.get", f"read the dataset {project}.{dataset}", get)

    def authorised_by(self, project: str, dataset: str) -> Authorised:
        _require_names(project, dataset)

        def get(timeout: float) -> Authorised:
            reference = bigquery.DatasetReference(project, dataset)
            return to_authorised(self.client.get_dataset(reference, NO_RETRY, timeout).to_api_repr())

        return self.call("datasets.getIamPolicy", f"read the access list of {project}.{dataset}", get)

    def held_permissions(self, ref: TableRef, permissions: Sequence[str]) -> set[str]:
        """Those of these that the account has on the table, whether by a grant on it, its dataset or anything above."""

        def test(timeout: float) -> set[str]:
            answer = self.client.test_iam_permissions(_reference(ref), permissions, NO_RETRY, timeout)
            return set(answer.get("permissions", ()))

        return self._get("tables.testIamPermissions", ref, test) or set()

    def get_routine(self, ref: TableRef) -> Routine | None:
        """None if there is no such routine."""

        def get(timeout: float) -> Routine:
            reference = bigquery.DatasetReference(ref.project, ref.dataset).routine(ref.name)
            return to_routine(self.client.get_routine(reference, NO_RETRY, timeout).to_api_repr(), ref)

        return self._get("routines.get", ref, get)

    def _get(self, method: str, ref: TableRef, get: Callable[..., T]) -> T | None:
        try:
            return self.call(method, f"read {ref}", get, ref) if _can_exist(*ref) else None
        except ServiceError as error:
            if is_not_found(error):
                return None
            raise

    def patch_table(
        self, ref: TableRef, etag: str, patch: Resource, doing: str, on_attempt: Callable[[], object]
    ) -> Resource:
        """Write if the table is still as it was read, and return it as it is then."""
        table = bigquery.Table.from_api_repr({**patch, "tableReference": _reference(ref).to_api_repr(), "etag": etag})

        def update(timeout: float) -> Resource:
            on_attempt()
            return _raw(self.client.update_table(table, list(patch), retry=NO_RETRY, timeout=timeout))

        try:
            return self.call("tables.patch", doing, update, ref)
        except ServiceError as error:
            if isinstance(error.__cause__, PreconditionFailed):
                raise Outdated from error.__cause__
            if sends_data_policies(patch):
                raise ServiceError(with_data_policy_permissions(error.findings[0])) from error.__cause__
            raise

    def list_datasets(self, project: str) -> DatasetListing:
        """Hidden datasets too."""
        _require_names(project)
        unreachable: list[str] = []

        def read(page: Resource) -> list[tuple[str, str]]:
            unreachable.extend(page.get("unreachable", ()))
            datasets = page.get("datasets", ())
            return [(each["datasetReference"]["datasetId"], each.get("location", "")) for each in datasets]

        listing = partial(_raw_page, partial(self.client.list_datasets, project, include_all=True))
        locations = dict(self._items("datasets.list", f"list the datasets of {project}", listing, read))
        return DatasetListing(locations, tuple(dict.fromkeys(unreachable)))

    def list_tables(self, project: str, dataset: str) -> Iterator[TableRef]:
        return (each.ref for each in self.listing(project, dataset))

    def listing(self, project: str, dataset: str) -> Iterator[ListedTable]:
        _require_names(project, dataset)

        def listed(resource: Resource) -> ListedTable:
            ref = TableRef(project, dataset, resource["tableReference"]["tableId"])
            return ListedTable(ref, time_in(resource, "creationTime"), kind_of(resource).is_view)

        def read(page: Resource) -> list[ListedTable]:
            return list(map(listed, page.get("tables", ())))

        listing = partial(_raw_page, partial(self.client.list_tables, bigquery.DatasetReference(project, dataset)))
        yield from self._items("tables.list", f"list the tables of {project}.{dataset}", listing, read)

    def data_policies(self, project: str, location: str) -> list[DataPolicy]:
        """By plain REST, since Google's client for this API drops a policy's governance tag."""
        _require_names(project, location)
        url = f"{self._data_policy_api}/v2/projects/{project}/locations/{location}/dataPolicies"

        def get(token: str | None, timeout: float) -> Resource:
            response = self._session.get(url, params={"pageSize": _PAGE_SIZE, "pageToken": token}, timeout=timeout)
            if not response.ok:
                raise from_http_response(response)
            page: Resource = response.json()
            return page

        def read(page: Resource) -> list[DataPolicy]:
            return list(map(_to_data_policy, page.get("dataPolicies", ())))

        return list(self._items("dataPolicies.list", f"list the data policies of {project}", get, read))

    def _items(
        self, method: str, doing: str, get_page: Callable[..., Resource], read: Callable[[Resource], list[T]]
    ) -> Iterator[T]:
        def page_at(token: str | None, timeout: float) -> tuple[list[T], str | None]:
            page = get_page(token, timeout)
            if token and page.get("nextPageToken") == token:
                raise OddAnswer
            return read(page), page.get("nextPageToken")

        token = None
        while True:
            items, token = self.call(method, doing, partial(page_at, token))
            yield from items
            if not token:
                return


def _raw_page(listing: Callable[..., Any], token: str | None, timeout: float) -> Resource:
    pages = listing(page_token=token, page_size=_PAGE_SIZE, retry=NO_RETRY, timeout=timeout).pages
    page: Resource = next(pages).raw_page
    return page


def _to_data_policy(policy: Resource) -> DataPolicy:
    tag, mask = policy.get("dataGovernanceTag"), policy.get("dataMaskingPolicy") or {}
    return DataPolicy(
        policy.get("name", "").rpartition("/")[2],
        tag=f"{tag['key']}/{tag['value']}" if tag else policy.get("policyTag"),
        is_conditional=bool(policy.get("matchingCondition")),
        rule=mask.get("routine") or mask.get("predefinedExpression", "").lower() or None,
        grantees=tuple(policy.get("grantees", ())),
    )


def _raw(table: bigquery.Table) -> Resource:
    # to_api_repr() gives the same, through a deep copy that costs more than the request.
    resource = dict(table._properties)
    # A wrong shape must fail here, as this call's failure. Without an ETag, a write could not be conditional.
    to_table(resource)
    if not resource.get("etag"):
        raise OddAnswer
    return resource


def _reference(ref: TableRef) -> bigquery.TableReference:
    return bigquery.DatasetReference(ref.project, ref.dataset).table(ref.name)


def _can_exist(*names: str) -> bool:
    return not any(_NOT_A_NAME.search(name) for name in names)


def _require_names(*names: str) -> None:
    if not _can_exist(*names):
        raise InputError(codes.BAD_USAGE(f'"{".".join(names)}" is not a name that BigQuery allows.'))
