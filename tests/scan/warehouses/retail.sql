-- shop_customer | email first_name last_name phone date_of_birth:d gender | id accepts_marketing:b created_at:t
-- shop_order | email shipping_address_1 shipping_city shipping_zip shipping_name browser_ip | id customer_id name location_id total_price:f created_at:t shipping_country
-- shop_order_line | | id order_id product_id name title sku vendor quantity:i price:f grams:i
-- shop_product | | id title vendor gender age_group colour
-- shop_location | | id name address_1 city zip phone latitude:f longitude:f
-- sheet_2 | address phone | code opened:d
-- stg_shops |
select code as shop_code, address, phone, opened from sheet_2
-- stg_orders | email shipping_address_1 shipping_city shipping_zip shipping_name
select id as order_id, customer_id, name as order_name, email, shipping_address_1, shipping_city, shipping_zip,
  shipping_name, location_id, total_price, created_at from shop_order
-- dim_customers | full_name email date_of_birth birth_year age gender
select id as customer_id, concat(first_name, ' ', last_name) as full_name, email, date_of_birth,
  extract(year from date_of_birth) as birth_year, date_diff(current_date(), date_of_birth, year) as age, gender,
  case when date_of_birth < '1980-01-01' then 'older' else 'younger' end as generation,
  date_trunc(date(created_at), month) as cohort_month
from shop_customer
-- fct_orders | email shipping_city shipping_zip gender
select o.order_id, o.customer_id, o.order_name, o.email, o.shipping_city, o.shipping_zip, c.gender, l.name as location_name,
  l.city, l.zip, l.latitude, l.longitude, o.total_price
from stg_orders o join shop_location l on l.id = o.location_id join dim_customers c using (customer_id)
-- int_order_products | shipping_address_1
select l.order_id, l.name, l.sku, p.gender, o.shipping_address_1
from shop_order_line l join shop_product p on p.id = l.product_id join stg_orders o using (order_id)
-- customer_product_affinity |
select o.customer_id, p.gender, p.age_group, sum(l.price) as spend
from stg_orders o join shop_order_line l using (order_id) join shop_product p on p.id = l.product_id group by 1, 2, 3
-- rpt_sales_daily |
select date(o.created_at) as date_day, o.shipping_city, o.shipping_zip, c.gender, count(*) as orders,
  sum(o.total_price) as total_sales, avg(c.age) as avg_age
from stg_orders o join dim_customers c using (customer_id) group by 1, 2, 3, 4
-- sales_mix |
select o.shipping_city, c.gender, count(*) as n, sum(o.total_price) as sales
from stg_orders o join dim_customers c using (customer_id) group by 1, 2
-- spend_summary | gender
select c.id as ref, c.gender, count(*) as order_count, sum(o.total_price) as total_spend
from shop_customer c join stg_orders o on o.customer_id = c.id group by 1, 2
-- dim_geography |
select distinct to_hex(md5(shipping_zip)) as geography_key, shipping_city as city, shipping_zip as zip from stg_orders
