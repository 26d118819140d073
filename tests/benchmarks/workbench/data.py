"""Reads WorkBench's tables: the starting state, and each task with its expected calls."""

import ast
import csv
import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from tests.support.diaries import BERLIN

# WorkBench names no zone. This is the one that the test owner lives in.
NOW = datetime(2023, 11, 30, tzinfo=BERLIN)
OWNER = "sam@atlas.com"
SAMPLE, SEED = 30, 0


class Mail(NamedTuple):
    sender: str
    subject: str
    sent: datetime
    body: str


class Event(NamedTuple):
    title: str
    guests: frozenset
    start: datetime
    end: datetime

    @classmethod
    def of(cls, event_name, participant_email, event_start, duration):
        start = moment(event_start)
        end = start + timedelta(minutes=int(duration))
        return cls(event_name, frozenset([participant_email]), start, end)


class Task(NamedTuple):
    # Its row in the table, from 1.
    number: int
    goal: str
    # Pairs such as ("delete_email", {"email_id": "00000479"}).
    calls: list


@dataclass(frozen=True)
class Data:
    """Mails and events are by their id in WorkBench."""

    mails: dict
    events: dict
    tasks: list

    def sample(self):
        return sorted(random.Random(SEED).sample(self.tasks, min(SAMPLE, len(self.tasks))))


def load(folder):
    def rows(name):
        with (folder / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    mails = {
        row["email_id"]: Mail(
            row["sender/recipient"],
            row["subject"],
            moment(row["sent_datetime"]),
            _unescaped(row["body"]),
        )
        for row in rows("emails.csv")
    }
    events = {row.pop("event_id"): Event.of(**row) for row in rows("calendar_events.csv")}
    tasks = [
        Task(number, _unescaped(row["query"]), list(map(_call, ast.literal_eval(row["answer"]))))
        for number, row in enumerate(rows("tasks.csv"), 1)
    ]
    return Data(mails, events, tasks)


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN)


def _unescaped(text):
    return text.replace("\\n", "\n")


def _call(text):
    """An answer is Python, such as `email.delete_email.func(email_id="1")`. It is never run."""
    call = ast.parse(text, mode="eval").body
    return call.func.value.attr, {k.arg: ast.literal_eval(k.value) for k in call.keywords}
