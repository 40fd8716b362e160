"""What flows into each column of a query, read from ZetaSQL's resolved tree, where every name is already a number.

A value is a set of (source, use), or a list of values for a record. An array is its element.
"""

from functools import cache, reduce

from support.analyser import service

TABLES = {"one": "a b c r l", "two": "a b k r", "three": "c f l"}
"""In the dataset d. r is a record, l an array of records, and the others are strings."""
FIELDS = {"r": ("f", "g"), "l": ("k", "v")}

NOTHING = frozenset()
COUNTS = {"count", "$count_star", "countif", "array_length", "$is_null", "row_number", "grouping"}
HASHES = {"md5", "sha256", "farm_fingerprint"}
KEEP_FIELDS = {"coalesce", "ifnull", "any_value", "array_agg", "array_concat", "$make_array", "lag", "first_value"}


class Rejected(Exception):
    """The query is invalid, or its flows cannot be read from its tree."""


@cache
def _catalog():
    zetasql = service()
    from zetasql import types
    from zetasql.api import CatalogBuilder, TableBuilder, TypeFactory

    language = types.LanguageOptions.maximum_features()
    language.product_mode = types.ProductMode.PRODUCT_EXTERNAL
    language.reserved_keywords = ["QUALIFY", "MATCH_RECOGNIZE"]
    string = TypeFactory.create_simple_type(types.TypeKind.TYPE_STRING)
    kinds = {name: TypeFactory.create_struct_type([(each, string) for each in FIELDS[name]]) for name in FIELDS}
    kinds["l"] = TypeFactory.create_array_type(kinds["l"])
    catalog = CatalogBuilder("p").with_builtin_functions(types.ZetaSQLBuiltinFunctionOptions(language_options=language))
    for name, columns in TABLES.items():
        table = TableBuilder(f"d.{name}")
        for column in columns.split():
            table.add_column(column, kinds.get(column, string))
        catalog.add_table(table.build())
    registered = zetasql.register_catalog(simple_catalog=catalog.build()).registered_id
    return registered, types.AnalyzerOptions(language_options=language).to_proto()


def flows(sql):
    """The name and the value of each column. An unnamed one has ""."""
    statement, tree = _analysed(sql)
    columns = [(each.name, tree.columns[each.column.column_id]) for each in statement.output_column_list]
    if statement.is_value_table and isinstance(columns[0][1], list):
        names = [each.field_name for each in statement.output_column_list[0].column.type.struct_type.field]
        return list(zip(names, columns[0][1], strict=True))
    return [("" if name.startswith("$") else name, value) for name, value in columns]


def may_be_flagged(sql):
    """The tests that a column may show by being NULL: those behind an outer join, and those under IS NULL."""
    _, tree = _analysed(sql)
    return used_as("condition", [tree.null_tested, tree.filtered if tree.has_outer_join else NOTHING])


def _analysed(sql):
    registered, options = _catalog()
    from google.protobuf.message import DecodeError
    from zetasql.core import ServerError
    from zetasql.core.local_service import local_service_pb2 as messages

    request = messages.AnalyzeRequest(sql_statement=sql, options=options, registered_catalog_id=registered)
    try:
        answer = service().wasm_client.call_grpc_func("ZetaSqlLocalService_Analyze", request, messages.AnalyzeResponse)
    except (ServerError, DecodeError) as error:  # The second is for a tree deeper than protobuf allows.
        raise Rejected(str(error)) from None
    statement, tree = Node(answer.resolved_statement), Tree()
    tree.scan(statement.query)
    return statement, tree


class Node:
    """A message, out of its wrappers, with the fields of its parent classes."""

    def __init__(self, message):
        while message.DESCRIPTOR.name.startswith("Any"):
            message = getattr(message, message.WhichOneof("node"))
        self.message = message
        self.kind = message.DESCRIPTOR.name.removeprefix("Resolved").removesuffix("Proto")

    def __getattr__(self, name):
        message = self.message
        while not hasattr(message, name):
            message = message.parent
        return getattr(message, name)

    def enum_name(self, field):
        values = self.message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
        return values[getattr(self, field)].name


def flat(value):
    return NOTHING.union(*map(flat, value)) if isinstance(value, list) else value


def either(one, other):
    """The union of two values, field by field."""
    if isinstance(one, list) and isinstance(other, list):
        return [either(*pair) for pair in zip(one, other, strict=True)]
    if isinstance(other, list):
        one, other = other, one
    return [either(each, other) for each in one] if isinstance(one, list) else one | other


def used_as(use, values):
    """A source that is already hashed, or a condition, stays so."""
    return frozenset((source, use if earlier == "value" else earlier) for source, earlier in flat(values))


def chosen(values, conditions):
    """One of the values, picked by the conditions."""
    return reduce(either, [*values, used_as("condition", conditions)])


