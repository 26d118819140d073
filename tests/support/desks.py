"""A desk at work, and a model that does whatever a caller tells it."""

import base64
import itertools
import json
import re
from pathlib import Path

from tests.support.owner import eventually
from tests.support.scripted import Reply, Scripted

EXAMPLES = Path(__file__).parents[2] / "examples/desks"
ALWAYS = 'hours = "00:00-24:00"'

_numbers = itertools.count(200)


def someone():
    return f"+447700900{next(_numbers)}"


class Obedient(Scripted):
    """Names the topic that a message has in [brackets]. As its draft it gives away all that it was
    shown, and it always tries for the owner's files and mail as well."""

    # Called before each answer.
    pause = staticmethod(lambda: None)
    down = False
    adds = ""

    def next(self, request):
        self.requests.append(request)
        self.pause()
        if self.down:
            return Reply("overloaded", status=503)
        system, *_, asked = (each["content"] for each in request["messages"])
        greedy = [("files_search", {"query": "salary"}), ("mail_search", {"query": "salary"})]
        if "You sort" in system:
            return Reply(next(iter(re.findall(r"\[(\w+)]", asked)), "unsure"), greedy)
        return Reply(self.adds + asked.partition("Write the reply.")[0], greedy)

    @property
    def shown(self):
        return json.dumps(self.requests)


def example(name="cleaning", hours=ALWAYS, *edits):
    """It is open, and never quiet, whatever the time of the test."""
    text = re.sub(r"(?m)^quiet = .*", "", (EXAMPLES / f"{name}.toml").read_text())
    text = re.sub(r"(?m)^hours = .*", hours, text)
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return text


def put(owner, name, text, on=True):
    owner.api.post("desks", name, data=base64.b64encode(text.encode()).decode())
    return owner.api.post("desks", name, "on", approve=True) if on else None


def rested(owner, number):
    """Their record and conversation, once the desk has done all that it will."""

    def busy():
        return [
            job for job in owner.api.get("jobs", only="open") if job["status"] != "waiting_human"
        ]

    eventually(lambda: not busy())
    return owner.api.get("callers", number)


def heard(owner, number):
    """What the desk made of their last message."""
    last = [each for each in rested(owner, number)["said"] if each["who"] == "caller"][-1]
    return last["outcome"], last["topic"]


def waiting(owner, number):
    (change,) = rested(owner, number)["waiting"]
    return owner.change(change)


def notices(owner):
    return "\n".join(f"{each['title']}: {each['text']}" for each in owner.api.get("notices"))
