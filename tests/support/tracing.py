"""The tracer alone, on a few small tables."""

import re

from governance.model import TableRef
from governance.sql.script import trace
from governance.sql.values import table_row

COLUMNS = {
    "members": "id email country born_on carer.phone carer.branch_code pairs.key pairs.value",
    "towns": "id town",
    "forms": "form.answers form.title",
}


def traced(sql, **more):
    def table(ref):
        return table_row(ref, COLUMNS.get(ref.name, "").split(), complete=ref.name in COLUMNS, json={"form.answers"})

    return trace([re.sub(r"\$(members|towns|forms)", r"d.\1", sql)], TableRef("p", "d", "out"), table, **more)


def uses(value):
    """Such as "email:copied id:hashed"."""
    return " ".join(sorted({f"{source.column.path}:{source.use}" for source in value.all_sources()}))


def columns(sql, **more):
    result = traced(sql, **more)
    assert result.gaps == ()
    return {name: uses(value) for name, value in result.row.leaves()}
