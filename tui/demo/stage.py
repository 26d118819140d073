"""Sets the made-up world up in a temporary folder, and takes it down."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

from assistant.client import Client
from capabilities.errors import EquerryError
from tui.demo import papers, servers, world


class Stage:
    """`env` selects the demo's own daemon. `sent` gathers what its SMTP server received."""

    def __enter__(self) -> Self:
        if not all(map(find_spec, ("pymap", "aiosmtpd", "radicale"))):
            raise EquerryError(
                "unavailable",
                "The demo's servers are not installed. Install Equerry with its `demo` extra, or "
                "run `make demo` in a clone.",
            )
        self.root = root = Path(tempfile.mkdtemp(prefix="equerry-demo-")).resolve()
        self.documents, self.diary = root / "Documents", root / "dav"
        self._keeper = subprocess.Popen(
            [sys.executable, "-P", "-m", "tui.demo.keeper", str(root)],
            stdin=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._password = secrets.token_hex(16)
        self._imap, self._caldav = servers.free_port(), servers.free_port()
        self._start(servers.imap_command(self._imap, world.USER, self._password))
        self._start(servers.caldav_command(self._caldav, world.USER, self._password, self.diary))
        self.sent: list[tuple[list[str], bytes]] = []
        self._smtp = servers.Smtp(self._password, self._deliver)
        (root / "passphrase").write_text(secrets.token_hex(16))
        self.env = {
            **os.environ,
            "EQUERRY_HOME": str(root / "home"),
            "EQUERRY_PASSPHRASE_FILE": str(root / "passphrase"),
        }
        return self

    def __exit__(self, *_: object) -> None:
        self._smtp.stop()
        self._keeper.communicate()

    def populate(self, client: Client, *, errands: bool = False) -> None:
        """Fill the servers, and add them as sources the way an owner would."""
        now = datetime.now(ZoneInfo(client.get("status")["zone"]))
        self.add_documents(world.documents(now, errands))
        for name, data, saved in world.pictures(now) if errands else ():
            (self.documents / name).write_bytes(data)
            os.utime(self.documents / name, (saved.timestamp(),) * 2)
        servers.await_port(self._imap)
        with self.mailbox() as imap:
            imap.create_folder("Sent")
        self.add_mail(world.mail(now, errands))
        servers.await_port(self._caldav)
        self.add_events(world.events(now, errands))
        granted = {"name": str(self.documents), "source": {"kind": "folder"}, "write": True}
        client.post("sources", **granted)
        # With no sandbox the shell stays off, and the rest works.
        with suppress(EquerryError):
            client.post("sources", **granted, shell=True)
        mail = {
            "address": world.ADDRESS,
            "imap": f"imap://{servers.HOST}:{self._imap}",
            "smtp": f"smtp://{servers.HOST}:{self._smtp.port}",
        }
        self._add(client, "mail", mail)
        self._add(client, "calendar", {"url": self._caldav_url})
        client.post("sync")

    def add_empty_calendar(self, client: Client) -> None:
        servers.await_port(self._caldav)
        self.add_events(())
        self._add(client, "calendar", {"url": self._caldav_url})

    def _add(self, client: Client, kind: str, settings: Mapping[str, str]) -> None:
        source = {"kind": kind, "user": world.USER, **settings}
        client.post("sources", name=kind, source=source, secret=self._password)

    @property
    def _caldav_url(self) -> str:
        return f"http://{servers.HOST}:{self._caldav}/"

    def _start(self, command: list[str]) -> None:
        print(json.dumps(command), file=self._keeper.stdin, flush=True)

    def mailbox(self) -> Any:
        from imapclient import IMAPClient

        imap = IMAPClient(servers.HOST, self._imap, ssl=False, timeout=30)
        imap.login(world.USER, self._password)
        return imap

    def _deliver(self, recipients: list[str], message: bytes) -> None:
        self.sent.append((recipients, message))
        if world.ADDRESS in recipients:
            with self.mailbox() as imap:
                imap.append("INBOX", message)

    def add_documents(self, documents: Mapping[str, str]) -> None:
        for name, text in documents.items():
            (self.documents / name).parent.mkdir(parents=True, exist_ok=True)
            (self.documents / name).write_bytes(papers.content(name, text))

    def add_mail(self, letters: Iterable[tuple[str, bytes, bool]]) -> None:
        with self.mailbox() as imap:
            for folder, message, unread in letters:
                imap.append(folder, message, [] if unread else [b"\\Seen"])

    def add_events(self, events: Iterable[dict[str, Any]]) -> None:
        from caldav.davclient import DAVClient

        with DAVClient(
            self._caldav_url,
            username=world.USER,
            password=self._password,
            timeout=30,
            enable_rfc6764=False,
        ) as dav:
            dav.session.trust_env = False
            owner: Any = dav.get_principal()
            calendar = next(iter(owner.calendars()), None) or owner.make_calendar(name="Personal")
            for event in events:
                calendar.add_event(**event)
