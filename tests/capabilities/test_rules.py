from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capabilities.changes import STEPS, Change, Part, Receipt, inverse_of, outcome_of
from capabilities.errors import EquerryError
from capabilities.grants import Caller, Grant, lasting, require, scope_for
from capabilities.privacy import is_local_only
from capabilities.sources import CalendarAccount, Folder, MailAccount, NamedCommand
from capabilities.text import inert, one_line

NOW = datetime(2027, 3, 1, tzinfo=UTC)
SOURCES = {"/a": Folder(), "/a/private": Folder(local_only=True), "/b": Folder()}


def grant(source, **more):
    return Grant(**{"holder": "assistant", "server": "files", "source": source, **more})


def change(*targets, irreversible=()):
    parts = [
        Part(server="s", action="a", sources=("x",), target=t, undoable=t not in irreversible)
        for t in targets
    ]
    return Change(summary="".join(targets), preview="", parts=parts)


def test_a_scope_holds_only_the_callers_live_grants_on_that_server():
    grants = [
        grant("/a", access="change"),
        grant("/a/private"),
        grant("/b", until=NOW - timedelta(seconds=1)),
        grant("/b", holder="cursor"),
        grant("/b", server="shell"),
        grant("/removed"),
    ]
    scope = scope_for(Caller(), "files", grants, SOURCES, NOW)
    assert (scope.read, scope.change, scope.hidden) == (("/a", "/a/private"), ("/a",), ())
    with pytest.raises(EquerryError, match="--write") as refusal:
        require(scope, "files", "change", ["/b"])
    assert refusal.value.code == "denied"


def test_a_remote_caller_loses_local_only_sources_even_inside_another():
    grants = [grant("/a"), grant("/a/private")]
    scope = scope_for(Caller(remote=True), "files", grants, SOURCES, NOW)
    assert (scope.read, scope.hidden) == (("/a",), ("/a/private",))


def test_a_subfolder_grant_opens_only_that_and_stays_local_only():
    grants = [grant("/a", section="/a/open"), grant("/a", section="/a/private/in")]
    assert scope_for(Caller(), "files", grants, SOURCES, NOW).read == ("/a/open", "/a/private/in")
    assert scope_for(Caller(remote=True), "files", grants, SOURCES, NOW).read == ("/a/open",)


@pytest.mark.parametrize(
    ("source", "allowed"), [("/a/in", True), ("/a-old", False), ("/a/.ssh", False), ("/", False)]
)
def test_a_wider_grant_carries_a_change_asked_for_under_a_narrower(source, allowed):
    scope = scope_for(Caller(), "files", [grant("/a", access="change")], SOURCES, NOW)
    with nullcontext() if allowed else pytest.raises(EquerryError):
        require(scope, "files", "change", [source])


def test_a_whole_account_outweighs_its_folders_for_that_access_only():
    sources = {"post": MailAccount(address="a@b.test", user="a", maildir="/m")}
    grants = [
        grant("post", server="mail"),
        grant("post", server="mail", section="INBOX", access="change"),
    ]
    scope = scope_for(Caller(), "mail", grants, sources, NOW)
    assert (scope.sections("read", "post"), scope.sections("change", "post")) == (None, ("INBOX",))
    assert not scope.reaches("read", "other", "INBOX")


@pytest.mark.parametrize(
    ("source", "local_only"),
    [
        (MailAccount(address="a@b.test", user="a", maildir="/a/private/Mail"), True),
        (MailAccount(address="a@b.test", user="a", maildir="/a/private-not"), False),
        (CalendarAccount(ics="/a"), True),
        (CalendarAccount(ics="/a/week.ics"), False),
        (NamedCommand(command="ls", cwd="/a/private"), True),
        (NamedCommand(command="ls", cwd="/a"), False),
    ],
)
def test_a_source_that_overlaps_a_local_only_folder_is_local_only(source, local_only):
    assert is_local_only("it", {**SOURCES, "it": source}) == local_only


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("30m", 1800), ("1h 30m", 5400), ("7 days", 604_800), ("2W", 1_209_600)],
)
def test_lengths_of_time(text, seconds):
    assert lasting(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "7", "0d", "-1d", "soon", "3 months", "9" * 400 + "w"])
def test_what_is_no_length_of_time(text):
    with pytest.raises(EquerryError, match="like 90s"):
        lasting(text)


def test_no_status_leads_back_to_started():
    reached, waiting = set(), list(STEPS["started"])
    while waiting:
        if (status := waiting.pop()) not in reached:
            reached.add(status)
            waiting += STEPS.get(status, ())
    assert not reached & {"proposed", "approved", "started"}


def test_irreversible_parts_run_last():
    ordered = change("a", "b", "c", irreversible="a").in_running_order()
    assert [part.target for part in ordered.parts] == ["b", "c", "a"]


@pytest.mark.parametrize(
    ("statuses", "outcome"),
    [
        (["done", "done"], "done"),
        (["done", "failed"], "partial"),
        (["done", "stale"], "partial"),
        (["done", "unknown"], "unknown"),
        (["stale"], "stale"),
        (["failed"], "failed"),
    ],
)
def test_the_outcome_of_two_parts(statuses, outcome):
    assert outcome_of(change("a", "b"), [Receipt(status=s, text="") for s in statuses]) == outcome


def test_an_inverse_runs_backwards_and_names_what_stays():
    receipts = [Receipt(status="done", text="", inverse=change(target)) for target in "ab"]
    inverse = inverse_of(change("a", "b", "c"), [*receipts, Receipt(status="done", text="Sent.")])
    assert [part.target for part in inverse.parts] == ["b", "a"]
    assert inverse.warnings == ("This part cannot be undone: Sent.",)


@given(st.text(st.characters(max_codepoint=0x2100)))
def test_inert_text_has_nothing_that_a_terminal_acts_on(text):
    assert not set(inert(text)) & set("\x1b\r\x07\x08\x9b\u202e\u2066")
    assert "\n" not in one_line(text)
