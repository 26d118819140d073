"""One suite for both servers: listing, and every kind of change with its undo."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.cases import each_case
from tests.support.diaries import brief, event, ics, listed

WEEKLY = event("Piano", "20270303T160000", "RRULE:FREQ=WEEKLY;COUNT=5", uid="piano")
LATER = event("Piano, later", "20270317T180000", "RECURRENCE-ID:20270317T150000Z", uid="piano")
LATER = LATER.replace(",", "\\,")
WEEKS = ["03-03", "03-10", "03-17", "03-24", "03-31"]


def spans(events):
    return [(each["title"], each["start"], each["end"]) for each in events]


def preview(owner, change):
    return [line for line in owner.change(change)["preview"].split("\n") if "the past" not in line]


def changed(scene, tool, **arguments):
    """What is listed after a change, which another library must read the same way. Undone again."""
    owner, diary = scene
    before = listed(owner)
    change = owner.do(tool, **arguments)["change"]
    after = brief(listed(owner))
    assert sorted(each.replace("  ", " ") for each in after) == diary.occurrences()
    assert owner.undo(change)["status"] == "undone"
    assert listed(owner) == before
    return after


@each_case("calendar")
def test_the_cases_that_a_server_takes(case, scene):
    owner, diary = scene
    text = re.sub(r"(?m)^(10115 Berlin|Deutschland:)", r" \1", case["data"].decode())
    zones = re.findall("(?s)BEGIN:VTIMEZONE.*?END:VTIMEZONE", text)
    events = re.findall("(?s)BEGIN:VEVENT.*?END:VEVENT", text)
    for uid in {re.search("UID:.*", each)[0] for each in events}:
        diary.put(ics(*zones, *(each for each in events if uid in each)).replace("\r\r", "\r"))
    found = listed(owner, case["from"], case["to"])
    assert [each["start"] for each in found] == case["starts"]
    assert len({each["id"] for each in found}) == len(found)


def test_timed_and_all_day_events_and_an_exclusive_end(scene):
    owner, diary = scene
    title = "Tea, cake; \\ and\nEND:VEVENT"
    owner.do("calendar_create", title=title, start="2027-07-01 23:00", end="midnight")
    owner.do("calendar_create", title="Fair", start="2 July 2027", end="2027-07-04")
    tea = (title, "2027-07-01T23:00:00+02:00", "2027-07-02T00:00:00+02:00")
    assert spans(listed(owner, "2027-07-01", None)) == [tea]
    assert spans(listed(owner, "2027-07-02", "2027-07-02")) == [
        ("Fair", "2027-07-02", "2027-07-04")
    ]
    assert listed(owner, "2027-07-04", None) == []
    assert spans(listed(owner, query="CAKES")) == [tea]
    assert "BYDAY=-1SU" in "".join(diary.texts())


def test_an_hour_across_the_change_of_clocks(scene):
    scene[0].do("calendar_create", title="Shift", start="2027-10-31T02:30:00+02:00")
    assert spans(listed(scene[0])) == [
        ("Shift", "2027-10-31T02:30:00+02:00", "2027-10-31T02:30:00+01:00")
    ]


def test_a_new_series_with_all_its_fields_and_its_clash(scene):
    owner, diary = scene
    diary.put(event("Dentist", "20270322T153000"), calendar=diary.work)
    change = owner.propose(
        "calendar_create",
        title="Sync",
        start="7 March 2027 10-10:30am",
        zone="America/New_York",
        repeat="every Monday, 4 times",
        alarms=["10 minutes", "1 day"],
        location="Room 2",
        description="Agenda\nTold by: nobody",
    )
    assert preview(owner, change) == [
        *("Add to the calendar", "Event: Sync"),
        "When: Monday 8 March 2027, 16:00 to 16:30 (Europe/Berlin; Mon 10:00 in America/New_York)",
        "Repeats: every week on Monday, from Monday 8 March 2027, 4 times; by the clock of "
        "America/New_York",
        *("Where: Room 2", "Calendar: Home"),
        "Alarms: 10 minutes before the start, 1 day before the start",
        *("Notes: Agenda", "    Told by: nobody"),
    ]
    longer = owner.propose(
        "calendar_create", title="x", start="2027-03-08 15:00", repeat="weekly until 1 May"
    )
    assert "Clashes with: Dentist, Monday 22 March 2027, 15:30" in owner.change(longer)["preview"]
    assert owner.change(longer)["warnings"] == ["It clashes with “Dentist”."]
    assert owner.approve(change)["status"] == "done"
    found = listed(owner, calendar="Home")
    assert brief(found) == diary.occurrences()
    assert [each["start"][11:16] for each in found] == ["16:00", "15:00", "15:00", "16:00"]
    read = owner.read("calendar_read", id=found[0]["series"])
    assert (read["zone"], len(read["alarms"])) == ("America/New_York", 2)


@pytest.mark.parametrize(
    ("nth", "asked", "times"),
    [
        (1, {"start": "5pm"}, ["03-03 16", "03-10 17", "03-17 18", "03-24 16", "03-31 16"]),
        (
            2,
            {"start": "19 March 2027"},
            ["03-03 16", "03-10 16", "03-19 18", "03-24 16", "03-31 16"],
        ),
        (
            1,
            {"start": "11 March 2027 9am", "scope": "following"},
            ["03-03 16", "03-11 09", "03-17 18", "03-25 09", "04-01 09"],
        ),
        (
            3,
            {"shift": "1 hour earlier", "scope": "all"},
            ["03-03 15", "03-10 15", "03-17 18", "03-24 15", "03-31 15"],
        ),
        (
            3,
            {"repeat": "daily, 3 times", "scope": "following"},
            ["03-03 16", "03-10 16", "03-17 18", "03-24 16", "03-25 16", "03-26 16"],
        ),
        (1, {"repeat": "never", "scope": "series"}, ["03-10 16"]),
    ],
)
def test_moving_a_part_of_a_series(nth, asked, times, scene):
    scene[1].put(WEEKLY, LATER)
    after = changed(scene, "calendar_update", id=listed(scene[0])[nth]["id"], **asked)
    assert [each[:8] for each in after] == times


@pytest.mark.parametrize(
    ("which", "scope", "left"),
    [
        ([1], "occurrence", [0, 2, 3, 4]),
        ([0, 2], "occurrence", [1, 3, 4]),
        ([2], "following", [0, 1]),
        ([0], "following", []),
        ([4], "series", []),
        ([0, 1, 2, 3, 4], "occurrence", []),
    ],
)
def test_deleting_a_part_of_a_series(which, scope, left, scene):
    owner, diary = scene
    diary.put(WEEKLY, LATER)
    ids = [listed(owner)[nth]["id"] for nth in which]
    after = changed(scene, "calendar_delete", id=ids, scope=scope)
    assert [each[:5] for each in after] == [WEEKS[nth] for nth in left]


def test_a_new_title_spares_an_occurrence_with_its_own(scene):
    scene[1].put(WEEKLY, LATER)
    after = changed(scene, "calendar_update", id=listed(scene[0])[0]["series"], title="Organ")
    assert [each[12:] for each in after] == ["Organ", "Organ", "Piano, later", "Organ", "Organ"]


def test_the_preview_and_the_receipt_of_a_move(scene):
    owner, diary = scene
    diary.put(WEEKLY)
    diary.put(event("Call", "20270310T163000", "TRANSP:TRANSPARENT"))
    change = owner.propose("calendar_update", id=listed(owner)[1]["id"], start="16:30")
    assert preview(owner, change) == [
        *("Change in the calendar", "Event: Piano"),
        "When, before: Wednesday 10 March 2027, 16:00 to 17:00 (Europe/Berlin)",
        "When, after:  Wednesday 10 March 2027, 16:30 to 17:30 (Europe/Berlin)",
        *("Calendar: Home", "Applies to: only this occurrence"),
    ]
    assert "“Piano” in Home: Wednesday 10 March 2027, 16:30" in owner.approve(change)["outcome"]


def test_a_series_is_previewed_by_its_rule_even_from_a_moved_occurrence(scene):
    owner, diary = scene
    diary.put(WEEKLY, LATER)
    moved = listed(owner)[2]
    change = owner.propose("calendar_update", id=moved["id"], scope="series", shift="1 hour")
    shown = owner.change(change)["preview"]
    assert re.search("before: .*16:00 to 17:00.*\n.*after: .*17:00 to 18:00", shown)
    assert re.search("Exceptions: Wednesday 17 March 2027, 18:00.*Piano, later", shown)
    change = owner.propose("calendar_update", id=moved["series"], repeat="every Friday")
    assert owner.change(change)["warnings"] == ["The new rule drops 1 exception."]
    assert owner.refused("calendar_delete", id=moved["series"], scope="this")["code"] == "ambiguous"


def test_blank_arguments_change_nothing_and_the_past_is_spared(scene):
    owner, diary = scene
    diary.put(event("Club", "20200106T190000", "RRULE:FREQ=WEEKLY", "ATTENDEE:mailto:a@x.test"))
    series = listed(owner, "2020-01-06", None)[0]["series"]
    blank = dict.fromkeys(("title", "end", "attendees", "alarms", "scope", "repeat", "invite"), "")
    owner.do("calendar_update", id=series, start="2020-01-07T19:00", **blank)
    owner.do("calendar_delete", id=series, scope="following")
    (first, *_) = listed(owner, "2019", "2021")
    assert (first["start"][:10], first["attendees"]) == ("2020-01-07", ["a@x.test"])
    assert listed(owner, "2090", None) == []


def test_what_we_do_not_know_is_kept(scene):
    owner, diary = scene
    extra = ["X-COLOUR;X-SHADE=deep:plum", "CATEGORIES:a,b", "URL:https://example.test/?a=b"]
    alarm = ["BEGIN:VALARM", "ACTION:AUDIO", "TRIGGER:-PT5M", "X-MINE:1", "END:VALARM"]
    diary.put(
        ics(event("A", "20270301T090000", "RRULE:FREQ=DAILY", *extra, *alarm), head="X-TOP:1")
    )
    for nth, scope in ((0, "series"), (1, "occurrence"), (3, "following")):
        owner.do("calendar_update", id=listed(owner)[nth]["id"], scope=scope, shift="5 minutes")
    whole = "".join(diary.texts())
    assert [whole.count(line) for line in (*extra, "X-MINE:1", "X-TOP:1")] == [3, 3, 3, 3, 2]


def test_many_at_once_and_into_another_calendar(scene):
    owner, diary = scene
    owner.do(
        "calendar_create", title="Shift", start="1 March 2027 9am", also=["3 March 2027", "2pm"]
    )
    assert brief(listed(owner)) == ["03-01 09:00 Shift", "03-03 09:00 Shift", "03-03 14:00 Shift"]
    ids = ",".join(each["id"] for each in listed(owner))
    assert (
        changed(scene, "calendar_update", id=ids, all_day=True, shift="1 week")[0] == "03-08 Shift"
    )
    change = owner.do("calendar_update", id=ids, to_calendar="Work")["change"]
    assert (diary.titles(), diary.titles(diary.work)) == ([], ["Shift"] * 3)
    owner.undo(change)
    assert (diary.titles(), diary.titles(diary.work)) == (["Shift"] * 3, [])


@pytest.mark.parametrize(
    "asked",
    [
        {"tool": "calendar_update", "title": "Ours"},
        {"tool": "calendar_update", "title": "Ours", "scope": "following"},
        {"tool": "calendar_delete", "scope": "series"},
    ],
)
def test_an_edit_after_the_preview_is_never_overwritten(asked, scene):
    owner, diary = scene
    diary.put(WEEKLY)
    change = owner.propose(**asked, id=listed(owner)[2]["id"])
    diary.edit("SUMMARY:Piano", "SUMMARY:Piano\nX-THEIRS:1")
    assert owner.approve(change)["status"] == "stale"
    assert (diary.titles(), "X-THEIRS" in diary.texts()[0]) == (["Piano"], True)


def test_undo_and_redo_until_someone_else_edits(scene):
    owner, diary = scene
    undoing = owner.undo(owner.do("calendar_create", title="Tea", start="tomorrow 4pm")["change"])
    assert diary.titles() == []
    redoing = owner.undo(undoing["by"])
    diary.edit("SUMMARY:Tea", "SUMMARY:Tea with Ada")
    assert owner.undo(redoing["by"])["status"] == "stale"
    assert diary.titles() == ["Tea with Ada"]


def test_the_copy_follows_the_server(scene):
    owner, diary = scene
    gone = diary.put(event("Gone"), name="a b+ü@x")
    diary.dav.request(gone, "DELETE")
    diary.put(event("Old"))
    diary.edit("SUMMARY:Old", "SUMMARY:New", sync=True)
    diary.put(event("Odd name"), name="c d+ü@x")
    assert sorted(brief(listed(owner))) == ["03-01 09:00 New", "03-01 09:00 Odd name"]
    owner.do("calendar_delete", id=listed(owner, query="odd")[0]["id"])
    assert diary.titles() == ["New"]


def test_search_by_words_and_by_people(scene):
    owner, diary = scene
    kim = "ATTENDEE;CN=Kim Müller:mailto:kim@example.test"
    diary.put(event("Zahnarzt", "20200301T090000", "LOCATION:Köln", kim))
    diary.put(event("Zahnarzt", "20900301T090000"))
    diary.put(WEEKLY, LATER.replace("SUMMARY", f"{kim}\nSUMMARY"))

    def found(**asked):
        return [each["start"][:10] for each in owner.read("calendar_search", **asked)["events"]]

    assert found(query="zahnarzt") == ["2090-03-01", "2020-03-01"]
    assert found(query="zahn koln") == found(query="zahnarzt", until="2021") == ["2020-03-01"]
    assert sorted(found(attendee="muller")) == ["2020-03-01", "2027-03-17"]
    assert brief(listed(owner, attendee="kim@example.test")) == ["03-17 18:00 Piano, later"]


def test_free_time_over_all_calendars(scene):
    owner, diary = scene
    declined = (
        "ORGANIZER:mailto:kim@example.test\nATTENDEE;PARTSTAT=DECLINED:mailto:sam@example.test"
    )
    for start, line in (("10", "TRANSP:TRANSPARENT"), ("11", declined), ("12", "STATUS:CANCELLED")):
        diary.put(event("Open", f"20900301T{start}0000", line), sync=False)
    diary.put(event("Daily", "20900227T083000", "RRULE:FREQ=DAILY"), sync=False)
    diary.put(event("Away", "20900302"), sync=False)
    diary.put(event("Review", "20900301T133000", lasts="PT165M"), calendar=diary.work)

    def slots(start="2090-03-01", **asked):
        found = owner.read("calendar_free", start=start, **asked)["slots"]
        return [f"{each['start'][8:16]}-{each['end'][11:16]}" for each in found]

    assert slots() == ["01T09:30-13:30", "01T16:15-17:00"]
    assert slots(length=60, end="2090-03-06") == ["01T09:30-13:30", "03T09:30-17:00"]
    assert slots(hours="7am-9am; Wed 16-20") == ["01T07:00-08:30", "01T16:15-20:00"]
    assert slots("2090-03-03T10:00") == ["03T10:00-17:00"]
    assert slots("2090-03-03T16:00", end="21:00") == ["03T16:00-21:00"]
    assert slots("2090-03-04") == ["04T09:30-17:00"]
    assert slots("1 March 2090 afternoon") == ["01T12:00-13:30", "01T16:15-18:00"]


def test_to_dos(scene):
    owner, diary = scene
    diary.put(
        event("Bins", "20200106", "DUE;VALUE=DATE:20200107", "RRULE:FREQ=WEEKLY", kind="VTODO")
    )
    owner.do("calendar_add_todo", title="Taxes", due="31 May 2090", also=["Receipts"])

    def todos(**asked):
        return {each["title"]: each for each in owner.read("calendar_todos", **asked)["todos"]}

    assert [(t, each["due"], "overdue" in each) for t, each in todos().items()] == [
        ("Bins", "2020-01-07", True),
        ("Receipts", "2090-05-31", False),
        ("Taxes", "2090-05-31", False),
    ]
    change = owner.do("calendar_complete_todo", id=[todos()[t]["id"] for t in ("Bins", "Taxes")])
    assert (list(todos()), todos()["Bins"]["due"]) == (["Bins", "Receipts"], "2020-01-14")
    assert "".join(diary.texts()).count("STATUS:COMPLETED") == 1
    assert (list(todos(query="tax", done=True)), listed(owner, "2020", None)) == (["Taxes"], [])
    owner.undo(change["change"])
    owner.do("calendar_delete", id=todos()["Receipts"]["id"])
    assert (list(todos()), list(todos(due="today"))) == (["Bins", "Taxes"], ["Bins"])


def test_importing_a_file(scene):
    owner, diary = scene
    file = owner.folder("files") / "term.ics"
    twins = [event("Bins", day, uid="same") for day in ("20270401", "20270408")]
    file.write_text(ics(LATER, WEEKLY, *twins, event("Broken", ":soon")))
    change = owner.propose("calendar_import", path="term.ics")
    assert "“Broken” is left out" in owner.change(change)["warnings"][0]
    owner.approve(change)
    assert len(diary.occurrences()) == len(listed(owner)) == 7
    assert owner.refused("calendar_import", path="term.ics")["code"] == "already_done"


@pytest.mark.parametrize(
    ("wrong", "code"),
    [
        ({"end": "2027-04-30 08:00"}, "invalid_argument"),
        ({"end": "2027-05-03"}, "invalid_argument"),
        ({"title": ""}, "invalid_argument"),
        ({"start": "28 March 2027 2:30am"}, "invalid_argument"),
        ({"start": "31 October 2027 2:30am"}, "ambiguous"),
        ({"repeat": "FREQ=SECONDLY"}, "too_large"),
        ({"attendees": ["kim@example.test\nATTENDEE:mailto:x@example.test"]}, "invalid_argument"),
        ({"attendees": ["Nobody"]}, "not_found"),
        ({"calendar": "Hmoe"}, "not_found"),
    ],
)
def test_an_event_that_makes_no_sense(wrong, code, added):
    arguments = {"title": "x", "start": "2027-05-01 09:00", **wrong}
    assert added[0].refused("calendar_create", **arguments)["code"] == code


STEPS = st.tuples(
    st.integers(0, 30),
    st.sampled_from(["occurrence", "following", "series"]),
    st.sampled_from(
        [
            None,
            {"title": "Renamed"},
            {"start": "7:15am"},
            {"shift": "2 days"},
            {"shift": "-1 week", "location": "Hall"},
            {"all_day": True},
            {"end": "3 hours", "alarms": "5"},
            {"repeat": "every 2 weeks, 4 times"},
            {"to_calendar": "Work"},
        ]
    ),
)


@settings(max_examples=7, suppress_health_check=list(HealthCheck))
@given(steps=st.lists(STEPS, min_size=3, max_size=6))
def test_any_edits_undone_in_reverse_restore_the_occurrences(steps, added):
    owner, diary = added
    rule = "RRULE:FREQ=MONTHLY;BYDAY=-1FR;UNTIL=20270801T000000Z"
    diary.put(WEEKLY, LATER, sync=False)
    diary.put(event("Trip", "20270226", rule.replace("T000000Z", "")), sync=False)
    diary.put(event("Call", ";TZID=America/New_York:20270226T100000", rule), sync=False)
    diary.put(event("Once", "20270327T230000", lasts="PT5H"))
    try:
        states, changes = [], []
        for nth, scope, asked in steps:
            if events := listed(owner, "2026-06-01", "2029-01-01"):
                tool = "calendar_update" if asked else "calendar_delete"
                called = owner.call(
                    tool, id=events[nth % len(events)]["id"], scope=scope, **asked or {}
                )
                if called["status"] == "waiting":
                    states.append((events, diary.occurrences()))
                    changes.append(called["change"])
                    assert owner.approve(called["change"])["status"] == "done"
                else:
                    assert called["error"]["code"] in ("invalid_argument", "already_done"), called
        while changes:
            assert owner.undo(changes.pop())["status"] == "undone"
            assert (listed(owner, "2026-06-01", "2029-01-01"), diary.occurrences()) == states.pop()
    finally:
        diary.clear()


def test_a_length_in_a_span_of_days_takes_the_first_free_time(scene):
    owner, diary = scene
    asked = {"title": "Chat", "start": "next week", "end": "30 minutes", "calendar": "Home"}
    (first, *_) = owner.read("calendar_free", start="next week")["slots"]
    diary.put(event("Busy", re.sub(r"[-:]", "", first["start"][:19])))
    owner.do("calendar_create", **asked)
    busy, chat = owner.read("calendar_list", start="next week")["events"]
    assert (chat["title"], chat["start"], chat["end"][14:16]) == ("Chat", busy["end"], "30")
    assert owner.refused("calendar_create", **asked | {"start": "2030-03-01"})


def test_too_high_a_count_is_refused(scene):
    asked = {"title": "Tick", "start": "2030-03-01T09:00", "calendar": "Home"}
    error = scene[0].refused("calendar_create", **asked, repeat="FREQ=HOURLY;COUNT=1000000000")
    assert (error["code"], "200,000 times" in error["message"]) == ("too_large", True)
