import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from benchmarks.pii import judged, scores
from governance.config.scan import ScanSettings, VocabularySettings
from governance.model import Column, Table, TableRef, by_key
from governance.scan.classifier import Classifier
from governance.scan.fragments import FRAGMENTS
from governance.scan.vocabulary import Strength, _phrases, _read, load
from support.imports import modules_loaded_by


def classify(table, *columns, **settings):
    columns = (Column(each, type="STRING") if isinstance(each, str) else each for each in columns)
    classifier = Classifier(ScanSettings.model_validate(settings))
    return classifier.classify(Table(TableRef("p", "d", table), columns=by_key(columns)))


def categories(*arguments, **settings):
    return {key: verdict.category for key, verdict in classify(*arguments, **settings).items()}


@pytest.mark.parametrize(
    ("name", "category"),
    {
        "surname": "name",
        "email_address": "email",
        "emergency_contact_phone": "phone",
        "twitter_handle": "contact",
        "address.line1": "address",
        "latitude": "location",
        "dob": "birth",
        "gender": "gender",
        "nationality": "nationality",
        "marital_status": "family",
        "nino": "official-id",
        "iban": "financial",
        "last_sign_in_ip": "online-id",
        "password_hash": "credential",
        "hiv_status": "health",
        "ethnic_group": "ethnicity",
        "religion": "religion",
        "political_party": "politics",
        "trade_union": "trade-union",
        "sexual_orientation": "sexuality",
        "genotype": "genetic",
        "iris_scan": "biometric",
        "resident_iris_id": "address",
        "criminal_convictions": "criminal",
    }.items(),
)
def test_each_category(name, category):
    assert categories("users", name) == {name: category}


@pytest.mark.parametrize("name", ["date_of_birth", "DateOfBirth", "DATEOFBIRTH", "date of birth", "Date-Of-Birth_2"])
def test_a_name_is_read_however_it_is_spelt(name):
    assert categories("t", name) == {name.lower(): "birth"}


def test_the_type_can_rule_a_column_out():
    kinds = ("STRING", "BOOL", "TIMESTAMP", "STRUCT", None)
    assert [bool(classify("users", Column("email", type=kind))) for kind in kinds] == [True, False, False, False, True]


def test_neighbours_say_whose_a_column_is():
    assert "name" not in classify("t", "name", "size")
    assert classify("t", "name", "dob")["name"].reason == 'its name says "name" and it stands beside dob'
    assert not classify("t", "postcode", "ukprn")


def test_a_reason_quotes_the_term_and_never_cites_the_column_itself():
    assert classify("t", "date_of_birth")["date_of_birth"].reason == 'its name says "date of birth"'
    assert classify("t", "full_name")["full_name"].reason == 'its name says "full name"'


@pytest.mark.parametrize(
    ("table", "columns", "reason"),
    [
        ("t", "dob", 'its name stands for "birth date"'),
        ("t", "user_pseudo_id", 'its name says "user pseudo id"'),
        ("payslips", "gross", 'its name says "gross" and its table\'s name says "payslip"'),
        ("t", "weight patient_id", 'its name says "weight" and it stands beside patient_id'),
        ("lab_event", "result person_id", "it holds the facts of a clinical table and it stands beside person_id"),
    ],
)
def test_a_reason_says_where_its_evidence_is(table, columns, reason):
    names = columns.split()
    assert classify(table, *names)[names[0]].reason == reason


def test_a_topic_makes_plain_names_personal():
    assert not classify("t", "weight", "gross")
    assert categories("t", "weight", "gross", "patient_id") == {"weight": "health"}


def test_the_nearest_record_says_whose_a_column_is():
    assert set(classify("users", "school.name", "school.postcode", "school.head.name")) == {"school.head.name"}


