"""A file at a gs:// or s3:// address, read through fsspec."""

import posixpath
from dataclasses import dataclass
from typing import Any

from governance.codes import config as codes
from governance.findings import InputError, ServiceError
from governance.model import Location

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

    def __truediv__(self, name: str) -> "Address":
        return Address(posixpath.join(self.url, name))

    def __str__(self) -> str:
        return self.url


def fetch(address: Address, limit: int) -> bytes | None:
    """None if it is larger than the limit."""
    scheme, at = address.url.partition(":")[0], Location(address.url)
    try:
        import fsspec

        bucket = fsspec.filesystem(scheme, skip_instance_cache=True, **_OPTIONS[scheme])
        if bucket.size(address.url) > limit:
            return None
        content: bytes = bucket.cat_file(address.url)
    except ImportError:
        remedy = f"Install pipeline-governance with its `{scheme}` extra."
        raise InputError(codes.FILE_UNREADABLE(f"No reader for {scheme}:// is installed.", remedy, at=at)) from None
    except FileNotFoundError:
        raise InputError(codes.FILE_UNREADABLE(f"{address.name} does not exist.", at=at)) from None
    except Exception as error:
        # Only the kind of error, since its text can quote a signed request.
        message = f"{address.name} could not be fetched ({type(error).__name__})."
        remedy = "Check the credentials, and that the account may read the object. Then run again."
        raise ServiceError(codes.FETCH_FAILED(message, remedy, at=at)) from None
    return content
