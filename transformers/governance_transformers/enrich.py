"""The `pipeline_governance` transformer, which enriches what a stock source says instead of being erased by it."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.mcp_builder import mcps_from_mce
from datahub.emitter.serialization_helper import post_json_transform, pre_json_transform
from datahub.ingestion.api.common import EndOfStream, PipelineContext, RecordEnvelope
from datahub.ingestion.api.transform import Transformer
from datahub.metadata.schema_classes import MetadataChangeEventClass, MetadataChangeProposalClass, SchemaMetadataClass

from governance.catalogue.aspects import WRITTEN
from governance.catalogue.current import SourceAspects
from governance.catalogue.discovered import discovered_job
from governance.catalogue.job import Job
from governance.catalogue.proposals import Proposal
from governance.catalogue.server import to_sdk
from governance.catalogue.urns import type_of
from governance.codes.config import NOTHING_DECLARED, RULE_UNMATCHED
from governance.findings import Severity
from governance.ingestion import RecipeSettings, in_words, propose
from governance.model import Access
from governance_transformers.keys import add_keys
from governance_transformers.recipe import Entities

logger = logging.getLogger(__name__)

Envelope = RecordEnvelope[Any]
_DESCRIBING = ("datasetProperties", "schemaMetadata")
_ABOUT_RULES = (NOTHING_DECLARED, RULE_UNMATCHED)


class GovernanceTransformer(Transformer):
    """Holds back the aspects that we add to, and releases them, merged, at the end of the stream.

    DataHub's base classes will not do: they drop a record when a transformer raises, do not see patches, and
    overwrite an aspect that the source did not send.
    """

    def __init__(self, settings: RecipeSettings, ctx: PipelineContext) -> None:
        self._ctx = ctx
        self._job = settings.load()
        self._entities = Entities.of(self._job, ctx)
        self._takes_any_table = not self._job.config.sources
        self._described: set[str] = set()
        self._source_aspects: dict[str, SourceAspects] = {}
        self._held: list[Envelope] = []
        self._last_whole: dict[tuple[str, str], MetadataChangeProposalWrapper] = {}
        self._errors: list[str] = []

    @classmethod
    def create(cls, config_dict: dict[str, Any], ctx: PipelineContext) -> Self:
        return cls(RecipeSettings.model_validate(config_dict or {}), ctx)

    def transform(self, record_envelopes: Iterable[Envelope]) -> Iterator[Envelope]:
        for envelope in record_envelopes:
            if isinstance(envelope.record, EndOfStream):
                yield from self._finish(envelope)
                continue
            try:
                onward = [each for each in self._unpack(envelope) if not self._hold_back(each)]
            except Exception as error:
                self._errors.append(f"{envelope.metadata.get('workunit_id')} was passed on unchanged: {error!r}")
                onward = [envelope]
            yield from onward

    def _unpack(self, envelope: Envelope) -> list[Envelope]:
        record = envelope.record
        if isinstance(record, MetadataChangeEventClass) and type_of(record.proposedSnapshot.urn) == "dataset":
            return [RecordEnvelope(each, envelope.metadata) for each in mcps_from_mce(record)]
        if isinstance(record, MetadataChangeProposalClass) and not record.headers:
            return [RecordEnvelope(MetadataChangeProposalWrapper.try_from_mcpc(record) or record, envelope.metadata)]
        return [envelope]

    def _hold_back(self, envelope: Envelope) -> bool:
        """Notes what the record says, and keeps it if we may add to it. False if it is to go on at once."""
        record = envelope.record
        entity, aspect = getattr(record, "entityUrn", None), getattr(record, "aspectName", None)
        if not entity or not aspect or type_of(entity) not in WRITTEN:
            return False
        is_ours = entity in self._entities.tables or self._takes_any_table or type_of(entity) != "dataset"
        if is_ours and aspect in _DESCRIBING:
            self._described.add(entity)
        if is_ours and isinstance(record.aspect, SchemaMetadataClass):
            self._take_schema(entity, record.aspect)
        if aspect not in WRITTEN[type_of(entity)]:
            return False
        source = self._source_aspects.setdefault(entity, SourceAspects())
        if is_ours and isinstance(record, MetadataChangeProposalWrapper) and record.aspect:
            source.whole[aspect] = pre_json_transform(record.aspect.to_obj())
            self._last_whole[entity, aspect] = record
        else:
            source.patched.add(aspect)
        if is_ours:
            self._held.append(envelope)
        return is_ours

    def _take_schema(self, entity: str, schema: SchemaMetadataClass) -> None:
        """It gains its keys in passing, and only its paths and descriptions are kept."""
        table = self._entities.tables.get(entity)
        if table and table.access is not Access.NONE:
            add_keys(schema, entity, table, self._entities)
        fields = [{"fieldPath": each.fieldPath, "description": each.description} for each in schema.fields]
        self._source_aspects.setdefault(entity, SourceAspects()).whole["schemaMetadata"] = {"fields": fields}

    def _finish(self, end: Envelope) -> Iterator[Envelope]:
        """Every record goes on before the run is failed, and the end of the stream goes last."""
        added: list[Envelope] = []
        try:
            added = self._enrich()
        except Exception as error:
            self._errors.append(f"The records were passed on without being enriched: {error}")
        yield from (*self._held, *added, end)
        if self._errors:
            # The pipeline swallows every other kind of exception.
            raise RuntimeError("pipeline_governance: " + "\n".join(self._errors))

    def _enrich(self) -> list[Envelope]:
        if self._writes_first:
            for aspects in self._source_aspects.values():
                aspects.patched.clear()  # Those patches are held back, so ours can be conditional writes.
        return [envelope for job in self._jobs() for envelope in self._run(job)]

    @cached_property
    def _writes_first(self) -> bool:
        """Whether our own proposals go straight to the server. In the sink's batches, one refusal would cost all."""
        sink = self._ctx.pipeline_config.sink if self._ctx.pipeline_config else None
        return bool(self._ctx.graph) and (sink is None or sink.type == "datahub-rest")

    def _jobs(self) -> Iterator[Job]:
        """One job for the tables that the config names, and one for the source's other tables."""
        entities = self._entities
        job = replace(
            self._job,
            config=entities.config,
            source_aspects=self._source_aspects,
            family=entities.family,
            lowers_case=entities.naming.server_lowers_case,
        )
        named = {entity: table for entity, table in entities.tables.items() if entity in self._described}
        others = sorted(self._described - named.keys())
        if self._takes_any_table:
            # A rule that matches nothing here may be for another recipe's tables.
            findings = tuple(each for each in job.resolution.findings if each.code not in _ABOUT_RULES)
            job = replace(job, resolution=replace(job.resolution, findings=findings))
        if named or _is_emptied(job):
            yield replace(job, targets=named)
        elif not others:
            logger.warning("pipeline_governance: the source described none of the config's tables.")
        if others:
            yield discovered_job(job, others, entities.naming.settings.platform_instance)

    def _is_handed_over(self, proposal: Proposal) -> bool:
        return not self._writes_first or (proposal.urn, proposal.aspect) in self._last_whole

    def _run(self, job: Job) -> Iterator[Envelope]:
        """Merges what it can into the source's aspects, and gives the rest of what is for the sink."""
        proposals, findings = propose(job, self._ctx, self._is_handed_over)
        for finding in findings:
            if finding.severity is Severity.ERROR:
                self._errors.append(in_words(finding))
            else:
                logger.log(logging.getLevelNamesMapping()[finding.severity.name], "%s", in_words(finding))
        for proposal in proposals:
            held = self._last_whole.get((proposal.urn, proposal.aspect))
            if held and held.aspect:
                merged = json.loads(proposal.body)
                self._source_aspects[proposal.urn].whole[proposal.aspect] = merged
                held.aspect = type(held.aspect).from_obj(post_json_transform(merged))
            else:
                yield RecordEnvelope(to_sdk(proposal), {"workunit_id": f"{proposal.urn}-{proposal.aspect}"})


def _is_emptied(job: Job) -> bool:
    """Whether the config has lost its tables, so that what it set on them is to be removed."""
    if job.resolution.tables:
        return False
    # A config of globs never names a table, and only a name tells its record from another pipeline's.
    has_globs = job.config.tables or job.config.datahub.containers
    return bool(job.config.datahub.pipeline_name) or not has_globs
