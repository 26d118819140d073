"""Each kind of trait that calendars in the wild have."""

import re
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from dateutil import rrule
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_servers.calendar.copy import bundles
from mcp_servers.calendar.remote.published import File
from mcp_servers.kit.ical import definitions, reading, rules
from mcp_servers.kit.ical.series import Series
from tests.support.diaries import BERLIN, event, ics

MARCH = "20270301T090000"
DAILY = "RRULE:FREQ=DAILY;COUNT=4"
CUSTOM = """BEGIN:VTIMEZONE\nTZID:{}
BEGIN:STANDARD\nDTSTART:16010101T020000\nTZOFFSETFROM:-0400\nTZOFFSETTO:-0500
RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=1SU;BYMONTH=11\nEND:STANDARD
BEGIN:DAYLIGHT\nDTSTART:16010101T020000\nTZOFFSETFROM:-0500\nTZOFFSETTO:-0400
RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=2SU;BYMONTH=3\nEND:DAYLIGHT\nEND:VTIMEZONE"""


def read(data):
    """Through the same steps as a file, and then as the copy keeps it."""
    text = reading.decoded(data) if isinstance(data, bytes) else data
    stored = (each.calendar.written() for each in bundles.of([File("", "", text)]))
    found = (each for one in stored for each in islice(Series.read(one, BERLIN).between(), 50))
    return sorted(found, key=lambda each: each.begins)


def starts(*components, head=""):
    shown = (each.start.shown(BERLIN) for each in read(ics(*components, head=head)))
    return " ".join(f"{at:%d.%H%M}" if isinstance(at, datetime) else f"{at:%d}" for at in shown)


def one(*lines, start=MARCH, title="A"):
    return event(title, start, *lines, uid="same")


@pytest.mark.parametrize(
    "tzid",
    [
        *("America/New_York", "america/new_york", '"America/New_York"', "America/New_York "),
        *("US/Eastern", "EST5EDT", "EST", "EDT", "Eastern Standard Time", "Eastern Daylight Time"),
        *("Eastern Time", "Eastern Standard Time 1", "New York", "America/New York"),
        "/mozilla.org/20050126_1/America/New_York",
        "/freeassociation.sourceforge.net/Tzfile/America/New_York",
        '"(UTC-05:00) Eastern Time (US & Canada)"',
        "(GMT-05:00) Eastern Time (US & Canada)",
        *("GMT-4", "UTC-04:00", "GMT-0400", "Etc/GMT+4"),
    ],
)
def test_a_zone_by_any_name(tzid):
    assert starts(one(start=f";TZID={tzid}:20270701T090000")) == "01.1500"


@pytest.mark.parametrize(
    ("tzid", "local"),
    [
        ('"(UTC+01:00) Amsterdam, Berlin, Bern, Rome, Stockholm, Vienna"', "0900"),
        ('"(GMT) Greenwich Mean Time : Dublin, Edinburgh, Lisbon, London"', "1000"),
        ('"(UTC+05:30) Chennai, Kolkata, Mumbai, New Delhi"', "0530"),
        ("Europe-London", "1000"),
        ("GMT+0100 (CET)", "0900"),
        ("Mitteleuropäische Sommerzeit", "0900"),
        ("GMT Standard Time", "1000"),
        ("W. Europe Standard Time", "0900"),
        ("Central European Summer Time", "0900"),
        ("Central Standard Time (Mexico)", "1700"),
        ("tzone://Microsoft/Utc", "1100"),
    ],
)
def test_the_names_that_windows_gives(tzid, local):
    assert starts(one(start=f";TZID={tzid}:20270701T090000")) == f"01.{local}"


def test_a_zone_by_its_own_definition():
    series = one("RRULE:FREQ=WEEKLY;COUNT=2", start=';TZID="Custom, 1":20270308T090000')
    assert starts(series, CUSTOM.format("Custom\\, 1")) == "08.1500 15.1400"
    assert starts(series, CUSTOM.format("Custom\\, 1").replace("-0", "+0")) == "08.0500 15.0600"
    assert starts(CUSTOM.format("Europe/Berlin"), one()) == "01.0900"
    assert starts(one(start=f":{MARCH}"), head="X-WR-TIMEZONE:Europe/London") == "01.1000"


