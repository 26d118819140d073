"""Notices, from a real journal with no daemon around it."""

import asyncio
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
import time_machine

from assistant.config import ConfigFile
from assistant.daemon import Daemon
from assistant.jobs import waiting
from assistant.journal import Journal
from assistant.notices import Notices, board
from assistant.serving.clients import Clients
from capabilities import hours
from capabilities.clients import OutsideClient
from capabilities.errors import EquerryError
from capabilities.grants import Caller
from capabilities.jobs import CANCELLED
from tests.support.records import CHANGE, KEY

BERLIN = ZoneInfo("Europe/Berlin")
# A Friday.
NIGHT = datetime(2027, 1, 8, 23, 0, tzinfo=BERLIN)


class Desk:
    def __init__(self, folder):
        self.folder = folder
        self.vault = SimpleNamespace(clients={}, grants=())
        self.configure("")
        self.start()

    def start(self):
        self.journal = Journal(self.folder / "journal.db", KEY)
        self.clients = Clients(self.journal, self.vault)
        self.notices = Notices(self.journal, ConfigFile(self.folder / "config.toml"), self.clients)

    def restart(self):
        self.journal.close()
        self.start()

    def configure(self, lines):
        (self.folder / "config.toml").write_text(f'timezone = "Europe/Berlin"\n[desktop]\n{lines}')

    def job(self, status, answer=None, goal="Tidy up", **more):
        job = self.journal.jobs.add(goal, "mechanic", "", None, **{"background": True, **more})
        self.journal.jobs.move(job.id, status, answer)
        return job.id

    def remind(self, text):
        return self.job("succeeded", text, origin="reminder:r1")

    def propose(self, job=None, **caller):
        return self.journal.changes.add(CHANGE, Caller(**caller), "files_write", job=job).id

    def of_state(self, state):
        return [notice for notice in self.notices.current() if notice.state == state]

    def take(self):
        due = self.of_state("due")
        self.notices.acknowledge([notice.notice for notice in due], "desktop")
        return [(notice.title, notice.text) for notice in due]


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path)
    yield desk
    desk.journal.close()


def test_which_endings_are_told(desk):
    desk.job("succeeded", "At the keyboard.", background=False)
    desk.job("failed", "At the keyboard.", background=False)
    desk.job("succeeded", " \n")
    desk.job("aborted", CANCELLED)
    desk.job("failed", "Only a trial.", origin="dry-run:triage")
    desk.job("succeeded", "All tidy.", late=True)
    desk.job("aborted", "Out of steps.", origin="routine:triage")
    desk.remind("Call Kim")
    desk.job("succeeded", "It is broken.", "About brief", origin="routine-notice:brief")
    assert desk.of_state("due")[-1].opens == ("routine", "show", "brief")
    assert desk.take() == [
        ("Finished (late): Tidy up", "All tidy."),
        ("Failed: triage", "Out of steps."),
        ("Reminder", "Call Kim"),
        ("About brief", "It is broken."),
    ]
    assert desk.notices.current() == []


def test_a_job_has_one_notice_for_each_time_that_it_waits(desk):
    job, changes = desk.job("running", origin="routine:invoices"), []
    for _ in range(6):
        changes.append(desk.propose(job))
        assert desk.take() == []
    desk.journal.jobs.move(job, "waiting_human")
    assert desk.of_state("due")[0].opens == ("review", job)
    assert desk.take() == [("Review 6 changes: invoices", "Write a.md\n" * 4 + "and 2 more")]
    changes.append(desk.propose(job))
    assert desk.take() == []

    for change in changes:
        desk.journal.changes.move(change, "rejected")
    again = desk.propose(job)
    desk.journal.jobs.move(job, "succeeded", "One is left for you.")
    assert desk.take() == [("Review 1 change: invoices", "Write a.md")]
    desk.journal.changes.supersede(again, CHANGE, None, {})
    assert desk.take() == []


