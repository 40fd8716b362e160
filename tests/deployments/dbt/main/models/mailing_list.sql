SELECT * FROM {{ ref("contacts") }}
