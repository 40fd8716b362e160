"""The sandbox's tables in ZetaSQL, which then analyses or runs a query as BigQuery's own front end would."""

import json
import re
from datetime import UTC, date, datetime
from functools import cache

from governance.sandbox.faults import Faults
from governance.sandbox.fields import fields_of, mode_of
from governance.sandbox.information_schema import is_partitioned_by_ingestion, read_view
from support.analyser import service

service()

from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as requests  # noqa: E402
from zetasql.wasi._pb2.zetasql.proto import options_pb2 as options  # noqa: E402
from zetasql.wasi._pb2.zetasql.public import options_pb2 as language  # noqa: E402
from zetasql.wasi._pb2.zetasql.public import type_pb2 as types  # noqa: E402

_KINDS = {"INTEGER": "INT64", "FLOAT": "DOUBLE", "BOOLEAN": "BOOL"}
_COLLATION_ANNOTATION = 1
_COLLATION_FEATURES = ("ANNOTATION_FRAMEWORK", "COLLATION_SUPPORT", "COLLATION_IN_EXPLICIT_CAST")
_INGESTION_TIME = {"name": "_PARTITIONTIME", "type": "TIMESTAMP"}


def with_values(sql, parameters):
    """Each parameter of a request as a literal."""

    def literal(kind, value):
        if "arrayType" in kind:
            return f"ARRAY<STRING>[{', '.join(literal(kind['arrayType'], each) for each in value['arrayValues'])}]"
        return json.dumps(value["value"]) if kind["type"] == "STRING" else value["value"]

    literals = {each["name"]: literal(each["parameterType"], each["parameterValue"]) for each in parameters}
    return re.sub(r"@(\w+)", lambda found: literals.get(found[1], found[0]), sql)


def analyse(sandbox, sql):
    """Raises if GoogleSQL refuses the query."""
    request = requests.AnalyzeRequest(sql_statement=sql)
    _describe(request, sandbox, _tables(sandbox, sql))
    # The answer is left unparsed, as a tree can be deeper than protobuf allows.
    service().wasm_client._call_grpc_method("ZetaSqlLocalService_Analyze", request.SerializeToString())


def evaluate(sandbox, sql, *, collated=True):
    """The query's rows, as tuples. This build can carry a collation, but cannot compare strings under one."""
    request, tables = requests.EvaluateQueryRequest(sql=sql), _tables(sandbox, sql)
    _describe(request, sandbox, tables)
    if not collated:
        for column in (each for table in request.simple_catalog.table for each in table.column):
            column.ClearField("annotation_map")
    for name, table in tables.items():
        content = request.table_content[name].table_data
        content.SetInParent()
        for row in table.rows:
            cells = content.row.add().cell
            for field in _fields(table):
                _set_value(cells.add(), field, row.get(field["name"]))
    call = service().wasm_client.call_grpc_func
    answer = call("ZetaSqlLocalService_EvaluateQuery", request, requests.EvaluateQueryResponse)
    return [tuple(map(_plain, row.cell)) for row in answer.content.table_data.row]


@cache
def _language():
    every = service().get_language_options(maximum_features=True).enabled_language_features
    collation = [language.LanguageFeature.Value(f"FEATURE_{name}") for name in _COLLATION_FEATURES]
    return options.LanguageOptionsProto(
        product_mode=language.PRODUCT_EXTERNAL, enabled_language_features=[*map(int, every), *collation]
    )


def _tables(sandbox, sql):
    """By name. Those of INFORMATION_SCHEMA have paths of several names."""
    found = {}
    for path in service().extract_table_names_from_statement(sql_statement=sql).table_name:
        names = list(path.table_name_segment)
        if len(names) == 1:
            found[names[0]] = sandbox.bigquery.stored(names[0])
        else:
            found["/".join(names)] = read_view(sandbox.bigquery, Faults(), names[0], names[1], names[3], None)
    return found


def _fields(table):
    return fields_of(table.resource) + [_INGESTION_TIME] * is_partitioned_by_ingestion(table.resource)


def _describe(request, sandbox, tables):
    request.options.language_options.CopyFrom(_language())
    request.options.default_timezone = sandbox.jobs.default_time_zone
    request.options.prune_unused_columns = True
    request.simple_catalog.builtin_function_options.language_options.CopyFrom(_language())
    for path, table in tables.items():
        *folders, name = path.split("/")
        catalog = request.simple_catalog
        for folder in folders:
            catalog = catalog.catalog[0] if catalog.catalog else catalog.catalog.add(name=folder)
        columns = catalog.table.add(name=name).column
        for field in _fields(table):
            column = columns.add(name=field["name"], is_pseudo_column=field is _INGESTION_TIME)
            _set_type(column.type, column.annotation_map, field)
            if "und:ci" not in json.dumps(field):
                column.ClearField("annotation_map")


def _set_type(kind, annotations, field):
    annotations.SetInParent()
    if mode_of(field) == "REPEATED":
        kind.type_kind = types.TYPE_ARRAY
        _set_type(kind.array_type.element_type, annotations.array_element, {**field, "mode": None})
    elif field["type"] == "RECORD":
        kind.type_kind = types.TYPE_STRUCT
        for each in field["fields"]:
            member = kind.struct_type.field.add(field_name=each["name"])
            _set_type(member.field_type, annotations.struct_fields.add(), each)
    else:
        kind.type_kind = types.TypeKind.Value("TYPE_" + _KINDS.get(field["type"], field["type"]))
    if field["type"] == "RANGE":
        kind.range_type.element_type.type_kind = types.TYPE_DATE
    if field.get("collation") and kind.type_kind == types.TYPE_STRING:
        annotations.annotations.add(id=_COLLATION_ANNOTATION).value.string_value = field["collation"]


def _set_value(cell, field, value):
    kind = field["type"]
    if mode_of(field) == "REPEATED":
        cell.array_value.SetInParent()
        for each in value or ():
            _set_value(cell.array_value.element.add(), {**field, "mode": None}, each)
    elif value is None:
        return
    elif kind == "RECORD":
        for each in field["fields"]:
            _set_value(cell.struct_value.field.add(), each, value.get(each["name"]))
    elif kind == "TIMESTAMP":
        cell.timestamp_value.FromDatetime(datetime.fromisoformat(value).replace(tzinfo=UTC))
    elif kind == "DATE":
        cell.date_value = (date.fromisoformat(value) - date(1970, 1, 1)).days
    elif kind == "JSON":
        cell.json_value = json.dumps(value)
    else:
        setattr(cell, f"{_KINDS.get(kind, kind).lower()}_value", value)


def _plain(cell):
    which = cell.WhichOneof("value")
    if which == "array_value":
        return tuple(map(_plain, cell.array_value.element))
    if which == "struct_value":
        return tuple(map(_plain, cell.struct_value.field))
    if which == "timestamp_value":
        return cell.timestamp_value.ToDatetime(UTC)
    return getattr(cell, which) if which else None
