"""Real mail servers on loopback, and ways to look at what they hold."""

import email
import email.policy
import grp
import mailbox
import os
import pwd
import shutil
import ssl
import subprocess
import tempfile
from contextlib import contextmanager
from email.message import EmailMessage
from email.utils import make_msgid
from pathlib import Path

import pytest
import trustme
from imapclient import IMAPClient, imap_utf7

from tui.demo import servers

USER, PASSWORD, ADDRESS = "sam", "s3cret-pw", "sam@example.test"

LETTERS = {"\\Seen": "S", "\\Flagged": "F", "\\Answered": "R", "\\Draft": "D", "\\Deleted": "T"}

DOVECOT = """
base_dir = {dir}/run
state_dir = {dir}/state
log_path = {dir}/log
protocols = imap
listen = 127.0.0.1
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
ssl = required
ssl_cert = <{dir}/server.pem
ssl_key = <{dir}/server.pem
auth_failure_delay = 0
mail_location = maildir:~/Maildir
passdb {{
  driver = passwd-file
  args = {dir}/users
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={dir}/mail
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {plain}
  }}
  inet_listener imaps {{
    port = {tls}
  }}
}}
namespace inbox {{
  inbox = yes
  separator = /
  mailbox Gesendet {{
    auto = subscribe
    special_use = \\Sent
  }}
}}
"""
_DOVECOT_OAUTH = """
auth_mechanisms = plain xoauth2
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {dir}/oauth
}}
"""


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or pytest.skip(f"{name} is not installed")


@contextmanager
def running(command, port, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet, **options) as process:
        try:
            servers.await_port(port)
            yield process
        finally:
            process.terminate()


def message(subject, body="Hello.", sender="Kim Lee <kim@example.test>", files=None, **headers):
    mail = EmailMessage(email.policy.SMTP)
    defaults = {"To": ADDRESS, "Date": "Mon, 01 Mar 2027 09:00:00 +0100"}
    defaults["Message-ID"] = make_msgid(domain="example.test")
    given = {name.replace("_", "-"): value for name, value in headers.items()}
    for name, value in {"From": sender, "Subject": subject, **defaults, **given}.items():
        mail[name] = value
    mail.set_content(body)
    for name, data in (files or {}).items():
        mail.add_attachment(data, "application", "octet-stream", filename=name)
    return mail.as_bytes()


class Post:
    """An IMAP and an SMTP server for one user. `received` is what the latter has taken."""

    def __init__(self, process, port, authority=None, ca_file=None, plain_port=None):
        self.process, self.port, self.plain_port, self.ca_file = process, port, plain_port, ca_file
        self.received, self.authority = [], authority
        self.sent_folder = "Gesendet" if authority else "Sent"
        options = {}
        if authority:
            options["tls_context"] = context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            options["require_starttls"] = True
            authority.issue_cert("127.0.0.1").configure_cert(context)
        self.smtp = _Smtp(PASSWORD, self._take, **options)
        self.imap_url = f"imap{'s' * bool(authority)}://127.0.0.1:{port}"
        self.flags = ["--address", ADDRESS, "--user", USER, "--password-stdin"]
        self.flags += ["--imap", self.imap_url, "--smtp", f"smtp://127.0.0.1:{self.smtp.port}"]
        self.flags += ["--ca-file", ca_file] * bool(authority)

    def _take(self, recipients, raw):
        self.received.append(
            (recipients, email.message_from_bytes(raw, policy=email.policy.default))
        )

    def add_to(self, owner, name="post", *flags):
        owner.json("add", "mail", name, *self.flags, *flags, stdin=PASSWORD + "\n")

    def imap(self):
        context = ssl.create_default_context(cafile=self.ca_file)
        imap = IMAPClient("127.0.0.1", self.port, ssl=bool(self.ca_file), ssl_context=context)
        imap.login(USER, PASSWORD)
        return imap

    def deliver(self, *messages, folder="INBOX", flags=()):
        with self.imap() as imap:
            if not imap.folder_exists(folder):
                imap.create_folder(folder)
            for raw in messages:
                imap.append(folder, raw, flags)

    def folders(self):
        with self.imap() as imap:
            return {name for _, _, name in imap.list_folders()}

    def holds(self, folder):
        """Each message in a folder, with its flags as Maildir letters under `flags`."""
        with self.imap() as imap:
            if not imap.folder_exists(folder):
                return []
            imap.select_folder(folder, readonly=True)
            found = imap.fetch(imap.search(), ["BODY.PEEK[]", "FLAGS"]).values()
        return [
            _parsed(data[b"BODY[]"], (LETTERS.get(flag.decode(), "") for flag in data[b"FLAGS"]))
            for data in found
        ]

    def subjects(self, folder):
        return sorted(mail["Subject"] for mail in self.holds(folder))

    def shift(self, subject, folder, to=None):
        """Another mail program moves a message, or with no `to` deletes it."""
        with self.imap() as imap:
            if to and not imap.folder_exists(to):
                imap.create_folder(to)
            imap.select_folder(folder)
            uids = imap.search(["SUBJECT", subject])
            if to:
                imap.move(uids, to)
            else:
                imap.delete_messages(uids)
                imap.uid_expunge(uids)


