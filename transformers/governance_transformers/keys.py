"""Keys, declared or inferred, added to a schema as it passes. Nothing that the source said is changed."""

from datahub.metadata.schema_classes import ForeignKeyConstraintClass, SchemaFieldClass, SchemaMetadataClass

from governance.catalogue.urns import column_key, field_urn
from governance.model import ResolvedTable
from governance_transformers.recipe import Entities


def add_keys(schema: SchemaMetadataClass, entity: str, table: ResolvedTable, entities: Entities) -> None:
    fields = {column_key(each.fieldPath): each for each in schema.fields}
    _add_primary_key(fields, table, schema)
    for key in (*table.foreign_keys, *table.inferred_foreign_keys):
        if not all(name.lower() in fields for name in key.columns):
            continue
        parent = entities.naming.dataset(key.parent, entities.family or table.platform)
        own = [field_urn(entity, fields[name.lower()].fieldPath) for name in key.columns]
        known = schema.foreignKeys or []
        is_known = any(each.foreignDataset == parent and set(own) <= set(each.sourceFields) for each in known)
        if not is_known:
            theirs = [field_urn(parent, entities.naming.plain_path(name)) for name in key.parent_columns]
            schema.foreignKeys = [*known, ForeignKeyConstraintClass(key.name or str(key), theirs, own, parent)]


def _add_primary_key(fields: dict[str, SchemaFieldClass], table: ResolvedTable, schema: SchemaMetadataClass) -> None:
    names = [name.lower() for name in table.primary_key or table.inferred_primary_key or ()]
    has_key = any(each.isPartOfKey for each in schema.fields)
    if not has_key and all(name in fields for name in names):
        for name in names:
            fields[name].isPartOfKey = True
