"""Searching and reading, on pymap, Dovecot and a Maildir."""

import random
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime

import pytest

from tests.support.cases import CASES, each_case, plain
from tests.support.mail import found, id_of, subjects
from tests.support.owner import eventually
from tests.support.servers import ADDRESS, message


def days_ago(days):
    return format_datetime(datetime.now(UTC) - timedelta(days))


def test_search(scene):
    owner, post = scene
    post.deliver(
        message("Rent", "The rent rises in April.", Date="Mon, 01 Feb 2027 23:30:00 +0000"),
        message("Garden", "Bring a spade.", "Jörg Ek <jo@ek.test>", Cc="Ann Oh <ann@x.test>"),
        message("Deeds", "See the file.", "joakim@example.test", files={"title-plan.txt": b"x"}),
    )
    post.deliver(
        message("Old rent", "Rent was lower."), folder="Älter", flags=["\\Seen", "\\Flagged"]
    )
    assert subjects(owner, query="rent") == ["Old rent", "Rent"]
    assert subjects(owner, query="rent", unread=True) == ["Rent"]
    assert subjects(owner, folder="älter") == subjects(owner, flagged=True) == ["Old rent"]
    post.deliver(folder="Empty")
    assert subjects(owner, folder="Empty") == subjects(owner, folder="trash") == []
    assert subjects(owner, sender="jorg ek") == subjects(owner, recipient="ann oh") == ["Garden"]
    assert subjects(owner, query="ann@x.test") == ["Garden"]
    assert subjects(owner, since="February 2027", until="February") == ["Rent"]
    assert subjects(owner, sender="akim") == ["Deeds"]
    assert (
        subjects(owner, sender="kim")
        == subjects(owner, sender="Kim@example.test")
        == ["Old rent", "Rent"]
    )
    assert subjects(owner, has_attachment=True) == subjects(owner, query="title-plan") == ["Deeds"]
    # It was already the 2nd in the owner's zone.
    (hit,) = found(owner, since="2027-02-02", until="2027-02-02")["hits"]
    assert (hit["date"], hit["sender"]) == (
        "2027-02-02T00:30:00+01:00",
        "Kim Lee <kim@example.test>",
    )
    first, second = (found(owner, query="rent", limit=1, offset=offset) for offset in (0, 1))
    assert (first["total"], "offset=1" in first["note"]) == (2, True)
    assert first["hits"][0]["id"] != second["hits"][0]["id"]
    assert "Älter" in owner.refused("mail_search", folder="x\r\nA1 DELETE INBOX")["message"]
    counts = {
        f["name"]: (f["messages"], f["unread"]) for f in owner.read("mail_folders")["folders"]
    }
    assert (counts["Älter"], counts["Empty"]) == ((1, 0), (0, 0))


def test_any_script_is_found_whatever_its_case_and_accents(scene):
    owner, post = scene
    texts = {
        "明日の会議は東京駅の近くです。": ["会議", "東京駅", "明日 近く"],
        "请在周五之前提交报销单。": ["报销", "周五", "周五报销"],
        "ﾊﾟｽﾎﾟｰﾄ更新": ["パスポート"],
        "내일 회의는 취소되었습니다": ["회의"],
        "Crème BRÛLÉE in der Hauptstraße🥳": ["creme brulee", "HAUPTSTRASSE"],
        "Łódź, Tromsø, ΚΑΛΗΜΈΡΑ, Ёлка": ["lodz", "tromso", "καλημερα", "елка"],
    }
    post.deliver(*(message("Scripts", text) for text in texts), folder="Scripts")
    owner.api.post("sync")
    for text, queries in texts.items():
        for query in queries:
            hits = owner.read("mail_search", query=query)["hits"]
            assert [hit["snippet"] for hit in hits] == [text]
    assert subjects(owner, query="京都") == []


