import json
from typing import Any

import typer


def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from governance import codes
    from governance.config import Config

    document = Config.model_json_schema()
    definitions = document["$defs"]
    # The codes are checked by a function, of which pydantic can say nothing to an editor.
    adjustable = sorted(name for name, code in codes.by_name().items() if code.is_adjustable)
    definitions["FindingCode"] = {"enum": adjustable}
    code: dict[str, Any] = {"$ref": "#/$defs/FindingCode"}
    definitions["Waiver"]["properties"]["code"] = code
    definitions["FindingSettings"]["properties"]["severity"]["propertyNames"] = code
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "governance.yaml"}
    # The heading goes first, and its title wins over pydantic's.
    typer.echo(json.dumps(heading | document | heading, indent=2))
