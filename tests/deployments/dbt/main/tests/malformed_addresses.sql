{{ config(store_failures=true) }}
SELECT member_id, email FROM {{ ref("contacts") }} WHERE email NOT LIKE "%@%"
