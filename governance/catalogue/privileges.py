"""Whether the token may make a run's writes, found out without making any.

The server checks privileges first, and versions last. So a request for a version that cannot exist is refused
either way, and the refusal says which it was.
"""

from collections.abc import Iterable

from governance.catalogue.proposals import Proposal, upsert
from governance.catalogue.record import INDEX, encode_page
from governance.catalogue.server import Denied, Rejected, Server
from governance.catalogue.state import ASPECT
from governance.catalogue.urns import type_of
from governance.codes import catalogue as codes
from governance.findings import ServiceError

_NO_SUCH_VERSION = "999999999999"
_PROBE = f"{INDEX}.probe"


def require_privileges(server: Server, samples: Iterable[Proposal]) -> None:
    """`samples` has one write for each type of entity."""
    record = upsert(_PROBE, ASPECT, encode_page(_PROBE, {}))
    probes = [each._replace(if_version=_NO_SUCH_VERSION) for each in (record, *samples)]
    if not _is_denied(server, probes):
        return
    denied = [type_of(each.urn) for each in probes if _is_denied(server, [each])]
    raise ServiceError(
        codes.DENIED(
            f"The token may not edit these types of entity in {server.name}: {', '.join(denied)}. Nothing was sent.",
            "Give its user a policy with Edit Entity on all types of resource, or the Admin role. The Editor role "
            "does not cover platformResource, in which the record of what we set is kept.",
        )
    )


def _is_denied(server: Server, probes: list[Proposal]) -> bool:
    try:
        server.send(probes)
    except Rejected as refusal:
        return isinstance(refusal, Denied)
    return False