@pytest.mark.parametrize(
    "key", ["Europe/Berlin", "Europe/Dublin", "Australia/Lord_Howe", "Asia/Jerusalem", "Asia/Tokyo"]
)
def test_the_definition_that_we_write_gives_the_zone(key):
    zone = ZoneInfo(key)
    ours = definitions.zone_from(definitions.definition_of(zone, 2027).written())
    hours = (datetime(2027, 1, 1, tzinfo=UTC) + timedelta(hours=n) for n in range(0, 80_000, 7))
    assert all(at.astimezone(ours).utcoffset() == at.astimezone(zone).utcoffset() for at in hours)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([DAILY, "EXDATE:20270302T080000Z,20270304T080000Z"], "01.0900 03.0900"),
        ([DAILY, "EXDATE;VALUE=DATE:20270301", "EXDATE:20270303T090000"], "02.0900 04.0900"),
        ([DAILY, "EXDATE;TZID=Europe/London:20270302T080000"], "01.0900 03.0900 04.0900"),
        ([DAILY, "EXDATE:", "EXDATE:rubbish,20270302T080000Z,"], "01.0900 03.0900 04.0900"),
        ([DAILY, "EXRULE:FREQ=DAILY;BYDAY=TU,WE"], "01.0900 04.0900"),
        (["RDATE:20270305T100000Z,20270301T080000Z"], "01.0900 05.1100"),
        (
            ["RDATE;VALUE=PERIOD:20270305T100000Z/PT2H", "RDATE;VALUE=DATE:20270306"],
            "01.0900 05.1100 06.0900",
        ),
        (["RRULE:FREQ=DAILY;UNTIL=20270302T080000Z"], "01.0900 02.0900"),
        (["RRULE:FREQ=DAILY;UNTIL=20270302T075959Z"], "01.0900"),
        (["RRULE:FREQ=DAILY;UNTIL=20270302T090000;"], "01.0900 02.0900"),
        (["RRULE:FREQ=DAILY;UNTIL=20200101"], "01.0900"),
        (["RRULE:FREQ=DAILY;COUNT=9;UNTIL=20270302"], "01.0900 02.0900"),
        (["rrule:freq=weekly;byday=we, fr;count=3;X-OWN=1"], "01.0900 03.0900 05.0900"),
        (["RRULE:FREQ=MONTHLY;BYDAY=1MO,FR;COUNT=3"], "01.0900 05.0900 12.0900"),
        (["RRULE:FREQ=MINUTELY;INTERVAL=2;COUNT=2"], "01.0900 01.0902"),
        (["RRULE:", "RECURRENCE-ID:"], "01.0900"),
        (["RRULE:FREQ=NONE", "DTEND:00000000T000000Z"], "01.0900"),
        (["RDATE;VALUE=PERIOD:20270302T080000Z/P9999999D"], "01.0900 02.0900"),
        (
            ["RRULE:FREQ=DAILY;COUNT=2", "EXRULE:FREQ=HOURLY;INTERVAL=2;BYHOUR=10"],
            "01.0900 02.0900",
        ),
        ([DAILY, "STATUS:cancelled"], ""),
    ],
)
def test_rules_and_exceptions(lines, expected):
    assert starts(one(*lines)) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("RRULE:FREQ=DAILY;UNTIL=20270302T000000Z", "01 02"),
        ("RRULE:FREQ=DAILY;UNTIL=20270302T235959Z", "01 02"),
        ("RRULE:FREQ=DAILY;UNTIL=20270301T230000Z", "01 02"),
        ("RRULE:FREQ=DAILY;UNTIL=20270302T160000Z", "01 02"),
        ("RRULE:FREQ=DAILY;UNTIL=20270303T045959Z", "01 02"),
        (f"{DAILY}\nEXDATE:20270301T230000Z\nEXDATE;TZID=Asia/Tokyo:20270303T000000", "01 04"),
    ],
)
def test_an_all_day_series_with_times_in_its_exceptions(line, expected):
    assert starts(one(line, start="20270301")) == expected