class LocalPost(Post):
    """A Maildir, as Python's own `mailbox` reads and writes it, and an SMTP server."""

    def __init__(self, path):
        super().__init__(None, None)
        self.box = mailbox.Maildir(path)
        self.flags[self.flags.index("--imap") : self.flags.index("--smtp")] = ["--maildir", path]

    def _box(self, folder):
        name = imap_utf7.encode(folder.replace("/", ".")).decode()
        return self.box if folder == "INBOX" else self.box.add_folder(name)

    def deliver(self, *messages, folder="INBOX", flags=()):
        box = self._box(folder)
        for raw in messages:
            new = Path(box._path, "new", box.add(raw))
            if letters := "".join(sorted(LETTERS[flag] for flag in flags)):
                new.rename(new.parents[1] / "cur" / f"{new.name}:2,{letters}")

    def folders(self):
        names = (imap_utf7.decode(name.encode()) for name in self.box.list_folders())
        return {"INBOX", *(name.replace(".", "/") for name in names)}

    def holds(self, folder):
        box = self._box(folder) if folder in self.folders() else {}
        return [_parsed(box.get_bytes(key), box[key].get_flags()) for key in list(box.keys())]

    def shift(self, subject, folder, to=None):
        box = self._box(folder)
        for key in [key for key, mail in box.items() if mail["Subject"] == subject]:
            if to:
                self._box(to).add(box.get_bytes(key))
            box.remove(key)


def _parsed(raw, letters):
    mail = email.message_from_bytes(raw, policy=email.policy.default)
    mail.flags = "".join(sorted(letters))
    return mail


class _Smtp(servers.Smtp):
    """Refuses recipients called nobody, and runs `after_taking` before it confirms a message."""

    after_taking = last_sender = None

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address.startswith("nobody"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.last_sender = envelope.mail_from
        reply = await super().handle_DATA(server, session, envelope)
        if self.after_taking:
            self.after_taking(server)
        return reply


@contextmanager
def pymap():
    port = servers.free_port()
    with running(servers.imap_command(port, USER, PASSWORD), port) as process:
        post = Post(process, port)
        yield post
        post.smtp.stop()


@contextmanager
def maildir():
    with tempfile.TemporaryDirectory() as folder:
        post = LocalPost(f"{folder}/Mail")
        yield post
        post.smtp.stop()


@contextmanager
def dovecot(oauth=None):
    binary, authority = program("dovecot"), trustme.CA()
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    group = grp.getgrgid(user.pw_gid).gr_name
    plain, tls = servers.free_port(), servers.free_port()
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        certificate = authority.issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        (folder / "users").write_text(f"{USER}:{{PLAIN}}{PASSWORD}\n")
        config = DOVECOT.format(dir=folder, user=user.pw_name, group=group, plain=plain, tls=tls)
        if oauth:
            (folder / "oauth").write_text(oauth)
            config += _DOVECOT_OAUTH.format(dir=folder)
        (folder / "conf").write_text(config)
        for path in (folder, *folder.iterdir()):
            os.chown(path, user.pw_uid, user.pw_gid)
        as_user = {"user": user.pw_uid, "group": user.pw_gid} if os.geteuid() == 0 else {}
        with running([binary, "-F", "-c", folder / "conf"], tls, **as_user) as process:
            post = Post(process, tls, authority, str(folder / "ca.pem"), plain)
            post.maildir, post.system_user = folder / "mail/Maildir", user
            yield post
            post.smtp.stop()
