"""Who is told of a change: by mail where the server does not schedule, and else by the server."""

import re
from email.message import EmailMessage

import icalendar
import pytest

from tests.support import diaries, servers
from tests.support.diaries import brief, event, ics, listed
from tests.support.owner import Owner

KIM, ADA, SAM = "kim@example.test", "ada@example.test", servers.ADDRESS
MINE = (f"ORGANIZER:mailto:{SAM}", f"ATTENDEE;CN=Kim Lee;PARTSTAT=ACCEPTED:mailto:{KIM}")
THEIRS = (f"ORGANIZER:mailto:{KIM}", f"ATTENDEE;RSVP=TRUE:mailto:{SAM}", f"ATTENDEE:mailto:{ADA}")
WEEKLY = "RRULE:FREQ=WEEKLY;COUNT=4"


@pytest.fixture(scope="module", params=["by mail", "by the server"])
def office(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("office")
    with servers.maildir() as post, Owner(root) as owner:
        by_mail = request.param == "by mail"
        server = (
            diaries.radicale(root / "dav") if by_mail else diaries.xandikos(root / "dav", post.smtp)
        )
        with server as diary:
            post.add_to(owner)
            diary.add_to(owner)
            diary.by_mail = by_mail
            yield owner, diary, post


@pytest.fixture
def scene(office):
    office[2].received.clear()
    yield office
    office[1].clear()


by_mail = pytest.mark.parametrize("office", ["by mail"], indirect=True)


def heard(post):
    """What went out since the last look: to whom, the method, and the events."""
    told, post.received[:] = list(post.received), []
    return [
        (address, str(calendar["METHOD"]), calendar.events)
        for recipients, mail in told
        for part in mail.walk()
        if part.get_content_type() == "text/calendar"
        for calendar in [icalendar.Calendar.from_ical(part.get_payload(decode=True))]
        for address in recipients
        if part.get_param("method") == calendar["METHOD"]
    ]


def who(told):
    return sorted((address, method) for address, method, _ in told)


def test_guests_hear_of_each_change_once_and_of_its_undo(scene):
    owner, diary, post = scene
    asked = {"title": "Plan", "start": "1 March 2027 9am", "attendees": [f"Kim Lee <{KIM}>, {ADA}"]}
    change = owner.change(owner.propose("calendar_create", **asked))
    route = f"mail from {SAM} (invitation)" if diary.by_mail else "the calendar's server"
    assert f"Told by {route}: {KIM}, {ADA}" in change["preview"]
    assert (change["recipients"], change["undoable"], heard(post)) == ([KIM, ADA], False, [])
    changes = [owner.approve(change["change"])]
    told = [heard(post)]
    id = listed(owner)[0]["id"]
    for asked in ({"start": "10am"}, {"uninvite": "ada"}):
        changes.append(owner.do("calendar_update", id=id, **asked))
        told.append(heard(post))
    changes.append(owner.do("calendar_delete", id=id))
    told.append(heard(post))
    for each in reversed(changes):
        assert owner.undo(each["change"])["status"] == "undone"
        told.append(heard(post))
    assert ["".join(method[0] for _, method in who(each)) for each in told] == [
        *("RR", "RR", "CR", "C"),
        *("R", "RR", "RR", "CC"),
    ]
    to_kim = [events[0] for each in told for address, _, events in each if address == KIM]
    revisions = [each.sequence for each in to_kim]
    assert revisions == sorted(set(revisions)), "a program ignores what is not newer"
    assert [each.start.hour for each in to_kim[5:7]] == [10, 9]
    assert diary.texts() == []


def test_answering_for_one_occurrence_and_for_all(scene):
    owner, diary, post = scene
    diary.put(event("Review", "20270301T090000", WEEKLY, *THEIRS))
    first, second, *_ = listed(owner)
    change = owner.change(owner.propose("calendar_respond", id=first["series"], answer="accept"))
    assert change["recipients"] == [KIM]
    owner.approve(change["change"])
    ((to, method, (reply,)),) = heard(post)
    assert (to, method, reply["ATTENDEE"].params["PARTSTAT"]) == (KIM, "REPLY", "ACCEPTED")
    assert owner.refused("calendar_respond", id=first["id"], answer="yes")["code"] == "already_done"
    assert owner.refused("calendar_delete", id=second["id"], scope="following")["code"]
    if diary.by_mail:
        owner.do("calendar_respond", id=second["id"], answer="no", comment="Away, sorry")
        ((_, _, (reply,)),) = heard(post)
        assert (reply["RECURRENCE-ID"].dt.day, reply["COMMENT"]) == (8, "Away, sorry")
        assert [each["answer"][0] for each in listed(owner)] == list("adaa")
    else:
        refused = owner.approve(owner.propose("calendar_respond", id=second["id"], answer="no"))
        assert (refused["status"], "for the whole event" in refused["outcome"]) == ("failed", True)


def test_a_guest_cannot_move_it_for_everyone(scene):
    owner, diary, _ = scene
    diary.put(event("Review", "20270301T090000", *THEIRS))
    called = owner.call("calendar_update", id=listed(owner)[0]["id"], start="10am")
    if diary.by_mail:
        change = owner.change(called["change"])
        assert (change["recipients"], "Only your copy" in change["warnings"][0]) == ([], True)
    else:
        assert f"Only {KIM}" in called["error"]["message"]


def test_an_invitation_that_came_by_mail(scene):
    owner, diary, post = scene

    def mailed(subject, *lines, start="20270301T090000", more=()):
        mail = EmailMessage()
        mail["From"], mail["To"], mail["Subject"] = KIM, SAM, subject
        mail.set_content("Please come.")
        text = ics(event("Lunch", start, *lines, uid="lunch"), *more, head="METHOD:REQUEST")
        mail.add_alternative(text, "calendar")
        post.deliver(mail.as_bytes())
        owner.api.post("sync")
        return owner.read("mail_search", query=subject)["hits"][0]["id"]

    first = mailed("Firstly", *THEIRS)
    owner.do("calendar_respond_to_mail", id=first, answer="maybe")
    assert (who(heard(post)), listed(owner)[0]["answer"]) == ([(KIM, "REPLY")], "tentative")
    forged = mailed("Forged", "SEQUENCE:9", f"ORGANIZER:mailto:{ADA}", THEIRS[1])
    assert (
        "another organiser"
        in owner.refused("calendar_respond_to_mail", id=forged, answer="yes")["message"]
    )
    if diary.by_mail:
        moved = event(
            "Tea", "20270310T150000", "RECURRENCE-ID:20270309T080000Z", *THEIRS, uid="lunch"
        )
        later = mailed(
            "Later",
            "SEQUENCE:1",
            "RRULE:FREQ=WEEKLY;COUNT=2",
            *THEIRS,
            start="20270302T090000",
            more=[moved],
        )
        change = owner.propose("calendar_respond_to_mail", id=later, answer="maybe")
        assert re.search("after: .*10 March 2027, 15:00.*Tea", owner.change(change)["preview"])
        owner.approve(change)
        assert brief(listed(owner)) == ["03-02 09:00 Lunch", "03-10 15:00 Tea"]
        assert heard(post)[0][2][0].sequence == 1
        assert (
            "later version"
            in owner.refused("calendar_respond_to_mail", id=first, answer="no")["message"]
        )


@by_mail
def test_a_new_guest_gets_only_what_the_preview_shows(scene):
    owner, diary, post = scene
    special = event(
        "R", "20270308T090000", "RECURRENCE-ID:20270308T080000Z", "DESCRIPTION:Pay", uid="r"
    )
    diary.put(
        event("R", "20270301T090000", WEEKLY, "COMMENT:a", "X-MINE:b", *MINE, uid="r"), special
    )
    change = owner.do("calendar_update", id=listed(owner)[0]["series"], invite=ADA)
    assert "Notes: Pay" in change["preview"]
    assert [
        (to, len(events), {"COMMENT", "X-MINE", "EXDATE"} & events[0].keys())
        for to, _, events in heard(post)
    ] == [(KIM, 2, set()), (ADA, 2, set())]
    assert (
        owner.refused("calendar_update", id=listed(owner)[0]["id"], invite=f"Ada, Kim <{KIM}>")[
            "code"
        ]
        == "ambiguous"
    )


@by_mail
def test_an_answer_neither_stops_an_undo_nor_is_lost_to_it(scene):
    owner, diary, _ = scene
    diary.put(event("Review", "20270301T090000", *MINE))
    change = owner.do("calendar_update", id=listed(owner)[0]["id"], title="Long review")["change"]
    diary.edit("PARTSTAT=ACCEPTED", "PARTSTAT=DECLINED")
    assert owner.undo(change)["status"] == "undone"
    assert (diary.titles(), "DECLINED" in diary.texts()[0]) == (["Review"], True)


@by_mail
def test_deleting_an_invitation_declines_it_until_that_is_undone(scene):
    owner, diary, post = scene
    diary.put(event("Review", "20270301T090000", *THEIRS))
    owner.undo(owner.do("calendar_delete", id=listed(owner)[0]["id"])["change"])
    said = [events[0]["ATTENDEE"].params["PARTSTAT"] for _, _, events in heard(post)]
    assert said == ["DECLINED", "NEEDS-ACTION"]


@by_mail
def test_each_guest_hears_only_of_their_own_occurrences(scene):
    owner, diary, post = scene
    diary.put(event("Review", "20270301T090000", WEEKLY, *MINE))
    ids = [each["id"] for each in listed(owner)]
    assert owner.do("calendar_update", id=ids[0], alarms=["5 minutes"])["recipients"] == []
    owner.do("calendar_update", id=ids[1], invite=ADA)
    assert [(to, [e["RECURRENCE-ID"].dt.day for e in events]) for to, _, events in heard(post)] == [
        (KIM, [8]),
        (ADA, [8]),
    ]
    owner.do("calendar_delete", id=ids[2])
    ((to, method, (gone,)),) = heard(post)
    assert (to, method, gone["RECURRENCE-ID"].dt.day) == (KIM, "CANCEL", 15)
    owner.do("calendar_update", id=ids[3], scope="following", start="11am")
    assert "until Sunday 21 March" in post.received[1][1].get_body().get_content()
    new, old = (events for _, _, events in heard(post))
    assert (new[0].start.hour, "UNTIL" in old[0]["RRULE"]) == (11, True)
    assert new[0]["ATTENDEE"].params["PARTSTAT"] == "NEEDS-ACTION"
    assert not any(each.subcomponents for each in old), "alarms are the owner's own"


@by_mail
def test_nobody_is_mailed_about_a_change_that_went_stale(scene):
    owner, diary, post = scene
    diary.put(event("Review", "20270301T090000", *MINE))
    change = owner.propose("calendar_delete", id=listed(owner)[0]["id"])
    diary.edit("SUMMARY:Review", "SUMMARY:Long review")
    assert (owner.approve(change)["status"], heard(post)) == ("stale", [])


def test_with_no_way_to_tell_and_with_a_server_that_fails_to(tmp_path):
    asked = {"title": "Plan", "start": "tomorrow 9am", "attendees": ["nobody@example.test"]}
    with (
        Owner(tmp_path, "send_hold_seconds = 0.1\n") as owner,
        servers.maildir() as post,
        diaries.radicale(tmp_path / "plain") as plain,
        diaries.xandikos(tmp_path / "schedules", post.smtp) as schedules,
    ):
        plain.add_to(owner, "plain")
        schedules.add_to(owner, "schedules")
        owner.api.post("sync")
        change = owner.change(owner.propose("calendar_create", calendar="plain", **asked))
        assert re.match("Not told: nobody@example.test.*no mail account", change["warnings"][0])
        assert (change["undoable"], change["hold_seconds"]) == (True, 0)
        done = owner.do("calendar_create", calendar="schedules", **asked)
        assert ("could not tell nobody@" in done["outcome"], done["hold_seconds"]) == (True, 0.1)