@pytest.mark.parametrize(
    "names",
    [
        ":20270302T080000Z",
        ":20270302T090000",
        ";VALUE=DATE:20270302",
        ";TZID=CET:20270302T090000",
        ":20270302T090000Z",
        ":20270301T230000Z",
        ";TZID=Europe/Berlin:20270302T000000",
    ],
)
def test_an_override_however_it_names_its_occurrence(names):
    moved = one(f"RECURRENCE-ID{names}", start="20270309T120000")
    assert starts(moved, one(DAILY)) == "01.0900 03.0900 04.0900 09.1200"


def test_overrides_revisions_and_shared_uids():
    second = "RECURRENCE-ID:20270302T080000Z"
    old, new = (one(second, f"SEQUENCE:{n}", start=f"20270302T1{n}0000") for n in (1, 2))
    assert starts(new, old) == "02.1200"
    assert starts(one(DAILY, "EXDATE:20270302T080000Z"), new) == "01.0900 03.0900 04.0900"
    onward = new.replace("RECURRENCE-ID", "RECURRENCE-ID;RANGE=THISANDFUTURE")
    assert starts(one(DAILY), onward) == "01.0900 02.1200 03.1200 04.1200"
    assert starts(one(DAILY), one(second, start=":junk")) == "01.0900 02.0900 03.0900 04.0900"
    assert starts(one("SEQUENCE:2", start="20270305"), one("SEQUENCE:1")) == "05"
    assert starts(one(start="20270305").replace("P:20270101", "P:20270102"), one()) == "05"
    assert starts(one(), one(), one(start="20270305")) == "01.0900 05"
    assert (
        starts(*(one(start=day).replace("UID:same\n", "") for day in ("20270301", "20270302")))
        == "01 02"
    )


def test_what_careless_programs_write():
    def stamped(day, stamp, title="A"):
        return one(start=day, title=title).replace("20270101T000000", stamp)

    assert (
        starts(stamped("20270301", "20270301T000000"), stamped("20270308", "20270308T000000"))
        == "01 08"
    )
    assert (
        starts(stamped("20270301", "20270101T100059"), stamped("20270308", "20270101T100100"))
        == "01 08"
    )
    assert starts(one(start="20270301"), one(start="20270301", title="B")) == "01 01"
    assert starts(one() + event("B", "20270302")) == "01.0900 02"
    left_over = one("RECURRENCE-ID:20270310T080000Z", "SEQUENCE:1", start="20270311")
    assert starts(one("RRULE:FREQ=WEEKLY;COUNT=2", "SEQUENCE:2"), left_over) == "01.0900 08.0900"
    born = Series.read(ics(one("RRULE:FREQ=YEARLY", start="00010316")), BERLIN)
    assert born.nearest(1.8e9).start.shown(BERLIN) == date(2027, 3, 16)
    ended = re.sub("RRULE.*\n", "", CUSTOM.format("CET")).replace("1601", "2020")
    assert starts(ended, one(start=f";TZID=CET:{MARCH}")) == "01.0900"


def test_a_series_through_the_hour_that_is_skipped():
    series = one(DAILY, "EXDATE:20270329T003000Z", start="20270327T023000")
    assert starts(series) == "27.0230 28.0330 30.0230"


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ("20270301", "", "2027-03-02"),
        (":20270301", "DTEND:20270303", "2027-03-03"),
        ("20270301", "DURATION:P1W", "2027-03-08"),
        ("20270301", "DTEND:20270302T235959", "2027-03-03"),
        (
            "20270301T000000",
            "DTEND:20270302T000000\nX-MICROSOFT-CDO-ALLDAYEVENT:TRUE",
            "2027-03-02",
        ),
        (MARCH, "", "2027-03-01T09:00:00+01:00"),
        (MARCH, "DTEND:20270301T060000Z", "2027-03-01T09:00:00+01:00"),
        (MARCH, "DTEND;TZID=Asia/Tokyo:20270302T090000", "2027-03-02T01:00:00+01:00"),
        ("20270327T090000", "DURATION:P1D", "2027-03-28T09:00:00+02:00"),
        ("20270327T090000", "DURATION:PT24H", "2027-03-28T10:00:00+02:00"),
        (":2027-03-01T09:00+02:00", "DTEND:20270301T240000Z", "2027-03-02T01:00:00+01:00"),
    ],
)
def test_ends(start, end, expected):
    (found,) = read(ics(event("A", start, end, lasts=None)))
    assert found.end.shown(BERLIN).isoformat() == expected


