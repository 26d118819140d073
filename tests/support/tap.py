"""Stands between Equerry and a real IMAP server: records each command, and makes trouble."""

import re
import socket
import socketserver
import threading
from contextlib import suppress

from tests.support.servers import ADDRESS, PASSWORD, USER

DROP = object()


class Tap(socketserver.ThreadingTCPServer):
    """`meddle` gets each command. It returns None to pass it on, DROP to hang up, or a reply.

    After passing on a command that has `lose_reply` in it, the tap hangs up once.
    """

    daemon_threads = True

    def __init__(self, post, hide=()):
        super().__init__(("127.0.0.1", 0), _Line)
        self.post, self.hide = post, hide
        self.commands, self.downloaded, self.lose_reply = [], 0, None
        self.meddle = lambda command: None
        self.lines = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.hang_up()
        self.server_close()

    def add_to(self, owner, name="post"):
        flags = ["--address", ADDRESS, "--user", USER, "--password-stdin"]
        flags += ["--imap", f"imap://127.0.0.1:{self.server_address[1]}"]
        flags += ["--smtp", f"smtp://127.0.0.1:{self.post.smtp.port}"]
        flags += ["--ca-file", self.post.ca_file] if self.post.ca_file else []
        owner.json("add", "mail", name, *flags, stdin=PASSWORD)

    def hang_up(self):
        for line in list(self.lines):
            with suppress(OSError):
                line.shutdown(socket.SHUT_RDWR)

    def sent(self, pattern):
        return [command for command in self.commands if re.search(pattern, command)]

    def fetched(self):
        """The UIDs whose text has been asked for, in order."""
        lists = (re.match(r"UID FETCH ([\d,]+)", c)[1] for c in self.sent(r"BODY.PEEK\[\]"))
        return [int(uid) for uids in lists for uid in uids.split(",")]


class _Line(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        tap, self.muted = self.server, False
        upstream = socket.create_connection(("127.0.0.1", tap.post.plain_port or tap.post.port))
        upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        tap.lines.add(self.request)
        threading.Thread(target=self._relay, args=(upstream,), daemon=True).start()
        with suppress(OSError):
            for line in self.rfile:
                tag, _, command = line.decode(errors="replace").rstrip().partition(" ")
                tap.commands.append(command or tag)
                if (reply := tap.meddle(command)) is DROP:
                    break
                if reply:
                    *untagged, last = [reply] if isinstance(reply, str) else reply
                    self.wfile.write("\r\n".join([*untagged, f"{tag} {last}", ""]).encode())
                    continue
                if tap.lose_reply and tap.lose_reply in command:
                    tap.lose_reply, self.muted = None, tag.encode()
                upstream.sendall(line)
                if literal := re.search(rb"\{(\d+)\+?\}\r\n$", line):
                    upstream.sendall(self.rfile.read(int(literal[1])) + self.rfile.readline())
        # Also after a reset, or the other thread would keep the server's connection open.
        with suppress(OSError), upstream:
            upstream.shutdown(socket.SHUT_RDWR)
        tap.lines.discard(self.request)

    def _relay(self, upstream):
        with suppress(OSError, ValueError):
            for line in upstream.makefile("rb"):
                if self.muted and line.startswith(self.muted):
                    break
                # Dovecot takes a password in the clear on loopback, which lets the tap listen.
                for name in ("STARTTLS", *self.server.hide) if b"CAPABILITY" in line else ():
                    line = re.sub(rb" %s\b" % name.encode(), b"", line)
                self.server.downloaded += len(line)
                self.request.sendall(line)
        with suppress(OSError):
            self.request.shutdown(socket.SHUT_RDWR)
