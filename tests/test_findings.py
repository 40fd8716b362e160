from difflib import SequenceMatcher
from random import Random

from governance.hints import Speller, did_you_mean
from support.estate import PEOPLE

WORDS = ["customer", "order", "email", "phone", "address", "created", "status", "amount", "branch", "loan", "due", "id"]
NAMES = [f"{one}_{two}_{three}" for one in WORDS for two in WORDS for three in WORDS]


def test_a_typo_is_found_among_thousands_of_like_names():
    random, speller = Random(1), Speller(NAMES)
    for name in random.sample(NAMES, 100):
        place = random.randrange(len(name))
        assert speller.hint(name[:place] + "x" + name[place:]) == f'Did you mean "{name}"?'
    assert did_you_mean("EMIAL", [*NAMES, "Email"]) == 'Did you mean "Email"?'
    assert speller.hint("zzz") is None


def test_the_work_for_a_missing_columns_hint_does_not_grow_with_the_table(estate, monkeypatch):
    compared = []
    original = SequenceMatcher.set_seq1

    def count_and_compare(matcher, name):
        compared.append(name)
        original(matcher, name)

    monkeypatch.setattr(SequenceMatcher, "set_seq1", count_and_compare)
    estate.people(dict.fromkeys(NAMES, "STRING"))
    estate.configure({"match": PEOPLE, "columns": {f"{name}x": {"hidden": True} for name in NAMES[:100]}})
    hints = [each["remedy"] for each in estate.run("plan").findings("hidden-column-missing")]
    assert hints == [f'Did you mean "{name}"?' for name in NAMES[:100]]
    assert 0 < len(compared) < 100 * 50
