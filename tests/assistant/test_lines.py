"""SMS and WhatsApp: sending as a change, the webhook listener, opt-outs and the 24 hours."""

import json
import threading
import time
from contextlib import suppress

import httpx
import psutil
import pytest

from assistant.channels import numbers
from assistant.channels.twilio import is_signed
from capabilities.errors import EquerryError
from tests.support import routines
from tests.support.desks import notices, rested, someone
from tests.support.owner import eventually
from tests.support.phones import (
    ACCESS_TOKEN,
    ACCOUNT,
    APP_SECRET,
    AUTH_TOKEN,
    NUMBER,
    PUBLIC,
    Call,
    Twilio,
    WhatsApp,
    graph_error,
    twilio_error,
    twilio_signature,
)
from tests.support.sites import reply


@pytest.fixture(scope="module")
def lines(resident):
    with Twilio() as twilio, WhatsApp() as whatsapp:
        twilio.add_to(resident)
        whatsapp.add_to(resident)
        yield resident, twilio, whatsapp


def send(owner, to, text="Hello", **more):
    return owner.approve(owner.propose("message_send", to=to, text=text, **more))


def test_nothing_listens_or_is_offered_until_it_is_added(owner):
    daemon = psutil.Process(owner.api.get("status")["pid"])
    assert daemon.net_connections("tcp") == []
    assert not [each for each in owner.api.get("tools") if each["name"].startswith("message")]
    assert "add twilio" in owner.refused("message_send", to=NUMBER, text="x")["message"]
    assert "--url" in owner.fails("webhooks", "start")
    with Twilio() as twilio:
        given = ["add", "twilio", "a", "--account", ACCOUNT, "--api", twilio.url, "--token-stdin"]
        assert "refused the account" in owner.fails(*given, "--number", NUMBER, stdin="wrong")
        assert "has no number" in owner.fails(*given, "--number", NUMBER, stdin=AUTH_TOKEN)
        assert "country's code" in owner.fails(*given, "--number", "07700 900100", stdin=AUTH_TOKEN)
        twilio.add_to(owner)
        assert twilio.url_of("voice") in owner.run("webhooks", "status").stdout
        assert [each.laddr.ip for each in daemon.net_connections("tcp") if not each.raddr] == [
            "127.0.0.1"
        ]
        owner.json("webhooks", "stop")
        with pytest.raises(httpx.ConnectError):
            twilio.writes(someone(), "Hello")


def test_an_sms_is_a_change_with_a_receipt(lines):
    owner, twilio, _ = lines
    id = owner.propose("message_send", to="07700 900 461", text="The parcel has come ✓")
    change = owner.change(id)
    assert (change["recipients"], change["undoable"], change["warnings"]) == (
        ["+447700900461"],
        False,
        [],
    )
    assert twilio.texts("+447700900461") == []
    assert owner.approve(id)["outcome"] == "Twilio has accepted the message to +447700900461."
    assert twilio.texts("+447700900461") == ["The parcel has come ✓"]
    assert owner.refused("message_send", to="Kim", text="x")["code"] == "invalid_argument"
    assert owner.refused("message_send", to=NUMBER, text="x" * 1601)["code"] == "too_large"
    assert owner.refused("message_answer", text="x")["code"] == "denied"
    assert "message_answer" not in json.dumps(owner.api.get("tools"))
    assert all(each["ok"] for each in owner.api.get("doctor"))


BUSY = twilio_error(429, 20429, "Too Many Requests")


@pytest.mark.parametrize(
    ("faults", "status", "tries", "words"),
    [
        ([BUSY, BUSY], "done", 3, "accepted"),
        ([BUSY] * 4, "failed", 4, "Twilio is busy"),
        ([twilio_error(400, 21211, "Invalid 'To' Phone Number")], "failed", 1, "21211"),
        ([twilio_error(500, 20500, "Internal Server Error")], "unknown", 1, "may or may not"),
        ([None], "unknown", 1, "did not answer"),
        ([reply("<html>", 200)], "unknown", 1, "named no message"),
    ],
)
def test_a_send_is_tried_again_only_if_it_cannot_have_gone(lines, faults, status, tries, words):
    owner, twilio, _ = lines
    twilio.faults[:], twilio.requests[:] = faults, []
    outcome = send(owner, someone())
    assert (outcome["status"], len(twilio.requests)) == (status, tries)
    assert words in outcome["outcome"]
    if status == "unknown":
        owner.api.post("changes", outcome["change"], "settle", happened=False)


