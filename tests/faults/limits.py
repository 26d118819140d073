"""Tries the documented limits, at each and far beyond it, under a cap on memory and time.

python -m tests.faults.limits [WORD]

With a word, only the trials that have it in their name. The cap is the kernel's, on the data of
each process, so this needs Linux. A trial gives the outcome of a request, and that has to be one
of those expected, in time, and with no fault in the log.
"""

import base64
import resource
import sqlite3
import sys
import tempfile
from contextlib import ExitStack, closing
from itertools import repeat
from pathlib import Path
from types import SimpleNamespace

from capabilities.errors import EquerryError
from tests.benchmarks.figures import timed
from tests.support import diaries, documents, servers
from tests.support.github import GitHub, new_file
from tests.support.owner import Owner
from tests.support.scripted import Reply, Scripted
from tests.support.sites import Site, redirect, reply

MEMORY_BYTES = 2_000_000_000
# To refuse, and to do the largest thing that is allowed.
REFUSING_SECONDS, WORKING_SECONDS = 10, 60
MB = 1_000_000
WORKS, REFUSED = ("ok", "waiting"), ("too_large", "invalid_argument", "rate_limited")


def people(number):
    return [f"p{each}@example.test" for each in range(number)]


def files(w):
    def saved(name, data):
        (w.notes / name).write_bytes(data)
        return name

    def read(name, data):
        try:
            return w.call("files_read", path=saved(name, data))
        finally:
            (w.notes / name).unlink()

    def unpacking():
        return read("bomb.docx", documents.office("document", "<p/>" * 75 * MB))

    def worded(paragraphs):
        body = documents.paragraph("word " * 200) * paragraphs
        return read("long.docx", documents.office("document", f"<body>{body}</body>"))

    def huge_copy():
        with open(w.notes / "sparse.bin", "wb") as file:
            file.truncate(6000 * MB)
        return w.call("files_copy", sources=["sparse.bin"], destination="copy.bin")

    def writing(size):
        return lambda: w.call("files_write", path="new.md", text="some words\n" * (size // 11))

    def grep(pattern):
        return lambda: w.call("files_grep", pattern=pattern, regex=True, path="run.txt")

    many = [saved(f"n{number}.md", b"note") for number in range(1001)]
    saved("run.txt", (b"a" * 60 + b"!\n") * 10_000)
    yield "read 50 MB", WORKS, lambda: read("big.txt", b"123456789\n" * 5 * MB)
    yield "read 50 MB in one line", WORKS, lambda: read("line.txt", b"x" * 50 * MB)
    yield "read 51 MB", REFUSED, lambda: read("big.txt", b"123456789\n" * 5_100_000)
    yield "a document of 300 MB unpacked", REFUSED, unpacking
    yield "a document of 6,000,000 characters", WORKS + REFUSED, lambda: worded(6000)
    yield "write 5 MB", WORKS, writing(5 * MB)
    yield "write 15 MB", REFUSED, writing(15 * MB)
    yield "a request of 30 MB", REFUSED, writing(30 * MB)
    yield "trash 1,000", WORKS, lambda: w.call("files_trash", paths=many[:1000])
    yield "trash 1,001", REFUSED, lambda: w.call("files_trash", paths=many)
    yield "copy 6 GB", REFUSED, huge_copy
    yield "list 500", WORKS, lambda: w.call("files_list", limit=500)
    yield "list a million", WORKS + REFUSED, lambda: w.call("files_list", limit=MB)
    yield "grep 10,000 lines", WORKS, grep("a")
    yield "grep that backtracks", WORKS + REFUSED, grep("(a|aa)+$")
    words = " ".join(f"w{number}" for number in range(100_000))
    for tool in ("files_search", "mail_search", "calendar_search", "memory_search"):
        yield f"{tool}, 100,000 words", WORKS + REFUSED, lambda t=tool: w.call(t, query=words)


def mail(w):
    def sending(**more):
        return lambda: w.call("mail_send", **{"to": people(1), "subject": "s", "body": "b"} | more)

    def receiving(subject, head, body):
        def attempt():
            w.post.deliver(f"From: a@example.test\nSubject: {subject}\n{head}\n".encode() + body)
            w.owner.api.post("sync")
            return w.call(
                "mail_read", id=w.owner.read("mail_search", query=subject)["hits"][0]["id"]
            )

        return attempt

    def leaving():
        heads = (
            {"List_Id": f"<{n}.test>", "List_Unsubscribe": "<mailto:u@l.test>"} for n in range(150)
        )
        w.post.deliver(*(servers.message("listed", **head) for head in heads))
        w.owner.api.post("sync")
        hits = w.owner.read("mail_search", query="listed", limit=200)["hits"]
        return w.call("mail_unsubscribe", ids=[hit["id"] for hit in hits])

    for name, size in (("20.bin", 20), ("40.bin", 40)):
        (w.notes / name).write_bytes(b"\0" * size * MB)
    yield "send to 500", WORKS, sending(to=people(500))
    yield "send to 100,000", REFUSED, sending(to=people(100_000))
    yield "attach 20 MB", WORKS, sending(attachments=["20.bin"])
    yield "attach 40 MB", REFUSED, sending(attachments=["40.bin"])
    yield "attach 100 files", WORKS, sending(attachments=[f"n{n}.md" for n in range(100)])
    yield "attach 1,000 files", REFUSED, sending(attachments=[f"n{n}.md" for n in range(1000)])
    yield "move 100,000", REFUSED, lambda: w.call("mail_archive", ids=[*map(str, range(100_000))])
    yield "leave 150 lists", REFUSED, leaving
    nested = "Content-Type: message/rfc822\n"
    yield "receive 5,000 levels", WORKS, receiving("deep", nested, f"{nested}\n".encode() * 5000)
    yield "receive 20 MB of text", WORKS, receiving("wordy", "", b"some words\n" * 2 * MB)
    html = "Content-Type: text/html\n"
    yield "receive 10 MB of open tags", WORKS, receiving("tags", html, b"<div>" * 2 * MB)
    packed = "Content-Type: application/pdf\nContent-Transfer-Encoding: base64\n"
    yield "receive 140 MB", WORKS, receiving("heavy", packed, (b"A" * 76 + b"\n") * 1_820_000)


def calendar(w):
    def creating(**more):
        return lambda: w.call(
            "calendar_create", **{"title": "t", "start": "2030-03-01T09:00"} | more
        )

    def importing(events):
        def attempt():
            (w.notes / "in.ics").write_text(diaries.ics(*events))
            return w.call("calendar_import", path="in.ics")

        return attempt

    def span(tool, end):
        return lambda: w.call(tool, start="2030-01-01", end=end)

    w.diary.put(diaries.event("Often", "20300101T000000", "RRULE:FREQ=HOURLY", lasts="PT5M"))
    yield "list ten years of an hourly event", WORKS, span("calendar_list", "2040-01-01")
    yield "list 300 years", REFUSED, span("calendar_list", "2330-01-01")
    yield "a year's free time", WORKS, span("calendar_free", "2031-01-01")
    yield "five years' free time", REFUSED, span("calendar_free", "2035-01-01")
    yield "invite 500", WORKS, creating(attendees=people(500))
    yield "invite 100,000", REFUSED, creating(attendees=people(100_000))
    yield "repeat each second", REFUSED, creating(repeat="FREQ=SECONDLY")
    yield "repeat a billion times", REFUSED, creating(repeat="FREQ=HOURLY;COUNT=1000000000")
    yield "a date of a million characters", REFUSED, creating(start="next " * 200_000)
    yield "import 1,000", WORKS, importing([diaries.event("e") for _ in range(1000)])
    yield "import 50,000", REFUSED, importing([diaries.event("e") for _ in range(50_000)])
    rules = [f"RRULE:FREQ=DAILY;INTERVAL={n}" for n in range(1, 5000)]
    yield "import 5,000 rules", REFUSED, importing([diaries.event("e", "20300101", *rules)])


def shell(w):
    def stopped(command, **more):
        def attempt():
            called = w.owner.call("shell_run", command=command, **more)
            failed = called["status"] == "error" or called.get("result", {}).get("exit_code")
            return "stopped" if failed else called["status"]

        return attempt

    filling = "for n in $(seq 10); do head -c 50M /dev/zero > z$n; done"
    yield "a command of 30,000 characters", WORKS, stopped("true " + "x" * 29_995)
    yield "a command of a million", REFUSED, lambda: w.call("shell_run", command="x" * MB)
    yield "an hour for a command", REFUSED, lambda: w.call("shell_run", command="ls", seconds=3600)
    yield "a command that never ends", ["stopped"], stopped("sleep 100", seconds=1)
    yield "endless output", ["stopped"], stopped("yes")
    yield "1,000 processes", ["stopped"], stopped("for n in $(seq 1000); do sleep 9 & done; wait")
    yield "500 MB of memory, of 200", ["stopped"], stopped("head -c 500M /dev/zero | tail")
    yield "500 MB of disk, of 100", ["stopped"], stopped(filling)
    yield "60,000 changed paths", ["stopped"], stopped("mkdir m; cd m; seq 60000 | xargs touch")


def web(w):
    def fetching(page):
        path = f"/{len(w.site.pages)}"
        w.site.pages[path] = page or redirect(path)
        return lambda: w.call("web_fetch", url=w.site.url + path)

    yield "a page of 25 MB", WORKS, fetching(reply("<p>words</p>" * 2 * MB))
    yield "an endless page", REFUSED, fetching(reply(repeat(b"x" * 65_536, 50_000)))
    yield "endless redirects", (*REFUSED, "unavailable"), fetching(None)
    yield (
        "a URL of 100,000",
        REFUSED,
        lambda: w.call("web_fetch", url=f"{w.site.url}/{'x' * 10**5}"),
    )


def sql(w):
    def query(text, **more):
        return lambda: w.call("sql_query", query=text, database="db", **more)

    def table(name, text):
        def attempt():
            (file := w.root / f"{name}.csv").write_text(text)
            if w.owner.run("add", "database", name, file).returncode:
                return "too_large"
            return w.call("sql_query", query=f"SELECT count(*) FROM {name}", database=name)

        return attempt

    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
    yield "endless rows", WORKS, query(f"{endless} SELECT i FROM n", limit=1000)
    stop = (*REFUSED, "unavailable")
    yield "an endless query", stop, query(f"{endless} SELECT count(*) FROM n", seconds=1)
    yield "a value of 500 MB", stop, query("SELECT zeroblob(500000000) || 'x'")
    yield "a CSV file of 49 MB", WORKS, table("big", "a,b\n" + f"{'x' * 60},12345678\n" * 700_000)
    yield "a CSV file of 60 MB", REFUSED, table("bigger", "a,b\n" + "x,123\n" * 10 * MB)
    yield "50,000 columns", REFUSED, table("wide", (",".join(map(str, range(50_000))) + "\n") * 2)


def git(w):
    def patching(patch):
        return lambda: w.call("git_patch", patch=patch)

    w.owner.read("git_branch", name="limits")
    yield "patch 200 files", WORKS, patching("".join(new_file(f"f{n}") for n in range(200)))
    yield "patch 5,000", REFUSED, patching("".join(new_file(f"g{n}") for n in range(5000)))
    yield "a patch of 5 MB", REFUSED, patching(new_file("long", MB))


def daemon(w):
    def sums(expression):
        return lambda: w.call("calculate", expression=expression)

    def asking(reply="Yes.", **body):
        def attempt():
            w.model.play(reply, "Yes.")
            job = w.owner.job(w.owner.api.post("jobs", **{"goal": "Go"} | body)["job"])
            return "ok" if job["status"] == "succeeded" else job["error"]["code"]

        return attempt

    def posting(*route, **body):
        return lambda: w.owner.api.post(*route, **body) and "ok"

    def filling(most, route, **body):
        return lambda: [posting(route, **body)() for _ in range(most + 1)]

    def piped(size):
        return base64.b64encode(b"some words\n" * (size // 11)).decode()

    def routine(text):
        return posting("routines", "big", text=text, new=True)

    yield "a sum of 10,000 characters", WORKS, sums("1+" * 4999 + "1")
    yield "a sum of a million", REFUSED, sums("1+" * 500_000 + "1")
    yield "4,000 brackets", REFUSED, sums("(" * 4000 + "1" + ")" * 4000)
    yield "a tower of powers", REFUSED, sums("9^9^9^9")
    yield "a factorial of a billion", REFUSED, sums("1000000000!")
    yield "a goal of 100,000 characters", WORKS, asking(goal="some word " * 10_000)
    yield "a goal of 100,000 digits", WORKS, asking(goal="1" * 100_000)
    yield "a goal of a million", REFUSED, asking(goal="x" * MB)
    yield "2 MB piped in", WORKS, asking(piped=piped(2 * MB))
    yield "10 MB piped in", REFUSED, asking(piped=piped(10 * MB))
    yield "21 references", REFUSED, asking(payload_refs=["n1.md"] * 21)
    calls = [("calculate", {"expression": str(number)}) for number in range(1000)]
    yield "1,000 calls in a turn", WORKS, asking(Reply(calls=calls))
    yield "an endless answer", WORKS, asking(Reply("la " * 100, end="never"))
    yield "a memory of 100,000 characters", REFUSED, posting("memory", text="x" * 100_000)
    yield "a time of 100,000", REFUSED, posting("schedules", when="1" * 100_000, goal="Go")
    yield "a routine of 5 MB", REFUSED, routine("#" * 5 * MB)
    yield "a routine of 5,000 levels", REFUSED, routine(f"a = {'[' * 5000}{']' * 5000}")
    yield "fill the schedules", REFUSED, filling(1000, "schedules", when="2090-01-01", goal="Go")


def furnished(stack, root):
    config = "[shell]\nmemory_megabytes = 200\ndisk_megabytes = 100\n"
    w = SimpleNamespace(root=root, owner=(owner := stack.enter_context(Owner(root, config))))

    def call(tool, **arguments):
        called = owner.call(tool, **arguments)
        if called["status"] == "error":
            raise EquerryError.from_json(called["error"])
        if called["status"] == "waiting":
            owner.api.post("changes", called["change"], "reject")
        return called["status"]

    w.call, w.notes = call, owner.folder("notes", "--write", "--shell")
    w.post = stack.enter_context(servers.maildir())
    w.post.add_to(owner)
    w.diary = stack.enter_context(diaries.radicale(root / "radicale"))
    w.diary.add_to(owner)
    w.site, w.model = stack.enter_context(Site()), stack.enter_context(Scripted())
    owner.json("add", "web", "--host", w.site.host)
    owner.add_model(w.model, "scripted", "--context", 200_000)
    with closing(sqlite3.connect(root / "db.sqlite")) as db:
        db.execute("CREATE TABLE t (a)")
    owner.json("add", "database", "db", root / "db.sqlite")
    (root / "code").mkdir()
    stack.enter_context(GitHub(root / "code")).add_to(owner)
    return w


def outcome(attempt):
    try:
        return attempt(), ""
    except EquerryError as error:
        return error.code, error.message


def main(word=""):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    tried = faults = 0
    with tempfile.TemporaryDirectory() as root, ExitStack() as stack:
        w = furnished(stack, Path(root).resolve())
        for group in (files, mail, calendar, shell, web, sql, git, daemon):
            for name, expected, attempt in group(w):
                if word not in (name := f"{group.__name__}: {name}"):
                    continue
                logged = w.owner.home.log.read_text().count("Traceback")
                seconds, (code, message) = timed(lambda attempt=attempt: outcome(attempt))
                most = REFUSING_SECONDS if expected == REFUSED else WORKING_SECONDS
                broke = w.owner.home.log.read_text().count("Traceback") > logged
                wrong = code not in expected or seconds > most or broke or len(message) > 1000
                tried, faults = tried + 1, faults + wrong
                print(f"{'FAULT' * wrong:5} {seconds:5.1f} s  {name}: {code} {message[:120]}")
    print(f"{tried} trials, {faults} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
