"""The config block that gives a Dataform action's columns their policy tags."""

import json
from collections.abc import Sequence
from typing import Any

from governance.model import ResolvedColumn


def config_block(heading: str, columns: Sequence[ResolvedColumn]) -> str:
    tree: dict[str, Any] = {}
    for column in columns:
        settings = tree
        for name in column.path.split("."):
            settings = settings.setdefault("columns", {}).setdefault(name, {})
        if column.description:
            settings["description"] = column.description
        settings["bigqueryPolicyTags"] = [column.decision.tag]
    return f"// {heading}\nconfig {json.dumps(tree, indent=2)}"
