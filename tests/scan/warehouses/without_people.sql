-- ads_campaign_history | | id account_id name status daily_budget:f
-- ads_account_history | | id name business_city business_zip currency timezone_name
-- ads_insights_age_and_gender | | ad_id date:d age gender impressions:i clicks:i spend:f
-- ads_ad_set_history | | id campaign_id name targeting_age_min:i targeting_genders targeting_geo_locations_cities
-- ads_criterion | | id ad_group_id type gender_type age_range_type parental_status income_range_type keyword_text
-- chain_transfers | | block_number:i tx_hash from_address to_address token_address value:f
-- chain_tokens | | address name symbol decimals:i
-- host_metrics | | hostname ip_address cpu_pct:f agent_name agent_version at:t
-- meter_readings | | device_id site_id kwh:f voltage:f latitude:f longitude:f at:t
-- fct_ad_demographics |
select ad_id, date, age, gender, spend from ads_insights_age_and_gender
-- dim_campaigns |
select c.id as campaign_id, c.name as campaign_name, a.name as advertiser, a.business_city as city
from ads_campaign_history c join ads_account_history a on a.id = c.account_id
-- fct_transfers |
select x.tx_hash, x.from_address as sender, x.to_address as recipient, t.symbol as token, x.to_address as address, x.value
from chain_transfers x join chain_tokens t on t.address = x.token_address
-- holders |
select to_address as address, token_address as token, sum(value) as balance from chain_transfers group by 1, 2
-- fct_uptime |
select ip_address as ip, agent_name, date(`at`) as day, avg(cpu_pct) as cpu from host_metrics group by 1, 2, 3
-- fct_consumption |
select device_id, latitude, longitude, date(`at`) as day, sum(kwh) as energy from meter_readings group by 1, 2, 3, 4
