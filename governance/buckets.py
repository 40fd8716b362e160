"""A file at a gs:// or s3:// address, read through fsspec."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from governance.codes import config as codes
from governance.findings import Cause, InputError, ServiceError
from governance.model import Location, ancestors

_SECONDS = 30
_OPTIONS: dict[str, dict[str, Any]] = {
    "gs": {"requests_timeout": 4 * _SECONDS},
    "s3": {"config_kwargs": {"connect_timeout": _SECONDS, "read_timeout": _SECONDS}},
}


@dataclass(frozen=True)
class Address:
    url: str

    @classmethod
    def of(cls, text: str) -> "Address | None":
        scheme, separator, rest = text.partition("://")
        return cls(f"{scheme.lower()}://{rest}") if separator and scheme.lower() in _OPTIONS else None

    @property
    def name(self) -> str:
        return posixpath.basename(self.url)

    @property
    def parents(self) -> list["Address"]:
        """Nearest first, up to the bucket."""
        scheme, _, rest = self.url.partition("://")
        return [Address(f"{scheme}://{folder}") for folder in ancestors(rest, "/")]

    def exists(self) -> bool:
        """fsspec's own would take a refusal for a missing object."""
        try:
            with _bucket_of(self) as bucket:
                bucket.size(self.url)
        except FileNotFoundError:
            return False
        return True

    def __truediv__(self, name: str) -> "Address":
        return Address(posixpath.join(self.url, name))

    def __str__(self) -> str:
        return self.url


def fetch(address: Address, limit: int) -> bytes | None:
    """None if it is larger than the limit."""
    try:
        with _bucket_of(address) as bucket:
            if bucket.size(address.url) > limit:
                return None
            content: bytes = bucket.cat_file(address.url)
    except FileNotFoundError:
        raise InputError(codes.FILE_UNREADABLE(f"{address.name} does not exist.", at=Location(address.url))) from None
    return content


@contextmanager
def _bucket_of(address: Address) -> Iterator[Any]:
    """Any failure but a missing object becomes a finding."""
    scheme, at = address.url.partition(":")[0], Location(address.url)
    try:
        import fsspec

        yield fsspec.filesystem(scheme, skip_instance_cache=True, **_OPTIONS[scheme])
    except ImportError:
        remedy = f"Install pipeline-governance with its `{scheme}` extra."
        message = f"No reader for {scheme}:// is installed."
        finding = codes.FILE_UNREADABLE(message, remedy, at=at, cause=Cause.MISSING_EXTRA, about=scheme)
        raise InputError(finding) from None
    except FileNotFoundError:
        raise
    except Exception as error:
        # Only the kind of error, since its text can quote a signed request.
        message = f"{address.name} could not be fetched ({type(error).__name__})."
        remedy = "Check the credentials, and that the account may read the object. Then run again."
        raise ServiceError(codes.FETCH_FAILED(message, remedy, at=at)) from None
