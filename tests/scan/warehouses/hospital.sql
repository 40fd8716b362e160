-- pas_patients | nhs_number forename surname dob:d sex ethnic_category postcode | patient_id gp_practice_code
-- pas_spells | primary_diagnosis | spell_id patient_id ward_code admitted_at:t discharged_at:t consultant_code specialty
-- lab_results | test_code result_value:f | result_id patient_id unit taken_at:t
-- ref_icd10 | | code description chapter
-- ref_practices | | practice_code practice_name address_line_1 postcode phone list_size:i
-- value_set_conditions | | condition_family condition code_system code concept_name
-- staff_pay | surname basic_pay:f overtime_pay:f | employee_id cost_centre month:d
-- int_patients__deduplicated | nhs_number dob sex ethnic_category postcode
select patient_id, nhs_number, dob, sex, ethnic_category, postcode, gp_practice_code from pas_patients
-- dim_patient | pseudo_id month_of_birth sex ethnic_group postcode_district
select p.patient_id, to_hex(sha256(p.nhs_number)) as pseudo_id, date_trunc(p.dob, month) as month_of_birth, p.sex,
  case p.ethnic_category when 'A' then 'White' else 'Other' end as ethnic_group,
  split(p.postcode, ' ')[offset(0)] as postcode_district, g.practice_name as gp_name, g.postcode as gp_postcode
from int_patients__deduplicated p join ref_practices g on g.practice_code = p.gp_practice_code
-- fct_spells | primary_diagnosis diagnosis_description condition
select s.spell_id, s.patient_id, s.primary_diagnosis, i.description as diagnosis_description, v.condition,
  timestamp_diff(s.discharged_at, s.admitted_at, day) as length_of_stay, s.ward_code
from pas_spells s join ref_icd10 i on i.code = s.primary_diagnosis join value_set_conditions v on v.code = i.code
-- fct_labs | lab_test_type latest_value
select patient_id, test_code as lab_test_type, result_value as latest_value, taken_at from lab_results
-- admissions_monthly |
select date_trunc(date(s.admitted_at), month) as month, s.primary_diagnosis, p.sex, p.ethnic_group, count(*) as admissions,
  countif(s.primary_diagnosis like 'E1%') as diabetes
from pas_spells s join dim_patient p using (patient_id) group by 1, 2, 3, 4
-- ward_quality |
select s.ward_code, countif(s.primary_diagnosis = 'A41') as sepsis, avg(l.result_value) as creatinine
from pas_spells s join lab_results l using (patient_id) group by 1
-- cost_centre_pay |
select cost_centre, month, sum(basic_pay) as basic_pay, sum(overtime_pay) as overtime, count(*) as headcount
from staff_pay group by 1, 2
-- fct_pay | annualised gross_pay
select employee_id, basic_pay * 12 as annualised, basic_pay + overtime_pay as gross_pay from staff_pay
