"""Names, and strict parsing by the SDK, for the tests of what goes to DataHub."""

import json
import re
from textwrap import dedent

from support.paths import DOCS

OPT_IN = "dc_display_in_catalogue"
CONTAINER = "urn:li:container:79556eaad0015b7a9b206e5b1441264b"  # p.d


def dataset(name, platform="bigquery", env="PROD"):
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},{env})"


def tag_list(*names):
    return {"tags": [{"tag": f"urn:li:tag:{name}"} for name in names]}


def field_tags(hub, urn):
    fields = hub.aspect(urn, "editableSchemaMetadata").get("editableSchemaFieldInfo", ())
    found = {}
    for field in fields:
        tags = field.get("globalTags", {}).get("tags")
        if tags:
            found[field["fieldPath"]] = {each["tag"].removeprefix("urn:li:tag:") for each in tags}
    return found


def field_descriptions(hub, urn):
    fields = hub.aspect(urn, "editableSchemaMetadata").get("editableSchemaFieldInfo", ())
    return {each["fieldPath"]: each["description"] for each in fields if "description" in each}


def replay(hub, path):
    """Send a file's proposals to the stand-in, as read by the stock file source."""
    from datahub.emitter.rest_emitter import DataHubRestEmitter
    from datahub.ingestion.source.file import read_metadata_file

    DataHubRestEmitter(hub.url, openapi_ingestion=False).emit_mcps(list(read_metadata_file(path)))


def assert_sdk_parses(urn, name, value):
    """The SDK skips keys that it does not know, so they are looked for in what it writes back."""
    from datahub.emitter.serialization_helper import post_json_transform, pre_json_transform
    from datahub.metadata.schema_classes import ASPECT_NAME_MAP, KEY_ASPECTS
    from datahub.metadata.urns import Urn

    key = KEY_ASPECTS[Urn.from_string(urn).entity_type]
    assert name in (key.ASPECT_NAME, *key.ASPECT_INFO["entityAspects"])
    aspect = ASPECT_NAME_MAP[name].from_obj(post_json_transform(value))
    assert aspect.validate(), (name, value)
    _assert_within(value, json.loads(json.dumps(pre_json_transform(aspect.to_obj()))))


def _assert_within(ours, theirs):
    if isinstance(ours, dict):
        for key, value in ours.items():
            _assert_within(value, theirs[key])
    elif isinstance(ours, list):
        for one, other in zip(ours, theirs, strict=True):
            _assert_within(one, other)
    else:
        assert ours == theirs


def docs_blocks(page, language):
    text = (DOCS / page).read_text()
    return [dedent(block) for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]
