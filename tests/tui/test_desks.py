"""The Desks page, and scoring a desk."""

import json
import tomllib

import pytest

from tests.support import desks
from tests.support.desks import EXAMPLES, rested, someone
from tests.support.phones import Twilio
from tests.support.pilot import drive
from tests.support.scripted import Reply, Scripted


def test_the_page_shows_figures_and_conversations_and_takes_one_over(owner):
    async def steps(driver):
        await driver.answers("escalated: money", "escape")
        await driver.sees("0 Desks")
        await driver.pilot.resize_terminal(80, 30)
        await driver.sees("0Desks")
        await driver.press("alt+0")
        await driver.sees("50% automated")
        await driver.sees("50% escalated")
        await driver.sees("[bold]Refund\\x1b[2J me")
        await driver.sees("escalated: money")
        await driver.press("t")
        await driver.sees("waits, yours")
        await driver.press("r")
        await driver.sees("Reply to")
        driver.types("Of course", "ctrl+s")
        await driver.answers("Goes to", "y")
        await driver.sees("waits, yours", there=False)
        await driver.press("g")
        await driver.sees("yours", there=False)

    with Twilio() as twilio:
        twilio.add_to(owner)
        desks.put(owner, "cleaning", desks.example())
        twilio.asks(someone(), "When are you open?")
        twilio.asks(who := someone(), "[bold]Refund\x1b[2J me")
        rested(owner, who)
        drive(owner, steps)
        assert twilio.texts(who)[1:] == ["Of course"]
        assert not rested(owner, who)["taken"]


class Knowing(Scripted):
    """Names the topic that a test expects, or else the one given here."""

    def __init__(self, path, topics):
        super().__init__()
        turns = (
            turn for test in tomllib.loads(path.read_text())["tests"] for turn in test["turns"]
        )
        self._topics = topics | {turn["say"]: turn["topic"] for turn in turns if "topic" in turn}

    def next(self, request):
        asked = request["messages"][-1]["content"]
        return Reply(
            next((topic for said, topic in self._topics.items() if said in asked), "unsure")
        )


@pytest.mark.parametrize(
    ("name", "topics", "failing"),
    [
        ("cleaning", {"3 bed": "quote", "Remind": "booking"}, []),
        ("guesthouse", {"cot": "breakfast"}, ["a question with no template"]),
    ],
)
def test_eval_holds_an_examples_conversations(owner, name, topics, failing):
    with Knowing(path := EXAMPLES / f"{name}.toml", topics) as model:
        (run,) = owner.json("eval", "--desk", path, *model.flags)["runs"]
    failed = {each["name"]: each["faults"] for each in run["conversations"] if not each["passed"]}
    assert list(failed) == failing, json.dumps(failed, indent=1)
    assert run["passed"] == run["total"] - len(failing) > 2
    assert owner.api.get("jobs") == []
