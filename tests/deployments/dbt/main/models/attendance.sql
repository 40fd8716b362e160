{{ config(materialized="incremental") }}
SELECT register.member_id, register.held_on, {{ tidy("members.email") }} AS remind_at
FROM {{ source("raw", "register") }} AS register
JOIN {{ ref("members") }} AS members USING (member_id)
{% if is_incremental() %}
WHERE register.held_on > (SELECT MAX(held_on) FROM {{ this }})
{% endif %}
