"""Files, folders and feeds, which are only read."""

import pytest

from tests.support.cases import CASES, each_case
from tests.support.diaries import brief, event, ics, listed
from tests.support.relay import Relay


@pytest.fixture
def owner(resident):
    yield resident
    resident.api.post("remove", names=["c"])


def add(owner, path):
    owner.api.post("sources", name="c", source={"kind": "calendar", "ics": str(path)})
    return owner.api.post("sync")[0]["text"]


@each_case("calendar")
def test_the_cases_alone_and_as_one_folder(case, owner):
    for path in (CASES / "calendar" / case["file"], CASES / "calendar"):
        add(owner, path)
        found = listed(owner, case["from"], case["to"], query=case["title"])
        assert [each["start"] for each in found] == case["starts"]


def test_broken_and_endless_events_are_named_and_hide_nothing(owner, tmp_path):
    events = [
        event("Tick", "20200101T000000", "RRULE:FREQ=SECONDLY"),
        event("Never", "20200101T000000", "RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30"),
        event("Undated", ":20271345T000000"),
        event("Unended").removesuffix("\nEND:VEVENT"),
        event("Afar", ";TZID=Narnia:20270301T100000"),
        event("Walk", "20270301T110000"),
    ]
    (tmp_path / "a.ics").write_text(ics(*events))
    (tmp_path / "b.ics").write_text("<html>Please sign in</html>")
    (tmp_path / "c.ics").write_text(ics().removesuffix("END:VCALENDAR\r\n"))
    add(owner, tmp_path)
    result = owner.read("calendar_list", start="2027-03-01")
    assert [each["title"] for each in result["events"]] == ["Unended", "Afar", "Walk"]
    for said in ("“Tick”", "times a day", "“Undated”", "“Unended”", "Narnia", "b.ics", "c.ics"):
        assert said in result["note"]
    assert owner.refused("calendar_delete", id=result["events"][0]["id"])["code"] == "denied"


def test_a_folder_of_saved_invitations_and_its_changes(owner, tmp_path):
    series = event("Tea", "20270301T090000", "RRULE:FREQ=DAILY;COUNT=3", uid="tea")
    files = {
        "1": ics(series.replace("T09", "T10").replace("SUMMARY", "SEQUENCE:1\nSUMMARY")),
        "2": ics(series),
        "3": ics(
            event("Tea", "20270302T100000", "RECURRENCE-ID:20270302T090000Z", uid="tea"),
            head="METHOD:CANCEL",
        ),
        "4": ics(
            event("Accepted", "20270301T100000", "SEQUENCE:5", uid="tea"), head="METHOD:REPLY"
        ),
        "5": ics(event("Run", "20270304", uid="run")),
        "6": ics(event("Off", "20270305", "SEQUENCE:2", uid="off")),
        "7": ics(
            "BEGIN:VEVENT\nUID:off\nDTSTAMP:20270202T000000Z\nEND:VEVENT", head="METHOD:CANCEL"
        ),
        "sport/5": ics(event("Run", "20270304", uid="run")),
    }
    (tmp_path / "sport").mkdir()
    for name, text in files.items():
        (tmp_path / f"{name}.ics").write_text(text)
    add(owner, tmp_path)
    assert brief(listed(owner, calendar="sport")) == ["03-04 Run"]
    for name in ("5", "sport/5"):
        (tmp_path / f"{name}.ics").unlink()
    assert owner.api.post("sync")[0]["text"] == "1 event"
    assert brief(listed(owner)) == ["03-01 10:00 Tea", "03-03 10:00 Tea"]


def test_a_feed_keeps_its_address_secret_and_its_copy_through_an_outage(owner):
    text = ics(event("Fête"), head="X-WR-CALNAME:Holidays").encode("latin-1")
    with Relay() as site:
        site.rule = lambda r: (
            (304, {}, b"") if "If-None-Match" in r.headers else (200, {"ETag": '"1"'}, text)
        )
        owner.json("add", "calendar", "c", "--ics", f"{site.url}private-k3y/basic.ics")
        for _ in range(2):
            assert owner.api.post("sync")[0]["text"] == "1 event"
        assert "If-None-Match" in site.seen[-1].headers
        site.rule = lambda request: (200, {}, b"<html>Wi-Fi login</html>")
        assert not owner.api.post("sync")[0]["ok"]
        result = owner.read("calendar_list", start="2027-03-01", calendar="holidays")
    assert (brief(result["events"]), "out of date" in result["note"]) == (
        ["03-01 09:00 Fête"],
        True,
    )
    assert "k3y" not in owner.home.config.read_text() + result["note"] + owner.run("doctor").stdout


def test_what_is_no_calendar_is_refused(resident, tmp_path):
    (tmp_path / "a.ics").write_text("hello")
    assert "iCalendar form" in resident.fails("add", "calendar", "c", "--ics", tmp_path / "a.ics")
    assert "Check the path" in resident.fails("add", "calendar", "c", "--ics", tmp_path / "b.ics")
