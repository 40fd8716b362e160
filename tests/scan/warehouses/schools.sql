-- mis_students | first_name last_name dob:d gender ethnicity sen_status free_school_meals student_number | id school_id year_group:i
-- mis_schools | headteacher | id name urn address postcode phone gender religious_character
-- mis_staff | full_name email | id school_id job_title
-- mis_sections | | id course_name teacher:i room school_id
-- mis_attendance | | student_id date:d mark minutes_late:i
-- returns_annual_dataset_academies | | academy_name trust_name grant_recipient_id address_line_1 town postcode organisation_type website pupils_with_disability staff_salaries
-- dim_students | student_name gender ethnicity sen_status student_number
select s.id as student_id, s.student_number, concat(s.last_name, ', ', s.first_name) as student_name, s.gender, s.ethnicity,
  s.sen_status, h.name as school, h.postcode, h.gender as intake
from mis_students s join mis_schools h on h.id = s.school_id
-- dim_sections | teacher_name
select c.id as section_id, c.course_name, c.teacher, t.full_name as teacher_name, c.room
from mis_sections c join mis_staff t on t.id = cast(c.teacher as string)
-- attendance_by_pupil_group |
select s.school, s.gender, s.ethnicity, s.sen_status, count(*) as sessions, avg(a.minutes_late) as avg_minutes_late
from mis_attendance a join dim_students s using (student_id) group by 1, 2, 3, 4
-- student_attendance_summary | student_number gender
select s.student_number, s.gender, count(*) as sessions, avg(a.minutes_late) as avg_minutes_late
from mis_attendance a join dim_students s using (student_id) group by 1, 2
-- fct_funding |
select academy_name, town, postcode, cast(staff_salaries as float64) as staff_salaries,
  cast(pupils_with_disability as int64) as pupils_with_disability from returns_annual_dataset_academies
