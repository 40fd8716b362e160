-- couriers | name phone licence_number | id vehicle_type depot_id
-- depots | | id name address city postcode lat:f lng:f
-- merchants | contact_name | id name address city postcode phone lat:f lng:f iban
-- jobs | dropoff_address dropoff_lat:f dropoff_lng:f recipient_name recipient_phone | id customer_id merchant_id courier_id fee:f created_at:t
-- pings | lat:f lng:f | courier_id at:t speed:f
-- profiles | contact_details:j | user_id created_at:t
-- card_terminals | | terminal_id device_id merchant_id trn_type_cd trn_seq
-- fct_deliveries | dropoff_address dropoff_point courier recipient_name
select j.id as delivery_id, j.customer_id, m.name as sender_name, m.address as pickup_address, m.lat as pickup_lat,
  m.lng as pickup_lng, j.dropoff_address, st_geogpoint(j.dropoff_lng, j.dropoff_lat) as dropoff_point,
  abs(j.dropoff_lat - m.lat) + abs(j.dropoff_lng - m.lng) as distance, c.name as courier, j.recipient_name
from jobs j join merchants m on m.id = j.merchant_id join couriers c on c.id = j.courier_id
-- dim_sellers | contact_name
select id as seller_id, name as seller_name, contact_name, address, phone, iban from merchants
-- courier_positions | position
select courier_id, concat(cast(lat as string), ',', cast(lng as string)) as position from pings
-- dim_users | mobile
select user_id, json_value(contact_details, '$.mobile') as mobile, json_value(contact_details, '$.lang') as lang
from profiles
