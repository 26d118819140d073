"""Words for times and rules, and what edits do to a series, without a server."""

from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capabilities import hours
from capabilities.errors import EquerryError
from mcp_servers.calendar.edits import repeats, revising
from mcp_servers.calendar.edits.fields import Fields
from mcp_servers.calendar.edits.revising import Wish
from mcp_servers.calendar.edits.timing import Timing
from mcp_servers.kit.ical import rules
from mcp_servers.kit.ical.series import Series
from tests.support.diaries import BERLIN, event, ics

# A Wednesday.
NOW = datetime(2027, 2, 24, 10, 15, tzinfo=BERLIN)


def series(start, *lines):
    return Series.read(ics(event("A", start, *lines)), BERLIN)


def days(*some):
    found = (each for one in some if one for each in one.between())
    return sorted(f"{each.start.shown(BERLIN):%m-%d %H:%M}" for each in found)


@pytest.mark.parametrize(
    ("asked", "old", "expected"),
    [
        ({"start": "tomorrow 3-4pm"}, None, "02-25 15:00 02-25 16:00"),
        ({"start": "11 to 1pm on Friday"}, None, "02-26 11:00 02-26 13:00"),
        ({"start": "3 March from 14:00 to 15:30"}, None, "03-03 14:00 03-03 15:30"),
        ({"start": "2027-03-03 09:00-10:00"}, None, "03-03 09:00 03-03 10:00"),
        ({"start": "2027-03-03 15:00-05:00"}, None, "03-03 21:00 03-03 22:00"),
        ({"start": "2027-03-03T09:00:00-10:00"}, None, "03-03 20:00 03-03 21:00"),
        ({"start": "morgen 14-15 Uhr"}, None, "02-25 14:00 02-25 15:00"),
        ({"start": "nächsten Freitag um 9 Uhr", "end": "90 min"}, None, "02-26 09:00 02-26 10:30"),
        ({"start": "demain à 15h30", "end": "PT15M"}, None, "02-25 15:30 02-25 15:45"),
        ({"start": "3 March 3 PM EST"}, None, "03-03 21:00 03-03 22:00"),
        ({"start": "3 March 9am Tokyo time", "end": "11am"}, None, "03-03 01:00 03-03 03:00"),
        ({"start": "2027-03-03T09:00 Europe/London"}, None, "03-03 10:00 03-03 11:00"),
        ({"start": "this weekend"}, None, "02-27 00:00 03-01 00:00"),
        ({"start": "3 MAY", "end": "3 days"}, None, "05-03 00:00 05-06 00:00"),
        ({"start": "4pm"}, "20270310T090000", "03-10 16:00 03-10 17:00"),
        ({"start": "Monday"}, "20270310T090000", "03-08 09:00 03-08 10:00"),
        ({"start": "Monday 2pm"}, "20270225T090000", "03-01 14:00 03-01 15:00"),
        ({"start": "tomorrow"}, "20270310T090000", "02-25 09:00 02-25 10:00"),
        ({"end": "noon"}, "20270310T090000", "03-10 09:00 03-10 12:00"),
        ({"shift": "a week later"}, "20270324T090000", "03-31 09:00 03-31 10:00"),
        ({"start": "2027-03-08T00:00:00+09:00"}, "20270310", "03-08 00:00 03-09 00:00"),
        ({"start": "Freitag Morgen um 8", "end": "2h"}, None, "02-26 08:00 02-26 10:00"),
        ({"start": "9am"}, "20270310", "03-10 09:00 03-10 10:00"),
    ],
)
def test_times_in_words(asked, old, expected):
    start, length = Timing(NOW, **asked).applied(old and next(series(old).between()))
    shown = (f"{each.shown(BERLIN):%m-%d %H:%M}" for each in (start, start.after(length)))
    assert " ".join(shown) == expected


@pytest.mark.parametrize(
    ("asked", "code"),
    [
        ({"shift": "back an hour"}, "ambiguous"),
        ({"start": "next week"}, "ambiguous"),
        ({"start": "28 March"}, "invalid_argument"),
        ({"start": "3pm", "zone": "Narnia"}, "invalid_argument"),
        ({"shift": "999999 weeks"}, "invalid_argument"),
    ],
)
def test_times_that_are_not_guessed(asked, code):
    with pytest.raises(EquerryError) as refusal:
        Timing(NOW, **asked).applied(next(series("20270310T023000").between()))
    assert refusal.value.code == code


