# What the released version was given when it wrote the shop-* files. No test reads it: they must not need it.
policy_tags: {hidden: Personal data/Hidden}
tables:
  - match: acme.shop.customers
    description: Everyone who has ordered.
    owner: sales@example.org
    catalogue: true
    primary_key: id
    columns:
      id: {description: The customer's number.}
      email: {hidden: true}
      phone: {hidden: true}
      address: {hidden: true}
      address.country: {hidden: false}
      address.kind: {not_pii: It is only ever home or work.}
  - match: acme.shop.orders
    catalogue: false
    primary_key: id
    foreign_keys: [{columns: customer_id, table: acme.shop.customers, references: id}]
    columns:
      status: {hidden: false}
  - match: acme.shop.contacts
    columns:
      number: {hidden: true}
  # Only for shop-plan-with-error-1.json, which was planned once the other had been applied:
  # - {match: staff_*, columns: {salary: {hidden: true}}}
mirrors:
  - {from: shop, to: shop_archive, tables: customers}
