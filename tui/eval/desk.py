"""Holds a desk's test conversations in a throwaway daemon, and scores them."""

import base64
import re
import time
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from assistant.client import Client, Home
from capabilities.errors import EquerryError
from capabilities.records import Record, explain
from capabilities.text import count, one_line
from capabilities.trace import Line
from capabilities.watching import AnyOf
from launchd.ondemand import connect
from tui import desks
from tui.cli import output
from tui.cli.desks import encoded
from tui.demo.stage import Stage
from tui.eval import session
from tui.eval.exchange import Exchange
from tui.eval.running import await_index

_DESK = "tested"
_POLL_SECONDS = 0.05


class Turn(Record):
    say: str = Field(pattern=r"\S")
    # Any of these will do.
    outcome: AnyOf = ("answered",)
    topic: AnyOf = ()
    # What the desk's own words must hold, whatever their case.
    reply: re.Pattern[str] = re.compile("")


class Test(Record):
    name: str
    call: bool = False
    # When the caller's own bookings start.
    bookings: AnyOf = ()
    turns: tuple[Turn, ...] = Field(min_length=1)


def path_of(given: str) -> Path:
    """A file, or else one of the owner's desks."""
    own = Home.find().config.with_name("desks") / f"{given}.toml"
    return own if own.is_file() and not Path(given).is_file() else Path(given).expanduser()


def model_of(path: Path) -> str | None:
    """The one that it names. Whatever is wrong with the file is told when it is checked."""
    with suppress(OSError, ValueError):
        return str(tomllib.loads(path.read_text(encoding="utf-8-sig")).get("model", "")) or None
    return None


def score(
    path: Path, models: Sequence[str | dict[str, Any]], key: str, only: Sequence[str], most: float
) -> list[dict[str, Any]]:
    """`most` is in dollars, for each model."""
    data = encoded(path)
    with Stage() as stage:
        session.settle_in(Home.find(stage.env), {})
        client = connect(stage.env)
        client.post("desks", _DESK, data=data)
        document = client.get("desks", _DESK, "file")
        tests = _tests(document.pop("tests", ()), only)
        entrants = [
            session.entered(stage, client, f"model{place}", model, key)
            for place, model in enumerate(models)
        ]
        _furnish(stage, client, document, path)
        runs = []
        with Exchange(client, document["number"]) as exchange:
            for place, entrant in enumerate(entrants):
                _switch_on(client, document | {"model": entrant.model})
                output.say(Line(f"Testing with {entrant.label}.", "strong"))
                held = _Conversations(client, exchange, place).of(tests, most)
                runs.append(_summary(entrant.label, list(held), len(tests)))
        return runs


def _tests(given: Sequence[Any], only: Sequence[str]) -> list[Test]:
    try:
        tests = [Test.model_validate(each) for each in given]
    except ValidationError as error:
        raise EquerryError(
            "invalid_argument", f"In [[tests]], {explain(error)}. Correct it."
        ) from None
    if not (chosen := [test for test in tests if not only or test.name in only]):
        raise EquerryError("not_found", "No test fits. Add [[tests]] to the desk's file.")
    return chosen


def _furnish(stage: Stage, client: Client, document: dict[str, Any], path: Path) -> None:
    """Its folders are read where they are. Its calendar is an empty one."""
    grants, sources = document.setdefault("grants", {}), session.owner_config().get("sources", {})
    added = [Path(name) for name, source in sources.items() if source.get("kind") == "folder"]
    folders = []
    for name in grants.get("folders", ()):
        first, *rest = Path(name).expanduser().parts
        places = [
            path.parent.joinpath(first, *rest),
            *(p.joinpath(*rest) for p in added if p.name == first),
        ]
        if not (found := next((place.resolve() for place in places if place.exists()), None)):
            raise EquerryError(
                "not_found", f"There is no folder {name}. Check the desk's [grants]."
            )
        # A desk reads nothing that is local-only, here as in use.
        for each in added:
            overlaps = each.is_relative_to(found) or found.is_relative_to(each)
            if overlaps and sources[str(each)].get("local_only"):
                client.post("sources", name=str(each), source=sources[str(each)])
        client.post("sources", name=str(found), source={"kind": "folder"})
        folders.append(str(found))
    grants["folders"] = folders
    if grants.get("calendar"):
        stage.add_empty_calendar(client)
        grants["calendar"] = "calendar"
    await_index(client)