@pytest.mark.parametrize(
    ("words", "rule", "day"),
    [
        ("Daily", "DAILY", 1),
        ("every weekday", "WEEKLY;BYDAY=MO,TU,WE,TH,FR", 1),
        ("Tuesdays and Thursdays", "WEEKLY;BYDAY=TU,TH", 2),
        ("every other Friday, 6 times", "WEEKLY;INTERVAL=2;BYDAY=FR;COUNT=6", 5),
        (
            "every 2 weeks on Sat until 1 May",
            "WEEKLY;INTERVAL=2;BYDAY=SA;UNTIL=20270501T215959Z",
            6,
        ),
        ("weekly for 3 weeks", "WEEKLY;UNTIL=20270322T075959Z", 1),
        ("last Friday of the month", "MONTHLY;BYDAY=-1FR", 26),
        ("every second Tuesday of the month", "MONTHLY;BYDAY=2TU", 9),
        ("monthly on the 15th", "MONTHLY;BYMONTHDAY=15", 15),
        ("quarterly", "MONTHLY;INTERVAL=3", 1),
        ("RRULE:FREQ=YEARLY;UNTIL=20300301", "YEARLY;UNTIL=20300301T225959Z", 1),
    ],
)
def test_rules_in_words(words, rule, day):
    parts, first = repeats.read(words, series("20270301T090000").lead.start, NOW, {})
    assert (rules.written(parts), first.wall.day) == (f"FREQ={rule}", day)


@pytest.mark.parametrize(
    "words",
    [
        "often",
        "weekly except in May",
        "every second Tuesday",
        "FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30",
        "FREQ=DAILY;X=1",
    ],
)
def test_rules_that_are_not_guessed(words):
    with pytest.raises(EquerryError):
        repeats.read(words, series("20270301T090000").lead.start, NOW, {})


@pytest.mark.parametrize(
    ("rule", "to", "expected"),
    [
        ("MONTHLY;BYDAY=1MO;COUNT=3", "11 March", ["03-11", "05-13"]),
        ("MONTHLY;UNTIL=20270501T070000Z", "28 February", ["02-28", "04-30"]),
        ("DAILY;BYHOUR=9;BYMINUTE=0;COUNT=2", "2 March", ["03-02", "03-03"]),
        ("MONTHLY;BYMONTHDAY=15;UNTIL=20270310", "2 March", ["03-02"]),
        ("WEEKLY;INTERVAL=2;BYDAY=MO,SU;COUNT=4", "2 March", ["03-02", "03-08", "03-16", "03-22"]),
    ],
)
def test_a_rule_and_its_exceptions_move_with_the_series(rule, to, expected):
    old = series(
        "20270301T090000", f"RRULE:FREQ={rule}", "EXDATE:20270405T070000Z,20270401T070000Z"
    )
    new = revising.whole(old, next(old.between()), Wish(Fields(), Timing(NOW, to)), ours=True)
    assert days(new.series) == [f"{day} 09:00" for day in expected]


SERIES = st.builds(
    lambda start, rule, end, more: series(start, f"RRULE:FREQ={rule};{end}", *more),
    st.sampled_from(["20270301", "20270301T023000", "20270301T230000Z", ":20270301T090000"]),
    st.sampled_from(["DAILY", "DAILY;INTERVAL=9", "WEEKLY;INTERVAL=2;BYDAY=TU,SU", "MONTHLY"]),
    st.sampled_from(["COUNT=7", "UNTIL=20270610", "UNTIL=20270610T120000Z"]),
    st.sets(
        st.sampled_from(
            ["EXDATE:20270301", "EXDATE:20270401", "RDATE:20270318,20270801", "RDATE:20270201"]
        )
    ).map(sorted),
)


@settings(max_examples=200)
@given(SERIES, st.integers(0, 200))
def test_the_halves_of_a_split_series_are_the_whole(whole, nth):
    every, before = list(whole.between()), days(whole)
    nth %= len(every)
    staying, rest = revising.following(whole, every[nth].slot)
    assert (days(staying), days(rest)) == (before[:nth], before[nth:])


def test_working_hours():
    assert hours.read("Mon-Wed, Fri 9-5; weekends 10am to 12:30pm") == [
        ({0, 1, 2, 4}, 540, 1020),
        ({5, 6}, 600, 750),
    ]
    assert hours.read("Mon 9-12, 1-5, Sat 18:00-00:00") == [
        ({0}, 540, 720),
        ({0}, 780, 1020),
        ({5}, 1080, 1440),
    ]
    with pytest.raises(ValueError, match="written like"):
        hours.read("office hours")
