"""An estate whose config declares a taxonomy that does not exist yet."""

from google.api_core.exceptions import Forbidden

from governance.access import READER
from support.estate import PEOPLE, rule

PIPELINE = "serviceAccount:pipeline@acme.iam.gserviceaccount.com"
ANALYSTS = "group:analysts@example.org"
LOCATION = "projects/acme/locations/europe-west2"


class Taxonomy:
    def __init__(self, estate):
        self.estate, self.sandbox, self.iam = estate, estate.sandbox, estate.sandbox.iam
        estate.people()
        self.declare()

    def declare(self, *rules, tags=None, taxonomy=None, **settings):
        tags = {"Hidden": {"readers": [PIPELINE]}} if tags is None else tags
        declared = {
            "name": "Members",
            "project": "acme",
            "locations": ["europe-west2"],
            "tags": tags,
            **(taxonomy or {}),
        }
        settings = {"taxonomies": [declared], "policy_tags": {"hidden": "Members/Hidden"}, **settings}
        self.estate.configure(rule(PEOPLE, hidden=True), *rules, **settings)

    def run(self, *args):
        return self.estate.run(*args)

    def live(self, location=LOCATION):
        """Each taxonomy of its name."""
        return [each for each in self.sandbox.policy_tags.children(location) if each["display_name"] == "Members"]

    def tags(self, location=LOCATION):
        return [tag for each in self.live(location) for tag in self.sandbox.policy_tags.children(each["name"])]

    def tag(self, title="Hidden", location=LOCATION):
        [name] = (each["name"] for each in self.tags(location) if each["display_name"] == title)
        return name

    def readers(self, title="Hidden"):
        return self.iam.bindings(self.tag(title)).get(READER, set())

    def revoke(self, member, title="Hidden"):
        """As someone would by hand."""
        bindings = self.iam.bindings(self.tag(title)).items()
        kept = [{"role": role, "members": sorted(members - {member})} for role, members in bindings]
        self.iam.set_policy(self.tag(title), {"bindings": kept})

    def can_query(self, member=PIPELINE, table=PEOPLE):
        try:
            self.sandbox.client(member.partition(":")[2]).query_and_wait(f"SELECT * FROM {table}")
        except Forbidden:
            return False
        return True

    @property
    def tagged(self):
        return list(self.estate.bigquery.tags(PEOPLE))

    def masks(self):
        """The readers of each, by its id's last word."""
        policies = self.sandbox.data_policies.in_location(LOCATION)
        return {
            each["name"].rpartition("_")[2]: set().union(*self.iam.bindings(each["name"]).values()) for each in policies
        }

    @property
    def written(self):
        return [call.method for call in self.estate.calls.writes]
