import base64
import json
import subprocess
import sys
from contextlib import closing
from itertools import pairwise, takewhile
from urllib.parse import quote, quote_plus

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistant.redaction import Pieces, Redactor, agrees
from capabilities.text import SECRET
from tests.support import servers
from tests.support.records import stored
from tests.support.scripted import Reply, call, last_result
from tests.support.servers import PASSWORD

pytestmark = pytest.mark.spawned

ODD = 'p@ss "wört"/1&'
TOKENS = {"access_token": "ya29.a0Af", "refresh_token": "1//0gLx9", "client_secret": "GOCSPX-77"}
FEED = "https://sam:p%40ss-42@cal.example.test/ical/private-9f8e7d6c5b4a/basic.ics?key=k3y4u2bb"


def clean(value, *secrets):
    return Redactor(lambda: secrets).clean(value)


@pytest.mark.parametrize("encode", [str, quote, quote_plus, json.dumps, repr, ascii])
def test_a_secret_goes_however_it_is_quoted(encode):
    assert clean(f"sent {encode(ODD)}.", ODD).replace('"', "").replace("'", "") == f"sent {SECRET}."


@pytest.mark.parametrize("secret", [ODD, "sunshine"])
@pytest.mark.parametrize("before", ["", "sam:", "\0sam\0", "\0kim1\0"])
def test_a_secret_goes_from_a_sign_in_in_base64(secret, before):
    start, mark, end = clean(
        base64.b64encode((before + secret).encode()).decode(), secret
    ).partition(SECRET)
    assert (mark, len(end.rstrip("=")) <= 1) == (SECRET, True)
    assert len(start) <= len(before) * 4 // 3 + 1


def test_json_keeps_its_shape():
    value = {"a": [ODD, 1, None, (True, f"x{ODD}")], ODD: {"b": 1.5}}
    cleaned = clean(value, ODD)
    assert cleaned == {"a": [SECRET, 1, None, (True, f"x{SECRET}")], SECRET: {"b": 1.5}}
    assert agrees(cleaned, value)
    assert not agrees(cleaned, {**value, "a": [ODD, 1, None, (True, f"y{ODD}")]})


def test_the_secrets_inside_a_sign_in_and_a_feed_go():
    held = json.dumps({**TOKENS, "refresh_at": 1.5}), FEED
    for secret in (*TOKENS.values(), FEED, "p@ss-42", "private-9f8e7d6c5b4a", "k3y4u2bb"):
        assert clean(f"got {secret}!", *held) == f"got {SECRET}!"
    plain = "refresh_token of sam at cal.example.test, in basic.ics"
    assert clean(plain, *held) == plain


def test_a_secret_that_was_replaced_still_goes():
    held = ["first-token"]
    redactor = Redactor(lambda: held)
    assert redactor.clean("first-token") == SECRET
    held[0] = "second-token"
    assert redactor.clean("first-token second-token") == f"{SECRET} {SECRET}"


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        ("ab1-x", "password: ab1-x"),
        ("approved", "approved"),
        ("calendar", "Look in the calendar, with calendar_list."),
        ("sunshine", "login sunshine@example.test"),
        ("kim@example.test", "To: kim@example.test"),
        ("kim.lee85", "mailto:kim.lee85@example.test, <kim.lee85@example.test>"),
        ("Berlin2024", "/home/sam/Berlin2024/a.jpg"),
        ("abc123", "00abc123" * 8),
        ("secret", f"password {SECRET}"),
    ],
)
def test_words_addresses_paths_and_hashes_are_not_mangled(secret, text):
    assert clean(text, secret) == text


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        ("sunshine", "My mail password is {}."),
        ("sunshine", "Password:\n  {}"),
        ("sunshine", 'a1 LOGIN sam "{}"'),
        ("sunshine", "IMAP_PASS={}"),
        ("sunshine", "imaps://sam:{}@mail.example.test"),
        ("Berlin2024", "mysql -p{} sam/{} sam:{}@example.test"),
        ("abcdefghijklmnop", "/home/sam/{}/a.jpg"),
    ],
)
def test_but_such_a_secret_goes_where_it_stands_as_one(secret, text):
    assert clean(text.replace("{}", secret), secret) == text.replace("{}", SECRET)