def test_a_kill_in_the_middle_of_a_send_repeats_nothing(owner):
    with Twilio() as twilio:
        twilio.add_to(owner)
        arrived, over = threading.Event(), threading.Event()
        twilio.faults = [lambda _: arrived.set() or (over.wait(30) and None)]
        id, api = owner.propose("message_send", to=someone(), text="Once"), owner.api

        def approve():
            with suppress(EquerryError):
                api.post("changes", id, "approve")

        threading.Thread(target=approve).start()
        assert arrived.wait(30)
        owner.kill_daemon()
        over.set()
        eventually(lambda: owner.change(id)["status"] == "unknown")
        assert [each.method for each in twilio.requests].count("POST") == 1
        # Its port is open again.
        twilio.writes(someone(), "Hello")


def test_whatever_is_unsigned_or_no_webhook_is_refused(lines):
    owner, twilio, whatsapp = lines
    before, url = len(owner.api.get("jobs")), twilio.url_of("sms")
    form, body = twilio.form(someone(), "Hello"), whatsapp.message(someone(), "Hello")
    refused = [
        twilio.deliver(url, form, ""),
        twilio.deliver(url, form, twilio_signature(url, form, "another token")),
        twilio.deliver(url, form | {"Body": "Altered"}, twilio_signature(url, form)),
        twilio.deliver(twilio.url_of("voice"), form, twilio_signature(url, form)),
        twilio.deliver(f"{url}?turn=2", form, twilio_signature(url, form)),
        twilio.deliver(url, form | {"To": "+447700900999"}),
        twilio.deliver(f"{PUBLIC}/twilio/chat/sms", form),
        whatsapp.deliver(body, None),
        whatsapp.deliver(body, ACCESS_TOKEN),
    ]
    assert [(each.status_code, each.text) for each in refused] == [(403, "Refused.")] * 9
    assert whatsapp.deliver(b"[" * 3_000_001).status_code == 413
    assert whatsapp.deliver(b"not JSON").status_code == 400
    for method, path in (("GET", "/"), ("POST", "/jobs"), ("GET", "/health"), ("GET", "/metrics")):
        assert httpx.request(method, twilio.hooks + path, trust_env=False).status_code == 404
    assert whatsapp.deliver(body.replace(b"10655", b"20766")).status_code == 200
    assert len(owner.api.get("jobs")) == before

    (told,) = (each for each in owner.json("webhooks", "status")["lines"] if each["line"] == "chat")
    for token, answer in ((told["verify_token"], "1158"), ("guess", "Refused.")):
        asked = {"hub.mode": "subscribe", "hub.verify_token": token, "hub.challenge": "1158"}
        hook = told["callback"].replace(PUBLIC, whatsapp.hooks)
        assert httpx.get(hook, params=asked, trust_env=False).text == answer
    kept = owner.home.log.read_text() + owner.home.config.read_text()
    assert not any(secret in kept for secret in (AUTH_TOKEN, ACCESS_TOKEN, APP_SECRET))


def test_a_signature_made_by_twilios_own_library_is_accepted():
    form = [("From", "+447700900461"), ("Body", "Grüße & more"), ("NumMedia", "")]
    for url in ("https://example.test/sms?turn=1", "https://example.test:443/sms?turn=1"):
        assert is_signed("12345", url, form, "Kh4BBlz50bbkPPGjVrdnL/ykXo8=")


def test_a_message_that_comes_again_is_handled_once_and_reaches_the_owner(lines):
    owner, twilio, whatsapp = lines
    one, other = someone(), someone()
    form, body = twilio.form(one, "See you at ten"), whatsapp.message(other, "Running late")
    for _ in range(3):
        assert twilio.deliver(twilio.url_of("sms"), form).status_code == 200
        assert whatsapp.deliver(body).status_code == 200
    assert [each["text"] for each in rested(owner, one)["said"]] == ["See you at ten"]
    assert [each["text"] for each in rested(owner, other)["said"]] == ["Running late"]
    assert f"SMS from {one} (office): See you at ten" in notices(owner)
    assert Call(twilio, someone()).verb.tag == "Reject"
    owner.json("desk", "reply", other, "No problem", "--yes")
    assert whatsapp.texts(other) == ["No problem"]


def test_an_opt_out_holds_until_start(lines):
    owner, twilio, _ = lines
    who = someone()
    waiting = owner.propose("message_send", to=who, text="An offer")
    twilio.writes(who, " Stop. ")
    assert owner.approve(waiting)["status"] == "stale"
    rested(owner, who)
    assert "opted out of texts, by writing: Stop." in notices(owner)
    owner.api.post("forget", all=True)
    twilio.writes(who, "Please do not start")
    assert "opted out" in owner.refused("message_send", to=who, text="x")["message"]
    twilio.writes(who, "START")
    assert send(owner, who)["status"] == "done"
    assert twilio.texts(who) == ["Hello"]

    # One that only Twilio knows of.
    twilio.stopped.add(who := someone())
    assert "opted out with Twilio" in send(owner, who)["outcome"]
    assert "opted out" in owner.refused("message_send", to=who, text="x")["message"]


