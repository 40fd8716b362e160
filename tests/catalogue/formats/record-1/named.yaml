# Emitted with --live. In BigQuery, library.loans has a policy tag on `card` that this file does not declare.
policy_tags: {hidden: Personal data/Hidden}
tables:
  - match: p.library.loans
    description: One row for each loan.
    owner: clerk
    catalogue: true
    primary_key: id
    meta: {refresh: daily, datahub: {tags: [core, reviewed], terms: [Loan]}}
    columns:
      id: {description: The loan's number., meta: {datahub: {structured_properties: {io.unit: count}}}}
      email: {hidden: true}
datahub:
  pipeline_name: library
  sink: {type: datahub-rest, config: {server: "${DATAHUB_GMS_URL}"}}
  containers: [{match: library, owner: editor}]
