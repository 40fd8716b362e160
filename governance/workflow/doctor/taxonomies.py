"""The declared taxonomies: what the next sync would change in them, and whether the account may."""

from collections.abc import Iterable
from functools import partial

from governance.access import Place, Taxonomy
from governance.bigquery.warehouse import Warehouse
from governance.codes.access import READER_UNLISTED
from governance.codes.doctor import TAXONOMY_PENDING
from governance.config import Config
from governance.config.taxonomies import TaxonomySettings
from governance.findings import count
from governance.plan.access import AccessChange, Part
from governance.report.checklist import with_command
from governance.resolve.project import Project
from governance.workflow.access import plan_taxonomy, read_taxonomy
from governance.workflow.doctor import commands
from governance.workflow.doctor.checklist import Checklist, Section, Subject
from governance.workflow.doctor.google import POLICY_ADMIN, Api, Role
from governance.workflow.doctor.tag_remedies import for_taxonomy

_TAG_ADMIN = "roles/datacatalog.categoryAdmin"
_PERMISSIONS = {
    Part.TAXONOMY: ("datacatalog.taxonomies.create", "datacatalog.taxonomies.get"),
    Part.TAG: ("datacatalog.taxonomies.update",),
    Part.ENFORCEMENT: ("datacatalog.taxonomies.update",),
    Part.READER: ("datacatalog.categories.getIamPolicy", "datacatalog.categories.setIamPolicy"),
    Part.MASK: ("bigquery.dataPolicies.create",),
    Part.MASKED_READER: ("bigquery.dataPolicies.getIamPolicy", "bigquery.dataPolicies.setIamPolicy"),
}


def check_taxonomies(checklist: Checklist, config: Config, warehouse: Warehouse) -> None:
    """From here on, the warehouse shows the taxonomies as they will be."""
    for index, declared in enumerate(config.taxonomies):
        for place in declared.places:
            _check_taxonomy(checklist, config, index, place, warehouse)


def tag_role(config: Config, title: str, project: str) -> Role:
    """The one to ask for when tags cannot be looked up. Whoever keeps them needs more than to see them."""
    is_kept = config.taxonomies_named(title) and config.keeps_taxonomies_of(project)
    return Role(_TAG_ADMIN if is_kept else "roles/datacatalog.viewer", project)


def _check_taxonomy(checklist: Checklist, config: Config, index: int, place: Place, warehouse: Warehouse) -> None:
    declared = config.taxonomies[index]
    name = f'"{place.title}" in {place.project}, {place.location}'
    subject = Subject(Section.TAGS, f"Taxonomy {name}")
    if config.keeps_taxonomies_of(place.project) and _has_masks(declared):
        masks = Subject(Section.TAGS, f"See the masks of {name}")
        listing = partial(warehouse.taxonomies.api.data_policies, place)
        checklist.attempt(masks, listing, Api.DATA_POLICIES, Role(POLICY_ADMIN, place.project))
    role = tag_role(config, place.title, place.project)
    found = checklist.attempt(subject, partial(read_taxonomy, place, declared.tags, warehouse), Api.DATA_CATALOG, role)
    if found is None:
        return
    live, live_or_empty = found
    # With the project's tables, a plan may read every one of them.
    plan = plan_taxonomy(Project(config, {}), index, place, warehouse, remove_readers=False)
    refused = {finding: resource for resource, finding in warehouse.taxonomies.refusals.items()}
    for finding in plan.findings:
        if finding in refused:
            is_of_tag = "/policyTags/" in refused[finding]
            api, admin = (Api.DATA_CATALOG, _TAG_ADMIN) if is_of_tag else (Api.DATA_POLICIES, POLICY_ADMIN)
            checklist.add_fault(subject, finding, api, Role(admin, place.project))
        elif finding.code is not READER_UNLISTED:
            checklist.add(subject, for_taxonomy(finding, declared, live_or_empty, config))
    if plan.changes:
        state = f"needs {count(len(plan.changes), 'change')}" if live else "is yet to be made"
        pending = TAXONOMY_PENDING(f"The taxonomy {name} {state}.")
        checklist.add(subject, with_command(pending, "The next sync applies it.", commands.governance("sync", config)))
        changing = Subject(Section.TAGS, f"{'Change' if live else 'Create'} {name}")
        _check_changes(checklist, changing, plan.changes, live, warehouse)


def _has_masks(declared: TaxonomySettings) -> bool:
    return any(tag.mask for tag in declared.tags.values())


def _check_changes(
    checklist: Checklist, subject: Subject, changes: Iterable[AccessChange], live: Taxonomy | None, warehouse: Warehouse
) -> None:
    needed: dict[tuple[str, Api, Role], set[str]] = {}
    for change in changes:
        role = Role(POLICY_ADMIN if change.rule else _TAG_ADMIN, change.place.project)
        needed.setdefault((*_nearest_resource(change, live), role), set()).update(_PERMISSIONS[change.part])
    for (resource, api, role), permissions in needed.items():
        ask = partial(warehouse.taxonomies.api.held_permissions, resource)
        checklist.require(subject, api, ask, sorted(permissions), role)


def _nearest_resource(change: AccessChange, live: Taxonomy | None) -> tuple[str, Api]:
    """What does not exist yet will inherit its grants from this."""
    tag = live.tag(change.tag) if live and change.tag else None
    mask = tag.mask(change.rule) if tag else None
    if mask:
        return mask.name, Api.DATA_POLICIES
    if tag and change.part is Part.READER:
        return tag.name, Api.DATA_CATALOG
    if live and not change.rule:
        return live.name, Api.DATA_CATALOG
    return f"projects/{change.place.project}", Api.RESOURCE_MANAGER
