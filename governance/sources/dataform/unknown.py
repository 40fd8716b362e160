"""Code in the parts of a graph that this version does not know, as a newer Dataform may write."""

import re
from typing import Any

from governance.sources.json_fields import Json

# From Dataform's core.proto and the API's CompilationResultAction. Each of these is read, or can put no value anywhere:
# the filters and the options of `bigquery` only choose rows and how they are stored.
KNOWN_FIELDS = frozenset(
    """
    target canonicalTarget targets canonicalTargets dependencyTargets parentAction fileName filePath internalMetadata
    name displayName description tags disabled hermeticity protected hasOutput actionDescriptor relationDescriptor
    type enumType relationType materialized onSchemaChange incrementalStrategy refreshDisabled uniqueKey uniqueKeyParts
    query selectQuery incrementalQuery incrementalSelectQuery queries testQuery expectedOutputQuery
    preOps postOps incrementalPreOps incrementalPostOps
    preOperations postOperations incrementalPreOperations incrementalPostOperations
    where updatePartitionFilter bigquery partitionExpression clusterExpressions additionalOptions
    redshift snowflake sqlDataWarehouse presto
    dataPreparationYaml contentsYaml errorTable load entities relationships graphBody
    projectConfig graphErrors jitData
    """.split()  # noqa: SIM905 (a list of so many would take a page)
)
_CODE_FIELD = re.compile(r"(sql|query|queries|code|script|statement|operation|ops|hook|content|body)s?$", re.IGNORECASE)
_CODE = re.compile(r"\b(?:select|from|insert|merge|update|create|call|execute|export|import)\s", re.IGNORECASE)


def fields_with_code(parent: Json) -> list[str]:
    return [key for key, value in parent.items() if _holds_code(key, value)]


def _holds_code(key: str, value: Any) -> bool:
    if key in KNOWN_FIELDS:
        return False
    # These two are read as an action is. Within any other, a known name tells nothing.
    if key in ("incrementalTableConfig", "contentsSql") and isinstance(value, dict):
        return bool(fields_with_code(value))
    return _is_code(key, value)


def _is_code(key: str, value: Any) -> bool:
    if isinstance(value, dict):
        return any(_is_code(name, each) for name, each in value.items())
    if isinstance(value, list):
        return any(_is_code(key, each) for each in value)
    return isinstance(value, str) and bool(value.strip()) and bool(_CODE_FIELD.search(key) or _CODE.search(value))
