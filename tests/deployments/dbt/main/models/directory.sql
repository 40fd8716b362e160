{{ config(materialized="view") }}
SELECT email, voice FROM {{ ref("members") }}