def test_calls_are_told_by_caller_unless_they_are_answered_first(desk):
    desk.journal.changes.move(desk.propose(holder="quick"), "approved")
    own = desk.propose(by_owner=True)
    desk.propose(holder="goose")
    desk.propose(holder="goose")
    assert [(notice.title, notice.opens) for notice in desk.of_state("due")] == [
        ("Review 1 change", ("review", own)),
        ("Review 2 changes: goose", ("review",)),
    ]
    desk.take()
    desk.propose(holder="goose")
    assert [title for title, _ in desk.take()] == ["Review 3 changes: goose"]


def test_a_send_that_a_restart_took_back_is_told_again(desk):
    change = desk.propose()
    desk.take()
    desk.journal.changes.move(change, "approved")
    assert desk.notices.current() == []
    desk.journal.changes.move(change, "proposed")
    assert len(desk.take()) == 1


def test_questions_silent_models_alerts_and_clients(desk):
    def wait(id, kind, text):
        aside = waiting.Wait(kind=kind, text=text, until=datetime.now(UTC))
        waiting.put_aside(desk.journal, desk.journal.jobs.get(id), aside)

    asking, stalled = desk.job("running"), desk.job("running")
    wait(asking, "question", "Which Kim?")
    wait(stalled, "model", "Ollama is down.")
    for key in ("spend", "backlog", "notices"):
        desk.journal.events.record("alert", {"key": key, "kind": key, "message": f"{key}!"})
    desk.journal.events.record("alert_cleared", {"key": "backlog"})
    desk.vault.clients["goose"] = OutsideClient(asked=("mail",), unanswered=("mail",))
    desk.journal.events.record("client_seen", {"client": "goose", "server": "mail"})
    assert desk.take() == [
        ("Question: Tidy up", "Which Kim?"),
        ("No model answers: Tidy up", "Ollama is down."),
        ("Equerry needs attention", "spend!"),
        ("New MCP client: goose", "It asks for mail, and gets nothing until you allow it."),
    ]
    wait(stalled, "model", "Ollama is down.")
    assert desk.take() == []
    for job in (asking, stalled):
        desk.journal.jobs.move(job, "aborted", CANCELLED)
    desk.journal.events.record("alert_cleared", {"key": "spend"})
    assert desk.notices.current() == []


def test_a_notice_outlasts_restarts_and_is_delivered_once(desk):
    desk.remind("Before it was looked at")
    desk.restart()
    (first,) = desk.of_state("due")
    desk.restart()
    assert desk.of_state("due") == [first]
    assert desk.notices.acknowledge([first.notice, 999], "app") == [first.notice]
    desk.restart()
    assert desk.notices.acknowledge([first.notice], "desktop") == []
    assert desk.notices.current() == []
    assert [(notice.text, notice.via) for notice in desk.notices.delivered(5)] == [
        ("Before it was looked at", "app")
    ]


def test_quiet_hours_hold_all_but_reminders_and_nothing_held_is_overdue(desk, monkeypatch):
    desk.configure('quiet_hours = "22:00-07:00"')
    with time_machine.travel(NIGHT, tick=False) as clock:
        desk.job("succeeded", "Done.")
        desk.remind("Pills")
        assert desk.take() == [("Reminder", "Pills")]
        desk.configure('quiet_hours = "22:00-07:00"\nquiet_reminders = true')
        desk.remind("Bins")
        clock.shift(timedelta(hours=7, minutes=59))
        desk.restart()
        assert (desk.take(), len(desk.of_state("held")), desk.notices.overdue()) == ([], 2, [])

        clock.shift(timedelta(minutes=1))
        assert (len(desk.of_state("due")), desk.notices.overdue()) == (2, [])
        monkeypatch.setattr(board, "GRACE_SECONDS", 0)
        desk.remind("Too young to be overdue")
        desk.notices.current()
        assert [notice.text for notice in desk.notices.overdue()] == ["Done.", "Bins"]
        assert desk.take()[1] == ("Reminder from Fri 8 Jan, 23:00", "Bins")
        assert desk.notices.overdue() == []


