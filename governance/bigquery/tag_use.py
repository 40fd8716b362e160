"""Where tags are in use. No service lists a tag's columns, so each table is read."""

from collections.abc import Collection, Iterable, Iterator

from governance.bigquery.api import BigQuery
from governance.bigquery.pool import concurrently
from governance.bigquery.resources import to_table
from governance.codes.bigquery import SERVICE_UNREACHABLE
from governance.findings import Finding, ServiceError
from governance.jobs import is_anonymous
from governance.model import ColumnRef, TableRef
from governance.tag_names import tag_identity


def tagged_columns(api: BigQuery, refs: Iterable[TableRef]) -> Iterator[tuple[ColumnRef, str]]:
    """Each with its tag, by tag_identity. If any table could not be read, it raises after the last."""
    failures: list[Finding] = []
    for ref, outcome in concurrently(api.get_table, refs, "Looking for tags in use"):
        if isinstance(outcome, ServiceError):
            failures += outcome.findings
        elif outcome:
            tagged = (column for column in to_table(outcome, ref).leaves if column.policy_tag)
            yield from ((ColumnRef(ref, column.path), tag_identity(column.policy_tag or "")) for column in tagged)
    if failures:
        raise ServiceError(*failures)


def tables_in(api: BigQuery, project: str, locations: Collection[str]) -> Iterator[TableRef]:
    listing = api.list_datasets(project)
    for dataset, location in listing.locations.items():
        # Only their owner may list a dataset of query results, and those have no tags.
        holds_results = is_anonymous(TableRef(project, dataset, "anon"))
        if location.lower() in locations and not holds_results:
            yield from api.list_tables(project, dataset)
    if any(each.lower() in locations for each in listing.unreachable):
        raise ServiceError(SERVICE_UNREACHABLE(f"The datasets of {project} could not all be listed."))