def test_whatsapps_window_and_its_faults(lines):
    owner, _, whatsapp = lines
    who, lapsed = someone(), someone()
    whatsapp.writes(who, "Hello")
    whatsapp.writes(lapsed, "Hello", ago=25 * 3600)
    for number in (lapsed, someone()):
        refusal = owner.refused("message_send", to=number, text="x", channel="whatsapp")
        assert "24 hours" in refusal["message"]
    whatsapp.faults = [graph_error(400, 130429, "Rate limit hit")]
    assert send(owner, who, "A\nB", channel="whatsapp")["status"] == "done"
    whatsapp.faults = [graph_error(401, 190, "Expired"), graph_error(500, 131000, "Unknown")]
    assert "access token" in send(owner, who, channel="whatsapp")["outcome"]
    lost = send(owner, who, channel="whatsapp")
    assert lost["status"] == "unknown"
    owner.api.post("changes", lost["change"], "settle", happened=False)
    assert whatsapp.texts(who) == ["A\nB"]

    # The window closes between the preview and the yes.
    whatsapp.writes(closing := someone(), "Hello", ago=24 * 3600 - 63)
    waiting = owner.propose("message_send", to=closing, text="x", channel="whatsapp")
    time.sleep(3)
    assert owner.approve(waiting)["status"] == "stale"

    whatsapp.add_to(owner, "--template", "notice")
    assert "template notice" in send(owner, lapsed, "A\nB", channel="whatsapp")["preview"]
    assert (whatsapp.sent[-1].text, whatsapp.sent[-1].template["name"]) == ("A B", "notice")
    whatsapp.writes(who, "STOP")
    assert owner.refused("message_send", to=who, text="x", channel="whatsapp")["code"] == "denied"


def test_the_owner_hears_of_a_text_that_did_not_arrive(lines):
    owner, twilio, whatsapp = lines
    send(owner, who := someone())
    sent = twilio.sent[-1]
    status = {"MessageSid": sent.sid, "From": NUMBER, "To": who, "ErrorCode": "30006"}
    for state in ("sent", "undelivered", "undelivered"):
        twilio.deliver(sent.form["StatusCallback"], status | {"MessageStatus": state})
    error = {"code": 131026, "title": "Message undeliverable"}
    failed = {"id": "wamid.1", "status": "failed", "recipient_id": who[1:], "errors": [error]}
    whatsapp.deliver(whatsapp.payload(statuses=[failed, failed | {"status": "read"}]))
    assert len(rested(owner, who)["said"]) == 2
    assert "did not arrive: Twilio's error 30006" in notices(owner)
    assert "Message undeliverable (131026)" in notices(owner)


def test_a_sweep_texts_each_by_their_channel_once(lines):
    owner, twilio, whatsapp = lines
    whatsapp.add_to(owner, "--template", "notice")
    twilio.writes("+447700900703", "STOP")
    (file := owner.folder("lists") / "due.csv").write_text(
        "Name;Mobile;Prefers;Service;Due\n"
        "Ann Ash;07700 900701;;Boiler;tomorrow\n"
        "Bo Birch;447700900702;WhatsApp;Alarm;tomorrow\n"
        "Cy Cole;+44 (0)7700 900703;text;Boiler;tomorrow\n"
        "Di Dean;4.47701E+11;sms;Boiler;tomorrow\n".replace(
            "tomorrow", owner.read("calculate", expression="today + 2 days")["value"]
        )
    )
    routines.fill_in(
        owner,
        "service-due",
        folder=str(file.parent),
        file=file.name,
        quiet="none",
        channels=["sms", "whatsapp"],
    )
    routines.switch_on(owner, "service-due", approve=True)
    job = routines.run(owner, "service-due")
    assert routines.statuses(job) == ["done", "done"], job["answer"]
    assert twilio.gets("+447700900701").startswith("A reminder: Boiler is due on")
    assert whatsapp.gets("+447700900702").startswith("A reminder: Alarm is due on")
    assert "has opted out" in job["answer"]
    assert "is not one phone number" in job["answer"]
    assert routines.run(owner, "service-due")["changes"] == []


@pytest.mark.parametrize(
    "written",
    [
        "07700 900461",
        "+44 (0)7700 900-461",
        "0044 7700 900461",
        "447700900461",
        "7700900461.0",
        "'+447700900461",
        "tel:+44-7700-900461",
        "０７７００　９００４６１",
        "\u202a+44 7700 900461\u202c",
    ],
)
def test_a_number_is_read_however_it_is_written(written):
    assert numbers.read(written, NUMBER) == "+447700900461"
