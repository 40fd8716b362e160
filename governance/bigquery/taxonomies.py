"""What one run has seen of taxonomies, their masks and their readers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any

from governance.access import Grants, Mask, Place, Readers, Stamp, Tag, Taxonomy
from governance.bigquery.access_api import AccessApi, to_grants, to_stamp
from governance.bigquery.failures import is_refusal
from governance.bigquery.policy_tags import PolicyTags, is_enforced
from governance.bigquery.pool import concurrently
from governance.codes.access import READERS_UNCHECKED
from governance.findings import Finding, ServiceError
from governance.tag_names import TagInfo, parse_tag, same_tag, tag_identity

_UNCHECKED = READERS_UNCHECKED(
    "The readers of the policy tags were not all checked, since the account may not see their IAM policies.",
    "To check them, grant it roles/iam.securityReviewer on the taxonomy's project, "
    "and enable cloudresourcemanager.googleapis.com.",
)


class Taxonomies:
    def __init__(self, policy_tags: PolicyTags, api: AccessApi, note: Callable[[Finding], None]) -> None:
        self.api = api
        self.refusals: dict[str, Finding] = {}
        """By resource, or by location for a listing of masks: why it was not read."""
        self.stamps: dict[str, Stamp] = {}
        """By resource, each policy as it was last read."""
        self.planned: list[Taxonomy] = []
        """These stand in for the live ones."""
        self._policy_tags = policy_tags
        self._note = note
        self._answers: dict[str, Any] = {}

    def forget(self) -> None:
        self._policy_tags.forget()
        self._answers.clear()
        self.planned = []

    def find(self, place: Place) -> Taxonomy | None:
        """With its tags, and no policy. Raises if they cannot be listed."""
        found = self._policy_tags.taxonomies(place.project, place.location, place.title)
        exact = [each for each in found if each.display_name == place.title]
        return self._with_tags(place, (exact or found)[0]) if found else None

    def planned_tags(self, place: Place | None = None) -> Iterable[TagInfo]:
        for taxonomy in self.planned:
            if place and list(map(str.lower, place)) != list(map(str.lower, taxonomy.place)):
                continue
            for tag in taxonomy.tags.values():
                yield TagInfo(tag.name, f"{taxonomy.place.title}/{tag.title}", taxonomy.is_enforced)

    def readers(self, names: Iterable[str]) -> dict[str, Readers]:
        """For tags that exist or are planned, by resource name."""
        owners = {name: self._owner(name) for name in dict.fromkeys(names)}
        known = {name: owner for name, owner in owners.items() if owner}
        self._fetch(resource for taxonomy, title in known.values() for resource in _policies_of(taxonomy, [title]))
        found = dict.fromkeys(owners, Readers())
        for name, (taxonomy, title) in known.items():
            found[name] = Readers.of(self.with_policies(taxonomy, [title]), title)
        return found

    def with_policies(self, taxonomy: Taxonomy, titles: Collection[str]) -> Taxonomy:
        """Those that bear on these tags. Any that it has already are kept."""
        tags = {tag.title: self._with_masks(tag, taxonomy.place) for title in titles for tag in taxonomy.upwards(title)}
        taxonomy = replace(taxonomy, tags={**taxonomy.tags, **tags})
        self._fetch(_policies_of(taxonomy, titles))

        def grants(known: Grants | None, resource: str) -> Grants | None:
            return self._answers[resource] if known is None else known

        for key, tag in tags.items():
            masks = tag.masks and tuple(replace(each, grants=grants(each.grants, each.name)) for each in tag.masks)
            tags[key] = replace(tag, grants=grants(tag.grants, tag.name), masks=masks)
        return replace(
            taxonomy,
            tags={**taxonomy.tags, **tags},
            grants=grants(taxonomy.grants, taxonomy.name),
            project_grants=grants(taxonomy.project_grants, _project_of(taxonomy)),
        )

    def _owner(self, name: str) -> tuple[Taxonomy, str] | None:
        """A tag's taxonomy, and its display name there."""
        parsed = parse_tag(name)
        if parsed is None:
            return None
        for taxonomy in self.planned:
            for tag in taxonomy.tags.values():
                if same_tag(tag.name, name):
                    return taxonomy, tag.title
        try:
            found = self._policy_tags.taxonomy(parsed.taxonomy_name)
        except ServiceError:
            return None  # Whoever asked for the tag has reported that.
        try:
            live = found and self._with_tags(Place(parsed.project, parsed.location, found.display_name), found)
        except ServiceError as error:
            self._report(error)
            return None
        tags = live.tags.values() if live else ()
        return next(((live, tag.title) for tag in tags if same_tag(tag.name, name)), None)

    def _with_tags(self, place: Place, found: Any) -> Taxonomy:
        listed = self._policy_tags.tags(found.name)
        titles = {tag_identity(each.name): each.display_name for each in listed}
        tags = (Tag(each.name, each.display_name, titles.get(tag_identity(each.parent_policy_tag))) for each in listed)
        return Taxonomy(place, found.name, is_enforced(found), {tag.title: tag for tag in tags})

    def _with_masks(self, tag: Tag, place: Place) -> Tag:
        if tag.masks is not None:
            return tag
        key = place.parent
        if key not in self._answers:
            try:
                self._answers[key] = self.api.data_policies(place)
            except ServiceError as error:
                self._give_up(key, error)
        if self._answers[key] is None:
            return tag
        own = (each for each in self._answers[key] if same_tag(each.policy_tag, tag.name))
        return replace(tag, masks=tuple(Mask(each.name, _rule(each)) for each in own if "data_masking_policy" in each))

    def _fetch(self, resources: Iterable[str]) -> None:
        new = [each for each in dict.fromkeys(resources) if each not in self._answers]
        if not new:
            return
        for resource, outcome in concurrently(self.api.get_policy, new, "Reading IAM policies"):
            if isinstance(outcome, ServiceError):
                self._give_up(resource, outcome)
            else:
                self._answers[resource] = to_grants(outcome)
                self.stamps[resource] = to_stamp(outcome)

    def _give_up(self, key: str, error: ServiceError) -> None:
        self._answers[key] = None
        self.refusals[key] = error.findings[0]
        self._report(error)

    def _report(self, error: ServiceError) -> None:
        self._note(_UNCHECKED if is_refusal(error) else error.findings[0])


def _project_of(taxonomy: Taxonomy) -> str:
    return f"projects/{taxonomy.place.project}"


def _policies_of(taxonomy: Taxonomy, titles: Iterable[str]) -> list[str]:
    """Those that it lacks."""
    tags = [tag for title in titles for tag in taxonomy.upwards(title)]
    policies = [(taxonomy.name, taxonomy.grants), (_project_of(taxonomy), taxonomy.project_grants)]
    policies += ((tag.name, tag.grants) for tag in tags)
    policies += ((mask.name, mask.grants) for tag in tags for mask in tag.masks or ())
    return [resource for resource, grants in policies if grants is None]


def _rule(policy: Any) -> str:
    masking = policy.data_masking_policy
    return str(masking.routine or masking.predefined_expression.name.lower())
