"""Where proposals go: a file, a server, or another of DataHub's sinks."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from pydantic import ValidationError

from governance.catalogue.plan import CataloguePlan
from governance.catalogue.proposals import Json, Proposal
from governance.codes import catalogue as codes
from governance.codes.config import CONFIG_INVALID, FILE_UNWRITABLE
from governance.config import Config
from governance.config.variables import UnsetVariable, expand
from governance.findings import Cause, InputError, ServiceError
from governance.hints import did_you_mean

if TYPE_CHECKING:
    from governance.catalogue.server import Server

_REST_DEFAULTS = {"timeout_sec": 20, "retry_max_times": 2, "retry_status_codes": [429, 502, 503, 504]}


@dataclass(frozen=True)
class FileSink:
    path: Path
    name: str
    nested_strings: bool = False

    def write(self, plan: CataloguePlan) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("w", encoding="ascii") as file:
                file.writelines(self._lines(plan))
        except OSError as error:
            raise InputError(FILE_UNWRITABLE(f"{self.name} cannot be written: {error.strerror}.")) from None

    def holds(self, plan: CataloguePlan) -> bool:
        with self.path.open(encoding="ascii", errors="replace") as file:
            return all(found == written for found, written in zip_longest(file, self._lines(plan)))

    def _lines(self, plan: CataloguePlan) -> Iterator[str]:
        """The stock file sink's format, a proposal a line."""
        yield "[\n"
        last = plan.size
        for number, proposal in enumerate(plan.proposals(), 1):
            ending = "\n" if number == last else ",\n"
            yield self._line(proposal) + ending
        yield "]\n"

    def _line(self, proposal: Proposal) -> str:
        if self.nested_strings:
            aspect = json.dumps({"value": proposal.body, "contentType": proposal.content_type})
        else:
            aspect = f'{{"json": {proposal.body}}}'
        return f'{json.dumps(proposal.envelope())[:-1]}, "aspect": {aspect}}}'


@dataclass(frozen=True)
class RestSink:
    name: str
    config: Json = field(repr=False)
    secrets: Sequence[str] = field(repr=False)

    @contextmanager
    def connect(self) -> Iterator[Server]:
        from datahub.ingestion.graph.client import DataHubGraph
        from datahub.ingestion.graph.config import DatahubClientConfig

        from governance.catalogue.server import Server

        settings = {key: value for key, value in self.config.items() if key in DatahubClientConfig.model_fields}
        # Rest.li, because the SDK's OpenAPI requests turn "create if absent" into an overwrite.
        with _failing(self.name):
            graph = DataHubGraph(DatahubClientConfig(**{**_REST_DEFAULTS, **settings, "openapi_ingestion": False}))
        with graph:
            yield Server.connect(graph, self.name, self.secrets)


@dataclass(frozen=True)
class OtherSink:
    """One that cannot be read back, such as Kafka."""

    name: str
    type: str
    config: Json = field(repr=False)

    def write(self, plan: CataloguePlan) -> None:
        from datahub.ingestion.api.common import PipelineContext, RecordEnvelope
        from datahub.ingestion.api.sink import NoopWriteCallback
        from datahub.ingestion.sink.sink_registry import sink_registry

        from governance.catalogue.server import to_sdk

        # Standard output is for the report.
        with (
            _failing(self.name),
            redirect_stdout(sys.stderr),
            sink_registry.get(self.type).create(self.config, PipelineContext("pipeline-governance")) as sink,
        ):
            for proposal in plan.proposals():
                sink.write_record_async(RecordEnvelope(to_sdk(proposal), {}), NoopWriteCallback())
        failures = len(sink.get_report().failures)
        if failures:
            raise ServiceError(codes.FAILED(f"{self.name} failed to take {failures:,} of {plan.size:,} proposals."))


def open_sink(config: Config) -> FileSink | RestSink | OtherSink | None:
    """Check the sink's settings, without reaching it. None if there is no sink."""
    sink = config.datahub.sink
    if sink is None:
        return None
    reader = _SinkReader(config)
    settings, sink_type = reader.expand(sink.config), sink.type.lower()
    if sink_type == "file" and "://" not in str(settings.get("filename")):
        reader.check_keys(settings, ("filename", "legacy_nested_json_string"))
        filename = settings.get("filename")
        if not isinstance(filename, str) or not filename.strip():
            reader.refuse("A file sink needs config.filename.")
        nested = bool(settings.get("legacy_nested_json_string"))
        return FileSink(config.resolve(filename), sink.config["filename"], nested)
    if sink_type == "datahub-lite":
        reader.refuse("datahub-lite drops patches without failing.", "Use a file, or a server.")
    reader.check_with_sdk(sink_type, settings)
    if sink_type != "datahub-rest":
        return OtherSink(f"the {sink_type} sink", sink_type, settings)
    if not re.match(r"https?://[^/\s]", settings["server"]):
        reader.refuse("config.server must start with http:// or https://.")
    headers = (settings.get("extra_headers") or {}).values()
    name = "DataHub at " + re.sub(r"//[^/]*@", "//", sink.config["server"])
    return RestSink(name, settings, [*reader.secrets, *headers])


@dataclass
class _SinkReader:
    """Its errors name settings and variables, never their values."""

    config: Config
    secrets: list[str] = field(default_factory=list)

    def expand(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.expand(each) for key, each in value.items() if each is not None}
        if isinstance(value, list):
            return [self.expand(each) for each in value]
        if not isinstance(value, str):
            return value
        # As in a recipe, a whole value may be a bare $NAME, if there is such a variable.
        bare = value.startswith("$") and value[1:] in os.environ
        try:
            return expand(f"${{{value[1:]}}}" if bare else value, self.secrets)
        except UnsetVariable as unset:
            self.refuse(str(unset), "Set it for the commands that emit.", Cause.UNSET_VARIABLE, unset.name)

    def check_keys(self, settings: Json, known: Collection[str]) -> None:
        for key in settings:
            if key not in known:
                self.refuse(f"config.{key} is not a setting of this sink.", did_you_mean(key, known))

    def check_with_sdk(self, sink_type: str, settings: Json) -> None:
        from governance.catalogue.sdk import silence

        silence()
        from datahub.configuration.common import ConfigurationError
        from datahub.ingestion.sink.sink_registry import sink_registry

        try:
            model = sink_registry.get(sink_type).get_config_class()
        except (KeyError, ConfigurationError, ImportError, AttributeError, ValueError):
            hint = did_you_mean(sink_type, set(sink_registry.mapping) - {sink_type})
            self.refuse(f'There is no sink "{sink_type}", or its extra of acryl-datahub is not installed.', hint)
        self.check_keys(settings, model.model_fields)
        try:
            model.model_validate(settings)
        except ValidationError as error:
            keys = sorted({".".join(["config", *map(str, each["loc"])]) for each in error.errors()})
            self.refuse(f"{', '.join(keys)} is missing or has a wrong value.")

    def refuse(self, problem: str, remedy: str | None = None, cause: Cause | None = None, about: str = "") -> NoReturn:
        at = self.config.where("datahub", "sink")
        raise InputError(CONFIG_INVALID(f"datahub.sink: {problem}", remedy, at=at, cause=cause, about=about)) from None


@contextmanager
def _failing(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Only the kind of error, since its text can quote a secret.
        raise ServiceError(codes.FAILED(f"Writing to {name} failed ({type(error).__name__}).")) from None
