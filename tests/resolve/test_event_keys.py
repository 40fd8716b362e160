"""Queries on dfe-analytics events: where a key is picked by its literal name, its declared flag rules."""

import pytest

from governance.events import EventKey, EventStream
from support.lineage import STRICT, Result, ref, table
from support.pipelines import TAG

EVENTS = "entity_table_name event_type data.key data.value hidden_data.key hidden_data.value!"
STREAM = EventStream(
    "app",
    ref("events"),
    entities={
        "members": (
            EventKey("name", hidden=True, policy_tag=TAG),
            EventKey("born", hidden=True, policy_tag=STRICT, past_names=("dob",)),
            EventKey("town"),
        ),
        "books": (EventKey("name"),),
    },
    custom_events={"search": (EventKey("name"),)},
    outputs=(ref("members_version_app"),),
)
BOTH = "UNNEST(ARRAY_CONCAT(data, hidden_data))"


def picked(condition, where="", source="p.d.events"):
    value = "ARRAY_TO_STRING(ARRAY_CONCAT_AGG(value), ',')"
    return f"SELECT (SELECT {value} FROM {BOTH} WHERE {condition}) x FROM {source} {where}"


@pytest.mark.parametrize("online", [True, False])
@pytest.mark.parametrize(
    ("sql", "tag"),
    [
        (picked("key = 'town'"), None),
        (picked("'town' = key AND TRUE"), None),
        (picked("key = 'name'"), TAG),
        (picked("key = 'born'"), STRICT),
        (picked("key = 'dob'"), STRICT),
        (picked("key = 'unconfigured'"), TAG),
        (picked("key IN ('town', 'born')"), STRICT),
        (picked("key = 'town' OR key = 'born'"), STRICT),
        (picked("key = 'town' OR TRUE"), TAG),
        (picked("NOT key = 'town'"), TAG),
        (picked("key NOT IN ('town')"), TAG),
        (picked("key != 'town'"), TAG),
        (picked("key = event_type"), TAG),
        (picked("key = 'name'", "WHERE entity_table_name = 'books'"), None),
        (picked("key = 'name'", "WHERE event_type = 'search'"), None),
        (picked("key = 'name'", "WHERE event_type = 'create_entity'"), TAG),
        (picked("key = 'town'", "WHERE entity_table_name = 'books'"), TAG),
        (picked("key = 'name'", "WHERE entity_table_name IN ('books', 'members')"), TAG),
        (
            "WITH e AS (SELECT * FROM d.events) " + picked("key = 'name'", "WHERE e.entity_table_name = 'books'", "e"),
            None,
        ),
        ("SELECT (SELECT value[SAFE_OFFSET(0)] FROM UNNEST(data) WHERE key = 'name') x FROM d.events", TAG),
        (f"SELECT ANY_VALUE(IF(key = 'town', value[0], NULL)) x FROM d.events, {BOTH}", None),
        (f"SELECT MAX(CASE key WHEN 'town' THEN value[0] END) x FROM d.events, {BOTH}", None),
        (f"SELECT IF(key = 'town', NULL, value) x FROM d.events, {BOTH}", TAG),
        (f"SELECT v x FROM d.events, {BOTH} h, UNNEST(h.value) v WHERE h.key = 'town'", None),
        (f"SELECT h.value x FROM d.events LEFT JOIN {BOTH} h ON h.key = 'town'", None),
        (f"SELECT h.value x FROM d.events, {BOTH} h LEFT JOIN {BOTH} i ON h.key = 'town'", TAG),
        (
            f"SELECT (SELECT IFNULL(MAX(1), h.value) FROM UNNEST([1]) WHERE h.key = 'town') x FROM d.events, {BOTH} h",
            TAG,
        ),
        (f"SELECT i.value x FROM d.events, {BOTH} h, {BOTH} i WHERE h.key = 'town'", TAG),
        (f"WITH c AS (SELECT h.* FROM d.events, {BOTH} h) SELECT b.value x FROM c a, c b WHERE a.key = 'town'", TAG),
        (f"SELECT x FROM (SELECT key, LAG(value) OVER (ORDER BY key) x FROM d.events, {BOTH}) WHERE key = 'town'", TAG),
        (f"SELECT x FROM (SELECT ANY_VALUE(key) k, ANY_VALUE(value) x FROM d.events, {BOTH}) WHERE k = 'town'", TAG),
        (f"SELECT x FROM (SELECT IFNULL(key, 'town') k, value x FROM d.events, {BOTH}) WHERE k = 'town'", TAG),
        (f"SELECT town x FROM (SELECT key, value FROM d.events, {BOTH}) PIVOT (MAX(value) FOR key IN ('town'))", None),
    ],
)
def test_a_key_picked_by_name(sql, tag, online):
    declared = [table("events", "hidden_data.value!"), table("out", sql=sql)]
    result = Result(declared, [table("events", EVENTS), table("out", "x")] if online else [], streams=[STREAM])
    assert (result.tags("out").get("x"), result.codes) == (tag, [])


@pytest.mark.parametrize(("key", "hidden"), [("town", set()), ("name", {"x"})])
def test_keys_are_still_known_in_a_copy_of_the_events(key, hidden):
    declared = [
        table("staged", sql="SELECT * FROM d.events"),
        table("out", sql=picked(f"key = '{key}'", "", "d.staged")),
    ]
    result = Result(declared, [table("events", EVENTS)], streams=[STREAM])
    assert result.hidden("staged") == {"hidden_data.value"}
    assert result.hidden("out") == hidden


def test_the_keys_of_any_other_array_mean_nothing():
    result = Result(
        [table("out", sql=picked("key = 'town'", "", "d.other"))], [table("other", EVENTS)], streams=[STREAM]
    )
    assert result.hidden("out") == {"x"}


def test_the_package_s_own_tables_are_not_traced():
    own = table("members_version_app", "name!", picked("TRUE"), skip_sql_lineage=True)
    result = Result([own], [table("events", EVENTS), table("members_version_app", "name x")], streams=[STREAM])
    assert result.hidden("members_version_app") == {"name"}
    assert result.live.seen == {"members_version_app"}


def test_the_package_s_table_function_reads_the_version_table():
    declared = [
        table("members_version_app", "name! town", skip_sql_lineage=True),
        table("out", sql="SELECT * FROM `p.d.members_at_app`(CURRENT_TIMESTAMP())"),
    ]
    result = Result(declared, [table("members_version_app", "name town"), table("out", "name town")], streams=[STREAM])
    assert (result.hidden("out"), result.codes) == ({"name"}, [])
