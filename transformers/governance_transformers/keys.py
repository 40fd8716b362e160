"""Keys, declared or inferred, added to a schema as it passes. Nothing that the source said is changed."""

from datahub.metadata.schema_classes import ForeignKeyConstraintClass, SchemaMetadataClass

from governance.catalogue.urns import column_key, field_urn
from governance.model import ResolvedTable
from governance_transformers.recipe import Entities


def add_keys(schema: SchemaMetadataClass, entity: str, table: ResolvedTable, entities: Entities) -> None:
    fields = {column_key(each.fieldPath): each for each in schema.fields}
    primary = [name.lower() for name in table.primary_key or table.inferred_primary_key or ()]
    if all(name in fields for name in primary) and not any(each.isPartOfKey for each in schema.fields):
        for name in primary:
            fields[name].isPartOfKey = True
    for key in (*table.foreign_keys, *table.inferred_foreign_keys):
        if not all(name.lower() in fields for name in key.columns):
            continue
        parent = entities.naming.dataset(key.parent, entities.family or table.platform)
        own = [field_urn(entity, fields[name.lower()].fieldPath) for name in key.columns]
        known = schema.foreignKeys or []
        if not any(each.foreignDataset == parent and set(own) <= set(each.sourceFields) for each in known):
            theirs = [field_urn(parent, entities.naming.plain_path(name)) for name in key.parent_columns]
            schema.foreignKeys = [*known, ForeignKeyConstraintClass(key.name or str(key), theirs, own, parent)]
