"""A stand-in for DataHub's metadata service on loopback, for the real REST emitter to talk to."""

import json
import re
from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy
from threading import Event, RLock
from typing import Any, Self
from urllib.parse import parse_qs, unquote, urlsplit

from governance.sandbox.datahub_patch import BadPatch, apply_patch
from governance.sandbox.datahub_rules import EDITOR_MAY_EDIT, Invalid, Write, completed, is_skipped, validated
from governance.sandbox.http import Request, serve_http
from governance.sandbox.protocol import Json, Refusal

_MAX_REQUEST_BYTES = 16 * 2**20
_MAX_BATCH = 200
_MAX_PAGE = 100
_INGEST = ("/aspects?action=ingestProposalBatch", "/aspects?action=ingestProposal")


class Refused(Refusal):
    """Raise it from a hook to answer with this status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, "", message)

    def as_json(self) -> Json:
        return {"status": self.status, "message": self.message}


class DataHubStandIn:
    """Holds aspects in memory, and takes writes in the server's order: privileges, validators, the queue, versions.

    Inside a `with` block, its address is `url`. It reports `version`, and has that release's validators and patch
    faults. Given a `token`, it answers 401 to any other, except at /config. Port 0 means any free port.
    """

    def __init__(self, *, version: str = "v1.7.0", token: str | None = None, port: int = 0) -> None:
        self.token = token
        self.config: Json = {
            "noCode": "true",
            "patchCapable": True,
            "statefulIngestionCapable": True,
            "versions": {"acryldata/datahub": {"version": version}},
            "datahub": {"serverType": "prod", "serverEnv": "core"},
        }
        """The reply of /config."""
        self.entities: dict[str, dict[str, Json]] = {}
        """By URN, then by the aspect's name."""
        self.proposals: list[Json] = []
        """Every proposal of every batch that was accepted."""
        self.requests: list[str] = []
        """The verb and the path of each."""
        self.before_write: Callable[[list[Json]], None] = lambda proposals: None
        """Sees each batch first. A test may raise Refused here, or write as another client would."""
        self.hang = False
        """Answer nothing until the server stops."""
        self.refused_paths: dict[str, int] = {}
        """The status for requests that start so, as from a server or a proxy that lacks them."""
        self._version = tuple(map(int, re.findall(r"\d+", version)[:3]))
        self.is_editor = False
        """The token has the Editor role, and not Admin, so it gets 403 for a type outside EDITOR_MAY_EDIT."""
        self.batch_consumer = self._version > (1, 6, 0)
        """The queue's proposals are applied in one transaction, which one bad proposal fails."""
        self.is_queue_paused = False
        """Asynchronous writes wait until `consume` is called."""
        self.failed: list[Write] = []
        """What the queue has dropped, of which no client is told."""
        self._queue: list[Write] = []
        self._versions: dict[tuple[str, str], int] = {}
        self._port, self._lock, self._closing = port, RLock(), Event()

    def __enter__(self) -> Self:
        self._running = ExitStack()
        address = self._running.enter_context(serve_http(self._serve, self._port, _MAX_REQUEST_BYTES))
        self.url = f"http://{address}"
        return self

    def __exit__(self, *error: object) -> None:
        self._closing.set()
        self._running.close()

    def aspect(self, urn: str, name: str) -> Json:
        """A copy, which is empty if the aspect is absent."""
        return deepcopy(self.entities.get(urn, {}).get(name, {}))

    def put(self, urn: str, name: str, value: Json) -> None:
        """Write as a person or another source would."""
        with self._lock:
            self.entities.setdefault(urn, {})[name] = value
            self._versions[urn, name] = self._versions.get((urn, name), 0) + 1

    def tags(self, urn: str) -> set[str]:
        """By name, and not by URN."""
        return {each["tag"].removeprefix("urn:li:tag:") for each in self.aspect(urn, "globalTags").get("tags", ())}

    def owners(self, urn: str) -> set[str]:
        """The ids of users and groups."""
        return {each["owner"].split(":", 3)[3] for each in self.aspect(urn, "ownership").get("owners", ())}

    def properties(self, urn: str) -> dict[str, str]:
        """The custom properties of a dataset or a container."""
        return dict(self.aspect(urn, f"{urn.split(':')[2]}Properties").get("customProperties", {}))

    def answer(self, verb: str, target: str, authorization: str | None, body: Any) -> Any:
        self.requests.append(f"{verb} {target}")
        if self.hang:
            self._closing.wait()
        url = urlsplit(target)
        query = parse_qs(url.query)
        if url.path == "/config":
            return self.config
        if self.token and authorization != f"Bearer {self.token}":
            raise Refused(401, "Unauthorized to perform this action.")
        for start, status in self.refused_paths.items():
            if target.startswith(start):
                raise Refused(status, "Not offered")
        if verb == "POST" and target in _INGEST:
            proposals = body.get("proposals") or [body["proposal"]]
            self.before_write(proposals)
            with self._lock:
                self._ingest(proposals, is_async=body.get("async") == "true")
            return {"value": "success"}
        with self._lock:
            match verb, url.path.strip("/").split("/"), query.get("action"):
                case "POST", ["aspects"], ["getTimeseriesAspectValues"]:
                    return {"value": {"values": []}}
                case "POST", ["openapi", "v3", "entity", "platformResource", _], _ if self._version < (0, 15):
                    raise Refused(400, "Failed to find entity with name platformResource in EntityRegistry")
                case "POST", ["openapi", "v3", "entity", _, "batchGet"], _:
                    return [self._entity(each["urn"], list(each)) for each in body if each["urn"] in self.entities]
                case "GET", ["openapi", "v3", "entity", entity_type], _:
                    return self._scroll(entity_type, query["aspects"], int(query.get("scrollId", ["0"])[0]))
                case "GET", ["aspects", urn], _:
                    name = query["aspect"][0]
                    value = self.aspect(unquote(urn), name)
                    if value:
                        return {"aspect": {f"com.linkedin.common.{name[0].upper()}{name[1:]}": value}}
        raise Refused(404, "Not found")

    def _serve(self, request: Request) -> Any:
        if request.content is None:
            raise Refused(413, "The request is too large")
        try:
            body = json.loads(request.content or "null")
            return self.answer(request.verb, request.target, request.headers["Authorization"], body)
        except Invalid as error:
            raise Refused(422, f"Failed to validate MCP due to: {error}") from error
        except BadPatch as error:
            raise Refused(500, f"java.lang.RuntimeException: {error}") from error
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise Refused(400, f"{type(error).__name__}: {error}") from error

    def _entity(self, urn: str, names: list[str]) -> Json:
        return {"urn": urn} | {
            name: {"value": value, "systemMetadata": {"version": str(self._versions[urn, name])}}
            for name, value in self.entities[urn].items()
            if name in names
        }

    def _scroll(self, entity_type: str, names: list[str], start: int) -> Json:
        urns = [urn for urn in self.entities if urn.split(":")[2] == entity_type]
        urns = [urn for urn in urns if not self.entities[urn].get("status", {}).get("removed")]
        end = start + _MAX_PAGE
        page = {"entities": [self._entity(urn, names) for urn in urns[start:end]]}
        return {**page, "scrollId": str(end)} if urns[end:] else page

    def consume(self) -> None:
        """Apply what is in the queue. An exception costs its whole transaction."""
        with self._lock:
            queued, self._queue = self._queue, []
            transactions = [queued] if self.batch_consumer else [[write] for write in queued]
            for transaction in transactions:
                try:
                    self._commit(transaction, is_async=True)
                except (BadPatch, Invalid):
                    self.failed += transaction

    def _ingest(self, proposals: list[Json], *, is_async: bool) -> None:
        if len(proposals) > _MAX_BATCH:
            raise Refused(413, f"More than {_MAX_BATCH} proposals")
        writes = list(map(_parsed, proposals))
        for write in writes:
            if self.is_editor and write.entity_type not in EDITOR_MAY_EDIT:
                raise Refused(403, f"User is unauthorized to modify entity {write.urn}")
        writes = [write for write in writes if not is_skipped(write, self._version)]
        for write in writes:
            if write.change != "PATCH":
                validated(write.aspect, write.value, self.aspect, self._version)
        if is_async:
            self._queue += writes
        else:
            self._commit(writes, is_async=False)
        self.proposals += proposals
        if is_async and not self.is_queue_paused:
            self.consume()

    def _commit(self, writes: list[Write], *, is_async: bool) -> None:
        """Each builds on the one before it, before any is refused. So a patch can store what a dropped CREATE held."""
        latest: dict[tuple[str, str], Json] = {}
        staged: dict[tuple[str, str], Json] = {}
        for write in writes:
            stored = self.entities.get(write.urn, {}).get(write.aspect)
            value = write.value
            if write.change == "PATCH":
                value = apply_patch(write.aspect, latest.get(write.key, stored), value, self._version)
            latest[write.key] = validated(write.aspect, value, self.aspect, self._version)
            problem = self._failed_precondition(write, exists=stored is not None)
            if problem and not is_async:
                raise Invalid(problem)
            if problem:
                self.failed.append(write)
            elif write.change != "CREATE" or stored is None:
                staged[write.key] = completed(write.aspect, latest[write.key])
        for (urn, name), value in staged.items():
            if value != self.entities.get(urn, {}).get(name):
                self.put(urn, name, value)

    def _failed_precondition(self, write: Write, *, exists: bool) -> str | None:
        version = str(self._versions.get(write.key, -1))
        expected = write.headers.get("If-Version-Match", version)
        if expected != version:
            return f"Expected version {expected}, actual version {version}"
        is_quiet = write.headers.get("If-None-Match") == "*" and self._version >= (0, 15)
        if write.change == "CREATE" and exists and not is_quiet:
            return "Cannot perform CREATE since the aspect already exists."
        return None


def _parsed(proposal: Json) -> Write:
    value, headers = json.loads(proposal["aspect"]["value"]), proposal.get("headers") or {}
    return Write(proposal["entityUrn"], proposal["aspectName"], proposal["changeType"], value, headers)
