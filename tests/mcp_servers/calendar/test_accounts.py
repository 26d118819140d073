"""Finding the server, signing in, and carrying on when it misbehaves or is gone."""

import base64
import re
import threading

import pytest

from capabilities import calendar_presets
from capabilities.changes import Part
from capabilities.errors import EquerryError
from mcp_servers.calendar.effects import writing
from tests.support import diaries, identity
from tests.support.diaries import brief, event, listed
from tests.support.owner import eventually
from tests.support.relay import Relay
from tests.support.servers import PASSWORD, USER

BASIC = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


@pytest.fixture
def relay(diary):
    with Relay(diary.url) as relay:
        yield relay


@pytest.fixture
def owner(resident):
    yield resident
    for source in resident.api.get("status")["sources"]:
        resident.api.post("remove", names=[source["name"]])


def add(owner, url):
    source = {"kind": "calendar", "url": url, "user": USER}
    found = owner.api.post("sources", name="c", source=source, secret=PASSWORD)["found"]
    return found, owner.api.post("sync")[0]["text"]


def asked(relay, word):
    return [each for each in relay.seen if word.encode() in each.body]


@pytest.mark.parametrize(
    ("given", "preset", "url"),
    [
        ({"address": "a@me.com"}, None, "https://caldav.icloud.com/"),
        ({"url": "a@fastmail.com"}, None, "https://caldav.fastmail.com/.well-known/caldav"),
        ({"user": "a@own.test"}, "fastmail", "https://caldav.fastmail.com/.well-known/caldav"),
        ({"address": "a@own.test"}, None, "own.test"),
        (
            {"url": "https://x.test/nc/apps/files/", "user": "a"},
            "nextcloud",
            "https://x.test/nc/remote.php/dav",
        ),
        (
            {"address": "a@gmail.com", "oauth": {"client_id": "c"}},
            None,
            "https://apidata.googleusercontent.com/caldav/v2/a@gmail.com/user",
        ),
    ],
)
def test_presets(given, preset, url):
    settings = calendar_presets.completed(given, preset)
    assert (settings["url"], settings["user"][0]) == (url, "a")


@pytest.mark.parametrize(
    ("address", "said"),
    [("a@gmail.com", "--oauth-client-id"), ("a@outlook.com", "--ics"), ("a", "--url")],
)
def test_a_provider_that_cannot_work_so_says_what_does(address, said):
    with pytest.raises(EquerryError, match=said):
        calendar_presets.completed({"address": address})


def test_a_bare_host_that_sends_us_to_another(owner, diary):
    """Fastmail's root is no CalDAV, and iCloud's calendars are on another host."""
    with Relay() as site:
        moved = 301, {"Location": diary.url}, b""
        site.rule = lambda request: moved if ".well-known" in request.path else (404, {}, b"")
        added = owner.json(
            "add", "calendar", "c", "--url", site.host, *diary.flags[2:], stdin=PASSWORD
        )
        assert added["found"] == "calendars: Home"
        assert not any("Authorization" in each.headers for each in site.seen)
        owner.do("calendar_create", title="Tea", start="tomorrow")
    assert diary.titles() == ["Tea"]


def test_a_bare_host_and_one_calendar_on_each_server(added):
    owner, diary = added
    try:
        assert (
            add(owner, diary.url.removeprefix("http://").strip("/"))[0] == "calendars: Home, Work"
        )
        assert add(owner, str(diary.work.url))[0] == "calendars: Work"
        with pytest.raises(EquerryError):
            add(owner, f"{diary.work.url}"[:-2])
    finally:
        owner.api.post("remove", names=["c"])


def test_a_wrong_password_and_a_wrong_scheme(owner, diary):
    assert "refused the password" in owner.fails("add", "calendar", "c", *diary.flags, stdin="x")
    far = ["--url", "ftp://127.0.0.1:1/", *diary.flags[2:]]
    assert "https://" in owner.fails("add", "calendar", "c", *far, stdin="x")


