-- crm_account | | id name type industry website billing_street billing_city billing_state billing_postal_code phone annual_revenue:f number_of_employees:i owner_id parent_id health_score:f
-- crm_user | name email mobile_phone username | id manager_id user_role_id is_active:b profile_id
-- crm_opportunity | | id account_id owner_id name stage_name amount:f close_date:d lead_source next_step
-- crm_lead | first_name last_name email city postal_code phone | id company industry website status owner_id
-- tenants | | id name subdomain plan region created_at:t seats:i
-- app_users | email full_name last_login_ip | id tenant_id role created_at:t settings:j
-- tracks | anonymous_id context_ip context_traits_email | id user_id event context_page_path context_library_name context_campaign_name context_os_name received_at:t properties:j
-- billing_customers | | id name industry website vat_number address_city address_postal_code currency
-- stg_crm__accounts |
select id as account_id, name as account_name, industry, billing_city, billing_state, billing_postal_code,
  phone as account_phone, owner_id, parent_id as parent_account_id, health_score as health, annual_revenue
from crm_account
-- stg_crm__users | user_name email
select id as user_id, name as user_name, email, manager_id as manager, user_role_id from crm_user
-- int_accounts__joined | owner_name owner_email
select a.*, u.user_name as owner_name, u.email as owner_email, p.account_name as parent_name
from stg_crm__accounts a join stg_crm__users u on u.user_id = a.owner_id
join stg_crm__accounts p on p.account_id = a.parent_account_id
-- dim_customers | csm
select account_id as customer_id, account_name as customer_name, billing_city as city, billing_postal_code as zip,
  account_phone as phone, health, owner_name as csm, parent_name from int_accounts__joined
-- fct_opportunities | sales_rep
select o.id as opportunity_id, o.name as opportunity_name, c.customer_name as client_name, c.city, c.csm as sales_rep,
  o.amount, o.owner_id as account_manager
from crm_opportunity o join dim_customers c on c.customer_id = o.account_id
-- dim_leads | lead_name email email_hash city
select id as lead_id, concat(first_name, ' ', last_name) as lead_name, email, to_hex(md5(lower(email))) as email_hash,
  split(email, '@')[safe_offset(1)] as company_domain, regexp_extract(email, r'@(\w+)') as organisation,
  case when email like '%.edu' then 'education' else 'business' end as email_type, left(phone, 3) as area_code,
  email is not null as has_email, city, to_hex(md5(concat(id, email))) as lead_key
from crm_lead
-- leads_by_city |
select city, postal_code, status, count(*) as lead_count, count(distinct email) as emails from crm_lead group by 1, 2, 3
-- dim_workspaces | admin_email
select t.id as workspace_id, t.name as tenant_name, t.plan, min(u.email) as admin_email, count(u.id) as users
from tenants t join app_users u on u.tenant_id = t.id group by 1, 2, 3
-- fct_events | anonymous_id ip blended_user_id
select id as event_id, anonymous_id, coalesce(user_id, anonymous_id) as blended_user_id, context_ip as ip,
  to_hex(md5(concat(anonymous_id, cast(received_at as string)))) as session_id, event as event_name,
  json_value(properties, '$.plan') as plan_name, json_value(properties, '$.token_type') as token_type,
  context_library_name as client_name
from tracks
-- daily_active_users |
select date(received_at) as day, context_os_name as os, count(distinct anonymous_id) as visitors,
  count(distinct context_ip) as ips, count(distinct user_id) as users from tracks group by 1, 2
-- fct_revenue |
select id as customer_id, name as customer_name, address_city, address_postal_code, currency from billing_customers
