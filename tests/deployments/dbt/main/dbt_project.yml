name: choir
version: "1.0"
profile: choir

flags:
  send_anonymous_usage_stats: false

models:
  choir:
    +materialized: table
    +group: membership
    +meta:
      dc_owner_id: secretary
      dc_slack_channel: "#ask-choir"
      dc_where_to_access_dataset: BigQuery
