"""Carrying out a plan against a server, and saying how far it got."""

from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from governance.catalogue.job import Job
from governance.catalogue.plan import CataloguePlan
from governance.catalogue.planner import make_plan
from governance.catalogue.privileges import require_privileges
from governance.catalogue.proposals import BATCH, Proposal, batched
from governance.catalogue.server import Conflict, Rejected, Server
from governance.catalogue.sinks import RestSink
from governance.catalogue.state import PAGES_A_REQUEST, ManagedState, read_state
from governance.codes import catalogue as codes
from governance.findings import Finding, ServiceError, count

_ATTEMPTS = 4
_MAX_REJECTIONS_IN_A_ROW = 20

Progress = CataloguePlan | list[Proposal] | Finding
"""A plan that is being started, proposals that have been stored, or a rejection."""


IsHandedOver = Callable[[Proposal], bool]
"""Whether a write is left to a recipe's sink, which may accept it now and fail later."""


class Delivery(NamedTuple):
    tables: int
    changed: int
    sent: int
    unsent: int
    findings: tuple[Finding, ...]
    handed_over: Iterable[Proposal] = ()
    """Empty unless the record holds them."""


def send(job: Job, sink: RestSink, *, verify: bool) -> Delivery:
    try:
        with sink.connect() as server:
            return deliver(job, server, verify=verify)
    except ServiceError as error:
        return Delivery(0, 0, 0, 0, error.findings)


def deliver(
    job: Job, server: Server, is_handed_over: IsHandedOver = lambda _: False, *, verify: bool = False
) -> Delivery:
    """Progress is counted as it is made, so that the figures are still true if the server fails."""
    plan, sent, unsent = CataloguePlan(ManagedState(), {}, (), 0, ()), 0, 0
    changed: set[str] = set()
    findings: list[Finding] = []
    try:
        for step in _attempts(job, server, is_handed_over):
            if isinstance(step, CataloguePlan):
                plan, unsent, findings = step, step.size, list(step.findings)
            elif isinstance(step, Finding):
                findings.append(step)
            else:
                changed |= {proposal.urn for proposal in step} & plan.changes.keys()
                sent += len(step)
                unsent -= len(step)
        if verify and not unsent:
            findings += _unverified(make_plan(job, server))
    except ServiceError as error:
        return Delivery(plan.tables, len(changed), sent, unsent, (*findings, *error.findings))
    handed_over = filter(is_handed_over, chain.from_iterable(plan.by_entity()))
    return Delivery(plan.tables, len(changed), sent, unsent, tuple(findings), handed_over)


def _attempts(job: Job, server: Server, is_handed_over: IsHandedOver) -> Iterator[Progress]:
    for attempt in range(_ATTEMPTS):
        plan = make_plan(job, server)
        yield plan
        intent = plan.intent()
        if attempt == 0 and (plan.size or intent):
            require_privileges(server, plan.samples())
        handed_over: set[str] = set()
        try:
            _save(intent, server)
            # Definitions go in requests of their own, as a validator reads only what is stored.
            definitions = _batches([each] for each in plan.definitions)
            entities = _batches(_own(plan, is_handed_over, handed_over))
            refused = yield from _write(chain(definitions, entities), plan, server)
            # What is handed over stays claimed until a later run sees it gone.
            _save(_final_record(job, plan, handed_over | refused.keys(), server), server)
        except Conflict:
            continue  # Another run is writing the record.
        except Rejected as refusal:
            raise ServiceError(codes.REJECTED(f"{server.name} rejected our record ({refusal}).")) from None
        if not any(refused.values()):
            return
    message = f"Someone else changed the same aspects in DataHub on each of {_ATTEMPTS} attempts."
    raise ServiceError(codes.FAILED(message, "Run `governance emit` again when the other job has ended."))


def _own(plan: CataloguePlan, is_handed_over: IsHandedOver, handed_over: set[str]) -> Iterator[list[Proposal]]:
    """Each entity's writes, less those that are handed over. Their entities are added to the set."""
    for writes in plan.by_entity():
        handed_over.update(each.urn for each in writes if is_handed_over(each))
        yield [each for each in writes if not is_handed_over(each)]


def _write(
    batches: Iterable[list[Proposal]], plan: CataloguePlan, server: Server
) -> Generator[Progress, None, dict[str, bool]]:
    """Returns the entities for which a write was refused, each with whether a conflict was the cause."""
    refused = {}
    rejections_in_a_row = 0
    for batch in batches:
        for part, refusal in _submit(batch, server):
            urn = part[0].urn
            if refusal is None:
                rejections_in_a_row = 0
                yield part
            elif isinstance(refusal, Conflict):
                refused[urn] = True
            else:
                refused.setdefault(urn, False)
                rejections_in_a_row += 1
                message = f"{server.name} rejected the {part[0].aspect} of {urn} ({refusal})."
                yield codes.REJECTED(message, table=plan.table_of(urn))
            if rejections_in_a_row == _MAX_REJECTIONS_IN_A_ROW:
                message = f"{server.name} rejected {rejections_in_a_row} proposals in a row, so the run stopped."
                raise ServiceError(codes.REJECTED(message))
    return refused


def _submit(batch: list[Proposal], server: Server) -> Iterator[tuple[list[Proposal], Rejected | None]]:
    try:
        server.send(batch)
    except Rejected as refusal:
        if len(batch) == 1:
            yield batch, refusal
            return
        # In halves, so that a bad proposal costs the others nothing, not even the same table's opt-out.
        yield from _submit(batch[: len(batch) // 2], server)
        yield from _submit(batch[len(batch) // 2 :], server)
    else:
        yield batch, None


def _final_record(job: Job, plan: CataloguePlan, unfinished: Collection[str], server: Server) -> list[Proposal]:
    touched = {urn: change for urn, change in plan.changes.items() if change.size or change.interim}
    if not touched:
        return []
    state = read_state(server.read, job.identity, plan.state.pipeline)
    entities = {}
    for urn, change in touched.items():
        intended = change.interim or change.managed
        final = intended if urn in unfinished else change.managed
        recorded = state.entities.get(urn)
        if recorded and recorded != intended:
            # Another run rewrote it meanwhile. What either of us set must stay claimed.
            their_claims, _ = recorded.unpack_claims()
            final = final.also_claiming(their_claims) if final else recorded
        entities[urn] = final
    return state.saving(entities)


def _save(pages: Sequence[Proposal], server: Server) -> None:
    for request in batched(pages, PAGES_A_REQUEST):
        server.send(request)


def _unverified(again: CataloguePlan) -> Iterator[Finding]:
    dangling = [finding for finding in again.findings if finding.code is codes.REFERENCE_UNKNOWN]
    if dangling:
        yield codes.NOT_VERIFIED(f"{count(len(dangling), 'reference')} to a domain or a term cannot be followed.")
    for proposal in again.proposals():
        message = f"{proposal.aspect} of {proposal.urn} does not read back as it was written."
        yield codes.NOT_VERIFIED(message, table=again.table_of(proposal.urn))


def _batches(writes: Iterable[list[Proposal]]) -> Iterator[list[Proposal]]:
    """An entity's proposals go together, so that a run cut short leaves no entity half written."""
    batch: list[Proposal] = []
    for proposals in writes:
        if batch and len(batch) + len(proposals) > BATCH:
            yield batch
            batch = []
        batch += proposals
    if batch:
        yield batch
