# Not a recipe but a config, for sending with `governance emit`, or with `governance sync` after a deploy.
sources:
  - {type: dbt, path: target/manifest.json}

datahub:
  pipeline_name: analytics        # names this config's record in DataHub; one for each repository
  sink:                           # as in a DataHub recipe; only `emit`, `sync` and `doctor` need the variables
    type: datahub-rest
    config:
      server: ${DATAHUB_GMS_URL}
      token: ${DATAHUB_GMS_TOKEN}
  meta_mapping:
    contact.channel:              # a path through a list of contacts
      - {operation: add_property, config: {key: slack}}
      - {operation: add_slack_link}
