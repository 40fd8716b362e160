"""The YAML to paste for faults that an edit of the config mends."""

import json

from governance.resolve.remedies import block
from governance.tag_names import EXAMPLE_TAG


def value(item: object) -> str:
    """JSON is YAML too, and keeps any text as text."""
    return json.dumps(item, ensure_ascii=False)


def hidden_tag(title: str = EXAMPLE_TAG) -> str:
    return block("policy_tags:", f"  hidden: {value(title)}")


def source(source_type: str, path: str) -> str:
    return block("sources:", f"  - {{type: {source_type}, path: {value(path)}}}")


def in_taxonomy(name: str, *lines: str) -> str:
    return block("taxonomies:", f"  - name: {value(name)}", *(f"    {line}" for line in lines))


def in_datahub(key: str, item: object) -> str:
    return block("datahub:", f"  {key}: {value(item)}")


def in_sink(sink_type: str, **settings: str) -> str:
    lines = (f"      {key}: {value(item)}" for key, item in settings.items())
    return block("datahub:", "  sink:", f"    type: {sink_type}", "    config:", *lines)