def test_oauth_with_a_token_that_runs_out(owner, diary, relay):
    """Google's way: a bearer token only, and no If-None-Match."""
    tokens = set()

    def rule(request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not provider.accepts(token):
            return 401, {}, b""
        tokens.add(token)
        request.headers.pop("If-None-Match", None)
        return relay.forward(request, Authorization=BASIC)

    relay.rule = rule
    with identity.Provider(lasts=4) as provider:
        flags = ["--url", relay.url, "--user", USER, *provider.flags, "--oauth-secret-stdin"]
        secret = identity.CLIENT_SECRET + "\n"
        assert provider.sign_in(owner, "add", "calendar", "c", *flags, stdin=secret)[0] == 0
        provider.lasts = 3600
        eventually(lambda: owner.api.post("sync") and len(tokens) > 1)
        owner.do("calendar_create", title="Tea", start="2027-03-01")
        provider.revoke()
        assert "equerry login c" in owner.api.post("sync")[0]["text"]
        assert provider.sign_in(owner, "login", "c")[0] == 0
        assert owner.api.post("sync")[0]["text"] == "1 event"


def test_tls_a_read_only_grant_and_working_offline(owner, tmp_path):
    with diaries.radicale(tmp_path / "dav", tls=True) as diary:
        assert "--ca-file" in owner.fails("add", "calendar", "c", *diary.flags, stdin="x")
        diary.add_to(owner, "c", "--ca-file", tmp_path / "dav/ca.pem", "--read-only")
        diary.put(event("Tea"))
        assert owner.refused("calendar_delete", id=listed(owner)[0]["id"])["code"] == "denied"
        diary.add_to(owner, "c", "--ca-file", tmp_path / "dav/ca.pem")
    owner.kill_daemon()
    assert not owner.api.post("sync")[0]["ok"]
    result = owner.read("calendar_list", start="2027-03-01")
    assert re.match(r"The copy of c is \d+ seconds? old.*Check the address", result["note"])
    assert (brief(result["events"]), "T" in result["as_of"]) == (["03-01 09:00 Tea"], True)
    change = owner.propose("calendar_update", id=result["events"][0]["id"], start="10am")
    assert owner.approve(change)["status"] == "failed"


@pytest.mark.parametrize("way", ["tokens", "a forgotten token", "no tokens or tags", "no reports"])
def test_only_what_changed_is_fetched(way, owner, diary, relay):
    def rule(request):
        if way == "a forgotten token" and b"sync-collection" in request.body:
            return 403, {}, b"<error><valid-sync-token/></error>"
        if way == "no reports" and request.method == "REPORT":
            return 501, {}, b""
        bare = re.sub(b"<d:sync-token/>|<s:getctag/>", b"", request.body)
        return relay.forward(request._replace(body=bare)) if way == "no tokens or tags" else None

    relay.rule = rule
    urls = [diary.put(event(name), name=name) for name in ("kept", "gone", "edited")]
    assert add(owner, relay.url)[1] == "3 events"
    relay.seen.clear()
    diary.dav.request(urls[1], "DELETE")
    diary.put(
        diary.dav.request(urls[2]).raw.replace("SUMMARY:edited", "SUMMARY:new"), name="edited"
    )
    owner.api.post("sync")
    assert sorted(each["title"] for each in listed(owner)) == ["kept", "new"]
    assert not asked(relay, "kept.ics")
    listings = [each for each in asked(relay, "getetag") if each.method == "PROPFIND"]
    assert bool(listings) == (way != "tokens")


def test_events_that_the_server_garbles_hide_no_others(owner, diary, relay):
    def rule(request):
        if request.path.endswith("cursed.ics") or b"cursed.ics" in request.body:
            return 500, {}, b""
        status, headers, body = relay.forward(request)
        return status, headers, body.replace(b"20270302T", b"soon").replace(b"Bell", b"Be\x07ll")

    for title, day in (("Bell", 1), ("Undated", 2), ("cursed", 3)):
        diary.put(event(title, f"2027030{day}T090000"), name=title)
    relay.rule = rule
    assert add(owner, relay.url)[1].count("cannot be read") == 2
    result = owner.read("calendar_list", start="2027-03-01", end="2027-04-01")
    assert (brief(result["events"]), "“Undated”" in result["note"]) == (["03-01 09:00 Bell"], True)
    owner.do("calendar_delete", id=re.search(r"Undated” \((\w+)", result["note"])[1])
    relay.rule = lambda request: None
    assert owner.api.post("sync")[0]["text"] == "2 events"


@pytest.mark.parametrize(
    ("mishap", "status", "title"),
    [
        ("an edit at the last moment", "stale", "Theirs"),
        ("a refusal", "failed", "Tea"),
        ("a lost answer", "done", "Ours"),
        ("a lost request", "unknown", "Tea"),
        ("a crash", "done", "Ours"),
    ],
)
def test_the_receipt_says_what_the_server_has(mishap, status, title, owner, diary, relay):
    def rule(request):
        if request.method != "PUT":
            return None
        if mishap == "an edit at the last moment":
            return diary.edit("SUMMARY:Tea", "SUMMARY:Theirs")
        if mishap in ("a lost answer", "a crash"):
            relay.forward(request)
        if mishap == "a crash":
            server.kill()
        return 403 * (mishap == "a refusal"), {}, b""

    diary.put(event("Tea"))
    add(owner, relay.url)
    server, relay.rule = owner.server("calendar"), rule
    change = owner.propose("calendar_update", id=listed(owner)[0]["id"], title="Ours")
    assert (owner.approve(change)["status"], diary.titles()) == (status, [title])
    assert len([each for each in relay.seen if each.method == "PUT"]) == 1
    relay.rule = lambda request: None
    if status == "done":
        assert (owner.undo(change)["status"], diary.titles()) == ("undone", ["Tea"])


def test_another_edit_during_a_crash_is_not_taken_for_ours(owner, diary, relay):
    def rule(request):
        if request.method == "PUT":
            diary.edit("SUMMARY:Tea", "SUMMARY:Tea\nDESCRIPTION:Theirs")
            server.kill()
            return 0, {}, b""
        return None

    diary.put(event("Tea"))
    add(owner, relay.url)
    server, relay.rule = owner.server("calendar"), rule
    change = owner.propose("calendar_update", id=listed(owner)[0]["id"], alarms="5 minutes")
    assert owner.approve(change)["status"] == "unknown"


def test_while_a_server_hangs_the_copy_answers_and_says_so(owner, diary, relay):
    diary.put(event("Tea"))
    add(owner, relay.url)
    released = threading.Event()
    relay.rule = lambda request: released.wait(60) and None
    try:
        note = eventually(lambda: owner.read("calendar_list", start="2027-03-01").get("note"))
        assert ("out of date" in note, brief(listed(owner))) == (True, ["03-01 09:00 Tea"])
    finally:
        released.set()


def test_a_stored_delete_part_reads_as_an_edit():
    text = diaries.ics(event("Tea"))
    payload = {"text": text, "name": "Home", "url": "http://127.0.0.1/sam/home/"}
    part = Part(server="calendar", action="delete", sources=("c",), target="t", payload=payload)
    (write,) = writing.edit_in(part, diaries.BERLIN).writes
    assert (write.old, write.new, write.calendar) == (text, None, payload["url"])


def test_a_split_that_stops_halfway_can_be_undone(owner, diary, relay):
    diary.put(event("Tea", "20270301T090000", "RRULE:FREQ=DAILY;COUNT=3"))
    add(owner, relay.url)
    before = listed(owner)
    relay.rule = lambda r: (403, {}, b"") if r.method == "PUT" and "If-Match" in r.headers else None
    change = owner.propose("calendar_update", id=before[1]["id"], scope="following", start="10am")
    assert (owner.approve(change)["status"], len(listed(owner))) == ("partial", 5)
    assert (owner.undo(change)["status"], listed(owner)) == ("undone", before)
