"""What an account may see of a table's tagged columns: the values, masked values, or nothing.

A tag is enforced once its taxonomy is activated or has any data policy. Only the Fine-Grained Reader and Masked Reader
roles count. The product's own account reads every column, unless datacatalog.categories.fineGrainedGet is denied.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from governance.sandbox.data_policies import DataPolicies, masking_rule
from governance.sandbox.fields import fields_of, partitioning_of, tags_of, type_of, walk
from governance.sandbox.iam import Iam
from governance.sandbox.masks import RULES
from governance.sandbox.names import container
from governance.sandbox.protocol import READ_ONLY_USER, Json, Refusal, from_reference
from governance.sandbox.taxonomies import Taxonomies, is_activated

_READER = "roles/datacatalog.categoryFineGrainedReader"
_MASKED_READER = "roles/bigquerydatapolicy.maskedReader"
_RAW = "RAW"


@dataclass
class Restrictions:
    """Of one table for one account. Both are by a leaf's path, in lower case."""

    denied: dict[str, str] = field(default_factory=dict)
    """The title of the tag that stops the account."""
    masked: dict[str, str] = field(default_factory=dict)
    """The rule."""


class ColumnAccess:
    def __init__(self, taxonomies: Taxonomies, data_policies: DataPolicies, iam: Iam) -> None:
        self._taxonomies, self._data_policies, self._iam = taxonomies, data_policies, iam

    def restrictions(self, user: str, table: Json, can_mask: bool) -> Restrictions:
        """Where masking cannot apply, a masked reader is refused, whatever it holds higher up.

        That is so for a wildcard, the target of DML, a partitioning or clustering column, a rule that does not fit the
        column's type, and a routine, which the sandbox cannot run.
        """
        found = Restrictions()
        if user == READ_ONLY_USER:
            return found
        for path, leaf in walk(fields_of(table)):
            path = path.lower()
            for tag in filter(self._is_enforced, tags_of(leaf)):
                grant = self._grant(user, tag)
                takes_mask = type_of(leaf) in RULES.get(grant, {}) and path not in _layout_columns(table)
                if can_mask and takes_mask:
                    found.masked[path] = grant
                elif grant != _RAW:
                    found.denied[path] = self._title(tag)
        return found

    def require_raw(self, user: str, table: Json) -> None:
        """For a job that takes the table whole. Google says that exports are masked, but here only EXPORT DATA is."""
        name = from_reference(table["tableReference"])
        denied = self.restrictions(user, table, can_mask=False).denied
        refuse_columns({f"{name}.{path}": tag for path, tag in denied.items()})

    def _is_enforced(self, tag: str) -> bool:
        if not self._taxonomies.has_tag(tag):
            return False
        taxonomy = container(tag)
        return is_activated(self._taxonomies.get(taxonomy)) or bool(self._data_policies.under(taxonomy))

    def _grant(self, user: str, tag: str) -> str:
        """Raw access, a masking rule, or "" for neither. The nearest level that grants anything decides."""
        taxonomy = container(tag)
        project = container(container(taxonomy))
        for level in self._taxonomies.ancestry(tag):
            if self._iam.holds(user, _READER, level):
                return _RAW
            policies = self._data_policies.under(level)
            held = [each for each in policies if self._holds(user, _MASKED_READER, [each["name"], project])]
            rules = [rule for rule in map(masking_rule, held) if rule]
            if rules:
                return min(rules, key=_precedence)
        return _RAW if self._holds(user, _READER, [taxonomy, project]) else ""

    def _holds(self, user: str, role: str, resources: Iterable[str]) -> bool:
        return any(self._iam.holds(user, role, resource) for resource in resources)

    def _title(self, tag: str) -> str:
        return " : ".join(self._taxonomies.get(name)["display_name"] for name in (container(tag), tag))


def refuse_columns(denied: dict[str, str]) -> None:
    """`denied` has the title of each column's tag. BigQuery's error names one tag."""
    if not denied:
        return
    tag = min(denied.values())
    columns = sorted(column for column in denied if denied[column] == tag)
    noun = "column" if len(columns) == 1 else "columns"
    message = (
        "Access Denied: BigQuery BigQuery: User has neither fine-grained reader nor masked get permission "
        f'to get data protected by policy tag "{tag}" on {noun} {", ".join(columns)}.'
    )
    raise Refusal(403, "accessDenied", message)


def _precedence(rule: str) -> int:
    """A routine comes before every predefined rule."""
    return list(RULES).index(rule) if rule in RULES else -1


def _layout_columns(table: Json) -> set[str]:
    """The columns that partition or cluster the table."""
    clustering = table.get("clustering") or {}
    return {name.lower() for name in [partitioning_of(table).get("field") or "", *clustering.get("fields", [])]}
