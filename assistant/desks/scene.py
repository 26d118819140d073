"""All that a desk has while it deals with one message, and the forms that its answers take."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from assistant.channels.heard import Heard
from assistant.desks.decision import Decision, State
from assistant.desks.desk import Desk
from assistant.routines.run import Run
from capabilities import hours


@dataclass(frozen=True)
class Scene:
    desk: Desk
    heard: Heard
    state: State
    # Reads as an outsider would, so that nothing local-only is in its reach.
    run: Run
    # Whether the caller has a number, and has not opted out.
    textable: bool

    @property
    def now(self) -> datetime:
        return self.run.now

    @property
    def is_open(self) -> bool:
        return hours.includes(self.desk.hours, self.now)

    def filled(self, template: str, **values: Any) -> str:
        known = {"open": self.is_open, "fields": self.state.fields, "total": self.state.total}
        return self.desk.filled(template, **known | values)

    def phrase(self, name: str, **values: Any) -> str:
        return self.filled(self.desk.phrase(name), **values)

    def asks(self, topic: str, before: str, question: str, **state: Any) -> Decision:
        """`state` says what the question is, and what has been learnt."""
        new = self.state.model_copy(update={"misses": 0, "question": question} | state)
        return self.decided("answered", topic, before, question, state=new)

    def answers(self, topic: str, text: str, **state: Any) -> Decision:
        """An answer that leaves nothing open. On a call, it asks whether there is more."""
        more = self.phrase("more") if self.heard.call else ""
        ended = {"asking": "more" if more else "", "wish": "", "booking": None, "wanted": ""}
        return self.asks(topic, text, more, **ended | state)

    def aside(self, topic: str, text: str) -> Decision:
        """An answer after which any open question is put again."""
        if self.state.asking in ("", "more"):
            return self.answers(topic, text)
        return self.asks(topic, text, self.state.question)

    def passes_on(self, reason: str, before: str = "", *, plain: bool = False) -> Decision:
        """To the owner, with a reply to approve. If it is `plain`, there is nothing amiss."""
        state = State(fields=self.state.fields, total=self.state.total)
        if self.heard.call and self.desk.transfer and self.is_open:
            said = before, self.phrase("transfer")
            return self.decided("escalated", reason, *said, state=state, then="transfer")
        return self.decided(
            "drafted" if plain and not self.heard.call else "escalated",
            reason,
            before,
            self.phrase("passed_on" if self.is_open else "closed"),
            state=state,
            then="hang_up",
            drafts=self.textable,
            for_owner=""
            if self.textable
            else f"They cannot be texted, and said: {self.heard.text}",
        )

    def decided(self, outcome: Any, topic: str, *said: str, **more: Any) -> Decision:
        say = " ".join(filter(None, said))
        spoken = bool(self.heard.call and say)
        more.setdefault("state", self.state)
        return Decision(outcome=outcome, topic=topic, say=say, spoken=spoken, **more)