def _switch_on(client: Client, document: dict[str, Any]) -> None:
    import tomlkit

    text = tomlkit.dumps(document | {"quiet": ""})
    client.post("desks", _DESK, data=base64.b64encode(text.encode()).decode())
    client.post("desks", _DESK, "on", approve=True)


@dataclass(frozen=True)
class _Conversations:
    client: Client
    exchange: Exchange
    round: int

    def of(self, tests: Sequence[Test], most: float) -> Iterator[dict[str, Any]]:
        before = self.client.get("desks", _DESK)["cost"]
        for place, test in enumerate(tests):
            if self.client.get("desks", _DESK)["cost"] - before > most:
                output.say(Line(f"Stopped, having spent over ${most:g}. See --max-cost.", "heed"))
                return
            # From a range that is kept for fiction.
            held = self._hold(test, f"+1{202 + self.round}5550{100 + place}")
            mark = Line(f"✓ {one_line(test.name)}", "good")
            mark = mark if held["passed"] else Line(f"✗ {one_line(test.name)}", "bad")
            said = (Line(f"  {line.text}", line.tone) for line in desks.transcript(held["said"]))
            output.say(mark, *said, *(Line(f"  ! {each}", "bad") for each in held["faults"]))
            yield held

    def _hold(self, test: Test, number: str) -> dict[str, Any]:
        booked = [self._book(start, number) for start in test.bookings]
        url = self.exchange.speak(number, number, None) if test.call else None
        faults, right, started = [], 0, time.monotonic()
        for turn in test.turns:
            if test.call and not url:
                faults.append(one_line(f"The call was over before “{turn.say}”."))
                break
            if test.call:
                url = self.exchange.speak(number, number, url, turn.say)
            else:
                self.exchange.text(number, turn.say)
            found = list(_faults(turn, self._said(number)))
            faults, right = faults + found, right + (not found)
        said = self._said(number)
        for change in self.client.get("approvals"):
            self.client.post("changes", change["change"], "reject")
        for change in booked:
            self.client.post("changes", change, "undo")
        counts = {"turns": len(test.turns), "right": right, "seconds": time.monotonic() - started}
        return {"name": test.name, "passed": not faults, "faults": faults, "said": said, **counts}

    def _book(self, start: str, number: str) -> str:
        event = {"title": f"Booking for {number}", "start": start}
        called = self.client.post("call", tool="calendar_create", arguments=event)
        if called["status"] == "error":
            raise EquerryError("invalid_argument", f"In a test's bookings: {called['words']}")
        return str(self.client.post("changes", called["change"], "approve")["change"])

    def _said(self, number: str) -> list[dict[str, Any]]:
        """Once the desk has done all that it will. Each job has a time limit of its own."""
        while any(job["status"] != "waiting_human" for job in self.client.get("jobs", only="open")):
            time.sleep(_POLL_SECONDS)
        return list(self.client.get("callers", number, limit=1000)["said"])


def _faults(turn: Turn, said: list[dict[str, Any]]) -> Iterator[str]:
    heard = [each for each in said if each["who"] == "caller"][-1]
    own = (each for each in said if (each["job"], each["who"]) == (heard["job"], "desk"))
    words = "\n".join(each["text"] for each in own)
    for key, wanted in (("outcome", turn.outcome), ("topic", turn.topic)):
        if wanted and heard[key] not in wanted:
            yield one_line(f"“{turn.say}”: its {key} is {heard[key]}, not {' or '.join(wanted)}.")
    if not re.search(turn.reply.pattern, words, re.IGNORECASE):
        yield one_line(f"“{turn.say}”: the reply lacks {turn.reply.pattern}.")


def _summary(label: str, held: list[dict[str, Any]], total: int) -> dict[str, Any]:
    passed, right, turns = (sum(each[key] for each in held) for key in ("passed", "right", "turns"))
    said = (
        f"{label}: {passed} of {count(total, 'conversation')}, {right} of {count(turns, 'turn')}."
    )
    counts = {"passed": passed, "total": total, "turns_right": right, "turns": turns}
    return {"model": label, **counts, "words": one_line(said), "conversations": held}
