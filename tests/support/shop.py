"""An invented shop, as it stood in BigQuery when a released version wrote the files in tests/formats."""

from support.pipelines import TAG

CUSTOMERS, ORDERS, CONTACTS = "acme.shop.customers", "acme.shop.orders", "acme.shop.contacts"
ARCHIVE = "acme.shop_archive.customers"
TABLES = (CUSTOMERS, ORDERS, CONTACTS, ARCHIVE)
CUSTOMER_COLUMNS = {
    "id": "INT64",
    "email": "STRING",
    "phone": "STRING",
    "address": "STRUCT<street STRING, country STRING, kind STRING>",
}
VISIT_COLUMNS = {"page": "STRING", "ip_address": "STRING"}


def create_shop(sandbox):
    sandbox.policy_tags.create_tag("Personal data/Hidden", name=TAG)
    create = sandbox.bigquery.create_table
    labels = {"governance_owner": "support", "tier": "gold"}
    create(CUSTOMERS, CUSTOMER_COLUMNS, tags={"phone": TAG}, description="Old.", labels=labels)
    create(ARCHIVE, CUSTOMER_COLUMNS, tags={"phone": TAG})
    order_columns = {"id": "INT64", "customer_id": "INT64", "status": "STRING"}
    create(ORDERS, order_columns, tags={"status": TAG}, labels={"governance_catalogue": "true"})
    create(CONTACTS, {"number": "STRING"}, view={"query": f"SELECT phone AS number FROM {CUSTOMERS}"})


def create_website(sandbox):
    """Tables that no config knows, for the scan to find."""
    create = sandbox.bigquery.create_table
    create("acme.web.accounts", {"id": "INT64", "phone_number": "STRING"})
    create("acme.web.visits_20260101", VISIT_COLUMNS)
    create("acme.web.visits_20260102", VISIT_COLUMNS)
    create("acme.web.forms", {"c7": "STRING"}, rows=[{"c7": "someone@example.org"}])
