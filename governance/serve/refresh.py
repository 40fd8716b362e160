"""Reads the pipeline's inputs in the background, so that an event need not wait for them."""

import logging
import time
from collections.abc import Sequence

from governance.findings import Stop
from governance.model import BIGQUERY, TableRef
from governance.resolve.project import Project
from governance.resolve.shards import is_wildcard
from governance.serve.repair import Repairer

_log = logging.getLogger(__name__)
_FEWEST_INPUTS = 200
"""Fewer are read quickly enough once a burst has come."""
_AT_ONCE = 8
"""So that half of the quota is left for events."""
_PAUSE_SECONDS = 60


def keep_fresh(project: Project, repairer: Repairer) -> None:
    inputs = {ref for table in project.tables.values() if table.platform == BIGQUERY for ref in table.upstreams}
    if len(inputs) >= _FEWEST_INPUTS:
        read_gently([ref for ref in sorted(inputs) if not is_wildcard(ref)], repairer)
    while True:
        time.sleep(_PAUSE_SECONDS)
        read_gently(repairer.upstreams.due(), repairer)


def read_gently(refs: Sequence[TableRef], repairer: Repairer) -> None:
    try:
        for start in range(0, len(refs), _AT_ONCE):
            repairer.read_upstreams(refs[start : start + _AT_ONCE])
    except Stop as error:
        _log.warning("The pipeline's inputs were not read. %s", error)
