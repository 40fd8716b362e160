"""${NAME} and ${NAME:-default}, from the environment, as in a DataHub recipe."""

import os
import re

VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class UnsetVariable(ValueError):
    def __init__(self, name: str) -> None:
        super().__init__(f"The environment variable {name} is not set.")
        self.name = name


def expand(text: str, seen: list[str] | None = None) -> str:
    """Raises UnsetVariable for one that is unset or empty, and has no default. `seen` collects the values."""

    def value_of(found: re.Match[str]) -> str:
        name, default = found.groups()
        # A secret that is read from a file often ends with a newline.
        value = os.environ.get(name, "").strip()
        if not value and default is None:
            raise UnsetVariable(name)
        if value and seen is not None:
            seen.append(value)
        return value or default

    return VARIABLE.sub(value_of, text)
