import pytest

from support.datahub import dataset

T = dataset("p.d.t")


def user(hub, name, **profile):
    hub.put(f"urn:li:corpuser:{name}", "corpUserInfo", {"active": True, **profile})


@pytest.mark.parametrize(
    ("written", "settings", "found"),
    [
        ("CLERK", {}, "clerk"),
        ("Twin", {}, "Twin"),
        ("Editor@Example.org", {}, "editor"),
        ("duty.officer", {}, "u123"),
        ("team@example.org", {}, "7f3a"),
        ("clerk@elsewhere.example", {"strip_email_domain": True}, "clerk"),
        ("Duty.Officer@example.org", {"strip_email_domain": True}, "u123"),
        ("Registrar", {"aliases": {"registrar": "clerk"}}, "clerk"),
    ],
)
def test_an_id_is_resolved(emit, hub, written, settings, found):
    for name in ("Twin", "twin", *map(str, range(150))):
        user(hub, name)
    user(hub, "u123", email="duty.officer@example.org")
    hub.put("urn:li:corpGroup:7f3a", "corpGroupInfo", {"email": "team@example.org"})
    assert emit({"t": {"owner": written}}, owners=settings).codes == []
    assert hub.owners(T) == {found}


def test_ids_are_read_in_batches(emit, hub):
    for number in range(30):
        user(hub, f"u{number}")
    emit({f"t{number}": {"owner": f"u{number}"} for number in range(30)})
    assert sum("corpuser" in request for request in hub.requests) == 1


@pytest.mark.parametrize("status", [403, 404, 405, 501])
def test_without_a_listing_the_likely_ids_are_still_found(emit, hub, status):
    hub.refused_paths = {"/openapi/v3/entity/corpuser?": status}
    outcome = emit(
        {"t": {"owner": ["CLERK", "Editor@example.org", "clerk@elsewhere.example"]}}, owners={"unknown": "skip"}
    )
    assert (hub.owners(T), sorted(outcome.codes)) == ({"clerk", "editor"}, ["datahub-limited", "owner-unknown"])


def test_an_ambiguous_owner_is_not_guessed(emit, hub):
    user(hub, "Clerk")
    assert emit({"t": {"owner": "CLERK"}}, owners={"unknown": "create"}).codes == ["owner-ambiguous"]
    assert hub.owners(T) == set()


@pytest.mark.parametrize(("policy", "owners"), [("assign", {"nobody"}), ("skip", set())])
def test_an_unknown_owner_is_one_finding(emit, hub, policy, owners):
    outcome = emit({"t": {"owner": "nobody"}, "u": {"owner": "nobody"}}, owners={"unknown": policy})
    assert outcome.codes == ["owner-unknown"]
    assert (hub.owners(T), "urn:li:corpuser:nobody" in hub.entities) == (owners, False)


def test_creating_users_never_overwrites_a_profile(emit, hub):
    hub.before_write = lambda proposals: user(hub, "late", title="Signed in just now")
    emit(
        {"t": {"owner": ["clerk", "late", "new@example.org", "NEW@example.org"]}},
        "--verify",
        owners={"unknown": "create"},
    )
    assert hub.owners(T) == {"clerk", "late", "new@example.org"}
    assert hub.aspect("urn:li:corpuser:clerk", "corpUserInfo")["active"]
    assert hub.aspect("urn:li:corpuser:late", "corpUserInfo")["title"] == "Signed in just now"
    assert hub.aspect("urn:li:corpuser:new@example.org", "corpUserInfo")["email"] == "new@example.org"


def test_custom_types_and_tags_are_defined_once(emit, hub):
    custodian = "urn:li:ownershipType:data_custodian"
    hub.put("urn:li:tag:old", "tagProperties", {"name": "Old", "description": "Theirs."})
    table = {"owner": "clerk", "meta": {"datahub": {"tags": ["old", "new"]}}}
    emit({"t": table}, owners={"business_type": custodian}, tag_descriptions={"old": "Ours.", "new": "Ours."})
    assert hub.aspect(T, "ownership")["owners"] == [
        {"owner": "urn:li:corpuser:clerk", "type": "CUSTOM", "typeUrn": custodian}
    ]
    assert hub.aspect(custodian, "ownershipTypeInfo")["name"] == "data_custodian"
    assert [hub.aspect(f"urn:li:tag:{tag}", "tagProperties")["description"] for tag in ("old", "new")] == [
        "Theirs.",
        "Ours.",
    ]