@given(st.lists(st.integers(0, 70)))
def test_a_stream_is_cleaned_wherever_it_is_cut(cuts):
    text, secrets = f"So {PASSWORD}{PASSWORD}, s3cret, password sunshine s3", (PASSWORD, "sunshine")
    pieces, edges = Pieces(Redactor(lambda: secrets)), [0, *sorted(cuts), None]
    shown = "".join(pieces.add(text[a:b]) for a, b in pairwise(edges))
    assert shown + pieces.add("", last=True) == f"So {SECRET}{SECRET}, s3cret, password {SECRET} s3"


def test_the_log_is_cleaned_whoever_writes_to_it():
    program = f"""
import logging, subprocess
from assistant import log, redaction
log.start()
redaction.Redactor(lambda: [{PASSWORD!r}])
logging.warning("from us: %s", {PASSWORD!r})
subprocess.run(["sh", "-c", "cat >&2"], input=b"from a child: {PASSWORD}")
raise ValueError({PASSWORD!r})"""
    said = subprocess.run([sys.executable, "-"], input=program, capture_output=True, text=True)
    assert PASSWORD not in said.stderr
    assert all(f"{who}: {SECRET}" in said.stderr for who in ("from us", "a child"))
    assert json.loads(said.stderr.splitlines()[-1])["error"] == "ValueError"


@pytest.fixture
def tactless(monkeypatch):
    """A mail server that quotes the sign-in when it refuses a mail."""

    async def refuse(*_):
        plain = base64.b64encode(f"\0sam\0{PASSWORD}".encode()).decode()
        return f"554 Not from sam with {PASSWORD}, AUTH PLAIN {plain}"

    monkeypatch.setattr(servers._Smtp, "handle_DATA", refuse)
    with servers.pymap() as post:
        yield post


def test_no_secret_reaches_the_journal_the_log_a_process_or_the_model(owner, model, tactless):
    key, passphrase = "sk-test-4f9a8b7c6d5e4f3a", "correct horse"
    secrets = [PASSWORD, key, passphrase]
    tactless.add_to(owner)
    owner.json("add", "model", "m", *model.flags, "--key-stdin", stdin=key)
    notes = owner.folder("notes", "--shell")
    (notes / "logins.txt").write_text("\n".join(secrets) + "\nand so on\n")
    looks = [("files_read", {"path": "logins.txt"}), ("shell_run", {"command": "cat logins.txt"})]
    model.play(Reply(calls=looks), f"Say {PASSWORD} now")
    with closing(owner.api.events()) as events:
        job = owner.ask(f"Is my password {PASSWORD}?")
        streamed = list(takewhile(lambda event: event.get("status") != "succeeded", events))
    assert (job["goal"], job["answer"]) == (f"Is my password {SECRET}?", f"Say {SECRET} now")
    assert last_result(model.requests[1])["output"] == f"{SECRET}\n" * 3 + "and so on\n"
    texts = {k: "".join(e["text"] for e in streamed if e["type"] == k) for k in ("text", "output")}
    assert texts == {"text": job["answer"], "output": f"{SECRET}\n" * 3 + "and so on\n"}

    model.script[:] = [Reply(f"Bad: {PASSWORD} and {key}", status=400)]
    assert f"Bad: {SECRET}" in owner.ask("Again", follows=job["job"])["answer"]
    mail = owner.propose("mail_send", to=["kim@example.test"], subject="Hello", body="Hello")
    assert f"with {SECRET}, AUTH PLAIN AHNhbQB{SECRET}" in owner.approve(mail)["outcome"]

    daemon = psutil.Process(owner.api.get("status")["pid"])
    running = [(p.cmdline(), p.environ()) for p in (daemon, *daemon.children(recursive=True))]
    everything = stored(owner) + json.dumps([running, model.requests, streamed]).encode()
    assert [secret for secret in secrets if secret.encode() in everything] == []
    assert owner.api.get("audit")["ok"]

    # What was recorded before it became a secret is kept from the model from then on.
    (notes / "next.txt").write_text(later := "n3xt-key-77")
    model.play(call("files_read", path="next.txt"), "Read.", "Nothing.")
    job = owner.ask("Read it")["job"]
    owner.json("add", "model", "m", *model.flags, "--key-stdin", stdin=later)
    owner.ask("And?", follows=job)
    assert [later in json.dumps(request) for request in model.requests] == [False, True, False]