def test_reading_marks_nothing_as_read(scene):
    owner, post = scene
    post.deliver(message("Untouched", "Leave me be.", files={"a.txt": b"text"}), folder="Quiet")
    id = id_of(owner, "untouched")
    assert owner.read("mail_read", id=id)["body"] == "Leave me be."
    assert owner.read("mail_read_attachment", id=id)["text"] == "text"
    assert [mail.flags for mail in post.holds("Quiet")] == [""]
    assert owner.refused("mail_read", id="m0")["code"] == "not_found"


def test_copies_are_one_hit_whose_id_outlives_a_move_but_not_a_deletion(scene):
    owner, post = scene
    raw = message("Wanderer", Message_ID="<same@x.test>")
    post.deliver(raw, folder="Here")
    post.deliver(b"Received: by mx.test; 1 Mar 2027 09:00 +0100\r\n" + raw, folder="Also")
    post.deliver(message("Impostor", Message_ID="<same@x.test>"), folder="Here")
    id = id_of(owner, "wanderer")
    assert id_of(owner, "impostor") != id
    post.shift("Wanderer", "Here", "There")
    (hit,) = found(owner, query="wanderer")["hits"]
    assert (hit["id"], hit["folders"]) == (id, ["Also", "There"])
    for folder in hit["folders"]:
        post.shift("Wanderer", folder)
    assert subjects(owner, query="wanderer") == []


def test_new_mail_is_found_with_no_sync(scene):
    owner, post = scene
    post.deliver(message("Zither 1"))
    owner.api.post("sync")
    post.deliver(message("Zither 2"))
    eventually(lambda: owner.read("mail_search", query="zither")["total"] == 2)
    # Before a search says that there is nothing, it asks the store, whichever the folder.
    post.deliver(message("Ocarina"), folder="Elsewhere")
    eventually(lambda: owner.read("mail_search", query="ocarina")["total"], 30)


@each_case("mail")
def test_ordinary_mail(case, scene):
    owner, post = scene
    post.deliver(case["data"], folder="Cases")
    mail = owner.read("mail_read", id=found(owner, query=case["search"])["hits"][0]["id"])
    assert mail["subject"] == case["subject"]
    assert [part for part in case["body_contains"] if plain(part) not in plain(mail["body"])] == []
    assert [attachment["name"] for attachment in mail["attachments"]] == case["attachments"]


def test_a_big_mail_reads_like_a_small_one(scene):
    """Over IMAP it is put together from its parts."""
    owner, post = scene
    inner, mail = EmailMessage(SMTP), EmailMessage(SMTP)
    inner["Subject"], mail["Subject"], mail["From"] = "Inner", "Bulky für dich", "kim@example.test"
    inner.set_content("Enclosed grüße.")
    inner.add_attachment("ledger;sum\nkumquat;5 €", filename="sums.csv", charset="cp1252")
    mail.set_content("Plain café.", cte="quoted-printable")
    mail.add_alternative("<p>Plain café.</p>", subtype="html")
    mail.add_attachment(random.Random(0).randbytes(300_000), "image", "png", filename="Maß.png")
    mail.add_attachment(inner)
    letter = (CASES / "files/course-letter.pdf").read_bytes()
    mail.add_attachment(letter, "application", "pdf")
    post.deliver(mail.as_bytes(), message("Longwinded", "word " * 40_000 + "finale"), folder="Big")
    id = id_of(owner, "bulky")
    read = owner.read("mail_read", id=id)
    assert (
        plain(read["body"]) == "Plain café. --- Enclosed message --- Subject: Inner Enclosed grüße."
    )
    names = [file["name"] for file in read["attachments"]]
    assert names == ["Maß.png", "Inner.eml", "sums.csv", "unnamed-4.pdf"]
    assert read["attachments"][0]["size"] == pytest.approx(300_000, rel=0.01)
    assert owner.refused("mail_read_attachment", id=id)["code"] == "ambiguous"
    assert "a picture" in owner.refused("mail_read_attachment", id=id, name="mass.png")["message"]
    assert "third floor" in owner.read("mail_read_attachment", id=id, name="4")["text"]
    assert subjects(owner, query="kumquat") == []
    assert "kumquat;5 €" in owner.read("mail_read_attachment", id=id, name="sums")["text"]
    assert id_of(owner, "kumquat") == id
    wrong = b"Content-Type: multipart/mixed; boundary=no\r\n\r\n--yes\r\nContent-Type: text/plain"
    post.deliver(wrong + b"\r\n\r\n" + b"misbound\r\n" * 20_000 + b"--yes--\r\n", folder="Big")
    assert found(owner, query="misbound")["total"] == 1
    long = id_of(owner, "finale")
    assert "offset=40000" in owner.read("mail_read", id=long)["note"]
    assert owner.read("mail_read", id=long, offset=200_000)["body"] == "finale"


