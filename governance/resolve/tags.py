"""Turns the tags that the config names into ones that each table can really take."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from types import MappingProxyType
from typing import NamedTuple

from governance.codes import bigquery as codes
from governance.codes.sources import TAG_CONFLICT
from governance.config import Config
from governance.findings import Code, Finding, count, first_few
from governance.hints import Speller
from governance.model import ColumnRef, Location, ResolvedColumn, ResolvedTable
from governance.resolve import remedies
from governance.resolve.reader import BigQueryReader
from governance.resolve.resolution import Resolution
from governance.tag_names import TagInfo, parse_tag, same_tag, tag_identity


class Unusable(NamedTuple):
    code: Code
    problem: str
    remedy: str
    setting: Location | None = None
    """The one that is at fault, if no column's is."""
    closest: str | None = None
    """The display name that the remedy suggests."""


def look_up_tags(resolution: Resolution, reader: BigQueryReader, config: Config) -> Resolution:
    """A column whose tag cannot be used stays hidden, with no tag, and so is found to be exposed."""
    look_up = cache(partial(look_up_tag, reader, config))
    tables, findings = dict(resolution.tables), list(resolution.findings)
    tags: dict[str, TagInfo] = {}
    by_cause: dict[Unusable, list[ColumnRef]] = {}
    for table in resolution.in_bigquery:
        live = resolution.live.get(table.ref)
        if live is None or not live.kind.holds_tags or table.is_read_only_copy:
            continue
        live_tags = {column.policy_tag for column in live.columns.values() if column.policy_tag}
        tags |= {tag_identity(info.name): info for info in map(reader.find_tag, live_tags) if info and info.title}
        renamed = {}
        for key, column in table.columns.items():
            decision, actual = column.decision, live.columns.get(key)
            if not (decision.needs_protection and decision.tag) or (actual and actual.other_protection):
                continue
            # A copy can be in anyone's project, where there is no such taxonomy.
            home = decision.chain[0].table if table.made_by and decision.chain else table.ref
            region = (live.region or "").lower()
            found = look_up(decision.tag, config.taxonomy_project(decision.tag, region) or home.project, region)
            name = None
            if isinstance(found, TagInfo):
                name = found.name
                tags.setdefault(tag_identity(name), found)
                findings += _alias_conflict(table, column, found)
            elif found and actual and found.setting:
                by_cause.setdefault(found, []).append(ColumnRef(table.ref, column.path))
            elif found and actual:
                message = f"{table.ref}.{column.path} is hidden, but {found.problem}."
                at = decision.declared_at or column.declared_at
                findings.append(found.code(message, found.remedy, table=table.ref, column=column.path, at=at))
            if name != decision.tag:
                renamed[key] = replace(column, decision=replace(decision, tag=name))
        if renamed:
            tables[table.ref] = replace(table, columns=MappingProxyType({**table.columns, **renamed}))
    findings += (_one_for_all(cause, sorted(columns)) for cause, columns in by_cause.items())
    return replace(resolution, tables=tables, tags=tags, findings=tuple(findings))


def _one_for_all(cause: Unusable, columns: list[ColumnRef]) -> Finding:
    message = f"{count(len(columns), 'hidden column')} cannot be tagged, as {cause.problem}: {first_few(columns, 3)}."
    table, path = columns[0]
    return cause.code(
        message, cause.remedy, table=table, column=path, at=cause.setting, columns=list(map(str, columns))
    )


def _alias_conflict(table: ResolvedTable, column: ResolvedColumn, tag: TagInfo) -> Iterator[Finding]:
    """One source named the tag by resource name and another by display name. Only now can they be compared."""
    if column.tag_alias and tag.title and not same_tag(tag.title, column.tag_alias):
        yield TAG_CONFLICT(
            f'{table.ref}.{column.path} has the policy tag "{tag.title}" here, '
            f'but "{column.tag_alias}" in another source.',
            "Name the same tag in both. Until then the first is used, so that the column is not left readable.",
            table=table.ref,
            column=column.path,
            at=column.declared_at,
        )


def look_up_tag(
    reader: BigQueryReader, config: Config, name: str, project: str, region: str
) -> TagInfo | Unusable | None:
    """None if the service failed, which the reader reports."""
    parsed = parse_tag(name)
    if parsed is None:
        return _look_up_title(reader, config, name, project, region)
    if region and parsed.location != region:
        problem = f'its policy tag is in "{parsed.location}" and the table is in "{region}"'
        return Unusable(codes.TAG_WRONG_LOCATION, problem, f"Create the taxonomy in {region}, and use its tag.")
    absent = Unusable(codes.TAG_NOT_FOUND, f"its policy tag {name} does not exist", "Correct the tag's name.")
    return reader.find_tag(name) or absent


def _look_up_title(
    reader: BigQueryReader, config: Config, title: str, project: str, region: str
) -> TagInfo | Unusable | None:
    tags = reader.taxonomy_tags(project, region, title)
    if tags is None:
        return None
    fitting = [tag for tag in tags if same_tag(tag.title, title)]
    if len(fitting) > 1:
        fitting = [tag for tag in fitting if tag.title == title] or fitting
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        return Unusable(
            codes.TAG_NOT_FOUND, f'several policy tags are called "{title}"', "Give the tag's resource name."
        )
    speller = Speller(tag.title or "" for tag in tags)
    closest = speller.closest(title)
    declared = config.taxonomies_named(title)
    if declared and not closest and not any(region in each.locations for each in declared):
        return Unusable(
            codes.TAG_WRONG_LOCATION,
            f'the taxonomy "{declared[0].name}" is not declared in {region}',
            f'Add {region} to the locations of "{declared[0].name}" under `taxonomies`.',
            config.where("taxonomies", config.taxonomies.index(declared[0]), "locations"),
        )
    advice = "If it is in another project, set policy_tags.project. Or declare it, and `sync` creates it."
    remedy = speller.hint(title) or advice + remedies.taxonomy(title, project, region)
    return Unusable(codes.TAG_NOT_FOUND, f'{project} has no policy tag "{title}" in {region}', remedy, closest=closest)
