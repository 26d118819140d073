"""The three sweeps as they are shipped, on real mail and calendar servers."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from tests.support import diaries, routines, servers
from tests.support.diaries import BERLIN, event
from tests.support.owner import Owner
from tests.support.routines import statuses
from tests.support.servers import ADDRESS

EXAMPLES = Path(__file__).parents[2] / "examples/sweeps"
HEAD = "number,name,email,due,amount,paid,quiet,zone\n"
INVOICES = "overdue-invoices"


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    root = tmp_path_factory.mktemp("sweeps")
    with servers.pymap() as post, diaries.radicale(root / "dav") as diary, Owner(root) as owner:
        post.add_to(owner)
        diary.add_to(owner, "diary", "--address", ADDRESS)
        yield owner, post, diary, owner.folder("files")


@pytest.fixture
def office(scene, tmp_path):
    """The owner, what is sent from now on, and an empty folder that is granted."""
    owner, post, _, files = scene
    post.received.clear()
    (folder := files / tmp_path.name).mkdir()
    return owner, post.received, folder


def day(offset):
    return datetime.now(BERLIN).date() + timedelta(offset)


def around_now(zone=BERLIN):
    now = datetime.now(zone)
    return f"{now - timedelta(hours=2):%H:%M}-{now + timedelta(hours=2):%H:%M}"


def set_up(owner, name, **settings):
    """At any hour, so that the tests pass at night."""
    routines.fill_in(owner, name, **{"quiet": "none", "people": "", "fallback": ""} | settings)


def invoices(owner, folder, *rows, **settings):
    (folder / "invoices.csv").write_text(HEAD + "".join(f"{row}\n" for row in rows))
    for row in rows:
        (folder / f"{row.partition(',')[0]}.pdf").write_text(f"%PDF- {row.partition(',')[0]}")
    set_up(owner, INVOICES, **{"folder": str(folder), "days": [3]} | settings)


def recipients(job):
    return sorted(each["summary"].split()[2].rstrip(":") for each in job["changes"])


def to(received):
    return sorted(who for envelope, _ in received for who in envelope)


def test_the_sample_invoices_are_reminded_of_once_with_their_pdfs(office):
    owner, received, folder = office
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
    for name in ("Invoice 1041.pdf", "1042.pdf", "1043.pdf", "2026 scan 1041.pdf"):
        (folder / name).write_text(f"%PDF- {name}")
    people = folder / "people.csv"
    people.write_text(people.read_text().replace("21:00-09:00", ""))
    set_up(owner, INVOICES, folder=str(folder), people="people.csv")
    dry = routines.dry_run(owner, INVOICES)
    assert (len(dry["would_propose"]), dry["changes"]) == (2, [])

    job = routines.run(owner, INVOICES)
    assert (job["model"], statuses(job), received) == ("", ["proposed"] * 2, [])
    assert [each["warnings"] for each in owner.api.get("approvals")] == [[], []]
    assert routines.run(owner, INVOICES)["changes"] == []
    assert routines.approve_all(owner, job)["status"] == "succeeded"
    assert to(received) == ["ana@example.org", "ben@example.org"]
    mail = received[0][1]
    assert mail["Subject"] == "Invoice 1041 is overdue"
    assert "15 October 2026, and 1,250.50 EUR is still open" in mail.get_body().get_content()
    assert [each.get_content() for each in mail.iter_attachments()] == [b"%PDF- Invoice 1041.pdf"]

    resaved = (
        "E-Mail;Invoice No.;Customer;Due Date;Total;Status\r\n"
        "BEN@example.org;1.042;Ben O.;02.11.2026;89,90 €;Overdue\r\n"
        "ana@example.org;001041;Ana Faro;15.10.2026;1.250,50 €;open\r\n"
    )
    (folder / "invoices.csv").write_bytes(resaved.encode("utf-16"))
    routines.write(owner, "copy", owner.api.get("routines", INVOICES)["text"])
    for name in (INVOICES, "copy"):
        again = routines.run(owner, name)
        assert (again["changes"], again["answer"]) == (
            [],
            "Nothing is due, besides 2 dealt with before.",
        )


def test_a_late_yes_sends_nothing_for_what_is_paid_and_a_no_outlasts_a_crash_and_forget(office):
    owner, received, folder = office
    rows = [f"{n},P{n},p{n}@example.org,{day(-5)},100,no" for n in range(21, 26)]
    invoices(owner, folder, *rows)
    job = routines.run(owner, INVOICES)
    paid, less, refused, withdrawn, sent = (each["change"] for each in job["changes"])
    owner.kill_daemon()
    assert routines.run(owner, INVOICES)["changes"] == []
    rows[:2] = rows[0].replace(",no", ",yes"), rows[1].replace(",100,", ",40,")
    invoices(owner, folder, *rows)
    assert "The invoice has been paid" in owner.approve(paid)["outcome"]
    owner.api.post("changes", refused, "reject")
    owner.api.post("changes", withdrawn, "cancel")
    assert [owner.approve(each)["status"] for each in (less, sent)] == ["cancelled", "done"]
    owner.job(job["job"])

    again = routines.run(owner, INVOICES)
    routines.approve_all(owner, again)
    assert to(received) == ["p22@example.org", "p25@example.org"]
    assert "40.00 is still open" in received[1][1].get_body().get_content()
    owner.api.post("forget", all=True)
    assert routines.run(owner, INVOICES)["changes"] == []
    assert b"p25@example.org" not in (owner.home.data / "journal.db").read_bytes()


def test_a_yes_in_their_quiet_hours_is_held_and_asked_again_after_a_restart(office):
    owner, received, folder = office
    row = f"31,Mei,mei@example.org,{day(-5)},100,no,{around_now(ZoneInfo('Asia/Tokyo'))},"
    invoices(owner, folder, row + "Tokyo", row.replace("31,Mei,mei", "32,Jo,jo") + "UTC")
    job = routines.run(owner, INVOICES)
    held, free = owner.json("approve", job["job"], "--yes")
    assert (held["status"], free["status"], to(received)) == (
        "approved",
        "done",
        ["jo@example.org"],
    )
    assert "It goes when their quiet hours end, on" in held["outcome"]
    assert held["outcome"].endswith(" JST.")
    assert routines.run(owner, INVOICES)["changes"] == []
    assert owner.api.get("audit")["ok"]

    owner.kill_daemon()
    assert owner.waiting()["change"] == held["change"]
    invoices(owner, folder, row + "UTC")
    assert owner.approve(held["change"])["status"] == "done"
    assert to(received) == ["jo@example.org", "mei@example.org"]


def test_each_reminder_goes_once_and_an_unknown_outcome_is_not_repeated(scene, office):
    owner, received, folder = office
    invoices(owner, folder, f"41,Al,al@example.org,{day(-15)},100,no", days=[3, 30])
    scene[1].smtp.after_taking = lambda server: server.transport.abort()
    job = routines.approve_all(owner, routines.run(owner, INVOICES))
    scene[1].smtp.after_taking = None
    assert (statuses(job), len(received)) == (["unknown"], 1)
    assert routines.run(owner, INVOICES)["changes"] == []
    routines.fill_in(owner, INVOICES, days=[3, 14])
    assert statuses(routines.approve_all(owner, routines.run(owner, INVOICES))) == ["done"]
    assert routines.run(owner, INVOICES)["changes"] == []


def test_services_go_by_each_persons_channel_and_a_bad_row_costs_only_itself(office):
    owner, received, folder = office
    shutil.copy(EXAMPLES / "people.csv", folder)
    (folder / "services.csv").write_text(
        "Customer,Email,Service,Next due,Link\n"
        f'Ana Faro,,"boiler\nBcc: x@example.org {{{{ today }}}}",{day(7)}\n'
        f"Chloe Marin,,stove,{day(7)}\n"
        f"Dev Rao,dev@example.org,stove,{day(7)}\n"
        f'"Gus,gus@example.org,stove,{day(7)}\n'
        "Hal,hal@example.org,stove,soon\n"
        f'Ida,"ida@example.org, x@example.org",stove,{day(7)}\n'
        f"Kai,kai@example.org,stove,{day(-1)},https://book.example.org/kai\n"
        f"Lu,lu@example.org,stove,{day(40)}\n"
    )
    body = "Book at {{ service.link }} or https://example.org/all"
    set_up(owner, "service-due", folder=str(folder), people="people.csv", body=body)
    (rule,) = routines.switch_on(owner, "service-due", approve=True)["standing"]
    assert "to people on its list only" in rule["words"]
    job = owner.job(routines.run(owner, "service-due")["job"])
    assert (statuses(job), to(received)) == (["done"] * 2, ["ana@example.org", "kai@example.org"])
    mail = next(mail for envelope, mail in received if envelope == ["ana@example.org"])
    assert mail["Subject"] == "Service due: boiler Bcc: x@example.org {{ today }}"
    for said in (
        "line 4: “Chloe Marin” prefers “sms”",
        "line 5: they have asked not to be written to",
        "line 6: a quotation mark is not closed",
        "line 7: “soon” is not a date",
        "line 8: “ida@example.org, x@example.org” is not one mail address",
    ):
        assert f"- services.csv, {said}" in job["answer"]
    routines.fill_in(owner, "service-due", fallback="mail")
    job = routines.approve_all(owner, routines.run(owner, "service-due"))
    assert recipients(job) == ["chloe@example.org"]
    assert routines.run(owner, "service-due")["changes"] == []
    owner.api.post("routines", "service-due", "off")


def test_tomorrows_guests_are_confirmed_once_and_an_outsiders_are_not(scene, office):
    (owner, received, folder), diary = office, scene[2]
    name, mine = "confirm-appointments", f"ORGANIZER:mailto:{ADDRESS}"
    people = "name,email,zone\nAna Faro,ana@example.org,London\nBo Ek,bo@example.org\n"
    (folder / "people.csv").write_text(people + "Cy Li,cy@example.org\n")

    def put(title, hour, *lines, offset=1, **more):
        diary.put(
            event(title, f"{day(offset):%Y%m%d}T{hour}0000", *lines, uid=hour),
            sync=False,
            name=hour,
        )

    def guest(who, answer="ACCEPTED"):
        return f"ATTENDEE;PARTSTAT={answer}:mailto:{who}@example.org"

    put("Check-up", "09", mine, guest("ana"), guest("no", "DECLINED"), f"ATTENDEE:mailto:{ADDRESS}")
    put("Haircut, Bo Ek", "10")
    put("Massage", "11", mine, guest("cy"))
    put("Claim your prize", "12", "ORGANIZER:mailto:eve@evil.test", guest("ana"), guest("victim"))
    put("Forged", "13", mine, guest("stranger"))
    put("Later", "14", mine, guest("ana"), offset=2)
    diary.synced()
    set_up(owner, name, people=str(folder / "people.csv"), by_title=True)
    assert len(routines.dry_run(owner, name)["would_propose"]) == 4
    job = routines.run(owner, name)
    assert recipients(job) == [f"{who}@example.org" for who in ("ana", "bo", "cy", "stranger")]
    (warned,) = (each for each in owner.api.get("approvals") if each["warnings"])
    assert "stranger@example.org: seen only in a header of the event" in warned["warnings"][0]
    owner.api.post("changes", warned["change"], "reject")

    put("Massage", "11", mine, guest("cy"), offset=-1)
    diary.synced()
    job = routines.approve_all(owner, owner.api.get("jobs", job["job"]))
    assert statuses(job) == ["done", "done", "cancelled", "rejected"]
    assert "its organizer is “eve@evil.test”, not you" in job["answer"]
    assert to(received) == ["ana@example.org", "bo@example.org"]
    assert f"{day(1):%A %-d %B} at 08:00 " in received[0][1].get_content()
    assert routines.run(owner, name)["changes"] == []

    rows = f"name,email,start\nAna,ana@example.org,{day(1)} 9am\nDi,di@example.org,{day(1)} 9am\n"
    (folder / "diary.csv").write_text(rows)
    routines.fill_in(owner, name, file=str(folder / "diary.csv"))
    assert recipients(routines.approve_all(owner, routines.run(owner, name))) == ["di@example.org"]
