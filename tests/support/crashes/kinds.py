"""Every kind of change. Each sets up its targets under a token, and gives the call to make."""

from collections.abc import Callable
from typing import NamedTuple

from tests.support.crashes.world import UNDO_BYTES
from tests.support.diaries import event, listed
from tests.support.folders import fill
from tests.support.owner import eventually
from tests.support.servers import ADDRESS, message

KIM = "kim@example.test"
_GUESTS = (f"ORGANIZER:mailto:{ADDRESS}", f"ATTENDEE:mailto:{KIM}")


class Kind(NamedTuple):
    name: str
    # From the world and a token to the tool and its arguments. An argument may be a function.
    prepare: Callable
    servers: tuple[str, ...]
    # Changes that share one of these take turns, so only one can be held in its middle.
    lanes: frozenset[str]
    parts: int = 1
    undoable: bool = True


KINDS = {}


def kind(name, servers, *lanes, **traits):
    def add(prepare):
        names = tuple(servers.split())
        turns = frozenset({*lanes, *{"files"} & set(names)})
        KINDS[name] = Kind(name, prepare, names, turns, **traits)

    return add


def _stocked(root, token):
    return fill(root / token, {"a.md": "one\n", "b.md": "two\n", "d/c.md": "3\n", "d/e.md": "4\n"})


@kind("files: create", "files")
def _(world, token):
    return "files_write", {"path": f"{_stocked(world.near, token)}/x/y/new.md", "text": "new\n"}


@kind("files: append", "files")
def _(world, token):
    return "files_append", {"path": f"{_stocked(world.near, token)}/a.md", "text": "more\n"}


@kind("files: move two", "files", parts=2)
def _(world, token):
    at = _stocked(world.near, token)
    return "files_move", {"sources": [f"{at}/a.md", f"{at}/d"], "destination": f"{at}/new/"}


@kind("files: move to another disk", "files")
def _(world, token):
    at, to = _stocked(world.near, token), fill(world.far / token, {"z.md": "z\n"})
    return "files_move", {"sources": [f"{at}/d"], "destination": str(to)}


@kind("files: trash", "files")
def _(world, token):
    return "files_trash", {"paths": [f"{_stocked(world.near, token)}/d"]}


@kind("files: trash from another disk", "files")
def _(world, token):
    return "files_trash", {"paths": [f"{_stocked(world.far, token)}/d"]}


@kind("files: delete for good", "files", undoable=False)
def _(world, token):
    at = fill(_stocked(world.near, token), {"d/big.txt": "x" * UNDO_BYTES})
    return "files_trash", {"paths": [f"{at}/d"]}


@kind("files: copy", "files")
def _(world, token):
    at = _stocked(world.near, token)
    return "files_copy", {"sources": [f"{at}/d"], "destination": f"{at}/twin"}


@kind("shell: rehearsed", "files")
def _(world, token):
    command = "echo more >> a.md; mv b.md d/; rm d/c.md; mkdir n; echo new > n/f; ln -s a.md link"
    return "shell_run", {"command": command, "cwd": str(_stocked(world.near, token))}


@kind("shell: with the network", "shell files", parts=2)
def _(world, token):
    line = f"/dev/tcp/{world.site.host.replace(':', '/')}"
    visit = f'exec 3<>{line}; printf "GET /{token} HTTP/1.0\\r\\n\\r\\n" >&3; cat <&3'
    command, cwd = f"bash -c '{visit}'; echo more >> a.md", str(_stocked(world.near, token))
    return "shell_run", {"command": command, "cwd": cwd, "network": True}


@kind("shell: named", "shell", "named", undoable=False)
def _(world, token):
    return "shell_named", {"name": "tally"}


def _delivered(world, account, token, *subjects, **headers):
    for subject in subjects:
        world.deliver(account, message(f"{subject} {token}", **headers))

    def ids():
        hits = world.owner.read("mail_search", query=token, account=account)["hits"]
        return len(hits) == len(subjects) and [hit["id"] for hit in hits]

    return {"ids": lambda: eventually(ids), "account": account}


def _mail_kinds(account):
    @kind(f"{account}: file", "mail", account)
    def _(world, token):
        return "mail_move", _delivered(world, account, token, "One", "Two") | {"folder": "Filed"}

    if account == "no-move":
        return
    letter = {"to": [KIM], "body": "Once.", "account": account}

    @kind(f"{account}: mark", "mail", account)
    def _(world, token):
        return "mail_flag", _delivered(world, account, token, "One", "Two")

    @kind(f"{account}: folder", "mail", account)
    def _(world, token):
        return "mail_create_folder", {"name": token, "account": account}

    @kind(f"{account}: draft", "mail", account)
    def _(world, token):
        return "mail_draft", letter | {"subject": f"Draft {token}"}

    @kind(f"{account}: send", "mail", account, undoable=False)
    def _(world, token):
        return "mail_send", letter | {"subject": f"Letter {token}"}


for _account in ("imap", "no-move", "maildir"):
    _mail_kinds(_account)


@kind("imap: unsubscribe", "mail", "imap", undoable=False)
def _(world, token):
    link = {"List_Unsubscribe": f"<https://{world.list.host}/{token}>"}
    link["List_Unsubscribe_Post"] = "List-Unsubscribe=One-Click"
    return "mail_unsubscribe", _delivered(world, "imap", token, "Circular", **link)


def _stored(world, token, *lines):
    world.diary.put(event(f"Talk {token}", "20270301T090000", *lines), sync=False)
    return {"id": lambda: eventually(lambda: listed(world.owner, query=token))[0]["id"]}


def _new(token):
    return {"title": f"Talk {token}", "start": "2027-03-01T09:00", "calendar": "Home"}


@kind("calendar: create two", "calendar", parts=2)
def _(world, token):
    return "calendar_create", _new(token) | {"also": ["2027-03-02T09:00"]}


@kind("calendar: update", "calendar")
def _(world, token):
    return "calendar_update", _stored(world, token) | {"shift": "1 hour"}


@kind("calendar: delete", "calendar")
def _(world, token):
    return "calendar_delete", _stored(world, token)


@kind("calendar: to another calendar", "calendar")
def _(world, token):
    return "calendar_update", _stored(world, token) | {"to_calendar": "Work"}


@kind("calendar: create and invite", "calendar mail", "imap", parts=2)
def _(world, token):
    return "calendar_create", _new(token) | {"attendees": [KIM]}


@kind("calendar: update and tell", "calendar mail", "imap", parts=2)
def _(world, token):
    return "calendar_update", _stored(world, token, *_GUESTS) | {"shift": "1 hour"}


@kind("memory: save", "")
def _(world, token):
    return "memory_save", {"text": f"The locker is {token}"}


@kind("memory: forget", "")
def _(world, token):
    return "memory_forget", {"what": world.owner.api.post("memory", text=f"Shed {token}")["id"]}
