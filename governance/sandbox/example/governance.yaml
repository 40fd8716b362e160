sources:
  - {type: dfe-analytics, path: .}
  - {type: dataform, path: reports.json}   # a report that copies a hidden column

policy_tags:
  hidden: Personal data/Hidden

taxonomies:
  - name: Personal data
    project: acme
    locations: [europe-west2]
    tags:
      Hidden:
        readers: ["serviceAccount:pipeline@acme.iam.gserviceaccount.com", "group:lending-team@example.org"]

tables:
  - match: "*_latest_lending"
    owner: lending-team@example.org
  - match: books_latest_lending
    catalogue: true
    meta:
      dc_slack_channel: "#ask-lending"
      dc_where_to_access_dataset: BigQuery

copies: {projects: [acme], protect: [acme.scratch]}

datahub:
  sink:
    type: datahub-rest
    config: {server: "${DATAHUB_GMS_URL}"}
