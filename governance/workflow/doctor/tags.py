"""Each tag that a hidden column is to take: whether it can be found, is enforced, and shows its readers."""

from collections.abc import Mapping
from functools import partial

from governance.access import Place
from governance.bigquery.policy_tags import PolicyTags
from governance.bigquery.warehouse import Warehouse
from governance.codes.bigquery import TAG_UNENFORCED
from governance.config import Config
from governance.model import DatasetRef
from governance.plan.access import planned_tag
from governance.plan.protection import ENFORCE_IT
from governance.report.checklist import then_run, with_command
from governance.resolve.tags import Unusable, look_up_tag
from governance.tag_names import TagInfo, parse_tag
from governance.workflow.doctor import commands
from governance.workflow.doctor.checklist import Checklist, Section, Subject
from governance.workflow.doctor.google import Api, Role
from governance.workflow.doctor.needs import Needs
from governance.workflow.doctor.tag_remedies import WantedTag, for_unusable
from governance.workflow.doctor.taxonomies import tag_role

_ANY_REGION = "us"
"""An API and a role hold for every region, so a listing here tries both."""
_READERS_FIRST = "First give your pipeline's account the Fine-Grained Reader role on the tag, or its next build fails."


def check_tags(
    checklist: Checklist,
    config: Config,
    needs: Needs,
    regions: Mapping[DatasetRef, str],
    warehouse: Warehouse,
    service: PolicyTags,
) -> None:
    wanted: dict[tuple[str, str], set[str]] = {}
    for dataset, own in needs.items():
        region = regions.get(dataset, "")
        for name in own.tags:
            parsed = parse_tag(name)
            project = parsed.project if parsed else config.taxonomy_project(name, region) or dataset[0]
            wanted.setdefault((name, project), set()).add(region)
    for (name, project), own_regions in sorted(wanted.items()):
        # The line of a dataset with no known region already says why.
        for region in sorted(own_regions - {""}) or [""]:
            _check_tag(checklist, config, name, project, region, warehouse, service)


def _check_tag(
    checklist: Checklist,
    config: Config,
    name: str,
    project: str,
    region: str,
    warehouse: Warehouse,
    service: PolicyTags,
) -> None:
    wanted = WantedTag(name, project, region or _region_of(name))

    def look_up() -> TagInfo | Unusable | None:
        # The warehouse keeps a failure to itself. The service raises it, and remembers its answer.
        if parse_tag(name):
            service.describe(name)
        else:
            service.in_location(project, region or _ANY_REGION, name)
        return look_up_tag(warehouse, config, name, project, wanted.region)

    subject = Subject(Section.TAGS, f"Tag {name}, for tables in {region}" if region else f"Tag {name}")
    found = checklist.attempt(subject, look_up, Api.DATA_CATALOG, tag_role(config, name, project))
    if not region:
        checklist.add(subject, unchecked="no table was read, so its region is not known")
        if not parse_tag(name):
            return
    if isinstance(found, Unusable):
        checklist.add(subject, for_unusable(found, wanted, config, service))
    elif found and planned_tag(found.name):
        checklist.add(subject, unchecked="the next sync makes it")
    elif found:
        _check_enforcement(checklist, subject, found, config)
        _check_readers(checklist, found, warehouse)


def _region_of(name: str) -> str:
    parsed = parse_tag(name)
    return parsed.location if parsed else _ANY_REGION


def _check_enforcement(checklist: Checklist, subject: Subject, tag: TagInfo, config: Config) -> None:
    parsed = parse_tag(tag.name)
    assert parsed
    if tag.enforced:
        checklist.add(subject, detail="enforced")
        return
    finding = TAG_UNENFORCED(f'The tag "{tag.title}" protects nothing: its taxonomy is not enforced.')
    if config.taxonomies_named(tag.title or ""):
        # Something holds a sync back from enforcing it, and doing so by hand could lock readers out.
        advice = "Fix what is reported of that taxonomy."
        checklist.add(subject, then_run(finding, advice, commands.governance("sync", config)))
    else:
        checklist.add(subject, with_command(finding, f"{ENFORCE_IT} {_READERS_FIRST}", commands.enforce(parsed)))


def _check_readers(checklist: Checklist, tag: TagInfo, warehouse: Warehouse) -> None:
    parsed, access = parse_tag(tag.name), warehouse.taxonomies.api
    assert parsed
    subject = Subject(
        Section.TAGS, "See who can read through the tags", "a tag that is open to everyone goes unnoticed"
    )
    calls = (
        (partial(access.get_policy, tag.name), Api.DATA_CATALOG),
        (partial(access.get_policy, parsed.taxonomy_name), Api.DATA_CATALOG),
        (partial(access.get_policy, f"projects/{parsed.project}"), Api.RESOURCE_MANAGER),
        (partial(access.data_policies, Place(parsed.project, parsed.location, "")), Api.DATA_POLICIES),
    )
    for call, api in calls:
        checklist.attempt(subject, call, api, Role("roles/iam.securityReviewer", parsed.project))
