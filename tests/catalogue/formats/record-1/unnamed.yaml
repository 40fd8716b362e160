# Emitted without BigQuery.
tables:
  - match: p.library.shelves
    owner: editor
    catalogue: true
    meta: {floor: 2}
    columns:
      code: {description: Painted on the shelf's end.}
datahub:
  sink: {type: datahub-rest, config: {server: "${DATAHUB_GMS_URL}"}}