def test_a_reminder_that_nothing_shows_is_an_alert_until_something_does(owner, monkeypatch):
    monkeypatch.setenv("EQUERRY_PASSPHRASE_FILE", owner.env["EQUERRY_PASSPHRASE_FILE"])
    monkeypatch.setattr(board, "GRACE_SECONDS", 0)

    async def alerts(daemon):
        await daemon.health.look()
        return [alert.kind for alert in daemon.journal.alerts.standing]

    async def unattended(clock):
        daemon, heard = Daemon(owner.home), asyncio.Queue()
        daemon.start()
        await daemon.doors.open()
        await asyncio.sleep(0)
        job = daemon.journal.jobs.add("Pills", "mechanic", "", None, origin="reminder:r1")
        daemon.journal.jobs.move(job.id, "succeeded", "Pills")
        daemon.journal.events.listeners.append(heard.put_nowait)
        assert (await heard.get()).to_json() == {"type": "notices", "due": 1}
        assert await alerts(daemon) == []
        clock.shift(board.OVERDUE)
        assert await alerts(daemon) == ["notices"]
        (only,) = daemon.notices.current()
        daemon.notices.acknowledge([only.notice], "app")
        assert await alerts(daemon) == []
        await daemon.stop()
        daemon.journal.close()

    with time_machine.travel(NIGHT) as clock:
        asyncio.run(unattended(clock))


def test_forgetting_and_muting_leave_nothing_to_show(desk):
    told, untold = desk.remind("The first secret"), desk.take() and desk.remind("The second")
    assert len(desk.of_state("due")) == 1
    desk.journal.forgetting.these([told, untold], erase=True)
    assert desk.notices.current() == desk.notices.delivered(5) == []
    desk.configure('mute = ["finished"]')
    desk.job("succeeded", "Done.")
    desk.job("failed", "Broke.")
    assert desk.take() == [("Failed: Tidy up", "Broke.")]


def test_where_nothing_shows_them_only_the_latest_of_a_kind_are_kept(desk, monkeypatch):
    monkeypatch.setattr(board, "MOST_UNTOLD", 2)
    desk.remind("Rent")
    for answer in "abc":
        desk.job("succeeded", answer)
    assert [text for _, text in desk.take()] == ["Rent", "b", "c"]


def test_outside_text_is_inert_and_bounded(desk):
    desk.job("succeeded", "a\x1b[2J\0\u202e\r\n" + "b" * 5000, goal="one\ntwo\x07" + "c" * 5000)
    ((title, text),) = desk.take()
    assert (title[:22], len(title)) == ("Finished: one two\\x07c", 70)
    assert (text[:20], len(text)) == ("a\\x1b[2J\\x00\\u202e\nb", 1000)


@pytest.mark.parametrize(
    ("text", "now", "until"),
    [
        ("", "01-08 23:00", None),
        ("22:00-07:00", "01-08 21:59", None),
        ("22:00-07:00", "01-08 22:00", "01-09 07:00"),
        ("10pm to 7am", "01-09 06:59", "01-09 07:00"),
        ("22-7", "01-09 07:00", None),
        ("Mon-Thu 22:00-07:00", "01-08 03:00", "01-08 07:00"),
        ("Mon-Thu 22:00-07:00", "01-08 23:00", None),
        ("22:00-07:00; weekends 00:00-24:00", "01-08 23:00", "01-11 07:00"),
        ("12:00-13:00, 22:00-00:00", "01-08 23:00", "01-09 00:00"),
        # The clocks go forward in this night.
        ("22:00-07:00", "03-27 23:00", "03-28 07:00"),
    ],
)
def test_when_quiet_hours_end(text, now, until):
    def moment(written):
        return written and datetime.fromisoformat(f"2027-{written}").replace(tzinfo=BERLIN)

    assert hours.quiet_until(text, moment(now)) == moment(until)


@pytest.mark.parametrize("text", ["at night", "22:00", "25:00-07:00", "07:00-07:00"])
def test_unreadable_quiet_hours_say_how_to_write_them(tmp_path, text):
    (tmp_path / "config.toml").write_text(f'[desktop]\nquiet_hours = "{text}"')
    with pytest.raises(EquerryError, match="written like '22:00-07:00"):
        _ = ConfigFile(tmp_path / "config.toml").current
