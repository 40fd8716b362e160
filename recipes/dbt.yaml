# The stock dbt source, enriched: datahub ingest -c recipes/dbt.yaml
# The dbt entities gain group owners, readable properties, policy tags, keys, a container and an opt-in that can be undone.
source:
  type: dbt                       # needs acryl-datahub[dbt]
  config:
    manifest_path: target/manifest.json
    target_platform: bigquery
    convert_urns_to_lowercase: false  # as the BigQuery source has it, or a table with capitals is two entities
    enable_meta_mapping: false    # move the meta_mapping to governance.yaml, as it is
    enable_owner_extraction: false

transformers:
  - type: pipeline_governance     # keep it last: a stock transformer after it can overwrite its patches
    config:
      config_file: governance.yaml

sink:
  type: datahub-rest
  config:
    server: ${DATAHUB_GMS_URL}
    token: ${DATAHUB_GMS_TOKEN}
