SELECT
  member_id,
  email,
  email AS send_to
FROM {{ ref("members") }}
