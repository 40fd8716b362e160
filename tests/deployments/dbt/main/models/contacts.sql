SELECT
  member_id,
  email
FROM {{ ref("members") }}
