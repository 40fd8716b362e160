"""Resource names. A project goes by its id or its number, and both spellings find one resource."""

import re
from zlib import crc32

from governance.sandbox.protocol import invalid

_NAME = re.compile(
    r"projects/([^/]+)(?:(/locations/[^/]+)(/taxonomies/[^/]+(?:/policyTags/[^/]+)?|/dataPolicies/[^/]+)?)?"
)


def canonical(name: str) -> str:
    """The name with its project as a number, and its location in lower case."""
    found = _NAME.fullmatch(name)
    if not found:
        raise invalid(f'"{name}" is not a valid resource name.')
    project, location, rest = found.groups("")
    return f"projects/{project_number(project)}{location.lower()}{rest}"


def container(name: str) -> str:
    """The taxonomy of a tag, the location of a taxonomy or data policy, or the project of a location."""
    return name.rsplit("/", 2)[0]


def project_number(project: str) -> str:
    return project if project.isdecimal() else str(10**11 + crc32(project.encode()))
