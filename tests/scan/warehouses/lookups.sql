-- members | surname | member_id zone_id segment_id branch_id
-- geo_zones | | zone_id city_name county_name latitude:f
-- postal_routes | | zone_id city_name postcode
-- segments | | segment_id label
-- branches | | branch_id city
-- dim_members | member_town county member_latitude home_postcode member_religion
select m.member_id, z.city_name as member_town, z.county_name as county, z.latitude as member_latitude,
  r.postcode as home_postcode, s.label as member_religion, b.city as branch_city, b.city
from members m join geo_zones z using (zone_id) join postal_routes r using (zone_id)
  join segments s using (segment_id) join branches b using (branch_id)
-- renewals | member_town
select m.member_id, coalesce(r.city_name, 'Unknown') as member_town from members m join postal_routes r using (zone_id)
-- donors | civility commune department_code | donor_id
-- donor_numbers |
select civility, department_code, count(*) as donors from donors group by 1, 2
