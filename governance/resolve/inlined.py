"""A model with no table, such as an ephemeral one in dbt, and what can be told of it without tracing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from governance.codes.bigquery import HIDDEN_COLUMN_MISSING
from governance.findings import Finding
from governance.model import ColumnRef, DeclaredColumn, DeclaredTable
from governance.sql.text import gives_alias, mentions_word, redefine_cte


@dataclass(frozen=True)
class InlinedModel:
    table: DeclaredTable
    cte_names: list[str]
    """Its SQL is pasted into each reader's, under one of these."""
    code: str
    """Its SQL, or its template if it is not compiled."""
    upstreams: list[DeclaredTable]
    """The tables that it reads, through any other inlined models."""

    @property
    def hidden(self) -> list[DeclaredColumn]:
        return [column for column in self.table.columns.values() if column.is_hidden]

    def hidden_upstream(self, path: str) -> DeclaredColumn | None:
        columns = (table.column(path) for table in self.upstreams)
        return next((column for column in columns if column and column.is_hidden), None)

    def passed_on(self, path: str, to: str) -> DeclaredColumn:
        """Its hidden column at `path`, as a reader has it under the name `to`."""
        column = self.table.columns[path.lower()]
        tag = column.policy_tag or (self.hidden_upstream(column.path) or column).policy_tag
        passed = DeclaredColumn(to, hidden=True, policy_tag=tag, inlined_from=ColumnRef(self.table.ref, column.path))
        return replace(passed, optional=column.optional, declared_at=column.declared_at)

    def read_by(self, reader: DeclaredTable) -> DeclaredTable:
        """With the model's CTE made to read a table of its name."""
        query = f"SELECT * FROM `{self.table.ref}`"
        return replace(reader, sql=tuple(redefine_cte(sql, self.cte_names, query) for sql in reader.sql))

    def may_give(self, column: DeclaredColumn) -> bool:
        """Whether it names the column, or has a star that may bring one that is not hidden already."""
        if mentions_word(self.code, column.key.partition(".")[0]):
            return True
        theirs = [table.column(column.path) for table in self.upstreams]
        is_hidden_already = bool(theirs) and all(
            each and each.policy_tag == column.policy_tag and each.is_hidden for each in theirs
        )
        may_unpack_record = ".*" in self.code
        return may_unpack_record or ("*" in self.code and not is_hidden_already)

    def unsettled_in(self, reader: DeclaredTable) -> Iterator[DeclaredColumn]:
        """Its hidden columns that neither the table that they come from hides, nor the reader speaks of."""
        for column in self.hidden:
            own = reader.column(column.path)
            is_settled = own is not None and bool(own.is_hidden or own.not_pii)
            # A glob holds for the name alone. The reader's SQL may give it another, or the model's may have done.
            if own and own.optional and (reader.sql or gives_alias(self.code, column.path)):
                is_settled = False
            if not (is_settled or self.hidden_upstream(column.path)):
                yield column

    def misspelt(self) -> Iterator[Finding]:
        """There is no schema to hold the names against, but there is the query."""
        sql = " ".join(self.table.sql)
        if not sql or "*" in sql:
            return
        for column in self.hidden:
            if not column.optional and not mentions_word(sql, column.key.partition(".")[0]):
                message = f"{self.table.ref.name}.{column.path} is hidden, but the model's SQL has no such column."
                yield HIDDEN_COLUMN_MISSING(
                    message, "Correct the name.", table=self.table.ref, column=column.path, at=column.declared_at
                )
