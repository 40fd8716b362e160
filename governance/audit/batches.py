"""Small probes share a query, as thousands of queries would wait on BigQuery's quota and each bill its minimum."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from governance.audit.probe import Probe, Row
from governance.audit.sql import Query

# Few enough for BigQuery to plan easily, and to send again one by one.
_PROBES_A_QUERY = 20


class Batch(NamedTuple):
    """Probes that are sent together. Most often there is only one."""

    probes: Sequence[Probe]

    @property
    def is_shared(self) -> bool:
        return len(self.probes) > 1

    @property
    def subject(self) -> str:
        return "; ".join(probe.subject for probe in self.probes)

    @property
    def queries(self) -> Sequence[Query]:
        first = self.probes[0]
        if not self.is_shared:
            return first.queries
        parts = (_numbered(number, probe) for number, probe in enumerate(self.probes))
        return [first.queries[0]._replace(sql="\nUNION ALL\n".join(parts))]

    def split(self, rows: list[Row]) -> Iterator[tuple[Probe, list[Row]]]:
        """Each probe with its own rows."""
        if not self.is_shared:
            yield self.probes[0], rows
            return
        for number, probe in enumerate(self.probes):
            yield probe, [json.loads(row["answer"]) for row in rows if row["part"] == number]


def batched(probes: Iterable[Probe]) -> Iterator[Batch]:
    """A query runs in one region. One refused column fails all of it, so protected ones are kept apart."""
    alike: dict[tuple[str | None, bool], list[Probe]] = defaultdict(list)
    for probe in probes:
        if probe.is_small:
            alike[probe.queries[0].table.live.region, probe.reads_protected].append(probe)
        else:
            yield Batch([probe])
    for group in alike.values():
        for start in range(0, len(group), _PROBES_A_QUERY):
            yield Batch(group[start : start + _PROBES_A_QUERY])


def _numbered(number: int, probe: Probe) -> str:
    """As JSON, since the probes have different columns."""
    (query,) = probe.queries
    return f"SELECT {number} AS part, TO_JSON_STRING(counts) AS answer FROM (\n{query.sql}\n) AS counts"
