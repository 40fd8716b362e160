{% snapshot contacts_history %}
{{ config(schema="history", unique_key="member_id", strategy="check", check_cols=["email"]) }}
SELECT member_id, email FROM {{ ref("contacts") }}
{% endsnapshot %}
