-- customers | contact_email | customer_id name city address company_registration_no head_count:i
-- callouts | engineer_name | callout_id customer_id
-- fct_callouts | engineer_name
select v.callout_id, v.engineer_name, c.name as customer_name, c.city as customer_city, c.address as customer_address
from callouts v join customers c using (customer_id)
-- late_callouts |
select callout_id, customer_name, customer_city from fct_callouts