TITLE = "Café für Müller, Zürich"
PLAIN = ics(one("LOCATION:Here", title=TITLE.replace(",", "\\,")))


@pytest.mark.parametrize(
    "data",
    [
        *(PLAIN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        *(PLAIN.replace("\r\n", end).encode() for end in ("\n", "\r", "\r\r\n", "\r\n\r\n", " \n")),
        PLAIN.encode().replace(b"\xc3\xbc", b"\xc3\r\n \xbc"),
        PLAIN.replace("MARY", "MA\r\n\tRY").replace("0301", "03\n 01").encode(),
        PLAIN.replace("\n", "\n    ").encode(),
        PLAIN.replace("\\,", ",").replace("SUMMARY", 'summary;X-A="b:c;d"').encode(),
        PLAIN.replace("Y:Café für", "Y;ENCODING=QUOTED-PRINTABLE:Caf=C3=A9=\r\n f=C3=BCr").encode(),
        PLAIN.replace(
            "UID", 'DESCRIPTION:One\r\nLocation: two\r\nthree\r\nX-A;B="c\r\nUID'
        ).encode(),
        PLAIN.replace("UID", 'X-APPLE-A;X-TITLE="One\r\nTwo: 3":geo:1,2\r\nUID').encode(),
        (
            "Content-Type: text/calendar\n\n" + PLAIN.strip() + "BEGIN:VCALENDAR\nEND:VCALENDAR\x1a"
        ).encode(),
        one("LOCATION:Here", title=TITLE).encode(),
        re.sub("\n(?=UID|DT|SUM|DUR|LOC)", "\n  ", PLAIN).encode(),
        PLAIN.replace("UID", "DESCRIPTION:a\r\nDuration:1 h\r\nBEGIN: at ten\r\nUID").encode(),
        PLAIN.replace("DTSTART;", "BEGIN:VALARM\r\nDTSTART:").encode(),
        PLAIN.encode().replace(b"UID", "COMMENT:ä ö ü ß é è".encode("latin-1") + b"\0\r\nUID"),
    ],
)
def test_however_it_was_saved(data):
    (found,) = read(data)
    assert (found.entry.title, found.entry.location) == (TITLE, "Here")
    assert found.start.shown(BERLIN) == datetime(2027, 3, 1, 9, tzinfo=BERLIN)


RULES = st.fixed_dictionaries(
    {"FREQ": st.sampled_from(["DAILY", "WEEKLY", "MONTHLY", "YEARLY", "HOURLY"])},
    optional={
        "INTERVAL": st.sampled_from(["2", "5"]),
        "BYDAY": st.sampled_from(["MO", "SU,WE", "MO,TU,WE,TH,FR"]),
        "BYMONTH": st.sampled_from(["2", "1,12"]),
        "BYHOUR": st.just("7,8,9,10,11"),
        "WKST": st.just("SU"),
    },
)


@settings(max_examples=150)
@given(RULES, st.dates(date(2019, 1, 1), date(2027, 1, 28)), st.integers(0, 60))
def test_skipping_ahead_gives_what_counting_from_the_start_does(parts, day, skipped):
    start = datetime.fromisoformat(f"{day.replace(day=min(day.day, 28))}T09:30")
    rule = rules.Rule(parts, start, None)
    if rule.first():
        plain = rrule.rrulestr(rules.written(parts), dtstart=start)
        expected = [at for at in islice(plain, skipped, skipped + 5) if at < rules.HORIZON]
        assert not expected or list(islice(rule.between(expected[0]), 5)) == expected


@given(st.lists(st.sampled_from([*PLAIN.splitlines(), *CUSTOM.splitlines(), DAILY, '"', " x"])))
def test_any_lines_give_events_or_a_reason(lines):
    for bundle in bundles.of([File("", "", "\n".join(lines))]):
        try:
            first, last = Series(bundle.calendar, BERLIN).bounds()
        except ValueError as error:
            first, last = "", str(error)
        assert first < last
