"""One job, and its REST resource."""

import time
from dataclasses import dataclass, field

from governance.model import TableRef
from governance.sandbox.protocol import Json, Refusal, to_reference

_KINDS = ("query", "copy", "extract", "load")


def now() -> int:
    return time.time_ns() // 1_000_000


@dataclass(slots=True)
class Job:
    project: str
    id: str
    user: str
    configuration: Json
    location: str | None = None
    """None until something that the job names gives it one."""
    parent: str | None = None
    session: str | None = None
    transaction: str | None = None
    created: int = field(default_factory=now)
    ended: int = 0
    """Both times are in milliseconds since the epoch."""
    statement_type: str | None = None
    destination: TableRef | None = None
    referenced: list[TableRef] = field(default_factory=list)
    bytes_processed: int = 0
    bytes_billed: int = 0
    statistics: Json = field(default_factory=dict)
    """The keys of statistics.query that only some statements have."""
    children: int = 0
    rows: list[Json] = field(default_factory=list)
    failure: Refusal | None = None
    polls_left: int = 0

    @property
    def kind(self) -> str:
        for kind in _KINDS:
            if kind in self.configuration:
                return kind
        raise ValueError(f"A job's configuration needs one of {', '.join(_KINDS)}.")

    @property
    def region(self) -> str:
        return self.location or "US"

    @property
    def reference(self) -> Json:
        return {"projectId": self.project, "jobId": self.id, "location": self.region}

    @property
    def principal(self) -> str:
        kind = "serviceAccount" if self.user.endswith(".gserviceaccount.com") else "user"
        return f"{kind}:{self.user}"

    @property
    def error(self) -> Json | None:
        return {"reason": self.failure.reason, "message": self.failure.message} if self.failure else None

    @property
    def cache_hit(self) -> bool | None:
        if self.statement_type in (None, "SCRIPT"):
            return None
        return bool(self.statistics.get("cacheHit"))

    def describe(self) -> Json:
        settings = self.configuration[self.kind]
        if self.destination:
            settings = {**settings, "destinationTable": to_reference(self.destination)}
        statistics: Json = {"creationTime": str(self.created), "startTime": str(self.created)}
        if self.parent:
            statistics["parentJobId"] = self.parent
        if self.session:
            statistics["sessionInfo"] = {"sessionId": self.session}
        if self.transaction:
            statistics["transactionInfo"] = {"transactionId": self.transaction}
        resource = {
            "kind": "bigquery#job",
            "id": f"{self.project}:{self.region}.{self.id}",
            "jobReference": self.reference,
            "user_email": self.user,
            "principal_subject": self.principal,
            "configuration": {**self.configuration, "jobType": self.kind.upper(), self.kind: settings},
        }
        if self.polls_left:
            return resource | {"statistics": statistics, "status": {"state": "RUNNING"}}
        status: Json = {"state": "DONE"}
        if self.failure:
            status |= {"errorResult": self.error, "errors": [self.error]}
        return resource | {"statistics": statistics | self._final_statistics(), "status": status}

    def query_statistics(self) -> Json:
        statistics = {
            "statementType": self.statement_type,
            "referencedTables": [to_reference(table) for table in self.referenced] or None,
            "totalBytesProcessed": str(self.bytes_processed),
            "totalBytesBilled": str(self.bytes_billed),
            "cacheHit": self.cache_hit,
        }
        return {key: value for key, value in statistics.items() if value is not None} | self.statistics

    def _final_statistics(self) -> Json:
        statistics: Json = {"endTime": str(self.ended)}
        if self.children:
            statistics["numChildJobs"] = str(self.children)
        if self.kind == "query":
            statistics["query"] = self.query_statistics()
        return statistics
