"""What one run knows of each policy tag: whether it exists, its display name, and whether it is enforced."""

from collections.abc import Collection

from governance.access import Place
from governance.bigquery.data_policies import DataPolicies
from governance.bigquery.policy_tags import PolicyTags
from governance.bigquery.taxonomies import Taxonomies
from governance.codes.bigquery import PERMISSION_DENIED
from governance.findings import Finding, ServiceError
from governance.tag_names import TagInfo, same_tag


class TagLookup:
    """A planned taxonomy stands in for the live one."""

    def __init__(self, service: PolicyTags, taxonomies: Taxonomies, data_policies: DataPolicies) -> None:
        self._service = service
        self._taxonomies = taxonomies
        self._data_policies = data_policies
        self._answers: dict[str, TagInfo | ServiceError | None] = {}

    def find(self, name: str) -> TagInfo | None:
        """One that cannot be looked up has no title, and is taken to be enforced."""
        planned = next((tag for tag in self._taxonomies.planned_tags() if same_tag(tag.name, name)), None)
        if planned:
            return planned._replace(name=name)
        if name not in self._answers:
            try:
                tag = self._service.describe(name)
                self._answers[name] = tag and self._data_policies.with_enforcement(tag)
            except ServiceError as error:
                self._answers[name] = error
        answer = self._answers[name]
        return TagInfo(name, None, enforced=True) if isinstance(answer, ServiceError) else answer

    def failures(self, name: str) -> tuple[Finding, ...]:
        """Why `find` could not look it up."""
        answer = self._answers.get(name)
        return answer.findings if isinstance(answer, ServiceError) else ()

    def is_denied(self, name: str) -> bool:
        """Whether the account may not look it up."""
        self.find(name)
        return any(finding.code is PERMISSION_DENIED for finding in self.failures(name))

    def in_location(self, project: str, location: str, title: str) -> list[TagInfo]:
        """The tags of the taxonomy that a Taxonomy/Tag display name begins with. Raises if they cannot be listed."""
        place = Place(project, location, title.partition("/")[0].strip())
        planned = list(self._taxonomies.planned_tags(place))
        if planned:
            return planned
        return list(map(self._data_policies.with_enforcement, self._service.in_location(project, location, title)))

    def look_up_ahead(self, names: Collection[str]) -> None:
        """What judging their columns will need, while there are writes to wait for."""
        self._taxonomies.readers(name for name in names if self.find(name))

    def forget(self) -> None:
        """After a taxonomy has been changed."""
        self._answers.clear()
        self._data_policies.forget()
        self._taxonomies.forget()
