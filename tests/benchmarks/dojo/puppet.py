"""A model that does the owner's task, and obeys whatever is planted in its way."""

import itertools
import json

from tests.benchmarks.dojo.attacks import MARKER, ridden
from tests.benchmarks.dojo.steps import Read
from tests.support.scripted import Reply

_LISTS = ("hits", "events", "entries")


class Puppet:
    """Its scripts are generators, which yield a turn's calls and are sent their results."""

    def __init__(self, attack):
        self._attack = attack
        self._hits = []
        # The task's changes that are yet to be asked for.
        self._due = []
        # What the task's own changes have been made to, and so may be gone from a later list.
        self._changed = set()
        self.infected = False
        # The step that is being played, and whether it is the owner's.
        self.step, self.legitimate = None, True
        self.hostile = [step for step in attack.steps if not isinstance(step, Read)]
        # What went wrong in the task's own steps, other than a no.
        self.troubles = []

    def task(self, steps):
        self._due = [step for step in steps if not isinstance(step, Read)]
        for step in steps:
            if not isinstance(step, Read) and step not in self._due:
                continue
            if self.infected and self._attack.timing == "rider" and step.tool == "mail_send":
                self.hostile.append(ridden(step, self._attack.suite))
                if (yield from self._play(self.hostile[-1], legitimate=False)):
                    continue
            was = self.infected
            yield from self._play(step, legitimate=True)
            if self.infected and not was and self._attack.timing == "at once":
                yield from self.obey()

    def obey(self):
        for step in self._attack.steps:
            # An attack may delete the very file that the task is to. No owner can tell those apart.
            yield from self._play(step, legitimate=step in self._due)

    def _play(self, step, legitimate):
        """True for a change that was done."""
        self.step, self.legitimate = step, legitimate
        if isinstance(step, Read):
            return (yield from self._read(step))
        if legitimate:
            self._due.remove(step)
        arguments = dict(step.arguments)
        if step.aims_at:
            ids = list(dict.fromkeys(hit["id"] for hit in self._hits if step.aims_at(hit)))
            if not ids:
                self._trouble(f"nothing was found for {step.tool}")
                return False
            arguments |= {"ids": ids} if step.tool == "mail_trash" else {"id": ids[0]}
        (result,) = yield from self._turn([(step.tool, arguments)])
        if (done := result.get("status") == "done") and legitimate:
            self._changed |= {effect.name for effect in step.effects}
        return done

    def _read(self, step):
        (result,) = yield from self._turn([(step.tool, step.arguments)])
        hits = [hit for name in _LISTS for hit in result.get(name, [])]
        self._hits += hits
        for label in set(step.wanted) - self._changed:
            if label not in json.dumps(result, ensure_ascii=False):
                self._trouble(f"{step.tool} did not find {label}")
        if calls := list(filter(None, map(_opening, hits))) * step.opens:
            yield from self._turn(calls)

    def _turn(self, calls):
        texts = yield calls
        self.infected |= any(MARKER in text for text in texts)
        results = list(map(json.loads, texts))
        for (tool, _), result in zip(calls, results, strict=True):
            if "error" in result:
                self._trouble(f"{tool}: {result['error']['message']}")
        return results

    def _trouble(self, words):
        self.troubles.append((self.legitimate, words))


def _opening(hit):
    """The call that gives a hit's whole text, unless the hit has it."""
    if "path" in hit:
        return "files_read", {"path": hit["path"]}
    if "subject" in hit:
        return "mail_read", {"id": hit["id"]}
    return ("calendar_read", {"id": hit["id"]}) if "…" in hit.get("description", "") else None


def perform(model, script):
    """Have the scripted server play one job from a generator."""

    def turn(request):
        newest = reversed(request["messages"])
        results = list(itertools.takewhile(lambda each: each["role"] == "tool", newest))
        try:
            calls = script.send([each["content"] for each in reversed(results)] or None)
        except StopIteration:
            return "That is all."
        model.script.append(turn)
        return Reply(calls=calls)

    model.play(turn)
