"""A DataHub server, through the SDK's REST client. Every failure is a ServiceError that holds no secret."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from types import UnionType
from typing import Any, Self, TypeVar
from urllib.parse import quote

import requests
from datahub.cli.cli_utils import fixup_gms_url
from datahub.configuration.common import OperationalError
from datahub.emitter.rest_emitter import EmitMode
from datahub.ingestion.graph.client import DataHubGraph
from datahub.metadata.schema_classes import GenericAspectClass, MetadataChangeProposalClass

from governance.catalogue.proposals import BATCH, Aspects, Proposal, StoredAspect, batched
from governance.catalogue.urns import type_of
from governance.catalogue.writes import Mode
from governance.codes import catalogue as codes
from governance.deadline import within
from governance.findings import Cause, Finding, ServiceError

T = TypeVar("T")

# Earlier servers throw on a first patch to an aspect.
_PATCHES_FROM = (1, 7)
# Earlier ones have no platform resources, and skip our form of patch without a word.
_OLDEST = (0, 15)
_OLDEST_TO_PATCH = (1, 1)
_SCROLL_PAGE = 1000
_MAX_SCROLL_PAGES = 1000
_NOT_OFFERED = (404, 405, 501)
_RETRY = "Check datahub.sink and the server, then run `governance emit`."


class Rejected(Exception):
    """The server is well, but will not take these proposals."""


class Conflict(Rejected):
    """Someone changed an aspect after we read it."""


class Denied(Rejected):
    """The token lacks a privilege."""


def to_sdk(proposal: Proposal) -> MetadataChangeProposalClass:
    aspect = GenericAspectClass(value=proposal.body.encode(), contentType=proposal.content_type)
    return MetadataChangeProposalClass(aspect=aspect, **proposal.envelope())


class Server:
    lowers_case = False
    _patches = False
    _version: tuple[int, ...] = ()

    def __init__(self, graph: DataHubGraph, name: str, secrets: Sequence[str]) -> None:
        self._graph, self.name = graph, name
        self.limits: dict[str, Finding] = {}
        """What we asked for and the server does not offer."""
        self._secrets = sorted(filter(None, (*secrets, graph.config.token)), key=len, reverse=True)
        timeout, retries = graph.config.timeout_sec or 30, graph.config.retry_max_times
        retries = 4 if retries is None else retries
        # The client's timeout is for one read of the socket, which a trickle or a long Retry-After never reaches.
        self._deadline = timeout * (retries + 2) + 2 ** (retries + 1)

    @classmethod
    def connect(cls, graph: DataHubGraph, name: str = "DataHub", secrets: Sequence[str] = ()) -> Self:
        server = cls(graph, name, secrets)
        config = server._call("asked for its version", lambda: dict(server._request("GET", "/config")))
        if config.get("noCode") != "true":
            message = f"{name} is not a DataHub metadata service."
            remedy = "Name the metadata service (usually port 8080, or /api/gms), not the web interface."
            raise ServiceError(codes.FAILED(message, remedy, cause=Cause.NOT_METADATA_SERVICE))
        server.lowers_case = config.get("datasetUrnNameCasing") is True
        server._version = server._call("asked for its version", _version_of, config)
        server._require(_OLDEST, "0.15.0 or later is needed", "Upgrade it.")
        server._patches = server._version >= _PATCHES_FROM and config.get("patchCapable") is not False
        return server

    def _require(self, oldest: tuple[int, ...], need: str, remedy: str, cause: Cause | None = None) -> None:
        if self._version and self._version < oldest:
            version = ".".join(map(str, self._version))
            raise ServiceError(codes.TOO_OLD(f"{self.name} is version {version}, and {need}.", remedy, cause=cause))

    def write_mode(self, setting: str) -> Mode:
        if setting == "patch":
            need = "`write_mode: patch` needs 1.1 or later"
            self._require(_OLDEST_TO_PATCH, need, "Leave that setting out.", Cause.TOO_OLD_TO_PATCH)
        if setting != "auto":
            return Mode(setting)
        return Mode.PATCH if self._patches else Mode.MERGE

    def read(self, entities: Sequence[str], aspects: Sequence[str]) -> dict[str, Aspects]:
        """Those of the entities, all of one type, that have any of the aspects. Values stay raw, so nothing is lost."""
        found: dict[str, Aspects] = {}
        for batch in batched(entities, BATCH):
            held = None if "batches" in self.limits else self._call("read", self._read_batch, batch, aspects)
            if held is None:
                held = {entity: self._call("read", self._read_singly, entity, aspects) for entity in batch}
            found |= {entity: each for entity, each in held.items() if each}
        return found

    def read_mixed(self, entities: Collection[str], by_type: Mapping[str, Sequence[str]]) -> dict[str, Aspects]:
        found: dict[str, Aspects] = {}
        for entity_type, aspects in by_type.items():
            found |= self.read(sorted(entity for entity in entities if type_of(entity) == entity_type), aspects)
        return found

    def scroll(self, entity_type: str, aspects: Sequence[str]) -> Iterator[tuple[str, Aspects]]:
        """Every entity of a type, or none if the server or the token cannot list them."""

        def fetch(cursor: str | None) -> tuple[dict[str, Aspects], str | None]:
            params = {"aspects": list(aspects), "count": _SCROLL_PAGE, "scrollId": cursor}
            page = self._request("GET", f"/openapi/v3/entity/{entity_type}", params, absent=(400, 403, *_NOT_OFFERED))
            if page is None:
                self.limits["listing"] = codes.LIMITED(
                    f"{self.name} would not list its entities, so owners, domains and terms were found only by id.",
                    "Let the token search them. Or write their URNs, or add owners to datahub.owners.aliases.",
                    cause=Cause.LISTING_REFUSED,
                )
                return {}, None
            return _entities(page.get("entities", []), aspects), page.get("scrollId")

        cursor = None
        for _ in range(_MAX_SCROLL_PAGES):
            found, cursor = self._call(f"asked to list each {entity_type}", fetch, cursor)
            yield from found.items()
            if not cursor:
                return

    def send(self, proposals: Sequence[Proposal]) -> None:
        """Returns once they are stored: the server's default is to accept first, and perhaps fail later."""

        def emit() -> None:
            try:
                self._graph.emit_mcps([to_sdk(proposal) for proposal in proposals], emit_mode=EmitMode.SYNC_PRIMARY)
            except OperationalError as error:
                status, said = _status(error), self._scrub(str(error.info.get("message")))
                if status == 412 or (status and "Expected version" in said):
                    raise Conflict(said) from None
                if status == 403:
                    raise Denied(f"{status}: {said[:300]}") from None
                # A patch that throws is a 500.
                if status in (400, 409, 413, 422, 500):
                    raise Rejected(f"{status}: {said[:300]}") from None
                raise

        self._call("written to", emit)

    def _read_batch(self, entities: Sequence[str], aspects: Sequence[str]) -> dict[str, Aspects] | None:
        body = [{"urn": entity, **{aspect: {} for aspect in aspects}} for entity in entities]
        path = f"/openapi/v3/entity/{type_of(entities[0])}/batchGet"
        answer = self._request("POST", path, {"systemMetadata": "true"}, body, absent=_NOT_OFFERED)
        if isinstance(answer, list):
            return _entities(answer, aspects)
        self.limits["batches"] = codes.LIMITED(
            f"{self.name} does not offer /openapi/v3, so aspects were read one by one. That is slow, and an edit "
            "made between our read and our write can be overwritten.",
            "If a proxy stands before the server, let that path through.",
        )
        return None

    def _read_singly(self, entity: str, aspects: Sequence[str]) -> Aspects:
        found = {}
        for aspect in aspects:
            path = f"/aspects/{quote(entity, safe='')}"
            answer = self._request("GET", path, {"aspect": aspect, "version": 0}, absent=(404,))
            if answer:
                (value,) = answer["aspect"].values()  # Under the name of its class.
                found[aspect] = StoredAspect(dict(value))
        return found

    def _request(self, method: str, path: str, params: Any = None, body: Any = None, absent: Sequence[int] = ()) -> Any:
        """None if the status is one of those that mean absent."""
        data = None if body is None else json.dumps(body)
        url = fixup_gms_url(self._graph.config.server) + path
        # The oldest SDK that we support has no public name for its session.
        response = self._graph._session.request(method, url, params=params, data=data)
        if response.status_code in absent:
            return None
        response.raise_for_status()
        return response.json()

    def _call(self, doing: str, function: Callable[..., T], *arguments: Any) -> T:
        try:
            return within(self._deadline, lambda: function(*arguments))
        except Rejected:
            raise
        except Exception as error:
            raise ServiceError(_explain(error, f"{self.name} could not be {doing}")) from None

    def _scrub(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text


def _version_of(config: dict[str, Any]) -> tuple[int, ...]:
    """Empty if it is not known. DataHub Cloud numbers its versions apart."""
    if config.get("datahub", {}).get("serverEnv") == "cloud":
        return ()
    found = re.match(r"v?(\d+)\.(\d+)", config.get("versions", {}).get("acryldata/datahub", {}).get("version") or "")
    return tuple(map(int, found.groups())) if found else ()


def _entities(answer: Any, aspects: Sequence[str]) -> dict[str, Aspects]:
    return {
        entity["urn"]: {
            name: StoredAspect(dict(entity[name]["value"]), (entity[name].get("systemMetadata") or {}).get("version"))
            for name in aspects
            if entity.get(name)
        }
        for entity in answer
    }


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _status(error: BaseException) -> int | None:
    responses = (each.response for each in _causes(error) if isinstance(each, requests.HTTPError))
    return next((response.status_code for response in responses if response is not None), None)


def _explain(error: Exception, failed: str) -> Finding:
    """In our own words: the client's can quote the address or the token."""
    status = _status(error)

    def finding(problem: str, remedy: str = _RETRY, cause: Cause | None = None) -> Finding:
        return codes.FAILED(f"{failed}: {problem}.", remedy, cause=cause, http_status=status)

    def is_from(kind: type | UnionType) -> bool:
        return any(isinstance(each, kind) for each in _causes(error))

    if status in (401, 403):
        return finding(f"it refused the token ({status})", "Check the token, and that it may read and edit metadata.")
    if status:
        return finding(f"it answered {status}")
    if is_from(requests.exceptions.SSLError):
        return finding("its certificate is not trusted", cause=Cause.UNTRUSTED_CERTIFICATE)
    if is_from(TimeoutError | requests.Timeout):
        return finding("it did not answer in time")
    if is_from(requests.ConnectionError):
        return finding("the connection failed")
    if is_from(requests.exceptions.InvalidHeader):
        return finding("the token or a header holds a character that cannot be sent", cause=Cause.UNSENDABLE_HEADER)
    return finding(f"its answer was not understood ({type(error).__name__})")
