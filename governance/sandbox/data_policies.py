"""The stand-in's data policies, as version 2 of their API lists them."""

from governance.sandbox.protocol import Json
from governance.sandbox.taxonomies import project_number


class DataPolicies:
    def __init__(self) -> None:
        self._policies: list[Json] = []

    def on_policy_tag(self, tag: str) -> None:
        """Enforce the tag's whole taxonomy. Google does not say that the taxonomy shows it, so here it does not."""
        _, project, _, location, *rest = tag.split("/")
        numbered = "/".join([_parent(project, location), *rest])
        self._add(project, location, dataPolicyType="COLUMN_LEVEL_SECURITY_POLICY", policyTag=numbered, version="V1")

    def on_governance_tag(self, key: str, value: str, project: str = "acme", location: str = "europe-west2") -> None:
        tag = {"key": key, "value": value}
        self._add(project, location, dataPolicyType="RAW_DATA_ACCESS_POLICY", dataGovernanceTag=tag, version="V2")

    def in_location(self, project: str, location: str) -> list[Json]:
        return [policy for policy in self._policies if policy["name"].startswith(f"{_parent(project, location)}/")]

    def _add(self, project: str, location: str, **keys: object) -> None:
        name = f"{_parent(project, location)}/dataPolicies/policy_{len(self._policies) + 1}"
        self._policies.append({"name": name, **keys})


def _parent(project: str, location: str) -> str:
    return f"projects/{project_number(project)}/locations/{location.lower()}"
