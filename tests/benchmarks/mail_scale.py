"""How mail indexing and search scale, against what Dovecot and a bare loop do in the same run.

python -m tests.benchmarks.mail_scale [MESSAGES ...]
"""

import email
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tests.benchmarks import mail_corpus
from tests.benchmarks.figures import Figure, in_turn, report, timed
from tests.benchmarks.mail_corpus import QUERIES, WORDS
from tests.support import servers
from tests.support.owner import Owner, eventually


def batches(post):
    with post.imap() as imap:
        total = imap.select_folder("INBOX", readonly=True)[b"EXISTS"]
        for first in range(1, total + 1, 500):
            uids = imap.search([f"{first}:{min(first + 499, total)}"])
            yield [data[b"BODY[]"] for data in imap.fetch(uids, ["BODY.PEEK[]"]).values()]


def bare(post, file):
    """The least that any index has to do: fetch, take five headers and the plain text, insert."""
    db = sqlite3.connect(file)
    db.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; "
        "CREATE VIRTUAL TABLE mail USING fts5 (subject, sender, recipient, date, id, body)"
    )
    for batch in batches(post):
        rows = []
        for mail in map(email.message_from_bytes, batch):
            plain = next(part for part in mail.walk() if part.get_content_type() == "text/plain")
            head = (mail[name] for name in ("Subject", "From", "To", "Date", "Message-ID"))
            rows.append((*head, plain.get_payload(decode=True).decode()))
        with db:
            db.executemany("INSERT INTO mail VALUES (?, ?, ?, ?, ?, ?)", rows)
    db.close()


@contextmanager
def sampled(process, sizes):
    done = threading.Event()

    def sample():
        while not done.wait(0.1):
            sizes.append(process.memory_info().rss / 1e6)

    threading.Thread(target=sample, daemon=True).start()
    yield
    done.set()


def searches(owner, post, compared):
    with post.imap() as imap:
        imap.select_folder("INBOX", readonly=True)
        for name, query in QUERIES.items():
            ours = partial(owner.read, "mail_search", query=query)
            figure = Figure(f"a search for {name}", *in_turn(21, ours), "ms")
            if compared:
                theirs = partial(imap.search, [x for word in query.split() for x in ("TEXT", word)])
                assert len(theirs()) == ours()["total"]
                (slow,) = in_turn(3, theirs)
                figure = figure._replace(beside="IMAP SEARCH", theirs=slow, faster=50)
            yield figure
    others = {
        "a search for a word in every mail": ("mail_search", {"query": WORDS[0]}),
        "counts by sender": ("mail_senders", {}),
        "contacts": ("mail_contacts", {}),
        "who is waiting": ("mail_waiting", {}),
    }
    for what, (tool, arguments) in others.items():
        yield Figure(what, *in_turn(3, partial(owner.read, tool, **arguments)), "ms")


def arrivals(owner, post):
    """Each search has an older hit, so that it is IDLE that brings the new one."""
    delays = []
    with post.imap() as imap:
        for number in range(6):
            imap.append("INBOX", servers.message(f"Fresh {number}", "xylophone"))

            def found(wanted=number + 1):
                return owner.read("mail_search", query="xylophone")["total"] == wanted

            delays.append(timed(lambda: eventually(found))[0])
    return Figure("a new mail is found, slowest of 5", max(delays[1:]), "s", most=2)


def measure(total, smaller):
    """The first figure is the time to index one. That is set beside `smaller`, if there is one,
    and otherwise everything is set beside Dovecot and the bare loop."""
    with (
        tempfile.TemporaryDirectory() as root,
        servers.dovecot() as post,
        Owner(Path(root)) as owner,
    ):
        mail_corpus.fill(post.maildir, total, post.system_user)
        # Dovecot builds its own index on first use, which neither side should pay for.
        with post.imap() as imap:
            imap.select_folder("INBOX")
            imap.search(["LARGER", "99999999"])
        sum(map(len, batches(post)))
        beside = smaller or (
            "a bare fetch, parse and insert",
            timed(lambda: bare(post, Path(root, "bare.db")))[0] / total * 1000,
            2,
        )
        owner.api.get("status")
        started, sizes = time.perf_counter(), []
        post.add_to(owner)
        with sampled(owner.server("mail"), sizes):
            (finding,) = owner.api.post("sync")
            each = (time.perf_counter() - started) / total * 1000
            assert finding["text"] == f"{total:,} messages", finding
            yield Figure("the first sync, for each", each, "ms", *beside)
            yield from searches(owner, post, not smaller)
            yield arrivals(owner, post)
        yield Figure("the server's peak", max(sizes), "MB", most=200)
        index = sum(file.stat().st_size for file in owner.home.data.rglob("*.index"))
        yield Figure("the index on disk", index / 1e6, "MB")


def figures(sizes=(20_000, 200_000)):
    smaller = None
    for total in sizes:
        found = list(measure(total, smaller))
        smaller = smaller or (f"among {total:,}", found[0].ours, 1.5)
        yield from (figure.among(f"{total:,} mails") for figure in found)


if __name__ == "__main__":
    sys.exit(report(figures([*map(int, sys.argv[1:])]) if sys.argv[1:] else figures()))
