"""Real CalDAV servers on loopback, events to put on them, and ways to look at what they hold."""

import re
import sys
import uuid
from contextlib import contextmanager
from datetime import datetime
from zoneinfo import ZoneInfo

import icalendar
import recurring_ical_events
import trustme
from caldav.davclient import DAVClient

from tests.support.servers import ADDRESS, PASSWORD, USER, running
from tui.demo import servers

BERLIN = ZoneInfo("Europe/Berlin")


def event(title, start="20270301T090000", *more, uid=None, lasts="PT1H", kind="VEVENT"):
    """A component. `start` is in Berlin, unless it is a date, UTC or has parameters of its own."""
    zone = ";VALUE=DATE:" if len(start) == 8 else ":" if "Z" in start else ";TZID=Europe/Berlin:"
    timed = [f"DTSTART{start if start[0] in ';:' else zone + start}"]
    timed += [f"DURATION:{lasts}"] * (bool(lasts) and len(start) != 8)
    lines = [f"UID:{uid or uuid.uuid4()}", "DTSTAMP:20270101T000000Z", f"SUMMARY:{title}"]
    return "\n".join([f"BEGIN:{kind}", *lines, *timed, *more, f"END:{kind}"])


def ics(*components, head=""):
    lines = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//tests//EN", head, *components]
    return "\n".join([*filter(None, lines), "END:VCALENDAR", ""]).replace("\n", "\r\n")


def listed(owner, start="2027-01-01", end="2028-01-01", **more):
    return owner.read("calendar_list", start=start, end=end, **more)["events"]


def brief(events):
    """Each as `MM-DD HH:MM title`."""
    return [f"{each['start'][5:16].replace('T', ' ')} {each['title']}" for each in events]


class Diary:
    """A CalDAV server with one calendar, called Home."""

    def __init__(self, process, url, ca_file=None):
        self.process, self.url = process, url
        self.dav = DAVClient(
            url,
            username=USER,
            password=PASSWORD,
            enable_rfc6764=False,
            ssl_verify_cert=ca_file or True,
        )
        self.principal = self.dav.get_principal()
        self.calendar = self.principal.make_calendar(name="Home")
        self.flags = ["--url", url, "--user", USER, "--password-stdin"]
        self.owners = []

    def add_to(self, owner, name="diary", *flags):
        owner.json("add", "calendar", name, *self.flags, *flags, stdin=PASSWORD)
        self.owners.append(owner)
        self.synced()

    def put(self, *components, calendar=None, name=None, sync=True):
        """Another calendar program stores an event."""
        url = f"{(calendar or self.calendar).url}{name or uuid.uuid4()}.ics"
        text = components[0] if "VCALENDAR" in components[0] else ics(*components)
        reply = self.dav.request(url, "PUT", text, {"Content-Type": "text/calendar"})
        assert reply.status < 300, reply.raw
        if sync:
            self.synced()
        return url

    def synced(self):
        for owner in self.owners:
            owner.api.post("sync")

    def urls(self, calendar=None):
        return [str(url) for url, *_ in (calendar or self.calendar).children()]

    def texts(self, calendar=None):
        """Unfolded."""
        texts = (self.dav.request(url).raw for url in self.urls(calendar))
        return [text.replace("\r\n", "\n").replace("\n ", "") for text in texts]

    def titles(self, calendar=None):
        return sorted(re.search("(?m)^SUMMARY:(.*)", text)[1] for text in self.texts(calendar))

    def edit(self, old, new, sync=False):
        """Another calendar program changes the only event that has this text."""
        ((url, text),) = (e for e in zip(self.urls(), self.texts(), strict=True) if old in e[1])
        name = url.rpartition("/")[2].removesuffix(".ics")
        self.put(text.replace(old, new).replace("\n", "\r\n"), name=name, sync=sync)

    def occurrences(self, years=(2027, 2028)):
        """As `brief` gives them, but worked out by another library from what the server holds."""
        span = [datetime(year, 1, 1, tzinfo=BERLIN) for year in years]
        found = [
            (each.start.astimezone(BERLIN) if timed else each.start, each["SUMMARY"], timed)
            for text in self.texts()
            for each in recurring_ical_events.of(icalendar.Calendar.from_ical(text)).between(*span)
            for timed in [isinstance(each.start, datetime)]
            if each.get("STATUS") != "CANCELLED"
        ]
        return sorted(f"{at:%m-%d{' %H:%M' * timed}} {title}" for at, title, timed in found)

    def clear(self):
        for calendar in self.principal.get_calendars():
            for url in self.urls(calendar):
                self.dav.request(url, "DELETE")
        self.synced()


@contextmanager
def radicale(folder, tls=False):
    port = servers.free_port()
    command = servers.caldav_command(port, USER, PASSWORD, folder)
    if tls:
        authority, pem = trustme.CA(), folder / "server.pem"
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
        command += ["--server-ssl", "true", "--server-certificate", pem, "--server-key", pem]
    with running(command, port) as process:
        yield Diary(process, f"http{'s' * tls}://127.0.0.1:{port}/", tls and str(folder / "ca.pem"))


@contextmanager
def xandikos(folder, smtp=None):
    """With `smtp`, it knows the owner's address, and tells attendees itself through that server."""
    port = servers.free_port()
    folder.mkdir()
    command = [sys.executable, "-P", "-m", "xandikos", "serve", "-d", folder / "data"]
    command += ["--state-dir", folder / "state", "--autocreate", "-l", "127.0.0.1", "-p", str(port)]
    if smtp:
        (folder / "password").write_text(PASSWORD)
        command += ["--imip-send", "smtp", "--smtp-from", "server@example.test"]
        command += ["--smtp-host", "127.0.0.1", "--smtp-port", str(smtp.port)]
        command += ["--smtp-user", USER, "--smtp-password-file", folder / "password"]
    with running(command, port, env={"EMAIL": ADDRESS} if smtp else {}) as process:
        yield Diary(process, f"http://127.0.0.1:{port}/")


SERVERS = {"radicale": radicale, "xandikos": xandikos}
