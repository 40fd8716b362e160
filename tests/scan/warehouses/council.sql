-- residents | full_name email dob:d ethnicity postcode resident_number:i | resident_id ward_code updated_at:t
-- requests | reporter_name reporter_email | request_id resident_id category street_lamp_id status opened_at:t notes form:j
-- awards | weekly_income:f housing_benefit:f | claimant_id claim_id period:d
-- suppliers | contact_name contact_email | supplier_id name address postcode phone sort_code account_number vat_number
-- spend | | payment_id supplier_id service_area amount:f paid_on:d
-- wards | | ward_code ward_name population:i latitude:f longitude:f
-- answers | | request_id field value
-- int_residents__latest | full_name email dob ethnicity postcode resident_number previous_email
select *, row_number() over (partition by resident_number order by updated_at desc) as recency,
  lag(email) over (partition by resident_id order by updated_at) as previous_email,
  first_value(ward_code) over (partition by email order by updated_at) as first_ward,
  count(*) over (partition by email) as duplicates, dense_rank() over (order by resident_number) as resident_rank
from residents
-- households | members postcode
select postcode, string_agg(full_name, ', ') as members, count(*) as people from residents group by 1
-- dim_residents | initial ethnicity
select resident_id, left(full_name, 1) as initial, coalesce(ethnicity, 'Unknown') as ethnicity,
  if(email is null, 'post', 'email') as channel, if(ethnicity is null, 'missing', 'given') as equalities_form_status,
  if(dob is null, 0, 1) as has_dob, w.ward_name, w.latitude, w.longitude
from int_residents__latest r join wards w using (ward_code)
-- fct_requests | reporter phone
select r.request_id, r.resident_id, r.reporter_name as reporter, json_value(r.form, '$.phone') as phone,
  json_value(r.form, '$.fault') as fault, cast(null as string) as email, r.category as name
from requests r
-- int_answers__pivoted | date_of_birth
select request_id, max(if(field = 'dob', value, null)) as date_of_birth, max(if(field = 'bin', value, null)) as bin_size
from answers group by 1
-- fct_spend |
select p.payment_id, s.name as payee_name, s.postcode as payee_postcode, s.name as beneficiary, s.account_number, p.amount
from spend p join suppliers s using (supplier_id)
-- benefit_trend |
select period, count(distinct claimant_id) as claimants, avg(weekly_income) as weekly_income,
  sum(housing_benefit) as housing_benefit from awards group by 1
-- benefit_dashboard |
select period, claimants, weekly_income, housing_benefit from benefit_trend
-- equalities |
select ward_code, ethnicity, count(*) as n from residents group by 1, 2
-- equalities_export |
select ward_code, ethnicity, n from equalities
-- data_quality |
select 'email' as field, countif(email is null) as missing_email, countif(dob is null) as dob from residents
-- everyone | name address
select full_name as name, email as address from residents union all select name, address from suppliers