@pytest.mark.parametrize(
    ("name", "description", "category"),
    [
        ("c1", "The customer's email address, as typed.", "email"),
        ("c1", "Date of birth.", "birth"),
        ("c1", "A National Insurance number", "official-id"),
        ("c1", "Free text. Contains PII.", "other"),
        ("name", "Name of the applicant.", "name"),
        ("c1", "Contains no PII.", None),
        ("c1", "Whether the email was sent.", None),
        ("c1", "Whether an email address is required.", None),
        ("c1", "Number of emails sent to the user.", None),
        ("c1", "The subject of the email.", None),
        ("c1", "Unique identifier of the address.", None),
        ("c1", "How the phone number was checked.", None),
        ("postcode", "Postcode of the school.", None),
        ("phone_number", "School contact number.", None),
        ("form_name", "Name given to the form.", None),
        ("first_name", "First name of the school's head.", "name"),
        ("postcode", "Postcode of the school's headteacher.", "address"),
        ("email", "Email for support requests.", "email"),
        ("email_sent_at", "Email to the user.", None),
        ("device_kind", "mobile, tablet or desktop", None),
        ("channel", "Email, SMS or push.", None),
        ("c1", "Phone or web.", None),
        ("c1", "Email campaign budget.", None),
        ("ticket_type", "Medical, dental and other tickets.", None),
        ("c1", "Name of the plan the user is on.", None),
        ("c1", "The address of the page.", None),
        ("c1", "Health of the customer.", None),
        ("c1", "The name of the payer.", None),
        ("manager", "The id of the user who approves.", None),
        ("customer_name", "The name of the company.", None),
        ("contact_name", "The name of the company's contact.", "name"),
        ("customer_email", "The email of the company.", "email"),
        ("manager", "Who approves.", "name"),
        ("c1", "Mobile of the customer.", "phone"),
    ],
)
def test_descriptions_are_weighed(name, description, category):
    assert categories("t", Column(name, description, "STRING")).get(name) == category


def test_the_vocabulary_can_be_extended_without_losing_any():
    vocabulary = {
        "terms": {"Official-ID": ["library card", "LCN"], "loyalty": "shelf_mark", "health": "email template"},
        "people": ["boarders"],
        "organisations": ["Guild", "user"],
    }
    columns = ("libraryCardNo", "lcn", "shelfmark", "boarder_name", "guild_postcode", "user_email", "nino")
    assert categories("t", *columns, vocabulary=vocabulary) == {
        "librarycardno": "official-id",
        "lcn": "official-id",
        "shelfmark": "loyalty",
        "boarder_name": "name",
        "user_email": "email",
        "nino": "official-id",
    }
    assert set(classify("t", *columns)) == {"librarycardno", "guild_postcode", "user_email", "nino"}


TEXT = "first name home email address line date birth user school phone number type sent at widget card stu x id"
WORDS = st.sampled_from(TEXT.split())
NAMES = st.builds(str.join, st.sampled_from(["_", ""]), st.lists(WORDS, min_size=1, max_size=4))


@given(st.lists(NAMES, max_size=8), st.lists(NAMES, max_size=3), st.lists(WORDS, max_size=2))
@example(
    ["firstwidgetcardphone", "phonestuwidgetid", "stu", "widgetaddressbirthphone", "name_home_school_card"],
    ["first_widget_card_phone", "firstfirstwidgetcard"],
    [],
)
def test_more_terms_and_people_never_lose_a_finding(columns, terms, people):
    extended = classify("t", *columns, vocabulary={"terms": {"official-id": terms}, "people": people})
    assert set(classify("t", *columns)) <= set(extended)


@given(NAMES, st.lists(NAMES, min_size=1, max_size=6))
def test_what_a_reason_quotes_or_cites_is_there(table, columns):
    for key, verdict in classify(table, *columns, min_confidence="low").items():
        for quoted in re.findall(r'its name says "(.*?)"', verdict.reason):
            assert all(word in key.replace("_", "") for word in quoted.split())
        assert set(re.findall(r"beside (\w+)", verdict.reason)) <= set(columns) - {key}


def test_no_term_is_given_two_meanings():
    meanings = {}
    split = load(VocabularySettings()).splitter.split
    for file in ("terms", "special"):
        for category, entry in _read(file).items():
            for strength in Strength:
                for text in _phrases(entry.get(strength.name.lower(), "")):
                    meanings.setdefault(split(text), set()).add((category, strength))
    assert [words for words, each in meanings.items() if len(each) > 1] == []


def test_the_fragments_stay_available():
    assert len(FRAGMENTS) == 20
    assert set(classify("t", "browser_name", "nino", classifier="fragments")) == {"browser_name"}
    assert set(classify("t", "browser_name", "nino", classifier="both")) == {"browser_name", "nino"}


@given(st.text(), st.lists(st.tuples(st.text() | NAMES, st.none() | st.text() | NAMES), max_size=5))
def test_any_text_can_be_classified(table, columns):
    columns = [Column(*each) for each in columns]
    assert set(classify(table, *columns, min_confidence="low")) <= {column.key for column in columns}


@given(st.lists(NAMES, max_size=8))
def test_the_order_of_columns_does_not_change_what_is_found(columns):
    assert categories("t", *columns) == categories("t", *reversed(columns))


def test_it_loads_nothing_heavy():
    assert not modules_loaded_by("import governance.scan.classifier") & {"google.auth", "sqlglot", "datahub"}


def test_accuracy_on_the_labelled_schemas(shared):
    classifier = Classifier(ScanSettings())
    results = [each for path in shared.glob("pii*/*.csv") for each in judged(path, classifier)]
    assert scores(results, "label")[2] >= 0.97
