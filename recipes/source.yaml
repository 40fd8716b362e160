# The config as an ingestion source: datahub ingest -c recipes/source.yaml
# It writes what `governance emit` writes, and needs no stateful ingestion.
source:
  type: pipeline-governance
  config:
    config_file: governance.yaml  # nothing is sent to its own `sink`
    live: false                   # true also reads schemas and policy tags from BigQuery

sink:
  type: datahub-rest              # also how the source reads what DataHub holds, and so what to remove
  config:
    server: ${DATAHUB_GMS_URL}
    token: ${DATAHUB_GMS_TOKEN}
