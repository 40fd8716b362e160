"""Format 1 of the record that we keep in DataHub. It is released, so every stored position is written out here."""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from governance.catalogue.aspects import owner_type
from governance.catalogue.facts import Fact
from governance.catalogue.proposals import Json
from governance.codes import catalogue as codes
from governance.findings import Cause, ServiceError
from governance.model import TableRef

FORMAT = 1
INDEX = "urn:li:platformResource:pipeline-governance"


class Claim(NamedTuple):
    """Our note that we set a fact."""

    digests: tuple[str, ...]
    """Of the value that we set. While a change is on its way, of both the old and the new."""
    live: bool = False
    """It was learnt from BigQuery, so a run that does not read BigQuery cannot judge it."""
    displaced: str | None = None
    """Another source's value for the property, which comes back when ours goes."""


Claims = dict[Fact, Claim]
Overruled = dict[Fact, str]
"""Digests of what the config alone says and BigQuery corrected, so that an offline run does not undo that."""


@dataclass(frozen=True, slots=True)
class ManagedEntity:
    table: TableRef
    """The table that it stands for or belongs to. For a container, the name is "*"."""
    platform: str
    built: bool = False
    """The pipeline makes this table or, in a config that makes none, is its keeper."""
    declared: bool = True
    """False for a table that was found only in BigQuery."""
    live: bool = False
    """A run that read BigQuery wrote it."""
    rolls_up: tuple[str, ...] = ()
    """The tags that it gives to its container."""
    claimed: int = 0
    packed: str = ""
    """Its claims. Column lineage repeats long URNs, so they are unpacked for one entity at a time."""

    @classmethod
    def from_row(cls, row: Any) -> Self:
        (project, dataset, name), platform, built, declared, live, rolls_up, claimed, packed = row
        return cls(
            table=TableRef(project=str(project), dataset=str(dataset), name=str(name)),
            platform=str(platform),
            built=bool(built),
            declared=bool(declared),
            live=bool(live),
            rolls_up=tuple(map(str, rolls_up)),
            claimed=int(claimed),
            packed=str(packed),
        )

    def to_row(self) -> list[Any]:
        table = table_row(self.table)
        return [table, self.platform, self.built, self.declared, self.live, self.rolls_up, self.claimed, self.packed]

    def unpack_claims(self) -> tuple[Claims, Overruled]:
        if not self.packed:
            return {}, {}
        with refusing_damage():
            claim_rows, overruled_rows = unpack(self.packed)
            claims = {
                Fact(kind=kind, name=name, on=owner_type(on)): Claim(
                    digests=tuple(digests), live=live, displaced=displaced
                )
                for (kind, name, on), (digests, live, displaced) in claim_rows
            }
            return claims, {Fact(kind=kind, name=name, on=on): value for (kind, name, on), value in overruled_rows}

    def with_claims(self, claims: Claims, overruled: Overruled) -> Self:
        claim_rows = sorted(
            ((fact.kind, fact.name, fact.on), (claim.digests, claim.live, claim.displaced))
            for fact, claim in claims.items()
        )
        overruled_rows = sorted(((fact.kind, fact.name, fact.on), value) for fact, value in overruled.items())
        return replace(self, claimed=len(claims), packed=pack([claim_rows, overruled_rows]))

    def also_claiming(self, more: Mapping[Fact, Claim]) -> Self:
        own, overruled = self.unpack_claims()
        claims = {**more, **own}
        for fact in more.keys() & own.keys():
            digests = tuple(dict.fromkeys((*more[fact].digests, *own[fact].digests)))
            claims[fact] = own[fact]._replace(digests=digests)
        return self.with_claims(claims, overruled)


def table_row(table: TableRef) -> list[str]:
    return [table.project, table.dataset, table.name]


def encode_page(page: str, content: Json) -> Json:
    blob = json.dumps({"format": FORMAT, "content": pack(content)})
    value = {"blob": blob, "contentType": "JSON"}
    return {"resourceType": "pipeline-governance", "primaryKey": page.rpartition(":")[2], "value": value}


def decode_page(aspect: Json) -> Json:
    document = json.loads(aspect["value"]["blob"])
    if document["format"] != FORMAT:
        message = f"The record of what we set in DataHub has format version {document['format']}, not {FORMAT}."
        raise ServiceError(
            codes.RECORD_UNREADABLE(message, "Upgrade pipeline-governance.", cause=Cause.OTHER_RECORD_FORMAT)
        )
    return dict(unpack(document["content"]))


def digest(value: str) -> str:
    return value and hashlib.blake2b(value.encode(errors="surrogatepass"), digest_size=6).hexdigest()


def pack(content: Any) -> str:
    return base64.b64encode(zlib.compress(json.dumps(content).encode())).decode()


def unpack(packed: str) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(packed)))


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, zlib.error) as error:
        message = f"The record of what we set in DataHub, which starts at {INDEX}, is damaged."
        remedy = "Delete the platform resources whose URNs start so, then run once with datahub.adopt_existing."
        raise ServiceError(codes.RECORD_UNREADABLE(message, remedy)) from error
