{{ config(materialized="ephemeral") }}
SELECT member_id, {{ tidy("email") }} AS email, voice
FROM {{ source("raw", "signups") }}
