import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from governance.catalogue.facts import Fact
from governance.catalogue.proposals import StoredAspect
from governance.catalogue.record import Claim, ManagedEntity, pack, unpack
from governance.catalogue.state import ASPECT, Identity, read_state
from governance.findings import ServiceError
from governance.model import TableRef

REF = TableRef("p", "d", "t")
IDENTITY = Identity(None, "PROD", "here", frozenset([REF]))
TEXT = st.text(max_size=4)
FACTS = st.builds(Fact, TEXT, TEXT, TEXT)
CLAIMS = st.dictionaries(FACTS, st.builds(Claim, st.tuples(TEXT), st.booleans(), st.none() | TEXT), max_size=3)
JUNK = st.recursive(
    st.none() | st.integers() | TEXT, lambda inner: st.lists(inner, max_size=7) | st.dictionaries(TEXT, inner)
)


def saved(entries):
    writes = read_state(lambda pages, aspects: {}, IDENTITY).saving(entries)
    return {write.urn: {ASPECT: StoredAspect(json.loads(write.body))} for write in writes}


def load(stored):
    return read_state(lambda pages, aspects: {page: stored[page] for page in pages if page in stored}, IDENTITY)


@given(st.dictionaries(TEXT, CLAIMS, min_size=1, max_size=3))
def test_a_record_reads_back_as_written_and_then_needs_no_saving(claims):
    blank = ManagedEntity(REF, "bigquery", built=True, rolls_up=("a",))
    entries = {entity: blank.with_claims(each, dict.fromkeys(each, "x")) for entity, each in claims.items()}
    record = load(saved(entries))
    assert (record.entities, record.saving(entries)) == (entries, [])
    assert {entity: entry.unpack_claims()[0] for entity, entry in record.entities.items()} == claims


@given(st.data(), JUNK)
def test_a_damaged_record_loads_or_is_refused_cleanly(data, junk):
    stored = saved(
        {"urn": ManagedEntity(REF, "bigquery", built=True).with_claims({Fact("tag", "a"): Claim(("",))}, {})}
    )
    value = stored[data.draw(st.sampled_from(sorted(stored)))][ASPECT].value["value"]
    document = json.loads(value["blob"])
    content = unpack(document["content"])
    (item,) = content.values()
    place = data.draw(st.sampled_from(sorted(item) if isinstance(item, dict) else range(len(item))))
    item[place] = data.draw(st.sampled_from([junk, pack(junk)]))
    value["blob"] = json.dumps(document | {"content": pack(content)})
    with suppress(ServiceError):
        for entry in load(stored).entities.values():
            assert len(entry.table) == 3
            assert all(isinstance(claim, Claim) for claim in entry.unpack_claims()[0].values())
