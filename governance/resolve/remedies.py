"""Config to paste, for the end of a finding's remedy."""

import json
import re
from collections.abc import Iterable

from governance.findings import Code
from governance.model import TableRef

_PLAIN = re.compile(r"(?!(?:yes|no|on|off|true|false|null)$)[a-z_][\w.-]*", re.IGNORECASE | re.ASCII)


def hide(table: TableRef | str, path: str, tag: str | None = None) -> str:
    """Without a tag, it takes policy_tags.hidden."""
    return _column_rule(table, [path], f"policy_tag: {_text(tag)}" if tag else "hidden: true")


def exempt(table: TableRef, *paths: str) -> str:
    return _column_rule(table, paths, "not_pii: REASON")


def declare(tables: Iterable[TableRef]) -> str:
    return block("tables:", *(f"  - match: {_text(table)}" for table in dict.fromkeys(tables)))


def waive(code: Code, table: TableRef, path: str | None = None) -> str:
    return waive_each(code, [table], path)


def waive_each(code: Code, tables: Iterable[TableRef], path: str | None = None) -> str:
    column = f"column: {_text(path)}, " if path else ""
    waivers = (f"    - {{code: {code.name}, table: {_text(table)}, {column}reason: REASON}}" for table in tables)
    return block("findings:", "  waive:", *waivers)


def taxonomy(title: str, project: str, location: str) -> str:
    name, *_, tag = (_text(part.strip()) for part in title.split("/"))
    return block(
        "taxonomies:",
        f"  - name: {name}",
        f"    project: {_text(project)}",
        f"    locations: [{_text(location)}]",
        "    tags:",
        f'      {tag}: {{readers: ["serviceAccount:PIPELINE@{project}.iam.gserviceaccount.com"]}}',
    )


def lineage_list(key: str, *items: object) -> str:
    return block("lineage:", f"  {key}:", *(f"    - {_text(item)}" for item in items))


def _column_rule(table: TableRef | str, paths: Iterable[str], setting: str) -> str:
    columns = (f"      {_text(path)}: {{{setting}}}" for path in paths)
    return block("tables:", f"  - match: {_text(table)}", "    columns:", *columns)


def block(*lines: str) -> str:
    return "".join(f"\n  {line}" for line in lines)


def _text(value: object) -> str:
    text = str(value)
    return text if _PLAIN.fullmatch(text) else json.dumps(text, ensure_ascii=False)
