"""${NAME} and ${NAME:-default}, from the environment, as in a DataHub recipe."""

import os
import re

VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def expand(text: str, seen: list[str] | None = None) -> str:
    """Raises ValueError for a variable that is unset or empty, and has no default. `seen` collects the values."""

    def value_of(found: re.Match[str]) -> str:
        name, default = found.groups()
        # A secret that is read from a file often ends with a newline.
        value = os.environ.get(name, "").strip()
        if not value and default is None:
            raise ValueError(f"The environment variable {name} is not set.")
        if value and seen is not None:
            seen.append(value)
        return value or default

    return VARIABLE.sub(value_of, text)
