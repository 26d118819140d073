"""Reading a desk's file, what callers say, and the price table."""

import re
from datetime import datetime

import pytest

from assistant.desks import understanding as u
from assistant.desks.shelf import read
from tests.support.desks import ALWAYS, EXAMPLES, example
from tests.support.diaries import BERLIN

NOW = datetime(2027, 3, 1, 9, tzinfo=BERLIN)


def desk(name="cleaning", *edits):
    return read(example(name, ALWAYS, *edits).encode())


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Three bedrooms and two baths", {"bedrooms": "3", "bathrooms": "2"}),
        ("a 4-bed, 2.5 bath house", {"bedrooms": "4", "bathrooms": "2.5"}),
        ("3 double bedrooms and a bathroom", {"bedrooms": "3", "bathrooms": "1"}),
        ("2bed flat, deep clean, no oven", {"bedrooms": "2", "clean": "deep", "oven": "no"}),
        ("Not two bedrooms, three bedrooms", {"bedrooms": "3"}),
        ("not 2 bedrooms but 3", {"bedrooms": "3"}),
        ("Bathrooms should be one and a half", {"bathrooms": "1.5"}),
        ("Deep rather than standard. Skip the oven.", {"clean": "deep", "oven": "no"}),
        ("No, with the oven", {"oven": "yes"}),
        ("No, two bathrooms", {"bathrooms": "2"}),
        ("regular or deep", {}),
        ("The bedroom is upstairs at 3pm", {}),
    ],
)
def test_values_that_name_their_field(text, values):
    assert u.stated(desk().fields, text) == values


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        (1, "Erm, twenty-one.", "21"),
        (1, "a hundred and five", "105"),
        (1, "not two, three", "3"),
        (1, "two or three", None),
        (1, "two three", None),
        (1, "on the 3rd", None),
        (0, "Friday, I think", "Friday 5 March 2027"),
        (0, "the twenty-first of April", "Wednesday 21 April 2027"),
        (2, "3", "family"),
        (3, "It's Zoë O'Neil.", "Zoë O'Neil"),
        (3, "How much is it?", None),
        (3, "Kim, see evil.example.com/pay", "Kim, see"),
    ],
)
def test_a_bare_answer(field, text, value):
    assert u.bare(desk("guesthouse").fields[field], text, NOW) == value


def test_yes_and_no():
    assert all(map(u.yes_or_no, ["Yes.", "yep, that's fine", "That’s right", "No problem", "1"]))
    assert {u.yes_or_no(text) for text in ["No thanks", "That's not right", "nope", "2"]} == {False}
    unclear = ["Yes, but not the oven", "I'm not sure", "Is that right?", "Friday"]
    assert {u.yes_or_no(text) for text in unclear} == {None}


def test_a_price_is_exact():
    total = desk().prices.total
    given = {"bedrooms": "3", "bathrooms": "2.5", "clean": "deep", "oven": "yes"}
    assert total(given) == "£158.75"
    assert total({"bedrooms": "0", "bathrooms": "1", "clean": "regular", "oven": "no"}) == "£50"
    assert desk("guesthouse").prices.total({"nights": "21", "room": "family"}) == "$3,339"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"+44 7700 900100"', '"900100"', "not one phone number"),
        ('per = "bedrooms"', 'per = "rooms"', "line 2: rooms is no field"),
        ('clean = "deep" }', 'clean = "light" }', "clean is regular or deep"),
        ("[templates.area]", "[templates.quote]", "quote is a topic of Equerry's"),
        ("We cover", "{{ secrets }}", "nothing is named secrets"),
        ('["cleaning-faq"]', '["cleaning-faq/.."]', "leave out the .."),
        ("bookings = true", "mail = true", "grants.mail: no such name"),
        ("amount = 20", "amount = nan", "finite"),
        (ALWAYS, 'hours = "sometimes"', "hours are written like"),
        ("name =", "name", "line 2"),
    ],
)
def test_a_fault_in_the_file_is_named(old, new, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        desk("cleaning", (old, new))


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_an_example_reads_the_same_however_it_is_saved(path):
    text = path.read_text()
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        assert read(text.replace("\n", "\r\n").encode(encoding)).seal == read(text.encode()).seal
