"""One node of a manifest."""

import posixpath
import re
from dataclasses import dataclass

from governance.model import TableRef
from governance.sources.json_fields import Json, mapping, objects, text, texts

_HEADER_START = re.compile(r"\{%-?\s*+call\s++set_sql_header\s*+\(\s*+config\s*+\)\s*+-?%\}")
_HEADER_END = re.compile(r"\{%-?\s*+endcall\s*+-?%\}")


@dataclass(frozen=True, slots=True, eq=False)
class DbtNode:
    id: str
    role: str
    ref: TableRef
    data: Json
    config: Json

    @property
    def name(self) -> str:
        """As ref() takes it. With an alias or a version, its table has another."""
        return text(self.data, "name")

    @property
    def ephemeral(self) -> bool:
        return self.config.get("materialized") == "ephemeral"

    @property
    def materialized(self) -> str:
        return text(self.config, "materialized")

    @property
    def enabled(self) -> bool:
        return self.config.get("enabled") is not False

    @property
    def is_deferred(self) -> bool:
        """dbt 1.7 puts production's node in the place of one that it defers."""
        return self.data.get("deferred") is True

    @property
    def package(self) -> str:
        return text(self.data, "package_name")

    @property
    def is_python(self) -> bool:
        return self.data.get("language") == "python"

    @property
    def code(self) -> str:
        """As it is written, Jinja and all."""
        return text(self.data, "raw_code")

    @property
    def header_and_body(self) -> tuple[str, str]:
        """The template of its `set_sql_header`, and the code around that."""
        code = self.code
        start = _HEADER_START.search(code)
        end = start and _HEADER_END.search(code, start.end())
        if not (start and end):
            return "", code
        return code[start.end() : end.start()], code[: start.start()] + code[end.end() :]

    @property
    def query(self) -> str:
        return text(self.data, "compiled_code")

    @property
    def ctes(self) -> dict[str, str]:
        """By id, the ephemeral models that dbt has compiled into its query."""
        return {text(cte, "id"): text(cte, "sql") for cte in objects(self.data, "extra_ctes")}

    @property
    def relation(self) -> str:
        """Its table's name, as compiled SQL has it."""
        return text(self.data, "relation_name")

    @property
    def checksum(self) -> str:
        return text(mapping(self.data, "checksum"), "checksum")

    @property
    def macros(self) -> list[str]:
        return depends_on(self.data, "macros")

    @property
    def lacks_sql(self) -> bool:
        return self.role not in ("source", "seed") and self.enabled and not self.is_python and not self.query.strip()

    def is_version(self, wanted: object) -> bool:
        """With none wanted, ref() gives the latest. A node with no versions is its own latest."""
        return str(self.data.get("version")) == str(wanted or self.data.get("latest_version"))

    @property
    def folder(self) -> str | None:
        if self.role == "source":
            return "/".join(texts(self.data, "fqn")[1:-2]) or None
        return posixpath.dirname(text(self.data, "path").replace("\\", "/")) or None


def depends_on(data: Json, kind: str) -> list[str]:
    """The ids of the nodes, or of the macros, that a node or a macro uses."""
    return texts(mapping(data, "depends_on"), kind)
