SELECT member_id, email, voice
FROM {{ ref("stg_signups") }}