def test_threads_and_who_is_waiting(scene):
    owner, post = scene

    def mail(name, days, body, sender, to=ADDRESS, answers=None, **more):
        more |= {"In_Reply_To": f"<{answers}@t.test>"} if answers else {}
        ids = {"Message_ID": f"<{name}@t.test>", "Date": days_ago(days), "To": to}
        return message(name, body, sender, **ids, **more)

    me, quoted = "shop@example.test", "On Monday, Sam wrote:\n> Is Friday good?"
    post.deliver(
        mail("trip3", 3, f"Yes. And you?\n\n{quoted}", "Pia <pia@t.test>", answers="trip2"),
        mail("trip1", 9, "Shall we go?", "Pia <pia@t.test>"),
        mail("quiz1", 8, "Coming?", "Uli <uli@t.test>"),
        mail(
            "away", 4, "I am away.", "vic@t.test", answers="quote1", Auto_Submitted="auto-replied"
        ),
        mail("news", 2, "Buy now?", "news@t.test", List_Unsubscribe="<mailto:off@t.test>"),
        mail("copied", 2, "Wes, can you?", "xan@t.test", to="wes@t.test", Cc=ADDRESS),
        mail("ancient", 90, "Still there?", "yve@t.test"),
    )
    post.deliver(
        mail("trip2", 6, "Is Friday good?", me, "pia@t.test", "trip1"),
        mail("quiz2", 7, "No, sorry.", ADDRESS, "uli@t.test", "quiz1"),
        mail("quote1", 5, "What would it cost?", ADDRESS, "Vic Tor <vic@t.test>"),
        folder=post.sent_folder,
    )
    post.deliver(mail("trip4", 1, "Unsent", me, "pia@t.test", "trip3"), folder="Drafts")
    thread = owner.read("mail_thread", id=id_of(owner, "trip1"))["messages"]
    assert [each["subject"] for each in thread] == ["trip1", "trip2", "trip3", "trip4"]
    assert thread[2]["body"] == "Yes. And you?\n\nOn Monday, Sam wrote:\n[1 quoted line folded]"
    assert quoted in owner.read("mail_read", id=thread[2]["id"], quoted=True)["body"]

    waiting = owner.read("mail_waiting", limit=200)
    owed, awaited = (
        [(w["subject"], w["days"], w["asks"]) for w in waiting[side] if "@t.test" in w["people"][0]]
        for side in ("owed", "awaited")
    )
    assert (owed, awaited) == ([("trip3", 3, True)], [("quote1", 5, True), ("quiz2", 7, False)])

    contacts = owner.read("mail_contacts", name="@t.test")["contacts"]
    assert [
        (c["address"], c["name"], c["received"], c["sent"], c["last"]["subject"]) for c in contacts
    ] == [
        ("xan@t.test", "", 1, 0, "copied"),
        ("pia@t.test", "Pia", 2, 1, "trip3"),
        ("vic@t.test", "Vic Tor", 0, 1, "quote1"),
        ("uli@t.test", "Uli", 1, 1, "quiz2"),
        ("yve@t.test", "", 1, 0, "ancient"),
    ]
    senders = owner.read("mail_senders", folder="INBOX", since="10 days ago", until="today")[
        "senders"
    ]
    counts = {s["address"]: (s["count"], s["unread"], s["can_unsubscribe"]) for s in senders}
    assert (counts["pia@t.test"], counts["news@t.test"]) == ((2, 2, False), (1, 1, True))
    assert (senders[0]["address"], "yve@t.test" in counts) == ("pia@t.test", False)
