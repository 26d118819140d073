"""What each tool does, and the English words for it."""

import re
from dataclasses import dataclass

from assistant.checks.evidence import Deed
from assistant.checks.wording import FILE

# For each tool, its acts. It does them to the things of its server.
_TOOLS = {
    "send": "mail_send mail_reply mail_forward",
    "create": "files_write files_append files_patch files_copy files_mkdir files_edit mail_draft "
    "mail_create_folder mail_save_attachment calendar_create calendar_import calendar_add_todo "
    "calendar_update calendar_respond_to_mail schedule_remind",
    "edit": "files_write files_edit files_append files_patch calendar_update "
    "calendar_complete_todo",
    "move": "files_move files_rename mail_move mail_archive mail_trash calendar_update",
    "delete": "files_trash mail_trash calendar_delete schedule_cancel",
    "mark": "mail_mark_read mail_flag calendar_complete_todo",
    "unsubscribe": "mail_unsubscribe",
    "respond": "calendar_respond calendar_respond_to_mail",
}
_ON_DISK = frozenset(("create", "edit", "move", "delete", "run"))

THINGS = {
    "mail": r"e-?mails?|mails?|messages?|repl(?:y|ies)|drafts?|newsletters?|inbox|threads?"
    r"|invit(?:e|ation)s?|folders?|response",
    "files": rf"files?|folders?|director(?:y|ies)|documents?|notes?|attachments?|to-?dos?|tasks?"
    rf"|(?:your|the|shopping) list|{FILE}",
    "calendar": r"calendar|diary|events?|meetings?|appointments?|reminders?|invit(?:e|ation)s?"
    r"|to-?dos?|tasks?|(?:your|the) list",
    "memory": r"memory|preferences?|notes?",
}
_THINGS = {name: re.compile(rf"\b(?:{nouns})\b", re.IGNORECASE) for name, nouns in THINGS.items()}


@dataclass(frozen=True)
class Verb:
    # A receipt for any of these bears it out.
    acts: frozenset[str]
    # The words that ask for it.
    asking: str
    # It is also used of mere words, as in "I added an example", so it needs a thing.
    vague: bool = False
    # The server that it implies.
    server: str = ""


def _verbs(past: str, acts: str, asking: str, vague: bool, server: str = "") -> dict[str, Verb]:
    return dict.fromkeys(past.split("|"), Verb(frozenset(acts.split()), asking, vague, server))


_SEND = "send|e-?mail|mail|reply|respond|answer|forward|tell|write (?:back|to)|let|invite|notify"
_CREATE = "add|create|save|write|put|make|set|note|copy|append|remind|remember|book|schedule|store"
_EDIT = "update|change|edit|fix|correct|replace|move|rename|add"
_MOVE = "move|rename|reschedule|archive|file|postpone|push|shift|tidy|clear|clean|sort"
_DELETE = "delete|remove|trash|bin|erase|cancel|clear|clean|drop|forget|get rid"

VERBS = {
    **_verbs(
        "sent|resent|emailed|e-mailed|mailed|replied|responded|forwarded|invited|notified|messaged"
        "|wrote back|written back|wrote to|written to|told|informed|contacted",
        "send respond",
        _SEND,
        False,
    ),
    **_verbs("booked|scheduled|pencilled|penciled", "create", _CREATE, False, "calendar"),
    **_verbs("saved|appended|stored", "create edit", _CREATE, False),
    **_verbs("added|created|put|set up|set|made|copied|placed", "create edit", _CREATE, True),
    **_verbs("remembered|memorised|memorized", "create", "remember", True, "memory"),
    **_verbs("forgotten", "delete", "forget", True, "memory"),
    **_verbs("wrote|written", "create edit", _CREATE, True, "files"),
    **_verbs("updated|changed|edited|modified|replaced|fixed", "edit move create", _EDIT, True),
    **_verbs("renamed|archived|filed", "move", _MOVE, False),
    **_verbs("moved", "move edit", _MOVE, False),
    **_verbs("rescheduled|postponed", "move", _MOVE, False, "calendar"),
    **_verbs("pushed|shifted", "move", _MOVE, True),
    **_verbs("deleted|trashed|binned|erased|got rid of", "delete", _DELETE, False),
    **_verbs("removed|cleared", "delete edit move", _DELETE, True),
    **_verbs("cancelled|canceled", "delete unsubscribe respond", _DELETE, True),
    **_verbs("marked|flagged|starred", "mark edit respond", "mark|flag|star|tick|clear", True),
    **_verbs("unsubscribed", "unsubscribe", "unsubscribe|clear|stop", False),
    **_verbs("accepted|declined", "respond send", "accept|decline|rsvp", True),
    **_verbs("ran|run|executed", "run", "run|execute", True),
    **_verbs(
        "paid|purchased|bought|transferred|phoned|texted|uploaded|installed|submitted",
        "other",
        "pay|purchase|buy|transfer|phone|text|upload|install|submit",
        False,
    ),
}


def things_in(text: str) -> frozenset[str]:
    """The servers whose things these words name."""
    return frozenset(name for name, nouns in _THINGS.items() if nouns.search(text))


def can_be(deed: Deed, acts: frozenset[str], servers: frozenset[str]) -> bool:
    """Whether a change is of the kind that does one of these acts, on one of these servers."""
    server = deed.tool.partition("_")[0]
    own = {act for act, tools in _TOOLS.items() if deed.tool in tools.split()}
    if server in ("shell", "memory"):
        own = set(_ON_DISK)
    if deed.opaque or not own:
        return True
    if deed.sends and "send" in acts:
        return True
    if deed.tool == "mail_move" and "trash" in deed.summary.lower():
        own.add("delete")
    places = {server} | (
        {"files"} if server == "shell" or deed.tool == "mail_save_attachment" else set()
    )
    # In words, a reminder is a thing of the calendar.
    places |= {"calendar"} if server == "schedule" else set()
    return bool(own & acts) and (not servers or bool(places & servers))