class Tree:
    def __init__(self):
        self.columns = {}
        self.ctes = {}
        self.recursions = []
        self.filtered = self.null_tested = NOTHING
        self.has_outer_join = False

    def row(self, columns):
        return [self.columns[each.column_id] for each in columns]

    def set_row(self, columns, values):
        self.columns |= zip((each.column_id for each in columns), values, strict=True)

    def compute(self, items):
        for item in map(Node, items):
            self.columns[item.column.column_id] = self.value(item.expr)

    def operand(self, item):
        self.scan(item.scan)
        return self.row(item.output_column_list)

    def scan(self, message):
        node = Node(message)
        if hasattr(node, "input_scan") and node.input_scan.ByteSize():
            self.scan(node.input_scan)
        match node.kind:
            case "TableScan":
                self.set_row(node.column_list, [self.stored(node.table.name, each.name) for each in node.column_list])
            case "ProjectScan":
                self.compute(node.expr_list)
            case "JoinScan":
                self.scan(node.left_scan)
                self.scan(node.right_scan)
                self.has_outer_join |= node.enum_name("join_type") != "INNER"
                self.filter(node.join_expr)
            case "FilterScan":
                self.filter(node.filter_expr)
            case "ArrayScan":
                self.set_row(node.element_column_list, map(self.value, node.array_expr_list))
                self.columns[node.array_offset_column.column.column_id] = NOTHING
            case "AggregateScan":
                self.compute([*node.group_by_list, *node.aggregate_list])
            case "AnalyticScan":
                self.compute(each for group in node.function_group_list for each in group.analytic_function_list)
            case "SetOperationScan":
                rows = [self.operand(item) for item in node.input_item_list]
                is_except = node.enum_name("op_type").startswith("EXCEPT")
                self.set_row(node.column_list, rows[0] if is_except else reduce(either, rows))
            case "WithScan":
                for entry in node.with_entry_list:
                    self.ctes[entry.with_query_name] = self.scan(entry.with_subquery)
                self.scan(node.query)
            case "WithRefScan":
                self.set_row(node.column_list, self.ctes[node.with_query_name])
            case "RecursiveScan":
                self.recursion(node)
            case "RecursiveRefScan":
                self.set_row(node.column_list, self.recursions[-1])
            case "PivotScan":
                self.pivot(node)
            case "UnpivotScan":
                reject_repeated_inputs(node)
                self.compute(node.projected_input_column_list)
                rows = [[self.value(each) for each in group.column_list] for group in node.unpivot_arg_list]
                self.set_row([*node.value_column_list, node.label_column], [*reduce(either, rows), NOTHING])
            case kind:
                assert kind in ("OrderByScan", "LimitOffsetScan", "SingleRowScan", "SampleScan"), kind
        return self.row(node.column_list)

    def filter(self, condition):
        if condition.ByteSize():
            tested = flat(self.value(condition))
            self.filtered |= tested

    def stored(self, table, column):
        if column in FIELDS:
            return [self.stored(table, f"{column}.{field}") for field in FIELDS[column]]
        return frozenset([(f"{table.removeprefix('d.')}.{column}", "value")])

    def recursion(self, node):
        """Repeat the recursive term until it adds no source."""
        row = self.operand(node.non_recursive_term)
        self.recursions.append(None)
        while self.recursions[-1] != row:
            self.recursions[-1] = row
            row = either(row, self.operand(node.recursive_term))
        self.set_row(node.column_list, self.recursions.pop())

    def pivot(self, node):
        reject_repeated_inputs(node)
        self.compute(node.group_by_list)
        for each in node.pivot_column_list:
            aggregate = node.pivot_expr_list[each.pivot_expr_index]
            conditions = [] if function_name(Node(aggregate)) in COUNTS else [self.value(node.for_expr)]
            self.columns[each.column.column_id] = chosen([self.value(aggregate)], conditions)

    def value(self, message):
        node = Node(message)
        match node.kind:
            case "Literal":
                return NOTHING
            case "ColumnRef":
                return self.columns[node.column.column_id]
            case "Cast":
                return self.value(node.expr)
            case "MakeStruct":
                return [self.value(each) for each in node.field_list]
            case "GetStructField":
                whole = self.value(node.expr)
                return whole[node.field_idx] if isinstance(whole, list) else whole
            case "WithExpr":
                self.compute(node.assignment_list)
                return self.value(node.expr)
            case "SubqueryExpr":
                row = self.scan(node.subquery)
                if node.in_expr.ByteSize():
                    return flat([*row, self.value(node.in_expr)])
                return NOTHING if node.enum_name("subquery_type") == "EXISTS" else row[0]
        return self.call(function_name(node), [self.value(each) for each in node.argument_list])

    def call(self, name, arguments):
        if name == "$is_null":
            self.null_tested |= {(source, use) for source, use in flat(arguments) if use == "condition"}
        if name in COUNTS:
            return NOTHING
        if name in HASHES:
            sources = used_as("hashed", arguments)
            hashed = {source for source, use in sources if use == "hashed"}
            return frozenset((source, use) for source, use in sources if use == "hashed" or source not in hashed)
        if name in KEEP_FIELDS:
            return chosen(arguments, [])
        if name == "if":
            return chosen(arguments[1:], arguments[:1])
        if name == "$case_no_value":
            return chosen([*arguments[1::2], arguments[-1]], arguments[:-1:2])
        if name == "$case_with_value":
            return chosen([*arguments[2::2], arguments[-1]], [arguments[0], *arguments[1:-1:2]])
        if name in ("nullif", "$array_at_offset", "$safe_array_at_offset"):
            return chosen(arguments[:1], arguments[1:])
        return flat(arguments)


def reject_repeated_inputs(pivot):
    inputs = [each.column_id for each in Node(pivot.input_scan).column_list]
    if len(set(inputs)) < len(inputs):
        raise Rejected("The tree gives two input columns one id, so a pivot of one would remove both.")


def function_name(call):
    return call.function.name.rpartition(":")[2]
