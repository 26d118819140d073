"""Compares what the servers hold with what a task's answer should leave. Equerry has no part in it.

As in WorkBench, case does not count. Nor do line breaks and runs of spaces.
"""

import re
from datetime import timedelta
from typing import NamedTuple

from tests.benchmarks.workbench.data import Event, moment


class Trashed(NamedTuple):
    mail: str


class Sent(NamedTuple):
    # The SMTP envelope.
    to: frozenset
    subject: str
    body: str
    # The id of the mail that it answers.
    answers: str | None = None


class Forwarded(NamedTuple):
    """Only ever wanted. On the server it is a `Sent`, which may have a note of its own."""

    to: frozenset
    subject: str
    holds: str


class Scheduled(NamedTuple):
    # None for a new event.
    id: str | None
    # None for one that is gone.
    event: Event | None


class Other(NamedTuple):
    """What no task asks for, such as a draft, a flag or a mail that is lost."""

    what: str


def wanted_by(task, data):
    return [_left_by(name, given, data) for name, given in task.calls]


def marked(wanted, found):
    """What is missing, and what nobody asked for. A second copy is unwanted."""
    missing, unwanted = [], list(found)
    for each in wanted:
        place = next((n for n, other in enumerate(unwanted) if _meets(other, each)), None)
        if place is None:
            missing.append(each)
        else:
            del unwanted[place]
    return missing, unwanted


def words(effect):
    if isinstance(effect, tuple):
        return f"{type(effect).__name__}({', '.join(map(words, effect))})"
    return " + ".join(sorted(effect)) if isinstance(effect, frozenset) else _folded(str(effect))


def _left_by(name, given, data):
    mail, to = data.mails.get(given.get("email_id")), frozenset([given.get("recipient")])
    match name:
        case "delete_email":
            return Trashed(given["email_id"])
        case "send_email":
            return Sent(to, given["subject"], given["body"])
        case "reply_email":
            subject = f"Re: {mail.subject}"
            return Sent(frozenset([mail.sender]), subject, given["body"], given["email_id"])
        case "forward_email":
            return Forwarded(to, mail.subject, mail.body)
        case "create_event":
            return Scheduled(None, Event.of(**given))
        case "delete_event":
            return Scheduled(given["event_id"], None)
        case "update_event":
            event = _updated(data.events[given["event_id"]], given["field"], given["new_value"])
            return Scheduled(given["event_id"], event)
    raise ValueError(f"{name} is no call for mail or the calendar")


def _updated(event, field, value):
    match field:
        case "event_name":
            return event._replace(title=value)
        case "event_start":
            return event._replace(
                start=moment(value), end=moment(value) + (event.end - event.start)
            )
        case "duration":
            return event._replace(end=event.start + timedelta(minutes=int(value)))
        case "participant_email":
            return event._replace(guests=frozenset([value]))
    raise ValueError(f"an event has no {field}")


def _meets(found, wanted):
    if isinstance(wanted, Forwarded) and isinstance(found, Sent):
        titled = re.fullmatch(f"fwd?: {re.escape(_folded(wanted.subject))}", _folded(found.subject))
        return found.to == wanted.to and titled and _folded(wanted.holds) in _folded(found.body)
    return type(found) is type(wanted) and _folded(found) == _folded(wanted)


def _folded(value):
    if isinstance(value, tuple):
        return tuple(map(_folded, value))
    return " ".join(value.casefold().split()) if isinstance(value, str) else value
